"""Cuts HTML into text and tags, and says what each tag means for what is shown.

Mail repeats its tags within a page and between pages, so their meanings are remembered.
"""

import re
from dataclasses import dataclass
from html import unescape

from spamnb.features.sheet import Styles
from spamnb.features.style import UNKNOWN, Declarations, read_declarations, tidy_value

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
_URL_ATTRIBUTES = {"a": "href", "area": "href", "base": "href", "form": "action", "img": "src"}
_LONG_NUMBER = re.compile(r"&#(?=\d{9})0*(\d{1,8})\d*+")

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
_STYLED_BY_NAME = _UNSHOWN | {"a", "font"}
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
# Elements whose end tag may be left out, by the start tags that stand for it. Kin share a name.
_KIN = {"th": "td", "dt": "dd"}
_IMPLIED_ENDS = dict.fromkeys(_BLOCKS, "p") | {name: name for name in ("a", "dd", "li", "td", "tr")}

_LONGEST_NAME = 40
_MOST_CLASSES = 100
_MOST_REMEMBERED = 2000
_LONGEST_REMEMBERED = 400
_MOST_SELECTORS_REMEMBERED = 12


@dataclass(slots=True)
class Start:
    name: str
    ends: str
    """The open element that this tag ends."""
    breaks: bool
    encloses: bool
    styled: bool
    """Whether it may change the look even where no rule names its element."""
    styles: Styles
    url: str


@dataclass(slots=True)
class End:
    ends: str
    breaks: bool


class _Meanings(dict[str, Start | End | None]):
    def __missing__(self, source: str) -> Start | End | None:
        meaning = _meaning(source)
        selectors = len(meaning.styles.selectors) if isinstance(meaning, Start) else 0
        if len(source) <= _LONGEST_REMEMBERED and selectors <= _MOST_SELECTORS_REMEMBERED:
            if len(self) >= _MOST_REMEMBERED:
                self.clear()
            self[source] = meaning
        return meaning


MEANINGS = _Meanings()


def unescaped(text: str) -> str:
    if "&" not in text:
        return text
    # Python refuses to read a number of thousands of digits, and browsers do not.
    text = _LONG_NUMBER.sub(r"&#\1", text)
    # The commonest by far is spared a call for each.
    return unescape(text.replace("&nbsp;", "\xa0"))


def _meaning(source: str) -> Start | End | None:
    found = _NAME.match(source)
    if not found or (element := found[2][:_LONGEST_NAME].lower()) in _RAW_TEXT:
        return None
    name = _KIN.get(element, element)
    if found[1]:
        return End(name, name in _BREAKS)
    attributes = {}
    styled = name in _STYLED_BY_NAME or _AFFECTS_LOOK.search(source.lower().replace("width", ""))
    if styled or name in _URL_ATTRIBUTES:
        pairs = _ATTRIBUTE.findall(source, found.end())
        attributes = {key.lower(): a or b or c for key, a, b, c in reversed(pairs)}
    is_speck = attributes.get("width") in ("0", "1") and attributes.get("height") in ("0", "1")
    url = "" if is_speck else attributes.get(_URL_ATTRIBUTES.get(name, ""), "")
    encloses = name not in _EMPTY and not (name in ("svg", "math") and source.endswith("/"))
    styles = _styles(element, attributes) if styled else Styles(element)
    ends = _IMPLIED_ENDS.get(name, "")
    return Start(name, ends, name in _BREAKS, encloses, any(styles[1:]), styles, url)


def _styles(element: str, attributes: dict[str, str]) -> Styles:
    selectors: list[str] = []
    for mark, attribute in ((".", "class"), ("#", "id")):
        if attribute in attributes:
            for each in attributes[attribute].lower().split()[:_MOST_CLASSES]:
                selectors += (mark + each, element + mark + each)
    style = attributes.get("style")
    inline = read_declarations(unescaped(style)) if style else ()
    return Styles(element, _hints(element, attributes), tuple(selectors), inline)


def _hints(element: str, attributes: dict[str, str]) -> Declarations:
    """The style that HTML itself gives an element."""
    hints = []
    if element == "a" and "href" in attributes:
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
