"""Each person's own verdict, by each route from a real Postfix to a real Dovecot."""

import itertools
import json
import re

import pytest

from rig.support import make_message
from tests.deploy.postfix import DOMAIN
from tests.deploy.routes import ROUTES, mail_server
from tests.server.trained import values

EXACT_ROUTES = ("after-queue", "lmtp")
ALICE, BOB = f"alice@{DOMAIN}", f"bob@{DOMAIN}"
UNLEARNED = itertools.count(1000)


def mail(label, author, *headers):
    message = make_message(label, next(UNLEARNED))
    return re.sub(
        rb"From: .*\r", "\r\n".join([f"From: {author}", *headers]).encode() + b"\r", message
    )


@pytest.fixture(scope="module", params=[*ROUTES, "milter"])
def route(request):
    return request.param


@pytest.fixture(scope="module")
def server(route):
    with mail_server(route, f'domain = "{DOMAIN}"') as started:
        started.site.sudo("rule", "block", "blocked.example", "--user", ALICE)
        started.site.sudo("rule", "allow", "allowed.example", "--user", ALICE)
        # Running workers would each take up the rules in their own time.
        started.site.stop()
        started.site.start()
        yield started


def arrival(server, message, user="alice"):
    server.postfix.swaks(message, f"{user}@{DOMAIN}")
    [found] = server.copies(message, user)
    return found


@pytest.mark.parametrize(
    ("label", "author", "user", "folder"),
    [
        ("ham", "a@blocked.example", "alice", "Junk"),
        ("ham", "a@blocked.example", "bob", "INBOX"),
        ("spam", "a@allowed.example", "alice", "INBOX"),
        ("spam", "a@allowed.example", "bob", "Junk"),
    ],
)
def test_one_recipient_gets_the_verdict_that_score_gives(
    server, tmp_path, label, author, user, folder
):
    message = mail(label, author)
    found_in, copy = arrival(server, message, user)
    (tmp_path / "message").write_bytes(message)
    result = json.loads(
        server.site.sudo("score", "--json", "--recipient", user, tmp_path / "message")
    )
    assert found_in == folder
    assert values(copy, "X-Spam-Verdict")[0].startswith(f"{result['verdict']};")
    reasons = re.findall(r"([\w-]+)=", values(copy, "X-Spam-Reasons")[0])
    assert reasons == [reason["name"] for reason in result["reasons"]]


@pytest.mark.parametrize(
    ("label", "author", "exact"),
    [
        ("ham", "a@blocked.example", {"alice": "Junk", "bob": "INBOX"}),
        ("spam", "a@allowed.example", {"alice": "INBOX", "bob": "Junk"}),
    ],
)
def test_several_recipients_get_their_own_or_the_most_lenient(server, route, label, author, exact):
    message = mail(label, author)
    server.postfix.swaks(message, f"{ALICE},{BOB}")
    copies = {user: server.copies(message, user) for user in exact}
    expected = exact if route in EXACT_ROUTES else dict.fromkeys(exact, "INBOX")
    assert {user: folder for user, [(folder, _)] in copies.items()} == expected
    [(_, bobs)] = copies["bob"]
    assert b"alice" not in bobs
    assert b"-rule" not in bobs


def test_what_a_user_sends_is_not_flagged_and_the_answers_get_credit(server):
    spam, sent = mail("spam", BOB), mail("ham", BOB)
    for message, friend in (spam, "deputy@example.com"), (sent, "friend@example.com"):
        server.send_as("bob", message, [friend, ALICE])
        for user in ("outside", "alice"):
            [(folder, copy)] = server.copies(message, user)
            assert (folder != "Junk", b"X-Spam" in copy) == (True, False)
            assert copy.endswith(message)
    # A worker saves what it saw when it stops, and reads all when it starts.
    server.site.stop()
    server.site.start()
    [identifier] = values(sent, "Message-ID")
    for author, headers, user, credit in [
        ("friend@example.com", (), "bob", ["correspondent"]),
        ("deputy@example.com", (f"In-Reply-To: {identifier}",), "bob", ["reply"]),
        ("deputy@example.com", ("In-Reply-To: <invented@example.net>",), "bob", []),
        ("friend@example.com", (), "alice", []),
    ]:
        folder, copy = arrival(server, mail("spam", author, *headers), user)
        [reasons], [score] = values(copy, "X-Spam-Reasons"), values(copy, "X-Spam-Score")
        assert re.findall(r"([\w-]+)=-5\.0", reasons) == credit, (author, user)
        assert (folder == "Junk") == (float(score) >= 5)
