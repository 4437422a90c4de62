"""What all listeners have in common once a message is whole."""

import asyncio
import json
import re
import signal
import socket
import sqlite3
import time
from contextlib import closing

import pytest

from rig.dns_server import DnsServer, Signer
from rig.relay import NOTE, Client
from rig.support import free_port, wait_for
from spamnb.filter import Judge
from spamnb.offload import INLINE_BYTES
from spamnb.reading import read
from spamnb.server.config import Config
from spamnb.server.process.refresher import REFRESH_SECONDS
from spamnb.settings import Settings
from tests.server.milter import client as milter
from tests.server.raw import replay, rest
from tests.server.trained import HAM, SPAM, values

OPENING = b"HELO a\r\nMAIL FROM:<>\r\nRCPT TO:<bo>\r\nDATA\r\n"
PROTOCOLS = ("smtp", "lmtp", "milter", "spamd")
BO = "bo@example.net"


class Site:
    """One daemon with all four listeners."""

    def __init__(self, relay, hop, *options):
        self.ports, self._hop = {protocol: free_port() for protocol in PROTOCOLS}, hop
        listen = [f"--listen={name}://127.0.0.1:{port}" for name, port in self.ports.items()]
        self.daemon = relay(*listen, *options, workers=2)

    def send(
        self, protocol, message, *to, user="", client="192.0.2.1", sender="sender@example.org"
    ):
        """The message as its recipients would get it."""
        port, to = self.ports[protocol], [f"<{each}>".encode() for each in to]
        if protocol == "spamd":
            head = b"PROCESS SPAMC/1.5\r\nUser: %b\r\n\r\n" % to[0].strip(b"<>")
            return self._ask(port, head + message).partition(b"\r\n\r\n")[2]
        if protocol == "milter":
            packets = [
                milter.offer(),
                milter.packet(b"C", b"mx\x004\x00\x19%b\0" % client.encode()),
                milter.packet(b"D", b"M{auth_authen}\0%b\0" % user.encode()),
                milter.packet(b"M", b"<%b>\0" % sender.encode()),
                *(milter.packet(b"R", each + b"\0") for each in to),
                milter.transaction(message).removeprefix(milter.MAIL),
            ]
            answer = milter.replies(self._ask(port, b"".join(packets)))
            head, _, body = message.partition(b"\r\n\r\n")
            fields = (field.split(b":", 1) for field in re.split(rb"\r\n(?![ \t])", head))
            edited = milter.edited(fields, answer)
            return b"".join(b"%b:%b\r\n" % field for field in edited) + b"\r\n" + body
        smtp = Client(port, b"LHLO" if protocol == "lmtp" else b"EHLO")
        lines = [f"XFORWARD ADDR={client}".encode(), f"MAIL FROM:<{sender}>".encode()]
        lines += [*(b"RCPT TO:" + each for each in to), b"DATA", message + b"."]
        assert set(smtp.codes(*lines)) == {250, 354}
        for _ in to[1:] if protocol == "lmtp" else ():
            assert smtp.reply().startswith(b"250")
        return self._hop.messages[-1]

    def _ask(self, port, data):
        connection = socket.create_connection(("127.0.0.1", port), 60)
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return rest(connection)


@pytest.fixture
def site(relay, hop, train):
    train()
    return lambda *options: Site(relay, hop, *options)


def flag(message):
    return values(message, "X-Spam-Flag")[0]


def sender_of(message):
    return values(message, "From")[0]


