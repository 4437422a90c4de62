"""The route that `setup` chooses loses, doubles and alters no mail, nor does the move to it."""

import re
import smtplib
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import dkim
import pytest

from rig.dns_server import Signer
from rig.support import wait_for
from tests.deploy.dovecot import PASSWORD
from tests.deploy.postfix import DOMAIN, MAIL_UID
from tests.setup.host import RELEASES
from tests.setup.office import Office, at_work, fresh, identifier_of

SIZE_LIMIT = 300_000
SITE = f"""\
always_bcc = archive@{DOMAIN}
recipient_canonical_maps = inline:{{old@{DOMAIN}=dave@{DOMAIN}}}
recipient_delimiter = -
message_size_limit = {SIZE_LIMIT}
virtual_transport = dovecot:unix:private/dovecot-lmtp
dovecot_destination_recipient_limit = 1
lmtp_bind_address = 192.0.2.25
lmtp_bind_address_enforce = yes
lmtp_assume_final = yes
smtputf8_enable = yes
postscreen_greet_wait = 1s
mydestination = localhost, mx.{DOMAIN}
mailbox_transport = $virtual_transport
alias_maps = texthash:/etc/postfix/local-aliases
local_recipient_maps =
"""
SERVICES = """\
dovecot unix - - n - - lmtp -o lmtp_line_length_limit=0 flags=O
smtpd pass - - y - - smtpd
"""
QUOTA = """\
mail_plugins = $mail_plugins quota
plugin {
  quota = maildir
}
"""
SLOW_SENDMAIL = """\
#!/bin/sh
cat >/tmp/delivering
until [ -e /tmp/go-on ]; do sleep 0.1; done
"""


@pytest.fixture(scope="module")
def site(wheel):
    with Office(RELEASES[0], wheel) as site:
        site.run("xargs -d '\\n' postconf -e", stdin=SITE)
        site.run("postconf -M 'smtp/inet=smtp inet n - y - 1 postscreen'")
        site.append("/etc/postfix/master.cf", SERVICES)
        site.append("/etc/postfix/local-aliases", f"staff hugo@{DOMAIN}, ines@{DOMAIN}\n")
        site.append("/etc/dovecot/local.conf", QUOTA)
        site.run("sed -i '/^frank/s/$/::userdb_quota_rule=*:storage=1/' /etc/dovecot/users")
        site.before = site.snapshot()
        site.set_up()
        yield site


def copies(host, user):
    """How often each message lies in the mailbox."""
    maildir = host.path(f"/var/vmail/{DOMAIN}/{user}/Maildir")
    return Counter(identifier_of(file.read_bytes()) for file in maildir.glob("**/new/*"))


def test_the_sites_own_rewriting_happens_once_and_the_signature_holds(site):
    signer = Signer()
    message = fresh("ham") + "Grüße\r\n.\r\n".encode() + b"x" * 2000 + b"\r\n"
    message = signer.sign(message, "example.org", canonicalize=(b"simple",) * 2)
    site.send(message, at_work("old", "erin", "a.king"))
    site.settle()
    for user in ("dave", "erin", "alice", "archive"):
        assert copies(site, user)[identifier_of(message)] == 1
    copy = site.delivered(message)[1]
    assert re.findall(rb"X-Original-To: (.*)", copy) == [f"a.king@{DOMAIN}".encode()]
    assert dkim.verify(copy, dnsfunc=lambda *_, **__: signer.record.encode())
    assert 'recipient_delimiter = "-"' in site.path("/etc/spamnb/spamnb.toml").read_text()


