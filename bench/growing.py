"""Makes a larger corpus from a real one, with the vocabulary that more real mail would have.

By Heaps' law, n times the mail has n ** β times the words, where β is the share of the words that
are in one message only. So each further copy of the corpus respells some of those rare words, and
fewer as it goes. Common words, lengths and MIME structure stay as they are.
"""

import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import blake2b
from pathlib import Path

from bench.corpora import Mail, files_in, read_message

# A line of base64 is one long "word", and long words are left alone.
WORD = re.compile(rb"([A-Za-z0-9+/]{60,}|[A-Za-z0-9]+)")
RESPELLED_LENGTHS = range(4, 30)
MESSAGE_ID = re.compile(rb"^message-id:[ \t]*<?", re.IGNORECASE | re.MULTILINE)
ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase, string.digits)


def words_of(message: bytes) -> set[bytes]:
    return {word for word in WORD.findall(message.lower()) if len(word) in RESPELLED_LENGTHS}


class Grower:
    def __init__(self, messages: Sequence[bytes]) -> None:
        counts = Counter(word for message in messages for word in words_of(message))
        self._rare = {word for word, count in counts.items() if count == 1}
        self.exponent = len(self._rare) / len(counts)

    def copies(self, message: bytes, count: int) -> Iterator[bytes]:
        """The message itself and then new ones, `count` in all. Spellings repeat after 26."""
        pieces = WORD.split(message)
        rare = [place for place, piece in enumerate(pieces) if piece.lower() in self._rare]
        yield message
        for copy in range(1, count):
            # The slope of Heaps' curve in the middle of this copy, over its slope at the start.
            share = (copy + 0.5) ** (self.exponent - 1)
            respelled = pieces.copy()
            for place in rare:
                if _lot(pieces[place], copy) < share:
                    respelled[place] = pieces[place].translate(_shifted_alphabets(copy))
            yield _with_new_id(b"".join(respelled), copy)


def _lot(word: bytes, copy: int) -> float:
    """From 0 to 1, and the same wherever the word stands, so that MIME boundaries still match."""
    return int.from_bytes(blake2b(b"%d %s" % (copy, word.lower()), digest_size=2).digest()) / 65536


@cache
def _shifted_alphabets(by: int) -> bytes:
    shifted = (each[by % len(each) :] + each[: by % len(each)] for each in ALPHABETS)
    return bytes.maketrans("".join(ALPHABETS).encode(), "".join(shifted).encode())


def _with_new_id(message: bytes, copy: int) -> bytes:
    if found := MESSAGE_ID.search(message):
        return b"%s%d.%s" % (message[: found.end()], copy, message[found.end() :])
    return b"Message-ID: <%d@example.org>\n%s" % (copy, message)


def grow(mail: Mail, times: int, scratch: Path) -> Mail:
    grower, grown = Grower([read_message(file) for file in mail.files]), Mail.empty(scratch)
    for source, target in zip(mail, grown, strict=True):
        for file in files_in(source):
            for copy, message in enumerate(grower.copies(read_message(file), times)):
                (target / "cur" / f"{copy}.{file.name}").write_bytes(message)
    return grown
