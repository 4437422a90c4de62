"""Deleting a message takes its weak lesson back, also if an earlier release did not notice."""

import json
import os
import shutil
import time

import pytest

from rig.support import make_maildir
from spamnb.learning import edit
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.training.checkpoints import key_of
from spamnb.training.watch import Follower
from tests.mailboxes.stored import mbox_of, messages, with_headers, write
from tests.training.site import HAM, OTHER_HAM, OTHER_SPAM, SPAM
from tests.training.test_teaching import PASSED

OPENED = with_headers(SPAM, *PASSED)


@pytest.mark.parametrize("watching", [False, True])
@pytest.mark.parametrize("target", [".Trash/cur/1:2,S", "cur/1:2,ST", None])
def test_opening_and_deleting_teaches_nothing(site, target, watching):
    path, trainer = site.put("cur/1:2,S", OPENED), site.trainer()
    follower = Follower(trainer, pytest.fail)
    site.train()
    assert site.holds == (1, 0)
    path.rename(site.maildir / target) if target else path.unlink()
    [(_, learned)] = trainer.update(follower.changed_accounts() if watching else trainer.accounts())
    assert (learned.taken_back, learned.ham, site.states()) == (1, 0, ["ham deleted"])


def test_in_an_mbox(site, tmp_path):
    for mail in ([HAM, SPAM], [HAM]):
        site.train(mailboxes=[str(write(tmp_path / "spool", mbox_of(mail)))])
    assert site.states() == ["ham counts", "ham deleted"]


@pytest.mark.parametrize(
    ("steps", "state"),
    [
        (["cur/1:2,S", ".Archive/cur/2:2,S"], "ham counts"),
        (["cur/1:2,S", ".Trash/cur/2:2,S", "cur/3:2,S"], "ham counts"),
        (["cur/1:2,S", ".Trash/cur/2:2,S", ".Junk/cur/3:2,S"], "spam counts"),
        (["cur/1:2,S", "cur/1:2,RS", ".Trash/cur/2:2,RS"], "ham counts"),
        (["cur/1:2,S", "cur/1:2,RS", "cur/1:2,S", ".Trash/cur/2:2,S"], "ham counts"),
        ([".Junk/cur/1:2,S", "cur/2:2,S", ".Trash/cur/3:2,S"], "ham counts"),
        ([".Junk/cur/1:2,", ".Trash/cur/2:2,"], "spam counts"),
    ],
)
def test_what_is_not_taken_back(site, steps, state):
    path = site.put("tmp/1", HAM)
    for name in steps:
        path = path.rename(site.maildir / name)
        site.train()
    assert site.states() == [state]


def test_a_second_copy_keeps_the_lesson(site):
    site.put(".Archive/cur/2:2,S", HAM)
    first = site.put("cur/1:2,S", HAM)
    site.train()
    first.unlink()
    site.train()
    assert site.holds == (1, 0)


def test_a_folder_or_most_of_the_mail_that_goes_at_once_was_not_deleted(site, monkeypatch):
    monkeypatch.setattr(edit, "MOST_DELETED_AT_ONCE", 5)
    make_maildir(site.maildir, messages("ham", 6, start=10))
    site.put(".Archive/cur/1:2,S", HAM)
    site.train()
    shutil.rmtree(site.maildir / ".Archive")
    for path in site.maildir.glob("cur/*"):
        path.unlink()
    site.train()
    assert (site.holds, site.learned.cleared_out) == ((7, 0), 6)


def test_a_move_is_learned_after_the_clock_was_set_back(site, monkeypatch):
    site.put("cur/1:2,S", SPAM)
    with monkeypatch.context() as patch:
        tomorrow = time.time() + 86_400
        patch.setattr(time, "time", lambda: tomorrow)
        site.train()
    site.move("cur/1:2,S", ".Junk/cur/2:2,S")
    site.train()
    assert site.holds == (0, 1)


def as_the_last_release(site, *mail, sighting=None):
    lessons = [make_lesson(each, "ham", "alice", site.settings) for each in mail]
    stored = {"version": [1, 1, "X-Spam", None], "places": [[str(site.maildir), [], [], [], {}]]}
    if sighting:
        stored["sightings"] = {key_of(lesson.fingerprint): sighting for lesson in lessons}
    changes = Changes(
        [lesson._replace(deliberate=bool(sighting)) for lesson in lessons],
        checkpoints={"alice": json.dumps(stored).encode()},
    )
    Learner(site.settings, create=True).apply(changes)


def test_a_folder_that_cannot_be_listed_loses_no_lesson_to_healing_or_later(site, monkeypatch):
    def refuse(path, listdir=os.listdir):
        if str(path) == f"{site.maildir}/cur":
            raise PermissionError(13, "Permission denied")
        return listdir(path)

    as_the_last_release(site, HAM, OTHER_HAM)
    site.put("cur/1:2,S", HAM)
    for left in (2, 1):
        with monkeypatch.context() as patch:
            patch.setattr(os, "listdir", refuse)
            site.train()
        assert site.holds == (left, 0)
        site.train()
        assert site.holds == (1, 0)


def test_the_first_run_after_an_upgrade_heals_the_lessons_and_loses_none(site):
    as_the_last_release(site, HAM, OTHER_HAM, SPAM, OTHER_SPAM)
    site.put("cur/1:2,S", HAM)
    site.put("cur/2:2,RS", with_headers(OTHER_HAM, *PASSED))
    site.put("cur/3:2,S", OPENED)
    site.train()
    assert sorted(each.basis for each in site.lessons()) == ["", "answered", "deleted", "judged"]
    site.train(
        ham=[str(write(site.maildir.parent / "mbox", mbox_of([OTHER_SPAM, HAM])))], account="alice"
    )
    site.train()
    assert site.holds == (4, 0)


@pytest.mark.parametrize(
    ("sighting", "state"),
    [
        (["spam", "ham", False, True], "deleted"),
        (["ham", "ham", False, True], "deleted"),
        (["ham", "ham", True, True], "counts"),
        (["ham", "ham", False, False], "counts"),
        (["ham", None, False, False], "counts"),
    ],
)
def test_an_upgrade_takes_back_a_keyword_that_came_on_arrival_and_no_rescue(site, sighting, state):
    as_the_last_release(site, SPAM, sighting=sighting)
    site.train()
    assert site.states() == [f"ham {state}"]


def test_after_an_upgrade_a_site_that_keeps_no_mail_keeps_its_ham_on_probation(site, monkeypatch):
    monkeypatch.setattr(edit, "MOST_DELETED_AT_ONCE", 1)
    as_the_last_release(site, HAM, SPAM)
    site.train()
    assert [each.basis for each in site.lessons()] == ["judged"] * 2
