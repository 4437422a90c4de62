import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.policy.rule_file import action_named_by, read_rules
from spamnb.policy.rulebook import RuleEntry
from spamnb.policy.rules import normal_pattern

A, B = "a@example.org", "b@example.net"


def rules(text, plain=None):
    found = read_rules(text, plain)
    assert not found.left_out
    return [(*rule, user) if user else tuple(rule) for user, rule in found.rules]


def test_spamassassins_settings():
    text = (
        f"# ours\r\nwelcomelist_from {A}\t*@Example.COM  # why\r\n\r\n  Whitelist-From {B},\r\n"
        "blocklist_from *.example.biz\nblacklist_from x\\#y@example.org\n#blacklist_from c@d.org"
    )
    assert rules(text, "block") == [
        ("allow", A),
        ("allow", "*@example.com"),
        ("allow", B),
        ("block", "*@*.example.biz"),
        ("block", "x#y@example.org"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"{A}\r{B}\r",
        f"{A}, {B};",
        f'"{A}",,\n"{B}",,\n',
        f"Ada King <{A}>; Bo <{B}>",
        f'"King, Ada" <{A}>, "Bo" <{B}>',
        f'"Ada <{A}>","Bo <{B}>"',
        f"mailto:{A}\n\ufeff<{B}>\u00a0",
        f"// ours\n{A} # Ada\n; hers\n'{B}'",
    ],
)
def test_plain_lists(text):
    assert rules(text, "allow") == [("allow", A), ("allow", B)]


def test_lines_that_say_what_they_do():
    text = (
        f"allow {A}\nblock {B} for ada@example.com\nc.org REJECT no way\nexample.org\tOK\n{B},allow"
    )
    assert rules(text, "block") == [
        ("allow", A),
        ("block", B, "ada@example.com"),
        ("block", "c.org"),
        ("allow", "example.org"),
        ("allow", B),
    ]


@pytest.mark.parametrize(
    "line",
    [
        f"unwhitelist_from {A}",
        f"whitelist_from_rcvd {A} example.org",
        f"whitelist_to {A}",
        "whitelist_from",
        "whitelist_from a@@b",
        "required_score 5.0",
        "score URIBL_X 2.5",
        "include local.cf",
        "Email",
        "a" + "_a" * 40 + "!",
        f"allow {A} for nobody",
        f"header X From =~ /<{A}>/",
    ],
)
def test_other_lines_are_named_and_make_no_rule(line):
    found = read_rules(f"\n{line}\n", "allow")
    assert found.rules == []
    assert [each.line for each in found.left_out] == [2]
    assert found.left_out[0].text in line


def test_a_pattern_alone_is_never_guessed_at():
    found = read_rules(f"{A}\nallow {B}", None)
    assert [rule.pattern for _, rule in found.rules] == [B]
    assert [each[:2] for each in found.left_out] == [(1, A)]


def test_a_line_that_a_later_one_contradicts_is_named():
    text = f"blacklist_from {A}\nallow {A} for {B}\nwhitelist_from {A.upper()}\nallow {A}"
    assert read_rules(text, None).left_out == [(1, A, "line 3 says to allow it")]


def test_a_listed_rule_with_a_number_sign_is_read_back():
    entry = RuleEntry("allow", "sam#ext#@shop.example", "a#b@example.org")
    assert rules(str(entry)) == [entry]


def test_the_names_of_lists():
    names = ["Safe Senders.txt", "whitelist", "blacklist.txt", "disallow.txt", "white-and-black"]
    assert list(map(action_named_by, names)) == ["allow", "allow", "block", None, None]


@pytest.mark.parametrize(
    "text",
    [
        f"From,To\n{A},me@example.com\n{B},you@example.com",
        f"To;Subject;Sender address\nme@example.com;Order #5 at c.org;{A}\n;;\n;;{B}",
        f'Name,E-mail,Domain\n"King, Ada",{A},c.org\nBo,Bo <{B}>,c.org',
        f"Date\tFrom\n1.2.2026\t{A}\n\t{B}",
        f"| From | To |\n| {A} | me@example.com |\n| {B} | me@example.com |",
    ],
)
def test_only_the_senders_of_a_table_become_rules(text):
    assert rules(text, "block") == [("block", A), ("block", B)]


