"""Looks at the host, and works out what `setup` or `setup --undo` would do. It changes nothing.

Raises UnsureError for a host on which the result would be in doubt.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from spamnb.errors import InputError
from spamnb.filter import open_lists
from spamnb.mail.addresses import person
from spamnb.mailboxes.accounts import find_accounts
from spamnb.settings import SYSTEM_CONFIG, Settings
from spamnb.setup import (
    backup,
    by_hand,
    config,
    digest,
    dns_lists,
    dovecot,
    old_filter,
    route,
    sieve,
    system,
    units,
)
from spamnb.setup.backlog import Handover
from spamnb.setup.changes import Change, File, Record, changes_to, edited, file_at
from spamnb.setup.dovecot import Dovecot, MailUsers, has_only_system_users, survey_accounts
from spamnb.setup.postfix import DELIVERY, Postfix
from spamnb.setup.recipes import PACKAGED_PROGRAM, USUAL_PROGRAM, recipe
from spamnb.setup.system import ACCOUNT, STATE, OwnWayError, UnsureError


def mail_servers() -> tuple[Postfix, Dovecot]:
    """Dovecot as it would be without spamnb's files."""
    for program, name in (("postconf", "Postfix"), ("doveconf", "Dovecot")):
        if not system.is_installed(program):
            raise UnsureError(f"{name} is not installed on this host", "Install the service")
    postfix, site = Postfix(), Dovecot(without_spamnb=True)
    if site.version not in dovecot.VERSIONS:
        raise UnsureError(f"setup knows Dovecot 2.3 and 2.4, not {site.version}", "Dovecot")
    if not site.has_sieve():
        raise UnsureError("Dovecot lacks Sieve (apt-get install dovecot-sieve)", "Dovecot")
    if not postfix.delivers_to_dovecot():
        raise UnsureError("Postfix does not deliver through Dovecot's LMTP or LDA", "Dovecot")
    if any("spamnb" in value for value in (*site.imap.values(), *site.lmtp.values())):
        step = f"editor {' '.join(site.files_that_call_spamnb())}  # take out what names spamnb"
        raise OwnWayError("Dovecot calls spamnb in a way made by hand, and by no recipe", step)
    if has_only_system_users(site.imap) and not dovecot.is_running():
        raise UnsureError("Dovecot is not running, and so cannot name its users", "Dovecot")
    return postfix, site


def own_program() -> Path:
    """This program, which the service and Dovecot's mail user must be able to run."""
    program = Path(sys.argv[0]).resolve()
    hidden = system.has_systemd() and re.match(r"/(root|home|tmp|var/tmp)/", str(program))
    if hidden or not system.succeeds(program, "--version", **system.as_stranger()):
        raise UnsureError(
            f"a service cannot run {program}, so install spamnb in /opt with the system's Python",
            "Install the service",
        )
    is_linked = Path(USUAL_PROGRAM).resolve() == program != Path(PACKAGED_PROGRAM)
    return Path(USUAL_PROGRAM) if is_linked else program


def hides_package() -> bool:
    """Whether another copy, which pip installed, comes first in the PATH."""
    return os.path.exists(USUAL_PROGRAM) and os.path.realpath(USUAL_PROGRAM) != PACKAGED_PROGRAM


@dataclass
class SetupPlan:
    record: Record
    """As it will be once the changes are made."""
    changes: list[Change]
    postfix_files: tuple[Path, ...]
    program: Path = Path(USUAL_PROGRAM)
    mailboxes: list[str] = field(default_factory=list)
    """What to learn from."""
    steps: list[str] = field(default_factory=list)
    """What else will be done, in words."""
    notes: list[str] = field(default_factory=list)
    offers_lists: bool = False
    outdated_model: str | None = None
    """One to back up, since this release will change its format."""
    takes_over: bool = False
    """Whether the package's program is to replace one that pip installed."""
    new_port: int | None = None
    """One that a filter which was started by hand must open, and so be restarted for."""
    handover: Handover | None = None
    gives_back: bool = False
    """Whether undoing ends in the installation by hand that setup took over."""
    kept: list[Path] = field(default_factory=list)
    """Our files that stay as the site has edited them."""
    per_mailbox: bool = False
    """Whether Postfix is to deliver through spamnb."""

    @property
    def is_empty(self) -> bool:
        return not (self.changes or self.steps)


