"""Notices when an account teaches, in bulk, the opposite of what the site knows.

Any correction goes against the model, so that alone means nothing. But missed spam lies near the
threshold, while a slip brings mail that is typical of the other class. Finding that out takes a
model that has not learned these messages, so corrections are counted until there are many.
"""

import json
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, NamedTuple

from spamnb.bayes.incremental import remove_lesson
from spamnb.bayes.weights import Weights
from spamnb.learning.edit import Edit
from spamnb.learning.ledger import fit_winners, winners
from spamnb.learning.lessons import hashes_of, raw_scores_of
from spamnb.learning.versions import counting, is_move
from spamnb.scoring.format import READY_AT, Model
from spamnb.store.lesson import NO_ACCOUNT, Label, Lesson

if TYPE_CHECKING:
    from spamnb.bayes.calibration import Floats

BURSTS = "bursts"
# After so long without a correction, the next one starts a new burst.
PAUSE_SECONDS = 3600
CORRECTIONS_FOR_A_CHECK = 40
# So many corrections are never held, whatever they say.
ALWAYS_BELIEVED = 30
# Believing a slip takes at least this share off the other class's median raw score. A rescue gets
# more room, since good mail in Junk costs more than spam in an inbox.
HARM = {"spam": 0.08, "ham": 0.2}
# During a hold, mail counts that leans to the other class by less than this share of its median.
PLAINLY_HONEST = 0.2
# If so many more are held after it, it was only the slip's odd message, and those do most harm.
STILL_SLIPPING = 5
# A copy of a mailing shares more than this of its tokens with most of the other copies.
COPY_OVERLAP = 0.5
# Below this share of a folder's new mail, what is misfiled is untidiness, and merely doubted.
MISFILED_SHARE = 0.2
# To move this share of all that an account had under a label is to move the whole folder.
WHOLE_FOLDER = 0.9
# A check fits at most so many of each class, and so its fits take no longer on a large site.
SAMPLE = 4000
# Lessons are left out of a trial model only if so many of their class remain.
ENOUGH_OF_A_CLASS = 2 * READY_AT


class _Bar(NamedTuple):
    """How many of a slip's messages are typical of the other class, and what that takes."""

    share: float
    depth: float
    """They lean to that class by at least this share of its median raw score."""


BY_COLLEAGUES = _Bar(share=0.5, depth=0.3)
# Whoever clears out missed spam has more of it in the inbox, so one's own mail proves less.
BY_OWN_MAIL = _Bar(share=0.75, depth=0.5)


@dataclass
class _Burst:
    """An account's run of corrections towards one label, all deliberate or none.

    It names its lessons by fingerprint, since their times are only as good as the clock was.
    """

    account: str
    label: Label
    deliberate: bool
    last: float
    fingerprints: list[str] = field(default_factory=list)
    """The lessons that the next check covers. In a hold, those that it has let count."""
    unchecked: int = 0
    """How many have come since the last check. In a hold, how many were held after those."""
    limit: float | None = None
    """Set while it holds. A further correction is held if it scores less towards its label."""
    late: bool = False
    """Whether the last run found it ended."""
    since: float | None = None
    """Only in a burst that was stored without fingerprints: it covers the lessons from then on."""

    def is_fresh(self, now: float) -> bool:
        return abs(now - self.last) <= PAUSE_SECONDS


def _stored_burst(row: Any) -> _Burst:
    if isinstance(row, dict):
        return _Burst(**row)
    account, label, since, _, last, unchecked, holding = row
    return _Burst(account, label, True, last, [], unchecked, 0 if holding else None, since=since)


