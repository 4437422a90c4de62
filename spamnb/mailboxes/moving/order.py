"""Finds one message by its fingerprint, and moves it. Nothing is deleted or marked as read.

A mailbox raises TemporaryError if it fails, and NoMailboxError if its person has none.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol, get_args

from spamnb.errors import InputError, TemporaryError
from spamnb.history.moves import MOVED, THERE, Place, other
from spamnb.mail.fields import read_head
from spamnb.mail.fingerprint import fingerprint
from spamnb.settings import Settings

FOUND = "found"
MOST_READ = 50
# Mail is nearly always delivered this soon after its verdict.
DELIVERY_SECONDS = 120
# A search for any other Message-ID could miss it, or be taken for something else.
_PLAIN_ID = re.compile(r"[\w.@$%+=/!#~-]{1,320}", re.ASCII)


class NoMailboxError(InputError):
    pass


class Order(NamedTuple):
    person: str
    fingerprint: str
    message_id: str
    arrived: float
    """It and the Message-ID only say where to look first. Anyone can copy a Message-ID."""
    to: Place
    unread_only: bool
    look_only: bool

    def is_sound(self) -> bool:
        return (
            all(map(isinstance, self, (str, str, str, float, str, bool, bool)))
            and bool(re.fullmatch("[0-9a-f]{32}", self.fingerprint))
            and math.isfinite(self.arrived)
            and self.to in get_args(Place)
        )


class Copy(NamedTuple):
    folder: str
    uid: int
    arrived: float
    size: int
    seen: bool


class Mailbox(Protocol):
    """One person's inbox and junk folders."""

    def copies(self, place: Place, message_id: str) -> list[Copy]:
        """Those with this Message-ID or, with none, all. What is marked as deleted is left out."""

    def read(self, copy: Copy) -> bytes:
        """Empty if it has gone."""

    def move(self, copy: Copy, to: Place, unread_only: bool) -> None: ...


def carry_out(order: Order, mailbox: Mailbox, settings: Settings) -> str:
    """MOVED, THERE, a key of OBSTACLES or, if it was only to look, FOUND."""

    def find(place: Place) -> list[Copy]:
        return _find(order, place, mailbox, settings)

    if not (copies := find(other(order.to))):
        return THERE if find(order.to) else "missing"
    if order.unread_only and any(copy.seen for copy in copies):
        return "handled"
    if order.look_only:
        return FOUND
    for copy in copies:
        mailbox.move(copy, order.to, order.unread_only)
    if find(order.to):
        return MOVED
    raise TemporaryError("it changed while it was being moved")


def _find(order: Order, place: Place, mailbox: Mailbox, settings: Settings) -> list[Copy]:
    def distance(copy: Copy) -> float:
        return abs(copy.arrived - order.arrived)

    def matching(copies: Sequence[Copy]) -> list[Copy]:
        found: list[Copy] = []
        # The headers that delivery adds, and its line ends, can have made it larger.
        small = (copy for copy in copies if copy.size <= 2 * settings.max_size)
        for copy in sorted(small, key=distance)[:MOST_READ]:
            if found and distance(copy) > distance(found[0]) + DELIVERY_SECONDS:
                break
            data = mailbox.read(copy)
            if fingerprint(data, read_head(data), settings.subject_tag).hex() == order.fingerprint:
                found.append(copy)
        return found

    if _PLAIN_ID.fullmatch(order.message_id):
        return matching(mailbox.copies(place, order.message_id))
    return matching(mailbox.copies(place, ""))
