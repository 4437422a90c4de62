"""One milter connection's state: packets in, replies and whole messages out. No I/O.

A packet that is malformed or out of order raises MilterError.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from spamnb.mail.edits import Edits, tag_subject
from spamnb.server.milter import wire
from spamnb.server.milter.wire import MilterError, Opcode, Option, Packet
from spamnb.server.replies import Reply

# Postfix searches the header anew for each deletion, so their cost grows as the square of this.
MAX_HEADERS = 5000
TOO_MANY_HEADERS = Reply(b"552 5.3.4 The message has more than %d headers" % MAX_HEADERS)
MAX_RECIPIENTS = 10_000  # Ten times what Postfix takes. Later ones have no say in the verdict.
MAX_PATH = 1000

_NO_REPLY = {
    Opcode.HELO: Option.NO_REPLY_TO_HELO,
    Opcode.RCPT: Option.NO_REPLY_TO_RCPT,
    Opcode.HEADER: Option.NO_REPLY_TO_HEADER,
    Opcode.END_OF_HEADERS: Option.NO_REPLY_TO_END_OF_HEADERS,
    Opcode.BODY: Option.NO_REPLY_TO_BODY,
}


@dataclass
class Mail:
    """A message, put back together as the SMTP client sent it."""

    said: dict[str, bytes] = field(default_factory=dict)
    """The fields of the envelope, but for the recipients."""
    recipients: list[bytes] = field(default_factory=list)
    content: bytearray = field(default_factory=bytearray)
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    """Names and values. A value is all that follows the colon, and is folded with LF."""
    in_body: bool = False
    refusal: Reply | None = None
    """The SMTP reply that waits for the end of the message, whose rest is dropped."""

    @property
    def header_size(self) -> int:
        return sum(len(name) + len(value) for name, value in self.headers)

    def add_recipient(self, path: bytes) -> None:
        if len(self.recipients) < MAX_RECIPIENTS:
            self.recipients.append(path[:MAX_PATH])

    def add_header(self, name: bytes, value: bytes) -> None:
        if self.in_body:
            raise MilterError("a header came after the body began")
        if len(self.headers) == MAX_HEADERS:
            self.refuse(TOO_MANY_HEADERS)
        if not self.refusal:
            self.headers.append((name, value))
            folded = value.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
            self.content += b"%b:%b\r\n" % (name, folded)

    def add_body(self, chunk: bytes) -> None:
        if not self.refusal:
            self.content += chunk if self.in_body else b"\r\n" + chunk
        self.in_body = True

    def refuse(self, reply: Reply) -> None:
        self.refusal = self.refusal or reply
        self.headers.clear()
        self.content.clear()

    def take(self) -> bytes:
        """Hand over the content, and keep no second copy."""
        content, self.content = self.content, bytearray()
        return bytes(content)


class Dialogue:
    def __init__(self) -> None:
        self.queue_id = b""
        self.mail: Mail | None = None
        """The message that is under way."""
        self.ended = False
        self._options: Option | None = None
        self._unanswered: list[Opcode] = []
        self._keeps_space = False
        """Otherwise the mail server takes off and puts back the space after a colon."""
        self._said: dict[str, bytes] = {}
        self._user = b""

    def receive(self, packet: Packet) -> bytes | Mail:
        """The reply, which may be empty; or a whole message, which the caller must answer."""
        command, data = packet
        if command is Opcode.NEGOTIATE:
            self._options, reply = wire.negotiate(data)
            self._unanswered = [each for each, flag in _NO_REPLY.items() if flag in self._options]
            self._keeps_space = Option.LEADING_SPACE in self._options
            return reply
        if self._options is None:
            raise MilterError("the options were not negotiated first")
        if command is Opcode.MACROS:
            macros = wire.parse_macros(data)
            self.queue_id = macros.get(b"i", self.queue_id)
            self._user = macros.get(b"auth_authen", self._user)
            return b""
        if command in (Opcode.ABORT, Opcode.NEXT_CLIENT, Opcode.QUIT):
            self.mail, self.queue_id, self._user = None, b"", b""
            self.ended = command is Opcode.QUIT
            return b""
        if command is Opcode.END_OF_MESSAGE:
            mail, self.mail = self.mail or Mail(self._said), None
            mail.said, self._user = mail.said | {"user": self._user}, b""
            mail.add_body(data)
            return mail
        self._take_event(command, data)
        return b"" if command in self._unanswered else wire.CONTINUE

    def _take_event(self, command: Opcode, data: bytes) -> None:
        if command is Opcode.CONNECT:
            self._said = {"client": wire.parse_client(data)}
        elif command is Opcode.HELO:
            self._said["helo"] = wire.first_string(data)
        elif command is Opcode.MAIL:
            self.mail = Mail(self._said | {"sender": wire.first_string(data)})
        elif command in _NO_REPLY:
            mail = self.mail = self.mail or Mail(self._said)
            if command is Opcode.RCPT:
                mail.add_recipient(wire.first_string(data))
            elif command is Opcode.HEADER:
                name, value = wire.parse_header(data)
                mail.add_header(name, value if self._keeps_space else b" " + value)
            else:
                mail.add_body(data if command is Opcode.BODY else b"")

    def accept(self, mail: Mail, edits: Edits) -> bytes:
        """The answer that makes the mail server edit the message, and go on with it."""
        added = [(name.encode(), f" {value}".encode()) for name, value in edits.add]
        if edits.subject_tag and all(name.lower() != b"subject" for name, _ in mail.headers):
            added.append((b"Subject", tag_subject(b"", edits.subject_tag, b"\n")))
        # Last first, and additions after all: Postfix renumbers after each edit, Sendmail does not.
        packets = [
            wire.change_header(name, number, self._as_sent(value))
            for name, number, value in reversed(list(_changes(mail.headers, edits)))
        ]
        packets += (wire.prepend_header(name, self._as_sent(value)) for name, value in added[::-1])
        return b"".join(packets) + wire.CONTINUE

    def _as_sent(self, value: bytes) -> bytes:
        return value if self._keeps_space else value.removeprefix(b" ")


def _changes(
    headers: list[tuple[bytes, bytes]], edits: Edits
) -> Iterator[tuple[bytes, int, bytes]]:
    """The name, number and new value of each header that changes. Empty means deleted."""
    seen: Counter[bytes] = Counter()
    removal = replace(edits, add=(), subject_tag=None)
    for name, value in headers:
        seen[key := name.lower()] += 1
        if edits.removes(name, value):
            yield name, seen[key], b""
            continue
        # A forged header may hide in another's value, behind a bare CR.
        edited = removal.edit_header(b":" + value, b"\n")[1:] if b"\r" in value else value
        if key == b"subject" and edits.subject_tag:
            edited = tag_subject(edited, edits.subject_tag, b"\n")
        if edited != value:
            yield name, seen[key], edited
