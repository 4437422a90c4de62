"""The SMTP and LMTP client for the next hop. It sends what it is given, byte for byte.

Every failure is a HopError. A connection that may have lost step is never used again.
The time limits hold only while someone calls `fail_late_clients`, as every worker does.
"""

import asyncio
import math
import secrets
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterable
from typing import cast
from weakref import WeakSet

from spamnb.server.addresses import Address, describe
from spamnb.server.config import Config
from spamnb.server.nexthop.data import encode_data
from spamnb.server.nexthop.hop import Extensions, HopError, parse_extensions, split_size
from spamnb.server.replies import Reply, ReplyError, ReplyParser
from spamnb.server.streams import SharedBufferProtocol

HOSTNAME = socket.gethostname().encode("ascii", "ignore") or b"localhost"
# It stands in the greeting of all workers, so that a way round to ourselves is seen at once.
INSTANCE = b"spamnb (%s)" % secrets.token_hex(4).encode()
# Exim, as it comes, delays the mail after the tenth message of a connection.
MAX_SHARED_MESSAGES = 10
# The errors in OpenSSL's x509_vfy.h that only X509_V_FLAG_X509_STRICT raises.
_STRICT = range(80, 94)
STRICT_ADVICE = (
    "Python 3.13 and later refuse certificates that break RFC 5280, as home-made ones often do; "
    "make the forward_ca certificate again with key usage: "
    "openssl req -x509 -addext keyUsage=critical,keyCertSign,cRLSign ..."
)

_clients: WeakSet["NextHopClient"] = WeakSet()


def fail_late_clients(now: float) -> None:
    """One sweep a few times a second is cheaper than a timer for each command."""
    for client in list(_clients):
        client.fail_if_late(now)


