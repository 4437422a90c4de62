"""The one way to read a message, so that scores, lessons and the history agree on what it says.

Any bytes are accepted, and the work is bounded whatever their shape.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import Head, decode_field, read_head
from spamnb.reading.content import Content, read_contents
from spamnb.reading.hashing import Tokens
from spamnb.reading.hops import without_relays
from spamnb.reading.sender.facts import examine
from spamnb.reading.sender.impostors import site_of
from spamnb.reading.sender.record import Sender, read_sender
from spamnb.reading.sender.results import results_for
from spamnb.reading.tokens import all_tokens, frames_from
from spamnb.settings import Settings

MOST_SHOWN_BYTES = 4096


class Reading(NamedTuple):
    message: bytes
    head: Head
    content: Content
    sender: Sender
    facts: set[str]
    """Those that hold, and the scopes in which they were looked for."""
    frame: Tokens
    """Those of the tokens that do not come from the text."""

    @property
    def tokens(self) -> Tokens:
        """Made on demand, so that they are hashed while they are in the processor's cache."""
        return all_tokens(self.content, self.frame)


def read(message: bytes, settings: Settings) -> Reading:
    return read_all([message], settings)[0]


def read_all(
    messages: Sequence[bytes],
    settings: Settings,
    verified: Sequence[str | None] = (),
    *,
    tokenize: bool = True,
    envelope: Envelope | None = None,
) -> list[Reading]:
    """Each step is taken for all before the next, which keeps its code in the processor's cache.

    Without `tokenize`, the frames are left empty.
    `verified` has for each message the value of an Authentication-Results to read as the topmost.
    With the `envelope`, no Received field is believed that its client contradicts.
    """
    heads = list(map(read_head, messages))
    site, checked = site_of(settings), verified or repeat(None)
    reports = list(map(results_for, heads, repeat(site), checked, repeat(envelope)))
    senders = list(map(read_sender, heads, reports, repeat(site), repeat(envelope)))
    contents = read_contents(messages, heads, settings.subject_tag)
    facts = examine(heads, contents, senders, reports, site, envelope)
    if settings.dns_list:
        from spamnb.reading.listings import listing_facts

        for head, found in zip(heads, facts, strict=True):
            found.update(listing_facts(head, settings))
    heard = [without_relays(head, site.relays) for head in heads] if site.relays else heads
    frames = [Tokens(b"")] * len(messages)
    if tokenize:
        frames = frames_from(contents, heard, settings.header_prefix)
    return list(map(Reading, messages, heads, contents, senders, facts, frames))


def shown_field(head: Head, name: bytes, charset: bytes) -> str:
    """A field on one line, for a person. `charset` is that of the message's `Content`."""
    # Mail programs take bytes for Western where nothing says what they are.
    text = decode_field(head.first.get(name, b"")[:MOST_SHOWN_BYTES], charset or b"windows-1252")
    return " ".join(text.split())
