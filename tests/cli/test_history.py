import json
import os
import pty
import subprocess

import pytest

from rig.support import SPAMNB, make_message
from spamnb.history.moves import MOVED, Moves, new_move
from spamnb.history.search import History, Query
from spamnb.settings import Settings
from tests.history.mail import ANN, BO, record, train

HOSTILE = b"Subject: =?utf-8?q?=1B[2J=0Afake_row=E2=80=AE?= " + "漢".encode() * 99 + b"\r\n"


@pytest.fixture
def model(tmp_path):
    settings = Settings(model=str(tmp_path / "model.db"), history_days=14)
    train(settings)
    record(settings, (HOSTILE + make_message("ham", 100), ANN, BO), (make_message("spam", 100), BO))
    return "--model", settings.model


def listed(spamnb, *arguments):
    return list(map(json.loads, spamnb("history", "--json", *arguments).stdout.splitlines()))


def test_what_filter_passed_is_there_with_its_reasons(spamnb, model):
    message = make_message("spam", 101)
    spamnb("filter", *model, "--history-days", 1, "--recipient", ANN, stdin=message)
    new, *older = listed(spamnb, *model)
    assert (new["recipients"], new["verdict"], new["via"]) == ([ANN], "spam", "filter")
    for name, key in ("Message-ID", "id"), ("From", "from"), ("Subject", "subject"):
        assert f"{name}: {new[key]}\r\n".encode() in message
    assert sum(each["points"] for each in new["reasons"]) == pytest.approx(new["score"], abs=0.1)
    assert listed(spamnb, *model, "--since", new["time"]) == [new]
    assert listed(spamnb, *model, "--user", BO, "--verdict", "SPAM") == older[:1]
    assert "Reasons:      words +" in spamnb("history", *model, "--id", new["id"]).stdout
    explained = spamnb("history", *model, "--explain").stdout
    assert explained.count("Reasons:      words ") == explained.count(": Its words, compared") == 3


def test_a_subject_stays_text_and_fits_the_terminal(spamnb, model):
    table = spamnb("history", *model).stdout.splitlines()
    assert len(table) == 3 and all(map(str.isprintable, table))
    assert f"{ANN} +1" in table[2] and "\\x1b[2J fake row\\u202e" in table[2]
    master, terminal = pty.openpty()
    subprocess.run([SPAMNB, "history", *model], stdout=terminal, env=os.environ | {"COLUMNS": "80"})
    lines = os.read(master, 10_000).decode().splitlines()
    assert len(lines) == 3 and max(map(len, lines)) <= 80
    for end in (master, terminal):
        os.close(end)


def test_in_a_pipe_a_long_address_is_whole_and_widens_no_other_row(spamnb, model):
    long = f"{'x' * 200}@example.net"
    record(Settings(model=model[1], history_days=14), (make_message("ham", 101), long))
    heading, newest, *_ = spamnb("history", *model, "--limit", "9" * 30).stdout.splitlines()
    assert long in newest and len(heading) < 100


def test_it_says_why_it_shows_nothing_or_not_all(spamnb, model, tmp_path):
    assert "--limit 0" in spamnb("history", *model, "--limit", 1).stderr
    assert "whole address" in spamnb("history", *model, "--user", "ann").stderr
    assert "history_days" in spamnb("history").stderr
    assert "cannot be empty" in spamnb("history", *model, "--user", "", code=2).stderr
    assert "not a time" in spamnb("history", *model, "--since", "soon", code=2).stderr
    for command in ("history", "report"):
        assert "does not exist" in spamnb(command, "--model", tmp_path / "no.db", code=2).stderr


def test_the_report_fits_a_mail(spamnb, model):
    report = json.loads(spamnb("report", "--json", *model).stdout)
    counts = [report[key] for key in ("messages", "ham", "unsure", "spam", "unscored", "held")]
    assert (counts, report["warnings"]) == ([2, 1, 0, 1, 0, 0], [])
    text = spamnb("report", *model).stdout
    assert "1  spam (50.0%)" in text and report["spam_senders"][0]["from"] in text
    assert text.count("\n") < 30 and max(map(len, text.splitlines())) <= 78


def test_a_pull_back_shows_for_its_reader_alone(spamnb, model):
    settings = Settings(model=model[1])
    [entry] = History(settings, ANN).search(Query())
    move = new_move(entry, ANN, "junk", "pull-back", {})._replace(result=MOVED)
    Moves(settings).change([ANN], lambda known: known.update({move.key: move}))
    assert [each["pulled_back"] for each in listed(spamnb, *model)] == [[], [ANN]]
    assert "pulled back" in spamnb("history", *model).stdout
    assert "pulled back" not in spamnb("history", *model, "--user", BO).stdout
