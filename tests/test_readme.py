"""The README's commands, run as it prints them."""

import os
import shutil
import smtplib
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller

from rig.imap_server import PASSWORD, ImapServer
from rig.manual import printed_commands
from rig.support import ROOT, free_port, make_maildir, make_message, wait_for
from tests.test_package import listening

PRINTED = printed_commands("README.md")
SPAM = (ROOT / "examples/spam.eml").read_bytes()
# By a command's first words: what it must print.
OUTPUTS = {
    "spamnb filter": "X-Spam-Flag: YES",
    "spamnb score": "words",
    "spamnb train": "Learned 30 ham and 30 spam",
}
SERVE, SORT = "spamnb serve", "spamnb sort"
NOT_RUN_HERE = {
    "make run": "test_package.py runs it, with ports of its own",
    "make test": "it runs this",
    "make deb": ".ci/run runs it",
    "apt install ./spamnb_*.deb": "tests/package runs it",
    "spamnb setup": "tests/package runs it",
    "spamnb evaluate": "it is only named",
    "python3 -m venv .venv && . .venv/bin/activate && pip install '.[imap,web]'": "it needs PyPI",
}


def printed(start):
    [command] = (each for each in PRINTED if each.startswith(start))
    return command


@pytest.fixture(autouse=True)
def _in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def test_each_command_is_run_or_has_a_reason():
    assert PRINTED - set(map(printed, (*OUTPUTS, SERVE, SORT))) == set(NOT_RUN_HERE)


@pytest.mark.parametrize("start", OUTPUTS)
def test_a_command_prints_what_it_promises(home, start):
    for label, folder in [("ham", "Maildir"), ("spam", "Maildir/.Junk")]:
        make_maildir(home / folder, [make_message(label, number) for number in range(30)])
    assert OUTPUTS[start] in subprocess.check_output(printed(start), shell=True, text=True)


def test_the_proxy_passes_marked_mail_on(monkeypatch):
    class NextHop:
        async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
            arrived.append(envelope.content)
            return "250 OK"

    # Other tests run at the same time, so only the ports differ.
    arrived, port = [], free_port()
    next_hop = Controller(NextHop(), "127.0.0.1", free_port(), server_hostname="localhost")
    monkeypatch.setenv("SPAMNB_LISTEN", f"127.0.0.1:{port}")
    command = printed(SERVE).replace(":10026", f":{next_hop.port}")
    with ExitStack() as stack:
        next_hop.start()
        stack.callback(next_hop.stop)
        stack.enter_context(listening(port, "sh", "-c", f"exec {command}"))
        with smtplib.SMTP("127.0.0.1", port, "localhost") as proxy:
            proxy.sendmail("a@example.org", "b@example.net", SPAM.decode())
    assert [b"X-Spam-Flag: YES" in each for each in arrived] == [True]


def test_sort_moves_spam_to_junk(monkeypatch):
    with ImapServer() as server:
        account = server.new_account()
        account.add("INBOX", [SPAM])
        monkeypatch.setenv("SPAMNB_IMAP_PASSWORD", PASSWORD)
        monkeypatch.setenv("SPAMNB_IMAP_CA", str(server.ca))
        command = printed(SORT).replace("imaps://USER@HOST", account.url)
        with subprocess.Popen(["sh", "-c", f"exec {command}"]) as sorter:
            try:
                wait_for(lambda: not account.messages("INBOX"), 60)
            finally:
                sorter.terminate()
        assert len(account.messages("Junk")) == 1
