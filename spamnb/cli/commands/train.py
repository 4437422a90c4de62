"""`spamnb train`"""

import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import click

from spamnb.cli.consent import with_consent, yes_option
from spamnb.cli.options import READING, SettingsSource, account_option, with_settings
from spamnb.cli.output import training
from spamnb.cli.output.progress import Reporter
from spamnb.cli.output.terminal import say
from spamnb.errors import InputError
from spamnb.learning.learner import Learned, Learner
from spamnb.settings import Use
from spamnb.store.lesson import NO_ACCOUNT
from spamnb.training.trainer import Plan, Trainer, TrainOptions
from spamnb.training.watch import BackOff, Follower, PatientLearner, follow


@click.command(context_settings={"allow_extra_args": True})
@click.option("--ham", metavar="PATH", multiple=True, help="Good mail. May be repeated.")
@click.option("--spam", metavar="PATH", multiple=True, help="Spam. May be repeated.")
@click.option(
    "--mailbox",
    "mailboxes",
    metavar="PATH",
    multiple=True,
    help="An account, a folder of accounts, or imaps://USER@HOST. May be repeated.",
)
@click.option(
    "--missing-ok",
    is_flag=True,
    help="Pass over a --mailbox that is missing or empty. --watch reads it once it appears.",
)
@account_option("Whose lessons these are.")
@click.option(
    "--attached",
    is_flag=True,
    help="Learn the messages attached to the --ham and --spam mail, not the covering notes.",
)
@click.option(
    "--algorithm",
    type=click.Choice(["multinomial", "bernoulli"], case_sensitive=False),
    help="Default: the model's own, or multinomial for a new model.",
)
@click.option("--rebuild", is_flag=True, help="Replace all earlier lessons with these.")
@click.option("--watch", is_flag=True, help="Keep running, and learn from moves in the mailboxes.")
@click.option("--dry-run", is_flag=True, help="Show what would be taught, and change nothing.")
@click.option(
    "--create/--no-create",
    default=None,
    help="Whether to make the model if there is none. Default: make it.",
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes that read messages. Default: one, and more for a long run.",
)
@yes_option
@with_settings(READING | Use.MAILBOXES | Use.LEARNING | Use.PEOPLE | Use.IMAP)
def train(
    source: SettingsSource,
    watch: bool,
    dry_run: bool,
    create: bool | None,
    account: str | None,
    yes: bool,
    **asked: Any,
) -> None:
    """Learn from good mail and spam.

    PATH is a message file, a Maildir, a folder of message files, an mbox, or - for standard
    input. Only --mailbox reads subfolders. With no mail, the model is fitted anew to its lessons.

    \b
      spamnb train --mailbox ~/Maildir
      spamnb train --mailbox imaps://ada@example.org@mail.example.org
      spamnb train --ham ~/Maildir --spam ~/Maildir/.Junk
      spamnb train --spam missed.eml
    """
    options = TrainOptions(account=account or NO_ACCOUNT, **asked)
    settings = source.load()
    if not (options.names_mail or options.rebuild or options.algorithm):
        options = replace(options, mailboxes=settings.imap_account)
    _check_usage(options, watch, dry_run)
    create = not _run_by_old_hook() if create is None else create
    with Reporter() as reporter:
        patient = partial(PatientLearner, observer=reporter)
        learner = (patient if watch else Learner)(settings, create=create)
        trainer = Trainer(options, learner, settings, reporter)
        click.get_current_context().with_resource(closing(trainer))
        if watch:
            # It is made first, so that it misses no move that happens during the first run.
            follower = BackOff(reporter).retry(partial(Follower, trainer, reporter.skipped))
        plan, learned = BackOff(reporter).retry(trainer.plan) if watch else trainer.plan(), None

        def apply(agreed: bool) -> tuple[Plan, Learned]:
            # The bar has to go before a question is asked.
            with reporter:
                reporter.working("Fitting the model")
                plan.changes.may_wipe = agreed
                # With --watch, no later run would make up for a fit that is put off.
                plan.changes.bulk |= watch
                return trainer.apply(plan)

        if not dry_run:
            plan, learned = with_consent(apply, yes)
    training.say_folders(plan.folders)
    if learned is None:
        training.say_plan(plan, reporter.skips, learner.location)
        return
    training.say_training(plan, learned, reporter.skips, learner.location)
    if watch:
        plan.changes.learn, plan.named = [], []  # Every lesson of the first run.
        say("Watching for moves. Ctrl-C stops.")
        sys.stdout.flush()
        for plan, learned in follow(trainer, follower, reporter, trainer.update):
            training.say_update(plan, learned)
            sys.stdout.flush()


def _check_usage(options: TrainOptions, watch: bool, dry_run: bool) -> None:
    if extra := click.get_current_context().args:
        raise InputError(
            f"{extra[0]} has no label: put --ham, --spam or --mailbox before each path, "
            "or name the folder that holds the files"
        )
    if options.attached and not (options.ham or options.spam):
        raise InputError("--attached needs the forwarded mail as --ham PATH or --spam PATH")
    if options.missing_ok and options.rebuild:
        raise InputError("--rebuild would drop the lessons of a mailbox that --missing-ok skips")
    if watch and not options.mailboxes:
        raise InputError("--watch needs a --mailbox to follow")
    if watch and dry_run:
        raise InputError("--watch and --dry-run do not go together")


def _run_by_old_hook() -> bool:
    """Sites keep a copy of the Dovecot hook, which may be older than --no-create."""
    match sys.argv[1:]:
        case ["train", "--config", _, "--ham" | "--spam", "-", account]:
            return account.startswith("--account=") and training.output_is_discarded()
    return False
