"""The digest on a host: its timer or cron line, the history that it needs, and doctor's check."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from spamnb.errors import ModelError, SpamnbError, TemporaryError
from spamnb.history.digests import Digests
from spamnb.settings import SYSTEM_CONFIG, USUAL_HISTORY_DAYS, Settings, load_settings
from spamnb.setup import system, units
from spamnb.setup.changes import File
from spamnb.setup.dovecot import Values
from spamnb.setup.probes import Finding, named, ok, warning
from spamnb.setup.recipes import recipe
from spamnb.setup.sieve import junk_folder
from spamnb.setup.units import CRON
from spamnb.store.clock import DAY
from spamnb.users import all_choices
from spamnb.when import local_time

CHECK = "digest"
# A weekly digest and the weekly report need more than a week. The setting takes four digits.
LEAST_DAYS, MOST_DAYS = 8, 9999
LONGEST_PAUSE = 2 * DAY

_START_CRON = "apt-get install cron && service cron start"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}


def files(paths: Mapping[str, object]) -> dict[Path, File]:
    """`paths` maps the usual places of the program and its config to this host's."""
    names = {unit: f"systemd/{unit.name}" for unit in (units.DIGEST, units.DIGEST_TIMER)}
    names |= {} if system.has_systemd() else {CRON: f"cron/{CRON.name}"}
    return {path: File(recipe(name, paths)) for path, name in names.items()}


def junk_days(values: Values) -> int:
    """How long Dovecot keeps what is in Junk, as a value for `history_days`."""
    namespace, _, name = junk_folder(values)
    # Dovecot 2.4 takes both names, and in a wider section too.
    places = (namespace, f"mailbox {name}"), (f"mailbox {name}",), (namespace,), ()
    keys = ((*place, key) for place in places for key in ("autoexpunge", "mailbox_autoexpunge"))
    found = re.match(
        r"([1-9]\d*) *([smhdw])", next(filter(None, map(values.get, keys)), "").lower()
    )
    if not found:
        return USUAL_HISTORY_DAYS
    return min(max(math.ceil(int(found[1]) * _SECONDS[found[2]] / DAY), LEAST_DAYS), MOST_DAYS)


def prepare(settings: Settings, trial: bool) -> None:
    """Tell the digest what only setup knows. `doctor` reports a store that cannot be used."""
    with suppress(ModelError, TemporaryError):
        Digests(settings).note_trial(trial)


def end_trial(config: Path) -> None:
    """When setup is undone, since whatever is then set up by hand is no trial."""
    with suppress(SpamnbError):
        Digests(load_settings({}, config)).note_trial(False)


def notes() -> Iterator[str]:
    if not (system.has_systemd() or any(map(system.is_installed, ("cron", "crond")))):
        yield f"Without systemd, the digest needs cron to read {CRON}:\n{_START_CRON}"


def examine(settings: Settings, set_up: bool) -> Iterator[Finding]:
    """`set_up` says that `setup` looks after this host, and not as a trial."""
    schedule = units.DIGEST_TIMER if system.has_systemd() else CRON
    if not schedule.exists():
        if set_up:
            yield warning(CHECK, "nobody is told what is in their Junk", "spamnb setup")
    elif not schedule.is_file():
        yield ok(CHECK, f"nobody gets one, since you have masked {schedule.name}")
    elif not settings.history_days:
        yield warning(CHECK, "none can be made without a history: set history_days")
    elif not settings.mail_server:
        mend = f'editor {SYSTEM_CONFIG}  # set mail_server to your own, such as "127.0.0.1:25"'
        yield warning(CHECK, "none can be sent without mail_server", mend)
    elif system.has_systemd() and not _is_on(schedule.name):
        yield warning(CHECK, f"{schedule.name} is off", f"systemctl enable --now {schedule.name}")
    else:
        # Other checks report a store that cannot be read.
        with suppress(ModelError, TemporaryError):
            yield _last_run(settings, schedule)


def _is_on(timer: str) -> bool:
    return all(system.succeeds("systemctl", ask, timer) for ask in ("is-active", "is-enabled"))


def _last_run(settings: Settings, schedule: Path) -> Finding:
    service, told = Digests(settings).read()
    if service.in_trial:
        return warning(CHECK, "it still takes this site for a trial", "spamnb setup")
    off = {name for name, each in all_choices(settings).items() if each.digest == "off"}
    if failed := sorted(name for name, each in told.items() if each.fault and name not in off):
        detail = f"the last was not sent to {named(failed)}: {told[failed[0]].fault}"
        return warning(CHECK, detail, "spamnb digest  # for one who has left: spamnb user erase")
    last = f"last ran at {local_time(service.ran)}" if service.ran else "has not run yet"
    if time.time() - max(service.ran, schedule.stat().st_mtime) > LONGEST_PAUSE:
        by_cron = f"spamnb digest  # and for each morning: {_START_CRON}"
        mend = f"systemctl start {units.DIGEST.name}" if system.has_systemd() else by_cron
        return warning(CHECK, f"it is due each morning, but {last}", mend)
    return ok(CHECK, f"it is due each morning, and {last}")
