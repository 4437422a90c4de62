import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.support import ROOT
from spamnb.reading.read import read
from spamnb.reasons import EXCUSED_BY, EXCUSES, FACTS, Scope
from spamnb.settings import Settings

SETTINGS = Settings(trust_results=("mx",), domain=("site.example",))
SHOP = "Acorn Books <orders@acornbooks.example>"
PERSON = "Bo Lind <bo.lind@firm.example>"
SIGNED = "DKIM-Signature: d=mailing.example"
TEXT = "<p>Here is enough text for a message that is not a mere picture with a link on it.</p>" * 2


def facts(*fields, **rest):
    """Those that nothing excuses."""
    return {name for name in marked_facts(*fields, **rest) if EXCUSED_BY not in name}


def marked_facts(*fields, author=SHOP, links=(), text=TEXT):
    anchors = (
        each if "<" in each else f'<a href="https://{each}/{at}">this</a>'
        for at, each in enumerate(links)
    )
    lines = [*fields, f"From: {author}", "Content-Type: text/html; charset=utf-8", "", text]
    message = "\n".join([*lines, *anchors]).encode()
    return read(message, SETTINGS).facts - set(Scope)


@pytest.mark.parametrize(
    ("author", "expected"),
    [
        (SHOP, "name-matches-domain"),
        ("The New Town Herald <a@mail.nth.example>", "name-matches-domain"),
        ("PayPal <service@mail.paypal.co.uk>", "name-matches-domain"),
        ("Acorn Bank Mastercard <cards@acornbank.example>", "name-matches-domain"),
        ("Mail Support <a@mailbulk.example>", "name-unrelated"),
        ("Acorn Books <a@acornbooks.bulk.example>", "name-unrelated"),
        ("Billing Team <x81@gmail.com>", "name-unrelated from-free-mail"),
        (PERSON, ""),
        ("Jo Norton <jnorton@firm.example>", ""),
        ("Bo Lind <x81@gmail.com>", "from-free-mail"),
        ("王小明 <wxm@firm.example>", ""),
        ("Bo via Google Docs <noreply@docs.example>", ""),
        ("PayPal via Talk <a@bulk.example>", "name-borrows-brand"),
        ("Renew Norton <a@bulk.example>", "name-borrows-brand"),
        ("Pay Pal <a@bulk.example>", "name-borrows-brand"),
        ("Your_Netf1ix_Account <a@bulk.example>", "name-borrows-brand"),
        ("PayPal <a@paypal-login.example>", "name-borrows-brand"),
        ("PayPal <paypal@paypal.shop>", "name-borrows-brand from-new-ending"),
        ('"pay@bank.example" <a@bulk.example>', "name-shows-other-address"),
        ('"bo@firm.example" <bo@firm.example>', "name-matches-domain"),
        ("Bo Lind <bo.lind@bulk.xyz>", "name-unrelated from-new-ending"),
        ("Acorn <a@acorn.firebaseapp.com>", "name-unrelated from-hosted"),
        ("Acorn <a@acorn.onmicrosoft.com>", "name-unrelated from-hosted"),
        ("a@wzrpflzg.example", "from-random"),
        ("a@wzrpflzg.mailing.example", ""),
        ("a@angstschweiss.example", ""),
        ("Аcorn Bооks <a@acornbooks.example>", "name-matches-domain disguised-letters"),
        ("Acorn Books", "from-broken"),
        ("root", ""),
        ('"Acorn", <a@acorn.example>', "name-matches-domain from-broken"),
        ("bo@firm.example, cy@firm.example", "from-broken"),
    ],
)
def test_the_author(author, expected):
    assert facts(author=author) - {"unsigned"} == set(expected.split())


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["Reply-To: help@acornbooks.example", "To: bo@firm.example"], ""),
        (["Reply-To: Agent <x81@gmail.com>"], "reply-to-free-mail"),
        (["Reply-To: a@desk.example"], "reply-to-elsewhere"),
        (["Reply-To: a@b.example", "List-Post: <mailto:a@b.example>"], "list-post"),
        (["Return-Path: <bounce@mailing.example>"], ""),
        (["Return-Path: <a@bulk.top>"], "return-path-elsewhere"),
        (["DKIM-Signature: v=1;\n d=Mail.AcornBooks.example; s=a"], "signed-by-sender"),
        (["DKIM-Signature: d=bulk.example"] * 2, "signed-by-other"),
        (["DKIM-Signature: d=bulk.example", "DKIM-Signature: d=more.example"], "signed-by-other"),
        (
            ["DKIM-Signature: d=acornbooks.example", "DKIM-Signature: d=mailing.example"],
            "signed-by-sender signed-twice",
        ),
        (["To: undisclosed-recipients:;"], "recipients-hidden"),
        (["To: <Bo@firm.example>", "Subject: bo@firm.example is full"], "subject-has-recipient"),
        (["To: root"], ""),
        (["Date: 04-22-2026"], "date-broken"),
        (["Date: Mon, 2 Mar 2026 10:00:00 +0000", "X-Priority: 3"], ""),
        (["Subject: 𝐅𝐫𝐞𝐞 books"], "disguised-letters"),
        (["Subject: [SPAM] [talk] Re: books", "In-Reply-To: <1@firm.example>"], "reply-headers"),
        (["List-Unsubscribe-Post: List-Unsubscribe=One-Click"], ""),
        (["List-Unsubscribe-Post: a", SIGNED], "one-click-unsubscribe signed-by-other"),
        (["Authentication-Results: mx; dmarc=pass"], "dmarc-pass"),
        (["Authentication-Results: other; spf=pass; dkim=pass; dmarc=pass"], ""),
        (["Authentication-Results: mx; spf=none; dkim=none; dmarc=temperror"], ""),
        (["Authentication-Results: other; spf=fail; dkim=fail"], "spf-fail dkim-fail"),
        (["Authentication-Results: mx; spf=fail; dmarc=pass"], "dmarc-pass"),
        (["Authentication-Results: dmarc=fail; compauth=fail"], "dmarc-fail"),
        (["Authentication-Results: dmarc=none; compauth=fail"], "compauth-fail"),
        (["Received-SPF: SoftFail (mx: unsure)"], "spf-softfail"),
    ],
)
def test_other_fields(fields, expected):
    assert facts(*fields) - facts() == set(expected.split())


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        (["www.acornbooks.example"], "few-links links-to-sender"),
        (["a.example"] * 4, ""),
        (["a.example"] * 9 + ["bit.ly"], "many-links"),
        (["a.example"] * 4 + ["bit.ly"], "link-shortened"),
        (["203.0.113.9", "a.top"], "few-links link-numeric link-new-ending"),
        (["photos.app.goo.gl"], "few-links"),
        (["a.pages.dev"], "few-links link-hosted"),
        (["s3.amazonaws.com"], "few-links link-hosted"),
        (['<a href="//evil.example">https://bank.example/</a>'], "few-links link-shows-other-host"),
        (['<a href="//a.bank.example">https://www.bank.example/</a>'], "few-links"),
    ],
)
def test_links(links, expected):
    assert facts(links=links) - facts() == set(expected.split())


