"""Deals labelled examples into folds for cross-validation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def deal_folds(labels: Sequence[str], folds: int) -> NDArray[np.intp]:
    """Each example's fold. Every class is spread evenly, and the draw is always the same.

    Unlike scikit-learn's StratifiedKFold, it takes classes with fewer examples than folds.
    """
    # RandomState, as numpy promises that its numbers never change between releases.
    draw = np.random.RandomState(0).permutation(len(labels)).tolist()
    by_class = sorted(draw, key=labels.__getitem__)
    fold_of = np.empty(len(labels), np.intp)
    fold_of[by_class] = np.arange(len(labels)) % folds
    return fold_of
