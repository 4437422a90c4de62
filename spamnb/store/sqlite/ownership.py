"""Who may use the stored files. Even hashes tell whether a guessed word was in somebody's mail."""

import os
import stat
from contextlib import suppress
from typing import NamedTuple

from spamnb.settings import Settings


class Ownership(NamedTuple):
    """Who owns a new file, and who may use it. SQLite passes this on to its journal."""

    owner: int
    group: int
    mode: int

    @classmethod
    def of(cls, path: str) -> "Ownership":
        found = os.stat(path)
        return cls(found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode))

    @classmethod
    def within(cls, folder: str, original: str | None = None) -> "Ownership":
        """Like the folder, so that the relay's account can use what root made there.

        A copy is like its original instead, unless it goes into the folder of another account.
        """
        owner, group, mode = cls.of(folder).unpublished()
        mode |= 0o600
        if original is None:
            return cls(owner, group, mode)
        kept = cls.of(original).unpublished()
        return kept if owner in (0, kept.owner) else cls(owner, group, mode & (kept.mode | 0o660))

    def unpublished(self) -> "Ownership":
        """Nothing for others. The group keeps its rights if someone set it apart from them."""
        is_apart = self.mode & stat.S_ISGID or (self.mode >> 3) & ~self.mode & 0o006
        return self._replace(mode=self.mode & (0o660 if is_apart else 0o600))

    def private(self) -> "Ownership":
        """For the owner alone, or also a group that writes where nobody else may read."""
        return self._replace(mode=0o660 if self.mode & 0o066 == 0o060 else 0o600)

    def give(self, path: str) -> None:
        """As far as this account may. Another group does not inherit the rights of this one."""
        with suppress(PermissionError):
            os.chown(path, self.owner if os.geteuid() == 0 else -1, self.group)
        for_group = self.mode if os.stat(path).st_gid == self.group else self.mode << 3
        os.chmod(path, self.mode & 0o606 | for_group & 0o060)


def close_to_others(model: str) -> None:
    """Take back what a user's own model and site data give to everyone.

    Only in their data folder: anywhere else, the relay may be among those readers.
    """
    with suppress(OSError):
        if Ownership.of(model).mode & 0o004 and model == Settings().model_location:
            for path in (model, f"{model}.site"):
                found = Ownership.of(path)
                is_chosen = found.group != os.getegid()
                os.chmod(path, found.mode & 0o660 if is_chosen else found.unpublished().mode)
