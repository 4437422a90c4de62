"""`spamnb evaluate`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from spamnb.bayes.weights import Algorithm
from spamnb.cli.options import READING, SettingsSource, json_option, with_settings
from spamnb.cli.output import evaluation
from spamnb.cli.output.progress import Reporter
from spamnb.cli.output.terminal import say, say_json, say_table, warn
from spamnb.errors import InputError
from spamnb.learning.lessons import SourcedLesson
from spamnb.policy.result import format_score
from spamnb.rates import Rate
from spamnb.scoring.format import READY_AT
from spamnb.settings import Settings, Use
from spamnb.training.collect import lessons_from_paths
from spamnb.training.observer import Observer

if TYPE_CHECKING:
    from spamnb.evaluate.mail import CrossValidation, MailReport

FOLDS = 5
TABLED_THRESHOLDS = (0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0)


@click.command()
@click.option(
    "--ham", metavar="PATH", multiple=True, required=True, help="Good mail. May be repeated."
)
@click.option("--spam", metavar="PATH", multiple=True, required=True, help="Spam. May be repeated.")
@click.option(
    "--folds", metavar="K", type=click.IntRange(2), help=f"For cross-validation. Default: {FOLDS}."
)
@click.option(
    "--algorithm",
    type=click.Choice(["multinomial", "bernoulli"], case_sensitive=False),
    help="For cross-validation. Default: multinomial.",
)
@json_option
@evaluation.plot_option
@with_settings(READING | Use.VERDICT | Use.LEARNING)
def evaluate(
    source: SettingsSource,
    ham: Sequence[str],
    spam: Sequence[str],
    folds: int | None,
    algorithm: Algorithm | None,
    as_json: bool,
    plot: str | None,
) -> None:
    """Measure the filter on labelled mail. No model is changed.

    It cross-validates: each part of the mail is scored by a model of the other parts. With
    --model on the command line, and no --folds, it tests that model instead.

    \b
      spamnb evaluate --ham ~/Maildir --spam ~/Maildir/.Junk --plot filter.png
    """
    from spamnb.evaluate.mail import CrossValidation, MailReport, Trial, score_mail
    from spamnb.evaluate.plot import draw_mail

    settings = source.load()
    trial = Trial.stored(settings) if _tests_model(source, folds, algorithm) else None
    algorithm = trial.model.weights.formula.algorithm if trial else algorithm or "multinomial"
    with Reporter() as reporter:
        mail = _read(ham, spam, settings, reporter)
        reporter.working("Measuring")
        validation = CrossValidation(mail, folds or FOLDS, algorithm)
        if trial is None:
            _check_enough(validation)
        elif learned := sum(trial.was_taught(taught.lesson) for taught in mail):
            warn(f"the model has learned {learned:,} of these messages, so the figures flatter it")
        report = MailReport(score_mail(trial, mail) if trial else validation.scores)
        curve = validation.learning_curve() if plot and validation.is_possible else {}
    show = _say_fields if as_json else _say_report
    try:
        show(report, settings, algorithm, None if trial else validation.folds)
    finally:  # also when `head` has closed the pipe
        if plot:
            by_size = {size: MailReport(scored) for size, scored in curve.items()}
            draw_mail(report, by_size, settings.spam_score, plot)


def _tests_model(source: SettingsSource, folds: int | None, algorithm: str | None) -> bool:
    # The flag alone counts: a config file names the model that has learned this very mail.
    if source.flags["model"] is None:
        return False
    if folds:
        warn("--folds cross-validates new models, so --model is not read")
    elif algorithm:
        raise InputError("--algorithm is for cross-validation; the model has its own")
    return not folds


def _read(
    ham: Sequence[str], spam: Sequence[str], settings: Settings, observer: Observer
) -> list[SourcedLesson]:
    collected = lessons_from_paths(ham, spam, settings, observer)
    for label in ("ham", "spam"):
        if not collected.count()[label]:
            raise InputError(f"--{label} gave no message to measure with")
    if collected.copies:
        warn(f"copies of a message count once: {collected.copies:,} left out")
    if collected.overflow:
        warn(f"the oldest {collected.overflow:,} messages are left out; see --max-lessons")
    return collected.taught


def _check_enough(validation: "CrossValidation") -> None:
    ham, spam = validation.distinct["ham"], validation.distinct["spam"]
    if not validation.is_possible:
        raise InputError(
            "cross-validation needs at least 2 ham and 2 spam with different bodies, "
            f"and found {ham:,} and {spam:,}"
        )
    if min(ham, spam) * (1 - 1 / validation.folds) < READY_AT:
        warn(f"too little mail to tell much: a model is ready at {READY_AT} of each class")


def _thresholds(settings: Settings) -> list[float]:
    return sorted({*TABLED_THRESHOLDS, settings.spam_score})


def _rate_fields(rate: Rate) -> dict[str, object]:
    return {"count": rate.count, "rate": rate.share, "interval": rate.interval}


def _errors_at(report: "MailReport", threshold: float) -> dict[str, object]:
    return {
        "spam_score": threshold,
        "ham_flagged": _rate_fields(report.ham_flagged(threshold)),
        "spam_missed": _rate_fields(report.spam_missed(threshold)),
    }


def _say_fields(
    report: "MailReport", settings: Settings, algorithm: str, folds: int | None
) -> None:
    unsure_ham, unsure_spam = report.unsure(settings.unsure_score, settings.spam_score)
    bands = [
        {"from": low, "to": high, "messages": spam.total, "predicted": mean, "observed": spam.share}
        for low, high, mean, spam in report.calibration()
    ]
    say_json(
        {
            "method": "cross-validation" if folds else "test",
            "folds": folds,
            "algorithm": algorithm,
            "ham": len(report.ham),
            "spam": len(report.spam),
            **_errors_at(report, settings.spam_score),
            "unsure": {"ham": unsure_ham, "spam": unsure_spam},
            "one_minus_auc": report.ranking_errors(),
            "brier_score": report.brier_score(),
            "calibration": bands,
            "cuts": [_errors_at(report, threshold) for threshold in _thresholds(settings)],
            "likely_mislabelled": [message._asdict() for message in report.suspects()],
        }
    )


def _say_report(
    report: "MailReport", settings: Settings, algorithm: str, folds: int | None
) -> None:
    method = f"Cross-validation in {folds} folds" if folds else "Test of the model"
    say(f"{method} ({algorithm}), on {len(report.ham):,} ham and {len(report.spam):,} spam")
    say()
    threshold = settings.spam_score
    unsure_ham, unsure_spam = report.unsure(settings.unsure_score, threshold)
    summary = [
        ("Ham flagged", report.ham_flagged(threshold)),
        ("Spam missed", report.spam_missed(threshold)),
        ("Unsure", f"{unsure_ham:,} ham, and {unsure_spam:,} of the missed spam"),
        ("1 - AUC", f"{report.ranking_errors():.4%} of ham and spam pairs are in the wrong order"),
    ]
    say_table(summary, left=2)
    _say_thresholds(report, settings)
    _say_calibration(report)
    if suspects := report.suspects():
        say()
        say("Most likely mislabelled:")
        for message in suspects:
            score = format_score(message.score)
            say(f"  given as {message.label:4}  score {score:>5}  {message.source}")


def _say_thresholds(report: "MailReport", settings: Settings) -> None:
    rows = [("Spam score", "Ham flagged", "Spam missed")]
    for threshold in _thresholds(settings):
        rates = report.ham_flagged(threshold), report.spam_missed(threshold)
        flagged, missed = (f"{rate.count:,} {f'({rate.share:.2%})':>9}" for rate in rates)
        rows.append(
            (f"{'now ' * (threshold == settings.spam_score)}{threshold:g}", flagged, missed)
        )
    say()
    say_table(rows, left=0)


def _say_calibration(report: "MailReport") -> None:
    rows = [
        (f"{low:g} to {high:g}", f"{spam.total:,}", f"{mean:.2%}", f"{spam.share:.2%}")
        for low, high, mean, spam in report.calibration()
    ]
    say()
    say_table([("Probability", "Messages", "Spam expected", "Spam found"), *rows])
