"""`spamnb move`."""

import shutil

import click

from spamnb.cli.options import READING, SettingsSource, with_settings
from spamnb.cli.output.terminal import warn
from spamnb.errors import InputError
from spamnb.settings import Use


@click.command()
@click.option(
    "--run-as",
    metavar="ACCOUNT",
    default="spamnb",
    show_default=True,
    help="Under root, the account that reads the model and the requests.",
)
@with_settings(READING | Use.VERDICT | Use.MAILBOXES | Use.HISTORY)
def move(source: SettingsSource, run_as: str) -> None:
    """Keep running, and move mail between the inbox and Junk through Dovecot.

    It carries out releases, the corrections of the review page, and pull_back. `spamnb setup`
    installs it as the service spamnb-move, which also gives --tag-only to new POP3 users.
    """
    from spamnb.mailboxes.moving.service import serve
    from spamnb.setup import census

    settings = source.load()
    if not shutil.which("doveadm"):
        raise InputError("doveadm is not installed; for an IMAP account, `spamnb sort` moves mail")
    serve(settings, run_as, census, warn)
