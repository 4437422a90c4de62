"""Follows mailboxes as their owners move mail about.

It polls the folders' time stamps. Unlike inotify, that works on NFS, has no limit on the number
of folders, and misses nothing that happens while a folder is being made.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import filterfalse
from typing import NamedTuple, TypeVar

from spamnb.errors import TemporaryError
from spamnb.learning.learner import Changes, Learned, Learner, StaleError
from spamnb.mailboxes.base import Account, Folder, FolderEntry, ListingChange
from spamnb.mailboxes.imap.address import is_imap_url
from spamnb.mailboxes.messages import OnSkip, Skipped, Unlisted
from spamnb.settings import Settings
from spamnb.training.observer import Observer
from spamnb.training.trainer import Trainer

POLL_SECONDS = 0.5
# A server counts its clients' commands, and may shut out one that asks too often.
IMAP_POLL_SECONDS = 2.0
# What a server held back changes no status when it can be had again.
IMAP_RECHECK_SECONDS = 600.0
# While no known folder changes, the disk is searched for new ones only so often.
SEARCH_SECONDS = 10.0
RETRY_SECONDS = 1.0
LONGEST_WAIT_FOR_THE_MODEL = 2.0
LONGEST_WAIT_FOR_A_SERVER = 60.0
# A large site is polled less often, so that looking takes at most this share of a core.
_POLLING_SHARE = 0.05

Value = TypeVar("Value")


class BackOff:
    """Waits twice as long after each failure, and names each new cause once."""

    def __init__(self, observer: Observer, longest: float = LONGEST_WAIT_FOR_A_SERVER) -> None:
        self._observer, self._longest = observer, longest
        self._seconds, self._reported = RETRY_SECONDS, ""

    def wait(self, error: TemporaryError) -> None:
        if str(error) != self._reported:
            self._reported = str(error)
            self._observer.note(f"{error}; still trying")
        time.sleep(self._seconds)
        self._seconds = min(2 * self._seconds, self._longest)

    def retry(self, attempt: Callable[[], Value]) -> Value:
        while True:
            try:
                return attempt()
            except StaleError:
                raise
            except TemporaryError as error:
                self.wait(error)


class PatientLearner(Learner):
    """Waits for as long as the model is busy, full or out of reach. It makes one only once."""

    def __init__(self, settings: Settings, observer: Observer, *, create: bool) -> None:
        self._back_off = partial(BackOff, observer, LONGEST_WAIT_FOR_THE_MODEL)
        self._back_off().retry(partial(super().__init__, settings, create=create))

    def checkpoints(self, account: str) -> bytes:
        return self._back_off().retry(partial(super().checkpoints, account))

    def apply(self, changes: Changes) -> Learned:
        learned = self._back_off().retry(partial(super().apply, changes))
        self._create = False
        return learned


class _Look(NamedTuple):
    stamp: list[int]
    listing: str
    """In one string, which takes half the memory of a list."""
    is_whole: bool


class Follower:
    """Tells what has changed since it was made, and then since it was last asked."""

    def __init__(self, trainer: Trainer, report: OnSkip) -> None:
        self.pause = POLL_SECONDS
        self._trainer = trainer
        self._report = report
        self._looks: dict[str, _Look] = {}
        self._at_rest: list[Folder] = []
        """All the folders, if they lie on a disk and the last search found no change."""
        self._searched = self._rechecked = time.monotonic()
        self.changed_accounts()

    def changed_accounts(self) -> list[Account]:
        started = time.monotonic()
        knows_all = self._at_rest and started - self._searched < SEARCH_SECONDS
        if knows_all and not any(map(self.has_changed, self._at_rest)):
            return []
        accounts = self._trainer.accounts()
        folders = [each for account in accounts for each in account.folders]
        stamps = {each.location: each.stamp() for each in folders}
        has_server = any(map(is_imap_url, stamps))
        shortest = IMAP_POLL_SECONDS if has_server else POLL_SECONDS
        self.pause = max(shortest, (time.monotonic() - started) / _POLLING_SHARE)
        if started - self._rechecked >= IMAP_RECHECK_SECONDS:
            self._rechecked = started
            self._looks = {key: look for key, look in self._looks.items() if not is_imap_url(key)}
        looks, changed = {}, []
        for account in accounts:
            changes = {}
            for folder in account.folders:
                looks[folder.location], change = self._look(folder, stamps[folder.location])
                if change is not None:
                    changes[folder.location] = change
            if any(changes.get(folder.location) != ListingChange() for folder in account.folders):
                changed.append(account._replace(changes=changes))
        self._looks, self._searched = looks, started
        self._at_rest = [] if has_server or changed else folders
        return changed

    def has_changed(self, folder: Folder) -> bool:
        last = self._looks.get(folder.location)
        return last is None or last.stamp != folder.stamp()

    def _look(self, folder: Folder, stamp: list[int]) -> tuple[_Look, ListingChange | None]:
        """The change is None for a new folder, and where a listing has gaps."""
        last = self._looks.get(folder.location)
        if last and last.stamp == stamp:
            return last, ListingChange()
        skips: list[Skipped] = []
        lines = folder.listing(skips.append)
        for each in skips:
            self._report(each)
        look = _Look(stamp, "\0".join(lines), not any(isinstance(one, Unlisted) for one in skips))
        if not (last and last.is_whole and look.is_whole):
            return look, None
        if look.listing == last.listing:
            return look, ListingChange()
        before = set(last.listing.split("\0") if last.listing else ())
        new = list(filterfalse(before.__contains__, lines))
        before.difference_update(lines)
        gone = list(before)
        # Most flags, such as Flagged, teach nothing.
        same = _meaning(folder, new) == _meaning(folder, gone)
        return look, ListingChange() if same else ListingChange(new, gone)


def _meaning(folder: Folder, lines: list[str]) -> set[FolderEntry]:
    return {entry._replace(source="") for entry in folder.entries(lines)}


def follow(
    trainer: Trainer,
    follower: Follower | None,
    observer: Observer,
    work: Callable[[list[Account]], Iterator[Value]],
    wait: Callable[[Follower], None] = lambda follower: time.sleep(follower.pause),
) -> Iterator[Value]:
    """Work on the accounts that change, for ever. With no follower, start with all of them."""
    back_off = BackOff(observer)
    while True:
        try:
            if follower:
                yield from work(follower.changed_accounts())
            else:
                follower = Follower(trainer, observer.skipped)
                yield from work(trainer.accounts())
            back_off = BackOff(observer)
            wait(follower)
        except TemporaryError as error:
            # What the follower had found has not been dealt with.
            follower = None
            back_off.wait(error)
