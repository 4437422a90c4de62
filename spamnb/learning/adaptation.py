"""Fits the starter's words to a site that has much good mail and little spam of its own.

The site's mail is set against the starter's spam. Only the starter's words count: the site's own
spam will share the header tokens of its good mail, and the starter's spam has none.
"""

import math
from collections import Counter
from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from spamnb.bayes.calibration import LEAST_ODDS, MOST_HAM_FLAGGED, Floats, quantile
from spamnb.bayes.train import fit_lessons
from spamnb.bayes.vocabulary import HashVocabulary
from spamnb.bayes.weights import Calibration, Weights
from spamnb.learning.lessons import hashes_of, raw_scores_of
from spamnb.reasons import EXCUSED_BY, FACTS
from spamnb.scoring.format import Blend
from spamnb.scoring.starter import (
    FUNCTION_WORDS,
    load_starter,
    starter_spam,
    unadapted_share,
)
from spamnb.scoring.weigher import unpack_facts
from spamnb.store.lesson import Lesson

LEAST_HAM = 30
# With so much spam of its own, or as much as a part of its good mail, a site does as well without.
ENOUGH_SPAM, HAM_FOR_EACH_SPAM = 500, 3
# The newest count. More add little, and every lesson would wait for their fit.
MOST_HAM = 3000
# Fewer show no English. Good mail in another language would make all English look like spam.
LEAST_FUNCTION_WORDS = 3
# The starter's spam is old, and easier than the site's will be. So the odds are taken with caution.
SLOPE = 18.0
# A fact that this share of the good mail has says nothing here.
USUAL_SHARE = 0.25
# Added to the threshold, since it is set on whole messages and a passage may score higher.
ROOM_FOR_PASSAGES = 0.02


class Adapted(NamedTuple):
    weights: Weights
    raw_scores: Floats
    """Of each lesson, by the others, with the starter's share."""
    blend: Blend
    """For as long as the site's own model is not ready."""


def adapt(lessons: Sequence[Lesson], all_ham: int) -> Adapted | None:
    """None where it would not help. `all_ham` is the model's count, by which scoring goes."""
    spam = [at for at, one in enumerate(lessons) if one.label == "spam"]
    if len(spam) >= ENOUGH_SPAM or len(spam) * HAM_FOR_EACH_SPAM > len(lessons) - len(spam):
        return None
    newest = nlargest(MOST_HAM, range(len(lessons)), key=lambda at: lessons[at].arrived)
    ham = [at for at in sorted(newest) if lessons[at].label == "ham" and _is_english(lessons[at])]
    if len(ham) < LEAST_HAM:
        return None
    starter, others, own = load_starter().weights, starter_spam(), ham + spam
    words = HashVocabulary(np.frombuffer(starter.tokens, np.uint32))
    tokens = (np.frombuffer(lessons[at].tokens, "<u4") for at in own)
    known = [each[words.find(each)[0]] for each in tokens]
    fitted = fit_lessons(
        [*(each.tobytes() for each in known), *others],
        [False] * len(ham) + [True] * (len(spam) + len(others)),
        "multinomial",
        starter.formula.length_power,
        starter.formula.length_offset,
        [lessons[at].is_weak for at in own] + [False] * len(others),
    )
    raw_scores = np.array(raw_scores_of(lessons, fitted.weights))
    raw_scores[own] = fitted.raw_scores[: len(own)]
    raw_scores += unadapted_share(all_ham) * np.array(raw_scores_of(lessons, starter))
    believed = [at for at, doubted in zip(ham, fitted.doubted, strict=False) if not doubted]
    good = [lessons[at] for at in believed]
    return Adapted(fitted.weights, raw_scores, _blend(good, raw_scores[believed]))


def sparing_threshold(ham: Floats) -> float:
    """From the raw scores of good mail alone. A few messages do not show all its kinds."""
    return quantile(ham, 1 - MOST_HAM_FLAGGED) + ROOM_FOR_PASSAGES + 1 / math.sqrt(len(ham))


def _is_english(lesson: Lesson) -> bool:
    return len(FUNCTION_WORDS.intersection(hashes_of(lesson))) >= LEAST_FUNCTION_WORDS


def _blend(ham: Sequence[Lesson], raw_scores: Floats) -> Blend:
    """With no spam to compare, the threshold lies where it spares nearly all of the good mail."""
    facts = [[name.partition(EXCUSED_BY)[0] for name in unpack_facts(one.facts)] for one in ham]
    counts = Counter(name for names in facts for name in names if name in FACTS)
    points = {
        name: round(FACTS[name].prior * max(1 - count / len(ham) / USUAL_SHARE, 0), 3)
        for name, count in sorted(counts.items())
        if FACTS[name].prior > 0
    }
    decisive = (
        raw_scores + np.array([sum(points.get(n, 0) for n in each) for each in facts]) / SLOPE
    )
    threshold = sparing_threshold(decisive)
    return Blend(
        Calibration(SLOPE, math.log(LEAST_ODDS) - SLOPE * threshold, threshold), 0.0, points
    )
