"""What the mail server knows about a message, apart from its bytes."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from spamnb.errors import InputError


class Envelope(NamedTuple):
    """None, or no recipients, means that the mail server did not say."""

    sender: str | None = None
    """Without angle brackets. That of a bounce is empty."""
    recipients: tuple[str, ...] = ()
    client: str | None = None
    """The IP address from which the site got the message."""
    helo: str | None = None
    user: str | None = None
    """The name under which that client authenticated."""
    anonymous: bool = False
    """The mail server says that the client did not authenticate, as it does to a milter."""
    expanded: tuple[tuple[str, str], ...] = ()
    """Recipients that the mail server put in place of an alias, each with that alias."""


def make_envelope(
    sender: str | None,
    recipients: str | Iterable[str],
    client: str | None,
    helo: str | None,
    user: str | None = None,
) -> Envelope:
    """From values as people and mail servers write them. Raises InputError for a bad client."""
    named = [recipients] if isinstance(recipients, str) else recipients
    if client:
        if not (address := read_ip_address(client)):
            raise InputError(f"the client must be an IP address, not {client!r}")
        client = str(address)
    bare = tuple(filter(None, (each.strip("<> ") for each in named)))
    return Envelope(
        sender and sender.strip("<> "), bare, client or None, helo or None, user or None, user == ""
    )


def read_ip_address(written: str) -> IPv4Address | IPv6Address | None:
    """Bare, or as a literal of RFC 5321 4.1.3. An IPv4 address that IPv6 carries is itself."""
    try:
        address = ip_address(written.strip("[] ").lower().removeprefix("ipv6:"))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
