import re
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from email import message_from_bytes, policy
from html import unescape

import pytest

from rig.page import chromium
from rig.redis_server import RedisServer
from rig.relay import NextHop
from rig.support import make_message
from spamnb import sending
from spamnb.digest.letter import MOST_ROWS
from spamnb.digest.mailing import CLAIM_SECONDS, Mailing
from spamnb.errors import InputError
from spamnb.history.digests import Digests
from spamnb.history.entry import Decision, Entry, Recipient, to_row
from spamnb.history.links import grant_of
from spamnb.history.moves import DOVECOT, MOVED, Moves, new_move
from spamnb.history.search import History
from spamnb.policy.directory import Tie, Usage
from spamnb.policy.site_data import Choices, learn_addresses
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.handle import Store
from spamnb.store.history import expire_old, number_at
from spamnb.users import erase_user, set_aliases, set_choices
from tests.history.mail import ANN, BO, record, train

INFO = "info@example.net"


class Office:
    def __init__(self, model, monkeypatch):
        self.server, self.ahead, self._count = NextHop(), 0, 0
        self.server.script[b"data"] = b"354 go\r\n"
        self.settings = Settings(
            model=model,
            domain=("example.net",),
            history_days=30,
            mail_server=f"127.0.0.1:{self.server.port}",
        )
        self.store, now = Store(self.settings.model), time.time
        learn_addresses([Usage(ANN), Usage(BO)], self.store.site_data)
        monkeypatch.setattr(sending, "SECONDS_FOR_A_NEW_KEY", 0)
        monkeypatch.setattr(time, "time", lambda: now() + self.ahead)

    def junk(self, subject, *to, score=9.0, age=0, reasons=(), **fields):
        self._count += 1
        entry = Entry(
            number_at(time.time() - age) + self._count % 1024,
            Decision("spam" if score >= 5 else "ham", score, reasons, None),
            tuple(Recipient(each, each) for each in to or [ANN]),
            subject=subject,
            fingerprint=f"{self._count:032x}",
        )._replace(**{"via": "milter", "outcome": "accepted", "author": "x@y.example"} | fields)
        self.store.history.write([to_row(entry, b"")])
        return entry

    def move(self, entry, to, cause, result=MOVED):
        move = new_move(entry, ANN, to, cause, {})._replace(result=result)
        Moves(self.settings).change([ANN], lambda known: known.update({move.key: move}))

    def mails(self):
        taken, self.server.messages = self.server.messages, []
        return [message_from_bytes(each, policy=policy.default) for each in taken]

    def run(self, user=None):
        """The subjects that each person is told."""
        self.errors = {each.person: each.error for each in Mailing(self.settings, user).send()}
        mails = self.mails()
        told = {each["To"]: re.findall(r"(?m)^Subject: (.*)\r", body(each)) for each in mails}
        assert len(told) == len(mails)
        return told


def body(mail, kind="plain"):
    return mail.get_body([kind]).get_content()


@pytest.fixture
def office(request, tmp_path, monkeypatch):
    with ExitStack() as stack:
        in_redis = getattr(request, "param", "") == "redis"
        model = stack.enter_context(RedisServer()).url if in_redis else str(tmp_path / "model.db")
        made = Office(model, monkeypatch)
        stack.callback(made.server.stop)
        yield made


in_each_store = pytest.mark.parametrize("office", ["sqlite", "redis"], indirect=True)


def test_each_is_told_once_of_their_own_junk_the_least_sure_first(office):
    office.junk("sure", ANN, BO, score=20)
    office.junk("blocked", score=5, reasons=(("block-rule", 9),))
    office.junk("doubtful", score=5.5)
    office.junk("good", score=0)
    for outcome in ("refused", "deferred", "kept"):
        office.junk(outcome, outcome=outcome)
    assert office.run() == {ANN: ["doubtful", "sure", "blocked"], BO: ["sure"]}
    assert office.run() == {}
    office.junk("recorded late", age=3 * DAY)
    assert office.run() == {ANN: ["recorded late"]}


def test_only_people_with_a_mailbox_get_one_and_each_message_once(office):
    train(office.settings)
    for name in (ANN, BO):
        set_aliases(name, {INFO: True}, office.settings)
    set_choices(INFO, Choices(digest="daily"), office.settings)
    set_choices("eve@example.org", Choices(digest="daily"), office.settings)
    others = "invented@example.net", "forward@example.net", "eve@example.org"
    spam = make_message("spam", 100)
    [entry, *_] = record(office.settings, (spam, INFO, ANN, *others), (spam, "ann+a@example.net"))
    assert office.run() == {ANN: [entry.subject], BO: [entry.subject]}


