"""`spamnb history`: where a message went, and why."""

import shutil
import sys
from collections.abc import Container
from datetime import UTC, datetime
from itertools import islice

import click

from spamnb.cli.options import SettingsSource, with_settings
from spamnb.cli.output.terminal import say, say_json, say_table, warn
from spamnb.errors import InputError, ModelError, SpamnbError
from spamnb.history.corrections import moves_in_words, why_it_does_not_count
from spamnb.history.entry import Entry
from spamnb.history.moves import Moves, Status
from spamnb.history.search import History, Labels, Query
from spamnb.history.wording import outcome_in_words, shown_reasons, verdict_in_words
from spamnb.policy.result import Verdict, format_score
from spamnb.reasons import sentence_of
from spamnb.settings import Settings, Use
from spamnb.store.handle import Store
from spamnb.when import local_time, parse_when

ROWS_IN_A_TABLE = 50
WIDEST_SENDER, WIDEST_ADDRESS = 48, 32
HEADINGS = ("Time", "Verdict", "Score", "From", "To", "Subject")


@click.command()
@click.option("--user", metavar="ADDRESS", help="Only this person's mail, as they would see it.")
@click.option("--from", "sender", metavar="TEXT", help="Parts of the sender's name or address.")
@click.option("--subject", metavar="TEXT", help="Parts of the subject, in any order.")
@click.option("--id", "message_id", metavar="ID", help="A Message-ID or a queue id.")
@click.option(
    "--verdict",
    type=click.Choice([each.value for each in Verdict], case_sensitive=False),
    help="Only mail with this verdict.",
)
@click.option("--since", metavar="WHEN", help="A date or time, or an age such as 2h or 7d.")
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"At most this many, or 0 for all. Default: {ROWS_IN_A_TABLE}, and all with --json.",
)
@click.option("--explain", is_flag=True, help="Print every detail of each, with the reasons.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each message.")
@with_settings(Use.MODEL | Use.PEOPLE | Use.HISTORY)
def history(
    source: SettingsSource,
    since: str | None,
    limit: int | None,
    explain: bool,
    as_json: bool,
    **texts: str | None,
) -> None:
    """Show what became of recent mail, and why. The newest comes first.

    \b
      spamnb history --user ann@example.org --from bank --since 2d
      spamnb history --subject invoice --explain
      spamnb history --id 4XkQ2p0Zz1z9sWd
    """
    if any(text is not None and not text.strip() for text in texts.values()):
        raise InputError("--user, --from, --subject and --id cannot be empty")
    settings, user = source.load(), texts.pop("user")
    start = 0.0 if since is None else parse_when(since)
    journal = History(settings, user)
    if not journal.exists():
        warn(_why_there_is_none(settings))
        return
    sender, subject, message_id, verdict = (
        texts[name] or "" for name in ("sender", "subject", "message_id", "verdict")
    )
    entries = journal.search(Query(sender, subject, message_id, verdict, start))
    if limit is None and not as_json:
        limit = ROWS_IN_A_TABLE
    newest = islice(entries, min(limit, sys.maxsize) if limit else None)
    pulled = _pulled_back(settings, user)
    if as_json:
        for entry in newest:
            say_json(as_dict(entry) | {"pulled_back": pulled.get(entry.number, [])})
        return
    shown = list(newest)
    if not shown:
        warn("no message in the history matches" + _hint(user, settings))
    elif explain or message_id:
        moves = Moves(settings, user).of(shown)
        for entry, labels in _with_labels(journal, shown):
            _print_details(entry, labels, moves.get(entry.number, []), named=user is None)
    else:
        _print_table(shown, pulled)
    if next(entries, None):
        warn(f"these are the newest {limit:,}; --limit 0 shows all")


def as_dict(entry: Entry) -> dict[str, object]:
    verdict, score, reasons, reason, thresholds, rule, _ = entry.decision
    return {
        "time": datetime.fromtimestamp(entry.time, UTC).isoformat(timespec="milliseconds"),
        "id": f"<{entry.message_id}>" if entry.message_id else None,
        "queue_id": next(iter(entry.queue_ids), None),
        "from": entry.author or None,
        "from_name": entry.author_name or None,
        "sender": entry.sender,
        "recipients": entry.addresses,
        "aliases": entry.aliases,
        "client": entry.client,
        "helo": entry.helo,
        "user": entry.user,
        "subject": entry.subject,
        "verdict": verdict,
        "score": score,
        "reasons": [{"name": name, "points": points} for name, points in reasons],
        "reason": reason,
        "spam_score": thresholds and thresholds[0],
        "rule": rule and dict(zip(("action", "pattern", "owner"), rule, strict=True)),
        "model": entry.model,
        "other_verdict": entry.other_verdict,
        "via": entry.via,
        "outcome": entry.outcome,
        "refused_by": entry.refused_by or None,
        "reply": entry.reply or None,
    }


