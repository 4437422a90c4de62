"""Under `per_mailbox` a message is judged on arrival and again for its mailboxes, and counts once.

The entry from its arrival stays only while no mailbox has one, as for mail that is sent on outside.
"""

from collections.abc import Mapping

from spamnb.history.entry import from_stored, whole
from spamnb.store.history import HistoryStore, number_at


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