def test_a_catch_alls_mail_is_told_to_its_reader_once_she_is_known(office):
    office.junk("guess", "xq7@example.net")
    assert office.run() == {}
    learn_addresses([Usage(ANN, "xq7@example.net", Tie(delivered=1))], office.store.site_data)
    assert office.run() == {ANN: ["guess"]}


def test_delivery_or_the_postmaster_can_vouch_for_a_new_mailbox(office):
    office.junk("one", "cy@example.net")
    with pytest.raises(InputError, match="not known to have a mailbox"):
        office.run("cy")
    set_choices("cy", Choices(digest="daily"), office.settings)
    assert office.run("cy") == {"cy@example.net": ["one"]}
    office.settings = replace(office.settings, per_mailbox=True)
    office.junk("only arrived", ANN)
    office.junk("two", "di@example.net", via="lmtp")
    assert office.run() == {"di@example.net": ["two"]}


def test_what_was_only_tagged_is_left_out_whatever_is_chosen_later(office):
    train(office.settings)
    [junked] = record(office.settings, (make_message("spam", 100), ANN))
    set_choices(ANN, Choices(tag_only=True), office.settings)
    shared, *_ = record(office.settings, (make_message("spam", 101), ANN, BO))
    record(office.settings, (make_message("spam", 102), ANN))
    assert office.run() == {ANN: [junked.subject], BO: [shared.subject]}
    set_choices(ANN, Choices(tag_only=False), office.settings)
    assert office.run() == {}


def test_it_follows_the_moves(office):
    office.move(office.junk("pulled back", ANN, BO, score=1), "junk", "pull-back")
    office.move(office.junk("opened first", score=1), "junk", "pull-back", "handled")
    office.move(office.junk("put back", score=1), "inbox", "put-back")
    office.move(office.junk("released"), "inbox", "correction")
    office.move(office.junk("stuck", score=5.5), "inbox", "correction", "no mover")
    office.junk("sure")
    assert office.run() == {ANN: ["stuck", "pulled back", "sure"]}


def test_what_she_rescued_or_junked_herself_is_no_news(office):
    train(office.settings)
    Moves(office.settings).beat(DOVECOT, running=True)
    mail = (make_message("spam", 100), ANN, BO), (make_message("ham", 100), ANN)
    missed, rescued = record(office.settings, *mail)
    History(office.settings, ANN).teach(rescued.number, "ham")
    History(office.settings, ANN).teach(missed.number, "spam")
    office.move(missed, "junk", "correction")
    assert office.run() == {BO: [rescued.subject]}


def test_weekly_with_a_daily_timer_and_off(office):
    set_choices(ANN, Choices(digest="weekly"), office.settings)
    set_choices(BO, Choices(digest="off"), office.settings)
    told = {}
    for day in range(15):
        office.ahead = day * (DAY - 60)
        office.junk(f"day {day}", ANN, BO)
        told[day] = {name: len(subjects) for name, subjects in office.run().items()}
    assert {day: each for day, each in told.items() if each} == {
        0: {ANN: 1},
        7: {ANN: 7},
        14: {ANN: 7},
    }
    office.junk("at once")
    assert office.run(ANN) == {ANN: ["at once"]}
    with pytest.raises(InputError, match="has chosen no digest"):
        office.run(BO)


def test_the_first_goes_back_a_week_and_a_failure_skips_nothing(office):
    office.junk("old", ANN, BO, age=8 * DAY)
    office.junk("recent", ANN, BO, age=6 * DAY)
    office.junk("new", ANN, BO)
    office.server.script[b"rcpt TO:<ann"] = b"450 busy\r\n"
    assert office.run() == {BO: ["new", "recent"]}
    assert "450 busy" in str(office.errors[ANN])
    del office.server.script[b"rcpt TO:<ann"]
    office.ahead = 5 * DAY
    assert office.run() == {ANN: ["new", "recent"]}


@in_each_store
def test_two_runs_at_once_send_one_digest(office):
    office.junk("one")
    first, second, third = (Mailing(office.settings) for _ in range(3))
    waiting, go_on = threading.Event(), threading.Event()
    office.server.script[b"mail"] = lambda: waiting.set() or (go_on.wait() and b"250 ok\r\n")
    thread = threading.Thread(target=lambda: list(first.send()))
    thread.start()
    assert waiting.wait(30)
    [outcome] = second.send()
    go_on.set()
    thread.join()
    assert "another run" in str(outcome.error)
    assert (list(third.send()), len(office.mails())) == ([], 1)


def test_the_claim_of_a_killed_run_lapses(office):
    office.junk("one")
    office.run()
    Digests(office.settings).change(ANN, lambda told: told._replace(claimed=time.time()))
    office.junk("two")
    assert office.run() == {}
    office.ahead = CLAIM_SECONDS
    assert office.run() == {ANN: ["two"]}


