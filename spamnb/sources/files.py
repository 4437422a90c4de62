"""Reads the messages in one file. What cannot be read is yielded as `Skipped`, never raised."""

import sys
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from spamnb.sources.formats import GZIP_MAGIC, foreign_format
from spamnb.sources.marks import Marks
from spamnb.sources.mbox import CHUNK_SIZE, split_mbox, starts_mbox

STDIN = "-"
_FIRST_READ = 1 << 16


class Message(NamedTuple):
    source: str
    """The file's path; in an mbox of several messages, `path:number`, counted from 1."""
    data: bytes


class Skipped(NamedTuple):
    source: str
    reason: str


class MailFile(NamedTuple):
    path: str
    in_maildir: bool = False
    """Such a file is one message, whatever "From " lines it has."""


def read_file(file: MailFile, max_size: int) -> Iterator[Message | Skipped]:
    """Yield the message in a file, or those of an mbox that are not deleted."""
    try:
        if file.path == STDIN and sys.stdin is None:
            yield Skipped(STDIN, "standard input is closed")
            return
        with open(0 if file.path == STDIN else file.path, "rb", closefd=file.path != STDIN) as raw:
            head = raw.read(_FIRST_READ)
            if head.startswith(GZIP_MAGIC):
                yield from _read_gzip(file, _Rewound(head, raw.read), max_size)
            else:
                yield from _read_plain(file, head, raw.read, max_size)
    except OSError as error:
        yield unreadable(file.path, error)


def unreadable(path: str, error: OSError) -> Skipped:
    return Skipped(path, f"cannot be read: {error.strerror}")


class _Rewound:
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, read: Callable[[int], bytes]) -> None:
        self._head = head
        self._read = read

    def read(self, size: int) -> bytes:
        taken, self._head = self._head[:size], self._head[size:]
        return taken + self._read(size - len(taken))


def _read_gzip(file: MailFile, packed: _Rewound, max_size: int) -> Iterator[Message | Skipped]:
    import gzip

    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as plain:  # type: ignore[call-overload]
            yield from _read_plain(file, plain.read(_FIRST_READ), plain.read, max_size)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        yield Skipped(file.path, "its gzip compression is damaged or cut short")


def _read_plain(
    file: MailFile, head: bytes, read: Callable[[int], bytes], max_size: int
) -> Iterator[Message | Skipped]:
    if reason := foreign_format(head):
        yield Skipped(file.path, reason)
    elif not file.in_maildir and starts_mbox(head):
        yield from _read_mbox(file.path, split_mbox(head, read, max_size), max_size)
    else:
        chunks, size = [head], len(head)
        while _FIRST_READ <= size <= max_size and (chunk := read(CHUNK_SIZE)):
            chunks.append(chunk)
            size += len(chunk)
        fits = size <= max_size
        yield Message(file.path, b"".join(chunks)) if fits else _too_large(file.path, max_size)


def _read_mbox(
    path: str, entries: Iterator[bytes | None], max_size: int
) -> Iterator[Message | Skipped]:
    first_two = list(islice(entries, 2))
    alone = len(first_two) == 1
    # A message that is piped in may be fresh from its sender, who must not be able to hide it.
    marks_count = not (alone and path == STDIN)
    for number, data in enumerate(chain(first_two, entries), 1):
        source = path if alone else f"{path}:{number}"
        if data is None:
            yield _too_large(source, max_size)
        elif not (marks_count and ((marks := Marks(data)).deleted or marks.placeholder)):
            yield Message(source, data)


def _too_large(source: str, max_size: int) -> Skipped:
    return Skipped(source, f"larger than max_size, {max_size:,} bytes")
