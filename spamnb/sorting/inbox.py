"""An IMAP inbox that is being sorted: what awaits a verdict, and the moves that follow from one.

What is about to be moved is noted in the account's checkpoint first. So a run that is killed
leaves the next one able to finish the move, and to tell it from one of the user's.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from spamnb.errors import TemporaryError
from spamnb.learning.learner import Changes, Learner, StaleError
from spamnb.learning.lessons import fingerprint_of
from spamnb.mail.fields import read_head
from spamnb.mailboxes.base import Account, FolderEntry, FolderQuery
from spamnb.mailboxes.imap.folders import ImapFolder, Uid
from spamnb.mailboxes.imap.moving import JUNK, junk_folder, make_junk_folder, move
from spamnb.mailboxes.imap.session import RefusedError
from spamnb.mailboxes.messages import Message, Skipped, Unfetched, Unlisted, Windowed
from spamnb.mailboxes.roles import Role
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.training.checkpoints import Checkpoint, Fate, Progress, delivery_key, entry_key
from spamnb.training.observer import Observer

_NOT_BEGUN = Progress(validity=-1, unread_only_up_to=0)
# How far the server's clock may be behind ours.
_CLOCK_SLACK_SECONDS = 24 * 3600
# So many of the UIDs that a listing with gaps has passed over are kept in mind.
_MOST_UNLISTED = 5000


class Inbox:
    """For one round. With `dry_run` it moves nothing, but still changes the checkpoint."""

    def __init__(
        self,
        folder: ImapFolder,
        account: Account,
        learner: Learner,
        settings: Settings,
        observer: Observer,
        dry_run: bool,
    ) -> None:
        """Finishes what an earlier run began."""
        self.account = account.name
        self._folder, self._learner, self._dry_run = folder, learner, dry_run
        self._settings, self._observer = settings, observer
        folders = [each for each in imap_folders(account) if each.session is folder.session]
        self._junk = junk_folder(folders, settings.junk_folder)
        self._has_labels = any(each.special_use is Role.COPIES for each in folders)
        skips: list[Skipped] = []
        lines = folder.listing(skips.append)
        if skips and not lines:
            raise TemporaryError(skips[0].reason)
        self._has_gaps = any(
            isinstance(one, Unlisted) and not isinstance(one, Windowed) for one in skips
        )
        assert folder.session.opened is not None
        listed = dict(zip(lines, folder.entries(lines), strict=True))
        self._stuck: dict[str, str] = {}
        """The part of `moving` that the server still refuses to move."""
        self._present = set(map(_number, listed.values()))
        self._resume(folder.session.opened.validity, self._present)
        self.waiting = {line: entry for line, entry in listed.items() if self._awaits(entry)}
        """By their lines in the listing."""
        self.unsettled = {entry.source: _number(entry) for entry in self.waiting.values()}
        """The UIDs, by source, of those that have been neither judged nor passed over."""
        self._newest = self._progress.newest

    @property
    def junk_name(self) -> str:
        return self._junk.name if self._junk else JUNK

    def unlearn(self) -> bool:
        """Mail that has not been sorted yet must not pass because `train` took it for ham."""
        taught = self._checkpoint().folders[self._folder.location].taught

        def may_be_taught(entry: FolderEntry) -> bool:
            # Where labels stand for folders, a scan may have met it under any of them.
            return self._has_labels or entry_key(Role.KEPT, entry) in taught

        fingerprints = {
            entry_key(Role.KEPT, entry): fingerprint_of(message.data, self._settings)
            for entry, message in self._read(self._folder, may_be_taught, list(self.waiting))
        }
        with Store(self._settings.model_location).model.reading() as view:
            lessons = view.lessons_about(set(fingerprints.values()))
            ham = (one for one in lessons if (one.account, one.label) == (self.account, "ham"))
            lying = {lesson.fingerprint for lesson in ham if lesson.is_weak}
        if lying:
            forget = Changes(forget=sorted(lying), forget_account=self.account)
            with self._changing(self._progress, forget) as checkpoint:
                state = checkpoint.folders[self._folder.location]
                for key in (key for key, each in fingerprints.items() if each in lying):
                    state.taught.pop(key, None)
                state.stamp = []
        return bool(lying)

    def new_mail(self) -> Iterator[tuple[FolderEntry, Message]]:
        """What waits, less what the user has put here."""
        known, again = self._checkpoint().deliveries, self._progress.again
        query = FolderQuery(
            lambda _: True, self._settings.max_size, self._unsorted, list(self.waiting)
        )
        for entry, message in self._folder.select(query).messages:
            # Read mail that is older than what was sorted before has come from another folder.
            newest = again.get(str(_number(entry)), self._newest)
            by_hand = entry.keyword == "ham" or (entry.seen and 0 < entry.stored < newest)
            if by_hand or self._key(message) in known:
                del self.unsettled[entry.source]
            else:
                yield entry, message

    def note_verdicts(self, judged: Sequence[tuple[FolderEntry, Message, Fate]]) -> None:
        """Note the next of the new messages, and what is to become of them."""
        fates = {self._key(one): fate for _, one, fate in judged}
        moving = {
            str(_number(entry)): self._key(one) for entry, one, fate in judged if fate != Fate.KEPT
        }
        for entry, _, _ in judged:
            del self.unsettled[entry.source]
        progress = self._past([entry for entry, _, _ in judged])
        if moving and not self._dry_run:
            junk_next = progress.junk_next if self._stuck else self._junk_folder().next_uid()
            progress = progress._replace(moving=self._stuck | moving, junk_next=junk_next)
        with self._changing(progress) as checkpoint:
            checkpoint.deliveries |= fates

    def move_spam(self) -> None:
        uids = self._progress.moving.keys() - self._stuck.keys()
        if uids and not self._dry_run:
            self._note_moved(self._move(uids, copied=()))

    def finish(self) -> None:
        """Pass over what the user has put here, and note what is to be tried again."""
        if (progress := self._past(list(self.waiting.values()))) != self._progress:
            self._note(progress)

    def _resume(self, validity: int, present: set[int]) -> None:
        stored = self._checkpoint().progress.get(self._folder.location, _NOT_BEGUN)
        self._progress = stored
        if stored.validity != validity:
            start = time.time() - _CLOCK_SLACK_SECONDS
            anew = Progress(validity, unread_only_up_to=max(present, default=0), newest=start)
            with self._changing(anew) as checkpoint:
                for key in stored.moving.values():
                    checkpoint.deliveries.pop(key, None)
        elif stored.moving and not self._dry_run:
            self._finish_moving(stored, present)

    def _finish_moving(self, stored: Progress, present: set[int]) -> None:
        """One by one, so that a message which cannot be moved holds up no other."""
        recent = self._read(self._junk_folder(), lambda one: _number(one) >= stored.junk_next)
        arrived = {self._key(message) for _, message in recent}
        expunged = []
        for uid, key in stored.moving.items():
            try:
                if int(uid) in present or self._has_gaps:
                    expunged.append(self._move([uid], [int(uid)] if key in arrived else []))
            except RefusedError as error:
                self._stuck[uid] = key
                source = f"{self._folder.location}/;UID={uid}"
                reason = f"this spam stays in the inbox: {self._folder.session.reason_of(error)}"
                self._observer.skipped(Skipped(source, reason))
        self._note_moved(all(expunged))
        if expunged:
            self._observer.note(
                f"moved {len(expunged):,} to {self.junk_name}, which an earlier run had begun"
            )

    def _awaits(self, entry: FolderEntry) -> bool:
        uid, progress = _number(entry), self._progress
        if str(uid) in progress.again:
            return True
        return uid > progress.sorted_up_to and (not entry.seen or uid > progress.unread_only_up_to)

    def _past(self, entries: Sequence[FolderEntry]) -> Progress:
        progress = self._progress
        mark = max(progress.sorted_up_to, *map(_number, entries))
        again = {uid for uid in self.unsettled.values() if uid <= mark}
        if self._has_gaps:
            passed = range(progress.sorted_up_to + 1, mark)[-_MOST_UNLISTED:]
            unlisted = {*passed, *map(int, progress.again)} - self._present
            again.update(sorted(unlisted)[-_MOST_UNLISTED:])
        return progress._replace(
            sorted_up_to=mark,
            newest=max(progress.newest, *(entry.stored for entry in entries)),
            again={uid: progress.again.get(uid, self._newest) for uid in map(str, sorted(again))},
        )

    def _move(self, uids: Collection[str], copied: Collection[int]) -> bool:
        validity, junk = self._progress.validity, self._junk_folder()
        return move(self._folder, validity, list(map(int, uids)), junk, copied)

    def _note_moved(self, expunged: bool) -> None:
        if not expunged:
            self._observer.note(
                f"{self._folder.session.address} has neither MOVE nor UIDPLUS, so nothing is "
                "expunged: spam is copied to the junk folder, and marked as deleted in the inbox"
            )
        self._note(self._progress._replace(moving=self._stuck))

    def _junk_folder(self) -> ImapFolder:
        self._junk = self._junk or make_junk_folder(self._folder.session)
        return self._junk

    def _read(
        self,
        folder: ImapFolder,
        wanted: Callable[[FolderEntry], bool],
        lines: list[str] | None = None,
    ) -> Iterator[tuple[FolderEntry, Message]]:
        query = FolderQuery(wanted, self._settings.max_size, self._observer.skipped, lines)
        return folder.select(query).messages

    def _unsorted(self, skipped: Skipped) -> None:
        if isinstance(skipped, Unfetched):
            self._observer.skipped(skipped)
        else:
            del self.unsettled[skipped.source]
            self._observer.note(f"{skipped.source} stays unsorted: {skipped.reason}")

    def _key(self, message: Message) -> str:
        return delivery_key(message.data, read_head(message.data), self._settings)

    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self._learner.checkpoints(self.account), self._settings)

    def _note(self, progress: Progress) -> None:
        with self._changing(progress):
            pass

    @contextmanager
    def _changing(self, progress: Progress, changes: Changes | None = None) -> Iterator[Checkpoint]:
        """Store the progress, with what the block does to the checkpoint. May raise StaleError."""
        checkpoint = Checkpoint(stored := self._learner.checkpoints(self.account), self._settings)
        if checkpoint.progress.get(self._folder.location, _NOT_BEGUN) != self._progress:
            raise StaleError(f"another process is sorting {self.account}")
        yield checkpoint
        checkpoint.progress[self._folder.location] = progress
        changes = changes or Changes()
        changes.read_from = {self.account: stored}
        changes.checkpoints = {self.account: checkpoint.dump()}
        self._learner.apply(changes)
        self._progress = progress


def imap_folders(account: Account) -> list[ImapFolder]:
    return [folder for folder in account.folders if isinstance(folder, ImapFolder)]


def _number(entry: FolderEntry) -> int:
    return Uid.of(entry).number
