"""Fits a model's blend: how far to believe the starter and the facts, beside its own words.

Each lesson is judged by the others, and a logistic regression finds the mix that judges them best.
A few lessons are often judged rightly by any mix, so it starts from a guess and stays near that.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.calibration import Floats, calibrate, logistic_of
from spamnb.bayes.doubt import least_threshold
from spamnb.bayes.weights import Calibration
from spamnb.learning.adaptation import ENOUGH_SPAM, sparing_threshold
from spamnb.learning.lessons import raw_scores_of
from spamnb.reasons import fact_of
from spamnb.scoring.format import READY_AT, Blend
from spamnb.scoring.starter import load_starter
from spamnb.scoring.weigher import MOST_CREDIT, FactCounts, count_facts, unpack_facts, weight_of
from spamnb.store.lesson import Lesson

# Where the search for the mix starts, and how far it may stray. These were chosen on small
# draws from the corpora's training mail.
USUAL_SLOPE = 20.0
USUAL_FACT_SHARE = 0.4
SPREAD_SHARE = 0.4
MOST_STARTER_SHARE = 2.0
# In standard deviations. Classes that lie further apart are simply apart.
CLEAR_DISTANCE = 7.0
# The least factors on a model's own raw score, the starter's, and what lessons say of the facts.
LEAST_MIX = (5.0, 0.0, 0.1)
# The starter has no more say once there are this many lessons of each class, or this many in all.
STARTER_UNTIL_EACH = 500
STARTER_UNTIL_ALL = 5000
# In points. The first few ham show few of its kinds, and the starter that goes flagged almost none.
FIRST_CAUTION = 1.0
STEPS = 25

Mask = NDArray[np.bool_]


def fit_blend(
    lessons: Sequence[Lesson], raw_scores: Floats, adapted: Floats | None = None
) -> tuple[Blend, Mask]:
    """From each lesson's raw score by the others. Also says which of them the blend would flag.

    `adapted` are the raw scores by the starter, if it was fitted to these lessons.
    """
    is_spam = np.array([lesson.label == "spam" for lesson in lessons])
    counts = count_facts(Counter(_kinds(lessons)))
    by_priors, by_lessons = _facts_by_others(lessons, counts)
    each = math.sqrt(int(is_spam.sum()) * int((~is_spam).sum()))
    say = max(1 - max(each / STARTER_UNTIL_EACH, len(lessons) / STARTER_UNTIL_ALL), 0)
    if adapted is None:
        by_starter = say * _by_starter(lessons) if say else np.zeros(len(lessons))
    else:
        # It has learned all the good mail too, so no amount of that outdates it.
        say, by_starter = 1.0, adapted
    inputs = np.column_stack([raw_scores, by_starter, by_lessons, np.ones(len(lessons))])
    own, starter, facts = _mix(inputs, by_priors, is_spam)

    words = raw_scores + starter / own * by_starter
    slope = calibrate(words, is_spam).slope
    fact_share = min(facts * slope / own, 1)
    by_facts = (by_priors + fact_share * by_lessons).clip(-MOST_CREDIT) / slope
    # Facts in a sender's favour do not undo what the words did, so the threshold ignores them.
    decisive = words + by_facts.clip(0)
    picked = np.array([lesson.basis == "judged" for lesson in lessons])
    fitted = calibrate(decisive, is_spam, least_threshold(is_spam, picked))
    ham = int((~is_spam).sum())
    threshold = fitted.threshold + FIRST_CAUTION * min(READY_AT / ham, 1) ** 2 / slope
    if adapted is not None:
        # So little spam would set the odds against itself, and far less be caught than with none.
        scale = 1 + starter / own
        sparing = scale * sparing_threshold(decisive[~is_spam] / scale)
        if picked.any():
            sparing = max(sparing, least_threshold(is_spam, picked))
        threshold -= max(threshold - sparing, 0) * (1 - (len(lessons) - ham) / ENOUGH_SPAM)
    intercept = fitted.intercept + (fitted.slope - slope) * threshold
    weights = {name: weight_of(name, counts) for name in counts if fact_of(name)}
    blend = Blend(
        Calibration(slope, intercept, threshold),
        say * starter / own,
        {
            name: round(prior + fact_share * learned, 3)
            for name, (prior, learned) in weights.items()
        },
    )
    return blend, decisive >= threshold


def _kinds(lessons: Sequence[Lesson]) -> Iterator[tuple[bytes | None, bool]]:
    return ((lesson.facts, lesson.label == "spam") for lesson in lessons)


def _facts_by_others(lessons: Sequence[Lesson], counts: FactCounts) -> Floats:
    """Two rows: what each lesson's facts weigh by their priors, and by the other lessons."""
    weights = [
        {name: weight_of(name, counts, left_out) for name in counts if fact_of(name)}
        for left_out in ((1, 0), (0, 1))
    ]

    @cache
    def sums(packed: bytes | None, is_spam: bool) -> tuple[float, float]:
        found = [weights[is_spam][name] for name in unpack_facts(packed) if fact_of(name)]
        return sum(prior for prior, _ in found), sum(learned for _, learned in found)

    return np.array([sums(*kind) for kind in _kinds(lessons)], float).T


def _by_starter(lessons: Sequence[Lesson]) -> Floats:
    return np.array(raw_scores_of(lessons, load_starter().weights))


def _likely_starter_share(scores: Floats, is_spam: Mask) -> float:
    """Of two columns of raw scores, that which sets the classes further apart has far more say."""
    ham, spam = scores[~is_spam], scores[is_spam]
    gaps = (spam.mean(axis=0) - ham.mean(axis=0)).clip(1e-6)
    deviations = np.sqrt((ham.var(axis=0) + spam.var(axis=0)) / 2).clip(1e-3)
    own, starter = (gaps / deviations).clip(max=CLEAR_DISTANCE)
    return float(min(gaps[0] / gaps[1] * (starter / own) ** 3, MOST_STARTER_SHARE))


def _mix(inputs: Floats, offsets: Floats, is_spam: Mask) -> list[float]:
    """Newton's method, with a normal prior on each factor."""
    share = _likely_starter_share(inputs[:, :2], is_spam)
    own = USUAL_SLOPE / math.sqrt(max(share, 1))
    usual = np.array([own, own * share, USUAL_FACT_SHARE, 0])
    spread = SPREAD_SHARE * np.array([USUAL_SLOPE, USUAL_SLOPE / 4 + own * share, 1, USUAL_SLOPE])
    mix = usual.copy()
    for _ in range(STEPS):
        predicted = logistic_of(inputs @ mix + offsets)
        gradient = inputs.T @ (is_spam - predicted) - (mix - usual) / spread**2
        curvature = (inputs.T * (predicted * (1 - predicted))) @ inputs + np.diag(spread**-2)
        step = np.linalg.solve(curvature, gradient)
        mix += step / max(1, abs(step / spread).max())
    factors: list[float] = mix[:-1].clip(LEAST_MIX).tolist()
    return factors
