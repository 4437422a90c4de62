"""What the kinds of stored data share: a name, a format with its steps, and how long to wait."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from spamnb.errors import ModelError, SpamnbError
from spamnb.regex import regex

SECONDS_TO_WAIT_FOR_A_COMMIT = 60
SECONDS_TO_WAIT_FOR_A_TRAINER = 900
# Mail is waiting, or the next look at the model is.
SECONDS_TO_WAIT_WHILE_SERVING = 1
# How the file of a news or table model starts.
CLASSIFIER_LINE = regex(rb"spamnb (news|table) model, format ([0-9]{1,9})\n")
# Where a SQLite file says whose it is.
APPLICATION_ID_AT = 68

_longest_wait = ContextVar("longest_wait", default=math.inf)


@contextmanager
def waiting_at_most(seconds: float) -> Iterator[None]:
    """Within it, a locked file or a silent Redis is a TemporaryError after this long."""
    earlier = _longest_wait.set(seconds)
    try:
        yield
    finally:
        _longest_wait.reset(earlier)


def allowed_wait(usual: float) -> float:
    return min(usual, _longest_wait.get())


class LastGood:
    """For one who holds a copy of stored data, and serves on with it while the store fails."""

    def __init__(self, grace: float = 0) -> None:
        """A store that is merely slow is no problem for `grace` seconds."""
        self.problem: str | None = None
        self._grace, self._last_success = grace, time.monotonic()

    def attempt(self, use: Callable[[], object]) -> bool:
        """Whether `use` of the store worked, with only a short wait. If not, `problem` says why."""
        began = time.monotonic()
        try:
            with waiting_at_most(SECONDS_TO_WAIT_WHILE_SERVING):
                use()
        except SpamnbError as error:
            waited = time.monotonic() - began >= SECONDS_TO_WAIT_WHILE_SERVING
            if not waited or began - self._last_success >= self._grace:
                self.problem = str(error)
            return False
        self.problem, self._last_success = None, time.monotonic()
        return True


class Step(NamedTuple):
    """From one format to the next, in each store. A released step never changes."""

    sql: tuple[str, ...] = ()
    lua: str = ""
    """It may use `call` and `token` of `redis.scripts.PRELUDE`."""


class Kind(NamedTuple):
    name: str
    """What messages call it, after "the"."""
    tag: str
    """It lies in the file MODEL.TAG, or under the keys spamnb:NAME:TAG:. The model has no tag."""
    application_id: bytes
    """Four bytes that mark its SQLite file."""
    steps: tuple[Step, ...]
    """They lead from nothing to the newest format, whose number is their count."""
    private: bool = False
    """Only those who may write it may read it."""

    def check_format(self, version: int, location: str) -> None:
        if version > len(self.steps):
            raise ModelError(
                f"the {self.name} {location} has format {version}, which is newer than "
                f"this spamnb reads ({len(self.steps)}): upgrade spamnb"
            )
