"""A naive Bayes spam filter. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from spamnb.errors import SpamnbError, TemporaryError

if TYPE_CHECKING:
    from spamnb.api import Filter, open_model
    from spamnb.policy.result import Result, Verdict

__all__ = ["Filter", "Result", "SpamnbError", "TemporaryError", "Verdict", "open_model"]


def __getattr__(name: str) -> object:
    # On demand, so that `spamnb filter` passes mail on even when the engine cannot be imported.
    if name not in __all__:
        raise AttributeError(f"module 'spamnb' has no attribute {name!r}")
    home = "spamnb.policy.result" if name in ("Result", "Verdict") else "spamnb.api"
    return getattr(import_module(home), name)
