"""The box into which a message is pasted or dropped. Nothing of it is kept."""

from tempfile import NamedTemporaryFile

from flask import Blueprint, render_template, request

from spamnb.errors import InputError
from spamnb.filter import Judge
from spamnb.history.entry import Decision
from spamnb.mail.envelope import make_envelope
from spamnb.mail.fields import encode_text, read_head
from spamnb.mail.parts import shown_parts
from spamnb.mailboxes.files import MailFile, read_file
from spamnb.mailboxes.messages import Skipped
from spamnb.policy.rules import normal_user
from spamnb.reading.read import shown_field
from spamnb.settings import MIB
from spamnb.web.context import sentence, site, visitor

LARGEST_MESSAGE = 32 * MIB

pages = Blueprint("check", __name__)


@pages.get("/check")
def box() -> str:
    return render_template("check.html")


@pages.post("/check")
def check() -> tuple[str, int]:
    settings, user = site().settings, visitor().user
    recipient = user or request.form.get("recipient", "").strip()
    try:
        recipient = recipient if user else _address(recipient)
        message = _message()
    except InputError as error:
        again = {"pasted": request.form.get("message", ""), "recipient": recipient}
        return render_template("check.html", problem=sentence(str(error)), **again), 400
    judge = Judge(settings)
    envelope = make_envelope(None, [recipient] if recipient else [], None, None)
    [judged] = judge.judge_all([message], envelope, explain=True)
    head = read_head(message)
    html = render_template(
        "check.html",
        result=judged.result,
        decision=Decision.of(judged.result),
        recipient=recipient,
        has_header=b"from" in head.first,
        subject=shown_field(head, b"subject", judged.evidence.charset),
    )
    return html, 200


def _address(text: str) -> str:
    """Empty for anybody. A tag stays, since it may tell whose address it is."""
    if text.lower() in ("", "anyone"):
        return ""
    normal_user(text, site().settings.domain)
    return text


def _message() -> bytes:
    upload, pasted = request.files.get("file"), request.form.get("message", "").lstrip()
    if not (upload or pasted):
        raise InputError("Paste a message into the box, or choose a file.")
    if upload and pasted:
        raise InputError("You gave both a file and a text. Check one at a time.")
    data = upload.read() if upload else pasted.encode()
    # As a file, it is read just as `spamnb score` reads one, be it an mbox or compressed.
    with NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        found = read_file(MailFile(file.name), min(site().settings.max_size, LARGEST_MESSAGE))
        first, second = next(found, None), next(found, None)
    if first is None or isinstance(first, Skipped):
        raise InputError(f"That cannot be checked: {first.reason if first else 'empty'}.")
    if second:
        raise InputError("That holds several messages. Check one at a time.")
    return first.data if upload else _in_own_charsets(first.data)


def _in_own_charsets(message: bytes) -> bytes:
    """A browser sends pasted text as UTF-8, whatever charset each part of it names."""
    pieces, done = [], 0
    for part in sorted(shown_parts(message, read_head(message))[0], key=lambda part: part.start):
        if part.source is message and part.charset and part.start >= done:
            text = message[part.start : part.end].decode(errors="replace")
            pieces += [message[done : part.start], encode_text(text, part.charset)]
            done = part.end
    return b"".join([*pieces, message[done:]])
