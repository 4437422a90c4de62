import itertools
import json
import os
import re
import resource
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from rig.redis_server import RedisServer
from rig.relay import Client, NextHop, serving
from rig.support import ROOT, SPAMNB, make_message, wait_for
from spamnb.learning.copy import copy_model
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.scoring.format import Model, to_sections
from spamnb.settings import Settings
from spamnb.store.handle import Store
from tests.history.mail import ANN, record
from tests.store.kills import is_killed_at
from tests.store.ledgers import commit, contents, lesson

KINDS = ["file", "redis"]


@pytest.fixture(scope="module")
def server():
    with RedisServer(password="hunter2") as running:
        yield running


@pytest.fixture
def place(tmp_path, server):
    """The location of a model that does not exist yet."""
    server.admin.flushall()
    url = f"redis://:hunter2@127.0.0.1:{server.port}"
    return lambda kind, name: str(tmp_path / name) if kind == "file" else f"{url}?name={name}"


def teach(location, numbers=range(25), swapped=False):
    settings = Settings(model=location)
    labels = {"ham": "spam", "spam": "ham"} if swapped else {"ham": "ham", "spam": "spam"}
    lessons = [
        make_lesson(make_message(kind, number), label, "ann", settings)
        for kind, label in labels.items()
        for number in numbers
    ]
    Learner(settings, create=True).apply(Changes(lessons, checkpoints={"ann": b"seen"}))
    return location


def furnish(location, rule=b"rule"):
    """Give a model site data and a history."""
    Store(location).site_data.restore({"part": rule})
    record(Settings(model=location, history_days=14), (make_message("ham", rule), ANN))
    return location


def beside(location):
    history = Store(location).history.dump()
    return Store(location).site_data.dump(), history and list(history.rows)


def held_in(location):
    return contents(Store(location).model)


@pytest.mark.parametrize("source_kind", KINDS)
@pytest.mark.parametrize("target_kind", KINDS)
def test_a_copy_is_exact_and_scores_the_same(spamnb, place, source_kind, target_kind):
    source, target = furnish(teach(place(source_kind, "a"))), place(target_kind, "b")
    before = held_in(source)
    done = spamnb("copy", source, target)
    assert done.stdout.startswith("Copied 25 ham and 25 spam from ")
    assert "hunter2" not in done.stdout + done.stderr
    assert held_in(target) == held_in(source) == before
    assert beside(target) == beside(source) and all(beside(target))
    assert before[1] == {"ann": b"seen"}
    message = make_message("spam", 99)
    results = [
        json.loads(spamnb("score", "--json", "--model", model, "-", stdin=message).stdout)
        for model in (source, target)
    ]
    assert results[0] == results[1]
    assert results[0]["model"] == "trained"


@pytest.mark.parametrize("kind", KINDS)
def test_lessons_are_replaced_only_by_force_and_never_merged(spamnb, place, kind):
    source, target = teach(place("file", "a")), teach(place(kind, "b"), range(30, 32))
    commit(Store(target).model, checkpoints={"bo": b"seen"})
    before = held_in(target)
    assert "--force" in spamnb("copy", source, target, code=2).stderr
    assert held_in(target) == before
    spamnb("copy", "--force", source, target)
    assert held_in(target) == held_in(source)


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_model_needs_no_force(spamnb, place, kind):
    source, target = teach(place("file", "a")), place(kind, "b")
    spamnb("init", "--model", target)
    spamnb("copy", source, target)
    assert held_in(target) == held_in(source)


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_source_makes_no_target(spamnb, place, kind):
    source, target = place(kind, "a"), place(kind, "b")
    assert "does not exist" in spamnb("copy", source, target, code=2).stderr
    assert not Store(source).model.exists()
    assert not Store(target).model.exists()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE lessons SET tokens = x'00' WHERE rowid = 40",
        "DELETE FROM lessons WHERE rowid > 20",
        "UPDATE sections SET data = substr(data, 1, 8) WHERE name = 'ratios'",
    ],
)
def test_a_damaged_source_leaves_the_target_alone(spamnb, place, damage):
    source, target = teach(place("file", "a")), teach(place("redis", "b"))
    before = held_in(target)
    with closing(sqlite3.connect(source)) as database, database:
        database.execute(damage)
    assert "damaged" in spamnb("copy", "--force", source, target, code=2).stderr
    assert held_in(target) == before


@pytest.mark.parametrize(
    ("kind", "addition", "name"),
    [
        ("file", "CREATE TABLE notes (text)", "notes.text"),
        ("file", "ALTER TABLE lessons ADD colour", "lessons.colour"),
        ("redis", "SET spamnb:a:notes text", "notes"),
    ],
)
def test_what_a_copy_does_not_know_is_named(spamnb, place, server, kind, addition, name):
    source, target = teach(place(kind, "a")), place("file", "b")
    if kind == "redis":
        server.admin.execute_command(*addition.split())
    else:
        with closing(sqlite3.connect(source)) as database:
            database.executescript(f"{addition}; ANALYZE")
    assert spamnb("copy", source, target, code=2).stderr.endswith(f"leave out: {name}\n")
    assert not Store(target).model.exists()


