import asyncio
import ssl
import subprocess

import pytest
import trustme

from rig.relay import NOTE, Client
from rig.support import need_program
from spamnb.server.config import Config
from spamnb.server.nexthop.client import hello_name
from spamnb.server.nexthop.forwarder import probe
from spamnb.settings import Settings

MAIL, RCPT = b"MAIL FROM:<ann@example.org>", b"RCPT TO:<bo@example.net>"


@pytest.mark.parametrize("stage", [b"", b"RCPT"])
def test_a_silent_next_hop_is_given_up_on(relay, hop, stage):
    hop.script[stage] = b""
    daemon = relay("--forward-timeout", 1)
    assert Client(daemon.port, b"HELO").codes(MAIL, RCPT)[-1] == 451


@pytest.mark.parametrize(
    ("name", "trusted", "complaint"),
    [
        ("127.0.0.1", True, None),
        ("other.example", True, "mismatch"),
        ("127.0.0.1", False, "certificate verify failed"),
        (None, True, "does not offer STARTTLS"),
    ],
)
def test_forward_tls_verifies_the_next_hop(serve, make_hop, tmp_path, name, trusted, complaint):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name or "unused").configure_cert(context)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca")
    hop = make_hop(tls=context if name else None)
    daemon = serve("--forward", hop.address, "--forward-tls", "--forward-ca", tmp_path / "ca")
    client = Client(daemon.port)
    if complaint:
        assert client.codes(MAIL) == [451]
        assert MAIL not in hop.commands
        assert complaint in daemon.log
    else:
        message = NOTE + b"line\r\n" * 300_000
        assert client.send(message).startswith(b"250")
        assert hop.commands[1] == b"STARTTLS"
        assert hop.messages[0].endswith(message)


def pipeline(client, *names):
    """The codes for RCPT commands that are sent in one write."""
    client.socket.sendall(b"".join(b"RCPT TO:<%b@example.net>\r\n" % name for name in names))
    return [int(client.reply()[:3]) for _ in names]


def test_pipelined_recipients_go_on_together_and_each_gets_its_own_reply(relay, hop):
    hop.extensions.append(b"PIPELINING")
    # It says nothing until it has all three.
    hop.script = {b"RCPT TO:<c": b"250 a\r\n550 b\r\n250 c\r\n", b"RCPT": b""}
    client = Client(relay().port)
    assert client.codes(MAIL) == [250]
    assert pipeline(client, b"a", b"b", b"c") == [250, 550, 250]
    assert client.codes(b"DATA", NOTE + b".") == [354, 250]


def test_no_recipient_that_is_refused_here_is_sent_ahead(relay, hop, serve, make_hop):
    lmtp = make_hop(lmtp=True)
    limited, before_lmtp = relay("--max-recipients", 3), serve("--forward", lmtp.address)
    for daemon, next_hop, names, codes in (
        (limited, hop, (b"a", b"b", b"c", b"d"), [250, 250, 250, 452]),
        (limited, hop, (b"a", b"b\rRSET", b"c"), [250, 501, 250]),
        (limited, hop, (b"a\rRSET", b"b", b"c"), [501, 250, 250]),
        (before_lmtp, lmtp, (b"a", b"b"), [250, 452]),
    ):
        next_hop.extensions, next_hop.commands = [b"PIPELINING"], []
        client = Client(daemon.port)
        assert client.codes(MAIL) == [250]
        assert pipeline(client, *names) == codes
        assert client.codes(b"DATA", NOTE + b".") == [354, 250]
        assert sum(each.startswith(b"RCPT") for each in next_hop.commands) == codes.count(250)


@pytest.mark.parametrize("fault", [b"", None, b"354 go\r\n"])
def test_a_failure_among_pipelined_recipients_defers_the_message(relay, hop, fault):
    hop.extensions.append(b"PIPELINING")
    hop.script = {b"RCPT TO:<b": fault, b"RCPT TO:<c": b""}
    client = Client(relay("--forward-timeout", 1).port)
    assert client.codes(MAIL) == [250]
    assert pipeline(client, b"a", b"b", b"c") == [250, 451, 451]
    assert client.codes(b"DATA") == [451]
    assert client.send(NOTE, b"d").startswith(b"250")


def test_a_way_round_to_itself_is_seen(relay, hop):
    daemon = relay()
    hop.script[b""] = Client(daemon.port, hello=None).greeting + b"\r\n"
    assert Client(daemon.port).codes(MAIL) == [451]
    assert "leads back to this very relay" in daemon.log


@pytest.mark.parametrize("answer", [b"250 saved\r\nnoise\r\n", b"250\rsaved\r\r\n"])
def test_an_untidy_250_is_not_turned_into_a_second_delivery(relay, hop, answer):
    hop.script[b"."] = answer
    client = Client(relay().port)
    assert [client.send(), client.send()] == [b"250 saved"] * 2


@pytest.mark.parametrize(
    ("hostname", "address", "name"),
    [
        (b"mx.example.org", ("127.0.0.1", 1), b"mx.example.org"),
        (b"mx", ("192.0.2.7", 1), b"[192.0.2.7]"),
        (b"mx", ("fe80::1%eth0", 1, 0, 2), b"[IPv6:fe80::1]"),
        (b"mx", "", b"mx"),
    ],
)
def test_hello_gives_a_full_name_or_an_address(hostname, address, name):
    assert hello_name(hostname, address) == name


def outlast_the_limit(port, hop):
    """Wait for as long as the relay does for a next hop that never answers."""
    hop.script[b"MAIL FROM:<silent>"] = b""
    assert Client(port, b"HELO").codes(b"MAIL FROM:<silent>") == [451]


def test_a_message_has_a_longer_time_limit_than_a_command(relay, hop):
    port = relay("--forward-timeout", 1).port
    client = Client(port)
    hop.script[b"."] = lambda: outlast_the_limit(port, hop) or b"250 ok\r\n"
    assert client.send().startswith(b"250")
    hop.script[b"MAIL"], hop.script[b"RCPT"] = b"250 ok\r\n", b""
    assert client.codes(b"MAIL FROM:<>", b"RCPT TO:<bo@example.net>") == [250, 451]


def test_the_next_hop_is_not_timed_while_the_client_is_silent(relay, hop):
    port = relay("--forward-timeout", 1).port
    client = Client(port)
    assert client.codes(b"MAIL FROM:<>") == [250]
    outlast_the_limit(port, hop)
    assert client.codes(b"RCPT TO:<bo@example.net>") == [250]
    hop.script[b"RCPT"] = b""
    assert client.codes(b"RCPT TO:<cy@example.net>") == [451]


@pytest.mark.parametrize("usage", ["", "-addext keyUsage=critical,keyCertSign,cRLSign"])
def test_an_authority_without_key_usage_is_named_as_the_cause(make_hop, tmp_path, usage):
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for line in (
        f"{new} -subj /CN=ca -keyout ca.key -out ca.pem {usage}",
        f"{new} -subj /CN=hop -keyout hop.key -out hop.pem -CA ca.pem -CAkey ca.key {leaf}",
    ):
        command = [need_program("openssl"), *line.split()]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "hop.pem", tmp_path / "hop.key")
    forward, authority = make_hop(tls=context).address, str(tmp_path / "ca.pem")
    config = Config.load(Settings(forward=forward, forward_tls=True, forward_ca=authority))
    config.forward_tls.verify_flags |= ssl.VERIFY_X509_STRICT  # As from Python 3.13.
    problem = asyncio.run(probe(config))
    if usage:
        assert problem is None
    else:
        assert "does not include key usage" in problem
        assert "keyUsage=critical,keyCertSign" in problem
