"""Turns labelled mail into lessons. It holds the lessons, and only a few messages at a time."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from heapq import nsmallest
from importlib import import_module
from itertools import chain, islice

from spamnb.learning.ledger import age_rank, copy_rank, firmness
from spamnb.learning.lessons import Example, SourcedLesson, lessons_of
from spamnb.mailboxes.messages import Skipped, in_batches
from spamnb.mailboxes.paths import check_paths
from spamnb.reading.hashing import hasher_for
from spamnb.settings import Settings
from spamnb.store.lesson import NO_ACCOUNT, Label, Lesson
from spamnb.training.named import PathReader
from spamnb.training.observer import Observer
from spamnb.workers import map_batches

# Finding the oldest takes a sort, so it waits until there are some to drop.
_SLACK = 1.1
# The other cores wait for it.
_FIRST_BATCH = 20


@dataclass
class Collected:
    taught: list[SourcedLesson] = field(default_factory=list)
    """One for each message and account: the ham, then the spam, in the order read."""
    copies: int = 0
    """Further copies of those messages."""
    overflow: int = 0
    """The oldest mail of a label that had more than max_lessons."""
    disputed: list[str] = field(default_factory=list)
    """The sources of the messages that were given both labels."""

    def count(self) -> Counter[Label]:
        return Counter(each.lesson.label for each in self.taught)


def lessons_from_paths(
    ham: Sequence[str], spam: Sequence[str], settings: Settings, observer: Observer
) -> Collected:
    """The lessons of --ham and --spam PATHs. Raises InputError if a path does not exist."""
    check_paths([*ham, *spam])
    examples = chain(
        PathReader(ham, settings, observer).examples("ham", NO_ACCOUNT),
        PathReader(spam, settings, observer).examples("spam", NO_ACCOUNT),
    )
    return collect(make_lessons(examples, settings, jobs=None), settings, observer)


def collect(lessons: Iterable[SourcedLesson], settings: Settings, observer: Observer) -> Collected:
    """Drop the copies, and report and drop each message that one account gave both labels."""
    collected = Collected()
    ham: dict[tuple[bytes, str], SourcedLesson] = {}
    spam = ham.copy()
    disputed = set()
    for sourced in lessons:
        lesson = sourced.lesson
        key = lesson.key
        same, other = (ham, spam) if lesson.label == "ham" else (spam, ham)
        if rival := other.pop(key, None):
            disputed.add(key)
            collected.disputed += rival.source, sourced.source
            reason = f"given as {lesson.label} here, and as {rival.lesson.label} in {rival.source}"
            observer.skipped(Skipped(sourced.source, f"{reason}; it cannot be both"))
        elif key in disputed:
            collected.disputed.append(sourced.source)
        elif key in same:
            collected.copies += 1
            same[key] = _better_copy(same[key], sourced)
        else:
            same[key] = sourced
            if len(same) > settings.max_lessons * _SLACK:
                collected.overflow += _drop_oldest(same, settings.max_lessons)
    collected.overflow += sum(_drop_oldest(each, settings.max_lessons) for each in (ham, spam))
    collected.taught = [*ham.values(), *spam.values()]
    return collected


@dataclass
class Lessons:
    """Those of a whole run, which are added account by account."""

    by_label: dict[Label, list[Lesson]] = field(default_factory=lambda: {"ham": [], "spam": []})
    named: list[SourcedLesson] = field(default_factory=list)
    """Those of --ham and --spam once more. Only they keep their source."""
    copies: int = 0
    overflow: int = 0

    def add(self, collected: Collected, limit: int) -> None:
        self.copies += collected.copies
        self.overflow += collected.overflow
        for _, lesson in collected.taught:
            self.by_label[lesson.label].append(lesson)
        self.drop_oldest(limit, _SLACK)

    def drop_oldest(self, limit: int, slack: float = 1) -> None:
        for lessons in self.by_label.values():
            if len(lessons) > limit * slack:
                self.overflow += len(lessons) - limit
                lessons[:] = sorted(lessons, key=age_rank)[-limit:]


def _better_copy(one: SourcedLesson, other: SourcedLesson) -> SourcedLesson:
    """Which is kept must not depend on the order of the paths."""
    best = min(one, other, key=lambda each: copy_rank(each.lesson))
    firmer = max(one.lesson, other.lesson, key=firmness)
    lesson = best.lesson._replace(deliberate=firmer.deliberate, basis=firmer.basis)
    return best._replace(lesson=lesson)


def _drop_oldest(lessons: dict[tuple[bytes, str], SourcedLesson], limit: int) -> int:
    oldest = nsmallest(len(lessons) - limit, lessons, lambda key: age_rank(lessons[key].lesson))
    for key in oldest:
        del lessons[key]
    return len(oldest)


def make_lessons(
    examples: Iterator[Example], settings: Settings, jobs: int | None
) -> Iterator[SourcedLesson]:
    """Each example's lesson, in order. With `jobs` None, only a long run starts workers."""
    sources: deque[str] = deque()
    taught = 0

    def noted() -> Iterator[Example]:
        for example in examples:
            sources.append(example.source)
            yield example

    def teach(batch: list[Example]) -> list[Lesson]:
        nonlocal taught
        taught += len(batch)
        return lessons_of(batch, settings, hasher_for(taught))

    mail, batched = noted(), partial(in_batches, size_of=lambda example: len(example.data))
    batches = chain(batched(islice(mail, _FIRST_BATCH)), batched(mail))
    # So many lessons that workers make them are followed by a full fit.
    load_fit = partial(import_module, "spamnb.bayes.train")
    lessons = chain.from_iterable(map_batches(teach, batches, jobs, meanwhile=load_fit))
    # A source that came back from a worker would be a second copy.
    return (SourcedLesson(sources.popleft(), each) for each in lessons)
