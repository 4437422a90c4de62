"""Aliases, tags and tag-only, on a real model and real site data."""

from dataclasses import replace

import pytest

from spamnb.filter import Judge
from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import read_head
from spamnb.mail.received import delivered_for
from spamnb.policy.directory import MOST_ALIASES, Directory, Tie, Usage, uses_in
from spamnb.policy.hashed_names import today
from spamnb.policy.headers import edits_for
from spamnb.policy.site_data import Choices, OwnThresholds, learn_addresses
from spamnb.store.handle import Store
from spamnb.users import erase_user, set_aliases, set_choices, set_thresholds, show_user
from tests.policy.test_judge import ADA, BO, HAM, SAM, SPAM, sent, site, trained  # noqa: F401

# ruff: noqa: F811
INFO, CY = "info@firm.example", "cy@firm.example"
DATE = "Thu, 1 Jan 2026 10:00:00 +0000"
LMTP = f"Received: from mx by mx with LMTP id a1 (envelope-from <s@x>) for <{ADA}>; {DATE}"
FORGED = (
    "X-Original-To: chief@firm.example",
    "Delivered-To: chief@firm.example",
    f"Received: from a (a [127.0.0.1]) by mx with ESMTP id 1 for <chief@firm.example>; {DATE}",
)


def hop(client="198.51.100.7", ending=f"\r\n\tfor <{INFO}>", protocol="ESMTP", helo="out"):
    start = f"Received: from {helo} (out [{client}])\r\n\tby mx (Postfix) with {protocol}"
    return f"{start} id 4X{ending}; {DATE}"


def head(*fields):
    return read_head("\r\n".join([*fields, "", ""]).encode())


def deliver(site, account, alias=INFO, days_ago=0):
    message = head(f"Delivered-To: {account}", hop(ending=f" for <{alias}>"))
    uses = uses_in(message, account, today() - days_ago, site.settings.domain)
    learn_addresses([Usage(account), *uses], Store(site.settings.model).site_data)


def write_as(site, alias, account):
    site.write(sent().replace(f"Ada <{ADA}>".encode(), alias.encode()), account)


def headers(site, *recipients):
    edits = edits_for(site.result(SPAM, *recipients), site.settings)
    return {name.removeprefix("X-Spam-"): value for name, value in edits.add}, edits.subject_tag


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ((LMTP, hop()), {INFO}),
        ((LMTP, hop("127.0.0.1", ""), hop()), {INFO}),
        ((f"X-Original-To: {INFO}", hop(ending="")), {INFO}),
        ((LMTP, hop(ending="")), set()),
        ((LMTP, hop("10.0.0.9", "")), set()),
        ((LMTP, hop("127.0.0.1", "", "ESMTPSA")), set()),
        ((LMTP, f"Received: by mx (Postfix, from userid 1001) id 4X; {DATE}"), set()),
        ((LMTP, hop(ending="", helo="a id b for <chief@firm.example>; x")), set()),
    ],
)
def test_only_what_this_host_wrote_shows_an_alias(fields, expected):
    mailbox, *others = delivered_for(head(f"Delivered-To: {ADA}", *fields, *FORGED))
    assert (mailbox, set(others) - {ADA}) == (ADA, expected)


def test_a_message_that_no_server_handled_shows_nothing():
    assert delivered_for(head(*FORGED[:2])) == [""]


def test_a_readers_rules_and_acts_hold_for_her_alias(site):
    site.rule("allow", SAM, ADA)
    assert site.ruling(SPAM, INFO) == "spam"
    deliver(site, ADA)
    deliver(site, BO)
    assert site.ruling(SPAM, INFO) == "ham allow-rule"
    assert site.ruling(SPAM, "Info+x@firm.example") == "ham allow-rule"
    assert site.ruling(SPAM, BO) == "spam"


def test_one_readers_block_junks_no_other_readers_mail(site):
    site.rule("block", SAM, ADA)
    deliver(site, ADA)
    assert site.ruling(HAM, INFO) == "spam block-rule"
    deliver(site, BO)
    assert site.ruling(HAM, INFO) == "ham"


def test_to_write_from_an_address_lets_one_vouch_for_its_mail_but_not_junk_it(site):
    site.rule("block", "offers.example", BO)
    write_as(site, INFO, BO)
    assert show_user(BO, site.settings).aliases == {INFO: "written"}
    assert site.ruling(SPAM, INFO) == "-5 correspondent"
    assert site.ruling(HAM.replace(b"shop.example", b"offers.example"), INFO) == "ham"


@pytest.mark.parametrize("known_first", [True, False])
def test_a_colleagues_account_is_nobodys_alias(site, known_first):
    steps = [lambda: deliver(site, ADA), lambda: write_as(site, ADA, BO)]
    for step in steps if known_first else steps[::-1]:
        step()
    deliver(site, BO, ADA)
    assert (show_user(BO, site.settings).aliases, site.ruling(SPAM, ADA)) == ({}, "spam")


def test_mail_that_was_copied_from_a_colleague_shows_no_alias(site):
    deliver(site, ADA)
    copied = uses_in(head(f"Delivered-To: {ADA}", hop()), BO, today(), site.settings.domain)
    learn_addresses(copied, Store(site.settings.model).site_data)
    assert show_user(BO, site.settings).aliases == {}


