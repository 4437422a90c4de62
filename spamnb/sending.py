"""Sends spamnb's own mail through the site's mail server. Without `mail_server` it reaches nothing.

The mail bears the mark of `policy/own_mail.py`. Sending blocks. It raises TemporaryError if the
server cannot take the mail now, and InputError if it never will.
"""

import secrets
import smtplib
import time
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from spamnb.errors import InputError, SpamnbError, TemporaryError
from spamnb.mail.fields import read_head
from spamnb.policy.own_mail import MARK_KEY, mark_for
from spamnb.printable import printable
from spamnb.settings import Settings
from spamnb.store.handle import Store

SECONDS_TO_WAIT = 30
# Running workers take up new site data twice a second.
SECONDS_FOR_A_NEW_KEY = 2
KEY_BYTES = 32

# No server on the way then has a reason to encode it anew, which would break the mark.
_SEVEN_BIT = SMTP.clone(cte_type="7bit")


def postmaster(settings: Settings) -> str:
    return f"postmaster@{settings.domain[0]}" if settings.domain else "postmaster"


def compose(
    to: str, subject: str, text: str, settings: Settings, html: str | None = None
) -> EmailMessage:
    """A message for `send`. It does no I/O."""
    message = EmailMessage(_SEVEN_BIT)
    message["From"] = f"spamnb <{postmaster(settings)}>"
    message["To"] = printable(to)
    message["Subject"] = printable(subject)
    message["Date"] = formatdate(localtime=True)
    message["Auto-Submitted"] = "auto-generated"  # RFC 3834 5
    message.set_content(text, cte="quoted-printable")
    if html:
        message.add_alternative(html, "html", cte="quoted-printable")
    return message


def send(message: EmailMessage, to: str, settings: Settings) -> None:
    if not settings.mail_server:
        raise InputError('spamnb has no way to send mail: set mail_server, such as "127.0.0.1:25"')
    if not to.isprintable():
        raise InputError(f"{to!r} is no address")
    data, (host, _, port) = _marked(message, settings), settings.mail_server.rpartition(":")
    # Without a name to greet with, smtplib would ask DNS for one.
    name = settings.domain[0] if settings.domain else "localhost"
    try:
        with closing(smtplib.SMTP(host.strip("[]"), int(port), name, SECONDS_TO_WAIT)) as server:
            # The empty sender gets no bounces and no absence notes (RFC 3834 3.3).
            server.sendmail("", [to], data, [] if to.isascii() else ["SMTPUTF8"])
            with suppress(OSError):
                server.quit()
    except OSError as error:
        raise _failure(error, to, settings.mail_server) from None


def tell_postmaster(subject: str, text: str, settings: Settings) -> None:
    to = postmaster(settings)
    message = compose(to, subject, text, settings)
    try:
        send(message, to, settings)
    except InputError:
        # A virtual domain may lack the address, but every server takes this (RFC 5321 4.5.1).
        send(message, "postmaster", settings)


def _marked(message: EmailMessage, settings: Settings) -> bytes:
    del message["Message-ID"]
    data = message.as_bytes(policy=_SEVEN_BIT)
    mark = mark_for(data, read_head(data), secrets.token_hex(8), _key(settings))
    return b"Message-ID: %b\r\n%b" % (mark.encode(), data)


def _key(settings: Settings) -> bytes:
    store, new = Store(settings.model_location).site_data, secrets.token_bytes(KEY_BYTES)
    if key := store.read([MARK_KEY]).get(MARK_KEY):
        return key
    store.change([MARK_KEY], lambda old: {MARK_KEY: old.get(MARK_KEY, new)})
    time.sleep(SECONDS_FOR_A_NEW_KEY)
    return store.read([MARK_KEY]).get(MARK_KEY, new)


def _failure(error: OSError, to: str, server: str) -> SpamnbError:
    code, why = 0, error.strerror or str(error)
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        code, reply = error.recipients[to]
        why = f"{code} {reply.decode(errors='replace')}"
    elif isinstance(error, smtplib.SMTPResponseException):
        code, said = error.smtp_code, error.smtp_error
        why = f"{code} {said if isinstance(said, str) else said.decode(errors='replace')}"
    kind = InputError if code >= 500 else TemporaryError
    return kind(f"the mail server at {server} did not take the mail to {to}: {printable(why)}")
