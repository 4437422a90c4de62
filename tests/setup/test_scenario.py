"""From the wheel to filtered, learning mail and back, on Debian 12 and 13."""

import re

from rig.support import make_message, wait_for
from tests.deploy.postfix import DOMAIN

HAM, SPAM = make_message("ham", 1000), make_message("spam", 1000)


def test_from_a_working_server_to_a_corrected_mistake_and_back(each_host):
    host = each_host
    host.start_mail()
    before = host.snapshot()

    plan = host.run("spamnb setup --dry-run")
    assert "+++ /etc/postfix/master.cf" in plan
    assert f'+domain = ["{DOMAIN}"]' in plan
    assert "Nothing was changed" in host.run("spamnb setup", code=1, stdin="n\n")
    assert host.snapshot() == before
    host.run("id spamnb", code=1)

    printed = host.run("spamnb setup --yes")
    # It is the same plan, but for our own new files, which it only names.
    ours = re.compile(r"(?s)--- /dev/null\n\+\+\+ (?!/etc/spamnb/spamnb.toml)(\S+)\n.*?\n\n")
    assert re.findall(r"(?m)^Install (\S+)\.$", printed) == ours.findall(plan) != []
    assert re.sub(r"(?m)^Install \S+\n", "", printed).startswith(ours.sub("", plan))
    host.start_spamnb(printed)
    assert {each["status"] for each in host.json("spamnb doctor")} == {"ok"}

    for message, folder in [(HAM, "INBOX"), (SPAM, "Junk")]:
        host.send(message)
        found_in, copy = host.delivered(message)
        assert (found_in, b"model=trained" in copy) == (folder, True)
    host.move("alice", "Junk", "INBOX")
    [status] = host.json("spamnb status")
    assert status["accounts"][f"alice@{DOMAIN}"] == {"ham": 1, "spam": 0}
    assert status["accounts"][f"carol@{DOMAIN}"] == {"ham": 40, "spam": 40}
    assert "Error" not in host.path("/var/log/dovecot.log").read_text()

    # No hook sees this one: the watcher reads a mailbox that only its owner may enter.
    host.run(f"doveadm mailbox create -u bob@{DOMAIN} Junk", code=None)
    host.run(f"doveadm save -u bob@{DOMAIN} -m Junk", stdin=make_message("spam", 1001).decode())
    wait_for(lambda: f"bob@{DOMAIN}" in host.json("spamnb status")[0]["accounts"])

    installed = host.snapshot()
    assert "nothing to change" in host.run("spamnb setup")
    assert host.snapshot() == installed

    host.run("chmod 640 /var/lib/spamnb/model.db")
    host.run("sed -i '0,/spamnb_milter/{//d}' /etc/postfix/master.cf")
    host.run("echo 'keep;' >/etc/dovecot/spamnb/junk.sieve")
    failures = host.failures()
    assert {"permissions", "Postfix", "Dovecot"} <= set(failures)
    host.run(failures["permissions"]["mend"])
    assert "junk.sieve stays as it is" in host.run(failures["Postfix"]["mend"], code=1, stdin="y\n")
    assert "No check failed" in host.run(failures["Dovecot"]["mend"], stdin="y\n")
    host.run("rm /etc/dovecot/spamnb/junk.sieve.edited")

    # With no backup, the command that doctor gives needs nothing filled in.
    host.run("rm /var/lib/spamnb/model.db")
    host.run(host.failures()["model"]["mend"].partition("with no backup: ")[2])
    wait_for(lambda: "No check failed" in host.run("spamnb doctor", code=None))

    host.run("spamnb setup --undo --yes")
    assert host.snapshot() == before
    assert host.json("spamnb status --model /var/lib/spamnb/model.db")[0]["ready"]
    unfiltered = make_message("spam", 1002)
    host.send(unfiltered)
    folder, copy = host.delivered(unfiltered)
    assert (folder, b"X-Spam" in copy) == ("INBOX", False)
