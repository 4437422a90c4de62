import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from rig.support import make_message, wait_for
from spamnb.filter import Judge
from spamnb.history import recorder as recording
from spamnb.history.recorder import Recorder
from spamnb.history.search import History, Query
from spamnb.mail.envelope import Envelope
from spamnb.policy.result import Result
from spamnb.reading import read
from spamnb.store.sqlite import history
from tests.history.mail import ANN, record

in_a_file = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
HAM = make_message("ham", 100)


def note(recorder, count=1, message=HAM):
    for _ in range(count):
        recorder.record(
            message, None, Envelope(), Result.unscored("slow"), via="filter", outcome="x"
        )


def count_in(settings):
    return len(list(History(settings).search(Query())))


def test_an_entry_holds_the_envelope_the_header_and_the_verdict(settings):
    message = (
        b"Received: from a by mx (Postfix) with ESMTP id 4Xk1;\r\n"
        b"From: =?utf-8?q?Zo=C3=AB?= <Zoe@Example.org>\r\n"
        b"Subject: =?iso-8859-1?q?Gr=FC=DFe?=\r\n aus Bonn\r\n"
        b"Message-ID: <One@example.org>\r\n\r\n" + make_message("spam", 1).split(b"\r\n\r\n")[1]
    )
    [entry] = record(settings, (message, "Ann+news@example.net"), reply="250 Ok: queued as 9Zq2")
    assert abs(entry.time - time.time()) < 600
    assert (entry.author, entry.author_name) == ("zoe@example.org", "Zoë")
    assert (entry.subject, entry.message_id) == ("Grüße aus Bonn", "One@example.org")
    assert entry.queue_ids == ("9Zq2", "4Xk1")
    assert entry.recipients == (("Ann+news@example.net", ANN, None, ""),)
    assert (entry.sender, entry.client) == ("bounces@lists.example", "192.0.2.1")
    assert (entry.decision.verdict, entry.outcome, entry.model) == ("spam", "accepted", "trained")
    result = Judge(settings).judge(message, Envelope())
    assert (entry.decision.score, entry.decision.reasons) == (result.score, result.reasons)


@in_a_file
@pytest.mark.parametrize(
    ("subject", "codec", "field"),
    [
        ("会议通知", "gb2312", b"Content-Type: text/plain; charset=gb2312\r\n"),
        ("Grüße", "latin-1", b"Content-Type: text/plain; charset=iso-8859-1\r\n"),
        ("Grüße", "latin-1", b""),
        ("Grüße", "utf-8", b"Content-Type: text/plain; charset=gb2312\r\n"),
    ],
)
def test_a_raw_subject_is_shown_in_the_messages_charset(settings, subject, codec, field):
    message = b"Subject: %b\r\n%b\r\nhello\r\n" % (subject.encode(codec), field)
    recorder = Recorder(settings, None, print)
    note(recorder, message=message)
    assert recorder.close(60)
    scored, unscored = record(settings, (message, ANN))
    assert (scored.subject, unscored.subject) == (subject, subject)


@in_a_file
def test_a_raw_subject_is_shown_in_the_charset_of_the_part_that_is_read(settings):
    message = (
        "Subject: 会议通知\nContent-Type: multipart/mixed; boundary=b\n\n"
        "--b\nContent-Type: text/plain; charset=gb2312\n\n明天开会\n--b--\n"
    )
    [entry] = record(settings, (message.encode("gb2312"), ANN))
    assert entry.subject == "会议通知"


@in_a_file
def test_a_message_that_cannot_be_read_still_gets_its_entry(settings, monkeypatch):
    monkeypatch.setattr(read, "examine", lambda *_: 1 / 0)
    [entry] = record(settings, (b"Subject: Lunch\r\n\r\nAt ten?\r\n", ANN))
    assert (entry.decision.verdict, entry.subject) == ("unscored", "Lunch")


@in_a_file
def test_no_text_of_a_body_is_kept(settings):
    record(settings, (HAM + b"rhubarb\r\n", ANN), (b"rhubarb and no header", ANN))
    assert b"rhubarb" not in Path(f"{settings.model}.history").read_bytes()


