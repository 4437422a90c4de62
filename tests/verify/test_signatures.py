from base64 import b64encode

import dkim
import pytest
from nacl.signing import SigningKey

from rig.dns_server import Signer
from tests.verify.conftest import mail

PASSES = "spf=fail dkim=pass dmarc=pass"
FAILS = "spf=fail dkim=fail dmarc=fail"
UNUSABLE = "spf=fail dkim=permerror dmarc=fail"
ED25519 = SigningKey.generate()
KEY_TAGS = {
    "services": ("s=email:web", PASSES),
    "spaced": ("s=web : email; h=sha1 : sha256; n=a note", PASSES),
    "trial": ("t=y", PASSES),
    "strict": ("t=y:s", PASSES),
    "web": ("s=web", UNUSABLE),
    "sha1": ("h=sha1", UNUSABLE),
}


@pytest.fixture(scope="module")
def short():
    return Signer(768)


@pytest.fixture(scope="module")
def records(signer, short):
    keys = {name: f"{signer.record}; {tags}" for name, (tags, _) in KEY_TAGS.items()}
    keys |= {
        "ed": f"v=DKIM1; k=ed25519; p={b64encode(bytes(ED25519.verify_key)).decode()}",
        "short": short.record,
        "revoked": "v=DKIM1; p=",
        "future": signer.record.replace("DKIM1", "DKIM2"),
        "first": signer.record,
        "last": "v=spf1 -all",
    }
    pieces = f'"{signer.record[:200]}","{signer.record[200:]}"'
    options = [
        "txt-record=first._domainkey.bank.example,site-verification=1",
        f"txt-record=last._domainkey.bank.example,{pieces}",
        "server=/down._domainkey.bank.example/#",
    ]
    return {f"{name}._domainkey.bank.example": text for name, text in keys.items()}, options


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        *((name, expected) for name, (_, expected) in KEY_TAGS.items()),
        ("first", PASSES),
        ("last", PASSES),
        ("revoked", UNUSABLE),
        ("future", UNUSABLE),
        ("ed", UNUSABLE),
    ],
)
def test_a_keys_record_decides_what_it_may_sign(check, signer, selector, expected):
    assert check(signer.sign(mail(), "bank.example", selector)) == expected


@pytest.mark.parametrize(("selector", "expected"), [("mail", PASSES), ("strict", UNUSABLE)])
def test_a_strict_key_does_not_sign_for_a_subdomain(check, signer, selector, expected):
    signed = signer.sign(mail(), "bank.example", selector, identity=b"@news.bank.example")
    assert check(signed) == expected


def test_ed25519(check):
    key, kind = b64encode(bytes(ED25519)), b"ed25519-sha256"
    signed = dkim.sign(mail(), b"ed", b"bank.example", key, signature_algorithm=kind) + mail()
    assert check(signed) == PASSES
    assert check(signed.replace(b"Lunch", b"Money")) == FAILS


def test_sha1_and_short_keys_prove_nothing(check, signer, short):
    assert check(signer.sign(mail(), "bank.example", signature_algorithm=b"rsa-sha1")) == UNUSABLE
    assert check(short.sign(mail(), "bank.example", "short")) == UNUSABLE


@pytest.mark.parametrize(
    ("names", "tags", "expected"),
    [
        (["from", "subject"], {}, PASSES),
        (["subject"], {}, UNUSABLE),
        (["from"], {"x": 1_000_000_000}, UNUSABLE),
        (["from"], {"i": "@other.example"}, UNUSABLE),
        (["from"], {"i": "bank.example"}, UNUSABLE),
        (["from"], {"l": ""}, UNUSABLE),
        (["from"], {"l": 1000}, FAILS),
    ],
)
def test_a_signatures_own_tags(check, signer, names, tags, expected):
    signed = signer.sign_fields(mail(), "DKIM-Signature", names, v=1, d="bank.example", **tags)
    assert check(signed) == expected


def test_text_beyond_the_signed_length_fails(check, signer):
    signed = signer.sign(mail(), "bank.example", length=True)
    assert check(signed + b"\r\n\r\n") == PASSES
    assert check(signed + b"Our bank has changed.\r\n") == FAILS


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        (b"Subject: Our bank has changed", FAILS),
        (b"subject : Our bank has changed", FAILS),
        (b"From: Our bank has changed <ann@bank.example>", FAILS),
        (b"Subject: Lunch", PASSES),
        (b"X-Odd : as RFC 5322 4.5 allows", PASSES),
    ],
)
def test_a_field_that_was_added_on_top(check, signer, added, expected):
    assert check(added + b"\r\n" + signer.sign(mail(), "bank.example")) == expected


@pytest.mark.parametrize("form", [b"simple", b"relaxed"])
def test_folded_fields_and_a_large_body_pass(check, signer, form):
    message = b"CC:  a@b.example,\r\n\tc@d.example \r\n" + mail(body="a  b \t\r\n\r\n" * 200_000)
    assert check(signer.sign(message, "bank.example", canonicalize=(form, form))) == PASSES


@pytest.mark.parametrize("padding", [b" ", b"\t ", b"\r\n", b" \n", b"\r"])
def test_no_shape_of_body_hides_a_forgery(check, signer, padding):
    signed = signer.sign(mail(), "bank.example", canonicalize=(b"relaxed", b"relaxed"))
    assert check(signed + padding * 4_000_000 + b"x\r\n") == FAILS


def test_a_long_run_of_spaces_in_honest_mail_passes(check, signer):
    signed = signer.sign(mail(), "bank.example", canonicalize=(b"relaxed", b"relaxed"))
    spaces = b" " * 200_000
    # The signature's own lines may start with "Lu" too.
    spaced = signed.replace(b" at ", spaces + b"at ").replace(b": Lunch", b":" + spaces + b"Lunch")
    assert check(spaced) == PASSES


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b" b=", b" b" + b" " * 7000 + b"="),
        (b" b=", b" b=" + b"A" * 500_000),
        (b"h=from", b"h=" + b"x:" * 3000 + b"from"),
        (b"h=from", b"h=:from"),
        (b"c=relaxed", b"c=\xff"),
        (b"Subject:", b"X:\r\n" * 200_000 + b"Subject: "),
        (b"Subject:", b"Subject:" + b"\r\n x" * 200_000),
    ],
    ids=range(7),
)
def test_no_shape_of_header_hides_a_forgery(check, signer, old, new):
    forged = signer.sign(mail(), "bank.example").replace(b"Lunch", b"Money")
    assert old in forged
    assert check(forged.replace(old, new)) in (FAILS, UNUSABLE)


def test_only_a_signature_that_might_pass_is_excused_by_dns(check, signer):
    signed = signer.sign(mail(), "bank.example", "down")
    assert check(signed) == "spf=fail dkim=temperror dmarc=temperror"
    assert check(signed + b"More.\r\n") == FAILS
    for selector in ("a b.down", "a." * 20 + "down"):
        assert check(signer.sign(mail(), "bank.example", selector)) == UNUSABLE
