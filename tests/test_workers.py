import os
import select
import signal

import psutil
import pytest

from spamnb.errors import TemporaryError
from spamnb.workers import BATCHES_FOR_WORKERS, map_batches, map_in_workers


@pytest.mark.parametrize(
    ("batches", "asked", "cores", "workers"),
    [
        (BATCHES_FOR_WORKERS, None, 2, 0),
        (BATCHES_FOR_WORKERS + 1, None, 2, 2),
        (20, None, 1, 0),
        (20, 1, 2, 0),
        (20, 3, 2, 2),
        (3, 2, 4, 2),
        (1, 2, 2, 0),
    ],
)
def test_workers_start_only_where_they_pay(monkeypatch, batches, asked, cores, workers):
    monkeypatch.setattr("spamnb.workers.usable_cores", lambda: cores)
    numbers, waits = iter(range(batches)), []
    done = list(map_batches(lambda n: (n, os.getpid()), numbers, asked, lambda: waits.append(1)))
    assert len(waits) == bool(workers)
    assert [number for number, _ in done] == list(range(batches))
    assert done[0][1] == os.getpid()
    assert len({process for _, process in done}) == 1 + workers


@pytest.mark.parametrize("count", [0, 1, 3, 50])
def test_outcomes_keep_the_order_of_the_jobs(count):
    assert list(map_in_workers(str, range(count), 3)) == list(map(str, range(count)))


def test_an_error_in_a_worker_is_raised_in_the_parent():
    with pytest.raises(ValueError, match="two"):
        list(map_in_workers(int, ["1", "two", "3"], 2))


def test_a_worker_that_dies_half_way_through_its_answer_is_noticed():
    def answer_at_length(_):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(1)
        return bytes(8 << 20)

    def jobs():
        before = set(psutil.Process().children())
        yield "the only one"
        # Nobody reads the answer until the worker is dead.
        (worker,) = before - others
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)

    others = set(psutil.Process().children())
    with pytest.raises(TemporaryError, match="killed"):
        list(map_in_workers(answer_at_length, jobs(), 1))


def test_workers_ignore_ctrl_c_and_end_when_the_caller_stops():
    def interrupted(_):
        os.kill(os.getpid(), signal.SIGINT)
        return os.getpid()

    outcomes = map_in_workers(interrupted, range(100), 2)
    workers = {next(outcomes) for _ in range(4)}
    outcomes.close()
    assert len(workers) == 2
    assert not any(map(psutil.pid_exists, workers))


def test_a_slow_job_does_not_keep_the_other_worker_waiting():
    reading, writing = os.pipe()

    def first_waits_for_last(number):
        if number == 0:
            return bool(select.select([reading], [], [], 20)[0])
        return number < 9 or bool(os.write(writing, b"done"))

    assert all(map_in_workers(first_waits_for_last, range(10), 2))
    os.close(reading)
    os.close(writing)
