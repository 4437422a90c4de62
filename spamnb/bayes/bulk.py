"""`Fit.margin` on numpy: several times faster per message, for a slower start."""

from array import array

import numpy as np

from spamnb.bayes.fit import Fit


def margin(fit: Fit, tokens: "array[int]") -> float:
    if not fit.tokens:
        return fit.margin_of_sum(0, 0)
    vocabulary, wanted = np.frombuffer(fit.tokens, np.uint32), np.frombuffer(tokens, np.uint32)
    places = vocabulary.searchsorted(wanted)
    known = places[vocabulary.take(places, mode="clip") == wanted]
    return fit.margin_of_sum(int(np.frombuffer(fit.ratios, np.int32).take(known).sum()), len(known))
