import json
import re
import signal
import subprocess
import threading
from datetime import datetime

import pytest
from click.testing import CliRunner

from rig.dns_server import DnsServer, Signer
from rig.imap_server import PASSWORD, ImapServer, Line, Mailbox
from rig.support import SPAMNB, wait_for
from spamnb.cli.commands.sort import sort
from spamnb.cli.commands.train import train
from spamnb.errors import TemporaryError
from spamnb.history.search import History, Query
from spamnb.learning.changes import Selection
from spamnb.learning.status import list_lessons
from spamnb.mailboxes.imap import providers
from spamnb.policy.site_data import Choices
from spamnb.settings import Settings
from spamnb.sorting import sorter
from spamnb.users import set_choices
from tests.mailboxes.stored import messages, with_headers

SEEN, DELETED = rb"\Seen", rb"\Deleted"
HAM, OTHER_HAM = messages("ham", 2, start=100)
SPAM, OTHER_SPAM, THIRD_SPAM = messages("spam", 3, start=100)
OLD = 25


@pytest.fixture(scope="module")
def server():
    with ImapServer(tls=False) as running:
        yield running


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch, home):
    monkeypatch.setenv("SPAMNB_MODEL", str(tmp_path / "model.db"))
    monkeypatch.setenv("SPAMNB_IMAP_PASSWORD", PASSWORD)
    return tmp_path / "model.db"


@pytest.fixture
def mailbox(server):
    return filled(server)


def filled(server, junk="Junk"):
    """An account with enough old mail to learn from."""
    mailbox = server.new_account()
    mailbox.url = f"imap://{mailbox.user}@127.0.0.1:{server.port}"
    mailbox.add("Archive", messages("ham", OLD), SEEN)
    mailbox.add(junk, messages("spam", OLD))
    return mailbox


def run(*arguments, command=sort):
    return CliRunner().invoke(command, arguments, catch_exceptions=False).output


def lessons(model):
    entries = list_lessons(Settings(model=str(model)), Selection()).entries
    return [entry.lesson for entry in entries if entry.state != "deleted"]


def new_lessons(model):
    """Of ham, and of spam that `sort` did not put in Junk itself."""
    labels = [one.label for one in lessons(model) if (one.label, one.basis) != ("spam", "judged")]
    return labels.count("ham") - OLD, labels.count("spam") - OLD


def junked(mailbox, folder="Junk"):
    return mailbox.messages(folder)[OLD:]


def test_the_first_run_sorts_only_unread_mail_and_later_ones_all_new_mail(mailbox, model):
    mailbox.add("INBOX", [OTHER_SPAM], SEEN)
    mailbox.add("INBOX", [HAM, SPAM], rb"\Flagged")
    planned = run("--dry-run", mailbox.url).splitlines()
    assert not model.exists() and len(mailbox.mail("INBOX")) == 3
    said = run(mailbox.url).splitlines()
    assert said[-2].startswith("Moved to Junk: score") and said[-1] == "Moved 1 of 2 new messages."
    assert planned[:-1] == [line.replace("Moved", "Would move") for line in said[-2:]]
    assert list(mailbox.mail("INBOX").values()) == [(OTHER_SPAM, {SEEN}), (HAM, {rb"\Flagged"})]
    assert list(mailbox.mail("Junk").values())[OLD:] == [(SPAM, {rb"\Flagged"})]
    mailbox.add("INBOX", [THIRD_SPAM, OTHER_HAM], SEEN)
    assert sum(map(int, re.findall(r"Learned (\d+) ham", run(mailbox.url)))) == 1
    assert (junked(mailbox), new_lessons(model)) == ([SPAM, THIRD_SPAM], (2, 0))


def test_verify_checks_signatures_and_believes_no_forged_pass(mailbox, model):
    signer, mail = Signer(), b"From: ann@bank.example\r\nSubject: %b\r\n\r\nSee you at ten.\r\n"
    claim = b"Authentication-Results: spamnb.site.example; dmarc=pass header.from=bank.example\r\n"
    mailbox.add("INBOX", [signer.sign(mail % b"signed", "bank.example"), claim + mail % b"forged"])
    with DnsServer({"mail._domainkey.bank.example": signer.record}, []) as dns:
        flags = ("--verify", "--resolver", dns.address, "--domain", "site.example")
        run(mailbox.url, *flags, "--history-days", "1")
    entries = History(Settings(model=str(model))).search(Query())
    proven = {each.subject: "dmarc-pass" in dict(each.decision.reasons) for each in entries}
    assert proven == {"signed": True, "forged": False}


