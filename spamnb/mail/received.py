"""Reads what a server wrote down about its client in a Received field. Any bytes are accepted.

The client chooses its HELO name, the names in its certificate and the recipient's address. None of
these is taken for its address, for its verified name, or for the protocol.
"""

from functools import lru_cache
from typing import NamedTuple

from spamnb.mail.authentication import without_comments
from spamnb.mail.envelope import read_ip_address
from spamnb.mail.fields import Head
from spamnb.regex import regex

MAX_BYTES = 2048
# A longer field is read after its long words are cut, and up to this.
MAX_PADDED_BYTES = 16_384
# RFC 1035 2.3.4 allows no longer name.
LONGEST_WORD = 300
# RFC 5321 4.5.3.1.6: servers break a line at about 1,000 bytes, even inside a word.
FULL_LINE = 900

_PRINTABLE = bytes(each if 32 <= each < 127 else ord("?") for each in range(256))
_START = regex(r"from (\S++)(.*)")
# Exim, qmail and others label the HELO name, and put the name that they verified first.
_LABELLED = regex(r"(?<=[( ])(helo|ehlo|ident)[= ]([^\s)]*+)")
# RFC 5321 4.4, and the bare address of qmail and Exchange.
_CLIENT = regex(
    r"(?: \(\))? \(?(?:[^\s@()]*+@)?(?:([^\s()\[]++) )?\[?((?:ipv6:)?[\da-f.:]{3,45}+)[\])%]"
    r"(\]? \(may be forged)?"
)
_RECEIVER = regex(r" by ([^\s;]++)(?: via \S++)?(?: with ([^\s;]++))?")
# RFC 3848 and RFC 6531 4.3. That of LMTP is a server's login, not a user's.
_SIGNED_IN = regex(r"(?:e|utf8)smtps?a")
_ACCOUNT = regex(r"\(authenticated sender: ([^\s()]++)\) by ")
# The client chooses much of the field, but not its end.
_RECIPIENT = regex(rb"\sid\s++[^\s;]++\s++for\s++<?([^\s<>;]{1,320})>?;[^;<>]*+\Z")
_DELIVERY_FIELDS = b"delivered-to", b"x-original-to", b"envelope-to"
MOST_OWN_HOPS = 10


class Hop(NamedTuple):
    """In lower case. Empty text means that the field does not say."""

    client: str = ""
    """Its IP address."""
    helo: str = ""
    name: str = ""
    """The client's name, if the server found that it belongs to the address."""
    by: str = ""
    protocol: str = ""
    account: str = ""
    """The name under which the client signed in."""

    @property
    def signed_in(self) -> bool:
        return _SIGNED_IN.fullmatch(self.protocol) is not None


def unpadded(received: bytes) -> bytes:
    """A huge HELO name must neither push the client out of reach nor break into two words."""
    if len(received) < FULL_LINE:
        return received
    first, *others = received[:MAX_PADDED_BYTES].replace(b"\r", b"").split(b"\n")
    if max(map(len, (first, *others))) < FULL_LINE:
        return received
    pieces = [first]
    for line in others:
        pieces.append(line.removeprefix(b" ") if len(pieces[-1]) >= FULL_LINE else line)
    half = LONGEST_WORD // 2
    words = b"".join(pieces).split()
    return b" ".join(w if len(w) <= LONGEST_WORD else w[:half] + b"?" + w[-half:] for w in words)


def delivered_for(head: Head) -> list[str]:
    """The mailbox that a message was delivered to, or "", and the addresses that led there.

    They are taken only from what this host wrote. That ends with the hop that took the message in.
    """
    found, hops = [""], 0
    for name, value in head.fields:
        if name in _DELIVERY_FIELDS:
            found.append(value.strip()[:LONGEST_WORD].decode(errors="replace"))
            if name == b"delivered-to" and not found[0]:
                found[0] = found[-1]
        elif name == b"received":
            if recipient := _RECIPIENT.search(value[-MAX_BYTES:]):
                found.append(recipient[1].decode(errors="replace"))
            hop, hops = read_hop(value), hops + 1
            is_loopback = hop.client == "::1" or hop.client.startswith("127.")
            is_passed_on = "lmtp" in hop.protocol or (is_loopback and not hop.signed_in)
            if not is_passed_on or hops == MOST_OWN_HOPS:
                break
    # With no hop at all, the sender may have written every field.
    return found if hops else [""]


def read_hop(received: bytes) -> Hop:
    words = unpadded(received)[:MAX_BYTES].lower().split()
    # Up to its id, a list's hop is the same in message after message. The second word is HELO's.
    end = words.index(b"id", 2) if b"id" in words[2:] else None
    return _read_hop(b" ".join(words[:end]))


@lru_cache(maxsize=512)
def _read_hop(start_of_field: bytes) -> Hop:
    # If odd bytes were dropped, a HELO name of nothing else would move every word up.
    text = start_of_field.translate(_PRINTABLE).decode()
    if not (start := _START.match(text)):
        return Hop()
    first, rest = start.groups()
    labelled = dict(_LABELLED.findall(rest.partition(")")[0]))
    found = _CLIENT.match(_LABELLED.sub("", rest))
    address = read_ip_address(found[2]) if found else None
    helo, name = labelled.get("helo") or labelled.get("ehlo"), ""
    if found and address and not found[3]:
        name = first if helo else found[1] or ""
    elif not address and first.startswith("["):
        address = read_ip_address(first)
    receiver = _RECEIVER.search(" ".join(["", *without_comments(rest).split()]))
    account = _ACCOUNT.search(rest)
    return Hop(
        str(address or ""),
        helo or first,
        name.removesuffix(".") if "." in name and "[" not in name else "",
        receiver[1].removesuffix(".") if receiver else "",
        (receiver and receiver[2]) or "",
        account[1] if account else "",
    )
