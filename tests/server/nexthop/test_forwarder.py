import threading

import pytest

from rig.relay import Client
from rig.support import wait_for

MAIL, RCPT = b"MAIL FROM:<ann@example.org>", b"RCPT TO:<bo@example.net>"


@pytest.mark.parametrize("marks", [[], [b"XFORWARD ADDR=::1"], [b"MAIL FROM:<no>"]])
def test_only_an_unmarked_connection_passes_to_another_client(relay, hop, marks):
    threads = []
    hop.script = {
        b"MAIL FROM:<no>": b"550 no\r\n",
        b"RCPT": lambda: threads.append(threading.current_thread()) or b"250 ok\r\n",
    }
    port = relay().port
    load = Client(port, b"HELO")
    assert load.codes(MAIL) == [250]
    for _ in range(5):
        client = Client(port)
        client.codes(*marks)
        assert client.send().startswith(b"250")
        client.codes(b"QUIT")
    assert (len(set(threads)) < 5) == (not marks)


def test_mail_in_quick_succession_shares_a_connection_which_then_ends(relay, hop):
    threads = []
    hop.script[b"RCPT"] = lambda: threads.append(threading.current_thread()) or b"250 ok\r\n"
    port = relay().port

    def shares():
        client = Client(port)
        assert client.send().startswith(b"250")
        client.codes(b"QUIT")
        return len(set(threads)) < len(threads)

    wait_for(shares)
    wait_for(lambda: not hop.connections)


def test_no_client_is_refused_for_what_others_sent_on_a_connection(relay, hop):
    seen = threading.local()

    def one_message_per_connection():
        seen.count = getattr(seen, "count", 0) + 1
        return b"250 ok\r\n" if seen.count == 1 else b"554 too many messages\r\n"

    hop.script[b"MAIL"] = one_message_per_connection
    port = relay().port
    load = Client(port, b"HELO")
    assert load.codes(MAIL) == [250]
    for _ in range(5):
        client = Client(port, b"HELO")
        assert client.send().startswith(b"250")
        client.codes(b"QUIT")
    assert len(hop.messages) == 5


def test_a_connection_that_hangs_holds_up_no_other_hello(relay, hop):
    port = relay("--forward-timeout", 600).port
    assert Client(port).send().startswith(b"250")
    hanging = threading.Event()
    hop.script[b""] = lambda: hanging.set() or b""
    stuck = Client(port, hello=None)
    # The next hop is asked again only once its last offer is a second old.
    wait_for(lambda: stuck.socket.sendall(b"EHLO a\r\n") or hanging.is_set())
    hop.script = {}
    assert Client(port).send().startswith(b"250")
