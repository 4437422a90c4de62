"""What setup and doctor make of POP3, aliases, names and an old filter, on Debian 12 and 13."""

import gzip
import imaplib
import os
import poplib
from contextlib import contextmanager

import pytest

from rig.support import wait_for
from spamnb.setup.pop3 import logins_in
from tests.deploy.dovecot import PASSWORD
from tests.deploy.postfix import DOMAIN
from tests.setup.host import RELEASES, Host

ALICE, BOB, CAROL = (f"{name}@{DOMAIN}" for name in ("alice", "bob", "carol"))
LOG = "/var/log/dovecot.log"
ALIASES = f"""\
{DOMAIN} anything
away@{DOMAIN} a@example.com, b@example.com
chain@{DOMAIN} away@{DOMAIN}
tagged@{DOMAIN} away+shop@{DOMAIN}
mixed@{DOMAIN} away@{DOMAIN}, {ALICE}
{BOB} {BOB}, bob@example.com
loop@{DOMAIN} pool@{DOMAIN}
pool@{DOMAIN} loop@{DOMAIN}
admin@{DOMAIN} postmaster@localhost
@old.example @example.com
@former.example @{DOMAIN}
"""
LOCAL_ALIASES = """\
postmaster: root@localhost
root: admin@example.com
team: :include:/etc/Team
tickets: "|/usr/bin/tickets --new", help@example.com
kept: \\kept, kept@example.com
"""
on_one_release = pytest.mark.parametrize("office", RELEASES[:1], indirect=True)


def log_in(host, user, protocol):
    with host.network():
        if protocol == "imap":
            with imaplib.IMAP4("127.0.0.1") as imap:
                imap.login(user, PASSWORD)
        else:
            pop = poplib.POP3("127.0.0.1")
            pop.user(user)
            pop.pass_(PASSWORD)
            pop.quit()
    wait_for(lambda: f"{protocol}({user})" in host.path(LOG).read_text())


def found(host, check):
    return [each for each in host.json("spamnb doctor", code=None) if each["check"] == check]


def words(printed):
    return " ".join(printed.split())


@pytest.fixture(scope="module", params=RELEASES)
def office(request, wheel):
    """Alice uses POP3, Bob uses IMAP, and Carol both. On Debian 13 the mail is stored as mdbox."""
    with Host(request.param, wheel) as host:
        host.append("/etc/dovecot/local.conf", "protocols = imap pop3 lmtp\n")
        if request.param == "trixie":
            host.append("/etc/dovecot/local.conf", "mail_driver = mdbox\nmail_path = ~/mdbox\n")
        host.start_mail()
        for user, protocol in [(ALICE, "pop3"), (BOB, "imap"), (CAROL, "pop3"), (CAROL, "imap")]:
            log_in(host, user, protocol)
        host.run(f"doveadm mailbox create -u {BOB} Sent", code=None)
        for head in (
            f"From: =?utf-8?q?Bob_B=C3=A4r?= <{BOB}>",
            "Return-Path: <fraud@example.com>\nFrom: Bob Bär <fraud@example.com>",
        ):
            host.run(f"doveadm save -u {BOB} -m Sent", stdin=f"{head}\n\nHello\n")
        host.plan = host.run("spamnb setup --dry-run")
        terminal = "import pty; pty.spawn(['spamnb', 'setup'])"
        host.printed = host.run(f'python3 -c "{terminal}"', stdin="n\n1\nbb@home.example\ny\n")
        host.start_spamnb(host.printed.replace("\r", ""))
        yield host


@contextmanager
def restored(host, *paths):
    host.run(f"tar cf /tmp/saved.tar --ignore-failed-read {' '.join(paths)}")
    try:
        yield
    finally:
        host.run(f"rm -rf {' '.join(paths)} && tar xf /tmp/saved.tar -C /")


