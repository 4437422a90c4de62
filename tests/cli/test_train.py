import gzip
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from rig.support import SPAMNB, make_maildir, make_message, need_program, wait_for
from spamnb.cores import usable_cores
from tests.mailboxes.stored import SEPARATOR, mbox_of, messages, write

SPAM = make_message("spam", 99) + b"\r\nFrom now on you are rich\r\n"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch, home):
    monkeypatch.setenv("SPAMNB_MODEL", str(tmp_path / "model.db"))
    return tmp_path / "model.db"


@pytest.fixture
def maildir(tmp_path):
    path = make_maildir(tmp_path / "mail/alice/Maildir", messages("ham", 22))
    make_maildir(path / ".Junk", messages("spam", 21))
    make_maildir(path / ".Trash", messages("spam", 2, start=50))
    return path


def test_a_maildir_and_its_junk_folder(spamnb, maildir, model):
    done = spamnb("train", "--ham", maildir, "--spam", maildir / ".Junk")
    assert done.stdout.splitlines() == [
        "Learned 22 ham and 21 spam.",
        f"Model: {model}",
        "It holds 22 ham and 21 spam, and is ready.",
    ]
    assert done.stderr == ""


def test_one_piped_message_and_what_is_still_missing(spamnb):
    done = spamnb("train", "--spam", "-", "--account", "alice", stdin=SEPARATOR + SPAM)
    assert b"0 ham and 1 spam, and needs 20 more ham and 19 more spam" in done.stdout
    done = spamnb("train", "--ham", "-", "--account", "alice", stdin=gzip.compress(SPAM))
    assert b"Relabelled 1 message as ham." in done.stdout


def test_a_hook_never_makes_a_model(spamnb, model, tmp_path):
    done = spamnb("train", "--no-create", "--spam", "-", stdin=SPAM, code=2)
    assert b"does not exist" in done.stderr
    config = write(tmp_path / "spamnb.toml", b"")
    old_hook = [SPAMNB, "train", "--config", config, "--spam", "-", "--account=alice"]
    assert subprocess.run(old_hook, input=SPAM, stdout=subprocess.DEVNULL).returncode == 2
    assert not model.exists()
    assert b"Learned 0 ham and 1 spam" in subprocess.check_output(old_hook, input=SPAM)
    subprocess.run(old_hook, input=SPAM, stdout=subprocess.DEVNULL, check=True)


def test_every_stored_form_is_the_same_lesson(spamnb, tmp_path):
    spamnb("train", "--spam", write(tmp_path / "clean.eml", SPAM))
    forms = {
        "lf.EML": SPAM.replace(b"\r\n", b"\n"),
        "bom.eml": b"\xef\xbb\xbf" + SPAM,
        "письмо": SEPARATOR + SPAM,
        "packed": gzip.compress(SPAM),
        "mbox": mbox_of([SPAM, SPAM]),
    }
    for name, content in forms.items():
        write(tmp_path / "forms" / name, content)
    done = spamnb("train", "--spam", tmp_path / "forms")
    assert "Already knew 1 message.\nPassed over 5 duplicates." in done.stdout


def test_bad_files_are_named_and_counted(spamnb, tmp_path):
    write(tmp_path / "spam/good.eml", SPAM)
    write(tmp_path / "spam/empty\x1b.eml", b"")
    write(tmp_path / "spam/old.pst", b"!BDN" + bytes(100))
    done = spamnb("train", "--spam", tmp_path / "spam")
    assert "Learned 0 ham and 1 spam.\nSkipped 2," in done.stdout
    assert "empty\\x1b.eml: empty" in done.stderr
    assert "old.pst: an Outlook .pst" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--ham one.eml --spam absent", "absent: No such file"),
        ("--mailbox absent", "absent: No such file"),
        ("--mailbox empty", "found no Maildir or mbox"),
        ("--mailbox -", "not standard input"),
        ("--ham one.eml two.eml", "two.eml has no label"),
        ("--mailbox empty --attached", "--attached needs"),
        ("--ham one.eml --watch", "needs a --mailbox"),
        ("--mailbox empty --watch --dry-run", "do not go together"),
        ("--ham one.eml --account=", "--account"),
    ],
)
def test_bad_usage_is_one_line_and_changes_nothing(spamnb, tmp_path, model, arguments, cause):
    write(tmp_path / "one.eml", SPAM)
    (tmp_path / "empty").mkdir()
    [line] = spamnb("train", *arguments.split(), code=2, cwd=tmp_path).stderr.splitlines()
    assert cause in line
    assert not model.exists()


def test_a_dry_run_shows_the_folders_and_makes_no_model(spamnb, maildir, model):
    make_maildir(maildir / ".M&APw-ll", [SPAM])
    options = ["--dry-run", "--junk-folder", "Müll", "--junk-folder", "Typo"]
    done = spamnb("train", "--mailbox", maildir, *options)
    assert [line.split() for line in done.stdout.splitlines()[:6]] == [
        ["Account", "alice"],
        ["Label", "Messages", "New", "Unseen", "Folder"],
        ["ham", "22", "22", "0", "INBOX"],
        ["spam", "21", "21", "0", "Junk"],
        ["spam", "1", "1", "0", "Müll"],
        ["skip", "2", "-", "-", "Trash"],
    ]
    assert "Would teach 22 ham and 22 spam." in done.stdout
    assert done.stderr == "spamnb: junk_folder: no folder is called Typo\n"
    assert not model.exists()


