"""The real command, in a real browser."""

import pytest
from playwright.sync_api import expect

from rig.page import DESKTOP, PHONE
from rig.support import make_message
from spamnb.policy.rulebook import Rulebook, RuleEntry
from tests.history.mail import ANN, BO, record
from tests.web.browsing import click, press
from tests.web.site import (
    HOSTILE,
    PAGES,
    POSTMASTER,
    POSTMASTERS_PAGES,
    address_of,
    link,
    mail,
    rules,
    taught,
)

SPAM = make_message("spam", 500).decode()
UNNAMED = """[...document.querySelectorAll('a, button, select, textarea, input:not([type=hidden])')]
    .filter((each) => !(each.labels?.length || each.textContent.trim()))
    .map((each) => each.outerHTML)"""


def test_a_user_cannot_reach_anothers_entry_by_changing_the_address(sign_in):
    bo, ann = sign_in(BO), sign_in(ANN)
    bo.get_by_role("link", name="Secret plan").click()
    expect(bo.get_by_role("heading", level=1)).to_have_text("Secret plan")
    for address, status in (
        (bo.url, 404),
        (f"/history?user={BO}", 200),
        (f"/user?address={BO}", 403),
    ):
        assert ann.goto(address).status == status
        assert "Secret" not in ann.content()


@pytest.mark.parametrize("script", [True, False], ids=["with script", "without"])
def test_each_action_on_a_message_can_be_undone(sign_in, settings, script):
    page = sign_in(ANN, java_script_enabled=script)
    page.goto(address_of(settings, "Prize"))
    for button, label in ("This is spam", "spam"), ("This is not spam", "ham"):
        click(page, button)
        assert taught(settings) == {"Prize": {ANN: label}}
        click(page, "Undo")
        assert taught(settings) == {}
    for action in "allow", "block":
        click(page, f"Always {action}")
        assert rules(settings) == [(action, "prizes@lucky.example", ANN)]
        click(page, "Undo")
        assert rules(settings) == []


def test_undo_brings_back_what_was_there_before(sign_in, settings):
    page = sign_in(POSTMASTER)
    page.goto(address_of(settings, "Prize"))
    for button in (
        "This is spam",
        "This is not spam",
        "Undo",
        "Always allow",
        "Always block",
        "Undo",
    ):
        click(page, button)
    for button in "Remove the rule", "Undo":
        click(page, button)
    assert taught(settings) == {"Prize": {"": "spam"}}
    assert rules(settings) == [("allow", "prizes@lucky.example", None)]
    click(page, "Take that back")
    assert taught(settings) == {}


def test_a_row_of_a_search_is_corrected_in_one_click(sign_in, settings):
    page = sign_in(ANN)
    page.goto("/history")
    page.get_by_label("From", exact=True).fill("LUCKY")
    click(page, "Search")
    click(page, "This is not spam")
    assert taught(settings) == {"Prize": {ANN: "ham"}}
    expect(page.get_by_role("status")).to_contain_text("It cannot be moved")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tr:focus")).to_contain_text("Taught as good")


def test_the_queue_is_worked_by_keyboard(sign_in, settings):
    page = sign_in(ANN)
    page.goto("/unsure")
    focused = page.locator("li:focus")
    for key, subject in (
        ("k", "Doubt 1"),
        ("j", "Doubt 2"),
        ("ArrowDown", "Doubt 3"),
        ("k", "Doubt 2"),
    ):
        page.keyboard.press(key)
        expect(focused).to_contain_text(subject)
    press(page, "s")
    expect(focused).to_contain_text("Doubt 3")
    press(page, "n")
    assert taught(settings) == {"Doubt 2": {ANN: "spam"}, "Doubt 3": {ANN: "ham"}}
    press(page, "u")
    assert taught(settings) == {"Doubt 2": {ANN: "spam"}}
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Doubt 3")


