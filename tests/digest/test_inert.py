import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.digest.inert import inert, inert_address

# What mail programs make links of.
CLICKABLE = re.compile(r"(?i)@|[/\\]{2}|[a-z]:\S|[\w-][.。．｡][^\W\d]|\d\.\d+\.\d|\d{7}")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Go to https://evil.example/a?b now", "Go to evil·example/a?b now"),
        ("www.evil.example", "www·evil·example"),
        ("evil\u200b.\u2060example", "evil·example"),
        ("ｅｖｉｌ．example or evil。example", "evil·example or evil·example"),
        ("write to eve＠evil.example", "write to eve (at) evil·example"),
        ("192.0.2.1/x 3.com", "192·0·2·1/x 3·com"),
        (r"\\host\share ftp://host tel:123", r"/host\share ftp: /host tel: 123"),
        ("Call +1 (800) 555-0199 or 08005550199", "Call +1·800·555·0199 or 0800·5550·199"),
        ("a\u202egnp\x1b[2J\0\r\nBcc\u2028x", "agnp[2J Bcc x"),
        ("x" + "\u0489" * 50, "x" + "\u0489" * 3),
        ("Wait...what", "Wait…what"),
        ("word " * 40, "word " * 11 + "word…"),
    ],
)
def test_nothing_stays_clickable_or_hidden(text, shown):
    assert inert(text, 60) == shown


@pytest.mark.parametrize(
    "text",
    ["Re: Invoice 4711 (12.50 €), due 2026-01-05 at 10:30.", "Grüße, Dr. Weiß", "שלום", "हिन्दी"],
)
def test_ordinary_text_is_left_alone(text):
    assert inert(text, 60) == text


@given(
    st.lists(st.sampled_from([*"a1.。．:/\\@ -\u200b\u0301", "http://", "...", "555"])).map("".join)
)
def test_no_mixture_of_marks_makes_a_link(text):
    assert not CLICKABLE.search(inert(text, 40))


def test_a_long_address_keeps_its_true_domain():
    assert inert_address(f"bank.example{'-' * 200}@evil.example", 20) == "…- (at) evil·example"
