"""The names that setup offers to protect, and what it makes of the answers."""

import sys

import pytest
from click.testing import CliRunner

from rig.support import make_maildir
from spamnb.cli.commands.setup import _choose_names
from spamnb.mail.addresses import read_mailboxes
from spamnb.setup.dovecot import MailUsers
from spamnb.setup.names import Person, candidates

ADA = "Ada King <ada@example.org>"
PEOPLE = [Person("Ada King", ["ada@example.org"]), Person("Roe, Bob", ["bob@example.org"])]


def mail(author, more=""):
    return f"{more}From: {author}\nSubject: Hello\n\nHello\n".encode()


def test_candidates_come_only_from_what_users_saved_as_sent(tmp_path):
    planted = mail("Ada King <fraud@example.com>", "Return-Path: <fraud@example.com>\n")
    folders = {
        "ada": [mail("Ada King <fraud@example.com>")],
        "ada/.Sent": [mail(ADA), mail("Ada King <ak@home.example>"), *[planted] * 3],
        "ada/.Sent.2020": [mail("Our Office <info@example.org>")],
        "bob": [mail("Mallory Fraud <bob@example.org>")],
        "jo": [],
        "jo/.Gesendet": [mail("=?utf-8?q?J=C3=B6rg_M=C3=BCller?= <jo@example.org>")],
        "sales": [],
        "sales/.Sent": [mail("Sales <sales@example.org>"), b"Subject: no author\n\n"],
    }
    for name, messages in folders.items():
        make_maildir(tmp_path / "example.org" / name, messages)
    found = candidates(MailUsers([], [str(tmp_path)], False, "maildir"), ["example.org"])
    assert [(name, set(addresses)) for name, addresses in found] == [
        ("Ada King", {"ada@example.org", "ak@home.example"}),
        ("Jörg Müller", {"jo@example.org"}),
    ]


@pytest.mark.parametrize(
    ("answers", "expected", "complaint"),
    [
        ("\n", [], ""),
        ("1\n\n", [ADA], ""),
        ("1 1, ada  king\n\n\n", [ADA, "ada king <ada@example.org>"], ""),
        (
            "1 2\nak@home.example\n\n",
            [ADA, "Ada King <ak@home.example>", '"Roe, Bob" <bob@example.org>'],
            "",
        ),
        ("Eve Lane\neve@example.org\n", ["Eve Lane <eve@example.org>"], ""),
        ("Eve Lane\n\n", [], ""),
        ("王伟\nwang@example.org\n", ["王伟 <wang@example.org>"], ""),
        ("3\n\n", [], "the number 3"),
        ("Ada\n\n", [], "give a full name"),
        (f"{ADA}\n\n", [], "only the name"),
        ("1\nhome\n\n", [ADA], "whole addresses"),
        ("1\nmailto:ak@home.example\n\n", [ADA], "whole addresses"),
    ],
)
def test_the_answers_become_settings_or_are_asked_again(answers, expected, complaint):
    with CliRunner().isolation(answers) as (_, errors, _):
        assert _choose_names(PEOPLE) == expected
        sys.stderr.flush()
        assert complaint.encode() in errors.getvalue()
    assert all(len(read_mailboxes(each.encode())) == 1 for each in expected)


def test_a_colleague_whose_name_holds_the_protected_one_is_no_impostor():
    people = [*PEOPLE, Person("Ada King-Lee", ["lee@example.org"])]
    with CliRunner().isolation("1\n\n"):
        assert _choose_names(people) == [ADA, "Ada King <lee@example.org>"]
