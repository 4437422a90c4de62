"""The full fit: naive Bayes in which a lesson weighs as much as the others misjudge it.

Plain naive Bayes counts the thousandth copy of an easy message as much as a rare hard one. Here
each round scores every lesson with its own counts taken out, and moves its sample weight towards
its error. All lessons move at once and counts are whole numbers, so their order plays no part.
The last round's raw scores are nearly out of sample, and calibrate the weights.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.calibration import Floats, calibrate, logistic_of
from spamnb.bayes.doubt import Admission, Mask, Origins, beliefs, doubted_lessons
from spamnb.bayes.vocabulary import HashVocabulary
from spamnb.bayes.weights import (
    COUNT_UNIT,
    LEAST_COUNT,
    LENGTH_OFFSET,
    LENGTH_POWER,
    MOST_DOUBT,
    RATIO_UNIT,
    RAW_SCORE_OF_DOUBT,
    SHARPNESS,
    SMOOTHING,
    Algorithm,
    Formula,
    Weights,
    likelihood,
)
from spamnb.cores import usable_cores

ROUNDS = 6
FIRST_ERROR = 0.05
# A misfiled lesson that is overlooked does much harm, so a few more than that are weighed down.
DOUBT_DEVIATIONS = 1.5
# The least doubted of those may be hard ham, which still teaches something at this weight.
DOUBTED_ERROR = 0.06
USUAL_SHARE_CONTRADICTED = 0.004
MAX_VOCABULARY = 500_000
# Work goes in blocks of about this many tokens, so that temporary arrays stay in the cache.
BLOCK_TOKENS = 1 << 16
# Repeated tokens are looked for in at most so many runs of blocks, one after the other.
MERGES = 24
# With more tokens, their cells would take too much memory, and are worked out in every round.
MOST_KEPT_CELLS = 24_000_000
# From here on, threads make up for their start.
BLOCKS_FOR_THREADS = 16
MOST_THREADS = 4

Integers = NDArray[np.int64]
Job = TypeVar("Job")
Done = TypeVar("Done")


class Fitted(NamedTuple):
    weights: Weights
    sample_weights: list[int]
    """Each lesson's sample weight, in count units."""
    raw_scores: Floats
    """Each lesson's raw score by the other lessons."""
    doubted: Mask
    """The lessons that seem to be misfiled."""
    unconfirmed: Mask
    """The picked lessons that the others do not bear out."""


class _Steps:
    """Numbers that mostly rise by little, in two bytes each."""

    def __init__(self, numbers: NDArray[np.int32]) -> None:
        steps = np.diff(numbers, prepend=np.int32(0))
        self._steps = steps.astype(np.uint16)
        self._far = np.flatnonzero(self._steps != steps)
        self._far_steps = steps[self._far]

    def numbers(self) -> NDArray[np.intp]:
        steps = self._steps.astype(np.intp)
        steps[self._far] = self._far_steps
        return steps.cumsum(out=steps)


class _Block(NamedTuple):
    lessons: slice
    lengths: Integers
    """How many shared tokens each lesson has."""
    hints: NDArray[np.uint8]
    """By which the vocabulary finds those again."""
    cells: _Steps | None
    """For each: twice its place in the vocabulary, plus 1 in spam."""


