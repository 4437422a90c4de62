"""Starts and stops the relay and the sink that a benchmark measures."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from bench.smtp_load import LOOPBACK
from rig.daemon import is_listening
from rig.support import ROOT, SPAMNB, free_port, make_maildir, make_message, wait_for
from spamnb.policy.rulebook import Rulebook, RuleEntry
from spamnb.settings import Settings

RULES = 1000
PATTERNS = (
    "sales@shop{}.example",
    "shop{}.example",
    "*@shop{}.example",
    "*@*.shop{}.example",
    "news-*@shop{}.example",
    "*@shop{}.*",
    "list:news.shop{}.example",
)


class Server:
    """A program that listens on a loopback port. Leaving the `with` block kills all of it."""

    def __init__(self, command: list[str], port: int, log: Path) -> None:
        self._command, self.port, self._log = command, port, log

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill(with_children=True)

    def start(self) -> None:
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command, cwd=ROOT, stdout=log, stderr=log, start_new_session=True
            )
        wait_for(lambda: self._process.poll() is not None or is_listening(self.port), 120)
        if self._process.poll() is not None:
            raise RuntimeError(f"{self._command} stopped:\n{self._log.read_text()[-2000:]}")

    def kill(self, *, with_children: bool) -> None:
        with suppress(ProcessLookupError):
            (os.killpg if with_children else os.kill)(self._process.pid, signal.SIGKILL)
        self._process.wait()
        wait_for(lambda: not is_listening(self.port))

    @property
    def process(self) -> psutil.Process:
        return psutil.Process(self._process.pid)


def sink(folder: Path, journal: Path | None = None) -> Server:
    port = free_port()
    command = [sys.executable, "-m", "bench.smtp_load", str(port)]
    return Server([*command, str(journal)] if journal else command, port, folder / "sink.log")


def relay(
    folder: Path,
    model: Path,
    next_hop: Server,
    workers: int,
    history_days: int = 14,
    options: Sequence[str] = (),
    program: Sequence[str] = (SPAMNB,),
) -> Server:
    """With `--per-mailbox` among the options, the next hop is spoken to in LMTP."""
    port, scheme = free_port(), "lmtp://" * ("--per-mailbox" in options)
    command = [
        *(*program, "serve", "--config", os.devnull, f"--model={model}", f"--workers={workers}"),
        *(f"--listen={LOOPBACK}:{port}", f"--forward={scheme}{LOOPBACK}:{next_hop.port}"),
        f"--history-days={history_days}",
        *options,
    ]
    return Server(command, port, folder / "relay.log")


def add_rules(model: Path) -> None:
    """Rules of every kind for the site. None matches, so no message is spared a step."""
    Rulebook(Settings(model=str(model))).add(
        RuleEntry("block" if number % 3 else "allow", pattern_of(number), None)
        for number in range(RULES)
    )


def pattern_of(number: int) -> str:
    return PATTERNS[number % len(PATTERNS)].format(number)


def small_model(folder: Path) -> Path:
    """A model that is trained on made-up mail."""
    model = folder / "model.db"
    command = [SPAMNB, "train", "--config", os.devnull, f"--model={model}"]
    for label in ("ham", "spam"):
        mail = make_maildir(folder / label, [make_message(label, number) for number in range(60)])
        command.append(f"--{label}={mail}")
    subprocess.run(command, check=True, capture_output=True)
    return model
