"""The history as a SQLite file. It has a write-ahead log, so that no search holds up a writer."""

import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from spamnb.store.history import (
    END_OF_TIME,
    FIELDS,
    HISTORY,
    ROWS_PER_WRITE,
    Contents,
    Field,
    Row,
)
from spamnb.store.sqlite.file import SqliteFile

SECONDS_TO_WAIT = 5
FIRST_ROWS_PER_READ = 64
MOST_ROWS_PER_READ = 8192
# A full history makes room for many entries at once.
SHARE_KEPT_WHEN_FULL = 0.98

_ANY_FIELD = f"field IN ({', '.join(map(str, range(len(FIELDS))))})"


class SqliteHistory:
    def __init__(self, model: str) -> None:
        self.file = SqliteFile(model, HISTORY, SECONDS_TO_WAIT, has_log=True)
        self.title = self.file.title

    def exists(self) -> bool:
        return self.file.exists()

    def write(self, rows: Sequence[Row], remove: Collection[int] = ()) -> None:
        if not self._is_there():
            self.file.create()
        with self._writing() as database:
            for number in remove:
                _delete(database, "=", number)
            _insert(database, rows)

    def find(
        self, sought: Mapping[Field, bytes], since: int = 0, before: int = END_OF_TIME
    ) -> Iterator[tuple[int, bytes]]:
        fields = [field for field in FIELDS if field in sought]
        names = [*fields, "entries"]
        # CROSS JOIN keeps this order, in which only the first field is read through.
        tables = " CROSS JOIN ".join([*(f"texts {field}" for field in fields), "entries"])
        number = f"{names[0]}.number"
        tests = [
            f"{each}.field = {FIELDS.index(each)} AND instr({each}.text, ?)" for each in fields
        ]
        tests += [f"{name}.number = {number}" for name in names[1:]]
        tests += [f"{number} >= ? AND {number} < ?"]
        query = f"""SELECT {number}, CAST(data AS BLOB) FROM {tables} WHERE {" AND ".join(tests)}
            ORDER BY {number} DESC LIMIT ?"""
        most = FIRST_ROWS_PER_READ
        while found := self._read(query, *map(sought.get, fields), since, before, most):
            yield from found
            if len(found) < most:
                return
            before, most = found[-1][0], min(4 * most, MOST_ROWS_PER_READ)

    def rows(self, since: int, before: int) -> list[Row]:
        return next(self._batches(since, before), [])

    def lesson(self, number: int) -> bytes:
        found = self._read("SELECT CAST(data AS BLOB) FROM lessons WHERE number = ?", number)
        return found[0][0] if found else b""

    def expire(self, before: int) -> None:
        old = "SELECT 1 FROM {} WHERE number >= 0 AND number < ? LIMIT 1"
        if any(self._read(old.format(table), before) for table in ("entries", "dropped")):
            with self._writing() as database:
                _delete(database, "<", before)
                database.execute("DELETE FROM dropped WHERE number >= 0 AND number < ?", [before])

    def shrink(self, most_bytes: int) -> int:
        removed = 0
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        count = f"SELECT count(*) FROM texts WHERE field = {FIELDS.index('verdict')}"
        while self._bytes_on_disk() > most_bytes:
            with self._writing() as database:
                [taken] = database.execute(size).fetchone()
                [rows] = database.execute(count).fetchone() if taken > most_bytes else [0]
                if not rows:
                    break
                kept = int(rows * SHARE_KEPT_WHEN_FULL * most_bytes / taken)
                last = "SELECT number FROM entries ORDER BY number LIMIT 1 OFFSET ?"
                _delete(database, "<=", database.execute(last, [rows - kept - 1]).fetchone()[0])
                removed += rows - kept
        return removed

    def count_dropped(self, number: int, count: int) -> None:
        with self._writing() as database:
            database.execute(
                "INSERT INTO dropped VALUES (?1, ?2) "
                "ON CONFLICT (number) DO UPDATE SET count = count + ?2",
                [number, count],
            )

    def set_dropped(self, counts: Mapping[int, int], remove: Collection[int] = ()) -> None:
        with self._writing() as database:
            database.executemany("DELETE FROM dropped WHERE number = ?", zip(remove))
            database.executemany("INSERT OR REPLACE INTO dropped VALUES (?, ?)", counts.items())

    def dropped(self) -> dict[int, int]:
        return dict(self._read("SELECT number, count FROM dropped"))

    def scrub(self) -> None:
        if self.exists():
            self.file.scrub()

    def unknown(self) -> set[str]:
        with self.file.reading() as database:
            return self.file.unknown(database)

    def dump(self) -> Contents | None:
        if not self._read("SELECT 1 FROM entries LIMIT 1"):
            return None
        return Contents(self._batches(0, END_OF_TIME), self.dropped())

    def restore(self, contents: Contents) -> None:
        with self.file.writing(create=True) as database:
            _delete(database, "<=", END_OF_TIME)
            database.execute("DELETE FROM dropped")
            database.executemany("INSERT INTO dropped VALUES (?, ?)", contents.dropped.items())
            for rows in contents.rows:
                _insert(database, rows)

    def _batches(self, since: int, before: int) -> Iterator[list[Row]]:
        texts = ", ".join(
            f"(SELECT text FROM texts WHERE field = {field} AND number = entries.number)"
            for field in range(len(FIELDS))
        )
        query = f"""SELECT number, entries.data, coalesce(lessons.data, x''), {texts}
            FROM entries LEFT JOIN lessons USING (number)
            WHERE number >= ? AND number < ? ORDER BY number LIMIT {ROWS_PER_WRITE}"""
        while found := self._read(query, since, before):
            yield [Row(row[0], row[1], row[2], row[3:]) for row in found]
            since = found[-1][0] + 1

    def _is_there(self) -> bool:
        # Each connection costs as much as fifty entries, so none is made just to look.
        return os.path.exists(self.file.location) or self.exists()

    def _bytes_on_disk(self) -> int:
        total = 0
        for ending in ("", "-wal"):
            with suppress(OSError):
                total += os.path.getsize(self.file.location + ending)
        return total

    def _read(self, query: str, *values: object) -> list[Any]:
        if not self._is_there():
            return []
        with self.file.reading() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self.file.connected() as database:
            # Not when the file is made: a backup with such a log could not be read from a
            # read-only disk. If the file is busy now, the next write switches it on.
            with suppress(sqlite3.OperationalError):
                database.execute("PRAGMA journal_mode = WAL")
            # A power cut may take the last entries, but does no damage.
            database.execute("PRAGMA synchronous = NORMAL")
            database.execute("BEGIN IMMEDIATE")
            self.file.migrate(database)
            yield database
            database.commit()


def _insert(database: sqlite3.Connection, rows: Sequence[Row]) -> None:
    for start in range(0, len(rows), ROWS_PER_WRITE):
        batch = rows[start : start + ROWS_PER_WRITE]
        texts = [
            (field, row.number, row.texts[field]) for field in range(len(FIELDS)) for row in batch
        ]
        _insert_at_once(database, "entries", [(row.number, row.entry) for row in batch])
        _insert_at_once(database, "lessons", [(row.number, row.lesson) for row in batch])
        _insert_at_once(database, "texts", texts)


def _insert_at_once(
    database: sqlite3.Connection, table: str, rows: Sequence[tuple[object, ...]]
) -> None:
    # Not executemany, which would win the interpreter's lock back from the relay for every row.
    marks = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
    database.execute(f"INSERT OR IGNORE INTO {table} VALUES {marks}", [*chain.from_iterable(rows)])


def _delete(database: sqlite3.Connection, relation: str, number: int) -> None:
    for rows in ("entries WHERE", "lessons WHERE", f"texts WHERE {_ANY_FIELD} AND"):
        database.execute(f"DELETE FROM {rows} number {relation} ?", [number])
