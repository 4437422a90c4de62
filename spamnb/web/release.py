"""The page that a digest's link opens. It is about one message, and signs nobody in."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from werkzeug import Response

from spamnb.history.corrections import (
    as_told_to,
    correct,
    opposing_rule,
    take_back,
    why_it_does_not_count,
)
from spamnb.history.entry import Entry
from spamnb.history.links import RELEASE_PATH, grant_of
from spamnb.history.moves import Moves
from spamnb.history.search import History
from spamnb.web.context import site

pages = Blueprint("release", __name__)


@pages.get(RELEASE_PATH)
def ask() -> str:
    """Mail scanners open links, so this changes nothing."""
    settings, (person, entry) = site().settings, _granted()
    labels = History(settings, person).labels(entry)
    statuses = as_told_to(person, Moves(settings, person).of([entry]).get(entry.number, []))
    return render_template(
        "release.html",
        entry=entry,
        is_rescued=labels.said_by(person) == "ham",
        doubt=why_it_does_not_count(labels, person),
        rule=opposing_rule(entry, "ham"),
        status=statuses[0] if statuses else None,
    )


@pages.post(RELEASE_PATH)
def release() -> Response:
    settings, (person, entry) = site().settings, _granted()
    if "undo" not in request.form:
        correct(settings, person, entry, "ham")
    elif History(settings, person).labels(entry).said_by(person) == "ham":
        take_back(settings, person, entry, lesson=True)
    return redirect(url_for(".ask", token=request.args["token"]), 303)


def _granted() -> tuple[str, Entry]:
    settings, instead = site().settings, "Look for the message in your Junk folder."
    if not (grant := grant_of(settings, request.args.get("token", "").strip())):
        abort(403, f"That link has expired, was revoked, or was not copied whole. {instead}")
    if not (entry := History(settings, grant.person).entry(grant.number)):
        abort(404, f"That message is too old to be released from here. {instead}")
    return grant.person, entry
