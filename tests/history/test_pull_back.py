import time
from dataclasses import replace

import pytest

from rig.support import make_message
from rig.waves import deliver, pulled, varied
from spamnb.history.entry import to_row
from spamnb.history.moves import MOVED, Moves
from spamnb.history.search import History
from spamnb.learning.changes import Changes
from spamnb.learning.learner import Learner
from spamnb.learning.lessons import make_lesson
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.policy.site_data import Choices, OwnThresholds
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.users import set_choices, set_thresholds
from tests.history.mail import train

PEOPLE = [f"u{number}@example.net" for number in range(20)]
ANN, BO, CY = PEOPLE[-3:]
NEW = (
    b"From: parcels@courier.example\r\nSubject: held parcel\r\nMessage-ID: <1@courier.example>\r\n"
    b"\r\n dear recipient our driver could not reach anybody at that address yesterday evening so"
    b" kindly settle customs duty within twelve hours otherwise shipment returns abroad without"
    b" further warning tracking reference follows below regards dispatch department \r\n"
)
WAVE = [(varied(NEW, number), name) for number, name in enumerate(PEOPLE)]


@pytest.fixture
def settings(tmp_path):
    made = Settings(
        model=str(tmp_path / "model.db"), history_days=14, domain=("example.net",), pull_back=True
    )
    train(made)
    return made


def junk(settings, entry, user=ANN):
    History(settings, user).teach(entry.number, "spam")


def readers(settings):
    return {move.person for move in pulled(settings)}


def test_a_wave_that_one_person_junks_is_pulled_back_and_returns_on_undo(settings):
    last, *_ = deliver(settings, [(make_message("ham", 77), BO), *WAVE])
    assert last.decision.verdict != "spam"
    assert readers(settings) == set()
    junk(settings, last, CY)
    assert readers(replace(settings, pull_back=False)) == set()
    assert readers(settings) == set(PEOPLE[1:-1])
    assert len(pulled(settings)) == 18

    def move_one(known):
        [key] = known
        known[key] = known[key]._replace(result=MOVED, placed="junk", placed_at=time.time())

    moves = Moves(settings)
    moves.change([BO], move_one)
    assert [move.person for move in moves.pulled_back()] == [BO]
    History(settings, CY).undo(last.number)
    assert readers(settings) == set()
    assert [(one.person, one.to, one.result) for one in moves.read(None).values()] == [
        (BO, "inbox", "")
    ]


def test_people_who_have_chosen_otherwise_are_left_alone(settings):
    entries = deliver(settings, WAVE)[::-1]
    set_choices(PEOPLE[1], Choices(tag_only=True), settings)
    Rulebook(settings).add([RuleEntry("allow", entries[2].author, PEOPLE[2])])
    set_thresholds(PEOPLE[3], OwnThresholds(500), settings)
    Moves(settings, PEOPLE[4]).request(entries[4], "inbox")
    opened = make_lesson(WAVE[5][0], "ham", PEOPLE[5], settings)._replace(deliberate=False)
    Learner(settings).apply(Changes([opened]))
    junk(settings, entries[-1], CY)
    assert readers(settings) == set(PEOPLE[6:-1])


@pytest.mark.parametrize("change", [{"deliberate": False}, {"held": True}, {"undone": True}])
def test_only_a_deliberate_lesson_that_counts_is_a_report(settings, change):
    deliver(settings, WAVE)
    lesson = make_lesson(WAVE[-1][0], "spam", CY, settings)._replace(deliberate=True)
    Learner(settings).apply(Changes([lesson._replace(**change)]))
    assert readers(settings) == set()


def test_mail_older_than_two_days_stays(settings, monkeypatch):
    junk(settings, deliver(settings, WAVE)[0], CY)
    later = time.time() + 49 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert readers(settings) == set()


@pytest.mark.parametrize(
    "circular",
    [NEW.replace(b"parcels@courier.example", b"director@example.net"), make_message("ham", 78)],
    ids=["from inside", "plainly good"],
)
def test_nobody_can_hide_a_circular(settings, circular):
    [entry] = deliver(settings, [(circular, *PEOPLE)])
    for user in ANN, BO:
        junk(settings, entry, user)
    assert readers(settings) == set()


def test_nobody_can_hide_an_order_even_with_copies_of_it(settings):
    [order] = deliver(settings, [(NEW, ANN, BO, CY)])
    junk(settings, order)
    for copy in deliver(settings, [(varied(NEW, number), ANN) for number in range(5)]):
        junk(settings, copy)
    assert readers(settings) == set()
    junk(settings, order, BO)
    assert readers(settings) == {CY}
    History(settings, BO).undo(order.number)
    assert readers(settings) == set()


def test_a_copy_that_was_never_delivered_pulls_nothing_back(settings):
    deliver(settings, WAVE)
    doctored = make_lesson(NEW + b"casino pills", "spam", ANN, settings)._replace(deliberate=True)
    Learner(settings).apply(Changes([doctored]))
    assert readers(settings) == set()


@pytest.mark.parametrize(("alias", "moved"), [("", 19), ("info@example.net", 0)])
def test_the_readers_of_an_alias_are_one_address(settings, alias, moved):
    [entry] = deliver(settings, [(NEW, *PEOPLE)])
    expanded = tuple(each._replace(alias=alias) for each in entry.recipients)
    unsure = entry._replace(recipients=expanded, decision=entry.decision._replace(score=3.0))
    history = Store(settings.model_location).history
    history.write([to_row(unsure, history.lesson(entry.number))], [entry.number])
    junk(settings, entry)
    assert len(readers(settings)) == moved


def test_what_was_pulled_back_leaves_the_unsure_queue(settings):
    entries = deliver(replace(settings, unsure_score=-100), WAVE)
    junk(settings, entries[0], CY)
    assert BO in readers(settings)

    def move_it(known):
        known.update({key: move._replace(result=MOVED) for key, move in known.items()})

    def queues():
        return [len(History(settings, user).unsure().entries) for user in (BO, ANN, None)]

    assert queues() == [1, 1, 19]
    Moves(settings).change([BO], move_it)
    assert queues() == [0, 1, 18]
