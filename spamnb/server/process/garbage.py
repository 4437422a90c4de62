"""Frees what finished sessions and replaced models leave behind.

Every connection leaves reference cycles in asyncio and aiosmtpd. They hold its TLS buffers and, if
it was broken off, its message. Python's collector counts objects and not bytes, so left alone it
would let those pile up far past `max_in_flight`.
"""

import asyncio
import ctypes
import gc
import time
from contextlib import suppress
from typing import NoReturn

from spamnb.server.session import MailService
from spamnb.server.streams import LINGER_SECONDS

OBJECTS_PER_COLLECTION = 5000
PAUSE_SECONDS = 0.25
# A collection visits every open session, so with thousands of them the pauses grow.
MOST_SHARE_OF_TIME = 0.02
SECONDS_BETWEEN_TRIMS = 5
# A collection costs as much as several messages, so less garbage than this waits for a while.
LITTLE_BYTES = 16 << 20
LONGEST_WAIT_SECONDS = 30

_MALLOC_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


async def collect_garbage(service: MailService) -> NoReturn:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    ended, trimmed = service.session_ended, time.monotonic()
    pause, is_clean, due = PAUSE_SECONDS, True, 0.0
    while True:
        # A connection may outlast its session, so one more collection follows the last.
        with suppress(TimeoutError):
            async with asyncio.timeout(None if is_clean else 2 * LINGER_SECONDS):
                await ended.wait()
        due = due or time.monotonic() + LONGEST_WAIT_SECONDS
        await asyncio.sleep(pause)
        is_clean, started = not ended.is_set(), time.thread_time()
        ended.clear()
        if not is_clean and service.garbage_bytes < LITTLE_BYTES and time.monotonic() < due:
            continue
        service.garbage_bytes = due = 0
        gc.collect()
        if is_clean or time.monotonic() - trimmed > SECONDS_BETWEEN_TRIMS:
            trimmed = time.monotonic()
            give_back_memory()
        pause = max(PAUSE_SECONDS, (time.thread_time() - started) / MOST_SHARE_OF_TIME)


def give_back_memory() -> None:
    """Once glibc has freed a block as large as a model, it keeps such blocks for itself.

    So without this, a process stays as large as it was at its peak of models and large mail.
    """
    if _MALLOC_TRIM:
        _MALLOC_TRIM(0)
