"""Goes through one account: which of its messages teach what, and which were read before."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from spamnb.learning.changes import Healing
from spamnb.learning.lessons import Example, SourcedLesson
from spamnb.mailboxes.base import Account, Fetched, Folder, FolderEntry, FolderQuery, ListingChange
from spamnb.mailboxes.folders import Maildir
from spamnb.mailboxes.messages import Message, Skipped
from spamnb.mailboxes.roles import Role, folder_of_labels, is_inbox, role_of
from spamnb.mailboxes.sources import is_gone
from spamnb.policy.correspondents import Sent, sent_mail
from spamnb.policy.directory import Usage
from spamnb.policy.outgoing import SentSpam
from spamnb.settings import Settings
from spamnb.training.actions import Actions, Place
from spamnb.training.checkpoints import (
    Checkpoint,
    FolderState,
    entry_key,
    kept_among,
    key_of,
    keys_of_entry,
    place_of,
)
from spamnb.training.observer import Observer
from spamnb.training.teaching import Teaching
from spamnb.training.unread import Unread

# So many in one run suggest that no delivery rule files spam in the junk folder.
MANY_UNFILED = 5


@dataclass
class FolderCounts:
    """A folder's messages, and what became of them in this run."""

    role: Role
    messages: int = 0
    new: int = 0
    unseen: int = 0


class Scanned(NamedTuple):
    """What a scan has found, beside its lessons. It is far smaller than the scan."""

    account: str
    folders: dict[str, FolderCounts]
    checkpoint: bytes
    sent: dict[tuple[str, str], Sent]
    """The user's own mail, by its location and key in the checkpoint."""
    uses: set[Usage]
    deleted: set[bytes]
    """The fingerprints of the taught mail that has gone from outside Junk since the last run."""
    missed: set[bytes]
    """In a rebuild, those of the taught mail that could not be read."""
    healing: Healing | None


