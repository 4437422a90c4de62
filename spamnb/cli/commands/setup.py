"""`spamnb setup`"""

import os
import re
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spamnb.cli.commands.doctor import show
from spamnb.cli.options import SettingsSource, with_settings
from spamnb.cli.output.terminal import say, say_table, warn, without_passwords
from spamnb.errors import InputError, SpamnbError
from spamnb.printable import printable
from spamnb.settings import DECLARED, Use, load_settings, without_keys

if TYPE_CHECKING:
    from spamnb.setup.names import Person
    from spamnb.setup.plan import SetupPlan

# In the config's diff. A long word in any other line may be a key.
_SETS_NO_KEY = re.compile(r".\s*(?!dns_list|spamhaus_key)\w+\s*=")


@click.command()
@click.option("--dry-run", is_flag=True, help="Show the whole plan, and change nothing.")
@click.option("--yes", is_flag=True, help="Ask nothing, and make the changes.")
@click.option("--undo", is_flag=True, help="Take spamnb out again. The model stays.")
@click.option(
    "--trial/--no-trial",
    default=None,
    help="Only add headers, and change no delivery. Default: if another spam filter runs.",
)
@with_settings(Use.MODEL | Use.PEOPLE | Use.SENDERS)
def setup(source: SettingsSource, dry_run: bool, yes: bool, undo: bool, trial: bool | None) -> None:
    """Put spamnb into this host's Postfix and Dovecot.

    It offers the DNS lists and names to protect, shows its plan and asks. Then it makes the
    account, the config and the services, learns from the mailboxes, and runs `doctor`. If a step
    fails, all is put back.

    \b
      sudo spamnb setup --dry-run
      sudo spamnb setup
      sudo spamnb setup --yes --protected-name 'Ada King <ada@example.org>'
      sudo spamnb setup --undo
    """
    from spamnb.setup import census, digest, install, office
    from spamnb.setup.plan import plan_setup, plan_undo

    if os.geteuid() != 0:
        raise InputError("only root can read and change the mail servers: sudo spamnb setup")
    # The daemons will see only the config file, so the plan must rest on that alone.
    for name in DECLARED:
        os.environ.pop(f"SPAMNB_{name.upper()}", None)
    plan = (
        plan_undo(give_back=True) if undo else plan_setup(source.flags, source.named_config, trial)
    )
    if plan is None:
        say("`spamnb setup` has not been run here, so there is nothing to undo.")
        return
    # A script that pipes in one answer must not meet a second question.
    may_ask = not (yes or dry_run or undo) and sys.stdin and sys.stdin.isatty()
    if may_ask and (chosen := _ask(plan, has_key=bool(source.flags["spamhaus_key"]))):
        plan = plan_setup({**source.flags, **chosen}, source.named_config, trial)
    settings = None if undo else office.planned_settings(plan)
    if settings:
        office.complete(plan, settings, has_asked=bool(may_ask))
    _say_plan(plan, in_full=dry_run)
    if dry_run:
        return
    if not plan.is_empty:
        if not yes and not _agrees():
            hint = "" if may_ask else " To go ahead without being asked, add --yes."
            say(f"Nothing was changed.{hint}")
            sys.exit(1)
        sys.stdout.flush()
        (install.uninstall if undo else install.install)(plan, warn)
    if not settings:
        _say_undone(plan)
        return
    # `doctor` comes next, and reports a store that cannot be used.
    with suppress(SpamnbError):
        census.note(census.take(settings), settings)
    digest.prepare(settings, plan.record.trial)
    _finish(plan)


def _ask(plan: "SetupPlan", has_key: bool) -> dict[str, object]:
    """The settings that only the postmaster knows."""
    from spamnb.setup import names, office
    from spamnb.setup.dovecot import Dovecot, survey_accounts

    chosen = _choose_lists(has_key) if plan.offers_lists else {}
    settings = office.planned_settings(plan)
    if not settings.protected_name:
        accounts = survey_accounts(Dovecot(without_spamnb=True))
        if protected := _choose_names(names.candidates(accounts, settings.domain)):
            chosen["protected_name"] = protected
    return chosen


