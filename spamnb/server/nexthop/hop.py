"""What the relay needs of a next hop, be it a server or a Maildir, and the extensions it offers."""

import re
from collections.abc import Iterable, Mapping
from typing import Protocol

from spamnb.server.replies import Reply

Extensions = Mapping[bytes, bytes]
"""Keyword, in upper case, to its parameters."""

# The relay passes these through, so only the next hop can honour them.
PASSED = (b"8BITMIME", b"SMTPUTF8", b"DSN", b"ENHANCEDSTATUSCODES", b"XFORWARD")

# While the next hop is out of reach, an offer of less could make a client bounce or recode mail.
PRESUMED: Extensions = {b"8BITMIME": b"", b"SMTPUTF8": b"", b"DSN": b""}
OWN_XFORWARD = b"ADDR HELO"

_SIZE_PARAMETER = re.compile(rb"(?i) +SIZE=([0-9]{1,20})(?= |\Z)")
_SIZE_LIMIT = re.compile(rb"[1-9][0-9]{0,19}")
_PATH = re.compile(rb'[^:]*: *((?:"(?:\\.|[^"\\])*"|[^" ]++)*)')
_ORCPT = re.compile(rb"(?i) ORCPT=rfc822;(\S+)")
_XFORWARD_FIELDS = {b"ADDR": "client", b"HELO": "helo"}


def parse_extensions(hello: Reply) -> Extensions:
    keywords = (line.strip().partition(b" ") for line in hello.lines[1:])
    return {keyword.upper(): parameters for keyword, _, parameters in keywords}


def offer(next_hop: Extensions, max_size: int) -> dict[bytes, bytes]:
    their_size = next_hop.get(b"SIZE", b"")
    # RFC 1870 4: no number, or zero, means no limit.
    if _SIZE_LIMIT.fullmatch(their_size):
        max_size = min(max_size, int(their_size))
    passed = {keyword: next_hop[keyword] for keyword in PASSED if keyword in next_hop}
    return {b"PIPELINING": b"", b"SIZE": b"%d" % max_size, **passed}


def honours(next_hop: Extensions, promised: Extensions) -> bool:
    """Whether the next hop still has all that a client was offered on its behalf."""
    return (promised.keys() - next_hop.keys()).isdisjoint(PASSED)


def split_size(mail: bytes) -> tuple[int, bytes]:
    """The size that a MAIL command declares, or 0, and the command without it."""
    path = _PATH.match(mail)
    size = _SIZE_PARAMETER.search(mail, path.end() if path else 0)
    return (int(size[1]), mail[: size.start()] + mail[size.end() :]) if size else (0, mail)


def path_of(command: bytes) -> bytes:
    """The address of MAIL or RCPT."""
    return path[1] if (path := _PATH.match(command)) else b""


def original_of(command: bytes) -> str | None:
    """The address that the sender gave for this RCPT, if the client tells (RFC 3461 4.2)."""
    if not ((path := _PATH.match(command)) and (original := _ORCPT.search(command, path.end()))):
        return None
    return _from_xtext(original[1]).decode(errors="replace")


def _from_xtext(xtext: bytes) -> bytes:
    return re.sub(rb"\+([0-9A-F]{2})", lambda code: b"%c" % int(code[1], 16), xtext)


def parse_xforward(command: bytes) -> dict[str, bytes]:
    """Fields of the envelope, as in Postfix's XFORWARD_README. One that is unknown is empty."""
    said = {}
    for name, _, xtext in (pair.partition(b"=") for pair in command.split()):
        if field := _XFORWARD_FIELDS.get(name.upper()):
            value = _from_xtext(xtext)
            said[field] = b"" if value.upper() == b"[UNAVAILABLE]" else value
    return said


class HopError(Exception):
    """The next hop gave no answer that can be passed on. Trying again later may help."""


class Hop(Protocol):
    """One connection. After a HopError it is only fit to be closed."""

    extensions: Extensions
    messages: int
    """How many it has carried."""

    @property
    def is_usable(self) -> bool: ...

    @property
    def is_shareable(self) -> bool:
        """Whether nothing that one client did could bear on the next."""

    def send_ahead(self, lines: Iterable[bytes]) -> None:
        """These are the next RCPT commands, in order. `command` must still be called for each."""

    async def command(self, line: bytes) -> Reply: ...

    async def deliver(self, pieces: Iterable[bytes], recipients: int, spam: bool) -> list[Reply]:
        """Send the message, and return a reply for each recipient that was accepted."""

    def close(self) -> None:
        """Hang up. A transaction that is not finished delivers nothing."""
