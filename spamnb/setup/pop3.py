"""Finds the people who fetch their mail by POP3, and so never see Junk. It changes nothing.

Only Dovecot's log tells the protocols apart: a mailbox and its indexes look alike after both.
"""

import gzip
import re
import shlex
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import escape
from pathlib import Path
from typing import NamedTuple

from spamnb.mail.addresses import person
from spamnb.settings import Settings
from spamnb.setup import names, system
from spamnb.setup.dovecot import Dovecot, MailUsers, survey_accounts
from spamnb.setup.probes import Finding, named, ok, warning
from spamnb.users import all_choices

CHECK = "POP3"
DAYS = 30
MOST_JOURNAL_LINES = 200_000
_SYSLOG_FILES = ("/var/log/mail.log", "/var/log/maillog")
# From the start of the line, since a client can have any words logged further on.
_LOGIN = re.compile(
    r"(?:\w{3} )?[\d :.,+/TZ-]*?(?:\S+ dovecot(?:\[\d+\])?: )?"
    r"(imap|pop3)-login: (?:Info: )?(?:Login|Logged in): user=<([^<>\s]+)>"
)


class Readers(NamedTuple):
    """The people for whom nobody has chosen yet whether their spam is only tagged."""

    only_pop3: list[str]
    both: list[str]
    unknown: list[str]
    """Where the log shows no logins: all who have saved no sent mail, which takes IMAP."""
    has_log: bool


def readers(site: Dovecot, settings: Settings) -> Readers | None:
    """None if POP3 is off. Raises ModelError or TemporaryError if the site data is unreadable."""
    if not is_on(site):
        return None
    chosen, accounts = decided(settings), survey_accounts(site)
    imap, pop3 = users_of_each(site, accounts, settings)
    unknown: set[str] = set()
    if not (has_log := bool(imap or pop3)):
        users = {person(user, settings.domain) for user in accounts.users}
        unknown = users - chosen - set(names.senders(accounts, settings.domain))
    pop3 -= chosen
    return Readers(sorted(pop3 - imap), sorted(pop3 & imap), sorted(unknown), has_log)


def is_on(site: Dovecot) -> bool:
    return "pop3" in site.imap.words("protocols")


def decided(settings: Settings) -> set[str]:
    """Those for whom tag-only has been chosen, either way."""
    return {user for user, each in all_choices(settings).items() if each.tag_only is not None}


def users_of_each(
    site: Dovecot, accounts: MailUsers, settings: Settings
) -> tuple[set[str], set[str]]:
    """Who has lately logged in by IMAP, and who by POP3."""
    logins = logins_in(_log_lines(site))
    imap, pop3 = (
        {person(user, settings.domain) for used, user in logins if used == protocol}
        for protocol in ("imap", "pop3")
    )
    # The log remembers people who have left.
    users = {person(user, settings.domain) for user in accounts.users}
    return imap, pop3 & users if users else pop3


def logins_in(lines: Iterable[str]) -> set[tuple[str, str]]:
    """Each protocol and user."""
    matches = (_LOGIN.match(line) for line in lines if "-login: " in line)
    return {(found[1], found[2]) for found in matches if found}


def _log_lines(site: Dovecot) -> Iterator[str]:
    place = site.imap.text("info_log_path") or site.imap.text("log_path")
    if place.startswith("/") and not place.startswith("/dev/"):
        yield from _lines_of(Path(place))
    elif lines := _journal():
        yield from lines
    else:
        for file in _SYSLOG_FILES:
            yield from _lines_of(Path(file))


def _journal() -> list[str]:
    """Nothing if it has no logins. Any account can log under Dovecot's name, but not as root."""
    if not system.is_installed("journalctl"):
        return []
    newest = (f"--since=-{DAYS}d", f"--lines={MOST_JOURNAL_LINES}", "--grep=-login: Log")
    of_dovecot = ("SYSLOG_IDENTIFIER=dovecot", "_UID=0")
    lines = system.run("journalctl", "-qo", "cat", *newest, *of_dovecot, check=False).splitlines()
    return lines if logins_in(lines) else []


def _lines_of(log: Path) -> Iterator[str]:
    """With those that logrotate has moved aside lately."""
    for file in (log, *log.parent.glob(f"{escape(log.name)}[.-]*")):
        with suppress(OSError, EOFError, zlib.error):
            if file.is_file() and time.time() - file.stat().st_mtime < DAYS * 24 * 60 * 60:
                with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as lines:
                    yield from (line.decode(errors="replace") for line in lines)


def advice(found: Readers) -> Iterator[Finding]:
    other = "  # or --no-tag-only for one who looks in Junk"
    if found.only_pop3:
        detail = f"POP3 shows no Junk folder, so flagged mail is lost to {named(found.only_pop3)}"
        yield warning(CHECK, detail, _tag_only(found.only_pop3))
    if found.both:
        detail = f"POP3 shows no Junk folder, and is used beside IMAP by {named(found.both)}"
        yield warning(CHECK, detail, _tag_only(found.both) + other)
    if found.unknown:
        detail = (
            "it shows no Junk folder, and Dovecot's log has no logins yet to tell whether it is "
            f"used by {named(found.unknown)}"
        )
        mend = "spamnb user set ADDRESS --tag-only  # for each who uses POP3"
        yield warning(CHECK, detail, mend)
    if not (found.only_pop3 or found.both or found.unknown):
        seen = "nobody is seen to miss flagged mail by it"
        yield ok(CHECK, seen if found.has_log else f"{seen}, but Dovecot's log has no logins")


def _tag_only(users: Iterable[str]) -> str:
    return " && ".join(f"spamnb user set {shlex.quote(user)} --tag-only" for user in users)
