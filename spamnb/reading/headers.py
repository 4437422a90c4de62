"""Tokens for the header fields that the sender and the hops before us wrote.

What delivery, mail clients and other filters add gives no tokens. It would give the label away in
training, and the relay never sees it. How the body is encoded gives none either, since a sender
can change that at will.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import filterfalse
from typing import NamedTuple

from spamnb._speedups import accelerated
from spamnb.mail.fields import Head, decode_field
from spamnb.mail.parts import MAX_FIELD_BYTES
from spamnb.reading.hops import outer_route
from spamnb.reading.words import plain_text, prefixed, word_lines
from spamnb.regex import regex

MAX_FIELDS = 100
# Past so many fields only standard ones are looked at. Past so many bytes all are cut shorter.
MAX_FIELDS_SEEN = 1000
USUAL_HEADER_BYTES = 32 << 10
TRIMMED_FIELD_BYTES = 300
MAX_NAME_BYTES = 80
MAX_PIECES = 20
MAX_WORDS = 40

# By whole names, their starts and their ends. As one pattern they are slow to compile.
_SILENT = frozenset(
    b"""subject date mime-version lines bcc resent-bcc return-path x-original-to x-label
    x-original-rcpt-to original-recipient apparently-to x-apparently-to x-rcpt-to x-resolved-to
    x-mail-from x-received x-from_ status x-keywords x-uid x-uidl x-account-key x-gm-thrid
    x-original-recipient x-gm-msgid x-gm-labels x-tuid x-folder received-spf dkim-filter""".split()
)
_SILENT_STARTS = tuple(
    b"""content- deliver x-deliver envelope- x-envelope- original-envelope- x-original-envelope-
    x-sieve x-fetchmail x-getmail x-imap x-mozilla- x-gmail- x-evolution x-kmail- x-offlineimap
    x-dcc- x-quarantine x-ms-exchange- x-forefront- x-barracuda- x-proofpoint- x-ironport- x-vr-
    """.split()
)
_SILENT_ENDS = b"delivered-to", b"-status"
# Other filters have these words in their names, and spamnb under any prefix has these ends.
_FILTER_WORDS = b"""spam junk virus scan filter phish amavis clam razor pyzor crm114 bogosity
    greylist authentication-results""".split()
_FILTER_ENDS = b"-flag", b"-score", b"-level", b"-verdict"
# Their values repeat one another or are random, and would drown the rest.
_NAME_ONLY = regex(rb"list-(?!id).*|arc-.*|.*-signature|x-gm-.*")
_MOST_REMEMBERED = 1024
_SIGNER = regex(rb";\s*+d=([\w.-]{1,253})")

Fields = list[tuple[bytes, bytes]]


class Reader(NamedTuple):
    """How a field is cut into tokens, each of which starts with its name."""

    pieces: int = 0
    """So many of those between spaces count, and so many of its words."""
    words: int = 0
    part: Callable[[bytes], bytes] | None = None
    """Gives what counts of the value, in lower case. Without it, all the text does."""
    skipped: tuple[bytes, ...] = ()
    name_counts: bool = True


def _signer(value: bytes) -> bytes:
    found = _SIGNER.search(b";" + value.lower())
    return found[1] if found else b""


_BY_NAME, _BY_PIECES = Reader(), Reader(MAX_PIECES)
_HOP_KEYWORDS = (b"from", b"by", b"with", b"id", b"for", b"esmtp", b"esmtps")
_READERS = {
    **dict.fromkeys((b"from", b"to", b"cc", b"reply-to", b"message-id"), Reader(words=MAX_WORDS)),
    b"dkim-signature": Reader(1, part=_signer),
    b"received": Reader(MAX_PIECES, MAX_WORDS, outer_route, _HOP_KEYWORDS, name_counts=False),
}


class _Readers(dict[bytes, Reader | None]):
    """The reader for each name of a field, or None if it is silent. Worked out on demand.

    It is asked about every field, and a cached function would take twice as long.
    """

    def __init__(self, own_prefix: str) -> None:
        self._own_start = own_prefix.lower().encode() + b"-"

    def __missing__(self, name: bytes) -> Reader | None:
        if len(name) > MAX_NAME_BYTES:
            return None
        read = None
        if not (_is_silent(name) or (name + b"-").startswith(self._own_start)):
            read = _READERS.get(name) or (_BY_NAME if _NAME_ONLY.fullmatch(name) else _BY_PIECES)
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[name] = read
        return read


def _is_silent(name: bytes) -> bool:
    return (
        name in _SILENT
        or name.startswith(_SILENT_STARTS)
        or name.endswith(_SILENT_ENDS)
        or any(word in name for word in _FILTER_WORDS)
        or (name.startswith(b"x-") and name[2:].endswith(_FILTER_ENDS))
    )


_readers = lru_cache(maxsize=4)(_Readers)


def header_tokens(head: Head, charset: bytes, own_prefix: str) -> bytes:
    """A line for each."""
    fields, readers = head.fields, _readers(own_prefix)
    if len(fields) > MAX_FIELDS:
        fields = _most_telling(fields, readers)
    if head.body_start > USUAL_HEADER_BYTES:
        fields = [(name, value.lstrip()[:TRIMMED_FIELD_BYTES]) for name, value in fields]
    return _field_tokens(fields, readers, MAX_FIELD_BYTES, partial(_plain, charset), word_lines)


@accelerated
def _field_tokens(
    fields: Fields,
    readers: _Readers,
    most_bytes: int,
    plain: Callable[[bytes], bytes],
    words_of: Callable[[bytes], bytes],
) -> bytes:
    """The compiled form does without the two functions where a value is mere ASCII."""
    lines = []
    for name, value in fields:
        if not (reader := readers[name]):
            continue
        pieces, words, part, skipped, name_counts = reader
        text = (part or plain)(value[:most_bytes]) if pieces or words else b""
        found = text.split()[:pieces] + (words_of(text).split()[:words] if words else [])
        kept = filterfalse(skipped.__contains__, found) if skipped else found
        lines.append(prefixed(name + b":", [b"", *kept] if name_counts else kept))
    return b"".join(lines)


def _plain(charset: bytes, value: bytes) -> bytes:
    if value.isascii() and value.find(b"=?") < 0:
        return value.lower()
    return plain_text(decode_field(value, charset))


def _most_telling(fields: Fields, readers: _Readers) -> Fields:
    """The first of each standard field comes first, wherever a flood of others stands."""
    late = (field for field in fields[MAX_FIELDS_SEEN:] if field[0] in _READERS)
    heard = [field for field in (*fields[:MAX_FIELDS_SEEN], *late) if readers[field[0]]]
    firsts = {field[0]: field for field in reversed(heard)}
    heard.sort(key=lambda field: (readers[field[0]] is _BY_PIECES, field is not firsts[field[0]]))
    return heard[:MAX_FIELDS]
