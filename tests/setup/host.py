"""A whole Debian mail server of its own, on which `spamnb setup` may do as it likes.

It has private processes, a private network with only loopback, and a throwaway layer over a root
from .ci/debian-roots. Nothing in it can reach this machine's files, accounts or services.
"""

import ctypes
import imaplib
import json
import os
import re
import shutil
import smtplib
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from rig.daemon import debian_root, is_listening, open_folder
from rig.dns_server import DnsServer
from rig.support import ROOT, make_maildir, make_message, wait_for
from tests.deploy.dovecot import PASSWORD
from tests.deploy.postfix import DOMAIN, MAIL_UID, STRANGER, USERS

RELEASES = ("bookworm", "trixie")
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root", "LANG": "C.UTF-8"}
BOOT = """
set -e
mount -t tmpfs layer "$1" && cd "$1" && mkdir upper work root
mount -t overlay host -o "lowerdir=$0,upperdir=upper,workdir=work" root
mount -t proc proc root/proc
mount --rbind /dev root/dev
ip link set lo up
hostname mx.example.net
exec chroot root sh -c 'echo up; while :; do sleep 3600 & wait; done'
"""
POSTFIX = {
    "myhostname": f"mx.{DOMAIN}",
    "mydestination": "localhost",
    "inet_protocols": "ipv4",
    "mynetworks": "127.0.0.1",
    "virtual_mailbox_domains": DOMAIN,
    "virtual_transport": "lmtp:unix:private/dovecot-lmtp",
    "default_transport": "discard",
    "smtpd_peername_lookup": "no",
    "smtpd_sasl_type": "dovecot",
    "smtpd_sasl_path": "private/auth",
    "maillog_file": "/var/log/postfix.log",
}
SUBMISSION = "submission inet n - y - - smtpd\n  -o smtpd_sasl_auth_enable=yes\n"
DOVECOT = """\
log_path = /var/log/dovecot.log
listen = 127.0.0.1
service lmtp {
  unix_listener /var/spool/postfix/private/dovecot-lmtp {
    user = postfix
  }
}
service auth {
  unix_listener /var/spool/postfix/private/auth {
    user = postfix
  }
}
"""
VIRTUAL_USERS = {
    "bookworm": """\
mail_location = maildir:~/Maildir
passdb {
  driver = passwd-file
  args = /etc/dovecot/users
}
userdb {
  driver = passwd-file
  args = /etc/dovecot/users
}
""",
    "trixie": """\
mail_driver = maildir
mail_path = ~/Maildir
mail_inbox_path =
passwd_file_path = /etc/dovecot/users
passdb passwd-file {
}
userdb passwd-file {
}
protocol lmtp {
  auth_username_format = %{user | lower}
}
""",
}


def build_wheel(folder, source=ROOT):
    """From a copy without setup.py, so that it has no compiled code and suits either Python."""
    for name in ("spamnb", "deploy", "models"):
        shutil.copytree(source / name, folder / name, symlinks=True)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(source / name, folder)
    build = [sys.executable, "-m", "build", "--no-isolation", "--wheel", folder]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = folder.glob("dist/*.whl")
    return wheel


