"""A Maildir as the next hop: one copy of each message, spam into `.Junk`.

It says 250 only when the file and its name are on the disk.
"""

import asyncio
import os
import secrets
import time
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from spamnb.errors import InputError
from spamnb.server.addresses import describe
from spamnb.server.log import log
from spamnb.server.nexthop.client import HOSTNAME
from spamnb.server.nexthop.hop import Extensions, HopError
from spamnb.server.replies import OK, Reply

JUNK = ".Junk"
SUBFOLDERS = ("tmp", "new", "cur")


class MaildirHop:
    is_usable = True
    is_shareable = False
    messages = 0

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self.extensions: Extensions = dict.fromkeys(
            (b"8BITMIME", b"SMTPUTF8", b"ENHANCEDSTATUSCODES"), b""
        )

    def send_ahead(self, lines: Iterable[bytes]) -> None:
        """There is no round trip to save."""

    async def command(self, line: bytes) -> Reply:
        return OK

    async def deliver(self, pieces: Iterable[bytes], recipients: int, spam: bool) -> list[Reply]:
        try:
            name = await asyncio.to_thread(self._store, pieces, spam)
        except OSError as error:
            raise HopError(describe(error)) from None
        place = f"{JUNK}/new/{name}" if spam else f"new/{name}"
        return [Reply(f"250 2.0.0 Saved as {place}".encode())] * recipients

    async def check(self) -> None:
        if not await asyncio.to_thread(_is_writable, self._path):
            raise HopError("it is gone, or cannot be written")

    def close(self) -> None:
        """There is no connection."""

    def _store(self, pieces: Iterable[bytes], spam: bool) -> str:
        folder = self._path / JUNK if spam else self._path
        # A mail client may delete the junk folder at any time.
        if spam:
            _make_folders(folder)
        seconds, micros = divmod(time.time_ns() // 1000, 1_000_000)
        name = f"{seconds}.M{micros:06}R{secrets.token_hex(8)}.{quote(HOSTNAME, safe='')}"
        draft = folder / "tmp" / name
        try:
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.writelines(piece.replace(b"\r\n", b"\n") for piece in pieces)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(folder / "new" / name)
        except OSError:
            draft.unlink(missing_ok=True)
            raise
        _sync(folder / "new")
        return name


def prepare_maildir(path: Path) -> None:
    """Check the Maildir, or create its last component. Raises InputError."""
    try:
        if is_new := not any((path / name).is_dir() for name in SUBFOLDERS):
            _check_place(path)
        _make_folders(path)
        _make_folders(path / JUNK)
    except OSError as error:
        raise InputError(f"forward: cannot use the Maildir {path}: {describe(error)}") from None
    if not _is_writable(path):
        raise InputError(f"forward: cannot use the Maildir {path}: Permission denied")
    if is_new:
        log(f"created the Maildir {path}")
    if path.stat().st_uid != os.geteuid():
        log(f"warning: the owner of {path} cannot read what another user saves; run spamnb as them")


def _is_writable(maildir: Path) -> bool:
    return all(os.access(maildir / name, os.W_OK) for name in ("tmp", "new"))


def _check_place(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"forward: cannot create the Maildir {path}: no folder {path.parent}")
    if path.exists() and any(not entry.name.startswith(".") for entry in path.iterdir()):
        raise InputError(f"forward: {path} is not a Maildir, and is not empty")


def _make_folders(maildir: Path) -> None:
    for folder in (maildir, *(maildir / name for name in SUBFOLDERS)):
        if not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)
            _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
