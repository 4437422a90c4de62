"""The daemons: their systemd units, and the commands that start them where there is no systemd."""

import os
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from spamnb.setup.changes import File
from spamnb.setup.recipes import recipe, value_in
from spamnb.setup.system import (
    ACCOUNT,
    StepError,
    account,
    environment,
    has_systemd,
    processes,
    read_text,
)

FOLDER = Path("/etc/systemd/system")
FILTER, WATCH, WEB = (FOLDER / f"spamnb{name}.service" for name in ("", "-watch", "-web"))
MOVE = FOLDER / "spamnb-move.service"
DIGEST, DIGEST_TIMER = (FOLDER / f"spamnb-digest.{kind}" for kind in ("service", "timer"))
DAEMONS = (FILTER, MOVE, WATCH, WEB)
ALL = (*DAEMONS, DIGEST, DIGEST_TIMER)
CRON = Path("/etc/cron.d/spamnb-digest")
_AS_SERVICE = f"setpriv --reuid={ACCOUNT} --regid={ACCOUNT} --init-groups --reset-env"
_STOP_SECONDS = _START_SECONDS = 90
_SUPERVISOR_SECONDS = 2


def unit_files(
    paths: Mapping[str, object], watched: Sequence[str], trial: bool
) -> dict[Path, File]:
    """`paths` maps the usual places of the program and its config to this host's."""
    units = [FILTER] if trial else [FILTER, MOVE]
    if watched:
        units.append(WATCH)
    if all(map(find_spec, ("spamnb.web", "flask", "waitress"))):
        units.append(WEB)
    mailboxes = " ".join(f"--mailbox {_argument(root)}" for root in watched)
    substitutes = {**paths, "--mailbox /var/vmail": mailboxes}
    return {unit: File(recipe(f"systemd/{unit.name}", substitutes)) for unit in units}


def installed() -> list[Path]:
    return [unit for unit in ALL if unit.is_file()]


def _argument(text: str) -> str:
    """In a unit, % and $ are special even inside quotes."""
    return shlex.quote(text.replace("\\", "\\\\")).replace("%", "%%").replace("$", "$$")


def mailbox_options() -> str:
    """What the watcher learns from, as options for `train` in a shell."""
    _, option, rest = _command_in(read_text(WATCH) or "").partition("--mailbox ")
    return option + rest or "--mailbox FOLDER"


def _command_in(unit: str) -> str:
    return value_in(unit, "ExecStart").replace("%%", "%").replace("$$", "$")


def started_by_hand() -> list[int]:
    """The filter's main process, on a host without systemd."""
    service = None if has_systemd() else account()
    serving = {
        each.pid: each.parent
        for each in processes()
        if service and each.uid == service.pw_uid and "serve" in each.words
    }
    return [pid for pid, parent in serving.items() if parent not in serving]


def reload_command() -> str:
    """Empty if no filter runs that a command could reach."""
    if has_systemd():
        return f"systemctl try-reload-or-restart {FILTER.stem}" if FILTER.is_file() else ""
    return " && ".join(f"kill -HUP {pid}" for pid in started_by_hand())


def restart_command(config: Path) -> str:
    """A filter that was started by hand must first give up its ports."""
    start = start_command(FILTER) or f"spamnb serve --config {shlex.quote(str(config))} &"
    stops = (f"kill {pid} && tail -f --pid={pid} /dev/null; " for pid in started_by_hand())
    return "".join(stops) + start


def signal_filter(number: int) -> None:
    for pid in started_by_hand():
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def restart_filter(port: int | None = None) -> None:
    """One that was started by hand finishes its mail, and the new one writes to the same log."""
    if not (old := started_by_hand()):
        return
    try:
        log = os.open(f"/proc/{old[0]}/fd/2", os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK)
    except OSError:
        log = os.open(os.devnull, os.O_WRONLY)
    words = next(each.words[:-1] for each in processes() if each.pid == old[0])
    command = start_command(FILTER) or f"{_AS_SERVICE} {shlex.join(words)} &"
    with open(log, "wb") as output:
        signal_filter(signal.SIGTERM)
        if not soon(lambda: set(old).isdisjoint(started_by_hand()), _STOP_SECONDS):
            raise StepError(f"`spamnb serve` did not stop within {_STOP_SECONDS} s")
        # Another supervisor than systemd starts it again by itself.
        if not soon(started_by_hand, _SUPERVISOR_SECONDS):
            subprocess.run(
                ["setsid", "sh", "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment(),
                cwd="/",
            )
    if port and not soon(lambda: is_open(port), _START_SECONDS):
        raise StepError(f"`spamnb serve` did not open port {port} within {_START_SECONDS} s")


def is_open(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def soon(holds: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (held := holds()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return bool(held)


def start_command(unit: Path) -> str | None:
    """None if the unit is not installed."""
    if unit not in installed():
        return None
    text = read_text(unit) or ""
    if has_systemd():
        return f"systemctl restart {unit.stem}"
    words = [_AS_SERVICE]
    if not value_in(text, "User"):
        kept = value_in(text, "CapabilityBoundingSet").lower().replace("cap_", "+").split()
        words = [f"setpriv --no-new-privs --reset-env --bounding-set=-all,{','.join(kept)}"]
    if capability := value_in(text, "AmbientCapabilities").lower().removeprefix("cap_"):
        words.append(f"--inh-caps=+{capability} --ambient-caps=+{capability}")
    words.append(_command_in(text))
    return f"{' '.join(words)} &"
