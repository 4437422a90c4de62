"""One server under real systemd, from `apt install` to a purge, and then from pip to the package.

The tests share it, and each goes on from where the one before has left it.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rig.support import ROOT, wait_for
from spamnb.cli.main import COMMANDS
from tests.deploy.postfix import DOMAIN
from tests.package.machine import WALKTHROUGH, Machine, built_package
from tests.setup.host import build_wheel

RELEASE_0_2_0 = "632a996"
INSTALL = "install ./spamnb_*.deb"
PYTHON = "/usr/lib/spamnb/bin/python"
CONFIG, MODEL = "/etc/spamnb/spamnb.toml", "/var/lib/spamnb/model.db"
FILTER = "/etc/systemd/system/spamnb.service"
ALL_MAY = {"read the config", "write beside the model", "listen on loopback"}
MAY_ALSO = {"spamnb-watch.service": {"read mail", "read a home"}}
# It starts as root, for doveadm, and mailboxes may lie anywhere but in /etc and /usr.
MAY_ALSO["spamnb-move.service"] = {
    *("be root", "read mail", "change mail", "read a home", "write in a home", "write in /var"),
    *("read Dovecot's passwords", "write code in memory"),
}
NOT_FOLLOWED = {
    "apt install build-essential debhelper python3-dev python3-venv": ".ci/run installs them",
    "make deb": ".ci/run has built this package with it",
    "/opt/spamnb/bin/pip install '.[verify,web]'": "it needs PyPI, and this host has no network",
    "ssh -L 9626:127.0.0.1:9626 SERVER": "it is typed on another computer",
    "spamnb user set": "it is only named",
}
FAILING_POSTFIX = """\
#!/bin/sh
[ "$1" = check ] || exec /usr/sbin/postfix "$1"
printf 'Subject: lunch\\n\\nat noon' | /usr/bin/spamnb train --ham - && touch /run/migrated
exit 1
"""
PROBE = f"""\
[Service]
Type=oneshot
Restart=no
RuntimeDirectoryPreserve=yes
ExecStart=
ExecStart={PYTHON} /usr/probe.py {{mail}}
StandardOutput=truncate:/run/probed
"""


@pytest.fixture(scope="module")
def host():
    with Machine(built_package()) as machine:
        machine.run("chgrp dovecot /etc/dovecot/users && chmod 640 /etc/dovecot/users")
        machine.untouched = mail_servers_files(machine)
        yield machine
        print(machine.run("journalctl --unit 'spamnb*' --priority warning"))


def mail_servers_files(host):
    files = host.snapshot()
    return {name: files[name] for name in files if name.startswith(("postfix", "dovecot"))}


def assert_healthy(host, gtube=True):
    wait_for(lambda: "No check failed" in host.run("spamnb doctor", code=None), 90)
    timers = [unit for unit in host.units() if unit.endswith(".timer")]
    for unit in (*host.daemons(), *timers):
        assert (unit, host.show(unit, "ActiveState")) == (unit, "active")
    assert host.filters(gtube)


def assert_judged(copies):
    assert {b"model=trained" in copy for copy in copies} == {True}


def lessons(host, model=MODEL):
    return host.json(f"spamnb status --model {model}")[0]["accounts"]


def model_format(host, model=MODEL):
    ask = f"print(*sqlite3.connect('{model}').execute('PRAGMA user_version').fetchone())"
    return int(host.run(f'python3 -c "import sqlite3; {ask}"'))


def backups(host):
    return host.run("ls /var/backups/spamnb/*/model.db").split()


def test_it_needs_only_python_and_the_libraries_of_every_debian():
    fields = ["Pre-Depends", "Depends", "Recommends"]
    text = subprocess.check_output(["dpkg-deb", "--field", built_package(), *fields], text=True)
    needed = {re.sub(r"3\.\d+", "3", each) for each in re.findall(r"[:,] (\S+)\b", text)}
    assert needed == {"python3", "libc6", "libgcc-s1", "libstdc++6", "zlib1g"}


def test_it_installs_without_a_network_and_changes_no_mail_flow(host):
    assert "run: spamnb setup" in host.follow("apt install ./", "y\n")
    assert mail_servers_files(host) == host.untouched
    assert host.units() == []
    assert not host.filters()


def test_it_has_the_speed_ups_all_extras_and_byte_code(host):
    extras = "dkim, dns, flask, imapclient, matplotlib.figure, nacl, redis, spf, waitress"
    line = f"import spamnb._speedups._loops, sklearn.naive_bayes, {extras}"
    loaded = re.findall(
        r"code object from '?(/usr/lib/spamnb\S+?)'?$", host.run(f"{PYTHON} -vc '{line}'"), re.M
    )
    assert {Path(name).suffix for name in loaded} == {".pyc"}
    assert host.run("dpkg --verify spamnb | grep /usr/lib/", code=1) == ""


def test_it_has_a_manual_page_completions_and_each_librarys_licence(host):
    host.run("dpkg-deb --fsys-tarfile /root/spamnb_*.deb | tar -xC /tmp ./usr/share/man")
    page = host.run("zcat /tmp/usr/share/man/man1/spamnb.1.gz")
    assert set(re.findall(r"(?m)^\.SS spamnb (\S+)", page)) == set(COMMANDS)
    assert ".SS spamnb user set" in page and r"\-\-dry\-run" in page
    tab = "COMP_WORDS=(spamnb doc); COMP_CWORD=1; _spamnb_completion spamnb; echo $COMPREPLY"
    assert (
        host.run(f"bash -c '. /usr/share/bash-completion/completions/spamnb; {tab}'") == "doctor\n"
    )
    notices = host.path("/usr/share/doc/spamnb/copyright").read_text().lower().replace("-", "_")
    assert "azumakuniyuki" in notices
    folders = host.path("/usr/lib/spamnb/lib").glob("*/site-packages/*.dist-info")
    bundled = {each.stem.lower().replace("-", " ") for each in folders}
    [missing] = (each for each in bundled if f"\n{each}\n=" not in notices)
    assert missing.startswith("spamnb ")


def test_it_names_no_folder_of_the_machine_that_built_it(host):
    assert (
        host.run(
            "grep -rlE '/tmp/(tmp\\.|pip-)\\w{8}' /usr/lib/spamnb /usr/share/doc/spamnb", code=1
        )
        == ""
    )


def test_setup_starts_all_and_mail_is_filtered_and_learned(host):
    assert "No check failed" in host.run(
        "spamnb setup --yes --domain example.net --domain b.example"
    )
    assert {"spamnb.service", "spamnb-watch.service", "spamnb-web.service"} <= set(host.daemons())
    assert_healthy(host, gtube=False)
    assert "No check failed" in host.follow("spamnb doctor")
    assert re.search(r"Verdict: +spam\n(.*\n)+Reasons: +words", host.follow("spamnb history"))
    host.move("alice", "Junk", "INBOX")
    assert f"alice@{DOMAIN}" in host.follow("spamnb lessons")
    assert "1  Good mail that was flagged" in host.follow("spamnb report")
    taught = host.json(f"spamnb lessons list --account alice@{DOMAIN}")
    assert [each["label"] for each in taught if each["deliberate"]] == ["ham"]
    # No hook sees this one, so the watcher must get at it from within its sandbox.
    host.run(f"doveadm save -u carol@{DOMAIN} -m Junk", stdin=host.message("spam").decode())
    wait_for(lambda: lessons(host)[f"carol@{DOMAIN}"]["spam"] == 41, 90)
    browser = "r.build_opener(r.HTTPCookieProcessor)"
    get = f"import sys, urllib.request as r; print({browser}.open(sys.argv[1]).read())"
    link = re.search(r"http://127\.0\.0\.1\S+", host.follow("spamnb web link"))[0]
    assert f"alice@{DOMAIN}" in host.run(f"python3 -c '{get}' '{link}'")


def test_the_mover_gets_at_the_mailboxes_from_within_its_sandbox(host):
    host.send(spam := host.message("spam"), f"carol@{DOMAIN}")
    assert host.delivered(spam, "carol")[0] == "Junk"
    identifier = re.search(rb"Message-ID: <(.*)>", spam)[1].decode()
    wait_for(lambda: '"verdict"' in host.run(f"spamnb history --id {identifier} --json"))
    host.run(f"spamnb release {identifier} --user carol@{DOMAIN}")
    assert host.delivered(spam, "carol")[0] == "INBOX"


def test_each_timer_is_set_and_each_unit_has_run_without_a_failure(host):
    for unit in host.units():
        if unit.endswith(".timer"):
            assert unit in host.run("systemctl list-timers")
            host.run(f"systemctl start {host.show(unit, 'Unit')}")
    for unit in host.units():
        assert (unit, host.show(unit, "Result")) == (unit, "success")
        assert host.show(unit, "NRestarts") in ("", "0")


def test_each_sandbox_allows_what_its_service_needs_and_no_more(host):
    shutil.copy(Path(__file__).with_name("probe.py"), host.path("/usr"))
    # Open to all, so that only a sandbox stands in the way.
    for top in ("etc", "home", "root", "tmp", "usr", "var", "var/spool/cron"):
        host.run(f"mkdir -pm 777 /{top}/open && echo >/{top}/open/file")
    # These are root's alone on a real server.
    for top in ("etc/ssh", "var/backups"):
        host.run(f"mkdir -pm 700 /{top}/open && echo >/{top}/open/file")
    mail = host.run(f"find /var/vmail/{DOMAIN}/carol/Maildir/cur -type f").split()[0]
    everything = set(host.run(f"{PYTHON} /usr/probe.py {mail}").splitlines())
    assert len(everything) == 21
    services, able = [unit for unit in host.units() if unit.endswith(".service")], {}
    for unit in services:
        text = host.path(f"/etc/systemd/system/{unit}").read_text()
        host.path("/run/systemd/system/probe.service").write_text(text + PROBE.format(mail=mail))
        host.run("systemctl daemon-reload && systemctl start probe")
        able[unit] = set(host.path("/run/probed").read_text().splitlines())
    assert able == {unit: ALL_MAY | MAY_ALSO.get(unit, set()) for unit in services}


def test_a_reload_takes_up_the_config_without_a_restart(host):
    pids = host.pids()
    with host.stream_of_mail() as copies:
        host.run(f"sed -i 's/^#spam_score.*/spam_score = 5.5/' {CONFIG} && systemctl reload spamnb")

        def is_taken_up():
            host.send(message := host.message("ham"))
            return b"required=5.5" in host.delivered(message)[1]

        wait_for(is_taken_up)
    assert_judged(copies)
    assert host.pids() == pids
    host.run(f"sed -i 's/^spam_score.*/#spam_score = 5.0/' {CONFIG} && systemctl reload spamnb")


def test_each_daemon_comes_back_after_a_crash_and_no_mail_is_lost(host):
    pids = host.pids()
    assert pids and "0" not in pids.values()
    with host.stream_of_mail() as copies:
        host.run(f"kill -KILL {' '.join(pids.values())}")
        wait_for(lambda: {"0", *pids.values()}.isdisjoint(host.pids().values()), 90)
    assert_judged(copies)
    assert_healthy(host)


def test_after_a_reboot_the_filter_is_ready_before_postfix(host):
    host.reboot()
    postfix = "postfix@-" if host.release == "bookworm" else "postfix"
    ready = host.show("spamnb", "ActiveEnterTimestampMonotonic")
    assert 0 < int(ready) <= int(host.show(postfix, "InactiveExitTimestampMonotonic"))
    assert_healthy(host)


def test_an_upgrade_backs_up_renews_and_restarts_under_a_stream_of_mail(host):
    # As if an earlier release had another route, other units and scripts, and no spamnb-watch.
    host.run(f"sed -i 's/^per_mailbox.*/per_mailbox = false/' {CONFIG} && spamnb setup --yes")
    host.run(f"sed -i /^per_mailbox/d {CONFIG}")
    record = json.loads(host.path("/etc/spamnb/setup.json").read_text())
    renewed = {
        name: host.path(name).read_text() for name in (FILTER, "/etc/dovecot/spamnb/junk.sieve")
    }
    for name, _, after in record["changes"]:
        if name in renewed:
            after[0] += "# earlier\n"
            host.path(name).write_text(after[0])
    record["changes"] = [each for each in record["changes"] if "spamnb-watch" not in each[0]]
    host.path("/etc/spamnb/setup.json").write_text(json.dumps(record))
    host.run("systemctl disable --now spamnb-watch && rm /etc/systemd/system/spamnb-watch.service")
    host.append("/etc/systemd/system/spamnb-web.service", "# ours\n")
    host.run("systemctl daemon-reload && systemctl disable --now spamnb-web")
    pids, postfix, taught = host.pids(), host.run("cat /etc/postfix/*.cf"), lessons(host)

    with host.stream_of_mail() as copies:
        printed = host.apt(f"--reinstall {INSTALL}")
    assert_judged(copies)
    [backup] = backups(host)
    assert backup in printed
    assert lessons(host, backup) == taught
    assert {name: host.path(name).read_text() for name in renewed} == renewed
    assert "spamnb-web.service was not renewed" in printed
    assert {*pids.items()} & {*host.pids().items()} == {("spamnb-web.service", "0")}
    assert host.run("cat /etc/postfix/*.cf") == postfix
    host.run("systemctl enable --now spamnb-web")
    assert_healthy(host)
    assert "To finish the upgrade, run: spamnb setup" in printed
    assert "share one verdict" in host.run("spamnb doctor")
    assert "each mailbox gets its own verdict" in host.follow("spamnb setup", "\ny\n")
    assert "nothing to change" in host.run("spamnb setup")


def test_an_upgrade_stops_early_if_the_filter_could_not_start_again(host):
    pids = host.pids()
    host.append(CONFIG, "no_such_setting = 1\n")
    assert "no_such_setting" in host.apt(f"--reinstall {INSTALL}", code=100)
    host.run(f"sed -i /no_such_setting/d {CONFIG}")
    assert host.pids() == pids


def test_removal_is_refused_while_a_line_of_the_sites_own_calls_spamnb(host):
    host.run("postconf non_smtpd_milters=inet:localhost:11332")
    assert "non_smtpd_milters" in host.apt("remove spamnb", code=100)
    host.run("postconf -X non_smtpd_milters")
    assert host.filters()


def test_removal_strands_no_mail_and_reinstalling_brings_the_site_back(host):
    config, taught = host.path(CONFIG).read_text(), lessons(host)
    host.run("systemctl stop spamnb")
    queued = host.message("ham")
    host.run(f"sendmail alice@{DOMAIN}", stdin=queued.decode())
    wait_for(lambda: "deferred" in host.run("postqueue -j"))

    with host.stream_of_mail(started=False):
        host.follow("apt remove", "y\n")
        assert host.delivered(queued)[0] == "INBOX"
    assert mail_servers_files(host) == host.untouched
    assert host.units() == []
    host.run("grep -l /usr/lib/[s]pamnb /proc/[0-9]*/cmdline", code=1)
    assert not host.path("/usr/lib/spamnb").exists()
    assert host.path("/var/backups/spamnb/spamnb-web.service").read_text().endswith("# ours\n")
    assert not host.filters()

    assert "run: spamnb setup" in host.apt(INSTALL)
    host.run("spamnb setup --yes")
    assert host.path(CONFIG).read_text() == config
    assert lessons(host)[f"carol@{DOMAIN}"] == taught[f"carol@{DOMAIN}"]
    assert_healthy(host)


def test_a_purge_deletes_the_data_and_no_mail(host):
    host.run("mkdir -p /var/lib/spamnb/Maildir/new && echo >/var/lib/spamnb/Maildir/new/1")
    mail = host.run("find /var/vmail -name '*.mx*' -o -name '*:2,*' | wc -l")
    with host.stream_of_mail():
        host.follow("apt purge", "y\n")
    assert int(host.run("find /var/vmail -name '*.mx*' -o -name '*:2,*' | wc -l")) > int(mail)
    left = host.run("find /etc /var/lib /var/backups -path '*spamnb*' ! -type d")
    assert left == "/var/lib/spamnb/Maildir/new/1\n"
    assert mail_servers_files(host) == host.untouched
    assert not host.filters()


def test_the_package_takes_over_from_0_2_0_as_pip_installed_it(host, tmp_path):
    source = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE_0_2_0])
    subprocess.run(["tar", "-xC", tmp_path], input=source, check=True)
    shutil.copy(build_wheel(tmp_path / "copy", tmp_path), host.path("/root"))
    host.follow("-m venv")
    host.run("/opt/spamnb/bin/pip install --no-index --no-deps /root/spamnb-0.2.0*.whl")
    host.follow("ln -s")
    host.run("spamnb setup --yes")
    host.run("spamnb rule block pest@example.com")
    assert host.filters()
    pids = host.pids()

    assert "/usr/bin/spamnb setup" in host.apt(INSTALL)
    assert host.pids() == pids

    # If a late step fails, 0.2.0 must get back a model that it can read.
    host.add_program("postfix", FAILING_POSTFIX)
    assert "taken back" in host.run("/usr/bin/spamnb setup --yes", code=2)
    host.run("rm /usr/local/bin/postfix /run/migrated")
    assert ("0.2.0" in host.run("spamnb --version"), model_format(host)) == (True, 2)
    assert host.filters()

    with host.stream_of_mail() as copies:
        host.run("/usr/bin/spamnb setup --yes")
    assert_judged(copies)
    assert "0.2.0" not in host.run("spamnb --version")
    assert model_format(host, backups(host)[-1]) == 2
    host.run("rm -r /opt/spamnb /usr/local/bin/spamnb*")
    host.run(f"systemctl restart {' '.join(host.daemons())}")
    assert_healthy(host)
    host.move("alice", "Junk", "INBOX")
    assert model_format(host) > 2
    assert "pest@example.com" in host.run("spamnb rule list")


def test_undo_gives_the_mail_servers_their_files_back(host):
    host.follow("spamnb setup --undo", "y\n")
    assert mail_servers_files(host) == host.untouched
    assert not host.filters()


def test_each_command_of_the_walkthrough_was_followed_or_has_a_reason(host):
    assert WALKTHROUGH - host.followed == set(NOT_FOLLOWED)


def test_it_can_be_removed_after_postfix_and_dovecot(host):
    host.run("spamnb setup --yes")
    host.apt("remove postfix dovecot-core")
    host.apt("remove spamnb")
    assert host.run("grep -rl spamnb /etc/postfix /etc/dovecot /etc/systemd", code=1) == ""
