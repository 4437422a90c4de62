"""A release, through the Postfix, Dovecot and mover that `setup` has arranged."""

import poplib
import re

from rig.support import make_message, wait_for
from tests.deploy.dovecot import PASSWORD
from tests.deploy.postfix import DOMAIN

ALICE = f"alice@{DOMAIN}"


def downloadable(host):
    with host.network():
        pop = poplib.POP3("127.0.0.1")
    pop.user(ALICE)
    pop.pass_(PASSWORD)
    listed = pop.uidl()[1]
    pop.quit()
    return listed


def test_a_message_without_an_id_is_released_to_a_pop3_user(each_host):
    host = each_host
    host.append("/etc/dovecot/local.conf", "protocols = imap lmtp pop3\n")
    host.start_mail()
    printed = host.run("spamnb setup --yes")
    assert "+pull_back = true" in printed
    assert "spamnb-move is not running" in host.failures()["mover"]["detail"]
    host.start_spamnb(printed)
    wait_for(lambda: "spamnb-move carries out" in host.run("spamnb doctor", code=None))

    host.send(re.sub(rb"(Message-ID|Date):.*\n", b"", make_message("spam", 1000)))
    [entry] = wait_for(lambda: host.run("spamnb history --json 2>/dev/null").splitlines())
    wait_for(lambda: host.run(f"doveadm search -u {ALICE} mailbox Junk"))
    assert downloadable(host) == []
    [queue_id] = re.findall(r'"queue_id": ?"([^"]+)"', entry)
    assert "moved to the inbox" in host.run(f"spamnb release {queue_id} --user {ALICE}")
    assert len(downloadable(host)) == 1
    assert host.run(f"doveadm search -u {ALICE} mailbox INBOX unseen")

    # A site that was set up before there was a mover gets one, but its own choice stands.
    host.run("sed -i /^pull_back/d /etc/spamnb/spamnb.toml")
    host.run("rm /etc/systemd/system/spamnb-move.service")
    plan = host.run("spamnb setup --dry-run")
    assert "+pull_back = true" in plan
    assert "+++ /etc/systemd/system/spamnb-move.service" in plan
    host.append("/etc/spamnb/spamnb.toml", "pull_back = false\n")
    assert "+pull_back" not in host.run("spamnb setup --dry-run")
