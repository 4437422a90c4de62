"""setup takes over what the recipes of each release made, and gives it back."""

import re
import smtplib
import tarfile

import pytest

from rig.support import ROOT, wait_for
from spamnb.setup.by_hand import RELEASED, outline
from tests.deploy.postfix import DOMAIN, STRANGER
from tests.setup.by_hand import CONFIG, SERVE, fetch_deploy, follow
from tests.setup.host import RELEASES, Host
from tests.setup.office import fresh, identifier_of

PLACES = "/etc/postfix /etc/dovecot /etc/spamnb /etc/systemd/system /etc/cron.d"
STOP = "/opt/spamnb/bin/python -c 'from spamnb.setup.units import *; {}'".format(
    "signal_filter(15); assert soon(lambda: not started_by_hand(), 60)"
)
OUTGOING = "postconf -P 'submission/inet/smtpd_milters=$spamnb_milter' " + (
    "'submission/inet/spamnb_milter={inet:127.0.0.1:11332,default_action=accept}'"
)


@pytest.fixture(scope="module")
def booted(wheel):
    with Host(RELEASES[0], wheel) as host:
        host.start_mail()
        host.run(f"mkdir -p {PLACES} && tar cf /tmp/bare.tar {PLACES}")
        fetch_deploy(host)
        follow(host, "Install the service")
        yield host


def wire(host, version, route):
    """The account and the model stay from case to case."""
    host.run(f"{STOP}; postsuper -d ALL; rm -r {PLACES} && tar xf /tmp/bare.tar -C /")
    fetch_deploy(host, version)
    host.run(f"install -D -m 644 /tmp/deploy/spamnb.toml {CONFIG}")
    host.run("install -m 644 /tmp/deploy/systemd/*.service /etc/systemd/system/")
    host.run("sed -i '/^smtp *inet/s/^/#/' /etc/postfix/master.cf")
    for name in ("milter", route) if route == "mailbox" else (route,):
        text = host.path(f"/tmp/deploy/postfix/{name}.master.cf").read_text()
        host.append("/etc/postfix/master.cf", text)
    if route == "after-queue" and version != "0.1.0":
        host.run("cat /tmp/deploy/postfix/after-queue.main.cf >>/etc/postfix/main.cf")
    if route == "mailbox":
        host.run("postconf -e 'virtual_transport=spamnb-lmtp:inet:[127.0.0.1]:10025'")
        host.run("cp /tmp/deploy/dovecot/95-spamnb-lmtp.conf /etc/dovecot/conf.d/")
    # As the top of the route's file says.
    way = "".join(re.findall(r"(?m)^#   ((?:listen|forward|per_mailbox) = .*\n)", text))
    if route == "after-queue" and version != "0.1.0":
        way = way.replace('"127.0.0.1:10025"', '["127.0.0.1:10025", "milter://127.0.0.1:11332"]')
        host.run(OUTGOING)
    config = host.path(CONFIG)
    config.write_text(re.sub(r"(?m)^listen.*\nforward.*\n", way, config.read_text()))
    follow(host, "File spam in Junk", "Learn from moves")
    host.reload_postfix()


def serve(host, route):
    host.start(SERVE)
    host.wait_for_port(11332 if route == "milter" else 10025)


def assert_filed_once(host, spam):
    folder, copy = host.delivered(spam)
    assert (folder, copy.count(b"X-Spam-Flag:")) == ("Junk", 1)


def files(host):
    """Without what Dovecot compiles."""
    return {name: file for name, file in host.snapshot().items() if not name.endswith(".svbin")}


@pytest.mark.parametrize(
    ("version", "route"),
    [
        ("0.1.0", "after-queue"),
        ("0.1.0", "milter"),
        ("0.2.0", "lmtp"),
        ("0.2.0", "before-queue"),
        (None, "mailbox"),
    ],
)
def test_a_route_is_taken_over_with_its_waiting_mail_and_given_back(booted, version, route):
    host = booted
    wire(host, version, route)
    before, waiting = files(host), []
    if route in ("after-queue", "lmtp"):
        host.send(spam := fresh("spam"))
        waiting.append(spam)
        wait_for(lambda: '"deferred"' in host.run("postqueue -j"))
    serve(host, route)
    too_late = "runs after users' own rules"
    assert (too_late in host.run("spamnb doctor", code=None)) == (version == "0.2.0")

    printed = host.run("spamnb setup --yes")
    assert too_late not in printed
    assert "Take over the installation" in printed
    assert "stays as it is" not in printed and "queued anew" not in printed
    assert re.findall(r"FAILED +(\w+)", printed) == ["mover"]
    assert not list(host.path("/etc/dovecot/conf.d").glob("*spamnb*"))
    master = host.path("/etc/postfix/master.cf").read_text()
    assert not re.search(r"10026|content_filter=spamnb|proxy_filter|action=\n|spamnb +unix", master)
    host.send(later := fresh("spam"))
    for spam in (*waiting, later):
        assert_filed_once(host, spam)
    assert b"X-Spam-Arrival" not in b"".join(host.delivered(each)[1] for each in waiting)
    wait_for(lambda: not host.run("postqueue -j"))
    for spam in waiting:
        asked = f"spamnb history --id '{identifier_of(spam)}' 2>/dev/null"
        assert len(wait_for(lambda asked=asked: host.json(asked, code=None))) == 1
    assert "nothing to change" in host.run("spamnb setup --dry-run")

    assert "as you had installed it" in host.run("spamnb setup --undo --yes")
    assert files(host) == before
    host.send(spam := fresh("spam"))
    assert_filed_once(host, spam)


