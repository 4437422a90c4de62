"""Writes verdicts to the history from a thread of its own, so that mail never waits for it.

Nothing here raises once it is made. What cannot be written is dropped, and counted.
"""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from spamnb.errors import SpamnbError
from spamnb.filter import Judge
from spamnb.history.arrivals import HeldArrivals, drop_superseded
from spamnb.history.entry import (
    BY_NEXT_HOP,
    BY_SCORE,
    Decision,
    Entry,
    Recipient,
    to_row,
)
from spamnb.mail.addresses import person
from spamnb.mail.edits import header_end
from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import Head, read_head
from spamnb.mail.other_filters import other_verdict
from spamnb.policy.decide import Decided
from spamnb.policy.directory import Addressee
from spamnb.policy.headers import should_reject
from spamnb.policy.result import Result
from spamnb.reading.read import read, shown_field
from spamnb.reading.sender.record import Sender
from spamnb.reading.tokens import TOKENIZER_VERSION
from spamnb.regex import regex
from spamnb.scoring.evidence import Evidence
from spamnb.settings import MIB, Settings
from spamnb.store.handle import Store
from spamnb.store.history import NUMBERS_PER_MICROSECOND, ROWS_PER_WRITE, Row, expire_old, number_at
from spamnb.store.lesson import NO_ACCOUNT, Lesson
from spamnb.store.records import pack

LONGEST_TEXT = 320

_QUEUED_AS = regex(r"(?:queued as |OK id=)([\w.-]{1,64})")
# RFC 5321 4.4
_RECEIVED_ID = regex(rb"\sid\s++([\w.-]{1,64})(?![\w.@-])")

SECONDS_BETWEEN_WRITES = 0.8
SECONDS_BETWEEN_EXPIRIES = 60
MOST_HEADER_BYTES = 64 << 10
MOST_WAITING_BYTES = 32 * MIB
BYTES_PER_EVENT = 2000
BYTES_PER_RECIPIENT = BYTES_PER_FIELD = 200


class Event(NamedTuple):
    """A verdict that waits to be written."""

    number: int
    header: bytes
    """Empty if the evidence has it, already read."""
    evidence: Evidence | None
    envelope: Envelope
    result: Result
    via: str
    outcome: str
    queue_id: str
    reply: str
    arrived: int = 0
    """When the milter saw it, if the history may have another entry from then or from delivery."""
    decided: Decided | None = None


def row_of(event: Event, settings: Settings, judge: Judge | None) -> Row:
    envelope = event.envelope
    evidence = None if event.evidence is None or event.evidence.fault else event.evidence
    head = (event.evidence and event.evidence.head) or read_head(event.header)
    sender, charset = _sender_and_charset(event, settings)
    lesson = _lesson(evidence)
    entry = Entry(
        event.number,
        *_decisions(event, evidence, settings, judge),
        _kept(sender.message_id),
        _queue_ids(event, head),
        _kept(sender.address),
        _kept(_unbracketed(sender.name)),
        _kept(shown_field(head, b"subject", charset)),
        envelope.sender and _kept(envelope.sender),
        envelope.client,
        envelope.helo and _kept(envelope.helo),
        envelope.user and _kept(envelope.user),
        event.via,
        event.outcome,
        event.result.model,
        other_verdict(head),
        _kept(sender.list_id),
        lesson.fingerprint.hex() if lesson else "",
        bool(judge and evidence and judge.is_unproven(evidence, envelope)),
        *_refusal(event, settings),
    )
    return to_row(entry, pack([lesson]) if lesson else b"")


