"""`spamnb user`: one person's settings, what is stored about them, and its erasure."""

from functools import partial
from itertools import islice
from typing import cast

import click

from spamnb.cli.commands.rule import changing_site, existing_site, site_settings
from spamnb.cli.consent import confirm, with_consent
from spamnb.cli.options import SettingsSource, json_option, with_settings
from spamnb.cli.output.terminal import say, say_json, warn
from spamnb.errors import InputError
from spamnb.history.cautions import stranger_cautions, threshold_cautions
from spamnb.mail.addresses import domain_of, person
from spamnb.policy.site_data import DIGESTS, USUAL_DIGEST, Choices, OwnThresholds
from spamnb.policy.tallies import unlock
from spamnb.settings import SCORE, Use
from spamnb.store.handle import Store
from spamnb.users import (
    FILING,
    WHAT_STAYS,
    User,
    choices_in_words,
    erase_user,
    plan_erasure,
    set_aliases,
    set_choices,
    set_thresholds,
    show_user,
    wanted_aliases,
)

LESSONS = ("ham", "spam", "held")
MOST_ALIASES_SHOWN = 20
_GROUNDS = {
    "set": "set by hand",
    "delivered": "its mail was delivered to them",
    "written": "they wrote from it",
}

address_argument = click.argument("address")


@click.group()
def user() -> None:
    """Set, show or erase what is stored about one person."""


@user.command("set")
@address_argument
@click.option("--spam-score", "spam", metavar="N", help="Their mail is spam from this score up.")
@click.option("--unsure-score", "unsure", metavar="N", help="It is unsure from this score up.")
@click.option("--reset", is_flag=True, help="Follow the site's thresholds again.")
@click.option("--alias", multiple=True, metavar="ADDRESS", help="They read this address's mail.")
@click.option("--no-alias", multiple=True, metavar="ADDRESS", help="They do not, or no longer.")
@click.option(
    "--tag-only/--no-tag-only",
    default=None,
    help="Leave their spam in the inbox, marked, as a POP3 user needs.",
)
@click.option(
    "--digest", type=click.Choice(DIGESTS), help="How often to tell them what is in Junk."
)
@site_settings
def set_user(
    source: SettingsSource,
    address: str,
    spam: str | None,
    unsure: str | None,
    reset: bool,
    alias: tuple[str, ...],
    no_alias: tuple[str, ...],
    tag_only: bool | None,
    digest: str | None,
) -> None:
    """Set a user's thresholds, their aliases, and what becomes of their spam."""
    thresholds = OwnThresholds(_score("--spam-score", spam), _score("--unsure-score", unsure))
    choices = Choices(tag_only, digest)
    if not (thresholds.pack() or reset or alias or no_alias or choices.pack()):
        raise InputError("say what to set, such as --spam-score, --alias or --tag-only")
    settings = source.load()
    aliases = wanted_aliases(address, alias, no_alias, settings)
    cautions = []
    with changing_site(settings):
        if thresholds.pack() or reset:
            high, low = now = set_thresholds(address, thresholds, settings, reset=reset)
            cautions = threshold_cautions(address, now, settings)
            say(f"Mail to {address} is spam from {high}, and unsure from {low}.")
        if aliases:
            set_aliases(address, aliases, settings)
        for name, is_theirs in aliases.items():
            say(f"{name} is {'an' if is_theirs else 'no'} alias of {address}.")
            if is_theirs and settings.domain and domain_of(name) not in settings.domain:
                warn(f"{name} is in none of your domains; check the spelling")
        if choices.pack():
            set_choices(address, choices, settings)
    for line in choices_in_words(address, choices):
        say(line)
    for caution in cautions + stranger_cautions(address, settings):
        warn(f"warning: {caution}")


@user.command()
@address_argument
@json_option
@site_settings
def show(source: SettingsSource, address: str, as_json: bool) -> None:
    """Show a user's settings, aliases and rules, and count what was learned from them."""
    found = show_user(address, existing_site(source.load()))
    if as_json:
        say_json(_as_json(found))
        return
    say(f"User:           {found.address}")
    for name, score, own in zip(
        ("Spam from:", "Unsure from:"), found.thresholds, found.own_thresholds, strict=True
    ):
        say(f"{name:16}{score}" + ("" if own is not None else " (not set for this user)"))
    say(f"Spam:           {FILING[bool(found.choices.tag_only)]}")
    say(f"Digest:         {found.choices.digest or USUAL_DIGEST}")
    say(f"Aliases:        {len(found.aliases):,}")
    for alias, ground in islice(found.aliases.items(), MOST_ALIASES_SHOWN):
        say(f"  {alias} ({_GROUNDS[ground]})")
    if len(found.aliases) > MOST_ALIASES_SHOWN:
        say("  and more, which --json lists")
    say("Lessons:        " + ", ".join(f"{found.lessons[kind]:,} {kind}" for kind in LESSONS))
    say(f"Correspondents: {found.correspondents:,}")
    say(f"Sent messages:  {found.sent_messages:,}")
    say(f"Rules:          {len(found.rules):,}")
    for entry in found.rules:
        say(f"  {entry.action} {entry.pattern}")


@user.command()
@address_argument
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("--yes", is_flag=True, help="Do not ask, even if most of the lessons would go.")
@with_settings(Use.MODEL | Use.PEOPLE | Use.LEARNING)
def erase(source: SettingsSource, address: str, dry_run: bool, yes: bool) -> None:
    """Remove all that is stored for a person. This cannot be undone.

    That is their lessons, rules, settings, correspondents and history. Their mailbox is not
    touched, and their colleagues' history and rules stay.
    """
    settings = existing_site(source.load())
    plan = plan_erasure(address, settings)
    if plan.counts:
        say(f"To be erased of {plan.address}: {plan.what}")
        say(WHAT_STAYS)
        if plan.caution:
            warn(f"warning: {plan.caution}")
        if not (yes or dry_run):
            confirm("Erase for good?")
    elif dry_run:
        raise InputError(plan.why_nothing)
    if not dry_run:
        erased = with_consent(partial(erase_user, address, settings), yes)
        say(f"Erased {erased.address}. {erased.what}")
        if erased.remains:
            warn(f"warning: {erased.remains}")


@user.command("unlock")
@address_argument
@click.option("--trust", is_flag=True, help="Its mail is good: count none of it for 24 hours.")
@site_settings
def unlock_user(source: SettingsSource, address: str, trust: bool) -> None:
    """Let an account send again, after outgoing_limit has stopped it.

    If it was hacked, change its password first.
    """
    settings = existing_site(source.load())
    if not (account := person(address.strip(), settings.domain)):
        raise InputError("name the account to unlock")
    say(unlock(Store(settings.model_location).site_data, account, trust=trust))


def _score(flag: str, text: str | None) -> float | None:
    try:
        return None if text is None else cast(float, SCORE.parse(text))
    except ValueError as error:
        raise InputError(f"{flag} {text!r}: {error}") from None


def _as_json(found: User) -> dict[str, object]:
    return {
        "user": found.address,
        **found.thresholds._asdict(),
        "own_thresholds": found.own_thresholds._asdict(),
        "tag_only": bool(found.choices.tag_only),
        "digest": found.choices.digest or USUAL_DIGEST,
        "aliases": found.aliases,
        "rules": [entry._asdict() for entry in found.rules],
        "lessons": {kind: found.lessons[kind] for kind in LESSONS},
        "correspondents": found.correspondents,
        "sent_messages": found.sent_messages,
    }
