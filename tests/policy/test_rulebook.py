import pytest

from spamnb.errors import InputError
from spamnb.policy import rulebook
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.settings import Settings

ADA = "ada@firm.example"
ALLOW, BLOCK = RuleEntry("allow", "a.example"), RuleEntry("block", "b.example")
ADAS = RuleEntry("block", "a.example", ADA)


@pytest.fixture
def book(tmp_path):
    return Rulebook(Settings(model=str(tmp_path / "model.db"), domain=("firm.example",)))


def test_the_sites_rules_are_listed_before_the_users(book):
    book.add([RuleEntry("block", "A.example", "Ada"), BLOCK, ALLOW])
    assert (book.entries(), book.entries("ada")) == ([ALLOW, BLOCK, ADAS], [ADAS])
    assert list(map(str, (ALLOW, ADAS))) == ["allow a.example", f"block a.example for {ADA}"]


def test_adding_says_what_was_new_reversed_and_unchanged(book):
    book.add([ALLOW, BLOCK._replace(action="allow")])
    added = book.add([ALLOW, BLOCK, ADAS._replace(action="allow"), ADAS])
    assert (added.new, added.reversed, added.unchanged) == ([ADAS], [BLOCK], [ALLOW])


def test_too_many_rules_are_refused_whole(book, monkeypatch):
    monkeypatch.setattr(rulebook, "MOST_RULES_EACH", 2)
    book.add([ALLOW, BLOCK])
    with pytest.raises(InputError, match="may have 2 rules"):
        book.add([ADAS, RuleEntry("block", "c.example")])
    assert book.entries() == [ALLOW, BLOCK]


def test_a_mistyped_pattern_removes_nothing(book):
    book.add([ALLOW, ADAS])
    with pytest.raises(InputError, match=r"the site has no rule for b\.example"):
        book.remove(["a.example", "b.example"])
    with pytest.raises(InputError, match=f"{ADA} has no rule"):
        book.remove(["b.example"], "ada")
    assert (book.remove(["a.example"]), book.entries()) == ([ALLOW], [ADAS])


@pytest.mark.parametrize(
    ("pattern", "warning"),
    [
        (ADA, "your own domain firm.example"),
        ("mail.firm.example", "your own domain firm.example"),
        ("ada@firm.*", "your own domain firm.example"),
        ("gmail.com", "all of gmail.com"),
        ("*@web.de", "all of web.de"),
        ("*.*@gmail.*", "all of gmail.com"),
        ("co.uk", "anyone has registered under co.uk"),
        ("*.uk", "anyone has registered under uk"),
    ],
)
def test_a_wide_rule_is_warned_of(book, pattern, warning):
    [found] = book.add([RuleEntry("allow", pattern)]).warnings
    assert warning in found
    [found] = book.add([RuleEntry("block", pattern)]).warnings
    assert warning in found


@pytest.mark.parametrize(
    ("rule", "other", "loses"),
    [
        (("sam@a.example", None), ("a.example", ADA), True),
        (("a.example", None), ("sam@a.example", ADA), True),
        (("a.example", ADA), ("*@a.example", ADA), True),
        (("list:news.a.example", None), ("list:news.a.example", ADA), True),
        (("sam@a.example", None), ("a.example", None), False),
        (("a.example", ADA), ("sam@a.example", None), False),
        (("a.example", ADA), ("sam@a.example", "bo@firm.example"), False),
        (("a.example", None), ("b.example", ADA), False),
    ],
)
def test_a_rule_knows_the_opposite_ones_that_come_first(book, rule, other, loses):
    rule, other = RuleEntry("allow", *rule), RuleEntry("block", *other)
    book.add([rule, other])
    assert book.rivals([rule]) == ({rule: [other]} if loses else {})


@pytest.mark.parametrize(
    "pattern", ["bo@gmail.com", "shop.co.uk", "infirm.example", "list:news.firm.example", "*shop*"]
)
def test_a_narrow_one_is_not(book, pattern):
    assert book.add([RuleEntry("allow", pattern)]).warnings == []
