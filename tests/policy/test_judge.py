"""The steps of the verdict, on a real model and real site data."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from rig.support import make_message
from spamnb import filter as judging
from spamnb.filter import Judge
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.mail.envelope import Envelope
from spamnb.policy import site_data
from spamnb.policy.correspondents import DAYS_OF_DOUBT, remember, sent_mail
from spamnb.policy.hashed_names import today
from spamnb.policy.headers import edits_for, should_reject
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.policy.site_data import OwnThresholds
from spamnb.reasons import STANDINGS
from spamnb.settings import Settings
from spamnb.users import set_thresholds

ADA, BO, SAM = "ada@firm.example", "bo@firm.example", "sam@shop.example"
FAILS = "Authentication-Results: mx.firm.example; dmarc=fail header.from=shop.example"
GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\r\n"


def mail(label, *fields, author=SAM, number=500):
    rest = make_message(label, number).split(b"\r\n", 1)[1]
    return "".join(f"{field}\r\n" for field in (*fields, f"From: {author}")).encode() + rest


HAM, SPAM = mail("ham"), mail("spam")


def sent(*fields, to=SAM):
    lines = (*fields, f"From: Ada <{ADA}>", f"To: {to}", "Message-ID: <1@firm.example>", "", "Hi")
    return "\r\n".join(lines).encode()


class Site:
    def __init__(self, model):
        self.settings = Settings(model=str(model), domain=("firm.example",), reject_score=5.5)
        self.file = Path(f"{model}.site")

    def rule(self, action, pattern, user=None):
        Rulebook(self.settings).add([RuleEntry(action, pattern, user)])

    def teach(self, label, account, *messages, deliberate=True):
        lessons = [make_lesson(each, label, account, self.settings) for each in messages]
        lessons = [lesson._replace(deliberate=deliberate) for lesson in lessons]
        Learner(self.settings, create=True).apply(Changes(learn=lessons))

    def write(self, message, account="ada"):
        return remember(filter(None, [sent_mail(message, account, self.settings)]), self.settings)

    def result(self, message, *recipients, **envelope):
        """Checks that a relay and a single run agree, and that the reasons add up."""
        envelope = Envelope(recipients=recipients, **envelope)
        result, relay = Judge(self.settings).judge(message, envelope), Judge(self.settings)
        relay.refresh()
        assert relay.judge(message, envelope) == result
        assert sum(reason.points for reason in result.reasons) == pytest.approx(result.score)
        return result

    def ruling(self, message, *recipients, **envelope):
        """The verdict and any step that gave it, or the points and name of the standing."""
        result = self.result(message, *recipients, **envelope)
        evidence = Judge(self.settings).scorer.score(message)
        steps = result.reasons[len(evidence.reasons) :]
        is_standing = steps and steps[-1].name in STANDINGS
        verdict = f"{steps[-1].points:+.0f}" if is_standing else result.verdict
        return " ".join([verdict, *(reason.name for reason in steps)])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("judge") / "model.db")
    for label in ("ham", "spam"):
        site.teach(label, "", *(make_message(label, number) for number in range(60)))
    return site.settings.model


@pytest.fixture
def site(trained, tmp_path):
    return Site(shutil.copy(trained, tmp_path))


def test_with_no_site_data_the_points_decide_and_nothing_is_made(site):
    assert (site.ruling(HAM, ADA), site.ruling(SPAM, ADA)) == ("ham", "spam")
    assert should_reject(site.result(SPAM, ADA), site.settings)
    assert not site.file.exists()


def test_gtube_outranks_everything(site):
    site.rule("allow", SAM, ADA)
    result = site.result(HAM + GTUBE, ADA, user="bo")
    assert (result.verdict, result.score, result.reasons[-1].name) == ("spam", 1000, "gtube")


def test_an_authenticated_user_is_not_flagged(site):
    site.rule("block", SAM)
    assert site.ruling(SPAM, ADA, user="bo") == "ham authenticated-user"


def test_users_rules_come_first_then_the_exact_then_block(site):
    site.rule("block", "shop.example")
    assert site.ruling(HAM) == "spam block-rule"
    site.rule("allow", SAM)
    assert site.ruling(SPAM, ADA) == "ham allow-rule"
    site.rule("block", "*.example", ADA)
    for spelling in (ADA, "Ada+news@FIRM.example", "ada"):
        assert site.ruling(HAM, spelling) == "spam block-rule"
    assert site.ruling(SPAM, BO) == "ham allow-rule"
    site.rule("allow", "s*@shop.example", BO)
    site.rule("block", "*m@shop.example", BO)
    assert site.ruling(HAM, BO) == "spam block-rule"


def test_an_allow_rule_cannot_be_borrowed(site):
    site.rule("allow", SAM)
    site.rule("allow", "list:news.shop.example")
    withheld = "spam allow-rule-withheld"
    assert site.ruling(mail("spam", FAILS), ADA) == withheld
    assert site.ruling(mail("spam", FAILS, "List-Id: <news.shop.example>"), ADA) == withheld
    assert site.ruling(mail("spam", author=f"{SAM}, x@evil.example"), ADA) == withheld
    for author in (f'"{SAM}" <x@evil.example>', f"{SAM} <x@evil.example>"):
        assert site.ruling(mail("spam", author=author), ADA, sender=SAM) == "spam"
    site.rule("block", "shop.example")
    assert site.ruling(mail("ham", FAILS), ADA) == "spam block-rule"


def test_blocking_files_mail_as_spam_but_does_not_refuse_it(site):
    site.rule("block", SAM)
    set_thresholds(BO, OwnThresholds(500), site.settings)
    for user, score in ((ADA, 5), (BO, 500)):
        result = site.result(HAM, user)
        assert (result.verdict, result.score) == ("spam", score)
        assert not should_reject(result, site.settings)
    assert should_reject(site.result(SPAM, ADA), site.settings)
    assert not should_reject(site.result(SPAM, ADA, BO), site.settings)


def test_a_users_own_thresholds(site):
    set_thresholds(ADA, OwnThresholds(spam_score=500), site.settings)
    result = site.result(SPAM, ADA)
    assert (result.verdict, site.ruling(SPAM, BO)) == ("unsure", "spam")
    assert dict(edits_for(result, site.settings).add)["X-Spam-Status"].endswith("required=500.0")
    assert not should_reject(result, site.settings)


@pytest.mark.parametrize(
    ("threshold", "action", "flag"), [(1e308, "block", "YES"), (-1e308, "allow", "NO")]
)
def test_no_threshold_is_too_far_out_for_the_headers(site, threshold, action, flag):
    set_thresholds(ADA, OwnThresholds(threshold), site.settings)
    site.rule(action, SAM)
    result = Judge(site.settings).judge(HAM, Envelope(recipients=(ADA,)))
    assert dict(edits_for(result, site.settings).add)["X-Spam-Flag"] == flag


def test_each_account_gets_its_way_on_a_message(site):
    site.teach("spam", "", HAM)
    site.teach("ham", "ada", HAM)
    assert (site.ruling(HAM, ADA), site.ruling(HAM, BO)) == ("ham taught", "spam taught")


def test_a_forged_own_domain_is_spam_even_from_a_correspondent(site):
    site.write(sent(to=BO))
    fails = FAILS.replace("shop.example", "firm.example")
    forged = mail("ham", fails, author=BO)
    assert site.ruling(forged, ADA, client="203.0.113.9") == "spam forged-domain"


def test_three_junked_count_against_a_sender_until_one_is_forgotten(site):
    junked = [mail("ham", number=number, author="x@gmail.com") for number in range(100, 103)]
    site.teach("spam", "ada", *junked)
    following = mail("ham", author="X@gmail.com")
    assert site.ruling(following, ADA) == "+5 junked-sender"
    assert "junked" not in site.ruling(following, BO)
    assert "junked" not in site.ruling(mail("ham", author="y@gmail.com"), ADA)
    forgotten = make_lesson(junked[0], "spam", "ada", site.settings).fingerprint
    Learner(site.settings).apply(Changes(forget=[forgotten]))
    assert "junked" not in site.ruling(following, ADA)


def test_junked_forgeries_do_not_condemn_a_sender_nor_does_failing_free_one(site):
    site.teach("spam", "ada", *(mail("ham", FAILS, number=number) for number in range(100, 103)))
    site.teach("spam", "bo", *(mail("ham", number=number) for number in range(103, 106)))
    assert "junked" not in site.ruling(HAM, ADA)
    forged = mail("ham", FAILS)
    assert site.ruling(forged, ADA) == site.ruling(forged, BO) == "+5 junked-sender"


def test_a_rescue_vouches_for_the_sender_but_not_for_forgeries(site):
    site.teach("ham", "ada", mail("spam", number=100), mail("spam", number=101, author=ADA))
    assert site.ruling(SPAM, ADA) == "-5 known-sender"
    assert "known" not in site.ruling(SPAM, BO)
    assert "known" not in site.ruling(mail("spam", FAILS), ADA)
    assert "known" not in site.ruling(mail("spam", author=ADA), ADA)


def test_rescuing_mail_that_fails_authentication_ends_the_junking_of_such_mail(site):
    site.teach("spam", "ada", *(mail("ham", number=number) for number in range(100, 103)))
    site.teach("ham", "ada", mail("ham", FAILS, number=103))
    assert site.ruling(mail("ham", FAILS), ADA) == "-5 known-sender"


def test_a_bare_recipients_own_address_earns_no_trust(site):
    site.settings = replace(site.settings, domain=())
    site.teach("ham", "ada", mail("ham", number=100, author=ADA))
    assert site.ruling(mail("spam", author=ADA), "ada") == "spam"


def test_one_junks_a_newsletter_that_another_keeps(site):
    issues = [
        mail("ham", "List-Id: <news.shop.example>", author=f"{number}@shop.example", number=number)
        for number in range(100, 155)
    ]
    site.teach("ham", "bo", *issues[:5], deliberate=False)
    site.teach("spam", "ada", *issues[:30])
    judge = Judge(site.settings)
    evidence = judge.scorer.score_all(issues[30:])
    results = [judge.decide_each(each, Envelope(recipients=(ADA, BO))) for each in evidence]
    assert {bo.verdict for _, bo in results} == {"ham"}
    assert sum(ada.verdict == "spam" for ada, _ in results) >= 0.9 * len(results)


def test_correspondents_and_replies(site):
    assert site.write(sent("Cc: Zoë <zoe+a@bücher.example>, ada+me@firm.example")) == 2
    assert site.write(sent()) == 0
    assert (site.ruling(SPAM, ADA), site.ruling(SPAM, BO)) == ("-5 correspondent", "spam")
    assert site.ruling(mail("spam", author="ZOE@xn--bcher-kva.example"), ADA) == "-5 correspondent"
    assert site.ruling(mail("spam", FAILS), ADA) == "spam"
    assert site.ruling(mail("spam", author=ADA), ADA) == "spam"
    for message_id, ruling in (("1", "-5 reply"), ("2", "spam")):
        reply = mail("spam", FAILS, f"In-Reply-To: <{message_id}@firm.example>")
        assert (site.ruling(reply, ADA), site.ruling(reply, BO)) == (ruling, "spam")
    assert not any(text in site.file.read_bytes() for text in (b"shop.example", b"1@firm"))


@pytest.mark.parametrize("field", ["Auto-Submitted: auto-replied", "Return-Path: <>"])
def test_automatic_mail_teaches_nothing(site, field):
    assert sent_mail(sent(field), "ada", site.settings) is None


def test_with_no_domain_a_bare_account_is_known_by_its_from_address(site):
    site.settings = replace(site.settings, domain=())
    site.write(sent())
    site.write(sent(to="x@evil.example"), "bo@firm.example")
    assert site.ruling(SPAM, ADA) == site.ruling(SPAM, "ada") == "-5 correspondent"
    assert site.ruling(mail("spam", author="x@evil.example"), ADA) == "spam"


def test_correspondents_expire_and_are_swept_away(site, monkeypatch):
    site.write(sent())
    reply = mail("spam", "References: <1@firm.example>")
    for days, ruling in ((89, "-5 reply"), (92, "-5 correspondent"), (402, "spam")):
        monkeypatch.setattr(judging, "today", lambda days=days: today() + days)
        assert site.ruling(reply, ADA) == ruling
    relay = Judge(site.settings)
    for days in (402, 402 + DAYS_OF_DOUBT):
        monkeypatch.setattr(judging, "today", lambda days=days: today() + days)
        relay.note_sent(relay.scorer.score(HAM), Envelope(BO, (SAM,), user="bo"))
        relay.save_sent()
    monkeypatch.undo()
    assert site.ruling(reply, ADA) == "spam"


def test_outgoing_mail_teaches_once_the_store_is_free(site):
    site.rule("allow", "other.example")
    relay, outgoing = Judge(site.settings), Envelope(ADA, (SAM,), user="ada")
    relay.warm_up()
    evidence = relay.scorer.score(sent(to="undisclosed:;"))
    relay.note_sent(evidence, outgoing._replace(user=None, recipients=("x@evil.example",)))
    relay.note_sent(evidence, outgoing._replace(sender="", recipients=("x@evil.example",)))
    with closing(sqlite3.connect(site.file)) as other:
        other.execute("BEGIN IMMEDIATE")
        relay.note_sent(evidence, outgoing)
        assert not relay.refresh()
        assert "busy" in relay.problem
    assert (relay.refresh(), relay.problem) == (True, None)
    assert site.ruling(SPAM, ADA) == "-5 correspondent"
    assert site.ruling(mail("spam", author="x@evil.example"), ADA) == "spam"


def test_a_shared_copy_is_lenient_and_shows_nothing_of_any_recipient(site):
    plain = site.result(HAM, ADA, BO)
    site.rule("block", SAM, ADA)
    assert site.result(HAM, ADA, BO) == plain
    assert site.ruling(HAM, ADA, "ada+x@firm.example") == "spam block-rule"
    site.rule("allow", SAM, BO)
    set_thresholds(BO, OwnThresholds(-7, -9), site.settings)
    by_rule = site.result(SPAM, ADA, BO)
    assert (by_rule.verdict, by_rule.reasons[-1].name) == ("ham", "policy")
    assert not should_reject(by_rule, site.settings)
    site.write(sent(), "cy")
    by_standing = site.result(SPAM, ADA, "cy@firm.example")
    assert (by_standing.verdict, by_standing.reasons[-1].name) == ("unsure", "policy")


def test_a_colleagues_block_does_not_get_mail_refused_that_would_be_filed_as_spam(site):
    site.settings = replace(site.settings, reject_score=5.0)
    site.rule("block", SAM, ADA)
    set_thresholds(BO, OwnThresholds(-99), site.settings)
    results = [site.result(HAM, *recipients) for recipients in ([ADA], [BO], [ADA, BO])]
    assert {result.verdict for result in results} == {"spam"}
    assert [should_reject(result, site.settings) for result in results] == [True, False, False]


def test_a_relay_follows_removals(site):
    site.rule("allow", SAM, ADA)
    site.rule("allow", SAM, BO)
    relay = Judge(site.settings)
    relay.warm_up()
    Rulebook(site.settings).remove([SAM], ADA)
    assert (relay.refresh(), relay.refresh()) == (True, False)
    results = relay.decide_each(relay.scorer.score(SPAM), Envelope(recipients=(ADA, BO)))
    assert [result.verdict for result in results] == ["spam", "ham"]


@pytest.mark.parametrize("harm", [lambda file: file.write_text("?" * 200), Path.unlink])
def test_the_last_good_copy_serves_even_after_new_settings(site, harm):
    site.rule("allow", SAM)
    relay, good = Judge(site.settings), site.file.read_bytes()
    relay.warm_up()
    harm(site.file)
    relay = Judge(site.settings, relay)
    assert not relay.refresh()
    assert str(site.file) in relay.problem
    assert relay.judge(SPAM, Envelope(recipients=(ADA,))).verdict == "ham"
    site.file.write_bytes(good)
    site.rule("block", SAM)
    assert (relay.refresh(), relay.problem) == (True, None)
    assert relay.judge(HAM, Envelope()).verdict == "spam"


def test_outgoing_mail_does_not_put_empty_site_data_in_place_of_the_lost(site):
    site.rule("allow", SAM)
    relay, good = Judge(site.settings), site.file.read_bytes()
    relay.warm_up()
    site.file.unlink()
    relay.note_sent(relay.scorer.score(HAM), Envelope(ADA, ("x@example.org",), user="ada"))
    relay.refresh()
    assert "is gone" in relay.problem
    assert relay.judge(SPAM, Envelope(recipients=(ADA,))).verdict == "ham"
    site.file.write_bytes(good)
    relay.refresh()
    assert site.ruling(mail("spam", author="x@example.org"), ADA) == "-5 correspondent"


def test_training_does_not_hide_the_loss_of_the_rules(site):
    site.rule("allow", SAM)
    relay = Judge(site.settings)
    relay.warm_up()
    site.file.unlink()
    site.write(sent(to="x@example.org"))
    relay.refresh()
    assert "was lost" in relay.problem
    assert relay.judge(SPAM, Envelope(recipients=(ADA,))).verdict == "ham"
    site.rule("block", SAM)
    assert (relay.refresh(), relay.problem) == (True, None)
    Rulebook(site.settings).remove([SAM])
    assert (relay.refresh(), relay.problem) == (True, None)


def test_a_program_that_never_refreshes_gets_the_rules_once_they_can_be_read(site, monkeypatch):
    monkeypatch.setattr(site_data, "SECONDS_BETWEEN_TRIES", 0)
    site.rule("allow", SAM)
    program, good = Judge(site.settings), site.file.read_bytes()
    site.file.write_text("?" * 200)
    assert program.judge(SPAM, Envelope()).verdict == "spam"
    site.file.write_bytes(good)
    assert (program.judge(SPAM, Envelope()).verdict, program.problem) == ("ham", None)


def test_with_no_good_copy_mail_is_judged_but_never_refused(site):
    site.file.write_text("?" * 200)
    result = site.result(SPAM, ADA, BO)
    assert result.verdict == "spam"
    assert not should_reject(result, site.settings)


@pytest.mark.parametrize("recipient", ["", "@", "\udcff@firm.example", "a\0b", "a" * 999])
def test_any_recipient_gets_the_sites_rules(site, recipient):
    site.rule("block", SAM)
    assert site.ruling(HAM, recipient) == "spam block-rule"
