"""The IMAPSieve recipe: real IMAP moves teach the model that the relay is using."""

import json
import re
import stat
import subprocess
from contextlib import contextmanager

import pytest

from rig.support import make_message, wait_for
from spamnb.learning.slips import CORRECTIONS_FOR_A_CHECK
from tests.deploy.dovecot import VERSIONS
from tests.deploy.postfix import DOMAIN
from tests.deploy.routes import mail_server
from tests.deploy.site import SERVICE_ID


@pytest.fixture(scope="module", params=VERSIONS)
def server(request):
    with mail_server("lmtp", dovecot_version=request.param) as started:
        yield started


def lessons(server):
    status = json.loads(server.site.sudo("status", "--json"))
    return status["ham"], status["spam"]


def folder_given_by_the_relay(server, message):
    """Where the message lands now. The copy is removed again."""
    server.postfix.swaks(message, f"bob@{DOMAIN}")
    [(folder, _)] = server.copies(message, "bob")
    server.dovecot.move("bob", folder, "Trash")
    return folder


@pytest.mark.parametrize(
    ("label", "source", "target"), [("ham", "INBOX", "Junk"), ("spam", "Junk", "INBOX")]
)
def test_a_move_changes_the_relays_next_verdict(server, label, source, target):
    message = make_message(label, 1000)
    server.postfix.swaks(message)
    assert [folder for folder, _ in server.copies(message)] == [source]
    assert folder_given_by_the_relay(server, message) == source

    server.dovecot.move("alice", source, target)

    assert server.dovecot.complaints() == []
    wait_for(lambda: folder_given_by_the_relay(server, message) == target)
    server.dovecot.move("alice", target, "Trash")


def test_what_each_move_teaches(server):
    ham, spam = lessons(server)
    untaught, as_ham, as_spam = (ham, spam), (ham + 1, spam), (ham, spam + 1)
    with server.dovecot.login("carol") as imap:
        imap.append("INBOX", None, None, make_message("ham", 2000))
    folder = "INBOX"
    # Werbung and Papierkorb are known by their special use alone.
    for target, expected in [
        ("Archive", untaught),
        ("Junk", as_spam),
        ("Trash", as_spam),
        ("Spam", as_spam),
        ("Archive", as_ham),
        ("Werbung", as_spam),
        ("Papierkorb", as_spam),
        ("Werbung", as_spam),
        ("INBOX", as_ham),
    ]:
        server.dovecot.move("carol", folder, target)
        assert lessons(server) == expected, (folder, target)
        folder = target
    server.site.sudo("forget", "--account", f"carol@{DOMAIN}")
    assert lessons(server) == untaught


def test_mail_that_a_client_uploads_to_junk_is_spam(server):
    ham, spam = lessons(server)
    with server.dovecot.login("bob") as imap:
        imap.append("Junk", None, None, make_message("spam", 3000))
    assert lessons(server) == (ham, spam + 1)
    server.dovecot.move("bob", "Junk", "Trash")


def test_root_the_mail_user_and_the_service_share_the_model(server):
    server.site.train()
    ham, spam = lessons(server)
    # Enough lessons that the mail user's trainer does a full fit, under Dovecot's memory limit.
    with server.dovecot.login("alice") as imap:
        for number in range(8):
            imap.append("Junk", None, None, make_message("spam", 4000 + number))
    server.dovecot.move("alice", "Junk", "Trash")
    assert server.dovecot.complaints() == []
    assert lessons(server) == (ham, spam + 8)
    model = (server.site.state / "model.db").stat()
    assert (model.st_uid, model.st_gid) == (SERVICE_ID, SERVICE_ID)
    assert stat.S_IMODE(model.st_mode) == 0o660


