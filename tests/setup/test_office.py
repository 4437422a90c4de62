"""The promises about each person, on a site that `setup` made, with each Dovecot."""

import re
import smtplib

import pytest

from rig.daemon import is_listening
from rig.support import wait_for
from tests.deploy.dovecot import PASSWORD
from tests.deploy.postfix import DOMAIN, STRANGER
from tests.server.milter.test_outgoing import SPAM
from tests.setup.host import RELEASES
from tests.setup.office import OUTSIDER, Office, at_work, fresh, identifier_of

AWAY = 'require ["vacation", "copy"]; redirect :copy "{0}@example.com"; vacation "I am away.";'


@pytest.fixture(scope="module", params=RELEASES)
def office(request, wheel):
    with Office(request.param, wheel) as office:
        office.set_up()
        yield office


def verdicts(office, message, user):
    entries = wait_for(lambda: office.history(message, f"--user {user}@{DOMAIN}"))
    return [entry["verdict"] for entry in entries]


def test_each_reader_of_an_alias_gets_their_own_verdict_and_history(office):
    office.change(f"spamnb rule allow customer@example.org --user alice@{DOMAIN}")
    shared, personal = (fresh("spam", "customer@example.org") for _ in range(2))
    office.send(shared, f"info@{DOMAIN}")
    office.send(personal, f"a.king@{DOMAIN}")
    assert office.folders(shared, "alice", "bob") == ["INBOX", "Junk"]
    assert office.folders(personal, "alice") == ["INBOX"]
    wait_for(lambda: [each["via"] for each in office.history(shared)] == ["lmtp", "lmtp"])
    assert verdicts(office, shared, "alice") == ["ham"]
    assert verdicts(office, shared, "bob") == ["spam"]
    assert {entry["client"] for entry in office.history(shared)} == {STRANGER}
    copy = office.delivered(shared, "bob")[1]
    assert (copy.count(b"X-Spam-Flag:"), copy.count(b"Authentication-Results:")) == (1, 1)
    assert b"X-Spam-Arrival" not in copy


def test_a_colleague_who_knows_the_sender_lets_no_spam_in_for_others(office):
    office.change(f"spamnb rule allow known@example.org --user frank@{DOMAIN}")
    together, through_erin = (fresh("spam", "known@example.org") for _ in range(2))
    office.send(together, [*at_work("frank", "bob"), "anything@shop.example"])
    assert office.folders(together, "frank", "bob", "gina") == ["INBOX", "Junk", "Junk"]
    # She is a mailbox, and also an alias for herself and him.
    office.send(through_erin, f"erin@{DOMAIN}")
    office.settle()
    assert office.folders(through_erin, "erin", "frank") == ["Junk", "INBOX"]


def test_a_rule_for_an_alias_holds_for_its_readers(office):
    office.run(f"spamnb rule allow supplier@example.org --user info@{DOMAIN}")
    office.change(f"spamnb user set bob@{DOMAIN} --alias info@{DOMAIN}")
    alone, copied = (fresh("spam", "supplier@example.org") for _ in range(2))
    copied = f"Cc: Info <info@{DOMAIN}>\r\n".encode() + copied
    office.send(alone, f"info@{DOMAIN}")
    office.send(copied, at_work("info", "dave"))
    assert office.folders(alone, "alice", "bob") == ["INBOX", "INBOX"]
    assert office.folders(copied, "bob", "dave") == ["INBOX", "Junk"]


def test_the_sites_own_mail_is_never_flagged(office):
    submitted, on_port_25, from_cron = (fresh("spam") for _ in range(3))
    office.send(submitted, f"info@{DOMAIN}", user="carol")
    with office.smtp() as smtp:
        smtp.login(f"carol@{DOMAIN}", PASSWORD)
        smtp.sendmail(f"carol@{DOMAIN}", f"info@{DOMAIN}", on_port_25)
    office.run(f"sendmail info@{DOMAIN}", stdin=from_cron.decode())
    for message in (submitted, on_port_25, from_cron):
        assert office.folders(message, "alice", "bob") == ["INBOX", "INBOX"]
    assert b"X-Spam" not in office.delivered(from_cron)[1]


def test_a_stranger_can_write_neither_the_milters_note_nor_the_mark_that_keeps_spam_in_view(office):
    forged = b"X-Spam-Arrival: client=192.0.2.1\r\nX-Spam-Tag-Only: all\r\n" + fresh("spam")
    office.send(forged)
    assert office.folders(forged, "alice") == ["Junk"]
    wait_for(lambda: [(each["via"], each["client"]) for each in office.history(forged)] == [
        ("lmtp", STRANGER)
    ])  # fmt: skip


