import json
from dataclasses import replace

import pytest

from rig.support import ROOT
from spamnb import settings
from spamnb.errors import InputError
from spamnb.settings import DECLARED, Settings, find_config, load_settings, user_config


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **flags):
        (tmp_path / "spamnb.toml").write_text(text, encoding)
        return load_settings(flags, tmp_path / "spamnb.toml")

    return load


def test_a_flag_outranks_a_variable_and_that_the_file(load, monkeypatch):
    assert load("spam_score = 6").spam_score == 6
    monkeypatch.setenv("SPAMNB_SPAM_SCORE", "7")
    assert load("spam_score = 6").spam_score == 7
    assert load("spam_score = 6", spam_score="8").spam_score == 8


def test_the_users_file_outranks_the_systems(tmp_path, monkeypatch):
    system = tmp_path / "system.toml"
    system.touch()
    monkeypatch.setattr(settings, "SYSTEM_CONFIG", system)
    user_config().unlink(missing_ok=True)
    assert find_config() == system
    user_config().parent.mkdir(parents=True, exist_ok=True)
    user_config().touch()
    assert find_config() == user_config()


def test_values_are_read_as_people_write_them(load, tmp_path, monkeypatch):
    monkeypatch.setenv("SPAMNB_LISTEN", "127.0.0.1:1, milter://127.0.0.1:2")
    text = 'max_size = "10 MB"\r\nmodel = "m.db"\r\nreject_score = "off"\r\nallow_from = "::/0"\r\n'
    found = load(text, "utf-8-sig")
    assert (found.max_size, found.model) == (10 << 20, str(tmp_path / "m.db"))
    assert (found.reject_score, found.allow_from) == (None, ("::/0",))
    assert found.listen == ("127.0.0.1:1", "milter://127.0.0.1:2")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("spam-score = 5", "did you mean 'spam_score'"),
        ('spam_score = "4,5"', "expected a number"),
        ("spam_score = nan", "expected a number"),
        ("workers = 0", "above 0"),
        ("spam_score =\u00a05", "no-break spaces"),
        ("spam_score = ", "not valid TOML"),
        ('header_prefix = "Content"', "starts with X-"),
        ('subject_tag = "a\\r\\nBcc: b"', "one line"),
        ("unsure_score = 6", "above spam_score"),
        ("reject_score = 4", "below spam_score"),
    ],
)
def test_a_bad_value_is_named(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_another_encoding_is_named(load):
    with pytest.raises(InputError, match="not UTF-8"):
        load("workers = 1", "utf-16")


@pytest.mark.parametrize("name", DECLARED)
def test_every_setting_is_documented(name):
    assert f"`{name}`" in (ROOT / "docs/settings.md").read_text()


@pytest.fixture(params=["flag", "variable", "key"])
def given(request, load, monkeypatch):
    def given(name, text):
        if request.param == "variable":
            monkeypatch.setenv(f"SPAMNB_{name.upper()}", text)
        line = f"{name} = {json.dumps(text, ensure_ascii=False)}" * (request.param == "key")
        flag = (text,) if DECLARED[name].kind.repeats else text
        return getattr(load(line, **({name: flag} if request.param == "flag" else {})), name)

    return given


MX, ADA = "mx.example.org", "Ada King <ada@example.org>"


@pytest.mark.parametrize(
    ("name", "text", "meant"),
    [
        ("trust_results", f"{MX}, b.example.org,", (MX, "b.example.org")),
        ("trust_results", f"{MX} *.example.net; microsoft", (MX, "*.example.net", "microsoft")),
        ("trust_results", f'["{MX}", "mx2"]', (MX, "mx2")),
        ("trust_results", f"Authentication-Results: {MX} 1; spf=pass smtp.helo=b.example", (MX,)),
        ("trust_results", f"{MX} (amavisd-new);", (MX,)),
        ("trust_results", f"\u201c{MX}\u200b\u201d\r", (MX,)),
        ("trust_results", f"receiver={MX}:25", (MX,)),
        ("protected_name", "Ada King <mailto:ada@example.org>", (ADA,)),
        ("protected_name", "Ada King <MAILTO:Ada@example.org?subject=Hi>", (ADA,)),
        ("protected_name", "From: Ada King [mailto:ada@example.org]", (ADA,)),
        ("protected_name", "Ada King <ada@example.org<mailto:ada@example.org>>", (ADA,)),
        ("protected_name", "Ada King\u00a0< 'ada@example.org.\u200b' >;", (ADA,)),
        ("protected_name", f'{ADA}, "Li, Bo" <bo@example.org>', (ADA, '"Li, Bo" <bo@example.org>')),
        ("domain", "Example.org, @example.net", ("example.org", "example.net")),
        ("domain", "Off", ()),
        ("trust_arc", "a.example *.b.example", ("a.example", "b.example")),
        ("trusted_relay", "[::ffff:192.0.2.0]/120 [::1]", ("192.0.2.0/24", "::1/128")),
        ("allow_from", "::ffff:192.0.2.1, [2001:db8::]/32", ("192.0.2.1/32", "2001:db8::/32")),
        ("dns_list", "spamcop, surbl", ("spamcop", "surbl")),
        ("listen", "lmtp+unix:///a b, [::1]:25,h:26", ("lmtp+unix:///a b", "[::1]:25", "h:26")),
        ("imap_account", "imaps://a,b@h, imaps://c@h", ("imaps://a,b@h", "imaps://c@h")),
        ("imap_master_user", "spamnb ", "spamnb"),
        ("junk_folder", " Old spam\u200b ", ("Old spam",)),
        ("subject_tag", "[SPAM\u00a0?]", "[SPAM ?]"),
        ("subject_tag", "OFF", None),
    ],
)
def test_a_value_means_what_it_looks_like(given, name, text, meant):
    assert given(name, text) == meant


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("trust_results", "*", "a name such as"),
        ("trust_results", "mx*.example.org", "a name such as"),
        ("trust_results", "dmarc=pass", "a name such as"),
        ("protected_name", "Ada King <*@example.org>", "whole address"),
        ("protected_name", "Ada King <ada@example,org>", "whole address"),
        ("protected_name", "Ada King <ada@example>", "whole address"),
        ("protected_name", "-- <ada@example.org>", "a name"),
        ("trust_arc", "192.0.2.1", "ARC-Seal"),
        ("trust_arc", "*.com", "ARC-Seal"),
        ("trusted_relay", "backup.example.org", "an IP address"),
        ("allow_from", "0.0.0.0", "a host can have"),
        ("junk_folder", "/", "one folder"),
        ("subject_tag", "a\tb", "U\\+0009"),
        ("subject_tag", "é" * 23, "45 bytes"),
    ],
)
def test_a_value_that_could_never_match_is_refused_by_name(given, name, text, cause):
    with pytest.raises(InputError, match=f"(?i){name.replace('_', '.')}: expected .*{cause}"):
        given(name, text)


def test_only_a_variable_parts_folders_at_commas(load, monkeypatch):
    assert load('junk_folder = "Offers, old"').junk_folder == ("Offers, old",)
    monkeypatch.setenv("SPAMNB_JUNK_FOLDER", "Offers, old")
    assert load("").junk_folder == ("Offers", "old")


def test_settings_are_values():
    usual, other = Settings(), Settings(dns_list=("spamcop",))
    assert other.dns_lists
    assert {usual, Settings(), other, replace(usual, dns_list=("spamcop",))} == {usual, other}
    assert usual != other
    with pytest.raises(TypeError, match="spam_scor"):
        Settings(spam_scor=4)
