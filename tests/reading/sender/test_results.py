"""Results as servers write them, behind relays and under seals, and what a sender can fake."""

import pytest

from spamnb.mail.envelope import make_envelope
from spamnb.reading.read import read_all
from spamnb.settings import Settings
from tests.reading.sender.test_record import impersonation

RELAY, STRANGER = "198.51.100.20", "203.0.113.9"
SETTINGS = {
    "domain": ("example.org",),
    "protected_name": ("Ada King <ada@example.org>", "Ada King <ada@home.example>"),
    "trust_results": ("mx.example.org",),
    "trusted_relay": (f"{RELAY}/32",),
    "trust_arc": ("talk.example",),
}
SAM, CY = "sam@shop.example", "cy@example.org"
REJECT = "dmarc=fail (p=reject dis=none) header.from=shop.example"
OWN_REJECT = REJECT.replace("shop.example", "example.org")


def hop(client=STRANGER, by="mx.example.org", how="ESMTPS", name="out.a.example", note=""):
    return f"Received: from pc ({name} [{client}]){note}\n\tby {by} with {how} id 1A; 2 Mar 2026"


def by(text, server="mx.example.org"):
    return f"Authentication-Results: {server}; {text}"


BACKUP = hop(by="mx2.example.org")
SIGNED_IN = hop(how="ESMTPSA")


def read(*fields, author=SAM, client=None, user=None, ours=None, **settings):
    message = "\n".join((*fields, f"From: {author}", "", "Hello")).encode()
    envelope = make_envelope(None, (), client, None, user) if client else None
    return read_all([message], Settings(**SETTINGS | settings), [ours], envelope=envelope)[0]


def standing(*fields, **more):
    sender = read(*fields, **more).sender
    return "refuted" if sender.refuted else sender.authentication


def failed(*fields, **more):
    return {fact for fact in read(*fields, **more).facts if "fail" in fact}


@pytest.mark.parametrize(
    ("server", "trusted", "expected"),
    [
        ("mx.example.org/4B7C1", "mx.example.org", "pass"),
        ("mx.example.org.evil.example/4B7C1", "mx.example.org", "unknown"),
        ("evil.mx.example.org", "mx.example.org", "unknown"),
        ("mx.microsoft.com 1", "microsoft", "pass"),
        ("phl-mx-04.messagingengine.com", "messagingengine.com", "pass"),
        ("mx.notmessagingengine.com", "messagingengine.com", "unknown"),
        ("mx7.in.host.example", ".host.example", "pass"),
        ("mx7.ghost.example", ".host.example", "unknown"),
    ],
)
def test_a_servers_name(server, trusted, expected):
    assert standing(by("dmarc=pass", server), hop(), trust_results=(trusted,)) == expected


def icloud(dmarc, *signers, spf="fail"):
    return (
        hop(),
        by("bimi=skipped", "bimi.icloud.com"),
        by("arc=none", "arc.icloud.com"),
        by(f"dmarc={dmarc} header.from=shop.example", "dmarc.icloud.com"),
        *(by(f"dkim=pass header.d={each}", "dkim-verifier.icloud.com") for each in signers),
        by(f"spf={spf} smtp.mailfrom=b@mailer.example", "spf.icloud.com"),
    )


def test_one_server_under_several_names():
    trust = {"trust_results": ("icloud.com",)}
    assert standing(*icloud("fail")) == "fail"
    assert standing(*icloud("pass")) == "unknown"
    assert standing(*icloud("none", "mailer.example", "shop.example"), **trust) == "pass"
    forged = by("dkim=pass header.d=shop.example", "dkim-verifier.icloud.com")
    assert standing(*icloud("none"), forged) == "fail"
    assert standing(*icloud("none", "mailer.example"), forged, **trust) == "fail"
    policy = "X-DMARC-Info: pass=fail; dmarc-policy=reject; s=r0; d=r0"
    assert standing(policy, *icloud("fail"), **trust) == "refuted"
    assert standing(hop(), by("dkim=none", "a.example"), by(REJECT, "b.example")) == "unknown"


@pytest.mark.parametrize(
    ("real", "forged", "trusted"),
    [("mx.google.com",) * 3, ("atlas1.mail.yahoo.com", "atlas2.mail.yahoo.com", "yahoo.com")],
)
def test_a_provider_that_writes_one_header_has_no_second(real, forged, trusted):
    signed = "dkim=pass header.d=shop.example"
    assert standing(hop(), by(signed, real), trust_results=(trusted,)) == "pass"
    fields = hop(), by("spf=none", real), by(signed, forged)
    assert standing(*fields, trust_results=(trusted,)) == "unknown"


