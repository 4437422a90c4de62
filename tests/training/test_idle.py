"""A run that finds little or nothing does little, and misses nothing for that."""

import json
import time

import pytest

from rig.support import make_maildir
from spamnb.learning import learner
from spamnb.mailboxes.folders import Maildir
from spamnb.store.handle import Store
from spamnb.store.model import Update
from tests.mailboxes.stored import messages, with_headers, write
from tests.training.site import HAM, OTHER_HAM, SPAM


def commit(site, **update):
    with Store(site.settings.model).model.writing() as stored:
        stored.commit(Update(**update))


def test_an_unchanged_maildir_is_counted_but_not_gone_through(site, monkeypatch):
    site.put("cur/1:2,S", HAM)
    site.put("new/2", OTHER_HAM, "NO")
    site.put(".Junk/cur/3:2,S", SPAM)
    site.train()
    looked_at, entries = [], Maildir.entries
    monkeypatch.setattr(
        Maildir, "entries", lambda self, lines: looked_at.extend(lines) or entries(self, lines)
    )
    assert (site.train(), looked_at) == ({}, [])
    inbox = site.plan.folders["alice"]["INBOX"]
    assert (inbox.messages, inbox.new, inbox.unseen) == (2, 0, 1)
    site.move("new/2", "cur/2:2,S")
    assert (site.train(), set(looked_at)) == ({"ham": 1}, {"cur/1:2,S", "cur/2:2,S"})
    assert site.plan.folders["alice"]["INBOX"].messages == 2


def test_a_keyword_counts_that_is_named_after_the_file_got_its_letter(site):
    site.put("cur/1:2,Sa", SPAM)
    assert site.taught() == ["ham"]
    write(site.maildir / "dovecot-keywords", b"0 $Junk\n")
    assert site.taught() == ["spam!"]


def test_a_flag_counts_that_changes_in_the_header(site):
    site.put("cur/1", with_headers(HAM, "X-Mozilla-Status: 0000", "X-Spam-Flag: NO"))
    assert site.train() == site.train() == {}
    site.put("cur/1", with_headers(HAM, "X-Mozilla-Status: 0001", "X-Spam-Flag: NO"))
    assert site.train() == {"ham": 1}


def test_a_file_that_was_skipped_is_tried_again(site):
    site.put("cur/1:2,S", b"")
    assert (site.train(), len(site.skips)) == ({}, 1)
    site.put("cur/1:2,S", HAM)
    assert site.train() == {"ham": 1}


def test_a_checkpoint_without_the_keys_of_listings_still_holds(site):
    site.put("cur/1:2,S", HAM)
    site.train()
    stored = json.loads(site.plan.changes.checkpoints["alice"])
    stored["places"] = [[*place[:4], {}] for place in stored["places"]]
    commit(site, checkpoints={"alice": json.dumps(stored).encode()})
    assert (site.train(), site.files_read) == ({}, [])
    assert site.plan.folders["alice"]["INBOX"].messages == 1


@pytest.fixture
def corrected(site, tmp_path, monkeypatch):
    """A site that counts as large, after one correction."""
    monkeypatch.setattr(learner, "QUICK_FIT_UP_TO", 900)
    make_maildir(site.maildir, messages("ham", 900, start=10))
    make_maildir(site.maildir / ".Junk", messages("spam", 100, start=10))
    site.train()
    site.train(spam=[str(write(tmp_path / "missed.eml", SPAM))])
    assert not site.learned.full_fit
    return site


def fits(site):
    site.train()
    return site.learned.full_fit


@pytest.mark.parametrize("direction", [1, -1], ids=["later", "clock set back"])
def test_the_fit_waits_six_hours_from_the_first_change(corrected, monkeypatch, direction):
    start = time.time()
    assert not fits(corrected)
    monkeypatch.setattr(time, "time", lambda: start + direction * 5 * 3600)
    corrected.put("cur/new:2,S", HAM)
    assert not fits(corrected) and corrected.holds == (901, 101)
    monkeypatch.setattr(time, "time", lambda: start + direction * 7 * 3600)
    assert [fits(corrected), fits(corrected)] == [True, False]


def test_a_small_model_is_fitted_at_once(corrected, monkeypatch):
    monkeypatch.setattr(learner, "QUICK_FIT_UP_TO", 1001)
    assert fits(corrected)


def test_many_deletions_are_fitted_at_once(corrected):
    for file in sorted((corrected.maildir / "cur").iterdir())[:21]:
        file.unlink()
    assert fits(corrected)


def test_a_change_of_unknown_age_is_fitted_at_once(corrected):
    commit(corrected, sections={learner.WAITING_SINCE: b""})
    assert fits(corrected)
