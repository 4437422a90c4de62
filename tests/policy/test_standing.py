"""A sender is trusted only as far as they are proven, on a real model and real site data."""

import shutil
import time
from dataclasses import replace

import pytest

from rig.support import make_message
from spamnb.filter import Judge
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.mail.envelope import Envelope
from spamnb.policy.correspondents import sent_mail, store_sent
from spamnb.policy.hashed_names import today
from spamnb.reading.sender.keys import sender_key
from spamnb.reasons import ALLOW_WITHHELD
from spamnb.store.clock import DAY
from spamnb.store.handle import Store
from tests.policy.test_judge import ADA, BO, GTUBE, SAM, Site, mail, sent

HOP = "Received: from out.example.net (out.example.net [203.0.113.9]) by mx.firm.example; now"
CREDIT, DEBIT = "-5 known-sender", "+5 junked-sender"
# Kept, rescued, lying in Junk, and junked.
ACTS = {"k": ("ham", False), "R": ("ham", True), "j": ("spam", False), "J": ("spam", True)}


def checked(results):
    return f"Authentication-Results: mx.firm.example; {results}", HOP


PROVEN = checked("spf=pass smtp.mailfrom=shop.example; dmarc=none")
UNPROVEN = checked("spf=pass smtp.mailfrom=evil.example; dmarc=none")
FAILED = checked("dmarc=fail (p=none) header.from=shop.example")
REFUTED = checked("dmarc=fail (p=reject) header.from=shop.example")
TALK = "List-Id: <talk.lists.example>"
ON_LIST = (*checked("dkim=pass header.d=lists.example"), TALK)


class Office(Site):
    number = 100

    def did(self, acts, *fields, account="ada", author=SAM, ago=0, **changed):
        """One lesson for each letter, in that order, each on mail that looks like its label."""
        lessons = []
        for act in acts:
            label, deliberate = ACTS[act]
            self.number += 1
            message = mail(label, *fields, author=author, number=self.number)
            lesson = make_lesson(message, label, account, self.settings)
            when = time.time() - ago * DAY - 1 + self.number / 1000
            lessons.append(lesson._replace(deliberate=deliberate, time=when, **changed))
        Learner(self.settings).apply(Changes(learn=lessons))

    def wrote(self, ago, message=None):
        taught = sent_mail(message or sent(), "ada", self.settings)
        store_sent([taught], Store(self.settings.model).site_data, today() - ago)

    def step(self, *fields, author=SAM, to=ADA, label="spam"):
        """What was added to the score's own reasons, if anything."""
        said = self.ruling(mail(label, *fields, author=author), to, client="203.0.113.9")
        said = said.replace(f" {ALLOW_WITHHELD}", "")
        return said if " " in said else None


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("standing") / "model.db")
    for label in ("ham", "spam"):
        site.teach(label, "", *(make_message(label, number) for number in range(60)))
    return site.settings.model


@pytest.fixture
def office(trained, tmp_path):
    office = Office(shutil.copy(trained, tmp_path))
    office.settings = replace(office.settings, trust_results=("mx.firm.example",))
    return office


@pytest.mark.parametrize(
    ("acts", "standing"),
    [
        *(("kkkk", None), ("jjj", None), ("JJ", None), ("JJJ", DEBIT), ("kJJJ", DEBIT)),
        *(("R", CREDIT), ("JJJR", CREDIT), ("Rjjj", CREDIT), ("RJ", None), ("RJk", None)),
        *(("RJR", CREDIT), ("RJJJ", DEBIT), ("JJkJ", None)),
    ],
)
def test_the_latest_deliberate_act_wins(office, acts, standing):
    office.did(acts, *PROVEN)
    assert (office.step(*PROVEN), office.step(*PROVEN, to=BO)) == (standing, None)


@pytest.mark.parametrize(
    ("acts", "standing"), [("k", None), ("kk", CREDIT), ("kkJ", None), ("Jkk", CREDIT)]
)
def test_keeping_a_senders_mail_only_makes_up_for_a_colleagues_junking(office, acts, standing):
    office.did(acts)
    office.did("j", account="bo")
    assert office.step() is None
    office.did("J", account="bo")
    assert office.step() == standing