def test_a_file_of_another_kind_is_never_replaced(spamnb, place, tmp_path):
    source = teach(place("file", "a"))
    (tmp_path / "notes").write_text("Buy milk.\n")
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE lessons (pupil)")
    for target in (tmp_path / "notes", tmp_path / "other.db"):
        before = target.read_bytes()
        assert "not a spamnb model" in spamnb("copy", "--force", source, target, code=2).stderr
        assert target.read_bytes() == before
    assert "not a spamnb model" in spamnb("copy", source, tmp_path, code=2).stderr


def test_a_model_is_not_copied_onto_itself_under_any_name(spamnb, place, tmp_path, server):
    file, url = teach(place("file", "a")), teach(place("redis", "a"))
    (tmp_path / "link").symlink_to(file)
    socket = f"redis+unix://:hunter2@{server.socket}?name=a"
    for names in ((file, file), (file, tmp_path / "link"), (url, url), (url, socket)):
        assert "the same model" in spamnb("copy", "--force", *names, code=2).stderr


def test_sign_in_keys_stay_behind(spamnb, place, server):
    source = teach(place("redis", "a"))
    server.admin.set("spamnb:a:keys:format", 1)
    spamnb("copy", source, place("redis", "b"))
    assert server.admin.keys("*:keys:*") == [b"spamnb:a:keys:format"]


def test_a_copy_in_redis_is_another_model(spamnb, place):
    source, target = teach(place("redis", "a")), place("redis", "b")
    spamnb("copy", source, target)
    spamnb("copy", "--force", target, source)


def test_mistakes_show_no_password_and_make_no_file(spamnb, place, tmp_path):
    source, url = teach(place("file", "a")), place("redis", "b")
    for targets in ([url, url], [url.replace("//", "/")], [url.replace("2@", "2x@")], [""]):
        done = spamnb("copy", source, *targets, code=2, cwd=tmp_path)
        assert "hunter2" not in done.stderr
        assert done.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == [Path(source)]


@pytest.mark.parametrize(
    "url", ["redis://ann:two hunter2@127.0.0.1:1", "redis://127.0.0.1:1?password=two hunter2"]
)
def test_a_misplaced_url_shows_no_part_of_its_password(spamnb, url):
    complaint = spamnb("status", url, code=2).stderr
    assert "redis://" in complaint
    assert "hunter2" not in complaint


def test_a_redis_that_is_down_means_try_again(spamnb, place):
    file = teach(place("file", "a"))
    with RedisServer() as gone:
        gone.kill()
        spamnb("copy", file, gone.url, code=75)
        spamnb("copy", "--force", gone.url, file, code=75)
    assert len(held_in(file)[0]) == 50


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_in_use_is_copied_from_one_instant(place, kind):
    def teach_up_to(count, lessons):
        commit(store, put=lessons, sections=to_sections(Model(lessons=count)))

    source = place(kind, "a")
    store, target = Store(source).model, place("file", "b")
    store.create()
    teach_up_to(count := 3000, list(map(lesson, range(count))))
    with ThreadPoolExecutor() as thread:
        copying = thread.submit(copy_model, source, target, force=False)
        while not copying.done():
            teach_up_to(count := count + 1, [lesson(count)])
    assert len(held_in(target)[0]) == copying.result().model.lessons >= 3000


@pytest.mark.parametrize("kind", KINDS)
def test_a_running_relay_takes_up_a_restored_model(spamnb, place, kind):
    def flag_given():
        assert client.send(make_message("spam", 99)).startswith(b"250")
        return hop.messages[-1].partition(b"X-Spam-Flag: ")[2].split()[0]

    backup, live = teach(place("file", "backup")), teach(place(kind, "live"), swapped=True)
    with ExitStack() as stack:
        hop = NextHop()
        stack.callback(hop.stop)
        relay = stack.enter_context(serving("--model", live, "--forward", hop.address))
        client = stack.enter_context(closing(Client(relay.port)))
        assert flag_given() == b"NO"
        spamnb("copy", "--force", backup, live)
        wait_for(lambda: flag_given() == b"YES")
        assert "hunter2" not in relay.log


