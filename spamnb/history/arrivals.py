"""Under `per_mailbox` a message is judged on arrival and again for its mailboxes, and counts once.

The entry from its arrival stays only while no mailbox has one, as for mail that is sent on outside.
It is held back for a moment, in which most mail is delivered, so it seldom has to be removed.
"""

import mmap
from collections.abc import Mapping

from spamnb.history.entry import from_stored, whole
from spamnb.store.history import HistoryStore, number_at

CELLS = 1 << 14


class HeldArrivals:
    """Tells each worker which entries the others hold back. Make it before they are forked.

    A cell has the key of a held entry, or its negative once a mailbox has the message. Nothing is
    locked: where two keys meet in one cell, the entry is written and `drop_superseded` takes over.
    """

    def __init__(self) -> None:
        self._cells = memoryview(mmap.mmap(-1, 8 * CELLS)).cast("q")

    @staticmethod
    def key_of(queue_id: str, arrived: int, message_id: str) -> int:
        """0 for a message that its delivery could not be known by."""
        return hash((queue_id, arrived, message_id)) % (1 << 62) if queue_id and arrived else 0

    def hold(self, key: int) -> None:
        self._cells[key % CELLS] = key

    def supersede(self, key: int) -> bool:
        """Whether that entry will never be written."""
        if is_held := abs(self._cells[key % CELLS]) == key:
            self._cells[key % CELLS] = -key
        return is_held

    def release(self, key: int) -> bool:
        """Whether that entry is still to be written."""
        if self._cells[key % CELLS] == key:
            self._cells[key % CELLS] = 0
        return self._cells[key % CELLS] != -key


def drop_superseded(store: HistoryStore, arrivals: Mapping[str, int]) -> None:
    """`arrivals` are times by queue id. Postfix uses an id again, so the Message-ID must match too.

    Either entry may be written last, and by any worker, so call this after each.
    """
    superseded = []
    for queue_id, seconds in arrivals.items():
        found = store.find({"id": whole(queue_id)}, number_at(seconds)) if queue_id else ()
        entries = [from_stored(*row) for row in found]
        delivered = {each.message_id for each in entries if each.via != "milter"}
        first = (each for each in entries if each.via == "milter")
        superseded += [each.number for each in first if each.message_id in delivered]
    if superseded:
        store.write([], superseded)
