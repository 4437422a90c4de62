"""What is erased leaves Redis's files too, or the command says that it has not."""

import pytest

from rig.redis_server import RedisServer
from rig.support import make_message
from spamnb.errors import ModelError, TemporaryError
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.settings import Settings
from spamnb.store.redis.client import RedisClient
from spamnb.users import erase_user, show_user

ADA = "ada@example.org"
LEGIBLE = ("--rdbcompression", "no")


def taught(server):
    settings = Settings(model=server.url)
    lesson = make_lesson(make_message("ham", 1), "ham", ADA, settings)
    Learner(settings, create=True).apply(Changes([lesson]))
    return settings


def files_with_ada(server):
    files = (path for path in server.folder.rglob("*") if path.is_file())
    return [path.name for path in files if ADA.encode() in path.read_bytes()]


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("log", ["yes", "no"])
def test_no_file_holds_an_erased_user(log, restarted):
    with RedisServer(*LEGIBLE, "--appendonly", log) as server:
        settings = taught(server)
        server.admin.save()
        if restarted:
            server.kill()
            server.start()
        assert "dump.rdb" in files_with_ada(server)
        assert erase_user(ADA, settings).remains is None
        assert files_with_ada(server) == []


@pytest.mark.parametrize("denied", ["BGSAVE", "BGREWRITEAOF", "INFO"])
@pytest.mark.parametrize("command", [("user", "erase"), ("forget", "--account")])
def test_a_user_who_may_not_rewrite_the_files_is_told(spamnb, command, denied):
    with RedisServer(*LEGIBLE, "--appendonly", "yes") as server:
        taught(server)
        server.admin.save()
        server.admin.execute_command(
            "ACL", "SETUSER", "ann", "on", ">x", "~*", "+@all", f"-{denied}"
        )
        done = spamnb(*command, ADA, "--model", server.url.replace("//", "//ann:x@", 1))
        assert files_with_ada(server)
        assert f"erased data, since this Redis user may not run {denied};" in done.stderr


def test_a_dump_that_cannot_be_written_is_no_success():
    with RedisServer() as server:
        settings = taught(server)
        (server.folder / "dump.rdb").mkdir()
        with pytest.raises(TemporaryError, match="still hold erased data, since BGSAVE failed"):
            erase_user(ADA, settings)


def test_redis_6_is_read_but_not_changed(monkeypatch):
    with RedisServer() as server:
        settings = taught(server)
        monkeypatch.setattr(RedisClient, "info", lambda *_: {"redis_version": "6.2.6"})
        with pytest.raises(ModelError, match=r"Redis 6\.2\.6.*upgrade to Redis 7"):
            erase_user(ADA, settings)
        assert show_user(ADA, settings).lessons == {"ham": 1}
