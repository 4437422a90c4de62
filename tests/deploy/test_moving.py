"""Releases and pull-backs through a real Dovecot, in Maildir and mdbox."""

import json
import os
import pwd
import re
import shlex
import subprocess
from dataclasses import replace

import psutil
import pytest

from rig.support import make_message, wait_for
from rig.waves import deliver, varied
from spamnb.history.moves import DOVECOT, STOPPED, Moves
from spamnb.history.search import History
from spamnb.mailboxes.moving import service
from spamnb.mailboxes.moving.mover import Mover
from spamnb.settings import Settings
from tests.deploy.dovecot import VERSIONS, Dovecot
from tests.deploy.postfix import DOMAIN
from tests.deploy.site import Site
from tests.history.mail import train
from tests.history.test_pull_back import NEW

ALICE = f"alice@{DOMAIN}"
JUNK = "Werbung"
SPAM = make_message("spam", 500)


@pytest.fixture(
    scope="module",
    params=[(v, form) for v in VERSIONS for form in ("maildir", "mdbox")],
    ids="-".join,
)
def server(request):
    version, form = request.param
    made = Dovecot(version=version)
    made.config.write_text(made.config.read_text().replace("= maildir", f"= {form}"))
    (made.folder / "95-spamnb-junk.conf").write_text("")
    (made.folder / "bin").mkdir()
    for name in ("doveadm", "doveconf"):
        words = shlex.join(map(str, [*made.chroot, f"/usr/bin/{name}", "-c", made.config]))
        script = made.folder / "bin" / name
        script.write_text(f'#!/bin/sh\nDOVECOT_HOSTNAME=localhost exec {words} "$@"\n')
        script.chmod(0o755)
    made.start = lambda: made.launch(
        [*made.chroot, "dovecot", "-F", "-c", made.config],
        made.imap_port,
        env={"DOVECOT_HOSTNAME": "localhost", "PATH": "/usr/sbin:/usr/bin"},
    )
    with made:
        yield made


@pytest.fixture
def imap(server, monkeypatch):
    monkeypatch.setenv("PATH", f"{server.folder}/bin:/usr/sbin:/usr/bin")
    with server.login("alice") as client:
        client.create(JUNK)
        for folder in ("INBOX", JUNK):
            if client.select(folder)[1] != [b"0"]:
                client.store("1:*", "+FLAGS", "\\Deleted")
            client.close()
        yield client


@pytest.fixture
def settings(tmp_path):
    made = Settings(model=str(tmp_path / "model.db"), history_days=14, domain=(DOMAIN,))
    train(made)
    Moves(made).beat(DOVECOT, running=True)
    return made


def contents(imap, folder):
    """Each message, and whether it has been read."""
    if imap.select(folder, readonly=True)[1] == [b"0"]:
        return []
    found = [each for each in imap.fetch("1:*", "(FLAGS BODY.PEEK[])")[1] if len(each) == 2]
    return [(data, b"\\Seen" in about) for about, data in found]


def ask(order, settings):
    result, fault = service.answer(json.dumps(order).encode(), settings, print)
    assert not fault
    return result


def work(settings, carry_out=ask):
    Mover(settings, DOVECOT, lambda order: carry_out(order, settings), print).work()


def texts(settings, entry):
    return [each.text for each in Moves(settings).of([entry])[entry.number]]


@pytest.mark.parametrize(
    "message",
    [
        re.sub(rb"Message-ID.*\n", b"", SPAM).replace(b"Subject: ", b"Subject: \xe4\xff "),
        SPAM.replace(b"Message-ID:", b"Message-ID: <-A *@x>\r\nMessage-ID:") + b"\xff\f\r\n",
    ],
    ids=["no id", "two ids"],
)
def test_a_release_moves_that_message_alone_and_undo_moves_it_back(imap, settings, message):
    twin = message + b"Send money\r\n"
    [entry] = deliver(settings, [(message, ALICE)])
    for each in twin, message, twin:
        imap.append(JUNK, None, None, each)

    Moves(settings).request(entry, "inbox")
    work(settings)
    assert texts(settings, entry) == ["It was moved to the inbox."]
    assert (contents(imap, "INBOX"), contents(imap, JUNK)) == (
        [(message, False)],
        [(twin, False)] * 2,
    )

    Moves(settings).take_back(entry)
    work(settings)
    assert texts(settings, entry) == ["It was moved back to Junk."]
    assert (contents(imap, "INBOX"), len(contents(imap, JUNK))) == ([], 3)


