"""What a message shows its reader: text, links and attachments, within fixed limits.

Each budget is spent on what can be seen: a part that shows little leaves its share to the others.
"""

import binascii
import re
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

from spamnb.mail.fields import MAX_HEADER_BYTES, Head, decode_field, without
from spamnb.mail.other_filters import untagged
from spamnb.mail.parts import CALENDAR, HTML, MAX_FIELD_BYTES, PLAIN, SVG, Part, shown_parts
from spamnb.reading.html.budget import Budget
from spamnb.reading.links import Link, Links, urls_in_text
from spamnb.reading.words import is_disguised, plain_text
from spamnb.regex import regex

# More than a subject's tokens need, since empty encoded words and spaces show nothing.
MAX_SUBJECT_BYTES = 16 << 10

# For a whole message: the bytes that are decoded, and the visible text that is kept.
MAX_SOURCE_BYTES = 16 << 20
MAX_TEXT_BYTES = 200_000
# Plain text is read this far first, and further only if that shows too little.
USUAL_SOURCE_BYTES = 1 << 20
# Of the files in which only links are sought.
MAX_SKIMMED_BYTES = 256 << 10
# These count the characters other than spaces. With fewer, a body is blank or a covering note.
LONGEST_BLANK = 5
LONGEST_NOTE = 300
LONG_REPORT = 20_000
# An HTML part speaks for the plain parts beside it if it shows enough, or a fifth as much as they.
LEAST_PAGE_CHARACTERS, ENOUGH_PAGE_CHARACTERS = 20, 200
PLAIN_PER_PAGE = 5

# Each starts with fixed text. As one pattern they take four times as long to search for.
_REORDERING = (
    regex(r"-reverse"),
    regex(r"order(?<![\w-]order)\s*+:"),
    regex(r"position\s*+:\s*+(?:absolute|fixed)"),
    regex(r"table-(?:head|foot|caption)"),
    regex(r"<(?:thead|tfoot|caption)"),
    regex(r"grid-(?:row|area)"),
    regex(r"translate[y(]"),
    regex(r"top\s*+:\s*+-\d{3}"),
    regex(r"margin\s*+:\s*+-\d{3}"),
)
_RUN = 1 << 14
_RUNS = regex(rf".{{1,{_RUN}}}+\S{{0,100}}+", re.DOTALL)
_UNSEEN_RUN = regex("[\0-\x08\xad\u034f\u200b-\u200f\u2060-\u2064\ufeff]{16,}+")
_REFRESH_OR_SCRIPT = regex(
    r"""(?:\burl\s*+=|\blocation(?:\.\w++)?\s*+[=(])[\s"'`]*+(https?://[^\s"'`<>]++)""", re.I
)

