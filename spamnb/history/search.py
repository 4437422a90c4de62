"""Searches the history, and teaches from it. Its methods raise SpamnbError."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from heapq import merge
from itertools import groupby, islice
from typing import NamedTuple

from spamnb.errors import InputError, ModelError
from spamnb.history.entry import Entry, Recipient, from_stored, searchable, to_row, whole
from spamnb.history.moves import Moves
from spamnb.learning.changes import Changes, Learned, Selection
from spamnb.learning.ledger import winners
from spamnb.learning.versions import counting
from spamnb.mail.addresses import domain_of, person
from spamnb.policy.directory import Directory
from spamnb.policy.site_data import DIRECTORY
from spamnb.regex import regex
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.handle import Store
from spamnb.store.history import END_OF_TIME, ROWS_PER_WRITE, Field, number_at
from spamnb.store.lesson import NO_ACCOUNT, Label, Lesson
from spamnb.store.records import unpack

PAGE_SIZE = 50
ENTRIES_PER_LOOKUP = 2000

_BRACKETED = regex(r"<([^<>\s]+@[^<>\s]+)>")
_SENDER_WORD = regex(r'[^\s",;()]+')
_ASCII_LABEL = regex(r"xn--([a-z0-9-]{1,59})")


class Labels(dict[str, Label]):
    """What each account has taught about a message, as far as that counts for the account."""

    def __init__(self) -> None:
        self.held: dict[str, Label] = {}
        """What waits for approval."""
        self.weak: set[str] = set()
        """The accounts that said nothing, but kept or answered it."""
        self.overruled: set[str] = set()

    @property
    def label(self) -> Label | None:
        """The one that the model has or, failing that, the one that was outvoted."""
        counting = (label for account, label in self.items() if account not in self.overruled)
        return next(counting, None) or next(iter(self.values()), None)

    def said_by(self, account: str) -> Label | None:
        """Their last deliberate word, whether it counts or not."""
        return self.held.get(account) or (None if account in self.weak else self.get(account))


class Query(NamedTuple):
    """An entry must meet all that is given. Case does not matter."""

    sender: str = ""
    """Parts of the name or address in From, or of the envelope's sender, in any order."""
    subject: str = ""
    """Parts of it, in any order."""
    id: str = ""
    """A whole Message-ID or queue id."""
    verdict: str = ""
    since: float = 0.0
    before: int = END_OF_TIME
    """An entry's number, from which to go on."""


class Page(NamedTuple):
    entries: list[tuple[Entry, Labels]]
    next: int | None
    """The `Query.before` of the next page, if there is one."""


