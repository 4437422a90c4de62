"""A person's mailbox through doveadm, in whatever format Dovecot keeps it.

doveadm runs no Sieve script, so Dovecot's hook does not learn from these moves.
"""

import json
import re
import subprocess
from collections.abc import Callable
from typing import Any

from spamnb.errors import TemporaryError
from spamnb.history.moves import Place
from spamnb.mailboxes.moving.order import Copy, NoMailboxError
from spamnb.mailboxes.roles import Role, role_of
from spamnb.policy.site_data import spellings
from spamnb.settings import Settings

INBOX, JUNK = "INBOX", "Junk"
LONGEST_SECONDS = 120
EX_NOUSER = 67
# To doveadm * and ? stand for many users, and Dovecot may make a path of a name.
_ACCOUNT = re.compile(r"\w[\w.'&=@-]{0,319}")
_DECLARED = re.compile(r'(?im)^ *mailbox "?(.+?)"? \{\n(?:[^{}]*\n)? *special_use = .*\\junk\b')
_UNDER_INBOX = re.compile(r"(?i)^INBOX[./]")
_FIELDS = "uid date.received.unixtime size.virtual flags"


class DovecotMailbox:
    def __init__(self, person: str, settings: Settings, log: Callable[[str], object]) -> None:
        """`log` gets Dovecot's own errors, which are not for the mailbox's owner to see."""
        self._log = log
        for self._account in spellings(person, settings.domain) * bool(_ACCOUNT.fullmatch(person)):
            try:
                folders = [row["mailbox"] for row in self._rows("mailbox list")]
                break
            except NoMailboxError:
                continue
        else:
            raise NoMailboxError
        declared = _DECLARED.findall(self._run("doveconf", "-n").decode(errors="replace"))
        self._junk = _junk_folders(folders, [*declared, *settings.junk_folder])
        under_inbox = [_UNDER_INBOX.match(name) for name in folders if name != INBOX]
        self._new_junk = (under_inbox[0][0] if under_inbox and under_inbox[0] else "") + JUNK

    def copies(self, place: Place, message_id: str) -> list[Copy]:
        query = ("header", "Message-ID", message_id) if message_id else ()
        return [
            Copy(
                folder,
                int(row["uid"]),
                float(row["date.received.unixtime"]),
                int(row["size.virtual"]),
                "\\Seen" in row["flags"].split(),
            )
            for folder in ([INBOX] if place == "inbox" else self._junk)
            for row in self._rows("fetch", _FIELDS, "mailbox", folder, "undeleted", *query)
        ]

    def read(self, copy: Copy) -> bytes:
        # JSON would mend the bytes that are not UTF-8, and so change the fingerprint.
        printed = self._doveadm("pager", "fetch", "text", *_named(copy))
        return printed.removeprefix(b"text:\n")

    def move(self, copy: Copy, to: Place, unread_only: bool) -> None:
        if to == "junk" and not self._junk:
            self._doveadm("pager", "mailbox create -s", self._new_junk)
            self._junk = [self._new_junk]
        target = INBOX if to == "inbox" else self._junk[0]
        self._doveadm("pager", "move", target, *_named(copy), *["unseen"] * unread_only)

    def _rows(self, command: str, *arguments: str) -> Any:
        printed = self._doveadm("json", command, *arguments)
        try:
            return json.loads(printed.decode(errors="replace").strip() or "[]")
        except ValueError:
            raise TemporaryError("Dovecot gave an answer that cannot be read") from None

    def _doveadm(self, form: str, command: str, *arguments: str) -> bytes:
        options = "-f", form, *command.split(), "-u", self._account, "--"
        return self._run("doveadm", *options, *arguments)

    def _run(self, *command: str) -> bytes:
        try:
            # In a session of its own, Ctrl-C does not stop it between the copy and the expunge.
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=LONGEST_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            self._log(f"{command[0]}: {getattr(error, 'strerror', 'no answer')}")
            raise TemporaryError("Dovecot does not answer") from None
        if done.returncode == EX_NOUSER:
            raise NoMailboxError
        if done.returncode:
            self._log(done.stderr.decode(errors="replace").strip()[-500:])
            is_full = b"quota" in done.stderr.lower()
            why = "Dovecot failed; the log of spamnb-move says why"
            raise TemporaryError("the mailbox is full" if is_full else why)
        return done.stdout


def _named(copy: Copy) -> tuple[str, ...]:
    return "mailbox", copy.folder, "uid", str(copy.uid)


def _junk_folders(folders: list[str], named: list[str]) -> list[str]:
    """The person's own, and first the one in which spam is filed."""
    own = {name: _UNDER_INBOX.sub("", name) for name in folders if not re.search("[*%]", name)}
    chosen = [name for wanted in named for name in own if wanted in (name, own[name])]
    usual = (
        name for name in own if role_of(name) is Role.JUNK and not re.search("[./]", own[name])
    )
    return list(dict.fromkeys([*chosen, *sorted(usual, key=lambda name: own[name] != JUNK)]))
