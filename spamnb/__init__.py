"""A naive Bayes spam filter. Only the names in `__all__` are public."""

from spamnb.api import Filter, open_model
from spamnb.engine.result import Result, Verdict
from spamnb.errors import SpamnbError, TemporaryError

__all__ = ["Filter", "Result", "SpamnbError", "TemporaryError", "Verdict", "open_model"]