def _why_there_is_none(settings: Settings) -> str:
    model = Store(settings.model_location).model
    if settings.model and not model.exists():
        raise ModelError(f"the model {model.location} does not exist")
    if settings.history_days:
        return "no mail has been recorded yet"
    return "no history is kept; to keep one, set history_days = 14 and reload spamnb"


def _with_labels(journal: History, entries: list[Entry]) -> list[tuple[Entry, Labels]]:
    try:
        return list(journal.with_labels(entries))
    except SpamnbError as error:
        warn(f"warning: the lessons are left out: {error}")
        return [(entry, Labels()) for entry in entries]


def _pulled_back(settings: Settings, user: str | None) -> dict[int, list[str]]:
    """For whom, by the number of the entry."""
    people: dict[int, list[str]] = {}
    try:
        for move in Moves(settings, user).pulled_back():
            people.setdefault(move.number, []).append(move.person)
    except SpamnbError as error:
        warn(f"warning: what was pulled back is left out: {error}")
    return people


def _hint(user: str | None, settings: Settings) -> str:
    bare = user and "@" not in user and not settings.domain
    return "; give --user a whole address, or set `domain`" if bare else ""


def _print_table(entries: list[Entry], pulled: Container[int]) -> None:
    rows = (_cells(entry, entry.number in pulled) for entry in entries)
    say_table([HEADINGS, *rows], left=(0, 1, 3, 4, 5), narrow=_narrow)


def _narrow(widths: list[int]) -> None:
    # One long address must not widen every row.
    widths[3:5] = min(widths[3], WIDEST_SENDER), min(widths[4], WIDEST_ADDRESS)
    if sys.stdout.isatty():
        room = max(shutil.get_terminal_size().columns - sum(widths[:3]) - 2 * 5, 30)
        widths[3:5] = (min(width, room // 3) for width in widths[3:5])
        widths[5] = room - widths[3] - widths[4]


def _cells(entry: Entry, is_pulled_back: bool) -> tuple[str, ...]:
    first, *others = entry.addresses or ["-"]
    score = entry.decision.score
    return (
        f"{datetime.fromtimestamp(entry.time):%b %d %H:%M}",
        "pulled back" if is_pulled_back else entry.decision.verdict,
        "-" if score is None else format_score(score),
        (entry.author or entry.sender or "-") + (entry.author_name and f" ({entry.author_name})"),
        f"{first} +{len(others)}" if others else first,
        entry.subject,
    )


def _print_details(entry: Entry, labels: Labels, statuses: list[Status], named: bool) -> None:
    verdict, score, reason = entry.decision.verdict, entry.decision.score, entry.decision.reason
    reasons = shown_reasons(entry.decision)
    lessons = [
        f"{account or 'The postmaster'} marked it as {label}. "
        + why_it_does_not_count(labels, account)
        for account in sorted({*labels, *labels.held})
        if (label := labels.said_by(account))
    ]
    lines: dict[str, str | list[str] | None] = {
        "Time": local_time(entry.time),
        "From": f"{entry.author_name} <{entry.author}>".strip() if entry.author else "",
        "Sender": "" if entry.sender is None else f"<{entry.sender}>",
        "To": ", ".join(entry.addresses),
        "Through": ", ".join(entry.aliases),
        "Subject": entry.subject,
        "Message-ID": entry.message_id and f"<{entry.message_id}>",
        "Queue id": ", ".join(entry.queue_ids),
        "Client": " ".join(filter(None, (entry.client, entry.helo))),
        "Verdict": f"{verdict}: {reason}" if reason else verdict,
        "Why": verdict_in_words(entry.decision),
        "Score": "" if score is None else format_score(score),
        "Reasons": [f"{name} {points:+.1f}: {sentence_of(name)}" for name, points in reasons],
        "Other filter": entry.other_verdict,
        "Outcome": f"{entry.outcome} ({entry.via})",
        "Refusal": outcome_in_words(entry) if entry.reply else "",
        "Taught": [line.rstrip() for line in lessons],
        "Moves": moves_in_words(statuses, named=named),
    }
    for name, value in lines.items():
        for at, line in enumerate(value if isinstance(value, list) else filter(None, [value])):
            say(f"{'' if at else name + ':':14}{line}")
    say()
