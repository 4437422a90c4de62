"""`Fit.margins` on numpy: many times faster per message, for a slower start."""

from array import array
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.fit import Fit

HASH_BITS = 32


class Vocabulary:
    """Finds hashes in an ascending array of them, which is not empty, with hardly any search."""

    def __init__(self, hashes: NDArray[np.uint32]) -> None:
        self.hashes = hashes
        # Hashes are spread evenly, so few share this many leading bits.
        bits = len(hashes).bit_length()
        self._shift = np.uint32(HASH_BITS - bits)
        sizes = np.bincount(hashes >> self._shift, minlength=1 << bits)
        self._starts = (sizes.cumsum() - sizes).astype(np.int32)

    def places(self, wanted: NDArray[np.uint32]) -> NDArray[np.int32]:
        """As `searchsorted` gives them."""
        places: NDArray[np.int32] = self._starts.take(wanted >> self._shift)
        places += self.hashes.take(places, mode="clip") < wanted
        behind = (self.hashes.take(places, mode="clip") < wanted).nonzero()[0]
        places[behind] = self.hashes.searchsorted(wanted.take(behind))
        return places


class IndexedFit:
    """The fit must not change while this is in use."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._vocabulary = Vocabulary(np.frombuffer(fit.tokens, np.uint32))
        self._ratios = np.frombuffer(fit.ratios, np.int32)

    def margins(self, messages: Sequence["array[int]"]) -> list[float]:
        if not self._fit.tokens:
            return self._fit.margins(messages)
        wanted = np.frombuffer(b"".join(messages), np.uint32)
        places = self._vocabulary.places(wanted)
        known = (self._vocabulary.hashes.take(places, mode="clip") == wanted).nonzero()[0]
        ratios = self._ratios.take(places.take(known))
        edges = known.searchsorted([0, *accumulate(map(len, messages))]).tolist()
        return [
            self._fit.margin_of_sum(int(np.add.reduce(ratios[start:end], 0, np.int64)), end - start)
            for start, end in pairwise(edges)
        ]
