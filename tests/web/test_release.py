"""What the page says of moves, and the page that a digest's link opens. The test is the mover."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from rig.page import PHONE
from spamnb.history import links
from spamnb.history.links import LINK_SECONDS, grant_of, release_link
from spamnb.history.moves import DOVECOT, MOVED, Moves, new_move
from spamnb.history.search import History, Query
from spamnb.store.handle import Store
from tests.history.mail import ANN, BO
from tests.web.browsing import click, notice
from tests.web.site import POSTMASTER, address_of, link, taught, words_of


@pytest.fixture
def moves(settings):
    """With a mover that has stopped, so that no request waits for it."""
    made = Moves(settings)
    made.beat(DOVECOT, running=False)
    return made


def entry_of(settings, subject):
    return next(History(settings).search(Query(subject=subject)))


def link_to(settings, subject, person=ANN):
    public = replace(settings, web_url=f"http://{settings.bind}/")
    return release_link(public, person, entry_of(settings, subject).number)


def asked(moves):
    return [(move.person, move.to, move.result) for move in moves.read(None).values()]


def carry_out(moves):
    def edit(known):
        known.update({key: it._replace(result=MOVED, placed=it.to) for key, it in known.items()})

    moves.change([ANN, BO], edit)


def test_without_a_mover_the_page_says_that_it_cannot_move(visit, settings):
    teach = f"{address_of(settings, 'Prize')}/teach"
    text = words_of(visit(ANN).post(teach, label="ham", back="/history"))
    assert "It cannot be moved to the inbox: that is not set up here" in text
    assert "nothing here can move mail" in words_of(visit(POSTMASTER).post(teach, label="ham"))
    assert "Could not be moved" in text


def test_a_correction_asks_for_the_move_and_undo_for_the_way_back(sign_in, settings, moves):
    page = sign_in(ANN)
    page.goto(address_of(settings, "Prize"))
    click(page, "This is not spam")
    assert "waiting to be moved to the inbox: that may take a while" in notice(page)
    assert asked(moves) == [(ANN, "inbox", "")]
    carry_out(moves)
    page.reload()
    assert "It was moved to the inbox." in page.inner_text("main")
    click(page, "Take that back")
    assert "waiting to be moved to Junk" in notice(page)
    assert (asked(moves), taught(settings)) == ([(ANN, "junk", "")], {})


def test_undoing_a_mere_move_keeps_the_earlier_lesson(sign_in, settings, moves):
    History(settings, ANN).teach(entry_of(settings, "Prize").number, "ham")
    page = sign_in(ANN)
    page.goto(address_of(settings, "Prize"))
    click(page, "This is not spam")
    assert "already been told" in notice(page) and asked(moves)
    click(page, "Undo")
    assert (asked(moves), taught(settings)) == ([], {"Prize": {ANN: "ham"}})
    assert "It was not moved, and no longer will be" in notice(page)


def test_mail_that_was_pulled_back_is_shown_to_its_reader(visit, settings, moves, spamnb):
    move = new_move(entry_of(settings, "To both"), ANN, "junk", "pull-back", {})
    moves.change([ANN], lambda known: known.update({move.key: move}))
    carry_out(moves)
    ann, message = visit(ANN), address_of(settings, "To both")
    row = ann.text("/history?subject=both")
    assert "Pulled back" in row and "This is not spam" in row
    assert "It was pulled back to Junk" in ann.text(message)
    assert "ulled back" not in visit(BO).text(message) + visit(BO).text("/history")
    said = spamnb("history", "--subject", "both", "--explain", "--model", settings.model).stdout
    for text in said, visit(POSTMASTER).text(message):
        assert f"For {ANN}: It was pulled back" in text


def test_a_digests_link_releases_one_message_at_a_press_and_signs_nobody_in(
    sign_in, settings, moves
):
    page = sign_in(BO, viewport=PHONE)
    page.context.clear_cookies()
    page.goto(link_to(settings, "Prize"))
    assert "prizes@lucky.example" in page.inner_text("main") and ANN not in page.content()
    assert (asked(moves), taught(settings)) == ([], {})
    click(page, "Not spam: move it to my inbox")
    assert (asked(moves), taught(settings)) == ([(ANN, "inbox", "")], {"Prize": {ANN: "ham"}})
    carry_out(moves)
    page.get_by_role("link", name="Look again").click()
    expect(page.get_by_role("status")).to_contain_text("It was moved to the inbox.")
    click(page, "Undo")
    assert (asked(moves), taught(settings)) == ([(ANN, "junk", "")], {})
    assert page.context.cookies() == [] and page.goto("/history").status == 403


def test_a_link_is_good_for_its_own_message_person_and_time_only(app, settings, monkeypatch):
    def token_of(url):
        return url.partition("token=")[2]

    def answers(token):
        client = app.test_client()
        return {
            client.open("/release", query_string={"token": token}, method=method).status_code
            for method in ("GET", "POST")
        }

    token, other = token_of(link_to(settings, "Prize")), token_of(link_to(settings, "plan", BO))
    assert grant_of(settings, token) == (ANN, entry_of(settings, "Prize").number)
    for at in range(4):
        parts = token.split(".")
        parts[at] = other.split(".")[at] if at != 2 else "ffffffffff"
        assert answers(".".join(parts)) == {403}
    for false in "", "...", "é", "a.b.c.d", token[:-1], token_of(link(settings, ANN)):
        assert answers(false) == {403}
    assert answers(token_of(link_to(settings, "plan", ANN))) == {404}
    assert "why=link" in app.test_client().get(f"/sign-in?token={token}").location
    with monkeypatch.context() as patch:
        patch.setattr(links, "time", SimpleNamespace(time=lambda: time.time() + LINK_SECONDS))
        assert answers(token) == {403}
    Store(settings.model).keys.revoke([ANN])
    assert answers(token) == {403} and grant_of(settings, other)
    assert taught(settings) == {} and release_link(settings, ANN, 1) is None
