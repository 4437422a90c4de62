"""The little of CSS that decides whether text can be seen.

In doubt, text is visible: reading some filler costs less than being blind to the message.
"""

import math
import re
from colorsys import hls_to_rgb
from functools import lru_cache
from operator import sub
from typing import NamedTuple

from spamnb._speedups import accelerated
from spamnb.regex import regex

# The greatest difference in red, green or blue, out of 255.
LEAST_LEGIBLE_CONTRAST = 20

_HEX = regex(r"#([0-9a-f]{3,4}|[0-9a-f]{8})|#?([0-9a-f]{6})")
_NUMBER = r"(\d++(?:\.\d*+)?|\.\d++)(%?)"
_FUNCTION = regex(
    rf"(rgb|hsl)a?\(\s*+{_NUMBER}(?:deg)?[\s,]++{_NUMBER}[\s,]++{_NUMBER}(?:[\s,/]++{_NUMBER})?\s*+\)"
)

# Names and values. The name of an important one starts with IMPORTANT.
Declarations = tuple[tuple[str, str], ...]
IMPORTANT = "!"
UNKNOWN = "unknown"

USUAL_FONT_PIXELS = 16.0
SMALLEST_LEGIBLE_PIXELS = 3.0
OFF_SCREEN_PIXELS = 500
# Honest layouts pull a box back by half its width.
OFF_SCREEN_MARGIN_PIXELS = 900
LONGEST_VALUE = 100
MAX_DECLARATIONS = 100

