"""`Fit.margins` on numpy: many times faster per message, for a slower start."""

from array import array
from collections.abc import Sequence

import numpy as np

from spamnb.bayes.fit import Fit

_LOW_HALF = (1 << 32) - 1


def margins(fit: Fit, messages: Sequence["array[int]"]) -> list[float]:
    if not fit.tokens:
        return fit.margins(messages)
    vocabulary, count = np.frombuffer(fit.tokens, np.uint32), len(messages)
    # Each token above its message's number. In order, successive searches touch the same memory.
    pairs = np.frombuffer(b"".join(messages), np.uint32).astype(np.uint64) << 32
    pairs |= np.arange(count, dtype=np.uint64).repeat([len(tokens) for tokens in messages])
    pairs.sort()
    wanted, owners = (pairs >> 32).astype(np.uint32), (pairs & _LOW_HALF).astype(np.intp)
    places = vocabulary.searchsorted(wanted)
    known = vocabulary.take(places, mode="clip") == wanted
    ratios = np.frombuffer(fit.ratios, np.int32).take(places, mode="clip") * known
    # The sums are exact, since they stay far below 2 ** 53.
    sums, counts = (np.bincount(owners, each, count).astype(int) for each in (ratios, known))
    return list(map(fit.margin_of_sum, sums.tolist(), counts.tolist()))
