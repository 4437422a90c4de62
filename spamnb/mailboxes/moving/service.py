"""`spamnb move` as two processes, so that neither has both the store and the mailboxes.

The child gives up root, and then follows the store, which the review page and others can write.
The parent stays root for doveadm. It opens no store, and takes nothing from the child but orders,
and the request for a census.
"""

import json
import os
import pwd
import select
import signal
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from io import BufferedRWPair
from typing import Protocol

from spamnb.children import fork
from spamnb.errors import InputError, SpamnbError, TemporaryError, trace_of
from spamnb.history.moves import DOVECOT
from spamnb.mailboxes.moving.dovecot import DovecotMailbox
from spamnb.mailboxes.moving.mover import Mover
from spamnb.mailboxes.moving.order import NoMailboxError, Order, carry_out
from spamnb.settings import Settings

POLL_SECONDS = 0.5
SECONDS_BETWEEN_CENSUSES = 3600
CENSUS = "census"
LONGEST_ORDER = 16 << 10
_STOPS = signal.SIGTERM, signal.SIGINT

Log = Callable[[str], object]


class Census(Protocol):
    """Lists of people that only root can find out, and only the child may store."""

    def take(self, settings: Settings) -> Iterable[Sequence[str]]: ...

    def note(self, found: Iterable[Sequence[str]], settings: Settings) -> list[str]:
        """Returns lines for the log."""


def serve(settings: Settings, account: str, census: Census, log: Log) -> None:
    """Until SIGTERM or SIGINT, and then only between two moves."""
    user = _unprivileged(account) if os.geteuid() == 0 else None
    ours, theirs = socket.socketpair()

    def child() -> None:
        ours.close()
        try:
            if user:
                os.initgroups(user.pw_name, user.pw_gid)
                os.setgid(user.pw_gid)
                os.setuid(user.pw_uid)
            _follow(settings, theirs, census, log)
        except Exception as error:
            log(f"internal error: {trace_of(error)}")
            raise

    # The child looks for these signals between its rounds. Either ends when the other hangs up.
    pid = fork(child, held_back=_STOPS)
    theirs.close()
    for number in _STOPS:
        signal.signal(number, lambda *_: ours.shutdown(socket.SHUT_RDWR))
    with suppress(ConnectionError), ours.makefile("rb") as orders:
        while line := orders.readline(LONGEST_ORDER):
            is_order = line != _line(CENSUS)
            ours.sendall(
                _line(answer(line, settings, log) if is_order else _take(census, settings))
            )
    if os.waitpid(pid, 0)[1]:
        raise TemporaryError("the process that follows the requests has failed")


def answer(line: bytes, settings: Settings, log: Log) -> tuple[str, str]:
    """The result of an order, or else why it failed for now. The line may be anything."""
    try:
        order = Order(*json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return "unknown", ""
    if not order.is_sound():
        return "unknown", ""
    try:
        return carry_out(order, DovecotMailbox(order.person, settings, log), settings), ""
    except NoMailboxError:
        return "no mailbox", ""
    except TemporaryError as error:
        return "", str(error)


def _take(census: Census, settings: Settings) -> tuple[str, str]:
    try:
        return json.dumps(census.take(settings)), ""
    except (SpamnbError, OSError) as error:
        return "", str(error)


def _unprivileged(account: str) -> pwd.struct_passwd:
    with suppress(KeyError):
        if (user := pwd.getpwnam(account)).pw_uid:
            return user
    raise InputError(f"--run-as: expected the account that owns the model, not {account!r}")


def _follow(settings: Settings, link: socket.socket, census: Census, log: Log) -> None:
    ask = partial(_ask, link.makefile("rwb"))
    mover = Mover(settings, DOVECOT, ask, log)
    trouble, census_due = "", time.monotonic()
    with suppress(ConnectionError):
        while not (select.select([link], [], [], POLL_SECONDS)[0] or signal.sigpending()):
            try:
                mover.work()
                trouble = ""
            except SpamnbError as error:
                if str(error) != trouble:
                    log(f"{(trouble := str(error))}; still trying")
            if time.monotonic() >= census_due:
                census_due = time.monotonic() + SECONDS_BETWEEN_CENSUSES
                try:
                    for line in census.note(json.loads(ask(CENSUS)), settings):
                        log(line)
                except SpamnbError as error:
                    log(f"cannot look for new accounts and POP3 users: {error}")
    with suppress(SpamnbError):
        mover.stop()


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _ask(parent: BufferedRWPair, order: Order | str) -> str:
    parent.write(_line(order))
    parent.flush()
    if not (line := parent.readline()):
        raise ConnectionError
    result, fault = json.loads(line)
    if fault:
        raise TemporaryError(fault)
    return str(result)
