"""Claims that anyone can make: what they give back, and that honest mail still gets by.

The mail here is model-made.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import claims
from spamnb.reading.read import read
from spamnb.reasons import EXCUSED_BY, FACTS
from spamnb.scoring.scorer import Scorer
from spamnb.scoring.weigher import MOST_CREDIT, reasons_of, weighed_facts
from spamnb.settings import Settings

POINTS = {name: fact.prior for name, fact in FACTS.items()}
SIGNED = "DKIM-Signature: v=1; d=mailing.example; s=a"
PROGRAM = "User-Agent: Mozilla Thunderbird"
LIST = "List-Post: <mailto:talk@lists.example>"
REPLY = ("Subject: Re: plans", "In-Reply-To: <1@firm.example>")
HEATER = "Portable Heater <x81@plovent.example>"
LONG = "It warms a room in two minutes, and costs next to nothing to run through the winter. " * 2


def mail(author, *fields, text=LONG, link="https://shop.example/a", kind="html"):
    anchor = f'<a href="{link}">here</a>' if link and kind == "html" else link
    lines = [f"From: {author}", *fields, "To: ada@site.example"]
    lines += [f"Content-Type: text/{kind}; charset=utf-8", "", text, anchor]
    return "\n".join(lines).encode()


def points(message):
    return dict(reasons_of(0, weighed_facts(read(message, Settings()).facts, POINTS)))


def suspicions(message):
    return {name: each for name, each in points(message).items() if each > 0}


HEADER_CLAIMS = [
    claims.postmaster,
    claims.service,
    claims.program,
    claims.via,
    claims.discussion_list,
    claims.reply,
    claims.own_notice,
    claims.whole_bounce,
]
PITCHES = [
    mail(author, "X-Priority: 1", "Reply-To: a@gmail.com", *fields, text=text, link=link)
    for author in (HEATER, "Your Netflix <a@plovent.example>", "Dear Netflix <a@plovent.app>")
    for fields in ((), (SIGNED,))
    for text, link in (("Cy wrote: look", "https://plovent.app/"), (LONG, "https://bit.ly/a"))
]


@given(st.sampled_from(PITCHES), st.lists(st.sampled_from(HEADER_CLAIMS), unique=True))
def test_no_claims_remove_a_suspicion_or_take_off_more_than_the_cap(pitch, made):
    claimed = claims.together(*made)(pitch)
    assert suspicions(pitch).items() <= suspicions(claimed).items()
    assert sum(points(claimed).values()) >= sum(suspicions(pitch).values()) - MOST_CREDIT - 1e-9


@pytest.mark.parametrize(
    ("message", "credits"),
    [
        (mail(HEATER), {}),
        (mail(HEATER, PROGRAM), {"personal": -4}),
        (mail(HEATER, PROGRAM, link=""), {"personal": -1.2}),
        (mail(HEATER, PROGRAM, "Date: 04-22-2026"), {}),
        (mail(HEATER, PROGRAM, text="Unsubscribe"), {}),
        (mail(HEATER, PROGRAM, "List-Unsubscribe: <mailto:a@b.example>"), {}),
        (mail(HEATER, "Feedback-ID: 1", SIGNED), {"mailing-service": -2}),
        (mail(HEATER, "Feedback-ID: 1"), {}),
        (mail(HEATER, "Feedback-ID: 1", SIGNED, "Return-Path: <x81@plovent.example>"), {}),
        (mail("PayPal <a@plovent.example>", "Feedback-ID: 1", SIGNED), {}),
        (mail("Billing via Talk <a@plovent.example>"), {}),
        (mail("Billing via Talk <talk@plovent.example>"), {"on-behalf": -3.2}),
        (mail("Billing via Chat <a@lists.example>", LIST), {"on-behalf": -3.2}),
        (mail(HEATER, LIST), {}),
        (mail(HEATER, LIST, "Reply-To: a@gmail.com"), {}),
        (mail("Billing <a@lists.example>", LIST, "Reply-To: a@gmail.com"), {"list-post": -1.5}),
        (mail(HEATER, LIST, "Authentication-Results: mx; dmarc=fail"), {"list-post": -2.5}),
        (mail("Billing <a@plovent.example>", *REPLY), {}),
        (mail("Billing <a@plovent.example>", *REPLY, text="Cy wrote: so"), {"reply-headers": -3}),
        (mail("Billing <a@site.example>", link="https://site.example/"), {"own-notice": -2}),
        (mail("Billing <a@site.example>"), {}),
        (claims.postmaster(mail(HEATER)), {}),
        (claims.whole_bounce(mail(HEATER)), {"bounce": -2.8}),
        (mail("MAILER-DAEMON", text="cy@b.example: 550 no", kind="plain"), {"bounce": -4}),
    ],
)
def test_a_claim_counts_only_if_the_message_is_in_character(message, credits):
    found = {name: each for name, each in points(message).items() if each < 0}
    assert found == pytest.approx(credits)


def test_a_name_fits_its_address_only_outside_bulk_mail_whatever_the_header_claims():
    product = "Portable Heater <heater@plovent.example>"
    assert "name-unrelated" not in points(mail(product))
    assert "name-unrelated" in points(mail(product, "Date: 04-22-2026"))
    for claim in HEADER_CLAIMS:
        assert "name-unrelated" in points(claim(mail(product, SIGNED, text="Unsubscribe")))


def test_a_pasted_address_is_no_pitch():
    pasted = mail(HEATER, text='<a href="https://www.shop.example/a">shop.example/a</a>', link="")
    assert {"few-links", "little-text"}.isdisjoint(points(pasted))
    assert {"few-links", "little-text"} <= set(points(pasted.replace(b"//www.shop", b"//evil")))


def test_a_lists_own_habits_earn_the_author_nothing():
    fields = ("DKIM-Signature: d=plovent.example", SIGNED, "List-Unsubscribe-Post: a")
    habits = {"signed-twice", "one-click-unsubscribe"}
    assert habits <= set(points(mail(HEATER, *fields)))
    assert habits.isdisjoint(points(mail(HEATER, LIST, *fields)))
    # Some newsletters give their web page there.
    assert habits <= set(points(mail(HEATER, "List-Post: <https://plovent.example/1>", *fields)))


def test_lessons_do_not_count_an_excused_fact_as_that_fact():
    facts = read(mail(HEATER, PROGRAM), Settings()).facts
    assert f"few-links{EXCUSED_BY}personal" in facts and "few-links" not in facts


@pytest.mark.parametrize(
    ("learned", "expected"), [(0, -1), (-0.5, -1), (-2, -2), (2.5, 1.5)], ids=str
)
def test_an_excuse_and_what_lessons_say_of_it_do_not_add_up(learned, expected):
    weights = {"dkim-fail": 1, "list-post": learned}
    found = dict(reasons_of(0, weighed_facts(["dkim-fail/list-post", "list-post"], weights)))
    assert found["list-post"] == expected


def test_an_excused_fact_never_speaks_for_the_sender():
    assert reasons_of(0, weighed_facts(["few-links/personal"], {"few-links": -2})) == [("words", 0)]


OUTLOOK = ("Thread-Index: AQHb", "DKIM-Signature: d=harlow.onmicrosoft.com")
GMAIL = ("Message-ID: <CA1@mail.gmail.com>", "DKIM-Signature: d=gmail.com")
DRIVE = "https://drive.google.com/file/d/1"
GOOD = {
    "a link from a colleague": mail("Bo Lind <bo@site.example>", PROGRAM, text="Slides are"),
    "a photo album": mail("Mum <kp1954@gmail.com>", *GMAIL, text="Photos!", link=DRIVE),
    "an urgent note": mail(
        "Cy Hart <ch12@harlow.example>", *OUTLOOK, "Importance: high", text="Please sign by noon"
    ),
    "a name like a brand": mail("Jo Norton <jnorton@harlow.example>", *OUTLOOK, text="The plan is"),
    "a shortened link": mail(
        "Bo Lind <bo.lind@gmail.com>", *GMAIL, text="Saw this", link="https://bit.ly/a"
    ),
    "a note in German": mail(
        "Uwe Brandt <ub@tischlerei.example>",
        *OUTLOOK,
        text="Guten Tag Frau König, anbei wie besprochen unser Angebot für die Küche. Gruß, Uwe",
    ),
    "a designer's own ending": mail(
        "Bo Lind <bo@oak.design>",
        "DKIM-Signature: d=oak.design",
        text="Hi Ada, the drafts that we talked about on Monday are ready for your review.",
        link="https://oak.design/drafts",
    ),
    "a club's news": mail(
        "Riverside Rowing <post@rrc1921.example>",
        "Feedback-ID: 1:a",
        SIGNED,
        "Reply-To: rowing.sec@gmail.com",
        "List-Unsubscribe: <mailto:a@mailing.example>",
        text="Training moves to Tuesday at six from next week, as the boathouse roof is being "
        "mended. Please put your name on the rota if you can help on the bank.",
    ),
    "a shared file": mail(
        '"Cy Hart (via Google Drive)" <drive-shares-noreply@google.com>',
        "Reply-To: cy@gmail.com",
        "DKIM-Signature: d=google.com",
        text="Cy Hart has shared a folder with you: Minutes of the October meeting",
        link=DRIVE,
    ),
    "a post in French": mail(
        "Léa Roux <lea@roux.example>",
        LIST,
        "Reply-To: talk@lists.example",
        "DKIM-Signature: d=roux.example",
        "Authentication-Results: mx; dkim=fail; dmarc=fail",
        text="Bonjour à tous, quelqu'un sait pourquoi la compilation échoue depuis hier soir ?",
        link="",
        kind="plain",
    ),
}


@pytest.mark.parametrize("name", GOOD)
def test_the_starter_does_not_flag_honest_mail_for_its_habits(name):
    assert Scorer(Settings()).score(GOOD[name]).score < 5
