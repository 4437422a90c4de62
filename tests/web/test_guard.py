"""Who gets in, and what each request must pass."""

import time
from dataclasses import replace
from pathlib import Path

import pytest

from spamnb.policy.rulebook import Rulebook
from spamnb.store import keys
from spamnb.store.handle import Store
from spamnb.web.access import SESSION_SECONDS, _serializer
from spamnb.web.app import make_app
from spamnb.web.guard import OPEN_TO_ALL, cookie_name
from spamnb.web.location import locate
from tests.history.mail import ANN, BO
from tests.web.site import (
    PAGES,
    POSTMASTER,
    POSTMASTERS_PAGES,
    Visit,
    address_of,
    link,
    rules,
    taught,
    words_of,
)

BLOCK = {"action": "block", "pattern": "shop.example"}


def routes(app, method):
    """All that the app has, so that a new one is not forgotten."""
    found = [
        rule.rule.replace("<int:number>", "1")
        for rule in app.url_map.iter_rules()
        if method in rule.methods and rule.endpoint not in OPEN_TO_ALL
    ]
    assert len(found) > 8
    return found


def session_cookie(settings):
    return cookie_name(locate(settings), "session")


def stored(settings):
    return {file.name: file.read_bytes() for file in Path(settings.model).parent.iterdir()}


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_every_route_needs_a_sign_in(app, method):
    for path in routes(app, method):
        answer = app.test_client().open(path, method=method)
        assert answer.status_code == 403 and "Sign in with a link" in answer.text, path


def test_every_change_needs_the_sessions_own_token(app, visit):
    one, other = visit(POSTMASTER), visit(POSTMASTER)
    for path in routes(app, "POST"):
        for token in None, "", "é", other.csrf:
            answer = one.post(path, csrf=token)
            assert answer.status_code == 403 and "nothing changed" in answer.text, path


def test_no_get_changes_anything(app, visit, settings):
    postmaster, message = visit(POSTMASTER), address_of(settings, "Minutes")
    before = stored(settings)
    fields = BLOCK | {"label": "spam", "address": ANN, "again": ANN, "csrf": postmaster.csrf}
    for path in routes(app, "GET") + routes(app, "POST"):
        answer = postmaster.get(path.replace("/messages/1", message), query_string=fields)
        assert answer.status_code in ((404,) if path == "/settings" else (200, 405)), path
    assert stored(settings) == before


@pytest.mark.parametrize("origin", ["http://evil.example", "http://localhost:81", "null"])
def test_a_form_from_another_origin_is_refused_even_with_the_token(visit, settings, origin):
    ann = visit(ANN)
    assert ann.post("/rules", {"Origin": origin}, **BLOCK).status_code == 403
    assert rules(settings) == []
    assert ann.post("/rules", {"Origin": "http://localhost"}, **BLOCK).status_code == 200


@pytest.mark.parametrize(
    ("more", "host", "is_answered"),
    [
        ({}, "127.0.0.1:9626", True),
        ({}, "LOCALHOST:8000", True),
        ({}, "[::1]:9626", True),
        ({}, "evil.example", False),
        ({}, "localhost.evil.example", False),
        ({}, "127.0.0.1@evil.example", False),
        ({}, "192.0.2.1", False),
        ({}, "", False),
        ({"bind": "0.0.0.0:9626"}, "192.0.2.1:9626", True),
        ({"bind": "0.0.0.0:9626"}, "evil.example:9626", False),
        ({"web_url": "https://Spam.example.org/"}, "spam.example.org", True),
        ({"web_url": "https://spam.example.org"}, "example.org", False),
    ],
)
def test_only_its_own_host_names_are_answered(settings, log, more, host, is_answered):
    client = make_app(replace(settings, **more), log.append).test_client()
    path = "/sign-in?" + link(settings, ANN).partition("?")[2]
    answer = client.get(path, environ_overrides={"HTTP_HOST": host})
    assert answer.status_code == (303 if is_answered else 400)
    assert ("Set-Cookie" in answer.headers) == is_answered


def test_every_answer_has_the_content_policy_and_is_not_cached(app, visit):
    ann, stranger = visit(ANN), app.test_client()
    answers = [ann.get(path) for path in [*PAGES, "/held", "/none"]]
    answers += [stranger.get("/"), stranger.get("/", headers={"Host": "evil.example"})]
    for answer in answers:
        policy = dict(
            each.split(" ", 1) for each in answer.headers["Content-Security-Policy"].split("; ")
        )
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"}
        assert answer.headers["Cache-Control"] == "no-store"


def test_a_link_expires_and_later_so_does_its_session(app, settings, monkeypatch):
    made, now = link(settings, ANN, 60), time.time()
    ann = Visit(app, made)
    monkeypatch.setattr(time, "time", lambda: now + 61)
    assert not Visit(app, made).is_signed_in
    assert ann.is_signed_in
    monkeypatch.setattr(time, "time", lambda: now + 61 + SESSION_SECONDS)
    assert not ann.is_signed_in


