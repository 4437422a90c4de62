"""Finds the accounts under a path, and the folders of each. It reads no message.

A folder that cannot be listed is passed to `report`, and the search goes on.
"""

import os
import re
from collections.abc import Iterator, Sequence

from spamnb.errors import InputError
from spamnb.mailboxes.base import Account, Folder
from spamnb.mailboxes.files import STDIN, peek, unreadable
from spamnb.mailboxes.folders import FileFolder, Maildir, Mbox
from spamnb.mailboxes.formats import foreign_format, foreign_store, starts_mbox
from spamnb.mailboxes.messages import OnSkip, Skipped
from spamnb.mailboxes.paths import MAIL_SUBFOLDERS, SIDE_FILE, check_paths, mail_subfolders
from spamnb.mailboxes.roles import Role, decode_folder_name, is_usual_folder, role_of
from spamnb.printable import printable
from spamnb.regex import regex

MAX_DEPTH = 32
INBOX = "INBOX"
_MAILDIR_NAMES = {"maildir", ".maildir"}
# Named for what they hold, not for whose it is.
_IMPERSONAL_NAMES = {*_MAILDIR_NAMES, "mail", ".mail", "mbox", "mailbox", "home"}
_DOMAIN = regex(r"(?:[a-z0-9-]+\.)+(?:[a-z]{2,}|xn--[a-z0-9-]+)")
_SUFFIX = regex(r"(?:\.sbd|\.mbox|\.imapmbox|\.mbx)?(?:\.gz)?$", re.IGNORECASE)
_MAIL_ARCHIVE = regex(r".*\.(?:mbox|pst|ost|olm)(?:\.\w+)?", re.IGNORECASE)


def check_mailboxes(roots: Sequence[str]) -> None:
    """Raise InputError for a path that is missing, or that is only a part of an account."""
    if STDIN in roots:
        raise InputError("--mailbox takes a folder or an mbox file, not standard input")
    check_paths(roots)
    for root in roots:
        parent, name = os.path.split(os.path.abspath(root))
        if os.path.isdir(os.path.join(parent, "cur")) and name.lower() not in _MAILDIR_NAMES:
            raise InputError(
                f"{root} is one folder of the account {parent}: "
                "give that to --mailbox, or this to --ham or --spam"
            )


def find_accounts(roots: Sequence[str], report: OnSkip) -> list[Account]:
    """The accounts at or under `roots`. Places that give the same name are one account."""
    search = _Search(report)
    folders: dict[str, list[Folder]] = {}
    for root in map(os.path.abspath, roots):
        for path, found in search.accounts_at(root):
            if found:
                folders.setdefault(account_name(path), []).extend(found)
    return [Account(name, folders[name]) for name in sorted(folders)]


def account_name(path: str) -> str:
    """`alice` for /home/alice/Maildir, `alice@example.org` for /var/vmail/example.org/alice.

    It depends on the account's absolute path alone, not on the root where the search began.
    """
    names = [name for name in path.split(os.sep) if name] or [os.sep]
    # Inbox and Junk, given one by one, are still one account, or a move would not relabel.
    if len(names) > 1 and is_usual_folder(_without_suffix(names[-1])):
        names.pop()
    while len(names) > 1 and names[-1].lower() in _IMPERSONAL_NAMES:
        names.pop()
    name = _without_suffix(names[-1])
    if len(names) > 1 and "@" not in name and _DOMAIN.fullmatch(names[-2]):
        name += f"@{names[-2]}"
    return printable(name)


