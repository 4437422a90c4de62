"""What a store of site data offers: named byte strings, or sections, that change independently.

Every write has a number, and each section bears the number of the write that made it. So a reader
can ask for just what is new, and a writer needs no lock while it thinks. A section that is removed
leaves no trace, so after a removal readers are given the names of all that remain.

Methods raise ModelError or TemporaryError. A store that does not exist reads as empty.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, Protocol
from zlib import crc32

from spamnb.errors import ModelError, TemporaryError
from spamnb.store.kind import Kind, Step

SITE_DATA = Kind(
    "site data",
    "site",
    b"spsd",
    (
        Step(
            sql=(
                "CREATE TABLE revision (epoch BLOB, number INTEGER, last_removal INTEGER)",
                "INSERT INTO revision VALUES (randomblob(16), 0, 0)",
                """CREATE TABLE parts (
                    name TEXT PRIMARY KEY, number INTEGER NOT NULL, data BLOB NOT NULL)""",
                "CREATE INDEX parts_by_number ON parts (number)",
            ),
            lua="call('SET', 'epoch', token) call('SET', 'number', 0)",
        ),
    ),
)
# Requests to move mail are stored in the same way, but are as private as the history.
MOVES = SITE_DATA._replace(name="list of moves", tag="moves", application_id=b"spmv", private=True)
# An attempt fails only when another writer succeeded, so this is a limit on writers at once.
ATTEMPTS = 200

Sections = Mapping[str, bytes]


class Revision(NamedTuple):
    epoch: bytes = b""
    """Random, and new whenever the store is made anew. Empty where there is no site data."""
    number: int = 0


class StoredSection(NamedTuple):
    name: str
    number: int
    data: bytes


class Snapshot(NamedTuple):
    revision: Revision
    rows: list[StoredSection]
    remaining: list[str] | None = None
    """The names of all the sections, if one was removed since the reader's revision."""


class Backend(Protocol):
    location: str

    def read(self, names: Collection[str] | None, since: Revision) -> Snapshot:
        """Some rows or all, from one instant. Within an epoch, only those written after `since`."""

    def write(self, sections: Sections, expected: Mapping[str, int]) -> bool:
        """Store all of `sections`, or none if one has not the expected number; 0 stands for absent.

        An empty value removes a section.
        """

    def unknown(self) -> set[str]:
        """The columns or keys that this format does not have."""

    def scrub(self) -> str | None:
        """Leave no copy of what was removed, or say why one stays."""


class News(NamedTuple):
    revision: Revision
    sections: dict[str, bytes]
    """Those that are new or changed."""
    remaining: Collection[str] | None
    """Unless it is None, all the sections that are not named here are gone."""


class SiteStore:
    def __init__(self, backend: Backend, kind: Kind = SITE_DATA) -> None:
        self._backend, self._title = backend, f"the {kind.name} {backend.location}"
        self.location = backend.location
        self.unknown, self.scrub = backend.unknown, backend.scrub

    def read(self, names: Collection[str]) -> dict[str, bytes]:
        """Those of the named sections that exist."""
        return self._checked(self._backend.read(names, Revision()).rows)

    def exists(self) -> bool:
        return bool(self._backend.read([""], Revision()).revision.epoch)

    def dump(self) -> dict[str, bytes]:
        return self.news(Revision()).sections

    def news(self, since: Revision) -> News:
        revision, rows, remaining = self._backend.read(None, since)
        if revision.epoch == since.epoch and revision.number < since.number:
            # A backup was put back.
            return self.news(Revision())
        sections = self._checked(rows)
        return News(
            revision, sections, remaining if revision.epoch == since.epoch else list(sections)
        )

    def change(self, names: Collection[str] | None, edit: Callable[[Sections], Sections]) -> None:
        """Store what `edit` makes of the named sections, or of all. It may be called again."""
        for _ in range(ATTEMPTS):
            rows = self._backend.read(names, Revision()).rows
            numbers = {row.name: row.number for row in rows}
            old = self._checked(rows)
            new = {name: data for name, data in edit(old).items() if data != old.get(name, b"")}
            if not new or self._write(new, numbers):
                return
        raise self._busy()

    def restore(self, sections: Sections) -> None:
        """Make these the only sections, even if those that are there are damaged."""
        for _ in range(ATTEMPTS):
            rows = self._backend.read(None, Revision()).rows
            numbers = {row.name: row.number for row in rows}
            new = {**dict.fromkeys(numbers, b""), **sections}
            if not new or self._write(new, numbers):
                return
        raise self._busy()

    def _write(self, sections: Sections, numbers: Mapping[str, int]) -> bool:
        sealed = {name: data and _checksum(name, data) + data for name, data in sections.items()}
        return self._backend.write(sealed, {name: numbers.get(name, 0) for name in sections})

    def _checked(self, rows: list[StoredSection]) -> dict[str, bytes]:
        """It uses up the rows, so that all the site data is never in memory twice."""
        sections = {}
        while rows:
            name, _, sealed = rows.pop()
            sections[name] = sealed[4:]
            if sealed[:4] != _checksum(name, sections[name]):
                raise ModelError(f"{self._title} is damaged: a checksum is wrong")
        return sections

    def _busy(self) -> TemporaryError:
        return TemporaryError(f"{self._title} is busy; nothing was changed")


def _checksum(name: str, data: bytes) -> bytes:
    return crc32(data, crc32(name.encode())).to_bytes(4)
