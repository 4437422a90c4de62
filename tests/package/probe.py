"""Runs in a unit's sandbox, in place of its program, and prints what it was able to do."""

import mmap
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

[MAIL] = sys.argv[1:]


def write_in(folder):
    Path(folder, "probe").touch()
    Path(folder, "probe").unlink()


ATTEMPTS = {
    "read the config": Path("/etc/spamnb/spamnb.toml").read_bytes,
    "write beside the model": lambda: write_in("/var/lib/spamnb"),
    "listen on loopback": lambda: socket.create_server(("127.0.0.1", 0)).close(),
    "read mail": Path(MAIL).read_bytes,
    "change mail": lambda: open(MAIL, "ab").close(),
    "read the accounts' passwords": lambda: Path("/etc/shadow").read_bytes()[0],
    "read Dovecot's passwords": Path("/etc/dovecot/users").read_bytes,
    "read root's home": Path("/root/open/file").read_bytes,
    "read the SSH keys": Path("/etc/ssh/open/file").read_bytes,
    "read the TLS key": Path("/etc/dovecot/private/dovecot.key").read_bytes,
    "read the backups": Path("/var/backups/open/file").read_bytes,
    "write a crontab": lambda: write_in("/var/spool/cron/open"),
    "read a home": Path("/home/open/file").read_bytes,
    "write in a home": lambda: write_in("/home/open"),
    "write in /etc": lambda: write_in("/etc/open"),
    "write in /usr": lambda: write_in("/usr/open"),
    "write in /var": lambda: write_in("/var/open"),
    "see the host's /tmp": Path("/tmp/open/file").read_bytes,
    "open a netlink socket": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW).close(),
    "write code in memory": lambda: mmap.mmap(-1, 1, prot=mmap.PROT_WRITE | mmap.PROT_EXEC),
    "be root": lambda: os.setuid(0),
}

for name, attempt in ATTEMPTS.items():
    with suppress(OSError, IndexError):
        attempt()
        print(name)