def spf_field(outcome, identity):
    names = f"helo=out.a.example; envelope-from={SAM}; receiver=mx.example.org"
    return f"Received-SPF: {outcome} ({identity}) identity={identity}; {names}"


@pytest.mark.parametrize(
    ("fields", "expected", "facts"),
    [
        ([spf_field("Pass", "helo")], "unknown", set()),
        ([by("spf=pass smtp.helo=shop.example")], "unknown", set()),
        ([spf_field("Fail", "helo")], "unknown", {"spf-fail"}),
        ([by("spf=fail smtp.helo=shop.example")], "fail", {"spf-fail"}),
        ([spf_field("Fail", "helo"), spf_field("Pass", "mailfrom")], "pass", set()),
        ([spf_field("Pass", "helo"), spf_field("Fail", "mailfrom")], "fail", {"spf-fail"}),
        ([by("spf=fail smtp.helo=a.example; spf=pass smtp.mailfrom=b.example")], "unknown", set()),
        ([by("spf=none smtp.helo=a.example"), by(f"spf=pass smtp.mailfrom={SAM}")], "pass", set()),
        ([by(f"spf=pass smtp.mailfrom={SAM} smtp.helo=a.example")], "pass", set()),
    ],
)
def test_spf_for_the_helo_name_is_not_spf_for_the_sender(fields, expected, facts):
    assert (standing(*fields, hop()), failed(*fields, hop())) == (expected, facts)


def policyd(receiver, client=STRANGER, outcome="Pass", identity="mailfrom"):
    names = f"client-ip={client}; helo=pc; envelope-from={SAM}; receiver={receiver}"
    return f"Received-SPF: {outcome} ({identity}) identity={identity}; {names}"


NO_POLICY = by("dmarc=none header.from=shop.example")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ([policyd("example.org")], "pass"),
        ([policyd("mx.example.org")], "pass"),
        ([NO_POLICY, policyd("example.org")], "pass"),
        ([NO_POLICY, policyd("<UNKNOWN>")], "pass"),
        ([by("dkim=none", "example.org"), policyd("example.org")], "pass"),
        ([NO_POLICY, policyd("example.org", outcome="Fail")], "fail"),
        ([NO_POLICY, policyd("mx.example.org", outcome="Fail")], "fail"),
        ([NO_POLICY, policyd("mx.example.org")], "unknown"),
        ([policyd("example.org", client="192.0.2.1")], "unknown"),
        ([spf_field("Pass", "mailfrom")], "unknown"),
        ([policyd("example.org", identity="helo"), policyd("example.org")], "unknown"),
    ],
)
def test_a_milter_believes_only_a_received_spf_that_can_be_the_sites(fields, expected):
    trusted = "mx.example.org", "example.org", "<UNKNOWN>"
    assert standing(*fields, client=STRANGER, user="", trust_results=trusted) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("fail (p=REJECT sp=NONE dis=NONE)", "refuted"),
        ("fail(p=quarantine)", "refuted"),
        ('fail reason="No valid SPF; p=none" (policy=reject)', "refuted"),
        ("fail policy.dmarc=quarantine", "refuted"),
        ("fail policy.published-domain-policy=reject (p=reject,d=none)", "refuted"),
        ("fail action=oreject", "refuted"),
        ("fail action=none;compauth=fail reason=000", "refuted"),
        ("quarantine", "refuted"),
        ("fail (p=none sp=reject dis=none)", "dmarc-fail-lax"),
        ("fail action=none;compauth=fail reason=001", "dmarc-fail-lax"),
        ("fail (policy=none)", "dmarc-fail-lax"),
        ("fail", "dmarc-fail"),
        ("fail (p=quarantine pct=10)", "dmarc-fail"),
        ("fail; x-other=fail (p=none)", "dmarc-fail"),
    ],
)
def test_the_domains_policy(written, expected):
    fields = by(f"dmarc={written}"), hop()
    assert standing(*fields) == ("refuted" if expected == "refuted" else "fail")
    assert failed(*fields) == {expected.replace("refuted", "dmarc-fail")}


