"""The little of CSS that decides whether text can be seen.

In doubt, text is visible: reading some filler costs less than being blind to the message.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

Colour = tuple[int, int, int]
Declarations = Mapping[str, str]

WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
SMALLEST_LEGIBLE_PIXELS = 3.0
LEAST_LEGIBLE_CONTRAST = 16
OFF_SCREEN_PIXELS = 500

_PIXELS_PER_UNIT = {"pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8}
_LENGTH = re.compile(r"([-+]?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))([a-z%]*)")
_COLOUR = re.compile(
    r"#?([0-9a-f]{6})\b|#([0-9a-f]{3})\b|rgba?\(\s*(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})\s*\)"
)
_CLEAR = re.compile(r"transparent|rgba?\([^)]{0,40}[,/]\s*0(?:\.0+)?\s*\)")
_NAMED_COLOURS = {"white": WHITE, "black": BLACK}
_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|opacity|font-size|color|background(?:-color|-image)?|overflow"
    r"|(?:max-)?(?:height|width)|position|left|top|text-indent)\s*+:\s*+([^;!]*+)"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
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


def read_declarations(css: str) -> dict[str, str]:
    found = _DECLARATION.findall(_COMMENT.sub("", css.lower()))
    return {name: value.strip() for name, value in found}


def read_sheet(css: str, rules: dict[str, dict[str, str]]) -> None:
    """Add a style sheet's declarations to `rules`, by selector. At-rules depend on the screen."""
    depth, selectors = 0, ""
    for text, edge in _BLOCK_EDGE.findall(_COMMENT.sub("", css.lower())):
        if edge == "{":
            depth += 1
            selectors = text.replace("<!--", "") if depth == 1 else ""
        elif edge and depth:
            depth -= 1
            if selectors and (declarations := read_declarations(text)):
                for selector in selectors.split(","):
                    rules.setdefault(selector.strip(), {}).update(declarations)
            selectors = ""


def restyled(look: Look, css: Declarations) -> Look:
    """The look of an element with the declarations `css`, inside one with `look`."""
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
        paper = _colour(background)
    ink = css.get("color", look.ink)
    return Look(not (invisible or tiny or _blends(ink, paper)), False, invisible, tiny, ink, paper)


def _removes(css: Declarations) -> bool:
    def least(*names: str) -> float:
        return min((_pixels(css[name]) for name in names if name in css), default=float("inf"))

    return (
        css.get("display") == "none"
        or least("opacity") < 0.05
        or least("text-indent") < -OFF_SCREEN_PIXELS
        or ("position" in css and least("left", "top") < -OFF_SCREEN_PIXELS)
        or (
            css.get("overflow") == "hidden"
            and least("height", "max-height", "width", "max-width") <= 1
        )
    )


def _pixels(length: str) -> float:
    """A length in pixels; infinite if it is a keyword or a formula."""
    if number := _LENGTH.fullmatch(length):
        return float(number[1]) * _PIXELS_PER_UNIT.get(number[2], 1)
    return float("inf")


def _blends(ink: str, paper: Colour | None) -> bool:
    if _CLEAR.match(ink):
        return True
    colour = _colour(ink)
    if colour is None or paper is None:
        return False
    return max(abs(a - b) for a, b in zip(colour, paper, strict=True)) < LEAST_LEGIBLE_CONTRAST


def _colour(text: str) -> Colour | None:
    found = _COLOUR.match(text)
    if not found:
        return _NAMED_COLOURS.get(text)
    if found[3]:
        return int(found[3]), int(found[4]), int(found[5])
    red, green, blue = bytes.fromhex(found[1] or "".join(digit * 2 for digit in found[2]))
    return red, green, blue