def test_a_chosen_name_is_spam_from_a_stranger_but_not_from_home(office):
    assert "--protected-name 'Ada King" in words(office.plan)
    assert f"1 Bob Bär {BOB} Numbers" in words(office.printed)
    for author, is_fraud in [("fraud@example.com", True), ("bb@home.example", False)]:
        office.path("/tmp/mail").write_text(f"From: Bob Bär <{author}>\n\nPlease pay.\n")
        assert ("protected-name" in office.run("spamnb score --json /tmp/mail")) == is_fraud


@on_one_release
def test_a_script_gives_names_by_flag(office):
    plan = office.run("spamnb setup --dry-run --protected-name 'Eve Lane <eve@example.net>'")
    assert '+protected_name = ["Eve Lane <eve@example.net>"]' in plan
    assert "Eve Lane is spam unless it comes from eve@example.net." in words(plan)


def test_only_the_pop3_user_gets_tag_only_and_a_choice_stands(office):
    def tag_only(user):
        return office.json(f"spamnb user show {user}")[0]["tag_only"]

    assert f"in the inbox, marked, for {ALICE}." in office.plan
    assert [bool(tag_only(user)) for user in (ALICE, BOB, CAROL)] == [True, False, False]
    [both] = found(office, "POP3")
    assert both["detail"].endswith(f"beside IMAP by {CAROL}")
    office.run(f"{both['mend']}\nspamnb user set {ALICE} --no-tag-only")
    printed = office.run("spamnb setup --yes")
    assert "nothing to change" in printed and "ok POP3:" in words(printed)
    assert [bool(tag_only(user)) for user in (ALICE, CAROL)] == [False, True]


@pytest.mark.parametrize("office", RELEASES[1:], indirect=True)
def test_with_no_watcher_setup_tells_the_accounts_from_tagged_addresses(office):
    with restored(office, "/etc/dovecot/users"):
        office.append("/etc/dovecot/users", f"bob-ann@{DOMAIN}:x:5000:5000::/tmp/bob-ann\n")
        wait_for(lambda: "bob-ann" in office.run("doveadm user '*'"))
        office.run(f"spamnb setup --yes && spamnb rule block sam@example.org --user {BOB}")
    office.path("/tmp/mail").write_text("From: sam@example.org\n\nHello\n")
    for name, is_bob in [("bob-news", True), ("bob-ann", False)]:
        score = f"spamnb score --json --recipient-delimiter=+- --recipient {name}@{DOMAIN}"
        assert ("block-rule" in office.run(f"{score} /tmp/mail", code=None)) == is_bob


def test_doctor_reads_recent_rotated_logs_and_else_names_who_may_be_at_risk(office):
    with restored(office, "/etc/dovecot/users"):
        dave = f"dave@{DOMAIN}"
        office.append("/etc/dovecot/users", f"{dave}:x:5000:5000::/tmp/dave\n")
        line = f"Jan 02 03:04:05 pop3-login: Info: Login: user=<{dave}>, method=PLAIN\n"
        office.path(LOG).write_text("")
        (rotated := office.path(f"{LOG}.2.gz")).write_bytes(gzip.compress(line.encode()))
        wait_for(lambda: dave in office.run("doveadm user '*'"))
        [lost] = found(office, "POP3")
        assert lost["mend"] == f"spamnb user set {dave} --tag-only"
        os.utime(rotated, (0, 0))
        [unknown] = found(office, "POP3")
        assert "no logins" in unknown["detail"] and dave in unknown["detail"]
        assert BOB not in unknown["detail"]


@pytest.mark.parametrize(
    ("start", "counts"),
    [
        ("", True),
        ("Jan  2 03:04:05 mx dovecot: ", True),
        ("2026-01-02T03:04:05.678901+01:00 mx dovecot[12]: ", True),
        ("Jan 02 03:04:05 imap-login: Info: Login aborted: user=<", False),
        ("Jan  2 03:04:05 mx postfix/smtpd[1]: warning: non-SMTP command: x dovecot: ", False),
    ],
)
def test_a_login_counts_only_where_dovecot_itself_reports_it(start, counts):
    line = f"{start}pop3-login: Logged in: user=<ada>, method=PLAIN"
    assert logins_in([line]) == ({("pop3", "ada")} if counts else set())


