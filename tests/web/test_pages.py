"""What the pages say and do, through Flask's client."""

import gzip
import html
import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pytest

from rig.redis_server import RedisServer
from rig.relay import serving
from rig.support import free_port, make_maildir, make_message
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.policy.site_data import Choices
from spamnb.settings import Settings
from spamnb.users import set_choices, show_user
from spamnb.web import check
from spamnb.web.app import make_app
from tests.history.mail import ANN, BO, record
from tests.web.site import (
    PAGES,
    POSTMASTER,
    POSTMASTERS_PAGES,
    Visit,
    address_of,
    fill,
    link,
    mail,
    rules,
    taught,
    words_of,
)

SPAM = make_message("spam", 500)


@pytest.fixture
def visit_with(log):
    return lambda settings, user: Visit(make_app(settings, log.append), link(settings, user))


def test_the_overview_counts_mail_and_corrections(visit, settings):
    visit(ANN).post(f"{address_of(settings, 'Prize')}/teach", label="ham")
    text = visit(POSTMASTER).text("/")
    assert "Good 3 33% of all mail Unsure 4 44% of all mail Spam 2 22%" in text
    assert "Corrected 1 1 wrongly flagged" in text and "26 good and 25 spam" in text


def test_the_overview_asks_the_relay_how_it_is(visit_with, settings, tmp_path):
    def state(metrics):
        return visit_with(replace(settings, metrics=metrics), POSTMASTER).text("/")

    next_hop = f"maildir:{make_maildir(tmp_path / 'Maildir')}"
    with serving("--model", settings.model, "--forward", next_hop) as relay:
        assert "The relay Running" in state(f"127.0.0.1:{relay.metrics_port}")
        assert "no report of spamnb's" in state(f"127.0.0.1:{relay.port}")
    assert "The relay Not answering" in state(f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("days", [0, 14])
def test_a_new_site_says_why_it_is_empty(visit_with, days):
    postmaster = visit_with(Settings(history_days=days), POSTMASTER)
    texts = {path: postmaster.text(path) for path in PAGES + POSTMASTERS_PAGES}
    for path in "/", "/history":
        assert ("No mail yet" if days else "history_days = 14") in texts[path]
    assert ("Nothing is waiting" if days else "The history is off") in texts["/unsure"]


def test_a_site_on_the_starter_takes_its_first_lesson(visit_with):
    settings = Settings(history_days=14)
    record(settings, (mail("spam", 1, "First"), ANN))
    visit_with(settings, ANN).post(f"{address_of(settings, 'First')}/teach", label="spam")
    assert taught(settings) == {"First": {ANN: "spam"}}


def test_paging_keeps_the_search_and_misses_nothing(visit, settings):
    record(settings, *[(mail("ham", at, f"Bulk {at}."), ANN) for at in range(60)])
    ann = visit(ANN)
    first = ann.get("/history?subject=BULK").text
    second = ann.get(html.unescape(re.search('rel="next" href="(.*?)"', first)[1])).text
    assert re.findall(r"Bulk (\d+)\.", first + second) == [str(at) for at in range(60)][::-1]
    assert "Minutes" not in second and 'rel="next"' not in second


@pytest.mark.parametrize(
    "value", ["", "%00", "%ff", "-1", "9" * 5000, "1e999", "'%22%25_", "@", "é@é.", "0001-01-01"]
)
def test_no_value_in_an_address_breaks_a_page(visit, value):
    postmaster = visit(POSTMASTER)
    paths = [f"/history?{name}=" for name in ("from", "subject", "user", "verdict", "since", "id")]
    paths += ["/history?before=", "/unsure?before=", "/?days=", "/rules?start=", "/rules?find="]
    for path in [*paths, "/user?address=", "/messages/"]:
        assert postmaster.get(path + value).status_code in (200, 400, 404), path


def test_the_queue_has_a_message_once_however_often_it_came(visit, settings):
    record(replace(settings, unsure_score=-100, spam_score=100), (mail("ham", 111, "Doubt 1"), BO))
    assert visit(POSTMASTER).text("/unsure").count("Doubt 1") == 1


def test_a_message_says_what_decided_it(visit, settings):
    ann = visit(ANN)
    assert "is high enough to flag it" in ann.text(address_of(settings, "Prize"))
    ann.post("/rules", action="block", pattern="shop.example")
    record(settings, (mail("ham", 200, "Alone"), ANN), (mail("ham", 201, "Shared"), ANN, BO))
    assert "own rule blocks shop.example. That decided" in ann.text(address_of(settings, "Alone"))
    shared = address_of(settings, "Shared")
    assert "the most lenient of their verdicts" in ann.text(shared)
    assert "rule blocks" not in visit(BO).text(shared)


@pytest.mark.parametrize("author", ["*@shop.example", "shop.example", "list:x@shop.example", ""])
def test_a_sender_cannot_widen_the_rule_that_is_offered(visit, settings, author):
    record(settings, (mail("spam", 200, "Wide", f'<"{author}">'), ANN))
    record(settings, (mail("spam", 201, "Bare", f"<{author}>"), ANN))
    ann = visit(ANN)
    for subject in "Wide", "Bare":
        offered = re.findall('"pattern" value="(.*?)"', ann.get(address_of(settings, subject)).text)
        assert set(offered) <= {"x@shop.example"}


def test_a_mistyped_rule_comes_back_with_the_cause(visit, settings):
    answer = visit(ANN).post("/rules", action="block", pattern="a@@b", back="/rules")
    assert "is not a pattern" in answer.text and 'value="a@@b"' in answer.text
    assert rules(settings) == []


def test_the_postmaster_sets_thresholds_invites_and_erases(app, visit, settings):
    postmaster = visit(POSTMASTER)
    assert "not a score" in postmaster.post("/user/thresholds", address=BO, spam_score="nan").text
    postmaster.post("/user/thresholds", address=BO, spam_score="8")
    assert show_user(BO, settings).thresholds.spam_score == 8
    bo = Visit(
        app, re.search('value="(http.*?)"', postmaster.post("/user/link", address=BO).text)[1]
    )
    assert f"Signed in as {BO}" in bo.text("/")
    postmaster.post("/user/revoke", address=BO)
    assert not bo.is_signed_in
    assert "Nothing was erased" in postmaster.post("/user/erase", address=BO, again=ANN).text
    assert "Secret" in postmaster.text("/history")
    postmaster.post("/user/erase", address=BO, again=BO)
    assert "Secret" not in postmaster.text("/history") and BO not in postmaster.text("/users")


@pytest.mark.parametrize(("action", "counting"), [("approve", 50), ("discard", 0)])
def test_held_lessons_are_shown_and_settled(visit, settings, action, counting):
    known = [make_message("ham", number) for number in range(200, 250)]
    Learner(settings).apply(Changes([make_lesson(each, "ham", "", settings) for each in known]))
    slip = [make_message("ham", number) for number in range(300, 349)] + [mail("ham", 1, "Slip")]
    record(settings, (slip[-1], BO))
    Learner(settings).apply(Changes([make_lesson(each, "spam", BO, settings) for each in slip]))
    postmaster = visit(POSTMASTER)
    assert "50 lessons may be a slip" in postmaster.text("/")
    assert re.search("They filed 50 messages as spam.* Slip ", postmaster.text("/held"))
    batch = re.search('name="batch" value="(.*?)"', postmaster.get("/held").text)[1]
    assert "out of date" in postmaster.post(f"/held/{action}", batch="0").text
    assert "Nothing is held" in postmaster.post(f"/held/{action}", batch=batch, back="/held").text
    assert "no longer held" in postmaster.post(f"/held/{action}", batch=batch).text
    assert show_user(BO, settings).lessons.total() == counting


@pytest.mark.parametrize(
    "data",
    [b"\xef\xbb\xbf" + SPAM, gzip.compress(SPAM), b"From a Mon Jan  5 10:00:00 2026\n" + SPAM],
    ids=["marked as UTF-8", "compressed", "mbox"],
)
def test_a_file_is_judged_as_the_same_text_pasted(visit, data):
    ann = visit(ANN)
    pasted = words_of(ann.post("/check", message=f"\n{SPAM.decode()}"))
    assert "took this for spam" in pasted and "Words that speak for spam" in pasted
    assert words_of(ann.post("/check", file=(BytesIO(data), "a.eml"))) == pasted


@pytest.mark.parametrize(
    ("charset", "word"),
    [("iso-8859-1", "søster"), ("koi8-r", "привет"), ("shift_jis", "привет"), ("latin1", "привет")],
)
def test_pasted_text_is_read_as_it_looks_whatever_charset_it_names(visit, settings, charset, word):
    head = "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/plain; charset="
    known = [f"Subject: {n}\n{head}utf-8\n\n{word}\n--b--\n".encode() for n in range(9)]
    Learner(settings).apply(Changes([make_lesson(each, "spam", "", settings) for each in known]))
    pasted = f"Subject: hello\n{head}{charset}\n\n{word}\n--b--\n"
    assert word.replace("ø", "o") in words_of(visit(ANN).post("/check", message=pasted))


def test_what_cannot_be_checked_is_refused_with_the_cause(visit):
    ann, mbox = visit(ANN), (b"From a Mon Jan  5 10:00:00 2026\n" + SPAM + b"\n") * 2
    assert "Paste a message into the box" in ann.post("/check", message=" ").text
    assert "both a file" in ann.post("/check", message="a", file=(BytesIO(SPAM), "a.eml")).text
    for data, cause in (b"", "empty"), (mbox, "several"), (b"x" * check.LARGEST_MESSAGE, "32 MiB"):
        answer = ann.post("/check", file=(BytesIO(data), "a.eml"))
        assert answer.status_code in (400, 413) and cause in words_of(answer)


@pytest.mark.parametrize("ending", ["", ".history", ".site"])
def test_only_the_postmaster_is_told_which_file_is_damaged(visit, settings, log, ending):
    ann, postmaster, damaged = visit(ANN), visit(POSTMASTER), Path(settings.model + ending)
    damaged.write_bytes(b"damaged" * 1000)
    assert str(damaged) in "".join(postmaster.get(path).text for path in PAGES)
    assert str(damaged.parent) not in "".join(ann.get(path).text for path in PAGES)
    assert log and all(str(damaged) in line for line in log)
    log.clear()


def test_with_redis_a_session_holds_on_every_host(visit_with, log):
    with RedisServer() as server:
        fill(settings := Settings(model=server.url, history_days=14))
        here, there = visit_with(settings, POSTMASTER), visit_with(settings, ANN)
        cookie = here.client.get_cookie("spamnb-session-9626")
        there.client.set_cookie(cookie.key, cookie.value)
        here.post(f"{address_of(settings, 'Prize')}/teach", label="ham")
        texts = {path: there.text(path) for path in PAGES + POSTMASTERS_PAGES}
        assert "Taught as good" in texts["/history"] and "Secret doubt" in texts["/unsure"]
    assert there.get("/").status_code == 503 and log.pop()


def test_the_postmasters_correction_shows_in_one_users_mail(visit, settings):
    teach, back = f"{address_of(settings, 'Prize')}/teach", f"/history?user={ANN}"
    assert "Taught as good" in words_of(visit(POSTMASTER).post(teach, label="ham", back=back))


def test_a_correction_puts_no_empty_model_in_the_place_of_a_lost_one(visit, settings, log):
    ann, teach = visit(ANN), f"{address_of(settings, 'Prize')}/teach"
    Path(settings.model).unlink()
    assert ann.post(teach, label="ham").status_code == 500
    assert "does not exist" in log.pop() and not Path(settings.model).exists()


def test_every_listed_user_can_be_opened(visit, settings):
    record(settings, (mail("spam", 200, "Odd"), "a b@@example.net", "*@example.net"))
    postmaster = visit(POSTMASTER)
    links = re.findall(r'href="(/user\?.*?)"', postmaster.get("/users").text)
    assert {postmaster.get(html.unescape(each)).status_code for each in links} == {200}


@pytest.mark.parametrize("web_url", [None, "http://localhost"])
def test_a_link_that_only_this_host_can_open_says_so(visit_with, settings, web_url):
    postmaster = visit_with(replace(settings, web_url=web_url), POSTMASTER)
    text = words_of(postmaster.post("/user/link", address=BO))
    assert "Send them this link" in text and ("set web_url" in text) == (not web_url)


def test_flagged_mail_says_where_to_look_but_not_in_a_trial(visit, visit_with, settings):
    prize, trial = address_of(settings, "Prize"), replace(settings, header_prefix="X-Spamnb")
    assert "Junk folder" in visit(ANN).text(prize)
    assert "Junk folder" not in visit(ANN).text(address_of(settings, "Minutes"))
    assert "Junk folder" not in visit_with(trial, ANN).text(prize)
    set_choices(ANN, Choices(tag_only=True), settings)
    record(settings, (mail("spam", 200, "Marked"), ANN))
    assert "left in the inbox" in visit(ANN).text(address_of(settings, "Marked"))
