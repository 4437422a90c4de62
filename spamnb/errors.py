"""The errors that a user can act on. Their text is one line that names the cause.

Any other exception is a bug in spamnb.
"""


class SpamnbError(Exception):
    """Base of the errors that spamnb raises on purpose."""

    exit_code = 2


class InputError(SpamnbError):
    """A path, a file or a setting is wrong. Trying again will not help."""


class ModelError(SpamnbError):
    """The model is missing, damaged, of another kind or of a newer format."""


class TemporaryError(SpamnbError):
    """The store is busy, full or out of reach. Trying again later may help."""

    exit_code = 75
