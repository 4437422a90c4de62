"""Makes lessons of messages. No I/O, and any bytes are accepted."""

import time
from array import array
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from spamnb.bayes.index import indexed
from spamnb.bayes.weights import Weights
from spamnb.mail.dates import arrival
from spamnb.mail.fields import read_head
from spamnb.mail.fingerprint import fingerprint
from spamnb.mail.wrappers import unwrapped
from spamnb.reading.hashing import MANY_MESSAGES, Hasher, hashes
from spamnb.reading.read import Reading, read_all
from spamnb.reading.sender.keys import SenderKeys
from spamnb.reading.tokens import TOKENIZER_VERSION
from spamnb.reasons import PROVEN, Scope
from spamnb.scoring.format import packed, unpack_into
from spamnb.scoring.weigher import pack_facts
from spamnb.settings import Settings
from spamnb.store.lesson import Basis, Label, Lesson


class Example(NamedTuple):
    """A message, and what it is to teach."""

    source: str
    data: bytes
    label: Label
    account: str
    deliberate: bool = True
    """False for mail that merely lies in a folder: nobody moved it there, or named it."""
    received: float = 0.0
    """When the mail arrived, or 0 if that is not known."""
    basis: Basis = ""


class SourcedLesson(NamedTuple):
    source: str
    lesson: Lesson


def lessons_of(examples: Sequence[Example], settings: Settings, hasher: Hasher) -> list[Lesson]:
    readings = read_all([unwrapped(example.data) for example in examples], settings)
    hashed = [hasher(reading.tokens) for reading in readings]
    lessons, tag, now = [], settings.subject_tag, time.time()
    # Many lessons have the same facts or senders, and can share one copy.
    shared: Callable[[bytes], bytes] = cache(bytes)
    for example, reading, tokens in zip(examples, readings, hashed, strict=True):
        message, head = reading.message, reading.head
        facts, keys = reading.facts, reading.sender.keys
        if len(message) != len(example.data):
            [wrapper] = read_all([example.data], settings, tokenize=False)
            facts, keys = _as_proven_as(wrapper, reading)
        lesson = Lesson(
            fingerprint(message, head, tag),
            example.account,
            example.label,
            packed(tokens),
            TOKENIZER_VERSION,
            now,
            example.deliberate,
            float(arrival(head, example.received)),
            facts=shared(pack_facts(facts)),
            senders=shared(b"".join(keys)),
            basis=example.basis,
        )
        lessons.append(lesson)
    return lessons


def _as_proven_as(wrapper: Reading, original: Reading) -> tuple[set[str], SenderKeys]:
    """The lesson's facts and keys. A sender can imitate a wrapper, and forge all that is in it."""
    outer, inner = wrapper.sender, original.sender
    facts = set(original.facts)
    if PROVEN in facts:
        facts -= {PROVEN, Scope.TRUSTED}
    facts |= wrapper.facts & {Scope.CHECKED, Scope.TRUSTED}
    if PROVEN in wrapper.facts and outer.address == inner.address:
        return facts | {PROVEN}, outer.keys
    if outer.authentication == "fail":
        return facts, outer.keys
    # A list's key holds whoever relayed it, and so its proof.
    return facts, inner.keys._replace(list=outer.keys.list if inner.keys.author else b"")


def make_lesson(
    message: bytes, label: Label, account: str, settings: Settings, hasher: Hasher = hashes
) -> Lesson:
    return lessons_of([Example("", message, label, account)], settings, hasher)[0]


def fingerprint_of(message: bytes, settings: Settings) -> bytes:
    message = unwrapped(message)
    return fingerprint(message, read_head(message), settings.subject_tag)


def hashes_of(lesson: Lesson) -> "array[int]":
    return unpack_into(array("I"), lesson.tokens)


def raw_scores_of(lessons: Sequence[Lesson], weights: Weights) -> list[float]:
    if len(lessons) < MANY_MESSAGES:
        return weights.raw_scores(map(hashes_of, lessons))
    index = indexed(weights)
    return [index.raw_scores([hashes_of(lesson)])[0] for lesson in lessons]
