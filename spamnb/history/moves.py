"""Requests to move a message between the inbox and Junk, and what became of them.

Nothing here touches a mailbox. A mover carries the requests out: `spamnb move` through Dovecot, or
`spamnb sort` for its accounts. It usually takes a second or two.

    moves = Moves(settings, user)        # as for `History`: without a user, the whole site's
    moves.request(entry, "inbox")        # after "This is not spam"; "junk" after "This is spam"
    moves.take_back(entry)               # after Undo
    moves.of(entries)                    # {entry.number: [Status, ...]}, for those that have any
    moves.settled(entry, seconds=2)      # the same for one entry, after waiting for the mover
    moves.pulled_back(since)             # [Move, ...]: what `pull_back` has put in Junk, for whom
    moves.problem()                      # why nothing moves just now, or None

`request`, `take_back` and `settled` return a `Status` for each person: the user or, for the whole
site, each recipient. Its `state` is done, waiting or impossible, and its `text` is a sentence that
is true of it. A request teaches nothing: call `History.teach` too. Methods raise SpamnbError.
"""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from spamnb.errors import ModelError
from spamnb.history.entry import Entry
from spamnb.mail.addresses import person
from spamnb.policy.site_data import CHOICES, Choices
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.handle import Store
from spamnb.store.site_data import Sections

Place = Literal["inbox", "junk"]
Cause = Literal["correction", "undo", "pull-back", "put-back"]
"""A put-back reverses a pull-back whose lesson no longer counts."""
State = Literal["done", "waiting", "impossible"]

MOST_PER_PERSON = 1000
KEPT_SECONDS = 35 * DAY
# After so long, a message that moved would be a surprise.
LONGEST_WAIT = 2 * DAY
SECONDS_BETWEEN_BEATS = 300
SECONDS_TO_ANSWER = 60
# A section's name is one of these and a person. The mover through Dovecot has no person.
REQUESTS, MOVER = "of:", "mover:"
DOVECOT = ""

NO_MOVER = "nothing here can move mail; `spamnb setup` arranges that"
STOPPED = "the mover is not running; start the service spamnb-move"
NEXT_SORT = "`spamnb sort` is not running, and will move it on its next run"
MOVED, THERE = "moved", "there"
OBSTACLES = {
    "no mover": NO_MOVER,
    "undelivered": "it was never delivered",
    "unknown": "the history has too little of it to find it by",
    "tag only": "their spam is only marked, and stays in the inbox",
    "no mailbox": "they have no mailbox here",
    "missing": "it is neither in the inbox nor in Junk",
    "handled": "its reader has opened or moved it",
    "expired": "it waited for two days in vain",
}
_SHOWN: dict[Place, str] = {"inbox": "the inbox", "junk": "Junk"}


class Move(NamedTuple):
    """The latest request about one person's copy of one message."""

    person: str
    fingerprint: str
    number: int
    """That of its entry in the history."""
    message_id: str
    to: Place
    cause: Cause
    asked: float
    mover: str = DOVECOT
    lesson: str = ""
    """The fingerprint of the reported spam for which it is pulled back."""
    result: str = ""
    """MOVED, THERE or a key of OBSTACLES. It is empty while the request waits."""
    fault: str = ""
    """Why the last attempt failed."""
    begun: bool = False
    """The message was found on the other side, so if it is at `to` now, a mover put it there."""
    placed: Place | None = None
    """Where a mover last put it, also for an earlier request."""
    placed_at: float = 0.0
    reporters: int = 0
    """How many had reported `lesson` when it was pulled back."""

    @property
    def key(self) -> tuple[str, str]:
        return self.person, self.fingerprint

    @property
    def is_pulled_back(self) -> bool:
        return self.cause == "pull-back" and self.result == MOVED

    @property
    def has_expired(self) -> bool:
        return time.time() - self.asked > LONGEST_WAIT

    def followed_by(self, new: "Move") -> "Move":
        if self.begun and not self.result:
            # It may have been moved this instant.
            return new._replace(placed=self.to, placed_at=new.asked, begun=self.to == new.to)
        return new._replace(placed=self.placed, placed_at=self.placed_at)

    def taken_back(self, cause: Cause) -> "Move | None":
        """It waits if there is something to move back, and is None if nothing ever moved."""
        back = Move(*self[:4], other(self.to), cause, time.time(), self.mover, self.lesson)
        if self.result == MOVED or (self.begun and not self.result):
            return self.followed_by(back)
        # An earlier move must still be told from one of the reader's.
        return self.placed and self.followed_by(back._replace(to=self.placed, result=THERE))