class Host:
    """Postfix and Dovecot with virtual users, as Debian installs them, and spamnb's wheel."""

    def __init__(self, release, wheel):
        self.release, self.wheel = release, wheel
        self._base, self._folder = debian_root(release), open_folder()

    def __enter__(self):
        self._resolver = ExitStack()
        try:
            self._start()
            self._start_resolver()
            self._install_spamnb()
            self._install()
        except BaseException:
            self._shut_down()
            raise
        return self

    def _start(self):
        private = ("--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child")
        command = ["unshare", *private, "sh", "-c", BOOT, self._base, self._folder]
        self._boot = subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT)
        assert self._boot.stdout.readline() == b"up\n"
        [self._init] = psutil.Process(self._boot.pid).children()

    def _start_resolver(self):
        """setup switches `verify` on, and doctor then tries the host's resolver."""
        with self.network():
            self.dns = self._resolver.enter_context(DnsServer({}, port=53))

    def __exit__(self, *_):
        for log in sorted(self.path("/var/log").glob("[dps]*.log")):
            if log.name != "dpkg.log":
                print(log.read_text())
        self._shut_down()

    def _shut_down(self):
        self._resolver.close()
        self._boot.kill()
        self._boot.communicate()
        self._folder.rmdir()

    def _install_spamnb(self):
        shutil.copy(self.wheel, self.path("/tmp"))
        self.run(f"/opt/spamnb/bin/pip install --no-index --no-deps /tmp/{self.wheel.name}")
        self.run("ln -s /opt/spamnb/bin/spamnb /usr/local/bin/")

    def _install(self):
        self.run("postconf -e " + " ".join(f"{key}={value}" for key, value in POSTFIX.items()))
        self.append("/etc/postfix/master.cf", SUBMISSION)
        # Debian turns POP3 on with its package. A test that wants it adds it to `protocols`.
        self.path("/usr/share/dovecot/protocols.d/pop3d.protocol").unlink(missing_ok=True)
        self.path("/etc/dovecot/conf.d/auth-system.conf.ext").write_text("")
        self.append("/etc/dovecot/local.conf", DOVECOT + VIRTUAL_USERS[self.release])
        for user in USERS:
            home = f"/var/vmail/{DOMAIN}/{user}"
            line = f"{user}@{DOMAIN}:{{PLAIN}}{PASSWORD}:{MAIL_UID}:{MAIL_UID}::{home}\n"
            self.append("/etc/dovecot/users", line)
            make_maildir(self.path(f"{home}/Maildir"))
        for label, folder in [("ham", ""), ("spam", ".Junk")]:
            maildir = self.path(f"/var/vmail/{DOMAIN}/carol/Maildir/{folder}")
            make_maildir(maildir, [make_message(label, number) for number in range(40)])
        self.run(f"chown -R {MAIL_UID}:{MAIL_UID} /var/vmail && chmod -R go= /var/vmail")

    def start_mail(self):
        self.start("postfix start && dovecot")
        self.wait_for_port(143)

    def reload_postfix(self):
        """`postfix reload` only sends a signal, and the old processes serve on for a moment."""
        old = self.run("grep -slxE 'qmgr|smtpd|cleanup|trivial-rewrite' /proc/[0-9]*/comm", None)
        self.run("postfix reload")
        wait_for(lambda: not any(self.path(name).exists() for name in old.split()))

    def path(self, name):
        return Path(f"/proc/{self._init.pid}/root{name}")

    def append(self, name, text):
        with self.path(name).open("a") as file:
            file.write(text)

    def add_program(self, name, text):
        self.append(f"/usr/local/bin/{name}", text)
        self.run(f"chmod +x /usr/local/bin/{name}")

    def run(self, line, code=0, stdin=""):
        """Run a shell command as the host's root, and give all that it printed."""
        enter = ["nsenter", f"--target={self._init.pid}", "--all", "--root", "--wd"]
        done = subprocess.run(
            [*enter, "sh", "-c", line],
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=ENVIRONMENT,
        )
        assert code in (None, done.returncode), done.stdout
        return done.stdout

    def start(self, line):
        self.run(f"({line}) </dev/null >>/var/log/started.log 2>&1 &")

    @contextmanager
    def network(self):
        """Sockets that this thread opens meanwhile are on the host's loopback."""
        setns = ctypes.CDLL(None).setns
        with (
            open("/proc/thread-self/ns/net") as ours,
            open(f"/proc/{self._init.pid}/ns/net") as its,
        ):
            assert setns(its.fileno(), 0) == 0
            try:
                yield
            finally:
                assert setns(ours.fileno(), 0) == 0

    def wait_for_port(self, port):
        with self.network():
            wait_for(lambda: is_listening(port), 60)

    def send(self, message, to=f"alice@{DOMAIN}", user=None):
        """To port 25 as a stranger, or to port 587 as that user."""
        port, sender = (587, f"{user}@{DOMAIN}") if user else (25, "sender@example.org")
        with (
            self.network(),
            smtplib.SMTP("127.0.0.1", port, "a.example", source_address=(STRANGER, 0)) as smtp,
        ):
            if user:
                smtp.login(sender, PASSWORD)
            smtp.sendmail(sender, to, message)

    def delivered(self, message, user="alice"):
        """Wait for the message, and give its folder and its text."""
        [identifier] = (line for line in message.splitlines() if line.startswith(b"Message-ID:"))
        maildir = self.path(f"/var/vmail/{DOMAIN}/{user}/Maildir")
        files = lambda: [*maildir.glob("**/new/*"), *maildir.glob("**/cur/*")]  # noqa: E731
        [file] = wait_for(lambda: [each for each in files() if identifier in each.read_bytes()])
        folder = file.parent.parent.name
        return "INBOX" if folder == "Maildir" else folder[1:], file.read_bytes()

    def move(self, user, source, target):
        with self.network(), imaplib.IMAP4("127.0.0.1") as imap:
            imap.login(f"{user}@{DOMAIN}", PASSWORD)
            assert imap.select(source)[1] != [b"0"]
            assert imap.uid("MOVE", "1:*", target)[0] == "OK"

    def snapshot(self):
        """Each file in /etc, with its mode and content, but for the accounts."""
        accounts = ("passwd", "group", "shadow", "gshadow", ".pwd.lock", "subuid", "subgid")
        return {
            os.path.relpath(path, self.path("/etc")): (
                path.lstat().st_mode,
                path.is_symlink() or path.is_dir() or path.read_bytes(),
            )
            for path in self.path("/etc").rglob("*")
            if path.name.removesuffix("-") not in accounts
        }

    def start_spamnb(self, printed, port=11332):
        """Run the commands that setup printed for a host without systemd."""
        for command in re.findall(r"(?m)^  (setpriv .*) &$", printed):
            self.start(command)
        self.wait_for_port(port)

    def json(self, line, code=0):
        return [json.loads(each) for each in self.run(f"{line} --json", code).splitlines()]

    def failures(self):
        """What doctor finds wrong, by the name of the check."""
        findings = self.json("spamnb doctor", code=1)
        return {each["check"]: each for each in reversed(findings) if each["status"] == "failed"}
