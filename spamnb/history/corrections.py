"""A correction teaches the filter and moves the message. This does both, and says what came of it.

What it says is read back from the stores. Its functions raise SpamnbError.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from spamnb.history.entry import Entry
from spamnb.history.moves import MOVED, NO_MOVER, Moves, Status
from spamnb.history.search import History, Labels
from spamnb.mail.addresses import person
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.lesson import NO_ACCOUNT, Label

SECONDS_FOR_A_MOVE = 2
LONGEST_SUBJECT = 50
MOST_NAMED = 3


class Corrected(NamedTuple):
    text: str
    is_complete: bool
    """False if the lesson does not count, or the message is not where it belongs."""
    taught: bool = False
    """Whether a lesson was stored that an undo would take back."""
    moving: bool = False
    """Whether the message was moved, or still may be."""


def teach(settings: Settings, user: str | None, entry: Entry, label: Label) -> Corrected:
    """As that person or, without one, for the whole site. It moves nothing."""
    history = History(settings, user)
    account = NO_ACCOUNT if user is None else person(user, settings.domain)
    # The starter may have been answering with no model beside it. But a named model that is
    # missing is lost, and an empty one would hide that.
    if not settings.model:
        Store(settings.model_location).model.create()
    is_new = history.labels(entry).said_by(account) != label
    history.teach(entry.number, label)
    what = f"{_named(entry)} is {'spam' if label == 'spam' else 'not spam'}"
    if doubt := why_it_does_not_count(history.labels(entry), account):
        text = f"Noted that {what}. {doubt}"
    else:
        text = f"The filter has {'learned' if is_new else 'already been told'} that {what}."
    rule = opposing_rule(entry, label)
    return Corrected(f"{text} {rule}".rstrip(), not (doubt or rule), is_new)


def correct(settings: Settings, user: str | None, entry: Entry, label: Label) -> Corrected:
    """Teach it, and move that person's copy or, without one, every recipient's."""
    taught, moves = teach(settings, user, entry, label), Moves(settings, user)
    moves.request(entry, "junk" if label == "spam" else "inbox")
    statuses = as_told_to(user, moves.settled(entry, SECONDS_FOR_A_MOVE))
    return Corrected(
        " ".join([taught.text, *(moves_in_words(statuses) or ["The message was not moved."])]),
        taught.is_complete and all(each.state == "done" for each in statuses),
        taught.taught,
        any(each.state == "waiting" or each.move.result == MOVED for each in statuses),
    )


def take_back(settings: Settings, user: str | None, entry: Entry, *, lesson: bool) -> Corrected:
    """Move the message back and, with `lesson`, undo the last lesson on it."""
    moves = Moves(settings, user)
    undone = lesson and History(settings, user).undo(entry.number).undone
    before = moves.of([entry]).get(entry.number, [])
    returning = {each.person for each in moves.take_back(entry)}
    settled = moves.settled(entry, SECONDS_FOR_A_MOVE) if returning else []
    statuses = as_told_to(user, [each for each in settled if each.person in returning])
    texts = [f"Your last correction of {_named(entry)} is undone."] if undone else []
    if statuses:
        texts += moves_in_words(statuses)
    elif any((each.state, each.move.cause) == ("waiting", "correction") for each in before):
        texts.append("It was not moved, and no longer will be.")
    is_complete = bool(texts) and all(each.state == "done" for each in statuses)
    return Corrected(" ".join(texts) or "There was no lesson or move to undo.", is_complete)


def why_it_does_not_count(labels: Labels, account: str) -> str:
    """Empty if the account's lesson counts for the site."""
    if account in labels.held:
        return "After so many corrections, it does not count until the postmaster approves it."
    if account in labels.overruled:
        return "The filter has not learned from it, since other lessons on this message outvote it."
    return ""


def opposing_rule(entry: Entry, label: Label) -> str:
    """Empty unless a rule gave the message the other verdict, and so will the sender's next."""
    name, did = ("block-rule", "blocked") if label == "ham" else ("allow-rule", "allowed")
    if name not in dict(entry.decision.reasons):
        return ""
    return f"A rule {did} its sender, and a lesson does not change a rule."


def as_told_to(user: str | None, statuses: list[Status]) -> list[Status]:
    """Services, commands and a server's faults are the postmaster's business."""

    def plain(status: Status) -> Status:
        if status.why == NO_MOVER:
            return status._replace(why="that is not set up here, so use your mail program")
        if status.state == "waiting" and status.why:
            return status._replace(why="that may take a while, and your postmaster can see why")
        return status

    return list(map(plain, statuses)) if user else statuses


def moves_in_words(statuses: Sequence[Status], *, named: bool = False) -> list[str]:
    """People are named if their copies fared differently, or with `named`."""
    people = defaultdict(list)
    for status in statuses:
        people[status.text].append(status.person)
    if len(people) < 2 and not named:
        return list(people)
    return [f"For {_listed(names)}: {text}" for text, names in people.items()]


def _listed(names: list[str]) -> str:
    more = len(names[MOST_NAMED:])
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more else "")


def _named(entry: Entry) -> str:
    subject = entry.subject
    if len(subject) > LONGEST_SUBJECT:
        subject = f"{subject[: LONGEST_SUBJECT - 1]}…"
    return f"“{subject}”" if subject else "this message"
