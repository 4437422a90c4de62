"""A message that comes once for each recipient is scored once, and decided for each."""

import asyncio

import pytest

from rig.support import make_message
from spamnb.filter import Judge
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.mail import recent
from spamnb.mail.envelope import Envelope
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.settings import Settings
from tests.history.mail import ANN, BO, train

HAM = make_message("ham", 100)
FOR_ANN = Envelope("sam@example.org", (ANN,), "192.0.2.7", "mx.example.org")
FOR_BO = FOR_ANN._replace(recipients=(BO,))


class Relay:
    def __init__(self, settings):
        self.settings, self.judge, self.scored = settings, Judge(settings), 0

    async def _offload(self, work, size):
        self.scored += 1
        return work()

    def __call__(self, message, envelope):
        judging = self.judge.judge_copies(
            message, envelope, self._offload, apart=False, explain=False
        )
        [copy], _ = asyncio.run(judging)
        assert copy.result == Judge(self.settings).judge(message, envelope)
        return copy.result.verdict


@pytest.fixture
def relay(tmp_path):
    settings = Settings(model=str(tmp_path / "model.db"))
    train(settings)
    return Relay(settings)


def test_each_gets_their_own_verdict_from_one_reading(relay):
    Rulebook(relay.settings).add([RuleEntry("block", "*e*", BO)])
    assert (relay(HAM, FOR_ANN), relay(HAM, FOR_BO), relay.scored) == ("ham", "spam", 1)


@pytest.mark.parametrize(
    ("message", "envelope"),
    [
        (HAM + b".", FOR_BO),
        (HAM, FOR_ANN),
        (HAM, FOR_BO._replace(client="192.0.2.8")),
        (HAM, FOR_BO._replace(helo="other.example")),
        (HAM, FOR_BO._replace(sender="")),
        (HAM, FOR_BO._replace(recipients=("bo@other.example",))),
    ],
)
def test_whatever_else_differs_has_it_read_again_as_does_a_retry(relay, message, envelope):
    relay(HAM, FOR_ANN)
    relay(message, envelope)
    assert relay.scored == 2


def test_a_lesson_counts_for_the_next_copy(relay):
    assert relay(HAM, FOR_ANN) == "ham"
    Learner(relay.settings).apply(Changes([make_lesson(HAM, "spam", "", relay.settings)]))
    assert relay.judge.refresh()
    assert relay(HAM, FOR_BO) == "spam"


@pytest.mark.parametrize(("limit", "value"), [("MOST_MESSAGES", 1), ("SECONDS", 0)])
def test_only_the_latest_are_kept(relay, monkeypatch, limit, value):
    monkeypatch.setattr(recent, limit, value)
    for message, envelope in (HAM, FOR_ANN), (HAM + b".", FOR_ANN), (HAM, FOR_BO):
        relay(message, envelope)
    assert relay.scored == 3
