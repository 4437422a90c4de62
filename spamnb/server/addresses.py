"""The ADDRESS of `listen`, `forward` and `metrics`, and the sockets that listen there.

All workers share those. Raises InputError for an address that is wrong or cannot be opened.
"""

import errno
import os
import re
import socket
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address

from spamnb.errors import InputError

# The first is what an address without a scheme means.
PROTOCOLS = ("smtp", "lmtp", "milter", "spamd")
FORWARDING = ("smtp", "lmtp")
MAILDIR = "maildir"

_HOST_AND_PORT = re.compile(r"(?:\[([0-9A-Fa-f:.]+(?:%\w+)?)\]|([\w.-]+)):([0-9]{1,5})/?")

BACKLOG = 1024

OpenSocket = tuple[str, socket.socket]
"""The protocol to speak, and the socket to accept its clients from."""


@dataclass(frozen=True, slots=True)
class Address:
    """A protocol, and either a host and port or a path."""

    protocol: str
    host: str = ""
    port: int = 0
    path: str = ""

    def __str__(self) -> str:
        if self.protocol == MAILDIR:
            return f"{MAILDIR}:{self.path}"
        if self.path:
            return f"{self.protocol}+unix://{self.path}"
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.protocol}://{host}:{self.port}"


def parse_address(text: str, setting: str, protocols: Collection[str]) -> Address:
    """Read the value of `setting`. With no scheme, it means the first of `protocols`."""
    text = text.strip()
    if MAILDIR in protocols and (folder := re.fullmatch(f"{MAILDIR}:(.+)", text)):
        return Address(MAILDIR, path=os.path.abspath(os.path.expanduser(folder[1])))
    schemes = [name for name in protocols if name != MAILDIR]
    scheme, separator, place = text.partition("://")
    if not separator:
        scheme, place = schemes[0], text
    protocol = scheme.lower().removesuffix("+unix")
    if protocol not in schemes:
        known = ", ".join(f"{name}://" for name in schemes)
        raise InputError(f"{setting}: {text!r} has an unknown scheme; use {known}")
    if protocol != scheme.lower():
        if not place.startswith("/") or "\0" in place:
            raise InputError(f"{setting}: expected {scheme}:///full/path, not {text!r}")
        return Address(protocol, path=place)
    found = _HOST_AND_PORT.fullmatch(place)
    if not found or not 0 < int(found[3]) < 1 << 16:
        forms = f"HOST:PORT (as 127.0.0.1:10025 or [::1]:10025) or {protocol}+unix:///path"
        forms += f" or {MAILDIR}:PATH" if MAILDIR in protocols else ""
        raise InputError(f"{setting}: expected {forms}, not {text!r}")
    return Address(protocol, found[1] or found[2], int(found[3]))


@contextmanager
def listening(addresses: Sequence[Address], socket_mode: str) -> Iterator[list[OpenSocket]]:
    """A socket for each address, or several for a name that has several."""
    with ExitStack() as stack:
        sockets = []
        for address in addresses:
            try:
                if address.path:
                    opened = [stack.enter_context(_unix_socket(address.path, int(socket_mode, 8)))]
                else:
                    opened = [stack.enter_context(each) for each in _tcp_sockets(address)]
            except (OSError, UnicodeError) as error:
                raise InputError(f"cannot listen on {address}: {describe(error)}") from None
            sockets += [(address.protocol, each) for each in opened]
        yield sockets


def describe(error: Exception) -> str:
    """The cause of a failed call, without Python's decoration."""
    if type(error).__module__ == "builtins" and (number := getattr(error, "errno", None)):
        return os.strerror(number)
    return getattr(error, "strerror", None) or str(error) or "timed out"


def leads_to(target: Address, listener: Address) -> bool:
    """Whether a connection to `target` would arrive at `listener`."""
    if target.path or listener.path:
        both = bool(target.path and listener.path)
        return both and os.path.realpath(target.path) == os.path.realpath(listener.path)
    if target.port != listener.port:
        return False
    own = _hosts(listener)
    for host in _hosts(target):
        wildcard, loopback = ("::", "::1") if ":" in host else ("0.0.0.0", "127.0.0.1")
        reached = loopback if host == wildcard else host
        if reached in own or (wildcard in own and _is_ours(reached)):
            return True
    return False


def reachable(address: Address) -> Address:
    """Where this host finds what listens on `address`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address.host, address.host)
    return Address(address.protocol, host, address.port, address.path)


def is_loopback(address: Address) -> bool:
    return bool(address.path) or all(ip_address(host).is_loopback for host in _hosts(address))


def _hosts(address: Address) -> set[str]:
    try:
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return set()
    hosts = (ip_address(place[0]) for *_, place in found)
    return {str((isinstance(host, IPv6Address) and host.ipv4_mapped) or host) for host in hosts}


def _is_ours(host: str) -> bool:
    """Only an address of this machine can be bound."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with suppress(OSError), socket.socket(family) as probe:
        probe.bind((host, 0))
        return True
    return False


def _tcp_sockets(address: Address) -> list[socket.socket]:
    opened, failure = [], OSError()
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    for family, *_, place in dict.fromkeys(found):
        try:
            opened.append(socket.create_server(place[:2], family=family, backlog=BACKLOG))
        except OSError as error:
            # "localhost" also names ::1 on machines that have no IPv6.
            if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                raise
            failure = error
        else:
            opened[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not opened:
        raise failure
    return opened


@contextmanager
def _unix_socket(path: str, mode: int) -> Iterator[socket.socket]:
    _remove_if_stale(path)
    with socket.socket(socket.AF_UNIX) as opened:
        opened.bind(path)
        try:
            os.chmod(path, mode)
            opened.listen(BACKLOG)
            yield opened
        finally:
            opened.close()
            with suppress(OSError):
                _remove_if_stale(path)


def _remove_if_stale(path: str) -> None:
    """Remove a socket that nobody listens on, and nothing else."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise OSError("a file that is not a socket is in the way")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)
