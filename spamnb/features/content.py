"""What a message shows its reader: text, links and attachments, within fixed limits."""

from typing import NamedTuple

from spamnb.features.links import hosts_in_text, hosts_of
from spamnb.features.page import MAX_TAGS, read_page
from spamnb.features.words import plain_text
from spamnb.mail.fields import Head, decode_field, untagged
from spamnb.mail.parts import HTML, MAX_FIELD_BYTES, PLAIN, Part, shown_parts

# For a whole message: the bytes of text and HTML that are decoded, and the text that is kept.
MAX_SOURCE_BYTES = 1 << 20
MAX_TEXT_CHARACTERS = 200_000


class Content(NamedTuple):
    subject: bytes
    text: bytes
    """Both as `plain_text` gives them."""
    hosts: set[str]
    attachments: list[Part]
    charset: bytes
    """The likeliest one for header bytes that declare none."""


def read_content(message: bytes, head: Head, subject_tag: str | None) -> Content:
    parts = shown_parts(message, head)
    texts = [part for part in parts if part.media_type in (PLAIN, HTML)]
    # An attached text is read only when there is nothing else to read.
    texts = [part for part in texts if not part.attached and part.end - part.start > 4] or texts
    pieces, hosts = [], set()
    for part, share in zip(texts, _shares(texts), strict=True):
        text = part.text(message, share)
        fraction = share / MAX_SOURCE_BYTES
        if part.media_type == HTML:
            text, urls = read_page(text, int(MAX_TAGS * fraction))
            hosts |= hosts_of(urls)
        pieces.append(_shortened(text, int(MAX_TEXT_CHARACTERS * fraction)))
    plain = plain_text("\n".join(pieces))
    charset = texts[0].charset if texts else b""
    subject = untagged(head.first.get(b"subject", b""), subject_tag)[:MAX_FIELD_BYTES]
    return Content(
        plain_text(decode_field(subject, charset)),
        plain,
        hosts | hosts_in_text(plain),
        [part for part in parts if _is_attachment(part)],
        charset,
    )


def _is_attachment(part: Part) -> bool:
    return part.attached or bool(part.filename) or part.media_type not in (PLAIN, HTML)


def _shares(texts: list[Part]) -> list[int]:
    """Divide the limit, so that neither one huge part nor many small ones crowd out the rest."""
    shares, left = [0] * len(texts), MAX_SOURCE_BYTES
    sizes = sorted((part.end - part.start, at) for at, part in enumerate(texts))
    for done, (size, at) in enumerate(sizes):
        # Text and tags have tighter limits than bytes, so a part needs more than its size.
        wanted = left if done == len(texts) - 1 else 10 * size + 64
        shares[at] = min(wanted, left // (len(texts) - done))
        left -= shares[at]
    return shares


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else " ".join(text.split())[:limit]
