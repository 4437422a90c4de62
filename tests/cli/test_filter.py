import json
import os
import signal
import subprocess
import sys

import pytest

from rig.relay import OUR_HEADERS
from rig.support import SPAMNB
from tests.server.trained import FORGERIES, HAM, SPAM, trained_model, values, with_lf

FROM_LINE = b"From ann@example.org  Mon Jan  5 10:00:00 2026\n"
LARGE = HAM + b"a line of a long message\r\n" * 150_000


@pytest.fixture
def pipe(spamnb):
    def run(message, *options, **more):
        return spamnb("filter", "--model", trained_model(), *options, stdin=message, **more).stdout

    return run


def in_shell(redirection, *options):
    script = f'exec "$@" {redirection}'
    command = ["sh", "-c", script, "sh", SPAMNB, "filter", *options]
    return subprocess.run(command, input=HAM, capture_output=True)


def assert_unscored(output, message, reason):
    assert OUR_HEADERS.sub(b"", output) == message
    assert values(output, "X-Spam-Flag") == ["NO"]
    [verdict] = values(output, "X-Spam-Verdict")
    assert verdict.startswith("unscored")
    assert reason in verdict


def test_spam_gets_true_headers_for_forged_ones_and_a_tag_but_is_never_refused(pipe, home):
    (home / "strict.toml").write_text("reject_score = 5")
    output = pipe(FORGERIES + SPAM, "--subject-tag", "[SPAM]", "--config", home / "strict.toml")
    assert values(output, "X-Spam-Flag") == ["YES"]
    assert OUR_HEADERS.sub(b"", output) == SPAM.replace(b"Subject:", b"Subject: [SPAM]")


@pytest.mark.parametrize(
    "message",
    [HAM, with_lf(HAM), FROM_LINE + with_lf(HAM), HAM + b"\0\xff\r no end", b"", LARGE],
    ids=["crlf", "lf", "mbox", "binary", "empty", "large"],
)
def test_the_message_comes_out_as_it_came(pipe, message):
    output = pipe(message)
    assert OUR_HEADERS.sub(b"", output) == message
    assert output.startswith(FROM_LINE) == message.startswith(FROM_LINE)
    # An empty message is unscored, and so has no reasons.
    line_ends = [line.endswith(b"\r\n") for line in OUR_HEADERS.findall(output)]
    assert line_ends == [b"\r\n" in message] * (6 if message else 5)


def test_with_no_model_the_starter_answers_and_nothing_is_written(spamnb, home):
    before = list(home.rglob("*"))
    assert b"model=starter" in spamnb("filter", stdin=HAM).stdout
    assert list(home.rglob("*")) == before


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--model", "missing.db"], "missing.db"),
        (["--model", "garbage"], "garbage"),
        (["--config", "missing.toml"], "missing.toml"),
        (["--config", "garbage"], "garbage"),
        (["--spam-score", "five\nX-Spam-Flag: YES"], "--spam-score"),
        (["--header-prefix", "Subject"], "--header-prefix"),
        (["--no-such-flag"], "command line"),
        (["--model"], "command line"),
        (["message.eml"], "command line"),
        (["--max-size", "50"], "max_size"),
    ],
)
def test_whatever_is_wrong_the_message_comes_out_unscored(spamnb, tmp_path, options, reason):
    (tmp_path / "garbage").write_bytes(bytes(range(256)) * 20)
    done = spamnb("filter", *options, stdin=FORGERIES + SPAM, cwd=tmp_path)
    assert_unscored(done.stdout, SPAM, reason)
    assert done.stderr.startswith(b"spamnb: ")


def test_a_message_over_the_limit_is_passed_on_whole(pipe):
    assert_unscored(pipe(FORGERIES + LARGE, "--max-size", "1MiB"), LARGE, "max_size")


def test_a_forged_header_past_the_limit_is_removed_too(pipe):
    padding = b"Padding: and more\r\n" * 100_000
    assert_unscored(pipe(padding + FORGERIES + HAM, "--max-size", "1k"), padding + HAM, "max_size")


