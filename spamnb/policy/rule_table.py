"""A table of senders under headings, as a spreadsheet or another filter exports it."""

import csv
import re
from typing import NamedTuple

from spamnb.errors import InputError

# What a heading may be called, in lower case and without spaces. The surest name comes first.
_ADDRESS = "(e?mail|domain|(e?mail)?address)(e?s)?"
_SENDER = (
    f"(envelope|header|mail|blocked|allowed|safe)?(from|senders?)({_ADDRESS})?",
    "e?mail(address)?(e?s)?|address(es)?|patterns?",
    "domains?",
)
_RECIPIENT = (f"(envelope|rcpt|delivered)?(to|b?cc|rcpt|recipients?)({_ADDRESS})?",)
_ACTION = ("action|policy",)


class Table(NamedTuple):
    delimiter: str
    sender: int | None
    recipient: int | None
    action: int | None

    @classmethod
    def headed_by(cls, line: str) -> "Table | None":
        """None unless the line is headings, of which one names senders or recipients."""
        if not (delimiter := _delimiter_of_headings(line)):
            return None
        names = [re.sub(r"[\W_]", "", cell.lower()) for cell in _cells(line, delimiter)]
        table = cls(delimiter, *(_column(names, each) for each in (_SENDER, _RECIPIENT, _ACTION)))
        # Under a lone title such as "Senders", any kind of list may follow.
        is_table = table.recipient is not None or (table.sender is not None and len(names) > 1)
        return table if is_table else None

    def cells(self, line: str) -> list[str]:
        return _cells(line, self.delimiter)

    def read(self, line: str) -> tuple[str, str, str | None]:
        """A row's sender, recipient and action. The last is None if it has no column."""
        if self.sender is None:
            raise InputError("its table has a column of recipients, but none called From or Sender")
        cells: dict[int | None, str] = dict(enumerate(self.cells(line)))
        action = None if self.action is None else cells.get(self.action, "")
        return cells.get(self.sender, ""), cells.get(self.recipient, ""), action


class UnknownTable(NamedTuple):
    """Its headings, perhaps in another language, do not tell the senders from the recipients."""

    delimiter: str
    width: int

    @classmethod
    def headed_by(cls, line: str) -> "UnknownTable | None":
        delimiter = _delimiter_of_headings(line)
        width = len(_cells(line, delimiter)) if delimiter else 0
        return cls(delimiter, width) if width > 1 else None

    def has_row(self, line: str) -> bool:
        return len(_cells(line, self.delimiter)) == self.width


def _delimiter_of_headings(line: str) -> str:
    """Empty if the line holds a pattern."""
    return "" if re.search(r"[@*]|\w\.\w", line) else max(",;\t|", key=line.count)


def _cells(line: str, delimiter: str) -> list[str]:
    [row] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in row]


def _column(names: list[str], patterns: tuple[str, ...]) -> int | None:
    found = (at for each in patterns for at, name in enumerate(names) if re.fullmatch(each, name))
    return next(found, None)
