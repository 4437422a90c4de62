"""Words the commands that `doctor` offers. It runs none of them.

A mend makes its finding go. It names `spamnb setup` only where setup would go ahead.
"""

import os
import re
import shlex
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from spamnb.errors import SpamnbError
from spamnb.settings import SYSTEM_CONFIG
from spamnb.setup import units
from spamnb.setup.plan import SetupPlan, plan_setup
from spamnb.setup.probes import Finding
from spamnb.setup.recipes import FILES
from spamnb.setup.system import OwnWayError

SETUP = "spamnb setup"


def edit(path: Path | str, what_to_write: str, then: str = "") -> str:
    return f"editor {shlex.quote(str(path))}{then and f' && {then}'}  # {what_to_write}"


def edit_config(path: Path, what_to_write: str) -> str:
    return edit(path, what_to_write, units.reload_command())


def copy(name: str, target: Path, substitutes: Mapping[str, object], mode: str = "644") -> str:
    """Install a file of deploy/, adapted. One that is there stays, with ~ after its name."""
    words = shlex.join(["install", "-bDm", mode, str(FILES / name), str(target)])
    edits = ";".join(f"s|{old}|{new}|" for old, new in substitutes.items() if old != str(new))
    return f"{words} && {shlex.join(['sed', '-i', edits, str(target)])}" if edits else words


class Setup:
    """What setup would do with this config. That is worked out only once a mend depends on it."""

    def __init__(self, config: Path) -> None:
        self.config = config

    @cached_property
    def _plan(self) -> SetupPlan | SpamnbError | None:
        try:
            return plan_setup({}, str(self.config), None) if os.geteuid() == 0 else None
        except SpamnbError as refusal:
            return refusal

    @property
    def would_judge_per_mailbox(self) -> bool:
        return isinstance(self._plan, SetupPlan) and self._plan.per_mailbox

    def or_else(self, by_hand: str, part: str = "") -> str:
        """Setup keeps an edited file, so one with `part` in its name must make way first."""
        if isinstance(self._plan, SpamnbError):
            return by_hand
        kept = self._plan.kept if self._plan else ()
        names = [shlex.quote(str(path)) for path in kept if part and part in path.name]
        return " && ".join([*(f"mv {name} {name}.edited" for name in names), self._command])

    @property
    def _command(self) -> str:
        options = [] if self.config == SYSTEM_CONFIG else ["--config", str(self.config)]
        return shlex.join([*SETUP.split(), *options])

    def checked(self, finding: Finding) -> Finding:
        """For one that only setup mends: with the step that setup needs first, or the obstacle."""
        if not (finding.mend or "").startswith(SETUP) or not isinstance(self._plan, SpamnbError):
            return finding
        if isinstance(self._plan, OwnWayError):
            step = re.sub(
                r"(  #.*)?$", lambda end: f" && {SETUP}{end[0]}", self._plan.step, count=1
            )
            return finding._replace(mend=step)
        return finding._replace(detail=f"{finding.detail}. Setup refuses: {self._plan}", mend=None)
