"""Checks the age of the public suffix list, by its own date. It fetches nothing."""

import re
import shlex
import sys
from datetime import date
from pathlib import Path

from publicsuffixlist import PSLFILE

from spamnb.setup import system
from spamnb.setup.probes import Finding, ok, warning

CHECK = "suffixes"
# About 500 rules come in that time.
OLD_DAYS = 365


def age(file: Path = Path(PSLFILE)) -> Finding:
    dated = re.search(r"(?m)^// VERSION: (\d{4}-\d\d-\d\d)", system.read_text(file) or "")
    if dated and (date.today() - date.fromisoformat(dated[1])).days <= OLD_DAYS:
        return ok(CHECK, f"the public suffix list is from {dated[1]}")
    detail = (
        f"the public suffix list is {f'from {dated[1]}' if dated else 'too old to bear a date'}, "
        "so all the customers of a newer hosting service count as one sender"
    )
    renew = f"{shlex.quote(sys.executable)} -m pip install --upgrade publicsuffixlist"
    if system.has_systemd():
        return warning(CHECK, detail, f"{renew} && systemctl try-restart 'spamnb*'")
    return warning(CHECK, detail, f"{renew}  # then restart spamnb's daemons")
