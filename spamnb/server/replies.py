"""SMTP replies: our own, each defined once, and the parser for the next hop's. No I/O."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from spamnb.server.counters import Limit, Outcome

MAX_REPLY_BYTES = 64 << 10

# RFC 5321 4.2
_LINE = re.compile(rb"([2-5][0-9][0-9])(?:([ -]).*)?")
_USUAL_REPLY = re.compile(rb"[2-5][0-9][0-9] [^\r\n]{0,1000}+\r\n")


@dataclass(frozen=True, slots=True)
class Reply:
    """One or more lines, each with its code, joined by CRLF."""

    text: bytes

    @property
    def ok(self) -> bool:
        return self.text.startswith(b"2")

    @property
    def outcome(self) -> Outcome:
        if self.ok:
            return Outcome.ACCEPTED
        return Outcome.REFUSED if self.text.startswith(b"5") else Outcome.DEFERRED

    @property
    def lines(self) -> list[bytes]:
        """The lines without their codes."""
        return [line[4:] for line in self.text.split(b"\r\n")]

    def __str__(self) -> str:
        return self.text.decode(errors="backslashreplace").replace("\r\n", " ")


def joined(replies: Iterable[Reply]) -> bytes:
    return b"\r\n".join(reply.text for reply in replies)


class ReplyError(Exception):
    """The peer does not speak SMTP."""


class ReplyParser:
    """Cuts a stream of bytes into replies. After a ReplyError it is of no more use."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._unfinished = b""
        self._size = 0

    @property
    def is_empty(self) -> bool:
        return not (self._lines or self._unfinished)

    def feed(self, data: bytes) -> Iterator[Reply]:
        """Yield the replies that `data` completes. Those before an error hold."""
        if self.is_empty and _USUAL_REPLY.fullmatch(data):
            yield Reply(data[:-2])
            return
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        for line in lines:
            self._size += len(line) + 1
            self._check_size(self._size)
            # A stray CR must not reach a client, nor turn a 250 into a failure and so a double.
            line = line.rstrip(b"\r").replace(b"\r", b" ")
            found = _LINE.fullmatch(line)
            if not found or (self._lines and not self._lines[0].startswith(found[1])):
                raise ReplyError(f"it sent {line[:60]!r}, which is not an SMTP reply")
            self._lines.append(line)
            if found[2] != b"-":
                yield Reply(b"\r\n".join(self._lines))
                self._lines, self._size = [], 0
        self._check_size(self._size + len(self._unfinished))

    @staticmethod
    def _check_size(size: int) -> None:
        if size > MAX_REPLY_BYTES:
            raise ReplyError(f"it sent a reply of over {MAX_REPLY_BYTES} bytes")


OK = Reply(b"250 2.0.0 Ok")
BYE = Reply(b"221 2.0.0 Bye")
HELP = Reply(b"214 2.0.0 This is spamnb, a spam filter; see RFC 5321")
CANNOT_VERIFY = Reply(b"252 2.0.0 Cannot verify a user; send mail to find out")
SEND_MESSAGE = Reply(b"354 End data with <CR><LF>.<CR><LF>")

CLOSING = Reply(b"421 4.3.0 Cannot go on, try again later")
OFFER_CHANGED = Reply(b"421 4.3.5 The next hop's extensions have changed, connect again")
NEXT_HOP_FAILED = Reply(b"451 4.4.1 The next hop is not available, try again later")
COPY_DEFERRED = Reply(b"451 4.3.0 This recipient's copy was not passed on, try again later")
ACCOUNT_STOPPED = Reply(
    b"450 4.7.1 Your account is stopped because it sent spam to many strangers. "
    b"Ask your postmaster to unlock it, then send again"
)
ONE_RECIPIENT = Reply(b"452 4.5.3 One recipient per transaction, send the others again")

BAD_SYNTAX = Reply(b"501 5.5.4 Syntax error in the command's arguments")
NOT_OFFERED = Reply(b"502 5.5.1 Command not offered")
NEED_HELLO = Reply(b"503 5.5.1 Say hello first")
NEED_MAIL = Reply(b"503 5.5.1 Need MAIL first")
NEED_RECIPIENT = Reply(b"503 5.5.1 No valid recipients")
IN_TRANSACTION = Reply(b"503 5.5.1 A transaction is in progress")
SPAM = Reply(b"550 5.7.1 Message refused as spam")

AT_LIMIT = {
    Limit.ACCESS: Reply(b"554 5.7.1 Access denied: this client is not in allow_from"),
    Limit.SESSIONS: Reply(b"421 4.3.2 Too many sessions, try again later"),
    Limit.SIZE: Reply(b"552 5.3.4 The message is larger than the size limit"),
    Limit.HEADER: Reply(b"552 5.3.4 The message's header is too large"),
    Limit.IN_FLIGHT: Reply(b"452 4.3.1 Too much mail in flight, try again later"),
    Limit.RECIPIENTS: Reply(b"452 4.5.3 Too many recipients"),
    Limit.IDLE: Reply(b"421 4.4.2 Timeout: idle for too long"),
    Limit.DATA: Reply(b"421 4.4.2 Timeout: the message took too long to send"),
    Limit.STOP: Reply(b"421 4.3.2 Shutting down, try again later"),
}
