"""Cuts HTML into text and tags, and says what each tag means for what is shown.

Mail repeats its tags within a page and between pages, so their meanings are remembered.
"""

import re
from html import unescape
from typing import NamedTuple

from spamnb.features.style import Styles, read_declarations

# After the tokenizer of the HTML standard, 13.2.5. Every branch may end with the input, so
# nothing is scanned twice. The group is a tag without its brackets, or a whole raw-text element.
MARKUP = re.compile(
    r"""<(
        (?=[sStT][tTcCiI]) (?i:
            style (?=[\s/>]) [^<]*+ (?: <(?!/style) [^<]*+ )*+
          | script (?=[\s/>]) [^<]*+ (?: <(?!/script) [^<]*+ )*+
          | title (?=[\s/>]) [^<]*+ (?: <(?!/title) [^<]*+ )*+
        )
      | /?[a-zA-Z] [^>=]*+ (?: =\s*+ (?: "[^"]*+"? | '[^']*+'? )? [^>=]*+ )*+
      | !-- (?: -?(?=>) | .*? (?: --!?(?=>) | \Z ) )
      | [!?/] [^>]*+
    )>?""",
    re.DOTALL | re.VERBOSE,
)
STYLE_SHEET = re.compile(r"style(?=[\s/>])[^>]*+>(.*)", re.DOTALL | re.IGNORECASE)

_NAME = re.compile(r"(/?)([a-zA-Z][^\s/>]*+)")
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
_AFFECTS_LOOK = re.compile("style|color|class|id|hidden|background|text")
_URL_ATTRIBUTES = {"a": "href", "area": "href", "form": "action", "img": "src"}
_LONG_NUMBER = re.compile(r"&#0*(\d{1,8})\d*+")

_RAW_TEXT = frozenset({"script", "style", "title"})
_EMPTY = frozenset({"area", "base", "br", "col", "hr", "img", "input", "link", "meta", "wbr"})
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote center dd div dl dt fieldset figure footer form "
        "h1 h2 h3 h4 h5 h6 header hr li main nav ol p pre section table ul",
    )
)
_BREAKS = _BLOCKS | {"br", "button", "caption", "option", "td", "textarea", "th", "tr"}
# Elements whose end tag may be left out, by the start tags that stand for it. Kin share a name.
_KIN = {"th": "td", "dt": "dd"}
_IMPLIED_ENDS = dict.fromkeys(_BLOCKS, "p") | {name: name for name in ("a", "dd", "li", "td", "tr")}

_MOST_REMEMBERED = 5000
_LONGEST_REMEMBERED = 400


class Start(NamedTuple):
    name: str
    ends: str | None
    """The open element that this tag ends."""
    breaks: bool
    encloses: bool
    styles: Styles | None
    url: str


class End(NamedTuple):
    name: str
    breaks: bool


class _Meanings(dict[str, Start | End | None]):
    def __missing__(self, source: str) -> Start | End | None:
        meaning = _meaning(source)
        if len(source) <= _LONGEST_REMEMBERED:
            if len(self) >= _MOST_REMEMBERED:
                self.clear()
            self[source] = meaning
        return meaning


MEANINGS = _Meanings()


def unescaped(text: str) -> str:
    # Python refuses to read a number of thousands of digits, and browsers do not.
    return unescape(_LONG_NUMBER.sub(r"&#\1", text)) if "&" in text else text


def _meaning(source: str) -> Start | End | None:
    found = _NAME.match(source)
    if not found or (name := found[2].lower()) in _RAW_TEXT:
        return None
    name = _KIN.get(name, name)
    if found[1]:
        return End(name, name in _BREAKS)
    styles, url = None, ""
    styled = name == "template" or _AFFECTS_LOOK.search(source.lower().replace("width", ""))
    if styled or name in _URL_ATTRIBUTES:
        pairs = _ATTRIBUTE.findall(source, found.end())
        attributes = {key.lower(): a or b or c for key, a, b, c in reversed(pairs)}
        if styled or name == "a":
            styles = _styles(name, attributes)
        if not (attributes.get("width") in ("0", "1") and attributes.get("height") in ("0", "1")):
            url = attributes.get(_URL_ATTRIBUTES.get(name, ""), "")
    return Start(name, _IMPLIED_ENDS.get(name), name in _BREAKS, name not in _EMPTY, styles, url)


def _styles(name: str, attributes: dict[str, str]) -> Styles:
    hints = []
    if name == "a":
        hints.append(("color", "blue"))
    if name == "template" or "hidden" in attributes:
        hints.append(("display", "none"))
    if colour := attributes.get("text" if name == "body" else "color"):
        hints.append(("color", colour.strip().lower()))
    if colour := attributes.get("bgcolor"):
        hints.append(("background-color", colour.strip().lower()))
    if attributes.get("background"):
        hints.append(("background-image", "url"))
    selectors: list[str] = []
    for mark, attribute in ((".", "class"), ("#", "id")):
        for each in attributes.get(attribute, "").lower().split():
            selectors += (mark + each, name + mark + each)
    style = attributes.get("style")
    return tuple(hints), tuple(selectors), read_declarations(unescaped(style)) if style else ()
