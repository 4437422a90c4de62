"""A person's mailbox on an IMAP server, for the accounts of `sort`."""

from collections.abc import Sequence

from imapclient import IMAPClient

from spamnb.history.moves import Place
from spamnb.mailboxes.imap.folders import ImapFolder
from spamnb.mailboxes.imap.moving import junk_folder, make_junk_folder, move
from spamnb.mailboxes.moving.order import Copy
from spamnb.settings import Settings

# Without a Message-ID to search for, only the latest mail of a folder is looked at.
MOST_LISTED = 1000


class ImapMailbox:
    """For one order. `folders` are all those of the inbox's account."""

    def __init__(
        self, inbox: ImapFolder, folders: Sequence[ImapFolder], settings: Settings
    ) -> None:
        self._session = inbox.session
        own = [each for each in folders if each.session is inbox.session]
        self._inbox, self._junk = inbox, junk_folder(own, settings.junk_folder)
        self._validity: dict[str, int] = {}

    def copies(self, place: Place, message_id: str) -> list[Copy]:
        if not (folder := self._inbox if place == "inbox" else self._junk):
            return []
        path = folder.path

        def listed(client: IMAPClient) -> list[Copy]:
            self._validity[path] = self._session.open(path, anew=True).validity
            named = ["HEADER", "Message-ID", message_id] if message_id else []
            uids = client.search(["UNDELETED", *named])
            items = [b"INTERNALDATE", b"RFC822.SIZE", b"FLAGS"]
            found = client.fetch(sorted(uids)[-MOST_LISTED:], items) if uids else {}
            return [
                Copy(path, uid, date.timestamp(), size, b"\\Seen" in flags)
                for uid, each in found.items()
                for date, size, flags in [map(each.get, items)]
                if date and size and flags is not None
            ]

        return self._session.read(listed)

    def read(self, copy: Copy) -> bytes:
        def fetch(client: IMAPClient) -> bytes:
            self._session.open(copy.folder)
            found = client.fetch([copy.uid], ["BODY.PEEK[]"]).get(copy.uid, {})
            return found.get(b"BODY[]") or b""

        return self._session.read(fetch)

    def move(self, copy: Copy, to: Place, unread_only: bool) -> None:
        """IMAP has no move on a condition, but the flags were read a moment ago."""
        self._junk = junk = self._junk or make_junk_folder(self._session)
        source, target = (junk, self._inbox) if to == "inbox" else (self._inbox, junk)
        move(source, self._validity[copy.folder], [copy.uid], target)