class Status(NamedTuple):
    move: Move
    state: State
    why: str = ""
    """Why it is impossible, or waits for longer than usual. It can follow a colon."""

    @property
    def person(self) -> str:
        return self.move.person

    @property
    def text(self) -> str:
        move, place = self.move, _SHOWN[self.move.to]
        if self.state == "impossible":
            return f"It cannot be moved to {place}: {self.why}."
        if self.state == "waiting":
            return f"It is waiting to be moved to {place}{self.why and ': '}{self.why}."
        if move.result == THERE:
            return f"It was in {place} already."
        return {
            "correction": f"It was moved to {place}.",
            "undo": f"It was moved back to {place}.",
            "pull-back": "It was pulled back to Junk, unread, after mail like it was reported.",
            "put-back": "It was put back in the inbox, since the report no longer counts.",
        }[move.cause]


class Beat(NamedTuple):
    """A mover's last sign of life."""

    time: float
    running: bool

    @property
    def is_alive(self) -> bool:
        return self.running and time.time() - self.time < 2 * SECONDS_BETWEEN_BEATS


class Moves:
    def __init__(self, settings: Settings, user: str | None = None) -> None:
        self._person = None if user is None else person(user, settings.domain)
        self._site = Store(settings.model_location)
        self._store = self._site.moves

    def request(self, entry: Entry, to: Place) -> list[Status]:
        """It replaces any earlier request about the message. What is impossible is noted too."""
        people = self._people(entry)
        beats = self.beats(people)
        marked_only = self.tag_only(people) if to == "junk" and self._person is None else ()
        moves = []
        for name in people:
            move = new_move(entry, name, to, "correction", beats)
            moves.append(move._replace(result="tag only") if name in marked_only else move)

        def edit(known: dict[tuple[str, str], Move]) -> None:
            for move in moves:
                old = known.get(move.key)
                if old and (old.to, old.cause, old.result) == (to, "correction", MOVED):
                    # Asked twice, it is still this correction that moved it, and undo returns it.
                    move = move._replace(begun=True)
                known[move.key] = old.followed_by(move) if old else move

        self.change(people, edit)
        return self.of([entry]).get(entry.number, [])

    def take_back(self, entry: Entry) -> list[Status]:
        """Move back what a correction has moved. Those for whom it moved nothing get no status."""
        people, back = self._people(entry), set[str]()

        def edit(known: dict[tuple[str, str], Move]) -> None:
            back.clear()
            for key in ((name, entry.fingerprint) for name in people):
                if (old := known.get(key)) and old.cause == "correction":
                    take_back(known, key, "undo")
                    if key in known and not known[key].result:
                        back.add(old.person)

        self.change(people, edit)
        return [each for each in self.of([entry]).get(entry.number, []) if each.person in back]

    def of(self, entries: Iterable[Entry]) -> dict[int, list[Status]]:
        wanted = [(entry, self._people(entry)) for entry in entries]
        people = {name for _, names in wanted for name in names}
        known, beats = self.read(people), self.beats(people)
        found = defaultdict(list)
        for entry, names in wanted:
            for move in filter(None, (known.get((name, entry.fingerprint)) for name in names)):
                if entry.fingerprint or move.number == entry.number:
                    found[entry.number].append(_status(move, beats))
        return dict(found)

    def settled(self, entry: Entry, seconds: float) -> list[Status]:
        """It returns at once if no mover is at work on the message."""
        end = time.monotonic() + seconds
        while True:
            found = self.of([entry]).get(entry.number, [])
            if time.monotonic() >= end or all(one.state != "waiting" or one.why for one in found):
                return found
            time.sleep(0.1)

    def pulled_back(self, since: float = 0.0) -> list[Move]:
        """Those moved since then and neither released nor put back, the latest first."""
        moves = self.read(None if self._person is None else [self._person]).values()
        found = (move for move in moves if move.is_pulled_back and move.placed_at >= since)
        return sorted(found, key=lambda move: -move.placed_at)

    def problem(self) -> str | None:
        """NO_MOVER, STOPPED or a mover's own fault. A `sort` between two runs is no problem."""
        sections = self._store.dump()
        beats = beats_in(sections)
        if not beats:
            return NO_MOVER
        if DOVECOT in beats and not beats[DOVECOT].is_alive:
            return STOPPED
        mine = (move for move in moves_in(sections).values() if self._person in (None, move.person))
        waiting = (each for move in mine if (each := _status(move, beats)).state == "waiting")
        return next((each.why for each in waiting if each.why not in ("", NEXT_SORT)), None)

    def erase(self, address: str) -> None:
        """`address` is a person, as `mail.addresses.person` spells them."""
        gone = {REQUESTS + address: b"", MOVER + address: b""}
        if self._store.read(gone):
            self._store.change(gone, lambda _: gone)
            self._store.scrub()

    def read(self, people: Iterable[str] | None) -> dict[tuple[str, str], Move]:
        """By person and fingerprint."""
        if people is None:
            return moves_in(self._store.dump())
        names = [REQUESTS + name for name in people]
        return moves_in(self._store.read(names)) if names else {}

    def change(
        self, people: Iterable[str], edit: Callable[[dict[tuple[str, str], Move]], object]
    ) -> None:
        """Store what `edit` does to these people's moves, and drop old ones. It may run again."""
        names = [REQUESTS + name for name in people]

        def edited(old: Sections) -> Sections:
            edit(known := moves_in(old))
            rows: dict[str, list[object]] = {name: [] for name in names}
            for move in sorted(known.values(), key=lambda move: move.asked):
                if move.asked > time.time() - KEPT_SECONDS:
                    rows[REQUESTS + move.person].append(move[1:])
            return {
                name: json.dumps(kept[-MOST_PER_PERSON:]).encode() if kept else b""
                for name, kept in rows.items()
            }

        if names:
            self._store.change(names, edited)

    def beat(self, mover: str, *, running: bool) -> None:
        """For a mover: DOVECOT, or the person whose account it sorts."""
        section = {MOVER + mover: json.dumps(Beat(time.time(), running)).encode()}
        self._store.change(section, lambda _: section)

    def _people(self, entry: Entry) -> list[str]:
        names = dict.fromkeys(each.person for each in entry.recipients)
        return [name for name in names if name and self._person in (None, name)]

    def beats(self, people: Iterable[str]) -> dict[str, Beat]:
        return beats_in(self._store.read([MOVER + name for name in (DOVECOT, *people)]))

    def tag_only(self, people: Collection[str]) -> set[str]:
        chosen = self._site.site_data.read([CHOICES, *(CHOICES + name for name in people)])
        return {name for name in people if Choices.unpack(chosen.get(CHOICES + name, b"")).tag_only}


