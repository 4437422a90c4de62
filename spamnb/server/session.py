"""What every listener shares: the access rule, the limits and their clocks, and the envelope.

A worker has one MailService, and each of its clients a ClientSession. Neither knows any protocol.
"""

import asyncio
import math
import resource
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from spamnb.errors import InputError
from spamnb.history.arrivals import HeldArrivals
from spamnb.history.recorder import Recorder
from spamnb.mail.edits import Edits, header_end, line_end
from spamnb.mail.envelope import Envelope, make_envelope
from spamnb.offload import INLINE_BYTES, WALL_SECONDS, Offloader
from spamnb.server.config import Config
from spamnb.server.counters import Counters, Gauge, Limit, Total
from spamnb.server.log import log
from spamnb.server.outgoing import OutgoingLimit
from spamnb.settings import Settings
from spamnb.store.kind import waiting_at_most

SCORING_CPU_SECONDS = 2
PARTING_SECONDS = 1  # Once the service stops, an idle client has this long to say goodbye.
SPARE_FILES = 100  # For the listeners, the stores and the children.
# What a connection may leave to the collector, apart from its mail.
CONNECTION_BYTES, TLS_BYTES = 32 << 10, 1 << 20
MAX_HEADER_SIZE = 8 << 20  # All of a header is searched for forgeries, and that takes time.

T = TypeVar("T")


