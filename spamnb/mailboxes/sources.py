"""The accounts that --mailbox names: on a disk, or on IMAP servers."""

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from spamnb.errors import InputError
from spamnb.mailboxes.accounts import check_mailboxes, find_accounts
from spamnb.mailboxes.base import Account
from spamnb.mailboxes.imap.address import is_imap_url, parse_imap_url
from spamnb.mailboxes.messages import OnSkip
from spamnb.settings import Settings

if TYPE_CHECKING:
    from spamnb.mailboxes.imap.session import Session


class Sources:
    def __init__(self, names: Sequence[str], settings: Settings, missing_ok: bool = False) -> None:
        """Raises InputError for a bad path or URL. No server is asked yet."""
        self._paths = [name for name in names if not is_imap_url(name)]
        self._missing_ok = missing_ok
        urls = [name for name in names if is_imap_url(name)]
        self.sessions = _sessions(urls, settings) if urls else []
        check_mailboxes(self._present())

    def accounts(self, report: OnSkip) -> list[Account]:
        found = find_accounts(self._present(), report)
        for session in self.sessions:
            from spamnb.mailboxes.imap.folders import list_folders

            found.append(Account(session.address.user, [*list_folders(session)]))
        return found

    def close(self) -> None:
        for session in self.sessions:
            session.close()

    def _present(self) -> list[str]:
        return [path for path in self._paths if not (self._missing_ok and _is_missing(path))]


def _is_missing(path: str) -> bool:
    """Unlike `os.path.exists`, this does not hide a lack of permission."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def is_gone(location: str, met: Collection[str]) -> bool:
    """Whether a folder that is not among those met exists no more, or was only not named."""
    if not is_imap_url(location):
        return not os.path.exists(location)
    account = "/".join(location.split("/")[:3])
    return any(each.startswith(f"{account}/") for each in met)


def _sessions(urls: Sequence[str], settings: Settings) -> list["Session"]:
    addresses = dict.fromkeys(map(parse_imap_url, urls))
    try:
        from spamnb.mailboxes.imap.connect import Secrets
        from spamnb.mailboxes.imap.session import Session
    except ImportError:
        raise InputError("IMAP needs an extra: pip install 'spamnb[imap]'") from None
    secrets = Secrets(settings)
    return [Session(address, settings, secrets) for address in addresses]
