"""What training needs of a mailbox, however it is stored."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from spamnb.mailboxes.messages import Message, OnSkip
from spamnb.store.lesson import Label

if TYPE_CHECKING:
    from spamnb.mailboxes.roles import Role


class FolderEntry(NamedTuple):
    """What a folder knows of a message without handing it over."""

    source: str
    name: bytes
    """It stays while the message lies in the folder, and no other message gets it."""
    seen: bool | None = None
    """None before the reading if only the message can tell, and after it if that is in doubt."""
    keyword: Label | None = None
    labels: Sequence[str] = ()
    """Gmail's, which stand for folders."""
    stored: float = 0.0
    """When the mailbox got the message. It may be unknown until the reading."""
    answered: bool = False


class FolderQuery(NamedTuple):
    wanted: Callable[[FolderEntry], bool]
    """It is asked once about each entry, at once or during the reading."""
    max_size: int
    report: OnSkip
    lines: Sequence[str] | None = None
    """Look only at these lines of the listing."""
    start_is_enough: bool = False


class Fetched(NamedTuple):
    sizes: Iterable[tuple[str, int]]
    """The bytes to read, by the entries' source. Only a progress bar asks for them."""
    messages: Iterator[tuple[FolderEntry, Message]]


class Passage(NamedTuple):
    """How much mail has come into a folder and left it again, since an earlier `mark`."""

    mark: list[int]
    """The UIDVALIDITY and the next UID."""
    messages: int

    @classmethod
    def of(
        cls, earlier: Sequence[int], mark: list[int], present: Callable[[], Iterable[int]]
    ) -> "Passage":
        """`present` gives the UIDs that are there now."""
        new = range(earlier[1] if len(earlier) == 2 and earlier[0] == mark[0] else 1, mark[1])
        return cls(mark, len(new) - sum(uid in new for uid in (present() if new else ())))


class Folder(Protocol):
    name: str
    """As a mail program shows it, with "/" between its levels."""
    location: str
    special_use: "Role | None"
    """What the server says that it is for."""
    exact_stamp: bool
    """Whether an equal stamp proves that nothing has changed."""

    def stamp(self) -> list[int]:
        """Numbers that change when mail comes, goes or is flagged."""

    def passage(self, earlier: Sequence[int]) -> Passage | None:
        """None if no server numbers its mail."""

    def listing(self, report: OnSkip) -> list[str]:
        """A short line for each message, which changes with its flags. No message is read."""

    def entries(self, lines: Iterable[str]) -> Iterator[FolderEntry]:
        """What those lines stand for, less the messages that are marked as deleted."""

    def select(self, query: FolderQuery) -> Fetched: ...


class ListingChange(NamedTuple):
    """How a folder's listing differs from the one before."""

    new: Sequence[str] = ()
    gone: Sequence[str] = ()


class Account(NamedTuple):
    name: str
    folders: list[Folder]
    changes: Mapping[str, ListingChange] = {}
    """By location, for the folders that need not be gone through whole."""
    unsorted: Collection[str] = ()
    """The sources of new mail that `sort` is about to judge."""
