"""The last step of Bayes' rule, for any number of classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


def shares(log_products: Floats) -> Floats:
    """Each class's share of the sum, along the last axis. The products are given as logarithms."""
    # Not scipy.special.softmax, which takes longer to import than a document takes to classify.
    products: Floats = np.exp(log_products - log_products.max(axis=-1, keepdims=True))
    products /= products.sum(axis=-1, keepdims=True)
    return products
