"""Finds whose Junk holds what, from the history and the moves. It changes nothing.

Raises SpamnbError.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from spamnb.blake2 import blake2b
from spamnb.history.digests import Told
from spamnb.history.entry import Entry, Recipient
from spamnb.history.moves import MOVED, Move, Moves
from spamnb.history.pull_back import CLEAR_MARGIN
from spamnb.history.search import History, Labels, Query
from spamnb.mail.addresses import domain_of
from spamnb.policy.site_data import Choices, SiteData
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.handle import Store

# Their score says nothing of how sure the verdict is.
_CERTAIN = "block-rule", "taught", "gtube"
_NOT_FILED = "refused", "deferred", "kept"
_HASH_BYTES = 8


class Junked(NamedTuple):
    """One message in one person's Junk."""

    key: str
    """The same for each of its copies."""
    entry: Entry
    """Their part of it."""
    is_theirs: bool
    """Whether the history has it under their name, as a release needs."""
    move: Move | None
    """What put it there, if delivery did not."""

    @property
    def ruling(self) -> str:
        reasons = self.entry.decision.reasons
        return reasons[-1][0] if reasons else ""

    def sureness(self, spam_score: float) -> tuple[bool, float, int]:
        score = self.entry.decision.score or 0.0
        if self.move:
            # The history has its score from before it was reported.
            score = max(score, spam_score + CLEAR_MARGIN)
        return self.ruling in _CERTAIN, score, -self.entry.number


class Survey(NamedTuple):
    new: dict[str, list[Junked]]
    """What each person has yet to be told, the least sure first."""
    remembered: dict[str, set[str]]
    """The keys in each person's record whose messages are still in the history."""


class People:
    """Tells the people who have a mailbox here from all the other recipients."""

    def __init__(self, settings: Settings, choices: Mapping[str, Choices]) -> None:
        self._settings = settings
        self._directory = SiteData(Store(settings.model_location).site_data).directory()
        self._chose = {name for name, each in choices.items() if each.digest}

    def has_mailbox(self, name: str, via: str = "") -> bool:
        domains = self._settings.domain
        if via == "imap" and name in self._chose:
            return True
        if domains and domain_of(name) not in domains:
            return False
        # There Dovecot has taken the message for this very mailbox.
        is_proven = via == "lmtp" and self._settings.per_mailbox
        is_named = name in self._chose and not self._readers(name)
        return is_proven or is_named or name in self._directory.accounts

    def behind(self, entry: Entry) -> Iterator[tuple[str, Recipient]]:
        """Each person, with the recipient who stands for them."""
        found = [each for each in entry.recipients if self.has_mailbox(each.person, entry.via)]
        yield from ((each.person, each) for each in found)
        # Who reads an alias is learned from its first mail, and so only after that was recorded.
        read = {each.address for each in found}
        for each in (each for each in entry.recipients if each.address not in read):
            yield from (
                (name, each) for name in self._readers(each.person) if self.has_mailbox(name)
            )

    def _readers(self, name: str) -> tuple[str, ...]:
        return self._directory.find(name, self._settings.domain, "", lambda _: False).readers[1:]


def survey(settings: Settings, people: People, told: Mapping[str, Told], since: float) -> Survey:
    """Mail from before `since` is passed over."""
    # What seems to have expired is looked at too: the clock may be wrong, and bring it back.
    history, moves = History(replace(settings, history_days=0)), Moves(settings).read(None)
    since = max(since, time.time() - settings.history_days * DAY)
    moved = {move.number for move in moves.values() if _has_junked(move)}
    entries = chain(history.search(Query(verdict="spam")), filter(None, map(history.entry, moved)))
    new, remembered = defaultdict[str, dict[str, Junked]](dict), defaultdict[str, set[str]](set)
    for entry in entries:
        key = _key(entry)
        for name, recipient in people.behind(entry):
            if key in told.get(name, Told()).messages:
                remembered[name].add(key)
            elif entry.time >= since and (theirs := entry.seen_by(recipient.person)):
                move = moves.get((name, entry.fingerprint))
                by_move = move if move and _has_junked(move) else None
                if by_move or (_was_filed(theirs, settings) and not _has_left(move)):
                    one = Junked(key, theirs, recipient.person == name, by_move)
                    if one.is_theirs or key not in new[name]:
                        new[name][key] = one
    untold = {name: _unhandled(history, name, list(each.values())) for name, each in new.items()}
    for junked in untold.values():
        junked.sort(key=lambda one: one.sureness(settings.spam_score))
    return Survey({name: each for name, each in untold.items() if each}, remembered)


def _key(entry: Entry) -> str:
    # Not the entry's number, which changes if a wrong clock gave it.
    known_by = entry.fingerprint or [
        entry.message_id or entry.queue_ids,
        entry.author,
        entry.subject,
    ]
    return blake2b(ascii(known_by).encode(), digest_size=_HASH_BYTES).hexdigest()


def _was_filed(entry: Entry, settings: Settings) -> bool:
    # Under per_mailbox, the verdict on arrival files nothing.
    is_final = not (settings.per_mailbox and entry.via == "milter")
    is_flagged = entry.decision.verdict == "spam" and not entry.decision.tag_only
    return is_final and is_flagged and entry.outcome not in _NOT_FILED


def _has_junked(move: Move) -> bool:
    return move.to == "junk" and move.result == MOVED and move.cause != "undo"


def _has_left(move: Move | None) -> bool:
    """Or is about to. After a release that nothing could carry out, it is still in Junk."""
    return bool(move and move.to == "inbox" and move.result not in ("no mover", "expired"))


def _unhandled(history: History, name: str, junked: list[Junked]) -> list[Junked]:
    """Without what they have rescued or junked themselves."""

    def is_news(one: Junked, labels: Labels) -> bool:
        is_kept = labels.get(name) == "ham" and not one.move
        return not (is_kept or labels.said_by(name))

    labelled = zip(junked, history.with_labels(one.entry for one in junked), strict=True)
    return [one for one, (_, labels) in labelled if is_news(one, labels)]
