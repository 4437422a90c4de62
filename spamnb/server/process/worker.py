"""A worker: serves every listener, follows the model, and takes new settings from its parent."""

import asyncio
import os
import signal
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from spamnb.server.addresses import BACKLOG, FORWARDING, OpenSocket, describe
from spamnb.server.config import Config
from spamnb.server.counters import Gauge, Limit, Total
from spamnb.server.judging import failing_lists, resolver_problem
from spamnb.server.log import log, log_bug
from spamnb.server.nexthop.client import fail_late_clients
from spamnb.server.notices import notices_due, send_notice
from spamnb.server.process.garbage import collect_garbage
from spamnb.server.process.refresher import REFRESH_SECONDS, Refresher, Trouble
from spamnb.server.process.signals import release_signals
from spamnb.server.session import MailService
from spamnb.server.streams import Listen
from spamnb.store.kind import SECONDS_TO_WAIT_WHILE_SERVING, waiting_at_most

TICK_SECONDS = 0.25
IDLE_TICK_SECONDS = 1
# How often the resolver is probed while no mail shows its state, and while it is down.
QUIET_RESOLVER_SECONDS = 60
DOWN_RESOLVER_SECONDS = 5
WATCH_SECONDS = 2


class Worker:
    def __init__(
        self, service: MailService, sockets: Sequence[OpenSocket], parent: Connection
    ) -> None:
        self._service = service
        self._sockets = sockets
        self._parent = parent
        self._new_settings = service.config.settings
        self._refresher = Refresher()
        # A thread of its own, so that slow disks under a Maildir cannot delay it.
        self._refreshing = ThreadPoolExecutor(1)
        self._news = asyncio.Event()
        self._stop = asyncio.Event()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, fault: _log_fault(fault))
        loop.add_signal_handler(signal.SIGTERM, self._stop.set)
        release_signals()
        loop.add_reader(self._parent.fileno(), self._hear_parent)
        servers = []
        for protocol, socket in self._sockets:
            listener = load_listener(protocol)(self._service, protocol)
            # Out of files, asyncio fails `backlog` times at each try, and sets a timer for each.
            servers.append(await loop.create_server(listener, sock=socket, backlog=1))
            socket.listen(BACKLOG)
        async with asyncio.TaskGroup() as group:
            jobs = (
                self._keep_time(),
                self._follow_stores(),
                self._watch_resolver(),
                self._watch_lists(),
                self._send_notices(),
                collect_garbage(self._service),
            )
            chores = list(map(group.create_task, jobs))
            await self._stop.wait()
            for server in servers:
                server.close()
            await self._finish_sessions()
            for chore in chores:
                chore.cancel()
        # It may be in the midst of saving correspondents.
        self._refreshing.shutdown()
        self._service.close()

    def _hear_parent(self) -> None:
        try:
            self._new_settings = self._parent.recv()
        except (EOFError, OSError):
            # The parent was killed. Mail that has had no 250 is still with its sender.
            os._exit(1)
        self._news.set()

    async def _keep_time(self) -> None:
        while True:
            self._service.counters.set(Gauge.HEARTBEAT, time.monotonic())
            self._service.cut_off_late_sessions()
            fail_late_clients(time.monotonic())
            log.catch_up(time.monotonic())
            await asyncio.sleep(TICK_SECONDS if self._service.sessions else IDLE_TICK_SECONDS)

    async def _watch_resolver(self) -> None:
        trouble, problem = Trouble(), None
        while True:
            fresh = DOWN_RESOLVER_SECONDS if problem else QUIET_RESOLVER_SECONDS
            problem = await resolver_problem(self._service, fresh)
            trouble.update(problem, "the resolver answers again")
            await asyncio.sleep(WATCH_SECONDS)

    async def _watch_lists(self) -> None:
        trouble = Trouble()
        while True:
            problems = "; ".join(await failing_lists(self._service))
            trouble.update(problems or None, "no DNS list fails any more")
            await asyncio.sleep(WATCH_SECONDS)

    async def _send_notices(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            for account in notices_due(config := self._service.config):
                await asyncio.to_thread(send_notice, account, config.settings)

    async def _follow_stores(self) -> None:
        loop = asyncio.get_running_loop()
        service, counters = self._service, self._service.counters
        site_data = Trouble()
        while True:
            self._news.clear()
            if await loop.run_in_executor(self._refreshing, self._refresh):
                counters.add(Total.MODEL_LOADS)
            # Only the worker that saw outgoing mail knows that it cannot be saved.
            site_data.update(service.config.judge.problem, "the site data is in order again")
            counters.set(Gauge.SITE_DATA_FAILING, service.config.judge.problem is not None)
            counters.set(Gauge.MODEL_FAILING, service.model_problem is not None)
            counters.set(Gauge.ON_STARTER, service.config.judge.scorer.model_name == "starter")
            alarm = loop.call_later(REFRESH_SECONDS, self._news.set)
            await self._news.wait()
            alarm.cancel()

    def _refresh(self) -> bool:
        """Whether the model changed. The parent meets the same errors, and logs them for all."""
        service, problem = self._service, None
        if (settings := self._new_settings) is not service.config.settings:
            try:
                with waiting_at_most(SECONDS_TO_WAIT_WHILE_SERVING):
                    service.take_up(Config.load(settings, service.config))
            except Exception as error:
                problem = str(error)
        changed = self._refresher.refresh(service.config.judge)
        service.model_problem = problem or self._refresher.problem
        return changed

    async def _finish_sessions(self) -> None:
        service = self._service
        service.stopping = True
        deadline = time.monotonic() + service.config.settings.stop_timeout
        # The first pause also lets a client that was just accepted become a session.
        await asyncio.sleep(0.02)
        while service.sessions and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        for session in list(service.sessions):
            session.cut_off(session.refuse(Limit.STOP))
        await asyncio.sleep(0.02)


def _log_fault(fault: Mapping[str, Any]) -> None:
    """What the event loop could hand to nobody else."""
    error, what = fault.get("exception"), fault["message"].partition("\n")[0]
    if isinstance(error, OSError):
        log(f"error: {what}: {describe(error)}", kind=describe(error))
    elif error:
        log_bug("the event loop", error)
    else:
        log(f"error: {what}", kind="the event loop complained")


def load_listener(protocol: str) -> Listen:
    listener: Listen
    if protocol in FORWARDING:
        from spamnb.server.smtp.listener import listener
    elif protocol == "milter":
        from spamnb.server.milter.listener import listener
    elif protocol == "spamd":
        from spamnb.server.spamd.listener import listener
    else:
        from spamnb.server.http import listener
    return listener
