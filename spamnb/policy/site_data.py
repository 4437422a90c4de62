"""The site data as a judge sees it: the names of its sections, and a copy that follows the store.

`SiteData` never raises. When the store cannot be read, the last good copy serves: see `problem`.
"""

import json
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from spamnb.blake2 import blake2b
from spamnb.errors import ModelError
from spamnb.policy.directory import Directory, Usage
from spamnb.policy.hashed_names import HashedNames
from spamnb.policy.own_mail import MARK_KEY
from spamnb.policy.result import Verdict
from spamnb.policy.rules import Rules
from spamnb.policy.tallies import OUTGOING, Tallies, unpack_tallies
from spamnb.store.kind import LastGood
from spamnb.store.site_data import Revision, Sections, SiteStore

# The step in which scores are printed.
TENTH = 0.1


class Thresholds(NamedTuple):
    spam_score: float
    unsure_score: float

    def verdict_of(self, score: float) -> Verdict:
        if score >= self.spam_score:
            return Verdict.SPAM
        return Verdict.UNSURE if score >= self.unsure_score else Verdict.HAM

    def score_standing_for(self, verdict: Verdict) -> float:
        """A score that agrees with a verdict that the points did not give, for Sieve rules."""
        spam, unsure = self.spam_score, self.unsure_score
        if verdict is Verdict.SPAM:
            return spam
        return min(unsure, spam - TENTH) if verdict is Verdict.UNSURE else min(0.0, unsure - TENTH)


class OwnThresholds(NamedTuple):
    """None follows the site."""

    spam_score: float | None = None
    unsure_score: float | None = None

    @classmethod
    def unpack(cls, data: bytes = b"") -> "OwnThresholds":
        return cls(*json.loads(data)) if data else cls()

    def pack(self) -> bytes:
        return b"" if self == (None, None) else json.dumps(self).encode()

    def over(self, site: Thresholds) -> Thresholds:
        spam = site.spam_score if self.spam_score is None else self.spam_score
        unsure = site.unsure_score if self.unsure_score is None else self.unsure_score
        return Thresholds(spam, min(unsure, spam))


class Choices(NamedTuple):
    """What is to happen to one person's spam."""

    tag_only: bool | None = None
    """It stays in their inbox, marked. None until somebody has chosen."""
    digest: str | None = None
    """One of `DIGESTS`, or None until somebody has chosen."""

    @classmethod
    def unpack(cls, data: bytes = b"") -> "Choices":
        return cls(*json.loads(data)[: len(cls._fields)]) if data else cls()

    def pack(self) -> bytes:
        return b"" if self == Choices() else json.dumps(self).encode()


DIGESTS = "daily", "weekly", "off"
USUAL_DIGEST = "daily"

# A section's name is one of these, and then whose it is.
RULES, THRESHOLDS, CHOICES, SENT = "rules:", "thresholds:", "choices:", "sent:"
DIRECTORY = "directory:"
SITE = ""
"""In place of a user."""
SECONDS_BETWEEN_TRIES = 5

_READERS: dict[str, Callable[[bytes], Any]] = {
    RULES: Rules,
    THRESHOLDS: OwnThresholds.unpack,
    CHOICES: Choices.unpack,
    SENT: HashedNames,
    DIRECTORY: Directory,
    OUTGOING: unpack_tallies,
    MARK_KEY: bytes,
}
_NOBODY = Directory()


def sent_section(user: str) -> str:
    """Hashed, so that nobody's address is stored merely because they sent mail."""
    return SENT + blake2b(user.encode(errors="replace"), digest_size=12).hexdigest()


def sections_of(user: str) -> tuple[str, ...]:
    return RULES + user, THRESHOLDS + user, CHOICES + user, sent_section(user)


def spellings(user: str, domains: Sequence[str]) -> tuple[str, ...]:
    """The names under which a person's data may be stored: a bare one predates `domain`."""
    local, _, domain = user.rpartition("@")
    if local and domains and domain == domains[0]:
        return user, local
    return (user,) if user else ()


