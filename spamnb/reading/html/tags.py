"""Cuts HTML into text and tags, and says what each tag means for what is shown.

Mail repeats its tags within a page and between pages, so their meanings are remembered.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from html import unescape
from html.entities import html5
from typing import NamedTuple

from spamnb._speedups import accelerated
from spamnb.reading.html.budget import STEPS_PER_TAG, Budget
from spamnb.reading.html.style import (
    UNKNOWN,
    Declarations,
    plainly_spaced,
    read_declarations,
    tidy_value,
)
from spamnb.reading.html.stylesheet import Styles
from spamnb.reading.words import replaced
from spamnb.regex import regex

# After the tokenizer of the HTML standard, 13.2.5. Every branch may end with the input, so
# nothing is scanned twice. The group is a tag without its brackets, or a whole raw-text element.
_MARKUP = regex(
    r"""<(
        (?=[sStT][tTcCiI]) (?i:
            style (?=[ \t\n\f\r/>]) [^<]*+ (?> <(?!/style) [^<]*+ )*+
          | script (?=[ \t\n\f\r/>]) [^<]*+ (?> <(?!/script) [^<]*+ )*+
          | title (?=[ \t\n\f\r/>]) [^<]*+ (?> <(?!/title) [^<]*+ )*+
        )
      | /?+[a-zA-Z] [^>=]*+ (?> =[ \t\n\f\r]*+ (?: "[^"]*+"?+ | '[^']*+'?+ | ) [^>=]*+ )*+
      | !-- (?: -?(?=>) | .*? (?: --!?(?=>) | \Z ) )
      | [!?/] [^>]*+
    )>?+""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
STYLE_SHEET = regex(r"style(?=[\s/>])[^>]*+>(.*)", re.DOTALL | re.IGNORECASE)

# Only the first 40 characters of a name count.
_NAME = regex(r"(/?+[a-zA-Z][^\s/>]{0,39}+)[^\s/>]*+")
_ATTRIBUTE = regex(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
_LOOK_ATTRIBUTES = frozenset(
    {"background", "bgcolor", "class", "color", "hidden", "id", "open", "size", "style", "text"}
)
_MAY_HIDE_OR_LINK = regex("(?i)display|hidden|opacity|font-size|color|class|href|action")
_URL_ATTRIBUTES = {"a": "href", "area": "href", "base": "href", "form": "action", "img": "src"}
_ENTITY = regex(r"(&(?:#[0-9]++;?|#[xX][0-9a-fA-F]++;?|[a-zA-Z][a-zA-Z0-9]{1,31}+;?))")
# The names that need no semicolon.
_OPEN_ENTITIES = tuple(f"&{name}" for name in html5 if name[-1] != ";")
_LONG_NUMBER = regex(r"&#(?=\d{9})0*(\d{1,8})\d*+")

_RAW_TEXT = frozenset({"script", "style", "title"})
# A head ends by itself at the first thing that is shown.
_EMPTY = frozenset(
    re.findall(
        r"\w+",
        "area base basefont bgsound br col embed frame head hr img input keygen link meta param "
        "source track wbr",
    )
)
_UNSHOWN = frozenset({"datalist", "dialog", "iframe", "noembed", "noframes", "template"})
_PAINTED = frozenset({"body", "marquee", "table", "tbody", "td", "tfoot", "th", "thead", "tr"})
_INK_ATTRIBUTES = {"body": "text", "font": "color"}
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote center dd div dl dt fieldset figure footer form "
        "h1 h2 h3 h4 h5 h6 header hr li main nav ol p pre section table ul",
    )
)
_BREAKS = _BLOCKS | {"br", "button", "caption", "option", "td", "textarea", "th", "tr"}
_COMMONEST = ("a", "b", "em", "font", "i", "span", "strong", "u")
# Elements whose end tag may be left out, by the start tags that stand for it. Kin share a name.
_KIN = {"th": "td", "dt": "dd"}
_IMPLIED_ENDS = dict.fromkeys(_BLOCKS, "p") | {name: name for name in ("a", "dd", "li", "td", "tr")}

_NO_STYLES = Styles("")

_MOST_REMEMBERED = 2000
_LONGEST_REMEMBERED = 1500

Kind = tuple[str, tuple[tuple[str, str], ...], bool, bool]
"""A tag's name as spelled, the attributes that bear on its look, and whether it has an href and
closes itself."""


class Tag(NamedTuple):
    ends: str = ""
    """The open element that this tag ends."""
    breaks: bool = False
    starts: str = ""
    """The element that it starts. The rest is about that."""
    encloses: bool = False
    styles: Styles = _NO_STYLES
    styled: bool = False
    """Whether it may change the look even where no rule names its element."""
    is_sheet: bool = False
    url: str = ""


IGNORED = Tag()


@accelerated
def split_markup(html: str, most: int) -> list[str]:
    """Text and tags in turns, with text at both ends. What follows so many tags is left whole."""
    return _MARKUP.split(html, most)


def read_tags(sources: list[str], budget: Budget) -> dict[str, Tag]:
    """What each means. Of more kinds than the budget allows, most count by their name alone."""
    distinct = dict.fromkeys(sources)
    if len(distinct) * STEPS_PER_TAG > budget.steps:
        return _read_sparingly(list(distinct), budget)
    budget.steps -= len(distinct) * STEPS_PER_TAG
    return _meanings(distinct, _KINDS, _LOOK_ATTRIBUTES, _URL_ATTRIBUTES)