@pytest.mark.parametrize(
    ("command", "message", "expected"),
    [
        (f"rule block {sender_of(HAM)} --user {BO}", HAM, "YES"),
        (f"rule allow {sender_of(SPAM)} --user {BO}", SPAM, "NO"),
        (f"user set {BO} --spam-score 900 --unsure-score 3", SPAM, "NO"),
    ],
    ids=["block", "allow", "threshold"],
)
def test_a_change_goes_live_and_all_listeners_agree(site, spamnb, command, message, expected):
    site = site()
    before = site.send("smtp", message, BO)
    assert flag(before) != expected
    spamnb(*command.split())
    filtered = spamnb("filter", "--recipient", BO, stdin=message).stdout
    assert flag(filtered) == expected
    # Either worker may answer.
    wait_for(lambda: all(site.send(each, message, BO) == filtered for each in PROTOCOLS * 3))
    assert site.send("spamd", message, "cy@example.net") == before
    for protocol in ("smtp", "milter"):
        shared = site.send(protocol, message, "cy@example.net", BO)
        assert flag(shared) == "NO"
        assert b"-rule" not in shared


def test_outgoing_mail_is_not_flagged_and_teaches_who_the_correspondents_are(site):
    site, friend = site("--reject-score", 5), sender_of(SPAM)
    ham, spam = (each.replace(sender_of(each).encode(), BO.encode()) for each in (HAM, SPAM))
    assert flag(site.send("spamd", SPAM, BO)) == "YES"
    assert b"X-Spam" not in site.send("milter", spam, "victim@example.com", user=BO, sender=BO)
    assert b"X-Spam" not in site.send("milter", ham, friend, user=BO, sender=BO)
    wait_for(lambda: flag(site.send("spamd", SPAM, BO)) == "NO")
    assert flag(site.send("spamd", SPAM, "cy@example.net")) == "YES"
    from_victim = SPAM.replace(friend.encode(), b"victim@example.com")
    assert b"correspondent" not in site.send("spamd", from_victim, BO)


def test_the_last_good_rules_serve_while_they_cannot_be_read(site, spamnb, home):
    spamnb("rule", "block", sender_of(HAM))
    site, stored = site(), next(home.rglob("model.db.site"))
    good = stored.read_bytes()
    stored.write_bytes(b"damaged" * 1000)
    wait_for(lambda: site.daemon.health()[0] == 503 and not site.daemon.metric("site_data_up"))
    assert re.search("error: .*model.db.site", site.daemon.log)
    assert [flag(site.send(protocol, HAM, BO)) for protocol in PROTOCOLS] == ["YES"] * 4
    stored.write_bytes(good)
    wait_for(lambda: site.daemon.health()[0] == 200)


def test_what_waits_to_be_written_survives_a_reload_and_a_stop(site, spamnb):
    site, friend = site("--history-days", 1), sender_of(SPAM)
    site.send("smtp", HAM, BO)
    site.daemon.process.send_signal(signal.SIGHUP)
    site.daemon.wait_for_log("reloaded")
    site.send(
        "milter", HAM.replace(sender_of(HAM).encode(), BO.encode()), friend, user=BO, sender=BO
    )
    site.daemon.process.terminate()
    assert site.daemon.process.wait(30) == 0
    assert flag(spamnb("filter", "--recipient", BO, stdin=SPAM).stdout) == "NO"
    assert len(spamnb("history", "--json").stdout.splitlines()) == 2


def test_a_stop_waits_for_correspondents_that_are_being_saved(site, spamnb, home):
    spamnb("rule", "allow", "other.example")
    site, friend = site(), sender_of(SPAM)
    ham = HAM.replace(sender_of(HAM).encode(), BO.encode())
    with closing(sqlite3.connect(next(home.rglob("model.db.site")))) as writer:
        writer.execute("BEGIN IMMEDIATE")
        site.send("milter", ham, friend, user=BO, sender=BO)
        # By then the worker is waiting for its turn to write.
        time.sleep(REFRESH_SECONDS + 0.1)
        site.daemon.process.terminate()
        time.sleep(0.2)
    assert site.daemon.process.wait(30) == 0
    assert flag(spamnb("filter", "--recipient", BO, stdin=SPAM).stdout) == "NO"