def test_standing_is_points_and_blatant_spam_stays_spam(office):
    office.wrote(0)
    judge = Judge(office.settings)
    evidence, envelope = judge.scorer.score(mail("spam")), Envelope(recipients=(ADA,))
    results = [judge.decide(evidence._replace(score=score), envelope) for score in (-1, 9.9, 10)]
    assert [each.score for each in results] == pytest.approx([-6, 4.9, 5])
    assert [each.verdict for each in results] == ["ham", "unsure", "spam"]
    assert [bool(each.reason) for each in results] == [False, True, False]


@pytest.mark.parametrize("forgery", [UNPROVEN, FAILED, ()])
def test_junked_forgeries_never_count_against_proven_mail(office, forgery):
    office.wrote(3)
    office.did("JJJ", *forgery)
    assert (office.step(*PROVEN), office.step(*forgery)) == ("-5 correspondent", DEBIT)


def test_junking_one_ends_a_hacked_customers_credit_until_the_user_writes_again(office):
    reply = (*PROVEN, "In-Reply-To: <1@firm.example>")
    office.wrote(3)
    assert (office.step(*PROVEN), office.step(*reply)) == ("-5 correspondent", "-5 reply")
    office.did("J", *PROVEN, ago=3)
    assert (office.step(*PROVEN), office.step(*reply)) == (None, None)
    office.did("JJ", *PROVEN, ago=1)
    assert office.step(*PROVEN) == DEBIT
    office.wrote(0)
    assert office.step(*PROVEN) == "-5 correspondent"


def test_unproven_mail_gets_nothing_of_a_sender_who_is_usually_proven(office):
    office.wrote(0)
    office.did("R")
    assert office.step(*UNPROVEN) == CREDIT
    office.did("RR", *PROVEN)
    assert (office.step(*PROVEN), office.step(*UNPROVEN), office.step()) == (CREDIT, None, None)
    office.did("R", *UNPROVEN)
    assert (office.step(*UNPROVEN), office.step(*FAILED)) == (CREDIT, None)


@pytest.mark.parametrize("account", ["bo", ""])
def test_nor_does_it_get_an_allow_rule_under_any_address_of_the_domain(office, account):
    office.rule("allow", "shop.example")
    other = {"author": "billing@shop.example"}
    assert office.step(*UNPROVEN) == "ham allow-rule"
    office.did("k", *PROVEN, account=account)
    assert (office.step(*UNPROVEN), office.step(*UNPROVEN, **other)) == (None, "ham allow-rule")
    office.did("k", *PROVEN, account=account)
    assert (office.step(*UNPROVEN, **other), office.step(*PROVEN)) == (None, "ham allow-rule")
    # An address that a mailing service sends for has habits of its own.
    office.did("kk", *UNPROVEN, account=account, **other)
    assert office.step(*UNPROVEN, **other) is office.step(author="a@b.shop.example") is None
    office.did("k", *UNPROVEN, account=account, **other)
    assert office.step(*UNPROVEN, **other) == "ham allow-rule"


def test_a_rule_that_was_withheld_is_named_and_a_rescue_brings_it_back(office):
    office.rule("allow", SAM)
    office.did("k", *PROVEN)
    assert office.ruling(mail("spam", *UNPROVEN), ADA) == f"spam {ALLOW_WITHHELD}"
    assert office.ruling(mail("spam", *REFUTED), ADA) == f"spam {ALLOW_WITHHELD} dmarc-policy"
    office.did("R", *UNPROVEN)
    assert office.step(*UNPROVEN, to=BO) == "ham allow-rule"


def test_trouble_with_dns_switches_off_no_rule_but_a_forgers_own_is_no_excuse(office):
    office.rule("allow", SAM)
    office.did("kk", *PROVEN)
    assert office.step(*checked("dmarc=temperror header.from=shop.example")) == "ham allow-rule"
    assert office.step(*checked("spf=temperror smtp.mailfrom=evil.example; dmarc=none")) is None