@pytest.mark.parametrize("wrong_by", [400 * DAY, -400 * DAY])
def test_a_wrong_clock_repeats_and_skips_nothing(office, wrong_by):
    set_choices(ANN, Choices(digest="weekly"), office.settings)
    told = []
    for subject, ahead in ("before", 0), ("during", wrong_by), ("after", 7 * DAY):
        office.ahead = ahead
        expire_old(office.store.history, time.time(), 30)
        office.junk(subject)
        told += office.run()[ANN]
    assert told == ["before", "during", "after"]


@in_each_store
def test_the_record_forgets_what_the_history_has_and_goes_with_its_person(office):
    entry = office.junk("one", ANN, BO)
    office.run()
    office.store.history.write([], [entry.number])
    office.junk("two")
    office.run()
    assert len(Digests(office.settings).read()[1][ANN].messages) == 1
    assert erase_user(ANN, office.settings).counts["Records of digests"] == 1
    assert list(Digests(office.settings).read()[1]) == [BO]


def test_a_trials_verdicts_are_never_told(office):
    Digests(office.settings).note_trial(True)
    office.junk("only marked")
    with pytest.raises(InputError, match="trial"):
        office.run()
    Digests(office.settings).note_trial(False)
    office.junk("junked")
    assert office.run() == {ANN: ["junked"]}


def test_a_long_list_is_cut_and_its_only_links_release_its_rows(office):
    office.settings = replace(office.settings, web_url="https://spam.example.net")
    bait = '<a href="http://evil.example/">\u202e{rows}</a> <img src=//evil.example>'
    entries = [
        office.junk(bait, score=5 + n, author="a@evil.example", author_name=bait)
        for n in range(MOST_ROWS + 3)
    ]
    list(Mailing(office.settings).send())
    [mail] = office.mails()
    text, html = body(mail), body(mail, "html")
    assert mail["Subject"] == "103 new messages in your Junk folder"
    for each in (text, unescape(html)):
        assert "Not listed: 3 more" in each
        assert not re.search("evil\\.example|\u202e|@", each)
        tokens = re.findall(r"https://spam.example.net/release\?token=([\w.-]+)", each)
        grants = [grant_of(office.settings, token) for token in tokens]
        assert grants == [(ANN, entry.number) for entry in entries[:MOST_ROWS]]
    assert (html.count("<a "), html.count("<img")) == (MOST_ROWS, 0)
    assert len(html.encode()) < 100_000
    assert office.run() == {}


def test_it_fits_a_phone_loads_nothing_and_turns_dark(office):
    office.junk("W" * 300, author="x" * 300, author_name="<img src=//evil.example/a>")
    [outcome] = Mailing(office.settings).rehearse()
    with chromium() as browser:
        phone = {"width": 320, "height": 600}
        page, loaded = browser.new_page(viewport=phone, color_scheme="dark"), []
        page.route("**", lambda route: (loaded.append(route.request.url), route.abort()))
        page.set_content(body(outcome.mail, "html"))
        assert page.evaluate("document.documentElement.scrollWidth") == phone["width"]
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(255, 255, 255)"
        assert loaded == []


def test_the_command(office, spamnb):
    flags = "--model", office.settings.model, "--domain", "example.net", "--history-days", "30"
    office.junk("Cheap \x1b[2Jpills", ANN, BO)
    printed = spamnb("digest", *flags, "--dry-run", "--user", "ann").stdout
    assert re.findall(r"(?m)^(?:To|Subject): (.*)", printed) == [
        ANN,
        "1 new message in your Junk folder",
        "Cheap [2Jpills",
    ]
    assert "move it from Junk to your inbox in your mail program" in " ".join(printed.split())
    assert "set mail_server" in spamnb("digest", *flags, code=2).stderr
    assert office.mails() == []

    flags += "--mail-server", office.settings.mail_server
    office.server.script[b"rcpt TO:<ann"] = b"450 busy\r\n"
    done = spamnb("digest", *flags, code=75)
    assert done.stdout == f"Told {BO} of 1 message in Junk.\n"
    assert f"the digest for {ANN} waits for the next run" in done.stderr


def test_a_dry_run_stores_nothing_and_prints_no_link_that_works(office, spamnb):
    office.junk("Cheap pills")
    store = Store(office.settings.model)
    before = store.keys.names(), store.moves.dump()
    flags = "--model", office.settings.model, "--domain", "example.net", "--history-days", "30"
    printed = spamnb("digest", *flags, "--web-url", "https://spam.example.net", "--dry-run").stdout
    assert "Release: https://spam.example.net/release?token=...\n" in printed
    assert (store.keys.names(), store.moves.dump()) == before