@pytest.mark.parametrize(
    ("days_ago", "readers", "deciders"),
    [(1, {ADA, BO}, {ADA, BO}), (2, {BO}, {ADA, BO}), (91, {BO}, {BO})],
)
def test_whoever_gets_an_aliases_mail_no_more_drops_out(days_ago, readers, deciders):
    directory = Directory()
    days = {ADA: 1000 - days_ago, BO: 1000}
    directory.learn([Usage(name, INFO, Tie(delivered=day)) for name, day in days.items()])
    found = Directory(bytes(directory)).find(INFO, (), "+", lambda _: False)
    assert (set(found.readers) - {INFO}, set(found.deciders)) == (readers, deciders)


def test_a_catch_all_fills_no_store_and_ousts_nothing_that_was_set():
    directory = Directory()
    directory.declare(ADA, {INFO: True})
    guesses = range(1, MOST_ALIASES + 50)
    directory.learn([Usage(ADA, f"x{day}@firm.example", Tie(delivered=day)) for day in guesses])
    aliases = directory.aliases_of(ADA)
    assert len(aliases) == MOST_ALIASES + 1
    assert INFO in aliases
    assert "x1@firm.example" not in aliases


def test_the_postmasters_word_stands_either_way(site):
    site.rule("allow", SAM, ADA)
    set_aliases(ADA, {INFO: True}, site.settings)
    deliver(site, BO)
    assert site.ruling(SPAM, INFO) == "ham allow-rule"
    set_aliases(ADA, {INFO: False}, site.settings)
    deliver(site, ADA)
    assert (site.ruling(SPAM, INFO), show_user(ADA, site.settings).aliases) == ("spam", {})


def test_what_was_set_for_an_alias_holds_for_its_mail_alone_on_every_route(site):
    site.rule("allow", SAM, INFO)
    deliver(site, ADA)
    assert site.ruling(SPAM, INFO) == "ham allow-rule"
    assert site.ruling(SPAM, ADA, expanded=((ADA, INFO),)) == "ham allow-rule"
    assert site.ruling(SPAM, ADA) == "spam"
    site.rule("block", SAM, ADA)
    assert site.ruling(SPAM, ADA, expanded=((ADA, INFO),)) == "spam block-rule"
    set_thresholds(INFO, OwnThresholds(900), site.settings)
    assert site.result(SPAM, BO, expanded=((BO, INFO),)).spam_score == 900


def test_an_alias_that_a_sender_names_counts_only_for_its_readers(site):
    deliver(site, ADA)
    envelope = Judge(site.settings).with_aliases(Envelope(recipients=(ADA, BO)), [INFO])
    assert envelope.expanded == ((ADA, INFO),)


def test_a_colleagues_rules_do_not_follow_the_mail_that_she_passes_on(site):
    site.rule("allow", SAM, ADA)
    deliver(site, ADA)
    assert site.ruling(SPAM, BO, expanded=((BO, ADA),)) == "spam"


@pytest.mark.parametrize(
    ("delimiter", "local", "is_bos"),
    [
        ("+", "bo+shop", True),
        ("+", "bo-shop", False),
        ("+-", "bo-shop+x", True),
        ("-", "bo+shop", False),
        ("", "bo+shop", False),
        ("-", "bo-peep", False),
    ],
)
def test_a_tag_follows_the_sites_delimiter_unless_the_whole_is_somebody(
    site, delimiter, local, is_bos
):
    site.rule("block", SAM, BO)
    deliver(site, "bo-peep@firm.example")
    site.settings = replace(site.settings, recipient_delimiter=delimiter)
    assert site.ruling(HAM, f"{local}@firm.example") == ("spam block-rule" if is_bos else "ham")


def test_erasing_takes_a_person_off_her_aliases(site):
    deliver(site, ADA)
    deliver(site, BO)
    erase_user(ADA, site.settings)
    assert b"ada@" not in site.file.read_bytes()
    assert show_user(BO, site.settings).aliases == {INFO: "delivered"}


def test_tag_only_marks_spam_where_no_rule_files_it(site):
    set_choices(ADA, Choices(tag_only=True), site.settings)
    said, tag = headers(site, ADA)
    assert (said["Flag"], said["Tag-Only"], tag) == ("NO", "all", "[SPAM]")
    assert said["Status"].startswith("Yes")
    assert said["Verdict"].startswith("spam")
    assert not site.result(HAM, ADA).tag_only


@pytest.mark.parametrize("recipients", [(ADA, BO), (INFO,), (INFO, CY)])
def test_tag_only_changes_nothing_for_those_who_share_the_copy(site, recipients):
    deliver(site, ADA)
    deliver(site, BO)
    before = headers(site, *recipients)
    set_choices(ADA, Choices(tag_only=True), site.settings)
    said, tag = headers(site, *recipients)
    assert said.pop("Tag-Only") == f"<{ADA}>"
    assert (said, tag) == before
    assert said["Flag"] == "YES"


def test_a_users_own_mail_keeps_its_score(site):
    result = site.result(SPAM, SAM, user="bo")
    assert (result.verdict, result.score) == ("ham", site.result(SPAM, SAM).score)
