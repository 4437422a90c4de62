"""`spamnb report`: a week of mail on one screen."""

import textwrap

import click

from spamnb.cli.commands.history import as_dict
from spamnb.cli.options import SettingsSource, with_settings
from spamnb.cli.output.terminal import say, say_json
from spamnb.history.report import WeeklyReport
from spamnb.history.summary import Comparison
from spamnb.policy.result import Verdict
from spamnb.server.checkup import check_up
from spamnb.settings import Use
from spamnb.store.handle import Store
from spamnb.when import local_time, parse_when, stamp

TOP_SENDERS = 5
EXAMPLES = 5
WIDTH = 78
CORRECTIONS = {
    "flagged_ham": "Good mail that was flagged",
    "missed_spam": "Spam that passed as ham",
    "unsure_spam": "Spam that passed as unsure",
}
_AS_ITEM = textwrap.TextWrapper(
    WIDTH, "  - ", "    ", break_long_words=False, break_on_hyphens=False
)


@click.command()
@click.option(
    "--since", metavar="WHEN", default="7d", help="A date or time, or an age. Default: 7d."
)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
@with_settings(Use.MODEL | Use.PEOPLE | Use.HISTORY | Use.DNS)
def report(source: SettingsSource, since: str, as_json: bool) -> None:
    """Sum up the last week: mail, corrections, and what needs a look.

    \b
      spamnb report
      spamnb report --since 14d --json
    """
    settings = source.load()
    made, _ = check_up(settings, parse_when(since))
    if as_json:
        say_json(_as_json(made))
    else:
        _print(made)
    # A script must be able to tell that the figures are not the site's.
    for name, error in made.unreadable.items():
        if name == "history" or (
            name == "model" and not Store(settings.model_location).model.exists()
        ):
            raise error


def _as_json(report: WeeklyReport) -> dict[str, object]:
    summary, comparison = report.summary, report.summary.comparison
    verdicts, corrections = summary.verdicts, summary.corrections
    other_filter = {
        "messages": comparison.messages,
        "only_spamnb_flagged": comparison.only_spamnb.total(),
        "only_other_flagged": comparison.only_other.total(),
        "spamnb_right": comparison.only_spamnb["spam"] + comparison.only_other["ham"],
        "other_right": comparison.only_spamnb["ham"] + comparison.only_other["spam"],
        "examples": [as_dict(entry) | {"taught": label} for entry, label in comparison.examples],
    }
    return {
        "since": stamp(report.since),
        "messages": verdicts.total(),
        **{verdict.value: verdicts[verdict] for verdict in Verdict},
        "corrections": {name: corrections[name] for name in CORRECTIONS},
        "spam_senders": [
            {"from": sender, "messages": count}
            for sender, count in summary.spam_senders.most_common(TOP_SENDERS)
        ],
        "held": report.model and report.model.held,
        "last_taught": report.last_lesson and stamp(report.last_lesson),
        "dropped": report.dropped,
        "other_filter": other_filter if comparison.messages else None,
        "past_outgoing_limit": list(report.accounts),
        "warnings": report.warnings,
    }


def _print(report: WeeklyReport) -> None:
    summary, verdicts = report.summary, report.summary.verdicts
    say(f"spamnb since {local_time(report.since)}")
    _heading("Needs a look" if report.warnings else "Nothing needs a look.")
    for warning in report.warnings:
        for line in _AS_ITEM.wrap(warning):
            say(line)
    if total := verdicts.total():
        _heading(f"Messages: {total:,}")
        for verdict in Verdict:
            _row(verdicts[verdict], f"{verdict} ({verdicts[verdict] / total:.1%})")
        _heading("Mistakes that people corrected")
        for name, words in CORRECTIONS.items():
            _row(summary.corrections[name], words)
    if summary.spam_senders:
        _heading("Top senders of spam")
        for sender, count in summary.spam_senders.most_common(TOP_SENDERS):
            _row(count, sender[: WIDTH - 10])
    if summary.comparison.messages:
        _print_comparison(summary.comparison)
    if model := report.model:
        _heading(f"The model has learned {model.ham:,} ham and {model.spam:,} spam.")
        say(f"Held lessons: {model.held:,}")
        say(f"Last lesson: {local_time(report.last_lesson) if report.last_lesson else 'none yet'}")


def _print_comparison(comparison: Comparison) -> None:
    ours, theirs = comparison.only_spamnb, comparison.only_other
    _heading(f"Judged by another filter too: {comparison.messages:,}")
    _row(comparison.messages - ours.total() - theirs.total(), "The two agreed")
    for name, counts, right, wrong in (
        ("spamnb", ours, ours["spam"], ours["ham"]),
        ("the other", theirs, theirs["ham"], theirs["spam"]),
    ):
        _row(counts.total(), f"Only {name} flagged it")
        if counts:
            say(f"{'':10}spamnb was right {right:,}, the other {wrong:,}, unknown {counts[None]:,}")
    if comparison.examples:
        _heading("The latest disagreements (spamnb / the other / as taught)")
    for entry, label in comparison.examples[:EXAMPLES]:
        verdicts = f"{entry.decision.verdict} / {entry.other_verdict} / {label or '?'}"
        say(f"  {verdicts:22}{entry.author}: {entry.subject}"[:WIDTH])


def _heading(text: str) -> None:
    say()
    say(text)


def _row(count: int, text: str) -> None:
    say(f"{count:8,}  {text}")
