"""What a learner is asked to do, and what came of it."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from spamnb.errors import WipeError
from spamnb.learning.accounts import Accounts, Key
from spamnb.scoring.format import READY_AT, Hold
from spamnb.store.clock import CLOCKS_APART
from spamnb.store.lesson import Label, Lesson

LARGE_CLASS = 100


class Selection(NamedTuple):
    """Some lessons. The defaults take all."""

    account: str | None = None
    since: float = 0.0
    held: bool = False
    """Only those that are held."""
    fingerprint: bytes | None = None
    """Only those on this message. With it or `held`, an undo takes back only the last label."""
    label: Label | None = None
    messages: Collection[bytes] | None = None
    """Only those on these messages, such as the ones that somebody was shown."""

    def of(self, lessons: Iterable[Lesson], accounts: Accounts) -> list[Lesson]:
        """The selected ones among lessons that `accounts` has merged."""
        name = self.account and accounts.name(self.account)
        # What a wrong clock dated ahead was not taught lately.
        until = time.time() + CLOCKS_APART if self.since else math.inf
        return [
            lesson
            for lesson in lessons
            if name in (None, lesson.account)
            and self.fingerprint in (None, lesson.fingerprint)
            and self.label in (None, lesson.label)
            and (self.messages is None or lesson.fingerprint in self.messages)
            and self.since <= lesson.time <= until
            and (lesson.held or not self.held)
        ]


class Healing(NamedTuple):
    """What a scan knows of an account that an earlier release has taught."""

    kept: Collection[bytes]
    """The fingerprints of all the ham that it has now."""
    came_marked: Callable[[bytes], bool]
    """Whether a keyword that no person set was taken for a rescue."""


@dataclass
class Changes:
    learn: Sequence[Lesson] = ()
    forget: Sequence[bytes] = ()
    """Fingerprints."""
    forget_account: str | None = None
    """With `forget`, whose lessons to forget. Alone, forget all of that account."""
    checkpoints: Mapping[str, bytes] = field(default_factory=dict)
    bulk: bool = False
    """End with a full fit."""
    routine: bool = False
    """As `bulk`, but it will be repeated, so a large model may leave the fit to a later run."""
    rebuild: bool = False
    """Drop all that was learned before."""
    keep: Collection[Key] = ()
    """The lessons that a rebuild leaves as they are, since their mail could not be read."""
    refit: bool = False
    """Fit the ledger anew even if nothing has changed, as when the weights are damaged."""
    algorithm: str | None = None
    """None keeps the model's."""
    read_from: Mapping[str, bytes] = field(default_factory=dict)
    """The checkpoints that these changes follow from. If one has changed, nothing is applied."""
    approve: Selection | None = None
    hold: Selection | None = None
    """Take an approval back."""
    undo: Selection | None = None
    """With `bulk`, the weights are then exactly as if those lessons had never been taught."""
    redo: Selection | None = None
    """Take back the last undo of these lessons. With the defaults, the site's last undo."""
    deleted: Collection[Key] = ()
    """Mail that has left its account's folders. Weak lessons that call it ham are taken back."""
    heal: Mapping[str, Healing] = field(default_factory=dict)
    """By account."""
    may_wipe: bool = True
    """If not, a change that would cost the model most of its lessons raises WipeError."""


@dataclass
class Learned:
    learned: Counter[Label] = field(default_factory=Counter)
    relabelled: Counter[Label] = field(default_factory=Counter)
    """By the new label."""
    held: Counter[Label] = field(default_factory=Counter)
    """Lessons that this change has held. They are not among the learned or the relabelled."""
    unchanged: int = 0
    kept: int = 0
    """Lessons that a rebuild has left as they were."""
    overruled: int = 0
    """Lessons that were stored but do not count, since others on that message outvote them."""
    forgotten: int = 0
    remains: str | None = None
    """Why the bytes of a forgotten account may still be in the store's files."""
    expired: int = 0
    approved: int = 0
    undone: int = 0
    redone: int = 0
    taken_back: int = 0
    """Weak lessons on mail that was deleted."""
    cleared_out: int = 0
    """Such lessons that were left as they are, since so many at once say nothing of any one."""
    nearest_account: str | None = None
    """For an account that has no lessons, the most similar name that has."""
    repaired: bool = False
    """The store was damaged and is written anew. `forgotten` counts the lessons that were lost."""
    full_fit: bool = False
    ham: int = 0
    spam: int = 0
    ready: bool = False
    missing: str = ""
    giveaways: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For `giveaway_warnings`. Only a full fit looks for them."""
    holds: Sequence[Hold] = ()
    """All that is held now, also from earlier changes."""

    @property
    def overruled_in_words(self) -> str:
        if not self.overruled:
            return ""
        some = "1 of them does" if self.overruled == 1 else f"{self.overruled:,} of them do"
        return f"{some} not count, since other lessons on the same mail say the opposite."


def refuse_wipe(
    before: tuple[int, int], after: tuple[int, int], location: str, replacing: bool
) -> None:
    """Raise WipeError if most would go. The pairs count ham and spam.

    So it does if the model would lose a class: a large one, or any if it is being replaced.
    """
    most_go = sum(before) >= 2 * READY_AT and 2 * sum(after) < sum(before)
    large = READY_AT if replacing else LARGE_CLASS
    lost = any(had >= large and left < READY_AT for had, left in zip(before, after, strict=True))
    if most_go or (lost and min(before) >= READY_AT):
        raise WipeError(
            f"{location} has learned {before[0]:,} ham and {before[1]:,} spam, "
            f"and would be left with {after[0]:,} and {after[1]:,}"
        )
