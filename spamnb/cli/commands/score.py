"""`spamnb score`: a verdict for each message."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from spamnb.cli.options import READING, SettingsSource, envelope_options, with_settings
from spamnb.cli.output.terminal import even_if_unread, say, say_json, warn
from spamnb.settings import Use

if TYPE_CHECKING:
    from spamnb.filter import Judge
    from spamnb.mail.envelope import Envelope
    from spamnb.mailboxes.messages import Message, Skipped
    from spamnb.policy.result import Result

EXIT_SAW_SPAM = 1


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON per message.")
@click.option("--explain", is_flag=True, help="Show the reasons, and the words that weighed most.")
@click.option("--check", is_flag=True, help="Exit with 1 if any message is spam.")
@envelope_options
@with_settings(READING | Use.VERDICT)
def score(
    source: SettingsSource,
    paths: tuple[str, ...],
    as_json: bool,
    explain: bool,
    check: bool,
    **envelope_flags: Any,
) -> None:
    """Score messages.

    Each PATH is a file, a Maildir, a folder, an mbox, or - for standard input.

    \b
      spamnb score --explain message.eml
      spamnb score --json ~/Maildir/.Junk
      spamnb score --recipient ada@example.org - < message.eml
    """
    from spamnb.filter import Judge
    from spamnb.mail.envelope import make_envelope
    from spamnb.mailboxes.messages import in_batches
    from spamnb.mailboxes.paths import Entry, entries_at, read_entries, size_of
    from spamnb.policy.result import STARTER_NOTICE, Verdict
    from spamnb.workers import map_batches

    if not paths and os.isatty(0):
        raise click.UsageError("name a message, or pipe one in")
    settings = source.load()
    envelope, judge = make_envelope(**envelope_flags), Judge(settings)

    def report(entries: list[Entry]) -> tuple[str, set[Verdict]]:
        # Once more in batches, now that the sizes of the files are known.
        batches = in_batches(read_entries(entries, settings.max_size), size_of)
        results = [each for batch in batches for each in _results(judge, batch, envelope, explain)]
        with redirect_stdout(io.StringIO()) as said:
            for path, result in results:
                if as_json:
                    say_json(_as_json(path, result, explain))
                else:
                    _print(path, result, explain)
        return said.getvalue(), {result.verdict for _, result in results}

    verdicts: set[Verdict] = set()
    entries = entries_at(paths or ("-",), settings.max_size)
    for said, seen in map_batches(report, in_batches(entries, size_of)):
        if not verdicts and judge.scorer.model_name == "starter":
            warn(STARTER_NOTICE)
        with even_if_unread() if check else nullcontext():
            sys.stdout.write(said)
        verdicts |= seen
    if judge.problem:
        warn(judge.problem)
    if not verdicts:
        warn("no messages were found; a folder's subfolders are not read")
    if check and Verdict.SPAM in verdicts:
        raise click.exceptions.Exit(EXIT_SAW_SPAM)


def _results(
    judge: "Judge", batch: "list[Message | Skipped]", envelope: "Envelope", explain: bool
) -> "Iterator[tuple[str, Result]]":
    from spamnb.mailboxes.messages import Message
    from spamnb.policy.result import Result

    messages = [entry.data for entry in batch if isinstance(entry, Message)]
    judged = iter(judge.judge_all(messages, envelope, explain=explain))
    for entry in batch:
        if isinstance(entry, Message):
            yield entry.source, next(judged).result
        else:
            yield entry.source, Result.unscored(entry.reason, judge.scorer.model_name)


def _as_json(source: str, result: "Result", explain: bool) -> dict[str, object]:
    line: dict[str, object] = {
        "source": source,
        "verdict": result.verdict,
        "score": result.score,
        "probability": result.probability,
        "model": result.model,
    }
    line["reasons"] = [{"name": name, "points": points} for name, points in result.reasons]
    if result.reason:
        line["reason"] = result.reason
    if explain:
        line["clues"] = [clue._asdict() for clue in result.clues]
    return line


def _print(source: str, result: "Result", explain: bool) -> None:
    from spamnb.policy.result import format_score
    from spamnb.reasons import sentence_of

    line = f"{source}: {result.verdict}"
    if result.score is not None:
        line += f", score {format_score(result.score)}, probability {result.probability:.4f}"
    notes = [
        note for note in (result.model == "starter" and "starter model", result.reason) if note
    ]
    say(f"{line} ({'; '.join(notes)})" if notes else line)
    if explain and result.reasons:
        say("  reasons:")
        for name, points in result.reasons:
            say(f"    {points:+6.2f}  {name}: {sentence_of(name)}")
    for heading, sign in (("towards spam", 1), ("towards ham", -1)):
        clues = [clue for clue in result.clues if clue.points * sign > 0]
        if clues:
            say(f"  {heading}:")
        for clue in clues:
            say(f"    {clue.points:+6.2f}  {clue.token[:70]}")