def test_junking_ends_the_credit_of_a_message_id_for_the_whole_domain(office):
    office.wrote(1)
    office.did("J", author="a@evil.example")
    reply = "In-Reply-To: <1@firm.example>"
    assert (office.step(reply, author="b@evil.example"), office.step(reply)) == (None, "-5 reply")


def test_a_reply_to_the_alias_that_wrote_is_known(office):
    office.wrote(0, sent().replace(ADA.encode(), b"sales@firm.example"))
    failed = *checked("dmarc=fail header.from=firm.example"), TALK, "Message-ID: <1@firm.example>"
    assert office.step(*failed, author="sales@firm.example") is None
    assert office.step("In-Reply-To: <1@firm.example>", to="sales@firm.example") == "-5 reply"
    assert office.step(to="sales@firm.example") == "-5 correspondent"


def test_a_site_that_stops_checking_keeps_its_allow_rules(office):
    office.rule("allow", SAM)
    office.did("kk", *PROVEN)
    office.settings = replace(office.settings, trust_results=())
    assert office.step() == "ham allow-rule"


def test_a_list_id_cannot_be_borrowed(office):
    stranger = {"author": "x@evil.example"}
    office.did("R", *ON_LIST)
    assert office.step(*ON_LIST, **stranger) == CREDIT
    assert office.step(*UNPROVEN, TALK, **stranger) is None
    assert office.step(TALK, **stranger) is None
    office.rule("allow", "list:talk.lists.example")
    office.did("kkkk", *UNPROVEN, TALK, **stranger)
    assert office.step(*UNPROVEN, TALK, **stranger) is None
    assert office.step(*ON_LIST, **stranger) == "ham allow-rule"


def test_nor_by_another_customer_of_the_same_mailing_service(office):
    def signed(domain):
        return *checked(f"dkim=pass header.d=esp.example; dkim=pass header.d={domain}"), TALK

    office.did("R", *signed("shop.example"))
    assert office.step(*signed("shop.example"), author="news@shop.example") == CREDIT
    assert office.step(*signed("evil.example"), author="x@evil.example") is None


def test_an_answer_on_a_list_gives_credit_to_that_poster_alone(office):
    office.did("k", *ON_LIST, basis="answered")
    assert (office.step(*ON_LIST), office.step(*ON_LIST, author="y@b.example")) == (CREDIT, None)


def test_spam_under_a_lists_name_does_not_count_against_the_list(office):
    office.did("R", *ON_LIST)
    office.did("JJJ", *UNPROVEN, TALK, author="x@evil.example")
    assert office.step(*ON_LIST, author="lee@school.example") == CREDIT


def test_one_junked_post_ends_the_lists_credit_and_three_give_the_list_up(office):
    office.did("R", *ON_LIST)
    office.did("J", *ON_LIST, author="x@evil.example")
    assert (office.step(*ON_LIST), office.step(*ON_LIST, author="y@b.example")) == (CREDIT, None)
    office.did("JJ", *ON_LIST, author="z@evil.example")
    assert office.step(*ON_LIST) == DEBIT


def test_lessons_from_before_relayers_were_stored_count_for_the_real_list(office):
    senders = sender_key("from", SAM) + sender_key("list", "talk.lists.example")
    office.did("R", senders=senders, facts=b"@all")
    assert office.step(*PROVEN) == office.step(*ON_LIST, author="y@b.example") == CREDIT
    assert office.step(*UNPROVEN, TALK, author="y@b.example") is None


def test_a_domains_policy_overrules_all_but_a_lesson_on_the_message(office):
    office.wrote(0)
    office.rule("allow", SAM)
    assert office.step(*REFUTED, label="ham") == "spam dmarc-policy"
    assert office.step(*FAILED, label="ham") is None
    office.teach("ham", "ada", mail("ham", *REFUTED))
    assert office.step(*REFUTED, label="ham") == "ham taught"


