"""A message's identity: what stays the same through delivery, storage and moves.

It is part of the stored format, and must never change. It has two halves, so that scoring can
rule out nearly every message by its header and need not hash a large body.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b

from spamnb.mail.fields import Head, untagged

HALF = 8

_RUN_BYTES = 1 << 20
_WHITE_SPACE = b" \t\r\n"
_QUOTED_FROM = re.compile(rb">(?<!>>)>*+From")


def identity(message: bytes, head: Head, subject_tag: str | None) -> bytes:
    return header_half(head, subject_tag) + body_half(message, head)


def header_half(head: Head, subject_tag: str | None) -> bytes:
    value = head.first.get
    subject = untagged(value(b"subject", b""), subject_tag)
    kept = (value(b"message-id", b""), value(b"date", b""), value(b"from", b""), subject)
    return _digest([b"\0".join(kept)])


def body_half(message: bytes, head: Head) -> bytes:
    # An mbox quotes lines that start with "From ", and not every reader can undo that exactly.
    return _digest(_QUOTED_FROM.sub(b"From", run) for run in _runs(message, head.body_start))


def _runs(message: bytes, start: int) -> Iterator[bytes]:
    """Whole lines, a run at a time, so that a large message is never copied whole."""
    while start < len(message):
        end = message.find(b"\n", start + _RUN_BYTES) + 1 or len(message)
        yield message[start:end]
        start = end


def _digest(runs: Iterable[bytes]) -> bytes:
    """Line ends, folding and trailing blank lines vary between copies, so white space is out."""
    digest = blake2b(digest_size=HALF)
    for run in runs:
        digest.update(run.translate(None, _WHITE_SPACE))
    return digest.digest()
