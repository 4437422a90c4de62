"""A message's fingerprint: what stays the same through delivery, storage and moves.

It is part of the stored format, and must not change. It has two halves, so that scoring can
rule out nearly every message by its header and need not hash a large body.
"""

from collections.abc import Iterable

from spamnb.blake2 import blake2b
from spamnb.mail.fields import Head, without
from spamnb.mail.other_filters import untagged

HALF = 8

_RUN_BYTES = 1 << 20
# Line ends, folding and trailing blank lines vary between copies.
_WHITE_SPACE = b" \t\r\n"


def fingerprint(message: bytes, head: Head, subject_tag: str | None) -> bytes:
    return header_half(head, subject_tag) + body_half(message, head)


def header_half(head: Head, subject_tag: str | None) -> bytes:
    value = head.first.get
    subject = untagged(value(b"subject", b""), subject_tag)
    kept = (value(b"message-id", b""), value(b"date", b""), value(b"from", b""), subject)
    return _digest([b"\0".join(kept)], _WHITE_SPACE)


def body_half(message: bytes, head: Head) -> bytes:
    # A run at a time, so that a large message is never copied whole.
    starts = range(head.body_start, len(message), _RUN_BYTES)
    # An mbox puts ">" before lines that start with "From ", and not every reader can undo that.
    return _digest((message[at : at + _RUN_BYTES] for at in starts), _WHITE_SPACE + b">")


def _digest(runs: Iterable[bytes], ignored: bytes) -> bytes:
    digest = blake2b(digest_size=HALF)
    for run in runs:
        digest.update(without(run, ignored))
    return digest.digest()
