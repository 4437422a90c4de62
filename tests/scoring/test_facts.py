"""What the facts weigh in the score, under the starter and as a site's lessons grow."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.support import ROOT, make_message
from spamnb.evaluate.mail import Trial
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import hashes_of, make_lesson
from spamnb.reasons import FACTS, PADDED, PROVEN, Scope
from spamnb.scoring.format import Model
from spamnb.scoring.scorer import Scorer
from spamnb.scoring.starter import load_starter
from spamnb.scoring.weigher import PRIOR_HALVED_AT, Weigher, reasons_of, weighed_facts, weight_of
from spamnb.settings import Settings

POINTS = {name: fact.prior for name, fact in FACTS.items()}
SPAM = (ROOT / "examples/spam.eml").read_bytes()
FAILED = b"Authentication-Results: mx; dmarc=fail\r\n"
PASSED = b"Authentication-Results: mx; dmarc=pass\r\n"


def from_shop(message):
    return message.replace(b"@example.org\r\n", b"@example.shop\r\n", 1)


def lessons(label, numbers, change=bytes):
    return [make_lesson(change(make_message(label, n)), label, "", Settings()) for n in numbers]


def scorer_after(*taught):
    learn = [lesson for some in taught for lesson in some]
    Learner(Settings(), create=True).apply(Changes(learn=learn, bulk=True))
    return Scorer(Settings())


def points(scorer, message, name):
    return dict(scorer.score(message).reasons).get(name, 0)


@given(st.floats(-20, 20), st.sets(st.sampled_from(sorted(set(FACTS) - {PROVEN}))))
def test_no_fact_that_is_free_sinks_what_the_words_caught(words, facts):
    score = sum(reason.points for reason in reasons_of(words, weighed_facts(facts, POINTS)))
    assert score >= (5 if words >= 5 else words - 4) - 1e-9


def test_a_proven_sender_has_credit_even_against_the_words():
    assert reasons_of(5.0, weighed_facts([PROVEN], POINTS)) == [("words", 5), (PROVEN, -1)]


@pytest.mark.parametrize("count", [0, 20])
@pytest.mark.parametrize("message", [SPAM, FAILED + from_shop(make_message("ham", 99)), b"\nHi"])
def test_the_reasons_sum_to_the_score(count, message):
    scorer = scorer_after(lessons("ham", range(count)), lessons("spam", range(count)))
    evidence = scorer.score(message)
    assert evidence.reasons[0].name == "words"
    assert sum(reason.points for reason in evidence.reasons) == pytest.approx(evidence.score)


def test_a_pass_counts_only_from_a_trusted_server():
    message = make_message("ham", 0)
    plain, trusting = Scorer(Settings()), Scorer(Settings(trust_results=("mx",)))
    assert plain.score(PASSED + message).score == plain.score(message).score
    assert trusting.score(PASSED + message).score == pytest.approx(plain.score(message).score - 1)
    assert trusting.score(message, "mx; dmarc=pass").sender.authentication == "pass"
    assert points(plain, FAILED + message, "dmarc-fail") == 3


def test_the_sites_own_lessons_take_over_as_they_grow():
    probe, seen = from_shop(make_message("ham", 999)), []
    for shops in (0, 3, 60):
        ham = lessons("ham", range(60)) + lessons("ham", range(100, 100 + shops), from_shop)
        seen.append(points(scorer_after(ham, lessons("spam", range(60))), probe, "from-new-ending"))
    assert seen[0] == 2.5 > seen[1] > 0 > seen[2]


def test_lessons_of_format_1_do_not_count_as_lacking_a_fact():
    old = [
        each._replace(facts=None) for label in ("ham", "spam") for each in lessons(label, range(60))
    ]
    scorer = scorer_after(old, lessons("spam", range(100, 160)))
    assert points(scorer, make_message("ham", 999), "unsigned") == POINTS["unsigned"]


def test_mail_without_results_does_not_count_as_passing():
    failed = lessons("ham", range(40), FAILED.__add__)
    scorer = scorer_after(failed, lessons("spam", range(40)))
    assert points(scorer, FAILED + make_message("ham", 999), "dmarc-fail") > 2.8


@pytest.mark.parametrize("message", [SPAM, FAILED + from_shop(make_message("ham", 99))])
def test_an_evaluation_scores_as_the_scorer_does(message):
    scorer = scorer_after(lessons("ham", range(25)), lessons("spam", range(25)))
    assert scorer.model.blend.starter_share > 0
    lesson = make_lesson(message, "spam", "", Settings())
    assert Trial.stored(Settings()).score(lesson) == pytest.approx(scorer.score(message).score)


@pytest.mark.parametrize(
    ("words", "against", "credit"),
    [(4.9, 0, 4), (5, 0, 0), (6, 0, 0.9), (6, 0.5, 1.35), (20, 0, 4)],
)
def test_free_facts_share_a_limited_credit(words, against, credit):
    weights = {"much": -6, "little": -2, "against": against}
    found = dict(reasons_of(words, weighed_facts(weights, weights)))
    assert (found["much"], found["little"]) == pytest.approx((-0.75 * credit, -0.25 * credit))
    assert found.get("against", 0) == against


def test_many_lessons_halve_the_prior_of_a_fact_that_none_had_unless_it_is_padding():
    counts = dict.fromkeys(Scope, (PRIOR_HALVED_AT, 5 * PRIOR_HALVED_AT))
    assert weight_of("dmarc-fail", counts) == (POINTS["dmarc-fail"] / 2, 0)
    assert weight_of(PADDED, counts) == (POINTS[PADDED], 0)


def test_the_starters_words_count_as_they_were_calibrated():
    starter, tokens = load_starter(), hashes_of(lessons("spam", [0])[0])
    assert Weigher(Model(), starter).raw_scores([tokens]) == starter.weights.raw_scores([tokens])


def test_lists_of_one_kind_share_a_limit():
    facts = ["listed-spamhaus-dbl", "listed-surbl", "listed-domain:x.example", "listed-spamcop"]
    points = dict(reasons_of(0, weighed_facts(facts, {})))
    assert (points.pop("listed-spamcop"), sum(points.values())) == (1.5, pytest.approx(4.5))


@pytest.mark.parametrize(("is_firm", "score"), [(True, 5.1), (False, 2)])
def test_credit_undoes_only_the_verdict_of_words_that_are_not_firm(is_firm, score):
    reasons = reasons_of(
        6, weighed_facts(["many-links", "name-matches-domain"], {}), is_firm=is_firm
    )
    assert sum(points for _, points in reasons) == pytest.approx(score)
