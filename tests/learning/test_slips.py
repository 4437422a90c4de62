import json
import random
import shutil
import time

import pytest

from rig.redis_server import RedisServer
from rig.support import make_message
from spamnb.learning.changes import Selection
from spamnb.learning.copy import copy_model
from spamnb.learning.slips import BURSTS, PAUSE_SECONDS
from spamnb.scoring.format import Hold
from spamnb.store.handle import Store
from spamnb.store.model import Update
from tests.learning.sites import Site, mail

OTHER = {"ham": "spam", "spam": "ham"}
NOW, DAY = 2e9, 86_400


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("slips") / "model.db")
    lessons = [
        site.lesson(message, label, account)._replace(deliberate=False, time=1e9)
        for label in OTHER
        for account, start in (("ann", 0), ("bob", 100))
        for message in mail(label, start, start + 100)
    ]
    site.apply(learn=lessons, bulk=True)
    return site


@pytest.fixture
def site(trained, tmp_path):
    return Site(shutil.copyfile(trained.settings.model, tmp_path / "model.db"))


def new_kind(count, borrowed=""):
    """Mail in words that the site has not seen, apart from the borrowed ones."""
    words = [f"wort{number}" for number in range(30)]
    texts = (" ".join(random.Random(number).sample(words, 20)) for number in range(count))
    return [f"Subject: Neu\r\n\r\n{text} {borrowed}\r\n".encode() for text in texts]


def from_one_list(label, start, stop):
    footer = " ".join(f"liste{number}" for number in range(30)).encode()
    return [message + footer for message in mail(label, start, stop)]


def move(site, messages, label, account, singly=False, time=NOW):
    """Teach these deliberately, and return the holds."""
    lessons = [site.lesson(each, label, account)._replace(time=time) for each in messages]
    batches = [[lesson] for lesson in lessons] if singly else [lessons]
    return [site.apply(learn=batch, bulk=not singly) for batch in batches][-1].holds


@pytest.mark.parametrize("singly", [False, True])
@pytest.mark.parametrize("start", [0, 1000], ids=["moved", "never taught"])
@pytest.mark.parametrize("label", OTHER)
def test_a_slip_is_held_whole_and_leaves_the_weights_alone(site, trained, label, start, singly):
    messages = mail(OTHER[label], start, start + 50)
    if singly:
        outcome = [site.teach(message, label, "ann") for message in messages][-1]
    else:
        outcome = site.file(messages, label, "ann")
    assert outcome.holds == [Hold("ann", label, 50)]
    assert outcome.held[label] == (1 if singly else 50)
    assert outcome.learned.total() == outcome.relabelled.total() == 0
    assert site.weights() == trained.weights()
    assert site.model().memory == trained.model().memory


@pytest.mark.parametrize("singly", [False, True])
@pytest.mark.parametrize("taught", [False, True])
@pytest.mark.parametrize("label", OTHER)
def test_a_run_of_like_mail_is_held(site, label, taught, singly):
    run = from_one_list(OTHER[label], 1000, 1050)
    if taught:
        site.file(run, OTHER[label], "ann")
    assert move(site, run, label, "ann", singly) == [Hold("ann", label, 50)]


@pytest.mark.parametrize("singly", [False, True])
@pytest.mark.parametrize("openers", [["ann"], ["ann", "bob"]], ids=["alone", "a colleague too"])
def test_junking_a_campaign_that_was_opened_is_not_held(site, openers, singly):
    campaign = new_kind(200)
    for account, copies in zip(openers, (campaign[:120], campaign[120:]), strict=False):
        site.file(copies, "ham", account)
    assert not site.model().holds
    assert move(site, campaign[:90], "spam", "ann", singly) == []


@pytest.mark.parametrize("rescue", ["before", "in the same run", "after"])
def test_unread_spam_never_gets_a_rescue_held(site, rescue):
    unread = [site.lesson(each, "ham", "ann") for each in mail("spam", 500, 600)]
    unread = [lesson._replace(deliberate=False) for lesson in unread]
    wanted = [site.lesson(make_message("spam", 700), "ham", "ann")]
    runs = {"before": [wanted, unread], "after": [unread, wanted]}.get(rescue, [unread + wanted])
    holds = [site.apply(learn=lessons).holds for lessons in runs][-1]
    assert holds == [Hold("ann", "ham", 100)]
    assert site.model().taught.label(wanted[0].fingerprint) == "ham"


def test_unread_mail_that_is_dragged_along_is_held_with_the_rest(site):
    dragged = mail("ham", 0, 50) + mail("ham", 1000, 1010)
    assert site.file(dragged, "spam", "ann").holds == [Hold("ann", "spam", 60)]


@pytest.mark.parametrize("opened", [False, True])
def test_missed_spam_counts_during_a_hold(site, opened):
    missed = new_kind(1)
    if opened:
        site.file(missed, "ham", "ann")
    move(site, mail("ham", 0, 50), "spam", "ann")
    assert move(site, missed, "spam", "ann") == [Hold("ann", "spam", 50)]
    assert move(site, mail("ham", 50, 51), "spam", "ann") == [Hold("ann", "spam", 51)]


