"""An SMTP and LMTP client and a sink, light enough to leave the CPU to the server between them.

Both use loopback only. `python -m bench.smtp_load PORT [JOURNAL]` runs the sink.
"""

import asyncio
import re
import socket
import sys
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

LOOPBACK = "127.0.0.1"
SENDER = "sender@example.org"
RECIPIENT = "RCPT TO:<user@example.net>"
END_OF_DATA = b"\r\n.\r\n"
REPLY_SECONDS = 120
LARGEST_MESSAGE = 128 << 20
# Mail is most at risk just before and just after it is stored, so a journalling sink lingers there.
STORING_SECONDS = 0.003
LAST_LINE = re.compile(rb"(?m)^\d{3}(?!-).*\n")
ADDED_HEADERS = re.compile(rb"(?:X-Spam-[^\r\n]*\r\n)*")


class RefusedError(Exception):
    """The server gave a 4xx or 5xx reply."""

    def __init__(self, reply: bytes) -> None:
        super().__init__(reply.decode(errors="replace").strip())
        self.is_permanent = reply.startswith(b"5")


def stuff(message: bytes) -> bytes:
    """A message as DATA carries it, without the final dot."""
    lines = re.sub(rb"\r?\n", b"\r\n", message if message.endswith(b"\n") else message + b"\n")
    return re.sub(rb"(?m)^\.", b"..", lines)


class Session:
    """An SMTP session. Its methods raise RefusedError, or OSError when the server is gone.

    Blocking sockets take about half the CPU that asyncio's streams would take from the server.
    """

    def __init__(self, server: socket.socket, lmtp: bool) -> None:
        self._server, self._lmtp = server, lmtp

    def send(self, data: bytes, replies: int = 1) -> None:
        """Send it, and wait for the replies."""
        self._server.sendall(data)
        heard = b""
        while len(last_lines := LAST_LINE.findall(heard)) < replies:
            if not (more := self._server.recv(4096)):
                raise ConnectionResetError("the server hung up")
            heard += more
        for line in last_lines:
            if not line.startswith((b"2", b"3")):
                raise RefusedError(line)

    def deliver(self, stuffed: bytes, recipients: Sequence[str]) -> None:
        """With the envelope in one write, as Postfix sends it where PIPELINING is offered."""
        lines = f"MAIL FROM:<{SENDER}>", *(f"RCPT TO:<{each}>" for each in recipients), "DATA"
        self.send("".join(f"{line}\r\n" for line in lines).encode(), len(lines))
        self.send(stuffed + b".\r\n", len(recipients) if self._lmtp else 1)

    def begin(self, stuffed: bytes, sender: str = SENDER) -> None:
        """Send all of a message but its final dot."""
        for line in (f"MAIL FROM:<{sender}>", RECIPIENT, "DATA"):
            self.send(f"{line}\r\n".encode())
        self._server.sendall(stuffed)

    def finish(self, rest: bytes = b"") -> None:
        self.send(rest + b".\r\n")


@contextmanager
def connect(port: int, *, keep_alive: bool = False, lmtp: bool = False) -> Iterator[Session]:
    with socket.socket() as server:
        server.settimeout(REPLY_SECONDS)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if keep_alive:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5)
        server.connect((LOOPBACK, port))
        session = Session(server, lmtp)
        session.send(b"")
        session.send(b"%b client.example.org\r\n" % (b"LHLO" if lmtp else b"EHLO"))
        yield session
        session.send(b"QUIT\r\n")


def send_all(port: int, messages: Iterable[bytes], sessions: int) -> list[float]:
    """Send stuffed messages, one to a connection as Postfix does. Gives the seconds of each."""

    def send(stuffed: bytes) -> float:
        started = time.perf_counter()
        with connect(port) as session:
            session.begin(b"")
            session.finish(stuffed)
            return time.perf_counter() - started

    with ThreadPoolExecutor(sessions) as clients:
        return list(clients.map(send, messages))


class Arrival(NamedTuple):
    """A line of the sink's journal. The checksum leaves out the X-Spam headers on top."""

    sender: str
    checksum: int
    added_headers: int


def read_journal(path: Path) -> list[Arrival]:
    lines = map(str.split, path.read_text().splitlines())
    return [Arrival(sender, int(checksum), int(added)) for sender, checksum, added in lines]


class Sink:
    """Accepts all mail. With a journal, it notes each message there before it says 250."""

    def __init__(self, journal: BinaryIO | None) -> None:
        self._journal = journal

    async def serve(self, port: int) -> None:
        server = await asyncio.start_server(
            self._attend, LOOPBACK, port, limit=LARGEST_MESSAGE, backlog=1024
        )
        await server.serve_forever()

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            writer.write(b"220 sink.example.net\r\n")
            sender, is_lmtp, recipients = b"", False, 0
            while (verb := (line := await reader.readuntil(b"\n"))[:4].upper()) != b"QUIT":
                reply = b"250 2.0.0 Ok\r\n"
                if verb == b"MAIL":
                    sender, recipients = line.partition(b"<")[2].partition(b">")[0], 0
                elif verb == b"RCPT":
                    recipients += 1
                elif verb == b"DATA":
                    writer.write(b"354 Go on\r\n")
                    await self._store(sender, await reader.readuntil(END_OF_DATA))
                    reply *= recipients if is_lmtp else 1
                elif verb in (b"EHLO", b"LHLO"):
                    is_lmtp = verb == b"LHLO"
                    reply = b"250-sink.example.net\r\n250-8BITMIME\r\n250 PIPELINING\r\n"
                writer.write(reply)
            writer.write(b"221 2.0.0 Bye\r\n")
        writer.close()

    async def _store(self, sender: bytes, data: bytes) -> None:
        if not self._journal:
            return
        added = match[0] if (match := ADDED_HEADERS.match(data)) else b""
        checksum = zlib.crc32(data[len(added) :].removesuffix(b".\r\n"))
        await asyncio.sleep(STORING_SECONDS)
        self._journal.write(b"%s %d %d\n" % (sender, checksum, added.count(b"\n")))
        await asyncio.sleep(STORING_SECONDS)


def run_sink(port: str, journal: str | None = None) -> None:
    if not journal:
        return asyncio.run(Sink(None).serve(int(port)))
    # Unbuffered, so that SIGKILL loses no line.
    with open(journal, "ab", buffering=0) as file:
        return asyncio.run(Sink(file).serve(int(port)))


if __name__ == "__main__":
    run_sink(*sys.argv[1:])
