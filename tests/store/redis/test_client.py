"""Sockets, TLS, passwords and access rules."""

import re
import traceback
from urllib.parse import quote

import pytest
import trustme

from rig.redis_server import RedisServer
from rig.support import ROOT, free_port, wait_for
from spamnb.errors import ModelError, SpamnbError, TemporaryError
from spamnb.store.handle import Store
from spamnb.store.history import Row
from tests.store.ledgers import commit, contents, lesson

PASSWORD = "hunter2/+@:#?&%ö"
ESCAPED = quote(PASSWORD, safe="+")


def assert_works(url):
    store = Store(url).model
    store.create()
    commit(store, clear=True, put=[lesson(1)], checkpoints={"ann": b""}, sections={"about": b"fit"})
    commit(store, delete=[lesson(1).key], put=[lesson(2)])
    assert contents(store) == ([lesson(2)], {}, {"about": b"fit"})
    assert store.size() > 0
    assert "hunter2" not in store.location


def assert_fails(url, kind, cause):
    with pytest.raises(SpamnbError, match=cause) as raised:
        Store(url).model.create()
    assert isinstance(raised.value, kind)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value, limit=0))


def test_each_way_to_give_a_password(tmp_path):
    (tmp_path / "secret").write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")
    with RedisServer(password=PASSWORD) as server:
        host = f"127.0.0.1:{server.port}"
        for url in (
            f"redis://:{ESCAPED}@{host}",
            f"redis://{ESCAPED}@{host}/",
            f"redis://default:{ESCAPED}@{host}/2",
            f"redis://{host}?password={ESCAPED}",
            f"redis://{host}?password_file={tmp_path}/secret",
            f"redis+unix://:{ESCAPED}@{server.socket}",
            f"redis+unix://{server.socket}?db=3&username=default&password={ESCAPED}",
        ):
            assert_works(url)
        for url in (server.url, f"redis://:hunter2@{host}", f"redis://ann:{ESCAPED}@{host}"):
            assert_fails(url, ModelError, "another user name or password")


def test_a_server_that_quotes_the_password_back():
    with RedisServer("--rename-command", "AUTH", "") as server:
        url = f"{server.url}?password={'hunter2' * 30}"
        assert_fails(url, ModelError, "lacks a command")


def test_a_database_that_is_not_there(server):
    assert_fails(f"redis://127.0.0.1:{server.port}/99", ModelError, "no database of that number")


def test_a_socket_that_is_not_there(tmp_path):
    assert_fails(f"redis+unix://:hunter2@{tmp_path}/none", TemporaryError, "out of reach")


def test_tls_checks_the_server_and_shows_a_client_certificate(tmp_path):
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "both.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    options = ["--port", 0, "--tls-port", "{port}", "--tls-ca-cert-file", ca]
    with RedisServer(*options, "--tls-cert-file", pem, "--tls-key-file", pem) as server:
        url = f"rediss://127.0.0.1:{server.port}?ssl_certfile={pem}&ssl_keyfile={pem}"
        assert_works(f"{url}&ssl_ca_certs={ca}")
        assert_fails(url, TemporaryError, "certificate verify failed")
        misnamed = url.replace("127.0.0.1", "localhost")
        assert_fails(f"{misnamed}&ssl_ca_certs={ca}", TemporaryError, "mismatch")
        assert_fails(server.url, TemporaryError, "out of reach")


def test_the_access_rules_of_the_manual_are_enough(server):
    urls = {}
    manual = (ROOT / "docs/redis.md").read_text()
    for user, rules in re.findall(r"(?m)^user (spamnb\S*) (.*)", manual):
        server.admin.execute_command("ACL", "SETUSER", user, *rules.split(), ">hunter2")
        urls[user] = f"redis://{user}:hunter2@127.0.0.1:{server.port}/1"
    assert_works(urls["spamnb"])
    reader = Store(urls["spamnb-reader"]).model
    assert reader.sections(["about"]) == {"about": b"fit"}
    assert contents(reader)[0] == [lesson(2)]
    assert reader.size() > 0
    site, history = Store(urls["spamnb-reader"]).site_data, Store(urls["spamnb-reader"]).history
    site.restore({"part": b"rule"})
    history.write([Row(1, b"entry", b"", (b"",) * 5)])
    assert (site.dump(), list(history.find({}))) == ({"part": b"rule"}, [(1, b"entry")])
    history.count_dropped(1, history.shrink(0))
    history.expire(2)
    assert (history.dump(), history.dropped()) == (None, {})
    rewrites = server.admin.info()["aof_rewrites"]
    Store(urls["spamnb"]).model.scrub()
    assert server.admin.info()["aof_rewrites"] == rewrites + 1
    with pytest.raises(ModelError, match="forbids this user"):
        commit(reader, clear=True)


@pytest.mark.parametrize("command", ["rename", "unlink", "sadd", "hset", "set"])
def test_a_forbidden_command_cannot_leave_half_a_commit(server, store, command):
    commit(store, put=[lesson(1)], sections={"about": b"old"})
    server.admin.execute_command("ACL", "SETUSER", "ann", "on", ">x", "~*", "+@all", f"-{command}")
    limited = Store(f"{server.url}?username=ann&password=x").model
    with pytest.raises(ModelError, match="forbids this user"):
        commit(limited, clear=True, put=[lesson(2)], sections={"about": b"new"})
    assert contents(store) == ([lesson(1)], {}, {"about": b"old"})


@pytest.mark.parametrize(
    "word", ["cluster", "ACL", "WRONGPASS", "WRONGTYPE", "DB index", "unknown command", "MISCONF"]
)
def test_no_word_in_an_address_hides_an_outage(tmp_path, word):
    assert_fails(f"redis+unix:///missing/{quote(word)}", TemporaryError, "out of reach")


def test_no_word_in_a_key_hides_a_refusal(server):
    server.admin.execute_command("ACL", "SETUSER", "WRONGPASS", "on", ">x", "~other", "+@all")
    assert_fails(f"{server.url}?username=WRONGPASS&password=x&name=cluster", ModelError, "forbids")


def test_a_cluster_is_named():
    with RedisServer("--cluster-enabled", "yes", "--cluster-port", free_port()) as server:
        assert_fails(server.url, ModelError, "cannot use Redis Cluster")
        assert_fails(server.url.removesuffix("0") + "1", ModelError, "cannot use Redis Cluster")
        server.admin.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        wait_for(lambda: server.admin.execute_command("CLUSTER INFO")["cluster_state"] == "ok")
        assert_fails(server.url, ModelError, "cannot use Redis Cluster")


@pytest.mark.parametrize("denied", ["-memory", "-memory|usage", "-scan", "-info"])
def test_a_user_who_may_not_ask_for_sizes_or_names_can_do_all_else(server, store, denied):
    commit(store, put=[lesson(number, tokens=450) for number in range(300)])
    server.admin.execute_command("ACL", "SETUSER", "ann", "on", ">x", "~*", "+@all", denied)
    limited = Store(f"{server.url}?username=ann&password=x").model
    assert limited.size() == pytest.approx(store.size(), rel=0.2)
    with limited.reading() as view:
        assert view.unknown() == set()
    commit(limited, put=[lesson(1)])
