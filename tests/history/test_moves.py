import time

import pytest

from rig.support import make_message
from spamnb.history import moves as module
from spamnb.history.moves import DOVECOT, MOVED, NO_MOVER, STOPPED, THERE, Moves
from spamnb.mailboxes.moving.mover import Mover
from spamnb.policy.site_data import Choices
from spamnb.users import set_choices
from tests.history.mail import ANN, BO, record


@pytest.fixture
def entry(settings):
    return record(settings, (make_message("spam", 99), ANN, BO))[0]


@pytest.fixture
def site(settings):
    made = Moves(settings)
    made.beat(DOVECOT, running=True)
    return made


def finish(site, result):
    def edit(known):
        known.update({key: move._replace(result=result) for key, move in known.items()})

    site.change([ANN, BO], edit)


def test_a_site_without_a_mover_says_so(settings, entry):
    [status] = Moves(settings, ANN).request(entry, "inbox")
    assert (status.person, status.state, status.why) == (ANN, "impossible", NO_MOVER)
    assert Moves(settings).problem() == NO_MOVER


def test_a_request_waits_and_names_a_stopped_mover(site, entry):
    assert [(each.person, each.state, each.why) for each in site.request(entry, "inbox")] == [
        (ANN, "waiting", ""),
        (BO, "waiting", ""),
    ]
    assert site.problem() is None
    site.beat(DOVECOT, running=False)
    assert {each.why for each in site.settled(entry, 600)} == {STOPPED} == {site.problem()}


def test_a_user_sees_and_moves_only_their_own_copy(settings, site, entry):
    Moves(settings, ANN).request(entry, "inbox")
    assert Moves(settings, BO).of([entry]) == {}
    assert Moves(settings, "cy@example.net").request(entry, "junk") == []


@pytest.mark.parametrize(("result", "back"), [("", []), (THERE, []), (MOVED, ["junk", "junk"])])
def test_undo_moves_back_only_what_was_moved(site, entry, result, back):
    site.request(entry, "inbox")
    finish(site, result)
    assert [each.move.to for each in site.take_back(entry)] == back
    assert len(site.read(None)) == len(back)


def test_the_postmaster_does_not_hide_mail_from_one_who_only_has_it_marked(settings, site, entry):
    set_choices(BO, Choices(tag_only=True), settings)
    assert [each.state for each in site.request(entry, "junk")] == ["waiting", "impossible"]


def test_refused_mail_cannot_be_moved(site, entry):
    status, _ = site.request(entry._replace(outcome="refused"), "inbox")
    assert status.text == "It cannot be moved to the inbox: it was never delivered."


def test_requests_are_bounded_and_expire(site, entry, monkeypatch):
    monkeypatch.setattr(module, "MOST_PER_PERSON", 2)
    for number in range(3):
        site.request(entry._replace(fingerprint=f"{number:032}"), "inbox")
    assert [move.fingerprint[-1] for move in site.read([ANN]).values()] == ["1", "2"]
    later = time.time() + module.KEPT_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    site.change([ANN, BO], lambda _: None)
    assert site.read(None) == {}


def test_a_correction_waits_behind_no_wave_in_either_direction(settings, site, entry):
    causes, done = ["pull-back", "put-back", "correction"], []
    for cause in causes:
        copy = entry._replace(fingerprint=cause.encode().hex(), message_id=cause)
        move = module.new_move(copy, ANN, "inbox", cause, site.beats([]))._replace(lesson="ab")
        site.change([ANN], lambda known, move=move: known.update({move.key: move}))
    Mover(settings, DOVECOT, lambda order: done.append(order.message_id) or THERE, print).work()
    assert done == causes[::-1]
