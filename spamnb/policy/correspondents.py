"""Learns from a user's own mail whom they wrote to, and which Message-IDs a reply would name.

Only `remember` does I/O, and raises SpamnbError.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from spamnb.mail.addresses import domain_of, person, read_mailboxes
from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import read_head
from spamnb.policy.directory import Tie, Usage
from spamnb.policy.hashed_names import ADDRESS, MESSAGE_ID, HashedNames, key_of, today
from spamnb.policy.site_data import SENT, learn_addresses, sent_section
from spamnb.reading.sender.impostors import site_of
from spamnb.reading.sender.record import Sender, read_sender
from spamnb.scoring.evidence import Evidence
from spamnb.settings import Settings
from spamnb.store.clock import DAY, Clock
from spamnb.store.handle import Store
from spamnb.store.site_data import Sections, SiteStore

MOST_RECIPIENTS = 1000
LONGEST_FIELD = 64 << 10
# The section that says on which day expired hashes were last removed.
SWEPT = "swept"
DAYS_BETWEEN_SWEEPS = 7
# The section that says how far the clock is believed.
CLOCK = "clock"
DAYS_OF_DOUBT = 90


class Sent(NamedTuple):
    """What one sent message teaches, as hashes."""

    sections: tuple[str, ...]
    keys: tuple[int, ...]
    account: str = ""
    alias: str = ""
    """Another address of the site that was in From. Replies are sent to that."""


def is_spammy(evidence: Evidence, settings: Settings) -> bool:
    """Whether a user's own message would be flagged from outside. Then it teaches nothing."""
    return not evidence.fault and (evidence.is_test or evidence.score >= settings.spam_score)


def sent_mail(message: bytes, account: str, settings: Settings) -> Sent | None:
    """For a message in an account's Sent folder."""
    head = read_head(message)
    fields = (value for name, value in head.fields if name in (b"to", b"cc", b"bcc"))
    mailboxes = read_mailboxes(b",".join(fields), limit=LONGEST_FIELD)
    envelope = Envelope(None, tuple(each.address for each in mailboxes), user=account)
    return sent_by(read_sender(head, [], site_of(settings)), envelope, settings)


def sent_by(sender: Sender, envelope: Envelope, settings: Settings) -> Sent | None:
    """For a message of `envelope.user`. None if it teaches nothing."""
    if sender.automatic or envelope.sender == "":
        return None
    user, author = person(envelope.user or "", settings.domain), person(sender.address)
    # A name with no domain would match no recipient, so then the From address stands in.
    users = {user} if "@" in user else {user, author} - {""}
    own = {user, author, person(envelope.sender or "")}
    others = {person(each) for each in envelope.recipients[:MOST_RECIPIENTS]} - own
    keys = [key_of(ADDRESS, other) for other in others if "@" in other]
    if sender.message_id:
        keys.append(key_of(MESSAGE_ID, sender.message_id))
    is_alias = author not in users and domain_of(author) in settings.domain
    sections = tuple(map(sent_section, users))
    return Sent(sections, tuple(keys), user, author if is_alias else "") if users and keys else None


def remember(sents: Iterable[Sent], settings: Settings) -> int:
    """Store what these teach, and return how many correspondents were new."""
    return store_sent(list(sents), Store(settings.model_location).site_data, today())


def store_sent(sents: Collection[Sent], store: SiteStore, day: int) -> int:
    keys: defaultdict[str, set[int]] = defaultdict(set)
    for sent in sents:
        for section in sent.sections:
            keys[section].update(sent.keys)
        # Not the recipients: a user may write any colleague's address in From.
        if sent.alias and (ids := [key for key in sent.keys if key & 1 == MESSAGE_ID]):
            keys[sent_section(sent.alias)].update(ids)
    new: set[int] = set()
    sweep_is_due = False
    earliest = latest = day

    def add(old: Sections) -> Sections:
        nonlocal sweep_is_due, earliest, latest
        clock = _stored_clock(old, day).at(day * DAY, DAYS_OF_DOUBT * DAY)
        believed = clock.believed // DAY
        earliest, latest = sorted((day, believed))
        sweep_is_due = not 0 <= believed - int(old.get(SWEPT, 0)) < DAYS_BETWEEN_SWEEPS
        changed = {section: HashedNames(old.get(section, b"")) for section in keys}
        for section, names in changed.items():
            new.update(
                key for key in keys[section] if key & 1 == ADDRESS and not names.has(key, day)
            )
            names.add(keys[section], latest)
        return {**_packed(changed), CLOCK: b"%d %d" % clock}

    def sweep(old: Sections) -> Sections:
        every = {
            section: HashedNames(data) for section, data in old.items() if section.startswith(SENT)
        }
        for names in every.values():
            names.expire(earliest, latest)
        return {**_packed(every), SWEPT: b"%d" % earliest}

    known = (sent for sent in sents if "@" in sent.account)
    learn_addresses({Usage(each.account, each.alias, Tie(written=day)) for each in known}, store)
    if keys:
        store.change([*keys, SWEPT, CLOCK], add)
    if sweep_is_due:
        store.change(None, sweep)
    return len(new)


def _stored_clock(sections: Sections, day: int) -> Clock:
    if CLOCK in sections:
        return Clock(*map(int, sections[CLOCK].split()))
    swept = int(sections.get(SWEPT, day)) * DAY
    return Clock(swept, swept)


def _packed(sections: Mapping[str, HashedNames]) -> Sections:
    return {section: bytes(names) for section, names in sections.items()}
