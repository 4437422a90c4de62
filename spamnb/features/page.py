"""What a reader sees of an HTML part: its visible text, and where its links lead.

This is one pass over the tags with a stack, and builds no tree. HTML5 tree builders take time
that is quadratic or worse in hostile markup: 50 kB of it can cost ten seconds.
"""

import re
from typing import NamedTuple

from spamnb.features.style import Look, Sheet
from spamnb.features.tags import MARKUP, MEANINGS, STYLE_SHEET, End, unescaped

MAX_DEPTH = 200
MAX_TAGS = 30_000

_ANY_TAG = re.compile(r"<[^<>]*+>")
# An end tag does not reach out of a table, nor the next item out of a list.
_BARRIERS = {"li": {"table", "ul", "ol"}, "dd": {"table", "dl"}}
_TABLE = {"table"}


class Page(NamedTuple):
    text: str
    urls: list[str]
    """Of the links, forms and images that can be seen."""


def read_page(html: str, max_tags: int = MAX_TAGS) -> Page:
    """Read any text as HTML. Past `max_tags`, all text counts as visible."""
    pieces = MARKUP.split(html, max(max_tags, 1))
    rest = _ANY_TAG.sub(" ", pieces[-1]) if len(pieces) > 2 * max_tags else None
    if rest is not None:
        pieces[-1] = ""
    tags = pieces[1::2]
    sheet = Sheet(found[1] for found in filter(None, map(STYLE_SHEET.match, tags)))
    shown, urls = _walk(tags, pieces[2::2], sheet)
    text = "".join([pieces[0], *shown, rest or ""])
    return Page(unescaped(text), [unescaped(url) for url in urls if url])


def _walk(tags: list[str], texts: list[str], sheet: Sheet) -> tuple[list[str], set[str]]:  # noqa: C901
    """The visible text and URLs. One flat loop, since calls would double the cost of HTML mail."""
    shown: list[str] = []
    urls: set[str] = set()
    # The open elements, innermost first, and for each the look and link outside it.
    names: list[str] = []
    outside: list[tuple[Look, str]] = []
    look, link = sheet.page_look, ""
    for tag, text in zip(map(MEANINGS.__getitem__, tags), texts, strict=True):
        if tag is not None:
            ended = tag.name if isinstance(tag, End) else tag.ends
            if ended in names:
                depth = names.index(ended)
                if not depth or _BARRIERS.get(ended, _TABLE).isdisjoint(names[:depth]):
                    if tag.breaks and not look.removed:
                        shown.append("\n")
                    look, link = outside[depth]
                    del names[: depth + 1], outside[: depth + 1]
            if not isinstance(tag, End):
                name, _, breaks, encloses, styles, url = tag
                inner = sheet.restyled(look, styles) if styles else look
                if breaks and not inner.removed:
                    shown.append("\n")
                if url and name != "a" and not (inner.removed or inner.invisible):
                    urls.update((url, link))
                if encloses and len(names) < MAX_DEPTH:
                    names.insert(0, name)
                    outside.insert(0, (look, link))
                    look, link = inner, url if name == "a" else link
        if not text:
            continue
        if not look.legible:
            # Text in the colour of its background still keeps its neighbours apart.
            shown.append("" if look.removed or look.tiny else " ")
        elif link and not text.isspace():
            urls.add(link)
            # A link counts by where it leads, not by the address that it shows.
            shown.append(text.replace("://", " "))
        else:
            shown.append(text)
    return shown, urls