@pytest.mark.parametrize(
    ("host", "names"),
    [
        ("imap.gmail.com", ("mx.google.com",)),
        ("outlook.office365.com.", ("microsoft",)),
        ("p07-imap.mail.me.com", ("icloud.com",)),
        ("imappro.zoho.eu", ("mx.zohomail.eu",)),
        ("imap.notgmail.com", ()),
        ("imap.gmail.com.example.org", ()),
    ],
)
def test_a_provider_is_known_by_its_host(host, names):
    assert providers.results_names(host) == names


def test_a_providers_checks_count_only_for_its_own_accounts(server, model, monkeypatch):
    monkeypatch.setitem(providers._NAMES, "127.0.0.1", "mx.google.com")
    checked = b"Authentication-Results: mx.google.com; dmarc=pass header.from=bank.example\r\n"
    mail = checked + b"From: ann@bank.example\r\nSubject: %b\r\n\r\nSee you at %b.\r\n"
    there, elsewhere = filled(server), filled(server)
    for mailbox, name in ((there, b"there"), (elsewhere, b"elsewhere")):
        mailbox.add("INBOX", [mail % (name, name)])
        mailbox.add("Archive", [mail % (b"old", name)], SEEN)
    urls = there.url, elsewhere.url.replace("127.0.0.1", "localhost")
    with DnsServer({}, []) as dns:
        said = run(*urls, "--verify", "--resolver", dns.address, "--history-days", "1")
    assert "Moved 0 of 2 new messages." in said
    entries = History(Settings(model=str(model))).search(Query())
    proven = {each.subject: "dmarc-pass" in dict(each.decision.reasons) for each in entries}
    assert proven == {"there": True, "elsewhere": False}
    assert sum(b"dmarc-pass" in each.facts for each in lessons(model)) == 1
    run("--mailbox", urls[0], "--mailbox", urls[1], "--rebuild", command=train)
    assert [one.account for one in lessons(model) if b"dmarc-pass" in one.facts] == [there.user]


def test_its_own_verdicts_teach_weakly_and_the_users_moves_deliberately(mailbox, model):
    mailbox.add("INBOX", [HAM, SPAM, OTHER_SPAM])
    run(mailbox.url)
    mailbox.read_all("Junk")
    run(mailbox.url)
    run("--mailbox", mailbox.url, "--rebuild", command=train)
    assert new_lessons(model) == (0, 0)
    assert [one.label for one in lessons(model) if one.basis == "judged"] == ["spam"] * 2
    mailbox.move(HAM, "INBOX", "Junk")
    run(mailbox.url)
    assert new_lessons(model) == (0, 1)
    mailbox.move(SPAM, "Junk", "INBOX")
    run(mailbox.url)
    assert (mailbox.messages("INBOX"), new_lessons(model)) == ([SPAM], (1, 1))


@pytest.mark.parametrize("read", [False, True])
def test_a_rescue_before_the_next_run_is_learned(mailbox, model, read):
    mailbox.add("INBOX", [SPAM])
    run(mailbox.url)
    mailbox.move(SPAM, "Junk", "INBOX")
    if read:
        mailbox.read_all("INBOX")
    run(mailbox.url)
    assert [one.label for one in lessons(model) if one.deliberate] == ["ham"]
    assert mailbox.messages("INBOX") == [SPAM]


def test_what_the_providers_filter_put_in_junk_is_nobodys_correction(mailbox, model):
    run(mailbox.url)
    mailbox.add("Junk", [HAM])
    run(mailbox.url)
    assert not any(one.deliberate for one in lessons(model))


def test_deleting_what_was_opened_takes_its_lesson_back(mailbox, model):
    mailbox.add("Trash", [])
    mailbox.add("INBOX", [HAM])
    run(mailbox.url)
    mailbox.read_all("INBOX")
    run(mailbox.url)
    assert new_lessons(model) == (1, 0)
    mailbox.move(HAM, "INBOX", "Trash")
    assert "Took back 1 weak ham lesson" in run(mailbox.url)
    assert new_lessons(model) == (0, 0)


def test_what_was_taken_out_of_junk_stays_even_if_its_lesson_does_not_count(spamnb, mailbox):
    mailbox.add("INBOX", [SPAM])
    run(mailbox.url)
    # A rule outranks any lesson.
    spamnb("rule", "block", "example.org")
    filed_by_the_provider = messages("spam", 1)[0]
    for message in (SPAM, filed_by_the_provider):
        mailbox.move(message, "Junk", "INBOX")
    run(mailbox.url)
    mailbox.renumber("INBOX")
    again = with_headers(SPAM, "Received: by mx.example.org; 6 Jan 2026 10:00 +0000")
    mailbox.add("INBOX", [again])
    run(mailbox.url)
    assert mailbox.messages("INBOX") == [SPAM, filed_by_the_provider]