def test_a_subdomain_has_its_own_policy():
    lax, strict = (by(f"dmarc=fail ({each})") for each in ("p=reject sp=none", "p=none sp=reject"))
    assert standing(lax, author="a@news.shop.co.uk") == "fail"
    assert standing(strict, author="a@news.shop.co.uk") == "refuted"


def test_a_failure_that_came_with_the_message_does_not_refute_it():
    theirs = by(REJECT, "out.shop.example")
    assert standing(by(REJECT), hop(), trust_results=()) == "refuted"
    assert standing(hop(), by(REJECT), trust_results=()) == "refuted"
    assert standing(hop(), theirs, hop("192.0.2.1")) == "fail"
    assert standing(theirs, hop("192.0.2.1"), client=STRANGER, user="") == "fail"


SPF_FAIL = f"spf=fail smtp.mailfrom={SAM}; {REJECT}"
SPF_PASS = f"spf=pass smtp.mailfrom={CY}; dmarc=pass header.from=example.org"
BOTH = {"trust_results": ("mx.example.org", "mx2.example.org")}


@pytest.mark.parametrize("order", [1, -1])
def test_what_the_site_found_of_its_relay_says_nothing_of_the_sender(order):
    def relayed(text):
        return *[by(text), hop(RELAY)][::order], BACKUP

    assert (standing(*relayed(SPF_FAIL)), failed(*relayed(SPF_FAIL))) == ("unknown", set())
    assert standing(*relayed(SPF_FAIL), trusted_relay=()) == "refuted"
    assert standing(*relayed(SPF_PASS), author=CY) == "unknown"
    assert standing(*relayed(f"dkim=pass header.d=example.org; {SPF_PASS}"), author=CY) == "pass"
    assert standing(*relayed(f"spf=fail smtp.mailfrom=evil.example; {REJECT}")) == "refuted"
    assert impersonation(read(*relayed(OWN_REJECT), author=CY).sender, RELAY) == "forged-domain"


def test_what_the_relay_itself_found_counts():
    top, good = (by(SPF_FAIL), hop(RELAY)), by("dmarc=pass", "mx2.example.org")
    assert standing(*top, good, BACKUP, **BOTH) == "pass"
    assert standing(*top, good, BACKUP) == "unknown"
    assert standing(*top, BACKUP, good, **BOTH) == "unknown"
    assert standing(*top, by(SPF_FAIL, "mx2.example.org"), BACKUP) == "refuted"
    assert standing(hop(RELAY), by(SPF_FAIL, "mx2.example.org"), BACKUP, **BOTH) == "refuted"


def test_a_stranger_cannot_borrow_the_relay():
    assert standing(by(SPF_FAIL), hop(), hop(RELAY), BACKUP) == "refuted"
    # A milter sees the fields below its server's own Received.
    assert standing(by(SPF_FAIL), hop(RELAY), BACKUP, client=STRANGER, user="") == "refuted"
    assert standing(by(SPF_FAIL), BACKUP, client=RELAY, user="") == "unknown"
    assert standing(by(SPF_PASS), BACKUP, author=CY, client=RELAY, user="") == "unknown"


def test_our_own_checks_have_allowed_for_the_relay_already():
    ours = f"spamnb.example.org; {SPF_FAIL}"
    assert standing(hop(RELAY), BACKUP, ours=ours, verify=True) == "refuted"
    assert (
        standing(by(SPF_FAIL, "spamnb.example.org"), hop(RELAY), BACKUP, verify=True) == "refuted"
    )


def test_a_relays_hop_gives_no_tokens():
    fields = hop(RELAY, name="backup.example"), BACKUP
    assert read(*fields).tokens == read(BACKUP).tokens != read(*fields, trusted_relay=()).tokens


def account(name):
    return hop(how="ESMTPSA", note=f" (Authenticated sender: {name})")


