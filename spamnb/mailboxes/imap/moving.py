"""Moves messages to the junk folder. At every instant each is in one folder, or in both."""

from collections.abc import Collection, Sequence

from imapclient import IMAPClient

from spamnb.errors import TemporaryError
from spamnb.mailboxes.imap.folders import ImapFolder, spelled
from spamnb.mailboxes.imap.session import RefusedError, Session, message_limit
from spamnb.mailboxes.roles import Role, is_called, role_of

JUNK = "Junk"


def junk_folder(folders: Sequence[ImapFolder], named: tuple[str, ...]) -> ImapFolder | None:
    """The one that the server has declared, else one that the user named, else a usual one."""

    def rank(folder: ImapFolder) -> tuple[bool, bool, int, bool]:
        unnamed = not any(is_called(folder.name, name) for name in named)
        unusual = not folder.name.lower().endswith(("junk", "spam"))
        return folder.special_use is not Role.JUNK, unnamed, folder.name.count("/"), unusual

    found = (one for one in folders if (one.special_use or role_of(one.name, named)) is Role.JUNK)
    return min(found, key=rank, default=None)


def make_junk_folder(session: Session) -> ImapFolder:
    def make(client: IMAPClient) -> ImapFolder:
        own = client.namespace().personal if client.has_capability("NAMESPACE") else None
        prefix, delimiter = own[0] if own else ("", None)
        client.create_folder(path := spelled(prefix) + JUNK)
        client.subscribe_folder(path)
        return ImapFolder(session, path, path.replace(spelled(delimiter or "/"), "/"))

    return session.once(make)


def move(
    source: ImapFolder,
    validity: int,
    uids: Collection[int],
    target: ImapFolder,
    copied: Collection[int] = (),
) -> bool:
    """`copied` are in the target already. False if the originals stay, marked as deleted."""

    def run(client: IMAPClient) -> bool:
        if source.session.open(source.path, writable=True).validity != validity:
            raise TemporaryError(f"the server has renumbered {source.location}")
        size, everything = message_limit(client) or len(uids) + 1, sorted({*uids, *copied})
        pieces = [everything[at : at + size] for at in range(0, len(everything), size)]
        return False not in [move_piece(client, piece) for piece in pieces]

    def move_piece(client: IMAPClient, piece: list[int]) -> bool:
        rest = [uid for uid in piece if uid not in copied]
        done = [str(uid) for uid in piece if uid in copied]
        if rest and client.has_capability("MOVE"):
            client.move(rest, target.path)
            if client.search(["UID", ",".join(map(str, rest)), "UNDELETED"]):
                raise RefusedError(
                    f"{source.session.address} said OK to MOVE, but left mail behind"
                )
            rest = []
        elif rest:
            client.copy(rest, target.path)
        left = client.search(["UID", ",".join(done)]) if done else []
        if not (originals := [*rest, *left]):
            return True
        client.delete_messages(originals, silent=True)
        # A plain EXPUNGE would also take whatever the user has marked as deleted (RFC 4315 2.1).
        if by_uid := client.has_capability("UIDPLUS"):
            client.uid_expunge(originals)
        return bool(by_uid)

    return source.session.once(run)