def test_a_table_that_says_what_to_do_and_for_whom():
    text = f"Action,Recipient,Sender\nBlock,me@example.com,{A}\nallow,*,{B}\nhold,,c.org"
    found = read_rules(text, "allow")
    assert found.rules == [("me@example.com", ("block", A)), (None, ("allow", B))]
    assert [each.line for each in found.left_out] == [4]
    assert rules(f"Email,Kind\n{A},block", "allow") == [("block", A)]


@pytest.mark.parametrize(
    ("text", "senders"),
    [
        (f"{A},me@example.com\n{B},me@example.com", [A, B]),
        (f"{A},me@firm.example", [A]),
        (f"Who,To\n{A},me@example.com", []),
        (f"From: Ada <{A}>\nTo: Me <me@example.com>\nMessage-ID: <1@example.org>", [A]),
        (f"from=<{A}>, to=<me@example.com>", []),
    ],
)
def test_no_recipient_is_blocked(text, senders):
    found = read_rules(text, "block", ["firm.example"])
    assert [rule.pattern for _, rule in found.rules] == senders
    assert found.left_out


def test_an_indented_line_continues_an_entry_of_a_postfix_table():
    text = (
        f"{A} REJECT write to\n# why\n  help@example.com\n{B}\n\tOK\nc.org 550 5.7.1 see\n d.org\n"
        "e.org\n  DUNNO\nf.org my_class\n g.org\nh.org\n  i.org"
    )
    found = read_rules(text, "block")
    blocked = [("block", name) for name in ("c.org", "h.org", "i.org")]
    assert [rule for _, rule in found.rules] == [("block", A), ("allow", B), *blocked]
    assert [each.line for each in found.left_out] == [3, 7, 8, 10, 11]


@pytest.mark.parametrize(
    "word",
    [
        *(mark + A for mark in "^!-•"),
        *("%@example.org", ".*@example.org", "192.0.2.*", "a@example.org»"),
        *("ada.rossi", "senders.txt", "a@example.con", "v1.2", "*@*.con", "*example.con"),
    ],
)
def test_what_would_match_nobody_is_no_rule(word):
    found = read_rules(word, "block")
    assert (found.rules, [each.text for each in found.left_out]) == ([], [word])


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_with_unknown_headings_blocks_no_recipient(delimiter):
    text = f"Absender,Empfänger\n{A},me@example.com\n{B},you@example.com".replace(",", delimiter)
    found = read_rules(text, "block")
    assert not found.rules and "From or Sender" in found.left_out[-1].reason
    assert len(read_rules(f"Kunden, Lieferanten\n{A}\n{B}, c.org, d.org", "allow").rules) == 4


@given(st.from_regex(r"([a1_.+-]{1,3}@)?((xn--)?[a1-]{1,3}\.){1,3}(com|con|za|1)", fullmatch=True))
def test_the_quick_way_for_usual_lines_reads_them_as_the_slow_one(word):
    assert read_rules(word, "block").rules == read_rules(f" {word.upper()} ", "block").rules


def test_unusual_senders_are_still_rules():
    words = ["+4930@sms.example.co.za", "o'neil@example.org", "*.top", "é@пример.рф", "list:x.y"]
    assert len(rules("\n".join([*words, f"\u201c{A}\u201d", f"MAILTO:{B}"]), "block")) == 7


@given(st.text('a.@,;|"<> \t\r\n\0#\\'), st.sampled_from(["", "From,To,Action\n"]))
def test_any_text_is_read(text, headings):
    for _, rule in read_rules(headings + text, "block").rules:
        assert normal_pattern(rule.pattern) == rule.pattern
