"""All that is derived from the ledger, and its form as a store's sections.

The section `about` is a checksum and a line of JSON. It names the checksum of every other section,
so it changes whenever they do. The others are columns of little-endian numbers.
"""

import json
import shlex
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zlib import crc32

from spamnb.bayes.weights import Calibration, Formula, Weights
from spamnb.errors import ModelError
from spamnb.scoring.memory import Labels, Memory
from spamnb.store.lesson import FINGERPRINT_BYTES, Label, Lesson

READY_AT = 20
REPAIR = "`spamnb train --rebuild` makes the weights anew from the lessons"
ABOUT = "about"
DOUBTED = "doubted"
_WEIGHT_COLUMNS = ("tokens", "ratios", "ham_counts", "spam_counts")
_LABEL_COLUMNS = ("header_halves", "body_halves", "marks")
_MEMORY_COLUMNS = ("own_messages", "own_labels", "own_senders", "own_sender_lessons")
TAUGHT_SECTIONS = (*_LABEL_COLUMNS, *_MEMORY_COLUMNS)
_ADAPTED_COLUMNS = ("adapted_tokens", "adapted_ratios")
_CALIBRATION = ("slope", "intercept", "cut")
ALL_SECTIONS = (ABOUT, *_ADAPTED_COLUMNS, *_WEIGHT_COLUMNS, *TAUGHT_SECTIONS, DOUBTED)
SCORING_SECTIONS = (ABOUT, *_ADAPTED_COLUMNS, "tokens", "ratios", *TAUGHT_SECTIONS)


class Blend(NamedTuple):
    """It changes only at a full fit. The defaults are those of a model of format 1."""

    calibration: Calibration | None = None
    """For the blended raw score. None stands for that of the model's own words."""
    starter_share: float = 0.0
    """The factor by which the starter's raw score is added to the model's own."""
    points: Mapping[str, float] = {}
    """Of the facts that lessons had. Any other has its prior."""

    @classmethod
    def from_json(cls, stored: list[Any] | None) -> "Blend":
        if not stored:
            return cls()
        calibration, starter_share, points = stored
        return cls(calibration and Calibration(*calibration), starter_share, points)


class Hold(NamedTuple):
    """One account's held lessons with one label."""

    account: str
    label: Label
    lessons: int

    @property
    def advice(self) -> str:
        number = "1 lesson" if self.lessons == 1 else f"{self.lessons:,} lessons"
        marked, usual = ("spam", "good mail") if self.label == "spam" else ("good", "spam")
        whose = f"--account {shlex.quote(self.account)}"
        return (
            f"Holding {number} of {self.account}: a lot of what they marked as {marked} looks "
            f"like {usual}. If that was a slip, move the mail back or run "
            f"`spamnb lessons undo --held {whose}`. "
            f"If it was meant, run `spamnb lessons approve {whose}`."
        )


def holds_of(
    lessons: Iterable[Lesson], others: Iterable[Hold] = (), less: Iterable[Lesson] = ()
) -> list[Hold]:
    """The holds among these lessons. With `others`, once they have replaced the lessons `less`."""
    counts = Counter({(hold.account, hold.label): hold.lessons for hold in others})
    counts.update((lesson.account, lesson.label) for lesson in lessons if lesson.held)
    counts.subtract((lesson.account, lesson.label) for lesson in less if lesson.held)
    return [Hold(*group, number) for group, number in sorted(counts.items()) if number > 0]


class SelfTest(NamedTuple):
    """How the lessons fared at the last full fit, each judged by the others."""

    ham: int
    ham_flagged: int
    spam: int
    spam_missed: int