_SHOWN = regex(
    r"""^(summary|description|location|comment|url|attach|conference|x-alt-desc)
        ((?:;(?>[^:"\n]++|"[^"\n]*+")*+)?):
        (.*+ (?> (?: (?<==) | (?<==\r) ) \n (?![a-z-]++[:;]) .*+ )*+)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


class Content(NamedTuple):
    subject: bytes
    text: bytes
    """Both as `plain_text` gives them."""
    hosts: list[str]
    """Of the links and images, as `links.host_of` gives them."""
    attachments: list[Part]
    charset: bytes
    """The likeliest one for header bytes that declare none."""
    links: list[Link]
    html: bool
    """Whether the body is shown as HTML."""
    disguised_subject: bool
    limit_reached: bool
    """Whether the message is so padded that some of what it shows may have gone unread."""
    pages: Sequence[str] = ()
    """The source of the HTML that was read."""

    def may_be_reordered(self) -> bool:
        """Whether a style may show some of the text before what comes first in `text`."""
        return any(each.search(page) for page in map(str.lower, self.pages) for each in _REORDERING)


def read_content(message: bytes, head: Head, subject_tag: str | None) -> Content:
    return read_contents([message], [head], subject_tag)[0]


def read_contents(
    messages: Sequence[bytes], heads: Sequence[Head], subject_tag: str | None
) -> list[Content]:
    found = list(map(shown_parts, messages, heads))
    bodies = list(map(Body, found, map(len, messages)))
    in_text = [urls_in_text(body.text, body.captions) for body in bodies]
    for body, urls in zip(bodies, in_text, strict=True):
        body.links.add_plain(urls)
    return list(map(_content, heads, bodies, repeat(subject_tag)))


def _content(head: Head, body: "Body", subject_tag: str | None) -> Content:
    raw = untagged(head.first.get(b"subject", b""), subject_tag)
    written = decode_field(raw[:MAX_SUBJECT_BYTES], body.charset)
    subject = plain_text(written)
    if len(subject) > MAX_FIELD_BYTES:
        subject = b" ".join(subject.split())[:MAX_FIELD_BYTES].decode(errors="ignore").encode()
    long_header = len(raw) > MAX_SUBJECT_BYTES or head.body_start > MAX_HEADER_BYTES // 2
    return Content(
        subject,
        body.text,
        list(body.links.hosts),
        [part for part in body.parts if _is_attachment(part) and not part.spare],
        body.charset,
        list(body.links.links),
        body.is_html,
        is_disguised(written),
        body.too_many_parts or long_header or body.limit_reached or body.links.limit_reached,
        body.pages,
    )


def _is_attachment(part: Part) -> bool:
    return part.attached or bool(part.filename) or part.media_type not in (PLAIN, HTML)


class _PartText(NamedTuple):
    part: Part
    text: bytes


class Body:
    def __init__(self, found: tuple[list[Part], bool], size: int) -> None:
        """From what `shown_parts` has found in a message of this size."""
        parts, self.too_many_parts = found
        self.parts = parts
        self.links = Links()
        self.limit_reached = False
        self.pages: list[str] = []
        self.captions: list[str] = []
        self._bytes_left = MAX_SOURCE_BYTES
        self._budget = Budget(size)
        inline: list[Part] = []
        files: list[Part] = []
        for part in parts:
            if part.kind and not part.spare:
                (files if _is_file(part) else inline).append(part)
        shown = self._read_all(inline)
        if len(parts) > 1 and not self.links.hosts and _is_blank(shown):
            # Not even a picture is shown, so a reader turns to the other version.
            shown += self._read_all([part for part in parts if part.spare])
        if len(shown) > 1:
            shown = _less_plain_beside_pages(shown)
        self.is_html = any(part.kind == HTML for part, _ in shown)
        if files:
            shown += self._opened(files, sum(_characters(text) for _, text in shown))
        self.charset = shown[0].part.charset if shown else b""
        self.text = _joined([text for _, text in shown])

    def _opened(self, files: list[Part], body_characters: int) -> list[_PartText]:
        """A file's words count where the body says too little, and else only a page's links do."""
        if body_characters >= LONGEST_BLANK:
            files = [part for part in files if part.kind != PLAIN]
        if body_characters < LONGEST_BLANK:
            return self._read_all(files)
        # Honest mail may carry a huge report, which must not count against it.
        reached = self.limit_reached, self.links.limit_reached
        is_note = body_characters < LONGEST_NOTE
        if not is_note:
            self._bytes_left = min(self._bytes_left, MAX_SKIMMED_BYTES)
        opened = self._read_all(files)
        if not is_note or sum(_characters(text) for _, text in opened) > LONG_REPORT:
            self.limit_reached, self.links.limit_reached = reached
        return opened if is_note else []

    def _read_all(self, parts: list[Part]) -> list[_PartText]:
        """The smallest are read first, so that a huge part cannot crowd them out."""
        if len(parts) == 1:
            return [_PartText(parts[0], self._read(parts[0]))]
        by_size = sorted(range(len(parts)), key=lambda at: parts[at].end - parts[at].start)
        texts = {at: self._read(parts[at]) for at in by_size}
        return [_PartText(part, texts[at]) for at, part in enumerate(parts)]

    def _read(self, part: Part) -> bytes:
        size, most = part.end - part.start, max(self._bytes_left, 1)
        if part.kind == PLAIN and size > USUAL_SOURCE_BYTES < most:
            text = _visible(part.text(USUAL_SOURCE_BYTES))
            if len(text) >= MAX_TEXT_BYTES or size > most:
                self._bytes_left -= USUAL_SOURCE_BYTES
                self.limit_reached |= len(text) < _RUN
                return text
        self._bytes_left -= size
        self.limit_reached |= size > most
        source = part.text(most)
        if part.kind == PLAIN:
            return _visible(source)
        return _visible(self._shown(part, source))

    def _shown(self, part: Part, source: str) -> str:
        from spamnb.reading.html.page import read_page

        text = ""
        if part.kind == CALENDAR:
            text, source = read_invitation(source)
        elif part.kind == SVG:
            from spamnb.reading.html.page import as_html

            source = as_html(source[:USUAL_SOURCE_BYTES]) + source[USUAL_SOURCE_BYTES:]
        page = read_page(source, self._budget)
        self.pages.append(source)
        self.limit_reached |= self._budget.is_spent
        self.links.add_links(page.links, page.base)
        self.captions += [caption for _, caption in page.links]
        if _is_file(part):
            # A browser opens these, and follows what a mail program would not.
            self.links.add_links([(url, "") for url in _REFRESH_OR_SCRIPT.findall(source)])
        self.links.add_images(page.images, page.base)
        return f"{text}\n{page.text}" if text else page.text


def _is_file(part: Part) -> bool:
    """Whether a reader must open it to see it. An invitation is shown at once."""
    if part.kind == HTML:
        return part.attached or part.media_type != HTML
    return part.attached if part.kind == PLAIN else part.kind != CALENDAR


def _visible(text: str) -> bytes:
    """As `plain_text` gives it. In a long text, blanks and repeats use up no room."""
    if len(text) > 4 * _RUN:
        text = _UNSEEN_RUN.sub("", text)
    if len(text) <= 4 * _RUN:
        return plain_text(text)
    # Runs end at a space where there is one, so that no word is cut in two.
    first, *middle, last = (run.span() for run in _RUNS.finditer(text))
    kept, seen, room = [plain_text(text[slice(*first)])], set[bytes](), MAX_TEXT_BYTES
    for start, end in middle:
        run = plain_text(text[start:end])
        new = [piece for piece in dict.fromkeys(run.split()) if piece not in seen]
        seen.update(new)
        kept.append(b" ".join(new))
        if (room := room - len(kept[-1])) < 0:
            break
    return b" ".join([*kept, plain_text(text[slice(*last)])])


def _characters(text: bytes) -> int:
    return len(without(text, b" \t\r\n\v\f").decode())


def _is_blank(shown: list[_PartText]) -> bool:
    return all(not text or text.isspace() for _, text in shown)


def _less_plain_beside_pages(shown: list[_PartText]) -> list[_PartText]:
    """Such plain parts are a list's footer, or filler. An attached message is judged apart."""
    sizes: Counter[tuple[int, bytes]] = Counter()
    for part, text in shown:
        sizes[part.owner, part.kind] += _characters(text)

    def is_spoken_for(part: Part) -> bool:
        enough = min(sizes[part.owner, PLAIN] // PLAIN_PER_PAGE, ENOUGH_PAGE_CHARACTERS)
        return part.kind == PLAIN and sizes[part.owner, HTML] >= max(enough, LEAST_PAGE_CHARACTERS)

    return [each for each in shown if not is_spoken_for(each.part)]


def _joined(texts: list[bytes]) -> bytes:
    """Of too much text, each part keeps its start and its end."""
    if sum(map(len, texts)) <= MAX_TEXT_BYTES:
        return b"\n".join(texts)
    left = MAX_TEXT_BYTES
    for done, size in enumerate(sorted(map(len, texts))):
        share = left // (len(texts) - done)
        left -= min(size, share)
    first, last = share - share // 4, share // 4
    kept = (text if len(text) <= share else text[:first] + b" " + text[-last:] for text in texts)
    return b"\n".join(kept).decode(errors="ignore").encode()


def read_invitation(lines: str) -> tuple[str, str]:
    """Its plain text, and the HTML that some programs show with it."""
    texts, pages = [], []
    for name, parameters, value in dict.fromkeys(_SHOWN.findall(lines)):
        if name.lower() == "x-alt-desc":
            pages.append(value)
        elif "quoted-printable" in parameters.lower():  # The older vCalendar has it.
            texts.append(binascii.a2b_qp(value.encode(errors="replace")).decode(errors="replace"))
        elif "base64" not in parameters.lower():
            texts.append(value)
    return _unescaped("\n".join(texts)), _unescaped("\n".join(pages))


def _unescaped(text: str) -> str:
    # RFC 5545 3.3.11. A NUL, which no reader sees, stands in for the backslash meanwhile.
    text = text.replace("\0", "").replace("\\\\", "\0").replace("\\n", "\n").replace("\\N", "\n")
    return text.replace("\\,", ",").replace("\\;", ";").replace("\0", "\\")
