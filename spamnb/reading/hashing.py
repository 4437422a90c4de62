"""The 32-bit hashes by which a model knows tokens. They are part of the stored format.

A hash is the token's bytes as a polynomial, since numpy can work that out for all of a message's
tokens at once. It need not resist attack: a sender can simply use the word itself. Without a
compiler, plain Python spares one message the import of numpy, and numpy takes over for many.
"""

from array import array
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NewType

from spamnb._speedups import accelerated, compiled

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Tokens = NewType("Tokens", bytes)
"""A token on each line. Repeats and empty lines mean nothing."""

Hasher = Callable[[Tokens], "array[int]"]

BASE = 0x9E3779B1
MODULUS = 1 << 32
# From so many on, it pays to import numpy.
MANY_MESSAGES = 50

_USUAL_LENGTH = 1 << 16


def distinct_tokens(tokens: Tokens) -> set[bytes]:
    return set(tokens.split(b"\n")) - {b""}


def token_hash(token: bytes) -> int:
    value = 0
    for byte in token:
        value = (value + byte) * BASE % MODULUS
    return value


@accelerated
def hashes(tokens: Tokens) -> "array[int]":
    """The distinct hashes, in ascending order. 0 is that of an empty line, and is left out."""
    return array("I", sorted(set(map(token_hash, distinct_tokens(tokens))) - {0}))


def hasher_for(messages: int) -> Hasher:
    """The quickest for so many messages. All give the same hashes."""
    return hashes if compiled or messages < MANY_MESSAGES else hashes_on_numpy


def hashes_on_numpy(tokens: Tokens) -> "array[int]":
    import numpy as np

    text, line_end = np.frombuffer(b"\n\n%b\n" % tokens, np.uint8), ord("\n")
    rising, falling = _usual_powers() if len(text) <= _USUAL_LENGTH else _powers(len(text))
    ends = (text == line_end).nonzero()[0]
    # Each byte has its place's inverse power, so one factor makes a line's sum its hash.
    terms = text * falling[: len(text)]
    sums = np.add.accumulate(terms, out=terms).take(ends)
    values = sums[1:] - sums[:-1]
    values *= rising.take(ends[1:])
    values -= line_end
    values.sort()
    # The first is the 0 of an empty line.
    rest = values[1:]
    return array("I", rest.compress(rest != values[:-1]).tobytes())


def _powers(count: int = _USUAL_LENGTH) -> list["NDArray[np.uint32]"]:
    """The powers of the base from the first on, and their inverses."""
    import numpy as np

    factors = BASE, pow(BASE, -1, MODULUS)
    return [np.full(count, factor, np.uint32).cumprod(dtype=np.uint32) for factor in factors]


_usual_powers = cache(_powers)
