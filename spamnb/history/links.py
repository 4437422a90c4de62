"""The links of a digest. Each lets whoever has it release one person's copy of one message.

They are signed with that person's key, so revoking the key voids them. No link is a sign-in token.
The keys raise SpamnbError.
"""

import hmac
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple

from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.handle import Store

RELEASE_PATH = "/release"
LINK_SECONDS = 30 * DAY
LONGEST_TOKEN = 2000
SIGNATURE_DIGITS = 32


class Grant(NamedTuple):
    person: str
    number: int
    """That of the message's entry in the history."""


def release_link(
    settings: Settings, person: str, number: int, *, signed: bool = True
) -> str | None:
    """None without a `web_url`. Signing makes the person's key if they have none."""
    if not (settings.web_url and person):
        return None
    start = f"{settings.web_url.strip().removesuffix('/')}{RELEASE_PATH}?token="
    if not signed:
        return f"{start}..."
    key = Store(settings.model_location).keys.find_or_make(person)
    name = urlsafe_b64encode(person.encode()).decode().rstrip("=")
    claim = f"{name}.{number:x}.{int(time.time() + LINK_SECONDS):x}"
    return f"{start}{claim}.{_signature(key, claim)}"


def grant_of(settings: Settings, token: str) -> Grant | None:
    """None if the token is false, expired or revoked."""
    if len(token) > LONGEST_TOKEN or not token.isascii():
        return None
    claim, _, signature = token.rpartition(".")
    try:
        name, number, until = claim.split(".")
        grant = Grant(urlsafe_b64decode(f"{name}==").decode(), int(number, 16))
        if int(until, 16) <= time.time() or not (grant.person and grant.person.isprintable()):
            return None
    except ValueError:
        return None
    key = Store(settings.model_location).keys.find(grant.person)
    return grant if key and hmac.compare_digest(signature, _signature(key, claim)) else None


def _signature(key: bytes, claim: str) -> str:
    return hmac.digest(key, f"release {claim}".encode(), "sha256").hex()[:SIGNATURE_DIGITS]
