"""`spamnb move` as two processes, so that neither has both the store and the mailboxes.

The child gives up root, and then follows the store, which the review page and others can write.
The parent stays root for doveadm. It opens no store, and takes nothing from the child but orders.
"""

import json
import os
import pwd
import select
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BufferedRWPair

from spamnb.children import fork
from spamnb.errors import InputError, SpamnbError, TemporaryError, trace_of
from spamnb.history.moves import DOVECOT
from spamnb.mailboxes.moving.dovecot import DovecotMailbox
from spamnb.mailboxes.moving.mover import Mover
from spamnb.mailboxes.moving.order import NoMailboxError, Order, carry_out
from spamnb.settings import Settings

POLL_SECONDS = 0.5
LONGEST_ORDER = 16 << 10
_STOPS = signal.SIGTERM, signal.SIGINT

Log = Callable[[str], object]


def serve(settings: Settings, account: str, log: Log) -> None:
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
            _follow(settings, theirs, log)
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
            ours.sendall(json.dumps(answer(line, settings, log)).encode() + b"\n")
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


def _unprivileged(account: str) -> pwd.struct_passwd:
    with suppress(KeyError):
        if (user := pwd.getpwnam(account)).pw_uid:
            return user
    raise InputError(f"--run-as: expected the account that owns the model, not {account!r}")


def _follow(settings: Settings, link: socket.socket, log: Log) -> None:
    mover = Mover(settings, DOVECOT, partial(_ask, link.makefile("rwb")), log)
    trouble = ""
    with suppress(ConnectionError):
        while not (select.select([link], [], [], POLL_SECONDS)[0] or signal.sigpending()):
            try:
                mover.work()
                trouble = ""
            except SpamnbError as error:
                if str(error) != trouble:
                    log(f"{(trouble := str(error))}; still trying")
    with suppress(SpamnbError):
        mover.stop()


def _ask(parent: BufferedRWPair, order: Order) -> str:
    parent.write(json.dumps(order).encode() + b"\n")
    parent.flush()
    if not (line := parent.readline()):
        raise ConnectionError
    result, fault = json.loads(line)
    if fault:
        raise TemporaryError(fault)
    return str(result)
