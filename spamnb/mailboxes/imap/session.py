"""One account's connection to its IMAP server, which is made again whenever it is lost.

Methods raise TemporaryError while the server is away, and InputError if it refuses the sign-in.
"""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import (
    IMAPClientAbortError,
    IMAPClientError,
    IMAPClientReadOnlyError,
)

from spamnb.errors import InputError, TemporaryError
from spamnb.mailboxes.imap.address import ImapAddress
from spamnb.mailboxes.imap.connect import BUSY, MALFORMED, Secrets, connect, hang_up
from spamnb.regex import regex
from spamnb.settings import Settings

_LOST = (OSError, IMAPClientAbortError)
# Dovecot hangs up with these words when it cannot read a message.
_UNREADABLE = "FETCH failed"
# How imaplib and IMAPClient wrap what a server said to a command.
_WRAPPED = regex(
    r"(\w+) failed: (.*)|(\w+) command error: \w+ \[b['\"](.*)['\"]\]|command: (\w+) => (.*)"
)

Value = TypeVar("Value")


class LostError(TemporaryError):
    """The connection has broken."""


class RefusedError(TemporaryError):
    """The server is there, but has said no to one command, or something unreadable."""


class Opened(NamedTuple):
    """The selected folder, as it was then."""

    path: str
    writable: bool
    validity: int
    """UIDs mean the same messages only while this stays."""
    messages: int
    keywords: list[str]


class Session:
    def __init__(self, address: ImapAddress, settings: Settings, secrets: Secrets) -> None:
        self.address = address
        self.opened: Opened | None = None
        self._settings, self._secrets = settings, secrets
        self._client: IMAPClient | None = None

    def read(self, action: Callable[[IMAPClient], Value]) -> Value:
        """If the connection is lost, try once more on a new one."""
        try:
            return self.once(action)
        except LostError:
            return self.once(action)

    def once(self, action: Callable[[IMAPClient], Value]) -> Value:
        if self._client is None:
            try:
                self._client = connect(self.address, self._settings, self._secrets)
            except (OSError, IMAPClientError, *MALFORMED) as error:
                raise TemporaryError(f"cannot reach {self.address}: {_cause(error)}") from None
        try:
            return action(self._client)
        except IMAPClientReadOnlyError:
            raise InputError(f"{self.address} is read-only") from None
        except MALFORMED as error:
            # The rest of the reply may still be on its way.
            self._drop()
            raise RefusedError(f"{self.address}: {_cause(error)}") from None
        except (OSError, IMAPClientError) as error:
            cause, lost = _cause(error), isinstance(error, _LOST)
            if (busy := BUSY.search(cause)) or lost:
                self._drop()
            command, said = _unwrapped(cause)
            if busy:
                raise TemporaryError(f"{self.address} is busy: {said}") from None
            if lost and _UNREADABLE not in cause:
                raise LostError(f"lost the connection to {self.address}: {said}") from None
            raise RefusedError(f"{self.address} refused {command}: {said}") from None

    def reason_of(self, error: TemporaryError) -> str:
        """For a line that has named the account already."""
        return str(error).replace(str(self.address), "the server", 1)

    def open(self, path: str, *, writable: bool = False, anew: bool = False) -> Opened:
        """Select a folder. Only an action may call it."""
        assert self._client is not None
        if anew or not self.opened or self.opened[:2] != (path, writable):
            self.opened = None
            state = self._client.select_folder(path, readonly=not writable)
            keywords = [flag.decode("latin-1") for flag in state.get(b"FLAGS", ())]
            validity, messages = state.get(b"UIDVALIDITY"), state.get(b"EXISTS")
            if validity is None or messages is None:
                status = self._client.folder_status(path, ["UIDVALIDITY", "MESSAGES"])
                validity = validity or int(status.get(b"UIDVALIDITY", 0))
                messages = int(status[b"MESSAGES"]) if messages is None else messages
            self.opened = Opened(path, writable, validity, messages, keywords)
        return self.opened

    def idle(self, seconds: float, is_needed: Callable[[], bool] = bool) -> None:
        """Wait for news of the selected folder, for so long, or until the session `is_needed`."""

        def wait(client: IMAPClient) -> None:
            end, step = time.monotonic() + seconds, min(seconds, 1)
            if can_idle := client.has_capability("IDLE"):
                client.idle()
            while time.monotonic() < end and not is_needed():
                began = time.monotonic()
                if not can_idle:
                    time.sleep(step)
                # On a broken connection it returns at once, with nothing.
                elif client.idle_check(step) or time.monotonic() - began < step / 2:
                    break
            if can_idle:
                client.idle_done()

        try:
            self.once(wait)
        except TemporaryError:
            # Servers end long sessions. If this one stays away, the next command will say so.
            self._drop()
            time.sleep(1)

    def close(self) -> None:
        # CLOSE would expunge, and LOGOUT does not.
        if self._client:
            with suppress(OSError, IMAPClientError, *MALFORMED):
                self._client.socket().settimeout(1)
                self._client.logout()
        self._drop()

    def _drop(self) -> None:
        if self._client:
            hang_up(self._client)
        self._client = self.opened = None


def message_limit(client: IMAPClient) -> int | None:
    """RFC 9738: a command passes over the messages beyond so many, and still says OK."""
    found = re.search(rb"\bMESSAGELIMIT=([1-9]\d{0,9})\b", b" ".join(client.capabilities()))
    return int(found[1]) if found else None


def _cause(error: Exception) -> str:
    if isinstance(error, MALFORMED) and not isinstance(error, OSError):
        # The error's own text might quote mail.
        return f"its reply is malformed ({type(error).__name__})"
    return getattr(error, "strerror", None) or str(error)


def _unwrapped(cause: str) -> tuple[str, str]:
    """The command, and the server's own words."""
    if not (found := _WRAPPED.fullmatch(cause)):
        return "a command", cause
    command, said = (part for part in found.groups() if part is not None)
    return command.upper(), said
