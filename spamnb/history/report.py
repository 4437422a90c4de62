"""The postmaster's report: a period of the history, the model's state, and what needs a look.

Its signs that a site has stopped catching spam or learning also serve `status` and the page.
"""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from spamnb.errors import InputError, NotAllowedError, SpamnbError, TemporaryError
from spamnb.filter import list_problems
from spamnb.history.moves import NO_MOVER, Moves
from spamnb.history.search import History, Query
from spamnb.history.summary import Summary, summarize
from spamnb.learning.status import Report, report_on
from spamnb.policy.tallies import OUTGOING, past_the_limit, unpack_tallies
from spamnb.scoring.format import REPAIR, Model
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.handle import Store, is_url
from spamnb.store.history import number_at
from spamnb.store.lesson import Label, Lesson

MOST_UNSCORED_SHARE = 0.01
MOST_FLAGGED_HAM_SHARE = 0.01
HISTORY_IS_OFF = "No history is kept. To keep one, set history_days = 14 and reload spamnb."

DAYS_WITHOUT_A_LESSON = 14
# A class gets no lessons if it had none for so long, while the other had so many.
DAYS_WITHOUT_A_CLASS, LESSONS_OF_THE_OTHER = 7, 20
RECENT_DAYS, EARLIER_DAYS = 5, 60
# It has collapsed at a third of what it was, if enough spam was due for that to be no accident.
COLLAPSED_SHARE, LEAST_SPAM_DUE = 1 / 3, 15
MOST_ENTRIES = 5000

_SILENCES: dict[Label, str] = {
    "spam": "No spam has been learned for {:.0f} days. Check that flagged mail is filed in Junk "
    "and that training reads that folder, and ask people to move missed spam there.",
    "ham": "No good mail has been learned for {:.0f} days. Check that training reads the inboxes, "
    "and that people keep or answer some of their mail.",
}

_BACKUP = "Restore a backup, or"
_MENDS = {
    "model": f"{_BACKUP} run `spamnb train --rebuild`. If that fails, move it away and train anew.",
    "site_data": f"{_BACKUP} move it away, restart spamnb, and set the rules again.",
    "history": "Move it away, and spamnb starts a new one. No mail or lesson is lost by that.",
    "moves": "Move it away, and spamnb starts a new one. Corrections that still wait to move a "
    "message must be made again, and the next digests repeat some mail.",
    "keys": "Move it away, and make new links with `spamnb web link`.",
}
_FIRST_STEP = "Teach it with `spamnb train --mailbox PATH`"

T = TypeVar("T")


class WeeklyReport(NamedTuple):
    since: float
    summary: Summary
    model: Model | None
    """None if it cannot be read."""
    last_lesson: float | None
    dropped: int
    warnings: list[str]
    """What needs a look, each with its next step."""
    accounts: dict[str, str]
    """Those past `outgoing_limit`, each with its line of `warnings`."""
    unreadable: dict[str, SpamnbError]
    """The stores that failed: `model`, `site_data`, `history`, `moves` or `keys`."""

    @property
    def store_warnings(self) -> list[str]:
        return [_about_a_store(*each) for each in self.unreadable.items()]


