"""doctor on a server that was wired by the manual's recipes, with one fault after another."""

import re

import pytest

from rig.support import ROOT, make_message, wait_for
from tests.setup.host import RELEASES, Host

RECIPES = (ROOT / "docs/recipes.md").read_text()
SERVE = (
    "setpriv --reuid=spamnb --regid=spamnb --init-groups --reset-env "
    "/usr/local/bin/spamnb serve --config /etc/spamnb/spamnb.toml"
)
# The host has no systemd, no editor and no network.
PRELUDE = """\
set -e
cd /tmp
ln -sfn /opt/spamnb/lib/*/site-packages/spamnb/setup/files deploy
systemctl() { :; }; editor() { :; }; alias apt-get=:
"""


def commands_under(heading):
    return re.search(rf"(?s)# {heading}\n.*?```sh\n(.*?)```", RECIPES)[1].replace("/2.3/", "/2.4/")


@pytest.fixture(scope="module")
def by_hand(wheel):
    with Host(RELEASES[1], wheel) as host:
        host.start_mail()
        host.run("sed -i '/^smtp *inet/s/^/#/' /etc/postfix/master.cf")
        for heading in (
            "Install the service",
            "After the queue",
            "File spam in Junk",
            "Learn from moves",
        ):
            host.run(PRELUDE + commands_under(heading))
        host.run("postfix reload && rm /etc/systemd/system/spamnb-watch.service")
        host.start(SERVE)
        host.wait_for_port(10025)
        host.wait_for_port(10026)
        yield host


def test_the_recipes_give_a_server_that_files_spam_and_passes(by_hand):
    findings = by_hand.json("spamnb doctor")
    passed = {each["check"] for each in findings if each["status"] == "ok"}
    assert passed >= {"permissions", "next hop", "GTUBE", "Postfix", "Dovecot", "learning"}
    [warning] = (each for each in findings if each["status"] != "ok")
    assert "what users send" in warning["detail"]
    spam = make_message("spam", 1000)
    by_hand.send(spam)
    assert by_hand.delivered(spam)[0] == "Junk"


@pytest.mark.parametrize(
    ("path", "fault", "check", "cause"),
    [
        ("/etc/spamnb/spamnb.toml", "echo 'spam_scor = 4' >>$F", "config", "did you mean"),
        ("/etc/spamnb/spamnb.toml", "chmod 600 $F", "config", "cannot read"),
        ("/etc/spamnb/spamnb.toml", "sed -i s/:10026/:10027/ $F", "next hop", "10027"),
        ("/etc/spamnb/spamnb.toml", "sed -i s/:10025/:10024/ $F", "listener", "10024"),
        ("/var/lib/spamnb/model.db", "rm $F", "model", "does not exist"),
        ("/var/lib/spamnb/model.db", "chmod o+w $F", "permissions", "every account"),
        ("/etc/postfix/main.cf", "postconf -e message_size_limit=99999999", "Postfix", "max_size"),
        ("/etc/dovecot/local.conf", "echo 'no such = 1' >>$F", "Dovecot", "local.conf"),
        ("/etc/dovecot/spamnb/spamnb-learn", "chmod -x $F", "learning", "Permission denied"),
        ("/etc/dovecot/conf.d/95-spamnb-learn.conf", "rm $F", "learning", "neither"),
    ],
)
def test_a_fault_is_named_with_a_command(by_hand, path, fault, check, cause):
    by_hand.run(f"F={path}; cp -a $F /tmp/saved && {fault}")
    try:
        failure = by_hand.failures()[check]
    finally:
        by_hand.run(f"cp -a /tmp/saved {path}")
    assert cause in failure["detail"]
    assert failure["mend"]


@pytest.mark.parametrize(("ending", "check"), [("history", "history"), ("site", "site data")])
def test_a_damaged_file_beside_the_model_is_named_and_its_command_mends_it(by_hand, ending, check):
    by_hand.run(
        f"echo junk | install -o spamnb -m 660 /dev/stdin /var/lib/spamnb/model.db.{ending}"
    )
    by_hand.run(by_hand.failures()[check]["mend"])
    wait_for(lambda: "No check failed" in by_hand.run("spamnb doctor", code=None))


def test_without_root_it_does_not_advise_replacing_the_model(by_hand):
    nobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups --reset-env"
    findings = by_hand.json(f"{nobody} /usr/local/bin/spamnb doctor", code=1)
    assert {each["mend"] for each in findings if each["mend"]} == {"sudo spamnb doctor"}


def test_its_commands_bring_back_a_model_that_is_beyond_recognition(by_hand):
    model = "/var/lib/spamnb/model.db"
    by_hand.run(f"spamnb copy {model} /tmp/backup.db && echo junk >{model}")
    for _ in range(2):
        by_hand.run(by_hand.failures()["model"]["mend"].replace("BACKUP", "/tmp/backup.db"))
    wait_for(lambda: "No check failed" in by_hand.run("spamnb doctor", code=None))


def test_it_warns_when_postfix_delivers_past_dovecot(by_hand):
    by_hand.run("cp -a /etc/postfix/main.cf /tmp/saved && postconf -e virtual_transport=virtual")
    printed = by_hand.run("spamnb doctor; cp -a /tmp/saved /etc/postfix/main.cf")
    assert "does not deliver through Dovecot" in printed


def test_setup_leaves_such_a_server_alone(by_hand):
    assert "made by hand" in by_hand.run("spamnb setup --yes", code=2)


def test_with_verify_it_tries_the_resolver(by_hand):
    config = "/etc/spamnb/spamnb.toml"
    by_hand.run(f"cp -a {config} /tmp/saved && sed -i '1i verify = true' {config}")
    try:
        findings = by_hand.json("spamnb doctor")
        by_hand.dns.stop()
        failure = by_hand.failures()["resolver"]
    finally:
        by_hand.run(f"cp -a /tmp/saved {config}")
    assert [each["status"] for each in findings if each["check"] == "resolver"] == ["ok"]
    assert "127.0.0.1 gives no answers" in failure["detail"] and config in failure["mend"]


def test_a_model_that_everyone_can_read_is_named(by_hand):
    def status():
        findings = by_hand.json("spamnb doctor")
        return next(each["status"] for each in findings if each["check"] == "permissions")

    try:
        by_hand.run("chmod o+r /var/lib/spamnb/model.db")
        assert status() == "ok"
        by_hand.run("chmod o+x /var/lib/spamnb")
        assert status() == "warning"
    finally:
        by_hand.run("chmod o-rx /var/lib/spamnb /var/lib/spamnb/model.db")
