"""From a message's tokens and facts to its points. Scoring and evaluation share it.

A fact weighs its prior, until the site's own lessons take over.
"""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from spamnb.bayes.index import Index, indexed
from spamnb.bayes.weights import RATIO_UNIT, Weights
from spamnb.reading.hashing import Tokens, distinct_tokens, token_hash
from spamnb.reasons import (
    EXCUSED_BY,
    EXCUSES,
    FACTS,
    PADDED,
    PASSAGE,
    PROVEN,
    STARTER_LIMIT,
    WORDS,
    fact_of,
    prior_of,
)
from spamnb.scoring.evidence import SCORE_AT_THRESHOLD, Clue, Reason, score_of
from spamnb.scoring.format import Model
from spamnb.scoring.passages import faded
from spamnb.scoring.starter import (
    POINTS_OF_UNKNOWN,
    Starter,
    held_back,
    load_starter,
    starter_points,
    unadapted_share,
)
from spamnb.settings import KNOWN_LISTS

CLUES_EACH_WAY = 10
MOST_REMEMBERED = 1024

FactCounts = Mapping[str, Sequence[int]]
"""For each fact and each scope, how many ham and how many spam had it."""

# A fact that weighs less is not worth a mention.
LEAST_POINTS = 0.05
# A prior counts for about as much as this many lessons of each class that have the fact.
PRIOR_LESSONS = 2.0
# With this many lessons of each class, the words know half of what even a rare fact would say.
PRIOR_HALVED_AT = 1000
# A sender can have nearly all the facts in their favour for nothing, so together those are limited.
MOST_CREDIT = 4.0
# Of what lifts a message above the threshold, they leave a little, so that scores keep their order.
MOST_EXCESS_TAKEN = 0.9
# Words that were fitted to good mail alone have that last word only with so much spam learned.
FIRM_FROM = 100
# Lists copy each other, so those of one kind cannot make spam of a message that quotes a bad link.
MOST_FOR_LISTS = 4.5
_LISTED = "listed-"


class Weigher:
    def __init__(self, model: Model, starter: Starter | None = None) -> None:
        """A `starter` answers in place of the model."""
        self.starter = starter
        self._points = {name: fact.prior for name, fact in FACTS.items()}
        self._is_on_curve = bool(starter) and not model.adapted.tokens
        self._is_firm = not model.adapted.tokens or model.spam >= FIRM_FROM
        self._shares = [] if starter else [(model.weights, 1.0)]
        if share := 1.0 if starter else model.blend.starter_share:
            self._shares += [(weights, share * part) for weights, part in _starter_words(model)]
        if starter and self._is_on_curve:
            self.calibration = starter.weights.calibration
        else:
            self.calibration = model.blend.calibration or model.weights.calibration
            self._points.update(model.blend.points)
        self._indexed: list[tuple[Index, float]] = []
        # Mail of one kind has the same facts, message after message.
        self._weighed = dict[frozenset[str], Sequence[Reason]]()

    @property
    def is_warm(self) -> bool:
        return bool(self._indexed)

    def warm_up(self) -> None:
        """Index the weights, for when there are enough messages to pay for that."""
        self._indexed = [(indexed(weights), share) for weights, share in self._shares]

    def raw_scores(self, messages: Sequence["array[int]"]) -> list[float]:
        if len(self._indexed) == 1 and self._indexed[0][1] == 1:
            return self._indexed[0][0].raw_scores(messages)
        parts = [
            [share * raw_score for raw_score in weights.raw_scores(messages)]
            for weights, share in self._indexed or self._shares
        ]
        return list(map(sum, zip(*parts, strict=True)))

    def points_of(self, raw_score: float | None) -> float:
        """None stands for a text in a language that the starter does not know."""
        if raw_score is None:
            return POINTS_OF_UNKNOWN
        if self._is_on_curve:
            return starter_points(raw_score)
        return score_of(raw_score, self.calibration)

    def weigh(
        self, words: float, facts: Collection[str], passage: float = -math.inf
    ) -> tuple[float, tuple[Reason, ...]]:
        """The score, and the reasons that sum to it, from the points of all words and of some."""
        if (weighed := self._weighed.get(key := frozenset(facts))) is None:
            if len(self._weighed) >= MOST_REMEMBERED:
                self._weighed.clear()
            weighed = self._weighed[key] = weighed_facts(key, self._points)
        # Words that have seen little of the site's spam take a new kind of newsletter for some.
        reasons = reasons_of(words, weighed, is_firm=self._is_firm)
        score = sum([points for _, points in reasons])
        if passage > words:
            of_passage = reasons_of(passage, weighed, is_firm=self._is_firm)
            lifted = faded(sum([points for _, points in of_passage]))
            if lifted >= score + LEAST_POINTS:
                reasons, score = [*reasons, Reason(PASSAGE, lifted - score)], lifted
        if self.starter and (limited := held_back(score)) != score:
            return limited, (*reasons, Reason(STARTER_LIMIT, limited - score))
        return score, tuple(reasons)

    def clues(self, tokens: Tokens) -> tuple[Clue, ...]:
        """The tokens that weigh most towards spam, then those that weigh most towards ham."""
        hashed = {token: token_hash(token) for token in distinct_tokens(tokens)}
        points: dict[bytes, float] = defaultdict(float)
        for weights, share in self._shares:
            places = ((token, weights.position(number)) for token, number in hashed.items())
            known = [(token, weights.ratios[at]) for token, at in places if at is not None]
            unit = share * self.calibration.slope / RATIO_UNIT / weights.formula.damping(len(known))
            for token, ratio in known:
                points[token] += ratio * unit
        ranked = sorted((weight, token) for token, weight in points.items())
        spammy = [pair for pair in reversed(ranked[-CLUES_EACH_WAY:]) if pair[0] > 0]
        hammy = [pair for pair in ranked[:CLUES_EACH_WAY] if pair[0] < 0]
        return tuple(
            Clue(token.decode(errors="replace"), weight) for weight, token in spammy + hammy
        )


