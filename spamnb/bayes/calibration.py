"""Turns out-of-sample margins into probabilities, and places the cut between ham and spam."""

import math

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.fit import Calibration

Floats = NDArray[np.float64]

HAM_BELOW_THE_CUT = 0.999
# A few spam messages filed as ham must not lift the cut over most spam.
SPAM_BELOW_THE_CUT = 0.07
LEAST_ODDS_AT_THE_CUT = 9
SLOPES = (1.0, 40.0)


def calibrate(margins: Floats, is_spam: NDArray[np.bool_]) -> Calibration:
    slope, intercept = _logistic_regression(margins, is_spam)
    ham, spam = margins[~is_spam], margins[is_spam]
    above_ham = min(np.quantile(ham, HAM_BELOW_THE_CUT), np.quantile(spam, SPAM_BELOW_THE_CUT))
    # Teaching mostly spam must not lower the cut, and a message of unknown words has margin 0.
    least = (math.log(LEAST_ODDS_AT_THE_CUT) - min(intercept, 0)) / slope
    return Calibration(slope, intercept, max(float(above_ham), least))


def _logistic_regression(margins: Floats, is_spam: NDArray[np.bool_]) -> tuple[float, float]:
    """Platt's scaling, by Newton's method. His soft targets keep clean splits finite."""
    spam = int(is_spam.sum())
    targets = np.where(is_spam, (spam + 1) / (spam + 2), 1 / (len(margins) - spam + 2))
    inputs = np.column_stack([margins, np.ones_like(margins)])
    parameters = np.array([SLOPES[0], 0.0])
    for _ in range(60):
        predicted = (1 + np.tanh(inputs @ parameters / 2)) / 2
        curvature = (inputs.T * (predicted * (1 - predicted))) @ inputs + 1e-6 * np.eye(2)
        step = np.linalg.solve(curvature, inputs.T @ (targets - predicted))
        parameters += step / max(1, abs(step).max() / 2)
        parameters[0] = parameters[0].clip(*SLOPES)
    return float(parameters[0]), float(parameters[1])