class Scan:
    """Making one lists the account's folders; `examples` reads them; `finish` comes last."""

    def __init__(
        self,
        account: Account,
        checkpoint: Checkpoint,
        settings: Settings,
        observer: Observer,
        rebuild: bool = False,
    ) -> None:
        self._before_rebuild: dict[str, FolderState] = {}
        if rebuild:
            # All is read again, but it stays known which moves were the user's.
            self._before_rebuild, checkpoint.folders = checkpoint.folders, {}
        self.account = account.name
        self.folders: dict[str, FolderCounts] = {}
        self.checkpoint = checkpoint
        self._sent: dict[tuple[str, str], Sent] = {}
        self.origins: dict[str, tuple[str, str, str]] = {}
        """By source, the location, the key and the folder of each message that this run took."""
        self._settings = settings
        self._observer = observer
        self._sent_spam = SentSpam(settings)
        self._unsorted = account.unsorted
        self._role = cache(partial(_role_in, account, settings))
        junk = [folder for folder in account.folders if self._role(folder.name) is Role.JUNK]
        self._has_junk = bool(junk)
        self._actions = Actions(checkpoint, settings, junk, account.unsorted, account.name)
        self._earlier: dict[str, FolderState] = {}
        """What the last run noted of the folders that are gone through again."""
        self._unread = Unread(checkpoint, self._earlier)
        met = {folder.location for folder in account.folders}
        for location in checkpoint.folders.keys() - met:
            if is_gone(location, met):
                del checkpoint.folders[location]
        self._selections = [
            (folder, self._select(folder, account.changes.get(folder.location)))
            for folder in account.folders
        ]

    def examples(self) -> Iterator[Example]:
        for folder, selection in self._selections:
            for entry, message in selection.messages:
                self._observer.read(entry.source, len(message.data))
                if lesson := self._admit(folder, entry, message):
                    label, deliberate, basis = lesson
                    yield Example(*message, label, self.account, deliberate, entry.stored, basis)
            self._add_counts(folder)
        # The model that it may hold is not kept for every account.
        self._selections, self._sent_spam = [], SentSpam(self._settings)

    def noted(self, made: SourcedLesson) -> SourcedLesson:
        """Note which message an entry was, so that a later run can tell that it has gone."""
        if origin := self.origins.get(made.source):
            location, key, name = origin
            if label := self._role(name).label:
                place = place_of(label, made.lesson.fingerprint)
                self.checkpoint.folders[location].taught[key] = place
        return made

    def drop_false_rescues(self) -> Collection[str]:
        """The sources of the examples that turned out to teach nothing."""
        sources = self._actions.settle_rescues()
        for location, key, name in map(self.origins.__getitem__, sources):
            self.checkpoint.folders[location].taught[key] = ""
            self._counts_of(name).new -= 1
        if sources and self._actions.unfiled >= MANY_UNFILED and self._has_junk:
            self._observer.note(
                f"{self.account}: {self._actions.unfiled:,} unseen messages flagged as spam lie "
                "in the inbox, and teach nothing until someone moves them"
            )
        return sources

    def finish(self, disputed: Collection[str]) -> Scanned:
        """`disputed` are the sources of the messages that were given both labels."""
        checkpoint, unread, healing = self.checkpoint, self._unread, None
        deleted = self._deleted()
        missed = unread.carry_over(self._before_rebuild) if self._before_rebuild else set()
        if checkpoint.missed_deletions and not unread.may_come:
            healing = Healing(self._kept(), checkpoint.came_marked)
        checkpoint.missed_deletions &= unread.may_come
        # When one of the two copies goes, the other must still be there to be taught.
        checkpoint.read_again(self.origins[each][:2] for each in disputed if each in self.origins)
        found = self._sent, self._actions.uses, deleted, missed, healing
        return Scanned(self.account, self.folders, checkpoint.dump(), *found)

    def _kept(self) -> set[bytes]:
        """The fingerprints of the taught mail that the account has outside Junk."""
        states = self.checkpoint.folders.values()
        return kept_among(place for state in states for place in state.taught.values())

    def _deleted(self) -> set[bytes]:
        self._unread.keep_missing()
        gone = kept_among(
            earlier.taught[key]
            for location, earlier in self._earlier.items()
            for key in earlier.taught.keys() - self.checkpoint.folders[location].taught.keys()
        )
        return gone and gone - self._kept()

    def _counts_of(self, folder_name: str) -> FolderCounts:
        return self.folders.setdefault(folder_name, FolderCounts(self._role(folder_name)))

    def _select(self, folder: Folder, change: ListingChange | None) -> Fetched:
        settings, states = self._settings, self.checkpoint.folders
        earlier = states.get(folder.location, FolderState())
        stamp = folder.stamp() if folder.exact_stamp else []
        state = FolderState(stamp=[*stamp, settings.max_size, *settings.junk_folder])
        lines, role = None, self._role(folder.name)
        holds = earlier.stamp == state.stamp
        if isinstance(folder, Maildir) and not (holds and change):
            lines, state.listing = _listed(folder, role)
        if holds:
            is_same = state.listing and state.listing == earlier.listing
            if is_same or folder.exact_stamp or change == ListingChange():
                return Fetched((), iter(()))
            if change:
                gone = {entry_key(role, entry) for entry in folder.entries(change.gone)}
                state.taught = {key: one for key, one in earlier.taught.items() if key not in gone}
                state.unseen = earlier.unseen - gone
                lines = change.new
        states[folder.location], self._earlier[folder.location] = state, earlier
        wanted = partial(self._is_new, folder, earlier)
        report = partial(self._note_skip, folder)
        query = FolderQuery(wanted, settings.max_size, report, lines, role is Role.SENT)
        selection = folder.select(query)
        self._observer.expect(selection.sizes)
        return selection

    def _note_skip(self, folder: Folder, skipped: Skipped) -> None:
        self.checkpoint.folders[folder.location].listing = ""
        self._unread.note(folder.location, self._role(folder.name), skipped)
        self._observer.skipped(skipped)

    def _is_new(self, folder: Folder, earlier: FolderState, entry: FolderEntry) -> bool:
        """Count an entry, and carry over what the last run noted about it."""
        state, name = self.checkpoint.folders[folder.location], self._folder_of(entry, folder)
        state.counts.setdefault(name, [0, 0])[0] += 1
        key = entry_key(self._role(name), entry)
        if key in earlier.taught:
            state.taught[key] = earlier.taught[key]
        elif key in earlier.unseen and entry.seen is False:
            state.leave_out(key, name)
        elif key:
            if entry.seen is None:
                # Its flags are in its header, and may change under the same name.
                state.listing = ""
            return True
        return False

    def _add_counts(self, folder: Folder) -> None:
        state = self.checkpoint.folders[folder.location]
        for name, (messages, unseen) in (state.counts or {folder.name: [0, 0]}).items():
            self._counts_of(name).messages += messages
            self._counts_of(name).unseen += unseen
        if not (folder.exact_stamp or state.listing):
            state.counts = {}

    def _folder_of(self, entry: FolderEntry, folder: Folder) -> str:
        name = folder.name
        if not entry.labels or self._role(name) not in (Role.KEPT, Role.COPIES):
            return name
        # Imported mail keeps Gmail's labels, but the folder that it was then moved to says more.
        if self._has_junk and is_inbox(name):
            return name
        return folder_of_labels(entry.labels, self._settings.junk_folder)

    def _admit(self, folder: Folder, entry: FolderEntry, message: Message) -> Teaching | None:
        """Decide what a message teaches, and note that in the counts and the checkpoint."""
        state, name = self.checkpoint.folders[folder.location], self._folder_of(entry, folder)
        key, lesson = entry_key(self._role(name), entry), None
        if label := self._role(name).label:
            earlier, place = self._earlier[folder.location], Place(folder.location, name, label)
            stayed = any(
                one in earlier.taught or one in earlier.unseen for one in keys_of_entry(key)
            )
            if not (lesson := self._actions.read(place, entry, message, stayed)):
                if entry.seen and entry.source not in self._unsorted:
                    # Reading it again would change nothing.
                    state.taught[key] = ""
                else:
                    state.leave_out(key, name)
                return None
        else:
            sent = sent_mail(message.data, self.account, self._settings)
            if sent and message.data not in self._sent_spam:
                self._sent[folder.location, key] = sent
        state.taught[key] = ""
        self._counts_of(name).new += 1
        self.origins[message.source] = folder.location, key, name
        return lesson


def _listed(folder: Maildir, role: Role) -> tuple[Sequence[str] | None, str]:
    """Its listing with the key of that, unless there are gaps."""
    gaps: list[Skipped] = []
    lines = folder.listing(gaps.append)
    return (None, "") if gaps else (lines, key_of(role.name.encode(), folder.summary(lines)))


def _role_in(account: Account, settings: Settings, folder_name: str) -> Role:
    uses = tuple((each.name, each.special_use) for each in account.folders if each.special_use)
    return role_of(folder_name, settings.junk_folder, uses)
