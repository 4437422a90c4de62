"""A message's tokens. Any bytes are accepted, and the work is bounded whatever their shape.

Stored lessons hold only hashes, so they cannot be tokenized again. A later tokenizer must go on
giving the tokens of this one for ordinary mail: it may add kinds, but not respell them.
"""

from collections.abc import Sequence
from itertools import pairwise, repeat

from spamnb._speedups import accelerated
from spamnb.mail.fields import Head
from spamnb.mail.parts import Part
from spamnb.reading.content import Content
from spamnb.reading.hashing import Tokens
from spamnb.reading.headers import header_tokens
from spamnb.reading.links import host_tokens
from spamnb.reading.words import prefixed, word_lines, words

TOKENIZER_VERSION = 2

# A piece is what stands between spaces, punctuation and all.
# Of a longer text, the first and the last count. Words count wherever they stand.
MAX_PIECES = 2000
LAST_PIECES = 300
# Pairs of pieces count at both ends, where greetings, pitches and footers are.
PAIRED_PIECES = 30

_SPACE_TO_LINE_END = bytes.maketrans(b" \t\r\v\f", b"\n" * 5)


def frames_from(
    contents: Sequence[Content], heads: Sequence[Head], header_prefix: str
) -> list[Tokens]:
    """The tokens of all but each message's text. A step is faster for many in a row."""
    charsets = (content.charset for content in contents)
    headers = list(map(header_tokens, heads, charsets, repeat(header_prefix)))
    return list(map(_frame, contents, headers))


def _frame(content: Content, header: bytes) -> Tokens:
    subject_words = words(content.subject)
    lines = [
        *subject_words,
        prefixed(b"subject:", subject_words + content.subject.split()),
        header,
        *map(host_tokens, content.hosts),
        *map(_attachment_tokens, content.attachments),
    ]
    return Tokens(b"\n".join(lines))


def all_tokens(content: Content, frame: Tokens) -> Tokens:
    pairs = map(_pairs, _end_pieces(content.text, PAIRED_PIECES, PAIRED_PIECES))
    return Tokens(b"\n".join([text_tokens(content.text), *pairs, frame]))


def text_tokens(text: bytes) -> Tokens:
    return Tokens(b"%b\n%b" % (_pieces(text), word_lines(text)))


def _pieces(text: bytes) -> bytes:
    lines = text.translate(_SPACE_TO_LINE_END)
    # Nearly all mail is within the limit, and then no piece needs to be cut out.
    if len(text) < 2 * MAX_PIECES or lines.count(b"\n") < MAX_PIECES:
        return lines
    return b"\n".join(_end_pieces(lines, MAX_PIECES, LAST_PIECES))


def words_from(content: Content) -> Tokens:
    """The words of the subject and the text alone. They age best."""
    return Tokens(word_lines(content.subject + b" " + content.text))


@accelerated
def _end_pieces(text: bytes, first: int, last: int) -> tuple[bytes, bytes]:
    """The start of a text and its end, each of so many pieces. They may overlap."""
    after, before = text.split(maxsplit=first)[first:], text.rsplit(maxsplit=last)[:-last]
    start = text[: -len(after[0])] if after else text
    return start.rstrip(), text[len(before[0]) if before else 0 :].lstrip()


@accelerated
def _pairs(text: bytes) -> bytes:
    return prefixed(b"", map(b" ".join, pairwise(text.split())))


def _attachment_tokens(part: Part) -> bytes:
    _, dot, extension = part.filename.rstrip(". ").rpartition(".")
    ending = b"." + extension[:10].lower().encode(errors="replace").replace(b"\n", b" ")
    return prefixed(b"attachment:", [part.media_type, ending] if dot else [part.media_type])