@pytest.mark.parametrize(("user", "folder"), [("hugo", "Junk"), ("ines", "INBOX")])
def test_flagged_spam_is_neither_redirected_nor_answered(office, user, folder):
    office.change(f"spamnb user set ines@{DOMAIN} --tag-only")
    office.write_sieve(user, AWAY.format(user))
    ham, spam = (fresh(label).replace(b"user@", f"{user}@".encode()) for label in ("ham", "spam"))
    with office.smtp() as smtp:
        smtp.sendmail(f"spammer-{user}@example.org", f"{user}@{DOMAIN}", spam)
        smtp.sendmail(f"friend-{user}@example.org", f"{user}@{DOMAIN}", ham)
    assert office.folders(spam, user) + office.folders(ham, user) == [folder, "INBOX"]
    assert wait_for(lambda: office.sent_outside(f"friend-{user}@example.org"))
    [redirected] = wait_for(lambda: office.sent_outside(f"{user}@example.com"))
    assert identifier_of(redirected) == identifier_of(ham)
    assert not office.sent_outside(f"spammer-{user}@example.org")


def test_an_alias_that_leads_outside_loses_nothing_and_its_spam_is_marked(office):
    spam = fresh("spam")
    office.send(spam, f"away@{DOMAIN}")
    [copy] = office.sent_outside("friend@example.com")
    assert b"\nX-Spam-Flag: YES\n" in b"\n" + copy
    [entry] = wait_for(lambda: office.history(spam))
    assert (entry["verdict"], entry["via"]) == ("spam", "milter")


def test_forwarded_mail_does_not_show_who_got_a_blind_copy(office):
    office.send(fresh("ham"), at_work("books", "dave"))
    [copy] = office.sent_outside("accountant@example.com")
    assert b"dave" not in copy


def test_a_pop3_user_gets_spam_marked_and_her_colleague_gets_it_in_junk(office):
    office.change(f"spamnb user set pat@{DOMAIN} --tag-only")
    spam = fresh("spam")
    office.send(spam, f"sales@{DOMAIN}")
    assert office.folders(spam, "pat", "dave") == ["INBOX", "Junk"]
    [fetched] = (
        each for each in office.fetch_by_pop3("pat") if identifier_of(spam).encode() in each
    )
    assert re.search(rb"(?m)^Subject: \[SPAM\] \w", fetched)
    assert b"[SPAM]" not in office.delivered(spam, "dave")[1]


def test_somebody_who_takes_up_pop3_later_is_made_safe_unless_a_choice_was_made(office):
    office.run(f"spamnb user set dave@{DOMAIN} --no-tag-only")
    for user in ("dave", "olga"):
        office.fetch_by_pop3(user)
    wait_for(lambda: f"pop3(olga@{DOMAIN})" in office.path("/var/log/dovecot.log").read_text())
    # It looks when it starts, and then every hour.
    office.restart_mover()
    log = office.path("/var/log/started.log")
    wait_for(lambda: f"olga@{DOMAIN} uses only POP3" in log.read_text(), 60)
    office.let_refresh()
    office.send(spam := fresh("spam"), at_work("olga", "dave"))
    assert office.folders(spam, "olga", "dave") == ["INBOX", "Junk"]


def test_a_shared_copy_stays_in_the_inbox_of_those_whom_it_names(office):
    marks = f"X-Spam-Flag: YES\r\nX-Spam-Tag-Only: <xbob@{DOMAIN}> <gina@{DOMAIN}>\r\n"
    spam = marks.encode() + fresh("spam")
    office.run(f"sendmail Gina+news@{DOMAIN} bob@{DOMAIN}", stdin=spam.decode())
    assert office.folders(spam, "gina", "bob") == ["INBOX", "Junk"]


def test_outgoing_mail_carries_nothing_of_ours(office):
    office.send(b"X-Spam-Flag: YES\r\n" + fresh("ham"), "customer@example.com", user="carol")
    [copy] = office.sent_outside("customer@example.com")
    assert not re.search(rb"(?im)^(x-spam|authentication-results)", copy)