@pytest.mark.parametrize(("basis", "step"), [("", CREDIT), ("answered", "spam dmarc-policy")])
def test_only_a_rescue_lifts_it_and_only_for_that_person_and_route(office, basis, step):
    post = (*checked("dkim=pass header.d=lists.example; dmarc=fail (p=reject)"), TALK)
    other = {"author": "tom@bank.example"}
    office.did("k" if basis else "R", *post, basis=basis)
    assert office.step(*post) == office.step(*post, **other) == step
    assert office.step(*post, to=BO) == office.step(*post[:2], **other) == "spam dmarc-policy"


def test_an_allowed_list_may_break_its_authors_signatures(office):
    post = (*checked("dkim=pass header.d=lists.example; dmarc=fail (p=reject)"), TALK)
    assert office.step(*post) == "spam dmarc-policy"
    office.rule("allow", "list:talk.lists.example")
    assert office.step(*post) == "ham allow-rule"
    assert office.step(*REFUTED, TALK) == "spam dmarc-policy"


@pytest.mark.parametrize(("ago", "step"), [(7, None), (8, "spam forged-domain")])
def test_a_users_own_post_that_comes_back_from_a_list_is_no_forgery(office, ago, step):
    failure = "dmarc=fail (p=reject) header.from=firm.example"
    fails = checked(f"spf=pass smtp.mailfrom=lists.example; {failure}")
    own, other = "Message-ID: <1@firm.example>", "Message-ID: <2@firm.example>"
    office.wrote(ago, sent(to="talk@lists.example"))
    # Whoever else has seen the post knows its id, which deceives only its author.
    for replayed in (*checked(failure), TALK), (*fails, "List-Id: <mine.lists.example>"):
        assert office.step(*replayed, own, author=ADA, to=BO) == "spam forged-domain"
        assert office.step(*replayed, own, author=ADA, to=ADA) == step
    assert office.step(*fails, TALK, own, author=ADA, to=BO) == step
    for fields, author in ((TALK, other), ADA), ((own,), ADA), ((TALK, own), BO):
        assert office.step(*fails, *fields, author=author, to=BO) == "spam forged-domain"


def test_a_second_author_cannot_be_added_to_a_taught_message(office):
    office.teach("ham", "ada", mail("spam"))
    assert office.step(to=BO) == "ham taught"
    assert office.step(author=f"{SAM}\r\nFrom: tom@bank.example", to=BO) is None


def test_merely_keeping_a_message_does_not_decide_on_it(office):
    office.teach("ham", "ada", mail("spam"), deliberate=False)
    assert office.step() is office.step(to=BO) is None


@pytest.mark.parametrize(
    "author", [f"x@evil.example, {SAM}", '"sam"@shop.example', "=?utf-8?q?sam=40shop.example?="]
)
def test_no_spelling_of_from_escapes_a_block(office, author):
    office.rule("block", SAM)
    assert office.step(author=author, label="ham") == "spam block-rule"


@pytest.mark.parametrize(
    "author", [f"{SAM}.", f"<x@evil.example> <{SAM}>", "x@evil.example@shop.example", f'"{SAM}"']
)
def test_nor_borrows_an_allow_rule(office, author):
    office.rule("allow", "shop.example")
    assert office.step(*UNPROVEN, author=author) is None


@pytest.mark.parametrize(
    "quoted",
    [
        mail("ham") + b"> " + GTUBE,
        mail("ham") + b'It said "%b" and no more\r\n' % GTUBE.strip(),
        mail("ham") + b"A stranger wrote:\r\n" + GTUBE,
        mail("ham", "Subject: Fwd: odd") + GTUBE,
        mail("ham", "In-Reply-To: <9@evil.example>") + GTUBE,
    ],
)
def test_quoting_gtube_junks_only_a_strangers_mail(office, quoted):
    assert office.ruling(quoted, ADA) == "spam gtube"
    office.wrote(0)
    assert office.ruling(quoted, ADA) == "-5 correspondent"
    office.rule("allow", SAM)
    assert office.ruling(quoted, BO) == "ham allow-rule"
    assert office.ruling(mail("ham") + GTUBE, ADA) == "spam gtube"
