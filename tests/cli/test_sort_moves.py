"""`sort` carries out the requests to move its accounts' mail."""

import subprocess

import pytest

from rig.support import SPAMNB, wait_for
from spamnb.cli.commands.release import release
from spamnb.history.moves import Moves
from spamnb.history.search import History, Query
from spamnb.settings import Settings
from tests.cli.test_sort import HAM, SPAM, junked, lessons, mailbox, model, run, server

__all__ = ["mailbox", "model", "server"]


@pytest.fixture
def settings(model, monkeypatch):
    monkeypatch.setenv("SPAMNB_HISTORY_DAYS", "14")
    return Settings(model=str(model), history_days=14)


def deliberate(model):
    return [(lesson.account, lesson.label) for lesson in lessons(model) if lesson.deliberate]


def test_a_request_waits_for_the_next_run_and_only_a_move_back_teaches(mailbox, model, settings):
    mailbox.add("INBOX", [HAM])
    run(mailbox.url)
    [entry] = History(settings).search(Query())
    [status] = Moves(settings).request(entry, "junk")
    assert "will move it on its next run" in status.text
    for _ in range(2):
        run(mailbox.url)
    assert (mailbox.messages("INBOX"), junked(mailbox), deliberate(model)) == ([], [HAM], [])
    assert Moves(settings).settled(entry, 0)[0].text == "It was moved to Junk."
    mailbox.move(HAM, "Junk", "INBOX")
    run(mailbox.url)
    assert (mailbox.messages("INBOX"), deliberate(model)) == ([HAM], [(mailbox.user, "ham")])


def test_a_release_interrupts_the_wait_for_new_mail(mailbox, settings):
    mailbox.add("INBOX", [SPAM])
    with subprocess.Popen([SPAMNB, "sort", "--watch", mailbox.url], stdout=subprocess.PIPE) as sort:
        try:
            assert any(b"Watching" in line for line in sort.stdout)
            [entry] = wait_for(lambda: list(History(settings).search(Query())))
            said = run(entry.message_id, "--user", mailbox.user, command=release)
        finally:
            sort.kill()
    assert said.endswith("It was moved to the inbox.\n")
    run(mailbox.url)
    assert (mailbox.messages("INBOX"), junked(mailbox)) == ([SPAM], [])
