"""A message's tokens. Any bytes are accepted, and the work is bounded whatever their shape.

Stored lessons hold only hashes, so they cannot be tokenized again. A later tokenizer must go on
giving the tokens of this one for ordinary mail: it may add kinds, but not respell them.
"""

import zlib
from collections.abc import Iterable
from itertools import filterfalse, islice, pairwise

from spamnb.features.content import read_content
from spamnb.features.headers import header_tokens
from spamnb.features.links import host_tokens
from spamnb.features.words import words
from spamnb.mail.fields import Head

TOKENIZER_VERSION = 1

# A piece is what stands between spaces, punctuation and all.
MAX_PIECES = 2000
MAX_PIECE_BYTES = 20_000
MAX_HOSTS = 500
MAX_ATTACHMENTS = 50
# Pairs of pieces count at both ends, where greetings, pitches and footers are.
PAIRED_PIECES = 50

# Part of the stored format. It need not resist attack: a sender can simply use the word itself.
token_hash = zlib.crc32


def message_tokens(
    message: bytes, head: Head, header_prefix: str, subject_tag: str | None
) -> set[bytes]:
    content = read_content(message, head, subject_tag)
    pieces = content.text.split(maxsplit=MAX_PIECES)[:MAX_PIECES]
    tokens = set(pieces)
    tokens.update(_words_in(filterfalse(bytes.isalnum, pieces)))
    last = content.text.rsplit(maxsplit=PAIRED_PIECES)[-PAIRED_PIECES:]
    for end in (pieces[:PAIRED_PIECES], last):
        tokens.update(map(b" ".join, pairwise(end)))
    subject_words = words(content.subject)
    tokens.update(subject_words)
    tokens.update([b"subject:" + each for each in subject_words + content.subject.split()])
    tokens.update(header_tokens(head.fields, content.charset, header_prefix))
    for host in sorted(content.hosts)[:MAX_HOSTS]:
        tokens.update(host_tokens(host))
    for part in islice(content.attachments, MAX_ATTACHMENTS):
        tokens.add(b"attachment:" + part.media_type)
        _, dot, extension = part.filename.rstrip(". ").rpartition(".")
        if dot:
            tokens.add(b"attachment:." + extension[:10].lower().encode(errors="replace"))
    return tokens


def text_words(message: bytes, head: Head, subject_tag: str | None) -> set[bytes]:
    """The words of the subject and the text alone. They age best."""
    content = read_content(message, head, subject_tag)
    return set(_words_in([content.subject, *content.text.split(maxsplit=MAX_PIECES)[:MAX_PIECES]]))


def _words_in(pieces: Iterable[bytes]) -> list[bytes]:
    text = b" ".join(pieces)
    if len(text) > MAX_PIECE_BYTES:
        text = text[:MAX_PIECE_BYTES].decode(errors="ignore").encode()
    return words(text)
