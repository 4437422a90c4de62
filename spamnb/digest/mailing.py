"""Sends each person's digest once, however many runs and hosts are at it.

A run claims the person, sends, and only then notes what it has told. So a crash skips nothing: at
worst, one just after the mail server took a digest repeats its rows in the next.
"""

import time
from collections.abc import Iterator
from email.message import EmailMessage
from typing import NamedTuple

from spamnb.digest.junked import Junked, People, survey
from spamnb.digest.letter import write
from spamnb.errors import InputError, SpamnbError, TemporaryError
from spamnb.history.digests import Digests, Told
from spamnb.policy.rules import normal_user
from spamnb.policy.site_data import USUAL_DIGEST, Choices
from spamnb.sending import send
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.users import all_choices

FIRST_SECONDS = 7 * DAY
"""How far back a person's first digest goes."""
# Short of seven days, or a timer that is a moment early would make it eight.
WEEK = 6.5 * DAY
# Longer than a sending can take. The claim of a run that was killed lapses then.
CLAIM_SECONDS = 600


class Outcome(NamedTuple):
    person: str
    messages: int = 0
    """How many it tells of."""
    mail: EmailMessage | None = None
    error: SpamnbError | None = None


class Mailing:
    """One run, for everybody who is due or else for `user` at once. Raises SpamnbError."""

    def __init__(self, settings: Settings, user: str | None = None) -> None:
        if not settings.history_days:
            raise InputError("a digest is made from the history, which is off: set history_days")
        self._settings, self._digests = settings, Digests(settings)
        self._choices = all_choices(settings)
        self._user = None if user is None else normal_user(user, settings.domain)
        service, self._told = self._digests.read()
        if service.in_trial:
            raise InputError(
                "a trial junks nothing, so there is no digest: spamnb setup --no-trial"
            )
        people = People(settings, self._choices)
        # A moment that has yet to come was noted by a wrong clock.
        since = service.trial_ended if service.trial_ended <= time.time() else 0.0
        self._new, self._remembered = survey(settings, people, self._told, since)
        if name := self._user:
            if self._how_often(name) == "off":
                raise InputError(f"{name} has chosen no digest; `spamnb user set` changes that")
            if not (name in self._new or name in self._told or people.has_mailbox(name)):
                raise InputError(
                    f"{name} is not known to have a mailbox here; "
                    f"if they do, run: spamnb user set {name} --digest daily"
                )

    def rehearse(self) -> Iterator[Outcome]:
        for name in self._people():
            if junked := self._due(name, self._told.get(name) or self._first_record(name)):
                yield Outcome(name, len(junked), self._write(name, junked, signed=False))

    def send(self) -> Iterator[Outcome]:
        """One person's failure is their outcome, and stops nobody else's digest."""
        for name in self._people():
            try:
                if count := self._send_to(name):
                    yield Outcome(name, count)
            except SpamnbError as error:
                yield Outcome(name, error=error)
        if not self._user:
            self._digests.note_run()

    def _people(self) -> list[str]:
        names = (name for name in self._new if self._user in (None, name))
        return sorted(name for name in names if self._how_often(name) != "off")

    def _how_often(self, name: str) -> str:
        return self._choices.get(name, Choices()).digest or USUAL_DIGEST

    def _first_record(self, name: str) -> Told:
        # Counted from their newest mail, so that a clock which is ahead cannot write all of it off.
        times = {one.key: one.entry.time for one in self._new[name]}
        start = min(time.time(), max(times.values())) - FIRST_SECONDS
        return Told(frozenset(key for key, at in times.items() if at < start))

    def _due(self, name: str, told: Told) -> list[Junked]:
        is_weekly = self._how_often(name) == "weekly" and not self._user
        if is_weekly and -DAY < time.time() - told.sent < WEEK:
            return []
        return [one for one in self._new[name] if one.key not in told.messages]

    def _write(self, name: str, junked: list[Junked], *, signed: bool) -> EmailMessage:
        return write(name, junked, self._how_often(name), self._settings, signed=signed)

    def _send_to(self, name: str) -> int:
        now, junked = time.time(), list[Junked]()

        def claim(old: Told | None) -> Told | None:
            told = old or self._first_record(name)
            junked[:] = self._due(name, told)
            if junked and abs(now - told.claimed) < CLAIM_SECONDS:
                raise TemporaryError("another run is sending it, or was killed within ten minutes")
            return told._replace(claimed=now) if junked else told

        self._digests.change(name, claim)
        if not junked:
            return 0
        try:
            send(self._write(name, junked, signed=True), name, self._settings)
        except BaseException as error:
            fault = str(error) if isinstance(error, SpamnbError) else "the run was cut short"
            self._digests.change(name, lambda old: old and old._replace(claimed=0.0, fault=fault))
            raise
        # Only what was there before the survey can be known to have left the history.
        gone = self._told.get(name, Told()).messages - self._remembered.get(name, set())
        listed = {one.key for one in junked}
        # Whoever was erased meanwhile stays so.
        self._digests.change(name, lambda old: old and Told(old.messages - gone | listed, now))
        return len(junked)