def _decisions(
    event: Event, evidence: Evidence | None, settings: Settings, judge: Judge | None
) -> tuple[Decision, tuple[Recipient, ...]]:
    """That of the copy, and a recipient for each person behind each address."""
    envelope, shared = event.envelope, Decision.of(event.result)
    if judge:
        found = judge.addressees(envelope)
    else:
        names = (person(each, settings.domain) for each in envelope.recipients)
        found = [Addressee(name, (name,), (name,)) for name in names]
    if judge and evidence and sum(len(each.readers) for each in found) > 1:
        alone = judge.decide_alone(evidence, envelope, found, event.decided)
        # One person's rule is kept in their own part, which goes when they are erased.
        if shared.rule and shared.rule[2] == "own":
            shared = shared._replace(rule=None)
    else:
        alone = [dict.fromkeys(each.readers, event.result) for each in found]
    recipients = []
    by_address = dict(zip(envelope.recipients, zip(found, alone, strict=True), strict=True))
    for address, (addressee, results) in by_address.items():
        alias = "" if addressee.address in results else _kept(addressee.address)
        for name, result in results.items():
            own = None if (decision := Decision.of(result)) == shared else decision
            recipients.append(Recipient(_kept(address), _kept(name), own, alias))
    return shared, tuple(recipients)


def _refusal(event: Event, settings: Settings) -> tuple[str, str]:
    """Who turned it away, and with which reply."""
    if event.outcome not in ("refused", "deferred"):
        return "", ""
    # A deferral may be ours or the next hop's, which its reply shows.
    by = BY_SCORE if should_reject(event.result, settings) else BY_NEXT_HOP
    return by if event.outcome == "refused" else "", _kept(event.reply)


def _kept(text: str) -> str:
    """Without the lone surrogates that bad bytes leave, which no URL and few JSON readers take."""
    return text[:LONGEST_TEXT].encode(errors="replace").decode()


def _unbracketed(name: str) -> str:
    """RFC 5322 3.4: old programs give the name in a comment."""
    return name[1:-1] if name.startswith("(") and name.endswith(")") else name


def _lesson(evidence: Evidence | None) -> Lesson | None:
    """All of a lesson but its account, label and times."""
    if not (evidence and evidence.fingerprint and evidence.tokens):
        return None
    return Lesson(
        evidence.fingerprint,
        NO_ACCOUNT,
        "ham",
        evidence.tokens,
        TOKENIZER_VERSION,
        0.0,
        facts=evidence.facts,
        senders=b"".join(evidence.sender.keys),
    )


def _sender_and_charset(event: Event, settings: Settings) -> tuple[Sender, bytes]:
    """As scoring read them. Of a message that it did not read, the header has to do."""
    if (evidence := event.evidence) and evidence.reasons:
        return evidence.sender, evidence.charset
    try:
        reading = read(event.header, settings)
    except Exception:
        # The fault that left it unscored must not cost the entries that are written with it.
        return Sender(), b""
    return reading.sender, reading.content.charset


def _queue_ids(event: Event, head: Head) -> tuple[str, ...]:
    """Behind a content filter, Postfix knows a message by one id before it and another after."""
    after = _QUEUED_AS.search(event.reply)
    before = _RECEIVED_ID.search(head.first.get(b"received", b""))
    found = [_kept(event.queue_id), after and after[1]]
    if before and not event.queue_id:
        found.append(before[1].decode())
    return tuple(dict.fromkeys(filter(None, found)))