def change_directory(change: Callable[[Directory], object], store: SiteStore) -> None:
    """Raises SpamnbError. `change` may be called again."""

    def edit(old: Sections) -> Sections:
        directory = Directory(old.get(DIRECTORY, b""))
        change(directory)
        return {DIRECTORY: bytes(directory)}

    store.change([DIRECTORY], edit)


def learn_addresses(uses: Collection[Usage], store: SiteStore) -> None:
    if uses:
        change_directory(lambda directory: directory.learn(uses), store)


class Profile(NamedTuple):
    """What the site data has for one recipient. None is for what it lacks."""

    site_rules: Rules | None = None
    rules: Rules | None = None
    thresholds: OwnThresholds | None = None
    sent: HashedNames | None = None
    choices: Choices | None = None
    alias_rules: Rules | None = None
    """Those that were made for the alias through which the message came."""


class SiteData(LastGood):
    """Reads the sections that are asked for, until `refresh` has read them all."""

    def __init__(self, store: SiteStore) -> None:
        super().__init__()
        self.store = store
        self._sections: dict[str, Any] = {}
        self._revision: Revision | None = None
        self._on_demand = True
        self._next_try = 0.0

    @property
    def known(self) -> bool:
        """False while there may be rules that were never read."""
        return self._revision is not None or not self.problem

    def directory(self) -> Directory:
        if self._on_demand:
            self._fetch((DIRECTORY, RULES))
        return self._sections.get(DIRECTORY) or _NOBODY

    def mark_key(self) -> bytes | None:
        if self._on_demand:
            self._fetch((MARK_KEY,))
        return self._sections.get(MARK_KEY)

    def tallies(self) -> Tallies:
        """As `refresh` last read them."""
        return self._sections.get(OUTGOING) or {}

    def is_set_up(self, user: str) -> bool:
        return any(each is not None for each in self.profile(user)[1:])

    def profile(self, user: str) -> Profile:
        if self._on_demand:
            # No store could be asked for a name that is not text.
            self._fetch((RULES, *sections_of(user)) if user and user.isprintable() else (RULES,))
        section = self._sections.get
        if not (user and self._sections):
            return Profile(section(RULES))
        return Profile(
            section(RULES),
            section(RULES + user),
            section(THRESHOLDS + user),
            section(sent_section(user)),
            section(CHOICES + user),
        )

    def refresh(self) -> bool:
        """Take up what has changed, and say whether there was anything."""
        before, self._on_demand = self._revision or Revision(), False
        return self.attempt(self._follow) and self._revision != before

    def _follow(self) -> None:
        since = self._revision or Revision()
        revision, sections, remaining = self.store.news(since)
        if since.epoch and not revision.epoch:
            raise ModelError(f"the site data {self.store.location} is gone")
        # The next scan of a Sent folder makes lost site data anew, with correspondents alone.
        anew = since.epoch and revision.epoch != since.epoch
        if anew and _set_up(self._sections) and not _set_up(sections):
            raise ModelError(
                f"the site data {self.store.location} was lost, and the new one has no rules "
                "or thresholds: restore a backup, set them again, or restart to do without"
            )
        # Either is one step, so another thread never sees half of a change.
        if remaining is None and self._revision:
            self._sections.update(_unpacked(sections))
        else:
            known = self._sections
            kept = {name: known[name] for name in remaining or () if name in known}
            self._sections = kept | _unpacked(sections)
        self._revision = revision

    def _fetch(self, wanted: Collection[str]) -> None:
        names = [name for name in wanted if name not in self._sections]

        def read() -> None:
            self._sections |= dict.fromkeys(names) | _unpacked(self.store.read(names))

        if names and time.monotonic() >= self._next_try and not self.attempt(read):
            self._next_try = time.monotonic() + SECONDS_BETWEEN_TRIES


def _set_up(sections: dict[str, Any]) -> bool:
    """Whether they hold something that a person chose, which no training brings back."""
    chosen = RULES, THRESHOLDS, CHOICES
    return any(section and name.startswith(chosen) for name, section in sections.items())


def _unpacked(sections: dict[str, bytes]) -> dict[str, Any]:
    """It uses up `sections`, so that the memory of each serves the next."""
    readers = [(name, _READERS.get(name[: name.find(":") + 1])) for name in sections]
    return {name: read(sections.pop(name)) for name, read in readers if read}
