"""Judges a whole message, and passes it on.

An LMTP client hears a reply for each recipient, so there each group of equal decisions gets a copy
of its own, in a transaction of its own. A recipient whose copy is not taken is deferred.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

from spamnb.offload import OffloadError
from spamnb.policy.result import Verdict
from spamnb.printable import printable
from spamnb.server import replies
from spamnb.server.addresses import MAILDIR
from spamnb.server.arrival import read_arrival
from spamnb.server.counters import Limit
from spamnb.server.judging import Judgement, judge_copies, record
from spamnb.server.nexthop.data import in_pieces
from spamnb.server.nexthop.forwarder import Uplink
from spamnb.server.replies import AT_LIMIT, COPY_DEFERRED, Reply
from spamnb.server.session import ClientSession

MAX_OPENING = 10  # Postfix sends two XFORWARD commands at most.

# Later copies are deferred: a client that gave up waiting would send the earlier ones again.
COPYING_SECONDS = 60
MAX_PATH = 254  # RFC 5321 4.5.3.1.3

_CUT_SHORT = Reply(b"421 4.4.2 The session ended before the next hop answered")


class MailTransaction:
    def __init__(self) -> None:
        self.said: dict[str, bytes] = {}
        """The fields of the envelope, but for the recipients."""
        self.opening: deque[bytes] = deque(maxlen=MAX_OPENING)
        """The XFORWARD and MAIL commands that the next hop accepted."""
        self.recipients: list[bytes] = []
        """The RCPT commands that it accepted."""
        self._answers: dict[int, Reply] = {}
        self._sent = 0

    def answer(self, places: Iterable[int], replies: Iterable[Reply]) -> None:
        """Note the replies for the recipients at these places."""
        self._answers.update(zip(places, replies, strict=False))

    @property
    def owes_good_news(self) -> bool:
        """Whether the client would send a duplicate if it heard no more."""
        return any(reply.ok for reply in self._answers.values())

    def take_answers(self, otherwise: Reply | None = None) -> list[Reply]:
        """Those that are next in the recipients' order (RFC 2033 4.2), as far as they are known.

        With a reply for the unanswered, that is all the rest.
        """
        taken = []
        while self._sent < len(self.recipients):
            if not (reply := self._answers.pop(self._sent, otherwise)):
                break
            taken.append(reply)
            self._sent += 1
        return taken


@dataclass
class Delivery:
    session: ClientSession
    link: Uplink
    transaction: MailTransaction
    message: bytes

    async def run(self, limit: Limit | None, tell: Callable[[list[Reply]], None]) -> list[Reply]:
        """Find a reply for each recipient. `limit` is one that the message met.

        Between two copies, `tell` is given the replies that can be sent. The rest are returned.
        """
        session, count = self.session, len(self.transaction.recipients)
        if limit := limit or session.check_header(self.message):
            self._conclude(None, [AT_LIMIT[limit]])
            return [AT_LIMIT[limit]] * count
        arrival = None
        if session.settings.per_mailbox and session.protocol == "lmtp":
            if not (arrival := read_arrival(self.message, session.settings)):
                return await self._pass_on(count)
            judge = session.service.config.judge
            session.envelope = arrival.completing(session.envelope, judge, session.settings)
        # A Maildir gets one copy in any case, and the empty address has no decision.
        apart = session.protocol == "lmtp" and not self._is_final
        apart &= 1 < count == len(session.envelope.recipients)
        try:
            copies = await judge_copies(session, self.message, apart=apart, arrival=arrival)
        except BaseException:
            self._conclude(None, [_CUT_SHORT])
            raise
        if len(copies) == 1:
            return await self._send(copies[0], count)
        deadline = time.monotonic() + COPYING_SECONDS
        for copy in copies:
            late = copy is not copies[0] and (
                session.service.stopping or time.monotonic() > deadline
            )
            await self._send_apart(copy, late or self.link.failed)
            if copy is not copies[-1]:
                tell(self.transaction.take_answers())
        return self.transaction.take_answers()

    @property
    def _is_final(self) -> bool:
        return self.link.forwarder.address.protocol == MAILDIR

    async def _pass_on(self, recipients: int) -> list[Reply]:
        """The site's own mail goes as it came."""
        self.session.stop_clock()
        answers = await self.link.deliver(in_pieces(self.message), recipients, False)
        self._conclude(None, answers)
        return answers

    async def _send_apart(self, copy: Judgement, too_late: bool) -> None:
        self.transaction.answer(copy.places, repeat(COPY_DEFERRED))
        places = copy.places
        if not copy.reject:
            places = [] if too_late else await self._begin_again(places)
        if not places:
            self._conclude(copy, [COPY_DEFERRED])
            return
        answers = await self._send(copy._replace(places=places), len(places))
        # After a 421 the client would read no further, and so miss a later 250.
        answers = [COPY_DEFERRED if each.text.startswith(b"421") else each for each in answers]
        self.transaction.answer(places, answers)

    async def _begin_again(self, places: Sequence[int]) -> list[int]:
        """Start the transaction anew for some recipients, and return those that are accepted."""
        link, accepted = self.link, []
        await link.reset()
        for line in self.transaction.opening:
            if not (await link.begin(line)).ok:
                return []
        lines = [self.transaction.recipients[place] for place in places]
        link.send_ahead(lines)
        for place, line in zip(places, lines, strict=True):
            if (await link.command(line)).ok:
                accepted.append(place)
            elif link.failed:
                return []
        return accepted

    async def _send(self, copy: Judgement, recipients: int) -> list[Reply]:
        answers = [replies.SPAM if copy.reject else _CUT_SHORT] * recipients
        edits = copy.edits
        if self._is_final:  # RFC 5321 4.4
            path = printable(self.session.envelope.sender or "")[:MAX_PATH]
            edits = replace(edits, add=(("Return-Path", f"<{path}>"), *edits.add))
        try:
            if not copy.reject:
                pieces = in_pieces(*await self.session.edit(self.message, edits, b"\r\n"))
                spam = copy.result.verdict is Verdict.SPAM
                answers = await self.link.deliver(pieces, recipients, spam)
        except OffloadError:
            answers = [replies.CLOSING] * recipients
        finally:
            self._conclude(copy, answers)
        return answers

    def _conclude(self, copy: Judgement | None, answers: list[Reply]) -> None:
        best = next((answer for answer in answers if answer.ok), answers[0])
        summary = " | ".join(dict.fromkeys(map(str, answers)))
        record(self.session, self.message, copy, best.outcome, summary, answers=answers)
        # After anything but success, the next hop may still be in the transaction.
        if not best.ok:
            self.link.hang_up()
