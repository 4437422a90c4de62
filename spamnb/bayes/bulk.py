"""`Fit.margin` on numpy: several times faster per message, for a slower start."""

from collections.abc import Iterable

import numpy as np

from spamnb.bayes.fit import Fit


def margin(fit: Fit, tokens: Iterable[int]) -> float:
    if not fit.tokens:
        return fit.margin_of_sum(0, 0)
    vocabulary = np.frombuffer(fit.tokens, np.uint32)
    wanted = np.fromiter(tokens, np.uint32)
    # In order, successive searches touch the same memory.
    wanted.sort()
    places = vocabulary.searchsorted(wanted)
    known = places[vocabulary.take(places, mode="clip") == wanted]
    return fit.margin_of_sum(int(np.frombuffer(fit.ratios, np.int32)[known].sum()), len(known))
