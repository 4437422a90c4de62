"""Doctor's check that releases and pull-backs are carried out."""

import os
import shlex
from collections.abc import Iterator

from spamnb.errors import ModelError, TemporaryError
from spamnb.history.moves import NO_MOVER, STOPPED, Moves
from spamnb.settings import Settings
from spamnb.setup import system, units
from spamnb.setup.probes import Finding, failed, ok, warning
from spamnb.store.handle import Store
from spamnb.store.site_data import MOVES

CHECK = "mover"
# `setup` has only just started it.
SECONDS_TO_START = 5


def examine(settings: Settings, set_up: bool) -> Iterator[Finding]:
    """`set_up` says that `setup` looks after this host, and not as a trial."""
    if settings.pull_back and not settings.history_days:
        yield warning(CHECK, "pull_back does nothing without a history: set history_days")
    start = units.start_command(units.MOVE)
    # Who installs the units by hand may not want this one.
    is_wanted = set_up or settings.pull_back
    if not start:
        if set_up:
            yield warning(CHECK, "nothing here can release a message from Junk", "spamnb setup")
    elif os.geteuid() != 0:
        # Only root is sure to see its processes, and may read the requests.
        return
    elif units.soon(_is_running, SECONDS_TO_START * system.has_systemd()):
        yield _requests(settings, start)
    elif is_wanted:
        yield failed(CHECK, "spamnb-move is not running, so no message is released", start)


def _requests(settings: Settings, restart: str) -> Finding:
    moves = Moves(settings)
    try:
        units.soon(lambda: moves.problem() not in (NO_MOVER, STOPPED), SECONDS_TO_START)
        if problem := moves.problem():
            return failed(CHECK, f"requests to move mail wait: {problem}", restart)
    except TemporaryError as error:
        return warning(CHECK, str(error))
    except ModelError as error:
        file = Store(settings.model_location).file_of(MOVES)
        mend = f"rm {shlex.quote(file)}" if file else "redis-cli  # delete spamnb:*:moves:*"
        return failed(CHECK, str(error), mend)
    return ok(CHECK, "spamnb-move carries out releases")


def _is_running() -> bool:
    """Its unprivileged half runs only as long as the other does."""
    service = system.account()
    return any(
        service and each.uid == service.pw_uid and "move" in each.words
        for each in system.processes()
    )
