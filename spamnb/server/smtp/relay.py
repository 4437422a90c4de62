"""One client's transactions, passed to the next hop step by step. There is no queue.

MAIL, RCPT, RSET and XFORWARD get the next hop's own replies, and a message gets 250 only once the
next hop has said so. Whenever the next hop fails, the reply is temporary.
"""

import re
from collections.abc import Callable, Sequence
from ipaddress import ip_address
from itertools import takewhile

from spamnb.server import replies
from spamnb.server.counters import Limit
from spamnb.server.nexthop.forwarder import Forwarder, Uplink
from spamnb.server.nexthop.hop import (
    OWN_XFORWARD,
    offer,
    original_of,
    parse_xforward,
    path_of,
    split_size,
)
from spamnb.server.replies import AT_LIMIT, Reply
from spamnb.server.session import ClientSession
from spamnb.server.smtp.delivery import Delivery, MailTransaction

# A CR would let a second command ride to a lenient next hop.
_MAIL = re.compile(rb"(?i)MAIL FROM: *[^ \r\0][^\r\0]*")
_RCPT = re.compile(rb"(?i)RCPT TO: *[^ \r\0][^\r\0]*")
_XFORWARD = re.compile(rb"XFORWARD [^\r\0]+")


class Relay:
    def __init__(self, session: ClientSession, current_forwarder: Callable[[], Forwarder]) -> None:
        self.transaction = MailTransaction()
        self._session = session
        self._link = Uplink(current_forwarder)
        self._hello_name: bytes | None = None
        self._takes_xforward = False

    async def hello(self, name: bytes, *, extended: bool) -> dict[bytes, bytes]:
        """Start afresh, and return the extensions to offer."""
        self.close()
        settings = self._session.settings
        offered = offer(await self._link.extensions(), settings.max_size) if extended else {}
        self._link.promised, self._hello_name = dict(offered), name
        # These need to know the outside client, even where the next hop does not care.
        asks_dns = settings.verify or settings.dns_list
        if extended and (asks_dns or settings.domain or settings.history_days):
            offered.setdefault(b"XFORWARD", OWN_XFORWARD)
        self._takes_xforward = b"XFORWARD" in offered
        return offered

    async def xforward(self, line: bytes) -> Reply:
        if not self._takes_xforward:
            return replies.NOT_OFFERED
        if refusal := self._refuse_to_begin(line, _XFORWARD):
            return refusal
        reply = await self._begin(line) if b"XFORWARD" in self._link.promised else replies.OK
        if reply.ok:
            self.transaction.said |= parse_xforward(line)
        return reply

    async def mail(self, line: bytes) -> Reply:
        if refusal := self._refuse_to_begin(line, _MAIL):
            return refusal
        if split_size(line)[0] > self._session.settings.max_size:
            return AT_LIMIT[self._session.refuse(Limit.SIZE)]
        was_pinned = self._link.pinned
        reply = await self._begin(line)
        self._session.busy = reply.ok
        if reply.ok:
            self.transaction.said["sender"] = path_of(line)
        # A refused MAIL leaves no state at the next hop, so its connection is spare again.
        elif not (was_pinned or self._link.failed):
            self._link.end_transaction()
        return reply

    async def recipient(self, line: bytes) -> Reply:
        recipients = self.transaction.recipients
        if refusal := self._refuse_to_go_on():
            return refusal
        if not _RCPT.fullmatch(line):
            return replies.BAD_SYNTAX
        if len(recipients) >= self._session.settings.max_recipients:
            self._session.service.counters.add(Limit.RECIPIENTS)
            return AT_LIMIT[Limit.RECIPIENTS]
        if recipients and self._takes_one_recipient:
            return replies.ONE_RECIPIENT
        reply = self._checked(await self._link.command(line))
        if reply.ok:
            recipients.append(line)
        return reply

    def expect_recipients(self, lines: Sequence[bytes]) -> None:
        """These RCPT commands come next. If all will be passed on, they can go together."""
        room = self._session.settings.max_recipients - len(self.transaction.recipients)
        if len(lines) <= room and not (self._refuse_to_go_on() or self._takes_one_recipient):
            self._link.send_ahead(takewhile(_RCPT.fullmatch, lines))

    @property
    def _takes_one_recipient(self) -> bool:
        """SMTP has one reply for a message, and LMTP may give each recipient another."""
        return (self._session.protocol, self._link.forwarder.address.protocol) == ("smtp", "lmtp")

    def refuse_data(self) -> Reply | None:
        refusal = self._refuse_to_go_on()
        return refusal or (None if self.transaction.recipients else replies.NEED_RECIPIENT)

    async def message(
        self, message: bytes, limit: Limit | None, tell: Callable[[list[Reply]], None]
    ) -> list[Reply]:
        """End the transaction, as `Delivery.run` tells."""
        session, transaction, peer = self._session, self.transaction, self._session.peer
        # A relay that is open to all gets mail from its source, whose XFORWARD proves nothing.
        if session.service.config.allows_everyone and peer != "unix" and ip_address(peer).is_global:
            transaction.said |= {"client": peer.encode(), "helo": self._hello_name or b""}
        session.fill_envelope(transaction.said, map(path_of, transaction.recipients))
        # Postfix passes on an ORCPT that the sender wrote.
        if named := [*filter(None, map(original_of, transaction.recipients))]:
            session.envelope = session.service.config.judge.with_aliases(session.envelope, named)
        answers = await Delivery(session, self._link, transaction, message).run(limit, tell)
        self._link.end_transaction()
        self._forget_transaction()
        return answers

    async def reset(self) -> Reply:
        reply = await self._link.reset()
        self._forget_transaction()
        return reply

    def forget_hello(self) -> None:
        self._hello_name, self._takes_xforward = None, False
        self.close()

    def close(self) -> None:
        self._link.close(self._others_are_busy)
        self._forget_transaction()

    def _others_are_busy(self) -> bool:
        return any(each.busy for each in self._session.service.sessions)

    def _refuse_to_go_on(self) -> Reply | None:
        if self._link.failed:
            return replies.NEXT_HOP_FAILED
        return None if self._session.busy else replies.NEED_MAIL

    def _refuse_to_begin(self, line: bytes, syntax: re.Pattern[bytes]) -> Reply | None:
        if self._hello_name is None:
            return replies.NEED_HELLO
        if self._session.busy:
            return replies.IN_TRANSACTION
        if self._session.service.stopping:
            return AT_LIMIT[Limit.STOP]
        return None if syntax.fullmatch(line) else replies.BAD_SYNTAX

    async def _begin(self, line: bytes) -> Reply:
        reply = self._checked(await self._link.begin(line))
        if reply.ok:
            self.transaction.opening.append(line)
        return reply

    def _checked(self, reply: Reply) -> Reply:
        """A transaction ends with the connection that held it."""
        if self._link.failed:
            self._forget_transaction()
        return reply

    def _forget_transaction(self) -> None:
        self.transaction, self._session.busy = MailTransaction(), False
        self._session.release()