class _Search:
    """One walk. It enters no folder twice, so links can make neither loops nor copies."""

    def __init__(self, report: OnSkip) -> None:
        self._report = report
        self._visited: set[tuple[int, int]] = set()

    def accounts_at(self, root: str) -> Iterator[tuple[str, list[Folder]]]:
        if os.path.isdir(root):
            yield from self._accounts_in(root, depth=0)
        elif self._is_mbox(root, expected=True):
            yield root, [Mbox(_own_name(root), root)]

    def _accounts_in(self, path: str, depth: int) -> Iterator[tuple[str, list[Folder]]]:
        entries = self._enter(path, depth)
        if not entries:
            return
        maildirs = [entry for entry in entries if entry.name.lower() in _MAILDIR_NAMES]
        if maildirs and not mail_subfolders(path):
            # A home folder: the rest of it is not mail.
            entries = maildirs
        elif self._is_foreign(path):
            return
        elif self._is_account(path, entries):
            yield path, list(self._folders_in(path, entries, (), depth))
            return
        for entry in entries:
            if entry.name.startswith(".") and not maildirs:
                continue
            if os.path.isdir(entry.path):
                yield from self._accounts_in(entry.path, depth + 1)
            elif (depth == 0 or _MAIL_ARCHIVE.fullmatch(entry.name)) and self._is_mbox(entry.path):
                yield entry.path, [Mbox(_own_name(entry.path), entry.path)]

    def _is_foreign(self, path: str) -> bool:
        if reason := not mail_subfolders(path) and foreign_store(path):
            self._report(Skipped(path, reason))
        return bool(reason)

    def _is_account(self, path: str, entries: list[os.DirEntry[str]]) -> bool:
        if mail_subfolders(path) or any(entry.name.endswith(".msf") for entry in entries):
            return True
        usual = [
            entry
            for entry in entries
            if is_usual_folder(_without_suffix(entry.name)) and self._holds_mail(entry.path)
        ]
        if any(role_of(_without_suffix(entry.name)) is Role.KEPT for entry in usual):
            return True
        # Without an inbox, "spam" among whole accounts is the address spam@, not a folder.
        return bool(usual) and not any(_is_whole_account(entry.path) for entry in entries)

    def _holds_mail(self, path: str) -> bool:
        if not os.path.isdir(path):
            return self._is_mbox(path)
        return (
            _is_apple_folder(path)
            or bool(mail_subfolders(path))
            or any(map(_is_eml, _names_in(path)))
        )

    def _folders_in(
        self, path: str, entries: list[os.DirEntry[str]], levels: tuple[str, ...], depth: int
    ) -> Iterator[Folder]:
        name = "/".join(levels) or _own_name(path)
        is_maildir = bool(mail_subfolders(path))
        if is_maildir or any(_is_eml(entry.name) for entry in entries):
            yield (Maildir if is_maildir else FileFolder)(name, path)
        for entry in entries:
            inner = (*levels, *_levels_of(entry.name))
            if _is_apple_folder(path) and not _is_apple_folder(entry.path):
                yield from self._apple_folders(name, entry, depth)
            elif not os.path.isdir(entry.path):
                if not is_maildir and self._is_mbox(entry.path):
                    yield Mbox("/".join(inner), entry.path)
            elif is_maildir and entry.name in (*MAIL_SUBFOLDERS, "tmp"):
                continue
            # A user's link to any other folder could send the walk over the whole disk.
            elif not entry.is_symlink() or mail_subfolders(entry.path):
                below = self._enter(entry.path, depth + 1)
                if below:
                    yield from self._folders_in(entry.path, below, inner, depth + 1)

    def _apple_folders(self, name: str, entry: os.DirEntry[str], depth: int) -> Iterator[Folder]:
        """Apple Mail spreads one folder over many, and exports it as a file called mbox."""
        if entry.name == "mbox" and self._is_mbox(entry.path):
            yield Mbox(name, entry.path)
        elif entry.is_dir(follow_symlinks=False) and entry.name != "Attachments":
            below = self._enter(entry.path, depth + 1)
            if any(_is_eml(each.name) for each in below):
                yield FileFolder(name, entry.path)
            for each in below:
                yield from self._apple_folders(name, each, depth + 1)

    def _enter(self, path: str, depth: int) -> list[os.DirEntry[str]]:
        """A folder's entries, links last, so that a folder is met under its own name."""
        if depth > MAX_DEPTH:
            self._report(Skipped(path, f"more than {MAX_DEPTH} folders deep"))
            return []
        try:
            status = os.stat(path)
            if (inode := (status.st_dev, status.st_ino)) in self._visited:
                return []
            self._visited.add(inode)
            return sorted(os.scandir(path), key=lambda entry: (entry.is_symlink(), entry.name))
        except OSError as error:
            self._report(unreadable(path, error))
            return []

    def _is_mbox(self, path: str, expected: bool = False) -> bool:
        """Whether a file is an mbox. One that should be and is not is reported."""
        name = os.path.basename(path)
        if not expected and (
            SIDE_FILE.fullmatch(name) or _is_eml(name) or not os.path.isfile(path)
        ):
            return False
        head = peek(path)
        if isinstance(head, Skipped):
            self._report(head)
            return False
        if not head:
            # Mail programs keep an empty file for an empty folder.
            return expected or is_usual_folder(_without_suffix(name))
        if starts_mbox(head):
            return True
        if expected or _MAIL_ARCHIVE.fullmatch(name):
            self._report(Skipped(path, foreign_format(head) or "not an mbox"))
        return False


def _is_eml(name: str) -> bool:
    return name.lower().endswith((".eml", ".eml.gz", ".emlx"))


def _is_apple_folder(path: str) -> bool:
    return path.lower().endswith((".mbox", ".imapmbox")) and os.path.isdir(path)


def _is_whole_account(path: str) -> bool:
    return any(
        name.lower() in _MAILDIR_NAMES or (name.startswith(".") and is_usual_folder(name))
        for name in _names_in(path)
    )


def _names_in(path: str) -> list[str]:
    try:
        return os.listdir(path)
    except OSError:
        return []


def _own_name(path: str) -> str:
    """What to call the mail at the top of an account. A folder called Junk is never an inbox."""
    name = "/".join(_levels_of(os.path.basename(path)))
    return name if is_usual_folder(name) else INBOX


def _levels_of(file_name: str) -> list[str]:
    # Maildir++ spells the folder A/B as .A.B
    levels = file_name[1:].split(".") if file_name.startswith(".") else [_without_suffix(file_name)]
    return [decode_folder_name(level) for level in levels]


def _without_suffix(file_name: str) -> str:
    return _SUFFIX.sub("", file_name, count=1) or file_name
