"""In a real browser: the page claims only what happened, and says what the terminal says."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from rig.support import make_message
from spamnb.history.search import History, Query
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.policy.site_data import Choices, OwnThresholds
from spamnb.users import set_thresholds, show_user
from tests.history.mail import ANN, BO, record
from tests.web.browsing import click, notice, press, settle
from tests.web.site import POSTMASTER, address_of, mail, rules, taught

FAILED = b"Authentication-Results: mx.example.net; dmarc=fail header.from=club.example\r\n"


@pytest.fixture
def settings(settings):
    return replace(settings, domain=("example.net",), trust_results=("mx.example.net",))


@pytest.fixture
def terminal(spamnb, settings):
    def run(*arguments):
        ran = spamnb(*arguments, "--model", settings.model, "--domain", "example.net")
        return ran.stdout + ran.stderr

    return run


def teach(settings, label, account, messages, **state):
    lessons = [make_lesson(each, label, account, settings)._replace(**state) for each in messages]
    Learner(settings).apply(Changes(lessons))


def add_rule(page, action, pattern, whose=""):
    page.goto("/rules")
    page.get_by_label("Sender").fill(pattern)
    page.get_by_role("textbox", name="For").fill(whose)
    page.get_by_label("Action").select_option(action)
    click(page, "Add the rule")
    return notice(page)


def test_always_allow_says_when_it_will_not_help(sign_in, settings, terminal):
    record(settings, (FAILED + mail("spam", 200, "Club news", "news@club.example"), ANN))
    Rulebook(settings).add([RuleEntry("block", "lucky.example", ANN)])
    page = sign_in(POSTMASTER)
    for subject, sender, caution in (
        ("Club news", "news@club.example", "from news@club.example could not prove its sender"),
        ("Prize", "prizes@lucky.example", f"gives way to “block lucky.example for {ANN}”"),
    ):
        page.goto(address_of(settings, subject))
        click(page, "Always allow")
        assert caution in notice(page) and "will not be flagged" not in notice(page)
        assert caution in terminal("rule", "allow", sender)
    page.goto(address_of(settings, "Minutes"))
    click(page, "Always allow")
    assert "will not be flagged" in notice(page) and "Take care" not in notice(page)


def test_everyone_is_the_site_and_a_rash_rule_is_warned_of(sign_in, settings, terminal):
    page = sign_in(POSTMASTER)
    assert "Take care" not in add_rule(page, "block", "foe.example", "Everyone")
    assert rules(settings) == [("block", "foe.example", None)]
    for pattern, whose, caution in (
        ("*.com", "everyone", "every domain that anyone has registered under com"),
        ("example.net", "everyone", "your own domain example.net"),
        ("foe.example", "anne", "no mail for anne@example.net"),
    ):
        assert caution in add_rule(page, "block", pattern, whose)
        assert caution in terminal("rule", "block", pattern, "--user", whose)


def test_an_outvoted_lesson_is_not_called_learned(sign_in, settings, terminal):
    teach(settings, "ham", "", [mail("ham", 102, "To both")])
    page = sign_in(ANN)
    page.goto("/history?subject=both")
    click(page, "This is spam")
    assert "has not learned from it" in notice(page) and "has learned" not in notice(page)
    expect(page.locator("tbody")).to_contain_text("Lesson outvoted")
    assert "has not learned from it" in terminal("history", "--subject", "both", "--explain")


def test_a_correction_says_that_it_leaves_the_rule(sign_in, settings):
    Rulebook(settings).add([RuleEntry("block", "shop.example")])
    record(settings, (mail("ham", 200, "Ruled"), ANN))
    page = sign_in(ANN)
    page.goto(address_of(settings, "Ruled"))
    click(page, "This is not spam")
    assert "A rule blocked its sender, and a lesson does not change a rule" in notice(page)


def test_mail_that_was_only_kept_is_not_called_taught(sign_in, settings):
    teach(settings, "ham", ANN, [mail("ham", 100, "Minutes")], deliberate=False)
    page = sign_in(ANN)
    page.goto(address_of(settings, "Minutes"))
    assert "Take that back" not in page.inner_text("main")
    click(page, "This is not spam")
    assert "has learned" in notice(page)


def test_approve_asks_settles_what_was_shown_and_can_be_undone(sign_in, settings, terminal):
    shown, later = ([make_message("ham", at + n) for n in range(6)] for at in (300, 400))
    teach(settings, "ham", "", shown[:2])
    teach(settings, "spam", BO, shown, held=True)
    page = sign_in(POSTMASTER)
    page.goto("/held")
    teach(settings, "spam", BO, later, held=True)
    teach(settings, "ham", BO, [make_message("spam", 300)], held=True)
    page.get_by_text("It was meant").click()
    assert show_user(BO, settings).lessons == {"held": 13}
    click(page, "Yes, approve 6 lessons")
    assert "Approved 6 lessons. 2 of them do not count" in notice(page)
    assert show_user(BO, settings).lessons == {"spam": 6, "held": 7}
    click(page, "Undo")
    assert show_user(BO, settings).lessons == {"held": 13}
    click(page, "It was a slip: discard them", page.locator("section", has_text="12 messages"))
    assert show_user(BO, settings).lessons == {"held": 1}
    click(page, "Undo")
    said = terminal("lessons", "approve", "--label", "spam")
    assert "Approved 12 lessons.\n2 of them do not count" in said
    assert show_user(BO, settings).lessons == {"spam": 12, "held": 1}


def test_the_queue_keeps_its_place_through_undo_and_back(sign_in, settings):
    page = sign_in(ANN)
    page.goto("/unsure")
    focused = page.locator("li:focus")
    for key in "jsu":
        press(page, key)
    expect(focused).to_contain_text("Doubt 2")
    press(page, "j")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Doubt 3")
    page.go_back()
    expect(focused).to_contain_text("Doubt 3")
    press(page, "n")
    assert taught(settings) == {"Doubt 3": {ANN: "ham"}}


def test_keys_that_are_pressed_ahead_teach_the_messages_in_turn(sign_in, settings):
    page = sign_in(ANN)
    page.goto("/unsure")
    page.evaluate("""for (const key of 'snujn') document.activeElement.dispatchEvent(
        new KeyboardEvent('keydown', {key, bubbles: true}))""")
    settle(page)
    assert taught(settings) == {"Doubt 1": {ANN: "spam"}, "Doubt 3": {ANN: "ham"}}


def test_a_held_answer_leaves_her_queue_and_is_marked(sign_in, settings):
    teach(settings, "spam", ANN, [mail("ham", 111, "Doubt 1")], held=True)
    ann, postmaster = sign_in(ANN), sign_in(POSTMASTER)
    ann.goto("/unsure")
    assert "Doubt 1" not in ann.inner_text("main")
    ann.goto("/history?subject=doubt")
    expect(ann.get_by_role("row").filter(has_text="Doubt 1")).to_contain_text("Lesson held")
    postmaster.goto("/unsure")
    expect(postmaster.locator("li", has_text="Doubt 1")).to_contain_text("Lesson held")


def test_check_judges_the_pasted_text_after_back(sign_in):
    page = sign_in(POSTMASTER)
    page.goto("/check")
    file = {"name": "a.eml", "mimeType": "text/plain", "buffer": mail("spam", 1, "Earlier")}
    with page.expect_navigation():
        page.get_by_label("Or choose a file").set_input_files(file)
    page.go_back()
    page.get_by_label("Paste a message").fill(pasted := mail("ham", 1, "Later").decode())
    page.get_by_label("Judge it for").fill("ann@@example")
    click(page, "Check it")
    expect(page.get_by_role("alert")).to_contain_text("is not an address")
    expect(page.get_by_label("Paste a message")).to_have_value(pasted.replace("\r", ""))
    page.get_by_label("Judge it for").fill("ann")
    click(page, "Check it")
    assert "“Later”" in page.inner_text("main")


def test_a_message_names_its_rule_its_threshold_and_who_refused_it(sign_in, settings, terminal):
    Rulebook(settings).add([RuleEntry("block", "*@foe.example", ANN)])
    set_thresholds(BO, OwnThresholds(7.5), settings)
    record(settings, (mail("ham", 200, "Ruled", "x@foe.example"), ANN))
    refused = {"outcome": "refused", "reply": "552 Mailbox full"}
    record(settings, (mail("ham", 201, "Quota"), BO), **refused)
    record(replace(settings, reject_score=5), (mail("spam", 200, "Vile"), ANN), **refused)
    page = sign_in(POSTMASTER)
    for subject, text in (
        ("Ruled", "The recipient's own rule blocks *@foe.example"),
        ("Quota", "The threshold for spam was 7.5"),
        ("Quota", "behind spamnb refused it, so it did not arrive. The reply was “552 Mailbox"),
        ("Vile", "spamnb refused it as spam"),
    ):
        page.goto(address_of(settings, subject))
        assert text in page.inner_text("main")
        assert text in terminal("history", "--subject", subject, "--explain")


def test_the_points_add_up_to_the_score(sign_in, settings):
    page = sign_in(POSTMASTER)
    for entry in History(settings).search(Query()):
        page.goto(f"/messages/{entry.number}")
        figures = page.locator(".reasons .figure").all_inner_texts()
        *points, score = (int(re.sub(r"[.\s]", "", each.replace("−", "-"))) for each in figures)
        assert sum(points) == score, entry.subject


def test_a_search_takes_what_people_type_and_shows_the_senders_name(sign_in, settings, terminal):
    record(settings, (mail("ham", 200, "Your order has left", "Zoe Lenz <z@bücher.example>"), ANN))
    page = sign_in(ANN)
    for field, text in (
        ("From", '"Lenz, Zoe" <z@bücher.example>'),
        ("From", "Lenz, Zoe"),
        ("From", "bücher.example"),
        ("From", "Bücher"),
        ("Subject", "left order"),
    ):
        page.goto("/history")
        page.get_by_label(field, exact=True).fill(text)
        click(page, "Search")
        assert ["Zoe Lenz" in row for row in page.locator("tbody tr").all_inner_texts()] == [True]
    assert "(Zoe Lenz)" in terminal("history", "--from", "Zoe <z@bücher.example>")


def test_erasing_says_what_will_go_and_leaves_colleagues_theirs(sign_in, settings, terminal):
    record(settings, (mail("ham", 200, "Farewell", BO), ANN))
    Rulebook(settings).add([RuleEntry("allow", BO, ANN), RuleEntry("block", "foe.example", BO)])
    page = sign_in(POSTMASTER)
    page.goto("/user/erase?address=boo")
    assert "nothing of boo@example.net to erase" in page.inner_text("main")
    expect(page.get_by_role("button", name="Erase")).to_have_count(0)
    what = "Rules: 1. Messages in the history: 3."
    assert what in terminal("user", "erase", BO, "--dry-run")
    page.goto(f"/user?address={BO}")
    page.get_by_role("link", name="Erase").click()
    expect(page.get_by_role("row", name="Messages in the history")).to_contain_text("3")
    page.get_by_label("Type their address").fill(BO)
    click(page, "Erase for good")
    assert what in notice(page)
    assert rules(settings) == [("allow", BO, ANN)]
    assert any(History(settings, ANN).search(Query(subject="Farewell")))


def test_a_user_sets_her_own_threshold_digest_and_filing(sign_in, settings, terminal):
    page = sign_in(ANN)
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_label("Digest")).to_have_value("daily")
    page.get_by_label("Digest").select_option("weekly")
    click(page, "Save", page.get_by_role("region", name="What happens to spam"))
    assert show_user(ANN, settings).choices == Choices(None, "weekly")
    page.get_by_role("combobox", name="Spam").select_option("inbox")
    click(page, "Save", page.get_by_role("region", name="What happens to spam"))
    assert show_user(ANN, settings).choices == Choices(True, "weekly")
    click(page, "Undo")
    assert show_user(ANN, settings).choices == Choices(False, "weekly")
    page.get_by_label("Spam from").fill("0")
    click(page, "Save", page.get_by_role("region", name="Thresholds"))
    assert "good mail will often be junked" in notice(page)
    assert show_user(ANN, settings).thresholds == (0, 0)
    click(page, "Undo")
    assert show_user(ANN, settings).own_thresholds == OwnThresholds()
    assert "good mail will often be junked" in terminal("user", "set", ANN, "--spam-score", "0")
