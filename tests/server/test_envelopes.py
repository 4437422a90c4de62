"""Every listener tells the judge all that the mail server told it."""

import asyncio

import pytest

from rig.relay import NOTE
from spamnb.filter import Judge
from spamnb.mail.envelope import Envelope
from spamnb.server.config import Config
from spamnb.settings import Settings
from tests.server.milter.client import MAIL, offer, packet, transaction
from tests.server.raw import replay

TO = ("bo@example.net", '"c y"@example.net')
SMTP = (
    b"XFORWARD NAME=[UNAVAILABLE] ADDR=IPv6:2001:DB8::1\r\nXFORWARD HELO=mx+2Bone\r\n"
    b"MAIL FROM:<sender@example.org> SIZE=9\r\nRCPT TO:<bo@example.net>\r\nRCPT TO:<no>\r\n"
    b'RCPT TO:<"c y"@example.net> NOTIFY=NEVER\r\nDATA\r\n%b.\r\n'
    b"MAIL FROM:<>\r\nRCPT TO:<di>\r\nDATA\r\n.\r\n" % NOTE
)
FORWARDED = Envelope("sender@example.org", TO, "2001:db8::1", "mx+one")
MILTER = [
    offer(),
    packet(b"C", b"mx\x006\x00\x19IPv6:2001:DB8::1\0"),
    packet(b"H", b"mx+one\0"),
    packet(b"D", b"M{auth_authen}\0ann\0"),
    MAIL,
    *(packet(b"R", b"<%b>\0" % each.encode()) for each in TO),
    transaction(NOTE).removeprefix(MAIL),
    packet(b"K"),
    packet(b"C", b"localhost\0U"),
    transaction(NOTE),
]


def envelopes_judged(monkeypatch):
    seen, judge = [], Judge.judge_copies
    monkeypatch.setattr(
        Judge, "judge_copies", lambda *given, **how: seen.append(given[2]) or judge(*given, **how)
    )
    return seen


@pytest.mark.parametrize(
    ("protocol", "packets", "envelopes"),
    [
        ("smtp", [b"EHLO a\r\n", SMTP], [FORWARDED, Envelope("", ("di",))]),
        ("lmtp", [b"LHLO a\r\n", SMTP], [FORWARDED, Envelope("", ("di",))]),
        (
            "milter",
            MILTER,
            [FORWARDED._replace(user="ann"), Envelope("sender@example.org", anonymous=True)],
        ),
        ("spamd", [b"CHECK SPAMC/1.5\r\nUser: Bo\r\n\r\n", NOTE], [Envelope(recipients=("Bo",))]),
    ],
)
def test_the_judge_gets_the_envelope(hop, monkeypatch, protocol, packets, envelopes):
    hop.script[b"RCPT TO:<no>"] = b"550 who\r\n"
    seen = envelopes_judged(monkeypatch)
    asyncio.run(replay(protocol, Config.load(Settings(forward=hop.address)), packets))
    assert seen == envelopes


@pytest.mark.parametrize(
    ("allow_from", "client", "helo"),
    [("8.0.0.0/8", "2001:db8::1", "mx+one"), ("0.0.0.0/0", "8.8.8.8", "a")],
)
def test_only_a_mail_server_of_the_site_is_believed(hop, monkeypatch, allow_from, client, helo):
    seen = envelopes_judged(monkeypatch)
    config = Config.load(Settings(forward=hop.address, allow_from=(allow_from,)))
    asyncio.run(replay("smtp", config, [b"EHLO a\r\n", SMTP], peer=("8.8.8.8", 1)))
    assert (seen[0].client, seen[0].helo) == (client, helo)