def _starter_words(model: Model) -> list[tuple[Weights, float]]:
    starter = load_starter().weights
    if not model.adapted.tokens:
        return [(starter, 1.0)]
    adapted = Weights(starter.formula, tokens=model.adapted.tokens, ratios=model.adapted.ratios)
    return [(adapted, 1.0), (starter, unadapted_share(model.ham))]


def pack_facts(facts: Iterable[str]) -> bytes:
    """As a lesson holds them."""
    return " ".join(sorted(facts)).encode()


def unpack_facts(packed: bytes | None) -> list[str]:
    return (packed or b"").decode(errors="replace").split()


def count_facts(lessons: Mapping[tuple[bytes | None, bool], int]) -> FactCounts:
    """From how many lessons have each set of packed facts and are spam, or are not."""
    counts: Counter[tuple[str, bool]] = Counter()
    for (packed, is_spam), number in lessons.items():
        for name in unpack_facts(packed):
            counts[name, is_spam] += number
    return {name: (counts[name, False], counts[name, True]) for name, _ in sorted(counts)}


def weight_of(
    name: str, counts: FactCounts, left_out: tuple[int, int] = (0, 0)
) -> tuple[float, float]:
    """A fact's points in two parts: what is left of its prior, and what the lessons say.

    Only lessons in the fact's scope count, and those of format 1 are in none. Both classes are
    scaled to the smaller, since lessons of one class alone cannot show a difference. `left_out`
    are ham and spam that had the fact, and are not to be counted.
    """
    prior, scope, _ = fact_of(name) or FACTS[name]
    seen, totals = (
        [
            max(count - less, 0)
            for count, less in zip(counts.get(key, (0, 0)), left_out, strict=True)
        ]
        for key in (name, scope)
    )
    fewest = min(totals)
    if not fewest:
        return prior, 0.0
    ham, spam = (count * fewest / total for count, total in zip(seen, totals, strict=True))
    lean = math.exp(prior / 2)
    ratio = (spam + PRIOR_LESSONS * lean) / (ham + PRIOR_LESSONS / lean)
    learned = (ham + spam) / (ham + spam + 2 * PRIOR_LESSONS)
    if name != PADDED:
        prior /= 1 + fewest / PRIOR_HALVED_AT
    return (1 - learned) * prior, learned * math.log(ratio)


def _kind_of_list(fact: str) -> str:
    """`client` or `domain`."""
    name = fact.removeprefix(_LISTED)
    zones = (zone for known, zone in KNOWN_LISTS.items() if name.startswith(known))
    return next(zones, name).partition(":")[0]


def weighed_facts(facts: Iterable[str], points: Mapping[str, float]) -> Sequence[Reason]:
    """Each fact's points and each excuse's. An excuse gives back no more than it explains."""
    found: dict[str, float] = {}
    excused: dict[str, float] = {}
    # In order, or the last digit of a sum would differ from one process to the next.
    for fact in sorted(facts):
        name, _, excuse = fact.partition(EXCUSED_BY)
        weight = points[name] if name in points else prior_of(name)
        if excuse not in EXCUSES:
            found[name] = weight
        elif weight >= LEAST_POINTS:
            found[name] = weight
            excused[excuse] = excused.get(excuse, 0) + weight
    for excuse, weight in excused.items():
        # What lessons say for such mail already makes up for its habits.
        learned, back = found.get(excuse, 0), min(weight, EXCUSES[excuse].most)
        found[excuse] = min(learned, -back) if learned < 0 else learned - back
    listings = [name for name in found if name.startswith(_LISTED)]
    for kind in set(map(_kind_of_list, listings)):
        alike = [name for name in listings if _kind_of_list(name) == kind]
        if (total := sum(found[name] for name in alike)) > MOST_FOR_LISTS and len(alike) > 1:
            most = max(MOST_FOR_LISTS, *(found[name] for name in alike))
            found |= {name: found[name] * most / total for name in alike}
    weighed = [Reason(*each) for each in found.items() if abs(each[1]) >= LEAST_POINTS]
    return sorted(weighed, key=lambda reason: (-reason.points, reason.name))


def reasons_of(words: float, weighed: Sequence[Reason], *, is_firm: bool = True) -> list[Reason]:
    """The words' points, and then those of the facts.

    All that can be faked shares one limit, and never undoes what the words did, if their verdict
    `is_firm`.
    """
    free = {name: -weight for name, weight in weighed if weight < 0 and name != PROVEN}
    credit = sum(free.values())
    allowed = min(credit, MOST_CREDIT)
    if is_firm and words >= SCORE_AT_THRESHOLD:
        suspicion = sum(weight for _, weight in weighed if weight > 0)
        allowed = min(allowed, MOST_EXCESS_TAKEN * (words + suspicion - SCORE_AT_THRESHOLD))
    if allowed < credit:
        weighed = [
            Reason(name, weight * allowed / credit if name in free else weight)
            for name, weight in weighed
        ]
    return [Reason(WORDS, words), *weighed]
