"""The listeners' side of the dialogue."""

import asyncio
import re
import ssl
import subprocess
import sys
from itertools import pairwise

import pytest
import trustme
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from rig.relay import NOTE, OUR_HEADERS, Client
from rig.support import SHARED, SPAMNB
from spamnb.server.config import Config
from spamnb.settings import Settings
from tests.server.raw import replay

MAIL, RCPT = b"MAIL FROM:<ann@example.org>", b"RCPT TO:<bo@example.net>"
ENVELOPE = MAIL + b"\r\n" + RCPT + b"\r\nDATA\r\n"
STAGES = [b"", MAIL + b"\r\n", MAIL + b"\r\n" + RCPT + b"\r\n", ENVELOPE, ENVELOPE + NOTE]
LINES = [MAIL, RCPT, b"DATA", b".", b"..", b"RSET", b"NOOP", b"XFORWARD ADDR=::1", b"QUIT"]
LINES += [b"HELO a", b"LHLO a", b"STARTTLS", b"VRFY (", b"MAIL", b"RCPT TO:", b"x" * 40_000]
DIALOGUES = st.builds(
    lambda stage, pieces: stage + b"".join(pieces),
    st.sampled_from(STAGES),
    st.lists(
        st.sampled_from([line + b"\r\n" for line in LINES] + [ENVELOPE, NOTE + b".\r\n"] * 4)
        | st.sampled_from([*LINES, b"\r", b"\n", b" "])
        | st.binary(max_size=6),
        max_size=12,
    ),
)


@pytest.mark.parametrize(("protocol", "hello"), [("smtp", b"EHLO"), ("lmtp", b"LHLO")])
def test_any_cutting_of_any_dialogue_gives_the_same_replies(hop, capfd, protocol, hello):
    config = Config.load(Settings(forward=hop.address, max_size=50_000, max_recipients=4))
    hop.extensions.append(b"PIPELINING")

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @example(ENVELOPE + NOTE + b".\r\n", {40, 90})
    @example(STAGES[2] + b"%b \r\n%b\r\nRCPT TO: \r\n%b" % (RCPT, RCPT, STAGES[2] * 3), set())
    @given(DIALOGUES, st.sets(st.integers(1, 300)))
    def check(dialogue, cuts):
        dialogue = hello + b" a\r\n" + dialogue
        runs = []
        for places in ([], sorted(cuts), range(1, 400)):
            hop.messages.clear()
            packets = [dialogue[start:end] for start, end in pairwise([0, *places, None])]
            runs.append((asyncio.run(replay(protocol, config, packets)), hop.messages.copy()))
        assert runs[0] == runs[1] == runs[2]
        assert re.fullmatch(rb"([2-5]\d\d[ -][ -~]*\r\n)+", runs[0][0])

    check()
    log = capfd.readouterr().err
    assert "outcome=accepted" in log
    assert "error" not in log


@pytest.mark.parametrize(("allow_from", "greeting"), [((), b"554"), (("192.0.2.0/24",), b"220")])
def test_a_stranger_is_served_only_if_allowed(hop, allow_from, greeting):
    config = Config.load(Settings(forward=hop.address, allow_from=allow_from))
    dialogue = b"HELO a\r\n" + ENVELOPE + NOTE + b".\r\n"
    said = asyncio.run(replay("smtp", config, [dialogue], peer=("192.0.2.7", 1234)))
    assert said.startswith(greeting)
    assert len(hop.messages) == len(allow_from)


def test_an_empty_message_gets_headers_that_end_in_crlf(relay, hop):
    assert Client(relay().port).send(b"").startswith(b"250")
    assert re.fullmatch(rb"(X-Spam-[^\r\n]*\r\n){5,}", hop.messages[0])


def test_the_outside_check_passes():
    check = SHARED / "tools/relay_check.py"
    if not check.exists():
        pytest.skip(f"needs {check}")
    done = subprocess.run([sys.executable, check, SPAMNB], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_commands_out_of_order_are_refused_and_the_session_goes_on(relay, hop):
    client = Client(relay().port, hello=None)
    assert client.codes(MAIL, b"LHLO a", b"EHLO", b"HELO a") == [503, 500, 501, 250]
    assert client.codes(RCPT, b"DATA", b"MAIL", b"XFORWARD ADDR=::1") == [503, 503, 501, 502]
    assert client.codes(MAIL, MAIL, b"DATA", b"RCPT <bo>", b"RSET") == [250, 503, 503, 501, 250]
    assert client.codes(b"NOOP " + b"x" * 4091, b"NOOP " + b"x" * 4092) == [250, 500]
    assert client.codes(b"x" * 500_000, b"STARTTLS", b"VRFY bo") == [500, 502, 252]
    assert client.send().startswith(b"250")
    assert client.codes(b"QUIT") == [221]
    assert client.reply() == b""


def test_nothing_that_lends_trust_reaches_the_next_hop(relay, hop):
    hop.extensions += [b"AUTH PLAIN", b"XCLIENT ADDR", b"CHUNKING", b"BINARYMIME", b"ETRN"]
    client = Client(relay().port)
    offered = {line[4:].split()[0] for line in client.offer.splitlines()[1:]}
    assert offered == {b"PIPELINING", b"SIZE", b"8BITMIME", b"SMTPUTF8", b"DSN", b"XFORWARD"}
    hidden = MAIL + b"\rXCLIENT ADDR=::1"
    assert client.codes(b"AUTH PLAIN AGEAYg==", b"XCLIENT ADDR=::1", hidden) == [500, 500, 501]
    assert client.send().startswith(b"250")
    assert not [line for line in hop.commands if b"AUTH" in line or b"XCLIENT" in line]


def test_a_large_message_with_a_large_header_arrives_unchanged(relay, hop):
    header = b"X-Filler: %s\r\n" % (b"a" * 70) * 2000
    body = b".\r\n..\r\n" + b".line\r\n" * 300_000
    assert Client(relay().port).send(header + b"X-Spam: 1\r\n" + NOTE + body).startswith(b"250")
    assert OUR_HEADERS.subn(b"", hop.messages[0]) == (header + NOTE + body, 6)
    assert b"unscored" not in hop.messages[0]


@pytest.fixture
def tls_relay(relay, tmp_path):
    authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trust)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    return relay("--tls-cert", tmp_path / "pem", "--tls-key", tmp_path / "pem"), trust


def test_starttls_forgets_all_that_came_before(tls_relay, hop):
    daemon, trust = tls_relay
    client = Client(daemon.port)
    assert b"STARTTLS" in client.offer
    assert client.codes(MAIL, b"STARTTLS\r\nEHLO slipped.in") == [250, 220]
    client.start_tls(trust)
    assert client.codes(RCPT, MAIL) == [503, 503]
    assert b"STARTTLS" not in client.say(b"EHLO a")
    assert client.codes(b"STARTTLS") == [502]
    message = NOTE + b"line\r\n" * 200_000
    assert client.send(message).startswith(b"250")
    assert hop.messages[0].endswith(message)
    assert client.codes(b"QUIT") == [221]


def test_a_failed_handshake_ends_only_that_session(tls_relay):
    daemon, _ = tls_relay
    client = Client(daemon.port)
    assert client.codes(b"STARTTLS") == [220]
    client.socket.sendall(b"this is not TLS\r\n")
    daemon.wait_for_log("STARTTLS failed")
    assert Client(daemon.port).send().startswith(b"250")
    assert daemon.metric("sessions") <= 1