def make_report(settings: Settings, since: float, most_entries: int | None = None) -> WeeklyReport:
    """A store that cannot be read is one of the warnings. Only a bad `model` raises InputError."""
    store, history, days = Store(settings.model_location), History(settings), settings.history_days
    if days and since < time.time() - days * DAY:
        since = time.time() - days * DAY
    unreadable: dict[str, SpamnbError] = {}

    def read(name: str, reader: Callable[[], T]) -> T | None:
        # One wait for a Redis that is down is enough.
        if isinstance(unreadable.get("model"), TemporaryError) and is_url(settings.model_location):
            return None
        try:
            return reader()
        except SpamnbError as error:
            # Only the services' own accounts need be allowed those.
            if not (name in ("keys", "moves") and isinstance(error, NotAllowedError)):
                unreadable[name] = error
            return None

    def read_history() -> tuple[Summary, int, bool]:
        summary = summarize(history, since, most_entries, labelled=status is not None)
        return summary, history.dropped(since), bool(days) or history.exists()

    status = read("model", lambda: report_on(settings))
    sections = read("site_data", store.site_data.dump) or {}
    mail = read("history", read_history)
    mover = read("moves", lambda: _about_the_mover(settings)) or []
    read("keys", store.keys.names)
    passed = past_the_limit(unpack_tallies(sections.get(OUTGOING, b"")))
    accounts = {name: it.advice(name, settings.outgoing_limit) for name, it in passed.items()}
    warnings = [*accounts.values(), *(_about_a_store(*each) for each in unreadable.items())]
    warnings += mover
    model, last = None, None
    if status:
        model, last = status.model, max(status.last_taught.values(), default=None)
        warnings += [*health_warnings(status, settings), *_about_the_model(model)]
    summary, dropped, is_kept = mail or (Summary(), 0, False)
    if mail:
        warnings += _about_the_mail(summary, dropped) if is_kept else [HISTORY_IS_OFF]
    warnings += _about_the_lists(settings)
    return WeeklyReport(since, summary, model, last, dropped, warnings, accounts, unreadable)


def _about_a_store(name: str, error: SpamnbError) -> str:
    cause, step = str(error), _MENDS[name]
    if isinstance(error, TemporaryError):
        step = "Check that the disk has room and that Redis, if you use it, runs. Then look again."
    elif isinstance(error, NotAllowedError):
        step = "Run this as the account that runs spamnb, or give that account the right."
    elif cause.endswith("does not exist"):
        step = f"{_FIRST_STEP}, or correct `model` in the config file."
    elif REPAIR in cause or cause.endswith("upgrade spamnb"):
        step = ""
    # A path must keep its case.
    start = cause[0].upper() if cause.partition(" ")[0].isalpha() else cause[0]
    return f"{start}{cause[1:]}. {step}".rstrip()


def _about_the_mover(settings: Settings) -> list[str]:
    """A site may do without one, so it counts only if something depends on it."""
    moves = Moves(settings)
    waiting = sum(not move.result and not move.has_expired for move in moves.read(None).values())
    if (problem := moves.problem()) in (None, NO_MOVER) or not (waiting or settings.pull_back):
        return []
    count = f"{waiting:,} {'message waits' if waiting == 1 else 'messages wait'} to be moved"
    what = count if waiting else "No mail is released or pulled back"
    return [f"{what}: {problem}. `spamnb doctor` has the command that mends it."]


def _about_the_model(model: Model) -> Iterator[str]:
    if not model.ready:
        step = "Ask people to move spam to Junk" if model.lessons else _FIRST_STEP
        if model.spam > model.ham:
            step = "Check that training reads the inboxes"
        yield f"The starter model is answering, since yours needs {model.missing}. {step}."
    for hold in model.holds:
        yield hold.advice


def _about_the_lists(settings: Settings) -> list[str]:
    try:
        problems = list_problems(settings).values()
    except InputError as error:
        return [f"Check the settings: {error}."]
    return [f"{each[0].upper()}{each[1:]}. See `spamnb doctor`." for each in problems]


