"""The host of tests/setup, booted with its own systemd, and given the package and no wheel."""

import os
import re
import shlex
import shutil
import smtplib
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from rig.daemon import read_maildir
from rig.manual import printed_commands
from rig.support import make_message, need_program, wait_for
from spamnb.scoring.scorer import GTUBE
from tests.deploy.postfix import DOMAIN
from tests.setup.host import ENVIRONMENT, Host

RELEASE_OF = {"12": "bookworm", "13": "trixie"}
WALKTHROUGH = printed_commands("docs/walkthrough.md")
# systemd-nspawn ends with 133 for a reboot. The layer, and so the disk, outlasts that.
BOOT = """
set -e
mount -t tmpfs layer "$1" && cd "$1" && mkdir upper work root
mount -t overlay host -o "lowerdir=$0,upperdir=upper,workdir=work" root
echo mx.example.net >root/etc/hostname
systemd-id128 new >root/etc/machine-id
mount -t tmpfs run /run
until systemd-nspawn --quiet --directory=root --boot --private-network --register=no --keep-unit \
    --resolv-conf=off --timezone=off --link-journal=no --console=read-only
do [ $? = 133 ]; done
"""


def built_package():
    return Path(
        os.environ.get("DEBIAN_PACKAGE") or pytest.skip("needs DEBIAN_PACKAGE: see .ci/run")
    )


class Machine(Host):
    """Of the Debian for which the package was built. The package lies in /root, not installed."""

    def __init__(self, package):
        need_program("systemd-nspawn")
        super().__init__(RELEASE_OF[re.search(r"\+deb(\d+)", package.name)[1]], None)
        self._package, self._init, self._numbers = package, None, iter(range(1000, 100_000))
        self.followed = set()

    def _start(self):
        command = ["unshare", "--mount", "sh", "-c", BOOT, self._base, self._folder]
        # Debian 13's systemd does not start with the older kind of control groups.
        environment = ENVIRONMENT | {"SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"}
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        self._boot = subprocess.Popen(command, env=environment, **quiet)
        self._wait_for_boot()

    def _wait_for_boot(self):
        def new_init():
            assert self._boot.poll() is None
            # Only the container's own child: what systemd forks bears its name for a moment.
            for container in psutil.Process(self._boot.pid).children():
                with suppress(psutil.NoSuchProcess):
                    for each in container.children():
                        if each.name() == "systemd" and each != self._init:
                            return each
            return None

        self._init = wait_for(new_init, 120)
        state = lambda: self.run("systemctl is-system-running", code=None).strip()  # noqa: E731
        wait_for(lambda: state() in ("running", "degraded"), 120)

    def _install_spamnb(self):
        shutil.copy(self._package, self.path("/root"))

    def _install(self):
        super()._install()
        self.run("systemctl restart postfix dovecot")
        self.wait_for_port(25)

    def _shut_down(self):
        """All of it, since a failed test may have lost track of the init process."""
        with suppress(psutil.NoSuchProcess):
            for each in psutil.Process(self._boot.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        super()._shut_down()

    def reboot(self):
        self._resolver.close()
        self.run("systemctl reboot", code=None)
        self._wait_for_boot()
        self._start_resolver()

    def apt(self, words, code=0):
        return self.run(f"cd /root && DEBIAN_FRONTEND=noninteractive apt-get -y {words}", code)

    def follow(self, words, keys=""):
        """Type the walkthrough's shortest command with these words in a terminal, and then keys."""
        command = min((each for each in WALKTHROUGH if words in each), key=len)
        self.followed.add(command)
        terminal = f"timeout 300 script -qec {shlex.quote(command)} /dev/null"
        return self.run(f"cd /root && {terminal}", stdin=keys).replace("\r", "")

    def units(self):
        """All that setup has installed."""
        files = self.path("/etc/systemd/system").glob("spamnb*")
        return sorted(each.name for each in files if each.is_file())

    def daemons(self):
        """The services that are always to run, which those of timers are not."""
        timed = {name.replace(".timer", ".service") for name in self.units() if ".timer" in name}
        return [name for name in self.units() if name.endswith(".service") and name not in timed]

    def show(self, unit, name):
        return self.run(f"systemctl show --value --property={name} {unit}").strip()

    def pids(self):
        return {unit: self.show(unit, "MainPID") for unit in self.daemons()}

    def message(self, label):
        """From a new sender, who has no standing."""
        number = next(self._numbers)
        return make_message(label, number).replace(b"From: sender", b"From: s%d-" % number)

    def filters(self, gtube=True):
        """Whether a spam is flagged and filed in Junk. A good message must arrive in any case."""
        # Once the tests have rescued spam as good mail, its words no longer settle the verdict.
        ham, spam = self.message("ham"), self.message("spam") + (GTUBE.upper() + b"\r\n") * gtube
        self.send(ham)
        self.send(spam)
        assert self.delivered(ham)[0] == "INBOX"
        folder, copy = self.delivered(spam)
        assert (folder == "Junk") == (b"X-Spam-Flag: YES" in copy)
        if folder != "Junk":
            # Left there, it would teach a later model that spam is good mail.
            self.run(f"doveadm expunge -u alice@{DOMAIN} mailbox INBOX all")
        return folder == "Junk"

    @contextmanager
    def stream_of_mail(self, started=True):
        """Meanwhile a server sends to Bob, and retries as servers do. None may be lost or harmed.

        The list that this gives then has the delivered copies.
        """
        sent, refusals, copies, done = [], [], [], threading.Event()

        def send():
            while not (done.wait(0.5) and sent):
                message = self.message("ham")
                wait_for(lambda message=message: is_accepted(message), 180)
                sent.append(message)

        def is_accepted(message):
            try:
                self.send(message, f"bob@{DOMAIN}")
            except smtplib.SMTPRecipientsRefused as error:
                refusals.extend(code for code, _ in error.recipients.values())
            except smtplib.SMTPResponseException as error:
                refusals.append(error.smtp_code)
            except OSError:
                pass
            else:
                return True
            return False

        self.run(f"doveadm expunge -u bob@{DOMAIN} mailbox INBOX all")
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(send)
            try:
                wait_for(lambda: sent or not started)
                yield copies
            finally:
                done.set()
            sending.result()
        assert [code for code in refusals if code >= 500] == []
        self.run("postqueue -f")
        wait_for(lambda: not self.run("postqueue -j"), 90)
        inbox = self.path(f"/var/vmail/{DOMAIN}/bob/Maildir")
        # Dovecot 2.4 keeps it in a folder of its own here.
        copies += read_maildir(inbox) + read_maildir(inbox / ".INBOX")
        assert set(map(body_of, copies)) == set(map(body_of, sent)), (len(copies), len(sent))


def body_of(message):
    return message.replace(b"\r\n", b"\n").partition(b"\n\n")[2]
