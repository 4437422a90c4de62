"""The folders that lie on a disk: a Maildir, a folder of message files, and an mbox."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, pairwise

from spamnb.mailboxes import formats
from spamnb.mailboxes.base import Fetched, FolderEntry, FolderQuery, Passage
from spamnb.mailboxes.files import (
    MailFile,
    kept,
    peek,
    read_mail,
    sizes_of,
    stored_at,
    takeout_labels,
    unreadable,
)
from spamnb.mailboxes.flags import Flags, label_of_keywords, split_maildir_name
from spamnb.mailboxes.messages import Message, OnSkip, Skipped, Unlisted
from spamnb.mailboxes.paths import MAIL_SUBFOLDERS, SIDE_FILE, list_folder
from spamnb.mailboxes.roles import Role
from spamnb.store.lesson import Label

_KEYWORDS_SIZE = 1 << 14
_UID_LIST_SIZE = 1 << 24
_SECOND = 10**9


@dataclass
class FileFolder:
    """A folder of message files."""

    name: str
    location: str
    special_use: Role | None = None
    exact_stamp = False
    _in_maildir = False

    def stamp(self) -> list[int]:
        return _folder_stamp(self.location)

    def passage(self, earlier: Sequence[int]) -> Passage | None:
        return None

    def listing(self, report: OnSkip) -> list[str]:
        return [file.path for file in kept(list_folder(self.location), report)]

    def entries(self, lines: Iterable[str]) -> Iterator[FolderEntry]:
        # Only a Maildir promises that a name is never used again.
        for path in lines:
            yield FolderEntry(path, os.fsencode(f"{os.path.basename(path)}{_stamp_of(path)}"))

    def select(self, query: FolderQuery) -> Fetched:
        lines = self.listing(query.report) if query.lines is None else query.lines
        # A whole site's mail may wait here, and a path takes far less memory than its entry.
        paths = sorted(entry.source for entry in filter(query.wanted, self.entries(lines)))
        return Fetched(sizes_of(paths), self._read(paths, query))

    def _line_of(self, path: str) -> str:
        return path

    def _read(self, paths: list[str], query: FolderQuery) -> Iterator[tuple[FolderEntry, Message]]:
        for entry in self.entries(list(map(self._line_of, paths))) if paths else ():
            file = MailFile(entry.source, self._in_maildir)
            # Opening a pipe would block for ever.
            if os.path.exists(file.path) and not os.path.isfile(file.path):
                query.report(Skipped(file.path, "not a regular file"))
                continue
            for message in read_mail(file, query.max_size, query.report):
                seen = _seen_in(file, message) if entry.seen is None else entry.seen
                yield entry._replace(seen=seen, stored=stored_at(file)), message


class Maildir(FileFolder):
    _in_maildir = True

    def stamp(self) -> list[int]:
        return [n for name in MAIL_SUBFOLDERS for n in _folder_stamp(f"{self.location}/{name}")]

    def listing(self, report: OnSkip) -> list[str]:
        lines: list[str] = []
        for subfolder in MAIL_SUBFOLDERS:
            path = f"{self.location}/{subfolder}"
            try:
                # Archives drop the empty ones.
                with suppress(FileNotFoundError, NotADirectoryError):
                    lines += [f"{subfolder}/{name}" for name in os.listdir(path)]
            except OSError as error:
                report(Unlisted(*unreadable(path, error)))
        return lines

    def entries(self, lines: Iterable[str]) -> Iterator[FolderEntry]:
        keyword_of = cache(partial(_keyword, self._keywords()))
        for line in lines:
            subfolder, _, name = line.partition("/")
            unique, flags = split_maildir_name(name)
            if "T" in (flags or "") or SIDE_FILE.fullmatch(name):
                continue
            # Thunderbird's Maildirs keep the flags in the headers.
            seen = None if flags is None and subfolder == "cur" else "S" in (flags or "")
            yield FolderEntry(
                f"{self.location}/{line}",
                os.fsencode(unique),
                seen,
                keyword_of(flags),
                answered="R" in (flags or ""),
            )

    def _line_of(self, path: str) -> str:
        return path.removeprefix(f"{self.location}/")

    def summary(self, lines: Iterable[str]) -> bytes:
        """While this stays the same, so do the entries."""
        return os.fsencode("\0".join([ascii(self._keywords()), *lines]))

    def passage(self, earlier: Sequence[int]) -> Passage | None:
        """By Dovecot's list, whose header may lag behind the lines that were appended to it."""
        data = peek(f"{self.location}/dovecot-uidlist", _UID_LIST_SIZE)
        text = os.fsdecode(data) if isinstance(data, bytes) and len(data) < _UID_LIST_SIZE else ""
        header = dict(re.findall(r" ([VN])(\d{1,10})\b", text.partition("\n")[0]))
        if len(header) < 2:
            return None
        rows = re.findall(r"(?m)^(\d{1,10}) (?:[^\n:]* )?:(.*)", text)
        names = {int(uid): os.fsencode(split_maildir_name(name)[0]) for uid, name in rows}

        def present() -> list[int]:
            found = {entry.name for entry in self.entries(self.listing(lambda _: None))}
            return [uid for uid, name in names.items() if name in found]

        mark = [int(header["V"]), max(int(header["N"]), max(names, default=0) + 1)]
        return Passage.of(earlier, mark, present)

    def _keywords(self) -> dict[str, str]:
        """Dovecot writes a folder's keywords 0 to 25 as the flags a to z."""
        table = peek(f"{self.location}/dovecot-keywords", _KEYWORDS_SIZE)
        text = table.decode("utf-8-sig", "replace") if isinstance(table, bytes) else ""
        rows = re.findall(r"(?m)^(\d\d?) +(\S+)", text)
        return {chr(ord("a") + int(number)): keyword for number, keyword in rows}


