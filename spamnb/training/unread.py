"""Mail that cannot be listed or read just now. It does not count as deleted, and stays taught."""

import os
from collections.abc import Mapping

from spamnb.mailboxes.base import FolderEntry
from spamnb.mailboxes.messages import Skipped, Unfetched, Unlisted, Unreadable, Windowed
from spamnb.mailboxes.roles import Role
from spamnb.training.checkpoints import Checkpoint, FolderState, entry_key, key_of, keys_of_entry

# Missing mail waits for at most so many of the unread messages, which keeps the checkpoint small.
MOST_AWAITED = 20


class Unread:
    """Of one account in one run. `earlier` is what the last run noted of its folders."""

    def __init__(self, checkpoint: Checkpoint, earlier: Mapping[str, FolderState]) -> None:
        self._checkpoint, self._earlier = checkpoint, earlier
        self._keys: dict[str, bool] = {}
        """Of what could not be read, with whether mail may have moved there since the last run."""
        self._keys_before = set(checkpoint.unread)
        self._unlisted: dict[str, tuple[Role, Unlisted]] = {}
        self._roles: dict[str, Role] = {}
        """Of the folders that were not read whole."""

    @property
    def may_come(self) -> bool:
        """Whether something could not be read, which the next run may well get."""
        return any(self._keys.values())

    def note(self, location: str, role: Role, skipped: Skipped) -> None:
        if not isinstance(skipped, Unlisted | Unfetched):
            if not isinstance(skipped, Unreadable):
                return
            skipped = (Unlisted if skipped.source == location else Unfetched)(*skipped)
        self._roles[location] = role
        if isinstance(skipped, Unlisted):
            self._unlisted[location] = role, skipped
        if not isinstance(skipped, Windowed):
            self._checkpoint.folders[location].stamp = []
            if role.label:
                key = key_of(os.fsencode(skipped.source))
                # What fails on every run must not keep all later deletions from counting.
                was_read = isinstance(skipped, Unlisted) and bool(self._earlier[location].taught)
                self._keys[key] = was_read or key not in self._keys_before

    def keep_missing(self) -> None:
        """Mail stays noted where it was, as long as it may be among what could not be read."""
        checkpoint, missing = self._checkpoint, {}
        self._keep_unlisted()
        fresh = {key for key, is_fresh in self._keys.items() if is_fresh}
        found = self._found() if self._keys else set()
        for location, earlier in self._earlier.items() if self._keys else ():
            state = checkpoint.folders[location]
            for key in earlier.taught.keys() - state.taught.keys():
                place = earlier.taught[key]
                awaited = fresh | (self._keys.keys() & checkpoint.missing.get(place, ()))
                if place and awaited and place[1:] not in found:
                    state.taught[key], state.stamp = place, []
                    missing[place] = sorted(awaited)[:MOST_AWAITED]
        checkpoint.unread, checkpoint.missing = sorted(self._keys), dict(sorted(missing.items()))

    def carry_over(self, before: Mapping[str, FolderState]) -> set[bytes]:
        """The fingerprints of taught mail that a rebuild may have missed. It stays noted."""
        found, carried = self._found(), set()
        for location, role in self._roles.items():
            state = self._checkpoint.folders[location]
            met = {*state.taught, *state.unseen}
            for key, place in before.get(location, FolderState()).taught.items():
                # A folder may have been declared to be for junk since.
                fits = role.label and place.startswith(role.label[0])
                if fits and place[1:] not in found and met.isdisjoint(keys_of_entry(key)):
                    state.taught[key] = place
                    carried.add(bytes.fromhex(place[1:]))
        return carried

    def _found(self) -> set[str]:
        states = self._checkpoint.folders.values()
        return {place[1:] for state in states for place in state.taught.values()}

    def _keep_unlisted(self) -> None:
        for location, (role, skipped) in self._unlisted.items():
            state, earlier = self._checkpoint.folders[location], self._earlier[location]
            absent = skipped.absent if isinstance(skipped, Windowed) else ()
            gone = {entry_key(role, FolderEntry("", name)) for name in absent}
            state.taught = {
                key: place
                for key, place in earlier.taught.items()
                if keys_of_entry(key)[0] not in gone
            } | state.taught
            state.unseen |= {key for key in earlier.unseen if keys_of_entry(key)[0] not in gone}
