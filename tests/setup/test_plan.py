"""What setup keeps, and where it will not go."""

import subprocess

import pytest

from rig.support import make_message
from tests.deploy.postfix import DOMAIN
from tests.setup.host import RELEASES, Host

SPAM = make_message("spam", 1000)
OTHER_MILTER = "/opt/spamnb/bin/spamnb serve --listen milter://127.0.0.1:{} --header-prefix {}"
CONTENT_FILTER = """\
archive unix - n n - - pipe user=nobody argv=/usr/local/bin/archive ${sender} ${recipient}
"""
ARCHIVE = '#!/bin/sh\n{ echo "X-Archived: yes"; cat; } | /usr/sbin/sendmail -i -f "$@"\n'
OWN_SIEVE = {
    "bookworm": """\
protocol lmtp {
  mail_plugins = $mail_plugins sieve notify
}
protocol imap {
  mail_plugins = $mail_plugins imap_sieve notify
  mail_access_groups = mail
}
plugin {
  sieve_before = /etc/dovecot/own/first.sieve
  sieve_plugins = sieve_imapsieve sieve_extprograms
  sieve_global_extensions = +editheader +vnd.dovecot.pipe
  sieve_pipe_bin_dir = /etc/dovecot/own
  imapsieve_mailbox1_name = *
  imapsieve_mailbox1_causes = COPY
  imapsieve_mailbox1_before = file:/etc/dovecot/own/moved.sieve
}
""",
    "trixie": """\
protocol lmtp {
  mail_plugins = sieve notify
}
protocol imap {
  mail_plugins = imap_sieve notify
  mail_access_groups = mail
}
sieve_plugins = sieve_imapsieve sieve_extprograms
sieve_global_extensions = editheader vnd.dovecot.pipe
sieve_pipe_bin_dir = /etc/dovecot/own
sieve_script own {
  type = before
  path = /etc/dovecot/own/first.sieve
}
sieve_script moved {
  type = before
  cause = copy
  path = /etc/dovecot/own/moved.sieve
}
""",
}
OWN_FOLDER = """\
namespace inbox {
  mailbox "Bulk Mail" {
    auto = create
    special_use = \\Junk
  }
}
"""
OWN_SCRIPTS = {
    "first.sieve": 'require "editheader"; addheader "X-Own-Sieve" "yes";',
    "moved.sieve": 'require ["vnd.dovecot.pipe", "copy"]; pipe :copy "moved";',
    "moved": "#!/bin/sh\ncat >/var/vmail/.moved\n",
}


def test_the_sites_milter_content_filter_and_sieve_scripts_keep_working(each_host):
    host = each_host
    host.start(OTHER_MILTER.format(8891, "X-Other"))
    host.append("/etc/postfix/master.cf", CONTENT_FILTER)
    host.append("/usr/local/bin/archive", ARCHIVE)
    host.run("postconf -e 'smtpd_milters=inet:127.0.0.1:8891' milter_default_action=reject")
    host.run("postconf -e 'non_smtpd_milters=$smtpd_milters'")
    host.run("postconf -P smtp/inet/content_filter=archive:")
    host.run("postconf -P 'submission/inet/smtpd_milters=inet:127.0.0.1:8891'")
    host.append("/etc/dovecot/local.conf", OWN_SIEVE[host.release] + OWN_FOLDER)
    host.run("mkdir /etc/dovecot/own")
    for name, text in OWN_SCRIPTS.items():
        host.append(f"/etc/dovecot/own/{name}", text)
    host.run("chmod +x /usr/local/bin/archive /etc/dovecot/own/moved")
    host.start_mail()
    host.wait_for_port(8891)

    printed = host.run("spamnb setup --yes")
    # While spamnb is down, users can send and strangers are not bounced.
    host.send(make_message("ham", 1000), user="bob")
    with pytest.raises(OSError, match=r"^\(4[25]1,|closed"):
        host.send(SPAM)
    host.start_spamnb(printed)
    host.send(SPAM)
    folder, copy = host.delivered(SPAM)
    assert folder == "Bulk Mail"
    for header in (b"X-Other-Flag:", b"X-Archived:", b"X-Own-Sieve:", b"X-Spam-Flag:"):
        assert copy.count(header) == 1
    # The content filter hands it back as if it were the server's own mail.
    assert b"X-Spam-Arrival" not in copy
    host.move("alice", '"Bulk Mail"', "INBOX")
    assert host.path("/var/vmail/.moved").exists()
    assert host.json("spamnb status")[0]["accounts"][f"alice@{DOMAIN}"]["ham"] == 1
    for protocol in ("imap", "lmtp"):
        assert "notify" in host.run(f"doveconf -f protocol={protocol} mail_plugins")
    assert "mail spamnb" in host.run("doveconf -f protocol=imap mail_access_groups")

    # Mail from the server itself shares the list of milters, but is not filtered.
    own = make_message("spam", 1001)
    host.run(f"sendmail alice@{DOMAIN}", stdin=own.decode())
    assert b"X-Spam" not in host.delivered(own)[1]

    # What the postmaster changes later survives an undo.
    host.run("postconf -e biff=yes && echo '# mine' >>/etc/dovecot/dovecot.conf")
    host.run("echo 'spam_score = 6' >>/etc/spamnb/spamnb.toml")
    host.run("spamnb setup --undo --yes")
    assert host.run("postconf -h biff smtpd_milters") == "yes\ninet:127.0.0.1:8891\n"
    assert host.path("/etc/dovecot/dovecot.conf").read_text().endswith("# mine\n")
    assert "spam_score = 6" in host.path("/etc/spamnb/spamnb.toml").read_text()
    host.run("grep -r spamnb /etc/postfix /etc/dovecot /etc/systemd", code=1)


