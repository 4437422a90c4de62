"""Works out what a user has done with each message, from it and from the account's checkpoint.

Flagged mail that is first met in the inbox may have been rescued since the last run. But a user's
own rule may have kept it there, and a POP3 download marks it as read. An IMAP server numbers all
that enters Junk, which shows how many messages can have gone through unseen.
"""

import time
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple, get_args

from spamnb.mail.fields import read_head
from spamnb.mail.fingerprint import fingerprint
from spamnb.mailboxes.base import Folder, FolderEntry
from spamnb.mailboxes.imap.address import is_imap_url
from spamnb.mailboxes.messages import Message
from spamnb.mailboxes.roles import is_inbox
from spamnb.policy.directory import Usage, uses_in
from spamnb.policy.hashed_names import today
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.lesson import Label
from spamnb.training.checkpoints import Checkpoint, Fate, delivery_key, key_of, place_of
from spamnb.training.own_moves import OwnMoves
from spamnb.training.teaching import (
    CLEARLY_SPAM,
    EarlierVerdict,
    Sighting,
    Teaching,
    is_out_of_place,
    read_verdict,
    sighting,
    teaching,
)

_MOVED = (Fate.MOVED, Fate.MOVED_AS_CLEAR_SPAM)

# So many that never were in Junk show a rule that keeps flagged mail, and it is minded for so long.
KEPT_BY_A_RULE, RULE_SECONDS = 3, 30 * DAY


class Place(NamedTuple):
    """A folder that teaches. In a Takeout, one of Gmail's labels stands for it."""

    location: str
    name: str
    label: Label


