import re
from dataclasses import replace

import pytest

from rig.imap_server import Line
from spamnb.errors import InputError
from spamnb.mailboxes.imap import listing
from spamnb.training.watch import Follower
from tests.mailboxes.stored import messages, with_headers
from tests.server.milter.test_outgoing import NOTE
from tests.server.milter.test_outgoing import SPAM as SENT_SPAM
from tests.training.site import HAM, OTHER_HAM, SPAM, Site
from tests.training.test_teaching import FLAGGED

SEEN = rb"\Seen"


@pytest.fixture
def site(tmp_path, server):
    site = Site(tmp_path)
    site.settings = replace(site.settings, imap_ca=str(server.ca))
    return site


def fill(mailbox):
    ham, spam = iter(messages("ham", 20)), iter(messages("spam", 20))
    passed, flagged = "X-Spam-Flag: NO", "X-Spam-Flag: YES"
    mailbox.add("INBOX", [next(ham), with_headers(next(ham), passed)])
    mailbox.add("INBOX", [with_headers(next(ham), flagged)], SEEN)
    mailbox.add("INBOX", [next(spam)], "$Junk")
    mailbox.add("INBOX", [with_headers(next(ham), passed)], rb"\Answered")
    mailbox.add("INBOX", [next(spam)], rb"\Deleted")
    mailbox.add("Büro & Café/日本", [next(ham)])
    mailbox.add("Courrier indésirable", [next(spam), with_headers(next(spam), flagged)])
    mailbox.add("Courrier indésirable", [next(ham)], "NonJunk")
    mailbox.add("Trash", [next(spam)])
    mailbox.add("Sent", [next(ham)])


def learned(site, **options):
    site.train(**options)
    taught = site.plan.changes.learn
    lessons = sorted((one[:5], one.deliberate, one.basis, one.facts) for one in taught)
    return lessons, list(site.plan.folders.values())


def test_maildir_mdbox_and_files_give_the_same_lessons(site, server, plain_server):
    in_maildir, in_mdbox = server.new_account(), plain_server.new_account()
    found = []
    for mailbox in (in_maildir, in_mdbox):
        fill(mailbox)
    plain = f"imap://{in_mdbox.user}@127.0.0.1:{plain_server.port}"
    for source in (str(in_maildir.home / "mail"), in_maildir.url, plain):
        found.append(learned(site, mailboxes=[source], account="ada", rebuild=True))
    assert found[0] == found[1] == found[2]
    assert site.holds == (4, 2)
    assert "Büro & Café/日本" in site.plan.folders["ada"]


def test_special_use_comes_before_names(site, server):
    mailbox = server.new_account()
    mailbox.add("Werbung", [SPAM])
    mailbox.add("Alles", [SPAM, HAM])
    assert site.taught(mailboxes=[mailbox.url]) == ["spam"]


def test_shared_folders_are_not_read(site, server):
    mailbox = server.new_account()
    mailbox.add("Public/News", [HAM])
    assert site.taught(mailboxes=[mailbox.url]) == []


def test_training_changes_nothing_and_fetches_only_what_it_needs(site, plain_server):
    site.settings = replace(site.settings, max_size=1000)
    mailbox = plain_server.new_account()
    mailbox.add("INBOX", [HAM, SPAM, OTHER_HAM.ljust(1001)])
    mailbox.add("Junk", [])
    before = mailbox.mail("INBOX")
    with Line(plain_server.port) as line:

        def fetched():
            line.said.clear()
            site.train(mailboxes=[line.url(mailbox.user)])
            commands = set(re.findall(rb"(?m)^\w+ (?:UID )?([A-Z]+)\b", line.said))
            harmless = b"CAPABILITY AUTHENTICATE ID NAMESPACE LIST NOOP STATUS EXAMINE SEARCH FETCH"
            assert commands <= set(harmless.split())
            return re.findall(rb"FETCH (\S+) \(BODY", line.said)

        assert fetched() == [b"1,2"]
        assert mailbox.mail("INBOX") == before
        assert "larger than max_size" in site.skips[0].reason
        assert fetched() == []
        mailbox.move(SPAM, "INBOX", "Junk")
        assert (fetched(), site.holds) == ([b"1"], (1, 1))


def test_a_new_uidvalidity_teaches_nothing_twice_and_hides_nothing(site, server):
    mailbox = server.new_account()
    mailbox.add("Work", [HAM])
    site.train(mailboxes=[mailbox.url])
    with mailbox.client() as client:
        client.delete_folder("Work")
    mailbox.add("Work", [OTHER_HAM, HAM])
    site.train(mailboxes=[mailbox.url])
    assert (site.learned.unchanged, site.holds) == (1, (2, 0))


