"""`spamnb digest`."""

import sys
from email.message import EmailMessage

import click

from spamnb.cli.options import SettingsSource, with_settings
from spamnb.cli.output.terminal import say, warn
from spamnb.digest.mailing import Mailing
from spamnb.errors import InputError
from spamnb.history.search import History
from spamnb.settings import Use


@click.command()
@click.option("--user", metavar="ADDRESS", help="Only theirs, even if their week is not over.")
@click.option("--dry-run", is_flag=True, help="Print the mail, and send nothing.")
@with_settings(Use.MODEL | Use.PEOPLE | Use.HISTORY | Use.LINKS | Use.SENDING)
def digest(source: SettingsSource, user: str | None, dry_run: bool) -> None:
    """Mail each person what was junked for them since their last digest.

    Run it once a day, as the timer of `spamnb setup` does. People choose daily, weekly or off.

    \b
      spamnb digest --dry-run --user ann@example.org
      spamnb user set ann@example.org --digest weekly
    """
    settings = source.load()
    mailing = Mailing(settings, user)
    if not (dry_run or settings.mail_server):
        raise InputError('spamnb has no way to send mail: set mail_server, such as "127.0.0.1:25"')
    codes = []
    for person, count, mail, error in mailing.rehearse() if dry_run else mailing.send():
        codes.append(error.exit_code if error else 0)
        if error:
            warn(f"the digest for {person} waits for the next run: {error}")
        elif mail:
            _print(mail)
        else:
            say(f"Told {person} of {count:,} {'message' if count == 1 else 'messages'} in Junk.")
    if not codes:
        say("No digest is due." if History(settings).exists() else "There is no history here yet.")
    # A lasting fault, 2, comes before a passing one.
    sys.exit(min(filter(None, codes), default=0))


def _print(mail: EmailMessage) -> None:
    for name in ("From", "To", "Subject"):
        say(f"{name}: {mail[name]}")
    for line in ("", *next(mail.iter_parts()).get_content().splitlines(), ""):
        say(line)