def test_beside_another_filter_it_is_a_trial_until_the_switch(host):
    # It stands in for rspamd: on that one's port, writing X-Spam headers.
    host.start(OTHER_MILTER.format(11332, "X-Spam"))
    host.run("postconf -e smtpd_milters=inet:127.0.0.1:11332")
    host.start_mail()
    host.wait_for_port(11332)
    printed = host.run("spamnb setup --yes")
    assert "spamnb setup --no-trial" in " ".join(printed.split())
    host.send(make_message("ham", 1000))
    host.start_spamnb(printed, 11342)
    host.send(SPAM)
    folder, copy = host.delivered(SPAM)
    assert folder == "INBOX"
    assert b"X-Spamnb-Flag: YES" in copy
    assert b"model=starter" in copy

    host.run("postconf -e 'smtpd_milters=$spamnb_milter'")
    assert "nothing to change" in host.run("spamnb setup")
    host.run("spamnb setup --no-trial --yes")
    later = make_message("spam", 1001)
    host.send(later)
    assert host.delivered(later)[0] == "Junk"


@pytest.fixture(scope="module")
def idle_host(wheel):
    with Host(RELEASES[0], wheel) as host:
        host.run("cp -a /etc /etc.saved")
        yield host


@pytest.fixture
def idle(idle_host):
    """A host whose servers are not running, shared by tests that leave it so."""
    yield idle_host
    idle_host.run(
        "rm -r /etc/postfix /etc/dovecot && cp -a /etc.saved/postfix /etc.saved/dovecot /etc"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("postconf -P smtp/inet/smtpd_proxy_filter=127.0.0.1:10024", "smtpd_proxy_filter"),
        ("postconf -e receive_override_options=no_milters", "turns milters off"),
        ("postconf -MX smtp/inet", "no smtpd on port 25"),
        ("postconf -e virtual_transport=virtual", "does not deliver through Dovecot"),
        ("postconf -P smtp/inet/content_filter=spamnb:localhost:10025", "made by hand"),
    ],
)
def test_where_it_cannot_be_sure_it_changes_nothing(idle, change, cause):
    idle.run(change)
    before = idle.snapshot()
    [line] = idle.run("spamnb setup --yes", code=2).splitlines()
    assert cause in line
    assert "docs/recipes.md" in line
    assert idle.snapshot() == before


