import json

import pytest

from rig.redis_server import RedisServer
from rig.support import make_message
from spamnb.errors import InputError
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.policy.correspondents import remember, sent_mail
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.policy.site_data import Choices, OwnThresholds
from spamnb.settings import Settings
from spamnb.users import erase_user, set_thresholds, show_user

ADA, BO = "adalbert@firm.example", "bo@firm.example"


@pytest.fixture(params=["sqlite", "redis"])
def stored(request, tmp_path):
    """A model's location, and the folder in which its bytes lie."""
    if request.param == "sqlite":
        yield str(tmp_path / "model.db"), tmp_path
    else:
        with RedisServer("--rdbcompression", "no") as server:
            yield server.url, server.folder


def fill(spamnb, settings):
    for user, other in ((ADA, BO), (BO, ADA)):
        account = user.partition("@")[0]
        lessons = [make_lesson(make_message("ham", n), "ham", account, settings) for n in (1, 2)]
        Learner(settings, create=True).apply(Changes(lessons, checkpoints={user: user.encode()}))
        Rulebook(settings).add([RuleEntry("block", f"{account}s-foe.example", user)])
        set_thresholds(user, OwnThresholds(7), settings)
        letter = f"From: {user}\nTo: {other}, x@example.org\nMessage-ID: <{user}>\n\n".encode()
        remember([sent_mail(letter, account, settings)], settings)
    options = ("--model", settings.model, "--history-days", 9, "--recipient", ADA)
    spamnb("filter", *options, stdin=make_message("ham", 3))


def holds(folder, text):
    return any(text in file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_erasing_leaves_no_byte_of_one_person_and_all_of_another(spamnb, stored):
    model, folder = stored
    settings = Settings(model=model, domain=("firm.example",))
    fill(spamnb, settings)
    options = ("--model", model, "--domain", "firm.example")
    assert json.loads(spamnb("user", "show", "Adalbert", "--json", *options).stdout) == {
        "user": ADA,
        "spam_score": 7,
        "unsure_score": 2,
        "own_thresholds": {"spam_score": 7, "unsure_score": None},
        "rules": [{"action": "block", "pattern": "adalberts-foe.example", "user": ADA}],
        "lessons": {"ham": 2, "spam": 0, "held": 0},
        "correspondents": 2,
        "sent_messages": 1,
        "tag_only": False,
        "digest": "daily",
        "aliases": {},
    }
    bo = show_user(BO, settings)
    assert holds(folder, b"adalbert")
    said = spamnb("user", "erase", "Adalbert+x@firm.example", *options).stdout
    assert "history: 1" in said
    assert not holds(folder, b"adalbert")
    assert show_user(ADA, settings)[2:] == (OwnThresholds(), [], 0, 0, {}, Choices(), {})
    assert show_user(BO, settings) == bo


def test_with_no_domain_a_bare_account_is_pointed_out_and_can_be_erased():
    settings = Settings()
    lesson = make_lesson(make_message("ham", 1), "ham", "bo", settings)
    Learner(settings, create=True).apply(Changes([lesson]))
    set_thresholds(BO, OwnThresholds(7), settings)
    assert "the account bo, with 1 lesson" in erase_user(BO, settings).caution
    with pytest.raises(InputError, match=r"nothing of bo@firm\.example .* erase bo too"):
        erase_user(BO, settings)
    assert erase_user("bo", settings).counts == {"Lessons": 1}
    with pytest.raises(InputError, match="check the spelling"):
        erase_user(BO, settings)


def test_lessons_are_counted_as_status_counts_them(spamnb):
    def teach(label, number, **state):
        lesson = make_lesson(make_message("ham", number), label, BO, Settings())
        Learner(Settings(), create=True).apply(Changes([lesson._replace(**state)]))

    teach("ham", 1, time=1e9)
    teach("spam", 1, deliberate=True)
    teach("spam", 2, deliberate=True)
    spamnb("lessons", "undo", "--since", "1h")
    assert show_user(BO, Settings()).lessons == {"ham": 1}
    assert f"did you mean {BO}?" in spamnb("user", "erase", "boo@firm.example", code=2).stderr
    erased = spamnb("user", "erase", BO)
    assert ("Lessons: 2." in erased.stdout, erased.stderr) == (True, "")
    assert "check the spelling" in spamnb("user", "erase", BO, code=2).stderr


def test_each_threshold_is_kept_until_it_is_reset():
    settings = Settings()
    assert set_thresholds(ADA, OwnThresholds(1), settings) == (1, 1)
    assert set_thresholds(ADA, OwnThresholds(None, 0), settings) == (1, 0)
    with pytest.raises(InputError, match="must not be above"):
        set_thresholds(ADA, OwnThresholds(None, 3), settings)
    assert set_thresholds(ADA, OwnThresholds(9), settings) == (9, 0)
    assert set_thresholds(ADA, OwnThresholds(), settings, reset=True) == (5, 2)


@pytest.mark.parametrize("address", ["", " ", "nobody", "a@@b", "*@firm.example", "\udcff"])
def test_a_malformed_address_erases_nothing(address, tmp_path):
    settings = Settings(model=str(tmp_path / "model.db"))
    lesson = make_lesson(make_message("ham", 1), "ham", "", settings)
    Learner(settings, create=True).apply(Changes([lesson]))
    with pytest.raises(InputError, match="is not an address"):
        erase_user(address, settings)


@pytest.mark.parametrize("options", [(), ("--spam-score", "nan"), ("--unsure-score", "high")])
def test_setting_needs_a_number(spamnb, options):
    assert len(spamnb("user", "set", ADA, *options, code=2).stderr.splitlines()) == 1
