"""What the model needs of a store.

A store holds the lessons, a checkpoint per account, and named byte strings ("sections") for the
weights. Its methods raise ModelError when the model is missing, damaged or not a model of a known
format, and TemporaryError when the store is busy, full or out of reach. A store holds no open file
between calls, so it may be used after a fork and from any thread.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from spamnb.store.lesson import Lesson


class Update(NamedTuple):
    """One atomic change, applied in the order of its fields."""

    clear: bool = False
    """Drop all lessons, checkpoints and sections first."""
    delete: Collection[tuple[bytes, str]] = ()
    """Fingerprints with their accounts."""
    put: Collection[Lesson] = ()
    checkpoints: Mapping[str, bytes] = {}
    """An empty value removes the account's checkpoint."""
    sections: Mapping[str, bytes] = {}
    """Sections that are not named stay."""
    format: int | None = None
    """With `clear`, the format of the model that is copied. Else the newest is written."""


class View(Protocol):
    """The model as it was at one instant."""

    format: int

    def sections(self, names: Sequence[str] | None = None) -> dict[str, bytes]:
        """Those of the named sections that exist, or all."""

    def lessons(self, *, skip_damaged: bool = False) -> Iterator[Lesson]:
        """The whole ledger, in any order. Each lesson is checked against its checksum."""

    def lessons_about(self, fingerprints: Collection[bytes]) -> Iterator[Lesson]:
        """Every account's lessons on these messages."""

    def checkpoints(self) -> dict[str, bytes]: ...

    def check(self) -> None:
        """Raise ModelError for damage that reading the lessons and sections would not show."""

    def unknown(self) -> set[str]:
        """The tables, columns or keys that the model's format does not have."""


class Transaction(View, Protocol):
    """A view that no other writer can change."""

    def commit(self, update: Update) -> None:
        """Store the update durably, whole or not at all. It is the transaction's last act."""


class ModelStore(Protocol):
    location: str
    """Fit to print: it shows no password."""

    def exists(self) -> bool:
        """Whether a model is there. Raises ModelError if something else is."""

    def create(self) -> None:
        """Make an empty model, unless there is one."""

    def sections(self, names: Sequence[str]) -> dict[str, bytes]:
        """Those of the named sections that exist, from one instant, without waiting for a fit."""

    def scrub(self) -> str | None:
        """Clear out the bytes of deleted data, or say why they stay. Not inside a transaction."""

    def checkpoint(self, account: str) -> bytes: ...

    def size(self) -> int:
        """The bytes that the model takes."""

    def identity(self) -> object:
        """Equal for two names of one model, while it does not change."""

    def reading(self) -> AbstractContextManager[View]: ...

    def writing(self, *, create: bool = False) -> AbstractContextManager[Transaction]:
        """Wait for other writers, and keep them out. Nothing changes without a `commit`.

        With `create`, a missing model reads as empty, and comes into being with the commit.
        """
