"""Makes a stranger's text safe to quote in a mail. It does no I/O.

Mail programs make links of whatever looks like a domain, an address or a telephone number, in plain
text too, and they look through invisible characters. So the marks that they go by are replaced.
"""

import re
from itertools import groupby, islice
from unicodedata import category, normalize

DOT = "·"
# More would pile up over the neighbouring lines.
MOST_MARKS = 3

_WEB_SCHEME = re.compile(r"(?i)\bhttps?://")
_ELLIPSIS = re.compile(r"\.{3,}")
# The first group is an amount or a version, which stays. IDNA takes U+3002 for a dot.
_INNER_DOT = re.compile(r"((?<![\w.。/])\d+\.\d+(?![\w/]|[.。]\S))|[.。](?=[^\s)\]\"',])")
_SCHEME_COLON = re.compile(r"(?<!\d):(?=\S)|:(?=[^\s\d])")
_SLASHES = re.compile(r"[/\\]{2,}")
# The first group is a date, which stays.
_TELEPHONE = re.compile(
    r"(\b20\d\d-[01]\d-[0-3]\d\b(?![ ()/–-]*\d{3}))|\d(?:(?:[ ()/–-]{0,3}|\.(?=\d{3}))\d){6,}"
)


def inert(text: str, longest: int) -> str:
    """One line, in which nothing is hidden, reordered or clickable."""
    text = _visible(normalize("NFKC", text))
    text = _ELLIPSIS.sub("…", _WEB_SCHEME.sub("", text)).replace("@", " (at) ")
    text = _INNER_DOT.sub(lambda found: found[1] or DOT, text)
    text = _SCHEME_COLON.sub(": ", _SLASHES.sub("/", text))
    text = _TELEPHONE.sub(
        lambda found: found[1] or DOT.join(re.findall(r"\d{1,4}", found[0])), text
    )
    text = " ".join(text.split())
    return text if len(text) <= longest else text[: longest - 1].rstrip(" .") + "…"


def inert_address(address: str, longest: int) -> str:
    """A long one loses its start, since the end tells whose it is."""
    text = inert(address, 10 * len(address))
    return text if len(text) <= longest else "…" + text[1 - longest :]


def _visible(text: str) -> str:
    shown = (" " if char.isspace() else char for char in text)
    runs = groupby(filter(str.isprintable, shown), lambda char: category(char)[0] == "M")
    return "".join("".join(islice(run, MOST_MARKS if marks else None)) for marks, run in runs)