def plan_setup(
    flags: Mapping[str, object], named_config: str | None, trial: bool | None
) -> SetupPlan:
    """`trial` None means as before or, the first time, a trial if another filter is in use."""
    record = Record.load()
    postfix, site = mail_servers()
    path = Path(named_config or (record.config if record else SYSTEM_CONFIG)).absolute()
    program = own_program()
    if not re.fullmatch(r"[\w/.+@-]+", f"{program}{path}"):
        raise InputError(f"{program} and {path} must have no space or quote in their paths")
    paths = {USUAL_PROGRAM: program, str(SYSTEM_CONFIG): path}
    accounts = survey_accounts(site)
    hand = by_hand.find(path, record, postfix, site, accounts)
    postfix = hand.postfix
    postfix.check_fit()
    other = old_filter.in_use(postfix, site)
    if trial is None:
        trial = record.trial if record else bool(other) and not hand.is_live
    junk_days = digest.junk_days(site.lmtp)
    file = config.config_file(path, flags, record, trial, postfix, accounts, junk_days)
    file = hand.without_relay(file, path)
    way = route.choose_route(postfix, site, trial)
    settings, old_port = config.settings_in(file, path), hand.relay.port if hand.relay else 0
    file, way = config.with_route(file, settings, way, postfix, accounts, old_port)
    settings = config.settings_in(file, path)
    # Settings that the service would refuse must not stop the mail.
    open_lists(settings)
    hooked, notes = _how_to_learn(accounts, settings)
    roots = accounts.roots if accounts.are_readable else []

    ours = {path: file} | units.unit_files(paths, roots, trial)
    ours |= sieve.learn_files(site, paths) if hooked else {}
    ours |= {} if trial else sieve.junk_files(site, settings.header_prefix) | digest.files(paths)
    lmtp_port = None
    if way.deliveries:
        ours[site.folder / route.CONFIG] = File(recipe(f"dovecot/{route.CONFIG}"))
        lmtp_port = config.port_of("lmtp", settings, path)
    milter_port = config.port_of("milter", settings, path)
    shared = site.with_spamnb() | postfix.with_spamnb(milter_port, trial, way.deliveries, lmtp_port)
    earlier = record.changes if record else {}
    dropped = {each: change.before for each, change in earlier.items() if each not in shared}
    kept = [each for each in ours if each != path and record and record.is_edited(each)]
    kept += hand.kept
    wanted = hand.gone | dropped | ours | edited(shared)
    changes = changes_to({each: file for each, file in wanted.items() if each not in kept})
    notes += map(_stays, kept)
    notes += [] if trial else digest.notes()

    plan = SetupPlan(
        Record(str(path), trial, bool(record and record.finished), dict(earlier)),
        changes,
        (postfix.main, postfix.master),
        program,
        notes=[*_notes(postfix, settings, other, trial), *way.notes, *notes],
        handover=hand.handover(file, shared),
        kept=kept,
        per_mailbox=bool(way.deliveries),
    )
    originals = edited(site.without_spamnb() | postfix.without_spamnb())
    originals |= {path: present} if (present := file_at(path)) else {}
    for change in changes:
        plan.record.changes[change.path] = change._replace(
            before=_original(change.path, earlier, originals) if record else change.before
        )
    hand.note_in(plan.record, record, ours)
    plan.steps += hand.steps()
    if not system.account():
        plan.steps.append(f"Create the account {ACCOUNT}.")
    lmtp_changes = system.is_free(lmtp_port) if lmtp_port else postfix.value(DELIVERY)
    if (hand.files or lmtp_changes) and units.started_by_hand():
        plan.new_port = lmtp_port or milter_port
        plan.steps.append("Restart `spamnb serve`, since its listeners change.")
    _plan_upgrade(plan, settings.model_location)
    if not (record or settings.dns_list or flags.get("dns_list")):
        plan.offers_lists = find_spec("dns") is not None
        plan.notes.append(f"{dns_lists.OFFER} {dns_lists.HOW_TO_CHOOSE}")
    if not plan.record.finished:
        plan.mailboxes = roots
        plan.steps.append(f"Create the model {settings.model_location}, unless it is there.")
        plan.steps += [f"Learn from the mailboxes in {root}." for root in roots]
    return plan


def _plan_upgrade(plan: SetupPlan, model: str) -> None:
    if plan.program == Path(PACKAGED_PROGRAM) and hides_package():
        plan.takes_over = True
        plan.steps.append(
            f"Rename {USUAL_PROGRAM} to spamnb.old, and put a link to {plan.program} in its place."
        )
    if (plan.changes or plan.takes_over) and backup.is_outdated(model):
        plan.outdated_model = model
        plan.steps.append(f"Back up the model in {backup.FOLDER}, since its format will change.")


