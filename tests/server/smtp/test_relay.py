"""The next hop's side: what it is sent, and what clients are told when it fails."""

import json
import socket
import stat

import pytest

from rig.relay import NOTE, Client
from rig.support import wait_for

MAIL, RCPT = b"MAIL FROM:<ann@example.org>", b"RCPT TO:<bo@example.net>"


def test_lmtp_to_lmtp_over_unix_sockets_gives_each_recipient_its_reply(serve, make_hop, tmp_path):
    hop = make_hop(tmp_path / "out", lmtp=True)
    hop.script = {b"RCPT TO:<no": b"550 who\r\n", b".": b"452 full\r\n250 saved\r\n550 no\r\n"}
    listen = f"lmtp+unix://{tmp_path}/in"
    serve("--listen", listen, "--forward", hop.address, "--socket-mode", "606")
    assert stat.S_IMODE((tmp_path / "in").stat().st_mode) == 0o606
    client = Client(tmp_path / "in", b"LHLO")
    codes = client.codes(b"EHLO a", MAIL, RCPT, b"RCPT TO:<no>", RCPT, RCPT, b"DATA")
    assert codes == [500, 250, 250, 550, 250, 250, 354]
    replies = [client.say(NOTE + b"."), client.reply(), client.reply()]
    assert replies == [b"452 full", b"250 saved", b"550 no"]
    assert client.codes(b"QUIT") == [221]


def test_the_history_has_what_became_of_each_recipients_copy(serve, make_hop, spamnb, tmp_path):
    hop = make_hop(tmp_path / "out", lmtp=True)
    hop.script = {b".": b"452 full\r\n250 saved\r\n550 no\r\n"}
    serve("--listen", f"lmtp+unix://{tmp_path}/in", "--forward", hop.address, "--history-days", 1)
    Client(tmp_path / "in", b"LHLO").send(NOTE, b"a", b"b", b"c")

    def fates():
        entries = list(map(json.loads, spamnb("history", "--json").stdout.splitlines()))
        names = "recipients", "outcome", "refused_by", "reply"
        return len(entries) == 3 and sorted([each[name] for name in names] for each in entries)

    assert wait_for(fates) == [
        [["a@example.net"], "deferred", None, "452 full"],
        [["b@example.net"], "accepted", None, None],
        [["c@example.net"], "refused", "next hop", "550 no"],
    ]


def test_replies_given_before_an_lmtp_server_fails_still_hold(serve, make_hop):
    hop = make_hop(lmtp=True)
    hop.script[b"."] = b"250 saved\r\n"
    daemon = serve("--forward", hop.address, "--data-timeout", 2, scheme="lmtp://")
    client = Client(daemon.port, b"LHLO")
    assert [client.send(NOTE, b"a", b"b")[:3], client.reply()[:3]] == [b"250", b"451"]


def test_lmtp_before_smtp_repeats_the_one_reply(relay, hop):
    client = Client(relay("--max-size", 1000, scheme="lmtp://").port, b"LHLO")
    assert [client.send(NOTE, b"a", b"b"), client.reply()] == [b"250 2.0.0 queued"] * 2
    assert [client.send(NOTE * 20, b"a", b"b")[:3], client.reply()[:3]] == [b"552"] * 2
    assert len(hop.messages) == 1


def test_smtp_before_lmtp_takes_one_recipient_at_a_time(serve, make_hop):
    hop = make_hop(lmtp=True)
    hop.script[b"RCPT TO:<no"] = b"550 who\r\n"
    client = Client(serve("--forward", hop.address).port)
    assert client.codes(MAIL, b"RCPT TO:<no>", RCPT) == [250, 550, 250]
    assert client.say(b"RCPT TO:<cy>").startswith(b"452 4.5.3")
    assert client.codes(b"DATA", NOTE + b".") == [354, 250]
    assert client.send(NOTE, b"cy").startswith(b"250")


