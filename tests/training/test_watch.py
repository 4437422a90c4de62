import math
import os
import time

import pytest

from rig.support import make_maildir, make_message
from spamnb.errors import TemporaryError
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.mailboxes.folders import Maildir
from spamnb.settings import Settings
from spamnb.training import watch as following
from spamnb.training.observer import Observer
from tests.mailboxes.stored import messages
from tests.training.site import HAM, OTHER_HAM, SPAM


@pytest.fixture
def look(site):
    """Each call is a round of --watch, and gives the labels that it taught or None for no scan."""
    make_maildir(site.maildir, messages("ham", 30, start=10))
    site.put("new/1", HAM, "NO")
    trainer = site.trainer(mailboxes=[str(site.maildir.parent)])
    follower = following.Follower(trainer, pytest.fail)
    trainer.apply(trainer.plan())

    def one_round():
        if not (accounts := follower.changed_accounts()):
            return None
        return [each.label for plan, _ in trainer.update(accounts) for each in plan.changes.learn]

    return one_round


def test_a_flag_that_teaches_nothing_costs_no_scan(site, look):
    assert look() is None
    site.move("new/1", "cur/1:2,F")
    assert look() is None


def test_a_site_at_rest_is_searched_for_new_folders_only_now_and_then(site, look, monkeypatch):
    monkeypatch.setattr("spamnb.mailboxes.folders._folder_stamp", os.listdir)
    monkeypatch.setattr(following, "SEARCH_SECONDS", math.inf)
    assert look() is None
    make_maildir(site.maildir / ".Lists", [OTHER_HAM])
    assert look() is None
    monkeypatch.setattr(following, "SEARCH_SECONDS", 0)
    assert look() == ["ham"]


def test_a_move_into_a_new_folder_is_found_at_once(site, look, monkeypatch):
    monkeypatch.setattr(following, "SEARCH_SECONDS", math.inf)
    assert look() is None
    make_maildir(site.maildir / ".Spam")
    site.move("new/1", ".Spam/cur/1:2,S")
    assert look() == ["spam"]


def test_only_the_changed_files_are_looked_at(site, look, monkeypatch):
    looked_at, entries = set(), Maildir.entries
    monkeypatch.setattr(
        Maildir, "entries", lambda self, lines: looked_at.update(lines) or entries(self, lines)
    )
    site.move("new/1", "cur/1:2,S")
    assert (look(), looked_at) == (["ham"], {"new/1", "cur/1:2,S"})
    site.move("cur/1:2,S", ".Junk/cur/1:2,S")
    assert look() == ["spam"]
    site.move(".Junk/cur/1:2,S", "cur/1:2,S")
    assert look() == ["ham"]
    assert site.train() == {}


def test_a_second_change_in_the_same_tick_is_found(site, look):
    whole_second = int(time.time()) + 1
    for number, message in enumerate(messages("ham", 2, start=90)):
        site.put(f"cur/9{number}:2,S", message)
        os.utime(site.maildir / "cur", (whole_second, whole_second))
        assert look() == ["ham"]


def test_of_two_copies_the_one_that_stays_is_taught(site, look):
    site.put("cur/2:2,S", SPAM)
    site.put(".Junk/cur/3:2,S", SPAM)
    assert look() == []
    (site.maildir / "cur/2:2,S").unlink()
    assert look() == ["spam"]


def test_a_forgotten_account_is_read_whole_at_its_next_change(site, look):
    Learner(site.settings).apply(Changes(forget_account="alice"))
    site.move("new/1", "cur/1:2,S")
    assert look() == ["ham"] * 31


def test_a_busy_model_is_reported_once_and_waited_for(tmp_path, monkeypatch):
    refusals = [TemporaryError("the model is busy")] * 3
    apply = Learner.apply

    def apply_once_free(self, changes):
        if refusals:
            raise refusals.pop()
        return apply(self, changes)

    monkeypatch.setattr(Learner, "apply", apply_once_free)
    monkeypatch.setattr(following, "RETRY_SECONDS", 0)
    settings = Settings(model=str(tmp_path / "model.db"))
    observer, notes = Observer(), []
    observer.note = notes.append
    lesson = make_lesson(make_message("spam", 1), "spam", "alice", settings)
    learner = following.PatientLearner(settings, observer, create=True)
    assert learner.apply(Changes(learn=[lesson])).spam == 1
    assert notes == ["the model is busy; still trying"]
