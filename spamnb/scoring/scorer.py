"""Scores messages: the costly step towards a verdict, which runs once for all recipients.

Opening and refreshing raise SpamnbError. Scoring does no I/O and never raises.
"""

from array import array
from collections.abc import Collection, Sequence
from functools import cached_property, partial

from spamnb.errors import ModelError, trace_of
from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import Head
from spamnb.mail.fingerprint import body_half, header_half
from spamnb.reading.hashing import MANY_MESSAGES, Hasher, Tokens, hasher_for, hashes
from spamnb.reading.read import Reading, read_all
from spamnb.reading.tokens import text_tokens, words_from
from spamnb.reading.words import word_lines
from spamnb.regex import regex
from spamnb.scoring.evidence import SCORE_AT_THRESHOLD, Evidence, ModelName, Reason
from spamnb.scoring.format import ABOUT, SCORING_SECTIONS, Model, from_sections, packed
from spamnb.scoring.passages import (
    LATER_MARGIN,
    PICKED_MARGIN,
    QUOTED_MARGIN,
    REORDERED_MARGIN,
    SHORTEST_TEXT,
    best_of,
    passages_of,
    runs_of,
)
from spamnb.scoring.starter import load_starter
from spamnb.scoring.weigher import Weigher, pack_facts
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.lesson import Label

GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X".lower()
LARGEST_HEAD_KEPT = 64 << 10
# From so many points on, no standing makes up for the words, and no passage is looked for.
BLATANT = 10.0
# Nor is one where the header alone has fewer, as in most good mail. None would outweigh it.
HARMLESS_FRAME = -1.0

_EMPTY = regex(rb"(?:\xef\xbb\xbf)?\s*+")
_ANSWER = regex(rb"\s*+(?:\[[^\]]*+\]\s*+)?(?:re|fwd?|aw|wg|sv|vs|tr|rv|antw) ?:")


def _is_answer(reading: Reading) -> bool:
    """Or a forward."""
    return bool(reading.sender.replies_to or _ANSWER.match(reading.content.subject))


def _quotes_gtube(reading: Reading) -> bool:
    """A test is a new message that has it on a line of its own, and introduces no quotation."""
    if _is_answer(reading):
        return True
    before, found, after = reading.content.text.partition(GTUBE)
    lead, _, line = before.rpartition(b"\n")
    is_alone = not (line.strip() or after.partition(b"\n")[0].strip())
    return bool(found) and (not is_alone or any(each in lead for each in (b"wrote:", b"subject:")))


class _Loaded:
    """Replaced as a whole, so that a refresh in another thread cannot mix two models."""

    def __init__(self, revision: bytes | None, model: Model, weigher: Weigher) -> None:
        self.revision, self.model, self.weigher = revision, model, weigher
        self.hasher: Hasher = hashes

    @property
    def name(self) -> ModelName:
        return "starter" if self.weigher.starter else "trained"

    @cached_property
    def added_margin(self) -> float:
        return PICKED_MARGIN if self.model.taught.has_judged() else 0.0

    def warm_up(self) -> None:
        self.weigher.warm_up()
        self.hasher = hasher_for(MANY_MESSAGES)

    def tokens_of(self, reading: Reading) -> Tokens:
        """Those that are weighed: for the starter, the words alone."""
        return words_from(reading.content) if self.weigher.starter else reading.tokens

    def weigh(self, reading: Reading, raw_score: float | None) -> tuple[float, tuple[Reason, ...]]:
        """With its passages, if any may outweigh the whole. None is as for `points_of`."""
        words = self.weigher.points_of(raw_score)
        if raw_score is None or words >= BLATANT or not (found := self._passages(reading)):
            return self.weigher.weigh(words, reading.facts)
        weigh = partial(self.weigher.weigh, words, reading.facts)
        added, quoted = self.added_margin, QUOTED_MARGIN * _is_answer(reading)
        reordered, usual = (
            best_of(found, margin + quoted) - added for margin in (REORDERED_MARGIN, LATER_MARGIN)
        )
        weighed = weigh(reordered)
        # The search of the styles is slow, and seldom makes a difference.
        if reordered > max(usual, words) and (plain := weigh(usual)) != weighed:
            return weighed if reading.content.may_be_reordered() else plain
        return weighed

    def _passages(self, reading: Reading) -> list[tuple[float, bool]]:
        """The points of each, and whether it is an opening."""
        weigher, content = self.weigher, reading.content
        if len(content.text) < SHORTEST_TEXT:
            return []
        if weigher.starter:
            frame, runs = word_lines(content.subject), map(word_lines, runs_of(content.text))
        elif weigher.points_of(*self._raw_scores([reading.frame])) < HARMLESS_FRAME:
            return []
        else:
            frame, runs = reading.frame, map(text_tokens, runs_of(content.text))
        found = list(passages_of(list(map(Tokens, runs)), self._raw_scores))
        if weigher.starter or self.model.adapted.tokens:
            # Such a model has seen other languages only in spam.
            is_english = partial(load_starter().is_english, hasher=self.hasher)
            found = [each for each in found if is_english(Tokens(word_lines(each[0])))]
        scores = self._raw_scores([Tokens(b"%b\n%b" % (frame, tokens)) for tokens, _ in found])
        return [(weigher.points_of(raw), each[1]) for raw, each in zip(scores, found, strict=True)]

    def _raw_scores(self, some: Sequence[Tokens]) -> list[float]:
        return self.weigher.raw_scores(list(map(self.hasher, some)))


