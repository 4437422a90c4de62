import asyncio
import os
import signal

import pytest

from spamnb.server.offload import OffloadError, in_child


def spin():
    while True:
        pass


def test_the_answer_comes_from_another_process():
    pid, text = asyncio.run(in_child(lambda: (os.getpid(), b"x" * 3_000_000), 60))
    assert pid != os.getpid()
    assert text == b"x" * 3_000_000


@pytest.mark.parametrize("work", [spin, lambda: 1 / 0, lambda: signal.raise_signal(signal.SIGKILL)])
def test_work_that_never_ends_or_crashes_is_an_error(work):
    with pytest.raises(OffloadError):
        asyncio.run(in_child(work, 0.05))