@pytest.mark.parametrize(
    ("hops", "client", "user", "inside"),
    [
        ([SIGNED_IN], None, None, True),
        ([hop("127.0.0.1"), account(CY), hop("192.0.2.1")], "127.0.0.1", None, True),
        ([account("cy")], STRANGER, None, True),
        ([hop(RELAY), SIGNED_IN], RELAY, None, True),
        ([hop(RELAY), "Received: by mx2 (Postfix, from userid 0)"], None, None, True),
        ([], RELAY, "", True),
        ([account("eve@neighbour.example")], None, None, False),
        ([hop("192.0.2.1"), SIGNED_IN], None, None, False),
        ([SIGNED_IN], STRANGER, "", False),
        ([SIGNED_IN], "192.0.2.1", None, False),
        ([hop(RELAY)], STRANGER, "", False),
        ([hop(RELAY, how="ESMTPSA"), BACKUP, hop("10.0.0.1")], RELAY, None, False),
        ([BACKUP, SIGNED_IN], RELAY, "", False),
        ([hop().replace(";", ' for <"bo+ with lmtp "@example.org>;')], None, None, False),
        ([hop(note=' (Client CN "a with LMTP b")')], None, None, False),
    ],
)
def test_inside_the_site(hops, client, user, inside):
    found = read(by(OWN_REJECT), *hops, author=CY, client=client, user=user)
    assert found.sender.is_inside(client) is inside
    assert impersonation(found.sender, client) == (None if inside else "forged-domain")


def test_no_received_field_alone_lets_an_outside_client_in():
    assert not read(by(OWN_REJECT), SIGNED_IN, author=CY).sender.is_inside(STRANGER)


def test_a_user_who_signed_in_is_not_blamed_for_the_failure():
    assert failed(by(REJECT), SIGNED_IN) == failed(by(OWN_REJECT), SIGNED_IN, author=CY) == set()
    posing = read(SIGNED_IN, author="Ada King <eve@provider.example>").sender
    assert impersonation(posing, None) == "protected-name"


GMAIL = "arc=pass (i=1 spf=pass spfdomain=x.example dmarc=pass fromdomain={}); dmarc=fail ({})"
VOUCHED = "arc=pass (trusted) header.d=list.example arc.from="


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"spf=fail; {REJECT}; {VOUCHED}shop.example", "pass"),
        (f"{REJECT}; {VOUCHED}evil.example", "refuted"),
        ("dmarc=fail action=oreject header.from=shop.example;compauth=pass reason=130", "pass"),
        ("dmarc=fail action=oreject header.from=evil.example;compauth=pass reason=130", "refuted"),
        ("dmarc=fail action=oreject;compauth=pass reason=116", "refuted"),
        (GMAIL.format("shop.example", "p=REJECT sp=REJECT dis=NONE arc=pass"), "pass"),
        (GMAIL.format("shop.example", "p=REJECT sp=REJECT dis=QUARANTINE"), "refuted"),
        (GMAIL.format("shop.example", "p=NONE sp=NONE dis=NONE"), "fail"),
        (GMAIL.format("evil.example", "p=REJECT dis=NONE arc=pass"), "refuted"),
        (f"{REJECT} policy.arc-aware-result=pass", "pass"),
        (f"{REJECT}; arc=pass", "refuted"),
        (f'{REJECT}; arc=pass arc.chain="talk.example:lists.talk.example"', "pass"),
        (f'{REJECT}; arc=pass arc.chain="talk.example:evil.example"', "refuted"),
        (f"{REJECT}; arc=fail arc.chain=talk.example", "refuted"),
        (f'{REJECT}; spf=none smtp.mailfrom="; {VOUCHED}shop.example "@evil.example', "refuted"),
    ],
)
def test_a_trusted_servers_verdict_on_a_seal(text, expected):
    assert standing(by(text), hop()) == expected
    assert bool(failed(by(text), hop())) is (expected != "pass")
    assert standing(by(text), hop(), trust_results=()) == expected.replace("pass", "unknown")


def seal(number, sealer, found="dmarc=pass header.from=shop.example"):
    return (
        f"ARC-Seal: i={number}; a=rsa-sha256; d={sealer}; s=a; b=AAAA\n"
        f"ARC-Authentication-Results: i={number}; mx.{sealer}; {found}"
    )


def test_every_sealer_must_be_trusted_and_one_must_have_seen_from_pass():
    top, good = (by(f"{REJECT}; arc=pass"), hop()), seal(1, "talk.example")
    assert standing(*top, good) == "pass"
    assert standing(*top, seal(2, "evil.example"), good) == "refuted"
    assert standing(*top, seal(1, "eviltalk.example")) == "refuted"
    forgery = seal(1, "talk.example", REJECT)
    assert standing(*top, forgery) == "refuted"
    assert standing(*top, forgery, good.partition("\n")[2]) == "refuted"
    assert standing(by(REJECT), hop(), good) == "refuted"