def test_doctor_names_the_aliases_that_lead_only_outside(office):
    assert not found(office, "aliases")
    with restored(office, "/etc/postfix/main.cf", "/etc/aliases", "/etc/aliases.db"):
        office.path("/etc/postfix/virtual").write_text(ALIASES)
        office.path("/etc/aliases").write_text(LOCAL_ALIASES)
        office.path("/etc/Team").write_text("# Ours\nroot@localhost\nx@example.com\n")
        inline = f"inline:{{ {{two@{DOMAIN} = c@example.com}}, away@{DOMAIN}=later@{DOMAIN} }}"
        tables = f"hash:/etc/postfix/virtual, {inline}, regexp:/dev/null"
        office.run(f"postconf -e 'virtual_alias_maps={tables}' recipient_delimiter=+")
        office.run("postmap /etc/postfix/virtual && postalias /etc/aliases")
        [finding] = found(office, "aliases")
    ours = {f"{name}@{DOMAIN}" for name in ("admin", "away", "chain", "tagged", "two")}
    listed = finding["detail"].removeprefix("mail to ").partition(" only goes")[0].split(", ")
    assert set(listed) == {*ours, "@old.example", "postmaster", "root", "team"}
    assert "regexp:/dev/null cannot be listed" in finding["detail"]


@on_one_release
@pytest.mark.parametrize(
    ("name", "program", "hook", "signing"),
    [
        ("rspamd", "rspamd", "smtpd_milters=inet:localhost:11352", {
            "/var/lib/rspamd/dkim/example.net.dkim.key": "key",
            "/etc/rspamd/local.d/worker-proxy.inc": 'bind_socket = "localhost:11352";',
        }),
        ("amavis", "amavisd", "content_filter=amavis:[127.0.0.1]:10024", {
            "/etc/amavis/conf.d/50-user": "$enable_dkim_signing = 1;\ndkim_key('a', 'b', 'c');",
        }),
    ],
)  # fmt: skip
def test_an_old_filter_and_its_signing_are_followed_through_the_switch(
    office, name, program, hook, signing
):
    def advice():
        findings = office.json("spamnb doctor", code=None)
        ours = (each for each in findings if each["check"] in ("old filter", "DKIM"))
        return " ".join(f"{each['status']}: {each['detail']}." for each in ours)

    made = (*signing, f"/usr/local/bin/{program}", "/etc/opendkim.conf")
    with restored(office, "/etc/postfix/main.cf", "/etc/postfix/master.cf", *made):
        for path, text in signing.items():
            office.path(path).parent.mkdir(parents=True, exist_ok=True)
            office.path(path).write_text(text)
        office.run(f"cp /usr/bin/sleep /usr/local/bin/{program} && postconf -e {hook}")
        assert "it is stopped, so mail goes out unsigned" in advice()
        pid = office.run(f"{program} 600 >/dev/null 2>&1 & echo $!")
        try:
            plan = words(office.run("spamnb setup --dry-run"))
            assert f"still has {name} judge" in plan and f"{name} also signs" in plan
            plan = words(office.run("spamnb setup --dry-run --trial"))
            assert f"still has {name} judge" not in plan and f"{name} also signs" in plan
            office.run(f"postconf -X {hook.partition('=')[0]}")
            assert "does not show it your users' mail" in advice()
            office.run(f"postconf -P submission/inet/{hook}")
            assert advice() == f"ok: {name} is still there to sign your outgoing mail."
        finally:
            office.run(f"kill {pid}")
        office.path("/etc/opendkim.conf").write_text("Socket inet:8891\nKeyFile /etc/key\n")
        office.run("postconf -P submission/inet/smtpd_milters=inet:localhost:8891")
        assert advice() == ""
