"""`spamnb user`: one person's settings, what is stored about them, and its erasure."""

from functools import partial
from itertools import islice
from typing import cast

import click

from spamnb.cli.commands.rule import changing_site, existing_site, site_settings
from spamnb.cli.consent import with_consent, yes_option
from spamnb.cli.options import SettingsSource, json_option, with_settings
from spamnb.cli.output.terminal import say, say_json, warn
from spamnb.errors import InputError
from spamnb.mail.addresses import domain_of
from spamnb.policy.site_data import DIGESTS, USUAL_DIGEST, Choices, OwnThresholds
from spamnb.settings import SCORE, Use
from spamnb.users import (
    User,
    erase_user,
    set_aliases,
    set_choices,
    set_thresholds,
    show_user,
    wanted_aliases,
)

LESSONS = ("ham", "spam", "held")
MOST_ALIASES_SHOWN = 20
_FILING = {True: "stays in the inbox, marked", False: "goes to Junk"}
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
    with changing_site(settings):
        if thresholds.pack() or reset:
            high, low = set_thresholds(address, thresholds, settings, reset=reset)
            say(f"Mail to {address} is spam from {high}, and unsure from {low}.")
        if aliases:
            set_aliases(address, aliases, settings)
        for name, is_theirs in aliases.items():
            say(f"{name} is {'an' if is_theirs else 'no'} alias of {address}.")
            if is_theirs and settings.domain and domain_of(name) not in settings.domain:
                warn(f"{name} is in none of your domains; check the spelling")
        if choices.pack():
            set_choices(address, choices, settings)
    if tag_only is not None:
        say(f"Spam to {address} {_FILING[tag_only]}.")
    if digest:
        say(f"{address} gets {'no' if digest == 'off' else f'a {digest}'} digest.")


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
    say(f"Spam:           {_FILING[bool(found.choices.tag_only)]}")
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
@yes_option
@with_settings(Use.MODEL | Use.PEOPLE | Use.LEARNING)
def erase(source: SettingsSource, address: str, yes: bool) -> None:
    """Remove all that is stored about a person. This cannot be undone.

    That is their lessons, rules, thresholds, correspondents and history, and any rule that names
    their address. Their mailbox is not touched.
    """
    settings = existing_site(source.load())
    erased = with_consent(partial(erase_user, address, settings), yes)
    found, lessons, others_rules, history, namesake = erased
    say(
        f"Erased {found.address}. Lessons: {lessons:,}. "
        f"Rules: {len(found.rules):,}. Correspondents: {found.correspondents:,}. "
        f"Messages in the history: {history:,}."
    )
    for entry in others_rules:
        say(f"Also removed, as it names them: {entry}")
    own = found.rules, found.correspondents, found.sent_messages, found.own_thresholds.pack()
    if not any((lessons, others_rules, history, found.choices.pack(), found.aliases, *own)):
        warn(f"there was nothing of {found.address} to erase; check the spelling")
    if namesake:
        warn(f"there is also an account {namesake}; if that is the same person, erase it too")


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