class History:
    """The whole site's history or, with `user`, all that this one person may see and do."""

    def __init__(self, settings: Settings, user: str | None = None) -> None:
        self._settings = settings
        self._person = None if user is None else self._person_of(user)
        store = Store(settings.model_location)
        self._store, self._model, self._site = store.history, store.model, store.site_data

    def exists(self) -> bool:
        return self._store.exists()

    def search(self, query: Query) -> Iterator[Entry]:
        """The newest first. They are read as they are asked for."""
        sought: dict[Field, bytes] = {}
        if self._person is not None:
            sought["people"] = whole(self._person)
        if query.id:
            sought["id"] = whole(query.id.strip().strip("<>"))
        sender, subject = _sender_words(query.sender), query.subject.split()
        if subject:
            sought["subject"] = searchable(max(subject, key=len))
        if query.verdict:
            sought["verdict"] = whole(query.verdict)
        since, before = self._start(query.since), min(max(query.before, 0), END_OF_TIME)
        finds = [self._store.find(sought | more, since, before) for more in _sought_of(sender)]
        found = self._visible(row for row, _ in groupby(merge(*finds, reverse=True)))
        if subject:
            found = (each for each in found if _has(each.subject, subject))
        return (each for each in found if _has(_senders_of(each), sender)) if sender else found

    def entry(self, number: int) -> Entry | None:
        """None if it is gone or, just the same, if it is another's."""
        if not self._start(0) <= number < END_OF_TIME:
            return None
        return next(self._visible(self._store.find({}, number, number + 1)), None)

    def page(self, query: Query, size: int = PAGE_SIZE) -> Page:
        return _page(self.with_labels(islice(self.search(query), size + 1)), size)

    def unsure(self, before: int = END_OF_TIME, size: int = PAGE_SIZE) -> Page:
        """The unsure mail that could be taught and has not been. A page has each message once.

        What was pulled back is in doubt no longer.
        """
        pulled = {move.fingerprint for move in Moves(self._settings, self._person).pulled_back()}
        entries = _teachable(self.search(Query(verdict="unsure", before=before)))
        found = self.with_labels(each for each in entries if each.fingerprint not in pulled)
        own = self._person or NO_ACCOUNT
        waiting = ((entry, labels) for entry, labels in found if not labels)
        return _page((each for each in waiting if own not in each[1].held), size)

    def labels(self, entry: Entry) -> Labels:
        return next(self.with_labels([entry]))[1]

    def with_labels(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Labels]]:
        """Each with the lessons on it, however given. A user sees only their own lessons."""
        rest = iter(entries)
        while batch := list(islice(rest, ENTRIES_PER_LOOKUP)):
            lessons, by_message = self._lessons_about(batch), defaultdict[str, Labels](Labels)
            elected = winners(lessons)
            for lesson in lessons:
                if self._person in (None, account := self._person_of(lesson.account)):
                    labels = by_message[lesson.fingerprint.hex()]
                    _note(labels, account, lesson, elected.get(lesson.fingerprint))
            yield from ((entry, by_message[entry.fingerprint]) for entry in batch)

    def dropped(self, since: float = 0.0) -> int:
        """How many entries the site lost, as far as that could be noted. It is kept by the hour."""
        start = self._start(since - 3600)
        return sum(count for number, count in self._store.dropped().items() if number > start)

    def teach(self, number: int, label: Label) -> Learned:
        """As the user's account or, for the whole site, with no account. It may be held."""
        return self._apply(Changes([self._lesson(number)._replace(label=label)]))

    def undo(self, number: int) -> Learned:
        """Take back that account's last lesson on the message. Any earlier one counts again."""
        lesson = self._lesson(number)
        last = Selection(lesson.account, fingerprint=lesson.fingerprint)
        return self._apply(Changes(undo=last))

    def count_erasable(self, address: str) -> int:
        return sum(1 for _ in self._erasable(address))

    def erase(self, address: str) -> int:
        """Remove this person's mail, to the last byte, and count its entries.

        What colleagues got too, or got from them, stays for those alone.
        """
        theirs, count = self._erasable(address), 0
        while batch := list(islice(theirs, ROWS_PER_WRITE)):
            kept = [to_row(one, self._store.lesson(one.number)) for one in batch if one.recipients]
            self._store.write(kept, [entry.number for entry in batch])
            count += len(batch)
        self._store.scrub()
        return count

    def _erasable(self, address: str) -> Iterator[Entry]:
        """The entries that are theirs in some part, each with the recipients that are left."""
        name = self._person_of(address)
        if not name or self._person not in (None, name):
            raise InputError("name the person to erase")
        accounts = Directory(self._site.read([DIRECTORY]).get(DIRECTORY, b"")).accounts
        for entry in (self._decoded(*found) for found in self._store.find({})):
            left = _others(entry.recipients, name, accounts)
            is_sender = self._sent_by(name, entry)
            ours = {*self._settings.domain, domain_of(name) or domain_of(entry.author)}
            if is_sender and (entry.user or domain_of(name) in self._settings.domain):
                # Whom they wrote to outside the site is their own record.
                left = tuple(each for each in left if domain_of(each.person) in {"", *ours})
            if left != entry.recipients or (is_sender and not left):
                yield entry.for_only(left)

    def _apply(self, changes: Changes) -> Learned:
        from spamnb.learning.learner import Learner  # slow, and a search does not need it

        return Learner(self._settings).apply(changes)

    def _sent_by(self, name: str, entry: Entry) -> bool:
        senders = filter(None, (entry.author, entry.sender, entry.user))
        return name in map(self._person_of, senders)

    def _lesson(self, number: int) -> Lesson:
        if not (entry := self.entry(number)):
            raise InputError("that message is not in the history, or no longer")
        try:
            [lesson] = unpack(bytes.fromhex(entry.fingerprint), self._store.lesson(number))
        except ValueError:
            raise InputError("the history lacks that message's words, so it cannot teach") from None
        account = self._person or NO_ACCOUNT
        return lesson._replace(
            account=account, time=time.time(), deliberate=True, received=entry.time
        )

    def _lessons_about(self, entries: list[Entry]) -> list[Lesson]:
        if not self._model.exists():
            return []
        with self._model.reading() as view:
            known = {bytes.fromhex(each.fingerprint) for each in entries if each.fingerprint}
            return list(view.lessons_about(known))

    def _start(self, since: float) -> int:
        """What has expired is not shown, even if no recorder has removed it yet."""
        days = self._settings.history_days
        return number_at(max(since, time.time() - days * DAY) if days else since)

    def _visible(self, found: Iterable[tuple[int, bytes]]) -> Iterator[Entry]:
        for number, data in found:
            entry = self._decoded(number, data)
            if seen := entry if self._person is None else entry.seen_by(self._person):
                yield seen

    def _decoded(self, number: int, data: bytes) -> Entry:
        try:
            return from_stored(number, data)
        except (ValueError, TypeError):
            raise ModelError(f"{self._store.title} is damaged: an entry is unreadable") from None

    def _person_of(self, name: str) -> str:
        return person(name, self._settings.domain)


