import time
from dataclasses import replace
from datetime import date

import pytest

from rig.support import make_message
from spamnb.history.entry import Decision, Entry, Recipient, to_row
from spamnb.history.report import HISTORY_IS_OFF, make_report
from spamnb.history.search import History
from spamnb.history.summary import summarize
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.lessons import make_lesson
from spamnb.store.handle import Store
from spamnb.store.history import number_at
from tests.history.mail import ANN, BO, record
from tests.store.ledgers import commit

in_a_file = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


def move(settings, message, label, account=ANN):
    Learner(settings).apply(Changes([make_lesson(message, label, account, settings)]))


def test_corrections_are_counted_once_however_they_were_taught(settings):
    ham, spam, other = (
        make_message(label, 100 + n) for n, label in enumerate(("ham", "spam", "spam"))
    )
    entries = record(settings, (ham, ANN), (ham, BO), (spam, ANN), (other, BO))
    move(settings, ham, "spam")
    move(settings, other, "spam", BO)
    History(settings, ANN).teach(entries[1].number, "ham")
    summary = summarize(History(settings), 0)
    assert summary.verdicts == {"ham": 2, "spam": 2}
    assert summary.corrections == {"missed_spam": 1, "flagged_ham": 1}
    assert date.fromtimestamp(entries[0].time) in summary.days
    assert sum(count for score, count in summary.scores.items() if score >= 5) == 2
    assert summary.spam_senders == {entries[0].author: 1, entries[2].author: 2}
    alone = summarize(History(settings, BO), 0)
    assert (alone.verdicts, alone.corrections) == ({"ham": 1, "spam": 1}, {})


@in_a_file
def test_a_trial_shows_whom_the_moves_proved_right(settings):
    settings = replace(settings, header_prefix="X-Spamnb")
    cases = [("spam", "NO", "spam")] * 2 + [("spam", "NO", None), ("ham", "YES", "spam")]
    cases += [("ham", "NO", None), ("spam", "YES", "ham")]
    messages = [
        f"X-Spam-Flag: {flag}\r\n".encode() + make_message(kind, 100 + place)
        for place, (kind, flag, _) in enumerate(cases)
    ]
    record(settings, *((each, ANN) for each in messages), (make_message("spam", 99), ANN))
    for message, (*_, label) in zip(messages, cases, strict=True):
        if label:
            move(settings, message, label)
    comparison = make_report(settings, 0).summary.comparison
    assert (comparison.messages, len(comparison.examples)) == (6, 4)
    assert (comparison.only_spamnb, comparison.only_other) == ({"spam": 2, None: 1}, {"spam": 1})


@in_a_file
def test_it_says_what_needs_a_look(settings, monkeypatch):
    assert make_report(replace(settings, history_days=0), 0).warnings == [HISTORY_IS_OFF]
    record(settings, (make_message("ham", 100), ANN))
    assert make_report(settings, 0).warnings == []
    later = time.time() + 15 * 86_400
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        lessons, mail = make_report(settings, 0).warnings
    assert "no lesson for 15 days" in lessons and "No mail was recorded" in mail
    commit(Store(settings.model).model, sections={"ratios": b"noise"})
    report = make_report(settings, 0)
    assert "damaged" in report.warnings[0] and report.summary.verdicts == {"ham": 1}


@in_a_file
def test_a_tie_between_accounts_is_ham(settings):
    message = make_message("spam", 100)
    [entry] = record(settings, (message, ANN))
    move(settings, message, "spam")
    move(settings, message, "ham", BO)
    tied = summarize(History(settings), 0)
    assert (tied.corrections, tied.spam_senders) == ({"flagged_ham": 1}, {})
    move(settings, message, "spam", "cy@example.net")
    outvoted = summarize(History(settings), 0)
    assert (outvoted.corrections, outvoted.spam_senders) == ({}, {entry.author: 1})


@in_a_file
@pytest.mark.parametrize(
    ("changes", "reason", "blamed"),
    [
        ({}, "words", "sam@shop.example"),
        ({}, "dmarc-fail", None),
        ({"sender": "x@other.example"}, "return-path-elsewhere", None),
        ({"sender": "x@other.example"}, "dmarc-pass", "sam@shop.example"),
        ({"author": BO, "sender": BO}, "words", None),
        ({"author": BO, "user": "cy"}, "words", "cy"),
    ],
)
def test_a_forged_address_is_not_blamed(settings, changes, reason, blamed):
    decision, to = Decision("spam", 9.0, ((reason, 9.0),), None), (Recipient(ANN, ANN),)
    fields = {"author": "sam@shop.example", "sender": "b@mail.shop.example"} | changes
    entry = Entry(number_at(time.time()), decision, to, **fields)
    Store(settings.model).history.write([to_row(entry, b"")])
    assert list(summarize(History(settings), 0).spam_senders) == [blamed] * bool(blamed)
