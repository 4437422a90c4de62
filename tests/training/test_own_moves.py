"""A release or a pull-back is not its reader's word, but moving the message back is."""

import time

import pytest

from spamnb.history.moves import MOVED, Move, Moves
from spamnb.learning.lessons import fingerprint_of
from tests.training.site import SPAM

FILES = {"inbox": "cur/1:2,", "junk": ".Junk/cur/1:2,"}
WAYS = [("inbox", "junk", "NO", "ham!"), ("junk", "inbox", "YES", "spam!")]


def note(site, to, **state):
    move = Move("alice", fingerprint_of(SPAM, site.settings).hex(), 1, "", to, "undo", time.time())
    Moves(site.settings).change(
        ["alice"], lambda known: known.update({move.key: move._replace(**state)})
    )


@pytest.mark.parametrize(("source", "target", "flag", "back"), WAYS)
@pytest.mark.parametrize("looks", ["during", "after"])
def test_only_the_move_back_teaches(site, source, target, flag, back, looks):
    site.put(FILES[source], SPAM, flag)
    site.train()
    note(site, target, begun=True)
    site.move(FILES[source], FILES[target])
    if looks == "during":
        assert site.taught() == []
    note(site, target, result=MOVED, placed=target, placed_at=time.time())
    assert site.taught() == []
    site.move(FILES[target], FILES[source] + "S")
    assert site.taught() == [back]
    site.move(FILES[source] + "S", FILES[target] + "S")
    assert site.taught() == [{"junk": "spam!", "inbox": "ham!"}[target]]


def test_it_stays_ours_after_the_request_has_expired(site):
    site.put(FILES["junk"], SPAM, "NO")
    note(site, "junk", result=MOVED, placed="junk", placed_at=time.time())
    assert site.taught() == []
    Moves(site.settings).erase("alice")
    site.move(FILES["junk"], FILES["junk"] + "S")
    assert site.taught() == []


def test_the_hook_learns_nothing_from_a_move_that_sort_is_making(site):
    named = {"spam": [str(site.put(FILES["junk"], SPAM))], "account": "alice"}
    note(site, "junk", begun=True)
    assert site.taught(**named) == []
    note(site, "junk", result=MOVED, placed="junk", placed_at=time.time())
    assert site.taught(**named) == ["spam!"]
