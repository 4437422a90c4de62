"""What a reader sees of an HTML part: its visible text, and where its links lead.

This is one pass over the tags with a stack, and builds no tree. HTML5 tree builders take time
that is quadratic or worse in hostile markup: 50 kB of it can cost ten seconds.
"""

import re
from html import unescape
from typing import NamedTuple

from spamnb.features.style import REMOVED, Look, read_declarations, read_sheet, restyled

MAX_DEPTH = 200
MAX_TAGS = 30_000

# After the tokenizer of the HTML standard, 13.2.5. Every branch may end with the input, so
# nothing is scanned twice.
_MARKUP = re.compile(
    r"""<(?:
        ((?i:style|script|title)) (?=[\s/>]) [^>]*+ >? ( (?: [^<]++ | <(?!/(?i:\1)) )*+ )
      | (/?[a-zA-Z][^\s/>]*+) ( [^>=]*+ (?: =\s*+ (?: "[^"]*+"? | '[^']*+'? )? [^>=]*+ )*+ ) >?
      | !-- (?: -?> | .*? (?: --!?> | \Z ) )
      | [!?/] [^>]*+ >?
    )""",
    re.DOTALL | re.VERBOSE,
)
_ANY_TAG = re.compile(r"<[^<>]*+>")
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
_ATTRIBUTES_THAT_MATTER = re.compile(
    "style|href|src|color|class|id\\b|hidden|background|text|action"
)
_URL_ATTRIBUTES = {"a": "href", "area": "href", "form": "action", "img": "src"}
_LONG_NUMBER = re.compile(r"&#0*(\d{1,8})\d*+")

_EMPTY = frozenset({"area", "base", "br", "col", "hr", "img", "input", "link", "meta", "wbr"})
_TABLE = frozenset({"table"})
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote center dd div dl dt fieldset figure footer form "
        "h1 h2 h3 h4 h5 h6 header hr li main nav ol p pre section table ul",
    )
)
_BREAKS = _BLOCKS | {"br", "button", "caption", "option", "td", "textarea", "th", "tr"}
# A start tag ends one of these open elements, unless one of the set was opened inside it.
_IMPLIED_ENDS: dict[str, tuple[tuple[str, ...], frozenset[str]]] = {
    **dict.fromkeys(_BLOCKS, (("p",), _TABLE)),
    **dict.fromkeys(("td", "th"), (("td", "th"), _TABLE)),
    **dict.fromkeys(("dd", "dt"), (("p", "dd", "dt"), _TABLE | {"dl"})),
    "li": (("p", "li"), _TABLE | {"ul", "ol"}),
    "tr": (("tr",), _TABLE),
    "a": (("a",), _TABLE),
}


class Page(NamedTuple):
    text: str
    urls: list[str]
    """Of the links, forms and images that can be seen."""


def read_page(html: str, max_tags: int = MAX_TAGS) -> Page:
    """Read any text as HTML. Past `max_tags`, all text counts as visible."""
    pieces = _MARKUP.split(html, max(max_tags, 1))
    if len(pieces) > 5 * max_tags:
        pieces[-1] = _ANY_TAG.sub(" ", pieces[-1])
    reader = _Reader()
    for element, content in zip(pieces[1::5], pieces[2::5], strict=True):
        if element and element.lower() == "style":
            read_sheet(content, reader.rules)
    reader.text.append(pieces[0])
    for tag, attributes, text in zip(pieces[3::5], pieces[4::5], pieces[5::5], strict=True):
        if tag is None:
            pass
        elif tag[0] == "/":
            reader.close(tag[1:].lower(), _TABLE)
        else:
            reader.open(tag.lower(), attributes)
        if text:
            reader.write(text)
    return Page(_unescape("".join(reader.text)), [_unescape(url) for url in reader.urls if url])


class _Element(NamedTuple):
    look: Look
    url: str = ""


class _Reader:
    def __init__(self) -> None:
        self.text: list[str] = []
        self.urls: set[str] = set()
        self.rules: dict[str, dict[str, str]] = {}
        # The open elements, innermost first. One more look stands for the page itself.
        self._names: list[str] = []
        self._looks = [Look()]
        self._link = ""
        self._elements: dict[tuple[Look, str, str], _Element] = {}

    def write(self, text: str) -> None:
        look = self._looks[0]
        if not look.legible:
            if not (look.removed or look.tiny):
                # Text in the colour of its background still keeps its neighbours apart.
                self.text.append(" ")
        elif self._link and not text.isspace():
            self.urls.add(self._link)
            # A link counts by where it leads, not by the address that it shows.
            self.text.append(text.replace("://", " "))
        else:
            self.text.append(text)

    def open(self, name: str, attributes: str) -> None:
        if name in _IMPLIED_ENDS:
            ended, barriers = _IMPLIED_ENDS[name]
            for other in ended:
                if other in self._names:
                    self.close(other, barriers)
        look = self._looks[0]
        if attributes or name == "template":
            key = (look, name, attributes)
            look, url = self._elements.get(key) or self._elements.setdefault(key, self._read(*key))
            if name == "a":
                self._link = url
            elif url and not (look.removed or look.invisible):
                self.urls.update((url, self._link))
        if name in _BREAKS and not look.removed:
            self.text.append("\n")
        if name not in _EMPTY and len(self._names) < MAX_DEPTH:
            self._names.insert(0, name)
            self._looks.insert(0, look)

    def close(self, name: str, barriers: frozenset[str]) -> None:
        if name not in self._names:
            return
        depth = self._names.index(name)
        if depth and not barriers.isdisjoint(self._names[:depth]):
            return
        if name in _BREAKS and not self._looks[depth].removed:
            self.text.append("\n")
        del self._names[: depth + 1], self._looks[: depth + 1]
        if self._link and "a" not in self._names:
            self._link = ""

    def _read(self, outer: Look, name: str, source: str) -> _Element:
        if name == "template":
            return _Element(REMOVED)
        if not _ATTRIBUTES_THAT_MATTER.search(source.lower()):
            return _Element(outer)
        found = _ATTRIBUTE.findall(source)
        attributes = {key.lower(): a or b or c for key, a, b, c in reversed(found)}
        css = self._declarations(name, attributes)
        speck = attributes.get("width") in ("0", "1") and attributes.get("height") in ("0", "1")
        url = "" if speck else attributes.get(_URL_ATTRIBUTES.get(name, ""), "")
        return _Element(restyled(outer, css) if css else outer, url)

    def _declarations(self, name: str, attributes: dict[str, str]) -> dict[str, str]:
        """The element's CSS, the weakest source first."""
        css = {"color": "blue"} if name == "a" else {}
        if "hidden" in attributes:
            css["display"] = "none"
        if colour := attributes.get("text" if name == "body" else "color"):
            css["color"] = colour.strip().lower()
        if colour := attributes.get("bgcolor"):
            css["background-color"] = colour.strip().lower()
        if attributes.get("background"):
            css["background-image"] = "url"
        if self.rules:
            selectors = [f".{each}" for each in attributes.get("class", "").lower().split()]
            for selector in (*selectors, "#" + attributes.get("id", "").lower()):
                css.update(self.rules.get(selector, ()))
                css.update(self.rules.get(name + selector, ()))
        if style := attributes.get("style"):
            css.update(read_declarations(_unescape(style)))
        return css


def _unescape(text: str) -> str:
    # Python refuses to read a number of thousands of digits, and browsers do not.
    return unescape(_LONG_NUMBER.sub(r"&#\1", text)) if "&" in text else text
