"""Kills a writer between any two of its steps, in either store."""

import itertools
import multiprocessing
import os
import signal
import sqlite3

from spamnb.store.redis.client import RedisClient


def is_killed_at(fatal_step, work):
    """Do `work` in a child, which dies before that statement or command. False if it got done."""

    def step(*_):
        if next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        # With no cache, half-done work reaches the file.
        database.execute("PRAGMA cache_size = 1")
        database.set_trace_callback(step)
        return database

    def work_until_killed():
        sqlite3.connect = traced
        RedisClient.run = lambda *arguments: step() or run(*arguments)
        work()

    steps, connect, run = itertools.count(), sqlite3.connect, RedisClient.run
    victim = multiprocessing.get_context("fork").Process(target=work_until_killed)
    victim.start()
    victim.join()
    assert victim.exitcode in (0, -signal.SIGKILL)
    return victim.exitcode != 0
