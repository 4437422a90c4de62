"""TELL: a spamd client teaches the model a message, or has it forgotten.

That is done in a process of its own, since training would stall a worker's mail.
"""

import asyncio
import multiprocessing
import os
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from os import EX_DATAERR, EX_TEMPFAIL, EX_UNAVAILABLE

from spamnb.errors import SpamnbError, TemporaryError, trace_of
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import fingerprint_of, make_lesson
from spamnb.offload import OffloadError
from spamnb.policy.own_mail import OwnMail
from spamnb.server.counters import Outcome
from spamnb.server.judging import record
from spamnb.server.log import log
from spamnb.server.session import ClientSession
from spamnb.server.spamd.wire import Refusal, Request
from spamnb.settings import Settings
from spamnb.store.lesson import NO_ACCOUNT, Label

IDLE_SECONDS = 30  # Then the process ends, and gives back the memory that training took.


class LearnerProcess:
    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._idle_timer: asyncio.TimerHandle | None = None

    async def apply(self, changes: Changes, settings: Settings) -> str | None:
        """Returns "done", "held", or None for no change.

        Raises SpamnbError, OSError or BrokenExecutor.
        """
        loop = asyncio.get_running_loop()
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = loop.call_later(IDLE_SECONDS, self._dismiss)
        try:
            return await loop.run_in_executor(self._started(), _learn, changes, settings)
        except BrokenExecutor:
            # The process was killed, perhaps while idle. To learn a lesson twice does no harm.
            self._dismiss()
            return await loop.run_in_executor(self._started(), _learn, changes, settings)

    def _started(self) -> ProcessPoolExecutor:
        if not self._pool:
            # It must import nothing from the current folder, nor complain of a worker's exit.
            os.environ.update(PYTHONSAFEPATH="1", PYTHONWARNINGS="ignore:resource_tracker")
            # SQLite's locks do not survive a fork.
            spawn = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(1, spawn, _end_with_parent)
        return self._pool

    def _dismiss(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False)  # What it was given, it still finishes.
        self._pool = None


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _learn(changes: Changes, settings: Settings) -> str | None:
    try:
        outcome = Learner(settings).apply(changes)
    except (SpamnbError, OSError):
        raise
    except Exception as error:
        # Its traceback would not reach the worker.
        raise TemporaryError(f"internal error: {trace_of(error)}") from None
    if outcome.held.total():
        return "held"
    return "done" if outcome.learned + outcome.relabelled or outcome.forgotten else None


_LEARNER = LearnerProcess()


async def tell(session: ClientSession, request: Request, message: bytes) -> bool:
    """Whether the model changed. Raises Refusal."""
    session.stop_clock()
    settings = session.settings
    if not settings.allow_tell:
        raise Refusal("TELL is off: set allow_tell", EX_UNAVAILABLE)
    if not request.learn and not request.forget:
        raise Refusal("TELL can only set or remove local", EX_UNAVAILABLE)
    if not message or message.isspace():
        raise Refusal("the message is empty", EX_DATAERR)
    # The client's `User:` is the envelope's one recipient.
    users = session.envelope.recipients
    account = users[0] if users else NO_ACCOUNT
    if await asyncio.to_thread(OwnMail(settings).__contains__, message):
        return False
    read = partial(_changes, message, request.learn, account, settings)
    try:
        changes = await session.offload(read, len(message))
        change = await _LEARNER.apply(changes, settings)
    except OffloadError:
        raise Refusal("reading the message took too long or failed", EX_TEMPFAIL) from None
    except (SpamnbError, OSError, BrokenExecutor) as error:
        log(f"error: TELL cannot change the model: {error}", kind="TELL failed")
        raise Refusal("the model cannot be changed now; see the log", EX_TEMPFAIL) from None
    reply = f"TELL {request.learn or 'forget'}: {change or 'no change'}"
    record(session, message, None, Outcome.ACCEPTED, reply)
    return bool(change)


def _changes(message: bytes, label: Label | None, account: str, settings: Settings) -> Changes:
    if label:
        return Changes(learn=[make_lesson(message, label, account, settings)])
    forget = [fingerprint_of(message, settings)]
    return Changes(forget=forget, forget_account=account or None)