@pytest.mark.parametrize("cuts", [1, 2])
def test_a_line_that_is_cut_in_mid_fetch(site, plain_server, cuts):
    mailbox, left = plain_server.new_account(), [True] * cuts
    mailbox.add("INBOX", mail := messages("ham", 40))

    def passes(data, from_client):
        return not (left and any(each[:150] in data for each in mail[25:]) and left.pop())

    with Line(plain_server.port, passes) as line:
        assert site.train(mailboxes=[line.url(mailbox.user)]) == {"ham": 40}
    assert not left


def test_a_message_that_the_server_cannot_read_costs_no_other(site, server):
    mailbox = server.new_account()
    mailbox.add("Work", mail := messages("ham", 5), SEEN)
    files = (mailbox.home / "mail/.Work/cur").iterdir()
    damaged = next(file for file in files if file.read_bytes().split() == mail[2].split())
    damaged.chmod(0)
    assert site.train(mailboxes=[mailbox.url]) == {"ham": 4}
    assert [each.source.rpartition("/")[2] for each in site.skips] == [";UID=3"]
    damaged.chmod(0o600)
    assert site.train(mailboxes=[mailbox.url]) == {"ham": 1}


def test_a_folder_name_that_the_library_cannot_read_is_explained(site, server):
    mailbox = server.new_account()
    mailbox.add("Clients[old", [])
    with pytest.raises(InputError, match="rename that folder"):
        site.train(mailboxes=[mailbox.url])


def test_a_large_folder_is_listed_in_pieces(site, server, monkeypatch):
    monkeypatch.setattr(listing, "SEARCHED_AT_ONCE", 3)
    monkeypatch.setattr(listing, "SEARCH_OVERLAP", 1)
    mailbox = server.new_account()
    mail = [with_headers(each, "X-Spam-Flag: NO") for each in messages("ham", 10)]
    mailbox.add("INBOX", mail[:8], SEEN)
    mailbox.add("INBOX", mail[8:])
    assert site.train(mailboxes=[mailbox.url]) == {"ham": 8}


def test_watching_sees_moves_keywords_and_new_folders(site, server):
    mailbox = server.new_account()
    mailbox.add("INBOX", [HAM, SPAM], SEEN)
    trainer = site.trainer(mailboxes=[mailbox.url])
    follower = Follower(trainer, pytest.fail)
    trainer.apply(trainer.plan())

    def holds():
        return [(done.ham, done.spam) for _, done in trainer.update(follower.changed_accounts())]

    assert holds() == []
    mailbox.add("Junk", [])
    mailbox.move(SPAM, "INBOX", "Junk")
    assert holds() == [(1, 1)]
    with mailbox.client("Junk") as client:
        client.add_flags([1], ["$NotJunk"])
    assert holds() == [(2, 0)]
    trainer.close()


@pytest.fixture(params=["files", "imap"])
def nightly(request, site, server):
    """An account with spam in Junk, and a run that gives its deliberate lessons."""
    mailbox = server.new_account()
    for folder in ("INBOX", "Junk"):
        mailbox.add(folder, [])
    source = mailbox.url if request.param == "imap" else str(mailbox.home / "mail")
    spam = iter(messages("spam", 9, start=50))

    def run():
        mailbox.add("Junk", [with_headers(next(spam), *FLAGGED)])
        return [each for each in site.taught(mailboxes=[source]) if "!" in each]

    run()
    return mailbox, run


def test_each_rescue_between_two_runs_is_learned_read_or_not(nightly):
    mailbox, run = nightly
    for message, flags in zip(messages("ham", 3), ([], [SEEN], []), strict=True):
        mailbox.add("Junk", [flagged := with_headers(message, *FLAGGED)], *flags)
        mailbox.move(flagged, "Junk", "INBOX")
        assert run() == ["ham!"]


def test_flagged_mail_that_a_rule_kept_and_pop3_fetched_is_no_rescue(nightly):
    mailbox, run = nightly
    kept = [with_headers(each, *FLAGGED) for each in messages("spam", 5)]
    for batch in kept[:1], kept[1:4]:
        mailbox.add("INBOX", batch, SEEN)
        assert run() == []
    # Once the rule has shown itself, not even mail that was cleared out of Junk vouches for more.
    mailbox.add("Junk", [OTHER_HAM], rb"\Deleted")
    mailbox.add("INBOX", kept[4:], SEEN)
    assert run() == []


def test_sent_spam_is_known_by_its_text_and_teaches_no_correspondents(site, server):
    mailbox, spam = server.new_account(), SENT_SPAM.replace(b"you@", b"victim@")
    mailbox.add("Sent", [NOTE + b"more notes\r\n" * 5000, re.sub(rb"FREE.*!", b"Minutes", spam)])
    site.train(mailboxes=[mailbox.url])
    assert site.plan.correspondents == 1
