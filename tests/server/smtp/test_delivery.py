"""LMTP recipients who differ about a message each get their own verdict, and exactly one copy."""

import re
import threading

import pytest

from rig.relay import OUR_HEADERS, Client
from tests.server.trained import HAM, SPAM, values

PEOPLE = (b"ann", b"bo", b"cy")


@pytest.fixture
def lmtp(serve, make_hop, spamnb, train):
    """A relay at which bo blocks the sender of HAM, and allows that of SPAM."""
    train()
    for verb, message in (("block", HAM), ("allow", SPAM)):
        spamnb("rule", verb, *values(message, "From"), "--user", "bo@example.net")

    def start(*options, lmtp=True):
        hop = make_hop(lmtp=lmtp)
        return serve("--forward", hop.address, *options, scheme="lmtp://"), hop

    return start


def send(client, message):
    return [
        int(reply[:3]) for reply in (client.send(message, *PEOPLE), client.reply(), client.reply())
    ]


def copies(hop):
    """The recipients and the flag of each copy that the next hop was sent."""
    transactions = re.findall(rb"MAIL ((?:(?!MAIL ).)*?)DATA", b" ".join(hop.commands))
    names = [re.findall(rb"RCPT TO:<(\w+)", each) for each in transactions]
    return [
        (to, *values(copy, "X-Spam-Flag")) for to, copy in zip(names, hop.messages, strict=True)
    ]


def in_turn(*replies):
    return iter(replies).__next__


@pytest.mark.parametrize("to_lmtp", [True, False])
def test_each_group_gets_its_copy_with_the_same_envelope(lmtp, to_lmtp):
    daemon, hop = lmtp(lmtp=to_lmtp)
    client = Client(daemon.port, b"LHLO")
    assert client.codes(b"XFORWARD ADDR=192.0.2.7") == [250]
    assert send(client, HAM) == [250] * 3
    assert copies(hop) == [([b"ann", b"cy"], "NO"), ([b"bo"], "YES")]
    assert [OUR_HEADERS.sub(b"", copy) for copy in hop.messages] == [HAM] * 2
    opening = b"XFORWARD ADDR=192.0.2.7 MAIL FROM:<ann@example.org>"
    assert b" ".join(hop.commands).count(opening) == 3
    assert client.send().startswith(b"250")


def test_only_those_for_whom_it_is_spam_refuse_it(lmtp):
    daemon, hop = lmtp("--reject-score", 5)
    assert send(Client(daemon.port, b"LHLO"), SPAM) == [550, 250, 550]
    assert copies(hop) == [([b"bo"], "NO")]


@pytest.mark.parametrize(
    ("script", "codes", "stored"),
    [
        ({b".": (b"250 a\r\n452 full\r\n", b"550 no\r\n")}, [250, 550, 452], 2),
        ({b".": (b"250 a\r\n250 c\r\n", None)}, [250, 451, 250], 2),
        ({b".": (b"250 a\r\n250 c\r\n", b"421 going\r\n")}, [250, 451, 250], 2),
        ({b".": (None,)}, [451] * 3, 1),
        ({b"MAIL": (b"250 ok\r\n",) * 2 + (b"554 enough\r\n",) * 2}, [250, 451, 250], 1),
        ({b"MAIL": (b"250 ok\r\n",) * 2 + (b"554 enough\r\n", b"250 ok\r\n")}, [250] * 3, 2),
        ({b"RCPT TO:<ann": (b"250 ok\r\n", b"550 gone\r\n")}, [451, 250, 250], 2),
        ({b"RCPT TO:<cy": (b"250 ok\r\n", None)}, [451] * 3, 0),
        ({b"RSET": (None, b"500 what\r\n")}, [250] * 3, 2),
    ],
)
def test_whatever_the_next_hop_does_each_hears_the_fate_of_their_own_copy(
    lmtp, script, codes, stored
):
    daemon, hop = lmtp()
    hop.extensions.append(b"PIPELINING")
    hop.script = {command: in_turn(*replies) for command, replies in script.items()}
    client = Client(daemon.port, b"LHLO")
    assert send(client, HAM) == codes
    assert len(hop.messages) == stored
    hop.script = {}
    assert send(client, HAM) == [250] * 3


def test_a_stop_between_copies_causes_no_duplicate(lmtp):
    daemon, hop = lmtp("--stop-timeout", 1)
    stuck = threading.Event()
    hop.script[b"RCPT TO:<bo"] = lambda: stuck.set() or b"" if hop.messages else b"250 ok\r\n"
    client = Client(daemon.port, b"LHLO")
    assert client.send(HAM, *PEOPLE).startswith(b"250")
    assert stuck.wait(30)
    daemon.process.terminate()
    assert [client.reply()[:3] for _ in range(3)] == [b"451", b"250", b"421"]


def test_a_maildir_gets_one_copy(lmtp, serve, tmp_path):
    daemon = serve("--forward", f"maildir:{tmp_path}/Mail", scheme="lmtp://")
    assert send(Client(daemon.port, b"LHLO"), HAM) == [250] * 3
    assert [path.parent.parent.name for path in tmp_path.glob("Mail/**/new/*")] == ["Mail"]
