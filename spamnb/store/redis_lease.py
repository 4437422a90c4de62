"""Lets one writer at a time at a model in Redis.

A thread renews the lease, so it outlasts any fit and ends soon after its holder dies. Safety does
not rest on clocks: each script checks that nobody has taken the lease since.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from spamnb.errors import SpamnbError, TemporaryError
from spamnb.store import redis_scripts as scripts
from spamnb.store.redis_client import Client
from spamnb.store.sqlite import SECONDS_TO_WAIT_FOR_A_TRAINER

LEASE_MILLISECONDS = 10_000
RENEWALS_PER_LEASE = 5
POLL_SECONDS = 0.05
MESSAGES_PER_MERGE = 500


class Lease:
    """Entering waits for the lease, and finishes what the last holder left undone.

    `check` is called before each try, and raises if there is no longer a model to wait for.
    """

    def __init__(self, client: Client, check: Callable[[], object]) -> None:
        self._client, self._check = client, check
        self._token = os.urandom(16).hex()
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        try:
            self._acquire()
            threading.Thread(target=self._renew, daemon=True).start()
            self.merge()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        with suppress(SpamnbError):  # The lease then runs out by itself.
            self.run(scripts.RELEASE)

    def run(self, script: str, *arguments: object) -> Any:
        """Run a fenced script. Raises TemporaryError if the lease has gone to another."""
        answer = self._client.run(script, self._token, *arguments)
        if answer is None:
            raise TemporaryError(
                f"the model {self._client.location} went to another trainer while this one "
                "was held up; nothing was changed"
            )
        return answer

    def merge(self) -> None:
        """Move the last commit's lessons into the ledger, in steps that keep nobody waiting."""
        cursor = b"0"
        while self._client.call("EXISTS", "pending"):
            cursor = self.run(scripts.MERGE, cursor, MESSAGES_PER_MERGE)

    def _acquire(self) -> None:
        deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_A_TRAINER
        while time.monotonic() < deadline:
            self._check()
            if self.run(scripts.ACQUIRE, LEASE_MILLISECONDS):
                return
            time.sleep(POLL_SECONDS)
        raise TemporaryError(f"the model {self._client.location} is busy; nothing was changed")

    def _renew(self) -> None:
        while not self._ended.wait(LEASE_MILLISECONDS / 1000 / RENEWALS_PER_LEASE):
            with suppress(SpamnbError):  # Redis may be back before the fit is done.
                self.run(scripts.RENEW, LEASE_MILLISECONDS)