def test_an_odd_message_amid_a_slip_is_held_with_it(site, trained):
    slip = mail("ham", 0, 45) + new_kind(1) + mail("ham", 45, 55)
    assert move(site, slip, "spam", "ann", singly=True) == [Hold("ann", "spam", 56)]
    assert site.weights() == trained.weights()


@pytest.mark.parametrize("account", ["ann", "bob"])
@pytest.mark.parametrize("jump", [DAY, 3000 * DAY, -DAY])
@pytest.mark.parametrize("before", [0, 20, 42])
def test_one_run_with_a_wrong_clock_does_not_stop_a_hold(site, before, jump, account):
    slip = mail("ham", 0, 45)
    if before:
        move(site, slip[:before], "spam", "ann")
    move(site, mail("ham", 99, 100), "spam", account, time=NOW + jump)
    assert move(site, slip[before:], "spam", "ann", singly=True) == [Hold("ann", "spam", 45)]


def test_a_slip_is_held_after_the_clock_was_set_back(site):
    move(site, mail("ham", 60, 90), "spam", "ann")
    holds = move(site, mail("ham", 0, 45), "spam", "ann", singly=True, time=NOW - DAY)
    assert holds == [Hold("ann", "spam", 45)]


@pytest.mark.parametrize("slipped_at", [NOW, NOW + DAY])
def test_lessons_stamped_ahead_are_not_swept_into_a_later_check(site, slipped_at):
    move(site, mail("ham", 60, 90), "spam", "ann", time=NOW + DAY)
    move(site, mail("ham", 1000, 1002), "ham", "bob", singly=True)
    assert move(site, mail("ham", 0, 45), "spam", "ann", time=slipped_at)[0].lessons == 45


@pytest.mark.parametrize(("moved", "unchecked", "holding"), [(39, 39, False), (50, 0, True)])
def test_a_burst_that_was_stored_without_fingerprints_goes_on(site, moved, unchecked, holding):
    move(site, mail("ham", 0, moved), "spam", "ann")
    rows = [["ann", "spam", NOW, NOW, NOW, unchecked, holding]]
    with Store(site.settings.model).model.writing() as stored:
        stored.commit(Update(False, set(), [], {}, {BURSTS: json.dumps(rows).encode()}))
    holds = move(site, mail("ham", 60, 61), "spam", "ann", time=NOW + 1)
    assert holds == [Hold("ann", "spam", moved + 1)]


def test_moving_the_mail_back_clears_the_hold(site, trained):
    site.file(mail("ham", 0, 50), "spam", "ann")
    assert site.file(mail("ham", 0, 50), "ham", "ann").holds == []
    assert site.lessons() == trained.lessons()
    assert site.teach(make_message("ham", 1), "spam", "ann").relabelled["spam"] == 1


def test_approved_lessons_count_and_are_not_held_again(site):
    site.file(mail("ham", 0, 50), "spam", "ann")
    assert site.apply(approve=Selection("bob")).approved == 0
    assert site.apply(approve=Selection("ann"), bulk=True).approved == 50
    outcome = site.file(mail("ham", 0, 51), "spam", "ann")
    assert (outcome.ham, outcome.spam, outcome.holds) == (149, 251, [])


def test_a_rebuild_does_not_learn_a_held_slip(site, trained):
    site.file(mail("ham", 0, 50), "spam", "ann")
    found = [lesson._replace(held=False, earlier=b"") for lesson in site.lessons()]
    assert site.apply(learn=found, rebuild=True).holds == [Hold("ann", "spam", 50)]
    assert site.weights() == trained.weights()


def test_a_lone_account_that_empties_its_junk_folder_is_held(tmp_path):
    site = Site(tmp_path / "model.db")
    for label in OTHER:
        site.file(mail(label, 0, 50), label, "ann")
    assert site.file(mail("spam", 0, 50), "ham", "ann").held["ham"] == 50


def test_a_whole_inbox_is_held_although_no_colleague_has_such_mail(site):
    inbox = new_kind(50, "agenda")
    site.file(inbox, "ham", "cy")
    assert site.file(inbox, "spam", "cy").held["spam"] == 50


def test_honest_corrections_just_before_a_slip_go_on_counting(site):
    site.file(new_kind(10), "spam", "ann", deliberate=True)
    assert site.file(mail("ham", 0, 50), "spam", "ann").holds == [Hold("ann", "spam", 50)]


def test_a_hold_touches_no_other_account_and_ends_after_a_pause(site):
    site.file(mail("ham", 0, 50), "spam", "ann")
    assert not site.teach(make_message("ham", 100), "spam", "bob").held
    later = time.time() + PAUSE_SECONDS + 1
    assert not site.file(mail("ham", 60, 61), "spam", "ann", time=later).held


