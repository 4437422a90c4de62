"""The daemon's main process: it forks the workers, replaces dead ones, and obeys signals.

It serves no mail and runs no threads, so it can always fork. It keeps its own copy of the model
fresh, so that a new worker starts with the last good one.
"""

import asyncio
import gc
import math
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple

from spamnb.children import fork
from spamnb.history.arrivals import HeldArrivals
from spamnb.server.addresses import OpenSocket
from spamnb.server.config import Config
from spamnb.server.counters import Counters, Gauge, Total
from spamnb.server.log import log, log_bug
from spamnb.server.process.refresher import REFRESH_SECONDS, Notices, Refresher
from spamnb.server.process.signals import HANDLED, Signals
from spamnb.server.process.worker import Worker
from spamnb.server.session import MailService
from spamnb.store.kind import SECONDS_TO_WAIT_WHILE_SERVING, waiting_at_most

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
RESTART_SECONDS = 0.5  # A worker that dies at once is not restarted faster than this.
RECENT_SECONDS = 3600  # How far back /health looks for unscored mail.
KILL_AFTER_SECONDS = 5  # On top of stop_timeout, for a worker that hangs.


class Child(NamedTuple):
    row: int
    channel: Connection


class Supervisor:
    """`reload` gives the config to use after SIGHUP, or raises SpamnbError."""

    def __init__(
        self,
        config: Config,
        sockets: Sequence[OpenSocket],
        signals: Signals,
        reload: Callable[[Config], Config],
    ) -> None:
        self._config = config
        self._sockets = sockets
        self._signals = signals
        self._reload = reload
        self._counters = Counters(config.settings.workers)
        self._arrivals = HeldArrivals()
        self._children: dict[int, Child] = {}
        self._started = [-math.inf] * config.settings.workers
        self._refresher, self._notices = Refresher(), Notices()
        self._past: deque[tuple[float, float, float]] = deque()
        log.on_drop = partial(self._counters.add, Total.DROPPED_LINES)

    def run(self) -> signal.Signals:
        """Serve until SIGTERM or SIGINT, and return which it was."""
        self._start_workers()
        log(f"ready, with {len(self._children)} worker{'s' * (len(self._children) != 1)}")
        notify("READY=1")
        while (received := self._signals.next(REFRESH_SECONDS)) not in STOP_SIGNALS:
            if received == signal.SIGHUP:
                self._reread_settings()
            self._reap(expected=False)
            self._start_workers()
            self._refresh_model()
            self._note_the_past()
            log.catch_up(time.monotonic())
        self._stop()
        return signal.Signals(received)

    def _start_workers(self) -> None:
        taken = {child.row for child in self._children.values()}
        for row, started in enumerate(self._started):
            if row not in taken and time.monotonic() - started >= RESTART_SECONDS:
                self._started[row] = time.monotonic()
                try:
                    self._fork(row)
                except OSError as error:
                    log(f"error: cannot start a worker: {error.strerror}", kind="no worker")

    def _fork(self, row: int) -> None:
        theirs, ours = Pipe(duplex=False)
        self._counters.set(Gauge.HEARTBEAT, time.monotonic(), row)
        self._counters.set(Gauge.ON_STARTER, self._config.judge.scorer.model_name == "starter", row)
        self._counters.set(Gauge.MODEL_FAILING, self._refresher.problem is not None, row)
        # The collector would touch every object, and so unshare its page.
        gc.freeze()
        with theirs:
            pid = fork(lambda: self._be_worker(row, theirs, ours), HANDLED)
        self._children[pid] = Child(row, ours)

    def _be_worker(self, row: int, parent: Connection, parents_end: Connection) -> None:
        self._signals.leave()
        for channel in (parents_end, *(child.channel for child in self._children.values())):
            channel.close()
        self._counters.row = row
        log.forget()
        try:
            service = MailService(self._config, self._counters, self._arrivals)
            worker = Worker(service, self._sockets, parent)
            # Else this process would keep the first model alive after every reload.
            del self._config
            asyncio.new_event_loop().run_until_complete(worker.run())
        except BaseException as error:
            log_bug("a worker", error)
            raise

    def _reap(self, *, expected: bool) -> None:
        for pid in list(self._children):
            dead, status = os.waitpid(pid, os.WNOHANG)
            if not dead:
                continue
            row, channel = self._children.pop(pid)
            channel.close()
            for gauge in Gauge:
                self._counters.set(gauge, 0, row)
            if not expected:
                code = os.waitstatus_to_exitcode(status)
                cause = f"signal {-code}" if code < 0 else f"exit code {code}"
                log(f"error: worker {pid} ended with {cause}; starting another")
                self._counters.add(Total.RESTARTS)

    def _refresh_model(self) -> None:
        judge = self._config.judge
        changed = self._refresher.refresh(judge)
        self._notices.update(judge, self._refresher.problem)
        if changed:
            log(f"the model changed; the {judge.scorer.model_name} model is answering")

    def _note_the_past(self) -> None:
        now = time.monotonic()
        self._past.append((now, *self._counters.verdicts()))
        while self._past[0][0] < now - RECENT_SECONDS:
            _, messages, unscored = self._past.popleft()
            self._counters.set(Gauge.OLD_MESSAGES, messages)
            self._counters.set(Gauge.OLD_UNSCORED, unscored)

    def _reread_settings(self) -> None:
        notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            with waiting_at_most(SECONDS_TO_WAIT_WHILE_SERVING):
                self._config = self._reload(self._config)
        except Exception as error:
            log(f"error: {error}; the old settings stay in force")
        else:
            for child in self._children.values():
                with suppress(OSError):
                    child.channel.send(self._config.settings)
            log("reloaded the settings")
        notify("READY=1")

    def _stop(self) -> None:
        notify("STOPPING=1")
        for _, listening in self._sockets:
            listening.close()
        for pid in self._children:
            os.kill(pid, signal.SIGTERM)
        log("stopping, once the messages in flight are finished")
        deadline = time.monotonic() + self._config.settings.stop_timeout + KILL_AFTER_SECONDS
        while self._children:
            # A second Ctrl-C means now.
            if self._signals.next(0.1) == signal.SIGINT or time.monotonic() > deadline:
                for pid in self._children:
                    os.kill(pid, signal.SIGKILL)
            self._reap(expected=True)
        log("stopped")


def notify(state: str) -> None:
    if not (path := os.environ.get("NOTIFY_SOCKET")):
        return
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)
        channel.sendto(state.encode(), "\0" + path[1:] if path.startswith("@") else path)
