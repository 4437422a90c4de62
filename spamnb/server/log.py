"""The daemon's log, on stderr. Each entry is one line, whatever text goes into it.

Writing never fails, and waits at most a moment. A line that stderr will not take is dropped, and
counted.
"""

import os
import signal
import stat
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from queue import SimpleQueue
from urllib.parse import quote_from_bytes

from spamnb.errors import trace_of
from spamnb.mail.fields import Head, read_head
from spamnb.printable import printable

MAX_LINE = 4000  # Up to PIPE_BUF, the lines of several workers cannot mix.
MAX_WORD = 200
ID_SEARCH_BYTES = 64 << 10
REPEATS_A_MINUTE = 10
MOST_WAITING_LINES = 1000
SECONDS_FOR_THE_DISK = 0.05


class _Writer:
    """A thread for the writes to a file, since no flag keeps those from waiting for a hung disk."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self._jobs: SimpleQueue[tuple[Callable[[], None], threading.Lock]] = SimpleQueue()
        # Each line's lock is held until it is written. An Event costs ten times as much.
        self._last = threading.Lock()
        # The thread inherits this, and so takes no signal that the process is holding back.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            threading.Thread(target=self._run, name="log", daemon=True).start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def take(self, write: Callable[[], None]) -> bool:
        """While the disk keeps up, the line is written on return, so that no exit loses it."""
        if self._jobs.qsize() >= MOST_WAITING_LINES:
            return False
        keeps_up, unwritten = not self._last.locked(), threading.Lock()
        unwritten.acquire()
        self._last = unwritten
        self._jobs.put((write, unwritten))
        if keeps_up and unwritten.acquire(timeout=SECONDS_FOR_THE_DISK):
            unwritten.release()
        return True

    def _run(self) -> None:
        while True:
            write, unwritten = self._jobs.get()
            write()
            unwritten.release()


class Log:
    def __init__(self) -> None:
        self.on_drop: Callable[[], object] = lambda: None
        self._file = 2
        self._writer: _Writer | None = None
        self._dropped = 0
        self._in_mid_line = False
        self._minute_began = time.monotonic()
        self._repeats: Counter[str] = Counter()

    def stop_waiting(self) -> None:
        """From now on, a reader or a disk that stalls costs lines, and no mail."""
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(2).st_mode):
                self._writer = _Writer()
                return
            try:
                # Opened anew, so that other programs on this pipe or terminal still wait for it.
                flags = os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY
                self._file = os.open("/proc/self/fd/2", flags)
            except OSError:
                os.set_blocking(2, False)

    def forget(self) -> None:
        """After a fork, what the parent left out is the parent's to report."""
        self._dropped = 0
        self._repeats.clear()

    def __call__(self, text: str, *, kind: str | None = None) -> None:
        """Write a line. Of those of one `kind`, only the first few in a minute are written."""
        if kind:
            self._repeats[kind] += 1
            if self._repeats[kind] > REPEATS_A_MINUTE:
                return
        self._send(text, self._drop)

    def catch_up(self, now: float) -> None:
        """Say what was left out. Call it often."""
        if dropped := self._dropped:
            self._dropped -= dropped
            self._send(f"warning: {dropped} log lines were dropped", partial(self._owe, dropped))
        if now - self._minute_began >= 60:
            repeats, self._repeats, self._minute_began = self._repeats, Counter(), now
            for kind, count in list(repeats.items()):  # Other threads log too.
                if count > REPEATS_A_MINUTE:
                    self(f"warning: {count} times in the last minute: {kind}")

    def _drop(self) -> None:
        self._owe(1)
        self.on_drop()

    def _owe(self, lines: int) -> None:
        self._dropped += lines

    def _send(self, text: str, on_failure: Callable[[], None]) -> None:
        line = f"{_stamp(int(time.time()))}spamnb: {printable(text)}".encode()[:MAX_LINE] + b"\n"

        def write() -> None:
            if not self._write(line):
                on_failure()

        if not self._writer:
            return write()
        # No thread lives through a fork, and a new one may be refused.
        with suppress(RuntimeError):
            if self._writer.process != os.getpid():
                self._writer = _Writer()
            if self._writer.take(write):
                return None
        return on_failure()

    def _write(self, line: bytes) -> bool:
        line = b"\n" * self._in_mid_line + line
        try:
            self._in_mid_line = os.write(self._file, line) < len(line)
        except OSError:
            return False
        return not self._in_mid_line


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    # systemd adds its own time.
    if "JOURNAL_STREAM" in os.environ:
        return ""
    return time.strftime("%Y-%m-%dT%H:%M:%S%z ", time.localtime(second))


log = Log()


def log_bug(where: str, error: BaseException) -> None:
    log(f"error: {where}: internal error: {trace_of(error)}", kind="internal error")


def word(text: bytes) -> str:
    """A sender's text as one word that cannot pass for a field: `%` escapes, as in a URL."""
    return quote_from_bytes(text[:MAX_WORD], safe=b"<>@+$:/!#&*[]") if text else "-"


def message_id(message: bytes, head: Head | None = None) -> bytes:
    """`head` is that of the message, if it has been read."""
    return (head or read_head(message[:ID_SEARCH_BYTES])).first.get(b"message-id", b"").strip()
