"""The note that the milter leaves in a stranger's mail for the LMTP listener, under `per_mailbox`.

    X-Spam-Arrival: time=1767607200&id=4F2A1&client=192.0.2.7&helo=a.example&for=ada@example.net

The milter sees the client and the login, and only delivery knows the mailboxes. A stranger can
neither forge the note nor take it out, since the milter replaces all headers with our prefix. Mail
without one is the site's own, and is not judged.
"""

import re
import time
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode

from spamnb.filter import NOT_ASKED, DnsFindings, Judge
from spamnb.mail.addresses import normal_domain
from spamnb.mail.authentication import RESULTS
from spamnb.mail.edits import LISTS, Edits
from spamnb.mail.envelope import Envelope, read_ip_address
from spamnb.mail.fields import Head, read_head
from spamnb.mail.other_filters import TAG_ONLY
from spamnb.policy.result import EVERYONE
from spamnb.settings import Settings

NAME = "Arrival"
MAX_HELO_BYTES = 128
LONGEST_NOTE = 900


class Arrival(NamedTuple):
    time: int
    queue_id: str
    client: str | None
    helo: str | None
    sole: str = ""
    """The recipient, if there was only one."""
    named: tuple[str, ...] = ()
    """Otherwise those in To and Cc. The note goes on with forwarded mail, so it shows no Bcc."""
    dns: DnsFindings | None = None
    """What the milter found, if it is still there. A content filter may have broken a signature."""

    @classmethod
    def of(cls, message: bytes, envelope: Envelope, queue_id: bytes) -> "Arrival":
        known = int(time.time()), queue_id.decode(errors="replace"), envelope.client, envelope.helo
        if len(envelope.recipients) == 1:
            return cls(*known, sole=envelope.recipients[0])
        fields = (value for name, value in read_head(message).fields if name in (b"to", b"cc"))
        shown = set(re.split(r"[\s<>,;:]+", _text(b" ".join(fields)).lower()))
        named = (each for each in envelope.recipients if each.lower() in shown)
        return cls(*known, named=tuple(named))

    def noted_in(self, edits: Edits) -> Edits:
        """The subject is left to delivery, since nobody could take a tag off again."""
        helo = (self.helo or "").encode()[:MAX_HELO_BYTES]
        said = {"time": self.time, "id": self.queue_id, "client": self.client or "", "helo": helo}
        said |= {"for": self.sole} if self.sole else {"to": self.named}
        note = urlencode(said, doseq=True, safe=":[]@")
        if len(note) > LONGEST_NOTE:
            note = note[: note.rfind("&", 0, LONGEST_NOTE)]
        # Tag-Only may name somebody who got a blind copy, and only delivery needs it.
        kept = (each for each in edits.add if not each[0].endswith(TAG_ONLY) or each[1] in EVERYONE)
        added = *kept, (f"{edits.remove_prefix}-{NAME}", note)
        return replace(edits, add=added, subject_tag=None)

    def completing(self, envelope: Envelope, judge: Judge, settings: Settings) -> Envelope:
        """A delivery's envelope, with the outside client and the aliases that the mail came by."""

        def mailbox(address: str) -> str:
            name, _, domain = address.rpartition("@")
            is_account = settings.domain and normal_domain(domain) in settings.local_domain
            return f"{name}@{settings.domain[0]}" if is_account else address

        recipients = tuple(map(mailbox, envelope.recipients))
        envelope = envelope._replace(
            recipients=recipients, client=self.client, helo=self.helo, expanded=()
        )
        if self.sole:
            return envelope._replace(expanded=tuple((each, self.sole) for each in recipients))
        return judge.with_aliases(envelope, self.named)


def read_arrival(message: bytes, settings: Settings) -> Arrival | None:
    head = read_head(message)
    if (note := _own(head, NAME, settings)) is None:
        return None
    every = parse_qs(note[:LONGEST_NOTE])
    said = {name: values[0] for name, values in every.items()}
    seconds, client = said.get("time", ""), read_ip_address(said.get("client", ""))
    return Arrival(
        int(seconds) if seconds.isdecimal() and len(seconds) <= 10 else int(time.time()),
        said.get("id", ""),
        str(client) if client else None,
        said.get("helo"),
        said.get("for", ""),
        tuple(every.get("to", ())),
        _findings(head, settings),
    )


def _findings(head: Head, settings: Settings) -> DnsFindings | None:
    found = NOT_ASKED
    if settings.verify:
        every = (_text(value) for name, value in head.fields if name == RESULTS)
        ours = (each for each in every if each.startswith(f"{settings.results_id};"))
        found = found._replace(results=next(ours, None))
    if settings.dns_list:
        found = found._replace(listings=_own(head, LISTS, settings))
    is_whole = (settings.verify, bool(settings.dns_list)) == tuple(map(bool, found))
    return found if is_whole else None


def _own(head: Head, name: str, settings: Settings) -> str | None:
    value = head.first.get(f"{settings.header_prefix}-{name}".lower().encode())
    return None if value is None else _text(value)


def _text(value: bytes) -> str:
    return " ".join(value.decode(errors="replace").split())
