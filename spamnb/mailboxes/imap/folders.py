"""The folders of an IMAP account. They are only ever opened read-only, and read with PEEK."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, cast

from imapclient import IMAPClient
from imapclient.exceptions import ProtocolError

from spamnb.errors import InputError
from spamnb.mail.fields import read_head
from spamnb.mailboxes.base import Fetched, FolderEntry, FolderQuery, Passage
from spamnb.mailboxes.files import checked, kept, too_large
from spamnb.mailboxes.imap.listing import list_messages
from spamnb.mailboxes.imap.session import LostError, RefusedError, Session
from spamnb.mailboxes.messages import Message, OnSkip, Unfetched, Unlisted, Windowed, in_batches
from spamnb.mailboxes.roles import Role, decode_folder_name
from spamnb.store.lesson import Label

# After so many messages in a row that cannot be fetched, the fault may be the server's.
FAILURES_IN_A_ROW = 20
# RFC 6154 2, and RFC 8457 for \Important.
_SPECIAL_USES = {
    rb"\junk": Role.JUNK,
    rb"\trash": Role.TRASH,
    rb"\drafts": Role.DRAFTS,
    rb"\sent": Role.SENT,
    rb"\archive": Role.KEPT,
    **dict.fromkeys((rb"\all", rb"\flagged", rb"\important"), Role.COPIES),
}

Sized = tuple[FolderEntry, int]
Reply = dict[bytes, Any]
# Enough of a sent message to tell whether it is spam.
_START = "<0.16384>"


class Uid(NamedTuple):
    validity: int
    number: int

    @classmethod
    def of(cls, entry: FolderEntry) -> "Uid":
        return cls(*map(int, entry.name.split()))


@dataclass
class ImapFolder:
    session: Session
    path: str
    """As the server spells it."""
    name: str
    special_use: Role | None = None
    exact_stamp = False

    def __post_init__(self) -> None:
        self.location = f"{self.session.address}/{self.name}"

    def stamp(self) -> list[int]:
        try:
            return list(self._status().values())
        except RefusedError:
            return []

    def next_uid(self) -> int:
        """No message that arrives from now on gets a lower one."""
        with suppress(RefusedError, KeyError):
            return self._status()[b"UIDNEXT"]
        return max(list_messages(self.session, self.path).uids, default=0) + 1

    def passage(self, earlier: Sequence[int]) -> Passage | None:
        def present() -> set[int]:
            listing = list_messages(self.session, self.path)
            if listing.left_out:
                raise RefusedError("what was left out would count as having passed through")
            return listing.uids

        try:
            status = self._status()
            mark = [status.get(b"UIDVALIDITY", 0), status.get(b"UIDNEXT", 0)]
            return Passage.of(earlier, mark, present) if all(mark) else None
        except RefusedError:
            return None

    def listing(self, report: OnSkip) -> list[str]:
        try:
            listing = list_messages(self.session, self.path)
        except RefusedError as error:
            report(Unlisted(self.location, self.session.reason_of(error)))
            return []
        if count := listing.left_out:
            report(Unlisted(self.location, f"the server did not list {count:,} of its messages"))
        elif listing.hidden:
            older = Windowed(self.location, "its older mail, which the server does not show")
            older.absent = listing.absent()
            report(older)
        return listing.lines

    def entries(self, lines: Iterable[str]) -> Iterator[FolderEntry]:
        for line in lines:
            validity, uid, flags, keyword = line.split(" ")
            label = cast(Label, keyword) or None
            yield FolderEntry(
                f"{self.location}/;UID={uid}",
                f"{validity} {uid}".encode(),
                "S" in flags,
                label,
                answered="R" in flags,
            )

    def select(self, query: FolderQuery) -> Fetched:
        lines = self.listing(query.report) if query.lines is None else query.lines
        chosen = sorted(filter(query.wanted, self.entries(lines)), key=Uid.of)
        if query.start_is_enough:
            return Fetched((), self._read([(entry, 0) for entry in chosen], _START, query))
        sized = []
        unsized = [(entry, 0) for entry in chosen]
        for entry, found in self._fetch(unsized, ["RFC822.SIZE", "INTERNALDATE"], query.report):
            size, date = found.get(b"RFC822.SIZE"), found.get(b"INTERNALDATE")
            size = size if isinstance(size, int) else 0
            if size > query.max_size:
                query.report(too_large(entry.source, query.max_size))
            else:
                sized.append((entry._replace(stored=date.timestamp() if date else 0.0), size))
        sizes = ((entry.source, size) for entry, size in sized)
        return Fetched(sizes, self._read(sized, "", query))

    def _status(self) -> dict[bytes, int]:
        def status(client: IMAPClient) -> dict[bytes, int]:
            # RFC 3501 6.3.10: the status of the selected folder may lag until a NOOP.
            if self.session.opened and self.session.opened.path == self.path:
                client.noop()
            asked = ["UIDVALIDITY", "UIDNEXT", "MESSAGES", "UNSEEN"]
            asked += ["HIGHESTMODSEQ"] * client.has_capability("CONDSTORE")
            found = client.folder_status(self.path, asked)
            return {name: value for name, value in found.items() if isinstance(value, int)}

        return self.session.read(status)

    def _read(
        self, sized: list[Sized], part: str, query: FolderQuery
    ) -> Iterator[tuple[FolderEntry, Message]]:
        item = f"BODY.PEEK[]{part}"
        for entry, found in self._fetch(sized, [item], query.report):
            data = found[_name_in_reply(item)]
            if _is_stand_in(data):
                query.report(Unfetched(entry.source, "Exchange sent an error report in its place"))
                continue
            for message in kept([checked(entry.source, data, query.max_size)], query.report):
                yield entry, message

    def _fetch(
        self, sized: list[Sized], items: list[str], report: OnSkip
    ) -> Iterator[tuple[FolderEntry, Reply]]:
        """In order. Each of the others is reported, unless it has left the folder."""
        failures = 0
        batches = in_batches(sized, itemgetter(1))
        replies = (pair for batch in batches for pair in self._fetch_batch(batch, items))
        for entry, reply in replies:
            if not isinstance(reply, str):
                failures = 0
                yield entry, reply
                continue
            report(Unfetched(entry.source, reply))
            failures += 1
            if failures == FAILURES_IN_A_ROW and entry != sized[-1][0]:
                # Asking for each of thousands would only get the account shut out.
                if any(isinstance(last, str) for _, last in self._fetch_batch(sized[-1:], items)):
                    report(Unfetched(self.location, "the server sends none of its other mail"))
                    return
                failures = 0

    def _fetch_batch(
        self, batch: list[Sized], items: list[str]
    ) -> Iterator[tuple[FolderEntry, Reply | str]]:
        """Each message that is still there, with the server's reply or why there is none."""
        try:
            replies = self.session.read(partial(self._ask, batch, items))
        except (RefusedError, LostError) as error:
            if isinstance(error.__context__, TimeoutError):
                raise
            replies = dict.fromkeys((entry for entry, _ in batch), self.session.reason_of(error))
        failed = [pair for pair in batch if isinstance(replies.get(pair[0]), str)]
        if len(batch) == 1 or not failed:
            yield from replies.items()
        elif len(failed) == len(batch):
            # One message that is gone or damaged must not cost the others.
            yield from self._fetch_batch(batch[: len(batch) // 2], items)
            yield from self._fetch_batch(batch[len(batch) // 2 :], items)
        else:
            yield from (replies | dict(self._fetch_batch(failed, items))).items()

    def _ask(
        self, batch: list[Sized], items: list[str], client: IMAPClient
    ) -> dict[FolderEntry, Reply | str]:
        if self.session.open(self.path).validity != Uid.of(batch[0][0]).validity:
            return dict.fromkeys((entry for entry, _ in batch), "its folder was renumbered")
        asked = {Uid.of(entry).number: (entry, size) for entry, size in batch}
        found = client.fetch(list(asked), items)
        replies: dict[FolderEntry, Reply | str] = {}
        for uid, (entry, size) in asked.items():
            if _answers(found.get(uid, {}), items, size):
                replies[entry] = found[uid]
            elif len(batch) > 1 or self._is_there(uid, client):
                replies[entry] = "the server did not send it"
        return replies

    def _is_there(self, uid: int, client: IMAPClient) -> bool:
        """One that has moved will be met where it went. A silent search alone proves nothing."""
        before = self.session.open(self.path)
        after = self.session.open(self.path, anew=True)
        return after.messages == before.messages or bool(client.search(["UID", str(uid)]))


def _name_in_reply(item: str) -> bytes:
    """RFC 3501 7.4.2"""
    return item.replace(".PEEK", "").replace(_START, "<0>").encode()


def _answers(reply: Reply, items: list[str], size: int) -> bool:
    """A server may send NIL, an empty body, or only news of another client's flags."""
    names = list(map(_name_in_reply, items))
    if names[0].startswith(b"BODY"):
        body = reply.get(names[0])
        return isinstance(body, bytes) and bool(body or not size)
    return any(name in reply for name in names)


def _is_stand_in(data: bytes) -> bool:
    """Exchange writes one for what is no mail. A spammer's copy would have a Received field."""
    if b"From: Microsoft Exchange Server" not in data[:1000]:
        return False
    fields = read_head(data).first
    return b"received" not in fields and b"@" not in fields.get(b"from", b"@")


def list_folders(session: Session) -> list[ImapFolder]:
    """The user's own folders, without those that others share with them."""

    def own_folders(client: IMAPClient) -> list[ImapFolder]:
        spaces = client.namespace() if client.has_capability("NAMESPACE") else ()
        foreign = tuple(
            spelled(prefix) for kind in spaces[1:] for prefix, _ in kind or () if prefix
        )
        try:
            listed = client.list_folders()
        except ProtocolError as error:
            if "No closing ']'" not in str(error):
                raise
            raise InputError(
                f'{session.address} has a folder whose name has "[" with no "]" after it, '
                "which IMAPClient cannot read: rename that folder"
            ) from None
        if not listed:
            raise RefusedError(f"{session.address} lists no folder, not even the inbox")
        folders = []
        for flags, delimiter, raw in listed:
            path, attributes = spelled(raw), [flag.lower() for flag in flags]
            if not ({rb"\noselect", rb"\nonexistent"} & {*attributes} or path.startswith(foreign)):
                name = decode_folder_name(path.replace(spelled(delimiter or "/"), "/"))
                use = next(filter(None, map(_SPECIAL_USES.get, attributes)), None)
                folders.append(ImapFolder(session, path, name, use))
        return sorted(folders, key=lambda folder: folder.name)

    return session.read(own_folders)


def spelled(name: bytes | str) -> str:
    """IMAPClient gives a name as bytes, unless it looks like a number."""
    return name if isinstance(name, str) else name.decode(errors="replace")
