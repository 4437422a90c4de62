"""The model as one SQLite file.

It uses the rollback journal, not WAL: between writes the file is the whole model, so it can be
copied, and read by an account that may not write beside it.
"""

import os
import sqlite3
import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from typing import Any
from weakref import WeakSet

from spamnb.store.lesson import Lesson
from spamnb.store.migrate import MODEL, columns_of, with_upgrade
from spamnb.store.model import Update
from spamnb.store.records import UNREADABLE, checksum
from spamnb.store.sqlite.file import SqliteFile, format_of

# Text is read as bytes, so that a damaged name spoils its own row and not the query.
_AS_READ = {name: f"CAST({name} AS BLOB)" for name in ("account", "label", "basis")}
_MOST_POLLED_BYTES = 64 << 10
_BOOLEANS = {None: None, 0: False, 1: True}


class SqliteModel:
    def __init__(self, path: str) -> None:
        self.location = path
        self.file = SqliteFile(path, MODEL)

    def exists(self) -> bool:
        return self.file.exists()

    def create(self) -> None:
        self.file.create()

    def sections(self, names: Sequence[str]) -> dict[str, bytes]:
        def read() -> dict[str, bytes]:
            with self.file.reading() as database:
                # Each page is read once, and filling a cache would take as long as the reading.
                database.execute("PRAGMA cache_size = 8")
                return _Transaction(self.file, database).sections(names)

        def is_small(sections: dict[str, bytes]) -> bool:
            return sum(map(len, sections.values())) <= _MOST_POLLED_BYTES

        return dict(self.file.poll(tuple(names), read, is_small))

    def checkpoint(self, account: str) -> bytes:
        with self.file.connected() as database:
            row = database.execute("SELECT data FROM bookmarks WHERE account = ?", [account])
            return next((data for (data,) in row), b"")

    def size(self) -> int:
        return os.path.getsize(self.location)

    def identity(self) -> object:
        found = os.stat(self.location)
        return found.st_dev, found.st_ino

    def scrub(self) -> None:
        self.file.scrub()

    def replace(self, update: Update) -> None:
        """Put a new file in the place of one that is too damaged for a transaction."""
        with self.file.draft(replacing=True) as database:
            self.file.migrate(database)
            _Transaction(self.file, database).commit(update)

    @contextmanager
    def reading(self) -> Iterator["_Transaction"]:
        with self.file.reading() as database, closing(_Transaction(self.file, database)) as view:
            yield view

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator["_Transaction"]:
        with self.file.locked(create=create) as database:
            if not format_of(database):
                self.file.migrate(database)
            with closing(_Transaction(self.file, database)) as transaction:
                yield transaction


class _Transaction:
    def __init__(self, file: SqliteFile, database: sqlite3.Connection) -> None:
        self._file, self._database = file, database
        self.format = format_of(database)
        columns = (_AS_READ.get(name, name) for name in columns_of(self.format))
        self._select = f"SELECT {', '.join(columns)} FROM lessons"
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()

    def close(self) -> None:
        """A cursor that an error has left unfinished would keep the file locked."""
        for cursor in self._cursors:
            cursor.close()

    def _rows(self, condition: str = "", *values: bytes) -> sqlite3.Cursor:
        self._cursors.add(cursor := self._database.execute(self._select + condition, values))
        return cursor

    def sections(self, names: Sequence[str] | None = None) -> dict[str, bytes]:
        query = "SELECT name, CAST(data AS BLOB) FROM sections"
        if names is not None:
            query += f" WHERE name IN ({', '.join('?' * len(names))})"
        return dict(self._database.execute(query, names or ()))

    def lessons(self, *, skip_damaged: bool = False) -> Iterator[Lesson]:
        return _lessons(self._rows(), skip_damaged)

    def lessons_about(self, fingerprints: Collection[bytes]) -> Iterator[Lesson]:
        # A first run asks about all its mail.
        has_any = self._database.execute("SELECT 1 FROM lessons LIMIT 1").fetchall()
        for fingerprint in fingerprints if has_any else ():
            yield from _lessons(self._rows(" WHERE identity = ?", fingerprint), skip_damaged=False)

    def checkpoints(self) -> dict[str, bytes]:
        return dict(self._database.execute("SELECT account, CAST(data AS BLOB) FROM bookmarks"))

    def check(self) -> None:
        [finding] = self._database.execute("PRAGMA integrity_check(1)").fetchone()
        if finding != "ok":
            raise sqlite3.DatabaseError(finding.splitlines()[-1])

    def unknown(self) -> set[str]:
        return self._file.unknown(self._database)

    def commit(self, update: Update) -> None:
        run, run_many = self._database.execute, self._database.executemany
        update = with_upgrade(update, self)
        if update.clear:
            for table in ("lessons", "bookmarks", "sections"):
                run(f"DROP TABLE {table}")
            run("PRAGMA user_version = 0")
        self._file.migrate(self._database, update.format)
        run_many("DELETE FROM lessons WHERE identity = ? AND account = ?", update.delete)
        columns = columns_of(update.format)
        run_many(
            f"REPLACE INTO lessons ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
            ((*one[:-2], checksum(one), *one[-2:])[: len(columns)] for one in update.put),
        )
        run_many("REPLACE INTO bookmarks VALUES (?, ?)", update.checkpoints.items())
        run("DELETE FROM bookmarks WHERE length(data) = 0")
        run_many("REPLACE INTO sections VALUES (?, ?)", update.sections.items())
        run("COMMIT")


def _lessons(rows: Iterable[tuple[Any, ...]], skip_damaged: bool) -> Iterator[Lesson]:
    for row in rows:
        if lesson := _sound_lesson(list(row)):
            yield lesson
        elif not skip_damaged:
            raise sqlite3.DatabaseError(UNREADABLE)


@lru_cache(maxsize=4096)
def _shared(value: Any) -> Any:
    """One copy of what many lessons have alike."""
    return value


def _sound_lesson(values: list[Any]) -> Lesson | None:
    with suppress(AttributeError, KeyError, ValueError, struct.error):
        values[1:3] = _shared(values[1].decode()), _shared(values[2].decode())
        if len(values) == len(columns_of(1)):
            return lesson if (lesson := Lesson(*values)).is_sound() else None
        basis, before_undo = values[14:] or (b"", b"")
        *first, deliberate, received, held, undone, earlier, facts, senders, expected = values[:14]
        state = _BOOLEANS[deliberate], received, _BOOLEANS[held], _BOOLEANS[undone]
        lesson = Lesson._make(
            (*first, *state, earlier, _shared(facts), senders, _shared(basis.decode()), before_undo)
        )
        if lesson.is_sound() and checksum(lesson) == expected:
            return lesson
    return None
