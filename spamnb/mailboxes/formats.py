"""How files hold mail: mbox, Apple Mail's .emlx, and what only looks like mail.

What cannot be read is recognised, so that it is named and never learned as noise.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from spamnb.regex import regex

HEAD_SIZE = 512
GZIP_MAGIC = b"\x1f\x8b"

_UNPACK = "unpack it first"
_EXPORT = "export the mail as .eml or mbox"
_BY_IMAP = "read it through the server, with --mailbox imaps://USER@HOST"
_FOREIGN = (
    (rb"BZh[1-9](?:1AY&SY|\x17rE8P)", f"compressed with bzip2; {_UNPACK}"),
    (rb"\xfd7zXZ\x00", f"compressed with xz; {_UNPACK}"),
    (rb"\x5d\x00\x00", f"compressed with lzma; {_UNPACK}"),
    (rb"\x28\xb5\x2f\xfd", f"compressed with zstd; {_UNPACK}"),
    (rb"\x04\x22\x4d\x18|Dovecot-LZ4", f"compressed with lz4; {_UNPACK}"),
    (rb"LZIP\x01", f"compressed with lzip; {_UNPACK}"),
    (rb"\x1f\x9d", f"compressed with compress (.Z); {_UNPACK}"),
    (GZIP_MAGIC, f"compressed with gzip twice; {_UNPACK}"),
    (rb"PK(?:\x03\x04|\x05\x06)", f"a zip archive; {_UNPACK}"),
    (rb"7z\xbc\xaf\x27\x1c", f"a 7z archive; {_UNPACK}"),
    (rb"Rar!\x1a\x07", f"a RAR archive; {_UNPACK}"),
    (rb".{256}\x00ustar[\x00 ]", f"a tar archive; {_UNPACK}"),
    (rb"\xd0\xcf\x11\xe0", f"an Outlook .msg or other Office file; {_EXPORT}"),
    (rb"!BDN", f"an Outlook .pst or .ost file; {_EXPORT}"),
    (rb"2 M[0-9a-f]+ C[0-9a-f]+\n", f"a Dovecot dbox file; {_BY_IMAP}"),
    (rb"CRYPTED\x03\x07", f"encrypted by Dovecot; {_BY_IMAP}"),
    (rb"// <!-- <mdb:mork", "a Thunderbird index; the mail is in the file without .msf"),
    (rb"\xff\xfe|\xfe\xff", "UTF-16 text; save it as UTF-8"),
    (
        rb"(?:\d+ *\r)?(?:From |[\w-]+:)[^\r\n]*\r[\w \t](?!.*\n)",
        "lines end in CR alone; save it with LF",
    ),
    (rb"%PDF-\d", "a PDF document, not mail"),
    # Real spam has control bytes too, but it starts with a header.
    (rb"(?!(?:\xef\xbb\xbf)?[\w-]+:|From ).*?[\x00-\x06]", "binary data, not mail"),
)
_ANY_FOREIGN = regex(b"|".join(b"(%b)" % pattern for pattern, _ in _FOREIGN), re.DOTALL)
# Nearly all mail starts so, and none of the above does.
_USUAL_START = regex(rb"(?:From |[\w-]++: )[ -~]*+\r?\n")
# By a file or folder that each of them has.
_FOREIGN_STORES = {
    "storage/dovecot.map.index.log": f"mail in Dovecot's mdbox format; {_BY_IMAP}",
    "storage/m.1": f"mail in Dovecot's mdbox format; {_BY_IMAP}",
    "mailboxes/INBOX/dbox-Mails": f"mail in Dovecot's sdbox or mdbox format; {_BY_IMAP}",
    "dbox-Mails": f"mail in Dovecot's sdbox or mdbox format; {_BY_IMAP}",
    "cyrus.header": f"mail in the format of Cyrus; {_BY_IMAP}",
    "cyrus.index": f"mail in the format of Cyrus; {_BY_IMAP}",
    ".mh_sequences": "an MH folder; give it to --ham or --spam",
    ".claws_mark": "an MH folder; give it to --ham or --spam",
    ".sylpheed_mark": "an MH folder; give it to --ham or --spam",
}

LONGEST_PROPERTIES = 1 << 14

_LENGTH = regex(rb"(\d{1,10}) {0,10}\r?\n(?=[!-9;-~]{1,100}:|From )")
_PROPERTIES = regex(rb"\s*+(?:<\?xml|<plist|\Z)")
_FLAGS = regex(rb"<key>flags</key>\s*<integer>(\d{1,19})</integer>")
_READ = 1

CHUNK_SIZE = 1 << 18

# Procmail and many exports leave "From " unquoted in bodies. So a separator must look like one,
# with a date (RFC 4155, appendix A) or a lone sender, and a header must follow it.
_SEPARATOR = (
    rb"From (?:"
    rb"[^\n]{0,320}?(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? {1,2}"
    rb"(?:[A-Z][a-z]{2} {1,2}\d\d?|\d\d? [A-Z][a-z]{2} \d{4}) {1,2}\d\d?:\d\d[^\n]{0,80}"
    # Some exports write the date as in ISO 8601, or with the local names of days and months.
    rb"|\S{1,320} {1,2}(?:\d{4}-\d\d-\d\d[ T]|\S{2,12} \S{3,12} {1,2}\d\d? )"
    rb"\d\d:\d\d:\d\d[^\n]{0,40}"
    rb"|(?:-|MAILER-DAEMON|[^\s@]{1,64}@\S{1,255})? ?\r?"
    rb")\n(?=[!-9;-~]{1,100}:|>?From )"
)
_LONGEST_SEPARATOR = 1024
_FIRST_SEPARATOR = regex(_SEPARATOR)
_NEXT_SEPARATOR = regex(rb"\n" + _SEPARATOR)
_QUOTED_FROM = regex(rb"\n>(>*From )")
_PREAMBLE = regex(rb"(?:\xef\xbb\xbf)?[\r\n]*(?=From (?! *:))")


def foreign_store(folder: str) -> str | None:
    """Like `foreign_format`, for a folder."""
    found = (what for sign, what in _FOREIGN_STORES.items() if os.path.exists(f"{folder}/{sign}"))
    return next(found, None)


def foreign_format(head: bytes) -> str | None:
    """What a file that starts with `head` is and what to do about it, or None if it may be mail."""
    if _USUAL_START.match(head, 0, HEAD_SIZE):
        return None
    match = _ANY_FOREIGN.match(head, 0, HEAD_SIZE)
    return _FOREIGN[match.lastindex - 1][1] if match and match.lastindex else None


def starts_emlx(head: bytes) -> bool:
    return _LENGTH.match(head) is not None


def message_in_emlx(data: bytes) -> bytes | None:
    """None if the file was cut short."""
    length = _LENGTH.match(data)
    assert length is not None
    start, end = length.end(), length.end() + int(length[1])
    if end <= len(data) and _PROPERTIES.match(data, end):
        return data[start:end]
    # A copy with other line ends no longer has the length that it states.
    end = data.rfind(b"<?xml")
    return data[start:end] if end > 0 and data.rstrip().endswith(b"</plist>") else None


def was_read(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - LONGEST_PROPERTIES, 0))
        flags = _FLAGS.search(file.read().rpartition(b"<plist")[2])
        return bool(flags and int(flags[1]) & _READ)
    return False


def starts_mbox(head: bytes) -> bool:
    return _PREAMBLE.match(head) is not None


def split_mbox(head: bytes, read: Callable[[int], bytes], max_size: int) -> Iterator[bytes | None]:
    """Yield each message of `head` and what `read` gives, or None for one above `max_size`."""
    pending = bytearray(_PREAMBLE.sub(b"", head, count=1))
    searched = 0
    too_large = False
    while True:
        chunk = read(CHUNK_SIZE)
        pending += chunk
        # Most files hold one message, and the pattern is slow to compile.
        while (at := pending.find(b"\nFrom ", searched)) >= 0 and (
            found := _NEXT_SEPARATOR.search(pending, at)
        ):
            end = found.start() + 1
            yield None if too_large else _unwrap(bytes(pending[:end]), max_size)
            del pending[:end]
            searched, too_large = 0, False
        if not chunk:
            yield None if too_large else _unwrap(bytes(pending), max_size)
            return
        searched = max(0, len(pending) - _LONGEST_SEPARATOR)
        if searched > max_size + _LONGEST_SEPARATOR:
            del pending[:searched]
            searched, too_large = 0, True


def _unwrap(entry: bytes, max_size: int) -> bytes | None:
    """Take off what the mbox added: the separator, the quoting and the closing blank line."""
    separator = _FIRST_SEPARATOR.match(entry)
    start = separator.end() if separator else 0
    blank_line = 2 if entry.endswith(b"\n\r\n") else 1 if entry.endswith(b"\n\n") else 0
    message = _QUOTED_FROM.sub(rb"\n\1", entry[start : len(entry) - blank_line])
    return message if len(message) <= max_size else None
