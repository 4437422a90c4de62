"""What the release with format 1 wrote, in either store."""

import itertools
import json
import multiprocessing
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rig.support import make_message
from spamnb.errors import ModelError
from spamnb.learning.copy import copy_model
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.status import report_on
from spamnb.settings import Settings
from spamnb.store.handle import Store
from tests.store.kills import is_killed_at
from tests.store.ledgers import commit, contents, lesson
from tests.store.saved import FIXTURES, make_mailboxes, put_in_file, put_in_redis

FORK = multiprocessing.get_context("fork")


@pytest.fixture(params=["sqlite", "redis"])
def old_model(request, tmp_path):
    """Puts the model in place, as often as it is called."""
    if request.param == "sqlite":
        return lambda: put_in_file("site-1", tmp_path)
    server = request.getfixturevalue("server")
    return lambda: server.admin.flushall() and put_in_redis("site-1", server)


def format_at(location):
    with Store(location).model.reading() as view:
        return view.format


def test_it_opens_whole_and_reading_leaves_its_format(spamnb, old_model):
    model = old_model()
    status = json.loads(spamnb("status", "--json", "--model", model).stdout)
    assert (status["ham"], status["spam"], status["ready"]) == (22, 22, True)
    assert status["accounts"] == {name: {"ham": 12, "spam": 12} for name in ("annabel", "boris")}
    spamnb("score", "--check", "--model", model, "-", stdin=make_message("spam", 99), code=1)
    with Store(model).model.writing():
        pass
    assert format_at(model) == 1


def test_the_first_commit_upgrades_it_and_loses_nothing(old_model):
    store = Store(old_model()).model
    lessons, checkpoints, sections = contents(store)
    new = lesson(1, "ann")._replace(deliberate=False, received=5.0, held=True, facts=b"")
    commit(store, delete=[lessons[0].key], put=[new])
    assert contents(store) == (sorted([new, *lessons[1:]]), checkpoints, sections)
    assert format_at(store.location) == 3


def test_its_mail_is_not_taught_twice(spamnb, old_model, tmp_path):
    model = old_model()
    before = [(each.key, each.label, each.time) for each in contents(Store(model).model)[0]]
    spamnb("train", "--mailbox", make_mailboxes(tmp_path / "mail"), "--model", model)
    assert [(each.key, each.label, each.time) for each in contents(Store(model).model)[0]] == before


def test_an_upgrade_that_is_killed_at_any_step_leaves_it_usable(old_model, request):
    def upgrade():
        commit(Store(model).model, checkpoints={"carl": b"seen"})

    formats = set()
    for fatal_step in itertools.count():
        model = old_model()
        before = contents(Store(model).model)[0]
        killed = is_killed_at(fatal_step, upgrade)
        if "://" in model:
            request.getfixturevalue("server").admin.delete("spamnb:default:lease")
        lessons, checkpoints, _ = contents(Store(model).model)
        assert lessons == before
        assert format_at(model) == (3 if "carl" in checkpoints else 1)
        formats.add(format_at(model))
        if not killed:
            break
    assert formats == {1, 3} and fatal_step > 5


def test_a_copy_keeps_the_format_so_that_the_old_release_can_read_it(old_model, tmp_path, server):
    model, backup = old_model(), str(tmp_path / "backup.db")
    before, records = contents(Store(model).model), server.admin.hgetall("spamnb:default:lessons")
    copy_model(model, backup, force=False)
    commit(Store(model).model, put=[lesson(1)])
    copy_model(backup, model, force=True)
    assert (format_at(backup), format_at(model), contents(Store(model).model)) == (1, 1, before)
    assert server.admin.hgetall("spamnb:default:lessons") == records
    with closing(sqlite3.connect(backup)) as database:
        assert len(database.execute("SELECT * FROM lessons").fetchone()) == 6


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_an_account_that_may_not_write_reads_it():
    def read():
        os.chroot(FIXTURES)
        os.setuid(65534)
        assert report_on(Settings(model="/site-1.db")).model.ham == 22
        with pytest.raises(ModelError, match="no permission to write"):
            commit(Store("/site-1.db").model)

    reader = FORK.Process(target=read)
    reader.start()
    reader.join()
    assert reader.exitcode == 0


def test_forgetting_an_account_clears_what_the_old_release_left_of_it(tmp_path):
    model = Path(put_in_file("site-1", tmp_path))
    with closing(sqlite3.connect(model)) as database:
        database.executescript(
            """PRAGMA secure_delete = OFF;
            INSERT INTO bookmarks VALUES ('cornelia', 'cornelia'), ('z', 'z');
            DELETE FROM bookmarks WHERE account = 'cornelia'"""
        )
    for name in ("cornelia", "annabel"):
        assert name.encode() in model.read_bytes()
        Learner(Settings(model=str(model))).apply(Changes(forget_account=name))
        assert name.encode() not in model.read_bytes()
    assert b"boris" in model.read_bytes()
    assert list(tmp_path.iterdir()) == [model]


def test_forgetting_an_account_clears_it_from_the_files_of_redis(server):
    def on_disk():
        return b"".join(path.read_bytes() for path in server.folder.rglob("*.[ar][od][fb]"))

    server.admin.config_set("rdbcompression", "no")
    model = put_in_redis("site-1", server)
    server.admin.save()
    assert b"annabel" in on_disk()
    Learner(Settings(model=model)).apply(Changes(forget_account="annabel"))
    assert b"annabel" not in on_disk() and b"boris" in on_disk()