def fit_lessons(
    lessons: Sequence[bytes],
    is_spam: Sequence[bool],
    algorithm: Algorithm,
    length_power: float = LENGTH_POWER,
    length_offset: int = LENGTH_OFFSET,
    doubtable: Sequence[bool] | None = None,
    origins: Origins | None = None,
) -> Fitted:
    """Fit lessons of both classes, each the little-endian 32-bit hashes of its distinct tokens.

    A `doubtable` lesson weighs little if it is probably misfiled.
    """
    formula = Formula(algorithm, length_power=length_power, length_offset=length_offset)
    table = _Table(lessons, is_spam, formula)
    errors = np.full(len(lessons), FIRST_ERROR)
    spam = table.labels == 1
    may_doubt = np.zeros_like(spam) if doubtable is None else np.array(doubtable, bool)
    belief, admission = np.ones(len(lessons)), Admission(spam, origins)
    for round_number in range(ROUNDS + 1):
        table.weigh(np.where(belief < 1, belief * DOUBTED_ERROR, errors) * ~admission.left_out)
        raw_scores = table.raw_scores_by_others()
        admission.follow(raw_scores)
        taken, belief = ~admission.unconfirmed, np.ones(len(lessons))
        belief[taken] = beliefs(raw_scores[taken], spam[taken], may_doubt[taken], DOUBT_DEVIATIONS)
        believed = taken & (belief == 1)
        misjudged = np.zeros_like(errors)
        misjudged[believed] = _error(np.where(spam, raw_scores, -raw_scores)[believed])
        # Full steps would swing for ever, since similar lessons all take up the same slack.
        errors += taken * (misjudged - errors) / (round_number + 3)
    weights, doubted = table.weights(), admission.misfiled.copy()
    doubted[taken] |= doubted_lessons(raw_scores[taken], spam[taken], may_doubt[taken])
    believed = taken & ~doubted
    weights.calibration = calibrate(raw_scores[believed], spam[believed])
    return Fitted(weights, table.sample_weights.tolist(), raw_scores, doubted, ~taken)


def _error(towards_label: Floats) -> Floats:
    wrong = logistic_of(-SHARPNESS * towards_label)
    believed = logistic_of(SHARPNESS * (towards_label - RAW_SCORE_OF_DOUBT))
    # Where hardly any lesson is contradicted, the few that are were meant, and matter most.
    share = (1 - believed).mean() / USUAL_SHARE_CONTRADICTED
    doubt = MOST_DOUBT * share**2 / (1 + share**2)
    errors: Floats = wrong * (1 - doubt * (1 - believed))
    return errors


