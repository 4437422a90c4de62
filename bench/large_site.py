"""What `train --mailbox` costs a site of twenty with 100,000 messages: at first, and when idle.

CORPORA holds spamassassin, with the Maildirs {train,test}/{ham,spam}. Linux only; the memory of
commands needs GNU time.
"""

import os
import subprocess
import time
from collections.abc import Sequence
from itertools import cycle, islice
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import psutil

from bench.corpora import Mail, files_in, new_folder, open_corpus, read_message
from bench.cost import Cost, median_cost, prepare_to_measure
from bench.filters import Spamnb
from bench.growing import Grower
from bench.report import Target, amount, benchmark, print_conditions, print_table
from rig.support import SPAMNB, make_maildir
from spamnb.settings import MIB

MESSAGES = 100_000
PEOPLE = 20
FOLDERS = ("", ".Junk", ".Sent", ".Drafts", ".Trash")
FIRST_MEMORY = Target(350, 250)
IDLE_CPU, IDLE_MEMORY = Target(1.5, 0.5), Target(120)


def make_site(mail: Mail, messages: int, scratch: Path) -> Path:
    """Copies of the mail, dealt out to everybody's inbox and Junk."""
    site, files = new_folder(scratch), mail.mixed
    homes = [site / "example.org" / f"user{number}" for number in range(PEOPLE)]
    for home in homes:
        for folder in FOLDERS:
            make_maildir(home / folder)
    grower, times = Grower(list(map(read_message, files))), ceil(messages / len(files))
    copies = (
        (".Junk" if mail.is_spam(file) else "", copy)
        for file in files
        for copy in grower.copies(read_message(file), times)
    )
    for number, (home, (folder, copy)) in enumerate(zip(cycle(homes), islice(copies, messages))):
        name = f"{1_700_000_000 + number}.M{number}P1.example.org,S={len(copy)}:2,S"
        (home / folder / "cur" / name).write_bytes(copy)
    return site


def row(what: str, figure: float, unit: str, target: Target | None = None) -> list[str]:
    return [what, amount(figure, unit), *(target.cells(figure, unit) if target else [""] * 3)]


def run_after_correction(spamnb: Spamnb, site: Path, spam: Path) -> Cost:
    spamnb.run("train", "--spam", spam)
    output, cost = spamnb.run("train", "--mailbox", site)
    if "Learned nothing new" not in output:
        raise click.ClickException(f"the site was not idle: {output[-500:]}")
    return cost


def cost_of_watching(spamnb: Spamnb, site: Path, seconds: float) -> Cost:
    """From the end of its first run."""
    options = f"--config={os.devnull}", f"--model={spamnb.model}", f"--mailbox={site}"
    with subprocess.Popen([SPAMNB, "train", "--watch", *options], stdout=subprocess.PIPE) as watch:
        try:
            if not any(line.startswith(b"Watching") for line in watch.stdout or ()):
                raise click.ClickException("train --watch stopped")
            process = psutil.Process(watch.pid)
            before = sum(process.cpu_times()[:2])
            time.sleep(seconds)
            used = sum(process.cpu_times()[:2]) - before
            return Cost(seconds, used, process.memory_info().rss / MIB)
        finally:
            watch.kill()


@benchmark(__doc__, ("idle", "watch"))
@click.option("--rounds", default=7, type=click.IntRange(1), help="Idle runs, for the medians.")
@click.option("--seconds", default=60, type=click.IntRange(1), help="How long to watch.")
def main(corpora: Path, parts: Sequence[str], subset: int, rounds: int, seconds: int) -> None:
    prepare_to_measure()
    corpus = open_corpus(corpora, "spamassassin")
    print_conditions(subset)
    with TemporaryDirectory() as folder:
        spamnb = Spamnb(Path(folder))
        site = make_site(corpus.train, MESSAGES // subset, Path(folder))
        _, first = spamnb.run("train", "--mailbox", site)
        rows = [
            row("The first run: CPU", first.cpu, " s"),
            row("The first run: peak memory", first.mebibytes, " MiB", FIRST_MEMORY),
        ]
        if "idle" in parts:
            spam = files_in(corpus.test.spam)[:rounds]
            idle = median_cost(run_after_correction(spamnb, site, each) for each in spam)
            rows += [
                row("Nothing new, after a correction: CPU", idle.cpu, " s", IDLE_CPU),
                row("The same: peak memory", idle.mebibytes, " MiB", IDLE_MEMORY),
            ]
        if "watch" in parts:
            spamnb.run("train")  # Else it would start with the full fit that is due.
            watching = cost_of_watching(spamnb, site, seconds)
            rows += [
                row("`--watch`, nothing new: CPU a minute", watching.cpu * 60 / seconds, " s"),
                row("The same: memory", watching.mebibytes, " MiB"),
            ]
    print_table(
        f"`train --mailbox` on {MESSAGES // subset:,} messages in {PEOPLE} mailboxes:",
        ("Measure", "spamnb", "Must reach", "Aim for", "Outcome"),
        rows,
    )


if __name__ == "__main__":
    main()
