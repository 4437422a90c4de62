"""The history, one message's page, the queue of unsure mail, and teaching from any of them."""

from typing import cast

from flask import Blueprint, abort, render_template, request, url_for
from werkzeug import Response

from spamnb.errors import InputError
from spamnb.history.corrections import Corrected, correct, take_back
from spamnb.history.entry import Entry
from spamnb.history.search import History, Page, Query
from spamnb.policy.rulebook import Rulebook
from spamnb.store.history import END_OF_TIME
from spamnb.store.lesson import Label
from spamnb.web.context import VERDICTS, Undo, done, own_history, sentence, site, visitor
from spamnb.web.rules import pattern_for
from spamnb.when import parse_when

SEARCH_FIELDS = ("from", "subject", "user", "verdict", "since", "id")
QUEUE_SIZE = 25

pages = Blueprint("messages", __name__)


@pages.get("/history")
def history() -> tuple[str, int]:
    search = {name: text for name in SEARCH_FIELDS if (text := request.args.get(name, "").strip())}
    if not visitor().is_postmaster:
        search.pop("user", None)
    page, problem = Page([], None), None
    try:
        query = Query(
            search.get("from", ""),
            search.get("subject", ""),
            search.get("id", ""),
            search.get("verdict", ""),
            parse_when(search["since"]) if "since" in search else 0.0,
            _before(),
        )
        page = History(site().settings, visitor().user or search.get("user")).page(query)
        if "user" in search:  # The buttons teach as the postmaster, so those lessons must show.
            labelled = own_history().with_labels(entry for entry, _ in page.entries)
            page = page._replace(entries=list(labelled))
    except InputError as error:
        problem = sentence(str(error))
    html = render_template(
        "history.html", page=page, search=search, problem=problem, verdicts=VERDICTS
    )
    return html, 400 if problem else 200


@pages.get("/unsure")
def unsure() -> str:
    return render_template("unsure.html", page=own_history().unsure(_before(), QUEUE_SIZE))


@pages.get("/messages/<int:number>")
def message(number: int) -> str:
    entry = _entry(number)
    labels = own_history().labels(entry)
    pattern, user = pattern_for(entry.author), visitor().user
    rules = Rulebook(site().settings).entries(user) if pattern else []
    action = next((rule.action for rule in rules if rule[1:] == (pattern, user)), None)
    return render_template(
        "message.html", entry=entry, labels=labels, pattern=pattern, action=action
    )


@pages.post("/messages/<int:number>/teach")
def teach(number: int) -> Response:
    entry, label = _entry(number), request.form["label"]
    if label not in ("ham", "spam"):
        abort(400, "A message is either spam or not spam.")
    corrected = correct(site().settings, visitor().user, entry, cast(Label, label))
    fields = {} if corrected.taught else {"keep_lesson": "yes"}
    undo = Undo(url_for(".undo", number=number), fields, number)
    return _tell(corrected, undo if corrected.taught or corrected.moving else None)


@pages.post("/messages/<int:number>/undo")
def undo(number: int) -> Response:
    lesson = "keep_lesson" not in request.form
    return _tell(take_back(site().settings, visitor().user, _entry(number), lesson=lesson))


def _tell(corrected: Corrected, undo: Undo | None = None) -> Response:
    return done(corrected.text, undo, "done" if corrected.is_complete else "warning")


def _entry(number: int) -> Entry:
    """Another's message gets the same answer as one that never was."""
    gone = "That message is not in your history. It may have expired."
    return own_history().entry(number) or abort(404, gone)


def _before() -> int:
    return request.args.get("before", END_OF_TIME, int)