def test_an_open_session_a_refused_message_and_later_edits_all_survive(booted):
    host = booted
    wire(host, None, "lmtp")
    host.send(fresh("ham"), to=f"nobody-here@{DOMAIN}")
    host.send(held := fresh("spam"))
    wait_for(lambda: host.run("postqueue -j").count('"deferred"') == 2)
    host.run("postsuper -h ALL")
    host.run(step_in(host.run("spamnb setup --yes", code=2)))
    serve(host, "lmtp")
    with host.network():
        smtp = smtplib.SMTP("127.0.0.1", 25, "a.example", source_address=(STRANGER, 0))
    host.start("spamnb setup --yes >/tmp/printed 2>&1; echo $? >/tmp/code")
    wait_for(lambda: "spamnb_milter" in host.path("/etc/postfix/master.cf").read_text(), 120)
    with smtp:
        smtp.sendmail("sender@example.org", f"alice@{DOMAIN}", late := fresh("spam"))
    wait_for(lambda: host.run("cat /tmp/code", code=None) == "0\n", 120)
    assert re.search(r"unfiltered: \w+\n", host.path("/tmp/printed").read_text())
    wait_for(lambda: not host.run("postqueue -j"))
    for spam in (held, late):
        assert_filed_once(host, spam)

    host.run("postconf -e biff=yes && postconf -P smtp/inet/smtpd_banner=mx")
    host.append(CONFIG, "spam_score = 4.5\n")
    host.run("spamnb setup --yes && spamnb setup --undo --yes")
    assert host.run("postconf -h biff; postconf -Ph smtp/inet/smtpd_banner") == "yes\nmx\n"
    assert "spam_score = 4.5" in host.path(CONFIG).read_text()
    assert "after the queue" in host.run("spamnb doctor", code=None)
    host.send(spam := fresh("spam"))
    assert_filed_once(host, spam)


def step_in(printed):
    return printed.partition("first run: ")[2]


def test_what_was_made_differently_stays_and_each_named_step_clears_the_way(booted):
    host = booted
    wire(host, "0.2.0", "after-queue")
    script, unit = "/etc/dovecot/spamnb/junk.sieve", "/etc/systemd/system/spamnb.service"
    host.run(
        "postconf -P spamnb/unix/smtp_helo_name=mx submission/inet/content_filter=spamnb:localhost"
        f" && sed -i 's/^ExecStart.*/& --workers 1/' {unit}"
        f' && sed -i \'s/"Junk"/"Bulk"/\' {script}'
        " && sed -i 's/= spamnb$/= spamnb mail/' /etc/dovecot/conf.d/95-spamnb-learn.conf"
    )
    for cause in ("smtp_helo_name", "content_filter", "95-spamnb-learn.conf", "options of your"):
        before = host.snapshot()
        printed = host.run("spamnb setup --yes", code=2)
        assert cause in printed and "doctor" not in printed
        assert host.snapshot() == before
        host.run(step_in(printed))
    assert f"{script} stays as it is" in host.run("spamnb setup --yes")
    assert f"{script} stays as it is" in host.run("spamnb setup --yes")
    assert "Bulk" in host.run(f"spamnb setup --undo --yes && cat {script}")


def test_a_failed_takeover_leaves_the_old_route_working(booted):
    host = booted
    wire(host, "0.1.0", "after-queue")
    serve(host, "after-queue")
    before = files(host)
    host.run("mkdir -p /tmp/broken && ln -sf /usr/bin/false /tmp/broken/sievec")
    assert "taken back" in host.run("PATH=/tmp/broken:$PATH spamnb setup --yes", code=None)
    assert files(host) == before
    host.wait_for_port(10025)
    host.send(spam := fresh("spam"))
    host.run("postqueue -f")
    assert_filed_once(host, spam)


@pytest.mark.parametrize(
    "archive", sorted(ROOT.glob("tests/fixtures/deploy-*")), ids=lambda it: it.name
)
def test_every_file_of_a_release_is_known(archive):
    with tarfile.open(archive) as tar:
        for file in tar:
            if file.isfile() and re.match("deploy/(dovecot|systemd|cron)/", file.name):
                text = tar.extractfile(file).read().decode()
                assert outline(text) in RELEASED[file.name.rpartition("/")[2]]
