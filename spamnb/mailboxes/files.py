"""Reads the messages in one file. What cannot be read is yielded as `Skipped`, never raised."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BufferedIOBase, BufferedReader, FileIO
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from spamnb.mailboxes import formats
from spamnb.mailboxes.flags import Flags
from spamnb.mailboxes.formats import CHUNK_SIZE, GZIP_MAGIC, foreign_format, split_mbox, starts_mbox
from spamnb.mailboxes.messages import Message, OnSkip, Skipped, Unreadable
from spamnb.regex import regex

STDIN = "-"
_FIRST_READ = 1 << 16
_PEEK_SIZE = 4096
_BLANK = regex(rb"(?:\xef\xbb\xbf)?\s*+")
_READ_ERRORS = (OSError, EOFError, zlib.error)

Item = TypeVar("Item")


class MailFile(NamedTuple):
    path: str
    in_maildir: bool = False
    """Such a file is one message, whatever "From " lines it has."""


def read_file(file: MailFile, max_size: int) -> Iterator[Message | Skipped]:
    """Yield the message in a file, or those of an mbox that are not deleted."""
    try:
        with _opened(file.path) as opened:
            yield from _read_stream(file, _unpacked(opened), max_size)
    except _READ_ERRORS as error:
        yield unreadable(file.path, error)


def read_mail(file: MailFile, max_size: int, report: OnSkip) -> Iterator[Message]:
    """Like `read_file`, but what can teach nothing goes to `report`."""
    for item in read_file(file, max_size):
        if isinstance(item, Skipped):
            # A mail server renames a Maildir file when its flags change.
            gone = file.in_maildir and not os.path.lexists(file.path)
            report(Unreadable(file.path, "moved or deleted meanwhile") if gone else item)
        else:
            yield item


def kept(items: Iterable[Item | Skipped], report: OnSkip) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Skipped):
            report(item)
        else:
            yield item


def sizes_of(paths: Iterable[str]) -> Iterator[tuple[str, int]]:
    for path in paths:
        with suppress(OSError):
            yield path, os.path.getsize(path)


def stored_at(file: MailFile) -> float:
    """When the file was written, or 0. A Maildir also starts the file's name with that time."""
    times = re.findall(r"^\d{9,10}(?=\.)", os.path.basename(file.path)) if file.in_maildir else []
    with suppress(OSError):
        times.append(os.path.getmtime(file.path))
    return min(map(float, times), default=0.0)


def takeout_labels(path: str, flags: Flags) -> list[str]:
    """A message's Gmail labels, where they count. In a spool they would be the sender's."""
    is_takeout = flags.from_takeout or path.lower().endswith((".mbox", ".mbox.gz"))
    return flags.gmail_labels if is_takeout else []


def unreadable(path: str, error: Exception) -> Skipped:
    if cause := getattr(error, "strerror", None):
        return Unreadable(path, f"cannot be read: {cause}")
    return Skipped(path, "its gzip compression is damaged or cut short")


def _opened(path: str) -> BufferedReader:
    return BufferedReader(FileIO(os.dup(0) if path == STDIN else path), _FIRST_READ)


def _unpacked(file: BufferedReader) -> BufferedIOBase:
    # A pipe may have only one byte ready.
    if (start := file.peek()[:2]) and GZIP_MAGIC.startswith(start):
        from gzip import GzipFile

        return GzipFile(fileobj=file)
    return file


def _read_stream(
    file: MailFile, stream: BufferedIOBase, max_size: int
) -> Iterator[Message | Skipped]:
    head = stream.read(_FIRST_READ)
    if reason := foreign_format(head):
        yield Skipped(file.path, reason)
    elif not file.in_maildir and starts_mbox(head):
        yield from _read_mbox(file.path, split_mbox(head, stream.read, max_size), max_size)
    elif not (is_emlx := formats.starts_emlx(head)) and len(head) < _FIRST_READ:
        yield checked(file.path, head, max_size)
    else:
        data, limit = bytearray(head), max_size + is_emlx * formats.LONGEST_PROPERTIES
        while _FIRST_READ <= len(data) <= limit and (chunk := stream.read(CHUNK_SIZE)):
            data += chunk
        if not is_emlx or len(data) > limit:
            yield checked(file.path, bytes(data), max_size)
        elif (message := formats.message_in_emlx(bytes(data))) is not None:
            yield checked(file.path, message, max_size)
        else:
            yield Skipped(file.path, "an Apple Mail .emlx file that was cut short")


def _read_mbox(
    path: str, entries: Iterator[bytes | None], max_size: int
) -> Iterator[Message | Skipped]:
    first_two = list(islice(entries, 2))
    alone = len(first_two) == 1
    # A message that is piped in may be fresh from its sender, who must not be able to hide it.
    flags_count = not (alone and path == STDIN)
    for number, data in enumerate(chain(first_two, entries), 1):
        source = path if alone else f"{path}:{number}"
        if data is None:
            yield too_large(source, max_size)
        elif not (flags_count and ((flags := Flags(data)).deleted or flags.placeholder)):
            yield checked(source, data, max_size)


def checked(source: str, data: bytes, max_size: int) -> Message | Skipped:
    if len(data) > max_size:
        return too_large(source, max_size)
    return Skipped(source, "empty") if _BLANK.fullmatch(data) else Message(source, data)


def too_large(source: str, max_size: int) -> Skipped:
    return Skipped(source, f"larger than max_size, {max_size:,} bytes")


def peek(path: str, size: int = _PEEK_SIZE) -> bytes | Skipped:
    """Enough of a file's start, unpacked, to tell what it is."""
    if not os.path.isfile(path):
        return Skipped(path, "not a regular file")
    try:
        with _opened(path) as opened:
            return _unpacked(opened).read(size)
    except _READ_ERRORS as error:
        return unreadable(path, error)