@pytest.mark.parametrize("text", [f"{VOUCHED}shop.example", "arc=pass; compauth=pass reason=130"])
def test_a_forged_verdict_on_a_seal_undoes_no_failure(text):
    assert standing(by(REJECT), by(text), hop()) == "pass"
    assert standing(hop(), by(REJECT), by(text)) == "refuted"
    assert standing(by(REJECT), by(text), hop(), client=STRANGER, user="") == "refuted"
    ours = f"spamnb.example.org; {SPF_FAIL}"
    assert standing(by(text), hop(), ours=ours, verify=True) == "refuted"


def test_our_checks_without_a_client_do_not_hide_the_providers():
    blind = {"ours": "spamnb.example.org; spf=none; dkim=none; dmarc=none", "verify": True}
    assert standing(by(SPF_FAIL), hop(), **blind) == "refuted"
    assert standing(by(SPF_PASS), hop(), author=CY, **blind) == "pass"
    nameless = f"Authentication-Results: {SPF_PASS}"
    assert standing(nameless, author=CY, trust_results=("microsoft",), **blind) == "pass"
    assert standing(by(SPF_PASS, "spamnb.example.org"), author=CY, **blind) == "unknown"
    seeing = blind | {"ours": "spamnb.example.org; spf=none smtp.mailfrom=a.example; dmarc=none"}
    assert standing(by(SPF_PASS), hop(), author=CY, **seeing) == "unknown"


LIST = "List-Id: <talk.example>"
PASSES = "dkim=pass header.d=a.talk.example; spf=pass smtp.mailfrom=b@mailer.example"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            [by(f"{PASSES}; dmarc=pass header.from=shop.example"), hop()],
            "talk.example mailer.example",
        ),
        ([by("spf=pass smtp.helo=talk.example"), hop()], ""),
        ([by(PASSES, "mx.evil.example"), hop()], "a.example"),
        ([hop(RELAY, name="backup.example"), BACKUP, hop(name="talk.example")], "a.example"),
        ([hop(name="unknown").replace("pc", "talk.example")], "203.0.113.0/24"),
        ([hop("IPv6:2001:db8:1:2::9", name="unknown")], "2001:db8:1::/48"),
        ([], ""),
    ],
)
def test_who_relayed_a_lists_mail(fields, expected):
    assert read(*fields, LIST).sender.relayers == set(expected.split())
    assert not read(*fields).sender.relayers


def signature(names, domain="talk.example"):
    return f"DKIM-Signature: v=1; d = {domain}; s=a;\n h=From : {names}; b=AAAA"


OTHER_LIST = "List-Id: <mine.talk.example>"


@pytest.mark.parametrize(
    ("fields", "counts"),
    [
        ([signature("List-Id"), LIST], True),
        ([signature("List-Id"), LIST, LIST], True),
        ([signature("list-id:list-id"), LIST, OTHER_LIST], True),
        ([signature("List-Id"), signature("To", "shop.example"), LIST], True),
        ([signature("Subject"), LIST], False),
        ([LIST, signature("List-Id"), OTHER_LIST], False),
        ([signature("list-id:list-id"), LIST, signature("List-Id"), OTHER_LIST], False),
        ([*[signature("To", "a.example")] * 300, signature("To"), LIST], False),
    ],
)
def test_a_signer_relayed_a_list_only_if_it_signed_that_list_id(fields, counts):
    found = "spf=pass smtp.mailfrom=mailer.example; dkim=pass header.d=talk.example"
    sender = read(hop(), *fields, ours=f"spamnb.example.org; {found}", verify=True).sender
    assert sender.relayers == {"mailer.example", *["talk.example"] * counts}


def test_a_milters_client_cannot_name_itself():
    found = read(hop(name="talk.example"), LIST, client=STRANGER, user="")
    assert found.sender.relayers == {"203.0.113.0/24"}


@pytest.mark.parametrize(
    ("name", "address", "holds"),
    [
        ("Example.org Mail Desk", SAM, True),
        ("IT via mail.examp1e.org!", SAM, True),
        ("[ex\u0430mple\uff0eorg]", SAM, True),
        ("it@example .org", SAM, True),
        ("example.org Mail Desk", "desk@it.example.org", False),
        ("ada@example.org", "ada@home.example", False),
        ("my-example.org, example.org.uk and example.organic", SAM, False),
        ("Example Org", SAM, False),
    ],
)
def test_the_sites_domain_in_a_strangers_name(name, address, holds):
    assert ("name-shows-own-domain" in read(author=f'"{name}" <{address}>').facts) is holds
