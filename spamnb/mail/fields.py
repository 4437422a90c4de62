"""Reads a header block. Any bytes are accepted, and time is linear in their length.

Fingerprints are made from what `read_head` returns, so its result is part of the stored format.
"""

import binascii
import re
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from spamnb._speedups import accelerated
from spamnb.regex import regex

if TYPE_CHECKING:
    from webencodings import Encoding

MAX_HEADER_BYTES = 1 << 20
MOST_FROM_FIELDS = 10
_LONGEST_LABEL = 100

# RFC 5322 2.2, and 4.5 for the space before the colon.
_FIELD = regex(rb"([!-9;-~]++)[ \t]*+:(.*+(?>\n[ \t].*+)*+)\n?")
# As in Postfix, the first line that is not a field starts the body.
_BLOCK = regex(rb"(?>[!-9;-~]++[ \t]*+:.*+(?>\n[ \t].*+)*+\n?)*+(?:\r?\n)?")
_FROM = regex(rb"\n(?i:from)[ \t]*+:(.*+(?>\n[ \t].*+)*+)")
_LAST_FROM = regex(rb"(?s:.*)" + _FROM.pattern)
_HEADER_END = regex(rb"\n\r?\n")
# Blank and quoted lines might be the start of a bare text, so they go only before a real header.
_STORAGE_PREFIX = regex(
    rb"""(?:\xef\xbb\xbf)? (?:
        (?=[\s>]|From[ ]) (?>[ \t\r]*+\n)*+ (?> >?From[ ] (?![ \t]*+:) .*+\n )*+
        (?= (?: [!-9;-~]++ : .*+ (?>\n[ \t].*+)*+ \n ){0,200}?
            (?i:return-path|received|from|date|subject|message-id|content-type): )
      | From[ ] (?![ \t]*+:) .*+\n
    )?""",
    re.VERBOSE,
)
# RFC 2047 2, with the space between two words, which 6.2 drops.
ENCODED_WORD = regex(
    rb"=\?([^?*\s]{1,40})(?:\*[^?\s]{0,20})?\?([bq])\?([^?]*+)\?=(?:\s++(?==\?))?", re.IGNORECASE
)
_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/=]", b"", bytes(range(256)))
# Python's codecs are narrower than WHATWG's of the same name, and WHATWG lacks some of mail's.
_WIDER_CODECS = {
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "utf-7": "utf-7",
    "replacement": "utf-8",
}
# Under these ASCII is itself, and most mail is spared the table of labels.
_USUAL_LABELS = frozenset((b"", b"us-ascii", b"utf-8", b"iso-8859-1"))
_MORE_LABELS = {
    "cp874": "windows-874",
    "cp932": "shift_jis",
    "cp936": "gbk",
    "cp949": "euc-kr",
    "cp950": "big5",
    "iso-2022-jp-1": "iso-2022-jp",
    "iso-2022-jp-2": "iso-2022-jp",
}


class Head(NamedTuple):
    fields: list[tuple[bytes, bytes]]
    """Lower-case names and raw values, in order."""
    first: dict[bytes, bytes]
    """The first value of each name."""
    body_start: int
    uncut_from: tuple[bytes, ...] = ()
    """If the header is too long to be read whole, the first few values of From and the last."""


def read_head(message: bytes) -> Head:
    """The header of a whole message, past a BOM, blank lines and an mbox `From ` line."""
    end = min(len(message), MAX_HEADER_BYTES)
    start = past_storage_prefix(message, 0, end)
    head = read_part_head(message, start, end)
    if len(message) == end or message.endswith((b"\n\n", b"\n\r\n"), start, head.body_start):
        return head
    if head.body_start < end and not _FIELD.match(message, head.body_start):
        return head
    return head._replace(uncut_from=_uncut_from(message, start))


def _uncut_from(message: bytes, start: int) -> tuple[bytes, ...]:
    """Padding can push From out of the part of a header that is read, and readers still see it."""
    end = _HEADER_END.search(message, start)
    header = b"\n" + message[start : end.start() if end else None]
    found = [each[1] for each in islice(_FROM.finditer(header), MOST_FROM_FIELDS)]
    if len(found) == MOST_FROM_FIELDS and (last := _LAST_FROM.match(header)):
        found[-1] = last[1]
    return tuple(found)


