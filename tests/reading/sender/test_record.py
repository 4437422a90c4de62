import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.mail.fields import read_head
from spamnb.reading.sender.impostors import site_of
from spamnb.reading.sender.keys import sender_key
from spamnb.reading.sender.record import read_sender
from spamnb.reading.sender.results import results_for
from spamnb.settings import Settings

SITE = site_of(
    Settings(
        domain=("harbour.example",),
        protected_name=("Ada King <ada@harbour.example>", '"King, Ada" <ada.king@gmail.com>'),
        trust_results=("MX.harbour.example",),
    )
)
ADA = "From: Ada King <ada@harbour.example>"
OURS = "Authentication-Results: mx.harbour.example; "
OTHERS = "Authentication-Results: mx.other.example; "
FAIL = "spf=fail smtp.mailfrom=harbour.example; dmarc=fail header.from=harbour.example"
PASS = "dkim=pass header.d=harbour.example; dmarc=pass header.from=harbour.example"
BORDER = "Received: from out.evil.example (out.evil.example [203.0.113.9]) by mx"
CRON = "Received: by mx.harbour.example (Postfix, from userid 0) id 4F2"
LIST = ("List-Id: Talk <talk.lists.example.org>", "List-Post: <mailto:talk@lists.example.org>")


def impersonation(sender, client):
    return None if sender.is_inside(client) else sender.claim


def sender(*fields):
    head = read_head("\n".join((*fields, "", "Hello")).encode())
    return read_sender(head, results_for(head, SITE, None, None), SITE)


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([], "unknown"),
        ([OURS + PASS], "pass"),
        ([OTHERS + PASS], "unknown"),
        ([OURS + FAIL], "fail"),
        ([OTHERS + FAIL], "fail"),
        ([OTHERS + "spf=none", OTHERS + FAIL], "fail"),
        ([OTHERS + "spf=none", BORDER, OTHERS + FAIL], "unknown"),
        ([OURS + FAIL, OURS + PASS], "fail"),
        ([OURS + "dmarc=fail", OURS + "dkim=pass header.d=harbour.example"], "fail"),
        ([OTHERS + PASS, OURS + FAIL], "fail"),
        ([OURS + "dmarc=none", OURS + "dmarc=pass"], "unknown"),
        ([OURS + "dkim=pass header.d=evil.example"], "unknown"),
        ([OURS + "dmarc=pass header.from=evil.example"], "unknown"),
        ([OURS + "dkim=pass header.i=@mail.harbour.example"], "pass"),
        ([OURS + "spf=pass smtp.mailfrom=bounces@harbour.example"], "pass"),
        ([OURS + "spf=fail; dkim=pass header.d=harbour.example"], "pass"),
        ([OTHERS + "spf=fail; dkim=pass header.d=harbour.example"], "unknown"),
        ([OURS + "dkim=fail header.d=lists.example.org"], "unknown"),
        ([OURS + "spf=temperror; dkim=permerror; dmarc=temperror"], "unknown"),
        (["Received-SPF: Fail (mailfrom) envelope-from=a@harbour.example;"], "fail"),
        (["Received-SPF: softfail", OTHERS + PASS], "fail"),
        ([OURS + "dkim=pass header.d=harbour.example", "Received-SPF: fail"], "pass"),
        ([BORDER, OURS + PASS], "pass"),
        ([OURS + "dkim=none", "Received: from localhost ([127.0.0.1]) by mx", OURS + PASS], "pass"),
        ([OURS + "dkim=none", BORDER, OURS + PASS], "unknown"),
        ([OURS + "spf=fail", BORDER, OURS + PASS], "fail"),
        (["Received-SPF: fail", BORDER, OURS + PASS], "fail"),
    ],
)
def test_whether_from_is_proven(results, expected):
    found = sender(*results, BORDER, ADA)
    assert found.authentication == expected
    assert impersonation(found, None) == ("forged-domain" if expected == "fail" else None)


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        (OURS + "dmarc=temperror header.from=harbour.example", True),
        (OURS + "spf=temperror smtp.mailfrom=a@out.harbour.example", True),
        (OURS + "dkim=temperror header.d=harbour.example; dmarc=none", True),
        (OTHERS + "dmarc=temperror header.from=harbour.example", False),
        (OURS + "spf=temperror smtp.mailfrom=evil.example; dmarc=none", False),
        (OURS + "dkim=temperror header.d=evil.example; spf=temperror", False),
        (OURS + "dkim=temperror header.d=harbour.example; dmarc=fail", False),
        (OURS + "spf=temperror smtp.mailfrom=harbour.example; " + PASS, False),
    ],
)
def test_only_trouble_with_the_authors_dns_leaves_it_undecided(results, expected):
    assert sender(results, BORDER, ADA).undecided is expected


