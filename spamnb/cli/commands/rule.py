"""`spamnb rule`: allow and block senders, for the site or for one user."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from spamnb.cli.options import Command, SettingsSource, json_option, options, with_settings
from spamnb.cli.output.terminal import say, say_json, warn
from spamnb.errors import InputError, ModelError, SpamnbError, TemporaryError
from spamnb.settings import MIB, Settings, Use

if TYPE_CHECKING:
    from spamnb.policy.rulebook import Added, RuleEntry
    from spamnb.policy.rules import Action

LARGEST_FILE = 64 * MIB
MOST_WARNINGS = 20
MOST_LINES_NAMED = 100
SECONDS_FOR_THE_MODEL = 1

site_settings = with_settings(Use.MODEL | Use.PEOPLE)
patterns_argument = click.argument("patterns", metavar="PATTERN...", nargs=-1, required=True)


def user_option(summary: str) -> Callable[[Command], Command]:
    return click.option("--user", metavar="ADDRESS", help=summary)


rule_options = options(
    user_option("For this recipient only. Default: the whole site."), site_settings
)


@click.group()
def rule() -> None:
    """Allow or block senders, for the whole site or for one user.

    A PATTERN is an address, a domain (example.org, with its subdomains), a glob ('*@example.org')
    or list:LIST-ID. Running relays follow a change within two seconds.
    """


@rule.command()
@patterns_argument
@rule_options
def allow(source: SettingsSource, patterns: tuple[str, ...], user: str | None) -> None:
    """Never flag mail from these senders.

    A PATTERN is an address, a domain, a glob such as '*@example.org', or list:LIST-ID. Mail that
    fails authentication gets no benefit.
    """
    _add_patterns(source.load(), "allow", patterns, user)


@rule.command()
@patterns_argument
@rule_options
def block(source: SettingsSource, patterns: tuple[str, ...], user: str | None) -> None:
    """Always flag mail from these senders as spam.

    A PATTERN is an address, a domain, a glob such as '*@example.org', or list:LIST-ID.
    """
    _add_patterns(source.load(), "block", patterns, user)


@rule.command()
@patterns_argument
@rule_options
def remove(source: SettingsSource, patterns: tuple[str, ...], user: str | None) -> None:
    """Remove the rules that have these patterns."""
    from spamnb.policy.rulebook import Rulebook

    for entry in Rulebook(existing_site(source.load())).remove(patterns, user):
        say(f"Removed: {entry}")


@rule.command("list")
@user_option("Only this user's rules. Default: the site's and every user's.")
@json_option
@site_settings
def list_rules(source: SettingsSource, user: str | None, as_json: bool) -> None:
    """Print the rules, in a form that `rule import` reads."""
    from spamnb.policy.rulebook import Rulebook

    entries = Rulebook(existing_site(source.load())).entries(user)
    for entry in entries:
        if as_json:
            say_json(entry._asdict())
        else:
            say(str(entry))
    if not (entries or as_json):
        warn(f"{user} has no rules of their own" if user else "there are no rules")


@rule.command("import")
@click.argument("path", metavar="FILE")
@click.option("--allow", is_flag=True, help="Allow the senders of a plain list.")
@click.option("--block", is_flag=True, help="Block the senders of a plain list.")
@rule_options
def import_rules(
    source: SettingsSource, path: str, allow: bool, block: bool, user: str | None
) -> None:
    """Add the rules in a file, or in - for standard input.

    It reads SpamAssassin's welcomelist_from, whitelist_from, blocklist_from and blacklist_from
    lines, what `rule list` prints, Postfix access tables, tables with a From or Sender column,
    and plain lists of patterns. It names the lines that it leaves out.
    """
    from spamnb.policy.rule_file import action_named_by, read_rules
    from spamnb.policy.rulebook import RuleEntry

    if allow and block:
        raise InputError("give --allow or --block, not both")
    settings = source.load()
    plain: Action | None
    plain = "allow" if allow else "block" if block else action_named_by(os.path.basename(path))
    found = read_rules(_text_of(path), plain, settings.domain)
    if found.plain and not (plain or found.rules):
        raise InputError(f"{path} is a plain list: give --allow or --block")
    if found.plain and plain and not (allow or block):
        warn(f"by its name, {path} is a list of senders to {plain}")
    for line, text, reason in found.left_out[:MOST_LINES_NAMED]:
        warn(f"{path}, line {line}: left out {text[:100]!r}: {reason}")
    if (more := len(found.left_out) - MOST_LINES_NAMED) > 0:
        warn(f"{path}: left out {more:,} more")
    if not found.rules:
        raise InputError(f"{path} holds no rules")
    added = _add(settings, [RuleEntry(*each, owner or user) for owner, each in found.rules])
    say(
        f"Rules: {len(added.new):,} added, {len(added.reversed):,} reversed, "
        f"{len(added.unchanged):,} already there. Left out: {len(found.left_out):,}."
    )


def existing_site(settings: Settings) -> Settings:
    """The settings, unless they name a model of which there is no trace: that is a typo."""
    from spamnb.store.handle import Store

    model = Store(settings.model_location).model
    if settings.model and not (Store(settings.model).site_data.exists() or model.exists()):
        raise ModelError(f"the model {model.location} does not exist")
    return settings


@contextmanager
def changing_site(settings: Settings) -> Iterator[None]:
    """Refuse a model that is none, and make one of which there is no trace, as `train` does.

    Else no command could score by these rules. Site data with no model means that it was lost, and
    an empty one would hide that.
    """
    from spamnb.store.handle import Store
    from spamnb.store.kind import waiting_at_most
    from spamnb.store.sqlite.file import DamagedFileError

    model, missing = Store(settings.model_location).model, False
    # A rule must wait neither for a trainer nor for a repair.
    with suppress(DamagedFileError, TemporaryError), waiting_at_most(SECONDS_FOR_THE_MODEL):
        missing = not model.exists() and bool(settings.model)
    lost = missing and Store(settings.model_location).site_data.exists()
    yield
    if lost:
        warn(f"warning: the model {model.location} does not exist: restore a backup, or train it")
    elif missing:
        with suppress(SpamnbError):
            model.create()
            warn(f"there was no model at {model.location}, so an empty one was made")


def _add_patterns(
    settings: Settings, action: "Action", patterns: Sequence[str], user: str | None
) -> None:
    from spamnb.policy.rulebook import RuleEntry

    added = _add(settings, [RuleEntry(action, pattern, user) for pattern in patterns])
    for word, entries in zip(("Added", "Reversed", "Already there"), added[:3], strict=True):
        for entry in entries:
            say(f"{word}: {entry}")


def _add(settings: Settings, entries: "list[RuleEntry]") -> "Added":
    from spamnb.history.cautions import rule_cautions
    from spamnb.policy.rulebook import Rulebook

    with changing_site(settings):
        added = Rulebook(settings).add(entries)
    cautions = rule_cautions(added, settings)
    for warning in cautions[:MOST_WARNINGS]:
        warn(f"warning: {warning}")
    if (more := len(cautions) - MOST_WARNINGS) > 0:
        warn(f"warning: {more:,} more warnings are left out")
    return added


def _text_of(path: str) -> str:
    import webencodings

    with click.open_file(path, "rb") as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE // MIB} MiB")
    # UTF-8, or the UTF-16 that a byte order mark announces.
    return str(webencodings.decode(data, webencodings.UTF8)[0])
