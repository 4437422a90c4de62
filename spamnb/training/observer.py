"""How training tells a user interface what it is doing."""

from collections.abc import Iterable

from spamnb.mailboxes.messages import Skipped


class Observer:
    """Is told how the reading goes. This one shows nothing."""

    def expect(self, sizes: Iterable[tuple[str, int]]) -> None:
        """So many bytes will be read from each of these sources."""

    def read(self, source: str, size: int) -> None:
        """A message of `size` bytes was read from this source."""

    def skipped(self, item: Skipped) -> None:
        """A file or a message teaches nothing, and the user should know why."""

    def note(self, text: str) -> None:
        """Something else that the user should know."""

    def working(self, activity: str) -> None:
        """The reading is over, and a step of unknown length begins."""