def plan_undo(give_back: bool = False) -> SetupPlan | None:
    """None if setup has not been run. With `give_back`, what it took over is restored."""
    if not (record := Record.load()):
        return None
    # Postfix or Dovecot may have been removed since, with their files or without.
    postfix_files = tuple(path for path in record.changes if path.suffix == ".cf")
    shared = {}
    if system.is_installed("postconf"):
        shared = Postfix().without_spamnb()
        postfix_files = tuple(shared)
    for path, change in record.changes.items():
        if change.after and dovecot.INCLUDE in change.after.text and path.exists():
            shared[path] = dovecot.without_include(path)
    originals = edited(shared)
    present = filter(Path.exists, record.changes)
    wanted = {path: _original(path, record.changes, originals) for path in present}
    plan = SetupPlan(record, [], postfix_files, steps=["Stop spamnb's services."])
    for path in (Path(record.config), *(each for each in postfix_files if each not in shared)):
        if record.is_edited(path):
            del wanted[path]
            plan.notes.append(_stays(path))
    if give_back and record.by_hand:
        return _plan_giving_back(record, by_hand.given_back(record, wanted), postfix_files)
    plan.changes = changes_to(wanted)
    plan.notes.append(f"The model stays, and so do {STATE} and the account {ACCOUNT}.")
    return plan


def _plan_giving_back(
    record: Record, wanted: Mapping[Path, File | None], postfix_files: tuple[Path, ...]
) -> SetupPlan:
    plan = SetupPlan(record, changes_to(wanted), postfix_files, gives_back=True)
    plan.steps.append("Give back the installation that was made by hand, and restart it.")
    if (file := wanted.get(path := Path(record.config))) and units.started_by_hand():
        plan.new_port = by_hand.first_port(file, path)
    return plan


def _stays(path: Path) -> str:
    return f"{path} stays as it is, because you have edited it."


def _original(
    path: Path, earlier: Mapping[Path, Change], originals: Mapping[Path, File]
) -> File | None:
    """A file as it would be without spamnb. What the site has edited since then stays."""
    change, now = earlier.get(path), file_at(path)
    if change and (now == change.after or path not in originals):
        return change.before
    return originals.get(path, now)


def _how_to_learn(accounts: MailUsers, settings: Settings) -> tuple[bool, list[str]]:
    """Whether Dovecot's hook is to teach each move, and what the postmaster should know."""
    if not accounts.are_readable:
        if accounts.have_shells:
            cause = f"users have shell accounts, and their mail is stored as {accounts.format}"
            raise UnsureError(cause, "Learn from the mailboxes")
        return True, [
            f"spamnb cannot read {accounts.format} files, so it learns only from moves. "
            "To learn from the existing mail, use IMAP: see docs/training.md."
        ]
    if accounts.have_shells:
        return False, [
            "Users have shell accounts, so Dovecot gets no access to the model: spamnb-watch "
            "learns from their moves. Run `spamnb setup` again when you add or remove a user."
        ]
    if not accounts.roots:
        return True, [
            "No mailboxes were found. To learn from existing mail: spamnb train --mailbox FOLDER"
        ]
    found = find_accounts(accounts.roots, lambda _: None)
    named = {person(account.name, settings.domain) for account in found}
    known = {person(user, settings.domain) for user in accounts.users}
    if named and known and named.isdisjoint(known):
        # Under two names, a user's move would only tie with their own earlier lesson.
        return False, [
            "The mailboxes' folders are not named after their users, so only spamnb-watch learns "
            "from moves, and what a user teaches counts for the site and not for them alone."
        ]
    return True, []


def _notes(postfix: Postfix, settings: Settings, other: str | None, trial: bool) -> Iterator[str]:
    if trial:
        if settings.reject_score is not None or settings.subject_tag:
            raise InputError("a trial must change no mail: take out reject_score and subject_tag")
        yield (
            f"This is a trial{f', because {other} is in use' if other else ''}. spamnb learns and "
            f"adds {settings.header_prefix} headers, and changes no delivery. `spamnb report` "
            "shows how it does. To switch over, take the other filter out of Postfix and run: "
            "spamnb setup --no-trial"
        )
        if any(postfix.value("content_filter", service) for service in postfix.incoming):
            yield (
                "Your content filter sees mail after spamnb, so the report cannot compare the two. "
                "Its count of corrected mistakes still shows how often spamnb was wrong."
            )
    if not settings.domain:
        yield "Your own domains could not be listed. Name them: spamnb setup --domain example.org"
    if not (settings.verify or settings.trust_results):
        yield (
            "Nothing here checks SPF, DKIM and DMARC, so spamnb cannot tell a forged sender. "
            "Install the extra `verify`, and set verify = true."
        )
    if postfix.value("smtpd_milter_maps"):
        yield "Mail from the clients listed in smtpd_milter_maps will not pass through spamnb."