class Bursts:
    """The bursts under way. Losing them loses no lesson, so damage is not reported."""

    def __init__(self, sections: Mapping[str, bytes]) -> None:
        self._bursts: list[_Burst] = []
        with suppress(KeyError, ValueError, TypeError):
            self._bursts = list(map(_stored_burst, json.loads(sections[BURSTS])))

    def sections(self) -> dict[str, bytes]:
        return {BURSTS: json.dumps(list(map(vars, self._bursts))).encode()}

    def hold_slips(self, edit: Edit, model: Model) -> bool:
        """Hold what needs it, and say whether a check did so. `model` is from before the edit."""
        groups: dict[tuple[bool, str, Label], list[Lesson]] = {}
        # A slip may take so much of a class that the model is no longer ready.
        begun = {(False, each.account, each.label) for each in self._bursts if each.deliberate}
        fresh = sorted(edit.fresh) if model.ready or begun else []
        for lesson in map(edit.after.__getitem__, fresh):
            # What spamnb's own verdict put in a folder is nobody's slip, and each fit checks it.
            if lesson.account != NO_ACCOUNT and lesson.basis != "judged":
                group = not lesson.deliberate, lesson.account, lesson.label
                if model.ready or (group in begun and is_move(lesson)):
                    groups.setdefault(group, []).append(lesson)
        # Deliberate lessons go first, since their hold extends to the mail that lies beside them.
        slipped = [self._follow(groups[group], edit, model) for group in sorted(groups)]
        if edit.fresh:
            self._drop_ended(max(edit.after[key].time for key in edit.fresh))
        return any(slipped)

    def close(self, model: Model, forgotten: str | None) -> None:
        """Drop the bursts whose hold was settled, or whose account is gone."""
        held = {(hold.account, hold.label) for hold in model.holds}
        self._bursts = [
            burst
            for burst in self._bursts
            if (burst.limit is None or (burst.account, burst.label) in held)
            and burst.account != forgotten
        ]

    def _drop_ended(self, now: float) -> None:
        """It takes two runs in a row to end a burst, since the clock of one may be wrong."""
        self._bursts = [burst for burst in self._bursts if burst.is_fresh(now) or not burst.late]
        for burst in self._bursts:
            burst.late = not burst.is_fresh(now)

    def _follow(self, lessons: Sequence[Lesson], edit: Edit, model: Model) -> bool:
        account, label = lessons[0].account, lessons[0].label
        deliberate, now = bool(lessons[0].deliberate), max(each.time for each in lessons)
        # A model that learns a slip bit by bit soon agrees with the rest of it.
        piecemeal = deliberate and len(lessons) < CORRECTIONS_FOR_A_CHECK
        corrections = lessons if piecemeal else _corrections(lessons, model.weights)
        if not corrections:
            return False
        fresh = {
            each.deliberate: each
            for each in self._bursts
            if (each.account, each.label) == (account, label) and each.is_fresh(now)
        }
        if deliberate not in fresh:
            fresh[deliberate] = _Burst(account, label, deliberate, now)
            self._bursts.append(fresh[deliberate])
        burst = fresh[deliberate]
        burst.last = now
        alone = len(corrections) >= CORRECTIONS_FOR_A_CHECK
        # Mail that lies in a folder may join a deliberate hold, but never the other way round.
        limit = fresh.get(True, burst).limit if burst.limit is None else burst.limit
        if limit is not None and not alone:
            return _go_on_holding(burst, corrections, limit, edit, model)
        burst.fingerprints += [each.fingerprint.hex() for each in corrections]
        burst.unchecked += len(corrections)
        if burst.unchecked < CORRECTIONS_FOR_A_CHECK:
            return False
        slip, limit = _slipped(burst, edit)
        # Small checks overlap, so that a slip is not cut in two parts that are each too small.
        burst.fingerprints = [] if alone or slip else burst.fingerprints[-burst.unchecked :]
        burst.unchecked, burst.since, burst.limit = 0, None, limit if slip else None
        for lesson in slip:
            edit.hold(lesson)
        return bool(slip)


def _go_on_holding(
    burst: _Burst, corrections: Sequence[Lesson], limit: float, edit: Edit, model: Model
) -> bool:
    """Let plainly honest corrections count. Say whether some proved to lie amid the slip."""
    for lesson in corrections:
        if _score_by_others(lesson, model) < limit:
            edit.hold(lesson)
            burst.unchecked += bool(burst.fingerprints)
        else:
            burst.fingerprints.append(lesson.fingerprint.hex())
    if burst.unchecked < STILL_SLIPPING:
        return False
    amid = {(bytes.fromhex(each), burst.account) for each in burst.fingerprints}
    for lesson in [each for each in edit.whole_ledger() if each.key in amid]:
        if lesson.label == burst.label and counting(lesson) is lesson:
            edit.hold(lesson)
    burst.fingerprints, burst.unchecked = [], 0
    return True


def _corrections(lessons: Sequence[Lesson], weights: Weights) -> list[Lesson]:
    """Of lessons of one burst, those that go against the weights or an earlier lesson."""
    threshold = weights.calibration.threshold
    against = [
        lesson
        for lesson, raw in zip(lessons, raw_scores_of(lessons, weights), strict=True)
        if is_move(lesson) or (raw < threshold if lesson.label == "spam" else raw > 0)
    ]
    lying = sum(not lesson.deliberate for lesson in lessons)
    return against if len(against) >= MISFILED_SHARE * lying else []


