"""What a reader sees of an HTML part: its visible text, and where its links lead.

This is one pass over the tags with a stack, and builds no tree. HTML5 tree builders take time
that is quadratic or worse in hostile markup: 50 kB of it can cost ten seconds.
"""

import re
from collections import defaultdict
from html import escape
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from spamnb._speedups import accelerated
from spamnb.reading.html.budget import Budget
from spamnb.reading.html.style import Look
from spamnb.reading.html.stylesheet import Styles, StyleSheet
from spamnb.reading.html.tags import (
    STYLE_SHEET,
    Tag,
    read_tags,
    split_markup,
    unescaped,
    unescaped_url,
)
from spamnb.regex import regex

_RUN = 1 << 20
_IS_SHEET, _STYLES = attrgetter("is_sheet"), attrgetter("styles")
_TAGS = regex(r"(?><[^<>]*+>)++")
_EMPTY_ELEMENTS = regex(r"(?><([a-zA-Z]\w*+)[^<>]*+>\s*+</\1>|<!--[^<>]*+(?<=--)>)++")
# An end tag does not reach out of a table, nor the next item out of a list.
_LISTS = {"li": ("ul", "ol"), "dd": ("dl",)}

# These hold no text, and HTML would leave them open.
_SELF_CLOSED = regex(r"<[^<>]++(?<=/)>")
_CDATA = regex(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_TEXT = regex(r"<(/?)(?:svg:)?text(?=[\s/>])")
_NEW_LINE = regex(r"<tspan\s(?=[^<>]*?\bd?y\s*+=)")
_UNSHOWN = regex(r"<(/?)(?:desc|metadata)(?=[\s/>])")
_HIDING = regex(r"""\s(?:display=["']none|visibility=["']hidden|opacity=["']0)["']""")


class ShownPage(NamedTuple):
    text: str
    links: list[tuple[str, str]]
    """The URL and the text of each link and form that can be seen."""
    images: list[str]
    """The URLs of those that can be seen."""
    base: str
    """The URL that relative ones start from."""


def read_page(html: str, budget: Budget | None = None) -> ShownPage:
    """Read any text as HTML. Past the budget's tags, all text counts as visible."""
    budget = budget or Budget(len(html))
    pieces = _split(html, budget)
    sources, texts, rest = pieces[1::2], pieces[2::2], ""
    budget.tags -= len(sources)
    if budget.tags <= 0 and texts:
        rest, texts[-1] = _without(_TAGS, texts[-1]), ""
    meanings = read_tags(sources, budget)
    tags = list(map(meanings.__getitem__, sources))
    elements = set(compress(meanings, map(_IS_SHEET, meanings.values())))
    in_order = filter(elements.__contains__, sources if elements else ())
    sheets = [found[1] for found in map(STYLE_SHEET.match, in_order) if found]
    sheet = StyleSheet(sheets, map(_STYLES, meanings.values()), budget)
    text, links, images, base = _walk(tags, texts, sheet, _LISTS)
    captioned = [(unescaped_url(url), unescaped(caption).strip()) for url, caption in links]
    text = unescaped(pieces[0] + text + rest)
    return ShownPage(text, captioned, list(map(unescaped_url, images)), unescaped(base))


def _split(html: str, budget: Budget) -> list[str]:
    """Texts and tags by turns. Empty elements are left out if they would use up the budget."""
    pieces = split_markup(html, max(budget.tags, 1))
    if budget.covers(pieces[1::2]):
        return pieces
    filled = _without(_EMPTY_ELEMENTS, html)
    # A large table has empty cells too, but they are not most of it.
    if filled.count("<") > html.count("<") // 4:
        return pieces
    budget.was_short = True
    pieces.clear()
    return split_markup(filled, max(budget.tags, 1))


def _without(markup: re.Pattern[str], html: str) -> str:
    # A run at a time, since `sub` keeps a list of all the pieces.
    return "".join(markup.sub("", html[at : at + _RUN]) for at in range(0, len(html), _RUN))


@accelerated
def _walk(  # noqa: C901
    tags: list[Tag], texts: list[str], sheet: StyleSheet, lists: dict[str, tuple[str, ...]]
) -> tuple[str, list[tuple[str, str]], list[str], str]:
    """A `ShownPage` with its entities still in it. One flat loop: calls would double its cost."""
    shown: list[str] = []
    # Each is a URL, followed by what it shows. An image shows "".
    links: list[list[str]] = []
    link: list[str] | None = None
    images: dict[str, None] = {}
    # How deep the innermost open element of each name is, or 0.
    depths: defaultdict[str, int] = defaultdict(int)
    # The open elements, each with the depth of its namesake, the look and the link outside it.
    stack: list[tuple[str, int, Look, list[str] | None]] = []
    looks: dict[tuple[Look, Styles], Look] = {}
    look, base, rules = sheet.page_look, "", sheet.rules
    for tag, text in zip(tags, texts, strict=True):
        if (
            (name := tag.ends)
            and (depth := depths[name])
            and depth >= depths["table"]
            and not (name in lists and max(map(depths.__getitem__, lists[name])) > depth)
        ):
            if tag.breaks and not look.removed:
                shown.append("\n")
            while len(stack) >= depth:
                name, depths[name], look, link = stack.pop()
        if name := tag.starts:
            inner = look
            if tag.styled or (rules and (tag.styles.element in rules or "*" in rules)):
                key = look, tag.styles
                inner = looks.get(key) or looks.setdefault(key, sheet.restyled(*key))
            if tag.breaks and not inner.removed:
                shown.append("\n")
            if tag.url and name != "a":
                if name == "base":
                    base = base or tag.url
                elif not (inner.removed or inner.invisible):
                    if name == "img":
                        images[tag.url] = None
                    else:
                        links.append([tag.url, ""])
                    if link:
                        link.append("")
            if tag.encloses:
                stack.append((name, depths[name], look, link))
                depths[name] = len(stack)
                look = inner
                if name == "a" and (link := [tag.url] if tag.url else None):
                    links.append(link)
        if not text:
            continue
        if not look.legible:
            # Text in the colour of its background still keeps its neighbours apart.
            shown.append("" if look.removed or look.is_tiny else " ")
        elif link and not text.isspace():
            link.append(text)
            # A link counts by where it leads, not by the address that it shows.
            shown.append(text.replace("://", " "))
        else:
            shown.append(text)
    seen = dict.fromkeys([(each[0], "".join(each[1:])) for each in links if len(each) > 1])
    return "".join(shown), list(seen), list(images), base


def as_html(svg: str) -> str:
    svg = _CDATA.sub(lambda found: escape(found[1], quote=False), svg)
    svg = _SELF_CLOSED.sub("", svg.replace("<br", " <br"))
    # A link around mere shapes can be clicked, like one around a picture.
    svg = svg.replace("</a>", "<img src=#></a>")
    svg = _UNSHOWN.sub(r"<\1template", _TEXT.sub(r"<\1div", svg))
    return _HIDING.sub(" hidden", _NEW_LINE.sub(" <tspan ", svg)).replace("xlink:href", "href")
