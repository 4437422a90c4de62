"""Sorts the new mail of IMAP inboxes, and learns from what their readers do about that."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from spamnb.errors import InputError, SpamnbError
from spamnb.filter import Judge, Judged
from spamnb.history.recorder import Recorder
from spamnb.learning.learner import Learned
from spamnb.mail.envelope import Envelope
from spamnb.mailboxes.base import Account
from spamnb.mailboxes.imap.folders import ImapFolder
from spamnb.mailboxes.messages import Message, in_batches
from spamnb.mailboxes.moving.imap import ImapMailbox
from spamnb.mailboxes.moving.mover import Mover
from spamnb.mailboxes.moving.order import Order, carry_out
from spamnb.policy.result import Result, Verdict
from spamnb.settings import Settings
from spamnb.sorting.inbox import Inbox, imap_folders
from spamnb.training.checkpoints import Fate
from spamnb.training.observer import Observer
from spamnb.training.teaching import CLEARLY_SPAM
from spamnb.training.trainer import Plan, Trainer
from spamnb.training.watch import POLL_SECONDS, Follower, follow

SECONDS_FOR_THE_HISTORY = 30
# IDLE tells only of the inbox, so the other folders get a look this often. RFC 2177 allows 29
# minutes, but routers forget a silent connection much sooner.
IDLE_SECONDS = 30


class Sorted(NamedTuple):
    message: Message
    judged: Judged
    moved_to: str | None


class HeldBack(NamedTuple):
    """New mail that the server did not hand over. The next round asks for it again."""

    messages: int


class Watching:
    """The first round of a watch is over."""


Event = Sorted | HeldBack | Watching | tuple[Plan, Learned]


class Sorter:
    """With `dry_run` it moves nothing, but still changes the model of `settings`."""

    def __init__(
        self,
        trainer: Trainer,
        settings: Settings,
        make_judge: Callable[[], Judge],
        observer: Observer,
        dry_run: bool = False,
    ) -> None:
        self._trainer, self._settings, self._observer = trainer, settings, observer
        self._make_judge, self._dry_run = make_judge, dry_run
        self._judge: Judge | None = None
        self._last_inbox: ImapFolder | None = None
        self._movers: dict[str, Mover] = {}

    def run(self, accounts: Sequence[Account]) -> Iterator[Event]:
        try:
            yield from self._round(accounts)
        finally:
            self._stop_movers()

    def _round(self, accounts: Sequence[Account]) -> Iterator[Event]:
        for account in accounts:
            for folder in _inboxes_of(account):
                self._last_inbox = folder
                yield from self._run(account, folder)
            # Requests name an entry of the history, so without one there are none.
            name, note = account.name, self._observer.note
            if self._settings.history_days and not self._dry_run and name not in self._movers:
                move = partial(self._carry_out, name)
                self._movers[name] = Mover(self._settings, name, move, note)
        # After all the accounts, so that what one of them has junked is pulled back for the others.
        for mover in self._movers.values():
            try:
                mover.work()
            except SpamnbError as error:
                self._observer.note(f"{error}; no message is released meanwhile")

    def _carry_out(self, name: str, order: Order) -> str:
        result = "missing"
        for account in (each for each in self._trainer.accounts() if each.name == name):
            for inbox in _inboxes_of(account):
                if result == "missing":
                    mailbox = ImapMailbox(inbox, imap_folders(account), self._settings)
                    result = carry_out(order, mailbox, self._settings)
        return result

    def _has_moves(self) -> bool:
        try:
            return any(mover.has_work() for mover in self._movers.values())
        except SpamnbError:
            # The next round reports it.
            return False

    def _stop_movers(self) -> None:
        for mover in self._movers.values():
            with suppress(SpamnbError):
                mover.stop()
        self._movers = {}

    def watch(self) -> Iterator[Event]:
        """For one account, and for ever."""
        announced = False

        def work(accounts: list[Account]) -> Iterator[Event]:
            nonlocal announced
            yield from self._round(accounts)
            if not announced:
                announced = True
                yield Watching()

        try:
            yield from follow(self._trainer, None, self._observer, work, self._wait)
        finally:
            self._stop_movers()

    def _wait(self, follower: Follower) -> None:
        inbox = self._last_inbox
        assert inbox is not None
        inbox.session.read(lambda _: inbox.session.open(inbox.path))
        # IDLE tells only of what happens after the folder was opened.
        if follower.has_changed(inbox):
            time.sleep(POLL_SECONDS)
        else:
            inbox.session.idle(IDLE_SECONDS, self._has_moves)

    def _run(self, account: Account, folder: ImapFolder) -> Iterator[Event]:
        """Learn first, so that the user's latest corrections count for the new mail."""
        trainer = self._trainer
        inbox = Inbox(
            folder, account, trainer.learner, self._settings, self._observer, self._dry_run
        )
        read_early = {entry.source for entry in inbox.waiting.values() if entry.seen}
        yield from trainer.update([account._replace(unsorted=read_early)])
        if inbox.waiting:
            unlearned = inbox.unlearn()
            yield from self._sort(inbox)
            if inbox.unsettled:
                yield HeldBack(len(inbox.unsettled))
            if read_early or unlearned:
                yield from trainer.update([account._replace(changes={}, unsorted=inbox.unsettled)])

    def _sort(self, inbox: Inbox) -> Iterator[Sorted]:
        self._judge = judge = self._judge or self._make_judge()
        judge.refresh()
        if judge.problem:
            self._observer.note(judge.problem)
        envelope = Envelope(recipients=(inbox.account,))
        with self._history(judge) as recorder:
            for batch in in_batches(inbox.new_mail(), lambda pair: len(pair[1].data)):
                messages = [message for _, message in batch]
                judged = judge.judge_all([message.data for message in messages], envelope)
                fates = [_fate_of(each.result) for each in judged]
                inbox.note_verdicts(
                    [(*pair, fate) for pair, fate in zip(batch, fates, strict=True)]
                )
                # Before the move, since a later run that has to finish it does not judge again.
                for message, (result, evidence, *_) in zip(messages, judged, strict=True):
                    if recorder:
                        outcome = "moved" if _is_moved(result) else "kept"
                        recorder.record(
                            message.data, evidence, envelope, result, via="imap", outcome=outcome
                        )
                inbox.move_spam()
                for message, each in zip(messages, judged, strict=True):
                    yield Sorted(message, each, inbox.junk_name if _is_moved(each.result) else None)
        inbox.finish()

    @contextmanager
    def _history(self, judge: Judge) -> Iterator[Recorder | None]:
        if self._dry_run or not self._settings.history_days:
            yield None
            return
        note = self._observer.note
        recorder = Recorder(
            self._settings, judge, lambda count, why: note(f"{count} not recorded: {why}")
        )
        try:
            yield recorder
        finally:
            recorder.close(SECONDS_FOR_THE_HISTORY)


def _is_moved(result: Result) -> bool:
    return result.verdict is Verdict.SPAM and not result.tag_only


def _fate_of(result: Result) -> Fate:
    if not _is_moved(result):
        return Fate.KEPT
    return Fate.MOVED_AS_CLEAR_SPAM if (result.score or 0) >= CLEARLY_SPAM else Fate.MOVED


def _inboxes_of(account: Account) -> list[ImapFolder]:
    """One person may have the same name on several servers."""
    if inboxes := [folder for folder in imap_folders(account) if folder.path.upper() == "INBOX"]:
        return inboxes
    raise InputError(f"{account.name} has no inbox")