def _others(
    recipients: tuple[Recipient, ...], name: str, accounts: Collection[str]
) -> tuple[Recipient, ...]:
    """Without this person, and without an alias that only they read."""
    theirs = {each.address for each in recipients if each.person == name}
    others = [each for each in recipients if each.person != name]
    # An alias stands among its own readers.
    people = Counter(each.address for each in others)
    return tuple(
        each._replace(alias="") if each.alias == name else each
        for each in others
        if each.address not in theirs or people[each.address] > 1 or each.person in accounts
    )


def _note(labels: Labels, account: str, lesson: Lesson, elected: Lesson | None) -> None:
    if lesson.held:
        labels.held[account] = lesson.label
    # To repeat the verdict is not to say that it was right.
    if (version := counting(lesson)) and version.basis != "judged":
        labels[account] = version.label
        if version.deliberate is False:
            labels.weak.add(account)
        if elected and elected.label != version.label:
            labels.overruled.add(account)


def _page(found: Iterator[tuple[Entry, Labels]], size: int) -> Page:
    entries = list(islice(found, size + 1))
    return Page(entries[:size], entries[size - 1][0].number if len(entries) > size else None)


def _teachable(entries: Iterable[Entry]) -> Iterator[Entry]:
    """The first entry of each message that has a fingerprint."""
    seen = {""}
    for entry in entries:
        if entry.fingerprint not in seen:
            seen.add(entry.fingerprint)
            yield entry


def _sender_words(text: str) -> list[str]:
    """The longest first. Of `"Name" <address>`, only the address: the name may be a contact's."""
    if bracketed := _BRACKETED.search(text):
        text = bracketed[1]
    words = _SENDER_WORD.findall(text.strip().removeprefix("mailto:")) or text.split()
    return sorted(words, key=len, reverse=True)


def _sought_of(words: list[str]) -> list[dict[Field, bytes]]:
    """Searches of the store that together find at least every sender who has these words."""
    if not words:
        return [{}]
    sought: dict[Field, bytes] = {"sender": searchable(words[0])}
    # The address in From is stored with its domain in ASCII.
    return [sought] if words[0].isascii() else [sought, {"sender": b"xn--"}]


def _senders_of(entry: Entry) -> str:
    addresses = f"<{entry.author}> <{entry.sender or ''}>"
    return f"{entry.author_name} {addresses} {_readable(addresses.lower())}"


def _readable(text: str) -> str:
    """With domains in their own letters (RFC 5891 5.3)."""
    with suppress(UnicodeError):
        return _ASCII_LABEL.sub(lambda label: label[1].encode().decode("punycode"), text)
    return text


def _has(text: str, words: list[str]) -> bool:
    return all(map(searchable(text).__contains__, map(searchable, words)))
