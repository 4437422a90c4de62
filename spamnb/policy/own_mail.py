"""The mark by which spamnb knows the mail that it sent itself, and so neither junks nor learns it.

The mark is the Message-ID. It is a keyed hash of what the reader is shown, so it is of no use on
another message. The key is in the site data. Only `OwnMail` does I/O.
"""

from collections.abc import Callable
from functools import cached_property

from spamnb.blake2 import blake2b
from spamnb.errors import SpamnbError
from spamnb.mail.fields import Head, read_head
from spamnb.regex import regex
from spamnb.settings import MIB, Settings
from spamnb.store.handle import Store

MARK_KEY = "mark:"
"""The section that holds the key."""
ID_DOMAIN = "own.spamnb.invalid"
# No larger message is hashed, since anybody can claim to be us.
LARGEST = 2 * MIB

_HEADER_BYTES = 64 << 10
_MARK = regex(rb"\s*<([0-9a-f]{16})\.[0-9a-f]{24}@%s>\s*" % ID_DOMAIN.encode())
# Not From or To, which a mail server may rewrite.
_COVERED = b"subject", b"date", b"reply-to", b"content-type", b"content-transfer-encoding"


def mark_for(message: bytes, head: Head, nonce: str, key: bytes) -> str:
    """A Message-ID, with its angle brackets."""
    digest = blake2b(nonce.encode(), key=key, digest_size=12)
    fields = sorted(b"%b:%b" % each for each in head.fields if each[0] in _COVERED)
    for text in (*fields, message[head.body_start :]):
        # Line ends and folding vary between copies.
        words = b" ".join(text.split())
        digest.update(b"%d:%b" % (len(words), words))
    return f"<{nonce}.{digest.hexdigest()}@{ID_DOMAIN}>"


def is_own_mail(message: bytes, find_key: Callable[[], bytes | None]) -> bool:
    """The key is asked for only if the message claims to be ours."""
    if len(message) > LARGEST or message.find(ID_DOMAIN.encode(), 0, _HEADER_BYTES) < 0:
        return False
    from hmac import compare_digest

    head = read_head(message)
    if not ((found := _MARK.fullmatch(head.first.get(b"message-id", b""))) and (key := find_key())):
        return False
    expected = mark_for(message, head, found[1].decode(), key)
    return compare_digest(found[0].strip(), expected.encode())


class OwnMail:
    """For those who learn: `message in OwnMail(settings)`. It may block, and never raises."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __contains__(self, message: bytes) -> bool:
        return is_own_mail(message, lambda: self._key)

    @cached_property
    def _key(self) -> bytes | None:
        try:
            return Store(self._settings.model_location).site_data.read([MARK_KEY]).get(MARK_KEY)
        except SpamnbError:
            return None