def _choose_names(people: list["Person"]) -> list[str]:
    from spamnb.setup.names import OFFER, Person, addresses_under, check_name

    say()
    for line in textwrap.wrap(OFFER, 96):
        say(line)
    offered = {str(number): each for number, each in enumerate(people, 1)}
    rows = [(number, name, ", ".join(own)) for number, (name, own) in offered.items()]
    say_table(rows, left=(1, 2), indent="  ")

    def picked(answer: str) -> list[str]:
        items = [" ".join(each.split()) for each in re.findall(r"\d+|[^\d\s,][^,]*", answer)]
        for number in (each for each in items if each.isdigit() and each not in offered):
            raise ValueError(f"nobody in the list has the number {number}")
        return [offered[each].name if each in offered else check_name(each) for each in items]

    protected: list[str] = []
    how = "Numbers or full names" if people else "Full names"
    for name in dict.fromkeys(_prompt(f"{how} to protect, with commas, or Enter for none", picked)):
        known = addresses_under(name, people)
        say()
        question = f"All addresses of {name}, private ones too, or Enter to leave the name out"
        if known:
            say(f"{name} writes from {', '.join(known)}. Mail from any other address will be spam.")
            question = "Private or other addresses, or Enter for none"
        protected += _prompt(question, Person(name, known).as_settings)
    return protected


def _prompt(question: str, read: Callable[[str], list[str]]) -> list[str]:
    while True:
        try:
            return read(click.prompt(printable(question), default="", show_default=False))
        except ValueError as error:
            warn(str(error))


def _choose_lists(has_key: bool) -> dict[str, object]:
    """The settings for the lists that the postmaster wants."""
    from spamnb.setup.dns_lists import OFFER, SUGGESTED, TERMS

    for line in textwrap.wrap(OFFER, 96):
        say(line)
    say_table(TERMS.items(), left=2, indent="  ")
    if not click.confirm("Use DNS lists?"):
        return {}
    while True:
        names = click.prompt("Which", default=" ".join(SUGGESTED)).replace(",", " ").split()
        chosen: dict[str, object] = {"dns_list": names}
        if not has_key and any(name.startswith("spamhaus") for name in names):
            question = "Your key for Spamhaus's Data Query Service, or Enter for none"
            key = click.prompt(question, default="", hide_input=True, show_default=False)
            chosen["spamhaus_key"] = key or None
        try:
            load_settings(chosen, None)
        except InputError as error:
            warn(str(error))
        else:
            return chosen


def _say_plan(plan: "SetupPlan", in_full: bool) -> None:
    """The hundreds of lines in spamnb's own files would bury the changes to the site's."""
    named = []
    for change in plan.changes:
        is_whole = not (change.before and change.after) and change.path != Path(plan.record.config)
        if is_whole and not in_full:
            named.append(f"{'Install' if change.after else 'Remove'} {change.path}.")
            continue
        for line in change.diff():
            if change.path == Path(plan.record.config) and not _SETS_NO_KEY.match(line):
                line = without_keys(line)
            say(without_passwords(line).expandtabs())
        say()
    for step in (*named, *plan.steps):
        say(without_passwords(step))
    if plan.is_empty:
        say("spamnb is set up already, and there is nothing to change.")
    for note in plan.notes:
        say()
        # A command stays on one line, to be copied.
        words, *commands = note.split("\n")
        for line in textwrap.wrap(words, 96, break_on_hyphens=False):
            say(line)
        for command in commands:
            say(f"  {command}")
    say()


def _agrees() -> bool:
    try:
        return click.confirm("Make these changes?")
    except click.Abort:
        say()
        return False


def _say_undone(plan: "SetupPlan") -> None:
    from spamnb.setup.system import ACCOUNT, has_systemd

    if plan.gives_back:
        say("spamnb runs as you had installed it by hand.")
        return
    say("spamnb is out of Postfix and Dovecot.")
    if not has_systemd():
        say(f"There is no systemd here, so stop its daemons yourself: pkill -u {ACCOUNT}")


def _finish(plan: "SetupPlan") -> None:
    from spamnb.setup import units
    from spamnb.setup.doctor import examine
    from spamnb.setup.system import has_systemd

    say()
    findings = list(examine({}, plan.record.config))
    show(findings)
    failed = {finding.check for finding in findings if finding.status == "failed"}
    if not has_systemd() and "listener" in failed:
        say()
        say(
            "There is no systemd here. Start the daemons now and at each boot, with these commands."
        )
        if not plan.record.trial:
            say("Until the first one runs, Postfix asks senders to try again later.")
        for command in filter(None, map(units.start_command, units.DAEMONS)):
            say(f"  {command}")
        say("Then run: spamnb doctor")
    elif not has_systemd() and failed == {"mover"}:
        say()
        say("There is no systemd here. Start the mover now and at each boot, with this command.")
        say(f"  {units.start_command(units.MOVE)}")
    elif failed:
        sys.exit(1)
