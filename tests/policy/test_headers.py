import math
from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.policy.headers import edits_for, should_reject
from spamnb.policy.result import Result, Verdict, format_score
from spamnb.scoring.evidence import Reason
from spamnb.settings import Settings


def spam(score, model="trained"):
    return Result(Verdict.SPAM, score, 0.99931, model)


def test_headers_of_spam():
    assert edits_for(spam(8.39), Settings()).add == (
        ("X-Spam-Flag", "YES"),
        ("X-Spam-Status", "Yes, score=8.3 required=5.0"),
        ("X-Spam-Score", "8.3"),
        ("X-Spam-Level", "********"),
        ("X-Spam-Verdict", "spam; probability=0.9993; model=trained"),
    )


def test_unsure_mail_is_neither_flagged_nor_tagged():
    settings = Settings(header_prefix="X-Trial", subject_tag="[SPAM]", spam_score=4.75)
    edits = edits_for(Result(Verdict.UNSURE, 4.7, 0.5, "starter"), settings)
    assert edits.add[:2] == (
        ("X-Trial-Flag", "NO"),
        ("X-Trial-Status", "No, score=4.7 required=4.75"),
    )
    assert (edits.remove_prefix, edits.subject_tag) == ("X-Trial", None)
    assert edits_for(spam(6), settings).subject_tag == "[SPAM]"


def test_the_reason_for_no_score_stays_one_line_of_ascii():
    headers = dict(edits_for(Result.unscored("no /yes/ü\r\nX: y"), Settings()).add)
    assert headers["X-Spam-Status"] == "No, score=0.0 required=5.0"
    assert headers["X-Spam-Level"] == ""
    assert headers["X-Spam-Verdict"] == r"unscored; reason=no /yes/\xfc\r\nX: y"


@pytest.mark.parametrize(
    ("score", "text"),
    [(math.nextafter(5, 0), "4.9"), (5, "5.0"), (8.3, "8.3"), (-0.01, "-0.1"), (-0.0, "0.0")],
)
def test_scores_are_rounded_down(score, text):
    assert format_score(score) == text


def test_every_tenth_reads_as_itself_and_anything_less_as_the_one_below():
    for tenths in range(-2000, 2000):
        assert format_score(tenths / 10) == str(tenths / 10)
        assert format_score(math.nextafter(tenths / 10, -math.inf)) == str((tenths - 1) / 10)


@pytest.mark.parametrize(("score", "stars"), [(-3.5, 0), (0.9, 0), (1, 1), (400, 50)])
def test_stars(score, stars):
    assert dict(edits_for(spam(score), Settings()).add)["X-Spam-Level"] == "*" * stars


@pytest.mark.parametrize(
    ("result", "reject_score", "rejected"),
    [
        (spam(99), None, False),
        (spam(7), 7, True),
        (spam(6.99), 7, False),
        (spam(7.9, "starter"), 7, False),
        (Result.unscored("broken", "trained"), 7, False),
    ],
)
def test_rejection(result, reject_score, rejected):
    assert should_reject(result, Settings(reject_score=reject_score)) is rejected


def reasons_header(*reasons):
    score = sum(points for _, points in reasons)
    result = replace(spam(score), reasons=tuple(Reason(*each) for each in reasons))
    return dict(edits_for(result, Settings()).add)["X-Spam-Reasons"]


def test_the_reasons_header():
    assert reasons_header(("words", 3.14), ("dmarc-fail", 3)) == "words=+3.1, dmarc-fail=+3.0"
    assert reasons_header(("words", -0.01), ("allow-rule", 0)) == "words=-0.1, allow-rule=+0.0"


@given(st.lists(st.floats(-999, 999), min_size=1, max_size=60))
def test_reasons_fit_a_line_and_add_up_to_the_printed_score(points):
    header = reasons_header(*((f"{number:028}", each) for number, each in enumerate(points)))
    printed = [Decimal(part.partition("=")[2]) for part in header.split(", ")]
    assert sum(printed) == Decimal(format_score(sum(points)))
    assert f"{len(points) - 1:028}=" in header
    assert len(header) < 900


def test_the_reason_that_was_rounded_furthest_gives_way():
    header = reasons_header(("a", 0.29), ("b", 3.06), ("c", 1.18))
    assert header == "a=+0.3, b=+3.0, c=+1.2"


def test_of_too_many_reasons_the_smallest_are_summed_and_the_ruling_stays():
    facts = [(f"fact{size}", size * (-1) ** size) for size in range(1, 21)]
    assert reasons_header(*facts) == ", ".join(f"{name}={size:+.1f}" for name, size in facts)
    *largest, other, last = reasons_header(*facts, ("rule", 0)).split(", ")
    assert largest == [f"{name}={size:+.1f}" for name, size in facts[:1:-1]]
    assert (other, last) == ("other=+1.0", "rule=+0.0")