def test_a_hacked_account_is_stopped_until_it_is_unlocked(office):
    office.append("/etc/postfix/virtual", f"postmaster@{DOMAIN} archive@{DOMAIN}\n")
    office.reload_postfix()
    office.send(SPAM, "first@example.com", user="erin")
    victims = [f"victim{number}@example.com" for number in range(100)]
    for message, to in (SPAM, victims), (fresh("ham"), at_work("bob")):
        with pytest.raises(smtplib.SMTPDataError, match=r"450.*Your account is stopped"):
            office.send(message, to, user="erin")
        office.let_refresh()
    assert not office.sent_outside("victim*")
    inbox = office.path(f"/var/vmail/{DOMAIN}/archive/Maildir")
    [notice] = wait_for(lambda: [*inbox.glob("**/new/*")])
    notice = notice.read_bytes()
    assert f"Subject: erin@{DOMAIN} was stopped".encode() in notice
    assert b"own-mail" in notice
    for command in ("doctor", "report"):
        assert f"erin@{DOMAIN} is stopped" in office.run(f"spamnb {command}", code=None)
    office.change(f"spamnb user unlock erin@{DOMAIN}")
    office.send(ham := fresh("ham"), at_work("bob"), user="erin")
    assert office.folders(ham, "bob") == ["INBOX"]


def test_fraud_in_a_name_that_setup_was_given_is_junked(office):
    assert "No name is protected" in office.printed
    flags = (f"--protected-name 'Greta Holm <greta@{each}>'" for each in (DOMAIN, "home.example"))
    office.change(f"spamnb setup --yes {' '.join(flags)}")
    for domain, folder in [("free.example", "Junk"), ("home.example", "INBOX")]:
        with office.smtp(OUTSIDER) as smtp:
            message = fresh("ham", f"Greta Holm <greta@{domain}>")
            smtp.sendmail(f"greta@{domain}", f"info@{DOMAIN}", message)
        assert office.folders(message, "alice", "bob") == [folder, folder]


def test_setup_names_its_own_files_and_shows_the_changes_to_the_sites(office):
    assert "Install /etc/systemd/system/spamnb.service." in office.printed
    assert "NoNewPrivileges" not in office.printed
    assert "+spamnb_delivery = " in office.printed
    assert "-StartLimitIntervalSec=0" in office.run("spamnb setup --undo --dry-run")


@pytest.fixture
def on_the_milter(office):
    def choose(value):
        office.run(f"sed -i '/^per_mailbox/s/=.*/= {value}/' /etc/spamnb/spamnb.toml")
        office.run("spamnb setup --yes")

    choose("false")
    yield office
    choose("true")


def test_on_the_milter_alone_a_filter_started_by_hand_has_the_new_settings(on_the_milter):
    office = on_the_milter
    office.send(ham := fresh("ham"), at_work("bob"))
    assert b"X-Spam-Arrival" not in office.delivered(ham, "bob")[1]
    with office.network():
        assert not is_listening(10025)


def test_on_the_milter_alone_aliases_are_learned_from_delivery_and_no_sender(on_the_milter):
    office = on_the_milter
    office.run(f"spamnb rule allow friend@example.org --user mary@{DOMAIN}")
    claimed = f"Delivered-To: a.king@{DOMAIN}\r\nX-Original-To: a.king@{DOMAIN}\r\n".encode()
    for alias in at_work("m.roe", "desk"):
        with office.smtp(OUTSIDER) as smtp:
            smtp.sendmail("sender@example.org", alias, claimed + fresh("ham"))

    def aliases(user):
        return set(office.json(f"spamnb user show {user}@{DOMAIN}")[0]["aliases"])

    wait_for(lambda: len(aliases("mary")) > 1 and aliases("nils"), 60)
    assert aliases("mary") == set(at_work("m.roe", "desk"))
    office.let_refresh()
    sent = {to: fresh("spam", "friend@example.org") for to in ("m.roe", "mary+x", "mary-jane")}
    for to, message in sent.items():
        office.send(message, f"{to}@{DOMAIN}")
    assert office.folders(sent["m.roe"], "mary") == ["INBOX"]
    assert office.folders(sent["mary+x"], "mary") == ["INBOX"]
    assert office.folders(sent["mary-jane"], "mary-jane") == ["Junk"]
    office.send(shared := fresh("spam"), f"desk@{DOMAIN}")
    assert verdicts(office, shared, "mary") == verdicts(office, shared, "nils") == ["spam"]
    assert [each["via"] for each in office.history(shared)] == ["milter"]
