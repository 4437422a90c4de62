"""`spamnb web`: the review page, and who may use it."""

import re
import time
from importlib.util import find_spec
from urllib.parse import urlsplit

import click

from spamnb.cli.commands.rule import existing_site, site_settings, user_option
from spamnb.cli.options import READING, SettingsSource, with_settings
from spamnb.cli.output.terminal import say, warn
from spamnb.errors import InputError
from spamnb.settings import Settings, Use
from spamnb.store.clock import DAY
from spamnb.store.handle import Store
from spamnb.when import local_time, parse_when

LONGEST_LINK_DAYS = 366


@click.group(
    invoke_without_command=True,
    subcommand_metavar="[COMMAND]",
    short_help="Serve the review page, and sign people in to it.",
)
@with_settings(READING | Use.VERDICT | Use.LEARNING | Use.HISTORY | Use.WEB | Use.LINKS)
def web(source: SettingsSource) -> None:
    """Serve the review page, where people see what became of their mail and correct it.

    \b
    Start the page:   spamnb web
    Sign in to it:    spamnb web link
    Let a user in:    spamnb web link --user ada@example.org
    """
    if command := click.get_current_context().invoked_subcommand:
        if source.named_config != _root_config() or set(source.flags.values()) - {None, ()}:
            raise click.UsageError(f"put the options after `web {command}`")
        return
    settings = _load(source)
    from spamnb.web.app import serve

    serve(settings, warn)


@web.command()
@user_option("For this person's own mail and rules. Default: for the postmaster.")
@click.option(
    "--expires",
    metavar="AGE",
    default="1d",
    help="How long the link works, such as 30m, 2h or 7d. Default: 1d.",
)
@with_settings(Use.MODEL | Use.PEOPLE | Use.WEB | Use.LINKS)
def link(source: SettingsSource, user: str | None, expires: str) -> None:
    """Print a link that signs in whoever opens it.

    \b
      spamnb web link
      spamnb web link --user ada@example.org --expires 7d
    """
    settings, seconds = _load(source), _seconds(expires)
    from spamnb.web.access import Access, name_of
    from spamnb.web.location import locate

    name, until = name_of(user, settings), time.time() + seconds
    location = locate(settings, last_used=True)
    say(location.link(Access(settings).link_token(name, until)))
    warn(f"until {local_time(until)}, this link signs anyone in as {name or 'the postmaster'}")
    if location.is_local:
        tunnel = f"ssh -L {location.bind.port}:{urlsplit(location.url).netloc} SERVER"
        way = "a reverse proxy and web_url" if name else f"a tunnel: {tunnel}"
        warn(f"on another computer it needs {way}")


@web.command()
@user_option("This person's only.")
@click.option("--postmaster", is_flag=True, help="The postmaster's only.")
@site_settings
def revoke(source: SettingsSource, user: str | None, postmaster: bool) -> None:
    """Cancel everyone's links and end their sessions, or one person's."""
    if postmaster and user is not None:
        raise click.UsageError("give either --user or --postmaster")
    settings = _load(source)
    from spamnb.web.access import name_of

    keys = Store(settings.model_location).keys
    everyone = user is None and not postmaster
    revoked = keys.revoke(keys.names() if everyone else [name_of(user, settings)])
    for name in sorted(revoked):
        say(f"Revoked the links and sessions of {name or 'the postmaster'}.")
    if not revoked:
        say("There was no such link to revoke.")


def _load(source: SettingsSource) -> Settings:
    if not (find_spec("flask") and find_spec("waitress")):
        raise InputError("the review page needs the extra `web`: pip install 'spamnb[web]'")
    return existing_site(source.load())


def _root_config() -> object:
    return click.get_current_context().find_root().params.get("config")


def _seconds(age: str) -> float:
    now = time.time()
    seconds = now - parse_when(age, now) if re.fullmatch(r"\d+ ?[smhdw]", age.strip()) else 0
    if not 0 < seconds <= LONGEST_LINK_DAYS * DAY:
        raise InputError(f"--expires: expected an age such as 2h or 7d, up to a year, not {age!r}")
    return seconds