def test_rebuild_replaces_the_lessons_but_never_with_nothing(spamnb, maildir, tmp_path):
    spamnb("train", "--mailbox", maildir, "--spam", write(tmp_path / "one.eml", SPAM))
    spamnb("train", "--rebuild", "--ham", make_maildir(tmp_path / "empty"), code=2)
    assert "holds 22 ham and 22 spam" in spamnb("train", "--rebuild").stdout
    assert "holds 22 ham and 21 spam" in spamnb("train", "--rebuild", "--mailbox", maildir).stdout


def test_a_slip_is_held_and_named(spamnb, tmp_path):
    maildir = make_maildir(tmp_path / "bob", messages("ham", 200))
    make_maildir(maildir / ".Junk", messages("spam", 60))
    spamnb("train", "--mailbox", maildir)
    for file in sorted(maildir.glob("cur/*"))[:80]:
        file.rename(maildir / ".Junk/cur" / f"moved{file.name}")
    said = spamnb("train", "--mailbox", maildir).stdout
    assert "Held 80 spam" in said and "holds 200 ham and 60 spam" in said
    assert "spamnb lessons" in said.splitlines()[-1]


def test_an_unreadable_account_does_not_stop_the_others(maildir, tmp_path):
    locked = make_maildir(tmp_path / "mail/aaron", [SPAM])
    locked.chmod(0)
    command = [SPAMNB, "train", "--mailbox", str(tmp_path / "mail")]
    if os.geteuid() == 0:
        command[:0] = [need_program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    locked.chmod(0o700)
    assert f"{locked}: cannot be read: Permission denied" in done.stderr
    assert "holds 22 ham and 21 spam" in done.stdout


def test_a_terminal_gets_a_progress_bar(maildir):
    screen, terminal = pty.openpty()
    command = [SPAMNB, "train", "--mailbox", maildir]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert b"Learned 22 ham" in run.stdout.read()
    assert b"Fitting the model" in shown


def test_one_correction_loads_neither_the_bar_nor_the_workers(tmp_path):
    path = write(tmp_path / "one.eml", SPAM)
    command = [sys.executable, "-X", "importtime", SPAMNB, "train", "--spam", path]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split()[-1] for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {"rich", "multiprocessing", "concurrent.futures"}


def test_watch_follows_moves_into_new_folders_and_accounts(maildir, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as output:
        command = [SPAMNB, "train", "--watch", "--mailbox", tmp_path / "mail"]
        watcher = subprocess.Popen(command, stdout=output, stderr=output)

    def expect(text):
        wait_for(lambda: text in log.read_text().rstrip().rpartition("\n")[2], seconds=120)

    try:
        expect("Watching")
        message = min(maildir.glob("cur/*"))
        message = message.rename(make_maildir(maildir / ".Spam") / "cur" / message.name)
        expect("alice: Relabelled 1 message as spam. The model holds 21 ham and 22 spam")
        message.rename(maildir / ".Trash/cur/trashed:2,S")
        make_maildir(tmp_path / "mail/bob", [SPAM])
        expect("bob: Learned 1 ham and 0 spam. The model holds 22 ham and 22 spam")
        min(maildir.glob(".Junk/cur/*")).rename(maildir / "cur/rescued:2,S")
        expect("alice: Relabelled 1 message as ham. The model holds 23 ham and 21 spam")
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(60) == 130
    finally:
        watcher.kill()


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_trainer_leaves_no_worker_and_no_model(model, stop, code):
    if usable_cores() < 2:
        pytest.skip("needs two cores")
    command = [SPAMNB, "train", "--ham", "-", "--jobs", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as trainer:
        trainer.stdin.write(mbox_of(messages("ham", 2000)))
        trainer.stdin.flush()
        wait_for(lambda: len(psutil.Process(trainer.pid).children()) >= 2)
        trainer.send_signal(stop)
        # Standard error closes only when every worker has gone.
        assert b"Traceback" not in trainer.communicate(timeout=60)[1]
    assert (trainer.returncode, model.exists()) == (code, False)


def test_a_killed_worker_is_reported_and_nothing_is_learned(model):
    if usable_cores() < 2:
        pytest.skip("needs two cores")
    command = [SPAMNB, "train", "--ham", "-", "--jobs", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as trainer:
        mail = mbox_of(messages("ham", 2000))
        trainer.stdin.write(mail)
        trainer.stdin.flush()
        wait_for(lambda: len(psutil.Process(trainer.pid).children()) >= 2)
        psutil.Process(trainer.pid).children()[0].kill()
        complaint = trainer.communicate(mail, timeout=60)[1]
    assert b"a worker was killed" in complaint and b"Traceback" not in complaint
    assert (trainer.returncode, model.exists()) == (75, False)


def test_an_imap_url_is_sent_to_the_right_option_and_not_repeated(spamnb):
    error = spamnb("train", "--ham", "imaps://ada:secret@127.0.0.1", code=2).stderr
    assert "--mailbox" in error
    assert "secret" not in error
