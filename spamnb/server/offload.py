"""Runs heavy work in a forked child, so that it holds up no other session.

A thread would not do: the parsers hold the GIL. A child also shares a large message without a
copy, can be cut off, and takes no session with it if it crashes.
"""

import asyncio
import gc
import io
import os
import pickle
import signal
import socket
from collections.abc import Callable
from typing import NoReturn, TypeVar

WALL_SECONDS = 60
_CHUNK = 256 << 10

T = TypeVar("T")


class OffloadError(Exception):
    """The child could not start, crashed, or ran out of time."""


async def in_child(work: Callable[[], T], cpu_seconds: float) -> T:
    """Return `work()`, which must do no I/O and give something that can be pickled."""
    try:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                child = os.fork()
                if not child:
                    _work_and_exit(work, theirs, cpu_seconds)
            answer: T = pickle.loads(await _collect(child, ours))
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise OffloadError from error
    return answer


async def _collect(child: int, channel: socket.socket) -> bytes:
    loop, answer = asyncio.get_running_loop(), io.BytesIO()
    channel.setblocking(False)
    try:
        async with asyncio.timeout(WALL_SECONDS):
            while chunk := await loop.sock_recv(channel, _CHUNK):
                answer.write(chunk)
                await asyncio.sleep(0)
    finally:
        os.kill(child, signal.SIGKILL)
        loop.run_in_executor(None, os.waitpid, child, 0)
    return answer.getvalue()


def _work_and_exit(
    work: Callable[[], object], channel: socket.socket, cpu_seconds: float
) -> NoReturn:
    try:
        gc.disable()
        signal.set_wakeup_fd(-1)
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        # A socket that the worker closes must not stay open here.
        os.closerange(3, channel.fileno())
        os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        channel.sendall(pickle.dumps(work()))
    finally:
        os._exit(0)
