"""The mail that a command line names with --ham, --spam or `forget`."""

import os
from collections.abc import Iterator, Sequence

from spamnb.learning.lessons import Example
from spamnb.mail.wrappers import attached_messages
from spamnb.mailboxes.files import MailFile, kept, read_mail, sizes_of, stored_at, takeout_labels
from spamnb.mailboxes.flags import Flags
from spamnb.mailboxes.messages import Message, Skipped, Unreadable
from spamnb.mailboxes.paths import list_path
from spamnb.mailboxes.roles import Role, folder_of_labels, role_of
from spamnb.settings import Settings
from spamnb.store.lesson import Label
from spamnb.training.observer import Observer
from spamnb.training.own_moves import OwnMoves


class PathReader:
    """The messages at some PATHs, less those that can teach nothing."""

    def __init__(
        self, paths: Sequence[str], settings: Settings, observer: Observer, attached: bool = False
    ) -> None:
        """With `attached`, the messages that are attached to those take their place."""
        self._paths = set(paths)
        self._settings = settings
        self._observer = observer
        self._attached = attached
        self._files: list[MailFile] = []
        self.unreadable: list[Skipped] = []
        for path in paths:
            if not (listed := list_path(path)):
                observer.note(f"{path} holds no mail")
            self._files += kept(listed, self._skipped)
        observer.expect(sizes_of(file.path for file in self._files))
        self.bulk = any(map(os.path.isdir, paths))
        """Whether a folder or, once it is read, an mbox is among the paths."""

    def messages(self) -> Iterator[Message]:
        return (one for file in self._files for one in self._opened(self._read(file, None)))

    def examples(self, label: Label, account: str) -> Iterator[Example]:
        own_moves = OwnMoves(account, self._settings)
        for file in self._files:
            stored = stored_at(file)
            for message in self._opened(self._read(file, label)):
                if account and own_moves.is_echo(message.data, label):
                    self._observer.note(
                        "spamnb is moving this message itself, so it teaches nothing"
                    )
                    continue
                picked = self._attached or message.source in self._paths
                yield Example(*message, label, account, picked, stored)

    def _skipped(self, skipped: Skipped) -> None:
        if isinstance(skipped, Unreadable):
            self.unreadable.append(skipped)
        self._observer.skipped(skipped)

    def _read(self, file: MailFile, label: Label | None) -> Iterator[Message]:
        unwanted = 0
        for message in read_mail(file, self._settings.max_size, self._skipped):
            self._observer.read(file.path, len(message.data))
            in_mbox = message.source != file.path
            self.bulk |= in_mbox
            if in_mbox and label == "ham" and self._gmail_threw_out(file, message):
                unwanted += 1
            else:
                yield message
        if unwanted:
            self._observer.note(
                f"{file.path}: {unwanted:,} with Gmail's label Spam or Trash left out of "
                "the ham; --mailbox learns from the labels"
            )

    def _opened(self, messages: Iterator[Message]) -> Iterator[Message]:
        if not self._attached:
            yield from messages
            return
        for source, data in messages:
            reasons: list[str] = []
            if not (found := attached_messages(data, reasons.append)) and not reasons:
                reasons = ["has no message attached; ask for it to be forwarded as an attachment"]
            for reason in reasons:
                self._observer.skipped(Skipped(source, reason))
            for number, one in enumerate(found, 1):
                yield Message(f"{source}, attachment {number}", one)

    def _gmail_threw_out(self, file: MailFile, message: Message) -> bool:
        junk_folders = self._settings.junk_folder
        labels = takeout_labels(file.path, Flags(message.data))
        role = role_of(folder_of_labels(labels, junk_folders), junk_folders)
        return role in (Role.JUNK, Role.TRASH)
