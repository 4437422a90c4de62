"""`hashing.hashes` on numpy: many times faster per message, for a slower start."""

from array import array

import numpy as np
from numpy.typing import NDArray

from spamnb.features.hashing import BASE, MODULUS, Tokens

Integers = NDArray[np.uint32]

_USUAL_LENGTH = 1 << 16


def _powers(count: int) -> tuple[Integers, Integers]:
    """The powers of the base from the first on, and their inverses."""
    rising, falling = (
        np.full(count, factor, np.uint32).cumprod(dtype=np.uint32)
        for factor in (BASE, pow(BASE, -1, MODULUS))
    )
    return rising, falling


_USUAL_POWERS = _powers(_USUAL_LENGTH)


def hashes(tokens: Tokens) -> "array[int]":
    """The distinct hashes, in ascending order."""
    text = np.frombuffer(b"\n%b\n" % tokens, np.uint8)
    rising, falling = _USUAL_POWERS if len(text) <= _USUAL_LENGTH else _powers(len(text))
    is_break = text == ord("\n")
    # In turns, the place before a token and the place of its last byte.
    edges = (is_break[1:] != is_break[:-1]).nonzero()[0]
    # Each byte has its place's inverse power, so one factor makes a token's sum its hash.
    sums = (text * falling[: len(text)]).cumsum(dtype=np.uint32).take(edges)
    values = (sums[1::2] - sums[::2]) * rising[1:].take(edges[1::2])
    values.sort()
    return array("I", values[:1].tobytes() + values[1:][values[1:] != values[:-1]].tobytes())
