"""A fault for each finding that `doctor` has a mend for. Those of one round are made together."""

import shutil
import zipfile
from datetime import date
from typing import NamedTuple

from rig.support import ROOT, make_maildir, make_message
from tests.setup.by_hand import CONFIG, SERVE
from tests.verify.lists import KEY

# By words of the call that makes the finding.
BEYOND_THIS_HOST = {
    "redis-server": "it has no Redis, and no init system to restart one",
    "enable --now": "it has no systemd",
    "try-restart": "it has no systemd",
}
NAMES = f"""\
C={CONFIG} M=/var/lib/spamnb/model.db UNITS=/etc/systemd/system D=/etc/dovecot
LEARN=$D/conf.d/95-spamnb-learn.conf HOOK=$D/spamnb/spamnb-learn
INBOX=/var/vmail/example.net/alice/Maildir/cur
export PIP_NO_INDEX=1 PIP_FIND_LINKS=/tmp
py() {{ /opt/spamnb/bin/python -c "from spamnb.setup.units import *; $1"; }}
stop() {{ py 'signal_filter(15); assert soon(lambda: not started_by_hand(), 60)'; }}
opens() {{ py "assert soon(lambda: is_open($1), 60)"; }}
save() {{ cp -a $1 /tmp/saved-${{1##*/}}; }}
restore() {{ cp -a /tmp/saved-${{1##*/}} $1; }}
movers() {{ py 'print(*(each.pid for each in processes() if "move" in each.words))'; }}
"""
FILLED_IN = {"BACKUP": "/tmp/backup.db", "FOLDER": "/var/vmail", "ADDRESS": "bob@example.net"}


class Case(NamedTuple):
    check: str
    cause: str
    """Words of the finding."""
    fault: str = ":"
    edit: tuple[str, str] = ("", "")
    """For a mend with an editor: what the finding must say to write, and how $F is so edited."""
    then: str = ":"
    by_setup: bool = False
    without_root: bool = False

    def is_named_by(self, finding):
        return finding["check"] == self.check and self.cause in finding["detail"]

    def mend_in(self, finding):
        """As the postmaster would type it, and what they would do in the editor."""
        mend, (says, editing) = finding["mend"], self.edit
        assert ("editor " in mend, "spamnb setup" in mend) == (bool(says), self.by_setup), mend
        assert says in mend
        for name, value in FILLED_IN.items():
            mend = mend.replace(name, value)
        return mend, editing


def provide(host):
    """What the faults and their mends need."""
    host.run("spamnb copy /var/lib/spamnb/model.db /tmp/backup.db")
    shutil.unpack_archive(ROOT / "tests/fixtures/deploy-0.1.0.tar.xz", host.path("/tmp/0.1.0"))
    for name, label, first in [("ham", "ham", 100), ("spam", "spam", 100), ("slip", "ham", 300)]:
        numbers = range(first, first + 100)
        make_maildir(host.path(f"/tmp/{name}"), [make_message(label, each) for each in numbers])
    [folder] = host.path("/opt/spamnb/lib").glob("*/site-packages/publicsuffixlist")
    file = folder / "public_suffix_list.dat"
    rules = file.read_text().replace("// VERSION:", "//")
    with zipfile.ZipFile(host.path("/tmp/publicsuffixlist-99-py3-none-any.whl"), "w") as wheel:
        wheel.write(folder / "__init__.py", "publicsuffixlist/__init__.py")
        wheel.writestr(f"publicsuffixlist/{file.name}", f"// VERSION: {date.today()}_UTC\n{rules}")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: publicsuffixlist\nVersion: 99\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"publicsuffixlist-99.dist-info/{name}", text)


def setting(line):
    return f"sed -i '/^{line.split()[0]} /d' $C && echo '{line}' >>$C"


def deleting(words, says="correct"):
    return says, f"sed -i '/^{words}/d' $F"


def logins(*lines):
    logged = (f"echo '{how}-login: Logged in: user=<{who}@example.net>'" for how, who in lines)
    return f"({'; '.join(logged)}) >>/var/log/dovecot.log"