def test_a_broken_library_does_not_stop_the_mail(pipe, tmp_path):
    (tmp_path / "sqlite3.py").write_text("raise ImportError")
    output = pipe(SPAM, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert_unscored(output, SPAM, "ImportError")


@pytest.mark.parametrize(
    "options",
    [
        ["--config", "typo.toml"],
        ["--bogus", "--header-prefix", "X-Trial"],
        ["--header-prefix", "X-Trial", "--spam-score", "five"],
    ],
)
def test_a_typo_in_a_trial_leaves_the_other_filters_headers(spamnb, tmp_path, options):
    (tmp_path / "typo.toml").write_text('header_prefix = "X-Trial"\nspam_scor = 6')
    message = b"X-Spam-Flag: YES\r\n" + SPAM
    output = spamnb("filter", *options, stdin=message, cwd=tmp_path).stdout
    assert output.endswith(message)
    assert values(output, "X-Trial-Verdict")[0].startswith("unscored")


@pytest.mark.parametrize(
    "redirection", [">/dev/full", ">&-", "<&-", "0>/dev/null", ">/dev/full 2>&1"]
)
def test_a_message_that_cannot_be_read_or_written_gives_75(redirection):
    done = in_shell(redirection)
    assert (done.returncode, done.stdout) == (75, b"")
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_warning_with_nowhere_to_go_does_no_harm(redirection, monkeypatch):
    monkeypatch.setenv("SPAMNB_SPAM_SCOR", "1")
    done = in_shell(redirection, "--spam-score", "five")
    assert done.returncode == 0
    assert_unscored(done.stdout, HAM, "--spam-score")


@pytest.mark.parametrize("stop", [None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_reader_that_leaves_or_a_signal_gives_75(tmp_path, stop):
    (tmp_path / "large").write_bytes(LARGE)
    with (
        (tmp_path / "large").open("rb") as message,
        subprocess.Popen([SPAMNB, "filter"], stdin=message, stdout=subprocess.PIPE) as process,
    ):
        assert process.stdout.read(6) == b"X-Spam"
        if stop:
            process.send_signal(stop)
        else:
            process.stdout.close()
        assert process.wait() == 75


def test_it_loads_nothing_that_is_slow_to_import():
    script = (
        "import json, sys; from spamnb.cli.main import run; run(sys.argv[1:]);"
        "json.dump(list(sys.modules), sys.stderr)"
    )
    command = [sys.executable, "-c", script, "filter", "--model", trained_model()]
    done = subprocess.run(command, input=SPAM, capture_output=True, check=True)
    assert values(done.stdout, "X-Spam-Flag") == ["YES"]
    assert not {"asyncio", "numpy", "sklearn", "rich"} & set(json.loads(done.stderr))


def test_the_address_of_redis_stays_out_of_the_message(spamnb, home):
    done = spamnb("filter", "--model", f"redis+unix://{home}/absent.sock", stdin=HAM)
    assert_unscored(done.stdout, HAM, "out of reach")
    assert b"absent.sock" not in done.stdout
    assert b"absent.sock" in done.stderr


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("SPAMNB_SPAMSCORE", "; did you mean SPAMNB_SPAM_SCORE?"),
        ("spamnb_spam_score", "; did you mean SPAMNB_SPAM_SCORE?"),
        ("SPAMNB_IMAP_PASSWD", "; did you mean SPAMNB_IMAP_PASSWORD?"),
        ("SPAMNB_XYZ", ""),
    ],
)
def test_a_misspelled_variable_is_named_and_the_mail_is_scored(monkeypatch, name, hint):
    for each in (name, "SPAMNB_IMAP_PASSWORD"):
        monkeypatch.setenv(each, "secret")
    done = in_shell("", "--model", trained_model())
    said = f"spamnb: warning: the variable {name} is unknown, and is ignored{hint}\n"
    assert (done.returncode, done.stderr.decode()) == (0, said)
    assert b"X-Spam-Status: No, score=" in done.stdout and b"unscored" not in done.stdout
