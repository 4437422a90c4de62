"""Lists a folder by searches, whose answers are much quicker to parse than a FETCH of the flags.

Servers leave messages out and still say OK, so the answers are checked against the folder's size.
"""

from collections.abc import Iterator
from typing import NamedTuple

from imapclient import IMAPClient

from spamnb.mailboxes.flags import label_of_keywords
from spamnb.mailboxes.imap.session import Opened, RefusedError, Session, message_limit

# imaplib takes lines of up to a million bytes, and a UID has up to ten digits.
SEARCHED_AT_ONCE = 50_000
# Messages move up when others are expunged, so one search starts inside the last.
SEARCH_OVERLAP = 1000
# UIDs may leap, so only the latest are gone through one by one.
LATEST_UIDS = 100_000


class Listing(NamedTuple):
    lines: list[str]
    validity: int
    uids: set[int]
    left_out: int
    """How many messages of the opened folder no search has found."""
    hidden: int
    """How many older ones the server keeps out of the opened folder, as Yahoo does."""

    def absent(self) -> Iterator[bytes]:
        """The entry names that are newer than the oldest one listed, and are not there."""
        newest = max(self.uids, default=0)
        start = max(min(self.uids, default=0), newest - LATEST_UIDS)
        gaps = (uid for uid in range(start, newest) if uid not in self.uids)
        return (b"%d %d" % (self.validity, uid) for uid in gaps)


def list_messages(session: Session, path: str) -> Listing:
    """Raises RefusedError if it is of no use."""

    def attempt(client: IMAPClient) -> Listing | None:
        return _list(client, session.open(path, anew=True))

    listing = session.read(attempt)
    if listing is None or listing.left_out:
        # Another client may have changed the folder between two searches.
        listing = session.read(attempt)
    if listing is None:
        raise RefusedError(f"{session.address} does not say which messages the folder holds")
    return listing


def _list(client: IMAPClient, opened: Opened) -> Listing | None:
    limit = message_limit(client)
    step, overlap = SEARCHED_AT_ONCE, SEARCH_OVERLAP
    if limit and limit <= step + overlap:
        overlap = limit // 10
        step = max(limit - overlap - 1, 1)

    def search(*criteria: str) -> set[int]:
        found: set[int] = set()
        for start in range(1, opened.messages + 1, step):
            end = start + step + overlap - 1
            found.update(
                client.search([f"{start}:{end if end < opened.messages else '*'}", *criteria])
            )
        return found

    present, unseen, answered = search("UNDELETED"), search("UNSEEN"), search("ANSWERED")
    every = present | search("DELETED") if len(present) < opened.messages else present
    if (opened.messages and not every) or (present and not unseen and not search("SEEN")):
        return None
    hidden = 0
    if limit and opened.messages >= limit:
        status = client.folder_status(opened.path, ["MESSAGES"])
        hidden = max(status.get(b"MESSAGES", 0) - max(opened.messages, len(every)), 0)
    keywords: dict[int, list[str]] = {}
    for keyword in opened.keywords:
        for uid in search("KEYWORD", keyword) if label_of_keywords([keyword]) else ():
            keywords.setdefault(uid, []).append(keyword)
    labels = {uid: label_of_keywords(each) or "" for uid, each in keywords.items()}
    lines = [
        f"{opened.validity} {uid} {'R' * (uid in answered)}{'S' * (uid not in unseen)} "
        + labels.get(uid, "")
        for uid in sorted(present)
    ]
    return Listing(lines, opened.validity, present, max(opened.messages - len(every), 0), hidden)
