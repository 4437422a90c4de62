"""Finds the pitch in a padded message, by scoring passages of it as if each were all of its text.

Good text beside a pitch defeats any sum over the whole. But some passage of any long mail looks
bad, so a passage counts less a margin, and only where it would make the message spam.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from spamnb.reading.hashing import Tokens
from spamnb.regex import regex
from spamnb.scoring.evidence import SCORE_AT_THRESHOLD

# The margins are in points: docs/accuracy.md says how they were set. The opening counts most.
OPENING_MARGIN, LATER_MARGIN = 1.5, 3.0
# Where a style may put a later passage first. Honest pages have such styles too.
REORDERED_MARGIN = 2.0
# Added in an answer or a forward, whose writer may well be showing a spam to somebody.
QUOTED_MARGIN = 3.0
# Added once a model learns from its own verdicts. It has then not seen the good mail that it flags.
PICKED_MARGIN = 1.0
# Below the threshold a passage's say fades so fast, that scores neither jump nor lose their order.
FADING = 4.0
# Above it, a passage lifts a score by less than this. Mail that is left in Junk teaches from there
# on, and one mistake about a newsletter or a daily report would harden.
MOST_EXCESS = 0.9
# How many runs of text make each opening.
OPENINGS = (1, 2, 3, 5)

SHORTEST_TEXT = 240
# About 40 words. It ends at a space where there is one, and never inside a letter.
_RUN = regex(rb".{1,%d}+\S{0,60}+[\x80-\xbf]*+" % SHORTEST_TEXT)

RawScores = Callable[[Sequence[Tokens]], list[float]]


def runs_of(text: bytes) -> list[bytes]:
    """Blanks take no room, or they would push the pitch out of the opening."""
    return _RUN.findall(b" ".join(text.split()))


def passages_of(runs: Sequence[Tokens], raw_scores: RawScores) -> Iterator[tuple[Tokens, bool]]:
    """The openings, which are marked True, and what lies around the worst place of the rest."""
    if len(runs) < 2:
        return
    for end in OPENINGS:
        if end < len(runs):
            yield Tokens(b"\n".join(runs[:end])), True
    scores = raw_scores(runs[1:])
    worst = max(range(len(scores)), key=lambda at: sum(scores[at : at + 2])) + 1
    for start, end in (worst, worst + 1), (worst, worst + 2), (max(worst - 1, 1), worst + 4):
        yield Tokens(b"\n".join(runs[start:end])), False


def best_of(passages: Iterable[tuple[float, bool]], later_margin: float) -> float:
    """The points of the one that is most like spam, less its margin."""
    return max(points - (OPENING_MARGIN if opens else later_margin) for points, opens in passages)


def faded(score: float) -> float:
    """What a passage's score, less its margin, may lift the message to."""
    excess = score - SCORE_AT_THRESHOLD
    bent = FADING * excess if excess < 0 else MOST_EXCESS * excess / (excess + MOST_EXCESS)
    return SCORE_AT_THRESHOLD + bent
