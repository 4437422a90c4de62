import re
from itertools import product
from pathlib import Path

import publicsuffixlist
import pytest

from spamnb.reading.sender import domains
from spamnb.reading.sender.domains import is_free_mail, owner_of


def test_every_rule_gives_the_owner_that_the_whole_list_gives():
    whole = publicsuffixlist.PublicSuffixList(accept_encoded_idn=False)
    rules = re.findall(r"(?m)^!?([^/\s]\S*)", Path(publicsuffixlist.PSLFILE).read_text("utf-8"))
    hosts = [f"a.b.{rule.replace('*', 'c')}" for rule in rules]
    assert [owner_of(host).domain for host in hosts] == list(map(whole.privatesuffix, hosts)) != []


def forget_the_list():
    for each in vars(domains).values():
        if hasattr(each, "cache_clear"):
            each.cache_clear()


def test_the_first_hosts_get_the_rules_that_the_whole_list_has():
    for whole, ending in product(range(2), (b"com", b"uk", b"ck", b"jp", b"app", b"io", b"nosuch")):
        lines = domains._lines_of_the_list()[whole], domains._lines_under(ending)[whole]
        expected, found = ({each for each in some if each.endswith(ending)} for some in lines)
        assert {each for each in found if not each.startswith(b"//")} == expected
    assert b"co.uk" in domains._lines_under(b"uk")[0]


def test_the_lists_own_comments_may_change(monkeypatch, tmp_path, request):
    text = Path(publicsuffixlist.PSLFILE).read_bytes()
    (tmp_path / "list").write_bytes(re.sub(rb"(?m)^//(?! ===).*", b"", text))
    monkeypatch.setattr(publicsuffixlist, "PSLFILE", tmp_path / "list")
    forget_the_list()
    request.addfinalizer(forget_the_list)
    assert owner_of("a.uncommented.shop") == ("uncommented.shop", "new")
    assert owner_of("a.uncommented.web.app") == ("uncommented.web.app", "hosted")


@pytest.mark.parametrize(
    ("host", "owner"),
    [
        ("mail.example.co.uk", ("example.co.uk", "classic")),
        ("example.info", ("example.info", "classic")),
        ("a.example.shop", ("example.shop", "new")),
        ("example.firebaseapp.com", ("example.firebaseapp.com", "hosted")),
        ("firebaseapp.com", ("firebaseapp.com", "classic")),
        ("web.app", ("web.app", "new")),
        ("fr.eu.org", ("fr.eu.org", "hosted")),
        ("co.uk", ("co.uk", "classic")),
        ("a.b.example.ck", ("b.example.ck", "classic")),
        ("a.www.ck", ("www.ck", "classic")),
        ("a.example.xn--p1ai", ("example.xn--p1ai", "classic")),
        ("a.example.xn--55qx5d.cn", ("example.xn--55qx5d.cn", "classic")),
        (".a..example.shop", ("example.shop", "new")),
        ("mail.firm.example", ("firm.example", "unknown")),
        ("", ("", "unknown")),
    ],
)
def test_kinds(host, owner):
    assert owner_of(host) == owner


def test_free_mail_is_known_by_its_whole_name():
    assert all(map(is_free_mail, ["gmail.com", "yahoo.co.uk", "gmx.de", "mail.ru"]))
    assert not any(map(is_free_mail, ["gmail.com.example", "notgmail.com", "news.yahoo.com", ""]))
