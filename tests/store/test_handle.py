"""Reading a location connects to nothing, so these hosts need not exist."""

import subprocess
import sys
import traceback

import pytest

from spamnb.errors import InputError, ModelError
from spamnb.store.handle import Store
from spamnb.store.sqlite.model import SqliteModel


@pytest.mark.parametrize(
    "path", ["model.db", "redis", "redis.db", "/var/lib/redis//x", "ann@a.org/12:00.db", "redis:1"]
)
def test_a_path_is_a_file(path):
    assert isinstance(Store(path).model, SqliteModel)


@pytest.mark.parametrize("name", ["a b", "50%25", "what?mode=ro", "#1", "почта", "file:x"])
def test_any_name_of_a_file_will_do(tmp_path, monkeypatch, name):
    folder = tmp_path / "models"
    folder.mkdir()
    monkeypatch.chdir(folder)
    Store(name).model.create()
    assert [file.name for file in folder.iterdir()] == [name]
    for path in (name, f"../models/{name}", str(folder / name), f"/{folder / name}"):
        assert Store(path).model.sections(["about"]) == {}


def test_polling_a_file_interns_no_strings(tmp_path, monkeypatch):
    store, interned = Store(str(tmp_path / "model.db")).model, []
    store.create()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "intern", lambda text: interned.append(text) or text)
        assert store.exists() and store.sections(["about"]) == {}
    assert interned == []


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("redis://db.example", "redis://db.example:6379/0"),
        (" REDIS://ann:hunter2@db.example:7000/3\n", "redis://db.example:7000/3"),
        ("redis://:hunter@2@db.example?db=4", "redis://db.example:6379/4"),
        ("rediss://[::1]/?password=hunter2&name=site-2", "rediss://[::1]:6379/0?name=site-2"),
        ("redis+unix://:hunter2@/run/a%20b.sock", "redis+unix:///run/a%20b.sock"),
        ("redis+unix:///r.sock?db=2&password=hunter2&name=b", "redis+unix:///r.sock?name=b&db=2"),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert Store(url).model.location == shown
    assert Store(shown).model.location == shown


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://ann:hunter2@db.example/mail", "must start with redis://"),
        ("unix:///r.sock?password=hunter2", "must start with"),
        ("redis:/:hunter2@db.example", "must start with"),
        ("/etc/spamnb/redis:/hunter2@db.example", "must start with"),
        ("redis//hunter2@db.example", "must start with"),
        ("ann:hunter2@db.example:6379", "must start with"),
        ("db.example?password=hunter2", "must start with"),
        ("redis://", "HOST"),
        ("redis://:hunter2", "HOST"),
        ("redis://ann:hunter2/x@db.example", "%2F"),
        ("redis://ann:12/hunter2@db.example", "%2F"),
        ("redis://:a@hunter2/x@db.example", "%2F"),
        ("redis://:hunter2?x@db.example", "%3F"),
        ("redis://:a@hunter2#@db.example", "%23"),
        ("redis://:[hunter2]@db.example", "%5B"),
        ("redis://:hunter2@db.example:99999", "PORT"),
        ("redis://:hunter2@db..example", "HOST"),
        ("redis://db.example;password=hunter2", "HOST"),
        ("redis://db.example/0&password=hunter2", "must be a number"),
        ("redis://db.example/1?db=2", "two databases"),
        ("redis://db.example?password=a&hunter2", "one value each"),
        ("redis://db.example?pasword=hunter2", "one value each"),
        ("redis://db.example?name=a?password=hunter2", "its name must be"),
        ("redis://db.example?name=a&name=b", "one value each"),
        ("redis://db.example?socket_timeout=0", "above 0"),
        ("redis://db.example?password_file=hunter2", "password_file cannot be read"),
        ("redis://db.example?ssl_ca_certs=ca.pem", "needs rediss://"),
        ("rediss://db.example?ssl_ca_certs=ca;password=hunter2", "names no file"),
        ("redis+unix://run/r.sock", "three slashes"),
        ("redis+unix://:a@/hunter2@/r.sock", "%2F"),
        ("redis+unix:///r.sock&password=hunter2", "PATH"),
    ],
)
def test_a_bad_url_is_explained_and_not_repeated(url, cause):
    with pytest.raises(InputError, match=cause) as raised:
        Store(url)
    assert "hunter" not in "".join(traceback.format_exception(raised.value, limit=0))


@pytest.mark.parametrize(
    ("option", "cause"),
    [("ssl_keyfile", "needs an ssl_certfile"), ("ssl_certfile", "PEM"), ("ssl_ca_certs", "PEM")],
)
def test_a_file_that_cannot_serve_for_tls_is_bad_input(tmp_path, option, cause):
    (tmp_path / "notes").write_text("Buy milk.")
    with pytest.raises(InputError, match=cause):
        Store(f"rediss://db.example?{option}={tmp_path}/notes")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(InputError, match=r"pip install 'spamnb\[redis\]'"):
        Store("redis://db.example")


def test_a_file_does_not_import_redis():
    code = "import sys, spamnb.learning.copy, spamnb.store.handle as at; at.Store('a.db').model;"
    output = subprocess.check_output([sys.executable, "-c", code + "print('redis' in sys.modules)"])
    assert output == b"False\n"


def test_a_model_that_cannot_be_looked_for_is_not_called_missing(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(ModelError, match="cannot read the model"):
        Store(str(tmp_path / "loop/model.db")).model.sections(["about"])


def test_damage_to_the_key_store_is_called_that(tmp_path):
    keys = Store(str(tmp_path / "m")).keys
    key = keys.find_or_make("ada")
    file = tmp_path / "m.keys"
    file.write_bytes(file.read_bytes().replace(key, bytes(len(key))))
    with pytest.raises(ModelError, match=r"^the key store .* is damaged"):
        keys.find("ada")
