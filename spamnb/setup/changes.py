"""Changes to the host's files, and the record by which they can be undone."""

import difflib
import json
import os
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.setup.system import read_text, write_text

RECORD = Path("/etc/spamnb/setup.json")


class File(NamedTuple):
    text: str
    mode: int = 0o644


def file_at(path: Path) -> File | None:
    text = read_text(path)
    return None if text is None else File(text, stat.S_IMODE(path.stat().st_mode))


def edited(texts: Mapping[Path, str]) -> dict[Path, File]:
    """New texts for files that are there, which keep their modes."""
    return {path: File(text, stat.S_IMODE(path.stat().st_mode)) for path, text in texts.items()}


class Change(NamedTuple):
    path: Path
    before: File | None
    after: File | None

    def diff(self) -> Iterator[str]:
        if self.before and self.after and self.before.mode != self.after.mode:
            yield f"chmod {self.after.mode:o} {self.path}"
        sides = (self.before, self.after)
        old, new = (side.text.splitlines() if side else [] for side in sides)
        old_name, new_name = (str(self.path) if side else os.devnull for side in sides)
        yield from difflib.unified_diff(old, new, old_name, new_name, lineterm="")


def changes_to(wanted: Mapping[Path, File | None]) -> list[Change]:
    """What is there but is no plain file, such as a masked unit, is left alone."""
    plain = (path for path in wanted if path.is_file() or not path.exists())
    every = (Change(path, file_at(path), wanted[path]) for path in plain)
    return [change for change in every if change.before != change.after]


def put(path: Path, file: File | None) -> None:
    """Replace a file in one step, keeping its owner and any link to it. None removes it."""
    if file is None:
        path.unlink(missing_ok=True)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".spamnb-")
    try:
        write_text(Path(name), file.text)
        with suppress(FileNotFoundError):
            os.chown(name, path.stat().st_uid, path.stat().st_gid)
        os.chmod(name, file.mode)
        os.fsync(descriptor)
        os.replace(name, path)
    finally:
        os.close(descriptor)
        Path(name).unlink(missing_ok=True)


@dataclass
class Record:
    """What setup has done to this host. It is written before the changes that it lists."""

    config: str
    trial: bool
    finished: bool = False
    changes: dict[Path, Change] = field(default_factory=dict)
    """`before` is the file as the site would have it without spamnb."""
    by_hand: dict[Path, Change] = field(default_factory=dict)
    """What was taken over. `before` is the file as made by hand, and `after` is without spamnb."""
    idle: list[str] = field(default_factory=list)
    """The units that were installed by hand, but not enabled."""

    @classmethod
    def load(cls) -> "Record | None":
        if (text := read_text(RECORD)) is None:
            return None
        try:
            saved = json.loads(text)
            changes, by_hand = (
                {
                    Path(path): Change(Path(path), before and File(*before), after and File(*after))
                    for path, before, after in listed
                }
                for listed in (saved.pop("changes"), saved.pop("by_hand", ()))
            )
            return cls(**saved, changes=changes, by_hand=by_hand)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(f"{RECORD} is damaged: restore it from a backup") from None

    def is_edited(self, path: Path) -> bool:
        """Whether the site has changed the text of a file since setup wrote it."""
        written = path in self.changes and self.changes[path].after
        return bool(written and read_text(path) not in (None, written.text))

    def save(self) -> None:
        saved = asdict(self) | {"changes": list(self.changes.values())}
        saved["by_hand"] = list(self.by_hand.values())
        if not self.by_hand:
            # A site that goes back to an earlier release needs the record in that one's form.
            del saved["by_hand"], saved["idle"]
        # Dovecot's file may hold passwords.
        put(RECORD, File(json.dumps(saved, default=str, indent=1), 0o600))
