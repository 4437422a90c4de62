"""A relay asks for news twice a second, and opens no file that has not changed."""

import sqlite3
from pathlib import Path

import pytest

from spamnb.errors import SpamnbError
from spamnb.filter import Judge
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.settings import Settings
from spamnb.store.sqlite import file
from tests.history.mail import train


@pytest.fixture
def settings(tmp_path):
    made = Settings(model=str(tmp_path / "model.db"))
    train(made)
    Rulebook(made).add([RuleEntry("block", "one.example", None)])
    return made


def opens_a_file(judge, monkeypatch):
    opened, connect = [], sqlite3.connect
    for _ in range(2):
        judge.refresh()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", lambda *a, **k: opened.append(a) or connect(*a, **k))
        assert not judge.refresh()
    return bool(opened)


def test_every_change_is_seen_though_nothing_is_opened_between_them(settings, monkeypatch):
    monkeypatch.setattr(file, "COARSEST_FILE_TIME", -1)
    monkeypatch.setattr(file, "SECONDS_TO_TRUST_FILE_TIME", 600)
    judge = Judge(settings)
    assert not opens_a_file(judge, monkeypatch)
    Learner(settings).apply(Changes([make_lesson(b"Subject: new\n\nwords", "ham", "", settings)]))
    assert judge.refresh()
    assert not opens_a_file(judge, monkeypatch)
    Rulebook(settings).add([RuleEntry("block", "two.example", None)])
    assert judge.refresh()
    assert not opens_a_file(judge, monkeypatch)
    Path(settings.model).write_text("Buy milk.")
    with pytest.raises(SpamnbError):
        judge.refresh()


@pytest.mark.parametrize(("coarsest", "trust"), [(600, 600), (-1, -1)])
def test_a_files_time_is_not_believed_at_once_or_for_ever(settings, monkeypatch, coarsest, trust):
    monkeypatch.setattr(file, "COARSEST_FILE_TIME", coarsest)
    monkeypatch.setattr(file, "SECONDS_TO_TRUST_FILE_TIME", trust)
    assert opens_a_file(Judge(settings), monkeypatch)
