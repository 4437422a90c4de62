"""Compiled forms of the innermost loops, as in PEP 399. It imports nothing of the rest.

The Python function says what is right, and runs where the installer had no compiler. The one of
the same name in the `.pxi` files gives the same result sooner. They only read mail: none makes any
of the bytes that are passed on. Compiling whole modules, with mypyc or Cython, gains under a fifth.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

compiled: ModuleType | None
try:
    compiled = import_module("spamnb._speedups._loops")
except ImportError:
    compiled = None

PYTHON_FORMS: dict[str, Callable[..., Any]] = {}


def accelerated(function: _Function) -> _Function:
    """Use the compiled form of this function, if it was built."""
    PYTHON_FORMS[function.__name__] = function
    return getattr(compiled, function.__name__, function)
