"""One kind of stored data as a SQLite file: its making, its format, its locks and its errors.

Everything raises ModelError if the file is missing, damaged or of another kind, and TemporaryError
if it is busy or the disk is full. No file stays open between calls.
"""

import errno
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote

from spamnb.errors import ForeignDataError, ModelError, NotAllowedError, SpamnbError, TemporaryError
from spamnb.store.kind import (
    APPLICATION_ID_AT,
    CLASSIFIER_LINE,
    SECONDS_TO_WAIT_FOR_A_COMMIT,
    SECONDS_TO_WAIT_FOR_A_TRAINER,
    Kind,
    allowed_wait,
)
from spamnb.store.sqlite.ownership import Ownership, close_to_others

# Two changes within so many seconds may leave a file with the same time.
COARSEST_FILE_TIME = 2
# A file's time may come from a cache, as with NFS.
SECONDS_TO_TRUST_FILE_TIME = 10

Answer = TypeVar("Answer")

_COLUMNS = """SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*'"""


class DamagedFileError(ModelError):
    """The file is of the right kind, but cannot be read."""


class _DiskError(TemporaryError):
    """The disk is full, or fails."""


class _MadeMeanwhileError(TemporaryError):
    """Another process made the file first."""


class SqliteFile:
    def __init__(
        self,
        model: str,
        kind: Kind,
        wait: float = SECONDS_TO_WAIT_FOR_A_COMMIT,
        *,
        has_log: bool = False,
    ) -> None:
        """`model` is the model's path. A reader waits `wait` seconds for a commit."""
        self._has_log = has_log
        self.location = path_of(model, kind)
        self.title = f"the {kind.name} {self.location}"
        self.original: str | None = None
        """The model of which this is to be a copy, whose owner and mode a new file takes."""
        self._model, self._kind, self._wait = model, kind, wait
        self._polled: tuple[object, float, Any] = None, 0.0, None

    def exists(self) -> bool:
        if not self._is_there():
            return False
        with self.reading():
            return True

    def create(self) -> None:
        """Make it empty, unless it is there."""
        if not self.exists():
            with suppress(_MadeMeanwhileError), self.draft() as database:
                self.migrate(database)
                database.commit()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One instant of the data, in whatever format it has."""
        with ExitStack() as stack:
            try:
                database = stack.enter_context(self.connected())
            except (_DiskError, NotAllowedError):
                if not self._has_log:
                    raise
                database = stack.enter_context(self._connected_without_room())
            database.execute("BEGIN")
            yield database

    def poll(
        self, question: object, read: Callable[[], Answer], is_small: Callable[[Answer], bool]
    ) -> Answer:
        """What `read` gives. A small answer serves again, unread, while the file stays the same.

        Not for a file with a write-ahead log.
        """
        try:
            found = os.stat(self.location)
        except OSError:
            return read()
        state = question, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        answer: Answer
        last, until, answer = self._polled
        if state != last or time.monotonic() > until:
            is_settled, answer = time.time() - found.st_ctime > COARSEST_FILE_TIME, read()
            if is_settled and is_small(answer):
                self._polled = state, time.monotonic() + SECONDS_TO_TRUST_FILE_TIME, answer
        return answer

    @contextmanager
    def _connected_without_room(self) -> Iterator[sqlite3.Connection]:
        """A reader usually makes the write-ahead log and its index, which a full disk forbids."""
        if any(os.path.exists(self.location + ending) for ending in ("-wal", "-journal")):
            # This keeps the index in memory: https://sqlite.org/wal.html#noshm
            with self.connected(locking="EXCLUSIVE") as database:
                yield database
            return
        # With no log, the file is all there is. SQLite then takes no lock, so look for a change.
        before = self._last_change()
        try:
            with self.connected(mode="ro&immutable=1") as database:
                yield database
        finally:
            if self._last_change() != before:
                raise TemporaryError(f"{self.title} changed while it was read; try again")

    def _last_change(self) -> tuple[int, int] | None:
        with suppress(OSError):
            found = os.stat(self.location)
            return found.st_mtime_ns, found.st_size
        return None

    @contextmanager
    def writing(
        self, wait: float = SECONDS_TO_WAIT_FOR_A_TRAINER, *, create: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """A transaction in the newest format, which is committed unless the block raises."""
        with self.locked(wait, create=create) as database:
            self.migrate(database)
            yield database
            database.commit()

    @contextmanager
    def locked(
        self, wait: float = SECONDS_TO_WAIT_FOR_A_TRAINER, *, create: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """A transaction that keeps other writers out, after waiting `wait` seconds for them.

        With `create`, a missing file has format 0, and appears only once it is committed.
        """
        if create and not self.exists():
            with self.draft() as database:
                yield database
            return
        with self.connected() as database:
            # The journal's removal is the commit, so it too must reach the disk.
            database.execute("PRAGMA synchronous = EXTRA")
            self._in_turn(database, "BEGIN IMMEDIATE", wait)
            close_to_others(self._model)
            yield database

    @contextmanager
    def connected(self, mode: str = "rw", locking: str = "") -> Iterator[sqlite3.Connection]:
        """A connection to a checked file. Closing it rolls back what was not committed."""
        if not self._is_there():
            raise ModelError(f"{self.title} does not exist")
        if not os.path.isfile(self.location):
            raise self._of_another_kind()
        with self._opened(self.location, mode, locking) as database:
            [found] = database.execute("PRAGMA application_id").fetchone()
            if found != int.from_bytes(self._kind.application_id):
                raise self._of_another_kind()
            self._kind.check_format(format_of(database), self.location)
            yield database

    def migrate(self, database: sqlite3.Connection, newest: int | None = None) -> None:
        """Take the steps that the file lacks, within the open transaction."""
        for done in range(format_of(database), newest or len(self._kind.steps)):
            for statement in self._kind.steps[done].sql:
                database.execute(statement)
            database.execute(f"PRAGMA application_id = {int.from_bytes(self._kind.application_id)}")
            database.execute(f"PRAGMA user_version = {done + 1}")

    def unknown(self, database: sqlite3.Connection) -> set[str]:
        """The columns that its format does not have, as TABLE.COLUMN."""
        with closing(sqlite3.connect(":memory:")) as empty:
            self.migrate(empty, format_of(database))
            known = set(empty.execute(_COLUMNS))
        return {column for (column,) in set(database.execute(_COLUMNS)) - known}

    def scrub(self) -> None:
        """Write the file anew. Even secure_delete leaves stale copies of rows that have moved."""
        with self.connected() as database:
            self._in_turn(database, "VACUUM", SECONDS_TO_WAIT_FOR_A_TRAINER)
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise TemporaryError(f"{self.title} is busy, and may still hold erased bytes")

    @contextmanager
    def _opened(
        self, path: str, mode: str = "rw", locking: str = ""
    ) -> Iterator[sqlite3.Connection]:
        # Not by pathlib, which interns each name: as the relay polls, that grows a table by 1 MiB.
        uri = f"file://{quote(os.fsencode(os.path.realpath(path)))}?mode={mode}"
        try:
            database = sqlite3.connect(
                uri, allowed_wait(self._wait), isolation_level=None, uri=True
            )
            with closing(database):
                if locking:
                    database.execute(f"PRAGMA locking_mode = {locking}")
                database.execute("PRAGMA secure_delete = ON")
                yield database
        except sqlite3.Error as error:
            raise self._explained(error) from None

    @contextmanager
    def draft(self, *, replacing: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction on a hidden file, which takes its place once it is committed."""
        if self.location.endswith(os.sep):
            raise ModelError(f"cannot create {self.title}: name a file, not a folder")
        folder, name = os.path.split(os.path.realpath(self.location))
        stem = os.path.join(folder, f".{name}.draft-")
        draft = f"{stem}{os.getpid()}-{os.urandom(4).hex()}"
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
            _remove_dead_drafts(stem)
            os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
            with self._opened(draft) as database:
                database.executescript(
                    "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL;"
                    "PRAGMA journal_mode = MEMORY; BEGIN"
                )
                yield database
                if database.in_transaction:
                    return
            self._access(folder).give(draft)
            _put_in_place(draft, os.path.join(folder, name), replacing)
        except FileExistsError:
            if not os.path.isdir(folder):
                raise ModelError(f"cannot create {self.title}: {folder} is no folder") from None
            raise _MadeMeanwhileError(f"{self.title} was made meanwhile; try again") from None
        except OSError as error:
            kind = _DiskError if error.errno in (errno.ENOSPC, errno.EDQUOT) else ModelError
            raise kind(f"cannot create {self.title}: {error.strerror}") from None
        finally:
            with suppress(OSError):
                os.unlink(draft)

    def _is_there(self) -> bool:
        try:
            os.stat(self.location)
        except FileNotFoundError:
            return False
        except OSError as error:
            kind = NotAllowedError if isinstance(error, PermissionError) else ModelError
            raise kind(f"cannot read {self.title}: {error.strerror}") from None
        return True

    def _access(self, folder: str) -> Ownership:
        if os.path.exists(self._model):
            access = Ownership.of(self._model)
            access = access._replace(mode=access.mode | 0o600)
        else:
            access = Ownership.within(folder, self.original)
        return access.private() if self._kind.private else access

    def _in_turn(self, database: sqlite3.Connection, statement: str, wait: float) -> None:
        wait = allowed_wait(wait)
        # In short waits, since SQLite does not notice Ctrl-C during one.
        database.execute(f"PRAGMA busy_timeout = {min(wait, 0.25) * 1000:.0f}")
        deadline = time.monotonic() + wait
        while True:
            try:
                database.execute(statement)
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
        database.execute(f"PRAGMA busy_timeout = {allowed_wait(self._wait) * 1000:.0f}")

    def _of_another_kind(self) -> ModelError:
        if found := CLASSIFIER_LINE.match(self._start()):
            kind = found[1].decode()
            return ForeignDataError(
                f"{self.location} is a {kind} model: use it with `spamnb {kind}`"
            )
        what = f"{self._kind.name} file" if self._kind.tag else self._kind.name
        return ForeignDataError(f"{self.location} is not a spamnb {what}")

    def _explained(self, error: sqlite3.Error) -> SpamnbError:
        match getattr(error, "sqlite_errorname", "").split("_")[1:]:
            case ["NOTADB"]:
                return self._of_another_kind()
            case ["BUSY" | "LOCKED" | "PROTOCOL", *_]:
                return TemporaryError(f"{self.title} is busy; nothing was changed")
            case ["FULL" | "IOERR" | "CANTOPEN", *_] if self._is_disk_full():
                return _DiskError(f"{self.title}: the disk is full; nothing was changed")
            case ["FULL" | "IOERR" | "NOMEM", *_]:
                return _DiskError(f"{self.title}: {error}; nothing was changed")
            case ["READONLY", "ROLLBACK"]:
                return TemporaryError(
                    f"{self.title} was left in mid-write: run `spamnb status` as its owner"
                )
            case ["READONLY", *_]:
                return NotAllowedError(f"no permission to write {self.title} or its folder")
            case ["CANTOPEN" | "PERM", *_]:
                return NotAllowedError(
                    f"no permission to open {self.title} or to write in its folder"
                )
        if not self._start().startswith(self._kind.application_id, APPLICATION_ID_AT):
            return self._of_another_kind()
        return DamagedFileError(f"{self.title} is damaged: {error}")

    def _is_disk_full(self) -> bool:
        with suppress(OSError):
            disk = os.statvfs(os.path.dirname(os.path.realpath(self.location)))
            # Some file systems count no files at all.
            return not disk.f_bavail or disk.f_files > disk.f_favail == 0
        return False

    def _start(self) -> bytes:
        with suppress(OSError):
            if os.path.isfile(self.location):
                with open(self.location, "rb") as file:
                    return file.read(100)
        return b""


def path_of(model: str, kind: Kind) -> str:
    return f"{os.path.realpath(model)}.{kind.tag}" if kind.tag else model


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _remove_dead_drafts(stem: str) -> None:
    import glob

    for draft in glob.glob(f"{glob.escape(stem)}[0-9]*-*"):
        with suppress(OSError, ValueError, OverflowError):
            try:
                os.kill(int(draft.removeprefix(stem).partition("-")[0]), 0)
            except ProcessLookupError:
                os.unlink(draft)


def _put_in_place(draft: str, path: str, replacing: bool) -> None:
    # SQLite would play the journal of a deleted file into the new one.
    for ending in ("-journal", "-wal", "-shm"):
        if os.path.exists(path + ending) and (replacing or not os.path.exists(path)):
            os.unlink(path + ending)
    # A link appears whole, and never replaces what another process has just made.
    (os.replace if replacing else os.link)(draft, path)
    with suppress(OSError):
        folder = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
