"""What reading a mailbox or a file gives: messages, and word of those that were not read."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

BATCH_BYTES = 2 << 20
BATCH_MESSAGES = 200

Item = TypeVar("Item")


class Message(NamedTuple):
    source: str
    """Where it is, fit to print. In an mbox of several messages, `path:number`, counted from 1."""
    data: bytes


class Skipped(NamedTuple):
    source: str
    reason: str


class Unreadable(Skipped):
    """A file or folder that could not be read just then, for no fault of the mail in it."""


class Unfetched(Skipped):
    """Mail that is there, but that the server did not hand over. A later try may get it."""


class Unlisted(Skipped):
    """A folder that was not listed whole, so what its listing lacks may still be there."""


class Windowed(Unlisted):
    """The server shows only the newest mail of a folder."""

    absent: Iterable[bytes] = ()
    """The names of entries that it would have shown, if they were there."""


OnSkip = Callable[[Skipped], None]


def in_batches(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= BATCH_BYTES or len(batch) == BATCH_MESSAGES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