def _slipped(burst: _Burst, edit: Edit) -> tuple[list[Lesson], float]:
    """The burst's lessons that are to be held, and the limit for those that follow."""
    label, ledger = burst.label, edit.whole_ledger()
    own = sorted(each for each in ledger if each.account == burst.account)
    own = [each for each in own if counting(each) is each]
    named = set(map(bytes.fromhex, burst.fingerprints))
    given = [
        each
        for each in own
        if each.label == label
        and each.basis != "judged"
        and (
            each.key in edit.fresh
            or each.fingerprint in named
            or (burst.since or math.inf) <= each.time <= burst.last
        )
    ]
    recent = [each for each in given if bool(each.deliberate) == burst.deliberate]
    same, opposite = _witnesses(ledger, given, label)
    moves = list(filter(is_move, recent))
    if min(len(same), len(opposite)) < READY_AT:
        # All that the site knows of a class is what this account said before.
        return (moves if len(moves) > ALWAYS_BELIEVED else []), 0
    left = sum(each.label != label for each in own)
    emptied = len(moves) > max(ALWAYS_BELIEVED, WHOLE_FOLDER * (len(moves) + left))
    foreign = [each for each in opposite if each.deliberate or each.account != burst.account]
    foreign = foreign if len(foreign) >= ENOUGH_OF_A_CLASS else opposite
    trials = [(foreign, BY_COLLEAGUES)]
    if len(foreign) < len(opposite):
        # One person's mail may be like nobody else's, so colleagues cannot always vouch for it.
        trials.append((opposite, BY_OWN_MAIL))
    for vouching, bar in trials:
        trial = _Trial(same, vouching)
        corrections = _corrections(recent, trial.weights)
        scores = _scores(corrections, trial.weights)
        limit = PLAINLY_HONEST * trial.usual
        if emptied and _most([score < 0 for score in scores]):
            return corrections, limit
        typical = list(compress(corrections, (each < bar.depth * trial.usual for each in scores)))
        if len(typical) <= ALWAYS_BELIEVED or len(typical) < bar.share * len(corrections):
            continue
        learned, harm = trial.believing(typical[:CORRECTIONS_FOR_A_CHECK], foreign)
        if harm > HARM[label] or (bar is BY_COLLEAGUES and not learned):
            # Honest corrections may have come just before the slip.
            older = {lesson.key for lesson in corrections} - edit.fresh
            honest = older - {lesson.key for lesson in typical}
            spared = honest if 2 * len(honest) > len(older) else set()
            return [lesson for lesson in corrections if lesson.key not in spared], limit
    return [], 0


class _Trial:
    """A model of lessons with the label in question, and of lessons with the opposite one."""

    def __init__(self, same: Sequence[Lesson], opposite: Sequence[Lesson]) -> None:
        self._lessons, self._sign = [*opposite, *same], _sign(same[0].label)
        self.weights, _, raw_scores, *_ = fit_winners(self._lessons, "multinomial")
        self._scores = self._sign * raw_scores
        self.usual: float = min(_median(self._scores[: len(opposite)]), 0)
        """The median score of the opposite class."""

    def believing(self, lessons: Sequence[Lesson], others: Sequence[Lesson]) -> tuple[bool, float]:
        """Whether it would get most of these right, and the share of their lean that `others` lose.

        A few of a new kind, such as ham in a language known only from spam, teach the model to
        tell it apart. So does misfiled mail from one list, but that drags its true class along.
        """
        believed = [lesson._replace(deliberate=True) for lesson in lessons]
        scores = self._sign * fit_winners([*self._lessons, *believed], "multinomial").raw_scores
        keys = {lesson.key for lesson in others}
        places = [at for at, lesson in enumerate(self._lessons) if lesson.key in keys]
        before, after = (_median(each[places]) for each in (self._scores, scores))
        learned = _most((scores[-len(lessons) :] > 0).tolist())
        return learned, 1 - after / before if before < 0 else 0


def _median(scores: "Floats") -> float:
    from statistics import median

    return float(median(scores.tolist()))


def _most(findings: Sequence[bool]) -> bool:
    return 2 * sum(findings) > len(findings)


def _sign(label: Label) -> int:
    return 1 if label == "spam" else -1


def _witnesses(
    ledger: Collection[Lesson], given: Sequence[Lesson], label: Label
) -> tuple[list[Lesson], list[Lesson]]:
    """Lessons on other messages than the given ones: some with this label, and some without.

    Copies of a mailing that merely lie in folders would pass it off as typical, and are left out.
    """
    without = {lesson.fingerprint for lesson in given}
    # Fingerprints are hashes, so the first are a fair draw.
    counted = sorted(winners(each for each in ledger if each.fingerprint not in without).values())
    same = [each for each in counted if each.label == label][:SAMPLE]
    opposite = [each for each in counted if each.label != label][:SAMPLE]
    drawn = given[:CORRECTIONS_FOR_A_CHECK]
    counts = Counter(chain.from_iterable(map(hashes_of, drawn)))
    common = {token for token, count in counts.items() if 2 * count > len(drawn)}

    def is_copy(lesson: Lesson) -> bool:
        tokens = hashes_of(lesson)
        return len(common.intersection(tokens)) > COPY_OVERLAP * max(len(common), len(tokens))

    unlike = [each for each in opposite if each.deliberate or not is_copy(each)]
    return same, unlike if len(unlike) >= ENOUGH_OF_A_CLASS else opposite


def _score_by_others(lesson: Lesson, model: Model) -> float:
    """Its score by the model, less what that has learned from this very message."""
    weights, taught = deepcopy((model.weights, model.taught))
    spam = taught.label(lesson.fingerprint) == "spam"
    remove_lesson(weights, hashes_of(lesson), spam, taught.remove(lesson.fingerprint))
    return _scores([lesson], weights)[0]


def _scores(lessons: Sequence[Lesson], weights: Weights) -> list[float]:
    """Raw scores towards each lesson's label."""
    raw_scores = raw_scores_of(lessons, weights)
    return [_sign(each.label) * raw for each, raw in zip(lessons, raw_scores, strict=True)]