@pytest.mark.parametrize(
    ("hops", "client", "forged"),
    [
        ([CRON], None, False),
        (["Received: from root by mx with local (Exim 4.96)"], None, False),
        (["Received: from nas (nas.lan [192.168.1.5]) by mx", CRON], "192.168.1.5", False),
        ([], "::1", False),
        ([], None, True),
        ([CRON], "203.0.113.9", True),
        ([BORDER, CRON], None, True),
        ([BORDER], "127.0.0.1", True),
        (["Received: from [10.0.0.1] (unknown [203.0.113.9]) by mx"], None, True),
    ],
)
def test_only_mail_from_outside_is_forged(hops, client, forged):
    found = sender(OURS + FAIL, *hops, "From: root@nas.harbour.example (Cron Daemon)")
    assert impersonation(found, client) == ("forged-domain" if forged else None)


@pytest.mark.parametrize(
    "author",
    [
        "Ada King <ceo@evil.example>",
        '"KING, Ada" <ceo@evil.example>',
        "King, Ada <ceo@evil.example>",
        "Dr. Ada M. King (CEO) <ceo@evil.example>",
        "ceo@evil.example (Ada King)",
        "AdaKing <ceo@evil.example>",
        "Аdа K\u200bíng <ceo@evil.example>",
        "Ada Klng <ceo@evil.example>",
        "=?utf-8?b?QWRhIEtpbmc=?= <ceo@evil.example>",
        '"Ada King <ada@harbour.example>" <ceo@evil.example>',
        "Ada King <bo@evil.example> <ceo@evil.example>",
        f"({'x' * 2000}) Ada King <ceo@evil.example> ({'x' * 2000})",
        '"Ada@harbour.example" <ceo@evil.example>',
        "Ada King via Talk <ceo@evil.example>",
        "Bo <bo@evil.example>, Ada King <ceo@evil.example>",
        "Bo <bo@evil.example>\nFrom: Ada King <ceo@evil.example>",
        "Ada King" + "\n " * 5000 + "<ceo@evil.example>",
    ],
    ids=lambda author: author[:50],
)
@pytest.mark.parametrize("more", [(), LIST])
def test_a_protected_name_on_another_address(author, more):
    assert sender(f"From: {author}", *more).claim == "protected-name"


@pytest.mark.parametrize(
    "fields",
    [
        ["From: Ada King <ADA+news@Harbour.example>"],
        ["From: Ada King <ada.king@gmail.com>"],
        ['From: "ada@harbour.example" <ada.king@gmail.com>'],
        ["From: Ada Kingston <ada@other.example>"],
        ["From: Canada Kingdom <ada@other.example>"],
        ["From: Ada King <tickets@harbour.example>", OURS + PASS],
        ["From: Ada King via Talk <talk@lists.example.org>", *LIST],
        ["From: Ada King <ada=harbour.example@dmarc.example.org>", *LIST],
        ["From: Ada King <ada@harbour.example.invalid>", *LIST],
        ["From: Ada King <talk@lists.example.org>", "Reply-To: ada@harbour.example", *LIST],
    ],
)
def test_honest_uses_of_a_protected_name(fields):
    assert sender(*fields).claim is None


def test_a_list_of_ones_own_making_needs_more_than_its_headers():
    assert sender("From: Ada King <talk@lists.example.org>", *LIST).claim == "protected-name"
    free = ("From: Ada King via Talk <ceo@gmail.com>", "List-Id: <talk.gmail.com>")
    assert sender(*free).claim == "protected-name"


def test_a_protected_address_elsewhere_must_not_fail():
    failed = sender(OURS + "dmarc=fail", "From: Ada King <ada.king@gmail.com>")
    assert failed.claim == "protected-name"


def test_a_look_alike_counts_though_it_passes():
    found = sender(OURS + "dmarc=pass", "From: Accounts <pay@harb0ur.example>")
    assert (found.authentication, found.claim) == ("pass", "look-alike-domain")


def test_keys_ignore_spelling_and_keep_forgeries_apart():
    honest = sender("From: <Bo+x@Bücher.example>", *LIST).keys
    assert honest == sender("From: bo@xn--bcher-kva.example", *LIST).keys
    assert honest.author == sender_key("from", "bo@xn--bcher-kva.example")
    forged = sender(OURS + "dmarc=fail", "From: bo@bücher.example", *LIST).keys
    assert forged.author != honest.author and forged.list != honest.list
    assert not any(sender("From: nobody").keys)


def test_nothing_trusts_mail_with_two_authors():
    found = sender(OURS + "dmarc=pass", "From: bo@evil.example", "From: cy@other.example")
    assert (found.address, found.authentication) == ("bo@evil.example", "fail")


CEO, EVIL = "ceo@harbour.example", "x@evil.example"
COMMENT, WORDS = f"({'x@y ' * 400})", "x " * 2000
CROWD = ",".join(f"{number}@evil.example" for number in range(20))
HIDING = {
    "empty before": f"{'<>,' * 10} Boss <{CEO}>",
    "empty after": f"Boss <{CEO}> <>",
    "repeats": "".join(f"N{number} <{EVIL}>," for number in range(20)) + CEO,
    "crowd": f"{CROWD}, {CEO}, {CROWD}",
    "comments": f"{COMMENT} Boss <{CEO}> {COMMENT}",
    "inner comments": f"{COMMENT}ceo@{COMMENT}harbour.example{COMMENT}",
    "words": f"{WORDS} <{CEO}> {WORDS}",
    "bracket after": f"<{CEO}> <{EVIL}>",
    "bracket before": f"<{EVIL}> <{CEO}>",
    "second field": f"{EVIL}\nFrom: {CEO}",
    "middle field": f"{EVIL}\nFrom: {CEO}\nFrom: {EVIL}",
    "empty field": f"{CEO}\nFrom: nobody",
    "dot": f"<{CEO}.>",
    "mark": f"<{CEO}\u200e>",
}


