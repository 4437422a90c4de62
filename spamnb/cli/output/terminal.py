"""Where words go: results to stdout, everything else to stderr."""

import json
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from spamnb.printable import printable
from spamnb.settings import without_keys

_to_json = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def say(line: str = "") -> None:
    """Print one line of a result."""
    print(printable(line))


def say_table(
    rows: Iterable[Sequence[object]],
    left: int | Collection[int] = 1,
    indent: str = "",
    narrow: Callable[[list[int]], None] | None = None,
) -> None:
    """Print aligned columns. `left` counts or names those that are not aligned to the right.

    `narrow` may lower the columns' widths. A terminal then gets long cells cut, and a pipe whole.
    """
    from rich.cells import cell_len, set_cell_size

    table = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    if narrow:
        narrow(widths)
    lefts = range(left) if isinstance(left, int) else left
    for row in table:
        cells = []
        for number, (cell, width) in enumerate(zip(row, widths, strict=True)):
            if cell_len(cell) > width and sys.stdout.isatty():
                cell = f"{set_cell_size(cell, width - 1)}…"
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if number in lefts else padding + cell)
        say(indent + "  ".join(cells).rstrip())


def say_json(value: object) -> None:
    """Print one line of JSON. It is ASCII, so that no text in it can steer a terminal."""
    sys.stdout.write(_to_json(value) + "\n")


def discard_output() -> None:
    """Once the reader has left, this keeps the next write or flush from failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def even_if_unread() -> Iterator[None]:
    """For a command whose exit code is its result. It goes on when a reader like `head` leaves."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        discard_output()


def warn(line: str) -> None:
    """Print one line of a warning or an error."""
    print(f"spamnb: {printable(without_passwords(line))}", file=sys.stderr)


def warn_if_possible(line: str) -> None:
    """For `filter`. With no stderr, `print` would write into the message."""
    try:
        if sys.stderr:
            warn(line)
    except OSError:
        sys.stderr = None


def without_passwords(text: str) -> str:
    """For errors, which repeat what was typed: it may be a Redis or IMAP URL in the wrong place."""
    # The brackets of a usage pattern, redis://[USER:PASSWORD@]HOST, are no password.
    text = re.sub(r"(?i)(redis(?:s|\+unix)?:/++)(?!\[).*@", r"\1***@", text)
    text = re.sub(r"(?i)(imap\w*:/++[^\s:/]*+:)(?!\d++(?!\S*@)).*@", r"\1***@", text)
    return re.sub(r"(?i)([?&]password=).*", r"\1***", without_keys(text))
