"""Changes to a message's header, as a value, and the byte splice that makes them.

The splice takes any bytes and never re-serialises: all that it does not add or remove stays as it
came, so DKIM signatures hold. The header is all that stands before the first empty line.
"""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from functools import cache

from spamnb.mail.other_filters import tag_on_the_wire
from spamnb.regex import regex

RESULTS = "Authentication-Results"
# After the prefix, the name of the header that says what the DNS lists answered.
LISTS = "Lists"
MAX_LINE = 998  # RFC 5322 2.1.1
MAX_SUBJECTS = 1000  # One is allowed. Tagging a million would take seconds.

_EMPTY_LINE = regex(rb"\n\r?\n")
_REST_OF_FIELD = rb".*+(?>\n[ \t].*+)*+\n?"
# Postfix takes a line that starts with any white space, even a bare CR, for a continuation.
_LEADING_LINES = regex(rb"(?:From |%s|\s)(?s:.*?)(?:\n(?!\s)|\Z)" % BOM_UTF8)
_SUBJECT = regex(rb"(?im)^((?:\A%s)?subject[ \t]*:)(%s)" % (BOM_UTF8, _REST_OF_FIELD))


@dataclass(frozen=True, slots=True)
class Edits:
    """Headers to add; the prefix of those to remove; a tag to put before the subject."""

    add: tuple[tuple[str, str], ...]
    remove_prefix: str
    subject_tag: str | None = None
    results_id: str | None = None
    """Authentication-Results that bear this id are forged, and must go (RFC 8601 5)."""

    def with_results(self, results: str | None) -> "Edits":
        """These edits, and our own Authentication-Results if there are any."""
        if not results:
            return self
        added = ((RESULTS, results), *self.add)
        return replace(self, add=added, results_id=results.partition(";")[0])

    def with_listings(self, listings: str | None) -> "Edits":
        """These edits, and what the DNS lists said, if they were asked."""
        if not listings:
            return self
        return replace(self, add=(*self.add, (f"{self.remove_prefix}-{LISTS}", listings)))

    def removes(self, name: bytes, value: bytes = b"") -> bool:
        """Whether this header must go."""
        is_result = self.results_id and _fields_named(RESULTS, "").fullmatch(name + b":")
        if is_result and self._bears_our_id(value):
            return True
        return bool(_fields_named(self.remove_prefix).fullmatch(name + b":"))

    def _bears_our_id(self, field: bytes) -> bool:
        """Wherever it stands, since readers differ over comments and quoting."""
        if not self.results_id:
            return False
        pattern = rb"(?i)(?<![\w.-])%s\.?(?![\w.-])" % re.escape(self.results_id.encode())
        return bool(re.search(pattern, field.replace(b"\\", b"")))

    def apply(self, message: bytes) -> bytes:
        """The edited message."""
        end = header_end(message)
        return self.edit_header(message[:end], line_end(message)) + memoryview(message)[end:]

    def edit_header(self, header: bytes, newline: bytes) -> bytes:
        """The edited form of `message[:header_end(message)]`, for those who stream the body."""
        # Most mail has none, and this search is much faster than the pattern's.
        if self.remove_prefix.lower().encode() in header.lower():
            header = _fields_named(self.remove_prefix).sub(b"", header)
        if self.results_id:
            header = _fields_named(RESULTS, "").sub(
                lambda field: b"" if self._bears_our_id(field[0]) else field[0], header
            )
        added = [f"{name}: {value}".encode() for name, value in self.add]
        if tag := self.subject_tag:
            header, subjects = _SUBJECT.subn(
                lambda field: field[1] + tag_subject(field[2], tag, newline), header, MAX_SUBJECTS
            )
            if not subjects:
                added.append(b"Subject:" + tag_subject(b"", tag, newline))
        # Ours go on top, but below what must stay first and what would continue the last of them.
        leading = match[0] if (match := _LEADING_LINES.match(header)) else b""
        if leading and not leading.endswith(b"\n"):
            added.insert(0, b"")
        return leading + newline.join([*added, header[len(leading) :]])


def header_end(message: bytes, within: int | None = None) -> int:
    """Where the first empty line starts; without one, how far the search went."""
    limit = len(message) if within is None else min(within, len(message))
    if message.startswith((b"\n", b"\r\n")):
        return 0
    empty = _EMPTY_LINE.search(message, 0, limit)
    return empty.start() + 1 if empty else limit


def line_end(message: bytes) -> bytes:
    """LF or CRLF, as the first line ends. An mbox `From ` line may differ, and does not count."""
    end = message.find(b"\n")
    if message.startswith(b"From "):
        end = max(end, message.find(b"\n", end + 1))
    return b"\r\n" if end > 0 and message[end - 1 : end] == b"\r" else b"\n"


def tag_subject(value: bytes, tag: str, newline: bytes) -> bytes:
    """Tag a raw subject, which is all that follows the colon. A tagged one stays as it is."""
    word = tag_on_the_wire(tag)
    if re.match(rb"\s*%s(?!\S)" % re.escape(word), value):
        return value
    subject = value.lstrip(b" \t")
    first_line = subject.partition(b"\n")[0].removesuffix(b"\r")
    if not first_line:
        return b" " + word + subject
    fits = len(b"Subject: %s %s" % (word, first_line)) <= MAX_LINE
    return b" " + word + (b" " if fits else newline + b" ") + subject


@cache
def _fields_named(prefix: str, rest: str = r"(?:-[^:\s]*)?") -> re.Pattern[bytes]:
    name = rf"{re.escape(prefix)}{rest}[ \t]*:".encode("ascii")
    whole_field = rb"^(?:\A%s)?\r*%s%s" % (BOM_UTF8, name, _REST_OF_FIELD)
    # Some readers end a line at a bare CR, and would find a header behind it.
    behind_a_bare_cr = rb"\r%s[^\r\n]*" % name
    return re.compile(whole_field + b"|" + behind_a_bare_cr, re.IGNORECASE | re.MULTILINE)