@pytest.mark.parametrize("spelling", HIDING)
@pytest.mark.parametrize("result", ["dmarc=none", "dmarc=pass header.from=evil.example"])
def test_no_spelling_of_from_hides_a_forgery(spelling, result):
    found = sender(OURS + result, BORDER, f"From: {HIDING[spelling]}")
    assert CEO in (found.address, *found.others)
    assert (found.authentication, found.claim) == ("fail", "forged-domain")


@pytest.mark.parametrize("decoys", [0, 1, 30])
def test_nor_does_a_header_too_long_to_read(decoys):
    padding = ["X-Padding: " + "x" * 900] * 1200
    found = sender(*[f"From: {EVIL}"] * decoys, *padding, f"From: {CEO}")
    assert CEO in (found.address, *found.others)
    assert (found.authentication, found.claim) == ("fail", "forged-domain")


def test_a_long_body_is_no_long_header():
    found = sender(f"From: {EVIL}", "no field " * 150_000, f"From: {CEO}")
    assert (found.authentication, found.others) == ("unknown", ())


def test_two_proven_authors_of_the_site_are_no_forgery():
    assert sender(OURS + PASS, BORDER, f"{ADA}, {CEO}").claim is None


def test_the_envelopes_sender():
    assert (
        sender("Return-Path:\n <Bo@A.example>\r", "Return-Path: <x>").return_path == "bo@a.example"
    )
    assert sender("X-Envelope-From: <bo@a.example>").return_path == "bo@a.example"
    assert sender("Return-Path: <>").return_path == sender(ADA).return_path == ""


def test_ids_of_a_reply():
    found = sender("Message-ID:\n <3@a>", "References: <1@a>\n <2@a>", "In-Reply-To: <2@a> (Bo)")
    assert (found.message_id, found.replies_to) == ("3@a", ("2@a", "1@a"))


@pytest.mark.parametrize(
    ("field", "automatic"),
    [
        ("Auto-Submitted: auto-replied", True),
        ("Auto-Submitted: No", False),
        ("Return-Path: <>", True),
        ("From: MAILER-DAEMON", True),
        ("Content-Type: Multipart/Report; report-type=delivery-status", True),
        ("Precedence: bulk", False),
    ],
)
def test_automatic_mail(field, automatic):
    assert sender(field).automatic is automatic


NAMES = ["From", "Authentication-Results", "Received-SPF", "Received", "List-Id", "References"]
PIECES = [*'"\\()<>@,;=. ', "xn--", "\u0430", "=?x?q?", "Ada King", "spf=fail", "harbour.example"]
VALUES = st.lists(st.sampled_from(PIECES)).map("".join)


@given(st.lists(st.tuples(st.sampled_from(NAMES), VALUES)))
def test_no_header_without_a_pass_is_proven(fields):
    assert sender(*map(": ".join, fields)).authentication != "pass"


@pytest.mark.parametrize(
    "author",
    [
        "(<ceo@bank.example> (a)) x@evil.example",
        "ceo@bank.example x@evil.example",
        '"ceo@bank.example',
        '"Boss <ceo@bank.example>',
        "ceo@ｂank.example",
    ],
)
def test_an_author_whom_a_check_may_have_missed_fails(author):
    found = sender(OURS + "dmarc=pass header.from=evil.example", f"From: {author}")
    assert (found.address, found.authentication) == ("ceo@bank.example", "fail")
    vouched = sender(OURS + "dmarc=pass header.from=bank.example", f"From: {author}")
    assert vouched.authentication == "pass"


@pytest.mark.parametrize(
    "author",
    [
        "ceo@bank.example (Ada (at work))",
        "ceo@bank.example (ceo@bank.example)",
        "ceo@bank.example <ceo@bank.example>",
        '"Ada \\"A.\\" King (ada@home.example)" <CEO@Bank.example>',
        "<ceo@bank.example> <ceo@bank.example>",
        "Ada <Sales> <ceo@bank.example>",
        "Zoë <CEO@Bank.example>",
        "ceo@bücher.example",
    ],
)
def test_an_odd_but_clear_author_does_not_fail(author):
    assert sender(f"From: {author}").authentication == "unknown"


@pytest.mark.parametrize("domain", ["\ufdfa" * 5 + ".example", "я" * 50 + "." + "я" * 50])
def test_an_outlandish_domain_is_not_spelled_in_ascii(domain):
    assert sender(f"From: a@{domain}").domain == domain