MASTER = "/etc/postfix/master.cf"
OLD_HOOK = "cp /tmp/0.1.0/deploy/dovecot/spamnb-learn $HOOK"
RSPAMD = (
    "cp /usr/bin/sleep /usr/local/bin/rspamd && install -D /dev/null /var/lib/rspamd/dkim/a.key"
    " && { rspamd 900 & echo $! >/tmp/rspamd; }"
)
MILTERS = "postconf -P {0}/inet/smtpd_milters=$(postconf -Ph {0}/inet/smtpd_milters),unix:rspamd"
CHECKED = (
    r"for n in 1 2 3; do printf 'Authentication-Results: mx.example.net; dmarc=pass\n"
    r"Received: from pc (a.example [203.0.113.9]) by mx.example.net with ESMTP\n\nHello\n'"
    " >$INBOX/999999999$n.checked; done"
)
BROKEN_FILTER = SERVE.replace(
    "/usr/local/bin/spamnb",
    '/opt/spamnb/bin/python -c \'import spamnb.scoring.scorer as it; it.GTUBE = b"none"; '
    "from spamnb.cli.main import main; main()'",
)
STORE = "from spamnb.settings import *; S = load_settings({}, SYSTEM_CONFIG)"
HACKED = (
    f"{STORE}; from spamnb.policy.tallies import *; from spamnb.store.handle import Store; "
    "change_tally(Store(S.model_location).site_data, 'bob@example.net', "
    "lambda _, now: Tally({}, now, 100, True))"
)
DIGESTS = f"{STORE}; from spamnb.history.digests import *; Digests(S)"
# The others have tag-only by then, and get no digest.
UNSENT = (
    """py 'import glob, smtplib; smtplib.SMTP("127.0.0.1").sendmail("a@example.org", """
    """"carol@example.net", open(glob.glob("/tmp/spam/cur/*")[0], "rb").read())' && """
    "for _ in $(seq 30); do spamnb digest --mail-server 127.0.0.1:9 || break; done"
)

