"""Makes the lessons of a stream of messages, on several cores where that pays."""

import os
import signal
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from spamnb.engine.lessons import make_lesson
from spamnb.settings import MIB, Settings
from spamnb.store.lesson import Label, Lesson

_BATCH_SIZE = MIB
_BATCH_MESSAGES = 100
# Fewer batches are done before workers would have made up for their start.
_BATCHES_FOR_WORKERS = 8
# joblib hands back a round's lessons together, so this bounds what waits in memory.
_BATCHES_PER_ROUND = 200
# One process reads the files, and it cannot feed more workers than this.
_USEFUL_JOBS = 8
# A pool does not notice that a worker was killed, and would wait for ever.
_BATCH_SECONDS = 900


class Example(NamedTuple):
    """A message, and what it is to teach."""

    source: str
    data: bytes
    label: Label
    account: str


class Taught(NamedTuple):
    source: str
    lesson: Lesson


def make_lessons(
    examples: Iterator[Example], settings: Settings, jobs: int | None
) -> Iterator[Taught]:
    """Each example's lesson, in order. With `jobs` None, only a long run starts workers."""
    batches = _batches(examples)
    enough = 2 if jobs else _BATCHES_FOR_WORKERS
    first = list(islice(batches, enough))
    alone = jobs == 1 or len(first) < enough
    batches = chain(first, batches)
    if alone:
        return chain.from_iterable(_teach(batch, settings) for batch in batches)
    return _teach_in_parallel(batches, settings, jobs or _USEFUL_JOBS)


def _teach_in_parallel(
    batches: Iterator[list[Example]], settings: Settings, jobs: int
) -> Iterator[Taught]:
    from joblib import Parallel, cpu_count, delayed

    jobs = min(jobs, cpu_count())
    tasks = (delayed(_teach)(batch, settings) for batch in batches)
    with Parallel(
        n_jobs=jobs,
        # These workers are forked. Loky's would each import everything anew.
        backend="multiprocessing",
        batch_size=1,
        timeout=_BATCH_SECONDS if jobs > 1 else None,
        initializer=_tie_to_parent,
    ) as parallel:
        while results := parallel(islice(tasks, _BATCHES_PER_ROUND)):
            yield from chain.from_iterable(results)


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


def _batches(examples: Iterator[Example]) -> Iterator[list[Example]]:
    batch: list[Example] = []
    size = 0
    for example in examples:
        batch.append(example)
        size += len(example.data)
        if size >= _BATCH_SIZE or len(batch) == _BATCH_MESSAGES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _teach(examples: list[Example], settings: Settings) -> list[Taught]:
    return [
        Taught(source, make_lesson(data, label, account, settings))
        for source, data, label, account in examples
    ]