@pytest.mark.parametrize("kind", KINDS)
def test_site_data_and_history_are_replaced_only_when_that_is_meant(spamnb, place, kind):
    bare, source = teach(place("file", "bare")), furnish(teach(place("file", "a")))
    target = place(kind, "b")
    Store(target).model.create()
    before = beside(furnish(target, b"other"))
    assert "its own site data and history" in spamnb("copy", source, target, code=2).stderr
    spamnb("copy", "--model-only", source, target)
    assert "keeps its site data" in spamnb("copy", "--force", bare, target).stdout
    assert (held_in(target), beside(target)) == (held_in(bare), before)
    spamnb("copy", "--force", source, target)
    assert beside(target) == beside(source) != before


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("target_exists", [False, True])
def test_a_copy_killed_at_any_step_leaves_the_old_model_or_the_new(
    place, server, tmp_path, kind, target_exists
):
    source, target = teach(place("file", "a"), range(2)), place(kind, "b")
    old = held_in(teach(target, range(30, 33))) if target_exists else None
    outcomes = []
    for fatal_step in itertools.count(step=4 if kind == "file" else 1):
        killed = is_killed_at(fatal_step, lambda: copy_model(source, target, force=True))
        server.admin.delete("spamnb:b:lease")
        found = held_in(target) if Store(target).model.exists() else None
        outcomes.append([old, held_in(source)].index(found))
        if not killed:
            break
    assert outcomes == sorted(outcomes) and outcomes[-1] == 1 and outcomes.count(0) > 5
    assert list(tmp_path.glob(".*")) == []


def test_a_copy_that_finds_no_room_leaves_no_model(spamnb, place, server, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (140_000, 140_000))

    source = teach(place("file", "a"), range(200))
    spamnb("copy", source, place("file", "b"), code=75, preexec_fn=limit)
    assert list(tmp_path.iterdir()) == [Path(source)]
    server.admin.config_set("maxmemory", 1)
    try:
        spamnb("copy", source, place("redis", "b"), code=75)
    finally:
        server.admin.config_set("maxmemory", 0)
    assert server.key_names() == []


@pytest.mark.parametrize("keep", [0.1, 0.5])
def test_a_restore_replaces_a_file_that_is_cut_short(spamnb, place, keep):
    backup, live = teach(place("file", "backup")), teach(place("file", "live"), range(30, 60))
    os.chmod(live, 0o640)
    os.truncate(live, int(os.path.getsize(live) * keep))
    assert "--force" in spamnb("copy", backup, live, code=2).stderr
    spamnb("copy", "--force", backup, live)
    assert (held_in(live), os.stat(live).st_mode & 0o777) == (held_in(backup), 0o640)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_owner_and_mode_are_kept(spamnb, place, tmp_path):
    def access(pattern):
        found = [path.stat() for path in tmp_path.glob(pattern)]
        return len(found), {(each.st_uid, each.st_gid, each.st_mode & 0o777) for each in found}

    source, live = furnish(teach(place("file", "a"))), teach(place("file", "live"))
    for path, owner, mode in ((source, 4242, 0o660), (live, 4343, 0o600)):
        os.chown(path, owner, owner)
        os.chmod(path, mode)
    (tmp_path / "service").mkdir(0o700)
    os.chown(tmp_path / "service", 4444, 4444)
    for target in ("new", "live", "service/model"):
        spamnb("copy", "--force", source, tmp_path / target)
    assert access("new*") == (3, {(4242, 4242, 0o660)})
    assert access("live*") == (3, {(4343, 4343, 0o600)})
    assert access("service/*") == (3, {(4444, 4444, 0o600)})


@pytest.mark.parametrize("kind", KINDS)
def test_the_manuals_backup_restore_and_rollback(place, tmp_path, kind):
    def run(comment):
        script = re.search(f"spamnb copy .*# {comment}", (ROOT / "docs/model.md").read_text())[0]
        script = script.replace("/var/backups", str(tmp_path)).replace("-Mon.", "-$(date +%a).")
        script = script.replace("/var/lib/spamnb/model.db", f"'{live}'")
        path = f"{Path(SPAMNB).parent}:{os.environ['PATH']}"
        subprocess.run(["sh", "-ec", script], env=os.environ | {"PATH": path}, check=True)

    live = furnish(teach(place(kind, "live")))
    run("back up")
    good = held_in(teach(live, range(30, 33))), beside(live)
    run("back up")
    furnish(teach(live, swapped=True), b"newer")
    newer = beside(live)
    run("keep today's rules")
    assert (held_in(live), beside(live)) == (good[0], newer)
    run("restore")
    assert (held_in(live), beside(live)) == good


def test_a_folder_that_is_missing_does_not_become_a_file(spamnb, tmp_path):
    spamnb("train", "--ham", "-", "--model", tmp_path / "m", stdin=make_message("ham", 1))
    assert "name a file" in spamnb("copy", tmp_path / "m", f"{tmp_path}/backups/", code=2).stderr
    assert not (tmp_path / "backups").exists()
