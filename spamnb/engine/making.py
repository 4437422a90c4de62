"""Makes the lessons of a stream of messages, on several cores where that pays."""

import os
import signal
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from spamnb.engine.lessons import Example, hasher_for, lessons_of
from spamnb.errors import TemporaryError
from spamnb.features.hashing import Hasher
from spamnb.settings import Settings, usable_cores
from spamnb.sources.batches import in_batches
from spamnb.store.lesson import Lesson

# Fewer batches are done before workers would have made up for their start.
_BATCHES_FOR_WORKERS = 8
_BATCHES_PER_WORKER = 3
# One process reads the files, and it cannot feed more workers than this.
_USEFUL_JOBS = 8


class Taught(NamedTuple):
    source: str
    lesson: Lesson


def make_lessons(
    examples: Iterator[Example], settings: Settings, jobs: int | None
) -> Iterator[Taught]:
    """Each example's lesson, in order. With `jobs` None, only a long run starts workers."""
    batches = in_batches(examples, lambda example: len(example.data))
    enough = 2 if jobs else _BATCHES_FOR_WORKERS
    first = list(islice(batches, enough))
    jobs = min(jobs or _USEFUL_JOBS, usable_cores())
    hasher = hasher_for(sum(map(len, first)))
    batches = chain(first, batches)
    if jobs == 1 or len(first) < enough:
        return chain.from_iterable(_teach(batch, settings, hasher) for batch in batches)
    return _teach_in_parallel(batches, settings, hasher, jobs)


def _teach_in_parallel(
    batches: Iterator[list[Example]], settings: Settings, hasher: Hasher, jobs: int
) -> Iterator[Taught]:
    # Not joblib's pools: each starts more interpreters, which takes a fifth of a usual run.
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    waiting: deque[Future[list[Taught]]] = deque()
    try:
        with ProcessPoolExecutor(jobs, get_context("fork"), _tie_to_parent) as pool:
            for batch in batches:
                waiting.append(pool.submit(_teach, batch, settings, hasher))
                if len(waiting) > _BATCHES_PER_WORKER * jobs:
                    yield from waiting.popleft().result()
            for future in waiting:
                yield from future.result()
    except BrokenExecutor:
        raise TemporaryError("a worker was killed, perhaps for lack of memory") from None


def _tie_to_parent() -> None:
    """Have a worker end with its parent, even a killed one, and print no traceback then."""
    from multiprocessing import parent_process
    from threading import Thread

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    Thread(target=end_with_parent, daemon=True).start()


def _teach(examples: list[Example], settings: Settings, hasher: Hasher) -> list[Taught]:
    sources = (example.source for example in examples)
    return list(map(Taught, sources, lessons_of(examples, settings, hasher)))
