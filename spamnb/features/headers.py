"""Tokens for the header fields that the sender and the hops before us wrote.

What delivery, mail clients and other filters add gives no tokens. It would give the label away in
training, and the relay never sees it. How the body is encoded gives none either, since a sender
can change that at will.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import filterfalse
from operator import itemgetter

from spamnb.features.words import LOWER_CASE, plain_text, prefixed, words
from spamnb.mail.fields import decode_field
from spamnb.mail.parts import MAX_FIELD_BYTES

MAX_FIELDS = 100
MAX_NAME_BYTES = 80
MAX_PIECES = 20
MAX_WORDS = 40

_SILENT = re.compile(
    rb"""
      subject | date | mime-version | content-.* | lines | (?:resent-)?bcc
    # delivery
    | return-path | .*delivered-to | (?:x-)?deliver.* | (?:x-)?(?:original-)?envelope-.*
    | x-original-(?:to|recipient|rcpt-to) | original-recipient | (?:x-)?apparently-to | x-rcpt-to
    | x-resolved-to | x-mail-from | x-received | x-sieve.* | x-fetchmail.* | x-getmail.* | x-from_
    # mail clients and stores
    | (?:.*-)?status | x-keywords | x-uidl? | x-imap.* | x-mozilla-.* | x-account-key | x-label
    | x-gmail-.* | x-gm-(?:thrid|msgid|labels) | x-evolution.* | x-kmail-.* | x-tuid | x-folder
    | x-offlineimap.*
    # other filters, and spamnb under any prefix
    | .*(?:spam|junk|virus|scan|filter|phish|amavis|clam|razor|pyzor|crm114|bogosity|greylist).*
    | .*authentication-results.* | received-spf | dkim-filter | x-dcc-.* | x-quarantine.*
    | x-ms-exchange-.* | x-forefront-.* | x-barracuda-.* | x-proofpoint-.* | x-ironport-.* | x-vr-.*
    | x-.*-(?:flag|score|level|verdict)
    """,
    re.VERBOSE,
)
# Their values repeat one another or are random, and would drown the rest.
_NAME_ONLY = re.compile(rb"list-(?!id).*|arc-.*|.*-signature|x-gm-.*")
# A hop inside the site may come after the relay: one by LMTP, or from a private address.
_INNER_HOP_PIECES = frozenset((b"lmtp", b"lmtps", b"lmtpa", b"utf8lmtp", b"(localhost"))
_INNER_ADDRESS = re.compile(
    rb"\[(?:127\.|10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|(?:ipv6:)?(?:::1\]|f[cd]..:|fe80:))"
)
_HOP_KEYWORDS = frozenset((b"from", b"by", b"with", b"id", b"for", b"esmtp", b"esmtps"))
_LONGEST_REMEMBERED = 160
_NEVER_REPEATED = frozenset((b"received", b"message-id", b"date", b"subject"))
_NOT_ASCII = bytes(range(128, 256))
_SIGNER = re.compile(rb"(?:^|;)\s*+d=([\w.-]{1,253})")


# From a field's value and a fallback charset, its tokens less the name. b"" stands for the name.
Reader = Callable[[bytes, bytes], Iterable[bytes]]


def header_tokens(
    fields: list[tuple[bytes, bytes]], charset: bytes, own_prefix: str
) -> list[bytes]:
    """Each field's tokens, a line apiece."""
    fields = fields[_added_after_scoring(fields, own_prefix) :]
    if len(fields) > MAX_FIELDS:
        fields = _most_telling(fields, own_prefix)
    charset = charset[:40]
    return [
        # Lists, mailers and senders repeat their short fields in message after message.
        _remembered(name, value, charset, own_prefix)
        if len(name) + len(value) <= _LONGEST_REMEMBERED and name not in _NEVER_REPEATED
        else _tokens(name, value, charset, own_prefix)
        for name, value in fields
    ]


def _tokens(name: bytes, value: bytes, charset: bytes, own_prefix: str) -> bytes:
    read = len(name) <= MAX_NAME_BYTES and _reader(name, own_prefix)
    return prefixed(name + b":", read(value[:MAX_FIELD_BYTES], charset)) if read else b""


_remembered = lru_cache(maxsize=1024)(_tokens)


def _most_telling(fields: list[tuple[bytes, bytes]], own_prefix: str) -> list[tuple[bytes, bytes]]:
    """The fields that every message has come first, wherever a flood of others stands."""
    heard = [
        (read is _pieces, field)
        for field in fields
        if len(field[0]) <= MAX_NAME_BYTES and (read := _reader(field[0], own_prefix))
    ]
    return [field for _, field in sorted(heard, key=itemgetter(0))[:MAX_FIELDS]]


def _added_after_scoring(fields: list[tuple[bytes, bytes]], own_prefix: str) -> int:
    """How many fields stand above our own, if they are only what later hops put there."""
    flag = own_prefix.lower().encode() + b"-flag"
    for at, (name, _) in enumerate(fields[:MAX_FIELDS]):
        if name == flag:
            return at
        if name != b"received" and _reader(name[:MAX_NAME_BYTES], own_prefix):
            break
    return 0


@lru_cache(maxsize=1024)
def _reader(name: bytes, own_prefix: str) -> Reader | None:
    if _SILENT.fullmatch(name) or (name + b"-").startswith(own_prefix.lower().encode() + b"-"):
        return None
    return _READERS.get(name) or (_name_only if _NAME_ONLY.fullmatch(name) else _pieces)


def _name_only(value: bytes, charset: bytes) -> Iterable[bytes]:
    return (b"",)


def _pieces(value: bytes, charset: bytes) -> Iterable[bytes]:
    return (b"", *_plain(value, charset).split()[:MAX_PIECES])


def _words(value: bytes, charset: bytes) -> Iterable[bytes]:
    return (b"", *words(_plain(value, charset))[:MAX_WORDS])


def _signer(value: bytes, charset: bytes) -> Iterable[bytes]:
    return (b"", *_SIGNER.findall(value.lower())[:1])


def _hop(value: bytes, charset: bytes) -> Iterable[bytes]:
    # RFC 5321 4.4: the date follows the semicolon.
    route = value.partition(b";")[0].translate(LOWER_CASE, _NOT_ASCII)
    if not route.lstrip().startswith(b"from") or _INNER_ADDRESS.search(route):
        return ()
    pieces = route.split()[:MAX_PIECES]
    if pieces[0] != b"from" or not _INNER_HOP_PIECES.isdisjoint(pieces):
        return ()
    return filterfalse(_HOP_KEYWORDS.__contains__, pieces + words(route)[:MAX_WORDS])


def _plain(value: bytes, charset: bytes) -> bytes:
    if value.isascii() and b"=?" not in value:
        return value.lower()
    return plain_text(decode_field(value, charset))


_READERS: dict[bytes, Reader] = {
    **dict.fromkeys((b"from", b"to", b"cc", b"reply-to", b"message-id"), _words),
    b"dkim-signature": _signer,
    b"received": _hop,
}
