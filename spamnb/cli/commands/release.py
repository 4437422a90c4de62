"""`spamnb release`."""

import time

import click

from spamnb.cli.options import READING, SettingsSource, with_settings
from spamnb.cli.output.terminal import say
from spamnb.errors import InputError, TemporaryError
from spamnb.history.corrections import moves_in_words, teach
from spamnb.history.entry import Entry
from spamnb.history.moves import Moves
from spamnb.history.search import History, Query
from spamnb.mail.addresses import person
from spamnb.settings import Use
from spamnb.when import local_time

SECONDS_TO_WAIT = 20


@click.command()
@click.argument("message_id", metavar="ID")
@click.option("--user", metavar="ADDRESS", required=True, help="Whose copy, or an alias.")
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
    copies = _copies(list(History(settings, user).search(Query(id=message_id))), message_id, user)
    if (name := person(user, settings.domain)) in copies:
        copies = {name: copies[name]}
    first = next(iter(copies.values()))
    say(f"From {first.author or 'nobody'}: {first.subject}")
    if first.fingerprint:
        taught = (teach(settings, reader, entry, "ham").text for reader, entry in copies.items())
        for text in dict.fromkeys(taught):
            say(text)
    for reader, entry in copies.items():
        Moves(settings, reader).request(entry, "inbox")
    end = time.monotonic() + SECONDS_TO_WAIT
    statuses = [
        status
        for reader, entry in copies.items()
        for status in Moves(settings, reader).settled(entry, end - time.monotonic())
    ]
    done = [each for each in statuses if each.state == "done"]
    for text in moves_in_words(done, named=name not in copies):
        say(text)
    if rest := [each for each in statuses if each not in done]:
        text = " ".join(moves_in_words(rest, named=name not in copies))
        error = TemporaryError if any(each.state == "waiting" for each in rest) else InputError
        raise error(text[0].lower() + text[1:-1])


def _copies(entries: list[Entry], message_id: str, user: str) -> dict[str, Entry]:
    """By reader, of whom an alias has several.

    A spammer can copy a Message-ID, so the wrong message must not be guessed.
    """
    entries = [each for each in entries if each.outcome not in ("refused", "deferred")] or entries
    different = list({each.fingerprint: each for each in reversed(entries)}.values())
    if not different:
        raise InputError(f"the history of {user} has no message with the id {message_id}")
    if len(different) > 1:
        for each in different:
            queue_id = next(iter(each.queue_ids), "-")
            say(f"{queue_id}  {local_time(each.time)}  {each.author}  {each.subject}")
        raise InputError(f"{len(different)} messages have that id; name one by its queue id")
    return {each.person: entry for entry in reversed(entries) for each in entry.recipients}
