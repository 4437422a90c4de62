"""The mail in Postfix's queue that is bound for a relay which setup takes away.

Postfix writes the content filter into each queue file, so no change of its settings reaches such
mail. Queued anew it would pass unfiltered, so the old route gets to finish it first.
"""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from spamnb.server.addresses import Address
from spamnb.setup import postfix, system, units
from spamnb.setup.changes import File, put
from spamnb.setup.system import OwnWayError, StepError, run
from spamnb.setup.wiring import place_of

_SESSION_SECONDS = 60
_START_SECONDS = 90
_STUCK_SECONDS = 5


class Handover(NamedTuple):
    relay: Address
    config: File
    """For a process that does that relay's work once more."""
    postfix_files: dict[Path, File]
    """With the new route for new mail, and the old one's entries still there."""


class Backlog:
    def __init__(self, relay: Address) -> None:
        self.relay = relay
        self._filter = re.compile(rf"(?m)^content_filter[:=] ?\S*{place_of(relay)}")
        self._is_bound: dict[str, bool] = {}

    def waiting(self) -> dict[str, str]:
        """The queue of each message, by its id."""
        listed = map(json.loads, run("postqueue", "-j").splitlines())
        queues = {each["queue_id"]: each["queue_name"] for each in listed}
        for name in queues.keys() - self._is_bound.keys():
            # It may have left meanwhile.
            if envelope := run("postcat", "-qe", name, check=False):
                self._is_bound[name] = bool(self._filter.search(envelope))
        return {name: queue for name, queue in queues.items() if self._is_bound.get(name)}

    def check_can_pass(self) -> None:
        waiting = self.waiting()
        if held := sorted(name for name, queue in waiting.items() if queue == "hold"):
            step = f"postsuper {' '.join(f'-H {name}' for name in held)}  # or -d, to delete one"
            raise OwnWayError("mail on hold is bound for the route that setup replaces", step)
        if waiting and not postfix.is_running():
            raise OwnWayError("Postfix must run, to pass on the mail that waits", "postfix start")

    def drain(self, program: Path, config: File, report: Callable[[str], None]) -> None:
        """Port 25 has its new route by now. `config` is for a relay in the old one's place."""
        self._end_old_sessions()
        if not (waiting := self.waiting()):
            return
        report(f"Passing the waiting mail through the old route: {len(waiting):,} in the queue.")
        with self._relay(program, config):
            postfix.flush()
            changed = time.monotonic()
            while waiting and time.monotonic() - changed < _STUCK_SECONDS:
                time.sleep(0.3)
                before, waiting = waiting, self.waiting()
                if waiting != before or "active" in waiting.values():
                    changed = time.monotonic()

    def requeue(self, report: Callable[[str], None]) -> None:
        """What the next hop would not take, as for a full mailbox, goes on by the usual way."""
        if left := [name for name, queue in self.waiting().items() if queue != "hold"]:
            run("postsuper", "-r", "-", stdin="".join(f"{name}\n" for name in left))
            report(f"Not taken by the old route, so queued anew, unfiltered: {' '.join(left)}")

    def _end_old_sessions(self) -> None:
        """A reload leaves them on the old route. A sender who is cut off tries again."""

        def old() -> list[int]:
            servers = (each for each in system.processes() if each.words[0] == "smtpd")
            return [each.pid for each in servers if any(map(self._filter.match, each.words))]

        if not units.soon(lambda: not old(), _SESSION_SECONDS):
            for pid in old():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)

    @contextmanager
    def _relay(self, program: Path, config: File) -> Iterator[None]:
        service = system.account()
        assert service
        with tempfile.TemporaryDirectory() as scratch:
            put(path := Path(scratch, "spamnb.toml"), config)
            os.chown(scratch, service.pw_uid, service.pw_gid)
            os.chown(path, service.pw_uid, service.pw_gid)
            with subprocess.Popen(
                [program, "serve", "--config", path],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=system.environment(),
                cwd="/",
                user=service.pw_uid,
                group=service.pw_gid,
                extra_groups=os.getgrouplist(service.pw_name, service.pw_gid),
                umask=0o007,
            ) as relay:
                try:
                    if not units.soon(lambda: units.is_open(self.relay.port), _START_SECONDS):
                        raise StepError(f"no relay would start at {self.relay} for waiting mail")
                    yield
                finally:
                    relay.terminate()
