"""One reading of From, for rules, standing and authentication alike."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.mail import addresses
from spamnb.mail.addresses import is_ambiguous, normal_domain, read_mailboxes, shown_addresses
from spamnb.policy.rules import HashedSender, Rules, normal_pattern, pack_rules

SAM = "sam@shop.example"
PLAIN = [
    *("Sam <SAM@Shop.Example>", '"sam"@shop.example', '<"s\\am"@shop.example>'),
    *("sam(c)@shop.example", "<sam(c)@shop.example>", "sam@shop.example (Sam)"),
    *("Team:sam@shop.example;", "<mailto:sam@shop.example>", '"a@b" <sam@shop.example>'),
]
MENDED = [
    *("sam @ shop.example", "Sam <sam @ shop . example>", "<sam@shop.example(a(b))>"),
    *("<@a.example,@b.example:sam@shop.example>", "'sam@shop.example'", "<sam@shop.example\0>"),
    *("sam@shop.example.", "<sam@shop.example..>", "sam@shop。example", "sam@ｓhop.example"),
    *("<sam@sh\u00adop.example>", "<sam@shop.example> <>", "<sam@shop.example> <x>"),
    *("<sam@shop.example(>", "<sam@shop.example]>", "<sam@[shop.example]>", "<sam@shop.example/x>"),
    *(f"<sam@shop.example{each}>" for each in "\u00a0\u200e\u200d\u3164\u2192\u0085-"),
    *("<sam@\u00a0shop.example>", "<sam@sh\u202aop.example>", "<sam@sh\u200cop.example>"),
]


@pytest.mark.parametrize("spelling", PLAIN + MENDED)
def test_every_spelling_is_the_same_address_and_a_mended_one_is_in_doubt(spelling):
    value = f" {spelling}\r\n".encode()
    assert [each.address for each in read_mailboxes(value)] == [SAM]
    assert is_ambiguous(value, SAM) == (spelling in MENDED)


@pytest.mark.parametrize(
    "spelling",
    [
        *("=?utf-8?q?Sam_=3Csam=40shop.example=3E?=", "<=?utf-8?q?sam=40shop.example?=>"),
        *('"sam@shop.example"', "sam＠shop.example", "x@evil.example, sam@shop.example"),
    ],
)
def test_what_a_reader_takes_for_the_sender_is_among_those_shown(spelling):
    assert SAM in shown_addresses(read_mailboxes(spelling.encode()))


def test_a_name_stands_for_no_address_where_there_is_one():
    assert shown_addresses(read_mailboxes(b'"sam@shop.example" <x@y.example>')) == ("x@y.example",)


def test_a_second_at_sign_is_in_doubt():
    assert is_ambiguous(b"<x@evil.example@shop.example>", "x@evil.example@shop.example")


def test_international_names_follow_idna_2008():
    assert normal_domain("Straße.de") == "xn--strae-oqa.de"
    assert normal_domain("BÜCHER.example.") == "xn--bcher-kva.example"
    assert not is_ambiguous("<sam@straße.de>".encode(), "sam@xn--strae-oqa.de")


@pytest.mark.parametrize("pattern", [".рф", "*.рф", "почта.рф", "*@*.xn--p1ai", '"ivan"@почта.рф'])
def test_a_rule_for_an_international_ending_matches(pattern):
    rules = Rules(pack_rules({normal_pattern(pattern): "block"}))
    [author] = read_mailboxes("ivan@почта.рф".encode())
    assert rules.matching(HashedSender(author.address))
    assert not rules.matching(HashedSender("ivan@shop.ru"))


@given(st.text('<>()"\\@.,;: aß＠\0', max_size=30))
def test_reading_an_address_again_changes_no_domain(text):
    for address in shown_addresses(read_mailboxes(text.encode())):
        domain = address.rpartition("@")[2]
        assert normal_domain(domain) == domain


@pytest.mark.parametrize("domain", ["[192.0.2.1]", "उदाहरण.भारत", "col·legi.cat", "i❤.example"])
def test_an_unusual_domain_is_not_trimmed(domain):
    [author] = read_mailboxes(f"<sam@{domain}>".encode())
    assert author.address == f"sam@{normal_domain(domain)}"


@given(
    st.lists(
        st.sampled_from([*'a B"\\(),;@<>:\t', "\r\n ", "=?utf-8?q?=C3=A9?=", "\xe9"]), max_size=6
    ),
    st.sampled_from(
        ["a@b.example", "A+x=y@B_c.Example", "a@b.", "a@-b", "a@xn--bcher-kva.example"]
    ),
)
def test_the_usual_mailbox_is_read_as_any_other_is(name, address):
    for written in "".join(name), '"' + "".join(name) + '"':
        value = f" {written} <{address}>\r".encode("latin-1")
        found = read_mailboxes(value)
        assert found == addresses._any_mailboxes(value)
        if addresses._USUAL_MAILBOX.fullmatch(value):
            # A second bracket that closes means nothing, and leads the long way round.
            assert not is_ambiguous(value + b">", found[0].address)
