import json
import os
import subprocess

import pytest

from rig.support import ROOT, SPAMNB, make_maildir, make_message

SPAM, HAM = ROOT / "examples/spam.eml", ROOT / "examples/ham.eml"
TRAINED = ("--model", ROOT / "tests/fixtures/format-1.db")


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_json_has_a_line_per_message_in_input_order(spamnb):
    done = spamnb("score", "--json", SPAM, "-", HAM, stdin=SPAM.read_text())
    found = lines(done)
    assert [line["source"] for line in found] == [str(SPAM), "-", str(HAM)]
    assert [line["verdict"] for line in found] == ["spam", "spam", "ham"]
    assert set(found[0]) == {"source", "verdict", "score", "probability", "model", "reasons"}
    assert found[0]["score"] == found[1]["score"]
    assert done.stderr.count("spamnb train") == 1


def test_the_starter_says_so_and_a_trained_model_does_not(spamnb):
    assert "(starter model)" in spamnb("score", HAM).stdout
    done = spamnb("score", HAM, *TRAINED)
    assert "starter" not in done.stdout + done.stderr


def test_check_exits_1_only_for_spam(spamnb):
    spamnb("score", "--check", HAM, SPAM, code=1)
    spamnb("score", "--check", HAM)
    spamnb("score", "--check", SPAM, "--spam-score", "9")
    spamnb("score", SPAM)


def test_explain_shows_both_sides(spamnb):
    output = spamnb("score", "--explain", *TRAINED, stdin="\ncasino zzz kernel").stdout
    spammy, hammy = output.split("towards ham:")
    assert "  words: Its words, compared with the mail" in spammy
    assert "casino" in spammy and "kernel" in hammy
    [line] = lines(spamnb("score", "--explain", "--json", *TRAINED, stdin="\ncasino"))
    assert [clue["token"] for clue in line["clues"]] == ["casino"]


@pytest.mark.parametrize(
    "data", [b"", b"no headers", b"Content-Type: multipart/mixed\n\n--", bytes(range(256))]
)
def test_any_bytes_get_an_answer_and_are_not_flagged(spamnb, data):
    [line] = lines(spamnb("score", "--json", "-", *TRAINED, stdin=data))
    assert line["verdict"] in ("ham", "unsure", "unscored")


def test_mail_over_the_limit_is_unscored_with_a_reason(spamnb):
    [line] = lines(spamnb("score", "--json", "--max-size", "100", HAM))
    assert (line["verdict"], line["score"], line["probability"]) == ("unscored", None, None)
    assert line["reason"]


def test_a_missing_path_stops_before_any_result(spamnb, tmp_path):
    done = spamnb("score", HAM, tmp_path / "gone", code=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert "gone" in done.stderr


def test_names_and_words_cannot_steer_the_terminal(spamnb, tmp_path):
    path = tmp_path / "a\x1b[2J\nb"
    path.write_bytes(b"Subject: x\n\nevil\x1b]0;title\x07 words here\n")
    model = ("--model", tmp_path / "model.db")
    ham = make_maildir(tmp_path / "ham", [make_message("ham", n) for n in range(20)])
    spam = make_maildir(tmp_path / "spam", [make_message("spam", n) for n in range(20)])
    spamnb("train", "--ham", ham, "--spam", spam, "--spam", path, *model)
    output = spamnb("score", "--explain", path, *model).stdout
    assert "a\\x1b[2J\\nb" in output and "evil]0;title" in output
    assert "\x1b" not in output


def test_a_closed_pipe_is_no_error(tmp_path):
    mail = make_maildir(tmp_path, [make_message("ham", n) for n in range(300)])
    command = [SPAMNB, "score", "--json", mail, *TRAINED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("output", ["| true", ">&-"])
@pytest.mark.parametrize(("last", "code"), [("spam", 1), ("ham", 0)])
def test_a_check_goes_on_though_nobody_reads_its_lines(tmp_path, output, last, code):
    for number in range(500):
        message = make_message(last if number == 499 else "ham", number)
        (tmp_path / f"{number:03}.eml").write_bytes(message)
    shell = "bash", "-o", "pipefail", "-c", f'"$@" {output}', "-"
    command = [*shell, SPAMNB, "score", "--check", tmp_path, *TRAINED]
    done = subprocess.run(command, capture_output=True, check=False)
    assert (done.stderr, done.returncode) == (b"", code)


def test_several_cores_give_the_lines_of_one(spamnb, tmp_path):
    messages = [make_message(("ham", "spam")[number == 1400], number) for number in range(1500)]
    for number, message in enumerate(messages):
        (tmp_path / f"{number:04}.eml").write_bytes(message if number != 900 else b"")
    command = [SPAMNB, "score", "--json", "--check", *TRAINED, tmp_path]
    many, one = (
        subprocess.run([*prefix, *command], capture_output=True, text=True, check=False)
        for prefix in ((), ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))))
    )
    assert (many.returncode, many.stdout) == (one.returncode, one.stdout)
    assert [line["verdict"] for line in lines(many)].index("unscored") == 900
    assert len(lines(many)) == 1500