class _Table:
    """Lessons by tokens, with the counts that the present sample weights give.

    Most tokens are lone: they stand in one lesson, and so play no part in its raw score by the
    others. They are kept apart, so that the counts of the shared ones fit in the cache.
    """

    def __init__(self, lessons: Sequence[bytes], is_spam: Sequence[bool], formula: Formula) -> None:
        self.formula = formula
        self.algorithm = formula.algorithm
        self.labels = np.array(is_spam, np.int64)
        self.lengths = np.array([len(tokens) // 4 for tokens in lessons], np.int64)
        self._lessons, tokens = lessons, int(self.lengths.sum())
        merged = self._runs(max(tokens // MERGES, MERGES * BLOCK_TOKENS))
        self.shared = HashVocabulary(_repeated(_joined(lessons[run]) for run in merged))
        # Not in threads, which could not use the memory that this one has just freed.
        self.blocks = list(self._blocks(tokens))
        self.counts = np.zeros(2 * len(self.shared.hashes), np.int64)
        self.lone_lengths = self.lengths - np.concatenate([each.lengths for each in self.blocks])

    def _runs(self, size: int) -> Iterator[slice]:
        starts = np.flatnonzero(np.diff(self.lengths.cumsum() // size, prepend=-1)).tolist()
        return map(slice, starts, [*starts[1:], len(self.lengths)])

    def _blocks(self, all_tokens: int) -> Iterator[_Block]:
        # In one piece, which the weights can use afterwards. Many small ones would leave gaps.
        room = np.empty(all_tokens // 2 + len(self.lengths), np.uint8)
        for run in self._runs(BLOCK_TOKENS):
            tokens = _joined(self._lessons[run])
            known, places = self.shared.find(tokens)
            lengths = np.diff(known.searchsorted(self.lengths[run].cumsum()), prepend=0)
            hints, room = np.split(room, [(len(tokens) + 1) // 2])
            hints[:] = self.shared.hints(tokens, known, places)
            keep = all_tokens <= MOST_KEPT_CELLS
            cells = _Steps(self._cells_at(places, run, lengths)) if keep else None
            yield _Block(run, lengths, hints, cells)

    def _cells(self, block: _Block) -> NDArray[np.intp]:
        run, lengths, hints, cells = block
        if cells:
            return cells.numbers()
        _, places = self.shared.find_again(_joined(self._lessons[run]), hints)
        return self._cells_at(places, run, lengths).astype(np.intp)

    def _cells_at(
        self, places: NDArray[np.int32], run: slice, lengths: Integers
    ) -> NDArray[np.int32]:
        return 2 * places + self.labels[run].astype(np.int32).repeat(lengths)

    def weigh(self, errors: Floats) -> None:
        sample_weights = errors * self.formula.length_factor(self.lengths)
        sizes = self.lengths + 1 if self.algorithm == "multinomial" else 1
        masses = np.bincount(self.labels, sample_weights * sizes, minlength=2)
        balance = np.sqrt(masses.prod()) / masses
        self.sample_weights: Integers = np.rint(
            sample_weights * balance[self.labels] * COUNT_UNIT
        ).astype(int)
        self.counts.fill(0)
        for block in self.blocks:
            added = self.sample_weights[block.lessons].repeat(block.lengths)
            np.add.at(self.counts, self._cells(block), added)
        evidence = self.counts[::2] + self.counts[1::2]
        self.least_count = self._least_count(evidence)
        self.kept_shared = evidence >= self.least_count
        self.kept_lone = self.sample_weights >= self.least_count
        """By lesson."""
        self.formula = self._formula((float(balance[0]), float(balance[1])))

    def _least_count(self, shared_evidence: Integers) -> int:
        """The evidence that a token needs. It rises if the vocabulary would grow too large."""

        def kept(count: int) -> int:
            lone = self.lone_lengths @ (self.sample_weights >= count)
            return int(np.count_nonzero(shared_evidence >= count) + lone)

        if kept(LEAST_COUNT) <= MAX_VOCABULARY:
            return LEAST_COUNT
        most = max(shared_evidence.max(initial=0), self.sample_weights.max())
        return bisect_left(range(most + 1), True, key=lambda count: kept(count) < MAX_VOCABULARY)

    def _kept_counts(self, label: int) -> Integers:
        """Of each token that is kept: the shared ones, and then the lone."""
        by_lesson = self.sample_weights * (self.labels == label)
        shared = self.counts[label::2][self.kept_shared]
        return np.concatenate([shared, by_lesson.repeat(self.lone_lengths * self.kept_lone)])

    def _formula(self, balance: tuple[float, float]) -> Formula:
        if self.algorithm == "multinomial":
            lone = self.sample_weights * self.kept_lone * (self.labels == [[0], [1]])
            masses = self.kept_shared @ self.counts.reshape(-1, 2) + lone @ self.lone_lengths
            kept = np.count_nonzero(self.kept_shared) + self.kept_lone @ self.lone_lengths
            totals = masses / COUNT_UNIT + SMOOTHING * max(kept, 1)
            bias = 0.0
        else:
            totals = np.bincount(self.labels, self.sample_weights) / COUNT_UNIT + 2 * SMOOTHING
            not_in_ham, not_in_spam = (
                np.log1p(-(self._kept_counts(label) / COUNT_UNIT + SMOOTHING) / totals[label])
                for label in (0, 1)
            )
            bias = float((not_in_spam - not_in_ham).sum())
        return self.formula._replace(
            totals=(float(totals[0]), float(totals[1])), bias=bias, balance=balance
        )

    def raw_scores_by_others(self) -> Floats:
        return np.concatenate(_each(self._raw_scores_in, self.blocks))

    def _raw_scores_in(self, block: _Block) -> Floats:
        run, lengths = block.lessons, block.lengths
        totals = np.array(self.formula.totals)
        labels = self.labels[run]
        places = self._cells(block)
        own = self.counts.take(places)
        own -= self.sample_weights[run].repeat(lengths)
        places ^= 1
        other = self.counts.take(places)
        known = own + other >= self.least_count
        known_counts = _sum_runs(known, lengths)
        own_mass = known_counts if self.algorithm == "multinomial" else 1
        own_totals = totals[labels] - self.sample_weights[run] * own_mass / COUNT_UNIT
        if self.algorithm == "multinomial":
            # The totals are the same for all of a lesson's tokens, and so stay out of the sum.
            ratios: Floats = np.add(own, SMOOTHING * COUNT_UNIT)
            ratios /= other + SMOOTHING * COUNT_UNIT
            sums = known_counts * np.log(totals[1 - labels] / own_totals)
        else:
            ratios = likelihood(own, own_totals.repeat(lengths), self.algorithm)
            ratios /= likelihood(other, totals[1 - labels].repeat(lengths), self.algorithm)
            sums = np.zeros(len(labels))
        np.log(ratios, out=ratios)
        ratios *= known
        sums = (sums + _sum_runs(ratios, lengths)) * (2 * labels - 1)
        raw_scores: Floats = (sums + self.formula.bias) / self.formula.damping(known_counts)
        return raw_scores

    def weights(self) -> Weights:
        """The table's last act: it lets go of its blocks, to make room."""
        lone = np.concatenate(list(map(self._kept_lone_tokens, self.blocks)))
        self.blocks.clear()
        tokens = np.concatenate([self.shared.hashes[self.kept_shared], lone])
        order = tokens.argsort().astype(np.int32)
        ham, spam = (self._kept_counts(label)[order] for label in (0, 1))
        weights = Weights(self.formula, tokens=array("I", tokens[order].tobytes()))
        of_ham, of_spam = self.formula.totals
        for start in range(0, len(order), BLOCK_TOKENS):
            run = slice(start, start + BLOCK_TOKENS)
            ratios = likelihood(spam[run], of_spam, self.algorithm)
            ratios /= likelihood(ham[run], of_ham, self.algorithm)
            weights.ratios.frombytes(np.rint(np.log(ratios) * RATIO_UNIT).astype("i").tobytes())
            weights.ham_counts.frombytes(ham[run].clip(max=2**31).astype("I").tobytes())
            weights.spam_counts.frombytes(spam[run].clip(max=2**31).astype("I").tobytes())
        return weights

    def _kept_lone_tokens(self, block: _Block) -> NDArray[np.uint32]:
        run, tokens = block.lessons, _joined(self._lessons[block.lessons])
        known, _ = self.shared.find_again(tokens, block.hints)
        return tokens.compress(~known & self.kept_lone[run].repeat(self.lengths[run]))


def _each(work: Callable[[Job], Done], jobs: Sequence[Job]) -> list[Done]:
    if len(jobs) < BLOCKS_FOR_THREADS:
        return list(map(work, jobs))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as threads:
        return list(threads.map(work, jobs))


def _joined(lessons: Sequence[bytes]) -> NDArray[np.uint32]:
    return np.frombuffer(b"".join(lessons), "<u4")


def _repeated(runs: Iterable[NDArray[np.uint32]]) -> NDArray[np.uint32]:
    """The values that stand more than once in all the runs together, in ascending order."""
    values = np.empty(0, np.uint32)
    for run in runs:
        values = np.concatenate([values, run])
        values.sort()
        at_most_twice = np.ones(len(values), bool)
        at_most_twice[2:] = values[2:] != values[:-2]
        values = values[at_most_twice]
    return values[1:].compress(values[1:] == values[:-1])


def _sum_runs(values: Floats | NDArray[np.bool_], lengths: Integers) -> Floats:
    """The sums of consecutive runs of these lengths, of which some may be 0."""
    sums = np.zeros(len(lengths))
    filled = lengths > 0
    sums[filled] = np.add.reduceat(values, (lengths.cumsum() - lengths)[filled], dtype=float)
    return sums