def test_read_mail_that_is_moved_in_from_another_folder_stays(mailbox):
    mailbox.add("INBOX", [HAM])
    mailbox.add("Trash", [SPAM], SEEN, time=datetime(2020, 1, 1))
    run(mailbox.url)
    mailbox.move(SPAM, "Trash", "INBOX")
    run(mailbox.url)
    assert mailbox.messages("INBOX") == [HAM, SPAM]


def test_old_read_mail_stays_even_if_nothing_was_sorted_before(mailbox):
    mailbox.add("Trash", [SPAM], SEEN, time=datetime(2020, 1, 1))
    run(mailbox.url)
    mailbox.move(SPAM, "Trash", "INBOX")
    run(mailbox.url)
    assert mailbox.messages("INBOX") == [SPAM]


def test_large_mail_stays_and_is_named_once(mailbox):
    mailbox.add("INBOX", [SPAM.ljust(2001)])
    first, second = (run(mailbox.url, "--max-size", "2000") for _ in range(2))
    assert first.count("max_size") == first.count("UID=1 stays unsorted: larger than") == 1
    assert (second, junked(mailbox)) == ("There is no new mail.\n", [])


def test_a_move_that_the_server_refuses_is_recorded_and_finished_later(spamnb, mailbox):
    mailbox.add("INBOX", [SPAM])
    (unwritable := mailbox.home / "mail/.Junk/tmp").chmod(0o500)
    with pytest.raises(TemporaryError, match="refused MOVE"):
        run(mailbox.url, "--history-days", "3")
    assert mailbox.messages("INBOX") == [SPAM]
    unwritable.chmod(0o700)
    assert "moved 1 to Junk" in run(mailbox.url, "--history-days", "3")
    assert junked(mailbox) == [SPAM]
    assert json.loads(spamnb("history", "--json").stdout)["outcome"] == "moved"


@pytest.mark.parametrize(
    "refusal",
    [
        b"BAD Request is throttled. Suggested Backoff Time: 1000 milliseconds",
        b"BAD User is authenticated but not connected.",
        b"NO [OVERQUOTA] Account exceeded command or bandwidth limits.",
        b"NO [LIMIT] UID FETCH Rate limit hit.",
    ],
)
def test_mail_that_a_busy_server_holds_back_is_sorted_later(mailbox, server, refusal):
    def refuse(data, from_client):
        return b"%b %b\r\n" % (data.split()[0], refusal) if busy and b" FETCH " in data else True

    busy = False
    with Line(server.port, refuse) as line:
        run(url := line.url(mailbox.user))
        mailbox.add("INBOX", [SPAM])
        busy = True
        with pytest.raises(TemporaryError, match="is busy"):
            run(url)
        busy = False
        run(url)
    assert junked(mailbox) == [SPAM]


def test_unread_spam_that_train_took_for_ham_is_still_sorted(mailbox, model):
    mailbox.add("INBOX", [HAM, SPAM])
    run("--mailbox", mailbox.url, command=train)
    assert new_lessons(model) == (2, 0)
    run(mailbox.url)
    assert (junked(mailbox), new_lessons(model)) == ([SPAM], (0, 0))
    mailbox.read_all("INBOX")
    run(mailbox.url)
    assert new_lessons(model) == (1, 0)


def test_a_label_on_new_spam_does_not_make_it_ham(mailbox, model):
    for folder in ("INBOX", "Shopping", "Alles"):
        mailbox.add(folder, [SPAM])
    run(mailbox.url)
    assert (junked(mailbox), new_lessons(model)) == ([SPAM], (0, 0))


def test_the_declared_junk_folder_is_used_and_a_missing_one_is_made(server):
    declared, bare = filled(server, "Werbung"), server.new_account()
    declared.add("Junk", [])
    for each in (declared, bare):
        each.add("INBOX", [SPAM])
    run(declared.url, declared.url.replace(declared.user, bare.user))
    assert junked(declared, "Werbung") == bare.messages("Junk") == [SPAM]


def test_one_name_on_two_servers(mailbox):
    with ImapServer(tls=False) as other_server:
        other = Mailbox(other_server, mailbox.user)
        other.add("Werbung", [])
        other.add("INBOX", [OTHER_SPAM])
        mailbox.add("INBOX", [SPAM])
        run(mailbox.url, f"imap://{other.user}@127.0.0.1:{other_server.port}")
        assert (junked(mailbox), other.messages("Werbung")) == ([SPAM], [OTHER_SPAM])


