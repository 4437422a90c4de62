"""For each account, the strangers that it lately sent spam to, and whether it is stopped for that.

All are in one section of the site data, which only spam from a signed-in user ever changes.
The functions that take a store raise ModelError or TemporaryError.
"""

import json
import time
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.store.site_data import Sections, SiteStore

OUTGOING = "outgoing:"
"""The section's name."""
HOUR = 3600
TRUSTED_SECONDS = 24 * HOUR


class Tally(NamedTuple):
    strangers: Mapping[str, float] = {}
    """Hashes of their addresses, and when each last got spam."""
    passed: float = 0.0
    """When the account went past the limit, or 0. It stays until somebody unlocks it."""
    limit: int = 0
    stops: bool = False
    """False if there was only to be a warning."""
    notice_due: float = 0.0
    """From when the postmaster is to be mailed, or 0 if not, or no longer."""
    trusted_until: float = 0.0

    def at(self, now: float) -> "Tally":
        """Without what has expired. Other hosts' clocks may be ahead."""
        recent = {key: when for key, when in self.strangers.items() if abs(now - when) < HOUR}
        is_trusted = 0 < self.trusted_until - now < TRUSTED_SECONDS + HOUR
        return self._replace(strangers=recent, trusted_until=self.trusted_until * is_trusted)

    def counting(self, strangers: Collection[str], limit: int, stops: bool, now: float) -> "Tally":
        if self.trusted_until or (self.passed and self.stops >= stops):
            return self
        counted = {**self.strangers, **dict.fromkeys(strangers, now)}
        if len(counted) > limit:
            return Tally({}, now, limit, stops, notice_due=now)
        return self._replace(strangers=counted)

    def is_stopped(self, outgoing_limit: int) -> bool:
        return bool(self.stops and outgoing_limit)

    def advice(self, account: str, outgoing_limit: int) -> str:
        """The same words serve the log, the mail, `/health`, `doctor`, the report and the page."""
        # Scoring loads this module, and needs neither.
        from shlex import quote

        from spamnb.when import local_time

        when, many = local_time(self.passed), f"more than {self.limit:,} strangers in an hour"
        if self.is_stopped(outgoing_limit):
            what = f"{account} is stopped since {when}, as it tried to send spam to {many}."
        else:
            what = f"{account} sent spam to {many} on {when}, and is not stopped."
        name = f"-- {quote(account)}" if account.startswith("-") else quote(account)
        return f"{what} Change its password, then run `spamnb user unlock {name}`."


Tallies = dict[str, Tally]


def unpack_tallies(data: bytes = b"") -> Tallies:
    stored = json.loads(data) if data else {}
    return {account: Tally(*fields[: len(Tally._fields)]) for account, fields in stored.items()}


def pack_tallies(tallies: Tallies) -> bytes:
    kept = {account: tally for account, tally in tallies.items() if tally != Tally()}
    return json.dumps(kept).encode() if kept else b""


def read_tallies(store: SiteStore) -> Tallies:
    return unpack_tallies(store.read([OUTGOING]).get(OUTGOING, b""))


def past_the_limit(tallies: Tallies) -> Tallies:
    return {account: tally for account, tally in sorted(tallies.items()) if tally.passed}


def change_tally(
    store: SiteStore, account: str, change: Callable[[Tally, float], Tally]
) -> tuple[Tally, Tally]:
    """In one step for all hosts. `change` gets the time too. Returns the old and the new."""
    before = after = Tally()

    def edit(old: Sections) -> Sections:
        nonlocal before, after
        now, stored = time.time(), unpack_tallies(old.get(OUTGOING, b""))
        tallies = {name: tally.at(now) for name, tally in stored.items()}
        before = tallies.get(account, Tally())
        tallies[account] = after = change(before, now)
        return {OUTGOING: pack_tallies(tallies)}

    store.change([OUTGOING], edit)
    return before, after


def unlock(store: SiteStore, account: str, *, trust: bool = False) -> str:
    """Start its count anew, and say so. With `trust`, nothing is counted for a day.

    Raises InputError if there is nothing to unlock.
    """
    passed = past_the_limit(read_tallies(store))
    if not (account in passed or trust):
        others = f"; these are: {', '.join(passed)}" if passed else ", nor is any other account"
        raise InputError(f"{account} is not stopped{others}")
    change_tally(
        store, account, lambda _, now: Tally(trusted_until=trust * (now + TRUSTED_SECONDS))
    )
    if trust:
        return f"{account} can send, and its mail is not counted for the next 24 hours."
    return (
        f"{account} can send again."
        if passed[account].stops
        else f"The warning about {account} is cleared."
    )
