"""`spamnb release`."""

import click

from spamnb.cli.options import READING, SettingsSource, with_settings
from spamnb.cli.output.terminal import say
from spamnb.errors import InputError, TemporaryError
from spamnb.history.corrections import teach
from spamnb.history.entry import Entry
from spamnb.history.moves import Moves
from spamnb.history.search import History, Query
from spamnb.settings import Use
from spamnb.when import local_time

SECONDS_TO_WAIT = 20


@click.command()
@click.argument("message_id", metavar="ID")
@click.option("--user", metavar="ADDRESS", required=True, help="Whose copy to release.")
@with_settings(READING | Use.LEARNING | Use.HISTORY)
def release(source: SettingsSource, message_id: str, user: str) -> None:
    """Move a message from Junk to the inbox, and learn that it is not spam.

    ID is a Message-ID or a queue id, as `spamnb history --explain` shows them.

    \b
      spamnb release 4XkQ2p0Zz1z9sWd --user ann@example.org
    """
    if not (message_id.strip().strip("<>") and user.strip()):
        raise InputError("ID and --user cannot be empty")
    settings = source.load()
    history, moves = History(settings, user), Moves(settings, user)
    entry = _only(list(history.search(Query(id=message_id))), message_id, user)
    say(f"From {entry.author or 'nobody'}: {entry.subject}")
    if entry.fingerprint:
        say(teach(settings, user, entry, "ham").text)
    moves.request(entry, "inbox")
    [status] = moves.settled(entry, SECONDS_TO_WAIT)
    if status.state != "done":
        error = TemporaryError if status.state == "waiting" else InputError
        raise error(status.text[0].lower() + status.text[1:-1])
    say(status.text)


def _only(entries: list[Entry], message_id: str, user: str) -> Entry:
    """A spammer can copy a Message-ID, so the wrong message must not be guessed."""
    delivered = [each for each in entries if each.outcome not in ("refused", "deferred")]
    different = list({each.fingerprint: each for each in reversed(delivered or entries)}.values())
    if not different:
        raise InputError(f"the history of {user} has no message with the id {message_id}")
    if len(different) > 1:
        for each in different:
            queue_id = next(iter(each.queue_ids), "-")
            say(f"{queue_id}  {local_time(each.time)}  {each.author}  {each.subject}")
        raise InputError(f"{len(different)} messages have that id; name one by its queue id")
    return different[0]
