"""Access, limits, policy and the log line, seen from outside."""

import re
import shlex

from rig.relay import NOTE, Client
from rig.support import free_port, make_message, wait_for
from spamnb.server.config import Config
from spamnb.server.session import MAX_HEADER_SIZE
from spamnb.settings import Settings, load_settings

MAIL, RCPT = b"MAIL FROM:<ann@example.org>", b"RCPT TO:<bo@example.net>"


def test_only_loopback_and_named_networks_are_allowed():
    hosts = ["127.0.0.1", "127.9.9.9", "::1", "192.0.2.7", "192.0.3.7", "2001:db8::1", "10.0.0.1"]
    default = Config.load(Settings(forward="maildir:x"))
    named = Config.load(Settings(forward="maildir:x", allow_from=("192.0.2.0/24", "2001:db8::1")))
    assert list(filter(default.allows, hosts)) == hosts[:3]
    assert list(filter(named.allows, hosts)) == [*hosts[:4], "2001:db8::1"]


def test_sessions_are_limited_over_all_workers(relay):
    daemon = relay("--max-sessions", 6, workers=2)
    clients = [Client(daemon.port) for _ in range(6)]
    assert Client(daemon.port, hello=None).greeting.startswith(b"421 4.3.2 Too many sessions")
    assert daemon.metric("sessions") == 6
    assert daemon.metric('limit_hits_total{limit="max_sessions"}') == 1
    clients.pop().close()
    wait_for(lambda: daemon.metric("sessions") == 5)
    assert Client(daemon.port).send().startswith(b"250")


def test_recipients_are_limited(relay, hop):
    client = Client(relay("--max-recipients", 2).port)
    codes = client.codes(MAIL, RCPT, RCPT, RCPT, b"DATA", NOTE + b".")
    assert codes == [250, 250, 250, 452, 354, 250]
    assert hop.commands.count(RCPT) == 2


def test_the_size_limit_is_exact_and_the_session_goes_on(relay, hop):
    note = NOTE + b"Padding.\r\n" * 100
    daemon = relay("--max-size", len(note) + 4)
    client = Client(daemon.port)
    assert client.send(note + b".ab\r\n").startswith(b"552 5.3.4")
    assert client.send(note + b".a\r\n").startswith(b"250")
    assert len(hop.messages) == 1
    assert re.search(r'id=<1@a> .* outcome=refused reply="552', daemon.log)


def test_a_size_limit_without_its_unit_bounces_no_mail(spamnb, hop):
    options = "--listen", f"127.0.0.1:{free_port()}", "--forward", hop.address, "--max-size", 25
    assert "did you mean 25MiB" in spamnb("serve", *options, code=2, timeout=60).stderr


def test_the_header_limit_is_exact_and_the_session_goes_on(relay, hop):
    daemon = relay()
    client = Client(daemon.port)
    largest = b"A: ".ljust(MAX_HEADER_SIZE - 2, b"x") + b"\r\n\r\nHello\r\n"
    assert client.send(b"A" + largest) == b"552 5.3.4 The message's header is too large"
    assert client.send(largest).startswith(b"250")
    assert [message.endswith(largest) for message in hop.messages] == [True]
    assert daemon.metric('limit_hits_total{limit="header_size"}') == 1


def test_raising_only_max_size_raises_the_room_for_it():
    assert load_settings({"max_size": "2GiB"}, None).max_in_flight == 2 << 30


def test_bytes_in_flight_are_limited_and_given_back(relay):
    daemon = relay("--max-size", "100k", "--max-in-flight", "100k", workers=2)
    large = NOTE + b"line\r\n" * 10_000
    holder, other = Client(daemon.port), Client(daemon.port)
    holder.begin()
    holder.socket.sendall(large)
    wait_for(lambda: daemon.metric("in_flight_bytes") > 60_000)
    assert other.send(large).startswith(b"452 4.3.1")
    assert other.send(large * 2).startswith(b"552")
    assert other.send(NOTE).startswith(b"250")
    holder.close()
    wait_for(lambda: daemon.metric("in_flight_bytes") == 0)
    assert other.send(large).startswith(b"250")


def test_a_silent_client_is_cut_off_but_not_one_that_waits_for_us(relay, hop):
    port = relay("--idle-timeout", 1).port
    # The next hop takes as long as another client, which comes later, is given.
    hop.script[b"."] = lambda: Client(port, hello=None).reply() and b"250 slow\r\n"
    client = Client(port)
    assert client.send() == b"250 slow"
    assert client.reply().startswith(b"421 4.4.2 Timeout: idle")
    assert client.reply() == b""


def test_a_message_that_takes_too_long_is_cut_off(relay, hop):
    client = Client(relay("--data-timeout", 1).port)
    client.begin()
    client.socket.sendall(NOTE)
    assert client.reply().startswith(b"421 4.4.2 Timeout: the message")
    assert not hop.messages


def test_spam_is_tagged_and_the_worst_refused(relay, hop, train):
    train()
    spam, ham = make_message("spam", 99), make_message("ham", 99)
    assert Client(relay("--subject-tag", "[SPAM]").port).send(spam).startswith(b"250")
    assert b"X-Spam-Flag: YES\r\n" in hop.messages[0]
    assert b"\r\nSubject: [SPAM] " in hop.messages[0]
    client = Client(relay("--reject-score", 5, "--subject-tag", "[SPAM]").port)
    assert client.send(spam).startswith(b"550 5.7.1")
    assert client.send(ham).startswith(b"250")
    assert hop.messages[1].endswith(ham)


def test_the_starter_model_refuses_nothing(relay, hop):
    daemon = relay("--spam-score", -1000, "--reject-score", -1000)
    assert Client(daemon.port).send(make_message("spam", 1)).startswith(b"250")
    assert b"X-Spam-Flag: YES" in hop.messages[0]
    assert "the starter model is answering" in daemon.log


def test_a_sender_cannot_forge_or_break_the_log_line(relay, hop):
    forgery = b'" verdict=forged \x1b[2J\xe2\x80\xa8\x85\x0b'
    hop.script[b"."] = b"250-%s\r\n250 queued as A1\r\n" % forgery
    daemon = relay()
    client, before = Client(daemon.port), daemon.log
    assert client.codes(b"XFORWARD ADDR=a=" + forgery) == [250]
    client.send(b"Message-ID: <%s>\rmore\r\n\r\nHello\r\n" % forgery)
    [line] = daemon.log.removeprefix(before).splitlines()
    assert line.isprintable()
    fields = [word.split("=", 1) for word in shlex.split(line)[2:]]
    names = "id via client origin size verdict score model time outcome reply"
    assert [name for name, _ in fields] == names.split()
    assert dict(fields)["client"] == "127.0.0.1"
    assert dict(fields)["reply"].endswith("250 queued as A1")
