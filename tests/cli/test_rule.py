import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rig.support import make_message

ADA = "ada@firm.example"


def listed(spamnb, *options):
    return spamnb("rule", "list", *options).stdout.splitlines()


def test_a_rule_works_before_any_training(spamnb):
    spamnb("rule", "block", "Example.ORG", "--user", "Ada+x@firm.example")
    message = make_message("ham", 1)
    own = spamnb("filter", "--recipient", ADA, stdin=message).stdout
    assert b"X-Spam-Flag: YES" in own
    assert b"block-rule=+" in own
    assert b"X-Spam-Flag: NO" in spamnb("filter", stdin=message).stdout


def test_adding_reversing_listing_and_removing(spamnb):
    spamnb("rule", "allow", "a@example.org", "bücher.example")
    spamnb("rule", "block", "list:News", "--user", ADA)
    said = spamnb("rule", "block", "XN--bcher-kva.example").stdout
    assert said == "Reversed: block xn--bcher-kva.example\n"
    assert "has no rule for list:news" in spamnb("rule", "remove", "list:news", code=2).stderr
    spamnb("rule", "remove", "Bücher.example")
    assert listed(spamnb) == ["allow a@example.org", f"block list:news for {ADA}"]
    [line] = listed(spamnb, "--user", ADA, "--json")
    assert json.loads(line) == {"action": "block", "pattern": "list:news", "user": ADA}


@pytest.mark.parametrize("words", [("a@@b",), ("b@example.org", "--user", "a@@b")])
def test_a_mistake_is_named_and_changes_nothing(spamnb, tmp_path, words):
    done = spamnb("rule", "allow", "a@example.org", *words, "--model", tmp_path / "m", code=2)
    [line] = done.stderr.splitlines()
    assert "'a@@b'" in line
    assert list(tmp_path.iterdir()) == []


def test_a_mistyped_model_is_pointed_out(spamnb, tmp_path):
    model = ("--model", tmp_path / "m")
    assert "does not exist" in spamnb("rule", "list", *model, code=2).stderr
    assert "an empty one was made" in spamnb("rule", "allow", "a@example.org", *model).stderr


CHANGES = [("rule", "allow", "a@example.org"), ("user", "set", ADA, "--spam-score", 7)]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.write_text("spam_score = 5")])
def test_nothing_is_stored_beside_what_is_no_model(spamnb, tmp_path, change, make):
    make(tmp_path / "m")
    assert "is not a spamnb model" in spamnb(*change, "--model", tmp_path / "m", code=2).stderr
    assert list(tmp_path.iterdir()) == [tmp_path / "m"]


@pytest.mark.parametrize("change", CHANGES)
def test_no_empty_model_takes_the_place_of_a_lost_one(spamnb, tmp_path, change):
    model = tmp_path / "m"
    spamnb("rule", "block", "b@example.org", "--model", model)
    model.unlink()
    assert "does not exist" in spamnb(*change, "--model", model).stderr
    assert not model.exists()


def test_a_rule_does_not_wait_for_a_trainer(spamnb, tmp_path):
    model = tmp_path / "m"
    spamnb("rule", "block", "b@example.org", "--model", model)
    with closing(sqlite3.connect(model)) as trainer:
        trainer.execute("BEGIN EXCLUSIVE")
        assert "Added" in spamnb(*CHANGES[0], "--model", model, timeout=20).stdout


def test_wide_rules_are_added_with_a_warning(spamnb):
    wide = ["firm.example", "*@firm.example", ADA, "gmail.com", "*@yahoo.co.uk", "*mail*", "*.xyz"]
    wide = ["*.*@gmail.com", "?*@*mail.com", *wide]
    narrow = ["a@gmail.com", "shop.example", "*@*.shop.co.uk", "list:gmail.com"]
    done = spamnb("rule", "allow", *wide, *narrow, "--domain", "firm.example")
    warned = [line.split()[2] for line in done.stderr.splitlines()]
    assert warned == [*wide[:-1], "*@*.xyz"]
    assert len(listed(spamnb)) == len(wide + narrow)
    assert "gmail.com" in spamnb("rule", "block", "gmail.com").stderr


def test_importing_names_what_it_leaves_out(spamnb, tmp_path):
    file = tmp_path / "local.cf"
    file.write_text("whitelist_from a@example.org b@@c\r\nrequired_score 5\r\n", encoding="utf-16")
    done = spamnb("rule", "import", file, "--user", ADA)
    assert "line 1: left out 'b@@c'" in done.stderr
    assert "line 2: left out 'required_score 5'" in done.stderr
    spamnb("rule", "import", "-", "--model", tmp_path / "m", stdin=spamnb("rule", "list").stdout)
    assert listed(spamnb, "--model", tmp_path / "m") == [f"allow a@example.org for {ADA}"]


def test_a_plain_list_needs_a_word_on_what_it_is(spamnb):
    assert "--allow or --block" in spamnb("rule", "import", "-", stdin="a.example", code=2).stderr
    spamnb("rule", "import", "-", "--block", stdin="a.example")
    assert listed(spamnb) == ["block a.example"]


def test_complaints_about_a_file_stay_short(spamnb):
    done = spamnb("rule", "import", "--block", "-", stdin="x\n" * 500 + "a@example.org")
    assert done.stderr.splitlines()[100:] == ["spamnb: -: left out 400 more"]
    assert "1 added" in done.stdout and "Left out: 500" in done.stdout
    done = spamnb("rule", "import", "--block", "-", stdin="b.org\n" + "x\n" * (4 << 20), code=2)
    [line] = done.stderr.splitlines()
    assert "nothing was imported; the first is in line 2" in line
    assert listed(spamnb) == ["block a@example.org"]
