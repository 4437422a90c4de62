"""Follows the requests to move mail, has them carried out, and notes what came of each.

That a message was found is noted before it is moved. So after a kill at any instant, the next run
finishes the move, and whoever learns from the mailboxes can tell it from one of the user's.
"""

import time
from collections.abc import Callable
from typing import Any

from spamnb.errors import SpamnbError, TemporaryError
from spamnb.history.moves import (
    MOVED,
    SECONDS_BETWEEN_BEATS,
    THERE,
    Move,
    Moves,
    moves_in,
)
from spamnb.history.pull_back import PullBack
from spamnb.mailboxes.moving.order import DELIVERY_SECONDS, FOUND, Order
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.handle import Store
from spamnb.store.history import number_at
from spamnb.store.site_data import Revision

SECONDS_BETWEEN_PULLS = 10
SHORTEST_RETRY, LONGEST_RETRY = 3, 300
# Then it looks for new requests, so that no correction waits behind a wave.
SECONDS_PER_ROUND = 2
# Somebody waits for a correction, and what is put back may be good mail.
_LATER = {"put-back": 1, "pull-back": 2}


class Mover:
    def __init__(
        self,
        settings: Settings,
        name: str,
        carry_out: Callable[[Order], str],
        note: Callable[[str], object],
    ) -> None:
        """`name` is DOVECOT, or the one person whose mail it can move."""
        self._name, self._carry_out, self._note = name, carry_out, note
        self._moves, self._store = Moves(settings), Store(settings.model_location).moves
        self._pull_back = PullBack(settings, name)
        self._revision = Revision()
        self._known: dict[str, list[Move]] = {}
        """By section."""
        self._due: dict[object, float] = {}
        self._trouble = ""

    def work(self) -> None:
        """Do all that is due. It costs two small reads if nothing is. Raises SpamnbError."""
        self._look()
        while waiting := self._waiting():
            end = time.monotonic() + SECONDS_PER_ROUND
            for move in waiting:
                if time.monotonic() < end:
                    self._attempt(move)

    def has_work(self) -> bool:
        """Like `work`, but it only says whether a mailbox is needed. Raises SpamnbError."""
        self._look()
        return bool(self._waiting())

    def stop(self) -> None:
        self._moves.beat(self._name, running=False)

    def _look(self) -> None:
        if self._is_due("beat", SECONDS_BETWEEN_BEATS):
            self._moves.beat(self._name, running=True)
        self._follow()
        if self._is_due("expiry", DAY):
            self._moves.change({move.person for move in self._mine()}, lambda _: None)
        if self._is_due("pull", SECONDS_BETWEEN_PULLS):
            self._pull()

    def _is_due(self, what: str, every: float) -> bool:
        if is_due := time.monotonic() >= self._due.get(what, 0):
            self._due[what] = time.monotonic() + every
        return is_due

    def _pull(self) -> None:
        """Corrections go on while the model or the history is in trouble."""
        try:
            self._pull_back.run(self._mine())
            self._trouble = ""
        except SpamnbError as error:
            if str(error) != self._trouble:
                self._trouble = str(error)
                self._note(f"{error}; nothing is pulled back meanwhile")

    def _follow(self) -> None:
        revision, sections, remaining = self._store.news(self._revision)
        if revision.epoch != self._revision.epoch and self._revision.epoch:
            # The store was lost, and with it the sign that a mover is here.
            self._due.pop("beat", None)
        if remaining is not None:
            self._known = {name: self._known[name] for name in remaining if name in self._known}
        for name, data in sections.items():
            found = moves_in({name: data}).values()
            self._known[name] = [move for move in found if move.mover == self._name]
        self._revision = revision

    def _mine(self) -> list[Move]:
        return [move for moves in self._known.values() for move in moves]

    def _waiting(self) -> list[Move]:
        self._follow()
        open_ones = (move for move in self._mine() if not move.result)
        due = (one for one in open_ones if time.monotonic() >= self._due.get(_attempt_of(one), 0))
        return sorted(due, key=lambda move: (_LATER.get(move.cause, 0), move.asked))

    def _attempt(self, move: Move) -> None:
        waited = time.time() - move.asked
        self._due.pop(_attempt_of(move), None)
        try:
            result = "expired" if move.has_expired else self._result_of(move)
        except TemporaryError as error:
            pause = min(max(waited / 4, SHORTEST_RETRY), LONGEST_RETRY)
            self._due[_attempt_of(move)] = time.monotonic() + pause
            self._update(move, fault=str(error))
            return
        if result == MOVED:
            self._update(move, result=result, fault="", placed=move.to, placed_at=time.time())
            self._note(f"{move.person}: <{move.message_id}> moved to {move.to} ({move.cause})")
        elif result:
            self._update(move, result=result, fault="")

    def _result_of(self, move: Move) -> str:
        """Empty if the request was taken back meanwhile."""
        arrived, unread_only = move.number / number_at(1), move.cause == "pull-back"
        order = Order(*move[:2], move.message_id, arrived, move.to, unread_only, look_only=True)
        result = self._carry_out(order)
        if result == "missing" and 0 <= time.time() - arrived < DELIVERY_SECONDS:
            raise TemporaryError("it has not been found yet")
        if result != FOUND:
            return MOVED if result == THERE and move.begun else result
        if not self._update(move, begun=True):
            return ""
        return self._carry_out(order._replace(look_only=False))

    def _update(self, move: Move, **changes: Any) -> bool:
        """False if the request has been taken back or replaced."""
        stands = False

        def edit(known: dict[tuple[str, str], Move]) -> None:
            nonlocal stands
            if stands := move.key in known and known[move.key].asked == move.asked:
                known[move.key] = known[move.key]._replace(**changes)

        self._moves.change([move.person], edit)
        return stands


def _attempt_of(move: Move) -> object:
    return move.key, move.asked
