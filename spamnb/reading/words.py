"""Cuts text into words as a reader takes them in, whatever their spelling in Unicode.

Words are UTF-8 bytes, since ASCII text, which is most mail, is cut fastest that way.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import dropwhile
from operator import add

from spamnb.mail.fields import without
from spamnb.regex import regex

# Unspaced scripts give two tokens a letter, so only both ends of a long text are read.
FIRST_UNSPACED, LAST_UNSPACED = 6500, 1500

_ASCII = bytes(range(128))
_WORDS_ONLY = re.sub(rb"[^a-z0-9$\x80-\xff]", b"\n", bytes(range(256)).lower())
_CONTROLS = bytes([*range(9), *range(14, 32), 127])
_NOT_ASCII = regex("([^\x00-\x7f][^\x00-\x7f]*+)")
# Normalising a long run of marks takes quadratic time.
_LONGEST_RUN = 256
_WORD_BEYOND_ASCII = regex(r"\b([0-9A-Za-z_]*+\w++)")

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or too few to find words by.
_UNSPACED = regex(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]+)"
)
# Unicode's default ignorables outside category Cf, accents of no one script, and the hair space.
_UNSEEN = regex(
    "[\u0300-\u036f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u1ab0-\u1aff\u1dc0-\u1dff\u200a\u2065"
    "\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f\ufff0-\ufff8\U000e0000-\U000e0fff]"
)
_BLANKS = "\x85\u2800\u3164\uffa0\ufffd"
# One character can stand for a phrase of 18.
_LONGEST_EXPANSION = 4
# Greek, Coptic, Cherokee and Lisu letters that are far likelier to stand in for Latin ones.
_STAND_INS = str.maketrans(
    "ϲϹϳⲁⲉⲓⲟⲣⲥⲭⲞᎪᏴᏟᎬᎻᎫᏦᏞᎷᏢᎡᏚᎢᏙᎳꓮꓐꓚꓓꓰꓝꓖꓧꓲꓙꓗꓡꓟꓠꓳꓑꓣꓢꓔꓴꓦꓪꓫꓬꓜ",
    "ccjaeiopcxoabcehjklmprstvwabcdefghijklmnoprstuvwxyz",
)
_LATIN_VARIANTS = str.maketrans(
    "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢɑɡıɩȷøłđ‘’“”‐–—−〜", "abcdefghijklmnoprstuvwyzagiijold''\"\"----~"
)
# Cyrillic, Greek and Armenian letters, each before the Latin one that it passes for.
_PASSES_FOR = (
    "аa еe оo рp сc уy хx іi јj ѕs ԁd һh ԛq ԝw ӏl кk Аa Вb Еe Кk Мm Нh Оo Рp Сc Тt Уy Хx Іi Јj Ѕs "
    "Ԛq Ԝw Һh Ӏi αa εe ιi κk νv οo ρp τt υu χx Αa Βb Εe Ζz Ηh Ιi Κk Μm Νn Οo Ρp Τt Υy Χx "
    "օo սu ոn հh ցg զq"
)
_TO_LATIN = {ord(pair[0]): pair[1] for pair in _PASSES_FOR.split()}
_TO_CYRILLIC = str.maketrans("abcehkmoptxy", "авсенкмортху")
_PASS_FOR_LATIN = "".join(map(chr, _TO_LATIN))
_OTHER_ALPHABET = regex("[\u0370-\u058f]")
_PLAINLY_OTHER_ALPHABET = regex(f"[\u0370-\u058f](?<![{_PASS_FOR_LATIN}])")
_ONLY_LATIN = "dfgijlnqrsuvwz"
_PLAINLY_LATIN = regex(f"[{_ONLY_LATIN}]", re.IGNORECASE | re.ASCII)
_ODD_LETTERS = {0x115F, 0x1160, *_STAND_INS, *_LATIN_VARIANTS}
_LOOK_ALIKE = f"[{_PASS_FOR_LATIN}{''.join(map(chr, _STAND_INS))}]"
_INVISIBLE = "\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff\U000e0000-\U000e0fff"
# A Greek letter before or after a word is science, and one soft hyphen is typesetting.
_DISGUISE = regex(
    f"[a-zA-Z](?:{_LOOK_ALIKE}++|[{_INVISIBLE}]++|\xad[a-zA-Z]?\xad|[\u0334-\u0338])[a-zA-Z]"
    f"|\\b(?=[\u0400-\u052f]){_LOOK_ALIKE}++[a-zA-Z]{{2}}"
    "|[\U0001d400-\U0001d6a3\u24b6-\u24e9\U0001f130-\U0001f169]{2}"
)


class _Plain(dict[int, str]):
    """A table for `str.translate`: each character as a reader takes it, worked out on demand."""

    def __missing__(self, code: int) -> str:
        if len(self) > 50_000:
            self.clear()
        char = chr(code)
        if 0x4E00 <= code <= 0x9FFF or 0xAC00 <= code <= 0xD7A3:  # Han and Hangul
            self[code] = char
            return char
        # Most characters are unassigned, or letters without case or variants. They need no study.
        kind = unicodedata.category(char)
        if kind == "Lo" and code not in _ODD_LETTERS and not unicodedata.decomposition(char):
            plain = char
        elif kind in ("Cn", "Co") and not _UNSEEN.match(char):
            plain = " "
        else:
            plain = _plain(char)
        self[code] = plain
        return plain


def _plain(char: str) -> str:
    if char in _BLANKS:
        return " "
    if unicodedata.category(char) in ("Cc", "Cf") or _UNSEEN.match(char):
        return ""
    usual = unicodedata.normalize("NFKC", char.translate(_STAND_INS))
    if usual != char and len(usual) <= _LONGEST_EXPANSION:
        return "".join(map(_plain, usual))
    category = unicodedata.category(char)
    base = unicodedata.normalize("NFD", char.lower())[0].translate(_LATIN_VARIANTS)
    if base.isascii():
        return base
    if category[0] in "LMN":
        return char
    # Emoji, currency signs and the like are words by themselves.
    return f" {char} " if category[0] in "PS" else " "


_PLAIN = _Plain()


def plain_text(text: str) -> bytes:
    """`text` in lower case, less invisible characters, ornaments and borrowed letters."""
    # In most Western mail, this is all that is not ASCII.
    text = text.replace("\xa0", " ")
    if not text.isascii():
        text = replaced(_NOT_ASCII.split(text), _plain_run)
    plain = without(text.encode(), _CONTROLS)
    if not text.isascii():
        rest = _beyond_ascii(plain)
        if _OTHER_ALPHABET.search(rest):
            return _in_one_alphabet(plain.decode()).casefold().encode()
        if rest != rest.casefold():
            return plain.decode().casefold().encode()
    return plain.lower()


def is_disguised(text: str) -> bool:
    """Whether Latin words are written with look-alike letters, or broken by invisible ones."""
    return not text.isascii() and bool(_DISGUISE.search(text))


def word_lines(plain: bytes) -> bytes:
    """A line for each run of letters and digits. Unspaced scripts give letters and pairs."""
    lines = plain.translate(_WORDS_ONLY)
    if lines.isascii() or not _UNSPACED.search(_beyond_ascii(lines)):
        return lines
    text = lines.decode()
    if len(text) <= FIRST_UNSPACED + LAST_UNSPACED:
        return replaced(_UNSPACED.split(text), _letters_and_pairs).encode()
    pieces = _UNSPACED.split(text)
    runs = "\n".join(dict.fromkeys(pieces[1::2]))
    ends = runs[:FIRST_UNSPACED] + "\n" + runs[FIRST_UNSPACED:][-LAST_UNSPACED:]
    return (
        "\n".join(dict.fromkeys(pieces[::2])) + replaced(_UNSPACED.split(ends), _letters_and_pairs)
    ).encode()


def words(plain: bytes) -> list[bytes]:
    return word_lines(plain).split()


def prefixed(prefix: bytes, values: Iterable[bytes]) -> bytes:
    """A line for each value, which must have no line end of its own."""
    return (b"\n" + prefix).join([b"", *values])


def replaced(pieces: list[str], respell: Callable[[str], str]) -> str:
    """Join what `re.split` gave, with each match respelled. Each distinct one costs one call."""
    found = pieces[1::2]
    respelled = {each: respell(each) for each in set(found)}
    pieces[1::2] = map(respelled.__getitem__, found)
    return "".join(pieces)


def _beyond_ascii(text: bytes) -> str:
    """In most mail this is little, and so it is quick to search."""
    return without(text, _ASCII).decode()


def _plain_run(run: str) -> str:
    if len(run) == 1 and "\u4e00" <= run <= "\u9fff":
        return run
    plain = _composed(run).translate(_PLAIN)
    if plain.isascii():
        return plain
    # Marks with no letter of their own script before them are mere ornaments.
    if _is_mark(plain[0]):
        plain = "".join(dropwhile(_is_mark, plain))
    return _composed(plain)


def _composed(run: str) -> str:
    if len(run) <= _LONGEST_RUN:
        return unicodedata.normalize("NFC", run)
    return "".join(
        _composed(run[at : at + _LONGEST_RUN]) for at in range(0, len(run), _LONGEST_RUN)
    )


def _is_mark(char: str) -> bool:
    return unicodedata.category(char) in ("Mn", "Me")


def _letters_and_pairs(letters: str) -> str:
    if len(letters) == 1:
        return f"\n{letters}\n"
    return "\n".join(("", *letters, *map(add, letters, letters[1:]), ""))


def _in_one_alphabet(text: str) -> str:
    """Put each word in one alphabet. One that fits either goes with most of the text."""
    latin_letters = sum(map(text.encode().lower().count, _ONLY_LATIN.encode()))
    latin = latin_letters >= len(_PLAINLY_OTHER_ALPHABET.findall(text))

    def respelled(word: str) -> str:
        if not _PLAINLY_OTHER_ALPHABET.search(word) and (latin or _PLAINLY_LATIN.search(word)):
            return word.translate(_TO_LATIN)
        return word.lower().translate(_TO_CYRILLIC)

    return replaced(_WORD_BEYOND_ASCII.split(text), respelled)
