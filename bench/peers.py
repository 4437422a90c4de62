"""spamnb against bogofilter, rspamd, spampd and aiosmtpd's proxy, on the same mail.

CORPORA holds spamassassin, with the Maildirs {train,test}/{ham,spam}, and may hold present. The
peers run on loopback, in temporary folders, with their network checks off. One that is not
installed is named and left out. Linux only; the memory of commands needs GNU time.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench import rspamd, servers, spampd
from bench.corpora import Corpus, files_in, open_corpus
from bench.cost import Cost, prepare_to_measure, run, take_turns
from bench.delivering import report_delivery
from bench.filters import Bogofilter, Filter, Spamnb, installed, ranking_errors
from bench.relaying import report_memory, report_relays
from bench.report import (
    TURN_HEADINGS,
    Target,
    amount,
    benchmark,
    print_conditions,
    print_table,
    ratio,
    turns_row,
)

# A run of one message is short, and so it is noisy.
START_UPS_PER_ROUND = 5
# The whole messages and the templates. The other sets of `present` are bare texts.
PRESENT = ("bounces/ham", "cwl/spam", "glitchy/spam", "html-templates/ham")
MEASURES = {"cpu": ("CPU", " s"), "wall": ("wall time", " s"), "mebibytes": ("peak memory", " MiB")}


def cost_rows(what: str, costs: Mapping[str, list[Cost]], **targets: Target) -> list[list[str]]:
    """Each measure of two commands' rounds, spamnb's first. `targets` are by the fields of Cost."""
    return [
        turns_row(
            f"{what}: {name}",
            *([getattr(cost, field) for cost in rounds] for rounds in costs.values()),
            unit,
            targets.get(field),
        )
        for field, (name, unit) in MEASURES.items()
    ]


def report_commands(corpus: Corpus, present: Path, rounds: int, scratch: Path) -> None:
    both: dict[str, Filter] = {"spamnb": Spamnb(scratch), "bogofilter": Bogofilter(scratch)}

    def scoring_rows(name: str, maildirs: Sequence[Path], **targets: Target) -> list[list[str]]:
        def score_all(learner: Filter) -> Cost:
            return learner.score(*maildirs)[1]

        costs = take_turns(rounds, {key: partial(score_all, each) for key, each in both.items()})
        count = sum(len(files_in(maildir)) for maildir in maildirs)
        return cost_rows(f"`score --json` on {count:,} of {name}", costs, **targets)

    training = take_turns(
        rounds, {name: partial(each.train, corpus.train) for name, each in both.items()}
    )
    everything = [*corpus.train, *corpus.test]
    rows = scoring_rows("spamassassin", everything, cpu=Target(1, 0.7), wall=Target(0.75, 0.5))
    if present.is_dir():
        rows += scoring_rows("present", [present / name for name in PRESENT])
    rows += cost_rows(f"`train` on {len(corpus.train.files):,}", training, wall=Target(1.2, 0.9))
    title = "Against bogofilter, start-up included. Memory is that of the largest process:"
    print_table(title, ("Messages", *TURN_HEADINGS), rows)


def report_start_up(spamnb: Spamnb, corpus: Corpus, rounds: int) -> None:
    by_size = sorted(corpus.test.files, key=lambda file: file.stat().st_size)
    trials = {
        "spamnb": lambda: spamnb.run("score", by_size[len(by_size) // 2])[1],
        "python": lambda: run([sys.executable, "-c", "import click, numpy"])[1],
    }
    costs = take_turns(rounds * START_UPS_PER_ROUND, trials)
    print_table(
        'Against `python -c "import click, numpy"`:',
        ("A message of median size", *TURN_HEADINGS),
        cost_rows("`score message.eml`", costs, wall=Target(0.9, 0.6)),
    )


def figures_of(learner: Filter, corpus: Corpus) -> dict[tuple[str, str], float]:
    """By name and unit."""
    training, (scores, scoring) = learner.train(corpus.train), learner.score(*corpus.test)
    figures = {("1 − AUC", "%"): 100 * ranking_errors(scores, corpus.test)}
    for job, cost, mail in (
        ("Learning", training, corpus.train),
        ("Scoring", scoring, corpus.test),
    ):
        figures[f"{job}: CPU a message", " ms"] = 1000 * cost.cpu / len(mail.files)
        figures[f"{job}: wall time", " s"] = cost.wall
        figures[f"{job}: memory", " MiB"] = cost.mebibytes
    return figures


def report_filters(filters: Mapping[str, Filter], corpus: Corpus) -> None:
    ours, *peers = (figures_of(learner, corpus) for learner in filters.values())
    rows = []
    for (name, unit), figure in ours.items():
        theirs = [peer[name, unit] for peer in peers]
        cells = [f"{amount(each, unit)} ({amount(ratio(figure, each), '×')})" for each in theirs]
        rows.append([name, amount(figure, unit), *cells])
    print_table(
        f"One run of each filter, Bayes only: {len(corpus.train.files):,} messages learned and "
        f"{len(corpus.test.files):,} others scored. In brackets, spamnb's figure over the peer's. "
        "Memory is the peak of a command, or the PSS of a server (rspamd with its Redis):",
        ("Measure", *filters),
        rows,
    )


@benchmark(__doc__, ("commands", "start-up", "filters", "relay", "delivery", "memory"))
@click.option("--rounds", default=7, type=click.IntRange(1), help="Turns, for the medians.")
@click.option(
    "--slow-subset",
    default=2,
    type=click.IntRange(1),
    metavar="N",
    help="The part `filters`, and the training of the peers' servers, use one message in N.",
)
def main(corpora: Path, parts: Sequence[str], subset: int, rounds: int, slow_subset: int) -> None:
    prepare_to_measure()
    whole = open_corpus(corpora, "spamassassin")
    print_conditions(subset)
    print(f"Times are medians of {rounds} rounds, taken in turns, unless stated.\n")
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        corpus = whole.thinned(subset, scratch)
        for_slow = corpus.thinned(slow_subset, scratch)
        spamnb = Spamnb(scratch)
        spamnb.train(corpus.train)
        has_bogofilter = installed("bogofilter")
        if "commands" in parts and has_bogofilter:
            report_commands(corpus, corpora / "present", rounds, scratch)
        if "start-up" in parts:
            report_start_up(spamnb, corpus, rounds)
        slow_relay = run_slow_filters(parts, for_slow, has_bogofilter, scratch)
        servers.add_rules(spamnb.model)
        if "relay" in parts:
            report_relays(corpus.test, spamnb.model, slow_relay, rounds, scratch)
        if "memory" in parts:
            report_memory(corpus.test, spamnb.model, slow_relay, scratch)
        if "delivery" in parts:
            peers = *trained_peers(corpus, for_slow, has_bogofilter, scratch), slow_relay
            report_delivery(corpus.test, spamnb.model, filter(None, peers), rounds, scratch)


def trained_peers(
    corpus: Corpus, for_slow: Corpus, has_bogofilter: bool, scratch: Path
) -> Iterator[Bogofilter | rspamd.Rspamd]:
    if has_bogofilter:
        bogofilter = Bogofilter(scratch)
        bogofilter.train(corpus.train)
        yield bogofilter
    if installed(*rspamd.PROGRAMS):
        server = rspamd.Rspamd(scratch)
        server.train(for_slow.train)
        yield server


def run_slow_filters(
    parts: Sequence[str], corpus: Corpus, has_bogofilter: bool, scratch: Path
) -> spampd.Spampd | None:
    """Gives spampd, trained, if a part needs it. Its training is too slow to be done twice."""
    if not {"filters", "relay", "delivery", "memory"}.intersection(parts):
        return None
    slow_relay = spampd.Spampd(scratch) if installed(*spampd.PROGRAMS) else None
    if "filters" in parts:
        filters: dict[str, Filter | None] = {
            "spamnb": Spamnb(scratch),
            "bogofilter": Bogofilter(scratch) if has_bogofilter else None,
            "rspamd": rspamd.Rspamd(scratch) if installed(*rspamd.PROGRAMS) else None,
            "spampd": slow_relay,
        }
        report_filters({name: each for name, each in filters.items() if each}, corpus)
    elif slow_relay:
        slow_relay.train(corpus.train)
    return slow_relay


if __name__ == "__main__":
    main()