def test_delivery_knows_the_outside_client_and_asks_dns_no_more(site):
    with site.network():
        subprocess.run(["ip", "address", "add", "192.0.2.7/32", "dev", "lo"], check=True)
    forged = fresh("ham", f"boss@{DOMAIN}").replace(b"Subject: ", "Subject: Grüße ".encode())
    with site.smtp("192.0.2.7") as smtp:
        smtp.sendmail("x@once.example", f"books@{DOMAIN}", forged)
    [from_milter] = site.sent_outside("accountant@example.com")
    delivered = site.delivered(forged, "carol")[1]
    said = re.compile(rb"(?m)^(?:Authentication-Results|X-Spam-Flag|X-Spam-Reasons): .*")
    first, second = (
        said.findall(re.sub(rb"=[-+][\d.]+", b"", each)) for each in (from_milter, delivered)
    )
    assert first == second
    assert b"smtp.mailfrom=once.example" in second[0]
    assert site.dns.queries().count("once.example") == 1
    wait_for(lambda: {each["client"] for each in site.history(forged)} == {"192.0.2.7"})


def test_a_full_mailbox_holds_up_nobody_and_the_sender_hears_of_each(site):
    message = fresh("ham") + b"some more\r\n" * 500
    with site.smtp() as smtp:
        notify = ["NOTIFY=SUCCESS,FAILURE"]
        smtp.sendmail("asks@example.org", at_work("frank", "bob"), message, rcpt_options=notify)
    assert site.folders(message, "bob") == ["INBOX"]
    reports = b"".join(site.sent_outside("asks@example.org"))
    told = re.findall(rb"(?s)Final-Recipient: rfc822; (\w+).*?Action: (\w+)", reports)
    assert sorted(told) == [(b"bob", b"delivered"), (b"frank", b"failed")]


def test_the_largest_message_that_postfix_takes_is_delivered(site):
    for size in range(SIZE_LIMIT, 0, -200):
        message = fresh("ham")
        message += b"x" * (size - len(message) - 2) + b"\r\n"
        with suppress(smtplib.SMTPDataError, smtplib.SMTPSenderRefused):
            site.send(message)
            break
    assert size > 0.99 * SIZE_LIMIT
    assert site.delivered(message)[1].endswith(message[-1000:-2] + b"\n")


def test_spam_is_refused_while_the_sender_waits_and_never_later(site):
    site.run(f"spamnb rule allow known@example.org --user hugo@{DOMAIN}")
    site.run(f"spamnb user set hugo@{DOMAIN} --alias staff@mx.{DOMAIN}")
    site.run("cp /etc/spamnb/spamnb.toml /tmp && echo 'reject_score = 5' >>/etc/spamnb/spamnb.toml")
    reload = f"kill -HUP {site.main_process()}"
    site.change(reload)
    with pytest.raises(smtplib.SMTPDataError, match="550"):
        site.send(fresh("spam"))
    wanted = fresh("spam", "known@example.org")
    site.send(wanted, f"staff@mx.{DOMAIN}")
    assert site.folders(wanted, "hugo", "ines") == ["INBOX", "Junk"]
    site.change(f"cp /tmp/spamnb.toml /etc/spamnb && {reload}")


def test_mail_waits_while_spamnb_is_down_and_an_undo_lets_it_go(site):
    assert "nothing to change" in site.run("spamnb setup")
    site.run(f"kill {site.main_process()}")
    wait_for(lambda: not site.main_process())
    with pytest.raises(OSError, match=r"^\(4[25]1,|closed"):
        site.send(fresh("ham"))
    waiting = fresh("ham")
    site.send(waiting, user="bob")
    wait_for(lambda: "Connection refused" in site.run("postqueue -j"))
    site.run("spamnb setup --undo --yes")
    assert site.folders(waiting, "alice") == ["INBOX"]
    assert site.snapshot() == site.before