# fmt: off
ROUNDS = {
    # From here on setup would refuse, so each mend must do without it.
    "wired differently": [
        Case("Postfix", "what users send", "postconf -P spamnb/unix/smtp_helo_name=mx",
             ('add "milter://127.0.0.1:11332" to listen',
              """sed -i 's|^listen = \\(.*\\)|listen = [\\1, "milter://127.0.0.1:11332"]|' $F""")),
        Case("Postfix", "max_size", "postconf -e message_size_limit=99999999"),
        Case("Dovecot", "no Sieve script", "rm $D/conf.d/95-spamnb-junk.conf"),
        Case("learning", "Permission denied", "chmod -x $HOOK"),
        Case("config", "your own commands", "install -D $C /root/.config/spamnb/spamnb.toml"),
        Case("permissions", "every account on this host", "chmod o+w $M"),
        Case("history", "", "echo junk | install -o spamnb -m 660 /dev/stdin $M.history"),
        Case("suffixes", "from 2025-01-02", "sed -i 's|^// VERSION:.*|// VERSION: 2025-01-02|' "
             "/opt/spamnb/lib/*/site-packages/publicsuffixlist/*.dat"),
    ],
    "without root": [
        Case("model", "", without_root=True),
        Case("Postfix", "only root"),
    ],
    "no config": [Case("config", "no config file", "save $C && rm $C", then="restore $C")],
    "a slip in the config": [
        Case("config", "did you mean", setting("spam_scor = 4"), deleting("spam_scor ")),
    ],
    "rights": [
        Case("config", "cannot read", "chmod 600 $C", then="chmod 644 $C"),
        Case("permissions", "every account can read", "chmod o+x ${M%/*} && chmod o+r $M"),
        Case("Postfix", "port 25 does not call",
             f"save {MASTER} && postconf -PX smtp/inet/content_filter", then=f"restore {MASTER}"),
        Case("Postfix", "not deliver through Dovecot", "postconf -e virtual_transport=virtual",
             ("lmtp:unix:private/dovecot-lmtp",
              "postconf -e virtual_transport=lmtp:unix:private/dovecot-lmtp")),
        Case("learning", "too old", OLD_HOOK),
        Case("site data", "", "echo junk | install -o spamnb -m 660 /dev/stdin $M.site"),
    ],
    "unreadable": [
        Case("Postfix", "main.cf", "echo no such >>/etc/postfix/main.cf", deleting("no such")),
        Case("Dovecot", "local.conf", "echo 'no such = 1' >>$D/local.conf", deleting("no such")),
        Case("model", "does not exist", "rm $M"),
    ],
    "stopped": [
        Case("Postfix", "not running", "postfix stop"),
        Case("next hop", "does not answer"),
        Case("Dovecot", "not running", "doveadm stop"),
        Case("listener", "10024", "sed -i s/:10025/:10024/ $C",
             then=f"sed -i s/:10024/:10025/ $C; stop; {SERVE} & opens 10025"),
    ],
    "beyond recognition": [
        Case("model", "not a", "echo junk >$M", then="spamnb copy --force /tmp/backup.db $M"),
        Case("Postfix", "no mail on port 25", f"save {MASTER} && postconf -MX smtp/inet",
             then=f"restore {MASTER} && postfix reload"),
    ],
    "DNS": [
        Case("resolver", "", "save $C && " + setting("verify = true") + " && "
             + setting('resolver = "127.0.0.1:54"'), deleting("resolver", "set resolver"),
             then="restore $C"),
        Case("DNS list", "every account", setting(f'spamhaus_key = "{KEY}"')),
        Case("DNS list", "spamcop", setting('dns_list = "spamcop"'),
             deleting("dns_list", "out of dns_list")),
        Case("permissions", "cannot write", "chmod 600 $M"),
        Case("learning", "mail_access_groups",
             "sed -i 's/= spamnb /= /' $LEARN",
             ("add spamnb to mail_access_groups", "sed -i 's/mail_access_groups =/& spamnb/' $F")),
    ],
    "no teacher": [
        Case("learning", "neither", "save $LEARN && rm $LEARN",
             then="restore $LEARN; "
                  "py '[os.kill(it.pid, 15) for it in processes() if \"--watch\" in it.words]'"),
        Case("config", "allow_from", setting('allow_from = "192.0.2.1/2"'),
             deleting("allow_from")),
        Case("POP3", "no logins yet", "echo 'protocols = imap lmtp pop3' >>$D/local.conf && "
             "save $D/users && sed -i /^bob/!d $D/users && doveadm reload",
             then="restore $D/users"),
    ],
    "a new site": [
        Case("next hop", "no Maildir", "save $C && " + setting('forward = "maildir:/tmp/box"'),
             then="restore $C"),
        Case("model", "starter", setting('model = "/var/lib/spamnb/new.db"')
             + " && spamnb init --config $C"),
        Case("POP3", "is lost to", logins(("pop3", "alice"), ("pop3", "carol"), ("imap", "carol"))),
        Case("POP3", "beside IMAP"),
        Case("DKIM", "unsigned", f"save {MASTER} && {RSPAMD}",
             ("submission ports call rspamd", MILTERS.format("submission")),
             then=f"restore {MASTER}"),
    ],
    "an old filter": [
        Case("Postfix", "first recipient",
             "save $C && postconf -X spamnb_destination_recipient_limit"
             " && " + setting('forward = "lmtp+unix:///run/dovecot/lmtp"'), then="restore $C"),
        Case("results", "appears in none", setting('trust_results = "old.example"'),
             deleting("trust_results", "take old.example out")),
        Case("results", "is not in trust_results", CHECKED,
             ('"mx.example.net"]', setting('trust_results = "mx.example.net"')),
             then="rm $INBOX/*.checked"),
        Case("old filter", "rspamd", f"save {MASTER} && {MILTERS.format('smtp')}",
             ("take rspamd off port 25", "postconf -PX smtp/inet/smtpd_milters")),
        Case("DKIM", "also signs", MILTERS.format("submission"),
             ("only the submission ports call", "postconf -PX smtp/inet/smtpd_milters"),
             then=f"restore {MASTER}; kill $(cat /tmp/rspamd); rm /usr/local/bin/rspamd"),
    ],
    # Now it is as the recipes made it, and setup takes it over.
    "from 0.1.0": [
        Case("learning", "too old", f"{OLD_HOOK} && postconf -PX spamnb/unix/smtp_helo_name",
             by_setup=True),
    ],
    "upgraded, and setup not run again": [
        Case("Dovecot", "after users' own rules",
             "sed -i 's/type = before/type = after/' $D/spamnb/95-spamnb-junk.conf", by_setup=True),
        Case("Postfix", "share one verdict", "sed -i /^per_mailbox/d $C", by_setup=True),
    ],
    "setup's lines are gone": [
        Case("learning", "does not run the hook", "rm $D/spamnb/95-spamnb-learn.conf",
             by_setup=True),
        Case("Postfix", "not deliver through spamnb", "postconf -e spamnb_delivery=",
             by_setup=True),
        Case("mover", "nothing here can release", "rm $UNITS/spamnb-move.service", by_setup=True),
        Case("digest", "nobody is told", "rm /etc/cron.d/spamnb-digest", by_setup=True),
    ],
    "daemons": [
        Case("mover", "is not running"),
        Case("learning", "spamnb-watch is not running"),
        Case("digest", "was not sent", UNSENT),
        Case("GTUBE", "not flagged", f"stop; {BROKEN_FILTER} &"),
        Case("health", "does not answer", "opens 9625 && "
             + setting('metrics = "127.0.0.1:9626"')),
    ],
    "people": [
        Case("health", "bob@example.net is stopped", f'py "{HACKED}"'),
        Case("lessons", "Holding",
             "spamnb train --ham /tmp/ham --spam /tmp/spam --account carol && "
             "spamnb train --spam /tmp/slip --account bob"),
        Case("digest", "for a trial", f'py "{DIGESTS}.note_trial(True)"', by_setup=True),
    ],
    "no cron": [
        Case("digest", "it is due each morning, but", "touch -d 2020-1-1 /etc/cron.d/spamnb-digest"
             f' && py "{DIGESTS}._change_service(lambda old: old._replace(ran=0))"'),
    ],
    "no list of moves": [Case("mover", "list of moves", "echo junk >$M.moves")],
    "a mover that hangs": [
        Case("mover", "requests to move mail wait", "kill -STOP $(movers) && rm -f $M.moves*"),
        Case("digest", "without mail_server", "sed -i /^mail_server/d $C",
             ("set mail_server", setting('mail_server = "127.0.0.1:25"'))),
    ],
}
# fmt: on