_PIXELS_PER_UNIT = {"pt": 4 / 3, "pc": 16, "rem": 16, "in": 96, "cm": 38, "mm": 3.8}
_FONT_SIZES_PER_UNIT = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01}
_LENGTH = regex(r"([-+]?(?:\d++(?:\.\d*+)?|\.\d++))([a-z%]*)")
_PROPERTIES = frozenset(
    re.findall(
        r"\S+",
        "display visibility opacity font font-size color background background-color "
        "background-image overflow overflow-x overflow-y height width max-height max-width "
        "position left top margin-left margin-top text-indent clip clip-path transform",
    )
)
_REMOVING = frozenset(
    re.findall(
        r"\S+",
        "display opacity text-indent margin-left margin-top position clip-path transform overflow",
    )
)
_DECLARATION = regex(r";\s*+([a-z-]++)\s*+:([^;!]*+)(!\s*+important)?")
_NEEDLESS_ZEROS = regex("(0{9})0++")
_ODD_SPACE = regex(r"[^\S \t\n\f\r]")
_COMMENT = regex(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_DISPLAY = regex("none|block|inline|flex|grid|table|list-item|contents|flow|in[hi]|unset|rev")
# In the `font` shorthand, the first word that is not a style or a weight.
_FONT_SIZE = regex(r"(?:(?:normal|italic|oblique|small-caps|bold\w*|lighter|[1-9]00)\s+)*([^\s/]*)")
_FIRST_TERM = regex(r"[^\s(]*+(?:\([^)]*+\))?")
_SHRUNK = regex(r"scale[xy]?\(\s*+(?:0|0?\.0\d*+)\s*+[,)]")
_EMPTY_RECTANGLE = regex(r"rect\((?:[\s,]*+[01](?:px)?){4}\s*+\)")
_EMPTY_SHAPE = regex(r"inset\(\s*+(?:[5-9]\d|100)%\s*+\)|circle\(\s*+0(?:px|%)?\s*+\)")


class Colour(NamedTuple):
    red: float
    green: float
    blue: float
    opacity: float = 1


WHITE = Colour(255, 255, 255)
BLACK = Colour(0, 0, 0)


@lru_cache(maxsize=1024)
def read_colour(text: str) -> Colour | None:
    """The colour that lower-case `text` names, or None if it is unknown."""
    if found := _HEX.fullmatch(text):
        digits = found[1] or found[2]
        if len(digits) <= 4:
            digits = "".join(digit * 2 for digit in digits)
        red, green, blue, opacity = bytes.fromhex(digits.ljust(8, "f"))
        return Colour(red, green, blue, opacity / 255)
    if found := _FUNCTION.fullmatch(text):
        return _computed(found)
    if text == "transparent":
        return Colour(0, 0, 0, 0)
    import webcolors  # type: ignore[import-untyped, unused-ignore]

    try:
        return Colour(*webcolors.name_to_rgb(text))
    except ValueError:
        return None


def _computed(call: re.Match[str]) -> Colour:
    def share(group: int, whole: int) -> float:
        return min(float(call[group]) / (100 if call[group + 1] else whole), 1)

    if call[1] == "hsl":
        red, green, blue = hls_to_rgb(float(call[2]) / 360 % 1, share(6, 100), share(4, 100))
    else:
        red, green, blue = share(2, 255), share(4, 255), share(6, 255)
    return Colour(255 * red, 255 * green, 255 * blue, share(8, 1) if call[8] else 1)


def painted(paper: Colour | None, paint: Colour | None) -> Colour | None:
    """The background once `paint` is laid over it. None is unknown."""
    if paint is None or paint.opacity == 1:
        return paint
    if paper is None:
        return None
    red, green, blue, _ = (a + (b - a) * paint.opacity for a, b in zip(paper, paint, strict=True))
    return Colour(red, green, blue)


def blends(ink: Colour | None, paper: Colour | None) -> bool:
    """Whether text is sure to be lost in its background. None is unknown."""
    if ink is None:
        return False
    contrast = max(map(abs, map(sub, ink[:3], paper))) if paper else 255
    return contrast * ink.opacity < LEAST_LEGIBLE_CONTRAST


class Look(NamedTuple):
    """What an element hands down to its content. A colour of None is unknown."""

    legible: bool = True
    removed: bool = False
    invisible: bool = False
    font_pixels: float = USUAL_FONT_PIXELS
    ink: Colour | None = BLACK
    paper: Colour | None = WHITE

    @property
    def is_tiny(self) -> bool:
        return self.font_pixels < SMALLEST_LEGIBLE_PIXELS


USUAL = Look()
REMOVED = Look(legible=False, removed=True)


def read_declarations(css: str) -> Declarations:
    """Those that matter here, with shorthands spelled out and the invalid dropped."""
    found = {}
    written = _written(without_comments(css.lower()), _PROPERTIES)
    if len(written) > MAX_DECLARATIONS:
        # The last of each property wins.
        written = list({(each[0], each[2]): each for each in written}.values())
    for name, raw, important in written:
        rank, value = IMPORTANT if important else "", tidy_value(raw)
        if name == "background":
            found[rank + "background-color"] = next(_FIRST_TERM.finditer(value))[0]
            found[rank + "background-image"] = UNKNOWN if "url(" in raw else "none"
        elif name in ("font", "font-size"):
            size = _FONT_SIZE.findall(value)[0] if name == "font" else value
            if size and not _pixels(size) < 0:
                found[rank + "font-size"] = size
        elif name.startswith("overflow"):
            found[rank + "overflow"] = value
        elif value and (name != "display" or _DISPLAY.match(value)):
            found[rank + name] = value
    return tuple(found.items())


@accelerated
def _written(css: str, names: frozenset[str]) -> list[tuple[str, str, bool]]:
    """The name and the value of each declaration of these names, and whether it is important."""
    found = _DECLARATION.findall(";" + css)
    return [(name, value, bool(rank)) for name, value, rank in found if name in names]


def tidy_value(value: str) -> str:
    if len(value) > LONGEST_VALUE:
        value = " ".join(value.split())
        if "0" * 10 in value:
            value = _NEEDLESS_ZEROS.sub(r"\1", value)
    return value.strip()[:LONGEST_VALUE]


def plainly_spaced(markup: str) -> str:
    """Python knows more spaces than a browser does, for which the others spoil a word."""
    if markup.isascii() and not any(map(markup.__contains__, "\v\x1c\x1d\x1e\x1f")):
        return markup
    return _ODD_SPACE.sub("\ufffd", markup)


def without_comments(css: str) -> str:
    return _COMMENT.sub("", css) if "/*" in css else css


@lru_cache(maxsize=2048)
def restyled(look: Look, declarations: Declarations) -> Look:
    """The look of an element with these declarations, inside one with `look`."""
    css = dict(declarations)
    for name, value in declarations:
        if name[0] == IMPORTANT:
            css[name[1:]] = value
    if look.removed or _removes(css):
        return REMOVED
    _, _, invisible, font_pixels, ink, paper = look
    if css.get("visibility", "inherit") != "inherit":
        invisible = css["visibility"] in ("hidden", "collapse")
    if css.get("font-size", "inherit") not in ("inherit", "smaller"):
        font_pixels = _pixels(css["font-size"], font_pixels)
        # Unclosed tags must not shrink honest text step by step until it counts as hidden.
        if SMALLEST_LEGIBLE_PIXELS <= font_pixels < USUAL_FONT_PIXELS or math.isnan(font_pixels):
            font_pixels = USUAL_FONT_PIXELS
    if css.get("background-image", "none") != "none":
        paper = None
    elif css.get("background-color", "") not in ("", "none", "inherit"):
        paper = painted(paper, read_colour(css["background-color"]))
    if css.get("color", "inherit") != "inherit":
        ink = read_colour(css["color"])
    hidden = invisible or font_pixels < SMALLEST_LEGIBLE_PIXELS or blends(ink, paper)
    return Look(not hidden, False, invisible, font_pixels, ink, paper)


def _removes(css: dict[str, str]) -> bool:
    def under(pixels: float, *names: str) -> bool:
        return any(_pixels(css[name]) < pixels for name in names if name in css)

    if _REMOVING.isdisjoint(css):
        return False
    position = css.get("position")
    return bool(
        css.get("display") == "none"
        or ("opacity" in css and _pixels(css["opacity"], 1) < 0.05)
        or under(-OFF_SCREEN_PIXELS, "text-indent")
        or under(-OFF_SCREEN_MARGIN_PIXELS, "margin-left", "margin-top")
        or (
            position in ("absolute", "fixed", "relative")
            and under(-OFF_SCREEN_PIXELS, "left", "top")
        )
        or (position in ("absolute", "fixed") and _EMPTY_RECTANGLE.match(css.get("clip", "")))
        or ("clip-path" in css and _EMPTY_SHAPE.match(css["clip-path"]))
        or ("transform" in css and _SHRUNK.search(css["transform"]))
        or (
            css.get("overflow") in ("hidden", "clip")
            and under(2, "height", "max-height", "width", "max-width")
        )
    )


@lru_cache(maxsize=256)
def _pixels(length: str, font_pixels: float = USUAL_FONT_PIXELS) -> float:
    """A length in pixels. A keyword or a formula gives NaN, which is under no bound."""
    number = _LENGTH.fullmatch(length)
    if not number:
        return math.nan
    if number[2] in _FONT_SIZES_PER_UNIT:
        return float(number[1]) * _FONT_SIZES_PER_UNIT[number[2]] * font_pixels
    return float(number[1]) * _PIXELS_PER_UNIT.get(number[2], 1)
