"""The SMTP and LMTP listeners: aiosmtpd's command loop and STARTTLS, around a Relay.

aiosmtpd's own commands rewrite addresses, refuse parameters and read DATA by the line, so the
commands are ours. The session's clocks take the place of its timer.
"""

import asyncio
import io
import logging
import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from typing import AnyStr, cast

import aiosmtpd.smtp
from aiosmtpd.smtp import SMTP, TLSSetupException

from spamnb.server import replies
from spamnb.server.counters import Limit
from spamnb.server.log import ID_SEARCH_BYTES, log, log_bug
from spamnb.server.nexthop.client import HOSTNAME, INSTANCE
from spamnb.server.nexthop.data import DataDecoder
from spamnb.server.nexthop.forwarder import Forwarder
from spamnb.server.replies import AT_LIMIT, Reply, joined
from spamnb.server.session import ClientSession, MailService
from spamnb.server.smtp.relay import Relay
from spamnb.server.streams import READ_BYTES, ProtocolFactory, SharedBufferProtocol, hang_up

MAX_COMMAND_BYTES = 4096
REPLIES_PER_TURN = 64  # A flood of pipelined commands must let other sessions have their turn.
HELLOS = {"smtp": ("HELO", "EHLO"), "lmtp": ("LHLO",)}
FIXED_REPLIES = {
    "NOOP": replies.OK,
    "VRFY": replies.CANNOT_VERIFY,
    "HELP": replies.HELP,
    "QUIT": replies.BYE,
}
COMMANDS = ("MAIL", "RCPT", "DATA", "RSET", "XFORWARD", "STARTTLS", *FIXED_REPLIES)

LAST_WORDS = b"221", b"421"

# Only such commands as aiosmtpd will hand on just as they are.
_PLAIN_RECIPIENTS = re.compile(rb"(?:RCPT TO:[ -~]{1,1000}(?<! )\r\n){1,%d}" % REPLIES_PER_TURN)

# It would log what clients send, and prepares each command for that even when the log is off.
logging.getLogger("mail.log").disabled = True
aiosmtpd.smtp.sanitized_log = lambda *_: None


class _NoHooks:
    def __dir__(self) -> list[str]:
        # aiosmtpd searches its handler twice for each connection.
        return []


