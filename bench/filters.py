"""spamnb and bogofilter, run as their users run them, behind one interface."""

import json
import math
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from bench.corpora import Mail, files_in, new_folder
from bench.cost import Cost, run
from rig.support import SPAMNB

Scores = Mapping[Path, float]


class Filter(Protocol):
    def train(self, mail: Mail) -> Cost:
        """Learn this mail, starting from nothing."""

    def score(self, *maildirs: Path) -> tuple[Scores, Cost]:
        """A figure for each file, higher for spam."""


def find_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")


def installed(*programs: str) -> bool:
    """Whether the peer that needs these programs can run. If not, that is printed."""
    missing = [name for name in programs if not find_program(name)]
    if missing:
        print(f"{programs[0]} is left out. Not installed: {', '.join(missing)}.\n")
    return not missing


def ranking_errors(scores: Scores, mail: Mail) -> float:
    """1 − AUC: the share of ham and spam pairs in the wrong order. A tie counts as half."""
    from scipy.stats import mannwhitneyu

    ham, spam = ([scores[file] for file in files_in(maildir)] for maildir in mail)
    return float(mannwhitneyu(ham, spam, method="asymptotic").statistic) / (len(ham) * len(spam))


class Spamnb:
    """Until it is trained, the starter answers."""

    def __init__(self, scratch: Path, algorithm: str = "multinomial") -> None:
        self.model = new_folder(scratch) / "model.db"
        self._algorithm = algorithm

    def run(self, command: str, *arguments: object) -> tuple[str, Cost]:
        return run([SPAMNB, command, f"--config={os.devnull}", f"--model={self.model}", *arguments])

    def train(self, mail: Mail) -> Cost:
        self.model.unlink(missing_ok=True)
        return self.teach(mail)

    def teach(self, mail: Mail) -> Cost:
        labelled = ("--ham", mail.ham, "--spam", mail.spam)
        return self.run("train", "--algorithm", self._algorithm, *labelled)[1]

    def status(self) -> Any:
        return json.loads(self.run("status", "--json")[0])

    def results(self, *paths: Path) -> tuple[dict[Path, Any], Cost]:
        output, cost = self.run("score", "--json", *paths)
        return {Path(line["source"]): line for line in map(json.loads, output.splitlines())}, cost

    def score(self, *maildirs: Path) -> tuple[Scores, Cost]:
        results, cost = self.results(*maildirs)
        return scores_of(results), cost


def scores_of(results: Mapping[Path, Any]) -> Scores:
    """Unscored mail is delivered as ham, and so it ranks lowest."""
    return {
        file: -math.inf if result["score"] is None else result["score"]
        for file, result in results.items()
    }


class Bogofilter:
    # It exits 0 for spam, 1 for ham and 2 for unsure.
    VERDICTS = (0, 1, 2)

    def __init__(self, scratch: Path) -> None:
        self._folder = new_folder(scratch)

    def train(self, mail: Mail) -> Cost:
        for file in self._folder.iterdir():
            file.unlink()
        return self._run("-n", mail.ham)[1].then(self._run("-s", mail.spam)[1])

    def score(self, *maildirs: Path) -> tuple[Scores, Cost]:
        output, cost = self._run("-TT", *maildirs)
        lines = (line.rsplit(maxsplit=1) for line in output.splitlines())
        return {Path(name): float(score) for name, score in lines}, cost

    def cpu_to_pass(self, messages: Sequence[bytes]) -> float:
        """The seconds that `bogofilter -p` takes for each, in a process of its own."""
        command, before = ["bogofilter", "-C", "-d", str(self._folder), "-p", "-e"], os.times()
        for message in messages:
            subprocess.run(command, input=message, stdout=subprocess.DEVNULL, check=True)
        return (sum(os.times()[2:4]) - sum(before[2:4])) / len(messages)

    def _run(self, action: str, *maildirs: Path) -> tuple[str, Cost]:
        names = "".join(f"{file}\n" for maildir in maildirs for file in files_in(maildir))
        return run(["bogofilter", "-C", "-d", self._folder, "-b", action], names, self.VERDICTS)