STRANGER = "Billing <a@plovent.example>"
PRODUCT = "Portable Heater <heater@plovent.example>"


@pytest.mark.parametrize(
    ("author", "fields", "text", "expected"),
    [
        (STRANGER, [], "", True),
        ("noreply@plovent.example", [], "", True),
        (STRANGER, [], "Yours, Plo-Vent Ltd", False),
        (STRANGER, ["Subject: Your Plovent bill"], "", False),
        ("Billing <a@getploventhq.example>", [], "Yours, Plovent", False),
        (STRANGER, ["X-SG-EID: a", SIGNED], "", False),
        (STRANGER, ["X-SG-EID: a"], "", True),
        (STRANGER, ["To: ada@plovent.example"], "", True),
        ("Billing <a@site.example>", ["To: ada@site.example"], "", False),
        (STRANGER, ["User-Agent: Roundcube"], "", True),
        (PRODUCT, [], "", False),
        (PRODUCT, [], "Unsubscribe", True),
        (PRODUCT, ["List-Unsubscribe: <mailto:a@b.example>"], "", True),
        (PRODUCT, [], "Unsubscribe from Plovent", False),
        (PRODUCT, ["In-Reply-To: <1@firm.example>"], "Unsubscribe", False),
        ("Cy Hart <a@plovent.example>", ["User-Agent: a"], "Unsubscribe", True),
        ("Cy Hart <a@plovent.example>", ["User-Agent: a"], "Bo wrote: Unsubscribe", False),
    ],
)
def test_mail_that_never_says_whose_it_is(author, fields, text, expected):
    found = facts(*fields, author=author, links=[author.strip(">").split("@")[1]], text=TEXT + text)
    assert ("domain-unmentioned" in found) == expected
    assert not {"domain-unmentioned", "links-to-sender"} <= found


