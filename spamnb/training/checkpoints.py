"""What earlier runs have read and seen of an account.

So the next run reads only what has changed, and can tell what the user did meanwhile. If a
checkpoint cannot be used, the account is read again.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple, TypeVar

from spamnb.blake2 import blake2b
from spamnb.mail.fields import Head
from spamnb.mail.fingerprint import fingerprint
from spamnb.mailboxes.base import FolderEntry
from spamnb.mailboxes.roles import Role
from spamnb.reading.tokens import TOKENIZER_VERSION
from spamnb.settings import Settings
from spamnb.store.lesson import Label
from spamnb.training.teaching import Sighting

# Format 1 did not note which message each entry was, and so could not follow deletions.
_FORMAT = 2
_KEY_SIZE = 8
MAX_SIGHTINGS = 20_000
MAX_DELIVERIES = 50_000
_KINDS = {Role.KEPT: b"ham", Role.JUNK: b"spam", Role.SENT: b"sent"}

Value = TypeVar("Value")


def key_of(*pieces: bytes) -> str:
    return blake2b(b"\0".join((*pieces, b"")), digest_size=_KEY_SIZE).hexdigest()


def entry_key(role: Role, entry: FolderEntry) -> str:
    """It changes with what the message would teach, and is empty if that is nothing."""
    if not (kind := _KINDS.get(role)):
        return ""
    return key_of(kind, entry.name) + _mark(entry.keyword, entry.answered)


def keys_of_entry(key: str) -> list[str]:
    """The keys that the same entry may have had, before it was marked or answered."""
    marks = product((None, "ham", "spam"), (False, True))
    return [key[: 2 * _KEY_SIZE] + _mark(*each) for each in marks]


def _mark(keyword: str | None, answered: bool) -> str:
    return (keyword or "")[:1] + "r" * answered


def place_of(folder: Label, fingerprint: bytes) -> str:
    """How a checkpoint notes that a message lay on one side of Junk."""
    return folder[0] + fingerprint.hex()


def kept_among(places: Iterable[str]) -> set[bytes]:
    """The fingerprints of those that lay outside Junk."""
    return {bytes.fromhex(place[1:]) for place in places if place.startswith("h")}


def delivery_key(message: bytes, head: Head, settings: Settings) -> str:
    """It stays through a move, but differs when the same message is delivered once more."""
    last_hop = head.first.get(b"received", b"").split()
    return key_of(fingerprint(message, head, settings.subject_tag), *last_hop)


class Fate(IntEnum):
    """What became of a message on an IMAP server. `sort` never judges it a second time."""

    KEPT = 1
    MOVED = 2
    FOUND_IN_JUNK = 3
    MOVED_AS_CLEAR_SPAM = 4


class Progress(NamedTuple):
    """How far `sort` has come in an inbox, by UID."""

    validity: int
    unread_only_up_to: int
    sorted_up_to: int = 0
    newest: float = 0.0
    """When the latest of the sorted messages arrived, by the server's clock."""
    moving: Mapping[str, str] = {}
    """The delivery keys, by UID, of the messages whose move may be unfinished."""
    junk_next: int = 0
    """The lowest UID that those can have in the junk folder."""
    again: Mapping[str, float] = {}
    """The UIDs up to `sorted_up_to` that the server held back, with what `newest` was then."""


@dataclass
class FolderState:
    """The keys of the messages that were in one folder."""

    taught: dict[str, str] = field(default_factory=dict)
    """With the `place_of` each one's message, or "" if it gave no lesson."""
    unseen: set[str] = field(default_factory=set)
    """Left out until someone sees them."""
    stamp: list[object] = field(default_factory=list)
    """While this holds, only what has changed in the folder needs a look."""
    counts: dict[str, list[int]] = field(default_factory=dict)
    """If it may be passed over: the messages and the unseen ones, by folder or Gmail label."""
    listing: str = ""
    """For a Maildir in which nothing is left to read: the key of its files' names."""

    def leave_out(self, key: str, folder_name: str) -> None:
        self.unseen.add(key)
        self.counts[folder_name][1] += 1


