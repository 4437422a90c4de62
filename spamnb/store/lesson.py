"""One entry of the ledger."""

from typing import Literal, NamedTuple

Label = Literal["ham", "spam"]

NO_ACCOUNT = ""


class Lesson(NamedTuple):
    """What one account taught about one message. It holds none of the message's text."""

    identity: bytes
    account: str
    label: Label
    tokens: bytes
    """The distinct token hashes, ascending, as little-endian 32-bit numbers."""
    tokenizer: int
    time: float
    """When it was taught, in seconds since the epoch."""