def take_back(known: dict[tuple[str, str], Move], key: tuple[str, str], cause: Cause) -> None:
    if back := known.pop(key).taken_back(cause):
        known[key] = back


def other(place: Place) -> Place:
    return "junk" if place == "inbox" else "inbox"


def new_move(entry: Entry, name: str, to: Place, cause: Cause, beats: Mapping[str, Beat]) -> Move:
    by_sort = entry.via == "imap" or (name in beats and DOVECOT not in beats)
    mover, result = name if by_sort else DOVECOT, ""
    if entry.outcome in ("refused", "deferred"):
        result = "undelivered"
    elif not entry.fingerprint:
        result = "unknown"
    elif mover not in beats and not by_sort:
        result = "no mover"
    known_by = entry.fingerprint, entry.number, entry.message_id
    return Move(name, *known_by, to, cause, time.time(), mover, result=result)


def moves_in(sections: Sections) -> dict[tuple[str, str], Move]:
    try:
        moves = [
            Move(name.removeprefix(REQUESTS), *row)
            for name, data in sections.items()
            if name.startswith(REQUESTS)
            for row in json.loads(data)
        ]
        return {move.key: move for move in moves}
    except (ValueError, TypeError):
        raise ModelError("the list of moves is damaged: a request is unreadable") from None


def beats_in(sections: Sections) -> dict[str, Beat]:
    return {
        name.removeprefix(MOVER): Beat(*json.loads(data))
        for name, data in sections.items()
        if name.startswith(MOVER)
    }


def _status(move: Move, beats: Mapping[str, Beat]) -> Status:
    waited, beat = time.time() - move.asked, beats.get(move.mover)
    if move.result in (MOVED, THERE):
        return Status(move, "done")
    if move.result or move.has_expired:
        return Status(move, "impossible", OBSTACLES[move.result or "expired"])
    if not (beat and beat.is_alive) or (waited > SECONDS_TO_ANSWER and not move.fault):
        return Status(move, "waiting", STOPPED if move.mover == DOVECOT else NEXT_SORT)
    return Status(move, "waiting", move.fault)
