"""A message's identity: what stays the same through delivery, storage and moves.

It is part of the stored format, and must never change. It has two halves, so that scoring can
rule out nearly every message by its header and need not hash a large body.
"""

import re
from hashlib import blake2b

from spamnb.mail.fields import Head, untagged

HALF = 8

_WHITE_SPACE = b" \t\r\n"
_QUOTED_FROM = re.compile(rb">(?<!>>)>*+From")


def identity(message: bytes, head: Head, subject_tag: str | None) -> bytes:
    return header_half(head, subject_tag) + body_half(message, head)


def header_half(head: Head, subject_tag: str | None) -> bytes:
    value = head.first.get
    subject = untagged(value(b"subject", b""), subject_tag)
    kept = (value(b"message-id", b""), value(b"date", b""), value(b"from", b""), subject)
    return _digest(b"\0".join(kept))


def body_half(message: bytes, head: Head) -> bytes:
    # An mbox quotes lines that start with "From ", and not every reader can undo that exactly.
    return _digest(_QUOTED_FROM.sub(b"From", message[head.body_start :]))


def _digest(data: bytes) -> bytes:
    """Line ends, folding and trailing blank lines vary between copies, so white space is out."""
    return blake2b(data.translate(None, _WHITE_SPACE), digest_size=HALF).digest()