@dataclass
class Mbox:
    name: str
    location: str
    special_use: Role | None = None
    exact_stamp = True

    def stamp(self) -> list[int]:
        return _stamp_of(self.location)

    def passage(self, earlier: Sequence[int]) -> Passage | None:
        return None

    def listing(self, report: OnSkip) -> list[str]:
        """Only reading tells what an mbox holds, so one line stands for all of it."""
        return [str(self.stamp())]

    def entries(self, lines: Iterable[str]) -> Iterator[FolderEntry]:
        return (FolderEntry(self.location, line.encode()) for line in lines)

    def select(self, query: FolderQuery) -> Fetched:
        chosen = (pair for pair in self._read(query) if query.wanted(pair[0]))
        return Fetched(sizes_of([self.location]), chosen)

    def _read(self, query: FolderQuery) -> Iterator[tuple[FolderEntry, Message]]:
        path, stamp = self.location, self.stamp()
        first = Flags(start if isinstance(start := peek(path), bytes) else b"")
        # A server has numbered the messages in rising order, up to those that it has yet to see.
        uids = range(1, first.last_uid + 1 if first.placeholder else 0)
        messages = read_mail(MailFile(path), query.max_size, query.report)
        for number, (message, following) in enumerate(pairwise(chain(messages, [None]))):
            # The last message of a file that has changed meanwhile may be half written.
            if message is None or (following is None and self.stamp() != stamp):
                break
            flags = Flags(message.data)
            # The first message may be a sender's work, so it cannot vouch for itself alone.
            if number == 0 and following and flags.uid < Flags(following.data).uid:
                uids = uids or range(1, flags.last_uid + 1)
            if flags.uid in uids:
                flags.believe_server()
            uids = range(flags.uid + 1, uids.stop if flags.uid in uids else 0)
            labels = takeout_labels(path, flags)
            entry = FolderEntry(path, message.data, flags.seen, flags.keyword, labels)
            yield entry._replace(answered=flags.answered), message


def _seen_in(file: MailFile, message: Message) -> bool | None:
    is_emlx = file.path.lower().endswith(".emlx")
    return formats.was_read(file.path) if is_emlx else Flags(message.data).seen


def _keyword(keywords: dict[str, str], flags: str | None) -> Label | None:
    return label_of_keywords(keywords.get(flag, "") for flag in flags or "")


def _folder_stamp(path: str) -> list[int]:
    """Two changes in one tick of the file system's clock leave one time, so a fresh one is void."""
    stamp, now = _stamp_of(path), time.time_ns()
    changed = stamp[1] if stamp else 0
    tick = _SECOND // 20 if changed % _SECOND else 2 * _SECOND
    return [now] if abs(now - changed) < tick else stamp


def _stamp_of(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_mode]