class NextHopClient(SharedBufferProtocol):
    def __init__(self, config: Config, address: Address) -> None:
        self.extensions: Extensions = {}
        self.messages = 0
        self._config = config
        self._address = address
        self._loop = asyncio.get_running_loop()
        self._parser = ReplyParser()
        self._replies: deque[Reply] = deque()
        self._sent_ahead: deque[bytes] = deque()
        self._news: asyncio.Future[None] | None = None
        self._transport: asyncio.Transport | None = None
        self._failure: str | None = None
        self._may_write = True
        self._awaited = 1  # How many replies are due; the first is the greeting.
        self._just_delivered = False
        self._marked = False  # Servers count errors, and may remember XFORWARD.
        self._since, self._seconds = math.inf, 0
        _clients.add(self)

    async def connect(self) -> None:
        address = self._address
        try:
            async with asyncio.timeout(self._config.settings.forward_timeout):
                if address.path:
                    await self._loop.create_unix_connection(lambda: self, address.path)
                else:
                    await self._loop.create_connection(lambda: self, address.host, address.port)
                await self._greet()
        except BaseException as error:
            self.close()
            if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in _STRICT:
                raise HopError(f"{error.verify_message}: {STRICT_ADVICE}") from None
            if isinstance(error, OSError | UnicodeError):
                raise HopError(describe(error)) from None
            raise

    async def _greet(self) -> None:
        greeting = await self._reply()
        if INSTANCE in greeting.text:
            raise HopError("it leads back to this very relay")
        _require(greeting, "greeted with")
        await self._hello()
        if context := self._config.forward_tls:
            if b"STARTTLS" not in self.extensions:
                raise HopError("it does not offer STARTTLS, which forward_tls requires")
            _require(await self._ask(b"STARTTLS"), "answered STARTTLS with")
            self._transport = await self._loop.start_tls(
                self._open, self, context, server_hostname=self._address.host
            )
            await self._hello()
        self._check_in_step()

    async def _hello(self) -> None:
        lmtp = self._address.protocol == "lmtp"
        name = hello_name(HOSTNAME, self._open.get_extra_info("sockname"))
        reply = await self._ask((b"LHLO " if lmtp else b"EHLO ") + name)
        if reply.text.startswith(b"5") and not lmtp:  # RFC 5321 3.2
            reply = await self._ask(b"HELO " + name)
        self.extensions = parse_extensions(_require(reply, "answered hello with"))

    @property
    def is_usable(self) -> bool:
        return not (self._failure or self._awaited or self._replies) and self._parser.is_empty

    @property
    def is_shareable(self) -> bool:
        clean = self._just_delivered and not self._marked
        return clean and self.messages < MAX_SHARED_MESSAGES and self.is_usable

    def send_ahead(self, lines: Iterable[bytes]) -> None:
        # RFC 2920 3.1
        if b"PIPELINING" in self.extensions and self.is_usable and (ahead := deque(lines)):
            self._expect(len(ahead), self._config.settings.forward_timeout)
            self._open.write(b"\r\n".join(ahead) + b"\r\n")
            self._sent_ahead = ahead

    async def command(self, line: bytes) -> Reply:
        self._just_delivered = False
        # We offer SIZE for our own limit, also before a next hop that would refuse the parameter.
        if line.startswith(b"MAIL") and b"SIZE" not in self.extensions:
            _, line = split_size(line)
        reply = await self._ask(line)
        self._marked |= not reply.ok or line.startswith(b"XFORWARD")
        if reply.text.startswith(b"3"):
            raise HopError(f"it answered a command with {reply}")
        return reply

    async def deliver(self, pieces: Iterable[bytes], recipients: int, spam: bool) -> list[Reply]:
        reply = await self._ask(b"DATA")
        if reply.ok:
            raise HopError(f"it answered DATA with {reply}")
        if not reply.text.startswith(b"3"):
            return [reply] * recipients
        due = recipients if self._address.protocol == "lmtp" else 1
        await self._send_message(pieces, due)
        replies = await self._final_replies(due)
        self.messages += 1
        self._just_delivered = True
        self._marked |= not all(reply.ok for reply in replies)
        return replies * recipients if due == 1 else replies

    async def _send_message(self, pieces: Iterable[bytes], due: int) -> None:
        self._expect(due, self._config.settings.data_timeout)
        for number, piece in enumerate(encode_data(pieces)):
            if number:
                await asyncio.sleep(0)
                while not self._may_write:
                    await self._wait()
            if self._failure or self._awaited < due:
                raise HopError(self._failure or f"it said {self._replies[0]} during the message")
            self._open.write(piece)

    async def _final_replies(self, due: int) -> list[Reply]:
        """If an LMTP server fails partway, the replies that it gave still hold."""
        replies: list[Reply] = []
        try:
            while len(replies) < due:
                if (reply := await self._reply()).text.startswith(b"3"):
                    raise HopError(f"it answered the message with {reply}")
                replies.append(reply)
        except HopError as error:
            self._fail(str(error))
            if not replies:
                raise
        return replies

    def close(self) -> None:
        if self.is_usable and self._transport:
            self._transport.write(b"QUIT\r\n")
            self._failure = "the connection is closed"
            self._transport.close()
        else:
            self._fail("the connection is closed")

    async def _ask(self, line: bytes) -> Reply:
        if not self._sent_ahead:
            self._expect(1, self._config.settings.forward_timeout)
            self._open.write(line + b"\r\n")
        elif line == self._sent_ahead.popleft():
            self._since = time.monotonic()
        else:
            raise HopError("it was sent a command that the client then could not give")
        return await self._reply()

    def _expect(self, replies: int, seconds: int) -> None:
        self._check_in_step()
        self._awaited, self._since, self._seconds = replies, time.monotonic(), seconds

    def fail_if_late(self, now: float) -> None:
        # A next hop that has answered too early may also have stopped reading.
        if (self._awaited or not self._may_write) and now - self._since > self._seconds:
            self._fail(f"no answer within {self._seconds} s")

    def _check_in_step(self) -> None:
        if not self.is_usable:
            raise HopError(self._failure or "it spoke out of turn")

    async def _reply(self) -> Reply:
        while not self._replies:
            await self._wait()
        return self._replies.popleft()

    def _wait(self) -> asyncio.Future[None]:
        if self._failure:
            raise HopError(self._failure)
        self._news = self._loop.create_future()
        return self._news

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    def _fail(self, cause: str) -> None:
        if not self._failure:
            self._failure = cause
            if self._transport:
                self._transport.abort()
        self._wake()

    @property
    def _open(self) -> asyncio.Transport:
        assert self._transport
        return self._transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            for reply in self._parser.feed(data):
                # A reply that nobody asked for must never pass for the answer to a later message.
                if not self._awaited:
                    raise ReplyError(f"it said {reply} out of turn")
                self._replies.append(reply)
                self._awaited -= 1
        except ReplyError as error:
            self._fail(str(error))
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._failure = self._failure or (describe(exc) if exc else "it closed the connection")
        self._wake()

    def pause_writing(self) -> None:
        self._may_write = False

    def resume_writing(self) -> None:
        self._may_write = True
        self._wake()


def hello_name(hostname: bytes, own_address: object) -> bytes:
    """RFC 5321 4.1.4: a full domain name, or else an address. Servers bounce mail for less."""
    if b"." in hostname or not isinstance(own_address, tuple):
        return hostname
    host = str(own_address[0]).partition("%")[0].encode()
    return (b"[IPv6:%s]" if b":" in host else b"[%s]") % host


def _require(reply: Reply, what: str) -> Reply:
    if not reply.ok:
        raise HopError(f"it {what} {reply}")
    return reply