def test_every_listener_records_its_verdicts(site, hop, spamnb):
    spamnb("rule", "block", sender_of(HAM), "--user", BO)
    site = site("--history-days", 1)
    hop.script[b"."] = b"250 2.0.0 Ok: queued as 4F2A1\r\n"
    for protocol in PROTOCOLS:
        site.send(protocol, HAM, "cy@example.net", BO)

    def entries():
        found = list(map(json.loads, spamnb("history", "--json").stdout.splitlines()))
        return len(found) == 5 and found

    names = ("via", "recipients", "verdict", "queue_id", "outcome")
    assert [[entry[name] or None for name in names] for entry in wait_for(entries)[::-1]] == [
        ["smtp", ["cy@example.net", BO], "ham", "4F2A1", "accepted"],
        ["lmtp", ["cy@example.net"], "ham", "4F2A1", "accepted"],
        ["lmtp", [BO], "spam", "4F2A1", "accepted"],
        ["milter", ["cy@example.net", BO], "ham", "QUEUE1", "accepted"],
        ["spamd", ["cy@example.net"], "ham", None, "accepted"],
    ]


def test_a_broken_history_costs_entries_and_no_mail(site, home):
    site = site("--history-days", 1)
    site.send("smtp", HAM, BO)
    history = wait_for(lambda: next(home.rglob("model.db.history"), None))
    history.unlink()
    history.mkdir()
    for protocol in PROTOCOLS:
        assert flag(site.send(protocol, SPAM, BO)) == "YES"
    wait_for(lambda: site.daemon.metric("history_entries_dropped_total") >= len(PROTOCOLS))
    assert "dropped from the history" in site.daemon.health()[1]["warnings"][0]
    site.daemon.wait_for_log("warning: entries dropped from the history")


def test_verify_writes_its_results_and_removes_forged_ones(site, hop):
    signer, hop.extensions = Signer(), []
    texts = {
        "example.org": "v=spf1 ip4:192.0.2.1 -all",
        "_dmarc.example.org": "v=DMARC1; p=reject",
        "mail._domainkey.example.org": signer.record,
    }
    forged = b"Authentication-Results: spamnb.firm.example;\r\n\tdmarc=pass\r\n"
    kept = b"Authentication-Results: mx.other.example; none\r\n"
    with DnsServer(texts) as dns:
        site = site("--verify", "--resolver", f"127.0.0.1:{dns.port}", "--domain", "firm.example")
        for protocol in ("smtp", "lmtp", "milter"):
            good = site.send(protocol, signer.sign(HAM, "example.org"), BO)
            assert re.findall(rb"(?:spf|dkim|dmarc)=(\w+)", good) == [b"pass"] * 3
            bad = site.send(protocol, forged + kept + HAM, BO, client="8.8.8.8")
            assert re.findall(rb"(?:spf|dkim|dmarc)=(\w+)", bad) == [b"fail", b"none", b"fail"]
            assert bad.startswith(b"Authentication-Results: spamnb.firm.example;")
            assert bad.endswith(kept + HAM)
    assert not any(command.startswith(b"XFORWARD") for command in hop.commands)


@pytest.mark.parametrize(
    ("owner", "name", "padding"),
    [(read, "read_head", 0), (read, "read_head", INLINE_BYTES), (Judge, "_decide", 0)],
)
def test_a_bug_is_traced_in_the_log_and_the_mail_goes_on(
    hop, capfd, monkeypatch, owner, name, padding
):
    def broken_step(*_):
        raise KeyError("See you at ten")

    config = Config.load(Settings(forward=hop.address))
    monkeypatch.setattr(owner, name, broken_step)
    message = NOTE + b"x" * padding + b"\r\n"
    asyncio.run(replay("smtp", config, [OPENING, message, b".\r\n"]))
    assert b"X-Spam-Verdict: unscored" in hop.messages[0]
    assert b"broken_step" not in hop.messages[0]
    trace, line = capfd.readouterr().err.splitlines()
    assert "error: cannot score <1@a>: internal error (KeyError)" in trace
    assert trace.endswith(" in broken_step")
    assert line.endswith(' reason="internal error (KeyError)"')
    assert "See you" not in trace + line
