"""The instructions that each stage of `score --json` takes, counted by valgrind's callgrind.

Times stray by more than most changes gain or cost, and these counts repeat. CORPORA holds
spamassassin, from which the model learns, and may hold present.
"""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench.corpora import files_in, open_corpus
from bench.cost import prepare_to_measure
from bench.filters import Spamnb, installed
from bench.peers import PRESENT
from bench.report import print_table
from bench.stages import MARK, STAGES, START_UP
from rig.support import ROOT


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
            found[stage] += int(dump.read_text().rpartition("\ntotals:")[2])
        return found


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--subset", default=5, type=click.IntRange(1), help="Score one message in N.")
def main(corpora: Path, subset: int) -> None:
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