@pytest.mark.parametrize(
    "field", ["Thread-Index: AQH", "Message-ID: <CA1@mail.gmail.com>", "X-Mailer: iPhone Mail (22)"]
)
@pytest.mark.parametrize("address", ["b1234@college.example", "office@college.example"])
def test_a_mail_program_shows_a_person_whatever_the_address(field, address):
    note = {"author": f"Cy Hart <{address}>", "links": ["a.example"]}
    assert facts(field, **note) == {"unsigned"}
    assert "name-unrelated" in facts(**note)


def test_only_a_person_may_claim_a_high_priority():
    assert "high-priority" in facts("X-Priority: 1 (Highest)", author=STRANGER)
    assert "high-priority" not in marked_facts("X-Priority: 1 (Highest)", author=PERSON)


def test_a_firms_own_new_ending_counts_once():
    found = facts(author="Acorn <a@acorn.app>", links=["acorn.app"])
    assert "from-new-ending" in found and "link-new-ending" not in found


def test_a_picture_with_a_link_has_little_text():
    assert "little-text" in facts(links=["a.example"], text="")


def test_a_persons_short_note_with_a_link_is_not_suspect():
    assert facts("X-Priority: 1", author=PERSON, links=["a.example"], text="See") == {"unsigned"}
    own = facts(author="Bo Lind <bo@oak.design>", links=["oak.design"])
    assert own == {"unsigned", "from-new-ending", "links-to-sender"}


@pytest.mark.parametrize(("client", "blamed"), [("192.168.1.5", False), ("203.0.113.9", True)])
def test_the_sites_own_machines_are_not_blamed_for_failing_its_checks(client, blamed):
    fields = (
        "Authentication-Results: mx; dmarc=fail",
        f"Received: from nas (nas [{client}]) by mx",
    )
    assert ("dmarc-fail" in facts(*fields, author="nas@site.example")) == blamed
    assert "dmarc-fail" in facts(*fields, author="nas@other.example")


def test_the_manual_gives_every_fact_with_its_prior():
    rows = re.findall(
        r"^\| `([a-z-]+)` \| ([-+−][\d.]+|0) \|", (ROOT / "docs/senders.md").read_text(), re.M
    )
    assert {name: float(points.replace("−", "-")) for name, points in rows} == {
        name: fact.prior for name, fact in FACTS.items()
    }


NAMES = ["From", "Reply-To", "Return-Path", "DKIM-Signature", "Authentication-Results", "Subject"]
PIECES = [
    *'"\\()<>@,;=. \0é',
    "xn--",
    "d=",
    "PayPal",
    "a.shop",
    "compauth=hardfail",
    "dkim=softfail",
]
VALUES = st.lists(st.sampled_from(PIECES)).map("".join)


@given(st.lists(st.tuples(st.sampled_from(NAMES), VALUES)), VALUES, st.lists(VALUES))
def test_any_mail_gives_only_facts_of_the_table(fields, author, links):
    for each in marked_facts(*map(": ".join, fields), author=author, links=links):
        name, _, excuse = each.partition(EXCUSED_BY)
        assert name in FACTS and excuse in ("", *EXCUSES)
