"""`spamnb lessons`"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import click

from spamnb.cli.consent import confirm, with_consent, yes_option
from spamnb.cli.options import READING, SettingsSource, account_option, options, with_settings
from spamnb.cli.output.progress import Reporter
from spamnb.cli.output.terminal import say, say_json, say_table, warn
from spamnb.errors import InputError
from spamnb.learning.changes import Changes, Learned, Selection
from spamnb.learning.learner import Learner
from spamnb.learning.lessons import fingerprint_of
from spamnb.learning.status import ListedLesson, list_lessons
from spamnb.mailboxes.paths import check_paths
from spamnb.scoring.format import holds_of
from spamnb.settings import Settings, Use
from spamnb.store.lesson import LABELS, Label
from spamnb.training.named import PathReader
from spamnb.when import local_time, parse_when, stamp

_CHANGING = Use.MODEL | Use.LEARNING | Use.PEOPLE


@click.group()
def lessons() -> None:
    """List, approve, undo or redo what was taught.

    Lessons are held, and do not count, when one account contradicts the rest of the site in bulk.

    \b
      spamnb lessons list --held
      spamnb lessons approve --account ada
      spamnb lessons undo --account ada --since 2h
    """


_selecting = options(
    account_option("Only this account's lessons."),
    click.option(
        "--since",
        metavar="WHEN",
        help="Only those taught since an ISO date or time, or in the last 90m, 2h, 7d and so on.",
    ),
    click.option("--label", type=click.Choice(LABELS), help="Only those that say this."),
)
_held_option = click.option("--held", is_flag=True, help="Only those that are held.")


@lessons.command("list")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@_selecting
@_held_option
@click.option("--doubted", is_flag=True, help="Only mail that seems to lie in the wrong folder.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each lesson.")
@with_settings(READING | Use.PEOPLE)
def list_(
    source: SettingsSource,
    paths: tuple[str, ...],
    account: str | None,
    since: str | None,
    label: Label | None,
    held: bool,
    doubted: bool,
    as_json: bool,
) -> None:
    """Show who taught what and when, the newest first.

    A model holds no text. To see which messages are meant, name their folder as a PATH.

    \b
      spamnb lessons list --account ada --since 7d
      spamnb lessons list --doubted /home/ada/Maildir
    """
    settings = source.load()
    entries, nearest = list_lessons(settings, _selection(account, since, label, held))
    files = _files_by_fingerprint(paths, settings)
    entries = [
        entry
        for entry in entries
        if (entry.state == "doubted" or not doubted)
        and (entry.lesson.fingerprint in files or not paths)
    ]
    _suggest(account, nearest)
    if as_json:
        for entry in entries:
            say_json(_as_json(entry, files))
    elif entries:
        _print(entries, files)
    else:
        say(f"There are no {'held' if held else 'doubted' if doubted else 'such'} lessons.")


@lessons.command()
@_selecting
@click.option("--yes", is_flag=True, help="Do not ask.")
@with_settings(_CHANGING)
def approve(
    source: SettingsSource, account: str | None, since: str | None, label: Label | None, yes: bool
) -> None:
    """Let held lessons count.

    Lessons are held when one account contradicts the rest of the site in bulk, as when someone
    drags their inbox into Junk. Approve them if that was meant.

    \b
      spamnb lessons approve --account ada
    """
    selection = _selection(account, since, label, True)
    waiting = [entry.lesson for entry in list_lessons(source.load(), selection).entries]
    for hold in holds_of(waiting):
        say(f"Held: {hold.lessons:,} that {hold.account} marked as {hold.label}.")
    if waiting and not yes:
        confirm("Approve them?")
    # More may have been held while the question waited.
    shown = selection._replace(messages={lesson.fingerprint for lesson in waiting})
    outcome = _apply(source, Changes(approve=shown, bulk=True))
    _report("Approved", outcome.approved, "held lessons", account, outcome)


@lessons.command()
@_selecting
@_held_option
@yes_option
@with_settings(_CHANGING)
def undo(
    source: SettingsSource,
    account: str | None,
    since: str | None,
    label: Label | None,
    held: bool,
    yes: bool,
) -> None:
    """Take lessons back, and bring back the labels from before.

    It undoes all that `spamnb lessons list` shows with the same options. The mail may stay where it
    is: `train --mailbox` does not teach it again. `spamnb lessons redo` brings the lessons back.

    \b
      spamnb lessons undo --held --account ada
      spamnb lessons undo --account ada --since 2h
    """
    if account is None and since is None and not held:
        raise InputError("say what to undo, with --held, --account NAME or --since WHEN")
    changes = Changes(undo=_selection(account, since, label, held), bulk=True)
    outcome = with_consent(lambda agreed: _apply(source, replace(changes, may_wipe=agreed)), yes)
    _report("Undid", outcome.undone, "lessons", account, outcome)
    if outcome.undone:
        say("`spamnb lessons redo` takes this undo back.")


@lessons.command()
@_selecting
@with_settings(_CHANGING)
def redo(
    source: SettingsSource, account: str | None, since: str | None, label: Label | None
) -> None:
    """Take an undo back.

    With no option, it brings back what the last undo took. Otherwise it brings back all the undone
    lessons that the options select.

    \b
      spamnb lessons redo
      spamnb lessons redo --account ada --since 30d
    """
    outcome = _apply(source, Changes(redo=_selection(account, since, label, False), bulk=True))
    _report("Brought back", outcome.redone, "undone lessons", account, outcome)


def _selection(
    account: str | None, since: str | None, label: Label | None, held: bool
) -> Selection:
    return Selection(account, 0.0 if since is None else parse_when(since), held, label=label)


def _apply(source: SettingsSource, changes: Changes) -> Learned:
    return Learner(source.load()).apply(changes)


def _report(verb: str, number: int, kind: str, account: str | None, outcome: Learned) -> None:
    _suggest(account, outcome.nearest_account)
    if number:
        say(f"{verb} {number:,} {'lesson' if number == 1 else 'lessons'}.")
        if outcome.overruled:
            say(outcome.overruled_in_words)
    else:
        say(f"{verb} nothing: there are no such {kind}.")
    say(f"The model has learned {outcome.ham:,} ham and {outcome.spam:,} spam.")
    if not outcome.ready:
        say(f"It needs {outcome.missing}. Until then, the starter model answers.")
    for hold in outcome.holds:
        say(hold.advice)


def _suggest(account: str | None, nearest: str | None) -> None:
    if nearest:
        warn(f"the model has no account {account}; did you mean {nearest}?")


def _files_by_fingerprint(paths: Sequence[str], settings: Settings) -> dict[bytes, str]:
    check_paths(paths)
    with Reporter() as reporter:
        messages = PathReader(paths, settings, reporter).messages()
        return {fingerprint_of(message.data, settings): message.source for message in messages}


def _as_json(entry: ListedLesson, files: Mapping[bytes, str]) -> dict[str, object]:
    lesson = entry.lesson
    return {
        "time": stamp(lesson.time),
        "account": lesson.account or None,
        "label": lesson.label,
        "earlier_label": entry.earlier_label,
        "state": entry.state,
        "held": lesson.held,
        "doubted": entry.state == "doubted",
        "deliberate": lesson.deliberate,
        "basis": lesson.basis or None,
        "received": stamp(lesson.received) if lesson.received else None,
        "fingerprint": lesson.fingerprint.hex(),
        "source": files.get(lesson.fingerprint),
    }


def _print(entries: Sequence[ListedLesson], files: Mapping[bytes, str]) -> None:
    """Lessons that would print alike share a line."""
    rows = Counter(
        (
            local_time(entry.lesson.time),
            entry.lesson.label,
            entry.earlier_label or "-",
            entry.state,
            entry.lesson.account or "(none)",
            entry.kind,
            files.get(entry.lesson.fingerprint, ""),
        )
        for entry in entries
    )
    headings = "Lessons", "Taught", "Label", "Before", "State", "Account", "Kind"
    table = [(*headings, "Message" * bool(files))]
    table += [(f"{number:,}", *row) for row, number in rows.items()]
    say_table(table, left=range(1, 8))
