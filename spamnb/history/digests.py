"""Which junked mail each person has been told of. It lies beside the moves, and is as private.

A record names messages and not a point in time, so a late entry or a wrong clock hides nothing.
Methods raise SpamnbError.
"""

import json
import time
from collections.abc import Callable
from typing import NamedTuple

from spamnb.errors import ModelError
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.site_data import Sections

# A section's name is this and a person, or this alone for the site.
DIGEST = "digest:"


class Told(NamedTuple):
    """One person's record."""

    messages: frozenset[str] = frozenset()
    """Short hashes of those that need no further mention."""
    sent: float = 0.0
    """When their last digest went."""
    claimed: float = 0.0
    """When a run began to send them one, until that is over."""
    fault: str = ""
    """Why the last one could not be sent."""


class Service(NamedTuple):
    """The site's record."""

    in_trial: bool = False
    trial_ended: float = 0.0
    """What was called spam before then was not junked."""
    ran: float = 0.0


class Digests:
    def __init__(self, settings: Settings) -> None:
        self._store = Store(settings.model_location).moves

    def read(self) -> tuple[Service, dict[str, Told]]:
        sections = self._store.dump()
        people = (name.removeprefix(DIGEST) for name in sections if name.startswith(DIGEST))
        told = {name: _told(sections[DIGEST + name]) for name in people if name}
        return _service(sections), told

    def has(self, person: str) -> bool:
        return bool(self._store.read([DIGEST + person]))

    def change(self, person: str, edit: Callable[[Told | None], Told | None]) -> None:
        """None stands for no record. `edit` may be called again."""
        section = DIGEST + person

        def edited(old: Sections) -> Sections:
            new = edit(_told(old[section]) if section in old else None)
            return {section: json.dumps([sorted(new[0]), *new[1:]]).encode() if new else b""}

        self._store.change([section], edited)

    def erase(self, person: str) -> None:
        if self.has(person):
            self._store.change([DIGEST + person], lambda _: {DIGEST + person: b""})
            self._store.scrub()

    def note_run(self) -> None:
        self._change_service(lambda old: old._replace(ran=time.time()))

    def note_trial(self, in_trial: bool) -> None:
        def edit(old: Service) -> Service:
            ended = time.time() if old.in_trial and not in_trial else old.trial_ended
            return old._replace(in_trial=in_trial, trial_ended=ended)

        self._change_service(edit)

    def _change_service(self, edit: Callable[[Service], Service]) -> None:
        def edited(old: Sections) -> Sections:
            new = edit(_service(old))
            return {DIGEST: b"" if new == Service() else json.dumps(new).encode()}

        self._store.change([DIGEST], edited)


def _service(sections: Sections) -> Service:
    return Service(*json.loads(sections.get(DIGEST, b"[]")))


def _told(data: bytes) -> Told:
    try:
        messages, *rest = json.loads(data)
        return Told(frozenset(messages), *rest)
    except (ValueError, TypeError):
        raise ModelError("the list of moves is damaged: a digest's record is unreadable") from None