class Recorder:
    """Make it in the process that records, after any fork, and only if `history_days` is set.

    `on_drop` is told how many entries were lost and why. It is called from the recorder's thread.
    """

    def __init__(
        self,
        settings: Settings,
        judge: Judge | None,
        on_drop: Callable[[int, str], object],
        arrivals: HeldArrivals | None = None,
    ) -> None:
        self._arrivals = arrivals
        self._settings, self._judge, self._on_drop = settings, judge, on_drop
        self._store = Store(settings.model_location).history
        self._lock = threading.Lock()
        self._waiting: list[Event] = []
        self._held: dict[int, Event] = {}
        """Entries from the milter, by their keys. They wait one turn longer."""
        self._waiting_bytes = self._held_bytes = self._refused = self._last_number = 0
        self._dropped_by_hour: Counter[int] = Counter()
        """What the history itself has yet to be told."""
        self._expiry_due = 0.0
        self._closing, self._news = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="history", daemon=True)
        self._thread.start()

    def record(
        self,
        message: bytes,
        evidence: Evidence | None,
        envelope: Envelope,
        result: Result,
        *,
        via: str,
        outcome: str,
        queue_id: str = "",
        reply: str = "",
        arrived: int = 0,
        decided: Decided | None = None,
    ) -> None:
        """Note a verdict. `message` is as it came, and `reply` is what the client was told."""
        head = evidence and evidence.head
        header = b"" if head else bytes(message[: header_end(message, MOST_HEADER_BYTES)])
        size = BYTES_PER_EVENT + len(header) + BYTES_PER_RECIPIENT * len(envelope.recipients)
        size += len(evidence.tokens) if evidence else 0
        size += head.body_start + BYTES_PER_FIELD * len(head.fields) if head else 0
        number = number_at(time.time()) + os.getpid() % NUMBERS_PER_MICROSECOND
        size += BYTES_PER_RECIPIENT * len(decided or ())
        key = HeldArrivals.key_of(queue_id, arrived, evidence.sender.message_id if evidence else "")
        with self._lock:
            if not self._news.is_set():
                self._news.set()
            if self._waiting_bytes + self._held_bytes + size > MOST_WAITING_BYTES:
                self._refused += 1
                return
            # No number comes twice, and a clock that is set far back is still believed.
            if 0 <= self._last_number - number < number_at(1):
                number = self._last_number + NUMBERS_PER_MICROSECOND
            self._last_number = number
            fate = via, outcome, queue_id, reply, arrived, decided
            event = Event(number, header, evidence, envelope, result, *fate)
            arrivals = self._arrivals if key else None
            if arrivals and via == "milter" and key not in self._held:
                arrivals.hold(key)
                self._held[key] = event
                self._held_bytes += size
                return
            if arrivals and via != "milter" and arrivals.supersede(key):
                event = event._replace(arrived=0)
            self._waiting.append(event)
            self._waiting_bytes += size

    def close(self, seconds: float) -> bool:
        """Write what waits, and stop. False if that takes longer, and is left to itself."""
        with self._lock:
            self._closing.set()
            self._news.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _work(self) -> None:
        closing = False
        held: dict[int, Event] = {}
        while not closing:
            if not held:
                self._news.wait(self._expiry_due - time.monotonic())
            closing = self._closing.wait(SECONDS_BETWEEN_WRITES)
            with self._lock:
                events, refused = self._waiting, self._refused
                due, held = [*held.items()], self._held
                self._waiting, self._held = [], {}
                self._waiting_bytes, self._held_bytes, self._refused = self._held_bytes, 0, 0
                if not self._closing.is_set():
                    self._news.clear()
            if arrivals := self._arrivals:
                due += held.items() if closing else ()
                events += (event for key, event in due if arrivals.release(key))
            self._drop(refused, f"{self._store.title} cannot keep up")
            self._write(events)

    def _write(self, events: list[Event]) -> None:
        written = 0
        try:
            if time.monotonic() >= self._expiry_due:
                self._expiry_due = time.monotonic() + SECONDS_BETWEEN_EXPIRIES
                if not expire_old(self._store, time.time(), self._settings.history_days):
                    self._expiry_due = 0.0
            while batch := events[written : written + ROWS_PER_WRITE]:
                self._store.write([row_of(each, self._settings, self._judge) for each in batch])
                written += len(batch)
            if events:
                arrivals = {each.queue_id: each.arrived for each in events if each.arrived}
                drop_superseded(self._store, arrivals)
                full = f"{self._store.title} has reached history_size, so its oldest entries go"
                self._drop(self._store.shrink(self._settings.history_size), full)
                for hour, count in list(self._dropped_by_hour.items()):
                    self._store.count_dropped(number_at(hour * 3600), count)
                    del self._dropped_by_hour[hour]
        except SpamnbError as error:
            self._drop(len(events) - written, str(error))
        except Exception as error:
            # The error's text might quote a message.
            self._drop(len(events) - written, f"internal error ({type(error).__name__})")

    def _drop(self, count: int, cause: str) -> None:
        if count:
            self._dropped_by_hour[int(time.time() // 3600)] += count
            self._on_drop(count, cause)
