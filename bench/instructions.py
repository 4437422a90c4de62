"""The instructions that each stage of `score --json` takes, or the relay, counted by callgrind.

Times stray by more than most changes gain or cost, and these counts repeat. CORPORA holds
spamassassin, from which the model learns, and may hold present.
"""

import os
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench import servers
from bench.corpora import files_in, open_corpus
from bench.cost import prepare_to_measure
from bench.filters import Spamnb, installed
from bench.peers import PRESENT
from bench.relaying import CLIENTS, Route, relayable
from bench.report import print_table
from bench.stages import MARK, STAGES, START_UP
from bench.stand_ins import Recorder
from rig.support import ROOT, wait_for

SERVE_WITH_MARK = f"""
import os, signal
from spamnb.cli.main import main
signal.signal(signal.SIGUSR1, lambda *_: os.{MARK}())
main()
"""


def total_in(dump: Path) -> int:
    return int(dump.read_text().rpartition("\ntotals:")[2])


def counts(model: Path, files: Sequence[Path]) -> Counter[str]:
    with TemporaryDirectory() as folder:
        tool = "--tool=callgrind", f"--dump-before={MARK}", f"--callgrind-out-file={folder}/count"
        score = "score", "--json", f"--config={os.devnull}", f"--model={model}", *files
        done = subprocess.run(
            ["valgrind", "--quiet", *tool, sys.executable, "-m", "bench.stages", *score],
            cwd=ROOT,
            env=os.environ | {"PYTHONHASHSEED": "0"},
            capture_output=True,
            text=True,
            check=True,
        )
        dumps = sorted(Path(folder).glob("count.*"), key=lambda file: int(file.suffix[1:]))
        stages = START_UP, *done.stderr.splitlines()[-1].split("|")
        found: Counter[str] = Counter()
        for stage, dump in zip(stages, (*dumps, Path(folder, "count")), strict=True):
            found[stage] += total_in(dump)
        return found


def relay_count(model: Path, messages: Sequence[bytes], folder: Path) -> float:
    """For each message, in one worker with all its threads. Its timers make this stray by 1%."""
    tool = "--tool=callgrind", f"--dump-before={MARK}", f"--callgrind-out-file={folder}/%p"
    program = "env", "PYTHONHASHSEED=0", "valgrind", *tool, sys.executable, "-c", SERVE_WITH_MARK
    first, counted = messages[: len(messages) // 4], messages[len(messages) // 4 :]
    servers.add_rules(model)
    with Recorder(folder) as hop, servers.relay(folder, model, hop, 1, program=program) as relay:
        # These fill the caches, and load what is loaded on first use.
        Route(relay, first, hop, scores=True).send(CLIENTS)
        [worker] = relay.process.children()
        worker.send_signal(signal.SIGUSR1)
        wait_for((folder / f"{worker.pid}.1").exists)
        Route(relay, counted, hop, scores=True).send(CLIENTS)
        # As it stops, it writes the rest of the history.
        relay.process.terminate()
        wait_for(lambda: not worker.is_running())
    return total_in(folder / str(worker.pid)) / len(counted)


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--subset", default=5, type=click.IntRange(1), help="Score one message in N.")
@click.option("--relay", is_flag=True, help="Count the relay, with a history and rules, instead.")
def main(corpora: Path, subset: int, relay: bool) -> None:
    if not installed("valgrind"):
        sys.exit(1)
    prepare_to_measure()
    corpus = open_corpus(corpora, "spamassassin")
    sets = {"spamassassin": sorted(corpus.test.files)[::subset]}
    if (present := corpora / "present").is_dir():
        sets["present"] = sorted(file for name in PRESENT for file in files_in(present / name))[
            ::subset
        ]
    sets["one message"] = [
        sorted(corpus.test.files, key=os.path.getsize)[len(corpus.test.files) // 2]
    ]
    with TemporaryDirectory() as folder:
        spamnb = Spamnb(Path(folder))
        spamnb.train(corpus.train)
        if relay:
            messages = relayable(corpus.test)[::subset]
            count = relay_count(spamnb.model, messages, Path(folder))
            print(f"The relay: {count / 1e6:.2f} million instructions a message")
            return
        columns = [counts(spamnb.model, files) for files in sets.values()]
    rows = [
        [stage, *(f"{each[stage] / 1e6:,.1f}" for each in columns)] for stage in (START_UP, *STAGES)
    ]
    rows.append(["All", *(f"{each.total() / 1e6:,.1f}" for each in columns)])
    headings = [
        name if len(files) == 1 else f"{len(files)} of {name}" for name, files in sets.items()
    ]
    print_table("Millions of instructions:", ("Stage", *headings), rows)


if __name__ == "__main__":
    main()