def past_storage_prefix(message: bytes, start: int, end: int) -> int:
    # Nearly all mail starts with the name of a field.
    if message[start : start + 1].isalpha() and not message.startswith(b"From ", start):
        return start
    prefix = _STORAGE_PREFIX.match(message, start, max(start, end))
    assert prefix is not None
    return prefix.end()


def read_part_head(message: bytes, start: int, end: int) -> Head:
    return Head(*_read_fields(message, start, end))


@accelerated
def _read_fields(
    message: bytes, start: int, end: int
) -> tuple[list[tuple[bytes, bytes]], dict[bytes, bytes], int]:
    block = _BLOCK.match(message, start, max(start, end))
    assert block is not None
    fields = [(name.lower(), value) for name, value in _FIELD.findall(message, start, block.end())]
    return fields, dict(reversed(fields)), block.end()


@accelerated
def without(data: bytes, dropped: bytes) -> bytes:
    return data.translate(None, dropped)


def decode_text(data: bytes, charset: bytes) -> str:
    """Decode as mail readers do: by the WHATWG table of labels, with UTF-8 for the unknown."""
    if data.isascii() and charset.lower() in _USUAL_LABELS:
        return data.decode()
    import webencodings

    encoding, wider = _encoding_of(charset[:_LONGEST_LABEL])
    if wider:
        return data.decode(wider, "replace")
    # ASCII is itself in all the others, and as UTF-16 it would have NULs.
    if data.isascii() and not (encoding.name.startswith("utf-16") and b"\0" in data):
        return data.decode()
    text: str = webencodings.decode(data, encoding)[0]
    return text


def encode_text(text: str, charset: bytes) -> bytes:
    """Bytes that `decode_text` reads as this text. ASCII stays, since it may be encoded already."""
    if text.isascii():
        return text.encode()
    import webencodings

    encoding, wider = _encoding_of(charset[:_LONGEST_LABEL])
    try:
        return text.encode(wider) if wider else bytes(webencodings.encode(text, encoding))
    except UnicodeEncodeError:
        # A byte order mark outranks the label.
        return text.encode(wider, "replace") if wider else text.encode("utf-8-sig")


@lru_cache(maxsize=64)
def _encoding_of(charset: bytes) -> tuple["Encoding", str | None]:
    import webencodings

    label = charset.decode("latin-1").lower()
    encoding = webencodings.lookup(_MORE_LABELS.get(label, label)) or webencodings.UTF8
    return encoding, _WIDER_CODECS.get(label) or _WIDER_CODECS.get(encoding.name)


def decode_base64(data: bytes) -> bytes:
    """Skip what is not base64 (RFC 2045 6.8), and forgive missing or repeated padding."""
    runs = without(data, _NOT_BASE64).split(b"=")
    # A lone last letter is less than a byte.
    whole = (run[:-1] if len(run) % 4 == 1 else run for run in runs if run)
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole)


def decode_field(value: bytes, charset: bytes) -> str:
    """A field's text. Bytes outside encoded words are UTF-8 (RFC 6532), or else in `charset`."""
    pieces = ENCODED_WORD.split(value)
    if len(pieces) == 1:
        return _decode_bare(value, charset)
    runs = [(b"", bytearray(pieces[0]))]
    for at in range(1, len(pieces), 4):
        label, method, payload, plain = pieces[at : at + 4]
        data = decode_base64(payload) if method in b"bB" else binascii.a2b_qp(payload, header=True)
        # Senders cut characters in two between words, so neighbours are decoded together.
        if runs[-1][0] != label:
            runs.append((label, bytearray()))
        runs[-1][1].extend(data)
        if plain:
            runs.append((b"", bytearray(plain)))
    return "".join(
        decode_text(bytes(data), label) if label else _decode_bare(bytes(data), charset)
        for label, data in runs
    )


def _decode_bare(data: bytes, charset: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return decode_text(data, charset)
