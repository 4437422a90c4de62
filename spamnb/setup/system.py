"""The host's programs, accounts and processes."""

import glob
import os
import pwd
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from spamnb.errors import SpamnbError

ACCOUNT = "spamnb"
STATE = Path("/var/lib/spamnb")
COMMAND_SECONDS = 120
_ADMIN_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

Command = Sequence[str | Path]


class StepError(SpamnbError):
    """One of the host's programs failed."""


class UnsureError(SpamnbError):
    """The host is not of a kind that setup can change safely."""

    def __init__(self, cause: str, recipe: str) -> None:
        super().__init__(f'{cause}. Nothing was changed: see "{recipe}" in docs/recipes.md')


class OwnWayError(SpamnbError):
    """Something that the postmaster has made stands in setup's way. `step` clears it away."""

    def __init__(self, cause: str, step: str) -> None:
        self.step = step
        super().__init__(
            f"{cause}. Nothing was changed, and you can go on by docs/recipes.md. "
            f"If setup is to take over, first run: {step}"
        )


def environment() -> dict[str, str]:
    """Without the caller's own spamnb settings, which the daemons will not have."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SPAMNB_")}
    return kept | {"PATH": f"{os.environ.get('PATH') or _ADMIN_PATH}:{_ADMIN_PATH}"}


def is_installed(program: str) -> bool:
    return bool(shutil.which(program, path=environment()["PATH"]))


def run(*command: str | Path, check: bool = True, stdin: str = "", **options: Any) -> str:
    """What a command printed. Raises StepError, with the command's own words, if it fails."""
    name = " ".join(os.path.basename(word) for word in command[:2]).removesuffix(" -c")
    try:
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            env=environment(),
            cwd="/",
            timeout=COMMAND_SECONDS,
            **options,
        )
    except OSError as error:
        raise StepError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise StepError(f"`{name}` did not end within {COMMAND_SECONDS} s") from None
    if check and done.returncode:
        words = (done.stderr.strip() or done.stdout.strip()).splitlines()[-3:]
        raise StepError(f"`{name}` failed: {' '.join(words) or f'exit code {done.returncode}'}")
    return str(done.stdout)


def succeeds(*command: str | Path, **options: Any) -> bool:
    try:
        run(*command, **options)
    except StepError:
        return False
    return True


def account(name: str = ACCOUNT) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        return None


def as_stranger(*groups: int) -> dict[str, Any]:
    """Options for `run`: an account with no rights but those of these groups."""
    nobody = account("nobody")
    uid, gid = (nobody.pw_uid, nobody.pw_gid) if nobody else (65534, 65534)
    return {"user": uid, "group": gid, "extra_groups": groups}


def shared_files(model: Path) -> list[Path]:
    """The model and what lies beside it, but for the review page's keys, which only it needs."""
    every = sorted(model.parent.glob(f"{glob.escape(model.name)}*"))
    own = (path for path in every if not path.name.startswith(f"{model.name}.keys"))
    # Whoever is in the group could put a link there, to have root change another file.
    return [path for path in own if not path.is_symlink()]


def service_can(test: str, path: Path) -> bool:
    """Whether `test` holds for the service and for its group. True where that cannot be tried."""
    if os.geteuid() != 0 or not (service := account()):
        return True
    as_service = {"user": service.pw_uid, "group": service.pw_gid, "extra_groups": ()}
    return all(
        succeeds("test", test, path, **who) for who in (as_service, as_stranger(service.pw_gid))
    )


def has_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")


class Process(NamedTuple):
    pid: int
    parent: int
    uid: int
    words: list[str]


def processes() -> Iterator[Process]:
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            status = (folder / "status").read_text(errors="replace")
            parent, uid = map(int, re.findall(r"(?m)^(?:PPid|Uid):\s+(\d+)", status))
            line = (folder / "cmdline").read_text(errors="replace")
            yield Process(int(folder.name), parent, uid, line.split("\0"))


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def read_text(path: Path) -> str | None:
    """A file's bytes as text that is written back unchanged, or None if there is no file."""
    try:
        return path.read_bytes().decode(errors="surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return None


def write_text(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="surrogateescape"))
