"""Tells spamnb's own moves of a message, a release or a pull-back, from those of its reader."""

import time
from functools import cached_property

from spamnb.errors import ModelError
from spamnb.history.moves import Move, Moves, Place
from spamnb.learning.lessons import fingerprint_of
from spamnb.settings import Settings
from spamnb.store.lesson import Label
from spamnb.training.teaching import Sighting

_SIDES: dict[Place | None, Label] = {"inbox": "ham", "junk": "spam"}


class OwnMoves:
    """For one account. Make it before the folders are listed, and ask it afterwards."""

    def __init__(self, account: str, settings: Settings) -> None:
        self._account, self._settings, self._began = account, settings, time.time()

    def __bool__(self) -> bool:
        return bool(self._moves)

    def last_sighting(
        self, fingerprint: bytes, folder: Label, keyword: Label | None, last: Sighting | None
    ) -> Sighting | None:
        """`last`, unless a mover has handled the message since. It is now met in `folder`."""
        move, known = self._moves.get(fingerprint.hex()), last.placed_at if last else 0.0
        if move and (_is_under_way(move) or self._began <= move.placed_at <= time.time()):
            # The folder may have been listed before the move or after it.
            return Sighting(folder, keyword, placed=True, placed_at=known)
        if move and move.placed and move.placed_at != known:
            return Sighting(_SIDES[move.placed], keyword, placed=True, placed_at=move.placed_at)
        return last

    def is_echo(self, message: bytes, label: Label) -> bool:
        """Whether Dovecot's hook is reporting a move that `sort` is making over IMAP."""
        moves = self._moves.values()
        ours = {one.fingerprint for one in moves if _is_under_way(one) and _SIDES[one.to] == label}
        return bool(ours) and fingerprint_of(message, self._settings).hex() in ours

    @cached_property
    def _moves(self) -> dict[str, Move]:
        try:
            moves = Moves(self._settings).read([self._account]).values()
        except ModelError:
            # Whoever may not read the list, or finds it damaged, must still be able to train.
            return {}
        return {move.fingerprint: move for move in moves}


def _is_under_way(move: Move) -> bool:
    return move.begun and not move.result
