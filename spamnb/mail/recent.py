"""What was lately found out about messages, for when the next recipient's copy comes.

After the queue, and to system accounts, Postfix sends one message once for each recipient.
"""

import time
from collections.abc import Hashable
from typing import Generic, TypeVar

from spamnb.blake2 import blake2b
from spamnb.mail.addresses import domain_of
from spamnb.mail.envelope import Envelope

MOST_MESSAGES = 16
SECONDS = 30
# Hashing a larger one would hold up the other sessions.
LARGEST_MESSAGE = 16 << 20

Findings = TypeVar("Findings")


def key_of(message: bytes, envelope: Envelope, *more: Hashable) -> Hashable | None:
    """Every byte of the message, and all of the envelope that verifying and reading look at.

    None if no other copy is to be expected: a milter, which knows who is anonymous, sees only one.
    """
    if len(envelope.recipients) != 1 or envelope.anonymous or len(message) > LARGEST_MESSAGE:
        return None
    domain = domain_of(envelope.recipients[0].lower())
    return blake2b(message).digest(), envelope._replace(recipients=(domain,), expanded=()), more


class Recent(Generic[Findings]):
    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Findings, tuple[str, ...], float]] = {}

    def get(self, key: Hashable, recipients: tuple[str, ...]) -> Findings | None:
        """Nothing for a second try to the same person, since DNS may have failed on the first."""
        if not (kept := self._kept.get(key)):
            return None
        findings, first, until = kept
        return findings if recipients != first and time.monotonic() < until else None

    def put(self, key: Hashable, recipients: tuple[str, ...], findings: Findings) -> None:
        self._kept.pop(key, None)
        self._kept[key] = findings, recipients, time.monotonic() + SECONDS
        if len(self._kept) > MOST_MESSAGES:
            del self._kept[next(iter(self._kept))]
