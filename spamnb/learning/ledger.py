"""The ledger's rules: which lesson on a message counts, which expire, and the weights that follow.

Each depends on the set of lessons alone, never on their order.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress, islice, repeat
from typing import TYPE_CHECKING

from spamnb.bayes.weights import Algorithm, Formula, Weights
from spamnb.learning.versions import all_counting, in_force
from spamnb.reading.sender.keys import SenderKeys
from spamnb.scoring.format import READY_AT, Model, SelfTest, holds_of
from spamnb.scoring.memory import Labels, Memory
from spamnb.store.lesson import NO_ACCOUNT, Label, Lesson

if TYPE_CHECKING:
    from spamnb.bayes.calibration import Floats
    from spamnb.bayes.train import Fitted
    from spamnb.learning.adaptation import Adapted

# Expiry leaves each class this share of the limit, however old its lessons are.
SHARE_KEPT_PER_CLASS = 0.25
# Deliberate lessons go last, as long as they take at most this share of it.
SHARE_KEPT_FOR_DELIBERATE = 0.5
MOST_PICKED_FOR_A_TEST = 0.1


def copy_rank(lesson: Lesson) -> tuple[tuple[int, bool, bool], int, bytes, bytes, bytes]:
    """Of a message's copies, the least counts: the one read best, with least added to it."""
    tokens, facts = lesson.tokens, lesson.facts
    read = -lesson.tokenizer, facts is None, not SenderKeys.unpack(lesson.senders).domain
    return read, len(tokens), tokens, facts or b"", lesson.senders


def age_rank(lesson: Lesson) -> tuple[float, bytes, str]:
    """The least expires first. Mail that lay in a folder is as old as it is, whenever taught."""
    lying = lesson.deliberate is False and 0 < lesson.received < lesson.time
    return lesson.received if lying else lesson.time, lesson.fingerprint, lesson.account


def winners(lessons: Iterable[Lesson]) -> dict[bytes, Lesson]:
    """For each fingerprint, the lesson that counts for the site."""
    best: dict[bytes, Lesson] = {}
    rivals: dict[bytes, list[Lesson]] = {}
    for lesson in all_counting(lessons):
        first = best.setdefault(lesson.fingerprint, lesson)
        if first is not lesson:
            rivals.setdefault(lesson.fingerprint, [first]).append(lesson)
    best.update((fingerprint, _elected(votes)) for fingerprint, votes in rivals.items())
    return best


def _elected(lessons: Sequence[Lesson]) -> Lesson:
    """Only the firmest vote. Of those, one with no account wins, and a tie is ham."""
    firmest = max(map(firmness, lessons))[0]
    votes = [lesson for lesson in lessons if firmness(lesson)[0] == firmest]
    label = elected_label({vote.account: vote.label for vote in votes})
    agreeing = (vote for vote in votes if vote.label == label)
    said = max(agreeing, key=lambda one: (firmness(one), one.account == NO_ACCOUNT, one.account))
    best = min((each for each in lessons if each.label == label), key=copy_rank)
    return best._replace(
        account=said.account,
        time=said.time,
        received=said.received,
        deliberate=said.deliberate,
        basis=said.basis,
    )


def elected_label(votes: Mapping[str, Label]) -> Label:
    """By account."""
    spam = sum(label == "spam" for label in votes.values())
    return votes.get(NO_ACCOUNT) or ("spam" if 2 * spam > len(votes) else "ham")


def firmness(lesson: Lesson) -> tuple[int, bool, bool]:
    """Somebody's act outranks mail that lay in a folder, and that what spamnb itself put there."""
    acted = lesson.deliberate or lesson.basis == "answered"
    return 2 if acted else lesson.basis != "judged", bool(lesson.deliberate), not lesson.is_weak


def expiring(lessons: Collection[Lesson], limit: int) -> list[Lesson]:
    """As many as bring the ledger down to `limit`: those of deleted mail, and then the oldest."""
    excess = len(lessons) - limit
    left = Counter(lesson.label for lesson in lessons if lesson.basis != "deleted")
    reserve = max(int(limit * SHARE_KEPT_PER_CLASS), 1)
    by_age = sorted(lessons, key=age_rank)
    deliberate = (lesson.key for lesson in reversed(by_age) if lesson.deliberate)
    spared = set(islice(deliberate, int(limit * SHARE_KEPT_FOR_DELIBERATE)))
    expired: list[Lesson] = []
    for lesson in sorted(by_age, key=lambda one: (one.basis != "deleted", one.key in spared)):
        counts = lesson.basis != "deleted"
        if len(expired) < excess and (not counts or left[lesson.label] > reserve):
            left[lesson.label] -= counts
            expired.append(lesson)
    return expired