def _read_sparingly(distinct: list[str], budget: Budget) -> dict[str, Tag]:
    # Half is left for the styles.
    budget.steps //= 2
    budget.was_short = True
    most = max(budget.steps // STEPS_PER_TAG, 0)
    # A pitch stands before its padding or after it, so both ends are kept.
    telling = list(filter(_MAY_HIDE_OR_LINK.search, distinct))
    if len(telling) > most:
        telling = telling[: most // 2] + telling[len(telling) - most // 2 :]
    known = _meanings(telling, _KINDS, _LOOK_ATTRIBUTES, _URL_ATTRIBUTES)
    names = {*_BREAKS, *_UNSHOWN, *_COMMONEST, *(tag.starts for tag in known.values())}
    for source in distinct:
        found = _NAME.match(plainly_spaced(source))
        if found and (name := found[1].lower()).lstrip("/") in names:
            known.setdefault(source, _bare_tag(name))
    return dict.fromkeys(distinct, IGNORED) | known


def unescaped(text: str) -> str:
    if "&" not in text:
        return text
    # The commonest by far is spared the search.
    return replaced(_ENTITY.split(text.replace("&nbsp;", "\xa0")), _character)


def unescaped_url(url: str) -> str:
    """Most hold no entity but `&amp;`, and browsers leave a query's `&copy=1` alone."""
    if "&" not in url or ("#" not in url and url.count(";") == url.count("&amp;")):
        return url.replace("&amp;", "&")
    return unescaped(url)


def _character(entity: str) -> str:
    if entity[1] == "#":
        # Python refuses to read a number of thousands of digits, and browsers do not.
        return unescape(_LONG_NUMBER.sub(r"&#\1", entity) if len(entity) > 10 else entity)
    # `unescape` is slow to find that a name is none.
    return html5.get(entity[1:]) or (
        unescape(entity) if entity.startswith(_OPEN_ENTITIES) else entity
    )


class _Kinds(dict[Kind, Tag]):
    """The meaning of each kind of tag, less its URL. Worked out on demand."""

    def __missing__(self, kind: Kind) -> Tag:
        spelling, looks, has_href, is_closed = kind
        tag = _bare_tag(spelling)
        if name := tag.starts:
            encloses = tag.encloses and not (is_closed and name in ("svg", "math"))
            styles = _styles(tag.styles.element, dict(looks), has_href)
            tag = Tag(tag.ends, tag.breaks, name, encloses, styles, any(styles[1:]))
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if sum([len(value) for _, value in looks]) <= _LONGEST_REMEMBERED:
            self[kind] = tag
        return tag


_KINDS = _Kinds()


@accelerated
def _meanings(
    sources: Iterable[str], kinds: _Kinds, telling: frozenset[str], url_names: dict[str, str]
) -> dict[str, Tag]:
    """Tags that differ only in their URL, their size and the like are of one kind."""
    found = {}
    for source in sources:
        spelling, attributes = _cut_tag(plainly_spaced(source))
        looks = tuple([each for each in attributes.items() if each[0] in telling])
        has_href = "href" in attributes and spelling in url_names
        tag = kinds[spelling, looks, has_href, source.endswith("/")]
        url = spelling in url_names and attributes.get(url_names[spelling])
        if url and not {attributes.get("width"), attributes.get("height")} <= {"0", "1"}:
            tag = Tag(*tag[:-1], url)
        found[source] = tag
    return found


def _cut_tag(source: str) -> tuple[str, dict[str, str]]:
    """Its name and its attributes. A repeat is ignored."""
    if not (found := _NAME.match(source)):
        return "", {}
    attributes: dict[str, str] = {}
    for name, a, b, c in dict.fromkeys(_ATTRIBUTE.findall(source, found.end())):
        attributes.setdefault(name.lower(), a or b or c)
    return found[1].lower(), attributes


@lru_cache(maxsize=256)
def _bare_tag(spelling: str) -> Tag:
    """The meaning of `td` or `/td`, with no attributes."""
    element = spelling.removeprefix("/")
    if not element or element in _RAW_TEXT:
        return Tag(is_sheet=spelling == "style")
    name = _KIN.get(element, element)
    if spelling.startswith("/"):
        return Tag(name, name in _BREAKS)
    ends, styles = _IMPLIED_ENDS.get(name, ""), _styles(element, {}, False)
    return Tag(ends, name in _BREAKS, name, name not in _EMPTY, styles, bool(styles.hints))


def _styles(element: str, attributes: dict[str, str], has_href: bool) -> Styles:
    style = attributes.get("style")
    inline = read_declarations(plainly_spaced(unescaped(style))) if style else ()
    classes, ids = _names(attributes.get("class", "")), _names(attributes.get("id", ""))
    return Styles(element, _hints(element, attributes, has_href), classes, ids, inline)


def _names(value: str) -> str:
    return value and " ".join(value.lower().split())


def _hints(element: str, attributes: dict[str, str], has_href: bool) -> Declarations:
    """The style that HTML itself gives an element."""
    hints: list[tuple[str, str]] = []
    if element == "a" and has_href:
        hints.append(("color", UNKNOWN))
    is_open = element == "dialog" and "open" in attributes
    if "hidden" in attributes or (element in _UNSHOWN and not is_open):
        hints.append(("display", "none"))
    if element == "font" and attributes.get("size"):
        hints.append(("font-size", "medium"))
    if colour := attributes.get(_INK_ATTRIBUTES.get(element, "")):
        hints.append(("color", tidy_value(colour.lower())))
    if element in _PAINTED:
        if colour := attributes.get("bgcolor"):
            hints.append(("background-color", tidy_value(colour.lower())))
        if attributes.get("background"):
            hints.append(("background-image", UNKNOWN))
    return tuple(hints)