def test_corrections_on_different_days_do_not_add_up(site):
    for day in range(3):
        messages = mail("ham", 20 * day, 20 * day + 20)
        assert not site.file(messages, "spam", "ann", time=2e9 + day * 86_400).holds


@pytest.mark.parametrize(
    ("messages", "label", "account"),
    [
        pytest.param(mail("ham", 0, 30), "spam", "ann", id="30 corrections"),
        pytest.param(mail("ham", 0, 80), "spam", "", id="no account"),
        pytest.param(new_kind(100), "spam", "ann", id="missed spam"),
        pytest.param(mail("ham", 500, 900) + mail("spam", 500, 545), "ham", "cy", id="untidy"),
    ],
)
def test_honest_use_is_not_held(site, messages, label, account):
    outcome = site.file(messages, label, account)
    assert outcome.holds == []
    assert outcome.learned[label] + outcome.relabelled[label] == len(messages)


def test_a_first_scan_with_much_answered_mail_is_not_held(site):
    assert move(site, mail("ham", 1000, 1050) + new_kind(50, "offer free"), "ham", "cy") == []


def test_good_mail_in_a_language_known_only_from_spam_is_not_held(site):
    site.file(new_kind(100), "spam", "bob")
    inbox = [message + b"".join(b"gut%d " % n for n in range(20)) for message in new_kind(60)]
    assert site.score(inbox[0]).verdict == "spam"
    assert site.file(inbox, "ham", "cy").holds == []


@pytest.mark.parametrize("deliberate", [False, True, None])
def test_only_mail_that_merely_lies_in_a_folder_is_doubted(site, deliberate):
    site.file(mail("spam", 500, 508), "ham", "ann", deliberate=deliberate)
    misfiled = {site.lesson(each, "ham").fingerprint for each in mail("spam", 500, 508)}
    doubted = site.model().doubted_fingerprints()
    assert misfiled <= doubted if deliberate is False else not doubted


def test_doubted_lessons_weigh_less_than_the_same_ones_named(site):
    def weight(deliberate):
        site.file(mail("spam", 500, 508), "ham", "ann", deliberate=deliberate)
        return site.model().taught.remove(site.lesson(make_message("spam", 500), "ham").fingerprint)

    assert 2 * weight(deliberate=False) < weight(deliberate=True)


def test_each_undo_on_one_message_takes_back_one_more_label(site):
    message = make_message("spam", 900)
    site.teach(message, "spam", "ann")
    site.teach(message, "ham", "ann")
    one = Selection("ann", fingerprint=site.lesson(message, "ham").fingerprint)
    outcomes = [site.apply(undo=one) for _ in range(3)]
    found = [(each.undone, each.ham, each.spam) for each in outcomes]
    assert found == [(1, 200, 201), (1, 200, 200), (0, 200, 200)]


def test_a_slip_is_held_and_undone_in_redis(trained):
    with RedisServer() as server:
        copy_model(trained.settings.model, server.url, force=False)
        site = Site(server.url)
        assert site.file(mail("ham", 0, 50), "spam", "ann").holds == [Hold("ann", "spam", 50)]
        assert site.apply(undo=Selection(held=True), bulk=True).undone == 50
        assert site.file(mail("ham", 0, 50), "spam", "ann").unchanged == 50
        assert site.weights() == trained.weights()


def test_a_slip_that_two_scans_find_is_held_and_goes_on_being_held(site):
    slip = mail("ham", 1000, 1045)
    assert site.file(slip[:20], "spam", "ann").holds == []
    assert site.file(slip[20:44], "spam", "ann").holds == [Hold("ann", "spam", 44)]
    assert site.file(slip[44:], "spam", "ann").holds == [Hold("ann", "spam", 45)]


def test_rightly_filed_mail_is_not_held_with_a_slip(site):
    site.file(mail("ham", 0, 50), "spam", "ann")
    outcome = site.file(mail("spam", 500, 503), "spam", "ann")
    assert (outcome.learned["spam"], outcome.holds) == (3, [Hold("ann", "spam", 50)])


def test_a_rebuild_is_no_slip(site):
    found = [site.lesson(each, "spam", "ann") for each in mail("ham", 1000, 1050)]
    assert site.apply(learn=site.lessons() + found, rebuild=True).holds == []


def test_a_correction_does_not_end_the_hold_on_mail_that_lies_in_the_folder(site):
    site.file(mail("ham", 1000, 1050), "spam", "ann")
    site.teach(new_kind(1)[0], "spam", "ann")
    assert site.file(mail("ham", 1050, 1051), "spam", "ann").holds == [Hold("ann", "spam", 51)]


@pytest.mark.parametrize("label", OTHER)
def test_a_slip_that_empties_a_small_sites_class_one_by_one_is_held(tmp_path, label):
    site = Site(tmp_path / "model.db")
    for each in OTHER:
        site.file(mail(each, 0, 45), each, "ann")
    holds = move(site, mail(OTHER[label], 0, 45), label, "ann", singly=True)
    assert holds == [Hold("ann", label, 45)]
    assert site.model().ready
