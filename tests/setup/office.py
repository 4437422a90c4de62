"""A small firm's mail server: aliases, a catch-all, forwarders, a POP3 user and submission."""

import itertools
import poplib
import re
import smtplib
import subprocess
import time
from contextlib import contextmanager

from rig.support import make_maildir, make_message, wait_for
from tests.deploy.dovecot import PASSWORD
from tests.deploy.postfix import DOMAIN, MAIL_UID, STRANGER, USERS
from tests.setup.host import Host

# Each case that changes what a person has chosen takes people of its own.
STAFF = (*USERS, "dave", "erin", "frank", "gina", "hugo", "ines", "pat", "archive")
STAFF += ("mary", "mary-jane", "nils", "olga")
ALIASES = f"""\
info@{DOMAIN} alice@{DOMAIN}, bob@{DOMAIN}
a.king@{DOMAIN} alice@{DOMAIN}
sales@{DOMAIN} dave@{DOMAIN}, pat@{DOMAIN}
erin@{DOMAIN} erin@{DOMAIN}, frank@{DOMAIN}
away@{DOMAIN} friend@example.com
books@{DOMAIN} carol@{DOMAIN}, accountant@example.com
desk@{DOMAIN} mary@{DOMAIN}, nils@{DOMAIN}
m.roe@{DOMAIN} mary@{DOMAIN}
@shop.example gina@{DOMAIN}
"""
POSTFIX = """\
virtual_alias_maps = texthash:/etc/postfix/virtual
virtual_alias_domains = shop.example
virtual_mailbox_maps = texthash:/etc/postfix/mailboxes
default_transport = outside
outside_destination_recipient_limit = 1
smtputf8_enable = no
recipient_delimiter = +-
"""
OUTSIDE = "outside unix - n n - - pipe user=nobody argv=/usr/local/bin/outside ${recipient}\n"
KEEP = '#!/bin/sh\nfile=$(mktemp) && cat >"$file" && mv "$file" "/var/outside/$1 ${file##*/}"\n'
# spamnb takes a client on loopback for one of the site's own machines.
OUTSIDER = "198.51.100.7"
_numbers = itertools.count(5000)


def fresh(label, sender=None):
    """A ham or spam that nobody has seen."""
    message = make_message(label, next(_numbers))
    return re.sub(rb"\AFrom: \S+", f"From: {sender}".encode(), message) if sender else message


def at_work(*names):
    return [f"{name}@{DOMAIN}" for name in names]


def identifier_of(message):
    return re.search(rb"(?m)^Message-ID: <(.*)>", message)[1].decode()


class Office(Host):
    """What leaves for other sites is kept in /var/outside."""

    def _install(self):
        super()._install()
        for user in STAFF[len(USERS) :]:
            home = f"/var/vmail/{DOMAIN}/{user}"
            line = f"{user}@{DOMAIN}:{{PLAIN}}{PASSWORD}:{MAIL_UID}:{MAIL_UID}::{home}\n"
            self.append("/etc/dovecot/users", line)
            make_maildir(self.path(f"{home}/Maildir"))
        self.run(f"chown -R {MAIL_UID}:{MAIL_UID} /var/vmail && chmod -R go= /var/vmail")
        self.append("/etc/dovecot/local.conf", "protocols = imap lmtp pop3\n")
        self.append("/etc/postfix/virtual", ALIASES)
        self.append("/etc/postfix/mailboxes", "".join(f"{each} x\n" for each in at_work(*STAFF)))
        self.append("/etc/postfix/master.cf", OUTSIDE)
        self.add_program("outside", KEEP)
        self.run("install -d -m 1777 /var/outside")
        self.run("xargs -d '\\n' postconf -e", stdin=POSTFIX)
        self.run("postconf -P smtp/inet/smtpd_sasl_auth_enable=yes")
        with self.network():
            subprocess.run(["ip", "address", "add", OUTSIDER, "dev", "lo"], check=True)

    def set_up(self):
        self.start_mail()
        self.printed = self.run("spamnb setup --yes")
        self.start_spamnb(self.printed)

    @contextmanager
    def smtp(self, client=STRANGER):
        with (
            self.network(),
            smtplib.SMTP("127.0.0.1", 25, "a.example", source_address=(client, 0)) as smtp,
        ):
            yield smtp

    def main_process(self):
        """The id of `spamnb serve` in the host, or nothing."""
        code = "from spamnb.setup.units import started_by_hand; print(*started_by_hand())"
        return self.run(f"/opt/spamnb/bin/python -c '{code}'").strip()

    def restart_mover(self):
        [command] = re.findall(r"(?m)^  (setpriv .* move .*) &$", self.printed)
        code = (
            "import os; from spamnb.setup.system import processes\n"
            'for each in [*processes()]: "move" in each.words and not each.uid '
            "and os.kill(each.pid, 15)"
        )
        self.run(f"/opt/spamnb/bin/python -c '{code}'")
        self.start(command)

    def change(self, line):
        self.run(line)
        self.let_refresh()

    def let_refresh(self):
        """docs/rules.md promises that a change holds within two seconds."""
        time.sleep(2)

    def settle(self):
        """Wait until all mail has gone its way."""
        wait_for(lambda: not self.run("postqueue -j"), 60)

    def folders(self, message, *users):
        return [self.delivered(message, user)[0] for user in users]

    def sent_outside(self, recipient):
        self.settle()
        return [file.read_bytes() for file in self.path("/var/outside").glob(f"{recipient} *")]

    def write_sieve(self, user, script):
        self.run(f"doveadm sieve put -u {user}@{DOMAIN} -a own", stdin=script)

    def fetch_by_pop3(self, user):
        with self.network():
            pop = poplib.POP3("127.0.0.1")
        pop.user(f"{user}@{DOMAIN}")
        pop.pass_(PASSWORD)
        mail = [b"\n".join(pop.retr(number + 1)[1]) for number in range(pop.stat()[0])]
        pop.quit()
        return mail

    def history(self, message, options=""):
        # Until the entry is written, there is only a notice.
        asked = f"spamnb history --id '{identifier_of(message)}' {options} 2>/dev/null"
        return self.json(asked, code=None)
