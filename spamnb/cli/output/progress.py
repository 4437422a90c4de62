"""Shows how the reading of mail goes: warnings always, and a bar on a terminal."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from spamnb.cli.output.terminal import warn
from spamnb.mailboxes.messages import Skipped
from spamnb.training.observer import Observer

if TYPE_CHECKING:
    from rich.progress import Progress

# A few messages are done sooner than the bar could be loaded.
_BAR_FROM_MESSAGES = 21
_REMEMBERED_WARNINGS = 100_000


class Reporter(Observer):
    """Use it in a `with` block: the bar goes when the block ends, and warnings go on."""

    def __init__(self) -> None:
        self.skips = 0
        self._named: set[Skipped] = set()
        self._on_terminal = False
        self._bar: Progress | None = None
        self._sizes: dict[str, int] = {}
        """The bytes still to read of each file. A gzip file gives more than it has."""
        self._total = 0
        self._done = 0
        self._messages = 0

    def __enter__(self) -> Self:
        self._on_terminal = sys.stderr.isatty()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()
        self._bar, self._on_terminal = None, False

    def expect(self, sizes: Iterable[tuple[str, int]]) -> None:
        for source, size in sizes if self._on_terminal else ():
            self._sizes[source] = size
            self._total += size

    def read(self, source: str, size: int) -> None:
        if not self._on_terminal:
            return
        self._messages += 1
        left = self._sizes.pop(source, 0)
        if left > size:
            self._sizes[source] = left - size
        self._done += min(size, left)
        if self._messages >= _BAR_FROM_MESSAGES:
            self._bar = self._bar or _start_bar(self._total or None)
            description = f"Reading: {self._messages:,} messages"
            self._bar.update(self._bar.task_ids[0], description=description, completed=self._done)

    def skipped(self, item: Skipped) -> None:
        # --watch meets the same file on every round.
        if item in self._named:
            return
        if len(self._named) == _REMEMBERED_WARNINGS:
            self._named.clear()
        self._named.add(item)
        self.skips += 1
        warn(f"skipped {item.source}: {item.reason}")

    def note(self, text: str) -> None:
        warn(text)

    def working(self, activity: str) -> None:
        self._sizes.clear()
        if self._bar:
            self._bar.remove_task(self._bar.task_ids[0])
            self._bar.add_task(activity, total=None)


def _start_bar(total: int | None) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True, soft_wrap=True), transient=True)
    bar.add_task("", total=total)
    bar.start()
    return bar
