"""`spamnb serve`."""

import signal

import click

from spamnb.cli.options import READING, SettingsSource, with_settings
from spamnb.settings import Use


@click.command()
@with_settings(READING | Use.VERDICT | Use.LEARNING | Use.SERVING | Use.HISTORY | Use.SENDING)
def serve(source: SettingsSource) -> None:
    """Score mail as it passes, and add X-Spam headers.

    SIGHUP rereads the settings. SIGTERM finishes the messages in flight, then stops.

    \b
    Before a mail server:  spamnb serve --forward 127.0.0.1:10026
    With no mail server:   spamnb serve --forward maildir:./Maildir
    """
    from spamnb.server.process import daemon

    if daemon.serve(source.load) == signal.SIGINT:
        raise KeyboardInterrupt
