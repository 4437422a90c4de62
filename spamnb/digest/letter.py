"""Words one digest, as text and as HTML. It loads nothing, and its only links lead to `web_url`."""

import textwrap
import time
from collections.abc import Sequence
from email.message import EmailMessage
from html import escape
from typing import NamedTuple

from spamnb.digest.inert import inert, inert_address
from spamnb.digest.junked import Junked
from spamnb.history.links import release_link
from spamnb.sending import compose
from spamnb.settings import Settings

# Some mail programs cut a message off at 100 kB.
MOST_ROWS = 100
LONGEST_NAME, LONGEST_ADDRESS, LONGEST_SUBJECT = 60, 80, 120
WIDTH = 72

_FORGED = "Careful: the sender may be forged."
_NOTES = {
    "forged-domain": _FORGED,
    "look-alike-domain": _FORGED,
    "protected-name": _FORGED,
    "dmarc-policy": _FORGED,
    "disguised-program": "Careful: it carries a program disguised as a document.",
    "block-rule": "A rule blocks this sender.",
}
_MOVED = {
    "pull-back": "Taken out of your inbox, unread, after mail like it was reported.",
    "correction": "Your postmaster moved it to Junk.",
}
# No colour is set for the text or its ground, so the reader's own serve, light or dark.
_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta name="format-detection" content="telephone=no, date=no, address=no, email=no">
<title>{title}</title>
</head>
<body style="margin:0">
<div style="max-width:36em;margin:auto;padding:16px;font:16px/1.4 system-ui,sans-serif;\
word-wrap:break-word">
<h1 style="font-size:20px;margin:0">{title}</h1>
<p>{opening}</p>
{rows}
<div style="border-top:1px solid #999">
{closing}
</div>
</div>
</body>
</html>
"""
_ROW = '<div style="border-top:1px solid #999;padding:12px 0">\n{}\n</div>'
_QUIET = '<div style="font-size:14px;opacity:.75">{}</div>'
_LINK = '<a href="{}" style="display:inline-block;padding:12px 24px 8px 0">Not spam? Release it</a>'


class Row(NamedTuple):
    """All of its text is inert."""

    subject: str
    name: str
    address: str
    arrival: str
    note: str
    link: str | None


def write(
    person: str, junked: Sequence[Junked], how_often: str, settings: Settings, *, signed: bool
) -> EmailMessage:
    """Only `signed` links work. They make the person's key if there is none."""
    rows = [_row(person, one, settings, signed) for one in junked[:MOST_ROWS]]
    is_one, more = len(junked) == 1, len(junked) - len(rows)
    title = f"{len(junked):,} new {'message' if is_one else 'messages'} in your Junk folder"
    how = "move it from Junk to your inbox in your mail program"
    if any(row.link for row in rows):
        how = f"release it with its link, or {how}"
    opening = f"If {'it' if is_one else 'one'} is good mail, {how}. Spam needs nothing from you."
    if not is_one:
        opening = f"The filter is least sure of those at the top. {opening}"
    closing = [f"Not listed: {more:,} more in Junk, of which the filter is surer."] if more else []
    way = "ask your postmaster"
    if settings.web_url:
        way += ", or sign in to the review page and open Settings"
    other = "weekly" if how_often == "daily" else "daily"
    # A colleague may get a copy of all their mail.
    whose = f"This is the {how_often} digest for {inert_address(person, LONGEST_ADDRESS)}."
    closing.append(f"{whose} To get it {other} or not at all, {way}.")
    parts = title, opening, rows, closing
    message = compose(person, title, _text(*parts), settings, _html(*parts))
    # Exchange and Outlook go by this, and not by Auto-Submitted.
    message["X-Auto-Response-Suppress"] = "All"
    return message


def _row(person: str, junked: Junked, settings: Settings, signed: bool) -> Row:
    entry, at = junked.entry, time.localtime(junked.entry.time)
    arrival = time.strftime(f"%a {at.tm_mday} %b, %H:%M", at)
    if person not in map(str.lower, named := entry.aliases or entry.addresses):
        arrival += f", to {inert_address(named[0], LONGEST_ADDRESS)}"
    notes = junked.move and _MOVED[junked.move.cause], _NOTES.get(junked.ruling)
    return Row(
        inert(entry.subject, LONGEST_SUBJECT) or "(no subject)",
        inert(entry.author_name, LONGEST_NAME),
        inert_address(entry.author or entry.sender or "", LONGEST_ADDRESS) or "(no sender)",
        arrival,
        " ".join(filter(None, notes)) or (_FORGED if entry.is_unproven else ""),
        release_link(settings, person, entry.number, signed=signed)
        if junked.is_theirs and entry.fingerprint
        else None,
    )


def _text(title: str, opening: str, rows: Sequence[Row], closing: Sequence[str]) -> str:
    blocks = [f"{title}.", textwrap.fill(opening, WIDTH)]
    for row in rows:
        # A stranger's text never starts a line, where it could pass for ours.
        lines = {
            "Subject": row.subject,
            "From": f"{row.name} <{row.address}>" if row.name else row.address,
            "Came": row.arrival,
            "Note": row.note,
            "Release": row.link,
        }
        blocks.append("\n".join(f"{label}: {text}" for label, text in lines.items() if text))
    return "\n\n".join([*blocks, *(textwrap.fill(each, WIDTH) for each in closing)]) + "\n"


def _html(title: str, opening: str, rows: Sequence[Row], closing: Sequence[str]) -> str:
    return _PAGE.format(
        title=escape(title),
        opening=escape(opening),
        rows="\n".join(map(_html_row, rows)),
        closing="\n".join(f'<p style="font-size:14px">{escape(each)}</p>' for each in closing),
    )


def _html_row(row: Row) -> str:
    subject, name, address, arrival, note, link = (escape(each or "") for each in row)
    lines = (
        f"<div><b><bdi>{subject}</bdi></b></div>",
        name and f"<div><bdi>{name}</bdi></div>",
        _QUIET.format(f"{address}<br>{arrival}"),
        note and f'<div style="font-size:14px"><i>{note}</i></div>',
        link and _LINK.format(link),
    )
    return _ROW.format("\n".join(filter(None, lines)))
