"""A real full file system: a small tmpfs, in a mount namespace of its own."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from rig.support import SPAMNB, make_message, need_program
from spamnb.history.search import History, Query
from spamnb.settings import Settings
from tests.history.mail import BO, record, train

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def inside(tmp_path):
    """The disk's path, and the process in whose namespace it is mounted."""
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=2m,nr_inodes=30 none "$0" && echo && cat'
    command = [need_program("unshare"), "--mount", "sh", "-c", script, disk]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield disk, holder.pid


@pytest.mark.parametrize("lacking", ["blocks", "files"])
@pytest.mark.parametrize("has_log", [False, True])
def test_all_can_be_read_and_backed_up(spamnb, tmp_path, inside, lacking, has_log):
    disk, holder = inside
    settings = Settings(model=str(tmp_path / "m"), history_days=14)
    train(settings)
    spamnb("rule", "block", "example.com", "--model", settings.model)
    record(settings, (make_message("spam", 100), BO))
    from_outside = Path(f"/proc/{holder}/root{disk}")
    with closing(sqlite3.connect(f"{settings.model}.history")) as reader:
        if has_log:  # While it is open, the next entry stays in the log alone.
            reader.execute("SELECT * FROM entries").fetchall()
        entries = record(settings, (make_message("ham", 100), BO))
        for ending in ("", ".site", ".history", *[".history-wal"] * has_log):
            shutil.copy(settings.model + ending, from_outside)
    with suppress(OSError):
        for number in count():
            (from_outside / str(number)).write_bytes(bytes(2 << 20) * (lacking == "blocks"))

    def run(*words, code=0):
        command = ["nsenter", f"--mount=/proc/{holder}/ns/mnt", SPAMNB, *words]
        variables = os.environ | {"SPAMNB_MODEL": str(disk / "m"), "SPAMNB_HISTORY_DAYS": "14"}
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    assert "disk is full" in run("rule", "block", "example.net", code=75)
    assert run("history").count(BO) == 2
    assert "disk" not in run("report").replace(str(disk), "")
    run("copy", disk / "m", tmp_path / "backup")
    backup = Settings(model=str(tmp_path / "backup"), history_days=14)
    assert list(History(backup).search(Query())) == entries
