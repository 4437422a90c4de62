"""What every view has at hand: the site, the visitor, and plain words for what happened."""

from collections.abc import Callable, Iterable
from datetime import date, datetime
from typing import Any, Literal, NamedTuple, cast

from flask import abort, current_app, g, redirect, request, session
from markupsafe import Markup, escape
from werkzeug import Response

from spamnb.history.corrections import as_told_to, moves_in_words, why_it_does_not_count
from spamnb.history.entry import Entry
from spamnb.history.moves import Moves, Status
from spamnb.history.search import History
from spamnb.history.wording import outcome_in_words, rule_in_words, shown_reasons, verdict_in_words
from spamnb.policy.result import format_score
from spamnb.printable import printable
from spamnb.reasons import sentence_of
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.web.access import Access, Visitor
from spamnb.web.location import Location
from spamnb.when import local_time

# A notice travels in a cookie, which holds 4 KiB.
LONGEST_NOTICE = 900
LONGEST_WAY_BACK = 4000

VERDICTS = {"ham": "Good", "unsure": "Unsure", "spam": "Spam", "unscored": "Unscored"}
HEADLINES = {
    "ham": "spamnb took this for good mail",
    "unsure": "spamnb was unsure about this",
    "spam": "spamnb took this for spam",
    "unscored": "spamnb did not judge this",
}
CORRECTIONS = {
    "flagged_ham": "Wrongly flagged",
    "unsure_spam": "Unsure spam",
    "missed_spam": "Missed spam",
}
# Persian, the scripts of India and emoji need the two joiners.
_HARMLESS = "\u200c\u200d\xa0\u3000"


class Site(NamedTuple):
    settings: Settings
    location: Location
    access: Access
    log: Callable[[str], None]


class Undo(NamedTuple):
    """The form that takes a change back."""

    path: str
    fields: dict[str, str]
    row: int | None = None
    """The entry to come back to."""


def site() -> Site:
    return cast(Site, current_app.extensions["spamnb"])


def visitor() -> Visitor:
    return cast(Visitor, g.visitor)


def store() -> Store:
    return Store(site().settings.model_location)


def own_history() -> History:
    return History(site().settings, visitor().user)


def moves_of(entries: Iterable[Entry]) -> dict[int, list[Status]]:
    user = visitor().user
    found = Moves(site().settings, user).of(entries)
    return {number: as_told_to(user, statuses) for number, statuses in found.items()}


def postmaster_only() -> None:
    if not visitor().is_postmaster:
        abort(403, "Only the postmaster can use this page.")


def done(
    text: str, undo: Undo | None = None, kind: Literal["done", "warning", "error"] = "done"
) -> Response:
    """Go back to the page that the form was on, and show the text there."""
    session["notice"] = {"text": text[:LONGEST_NOTICE], "kind": kind, "undo": undo}
    back = request.form.get("back", "")
    # A browser reads //host and /\host as another site.
    is_here = back.startswith("/") and back[1:2] not in ("/", "\\") and back.isprintable()
    return redirect(back if is_here and len(back) < LONGEST_WAY_BACK else "/", 303)


def with_cautions(text: str, cautions: list[str], undo: Undo | None = None) -> Response:
    if not cautions:
        return done(text, undo)
    return done(" ".join([text, "Take care:", *map(sentence, cautions)]), undo, "warning")


def visible(value: object) -> object:
    """Spell out the characters that would hide or reorder text. Jinja then escapes the result."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return "".join(char if char in _HARMLESS else printable(char) for char in value)


def sentence(text: str) -> str:
    """An error's text, unless it starts with something that must keep its case."""
    first, space, rest = text.partition(" ")
    text = f"{first.capitalize() if first.isalpha() else first}{space}{rest}".rstrip(".")
    return text if text.endswith("?") else f"{text}."


def with_code(text: str) -> Markup:
    """Advice that was written for a terminal has its commands between backticks."""
    pieces = enumerate(map(visible, text.split("`")))
    code = Markup("<code>{}</code>").format
    return Markup().join(code(piece) if at % 2 else escape(piece) for at, piece in pieces)


def brief(number: int) -> str:
    """Short enough for a chart's axis."""
    for unit, letter in (10**6, "M"), (1000, "k"):
        if number >= unit:
            return f"{number / unit:g}{letter}"
    return str(number)


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def short_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds)
    day = "Today" if moment.date() == date.today() else f"{moment.day} {moment:%b}"
    return f"{day} {moment:%H:%M}"


FILTERS: dict[str, Callable[..., Any]] = {
    "verdict": lambda name: VERDICTS.get(name, name),
    "reason": sentence_of,
    "verdict_in_words": verdict_in_words,
    "rule_in_words": rule_in_words,
    "outcome_in_words": outcome_in_words,
    "shown_reasons": shown_reasons,
    "score": lambda score: "–" if score is None else format_score(score).replace("-", "−"),
    "points": lambda points, digits=1: f"{points:+z.{digits}f}".replace("-", "−"),
    "number": "{:,}".format,
    "headline": HEADLINES.get,
    "moves_in_words": moves_in_words,
    "why_it_does_not_count": why_it_does_not_count,
    "with_code": with_code,
    "brief": brief,
    "counted": counted,
    "sentence": sentence,
    "short_time": short_time,
    "long_time": local_time,
}
