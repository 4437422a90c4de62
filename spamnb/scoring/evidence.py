"""What scoring finds out about a message. It is the same for every recipient.

On the scale of scores a point is a factor of e in the odds, and the calibrated cut is at 5.
"""

from typing import Literal, NamedTuple

from spamnb.bayes.weights import Calibration, logistic
from spamnb.mail.fields import Head
from spamnb.reading.sender.record import Sender
from spamnb.store.lesson import Label

ModelName = Literal["trained", "starter"]

SCORE_AT_THRESHOLD = 5.0


class Clue(NamedTuple):
    """A token of the message, and the points that it added to the score or took off."""

    token: str
    points: float


class Reason(NamedTuple):
    """A part of the score. Its name is one of those in docs/senders.md."""

    name: str
    points: float


class Evidence(NamedTuple):
    model: ModelName
    score: float = 0.0
    calibration: Calibration = Calibration()
    taught: Label | None = None
    """What the site taught about this very message."""
    known_language: bool = True
    """False if the starter cannot read the text, and the facts alone do not make it spam."""
    clues: tuple[Clue, ...] = ()
    fault: str | None = None
    """Why the message could not be scored. Then the rest means nothing."""
    trace: str = ""
    """Where a fault of ours arose, for the log."""
    sender: Sender = Sender()
    reasons: tuple[Reason, ...] = ()
    """They sum to the score. `words` comes first."""
    gtube: bool = False
    """Whether it shows the string with which spam filters are tested."""
    quotes_gtube: bool = False
    """Whether that seems to be somebody else's line."""
    charset: bytes = b""
    """For `shown_field`."""
    fingerprint: bytes = b""
    """Empty unless the history is on, or some lesson may be about this message."""
    tokens: bytes = b""
    """As a lesson holds them. They and `facts` are kept only while the history is on."""
    facts: bytes | None = None
    head: Head | None = None
    """Likewise, and only if it is small, so that the history need not read it again."""
    own: bool = False
    """Whether spamnb itself sent it. Only the judge can tell."""

    @property
    def is_test(self) -> bool:
        """Whether it has GTUBE as its own line, and not in a quotation."""
        return self.gtube and not self.quotes_gtube


def score_of(raw_score: float, calibration: Calibration) -> float:
    return SCORE_AT_THRESHOLD + calibration.slope * (raw_score - calibration.threshold)


def probability_of(score: float, calibration: Calibration) -> float:
    log_odds_at_threshold = calibration.slope * calibration.threshold + calibration.intercept
    return logistic(score - SCORE_AT_THRESHOLD + log_odds_at_threshold)
