"""Cuts text into words as a reader takes them in, whatever their spelling in Unicode.

Words are UTF-8 bytes, since ASCII text, which is most mail, is cut fastest that way.
"""

import re
import string
import unicodedata
from operator import add

_WORD_BYTES = (string.ascii_letters + string.digits + "$").encode() + bytes(range(128, 256))
_WORDS_ONLY = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256)).lower()
_NOT_ASCII = re.compile("[^\x00-\x7f][^\x00-\x7f]*+")
_WORD = re.compile(r"\w+")

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or too few to find words by.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]+"
)
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u034f"
_LATIN_VARIANTS = str.maketrans(
    "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢɑɡıɩȷøłđ‘’“”‐–—", "abcdefghijklmnoprstuvwyzagiijold''\"\"---"
)
# Cyrillic, Greek and Armenian letters, each before the Latin one that it passes for.
_TWIN_PAIRS = (
    "аa еe оo рp сc уy хx іi јj ѕs ԁd һh ԛq ԝw ӏl кk Аa Вb Еe Кk Мm Нh Оo Рp Сc Тt Уy Хx Іi Јj Ѕs "
    "Ԛq Ԝw Һh Ӏi αa εe ιi κk νv οo ρp τt υu χx Αa Βb Εe Ζz Ηh Ιi Κk Μm Νn Οo Ρp Τt Υy Χx "
    "օo սu ոn հh"
)
_TO_LATIN = {ord(pair[0]): pair[1] for pair in _TWIN_PAIRS.split()}
_TO_CYRILLIC = str.maketrans("abcehkmoptxy", "авсенкмортху")
_TWINS = "".join(map(chr, _TO_LATIN))
_OTHER_ALPHABET = re.compile("[\u0370-\u058f]")
_PLAINLY_OTHER_ALPHABET = re.compile(f"(?![{_TWINS}])[\u0370-\u058f]")
_PLAINLY_LATIN = re.compile("[dfgijlnqrsuvwz]", re.IGNORECASE | re.ASCII)


class _Plain(dict[int, str]):
    """A table for `str.translate`: each character as a reader takes it, worked out on demand."""

    def __missing__(self, code: int) -> str:
        if len(self) > 50_000:
            self.clear()
        self[code] = plain = _plain(chr(code))
        return plain


def _plain(char: str) -> str:
    category = unicodedata.category(char)
    if category == "Cf" or char in _BLANK_LETTERS or _is_ornament(ord(char)):
        return ""
    base = unicodedata.normalize("NFD", char.lower())[0].translate(_LATIN_VARIANTS)
    if base.isascii():
        return base
    if category[0] in "LMN":
        return char
    # Emoji, currency signs and the like are words by themselves.
    return f" {char} " if category[0] in "PS" and char != "\ufffd" else " "


def _is_ornament(code: int) -> bool:
    """A loose accent or a variation selector."""
    return 0x300 <= code <= 0x36F or 0xFE00 <= code <= 0xFE0F or 0xE0100 <= code <= 0xE01EF


_PLAIN = _Plain()


def plain_text(text: str) -> bytes:
    """`text` in lower case, less invisible characters, ornaments and borrowed letters."""
    if text.isascii():
        return text.encode().lower()
    text = _NOT_ASCII.sub(_plain_run, text)
    if _OTHER_ALPHABET.search(text):
        text = _without_twins(text)
    return text.casefold().encode()


def words(plain: bytes) -> list[bytes]:
    """The runs of letters and digits in plain text. Unspaced scripts give letters and pairs."""
    spaced = plain.translate(_WORDS_ONLY)
    if not spaced.isascii():
        spaced = _UNSPACED.sub(_letters_and_pairs, spaced.decode()).encode()
    return spaced.split()


def _plain_run(run: re.Match[str]) -> str:
    # In slices, since normalising a long run of marks takes quadratic time.
    slices = (run[0][at : at + 256] for at in range(0, len(run[0]), 256))
    return "".join(unicodedata.normalize("NFKC", each) for each in slices).translate(_PLAIN)


def _letters_and_pairs(run: re.Match[str]) -> str:
    letters = run[0]
    return " ".join(("", *letters, *map(add, letters, letters[1:]), ""))


def _without_twins(text: str) -> str:
    """Put each word in one alphabet. One that fits either goes with most of the text."""
    latin = len(_PLAINLY_LATIN.findall(text)) >= len(_PLAINLY_OTHER_ALPHABET.findall(text))

    def respelled(match: re.Match[str]) -> str:
        word = match[0]
        if not _PLAINLY_OTHER_ALPHABET.search(word) and (latin or _PLAINLY_LATIN.search(word)):
            return word.translate(_TO_LATIN)
        return word if word.isascii() else word.lower().translate(_TO_CYRILLIC)

    return _WORD.sub(respelled, text)
