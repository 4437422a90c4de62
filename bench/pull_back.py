"""What `pull_back` moves in the replayed offices of `bench.replay`.

It is the worst case for good mail: each day people junk their spam before anybody reads the rest.
A wave is a spam that would be missed, sent to twenty people from twenty addresses, each copy with a
tenth of its words changed, and junked by one. A circular is a good message to twenty people,
one of whom junks it.
"""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench.corpora import open_corpus
from bench.replay import CORPORA, DAYS, stream_of
from bench.report import benchmark, print_conditions, print_table
from rig.office import OFFICES, Delivered, Mail, Office, by_day
from rig.waves import deliver, pulled, varied
from spamnb.filter import Judge
from spamnb.history.search import History
from spamnb.learning.lessons import fingerprint_of
from spamnb.mail.envelope import Envelope

TRIALS_PER_DAY = 3
READERS_OF_A_WAVE = 20


class PullingOffice(Office):
    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(folder, OFFICES[name], history_days=14, pull_back=True)
        self.counts: Counter[str] = Counter()

    def live_a_day(self, new: Sequence[Mail]) -> list[Delivered]:
        self.day += 1
        with self.on_this_day():
            self._empty_junk_and_trash()
            judge = Judge(self.settings)
            deliver(self.settings, [(one.message, f"reader{one.reader}") for one in new])
            delivered = [self._deliver(mail, judge) for mail in new]
            for is_spam in True, False:
                for each in (one for one in delivered if one.mail.is_spam == is_spam):
                    self._act(self._read(each))
                self.learn()
                if is_spam:
                    moved = {move.fingerprint for move in pulled(self.settings)}
        for each in delivered:
            kind = "spam" if each.mail.is_spam else "ham"
            self.counts[kind] += not each.junked
            known_by = fingerprint_of(each.mail.message, self.settings).hex()
            self.counts[f"{kind} moved"] += known_by in moved and not each.junked
        return delivered

    def left_of(self, deliveries: Sequence[tuple[bytes, ...]]) -> int:
        """How many copies stay in inboxes once one is junked, on a copy of the site."""
        with TemporaryDirectory() as folder, self.on_this_day():
            settings = replace(self.settings, model=shutil.copy(self.settings.model, folder))
            passed = [e for e in deliver(settings, deliveries) if e.decision.verdict != "spam"]
            if not passed:
                return 0
            History(settings, passed[0].recipients[0].person).teach(passed[0].number, "spam")
            return sum(len(one.recipients) for one in passed) - 1 - len(pulled(settings))

    def try_out(self, coming: Sequence[Mail]) -> None:
        judge = Judge(self.settings)
        passing = [one for one in coming if judge.judge(one.message, Envelope()).verdict != "spam"]
        for mail in [one for one in passing if one.is_spam][:TRIALS_PER_DAY]:
            wave = [(varied(mail.message, n), f"u{n}") for n in range(READERS_OF_A_WAVE)]
            self.counts["waves"] += 1
            self.counts["waves ended"] += self.left_of(wave) <= 2
        for mail in [one for one in passing if not one.is_spam][:TRIALS_PER_DAY]:
            everyone = [f"u{n}" for n in range(READERS_OF_A_WAVE)]
            self.counts["circulars"] += 1
            self.counts["circulars hidden"] += self.left_of([(mail.message, *everyone)]) < 19


def month(name: str, stream: Sequence[Mail], trials: bool) -> list[str]:
    with TemporaryDirectory() as folder:
        office, start = PullingOffice(Path(folder), name), len(stream) // 10
        office.start_with(stream[:start])
        for mail in by_day(stream[start:], DAYS):
            if trials:
                office.try_out(mail)
            office.live_a_day(mail)
    pairs = [("ham moved", "ham"), ("waves ended", "waves"), ("circulars hidden", "circulars")]
    return [f"{office.counts[part]} of {office.counts[whole]:,}" for part, whole in pairs]


@benchmark(__doc__, ("month", "trials"))
@click.option("--corpus", "names", type=click.Choice(CORPORA), multiple=True, default=CORPORA)
@click.option("--office", "offices", type=click.Choice(OFFICES), multiple=True, default=["tidy"])
@click.option("--tuning", is_flag=True, help="Leave out the test mail.")
def main(
    corpora: Path,
    parts: Sequence[str],
    subset: int,
    names: Sequence[str],
    offices: Sequence[str],
    tuning: bool,
) -> None:
    print_conditions(subset)
    rows = []
    for name in names:
        stream = stream_of(open_corpus(corpora, name), subset, not tuning)
        rows += [[f"`{name}`", one, *month(one, stream, "trials" in parts)] for one in offices]
    headings = "Corpus", "Office", "Good mail moved", "Waves ended", "Circulars hidden"
    print_table(f"{DAYS} days:", headings, rows)


if __name__ == "__main__":
    main()
