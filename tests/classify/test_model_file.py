import errno
import io
import os
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest

from rig.support import ROOT
from spamnb.classify.model_file import classifier_kind, load_classifier, save_classifier
from spamnb.classify.news.model import load_news_model
from spamnb.classify.table.model import load_table_model
from spamnb.errors import ModelError, TemporaryError
from spamnb.store.handle import Store

KEPT = ROOT / "tests/classify/fixtures"


def save(path, kind="news", description="old"):
    save_classifier(str(path), kind, description, {"numbers": np.arange(3)})
    return path


def load(path, kind="news"):
    return load_classifier(str(path), kind, lambda text, arrays: (text, list(arrays["numbers"])))


def test_a_model_is_replaced_through_a_link_and_keeps_its_mode(tmp_path):
    save(tmp_path / "m").chmod(0o640)
    (tmp_path / "link").symlink_to("m")
    save(tmp_path / "link", description="new")
    assert load(tmp_path / "m") == ("new", [0, 1, 2])
    assert (tmp_path / "m").stat().st_mode & 0o777 == 0o640
    assert classifier_kind(tmp_path / "m") == "news"


def make_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("create table t (x)")


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda path: save(path, "table"), "a table model"),
        (lambda path: Store(str(path)).model.create(), "a mail model"),
        (make_database, "is not a news model"),
        (lambda path: path.write_text("sex,wears\n"), "not a news model"),
    ],
)
def test_another_kind_of_file_is_named_and_kept(tmp_path, make, named):
    path = tmp_path / "m"
    make(path)
    before = path.read_bytes()
    for action in (load, save):
        with pytest.raises(ModelError, match=named):
            action(path)
    assert path.read_bytes() == before


def test_a_pipe_is_neither_read_nor_replaced(tmp_path):
    os.mkfifo(tmp_path / "m")
    assert classifier_kind(tmp_path / "m") is None
    with pytest.raises(ModelError, match="not a news model"):
        save(tmp_path / "m")


@pytest.mark.parametrize("url", ["redis://:secret@localhost", "redis+unix://:secret@/s"])
def test_a_redis_password_is_not_repeated(url):
    with pytest.raises(ModelError, match="only a mail model") as error:
        load_classifier(url, "news", print)
    assert "secret" not in str(error.value)


def test_a_full_disk_leaves_the_old_model_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = save(tmp_path / "m")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TemporaryError, match="No space"):
        save(path, description="new")
    assert load(path)[0] == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_newer_format_is_named(tmp_path):
    path = save(tmp_path / "m")
    path.write_bytes(path.read_bytes().replace(b"format 1", b"format 2"))
    with pytest.raises(ModelError, match="format 2"):
        load(path)


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    path = save(tmp_path / "m")
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            try:
                assert load(path) == ("old", [0, 1, 2])
            except ModelError:
                continue


def test_a_pickle_is_never_loaded(tmp_path):
    path, pickled = save(tmp_path / "m"), io.BytesIO()
    np.save(pickled, np.array([{}], object), allow_pickle=True)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.npy", pickled.getvalue())
    with pytest.raises(ModelError, match="damaged"):
        load(path)


def test_a_news_model_of_format_1_gives_the_same_answers():
    model = load_news_model(str(KEPT / "news-1.model"))
    english = model.classify("The lunar PROBE left the harbour").probabilities
    assert english["space"] == pytest.approx(0.5885, abs=1e-4)
    assert model.classify("足球联赛").probabilities["C1"] == pytest.approx(0.9559, abs=1e-4)


def test_a_table_model_of_format_1_gives_the_same_answers():
    model = load_table_model(str(KEPT / "table-1.model"))
    assert [column.kind for column in model.columns] == ["number", "bins", "category"]
    (answer,) = model.classify([[6.0, "140 to under 175", "9"]])
    assert answer.probabilities["male"] == pytest.approx(0.7794, abs=1e-4)