class MailService:
    """Make it in the process that serves, since it may start a thread."""

    def __init__(
        self, config: Config, counters: Counters, arrivals: HeldArrivals | None = None
    ) -> None:
        self.counters, self._arrivals = counters, arrivals
        self.sessions: set[ClientSession] = set()
        self.session_ended = asyncio.Event()
        self.garbage_bytes = 0
        """How much memory the sessions may have left behind since the last collection."""
        self.stopping = False
        self.model_problem: str | None = None
        self.offloader = Offloader()
        self.outgoing = OutgoingLimit()
        self.recorder: Recorder | None = None
        self.take_up(config)

    def take_up(self, config: Config) -> None:
        """Serve with this config from now on."""
        old, settings = self.recorder, config.settings
        self.recorder = (
            Recorder(settings, config.judge, self._lost, self._arrivals)
            if settings.history_days
            else None
        )
        self.config = config
        if old:
            old.close(0)

    def close(self) -> None:
        """Write what still waits for the site data and the history."""
        with waiting_at_most(PARTING_SECONDS):
            self.config.judge.save_sent()
        if self.recorder:
            self.recorder.close(2 * PARTING_SECONDS)

    def _lost(self, entries: int, cause: str) -> None:
        self.counters.add(Total.DROPPED_ENTRIES, entries)
        log(
            f"warning: entries dropped from the history: {entries}: {cause}",
            kind="the history dropped entries",
        )

    def is_full(self) -> bool:
        """A session may need two files. With none left, even those under way would fail."""
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= files <= 2 * len(self.sessions) + min(SPARE_FILES, files // 2):
            return True
        return self.counters.total(Gauge.SESSIONS) >= self.config.settings.max_sessions

    def cut_off_late_sessions(self) -> None:
        """One sweep a few times a second is cheaper than a timer for each command."""
        now = time.monotonic()
        for session in list(self.sessions):
            session.cut_off_if_late(now)


class ClientSession:
    """One client. Call `admit` first, and `close` last.

    `cut_off` is called, once, when the client's time is up; it must close the connection.
    """

    def __init__(
        self, service: MailService, protocol: str, peer: object, cut_off: Callable[[Limit], None]
    ) -> None:
        self.service = service
        self.protocol = protocol
        self.peer = str(peer[0]) if isinstance(peer, tuple) else "unix"
        self.envelope = Envelope()
        """What the listener knows of the message that is under way."""
        self.busy = False
        """True while a message is under way, which a graceful stop waits for."""
        self._gone = peer is None
        self._cut_off = cut_off
        self._held = 0
        self.expect_command()

    @property
    def settings(self) -> Settings:
        return self.service.config.settings

    def admit(self) -> Limit | None:
        """None if the client may go on, else why not."""
        service = self.service
        if self._gone:
            return Limit.ACCESS
        if self.peer != "unix" and not service.config.allows(self.peer):
            return self.refuse(Limit.ACCESS)
        if service.is_full():
            return self.refuse(Limit.SESSIONS)
        service.sessions.add(self)
        service.counters.add(Gauge.SESSIONS)
        return None

    def close(self) -> None:
        self.release()
        config = self.service.config
        has_tls = config.listen_tls or config.forward_tls
        self.service.garbage_bytes += TLS_BYTES if has_tls else CONNECTION_BYTES
        self.service.session_ended.set()
        if self in self.service.sessions:
            self.service.sessions.remove(self)
            self.service.counters.add(Gauge.SESSIONS, -1)

    def fill_envelope(self, said: Mapping[str, bytes], recipients: Iterable[bytes]) -> None:
        """`said` has the envelope's other fields by name, as the mail server sent them."""
        text = {name: value.decode(errors="replace") for name, value in said.items()}.get
        to = [recipient.decode(errors="replace") for recipient in recipients]
        try:
            self.envelope = make_envelope(
                text("sender"), to, text("client"), text("helo"), text("user")
            )
        except InputError:  # Mail that was submitted locally comes from no IP address.
            self.envelope = make_envelope(text("sender"), to, None, text("helo"), text("user"))

    def refuse(self, limit: Limit) -> Limit:
        """Log and count that the client met a limit."""
        self.service.counters.add(limit)
        log(
            f"{self.protocol} client {self.peer} was turned away by {limit}",
            kind=f"{limit} was met",
        )
        return limit

    def expect_command(self) -> None:
        """Start the clock of `idle_timeout`."""
        self._heard, self._message_due = time.monotonic(), math.inf

    def expect_message(self, *, silent: bool = False) -> None:
        """Start the clock of `data_timeout` as well, or alone if the client may be `silent`."""
        now = time.monotonic()
        self._heard = math.inf if silent else now
        self._message_due = now + self.settings.data_timeout

    def heard(self) -> None:
        """More of the message came, so the client is not idle."""
        self._heard = max(self._heard, time.monotonic())

    def stop_clock(self) -> None:
        """The client is waiting for us."""
        self._heard = self._message_due = math.inf

    def cut_off_if_late(self, now: float) -> None:
        silence = now - self._heard
        if now > self._message_due:
            limit = self.refuse(Limit.DATA)
        elif silence > self.settings.idle_timeout:
            limit = self.refuse(Limit.IDLE)
        elif self.service.stopping and not self.busy and silence > PARTING_SECONDS:
            limit = Limit.STOP
        else:
            return
        self.cut_off(limit)

    def cut_off(self, limit: Limit) -> None:
        self.stop_clock()
        self._cut_off(limit)

    def hold(self, size: int) -> Limit | None:
        """Ask to have `size` bytes of message in memory, in all. None means yes.

        After a refusal nothing is held, and the caller must drop what it has.
        """
        self.heard()
        counters, more = self.service.counters, size - self._held
        if size > self.settings.max_size:
            limit = Limit.SIZE
        elif more > 0 and counters.total(Gauge.IN_FLIGHT) + more > self.settings.max_in_flight:
            limit = Limit.IN_FLIGHT
        else:
            counters.add(Gauge.IN_FLIGHT, more)
            self._held = size
            return None
        self.release()
        counters.add(limit)
        return limit

    def check_header(self, message: bytes) -> Limit | None:
        """None if the header is small enough to be edited."""
        most = MAX_HEADER_SIZE
        if len(message) <= most or header_end(message, within=most + 2) <= most:
            return None
        self.service.counters.add(Limit.HEADER)
        return Limit.HEADER

    def release(self) -> None:
        if self._held:
            self.service.counters.add(Gauge.IN_FLIGHT, -self._held)
            self.service.garbage_bytes += self._held
            self._held = 0

    async def offload(
        self, work: Callable[[], T], size: int, cpu_seconds: float = SCORING_CPU_SECONDS
    ) -> T:
        """Do pure work on `size` bytes without holding up others. Raises OffloadError."""
        return await self.service.offloader.run(work, size, cpu_seconds)

    async def edit(
        self, message: bytes, edits: Edits, newline: bytes | None = None
    ) -> tuple[bytes, memoryview]:
        """The edited header, and the rest without a copy. Raises OffloadError."""

        def edit_header() -> tuple[bytes, int]:
            end = size if size <= INLINE_BYTES else header_end(message)
            return edits.edit_header(message[:end], newline or line_end(message)), end

        size = header_end(message, within=2 * INLINE_BYTES)
        header, end = await self.offload(edit_header, size, WALL_SECONDS)
        return header, memoryview(message)[end:]