def test_a_move_that_was_cut_short_is_known_as_ours(imap, settings):
    [entry] = deliver(settings, [(SPAM, ALICE)])
    imap.append(JUNK, "\\Seen", None, SPAM)
    Moves(settings).request(entry, "inbox")

    def cut_short(order, settings):
        if (result := ask(order, settings)) == "moved":
            raise KeyboardInterrupt
        return result

    with pytest.raises(KeyboardInterrupt):
        work(settings, cut_short)
    work(settings)
    assert texts(settings, entry) == ["It was moved to the inbox."]
    assert (contents(imap, "INBOX"), contents(imap, JUNK)) == ([(SPAM, True)], [])


def test_what_cannot_or_need_not_be_moved(imap, settings):
    [entry] = deliver(settings, [(SPAM, ALICE)])
    order = [ALICE, entry.fingerprint, entry.message_id, entry.time, "junk", True, False]
    assert ask(order, settings) == "missing"
    imap.append("INBOX", "\\Seen", None, SPAM)
    assert ask(order, settings) == "handled"
    assert ask([*order[:4], "inbox", False, False], settings) == "there"
    for name in (f"nobody@{DOMAIN}", "*", f"al?ce@{DOMAIN}", "-A", "../alice", ""):
        assert ask([name, *order[1:5], False, False], settings) == "no mailbox"
    for wrong in (None, [], [*order[:4], "Trash", False, False], [[ALICE], *order[1:]]):
        assert ask(wrong, settings) == "unknown"
    assert contents(imap, "INBOX") == [(SPAM, True)]


@pytest.mark.parametrize("server", [("2.3", "mdbox")], indirect=True, ids="-".join)
def test_the_commands_with_a_store_that_root_never_opens(imap, settings):
    site, nobody = Site(), pwd.getpwnam("nobody")
    site.start = lambda: None
    with site:
        os.chown(site.state, nobody.pw_uid, nobody.pw_gid)
        site.train()
        settings = replace(settings, model=str(site.state / "model.db"))
        [entry] = deliver(settings, [(SPAM, ALICE)])
        imap.append(JUNK, None, None, SPAM)
        command = [site.program, "--config", site.config]
        release = [*command, "release", entry.message_id, "--user", ALICE]
        assert b"nothing here can move mail" in subprocess.run(release, capture_output=True).stderr

        site.process = subprocess.Popen([*command, "move", "--run-as", "nobody"], cwd="/")
        wait_for(lambda: not Moves(settings).problem())
        [child] = psutil.Process(site.process.pid).children()
        assert set(child.uids()) == {nobody.pw_uid}
        assert site.sudo(*release[3:]).endswith("It was moved to the inbox.\n")
        assert contents(imap, "INBOX") == [(SPAM, False)]

        site.process.terminate()
        assert site.process.wait() == 0
        assert Moves(settings).problem() == STOPPED


@pytest.mark.parametrize("server", [("2.4", "maildir")], indirect=True, ids="-".join)
def test_the_unread_copies_of_a_wave_go_to_junk_and_return_on_undo(imap, settings):
    settings = replace(settings, pull_back=True)
    reported, read, unread = (varied(NEW, number) for number in range(3))
    *_, entry = deliver(settings, [(reported, f"bob@{DOMAIN}"), (read, ALICE), (unread, ALICE)])
    imap.append("INBOX", "\\Seen", None, read)
    imap.append("INBOX", None, None, unread)
    History(settings, "bob").teach(entry.number, "spam")
    work(settings)
    assert (contents(imap, "INBOX"), contents(imap, JUNK)) == ([(read, True)], [(unread, False)])
    assert [move.person for move in Moves(settings).pulled_back()] == [ALICE]
    History(settings, "bob").undo(entry.number)
    work(settings)
    assert contents(imap, "INBOX") == [(read, True), (unread, False)]
    assert Moves(settings).pulled_back() == []
