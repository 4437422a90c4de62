"""Reads the PATHs of a command line: message files, Maildirs, folders, mboxes and `-`.

A path that does not exist raises InputError before anything is read. Any other trouble with a
file or a folder is yielded as `Skipped`.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

from spamnb.errors import InputError
from spamnb.mailboxes.files import STDIN, MailFile, read_file, unreadable
from spamnb.mailboxes.flags import split_maildir_name
from spamnb.mailboxes.messages import Message as Message
from spamnb.mailboxes.messages import Skipped as Skipped
from spamnb.regex import regex

# Where a Maildir keeps its mail.
MAIL_SUBFOLDERS = ("cur", "new")
# What mail servers, mail clients and file managers keep beside the mail.
SIDE_FILE = regex(
    r"\..*|dovecot(?:[.-](?!.*\.(?:eml|mbox)$).*)?|courier(?:imap|pop)\w*|maildir(?:folder|size)"
    r"|subscriptions|.*\.msf|(?:msgFilterRules|popstate|rules)\.dat|(?:filter|junk)log\.html"
    r"|table_of_contents|Thumbs\.db|desktop\.ini",
    re.DOTALL | re.IGNORECASE,
)

Entry = Message | Skipped | MailFile


def read_paths(paths: Sequence[str], max_size: int) -> Iterator[Message | Skipped]:
    """Yield the messages at `paths`, in that order and, within a folder, by file name."""
    return read_entries(entries_at(paths, max_size), max_size)


def entries_at(paths: Sequence[str], max_size: int) -> Iterator[Entry]:
    """The same, but a Maildir's files are left for `read_entries`, which any process can call."""
    check_paths(paths)

    def entries() -> Iterator[Entry]:
        for file in chain.from_iterable(map(list_path, paths)):
            if isinstance(file, Skipped) or file.in_maildir:
                yield file
            else:
                yield from read_file(file, max_size)

    return entries()


def read_entries(entries: Iterable[Entry], max_size: int) -> Iterator[Message | Skipped]:
    for entry in entries:
        if isinstance(entry, MailFile):
            yield from read_file(entry, max_size)
        else:
            yield entry


def size_of(entry: Entry) -> int:
    """What it takes in memory."""
    return len(entry.data) if isinstance(entry, Message) else 0


def check_paths(paths: Sequence[str]) -> None:
    if list(paths).count(STDIN) > 1:
        raise InputError("standard input (-) can be read only once")
    for path in paths:
        try:
            if path != STDIN:
                os.stat(path)
        except OSError as error:
            from spamnb.mailboxes.imap.address import is_imap_url

            cause = "give it to `train --mailbox`" if is_imap_url(path) else error.strerror
            raise InputError(f"cannot read {path or repr(path)}: {cause}") from None


def list_path(path: str) -> list[MailFile | Skipped]:
    """The files that one PATH stands for."""
    if path == STDIN:
        return [MailFile(STDIN)]
    if not os.path.isdir(path):
        return [MailFile(path, _is_mail_subfolder(os.path.dirname(path)))]
    files = list_folder(path)
    if not files and _has_subfolders(path):
        return [Skipped(path, "holds no mail itself, and its subfolders are not read: name them")]
    return files


def list_folder(path: str) -> list[MailFile | Skipped]:
    """The mail files of a Maildir or of a plain folder, without those of its subfolders."""
    if found := mail_subfolders(path):
        return [file for folder in found for file in _list_files(folder, in_maildir=True)]
    return list(_list_files(path, _is_mail_subfolder(path)))


def mail_subfolders(path: str) -> list[str]:
    """A Maildir's `cur` and `new`; nothing for another folder. Archives drop the empty ones."""
    found = [each for name in MAIL_SUBFOLDERS if os.path.isdir(each := os.path.join(path, name))]
    # A folder of messages may have a subfolder that just happens to be called "new".
    if found == [os.path.join(path, "new")] and any(_list_files(path, in_maildir=False)):
        return []
    return found


def _is_mail_subfolder(path: str) -> bool:
    return os.path.basename(os.path.abspath(path)) in MAIL_SUBFOLDERS


def _list_files(folder: str, in_maildir: bool) -> Iterator[MailFile | Skipped]:
    try:
        entries = sorted(os.scandir(folder), key=attrgetter("name"))
    except OSError as error:
        yield unreadable(folder, error)
        return
    for entry in entries:
        if SIDE_FILE.fullmatch(entry.name):
            continue
        if in_maildir and "T" in (split_maildir_name(entry.name)[1] or ""):
            continue
        try:
            if entry.is_file():
                yield MailFile(entry.path, in_maildir)
            elif not stat.S_ISDIR(entry.stat().st_mode):
                yield Skipped(entry.path, "not a regular file")
        except OSError as error:
            yield unreadable(entry.path, error)


def _has_subfolders(path: str) -> bool:
    names = set(os.listdir(path)) - {*MAIL_SUBFOLDERS, "tmp"}
    return any(os.path.isdir(os.path.join(path, name)) for name in names)