def test_a_message_is_pasted_or_dropped(sign_in):
    page = sign_in(ANN)
    page.goto("/check")
    page.get_by_label("Paste a message").fill(SPAM)
    click(page, "Check it")
    pasted = page.inner_text("main")
    assert "took this for spam" in pasted
    words = page.get_by_role("region", name="Words that speak for spam").locator("bdi")
    assert set(words.all_inner_texts()) & set(SPAM.split())
    page.goto("/check")
    files = page.evaluate_handle(
        "text => { const it = new DataTransfer(); it.items.add(new File([text], 'a')); return it }",
        SPAM,
    )
    with page.expect_navigation():
        page.dispatch_event("h1", "drop", {"dataTransfer": files})
    assert page.inner_text("main") == pasted


def test_a_hostile_subject_stays_text(sign_in, settings):
    # Without the content policy, so that escaping alone has to do it.
    page = sign_in(POSTMASTER, bypass_csp=True)

    def check():
        text = page.text_content("main")
        assert HOSTILE[:45] in text and "\u202e" not in text
        assert page.locator("main img, main script").count() == 0

    for path in "/", "/history", address_of(settings, "onerror"):
        page.goto(path)
        check()
    page.goto("/history?subject=onerror")
    click(page, "This is not spam")
    assert HOSTILE[:45] in page.inner_text("#notice")
    page.get_by_label("Subject").fill(HOSTILE)
    click(page, "Search")
    check()
    expect(page.get_by_label("Subject")).to_have_value(HOSTILE)
    page.goto("/check")
    page.get_by_label("Paste a message").fill(f"Subject: {HOSTILE}\u202e\n\n{HOSTILE}")
    click(page, "Check it")
    check()


def test_the_browser_runs_no_script_that_slips_into_a_page(sign_in):
    page = sign_in(ANN)
    with page.expect_console_message(lambda line: "Content Security Policy" in line.text):
        page.evaluate("document.body.innerHTML = '<img src=/none onerror=\"window.ran = 1\">'")
    assert page.evaluate("[window.ran, document.cookie]") == [None, ""]


def test_revoking_locks_out_a_page_that_is_open(sign_in, settings, spamnb):
    page = sign_in(ANN)
    page.goto(address_of(settings, "Prize"))
    spamnb("web", "revoke", "--user", ANN, "--model", settings.model)
    click(page, "This is not spam")
    expect(page.get_by_role("heading")).to_have_text("Sign in with a link")
    assert taught(settings) == {}
    page.goto(link(settings, ANN, seconds=-1))
    expect(page.get_by_role("heading")).to_have_text("That link does not work")


@pytest.mark.parametrize(("size", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")])
def test_every_page_fits_the_screen_and_names_its_controls(sign_in, settings, size, scheme):
    Rulebook(settings).add([RuleEntry("block", f"{'w' * 60}@{'w' * 60}.example", ANN)])
    page = sign_in(POSTMASTER, viewport=size, color_scheme=scheme)
    for path in [*PAGES, *POSTMASTERS_PAGES, address_of(settings, "onerror"), "/none"]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], path
        assert page.evaluate(UNNAMED) == [] and page.locator("h1").count() == 1, path
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 128) == (scheme == "dark")


def test_on_a_phone_a_subject_has_its_rows_width_and_no_notice_covers_it(sign_in, settings):
    record(settings, *[(mail("ham", at, f"Order {at} leaves on Friday"), ANN) for at in range(30)])
    page = sign_in(POSTMASTER, viewport=PHONE)
    page.goto("/history")
    row = page.get_by_role("row").filter(has_text="Order 15 ")
    click(page, "This is spam", row)
    expect(row).to_be_focused()
    subject, notice = row.get_by_role("link").bounding_box(), page.locator("#notice").bounding_box()
    assert subject["width"] > 0.75 * PHONE["width"]
    assert subject["y"] >= notice["y"] + notice["height"]