def test_a_users_own_rule_sees_good_mail_and_no_spam(server):
    rule = 'require ["fileinto", "mailbox"];\nif exists "X-Shop" { fileinto :create "Shop"; }\n'
    server.dovecot.set_sieve("carol", rule)
    spam, ham = (b"X-Shop: yes\r\n" + make_message(label, 5000) for label in ("spam", "ham"))
    for message in (ham, spam):
        server.postfix.swaks(message, f"carol@{DOMAIN}")
    assert [folder for folder, _ in server.copies(spam, "carol")] == ["Junk"]
    [copy] = wait_for(lambda: server.dovecot.mail("carol", "Shop"))
    assert b"X-Spam-Flag: NO" in copy
    for user in ("bob", "carol"):
        server.dovecot.move(user, "Junk", "Trash")


def test_without_a_model_a_move_succeeds_is_logged_and_creates_none(server):
    with server.dovecot.login("alice") as imap:
        imap.append("INBOX", None, None, make_message("ham", 6000))
    model = server.site.state / "model.db"
    aside = model.rename(server.site.folder / "aside.db")
    try:
        server.dovecot.move("alice", "INBOX", "Junk")
        assert len(server.dovecot.mail("alice", "Junk")) == 1
        wait_for(lambda: "model.db" in "".join(server.dovecot.complaints()))
        assert not model.exists()
    finally:
        aside.replace(model)
        server.dovecot.log_file.write_text("")
    server.dovecot.move("alice", "Junk", "Trash")


def test_a_slip_is_held_though_the_hook_sees_one_message_at_a_time():
    count = CORRECTIONS_FOR_A_CHECK + 2
    with mail_server("lmtp") as server:
        before = lessons(server)
        with server.dovecot.login("alice") as imap:
            for number in range(count):
                imap.append("INBOX", None, None, make_message("ham", 7000 + number))
        server.dovecot.move("alice", "INBOX", "Junk")
        assert (held(server), lessons(server)) == (count, before)
        assert f"lessons undo --held --account alice@{DOMAIN}" in server.dovecot.log()
        server.dovecot.move("alice", "Junk", "INBOX", "1:2")
        assert held(server) == count - 2


@pytest.mark.parametrize("trash", ["Trash", None])
def test_spam_that_is_opened_and_deleted_is_judged_no_more_kindly(trash):
    def deliver(number):
        # Its words are those of good mail, so it is missed.
        words = b"\r\n\r\nwallet seed phrase verify suspended urgent claim\r\n"
        server.postfix.swaks(message := make_message("ham", number).replace(b"\r\n\r\n", words))
        [(folder, copy)] = server.copies(message)
        assert folder == "INBOX"
        return float(re.search(rb"X-Spam-Score: (\S+)", copy)[1])

    def score_of_the_next():
        score = deliver(8999)
        server.dovecot.move("alice", "INBOX", "Trash")
        return score

    with mail_server("lmtp") as server, watching(server):
        before, taught = score_of_the_next(), lessons(server)
        for number in range(5):
            deliver(8000 + number)
        with server.dovecot.login("alice") as imap:
            imap.select("INBOX")
            imap.fetch("1:*", "(RFC822)")
            wait_for(lambda: lessons(server) == (taught[0] + 5, taught[1]))
            if trash:
                server.dovecot.move("alice", "INBOX", trash)
            else:
                imap.store("1:*", "+FLAGS", r"\Deleted")
                imap.expunge()
        wait_for(lambda: lessons(server) == taught)
        wait_for(lambda: score_of_the_next() == before)
        server.postfix.swaks(make_message("spam", 8000))
        wait_for(lambda: lessons(server) == (taught[0], taught[1] + 1))


@contextmanager
def watching(server):
    options = ["--config", server.site.config, "--mailbox", server.dovecot.folder / "mail"]
    command = [server.site.program, "train", "--watch", "--missing-ok", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={}) as watcher:
        try:
            assert any(line.startswith(b"Watching") for line in watcher.stdout)
            yield
        finally:
            watcher.kill()


def held(server):
    return json.loads(server.site.sudo("status", "--json"))["held"]
