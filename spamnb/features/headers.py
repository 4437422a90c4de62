"""Tokens for the header fields that the sender and the hops before us wrote.

What delivery, mail clients and other filters add gives no tokens. It would give the label away in
training, and the relay never sees it. How the body is encoded gives none either, since a sender
can change that at will.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from spamnb.features.words import plain_text, words
from spamnb.mail.fields import decode_field

MAX_FIELDS = 200
MAX_NAME_BYTES = 80
MAX_VALUE_BYTES = 300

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
_PEOPLE = frozenset((b"from", b"to", b"cc", b"reply-to"))
# A hop inside the site may come after the relay: one by LMTP, or from a private address.
_INNER_HOP = re.compile(
    rb"with\s+(?:utf8)?lmtp|from\s+localhost\s|[\[(](?:127\.|10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\."
    rb"|(?:ipv6:)?(?:::1[\])]|f[cd]..:|fe80:))"
)
_HOP_KEYWORDS = frozenset((b"from", b"by", b"with", b"id", b"for", b"esmtp", b"esmtps"))
_SIGNER = re.compile(rb"(?:^|;)\s*+d=([\w.-]{1,253})")


def header_tokens(fields: list[tuple[bytes, bytes]], charset: bytes, own_prefix: str) -> set[bytes]:
    tokens: set[bytes] = set()
    heard = [field for field in fields if len(field[0]) <= MAX_NAME_BYTES]
    heard = [field for field in heard if not _is_silent(field[0], own_prefix)]
    for name, value in heard[-MAX_FIELDS:]:
        if name == b"received":
            values = _hop(value)
        else:
            tokens.add(name + b":")
            values = _values(name, value, charset)
        prefix = name + b":"
        tokens.update([prefix + each for each in values])
    return tokens


@lru_cache(maxsize=1024)
def _is_silent(name: bytes, own_prefix: str) -> bool:
    own = own_prefix.lower().encode() + b"-"
    return (name + b"-").startswith(own) or _SILENT.fullmatch(name) is not None


def _values(name: bytes, value: bytes, charset: bytes) -> Iterable[bytes]:
    if name == b"dkim-signature":
        return _SIGNER.findall(value[: 4 * MAX_VALUE_BYTES].lower())
    if _NAME_ONLY.fullmatch(name):
        return ()
    value = _start_of(value)
    if value.isascii() and b"=?" not in value:
        plain = value.lower()
    else:
        plain = plain_text(decode_field(value, charset))
    return words(plain) if name in _PEOPLE or name == b"message-id" else plain.split()


def _hop(value: bytes) -> Iterable[bytes]:
    # RFC 5321 4.4: the date follows the semicolon.
    route = _start_of(value.partition(b";")[0]).lower()
    if not route.startswith(b"from ") or _INNER_HOP.search(route):
        return ()
    return set(route.split()) - _HOP_KEYWORDS


def _start_of(value: bytes) -> bytes:
    """Cut after unfolding, so that line ends do not move the cut."""
    return b" ".join(value[: 4 * MAX_VALUE_BYTES].split())[:MAX_VALUE_BYTES]