@in_a_file
def test_another_filters_verdict_is_noted(settings):
    expected = {
        b"X-Spam-Flag: YES\r\nX-Spam-Status: No": "spam",
        b"X-Spam-Status: No, score=1\r\nX-Spam-Flag: YES": "ham",
        b"X-Rspamd-Action: add header": "spam",
        b"X-Spamd-Result: default: False [1.0 / 15.0];": "ham",
        b"x-bogosity:  Unsure, tests=bogofilter": "unsure",
        b"X-Spam-Flag: YES\r\nX-Spam-Verdict: spam": None,
        b"X-Spam: perhaps": None,
    }
    entries = record(settings, *((header + b"\r\n" + HAM, ANN) for header in expected))
    assert [entry.other_verdict for entry in reversed(entries)] == list(expected.values())


def test_an_unscored_message_appears_while_the_recorder_runs(settings):
    recorder = Recorder(settings, None, print)
    note(recorder)
    [entry] = wait_for(lambda: list(History(settings).search(Query())))
    assert entry.decision[:4] == ("unscored", None, (), "slow")
    assert entry.author.startswith("sender") and entry.message_id.endswith("@example.org")
    assert recorder.close(60)


@in_a_file
def test_entries_of_one_microsecond_are_all_kept(settings, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    recorder = Recorder(settings, None, print)
    note(recorder, 1200)
    assert recorder.close(60) and count_in(settings) == 1200


@in_a_file
def test_a_locked_history_drops_entries_and_later_tells_how_many(settings, monkeypatch):
    monkeypatch.setattr(history, "SECONDS_TO_WAIT", 0.05)
    record(settings, (HAM, ANN))
    drops = []
    recorder = Recorder(settings, None, lambda *drop: drops.append(drop))
    with closing(sqlite3.connect(f"{settings.model}.history")) as other:
        other.execute("BEGIN IMMEDIATE")
        note(recorder, 3)
        wait_for(lambda: sum(count for count, _ in drops) == 3)
    assert "is busy" in drops[0][1]
    note(recorder)
    assert recorder.close(60)
    assert (count_in(settings), History(settings).dropped()) == (2, 3)


@in_a_file
def test_a_broken_history_is_named_and_left_alone(settings):
    Path(f"{settings.model}.history").write_text("Buy milk.")
    drops = []
    recorder = Recorder(settings, None, lambda *drop: drops.append(drop))
    note(recorder)
    assert recorder.close(60)
    assert drops == [(1, f"{settings.model}.history is not a spamnb history file")]
    assert Path(f"{settings.model}.history").read_text() == "Buy milk."


@in_a_file
def test_only_so_much_waits_in_memory(settings, monkeypatch):
    monkeypatch.setattr(recording, "MOST_WAITING_BYTES", 25_000)
    monkeypatch.setattr(recording, "SECONDS_BETWEEN_WRITES", 600)
    drops = []
    recorder = Recorder(settings, None, lambda count, _: drops.append(count))
    note(recorder, 100)
    assert recorder.close(60)
    assert (count_in(settings), drops) == (11, [89])


def test_old_entries_go_even_when_no_mail_comes(settings, monkeypatch):
    record(settings, (HAM, ANN))
    start, unlimited = time.time(), replace(settings, history_days=0)
    for day in range(15):
        assert count_in(unlimited) == 1
        monkeypatch.setattr(time, "time", lambda day=day: start + (day + 0.1) * 86_400)
        assert Recorder(settings, None, print).close(60)
    assert count_in(unlimited) == 0


@pytest.mark.parametrize("days", [1826.5, 30.5, -30.5, -1826.5])
def test_a_run_with_a_wrong_clock_loses_no_entry(settings, monkeypatch, days):
    [first] = record(settings, (HAM, ANN))
    real = time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: real() + days * 86_400)
        for _ in range(2):
            record(settings, (make_message("spam", 100), ANN))
    _, second, *misdated = record(settings, (HAM, ANN))
    assert (second, len(misdated)) == (first, 2)
    assert History(settings).teach(misdated[-1].number, "spam").learned == {"spam": 1}
    assert History(settings).dropped() == 0


def test_the_size_is_capped_and_the_loss_counted(settings):
    drops = []
    recorder = Recorder(
        replace(settings, history_size=200_000), None, lambda *drop: drops.append(drop)
    )
    note(recorder, 1000)
    assert recorder.close(60)
    assert 0 < count_in(settings) == 1000 - History(settings).dropped() < 1000
    assert "history_size" in drops[0][1]