def test_a_changed_link_signs_nobody_in(app, settings):
    start, _, token = link(settings, ANN).partition("=")
    link(settings, POSTMASTER)
    anns = _serializer(Store(settings.model).keys.find(ANN), "link")
    postmasters = anns.dumps(["", time.time() + 60, "0"])
    false = [postmasters, f"{postmasters.rpartition('.')[0]}.{token.rpartition('.')[2]}"]
    false += [token[:-2], token.rpartition(".")[0], "", ".", "é", "A" * 5000]
    false += map(anns.dumps, [None, 5, [], {}, [[]], [5], ["\0"], [ANN]])
    for each in false:
        assert not Visit(app, f"{start}={each}").is_signed_in, each
    assert Visit(app, f"{start}={token}%20").is_signed_in


def test_a_link_is_no_session_and_a_session_is_no_link(app, visit, settings):
    name, ann = session_cookie(settings), visit(ANN)
    assert not Visit(app, f"/sign-in?token={ann.client.get_cookie(name).value}").is_signed_in
    ann.client.set_cookie(name, link(settings, ANN).partition("=")[2])
    assert not ann.is_signed_in


@pytest.mark.parametrize("everywhere", [None, "yes"])
def test_signing_out_voids_even_a_copy_of_the_cookie(app, settings, everywhere):
    made, name = link(settings, ANN), session_cookie(settings)
    here, elsewhere = Visit(app, made), Visit(app, made)
    copy = here.client.get_cookie(name).value
    assert "You are signed out" in here.post("/sign-out", everywhere=everywhere).text
    here.client.set_cookie(name, copy)
    assert not here.is_signed_in
    assert elsewhere.is_signed_in == Visit(app, made).is_signed_in == (not everywhere)


def test_the_oldest_of_too_many_sessions_ends(visit, monkeypatch):
    monkeypatch.setattr(keys, "MOST_SESSIONS", 2)
    visits = [visit(ANN) for _ in range(3)]
    assert [each.is_signed_in for each in visits] == [False, True, True]


@pytest.mark.parametrize(
    ("command", "left"),
    [
        (["web", "revoke", "--user", "Ann+x@example.net"], [BO, POSTMASTER]),
        (["web", "revoke", "--postmaster"], [ANN, BO]),
        (["web", "revoke"], []),
        (["user", "erase", ANN], [BO, POSTMASTER]),
    ],
)
def test_revoking_ends_links_and_sessions_for_good(app, visit, settings, spamnb, command, left):
    links = {user: link(settings, user) for user in (ANN, BO, POSTMASTER)}
    visits = {user: Visit(app, each) for user, each in links.items()}
    spamnb(*command, "--model", settings.model)
    assert all(visit(user).is_signed_in for user in links)
    assert [user for user, each in visits.items() if each.is_signed_in] == left
    assert [user for user, each in links.items() if Visit(app, each).is_signed_in] == left


def test_a_user_sees_nothing_of_another(visit, settings):
    ann, bo, shared = visit(ANN), visit(BO), address_of(settings, "To both")
    bo.post("/rules", action="block", pattern="secret.example")
    bo.post(f"{shared}/teach", label="spam")
    searches = [f"/history?user={BO}", "/history?from=rival", "/history?subject=plan"]
    for path in [*PAGES, *searches, shared, "/rules?find=for"]:
        text = ann.text(path).lower()
        assert "secret" not in text and BO not in text and "taught as" not in text, path
    assert "7 messages" in ann.text("/") and "3 messages" in bo.text("/")
    assert f"{BO} marked it as spam" in visit(POSTMASTER).text(shared)


def test_a_user_changes_nothing_of_another(app, visit, settings):
    ann, secret = visit(ANN), address_of(settings, "Secret plan")
    visit(BO).post(f"{secret}/teach", label="ham")
    visit(BO).post("/rules", **BLOCK)
    visit(POSTMASTER).post("/rules", **BLOCK)
    before = stored(settings)
    assert words_of(ann.get(secret)) == words_of(ann.get("/messages/1"))
    for action in "teach", "undo":
        assert ann.post(f"{secret}/{action}", label="spam").status_code == 404
    for whose in BO, "":
        ann.post("/rules", action="remove", pattern="shop.example", user=whose)
    for path in routes(app, "POST"):
        if path.startswith(("/user", "/held")):
            assert ann.post(path, address=BO, again=BO, account=BO).status_code == 403
    assert [ann.get(path).status_code for path in POSTMASTERS_PAGES] == [403] * 4
    assert stored(settings) == before
    ann.post("/rules", action="allow", pattern="new.example", user=BO)
    assert ("allow", "new.example", ANN) in Rulebook(settings).entries(ANN)
    assert taught(settings) == {"Secret plan": {BO: "ham"}}


@pytest.mark.parametrize(
    "back", ["//evil.example", "/\\evil.example", "https://evil.example", "/\t/evil.example", ""]
)
def test_a_form_leads_back_only_to_this_site(visit, back):
    ann = visit(ANN)
    assert ann.client.post("/rules", data=BLOCK | {"csrf": ann.csrf, "back": back}).location == "/"