def _evidence(
    reading: Reading,
    is_known: bool,
    weighed: tuple[float, tuple[Reason, ...]],
    recognised: tuple[bytes, Label | None],
    loaded: _Loaded,
    explain: bool,
) -> Evidence:
    if _EMPTY.fullmatch(reading.message):
        return Evidence(loaded.name, fault="the message is empty")
    content, (score, reasons), (fingerprint, taught) = reading.content, weighed, recognised
    return Evidence(
        loaded.name,
        score,
        loaded.weigher.calibration,
        taught,
        is_known or score >= SCORE_AT_THRESHOLD or not content.text.strip(),
        loaded.weigher.clues(loaded.tokens_of(reading)) if explain and is_known else (),
        sender=reading.sender,
        reasons=reasons,
        gtube=(gtube := GTUBE in content.text or GTUBE in content.subject),
        quotes_gtube=gtube and _quotes_gtube(reading),
        charset=content.charset,
        fingerprint=fingerprint,
    )


class Scorer:
    def __init__(self, settings: Settings, previous: "Scorer | None" = None) -> None:
        """With `previous`, new settings neither wait for the store nor hide a model's loss."""
        self._settings = settings
        self._store = Store(settings.model_location).model
        self._must_exist: bool = settings.model is not None
        self._scored = 0
        self.location: str = self._store.location
        if previous and previous.location == self.location:
            self._loaded: _Loaded = previous._loaded
            self._must_exist |= previous._must_exist
        else:
            self._loaded = self._load()

    @property
    def model(self) -> Model:
        """The site's own, also while the starter answers for it."""
        return self._loaded.model

    @property
    def model_name(self) -> ModelName:
        return self._loaded.name

    @property
    def missing(self) -> str:
        """What the user's own model still needs before it answers, in words."""
        return self._loaded.model.missing

    def refresh(self) -> bool:
        """Take up a changed model, and say so. After an error, the last good one stays in use."""
        if self._sections((ABOUT,)).get(ABOUT) == self._loaded.revision:
            return False
        loaded = self._load()
        if self.model.ready and not (loaded.model.ready or loaded.model.established):
            raise ModelError(
                f"the trained model {self.location} is lost, and a new one with "
                f"{loaded.model.lessons} lessons is in its place: restore a backup, "
                "train it again, or restart to do without"
            )
        if self._loaded.weigher.is_warm:
            loaded.warm_up()
        self._loaded = loaded
        return True

    def warm_up(self) -> None:
        """Get ready for many messages."""
        if not self._loaded.weigher.is_warm:
            self._loaded.warm_up()

    def score(
        self,
        message: bytes,
        verified: str | None = None,
        *,
        explain: bool = False,
        envelope: Envelope | None = None,
    ) -> Evidence:
        """`verified` is the value of an Authentication-Results field to be read as the topmost."""
        return self.score_all([message], [verified], explain=explain, envelope=envelope)[0]

    def score_all(
        self,
        messages: Sequence[bytes],
        verified: Sequence[str | None] = (),
        *,
        explain: bool = False,
        envelope: Envelope | None = None,
    ) -> list[Evidence]:
        """The same as one at a time, but sooner."""
        verified = verified or [None] * len(messages)
        self._scored += len(messages)
        try:
            if self._scored >= MANY_MESSAGES:
                self.warm_up()
            return self._score_all(messages, verified, self._loaded, explain, envelope)
        except Exception as error:
            if len(messages) != 1:
                return list(
                    map(partial(self.score, explain=explain, envelope=envelope), messages, verified)
                )
            # A fault of ours must not hold up mail. The error's text might quote the message.
            fault = f"internal error ({type(error).__name__})"
            return [Evidence(self.model_name, fault=fault, trace=trace_of(error))]

    def score_again(self, tokens: "array[int]", facts: Collection[str]) -> Evidence:
        """From what a lesson holds of a message. Without its text, no passage can count."""
        loaded = self._loaded
        weigher = loaded.weigher
        score, reasons = weigher.weigh(weigher.points_of(*weigher.raw_scores([tokens])), facts)
        return Evidence(loaded.name, score, weigher.calibration, reasons=reasons)

    def _sections(self, names: tuple[str, ...]) -> dict[str, bytes]:
        self._must_exist = self._must_exist or self._store.exists()
        return self._store.sections(names) if self._must_exist else {}

    def _load(self) -> _Loaded:
        sections = self._sections(SCORING_SECTIONS)
        model = from_sections(sections, SCORING_SECTIONS, self.location)
        weigher = Weigher(model, None if model.ready else load_starter())
        return _Loaded(sections.get(ABOUT), model, weigher)

    def _score_all(
        self,
        messages: Sequence[bytes],
        verified: Sequence[str | None],
        loaded: _Loaded,
        explain: bool,
        envelope: Envelope | None,
    ) -> list[Evidence]:
        starter, keeps = loaded.weigher.starter, bool(self._settings.history_days)
        readings = read_all(
            messages, self._settings, verified, tokenize=keeps or not starter, envelope=envelope
        )
        hashed, known = [], []
        for tokens in map(loaded.tokens_of, readings):
            hashed.append(loaded.hasher(tokens))
            known.append(not starter or starter.can_read(tokens, loaded.hasher))
        raw_scores = zip(loaded.weigher.raw_scores(hashed), known, strict=True)
        weighed = list(map(loaded.weigh, readings, [raw if ok else None for raw, ok in raw_scores]))
        recognised = [self._recognise(each.message, each.head, loaded.model) for each in readings]
        found = zip(readings, known, weighed, recognised, strict=True)
        evidence = [_evidence(*each, loaded, explain) for each in found]
        if not keeps:
            return evidence
        # The history keeps all that it takes to make a lesson of a message later.
        if starter:
            hashed = [loaded.hasher(each.tokens) for each in readings]
        return [
            each._replace(
                tokens=packed(numbers),
                facts=pack_facts(reading.facts),
                head=reading.head if reading.head.body_start <= LARGEST_HEAD_KEPT else None,
            )
            for each, numbers, reading in zip(evidence, hashed, readings, strict=True)
        ]

    def _recognise(self, message: bytes, head: Head, model: Model) -> tuple[bytes, Label | None]:
        """The message's fingerprint, if anything has a use for it, and what the site taught."""
        half = header_half(head, self._settings.subject_tag)
        # Nearly every message is ruled out by its header, and its body need not be hashed.
        if (
            self._settings.history_days
            or model.taught.may_be_given(half)
            or model.memory.may_know(half)
        ):
            fingerprint = half + body_half(message, head)
            return fingerprint, model.taught.given_label(fingerprint)
        return b"", None