def test_a_plain_next_hop_gets_no_extension_it_lacks(relay, hop):
    hop.script[b"EHLO"] = b"500 what\r\n"
    client = Client(relay("--max-size", 1000).port)
    assert client.offer.splitlines()[1:] == [b"250-PIPELINING", b"250 SIZE 1000"]
    assert client.codes(MAIL + b" SIZE=1001", MAIL + b" SIZE=1000") == [552, 250]
    assert hop.commands[-1] == MAIL


def test_an_offer_that_no_longer_holds_is_not_acted_on(relay, hop):
    hop.script[b""] = None
    client = Client(relay().port)
    assert b"SMTPUTF8" in client.offer
    assert client.codes(MAIL, RCPT, b"DATA") == [451, 451, 451]
    hop.script, hop.extensions = {}, []
    assert client.codes(MAIL) == [421]


FAULTS = {"hang-up": None, "noise": b"hello?\r\n", "out of step": b"250 a\r\n250 b\r\n"}


@pytest.mark.parametrize("stage", [b"EHLO", b"MAIL", b"RCPT", b"DATA"])
def test_a_broken_next_hop_never_causes_a_bounce_or_a_false_250(relay, hop, stage):
    daemon = relay()
    for fault in FAULTS.values():
        hop.script = {stage: fault}
        client = Client(daemon.port)
        for line in (MAIL, RCPT, b"DATA", NOTE + b"."):
            if (reply := client.say(line))[:1] not in b"23":
                break
        assert reply.startswith(b"451")
        assert not hop.messages
    hop.script = {}
    assert client.codes(b"RSET") == [250]
    assert client.send().startswith(b"250")
    assert daemon.metric("next_hop_failures_total") >= len(FAULTS)


def test_refusals_are_passed_on_whole(relay, hop):
    client = Client(relay().port)
    hop.script = {b"DATA": b"554-not\r\n554 today\r\n"}
    assert client.send() == b"554-not\r\n554 today"
    hop.script = {b"RCPT": b"421 going\r\n"}
    assert client.codes(MAIL, RCPT) == [250, 421]
    assert client.reply() == b""


def test_a_client_that_shuts_its_half_still_gets_its_replies(relay, hop):
    client = Client(relay().port)
    client.socket.sendall(b"\r\n".join([MAIL, RCPT, b"DATA", NOTE + b".", b"QUIT", b""]))
    client.socket.shutdown(socket.SHUT_WR)
    assert [client.reply()[:3] for _ in range(5)] == [b"250", b"250", b"354", b"250", b"221"]


def test_idle_clients_hold_no_connection_to_the_next_hop(relay, hop):
    client = Client(relay().port)
    assert client.send().startswith(b"250")
    wait_for(lambda: not hop.connections or b"QUIT" in hop.commands)
    assert client.send().startswith(b"250")


def test_a_kept_connection_that_the_next_hop_ends_is_replaced(relay, hop):
    client = Client(relay().port, b"HELO")
    assert client.send().startswith(b"250")
    answers = iter([b"421 too many messages\r\n", b"250 ok\r\n"])
    hop.script[b"MAIL"] = lambda: next(answers)
    assert client.send().startswith(b"250")


def test_a_refused_sender_holds_no_connection(relay, hop):
    hop.script[b"MAIL FROM:<no>"] = b"550 no\r\n"
    client = Client(relay().port)
    assert client.codes(b"MAIL FROM:<no>", RCPT) == [550, 503]
    wait_for(lambda: b"QUIT" in hop.commands)
    assert client.send().startswith(b"250")


def test_a_slow_rset_is_no_failure_of_the_next_hop(relay, hop):
    hop.script[b"RSET"] = lambda: wait_for(lambda: b"QUIT" in hop.commands) and b"250 reset\r\n"
    daemon = relay()
    slow, idle = Client(daemon.port), Client(daemon.port)
    # The slow answer comes when a connection that fell idle later has been closed.
    assert idle.send().startswith(b"250")
    assert slow.say(b"RSET") == b"250 reset"
    assert daemon.metric("next_hop_failures_total") == 0
