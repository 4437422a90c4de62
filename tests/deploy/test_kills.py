import pytest

from bench import kills
from bench.kills import Attempt, Fate
from bench.smtp_load import Arrival

INTACT = Arrival("a", checksum=7, added_headers=5)


def test_no_mail_is_lost_when_relay_worker_and_next_hop_are_killed(tmp_path):
    result = kills.run(tmp_path, kills=9, seed=1)
    assert +result.faults == {}
    assert result.fates[Fate.ACCEPTED] > 100
    # The kills did hit mail in flight.
    assert result.fates[Fate.CUT_SHORT] + result.fates[Fate.UNCONFIRMED] > 0


@pytest.mark.parametrize(
    ("fate", "arrivals", "fault"),
    [
        (Fate.ACCEPTED, [], "lost"),
        (Fate.BOUNCED, [], "bounced"),
        (Fate.ACCEPTED, [INTACT, INTACT], "doubled by the relay"),
        (Fate.CUT_SHORT, [INTACT], "delivered unfinished"),
        (Fate.ACCEPTED, [INTACT._replace(checksum=8)], "altered"),
        (Fate.ACCEPTED, [INTACT._replace(added_headers=0)], "unmarked"),
    ],
)
def test_the_audit_finds_each_fault(fate, arrivals, fault):
    assert +kills.audit({"a": Attempt(7, fate)}, arrivals).faults == {fault: 1}


def test_a_lost_last_reply_is_counted_apart():
    result = kills.audit({"a": Attempt(7, Fate.UNCONFIRMED)}, [INTACT])
    assert (+result.faults, result.doubled_by_smtp) == ({}, 1)
