"""Tokens for the header fields that the sender and the hops before us wrote.

What delivery, mail clients and other filters add gives no tokens. It would give the label away in
training, and the relay never sees it. How the body is encoded gives none either, since a sender
can change that at will.
"""

from collections.abc import Callable
from functools import lru_cache

from spamnb.mail.fields import Head, decode_field
from spamnb.mail.parts import MAX_FIELD_BYTES
from spamnb.reading.hops import outer_route
from spamnb.reading.words import plain_text, prefixed, prefixed_pieces, word_lines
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
_HOP_KEYWORDS = (b"from", b"by", b"with", b"id", b"for", b"esmtp", b"esmtps")
_MOST_REMEMBERED = 1024
_LONGEST_REMEMBERED = 160
_NEVER_REPEATED = frozenset((b"received", b"message-id", b"references", b"in-reply-to"))
_SIGNER = regex(rb";\s*+d=([\w.-]{1,253})")


# From a field's name with its colon, its value and a fallback charset, its tokens.
Reader = Callable[[bytes, bytes, bytes], bytes]
Fields = list[tuple[bytes, bytes]]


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
            read = _READERS.get(name) or (_name_only if _NAME_ONLY.fullmatch(name) else _pieces)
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


def header_tokens(head: Head, charset: bytes, own_prefix: str) -> list[bytes]:
    """Each field's tokens, a line apiece."""
    fields, readers = head.fields, _readers(own_prefix)
    if len(fields) > MAX_FIELDS:
        fields = _most_telling(fields, readers)
    if head.body_start > USUAL_HEADER_BYTES:
        fields = [(name, value.lstrip()[:TRIMMED_FIELD_BYTES]) for name, value in fields]
    return [
        # Lists, mailers and senders repeat their short fields in message after message.
        _remembered(read, name, value)
        if name not in _NEVER_REPEATED and len(value) <= _LONGEST_REMEMBERED and value.isascii()
        else read(name + b":", value[:MAX_FIELD_BYTES], charset)
        for name, value in fields
        if (read := readers[name])
    ]


@lru_cache(maxsize=_MOST_REMEMBERED)
def _remembered(read: Reader, name: bytes, ascii_value: bytes) -> bytes:
    return read(name + b":", ascii_value, b"")


def _most_telling(fields: Fields, readers: _Readers) -> Fields:
    """The first of each standard field comes first, wherever a flood of others stands."""
    late = (field for field in fields[MAX_FIELDS_SEEN:] if field[0] in _READERS)
    heard = [field for field in (*fields[:MAX_FIELDS_SEEN], *late) if readers[field[0]]]
    firsts = {field[0]: field for field in reversed(heard)}
    heard.sort(key=lambda field: (readers[field[0]] is _pieces, field is not firsts[field[0]]))
    return heard[:MAX_FIELDS]


def _name_only(name: bytes, value: bytes, charset: bytes) -> bytes:
    return name


def _pieces(name: bytes, value: bytes, charset: bytes) -> bytes:
    return name + prefixed_pieces(name, _plain(value, charset), MAX_PIECES)


def _words(name: bytes, value: bytes, charset: bytes) -> bytes:
    return name + prefixed_pieces(name, word_lines(_plain(value, charset)), MAX_WORDS)


def _signer(name: bytes, value: bytes, charset: bytes) -> bytes:
    return name + prefixed(name, _SIGNER.findall(b";" + value.lower())[:1])


def _hop(name: bytes, value: bytes, charset: bytes) -> bytes:
    if not (route := outer_route(value)):
        return b""
    pieces = prefixed_pieces(name, route, MAX_PIECES, _HOP_KEYWORDS)
    return pieces + prefixed_pieces(name, word_lines(route), MAX_WORDS, _HOP_KEYWORDS)


def _plain(value: bytes, charset: bytes) -> bytes:
    if value.isascii() and value.find(b"=?") < 0:
        return value.lower()
    return plain_text(decode_field(value, charset))


_READERS: dict[bytes, Reader] = {
    **dict.fromkeys((b"from", b"to", b"cc", b"reply-to", b"message-id"), _words),
    b"dkim-signature": _signer,
    b"received": _hop,
}
