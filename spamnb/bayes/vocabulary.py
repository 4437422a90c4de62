"""Finds many hashes at once among those of a model."""

import numpy as np
from numpy.typing import NDArray

HASH_BITS = 32
_FAR = 15


class HashVocabulary:
    def __init__(self, hashes: NDArray[np.uint32]) -> None:
        """`hashes` are distinct, and in ascending order."""
        self.hashes = hashes
        # Hashes are spread evenly, so few share this many leading bits.
        bits = len(hashes).bit_length()
        self._shift = np.uint32(HASH_BITS - bits)
        least = np.arange(1 << bits, dtype=np.uint32) << self._shift
        self._starts = hashes.searchsorted(least).astype(np.int32)

    def find(self, wanted: NDArray[np.uint32]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        """The places of the hashes that are known: in `wanted`, and in the vocabulary."""
        hashes = self.hashes
        if not len(hashes):
            return np.empty(0, np.intp), np.empty(0, np.int32)
        # Nearly all are first or second among those with their leading bits, and need no search.
        places = self._near(wanted)
        places += hashes.take(places, mode="clip") < wanted
        further = (hashes.take(places, mode="clip") < wanted).nonzero()[0]
        places[further] = hashes.searchsorted(wanted.take(further))
        known = (hashes.take(places, mode="clip") == wanted).nonzero()[0]
        return known, places.take(known)

    def hints(
        self, wanted: NDArray[np.uint32], known: NDArray[np.intp], places: NDArray[np.int32]
    ) -> NDArray[np.uint8]:
        """What `find` gave, in half a byte for each hash.

        That is 0 if it is unknown, or else its rank among those with its leading bits.
        """
        ranks = np.zeros(len(wanted) + len(wanted) % 2, np.uint8)
        ranks[known] = (places - self._near(wanted.take(known)) + 1).clip(max=_FAR)
        first, second = ranks.reshape(2, -1)
        return np.asarray(first | second << 4, np.uint8)

    def find_again(
        self, wanted: NDArray[np.uint32], hints: NDArray[np.uint8]
    ) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
        """Which are known, and their places. It is far quicker than `find`."""
        ranks = np.concatenate([hints & 15, hints >> 4])[: len(wanted)]
        places = self._near(wanted)
        places += ranks
        places -= 1
        far = (ranks == _FAR).nonzero()[0]
        places[far] = self.hashes.searchsorted(wanted.take(far))
        known = ranks != 0
        return known, places[known]

    def _near(self, wanted: NDArray[np.uint32]) -> NDArray[np.int32]:
        return self._starts.take(wanted >> self._shift)
