"""The postmaster's page of held lessons. A button settles the lessons that were shown with it."""

import hashlib
from collections import defaultdict
from itertools import islice
from threading import Lock

from flask import Blueprint, render_template, request, url_for
from werkzeug import Response

from spamnb.errors import InputError
from spamnb.history.entry import Entry
from spamnb.history.search import Query
from spamnb.learning.changes import Changes, Learned, Selection
from spamnb.learning.learner import Learner
from spamnb.learning.status import list_lessons
from spamnb.store.lesson import Lesson
from spamnb.web.context import Undo, counted, done, own_history, postmaster_only, site, store

ENTRIES_SEARCHED = 20_000
MOST_EXAMPLES = 5
MOST_REMEMBERED = 1000

pages = Blueprint("held", __name__)
pages.before_request(postmaster_only)

# Neither a form nor the cookie with its Undo has room for thousands of fingerprints.
_shown: dict[str, Selection] = {}
_lock = Lock()


@pages.get("/held")
def held() -> str:
    batches = _batches()
    entries = islice(own_history().search(Query()), ENTRIES_SEARCHED if batches else 0)
    known = {entry.fingerprint: entry for entry in entries}
    groups = [(name, lessons, _examples(lessons, known)) for name, lessons in batches.items()]
    return render_template("held.html", groups=groups)


@pages.post("/held/approve")
def approve() -> Response:
    learned = _apply(Changes(approve=_selection(), bulk=True))
    if not learned.approved:
        return _already_settled()
    text = f"Approved {counted(learned.approved, 'lesson')}. {learned.overruled_in_words}"
    return done(text, _undo(".hold"), "warning" if learned.overruled else "done")


@pages.post("/held/discard")
def discard() -> Response:
    learned = _apply(Changes(undo=_selection()._replace(held=True), bulk=True))
    if not learned.undone:
        return _already_settled()
    text = f"Discarded {counted(learned.undone, 'lesson')}. No mail was moved."
    return done(text, _undo(".bring_back"))


@pages.post("/held/hold")
def hold() -> Response:
    return _held_again(_apply(Changes(hold=_selection(), bulk=True)).held.total())


@pages.post("/held/bring-back")
def bring_back() -> Response:
    return _held_again(_apply(Changes(redo=_selection(), bulk=True)).redone)


def _batches() -> dict[str, list[Lesson]]:
    """Each account's held lessons with one label, by a name that no other set of them has."""
    groups, batches = defaultdict(list), {}
    if store().model.exists():
        for lesson, _ in list_lessons(site().settings, Selection(held=True)).entries:
            groups[lesson.account, lesson.label].append(lesson)
    for (account, label), lessons in sorted(groups.items()):
        messages = frozenset(lesson.fingerprint for lesson in lessons)
        name = hashlib.sha256(ascii((account, label, sorted(messages))).encode()).hexdigest()
        batches[name] = lessons
        with _lock:
            _shown[name] = Selection(account, label=label, messages=messages)
            if len(_shown) > MOST_REMEMBERED:
                del _shown[next(iter(_shown))]
    return batches


def _selection() -> Selection:
    name = request.form["batch"]
    if name not in _shown:  # The page was restarted, or another host showed it.
        _batches()
    if not (selection := _shown.get(name)):
        raise InputError("that page was out of date, so nothing was changed")
    return selection


def _apply(changes: Changes) -> Learned:
    return Learner(site().settings).apply(changes)


def _undo(endpoint: str) -> Undo:
    return Undo(url_for(endpoint), {"batch": request.form["batch"]})


def _already_settled() -> Response:
    return done("Those lessons were no longer held, so nothing was changed.", kind="warning")


def _held_again(number: int) -> Response:
    if not number:
        return done("There was nothing to undo.", kind="warning")
    return done(f"Holding {counted(number, 'lesson')} again.")


def _examples(lessons: list[Lesson], known: dict[str, Entry]) -> list[Entry]:
    """A lesson holds no text, but the history may still know its message."""
    found = (known.get(lesson.fingerprint.hex()) for lesson in lessons)
    return list(islice(filter(None, found), MOST_EXAMPLES))
