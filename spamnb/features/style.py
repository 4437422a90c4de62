"""The little of CSS that decides whether text can be seen.

In doubt, text is visible: reading some filler costs less than being blind to the message.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

Colour = tuple[int, int, int]
Declarations = tuple[tuple[str, str], ...]
# What a tag's attributes say, its selectors, and its inline style: the weakest first.
Styles = tuple[Declarations, tuple[str, ...], Declarations]

WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
SMALLEST_LEGIBLE_PIXELS = 3.0
LEAST_LEGIBLE_CONTRAST = 16
OFF_SCREEN_PIXELS = 500
LONGEST_COLOUR = 50

_PIXELS_PER_UNIT = {"pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8}
_LENGTH = re.compile(r"([-+]?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))([a-z%]*)")
_COLOUR = re.compile(
    r"#?([0-9a-f]{6})\b|#([0-9a-f]{3})\b|rgba?\(\s*(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})\s*\)"
)
_CLEAR = re.compile(r"transparent|rgba?\([^)]{0,40}[,/]\s*0(?:\.0+)?\s*\)")
_NAMED_COLOURS = {"white": WHITE, "black": BLACK}
_DECLARATION = re.compile(
    r";\s*+(display|visibility|opacity|font-size|color|background(?:-color|-image)?|overflow"
    r"|(?:max-)?(?:height|width)|position|left|top|text-indent)\s*+:\s*+([^;!]*+)"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_SIMPLE_SELECTOR = re.compile(r"\w*+[.#][\w-]++")
_BLOCK_EDGE = re.compile(r"([^{}]*+)([{}]|\Z)")


class Look(NamedTuple):
    """What an element hands down to its content. A colour of None is unknown."""

    legible: bool = True
    removed: bool = False
    invisible: bool = False
    tiny: bool = False
    ink: str = "black"
    paper: Colour | None = WHITE


REMOVED = Look(legible=False, removed=True)


def read_declarations(css: str) -> Declarations:
    found = _DECLARATION.findall(";" + _without_comments(css.lower()))
    return tuple({name: value.strip() for name, value in found}.items())


def _without_comments(css: str) -> str:
    return _COMMENT.sub("", css) if "/*" in css else css


class Sheet:
    """A page's rules for single classes and ids. At-rules depend on the screen, and are out."""

    def __init__(self, sources: Iterable[str]) -> None:
        self.page_look = Look()
        self._rules: dict[str, dict[str, str]] = {}
        self._looks: dict[tuple[Look, Styles], Look] = {}
        for css in sources:
            self._read(_without_comments(css.lower()).replace("<!--", ""))

    def restyled(self, look: Look, styles: Styles) -> Look:
        """The look of an element with these styles, inside one with `look`."""
        if known := self._looks.get((look, styles)):
            return known
        hints, selectors, inline = styles
        css = dict(hints)
        for selector in selectors:
            css.update(self._rules.get(selector, ()))
        css.update(inline)
        self._looks[look, styles] = inner = _restyled(look, css) if css else look
        return inner

    def _read(self, css: str) -> None:
        depth, selectors = 0, ""
        for text, edge in _BLOCK_EDGE.findall(css):
            if edge == "{":
                depth += 1
                selectors = text if depth == 1 else ""
            elif edge and depth:
                depth -= 1
                if selectors and (declarations := read_declarations(text)):
                    for selector in selectors.split(","):
                        self._add(selector.strip(), dict(declarations))
                selectors = ""

    def _add(self, selector: str, css: dict[str, str]) -> None:
        if _SIMPLE_SELECTOR.fullmatch(selector):
            self._rules.setdefault(selector, {}).update(css)
        elif _restyled(Look(), css).paper != WHITE:
            # This rule is not followed, so any text might stand on its background.
            self.page_look = Look(paper=None)


def _restyled(look: Look, css: dict[str, str]) -> Look:
    if look.removed or _removes(css):
        return REMOVED
    invisible, tiny, paper = look.invisible, look.tiny, look.paper
    if "visibility" in css:
        invisible = css["visibility"] in ("hidden", "collapse")
    if "font-size" in css:
        tiny = _pixels(css["font-size"]) < SMALLEST_LEGIBLE_PIXELS
    background = css.get("background-color") or css.get("background", "")
    if "background-image" in css or "url(" in css.get("background", ""):
        paper = None
    elif background not in ("", "none", "transparent", "inherit"):
        paper = _colour(background[:LONGEST_COLOUR])
    ink = css.get("color", "inherit")[:LONGEST_COLOUR]
    ink = look.ink if ink == "inherit" else ink
    return Look(not (invisible or tiny or _blends(ink, paper)), False, invisible, tiny, ink, paper)


def _removes(css: dict[str, str]) -> bool:
    def under(pixels: float, *names: str) -> bool:
        return any(_pixels(css[name]) < pixels for name in names if name in css)

    return (
        css.get("display") == "none"
        or ("opacity" in css and under(0.05, "opacity"))
        or ("text-indent" in css and under(-OFF_SCREEN_PIXELS, "text-indent"))
        or ("position" in css and under(-OFF_SCREEN_PIXELS, "left", "top"))
        or (
            css.get("overflow") == "hidden"
            and under(2, "height", "max-height", "width", "max-width")
        )
    )


def _pixels(length: str) -> float:
    """A length in pixels; infinite if it is a keyword or a formula."""
    if number := _LENGTH.fullmatch(length):
        return float(number[1]) * _PIXELS_PER_UNIT.get(number[2], 1)
    return float("inf")


@lru_cache(maxsize=1024)
def _blends(ink: str, paper: Colour | None) -> bool:
    if _CLEAR.match(ink):
        return True
    colour = _colour(ink)
    if colour is None or paper is None:
        return False
    return max(abs(a - b) for a, b in zip(colour, paper, strict=True)) < LEAST_LEGIBLE_CONTRAST


@lru_cache(maxsize=1024)
def _colour(text: str) -> Colour | None:
    found = _COLOUR.match(text)
    if not found:
        return _NAMED_COLOURS.get(text)
    if found[3]:
        return int(found[3]), int(found[4]), int(found[5])
    red, green, blue = bytes.fromhex(found[1] or "".join(digit * 2 for digit in found[2]))
    return red, green, blue