@dataclass(repr=False)
class Model:
    """What a verdict needs of the lessons, and what `status` tells of them."""

    weights: Weights = field(default_factory=Weights)
    taught: Labels = field(default_factory=Labels)
    ham: int = 0
    spam: int = 0
    lessons: int = 0
    """More than ham and spam together when accounts share a message, or lessons are held."""
    increments: int = 0
    """Messages updated incrementally since the last full fit."""
    self_test: SelfTest | None = None
    holds: list[Hold] = field(default_factory=list)
    last_lesson: float | None = None
    """When the latest lesson was taught."""
    established: bool = False
    """It has been ready, or was rebuilt. So if it is small now, somebody meant that."""
    giveaways: dict[str, list[int]] = field(default_factory=dict)
    """By label, the tokens that nearly decide it by themselves."""
    blend: Blend = field(default_factory=Blend)
    adapted: Weights = field(default_factory=Weights)
    """The starter's words as fitted to the site's good mail. Empty where the site needs none."""
    memory: Memory = field(default_factory=Memory)
    doubted: "array[int]" = field(default_factory=lambda: array("B"))
    """The fingerprints that the last full fit did not believe, end to end."""

    def doubted_fingerprints(self) -> set[bytes]:
        starts = range(0, len(self.doubted), FINGERPRINT_BYTES)
        return {self.doubted[at : at + FINGERPRINT_BYTES].tobytes() for at in starts}

    @property
    def held(self) -> int:
        return sum(hold.lessons for hold in self.holds)

    @property
    def ready(self) -> bool:
        return min(self.ham, self.spam) >= READY_AT

    @property
    def missing(self) -> str:
        """What it takes to be ready, in words."""
        counts = {"ham": self.ham, "spam": self.spam}
        return " and ".join(
            f"{READY_AT - count} more {label}"
            for label, count in counts.items()
            if count < READY_AT
        )


def to_sections(model: Model) -> dict[str, bytes]:
    sections = {name: packed(column) for name, column in _columns(model).items()}
    about = {
        "formula": model.weights.formula._asdict(),
        "calibration": dict(zip(_CALIBRATION, model.weights.calibration, strict=True)),
        "ham": model.ham,
        "spam": model.spam,
        "lessons": model.lessons,
        "amendments": model.increments,
        "self_test": model.self_test and model.self_test._asdict(),
        "holds": model.holds,
        "last_lesson": model.last_lesson,
        "established": model.established or model.ready,
        "giveaways": model.giveaways,
        "blend": model.blend,
        "checksums": {name: crc32(data) for name, data in sections.items()},
    }
    text = json.dumps(about).encode()
    return {ABOUT: b"%08x %s" % (crc32(text), text), **sections}


def from_sections(sections: Mapping[str, bytes], names: tuple[str, ...], location: str) -> Model:
    """The model with the columns in `names` filled. A store with no sections is an empty model."""
    if not sections:
        return Model()
    damaged = ModelError(f"the weights in the model {location} are damaged: {REPAIR}")
    checksum, _, text = sections.get(ABOUT, b"").partition(b" ")
    if checksum != b"%08x" % crc32(text) or not text:
        raise damaged
    about = json.loads(text)
    model = Model(
        Weights(
            Formula(**about["formula"]), Calibration(*map(about["calibration"].get, _CALIBRATION))
        ),
        Labels(),
        about["ham"],
        about["spam"],
        about["lessons"],
        about["amendments"],
        about["self_test"] and SelfTest(**about["self_test"]),
        # Format 1 lacks these, and the sections that came with them.
        [Hold(*hold) for hold in about.get("holds", ())],
        about.get("last_lesson"),
        about.get("established", False),
        about.get("giveaways", {}),
        Blend.from_json(about.get("blend")),
    )
    for name, column in _columns(model).items():
        if name in names:
            data = sections.get(name, b"")
            if crc32(data) != about["checksums"].get(name, crc32(b"")):
                raise damaged
            unpack_into(column, data)
    return model


def _columns(model: Model) -> dict[str, "array[int]"]:
    weights = {name: getattr(model.weights, name) for name in _WEIGHT_COLUMNS}
    indexes = model.taught.index, model.memory.messages, model.memory.senders
    taught = zip(
        TAUGHT_SECTIONS, (each for index in indexes for each in index.columns), strict=True
    )
    weights |= zip(_ADAPTED_COLUMNS, (model.adapted.tokens, model.adapted.ratios), strict=True)
    return weights | dict(taught) | {DOUBTED: model.doubted}


def packed(column: "array[int]") -> bytes:
    if sys.byteorder == "big":
        column = column[:]
        column.byteswap()
    return column.tobytes()


def unpack_into(column: "array[int]", data: bytes) -> "array[int]":
    column.frombytes(data)
    if sys.byteorder == "big":
        column.byteswap()
    return column
