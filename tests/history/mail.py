"""Short ways to put verdicts into a history."""

from rig.support import make_message
from spamnb.filter import Judge
from spamnb.history.recorder import Recorder
from spamnb.history.search import History, Query
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.mail.envelope import Envelope

ANN, BO = "ann@example.net", "bo@example.net"


def train(settings):
    lessons = [
        make_lesson(make_message(label, number), label, "", settings)
        for label in ("ham", "spam")
        for number in range(25)
    ]
    Learner(settings, create=True).apply(Changes(lessons))


def record(settings, *deliveries, **details):
    """Each is a message and its recipients. Returns the whole history, the newest first."""
    judge, drops = Judge(settings), []
    recorder = Recorder(settings, judge, lambda *drop: drops.append(drop))
    for message, *recipients in deliveries:
        envelope = Envelope("bounces@lists.example", tuple(recipients), "192.0.2.1", "mx.example")
        evidence = judge.scorer.score(message)
        result = judge.decide(evidence, envelope)
        fate = {"via": "smtp", "outcome": "accepted"} | details
        recorder.record(message, evidence, envelope, result, **fate)
    assert recorder.close(60)
    assert drops == []
    return list(History(settings).search(Query()))
