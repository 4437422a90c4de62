"""The digest through real Postfix and Dovecot, and what `setup` does for it."""

import json
import re
from email import message_from_bytes, policy

import pytest

from rig.support import wait_for
from spamnb.scoring.scorer import GTUBE
from spamnb.setup.digest import junk_days
from spamnb.setup.dovecot import Values
from tests.deploy.postfix import DOMAIN
from tests.setup.host import RELEASES
from tests.setup.office import STAFF, Office, at_work, fresh

CONFIG, RECORD = "/etc/spamnb/spamnb.toml", "/etc/spamnb/setup.json"
CRON = "/etc/cron.d/spamnb-digest"
EXPUNGE = "namespace inbox {\n  mailbox Junk {\n    autoexpunge = 6w\n  }\n}\n"


def run_cron(host):
    user, command = re.search(r"(?m)^0 7 \* \* \* (\w+) (.*)", host.run(f"cat {CRON}")).groups()
    host.run(f"setpriv --reuid={user} --regid={user} --init-groups --reset-env sh", stdin=command)


def digests(host):
    """The subjects in each inbox's digests, which are taken out."""
    host.settle()
    found = {}
    for user in STAFF:
        maildir = host.path(f"/var/vmail/{DOMAIN}/{user}/Maildir")
        for file in [*maildir.glob("new/*"), *maildir.glob(".INBOX/new/*")]:
            mail = message_from_bytes(file.read_bytes(), policy=policy.default)
            if mail["Auto-Submitted"]:
                text = mail.get_body(["plain"]).get_content()
                found.setdefault(user, []).append(sorted(re.findall("Subject: (\\w+)", text)))
                file.unlink()
    return found


def spam(host, subject, to):
    host.send(re.sub(rb"Subject: .*", b"Subject: %b\r" % subject, fresh("spam")), to)
    host.settle()
    wait_for(lambda: host.run(f"spamnb history --subject '{subject.decode()}' --json", None))


def check(host):
    found = [each for each in host.json("spamnb doctor", None) if each["check"] == "digest"]
    return found and found[0]


def test_from_a_trial_to_each_mornings_digest(wheel):
    with Office(RELEASES[1], wheel) as host:
        host.append("/etc/dovecot/local.conf", EXPUNGE)
        host.start_mail()
        host.start_spamnb(host.run("spamnb setup --yes --trial"))
        assert "history_days = 42\n" in host.path(CONFIG).read_text()
        spam(host, b"Trial", at_work("alice"))
        assert not (host.path(CRON).exists() or check(host))
        assert "a trial junks nothing" in host.run("spamnb digest", code=2)

        host.run("spamnb setup --yes --no-trial", code=None)
        host.change("spamnb user set pat --tag-only && spamnb user set frank --digest off")
        host.write_sieve("bob", 'require "vacation"; vacation "Away";')
        spam(host, b"Shared", at_work("info", "a.king", "alice", "sales", "erin", "away"))
        spam(host, b"Guess " + GTUBE, ["xq7@shop.example"])
        run_cron(host)
        # Frank has chosen none, but gets a copy of all that is sent to Erin.
        shared = {user: [["Shared"]] for user in ("alice", "bob", "dave", "erin", "frank")}
        assert digests(host) == shared | {"gina": [["Guess"]]}
        # The spam that was forwarded, and neither a digest nor an answer to one.
        assert len(list(host.path("/var/outside").iterdir())) == 1
        assert "last ran at" in check(host)["detail"]

        spam(host, b"Later", at_work("alice"))
        host.run("postfix stop")
        host.run("spamnb digest", code=75)
        assert f"not sent to alice@{DOMAIN}" in check(host)["detail"]
        host.run("postfix start")
        run_cron(host)
        assert digests(host) == {"alice": [["Later"]]}
        assert check(host)["status"] == "ok"


def test_the_14_days_that_an_older_setup_wrote_are_raised_once(host):
    host.run("spamnb setup --yes")
    host.run(f"sed -i 's/history_days = 30/history_days = 14/' {CONFIG} {RECORD}")
    host.run(f"sed -i 's/recipient_delimiter =/#&/' {CONFIG} {RECORD}")
    record = json.loads(host.path(RECORD).read_text())
    changes = [each for each in record["changes"] if "digest" not in each[0]]
    older = {name: record[name] for name in ("config", "trial", "finished")} | {"changes": changes}
    host.path(RECORD).write_text(json.dumps(older))
    host.run(f"rm {CRON} /etc/systemd/system/spamnb-digest.*")
    assert check(host)["mend"] == "spamnb setup"

    host.run(f"sed -i 's/history_days = 14/history_days = 10/' {CONFIG}")
    assert "+history_days" not in host.run("spamnb setup --dry-run")
    host.run(f"sed -i 's/history_days = 10/history_days = 14/' {CONFIG}")
    assert "+history_days = 30" in host.run("spamnb setup --yes")
    assert check(host)["status"] == "ok"
    host.run(f"touch -d '3 days ago' {CRON}")
    assert check(host)["detail"] == "it is due each morning, but has not run yet"

    host.run(f"sed -i 's/history_days = 30/history_days = 14/' {CONFIG}")
    host.run("spamnb setup --yes --trusted-relay 192.0.2.7")
    assert "+history_days" not in host.run("spamnb setup --dry-run")


@pytest.mark.parametrize(
    ("value", "days"),
    [("60 days", 60), ("2 weeks", 14), ("250 hours", 11), ("1 days", 8), ("0", 30), ("", 30)],
)
def test_the_history_lasts_as_long_as_junk(value, days):
    boxes = f"mailbox Junk {{\nautoexpunge = {value}\n}}\nmailbox Trash {{\nautoexpunge = 99d\n}}"
    assert junk_days(Values.parse(f"namespace inbox {{\ninbox = yes\n{boxes}\n}}")) == days