class SmtpServer(SMTP, SharedBufferProtocol):
    command_size_limit = MAX_COMMAND_BYTES
    command_size_limits = defaultdict(lambda: MAX_COMMAND_BYTES)  # noqa: RUF012
    line_length_limit = 32 << 10  # Reading pauses when twice this much is waiting.

    _session: ClientSession
    _relay: Relay

    def __init__(
        self, service: MailService, protocol: str, forwarder: Callable[[], Forwarder]
    ) -> None:
        super().__init__(
            _NoHooks(),
            enable_SMTPUTF8=True,
            hostname=HOSTNAME.decode(),
            ident=f"{'LMTP' if protocol == 'lmtp' else 'ESMTP'} {INSTANCE.decode()}",
            tls_context=service.config.listen_tls,
            loop=asyncio.get_running_loop(),
        )
        verbs, obey = (*HELLOS[protocol], *COMMANDS), self._obey
        self._smtp_methods = {verb: partial(obey, verb) for verb in verbs}
        self._protocol = protocol
        self._service = service
        self._forwarder = forwarder
        self._replies_sent = 0
        self._timeout_handle = asyncio.TimerHandle(0, print, (), self.loop)  # Never scheduled.

    def __dir__(self) -> list[str]:
        # aiosmtpd would search this slowly for each connection, and find AUTH and its own commands.
        return []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if self._tls_protocol:
            self._relay.forget_hello()  # RFC 3207 4.2
        else:
            peer = transport.get_extra_info("peername")
            self._session = ClientSession(self._service, self._protocol, peer, self._cut_off)
            self._relay = Relay(self._session, self._forwarder)
        super().connection_made(transport)

    def eof_received(self) -> bool:
        # A client that has sent all its commands and shut its half is still owed the replies.
        self._reader.feed_eof()
        return not self._tls_protocol

    def _reset_timeout(self, duration: float | None = None) -> None:
        """Called as a command starts; its reply starts the clock again."""
        self._session.stop_clock()

    async def _handle_client(self) -> None:
        try:
            if limit := self._session.admit():
                await self.push(AT_LIMIT[limit].text)
            else:
                await super()._handle_client()
        except OSError:
            pass
        finally:
            self._smtp_methods.clear()  # They are most of what the collector would have to free.
            self._relay.close()
            self._session.close()
            self._hang_up()

    def _cut_off(self, limit: Limit) -> None:
        assert self._handler_coroutine
        if self._relay.transaction.owes_good_news:
            self._tell(self._relay.transaction.take_answers(replies.COPY_DEFERRED))
        self._tell([AT_LIMIT[limit]])
        self._hang_up()
        self._handler_coroutine.cancel()

    def _hang_up(self) -> None:
        if self.transport:
            hang_up(cast(asyncio.WriteTransport, self.transport))

    async def handle_exception(self, error: Exception) -> str:
        """Any fault is temporary, and ends the session. aiosmtpd's 500 would bounce the mail."""
        client = f"{self._protocol} client {self._session.peer}"
        if isinstance(error, TLSSetupException):
            log(f"{client}: STARTTLS failed: {error.__cause__!r}", kind="STARTTLS failed")
        elif not isinstance(error, OSError | EOFError):
            log_bug(client, error)
        return str(replies.CLOSING)

    async def push(self, status: AnyStr) -> None:
        if isinstance(status, bytes):
            text = status
        else:
            text = status.encode("unicode_escape").replace(b"500 ", b"500 5.5.2 ", 1)
        self._writer.write(text + b"\r\n")
        if text.startswith(LAST_WORDS):
            self._hang_up()
            raise ConnectionResetError  # The one way out of aiosmtpd's loop.
        self._session.expect_command()
        self._replies_sent += 1
        if self._replies_sent % REPLIES_PER_TURN == 0:
            await asyncio.sleep(0)
        # With an open connection and nothing unsent, there is nothing to wait for.
        transport = self.transport
        if not transport or transport.is_closing() or self._paused:  # type: ignore[attr-defined]
            await self._writer.drain()

    async def _obey(self, verb: str, arg: str | None) -> None:
        # The command as the client sent it, before aiosmtpd decoded it.
        line = f"{verb} {arg or ''}".encode(errors="surrogateescape")
        match verb:
            case "HELO" | "EHLO" | "LHLO":
                reply = (
                    await self._hello(line[5:], extended=verb != "HELO")
                    if arg
                    else replies.BAD_SYNTAX
                )
            case "XFORWARD":
                reply = await self._relay.xforward(line)
            case "MAIL":
                reply = await self._relay.mail(line)
            case "RCPT":
                if following := _PLAIN_RECIPIENTS.match(self._unread):
                    self._relay.expect_recipients([line, *following[0].splitlines()])
                reply = await self._relay.recipient(line)
            case "RSET":
                reply = await self._relay.reset()
            case "DATA":
                reply = (
                    replies.BAD_SYNTAX if arg else self._relay.refuse_data() or await self._data()
                )
            case "STARTTLS" if not self.tls_context or self._tls_protocol:
                reply = replies.NOT_OFFERED
            case "STARTTLS" if not arg:
                await self.smtp_STARTTLS("")
                return self._session.expect_command()
            case _:
                reply = FIXED_REPLIES.get(verb, replies.BAD_SYNTAX)
        return await self.push(reply.text)

    @property
    def _unread(self) -> bytearray:
        """The commands that were pipelined. Streams have no way to look ahead, or to put back."""
        return self._reader._buffer  # type: ignore[attr-defined, no-any-return]

    async def _hello(self, name: bytes, *, extended: bool) -> Reply:
        offered = await self._relay.hello(name, extended=extended)
        if extended and self.tls_context and not self._tls_protocol:
            offered[b"STARTTLS"] = b""
        return _offering(*offered.items())

    async def _data(self) -> Reply:
        await self.push(replies.SEND_MESSAGE.text)
        answers = await self._relay.message(*await self._read_message(), self._tell)
        # RFC 2033 4.2: LMTP answers for each recipient.
        return Reply(joined(answers)) if self._protocol == "lmtp" else answers[0]

    def _tell(self, answers: list[Reply]) -> None:
        if answers and self.transport and not self.transport.is_closing():
            self._writer.write(joined(answers) + b"\r\n")

    async def _read_message(self) -> tuple[bytes, Limit | None]:
        """The message, or else its start and the limit that it met."""
        session, decoder, message = self._session, DataDecoder(), io.BytesIO()
        size, limit = 0, None
        session.expect_message()
        while decoder.rest is None:
            if not (data := await self._reader.read(READ_BYTES)):
                raise EOFError
            piece = decoder.feed(data)
            size += len(piece)
            session.heard()
            if not limit:
                message.write(piece)
                if limit := session.hold(size):
                    message.truncate(ID_SEARCH_BYTES)
        self._unread[:0] = decoder.rest
        # A message that can never fit is not worth another try.
        return message.getvalue(), Limit.SIZE if size > session.settings.max_size else limit


@lru_cache(maxsize=8)
def _offering(*extensions: tuple[bytes, bytes]) -> Reply:
    *lines, last = [HOSTNAME, *(b" ".join(each).strip() for each in extensions)]
    return Reply(b"".join(b"250-%s\r\n" % line for line in lines) + b"250 " + last)


def listener(service: MailService, protocol: str) -> ProtocolFactory:
    forwarder = lru_cache(1)(lambda config: Forwarder(config, service.counters))
    return lambda: SmtpServer(service, protocol, lambda: forwarder(service.config))