class Checkpoint:
    def __init__(self, stored: bytes, settings: Settings) -> None:
        # Tokens and verdicts are read by these, so a change in them calls for a new reading.
        self._version = [_FORMAT, TOKENIZER_VERSION, settings.header_prefix, settings.subject_tag]
        self.folders: dict[str, FolderState] = {}
        self.junk_marks: dict[str, list[int]] | None = None
        """By location, what the last run noted of each junk folder to tell later what happened."""
        self.kept_by_a_rule = 0.0
        """When flagged mail last proved to have been delivered to the inbox."""
        self.missed_deletions = False
        """A release that did not follow deletions has taught this account."""
        self._sightings: dict[str, Sequence[Any]] = {}
        """By the key of the message's fingerprint, oldest first."""
        self._new_sightings: dict[str, Sighting] = {}
        self.deliveries: dict[str, int] = {}
        """The `Fate` by delivery key, oldest first."""
        self.progress: dict[str, Progress] = {}
        """By the location of the inbox."""
        self.unread: list[str] = []
        """The keys of the messages and folders that the last run could not read."""
        self.missing: dict[str, list[str]] = {}
        """By `place_of`, the mail that has left its folder and may be among those."""
        try:
            self._load(json.loads(stored))
        except (ValueError, TypeError, LookupError, AttributeError):
            self.folders, self._sightings = {}, {}

    @property
    def has_sightings(self) -> bool:
        return bool(self._sightings)

    def last_sighting(self, key: str) -> Sighting | None:
        """As of the run before this one."""
        return Sighting(*found) if (found := self._sightings.get(key)) else None

    def came_marked(self, fingerprint: bytes) -> bool:
        """Whether "not junk" was on a message that, for all that was seen, nobody had rescued."""
        last = self.last_sighting(key_of(fingerprint))
        unmoved = last and last.keyword == "ham" and not (last.moved or last.marked)
        return bool(last and unmoved and (last.folder == "spam" or last.unread))

    def note_sighting(self, key: str, sighting: Sighting) -> None:
        self._new_sightings[key] = sighting
        if len(self._new_sightings) == 2 * MAX_SIGHTINGS:
            self._new_sightings = _newest(self._new_sightings)

    def read_again(self, entries: Iterable[tuple[str, str]]) -> None:
        """Forget these, each a location and a key, so that the next run looks at them anew."""
        for location, key in entries:
            state = self.folders[location]
            state.taught.pop(key, None)
            state.stamp = []

    def _load(self, stored: Any) -> None:
        # The first release noted only which messages had been moved against their verdict.
        self._sightings = dict.fromkeys(stored.get("corrected", ()), Sighting("", moved=True))
        self._sightings |= stored.get("sightings", {})
        self.junk_marks = stored.get("junk_marks")
        self.kept_by_a_rule = stored.get("kept_by_a_rule", 0.0)
        self.missed_deletions = stored["version"][0] == 1 or stored.get("missed_deletions", False)
        self.deliveries = stored.get("deliveries", {})
        self.progress = {key: Progress(*each) for key, each in stored.get("progress", {}).items()}
        self.unread, self.missing = stored.get("unread", []), stored.get("missing", {})
        if stored["version"] == self._version:
            self.folders = {
                location: FolderState(dict(taught), set(unseen), *rest)
                for location, taught, unseen, *rest in stored["places"]
            }

    def dump(self) -> bytes:
        places = [
            [
                location,
                dict(sorted(state.taught.items())),
                sorted(state.unseen),
                state.stamp,
                state.counts,
                state.listing,
            ]
            for location, state in sorted(self.folders.items())
        ]
        new = self._new_sightings
        older = {key: sighting for key, sighting in self._sightings.items() if key not in new}
        stored = {
            "version": self._version,
            "places": places,
            "sightings": _newest(older | new),
            "junk_marks": self.junk_marks,
            "kept_by_a_rule": self.kept_by_a_rule,
            "missed_deletions": self.missed_deletions,
            "deliveries": _newest(self.deliveries, MAX_DELIVERIES),
            "progress": self.progress,
            "unread": self.unread,
            "missing": self.missing,
        }
        return json.dumps(stored, separators=(",", ":")).encode()


def _newest(by_age: Mapping[str, Value], most: int = MAX_SIGHTINGS) -> dict[str, Value]:
    return dict(list(by_age.items())[-most:])
