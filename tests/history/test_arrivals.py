"""One entry for a message that is judged twice, whichever workers see it and however late."""

import time

import pytest

from rig.support import make_message, wait_for
from spamnb.filter import Judge
from spamnb.history import arrivals
from spamnb.history import recorder as recording
from spamnb.history.arrivals import HeldArrivals
from spamnb.history.recorder import Recorder
from spamnb.history.search import History, Query
from spamnb.mail.envelope import Envelope
from tests.history.mail import ANN, BO

pytestmark = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


class Workers:
    def __init__(self, settings):
        self._settings, self._judge, self._now = settings, Judge(settings), int(time.time())
        held = HeldArrivals()
        self._by = {via: Recorder(settings, self._judge, print, held) for via in ("milter", "lmtp")}

    def note(self, via, number, queue_id, to=ANN):
        message, envelope = make_message("ham", number), Envelope(recipients=(to,))
        [(result, evidence, *_)] = self._judge.judge_all([message], envelope)
        fate = {"via": via, "outcome": "accepted", "queue_id": queue_id, "arrived": self._now}
        self._by[via].record(message, evidence, envelope, result, **fate)

    def entries(self):
        found = History(self._settings).search(Query())
        return sorted((*each.queue_ids, each.via) for each in found)

    def in_the_end(self):
        assert all(each.close(60) for each in self._by.values())
        return self.entries()


def test_mail_that_is_delivered_at_once_is_written_once_and_never_sought(settings, monkeypatch):
    sought = []
    monkeypatch.setattr(recording, "SECONDS_BETWEEN_WRITES", 600)
    monkeypatch.setattr(recording, "drop_superseded", lambda _, ids: sought.extend(ids))
    workers = Workers(settings)
    workers.note("milter", 100, "A")
    for name in ANN, BO:
        workers.note("lmtp", 100, "A", name)
    assert (workers.in_the_end(), sought) == ([("A", "lmtp")] * 2, [])


def test_an_arrival_shows_until_a_late_delivery_takes_its_place(settings):
    workers = Workers(settings)
    workers.note("milter", 100, "A")
    wait_for(lambda: workers.entries() == [("A", "milter")])
    workers.note("lmtp", 100, "A")
    assert workers.in_the_end() == [("A", "lmtp")]


@pytest.mark.parametrize("cells", [1, arrivals.CELLS])
def test_only_the_same_message_supersedes_and_a_stop_loses_none(settings, monkeypatch, cells):
    monkeypatch.setattr(arrivals, "CELLS", cells)
    monkeypatch.setattr(recording, "SECONDS_BETWEEN_WRITES", 600)
    workers = Workers(settings)
    for number, queue_id in enumerate("ABC", 100):
        workers.note("milter", number, queue_id)
    workers.note("lmtp", 100, "A")
    workers.note("lmtp", 999, "C")
    assert workers.in_the_end() == [("A", "lmtp"), ("B", "milter"), ("C", "lmtp"), ("C", "milter")]