def test_a_system_account_is_one_person_under_each_local_domain(host):
    users = "".join(
        f"{name}:{{PLAIN}}{PASSWORD}:{MAIL_UID}:{MAIL_UID}::/var/vmail/{DOMAIN}/{name}\n"
        for name in ("alice", "bob")
    )
    host.path("/etc/dovecot/users").write_text(users)
    host.run("useradd alice && useradd bob && echo 'team: alice, bob' >>/etc/aliases")
    host.append("/etc/dovecot/local.conf", "auth_username_format = %Ln\n")
    host.run("postconf -X virtual_mailbox_domains virtual_transport && newaliases")
    host.run(f"postconf -e mydestination={DOMAIN},mx.{DOMAIN} myorigin=mx.{DOMAIN}")
    host.run("postconf -e mailbox_transport=lmtp:unix:private/dovecot-lmtp")
    host.start_mail()
    printed = host.run("spamnb setup --yes")
    host.run("spamnb rule block known@example.org --user bob")
    host.start_spamnb(printed)
    spam = fresh("ham", "known@example.org")
    host.send(spam, f"team@{DOMAIN}")
    assert [host.delivered(spam, user)[0] for user in ("alice", "bob")] == ["INBOX", "Junk"]
    history = "2>/dev/null spamnb history --user bob"
    wait_for(lambda: [each["via"] for each in host.json(history)] == ["lmtp"])


@contextmanager
def stream_of_mail(office):
    """Strangers write to info@ meanwhile, and try again when told to. Gives what was accepted."""
    accepted, done = [], threading.Event()

    def send():
        message = fresh("ham")
        while not done.wait(0.1):
            try:
                with office.smtp() as smtp:
                    smtp.sendmail("sender@example.org", f"info@{DOMAIN}", message)
                    accepted.append(identifier_of(message))
                    message = fresh("ham")
            except OSError as error:
                assert not re.search(r"\(5\d\d,", str(error))

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            yield accepted
        finally:
            done.set()
        sending.result()


def cut_off(host):
    """What Dovecot gave no 250 for after its data. At any reload it may have stored it even so."""
    log = host.path("/var/log/postfix.log").read_text()
    identifiers = dict(re.findall(r"(\w+): message-id=<(.*)>", log))
    names = re.findall(r"(\w+): to=.*status=deferred.*(?:hutting down|dovecot-lmtp).*end of", log)
    return Counter({identifiers[name] for name in names})


def test_a_site_with_the_milter_alone_moves_over_and_back_under_a_stream_of_mail(wheel):
    with Office(RELEASES[1], wheel) as office:
        office.run("mkdir /etc/spamnb && echo 'per_mailbox = false' >/etc/spamnb/spamnb.toml")
        office.set_up()
        assert "you have set per_mailbox = false" in " ".join(office.printed.split())
        office.run("sed -i /per_mailbox/d /etc/spamnb/spamnb.toml")
        with stream_of_mail(office) as accepted:
            wait_for(lambda: accepted)
            assert "each mailbox gets its own verdict" in office.run("spamnb setup --yes")
            assert "nothing to change" in office.run("spamnb setup")
            assert "lmtp" in {each["via"] for each in office.json("spamnb history")}
            office.run("spamnb setup --undo --yes")
        # Dovecot may still have been reloading when setup flushed the queue.
        office.run("postqueue -f")
        office.settle()
        for user in ("alice", "bob"):
            assert Counter(accepted) <= copies(office, user) <= Counter(accepted) + cut_off(office)
        office.run("grep -r spamnb /etc/postfix /etc/dovecot", code=1)


def test_a_message_that_is_being_delivered_during_an_undo_arrives_once(wheel):
    with Office(RELEASES[0], wheel) as office:
        # Dovecot answers only once it has passed on her copy.
        office.add_program("slow", SLOW_SENDMAIL)
        office.append("/etc/dovecot/local.conf", "sendmail_path = /usr/local/bin/slow\n")
        office.set_up()
        office.write_sieve("alice", 'redirect "friend@example.com"; keep;')
        office.send(message := fresh("ham"))
        wait_for(office.path("/tmp/delivering").exists)
        log = office.path("/var/log/postfix.log")
        reloads = log.read_text().count(": reload --")
        with ThreadPoolExecutor() as pool:
            undoing = pool.submit(office.run, "spamnb setup --undo --yes")
            wait_for(lambda: undoing.done() or log.read_text().count(": reload --") > reloads, 120)
            office.run("sleep 1 && touch /tmp/go-on")
            undoing.result()
        office.settle()
        assert copies(office, "alice") == {identifier_of(message): 1}
        assert "spamnb-lmtp" not in office.run("cat /etc/postfix/*.cf")