def test_verdicts_go_into_the_history(spamnb, mailbox, model):
    mailbox.add("INBOX", [HAM, SPAM])
    run(mailbox.url, "--history-days", "3")
    lines = spamnb("history", "--json", "--user", mailbox.user).stdout.splitlines()
    found = [(each["verdict"], each["outcome"]) for each in map(json.loads, lines)]
    assert found == [("spam", "moved"), ("ham", "kept")]
    assert not any(b"cret" in file.read_bytes() for file in model.parent.glob("model.db*"))


@pytest.mark.parametrize("capabilities", ["UIDPLUS", "IDLE"])
def test_without_move_nothing_else_is_expunged_and_nothing_is_copied_twice(capabilities, model):
    with ImapServer("mdbox", capabilities, tls=False) as server:
        mailbox, cuts = filled(server), [b" COPY ", b" STORE "]
        mailbox.add("INBOX", [HAM], DELETED)
        mailbox.add("INBOX", [SPAM])
        line = Line(server.port, lambda data, _: not (cuts and cuts[0] in data and cuts.pop(0)))
        with line:
            for _ in range(2):
                with pytest.raises(TemporaryError, match="lost"):
                    run(line.url(mailbox.user))
                run("--mailbox", line.url(mailbox.user), command=train)
            said = run(line.url(mailbox.user))
            run(line.url(mailbox.user))
        stays = [(SPAM, {DELETED})] * (capabilities != "UIDPLUS")
        assert list(mailbox.mail("INBOX").values()) == [(HAM, {DELETED}), *stays]
        assert ("nothing is expunged" in said) == bool(stays)
        assert (junked(mailbox), new_lessons(model)) == ([SPAM], (0, 0))


def test_idle_is_renewed_on_the_same_connection(mailbox, server, monkeypatch):
    def interrupt_the_third(data, from_client):
        if from_client and (line.said + data).count(b" IDLE\r\n") == 3 and not interrupted:
            interrupted.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
        return True

    interrupted = []
    monkeypatch.setattr(sorter, "IDLE_SECONDS", 0.01)
    with Line(server.port, interrupt_the_third) as line:
        assert "Watching" in run("--watch", line.url(mailbox.user))
    assert line.said.count(b"AUTHENTICATE") == 1 and line.said.count(b"DONE") >= 2


def test_watch_idles_and_outlasts_the_server(mailbox, server, tmp_path):
    log, away = tmp_path / "log", [True]
    with Line(server.port, lambda *_: not away) as line, log.open("w") as output:
        command = [SPAMNB, "sort", "--watch", line.url(mailbox.user)]
        watcher = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            wait_for(lambda: "still trying" in log.read_text())
            away.clear()
            for count, message in enumerate((SPAM, OTHER_SPAM), 1):
                wait_for(lambda: line.said.endswith(b" IDLE\r\n"))
                if count == 2:
                    away.append(True)
                    mailbox.add("INBOX", [message])
                    wait_for(lambda: log.read_text().count("still trying") == 2)
                    away.clear()
                else:
                    mailbox.add("INBOX", [message])
                # Sooner than IDLE is renewed.
                wait_for(lambda count=count: log.read_text().count("Moved to") == count, 25)
            mailbox.move(SPAM, "Junk", "INBOX")
            wait_for(lambda: "Relabelled 1 message as ham" in log.read_text(), 25)
            watcher.send_signal(signal.SIGINT)
            assert watcher.wait(60) == 130
        finally:
            watcher.kill()
            print(log.read_text())
    assert (mailbox.messages("INBOX"), junked(mailbox)) == ([SPAM], [OTHER_SPAM])


def test_a_tag_only_users_spam_stays_in_the_inbox(mailbox, model, monkeypatch):
    monkeypatch.setenv("SPAMNB_DOMAIN", "example.org")
    run("--mailbox", mailbox.url, command=train)
    settings = Settings(model=str(model), domain=("example.org",))
    set_choices(mailbox.user, Choices(tag_only=True), settings)
    mailbox.add("INBOX", [SPAM])
    run(mailbox.url)
    assert (mailbox.messages("INBOX"), junked(mailbox)) == ([SPAM], [])
    set_choices(mailbox.user, Choices(tag_only=False), settings)
    mailbox.add("INBOX", [OTHER_SPAM])
    run(mailbox.url)
    assert junked(mailbox) == [OTHER_SPAM]
