import copy
import random
from array import array
from itertools import compress

import numpy as np
import pytest
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from spamnb.bayes import train as fitting
from spamnb.bayes.calibration import calibrate, logistic_of
from spamnb.bayes.incremental import add_lesson, remove_lesson
from spamnb.bayes.index import indexed
from spamnb.bayes.train import fit_lessons
from spamnb.bayes.weights import COUNT_UNIT, RATIO_UNIT, SMOOTHING

ALGORITHMS = ["multinomial", "bernoulli"]


def documents(count, seed=0):
    """Two classes whose vocabularies overlap."""
    draw = random.Random(seed)
    labels = [number % 3 == 0 for number in range(count)]
    tokens = [
        sorted(draw.sample(range(150 * spam, 150 * spam + 500), draw.randrange(5, 60)))
        for spam in labels
    ]
    return tokens, labels


def fitted(tokens, labels, algorithm="multinomial"):
    return fit_lessons([np.array(each, "<u4").tobytes() for each in tokens], labels, algorithm)


@pytest.mark.parametrize(
    ("algorithm", "estimator"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)]
)
def test_the_fit_is_scikit_learns_with_sample_weights(algorithm, estimator):
    tokens, labels = documents(200)
    weights, sample_weights, _, *_ = fitted(tokens, labels, algorithm)

    def matrix(rows):
        return np.array([np.isin(weights.tokens, row) for row in rows], float)

    reference = estimator(alpha=SMOOTHING, fit_prior=False)
    reference.fit(matrix(tokens), labels, sample_weight=np.array(sample_weights) / COUNT_UNIT)
    unseen, _ = documents(30, seed=1)
    ham, spam = reference.predict_joint_log_proba(matrix(unseen)).T
    ours = [sum(weights.known_ratios(row)) / RATIO_UNIT + weights.formula.bias for row in unseen]
    assert ours == pytest.approx(spam - ham, abs=1e-4)


def test_both_ways_of_scoring_agree_exactly():
    weights = fitted(*documents(100)).weights
    rows = [array("I", row) for row in [[], [2**32 - 1], *documents(30, seed=1)[0], []]]
    for batch in (rows, rows[:1], []):
        assert indexed(weights).raw_scores(batch) == weights.raw_scores(batch)


def test_block_sizes_and_threads_do_not_change_the_fit(monkeypatch):
    tokens, labels = documents(100)
    tokens[0] = tokens[50] = tokens[-1] = []
    whole = fitted(tokens, labels).weights
    monkeypatch.setattr(fitting, "BLOCK_TOKENS", 50)
    monkeypatch.setattr(fitting, "MERGES", 6)
    monkeypatch.setattr(fitting, "MOST_KEPT_CELLS", 0)
    monkeypatch.setattr(fitting, "BLOCKS_FOR_THREADS", 2)
    assert fitted(tokens, labels).weights == whole


def test_a_lesson_whose_tokens_lie_far_apart_in_the_vocabulary_counts_for_those():
    every, far_apart = list(range(1, 100_000)), [7, 32_775, 99_999]
    weights = fitted([every, every, far_apart], [False, False, True]).weights
    assert list(compress(weights.tokens, weights.spam_counts)) == far_apart


def test_the_vocabulary_is_bounded(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_VOCABULARY", 100)
    assert 80 < len(fitted(*documents(200)).weights.tokens) <= 100


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("tokens", [[[], []], [[1], [1]], [[1], []], [[1, 2], [3]] * 20])
def test_degenerate_lessons_give_weights_that_flag_no_unknown_mail(tokens, algorithm):
    weights = fitted(tokens, [False, True] * (len(tokens) // 2), algorithm).weights
    assert np.isfinite([*weights.calibration, weights.raw_score([1])]).all()
    assert weights.raw_score([99]) < weights.calibration.threshold


def test_hard_lessons_weigh_more_than_easy_and_misfiled_ones():
    ham, spam = list(range(100)), list(range(100, 200))
    tokens = [ham] * 30 + [spam] * 30 + [list(range(200, 300)), ham]
    sample_weights = fitted(tokens, [False] * 30 + [True] * 32).sample_weights
    easy, novel, misfiled = sample_weights[30], sample_weights[60], sample_weights[61]
    assert easy < misfiled < novel


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_an_incremental_update_moves_the_raw_score_and_can_be_undone_exactly(algorithm):
    weights = fitted(*documents(100), algorithm).weights
    before, lesson = copy.deepcopy(weights), [0, 1, 2, 3, 4, 5, 9000, 2**32 - 1]
    sample_weight = add_lesson(weights, lesson, spam=True)
    assert weights.raw_score(lesson[1:]) > before.raw_score(lesson[1:])
    assert list(weights.tokens) == sorted({*before.tokens, *lesson})
    remove_lesson(weights, lesson, True, sample_weight)
    assert weights == before


@pytest.mark.parametrize("misfiled", [0, 0.02])
def test_calibration_finds_the_true_odds_and_a_threshold_that_spares_ham(misfiled):
    draw = np.random.default_rng(0)
    is_spam = draw.random(40_000) < 0.5
    # For these two bell curves the log odds are 2 * 0.3 / 0.15**2 = 26.7 times the raw score.
    raw_scores = draw.normal(np.where(is_spam, 0.3, -0.3), 0.15)
    found = calibrate(raw_scores, is_spam ^ (draw.random(len(raw_scores)) < misfiled))
    assert found.slope == pytest.approx(26.7, rel=0.1)
    assert logistic_of(np.array(found.intercept)) == pytest.approx(0.5, abs=0.05)
    assert (raw_scores[~is_spam] >= found.threshold).mean() < 0.005
    assert (raw_scores[is_spam] >= found.threshold).mean() > 0.8
