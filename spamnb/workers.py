"""Maps a function over a stream, in order, in forked processes.

Each worker has a pipe of its own, so its death reads as the pipe's end. The standard pools share
one pipe, and wait for ever if a worker dies while writing; joblib's start more interpreters.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar, cast

from spamnb.cores import usable_cores
from spamnb.errors import TemporaryError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

# Fewer batches of mail are done before workers would have made up for their start.
BATCHES_FOR_WORKERS = 4
# One process reads the files, and it cannot feed more workers than this.
USEFUL_WORKERS = 8

Job = TypeVar("Job")
Done = TypeVar("Done")


def map_batches(
    work: Callable[[Job], Done],
    batches: Iterator[Job],
    workers: int | None = None,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[Done]:
    """On all cores if there are many batches, or on as many as `workers` asks for.

    The first is always done in this process, so that the workers start warm.
    """
    yield from map(work, islice(batches, 1))
    enough = 1 if workers else BATCHES_FOR_WORKERS
    ahead = list(islice(batches, enough))
    workers = min(workers or USEFUL_WORKERS, usable_cores()) if len(ahead) == enough else 1
    rest = chain(ahead, batches)
    yield from map(work, rest) if workers == 1 else map_in_workers(work, rest, workers, meanwhile)


def map_in_workers(
    work: Callable[[Job], Done],
    jobs: Iterable[Job],
    workers: int,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[Done]:
    """`meanwhile` is called while the workers are at their last jobs."""
    from multiprocessing.connection import wait

    with ExitStack() as stack:
        idle = _start(work, workers, stack)
        busy: dict[Connection, list[Done]] = {}
        # A place for each job's outcome. A worker that is done never waits for a slower one.
        places: deque[list[Done]] = deque()
        for job in jobs:
            for pipe in () if idle else cast("list[Connection]", wait(busy)):
                busy.pop(pipe).append(_receive(pipe))
                idle.append(pipe)
            with _noticing_death():
                idle[-1].send(job)
            places.append(busy.setdefault(idle.pop(), []))
            while places[0]:
                yield from places.popleft()
        if meanwhile:
            meanwhile()
        for pipe, place in busy.items():
            place.append(_receive(pipe))
        yield from chain.from_iterable(places)


def _start(work: Callable[[Any], Any], workers: int, stack: ExitStack) -> "list[Connection]":
    import signal
    from multiprocessing.connection import Pipe

    from spamnb.children import fork

    pipes: list[Connection] = []
    for _ in range(workers):
        ours, theirs = Pipe()
        pipes.append(stack.enter_context(ours))
        with theirs:
            # Ctrl-C is for the parent alone.
            worker = fork(partial(_serve, work, theirs, pipes), {signal.SIGINT})
        stack.callback(os.waitpid, worker, 0)
        stack.callback(os.kill, worker, signal.SIGKILL)
    return pipes


def _serve(
    work: Callable[[Any], Any], pipe: "Connection", parents_ends: "list[Connection]"
) -> None:
    # Else the pipe would outlive a killed parent, and so would this worker.
    for end in parents_ends:
        end.close()
    with suppress(EOFError, OSError):
        while True:
            job = pipe.recv()
            try:
                outcome = work(job)
            except Exception as error:
                outcome = error
            pipe.send(outcome)


def _receive(pipe: "Connection") -> Any:
    with _noticing_death():
        outcome = pipe.recv()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


@contextmanager
def _noticing_death() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise TemporaryError("a worker was killed, perhaps for lack of memory") from None