def test_the_plan_follows_what_the_host_has(idle):
    idle.run("postconf -e message_size_limit=104857600 smtpd_milters=inet:localhost:8893")
    idle.run("postconf -e 'virtual_alias_domains=inline:{b.example=x}'")
    idle.run("postconf -M 'smtp/inet=smtp inet n - y - 1 postscreen'")
    idle.run("postconf -M 'smtpd/pass=smtpd pass - - y - - smtpd'")
    idle.append("/etc/opendmarc.conf", "AuthservID checks.example\nSocket inet:8893@localhost\n")
    plan = idle.run("spamnb setup --dry-run && rm /etc/opendmarc.conf")
    for line in (
        f'+domain = ["{DOMAIN}", "b.example"]',
        '+trust_results = ["checks.example"]',
        "+#verify = true",
        '+max_size = "101MiB"',
        "+history_days = 30",
        "Learn from the mailboxes in /var/vmail.",
    ):
        assert f"\n{line}\n" in plan
    assert "smtpd\n+  -o spamnb_milter={inet:127.0.0.1:11332,default_action=tempfail}" in plan
    assert "\n+verify = true\n" in idle.run("spamnb setup --dry-run")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("postconf -e mailbox_command=/usr/lib/dovecot/dovecot-lda", "delivers with dovecot-lda"),
        ("postconf -e virtual_transport=lmtp:inet:store.example.net", "of this host's Dovecot"),
        ("postconf -e smtpd_milters=inet:localhost:11332", "a trial must not"),
    ],
)
def test_where_delivery_cannot_lead_through_spamnb_the_plan_says_why(idle, change, cause):
    idle.run(change)
    plan = idle.run("spamnb setup --dry-run")
    assert cause in " ".join(plan.split())
    assert "+  -o spamnb_milter=" in plan
    assert "spamnb-lmtp" not in plan


def test_the_lmtp_listener_keeps_off_the_port_of_a_content_filter(idle):
    idle.run("postconf -M '127.0.0.1:10025/inet=127.0.0.1:10025 inet n - y - - smtpd'")
    plan = idle.run("spamnb setup --dry-run")
    assert "\n+spamnb_delivery = spamnb-lmtp:inet:[127.0.0.1]:10035\n" in plan


def test_the_relays_come_from_the_networks_that_the_site_has_listed(idle):
    idle.append("/etc/postfix/relays", "# The gateway\n[2001:db8:5::]/48 OK\n")
    idle.run("postconf -e 'mynetworks=127.0.0.0/8 198.51.100.20 cidr:/etc/postfix/relays'")
    plan = idle.run("spamnb setup --dry-run")
    assert '\n+trusted_relay = ["198.51.100.20", "2001:db8:5::/48"]\n' in plan
    with idle.network():
        subprocess.run(["ip", "address", "add", "192.0.2.5/24", "dev", "lo"], check=True)
    idle.run("postconf -X mynetworks && postconf -e mynetworks_style=subnet")
    assert "192.0.2.0/24" in idle.run("postconf mynetworks")
    assert "+trusted_relay" not in idle.run("spamnb setup --dry-run")


def test_a_trial_before_a_content_filter_says_that_the_report_cannot_compare(idle):
    assert "cannot compare" not in " ".join(idle.run("spamnb setup --dry-run --trial").split())
    idle.run("postconf -e 'content_filter=smtp:[127.0.0.1]:10024'")
    assert "cannot compare" in " ".join(idle.run("spamnb setup --dry-run").split())


STATIC_USERS = r"""sed -i '/^userdb/,$d' $F
printf 'userdb {\n driver = static\n args = home=/var/vmail/%%d/%%n\n}\n' >>$F"""


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (STATIC_USERS, "--watch --mailbox /var/vmail\n"),
        ("echo 'mail_location = mdbox:~/mdbox' >>$F", "cannot read mdbox files"),
        (r"printf 'namespace inbox {\n prefix = INBOX.\n}\n' >>$F", ':create "INBOX.Junk"'),
        (
            r"printf 'plugin {\n sieve_extensions = +special-use\n}\n' >>$F",
            "sieve_global_extensions = +vnd.dovecot.pipe\n",
        ),
        (r"printf 'service imap {\n vsz_limit = 8G\n}\n' >>$F", "vsz_limit = 8 G\n"),
    ],
    ids=["static users", "mdbox", "prefix", "users' extension", "higher limit"],
)
def test_the_plan_follows_dovecots_configuration(idle, change, expected):
    idle.run(f"F=/etc/dovecot/local.conf; {change}")
    assert expected in idle.run("spamnb setup --dry-run")


def test_users_with_shells_get_the_watcher_and_no_access_to_the_model(host):
    host.run("useradd -m -s /bin/bash dora && mv /var/vmail/*/carol/Maildir /home/dora/")
    host.run("chown -R dora /home/dora && rm -r /var/vmail && : >/etc/dovecot/users")
    host.append("/etc/dovecot/local.conf", "userdb {\n  driver = passwd\n}\n")
    host.start_mail()
    plan = host.run("spamnb setup --dry-run")
    assert "--watch --mailbox /home/dora/Maildir\n" in plan
    assert "mail_access_groups" not in plan
