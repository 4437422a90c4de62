import pytest

from rig.support import wait_for
from tests.server import raw
from tests.server.milter.client import (
    CONNECT,
    END,
    MAIL,
    QUIT,
    header,
    offer,
    packet,
    replies,
    transaction,
)
from tests.server.raw import connect
from tests.server.trained import HAM, SPAM, trained_model

OPENING = offer() + CONNECT
FLAGGED = b"i\0\0\0\0X-Spam-Flag\0 YES\0"


@pytest.fixture
def milter(serve):
    return lambda *options: serve("--model", trained_model(), *options, scheme="milter://")


def rest(connection):
    return replies(raw.rest(connection))


def talk(daemon, data):
    return replies(raw.ask(daemon, data))


def test_each_message_is_answered_logged_and_counted(milter):
    daemon = milter()
    answer = rest(connect(daemon, OPENING + transaction(SPAM) + transaction(HAM) + QUIT))
    assert b"".join(reply[:1] for reply in answer) == b"Oc" + b"ciiiiiic" * 2
    assert [reply[-4:] for reply in answer if b"-Flag" in reply] == [b"YES\0", b" NO\0"]
    spam, ham = (line for line in daemon.log.splitlines() if "via=milter" in line)
    assert f"origin=192.0.2.7 size={len(SPAM)} verdict=spam" in spam
    assert "verdict=ham" in ham
    assert 'outcome=accepted reply="queue id QUEUE1"' in ham
    assert daemon.metric('messages_total{verdict="spam"}') == 1


@pytest.mark.parametrize(("allow_from", "answers"), [((), 0), (("192.0.2.0/24",), 1)])
def test_a_stranger_is_served_only_if_allowed(allow_from, answers):
    said = raw.ask_as_stranger("milter", allow_from, offer())
    assert len(replies(said)) == answers


def test_the_starter_model_refuses_nothing(serve):
    cuts = ["--spam-score", "-1000", "--reject-score", "-1000"]
    answer = talk(serve(*cuts, scheme="milter://"), OPENING + transaction(SPAM))
    assert answer[-2:] == [FLAGGED, b"c"]


def test_a_message_over_the_size_limit_is_refused_and_the_next_is_served(milter):
    largest = SPAM.ljust(1000)
    daemon = milter("--max-size", len(largest))
    large = transaction(SPAM + b"x" * 200_000) + transaction(largest + b"x")
    answer = talk(daemon, OPENING + large + transaction(largest))
    assert [reply[:10] for reply in answer if reply.startswith(b"y")] == [b"y552 5.3.4"] * 2
    assert answer[-2:] == [FLAGGED, b"c"]


def test_bytes_in_flight_are_limited_and_given_back(milter):
    daemon = milter("--max-size", 1000, "--max-in-flight", 1000)
    with connect(daemon, OPENING + MAIL + packet(b"B", b"x" * 900)) as other:
        wait_for(lambda: daemon.metric("in_flight_bytes"))
        assert talk(daemon, OPENING + transaction(SPAM))[-1].startswith(b"y452 4.3.1")
        other.sendall(packet(b"A"))
        wait_for(lambda: not daemon.metric("in_flight_bytes"))
        assert FLAGGED in talk(daemon, OPENING + transaction(SPAM))


def test_broken_packets_get_a_temporary_failure_and_the_daemon_serves_on(milter):
    daemon = milter()
    broken = [
        b"\xff\xff\xff\xffB",
        b"\0\0\0\0",
        b"EHLO example.org\r\n",
        END,
        OPENING + MAIL + header(b"Subject", b" cut")[:-2],
        OPENING + packet(b"L", b"no end"),
        OPENING + packet(b"\n"),
    ]
    assert [talk(daemon, data)[-1] for data in broken] == [b"t"] * len(broken)
    assert daemon.log.count("broke the protocol") == len(broken)
    assert FLAGGED in talk(daemon, OPENING + transaction(SPAM))


def test_a_slow_sender_has_the_data_time_and_not_the_idle_time(milter):
    daemon = milter("--idle-timeout", 1)
    sending = connect(daemon, OPENING + MAIL)
    assert rest(connect(daemon, OPENING))[1:] == [b"c"]
    sending.sendall(transaction(SPAM).removeprefix(MAIL) + QUIT)
    assert FLAGGED in rest(sending)


def test_a_message_that_never_ends_is_cut_off(milter):
    daemon = milter("--data-timeout", 1)
    assert rest(connect(daemon, OPENING + MAIL))[1:] == [b"c", b"c"]
    assert "data_timeout" in daemon.log


def test_sigterm_waits_for_a_message_but_not_for_an_idle_connection(milter):
    daemon = milter()
    sending, idle = connect(daemon, OPENING + MAIL), connect(daemon, OPENING)
    wait_for(lambda: daemon.metric("sessions") == 2)
    daemon.process.terminate()
    rest(idle)
    sending.sendall(transaction(SPAM).removeprefix(MAIL))
    assert FLAGGED in rest(sending)
    assert daemon.process.wait() == 0


def test_a_large_header_is_edited_and_a_huge_one_refused(milter):
    field = header(b"A", b"x" * 1_000_000)
    forgery = header(b"X-Spam-Flag", b" forged")
    answer = talk(milter(), OPENING + MAIL + field * 9 + END + MAIL + field + forgery + END)
    assert answer[3].startswith(b"y552 5.3.4 The message's header")
    assert b"".join(reply[:1] for reply in answer[4:]) == b"cmiiiiiic"
