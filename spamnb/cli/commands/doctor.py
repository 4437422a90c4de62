"""`spamnb doctor`"""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from spamnb.cli.options import SettingsSource, with_settings
from spamnb.cli.output.terminal import even_if_unread, say, say_json, without_passwords
from spamnb.settings import Use

if TYPE_CHECKING:
    from spamnb.setup.probes import Finding


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each finding.")
@with_settings(Use.MODEL | Use.DNS)
def doctor(source: SettingsSource, as_json: bool) -> None:
    """Check the whole path of the mail, and say how to mend what fails.

    It changes nothing and delivers no mail. The exit code is 1 if a check fails, and else 0.

    \b
      sudo spamnb doctor
      sudo spamnb doctor --json
    """
    from spamnb.setup.doctor import examine

    if not show(examine(source.flags, source.named_config), as_json):
        sys.exit(1)


def show(findings: Iterable["Finding"], as_json: bool = False) -> bool:
    """Print the findings. True if none is a failure."""
    failures = 0
    for finding in findings:
        finding = finding._replace(detail=without_passwords(finding.detail))
        failures += finding.status == "failed"
        with even_if_unread():
            _print(finding, as_json)
    if not as_json:
        with even_if_unread():
            say()
            say(f"{failures} of the checks failed." if failures else "No check failed.")
    return not failures


def _print(finding: "Finding", as_json: bool) -> None:
    if as_json:
        say_json(finding._asdict())
        return
    status = "FAILED" if finding.status == "failed" else finding.status
    say(f"{status:8}{finding.check + ':':13}{finding.detail}")
    if finding.mend:
        say(f"{'':8}{'To mend it:':13}{finding.mend}")