def _about_the_mail(summary: Summary, dropped: int) -> Iterator[str]:
    verdicts, flagged_ham = summary.verdicts, summary.corrections["flagged_ham"]
    if not verdicts:
        yield (
            "No mail was recorded in this time. Send yourself a message from outside. If it "
            "does not show, `spamnb doctor` checks that mail passes through spamnb."
        )
    if verdicts["unscored"] > MOST_UNSCORED_SHARE * verdicts.total():
        [(reason, _)] = summary.unscored_reasons.most_common(1)
        yield (
            f"{verdicts['unscored']:,} of {verdicts.total():,} messages went unscored. "
            f"The usual reason was: {reason}. The relay's log has more."
        )
    if flagged_ham > max(MOST_FLAGGED_HAM_SHARE * (verdicts["ham"] + verdicts["unsure"]), 2):
        yield (
            f"{flagged_ham:,} good messages were flagged. See why with "
            "`spamnb history --verdict spam --explain`, and consider a higher spam_score."
        )
    if dropped:
        yield (
            f"The history lost {dropped:,} of its entries, because it was full or could not be "
            "written. The relay's log has the cause."
        )


class Caught(NamedTuple):
    spam: int
    messages: int


def health_warnings(status: Report, settings: Settings) -> list[str]:
    now = time.time()
    # A wrong clock must not hide a silence for years.
    lessons = [lesson for lesson in status.lessons if lesson.time < now + DAY]
    collapse = _collapse(*_in_history(settings, now)) or _collapse(*_in_lessons(lessons, now))
    return [*filter(None, [collapse]), *_silences(lessons, now)]


def _collapse(earlier: Caught, recent: Caught) -> str | None:
    due = recent.messages * earlier.spam / max(earlier.messages, 1)
    if min(due, earlier.spam) < LEAST_SPAM_DUE or recent.spam > COLLAPSED_SHARE * due:
        return None
    return (
        f"Much less spam is being caught: {recent.spam / recent.messages:.0%} of the mail of the "
        f"last {RECENT_DAYS} days, against {earlier.spam / earlier.messages:.0%} before. Unless "
        "less spam is coming, ask people to move what was missed to Junk, and look for bad "
        "training with `spamnb lessons list --since 14d`."
    )


def _in_history(settings: Settings, now: float) -> list[Caught]:
    """Earlier and lately."""
    history, edge = History(settings), now - RECENT_DAYS * DAY
    periods = (
        Query(since=edge - EARLIER_DAYS * DAY, before=number_at(edge)),
        Query(since=edge, before=number_at(now + DAY)),
    )
    try:
        found = [
            [entry.decision.verdict for entry in islice(history.search(each), MOST_ENTRIES)]
            for each in periods
        ]
    except SpamnbError:
        # Whoever may read the model need not be allowed the history.
        found = [[], []]
    return [Caught(verdicts.count("spam"), len(verdicts)) for verdicts in found]


def _in_lessons(lessons: list[Lesson], now: float) -> list[Caught]:
    """The same by what lay in Junk, for a site that keeps no history or only a short one."""
    first: dict[str, float] = {}
    for lesson in lessons:
        first[lesson.account] = min(lesson.time, first.get(lesson.account, now))
    periods: tuple[list[bool], list[bool]] = [], []
    for lesson in lessons:
        # An account's first run brings the mail of years.
        if lesson.account and lesson.time > max(first[lesson.account], now - EARLIER_DAYS * DAY):
            caught = lesson.label == "spam" and lesson.basis == "judged"
            periods[lesson.time > now - RECENT_DAYS * DAY].append(caught)
    return [Caught(sum(each), len(each)) for each in periods]


def _silences(lessons: list[Lesson], now: float) -> Iterator[str]:
    last = max((lesson.time for lesson in lessons), default=now)
    if (days := (now - last) // DAY) >= DAYS_WITHOUT_A_LESSON:
        yield f"There has been no lesson for {days:.0f} days. Check that training still runs."
        return
    first = min((lesson.time for lesson in lessons), default=now)
    for label, warning in _SILENCES.items():
        own = (one.time for one in lessons if one.label == label and one.basis != "deleted")
        since = max(own, default=first)
        others = sum(one.label != label and one.time > since + DAY for one in lessons)
        days = (now - since) // DAY
        if days >= DAYS_WITHOUT_A_CLASS and others >= LESSONS_OF_THE_OTHER:
            yield warning.format(days)
