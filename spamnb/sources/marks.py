"""What mail programs note about a stored message, in its file name or in its headers."""

import re

_HEADERS_SIZE = 1 << 16
_END_OF_HEADERS = re.compile(rb"\n\r?\n")
# Where a file system forbids the colon, programs use one of the other two.
_MAILDIR_INFO = re.compile(r"[:;!]2,([A-Za-z]*)")
_MOZILLA_EXPUNGED = 0x0008
_MOZILLA_IMAP_DELETED = 0x0020_0000


def maildir_flags(name: str) -> str | None:
    """The flags in the name of a Maildir file, or None if it has no place for them."""
    info = _MAILDIR_INFO.search(name)
    return info[1] if info else None


class Marks:
    """The bookkeeping headers of a message. Of several with one name, the first counts."""

    def __init__(self, message: bytes) -> None:
        end = _END_OF_HEADERS.search(message, 0, _HEADERS_SIZE)
        self._headers = b"\n" + message[: end.start() if end else _HEADERS_SIZE]
        self._lowered = self._headers.lower()

    def value(self, name: str) -> bytes | None:
        """A header's unfolded value, or None if there is no such header."""
        opening = b"\n%b:" % name.lower().encode()
        start = self._lowered.find(opening)
        if start < 0:
            return None
        folded = re.split(rb"\n(?![ \t])", self._headers[start + len(opening) :], maxsplit=1)[0]
        return b" ".join(folded.split())

    @property
    def deleted(self) -> bool:
        """Whether an mbox only keeps the message until it is next compacted."""
        return bool(
            self._bits("X-Mozilla-Status") & _MOZILLA_EXPUNGED
            or self._bits("X-Mozilla-Status2") & _MOZILLA_IMAP_DELETED
            or re.fullmatch(rb"[AFT]*D[AFT]*", self.value("X-Status") or b"")
        )

    @property
    def placeholder(self) -> bool:
        """Whether this is the made-up message in which an IMAP server keeps an mbox's state."""
        return self.value("X-IMAP") is not None and b"folder internal data" in self._lowered

    def _bits(self, name: str) -> int:
        digits = self.value(name) or b""
        return int(digits, 16) if re.fullmatch(rb"[0-9A-Fa-f]{1,8}", digits) else 0
