"""The hashes by which lessons know a sender, its list and its domain: part of the stored format."""

from collections.abc import Collection
from functools import lru_cache
from typing import Literal, NamedTuple

from spamnb.blake2 import blake2b
from spamnb.mail.addresses import LONGEST_ADDRESS, domain_of, person
from spamnb.reading.sender.domains import is_free_mail, owner_of

KEY_BYTES = 8
# Shorter than the others, so that lessons from before it was stored can be told by their length.
DOMAIN_KEY_BYTES = 4


class SenderKeys(NamedTuple):
    """Each is empty where the message has no such thing."""

    author: bytes = b""
    list: bytes = b""
    domain: bytes = b""

    @classmethod
    def unpack(cls, senders: bytes) -> "SenderKeys":
        """From what a lesson holds, which is the three end to end."""
        end = len(senders) - len(senders) % KEY_BYTES
        return cls(senders[:end][:KEY_BYTES], senders[KEY_BYTES:end], senders[end:])


def sender_key(kind: Literal["from", "list", "domain"], name: str, failed: bool = False) -> bytes:
    """Mail that fails authentication has keys of its own, so that a forger spoils no reputation."""
    text = f"{'failed:' * failed}{kind}:{name}".encode(errors="replace")
    return blake2b(text, digest_size=KEY_BYTES).digest()


def keys_of(address: str, failed: bool, list_id: str, relayers: Collection[str]) -> SenderKeys:
    if not address:
        return SenderKeys()
    read = _remembered if len(address) <= LONGEST_ADDRESS else _author_keys
    author, domain, domain_key = read(address, failed)
    list_key = _list_key(list_id, relayers, domain, failed) if list_id else b""
    return SenderKeys(author, list_key, domain_key)


def _author_keys(address: str, failed: bool) -> tuple[bytes, str, bytes]:
    # Else a made-up subdomain would be a sender of whom nothing is known.
    domain = owner_of(domain_of(address)).domain
    # The users of a provider have nothing in common: some send through other servers.
    domain_key = b"" if is_free_mail(domain) else sender_key("domain", domain)[:DOMAIN_KEY_BYTES]
    return sender_key("from", person(address), failed), domain, domain_key


_remembered = lru_cache(maxsize=512)(_author_keys)


def is_own_list(list_id: str, relayers: Collection[str]) -> bool:
    """Whether the list's mail came from the domain that its List-Id names (RFC 2919 2)."""
    return bool(relayers) and owner_of(list_id).domain in relayers


def _list_key(list_id: str, relayers: Collection[str], domain: str, failed: bool) -> bytes:
    """Anyone can write a List-Id, so it names a list only together with whoever relayed it."""
    if is_own_list(list_id, relayers):
        return sender_key("list", list_id)
    # A mailing service signs for all its customers, so a proven author is part of the name.
    route = sorted({domain} & set(relayers)) + sorted(set(relayers) - {domain})[:1]
    return sender_key("list", " ".join([list_id, *(route or ["?", domain])]), failed and not route)
