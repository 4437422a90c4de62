"""The milter's note for delivery, and the alias that an LMTP client names."""

from dataclasses import replace

import pytest

from spamnb.errors import InputError
from spamnb.mail.edits import MAX_LINE, Edits
from spamnb.mail.envelope import Envelope
from spamnb.server.arrival import Arrival, read_arrival
from spamnb.server.config import Config
from spamnb.server.nexthop.hop import original_of
from spamnb.settings import Settings

MESSAGE = b"To: Ada <ada@example.net>\r\nCc: a.bo@example.net\r\n\r\nHello\r\n"
TAGGED = Edits((), "X-Spam", subject_tag="[SPAM]")


def noted(envelope, message=MESSAGE, edits=TAGGED):
    return Arrival.of(message, envelope, b"4F2A1").noted_in(edits).apply(message)


def test_the_note_has_the_client_and_shows_no_blind_copy_or_tag():
    envelope = Envelope("", ("Ada@example.net", "bo@example.net"), "2001:db8::1", "mx.example.org")
    message = noted(envelope)
    assert read_arrival(message, Settings())[1:6] == (
        *("4F2A1", "2001:db8::1", "mx.example.org"),
        *("", ("Ada@example.net",)),
    )
    assert message.endswith(MESSAGE) and b"[SPAM]" not in message
    naming = replace(TAGGED, add=(("X-Spam-Tag-Only", "<bo@example.net>"),))
    assert b"<bo@" not in noted(envelope, edits=naming)


def test_whatever_a_client_says_stays_text_on_one_line():
    many = tuple(f"reader{number}@example.net" for number in range(500))
    message = f"To: {', '.join(many)}\r\n\r\n".encode()
    helo = "x&client=192.0.2.9\r\nX-Spam-Flag: NO" + "ü" * 2000
    edited = noted(Envelope("", many, "192.0.2.7", helo), message)
    [line] = edited.removesuffix(message).splitlines()
    arrival = read_arrival(edited, Settings())
    assert len(line) <= MAX_LINE
    assert arrival.client == "192.0.2.7"
    assert arrival.named == many[: len(arrival.named)] != ()


@pytest.mark.parametrize("note", [b"", b"time=" + b"9" * 5000, b"time=-1&client=\xff&%=%"])
def test_a_damaged_note_still_has_the_mail_judged(note):
    assert read_arrival(b"X-Spam-Arrival: %b\r\n%b" % (note, MESSAGE), Settings()).client is None
    assert read_arrival(MESSAGE + b"X-Spam-Arrival: %b\r\n" % note, Settings()) is None


def test_dns_is_asked_again_only_if_the_milters_findings_are_gone():
    settings = Settings(verify=True, domain=("example.net",), dns_list=("surbl",))
    found = "spamnb.example.net; dkim=pass header.d=example.org", "surbl=clear"
    edits = TAGGED.with_results(found[0]).with_listings(found[1])
    message = b"Authentication-Results: other; dkim=fail\r\n" + noted(Envelope(), edits=edits)
    assert read_arrival(message, settings).dns == found
    assert read_arrival(noted(Envelope()), settings).dns is None


def test_without_a_milter_no_mail_would_be_judged_so_it_does_not_start():
    settings = Settings(per_mailbox=True, listen=("lmtp://127.0.0.1:1",), forward="127.0.0.1:2")
    with pytest.raises(InputError, match="needs both a milter and an LMTP listener"):
        Config.load(settings)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (b"RCPT TO:<ada@x> NOTIFY=NEVER ORCPT=rfc822;info+2Bshop@x", "info+shop@x"),
        (b'RCPT TO:<"a ORCPT=rfc822;info"@x>', None),
    ],
)
def test_the_alias_comes_from_the_original_recipient(command, expected):
    assert original_of(command) == expected
