"""Tells the hops inside a site from those outside it, by what the receiving server wrote.

A client chooses its HELO name freely, so that name never decides.
"""

from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import NamedTuple

from spamnb._speedups import accelerated
from spamnb.mail.envelope import Envelope, read_ip_address
from spamnb.mail.fields import Head
from spamnb.mail.received import Hop, read_hop, unpadded
from spamnb.regex import regex

# Not `is_private`, which takes in reserved ranges too, and differs between releases of Python.
_INNER_NETWORKS = (
    *map(ip_network, ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")),
    *map(ip_network, ("::1", "fc00::/7", "fe80::/10")),
)
# Parsing an address costs as much as the rest of its hop, and most are ruled out at a glance.
_MAY_BE_INNER = regex(rb"1(?:0|27|72|92)\.|[^:]*+:")
# A hop names a few addresses, and a sender could write thousands.
_MOST_LITERALS = 4
# RFC 5321 6.3: a longer route is a loop.
MOST_HOPS = 100
# The place of a hop that only the envelope tells of.
UNWRITTEN = -1

_LONGEST_REMEMBERED = 200
_NOT_ASCII = bytes(range(128, 256))
_LITERAL = regex(rb"\[((?:ipv6:)?[\da-f.:]{3,45}+)[\]%]")
_BY_LMTP = regex(rb"\swith\s++(?:utf8)?lmtp[sa]?(?!\S)")
# RFC 5321 4.4: the date follows the semicolon. One in the first name is the client's doing.
_ROUTE = regex(
    rb"\s*+from\s++\S++"
    rb"(?= \((?:[\w.-]++ )?(?<!\(helo )(?<!\(ehlo )%b|)[^;]*+" % _LITERAL.pattern
)
# Most servers put the HELO name first. Exim, qmail and others label it.
_LABELLED_HELO = regex(rb"\b(?:helo|ehlo|ident)[=\s]\S*+")
_ADDRESS = regex(rb"[\[(@\s]((?:\d{1,3}\.){3}\d{1,3}|(?:ipv6:)?[\da-f]*+:[\da-f.:]++)[\])]")
_BY = regex(rb"\sby\s")


class Way(NamedTuple):
    """How a message reached the site. A place is an index into `Head.fields`."""

    relays: dict[int, Hop]
    """By their places, the hops from a trusted relay."""
    place: int | None = None
    """That of the hop from outside, if there is one. Whoever sent the message wrote the rest."""
    entry: Hop = Hop()


def read_way(head: Head, relays: Sequence[str], envelope: Envelope | None = None) -> Way:
    """The envelope has the last word, since a milter is not shown its server's own Received."""
    way = _written_way(head, relays)
    if not (envelope and (client := envelope.client)) or is_inner(client):
        return way
    told = Hop(client, envelope.helo or "")
    if is_relay(client, relays):
        return way if way.relays else way._replace(relays={UNWRITTEN: told})
    # A milter's client can write a Received field with its own address, and say that it signed in.
    is_written = way.entry.client == client and not way.relays and not envelope.anonymous
    return way if is_written else Way({}, UNWRITTEN, told)


def _written_way(head: Head, relays: Sequence[str]) -> Way:
    """Follows the Received fields down for as long as the site or one of `relays` wrote them."""
    passed: dict[int, Hop] = {}
    count = 0
    for place, (name, received) in enumerate(head.fields):
        if name != b"received":
            continue
        if (count := count + 1) > MOST_HOPS:
            return Way(passed, place)
        if not outer_route(received):
            continue
        hop = read_hop(received)
        if relays and is_relay(hop.client, relays):
            passed[place] = hop
        # Exim's note of mail from a program on the same host.
        elif hop.client or not hop.protocol.startswith("local"):
            return Way(passed, place, hop)
    return Way(passed)


def border(
    head: Head, client: str | None, helo: str | None, relays: Sequence[str]
) -> tuple[str | None, str | None]:
    """The envelope's client and HELO name or, for one of `relays`, those of whoever gave it mail.

    They are None if the message arose there. The client is empty if its hop cannot be read.
    """
    if not (client and is_relay(client, relays)):
        return client, helo
    _, place, entry = _written_way(head, relays)
    if entry.client:
        return entry.client, entry.helo
    return None if place is None else "", None


def without_relays(head: Head, relays: Sequence[str]) -> Head:
    """Less the hops from trusted relays, which are as silent as those inside the site."""
    passed = _written_way(head, relays).relays
    return head._replace(fields=[each for at, each in enumerate(head.fields) if at not in passed])


def is_relay(client: str, relays: Sequence[str]) -> bool:
    """Whether an IP address is in one of the networks of `trusted_relay`."""
    address = read_ip_address(client) if relays else None
    return address is not None and any(address in each for each in _networks(tuple(relays)))


@lru_cache(maxsize=4)
def _networks(relays: tuple[str, ...]) -> list[IPv4Network | IPv6Network]:
    return [ip_network(each, strict=False) for each in relays]


def outer_route(received: bytes) -> bytes:
    """A Received field in lower case and less its date. It is empty for a hop inside the site.

    Such a hop may come after the relay: one by LMTP, from a private address, or from no client.
    """
    route, client = _route_and_client(unpadded(received))
    if client and _is_inner(client):
        return b""
    # `in` is slow on bytes.
    if not route or (client and route.find(b"lmtp") < 0 and route.find(b"(localhost") < 0):
        return route
    # Programs that fetch or deliver mail write the same words in message after message.
    is_outer = _remembered if len(route) <= _LONGEST_REMEMBERED else _is_outer
    return route if is_outer(route, client) else b""


@accelerated
def _route_and_client(received: bytes) -> tuple[bytes, bytes]:
    """The client's address, where it stands as Postfix and Sendmail write it."""
    found = _ROUTE.match(received.lower().translate(None, _NOT_ASCII))
    return (found[0], found[1] or b"") if found else (b"", b"")


def _is_outer(route: bytes, client: bytes) -> bool:
    seems_inner = b"lmtp" in route or b"(localhost" in route
    if not (seems_inner or (not client and _names_inner(route))):
        return True
    first_name = route.split(maxsplit=2)[1]
    return _is_from_outside(first_name, route.lstrip()[len(b"from") :].lstrip()[len(first_name) :])


_remembered = lru_cache(maxsize=256)(_is_outer)


def is_inner(client: str) -> bool:
    """Whether an IP address is that of this host, or of a private network."""
    address = read_ip_address(client)
    return address is not None and any(address in network for network in _INNER_NETWORKS)


@lru_cache(maxsize=2048)
def _is_inner(client: bytes) -> bool:
    return bool(_MAY_BE_INNER.match(client)) and is_inner(client.decode())


def _names_inner(text: bytes) -> bool:
    return any(map(_is_inner, _LITERAL.findall(text)[:_MOST_LITERALS]))


def _is_from_outside(first_name: bytes, rest: bytes) -> bool:
    # The recipient's address and the names in a certificate are the client's choice too.
    by_lmtp = _BY_LMTP.search(rest) and "lmtp" in read_hop(b"from - %b" % rest).protocol
    rest = _LABELLED_HELO.sub(b"", rest)
    client = _ADDRESS.search(_BY.split(rest, maxsplit=1)[0]) or _ADDRESS.match(first_name)
    if by_lmtp or (not client and _BY_LMTP.search(rest)):
        return False
    if not client:
        return not _names_inner(first_name + rest) and b"(localhost" not in rest.split()
    return not _is_inner(client[1])
