"""Connections to the next hop: opening them, and each client's way over whichever is at hand.

An `Uplink` never raises: whenever the next hop fails, its reply is temporary.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from spamnb.server import replies
from spamnb.server.addresses import MAILDIR
from spamnb.server.config import Config
from spamnb.server.counters import Counters, Total
from spamnb.server.log import log
from spamnb.server.nexthop.client import NextHopClient
from spamnb.server.nexthop.hop import PRESUMED, Extensions, Hop, HopError, honours
from spamnb.server.nexthop.maildir import MaildirHop
from spamnb.server.replies import Reply

OFFER_SECONDS = 1
SHARE_SECONDS = 0.25
PROBE_SECONDS = 3

SPARE_SECONDS = 2  # An idle client ties up a process of the next hop no longer than this.


class Forwarder:
    """One for each listener of a worker, for as long as the settings stay the same."""

    def __init__(self, config: Config, counters: Counters) -> None:
        assert config.forward
        self.config = config
        self.address = config.forward
        self.extensions: Extensions = PRESUMED
        """What the next hop offered last."""
        self._counters = counters
        self._asking = asyncio.Lock()
        self._asked = self._freed = -math.inf
        self._is_in_demand = False
        self._shared: dict[Hop, asyncio.TimerHandle] = {}

    def take_back(self, hop: Hop, is_busy: Callable[[], bool]) -> None:
        """Keep a clean connection for a moment, if another client is likely to want it.

        A new connection for each message is a third of the cost.
        """
        self._freed = time.monotonic()
        if self._is_in_demand or is_busy():
            loop = asyncio.get_running_loop()
            self._shared[hop] = loop.call_later(SHARE_SECONDS, self._drop, hop)
        else:
            hop.close()

    def take_shared(self) -> Hop | None:
        self._is_in_demand = time.monotonic() - self._freed < SHARE_SECONDS
        if not self._shared:
            return None
        hop, timer = self._shared.popitem()
        timer.cancel()
        return hop

    def _drop(self, hop: Hop) -> None:
        del self._shared[hop]
        hop.close()

    async def update_extensions(self) -> Hop | None:
        """Ask the next hop, unless it was just asked, and return the connection if one was made.

        So a crowd of clients that only say hello costs the next hop no crowd of connections.
        """
        # A connection that hangs must hold up only the client that asked for it.
        if self.extensions is not PRESUMED and (self._was_just_asked or self._asking.locked()):
            return None
        async with self._asking:
            if self._was_just_asked:
                return None
            try:
                return await self.connect()
            except HopError as error:
                self.report(error)
                return None

    @property
    def _was_just_asked(self) -> bool:
        return time.monotonic() - self._asked < OFFER_SECONDS

    async def connect(self) -> Hop:
        try:
            hop = await _connect(self.config)
        finally:
            self._asked = time.monotonic()
        self.extensions = hop.extensions
        return hop

    def report(self, error: HopError) -> None:
        self._counters.add(Total.NEXT_HOP_FAILURES)
        log(f"warning: the next hop {self.address} failed: {error}", kind="the next hop failed")


async def probe(config: Config) -> str | None:
    """What is wrong with the next hop, if anything. It is greeted, and sent no mail."""
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            hop = await _connect(config)
            if isinstance(hop, MaildirHop):
                await hop.check()
            hop.close()
    except HopError as error:
        return f"the next hop {config.forward} failed: {error}"
    except TimeoutError:
        return f"the next hop {config.forward} did not answer within {PROBE_SECONDS} s"
    return None


async def _connect(config: Config) -> Hop:
    assert config.forward
    if config.forward.protocol == MAILDIR:
        return MaildirHop(config.forward.path)
    client = NextHopClient(config, config.forward)
    await client.connect()
    return client


class Uplink:
    def __init__(self, current_forwarder: Callable[[], Forwarder]) -> None:
        self.forwarder = current_forwarder()
        self.promised: Extensions = {}
        """What the client was offered on the next hop's behalf."""
        self.pinned = False
        """The connection holds a transaction's state, so no other can stand in for it."""
        self.failed = False
        """The next hop was lost. Commands that were pipelined behind must not get a 5xx for it."""
        self._current_forwarder = current_forwarder
        self._hop: Hop | None = None
        self._spare_timer: asyncio.TimerHandle | None = None

    async def extensions(self) -> Extensions:
        """What the next hop offers. Call it only after `close`."""
        self.forwarder = self._current_forwarder()
        self._hop = await self.forwarder.update_extensions()
        self.end_transaction()
        return self.forwarder.extensions

    async def begin(self, line: bytes) -> Reply:
        """Pass on a command that may be the first of a transaction."""
        if self.pinned:
            return await self.command(line)
        self._cancel_spare_timer()
        if (forwarder := self._current_forwarder()) is not self.forwarder:
            self.hang_up()
            self.forwarder = forwarder
        # The next hop may be closing a connection that has been lying idle, or refuse for what it
        # has carried, which may be other clients' mail. Then a new connection has the last word.
        if used := self._hop or forwarder.take_shared():
            with suppress(HopError):
                reply = await self._begin_on(used, line)
                if reply.ok or not (used.messages or reply.text.startswith(b"421")):
                    return reply
            self.hang_up()
        try:
            return await self._begin_on(await forwarder.connect(), line)
        except HopError as error:
            return self._fail(error)

    async def _begin_on(self, hop: Hop, line: bytes) -> Reply:
        self._hop = hop
        if not honours(hop.extensions, self.promised):
            return replies.OFFER_CHANGED
        self.pinned, self.failed = True, False
        return await hop.command(line)

    def send_ahead(self, lines: Iterable[bytes]) -> None:
        """As `Hop.send_ahead`."""
        assert self._hop
        self._hop.send_ahead(lines)

    async def command(self, line: bytes) -> Reply:
        assert self._hop
        try:
            return await self._hop.command(line)
        except HopError as error:
            return self._fail(error)

    async def deliver(self, pieces: Iterable[bytes], recipients: int, spam: bool) -> list[Reply]:
        """Send the message, and return a reply for each recipient."""
        assert self._hop
        answers = []
        try:
            answers = await self._hop.deliver(pieces, recipients, spam)
        except HopError as error:
            self._fail(error)
        return answers + [replies.NEXT_HOP_FAILED] * (recipients - len(answers))

    async def reset(self) -> Reply:
        self._cancel_spare_timer()
        reply = await self.command(b"RSET") if self._hop and self._hop.is_usable else replies.OK
        if not reply.ok:
            self.hang_up()
        failed = self.failed
        self.end_transaction()
        return replies.OK if failed else reply

    def end_transaction(self) -> None:
        self.pinned = self.failed = False
        self._cancel_spare_timer()
        if self._hop:
            self._spare_timer = asyncio.get_running_loop().call_later(SPARE_SECONDS, self.hang_up)

    def close(self, is_busy: Callable[[], bool]) -> None:
        """`is_busy` says whether other mail is under way, for which the connection may be kept."""
        if self._hop and self._hop.is_shareable:
            self.forwarder.take_back(self._hop, is_busy)
            self._hop = None
        self.hang_up()
        self.end_transaction()

    def hang_up(self) -> None:
        self.pinned = False
        if self._hop:
            self._hop.close()
            self._hop = None

    def _fail(self, error: HopError) -> Reply:
        self.forwarder.report(error)
        self.hang_up()
        self.failed = True
        return replies.NEXT_HOP_FAILED

    def _cancel_spare_timer(self) -> None:
        if self._spare_timer:
            self._spare_timer.cancel()
            self._spare_timer = None