class Actions:
    def __init__(
        self,
        checkpoint: Checkpoint,
        settings: Settings,
        junk: Sequence[Folder],
        unsorted: Collection[str],
        account: str,
    ) -> None:
        """Make it before the checkpoint's folders are gone through."""
        self.uses = {Usage(account)} if "@" in account else set()
        """What the deliveries show of the account's addresses. A bare name is no recipient's."""
        self._account = account
        self._checkpoint = checkpoint
        self._settings = settings
        self._unsorted = unsorted
        self._own_moves = OwnMoves(account, settings)
        self._earlier = list(checkpoint.folders.values())
        self._rescues = Rescues(junk, checkpoint)
        self._if_rescued: dict[str, Sighting] = {}

    @property
    def unfiled(self) -> int:
        """How many flagged messages were new and unread in the inbox."""
        return list(self._rescues.found.values()).count(False)

    def read(
        self, folder: Place, entry: FolderEntry, message: Message, stayed: bool
    ) -> Teaching | None:
        """What a message teaches. The checkpoint notes the meeting.

        `stayed` says that this very copy lay in the folder at the last run.
        """
        settings, checkpoint, head = self._settings, self._checkpoint, read_head(message.data)
        label, fate = folder.label, None
        if self.uses:
            day = min(int(entry.stored // DAY), today()) or today()
            self.uses.update(uses_in(head, self._account, day, settings.domain))
        verdict = read_verdict(head, settings, in_junk=label == "spam")
        if is_imap_url(folder.location):
            delivery = delivery_key(message.data, head, settings)
            progress = checkpoint.progress.get(folder.location)
            fate = checkpoint.deliveries.get(delivery)
            unjudged = entry.source in self._unsorted and not (fate or entry.keyword)
            if unjudged or (progress and delivery in progress.moving.values()):
                return None
            if label == "spam":
                checkpoint.deliveries.setdefault(delivery, Fate.FOUND_IN_JUNK)
            verdict = _with_sorting(verdict, fate, sorted_here=progress is not None)
        is_plain = not (verdict.ours or verdict.suspect or entry.keyword or entry.answered)
        if is_plain and not (self._earlier or checkpoint.has_sightings or self._own_moves):
            return Teaching(label)
        known_by = fingerprint(message.data, head, settings.subject_tag)
        last = self._last_sighting(known_by, fate)
        last = self._own_moves.last_sighting(known_by, label, entry.keyword, last)
        was_copied = stayed and last and last.moved and last.folder != label
        if was_copied and last and entry.keyword in (None, last.keyword):
            # Its reader copied it to the other side of Junk, and left this behind.
            return None
        now = sighting(label, entry, verdict, last)
        # A Status line is not the sender's if it came later, or if a person filed the message.
        filed = label == "ham" and not is_inbox(folder.name) and not verdict.suspect
        seen = (now.unread or filed) if entry.seen is None else entry.seen
        lesson = teaching(label, now, seen, entry.answered, verdict)
        if last or entry.keyword or verdict.suspect or lesson is None or lesson.deliberate:
            checkpoint.note_sighting(key_of(known_by), now)
        if is_out_of_place(verdict):
            self._rescues.filed += label == "spam"
            if is_inbox(folder.name) and not (lesson or last or verdict.tag_only):
                self._rescues.found[message.source] = seen
                self._if_rescued[key_of(known_by)] = now._replace(moved=True)
                return Teaching("ham", deliberate=True)
        return lesson

    def settle_rescues(self) -> Collection[str]:
        """Return the sources of the flagged mail that was taken for rescued, if it was not."""
        if not self._rescues.are_likely():
            return self._rescues.found
        for key, moved in self._if_rescued.items():
            self._checkpoint.note_sighting(key, moved)
        return ()

    def _last_sighting(self, known_by: bytes, fate: int | None) -> Sighting | None:
        last = self._checkpoint.last_sighting(key_of(known_by))
        if fate in _MOVED and last and last.folder == "ham" and not (last.moved or last.placed):
            # It was met in the inbox only before `sort` moved it.
            return last._replace(folder="spam")
        if fate and not last:
            return Sighting("ham" if fate == Fate.KEPT else "spam")
        sides = (side for side in get_args(Label) if place_of(side, known_by) in self._places)
        return last or next(map(Sighting, sides), None)

    @cached_property
    def _places(self) -> set[str]:
        """Where the last run left the messages that it taught."""
        return {place for state in self._earlier for place in state.taught.values()}


def _with_sorting(verdict: EarlierVerdict, fate: int | None, sorted_here: bool) -> EarlierVerdict:
    """`sort` writes no header, so its verdicts are in the checkpoint, or are yet to come."""
    if fate in _MOVED:
        score = CLEARLY_SPAM if fate == Fate.MOVED_AS_CLEAR_SPAM else 0.0
        return EarlierVerdict(ours=True, suspect=True, flagged=True, score=score, judged=True)
    if fate == Fate.KEPT:
        return verdict._replace(ours=True, judged=True)
    return verdict._replace(ours=True) if sorted_here else verdict


class Rescues:
    """For one scan of an account."""

    def __init__(self, junk: Sequence[Folder], checkpoint: Checkpoint) -> None:
        self.filed = 0
        """How many flagged messages the scan has met in Junk."""
        self.found: dict[str, bool] = {}
        """By source, whether each of those that are new in the inbox was read."""
        self._checkpoint, last = checkpoint, checkpoint.junk_marks
        marks, counts = {}, []
        for folder in junk:
            passage = folder.passage((last or {}).get(folder.location, []))
            marks[folder.location] = passage.mark if passage else folder.stamp()
            counts.append(passage.messages if passage else None)
        checkpoint.junk_marks = marks
        self._is_first_run, self._has_changed = last is None, bool(marks) and marks != last
        is_counted = junk and last is not None and None not in counts
        self._passed = sum(filter(None, counts)) if is_counted else None

    def are_likely(self) -> bool:
        """Whether all that were found came from Junk. If only some did, none can be told."""
        checkpoint, found = self._checkpoint, len(self.found)
        if self._passed is not None and found - self._passed >= KEPT_BY_A_RULE:
            checkpoint.kept_by_a_rule = time.time()
        if abs(time.time() - checkpoint.kept_by_a_rule) < RULE_SECONDS:
            return False
        if self._passed is not None:
            return found <= self._passed
        # Without numbers, a rescue is known by being read, and rarer than spam.
        most = self.filed if self._is_first_run else max(self.filed, 2) * self._has_changed
        return found <= most and all(self.found.values())