def fit_winners(
    counted: Sequence[Lesson],
    algorithm: Algorithm,
    deleted: Sequence[Lesson] = (),
    deliberate: Sequence[Lesson] = (),
) -> "Fitted":
    """Fit lessons of both classes, one for each message."""
    from spamnb.bayes.train import fit_lessons
    from spamnb.learning.origins import origins_of

    return fit_lessons(
        [lesson.tokens for lesson in counted],
        [lesson.label == "spam" for lesson in counted],
        algorithm,
        doubtable=[lesson.is_weak for lesson in counted],
        origins=origins_of(counted, deleted, deliberate),
    )


def fit_ledger(ledger: Collection[Lesson], algorithm: Algorithm) -> Model:
    """A full fit. With only one class there is nothing to weigh, and the weights are empty."""
    counted = sorted(winners(ledger).values())
    spam = sum(lesson.label == "spam" for lesson in counted)
    model = Model(
        Weights(Formula(algorithm)),
        ham=len(counted) - spam,
        spam=spam,
        lessons=len(ledger),
        memory=Memory(all_counting(ledger)),
        holds=holds_of(ledger),
        last_lesson=max((lesson.time for lesson in ledger), default=None),
    )
    believed, raw_scores = _weigh(model, counted, ledger)
    adapted = _adapt(model, counted, believed)
    if raw_scores is not None:
        by_starter = adapted.raw_scores if adapted and model.ready else None
        _blend(model, believed, raw_scores, by_starter, _is_fair_sample(counted))
    if model.ready:
        model.giveaways = _giveaways(counted)
    elif adapted:
        model.blend = adapted.blend
    return model


def _weigh(
    model: Model, counted: Sequence[Lesson], ledger: Collection[Lesson]
) -> tuple[list[Lesson], "Floats | None"]:
    """Give the model its weights. Return the lessons that it believes, with their raw scores."""
    if not (model.ham and model.spam):
        model.taught = Labels(counted, repeat(0), repeat(False))
        return [], None
    from spamnb.learning.copies import with_tastes
    from spamnb.learning.origins import fetched_mail

    deleted = [one for one in map(in_force, ledger) if one and one.basis == "deleted"]
    lessons = [*with_tastes(counted, list(all_counting(ledger))), *fetched_mail(counted, deleted)]
    deliberate = [lesson for lesson in counted if lesson.deliberate]
    fitted = fit_winners(lessons, model.weights.formula.algorithm, deleted, deliberate)
    model.weights = fitted.weights
    model.taught = Labels(counted, fitted.sample_weights, fitted.unconfirmed.tolist())
    model.doubted.frombytes(b"".join(one.fingerprint for one in compress(counted, fitted.doubted)))
    taken = ~(fitted.doubted | fitted.unconfirmed)
    return list(compress(lessons, taken)), fitted.raw_scores[taken]


def _adapt(model: Model, counted: Sequence[Lesson], believed: Sequence[Lesson]) -> "Adapted | None":
    """Give the model the starter's words as fitted to its good mail, where that helps."""
    if model.ham < READY_AT:
        return None
    from spamnb.learning.adaptation import adapt

    if not model.ready:
        # So little spam cannot tell which ham is misfiled.
        believed = [one for one in counted if not model.taught.is_unconfirmed(one.fingerprint)]
    if adapted := adapt(believed, model.ham):
        model.adapted = adapted.weights
    return adapted


def _blend(
    model: Model,
    believed: Sequence[Lesson],
    raw_scores: "Floats",
    by_starter: "Floats | None",
    is_fair_sample: bool,
) -> None:
    from spamnb.learning.blend import fit_blend

    model.blend, flagged = fit_blend(believed, raw_scores, by_starter)
    if is_fair_sample:
        found = Counter(zip((one.label for one in believed), flagged.tolist(), strict=True))
        ham, spam = (found[label, False] + found[label, True] for label in ("ham", "spam"))
        model.self_test = SelfTest(ham, found["ham", True], spam, found["spam", False])


def _is_fair_sample(counted: Sequence[Lesson]) -> bool:
    """Verdicts pick the easy mail, and users' corrections the hard. Neither foretells new mail."""
    picked = Counter(
        lesson.label
        for lesson in counted
        if lesson.basis == "judged" or (lesson.deliberate and lesson.account != NO_ACCOUNT)
    )
    every = Counter(lesson.label for lesson in counted)
    return all(picked[label] <= MOST_PICKED_FOR_A_TEST * every[label] for label in every)


def _giveaways(counted: Sequence[Lesson]) -> dict[str, list[int]]:
    from spamnb.bayes.giveaways import telling_tokens

    ham = [lesson.tokens for lesson in counted if lesson.label == "ham"]
    spam = [lesson.tokens for lesson in counted if lesson.label == "spam"]
    found = zip(("ham", "spam"), telling_tokens(ham, spam), strict=True)
    return {label: tokens for label, tokens in found if tokens}
