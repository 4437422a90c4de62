"""`spamnb sort`"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING

import click

from spamnb.cli.options import READING, SettingsSource, with_settings
from spamnb.cli.output.terminal import say, warn
from spamnb.errors import InputError
from spamnb.settings import Settings, Use

if TYPE_CHECKING:
    from spamnb.filter import Judge
    from spamnb.mailboxes.imap.address import ImapAddress
    from spamnb.sorting.sorter import Event, Sorted

LONGEST_SHOWN = 70


@click.command()
@click.argument("urls", metavar="[imaps://USER@HOST]...", nargs=-1)
@click.option("--watch", is_flag=True, help="Keep running, and sort mail as it arrives.")
@click.option("--dry-run", is_flag=True, help="Show what would move, and change nothing.")
@with_settings(
    READING | Use.VERDICT | Use.MAILBOXES | Use.LEARNING | Use.PEOPLE | Use.IMAP | Use.HISTORY
)
def sort(source: SettingsSource, urls: tuple[str, ...], watch: bool, dry_run: bool) -> None:
    """Move new spam from an IMAP inbox to Junk, and learn from your own moves.

    The first run sorts only unread mail. The password comes from SPAMNB_IMAP_PASSWORD,
    imap_password_command or a prompt.

    \b
      spamnb sort --dry-run imaps://ada@example.org@mail.example.org
      spamnb sort --watch imaps://ada@example.org@mail.example.org
    """
    from spamnb.mailboxes.imap.address import parse_imap_url

    settings = source.load()
    accounts = list(dict.fromkeys(map(parse_imap_url, urls or settings.imap_account)))
    if not accounts:
        raise InputError("name the account to sort, as imaps://USER@HOST or in imap_account")
    if watch and dry_run:
        raise InputError("--watch and --dry-run do not go together")
    if watch and len(accounts) > 1:
        raise InputError("--watch follows one account: start one `spamnb sort` for each")
    with _on_a_copy(settings) if dry_run else nullcontext(settings) as working:
        runs = (
            _sort(group, _trusting(names, working), _trusting(names, settings), watch, dry_run)
            for names, group in _by_provider(accounts).items()
        )
        _say_events(chain.from_iterable(runs), dry_run)
    if dry_run:
        say("This was a dry run: nothing has changed.")


def _by_provider(accounts: Iterable["ImapAddress"]) -> dict[tuple[str, ...], list[str]]:
    """The URLs, by the names under which their provider writes its checks."""
    from spamnb.mailboxes.imap.providers import results_names

    urls: dict[tuple[str, ...], list[str]] = {}
    for each in accounts:
        urls.setdefault(results_names(each.host), []).append(str(each))
    return urls


def _trusting(names: tuple[str, ...], settings: Settings) -> Settings:
    return replace(settings, trust_results=(*settings.trust_results, *names))


def _sort(
    urls: list[str], working: Settings, real: Settings, watch: bool, dry_run: bool
) -> Iterator["Event"]:
    from spamnb.cli.output.progress import Reporter
    from spamnb.learning.learner import Learner
    from spamnb.mailboxes.files import too_large
    from spamnb.mailboxes.messages import Skipped
    from spamnb.training.trainer import Trainer, TrainOptions
    from spamnb.training.watch import PatientLearner

    class SortReporter(Reporter):
        def skipped(self, item: Skipped) -> None:
            # Every run meets all the large mail again. New mail that stays unsorted gets a note.
            if item != too_large(item.source, working.max_size):
                super().skipped(item)

    with SortReporter() as reporter:
        learner = (partial(PatientLearner, observer=reporter) if watch else Learner)(
            working, create=True
        )
        trainer = Trainer(TrainOptions(mailboxes=urls), learner, working, reporter)
        click.get_current_context().with_resource(closing(trainer))
        # The trainer has made sure that the extra is installed.
        from spamnb.sorting.sorter import Sorter

        sorter = Sorter(trainer, working, partial(_judge, working, real), reporter, dry_run)
        events = sorter.watch() if watch else sorter.run(trainer.accounts())
        # The bar is for the first reading, and has to go before anything is printed.
        first = list(islice(events, 1))
    return chain(first, events)


@contextmanager
def _on_a_copy(settings: Settings) -> Iterator[Settings]:
    """Sorting learns first, so only a model that may be changed shows what it would do."""
    from tempfile import TemporaryDirectory

    from spamnb.learning.copy import copy_model
    from spamnb.store.handle import Store

    with TemporaryDirectory(prefix="spamnb-") as folder:
        copy = replace(settings, model=f"{folder}/model.db")
        if Store(settings.model_location).model.exists():
            copy_model(settings.model_location, copy.model_location, force=True, model_only=True)
        yield copy


def _judge(working: Settings, real: Settings) -> "Judge":
    from spamnb.filter import Judge
    from spamnb.policy.result import STARTER_NOTICE
    from spamnb.scoring.scorer import Scorer
    from spamnb.store.handle import Store

    # The rules lie beside the real model.
    judge = Judge(real if Store(real.model_location).model.exists() else working)
    if working != real:
        judge.scorer = Scorer(working)
    if judge.scorer.model_name == "starter":
        warn(STARTER_NOTICE)
    return judge


def _say_events(events: Iterable["Event"], dry_run: bool) -> None:
    from spamnb.cli.output.training import counted, say_update
    from spamnb.sorting.sorter import HeldBack, Sorted, Watching

    verb, moved = "Would move" if dry_run else "Moved", Counter[bool]()
    held_back = 0
    for event in events:
        if isinstance(event, Sorted):
            moved[bool(event.moved_to)] += 1
            if event.moved_to:
                say(f"{verb} to {event.moved_to}: {_describe(event)}")
        elif isinstance(event, HeldBack):
            held_back += event.messages
        elif isinstance(event, Watching):
            say("Watching for new mail. Ctrl-C stops.")
        elif not dry_run:
            say_update(*event)
        sys.stdout.flush()
    total = counted(moved.total(), "new message")
    if moved or not held_back:
        say(f"{verb} {moved[True]:,} of {total}." if moved else "There is no new mail.")
    if held_back:
        say(f"The server held back {counted(held_back, 'new message')}. The next run tries again.")


def _describe(event: "Sorted") -> str:
    from spamnb.mail.fields import read_head
    from spamnb.policy.result import format_score
    from spamnb.reading.read import shown_field

    head, charset = read_head(event.message.data), event.judged.evidence.charset
    sender, subject = (
        shown_field(head, name, charset)[:LONGEST_SHOWN] for name in (b"from", b"subject")
    )
    return f"score {format_score(event.judged.result.score)}, from {sender}: {subject}"
