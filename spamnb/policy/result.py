"""The decision on a message."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

from spamnb.scoring.evidence import Clue, ModelName, Reason

STARTER_NOTICE = (
    "the starter model is answering, and it misses much of today's spam; "
    "teach your own with: spamnb train --mailbox PATH (or --ham PATH --spam PATH)"
)
EVERYONE = ("all",)


class Verdict(StrEnum):
    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"
    UNSCORED = "unscored"


@dataclass(frozen=True, slots=True)
class Result:
    """A verdict. `score` and `probability` are None only when it is `unscored`."""

    verdict: Verdict
    score: float | None
    probability: float | None
    model: ModelName | None
    reason: str | None = None
    """Why it is unscored, or why the verdict is not the model's own. Never the message's text."""
    clues: tuple[Clue, ...] = ()
    reasons: tuple[Reason, ...] = ()
    """What the score is made of. The points add up to it."""
    spam_score: float | None = None
    """The recipient's own threshold for spam, if they have one."""
    may_reject: bool = True
    """False if the message must be delivered whatever its score."""
    tag_only: tuple[str, ...] = ()
    """The recipients for whom this spam stays in the inbox, marked. `EVERYONE` if that is all."""
    # For the history. They change no header, so they must not part two recipients' copies.
    thresholds: tuple[float, float] | None = field(default=None, compare=False, repr=False)
    """Those for spam and for unsure mail that applied."""
    rule: tuple[str, str, str] | None = field(default=None, compare=False, repr=False)
    """The rule that decided: its action, its pattern, and whose it is: own, alias or site."""

    @classmethod
    def unscored(cls, reason: str, model: ModelName | None = None) -> "Result":
        return cls(Verdict.UNSCORED, None, None, model, reason)


def format_score(score: float | None) -> str:
    """One decimal, rounded down, so that ham never reads as spam. No score reads 0.0."""
    score = score or 0.0
    tenths = math.floor(score * 10)
    # In binary, 0.8999999999999999 * 10 rounds up to 9.
    if tenths / 10 > score:
        tenths -= 1
    return f"{tenths / 10:.1f}"
