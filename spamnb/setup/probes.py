"""What a check of `doctor` found, and the short conversations by which it finds out.

None delivers a message. Each raises OSError if the other side is not there, or does not answer as
it should.
"""

import json
import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedRWPair
from typing import Any, Literal, NamedTuple

from spamnb.scoring.scorer import GTUBE
from spamnb.server.addresses import Address

SECONDS = 20
MOST_NAMED = 30
_SENDER = b"doctor@spamnb.invalid"
_HEADERS = ((b"From", b"<%b>" % _SENDER), (b"Subject", b"A test by spamnb doctor"))
TEST_MESSAGE = b"".join(b"%b: %b\r\n" % header for header in _HEADERS) + b"\r\n" + GTUBE + b"\r\n"
_MOST_READ = 1 << 20
# Version 2, with the rights to add and change headers, and a reply to every packet.
_MILTER_OFFER = struct.pack("!III", 2, 0x11, 0)


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    mend: str | None = None
    """The command to run."""


def ok(check: str, detail: str) -> Finding:
    return Finding(check, "ok", detail)


def warning(check: str, detail: str, mend: str | None = None) -> Finding:
    return Finding(check, "warning", detail, mend)


def failed(check: str, detail: str, mend: str | None) -> Finding:
    return Finding(check, "failed", detail, mend)


def named(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


@contextmanager
def _connect(address: Address) -> Iterator[BufferedRWPair]:
    if address.path:
        connection = socket.socket(socket.AF_UNIX)
    else:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address.host, address.host)
        connection = socket.create_connection((host, address.port), SECONDS)
    with connection, connection.makefile("rwb") as stream:
        if address.path:
            connection.settimeout(SECONDS)
            connection.connect(address.path)
        yield stream


def _ask(stream: BufferedRWPair, request: bytes) -> None:
    stream.write(request)
    stream.flush()


def greet(address: Address) -> None:
    """Check that the address speaks its protocol."""
    with _connect(address) as stream:
        if address.protocol == "milter":
            _milter(stream, b"O", _MILTER_OFFER)
            _ask(stream, _packet(b"Q"))
        elif address.protocol == "spamd":
            _ask(stream, b"PING SPAMC/1.5\r\n\r\n")
            _expect(stream, b"SPAMD/")
        else:
            _expect(stream, b"220")
            _ask(stream, b"QUIT\r\n")


def _expect(stream: BufferedRWPair, start: bytes) -> None:
    line = stream.readline(200)
    if not line.startswith(start):
        raise OSError(f"it answered {line.decode(errors='replace').strip()!r}")


def flags_gtube(address: Address) -> bool:
    """Whether a milter or spamd listener calls the test message spam."""
    with _connect(address) as stream:
        if address.protocol == "spamd":
            head = b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n" % len(TEST_MESSAGE)
            _ask(stream, head + TEST_MESSAGE)
            return b"Spam: True" in stream.read(_MOST_READ)
        for command, data in (
            (b"O", _MILTER_OFFER),
            (b"C", b"localhost\x004\0\x00127.0.0.1\0"),
            (b"M", b"<%b>\0" % _SENDER),
            *((b"L", b"%b\0%b\0" % header) for header in _HEADERS),
            (b"N", b""),
            (b"B", GTUBE + b"\r\n"),
        ):
            _milter(stream, command, data)
        replies = _milter(stream, b"E")
        _ask(stream, _packet(b"Q"))
        return any(b"-Flag\0YES" in each or each.startswith(b"y550") for each in replies)


def _packet(command: bytes, data: bytes = b"") -> bytes:
    return struct.pack("!I", len(data) + 1) + command + data


def _milter(stream: BufferedRWPair, command: bytes, data: bytes = b"") -> list[bytes]:
    """The edits that a packet brings, and then the reply that ends them."""
    _ask(stream, _packet(command, data))
    replies: list[bytes] = []
    while not replies or replies[-1][:1] in b"him":
        length = int.from_bytes(stream.read(4))
        if not 0 < length <= _MOST_READ or not (reply := stream.read(length)):
            raise OSError("it does not answer as a milter")
        replies.append(reply)
    return replies


def health(address: Address) -> dict[str, Any]:
    with _connect(address) as stream:
        _ask(stream, b"GET /health HTTP/1.0\r\n\r\n")
        body = stream.read(_MOST_READ).partition(b"\r\n\r\n")[2]
    try:
        return dict(json.loads(body))
    except (ValueError, TypeError):
        raise OSError("it does not answer as spamnb") from None
