"""A message's tokens. Any bytes are accepted, and the work is bounded whatever their shape.

Stored lessons hold only hashes, so they cannot be tokenized again. A later tokenizer must go on
giving the tokens of this one for ordinary mail: it may add kinds, but not respell them.
"""

import zlib
from itertools import islice, pairwise

from spamnb.features.content import Content, read_content
from spamnb.features.headers import header_tokens
from spamnb.features.links import host_tokens
from spamnb.features.words import words
from spamnb.mail.fields import Head

TOKENIZER_VERSION = 1

MAX_TEXT_BYTES = 40_000
MAX_HOSTS = 100
MAX_ATTACHMENTS = 50
# Pieces of text between spaces, punctuation and all, count near the start.
MAX_PIECES = 500
# Their pairs count at both ends, where greetings, pitches and footers are.
PAIRED_PIECES = 50

# Part of the stored format. It need not resist attack: a sender can simply use the word itself.
token_hash = zlib.crc32


def message_tokens(
    message: bytes, head: Head, header_prefix: str, subject_tag: str | None
) -> set[bytes]:
    content = read_content(message, head, subject_tag)
    pieces, tokens = _pieces_and_words(content)
    tokens.update(pieces[:MAX_PIECES])
    for end in (pieces[:PAIRED_PIECES], pieces[-PAIRED_PIECES:]):
        tokens.update(map(b" ".join, pairwise(end)))
    subject_words = words(content.subject)
    tokens.update(subject_words)
    tokens.update([b"subject:" + each for each in subject_words + content.subject.split()])
    tokens |= header_tokens(head.fields, content.charset, header_prefix)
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
    return _pieces_and_words(content)[1].union(words(content.subject))


def _pieces_and_words(content: Content) -> tuple[list[bytes], set[bytes]]:
    pieces = content.text.split()
    text = content.text
    if len(text) > MAX_TEXT_BYTES:
        # Cut after closing up the spaces, so that line ends do not move the cut.
        text = b" ".join(pieces)[:MAX_TEXT_BYTES].decode(errors="ignore").encode()
    return pieces, set(words(text))
