"""`hashing.hashes` on numpy: many times faster per message, for a slower start."""

from array import array

import numpy as np
from numpy.typing import NDArray

from spamnb.features.hashing import BASE, MODULUS, Tokens

Integers = NDArray[np.uint32]

_USUAL_LENGTH = 1 << 16
_LINE_END = np.uint8(ord("\n"))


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
    text = np.frombuffer(b"\n\n%b\n" % tokens, np.uint8)
    rising, falling = _USUAL_POWERS if len(text) <= _USUAL_LENGTH else _powers(len(text))
    ends = (text == _LINE_END).nonzero()[0]
    # Each byte has its place's inverse power, so one factor makes a line's sum its hash.
    terms = text * falling[: len(text)]
    sums = np.add.accumulate(terms, out=terms).take(ends)
    values = sums[1:] - sums[:-1]
    values *= rising.take(ends[1:])
    values -= _LINE_END
    values.sort()
    # The first is the 0 of an empty line.
    rest = values[1:]
    return array("I", rest.compress(rest != values[:-1]).tobytes())
