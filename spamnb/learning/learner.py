"""Changes a model: the ledger and the weights together, in one transaction or not at all.

Raises ModelError for a model that is missing or damaged, and TemporaryError for one that is busy
or cannot be written just now.
"""

import time
from collections import Counter, deque
from dataclasses import replace
from itertools import chain, compress
from operator import attrgetter
from typing import cast, get_args

from spamnb.bayes.incremental import add_lesson, remove_lesson
from spamnb.bayes.weights import Algorithm
from spamnb.errors import InputError, ModelError, TemporaryError
from spamnb.learning.accounts import Accounts
from spamnb.learning.changes import Changes, Learned, refuse_wipe
from spamnb.learning.edit import Edit
from spamnb.learning.ledger import fit_ledger, winners
from spamnb.learning.lessons import hashes_of
from spamnb.learning.slips import BURSTS, Bursts
from spamnb.learning.versions import all_counting
from spamnb.reading.sender.keys import KEY_BYTES
from spamnb.scoring.format import ALL_SECTIONS, Model, from_sections, holds_of, to_sections
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.lesson import Lesson
from spamnb.store.migrate import MODEL
from spamnb.store.model import Update, View

__all__ = ["FEW_MESSAGES", "Changes", "Learned", "Learner", "StaleError"]

# More than this many at once count as bulk.
FEW_MESSAGES = 20
# A full fit is due once this share of the ledger has changed, and is cheap on so few lessons.
INCREMENTAL_SHARE = 0.05
ALWAYS_FIT_UP_TO = 300
# Towards that share, a lesson that overturns the model's verdict counts as this many more.
OVERTURNING_COUNTS = 4
# A correction that the weights contradict by this raw score may have copies that count against it.
FLATLY_CONTRADICTED = 0.05
# A correction to a full ledger expires a little extra, or each one would need a full fit.
REFILLED_SHARE = 0.98
# A routine run puts off the fit of a larger model, until a change has waited so long for it.
QUICK_FIT_UP_TO = 10_000
LONGEST_WAIT_FOR_A_FIT = 6 * 3600
# The section with the time of the first change since the last full fit.
WAITING_SINCE = "waiting_since"

# The lesson that counted for a message, and the one that counts now.
_Swap = tuple[Lesson | None, Lesson | None]


class StaleError(TemporaryError):
    """Another trainer has read the same account meanwhile. Read it again."""


class Learner:
    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        """Check the model, and write nothing. With `create`, `apply` makes it if need be."""
        self._store = Store(settings.model_location).model
        self._max_lessons = settings.max_lessons
        self._accounts = Accounts(settings.domain)
        self._create = create
        self.location = self._store.location
        if not (self._store.exists() or create):
            raise ModelError(f"the model {self.location} does not exist")

    def checkpoints(self, account: str) -> bytes:
        names = self._accounts.spellings(account) if self._store.exists() else []
        return next(filter(None, map(self._store.checkpoint, names)), b"")

    def all_checkpoints(self) -> dict[str, bytes]:
        with self._store.reading() as view:
            return view.checkpoints()

    def apply(self, changes: Changes) -> Learned:
        if changes.algorithm not in (None, *get_args(Algorithm)):
            raise InputError(f"unknown algorithm {changes.algorithm!r}")
        if self._create:
            self._store.create()
        damaged = (changes.rebuild or changes.refit) and self._is_damaged()
        with self._store.writing() as stored:
            erased = None if changes.forget else changes.forget_account
            erased = erased and self._accounts.name(erased)
            checkpoints = self._new_checkpoints(stored, changes, erased)
            model = self._load(stored, changes)
            edit = Edit(stored, changes, self._accounts, damaged)
            edit.take_back_deleted(changes, model.ham)
            bursts = Bursts({} if changes.rebuild else stored.sections([BURSTS]))
            slipped = not changes.rebuild and bursts.hold_slips(edit, model)
            outcome = edit.outcome
            if outcome.repaired:
                outcome.forgotten = max(model.lessons - len(edit.after), 0)
            outcome.overruled = edit.overruled()
            had = model.ham, model.spam
            waiting_since = _waiting_since(stored, model)
            if changes.routine and not _may_wait(model, changes, waiting_since):
                changes = replace(changes, bulk=True)
            # An older format lacks some of what is derived from the lessons.
            outdated = stored.format < len(MODEL.steps) and bool(edit.put or edit.delete)
            model = self._follow(model, edit, changes, slipped or outdated)
            if not changes.may_wipe:
                # What users delete is no doing of the command's.
                left = model.ham + outcome.taken_back, model.spam
                refuse_wipe(had, left, self.location, changes.rebuild)
            # SQLite stores them a third faster in the order of its index.
            put, delete = sorted(edit.put, key=attrgetter("fingerprint")), edit.delete
            changed = outcome.full_fit or put or delete or erased
            if changed or checkpoints:
                bursts.close(model, erased)
                waiting = {WAITING_SINCE: b"%d" % waiting_since if model.increments else b""}
                sections = to_sections(model) | bursts.sections() | waiting if changed else {}
                stored.commit(Update(edit.afresh, delete, put, checkpoints, sections))
        if erased:
            outcome.remains = self._store.scrub()
        outcome.ham, outcome.spam, outcome.holds = model.ham, model.spam, model.holds
        outcome.ready, outcome.missing = model.ready, model.missing
        return outcome

    def _is_damaged(self) -> bool:
        try:
            with self._store.reading() as view:
                view.check()
                deque(view.lessons(), maxlen=0)
        except ModelError:
            return True
        return False

    def _new_checkpoints(
        self, stored: View, changes: Changes, erased: str | None
    ) -> dict[str, bytes]:
        """Each under its account's right name, and none under another spelling."""
        accounts = self._accounts
        new = {accounts.name(account): data for account, data in changes.checkpoints.items()}
        if erased:
            new[erased] = b""
        if changes.rebuild or not (new or changes.read_from):
            return new
        old = stored.checkpoints()
        for account, read in changes.read_from.items():
            if read != next(filter(None, map(old.get, accounts.spellings(account))), b""):
                raise StaleError(f"another trainer has read {account} meanwhile: try again")
        return {name: b"" for name in old if accounts.name(name) in new} | new

    def _follow(self, model: Model, edit: Edit, changes: Changes, exact: bool) -> Model:
        """The model that goes with the edited ledger."""
        algorithm = cast(Algorithm, changes.algorithm) or model.weights.formula.algorithm
        lessons, most = model.lessons + len(edit.after) - len(edit.before), self._max_lessons
        exact = exact or changes.rebuild or changes.refit or bool(changes.heal)
        # Only a full fit knows what lessons on deleted mail have added to the weights.
        if changes.forget or changes.forget_account is not None or changes.undo or changes.redo:
            exact |= any(one.basis == "deleted" for one in chain(*edit.differences()))
        # The first lessons always need a full fit, and there may be many to compare.
        exact = exact or bool(edit.fresh and not model.lessons)
        if not (exact or lessons > most or algorithm != model.weights.formula.algorithm):
            before, after = edit.differences()
            swaps = _swaps(before, after)
            if not _needs_full_fit(model, swaps, lessons, changes.bulk):
                _update_weights(model, swaps, edit)
                _update_summary(model, before, after)
                return model
        if len(edit.whole_ledger()) > most:
            to_the_brim = changes.bulk or most <= ALWAYS_FIT_UP_TO
            edit.expire(most if to_the_brim else int(most * REFILLED_SHARE))
        edit.outcome.full_fit = True
        fitted = fit_ledger(edit.whole_ledger(), algorithm)
        fitted.established = model.established or model.ready or changes.rebuild or changes.refit
        edit.outcome.giveaways = fitted.giveaways
        return fitted

    def _load(self, stored: View, changes: Changes) -> Model:
        try:
            return from_sections(stored.sections(ALL_SECTIONS), ALL_SECTIONS, self.location)
        except ModelError:
            if changes.rebuild or changes.refit:
                return Model()
            raise


def _waiting_since(stored: View, model: Model) -> int:
    """Now if nothing waits yet, and long ago if the time is not known."""
    if not model.increments:
        return int(time.time())
    since = stored.sections([WAITING_SINCE]).get(WAITING_SINCE, b"")
    return int(since) if since.isdigit() else 0


def _may_wait(model: Model, changes: Changes, since: int) -> bool:
    return (
        model.lessons > QUICK_FIT_UP_TO
        and len(changes.learn) + len(changes.deleted) <= FEW_MESSAGES
        and abs(time.time() - since) < LONGEST_WAIT_FOR_A_FIT
    )


def _swaps(old_lessons: list[Lesson], new_lessons: list[Lesson]) -> list[_Swap]:
    before, after = winners(old_lessons), winners(new_lessons)
    pairs = ((before.get(each), after.get(each)) for each in sorted(before.keys() | after.keys()))
    return [(old, new) for old, new in pairs if _weighed(old) != _weighed(new)]


def _weighed(lesson: Lesson | None) -> object:
    """All of a lesson that the weights depend on."""
    return lesson and (lesson.label, lesson.tokens, lesson.facts, lesson.deliberate, lesson.basis)


def _needs_full_fit(model: Model, swaps: list[_Swap], lessons: int, bulk: bool) -> bool:
    pending = model.increments + len(swaps)
    if bulk:
        return pending > 0
    return bool(swaps) and (
        lessons <= ALWAYS_FIT_UP_TO
        or pending >= INCREMENTAL_SHARE * lessons
        # Until both classes are there in number, one lesson can change all the weights.
        or min(model.ham, model.spam) * INCREMENTAL_SHARE < 2
    )


def _update_weights(model: Model, swaps: list[_Swap], edit: Edit) -> None:
    for old in filter(None, (old for old, _ in swaps)):
        _unweigh(model, old)
    added = [new for _, new in swaps if new]
    if contradicted := [one for one in added if one.deliberate and _is_contradicted(model, one)]:
        _unweigh_copies(model, contradicted, edit)
    for new in added:
        if new.basis == "judged":
            # Only a full fit can tell whether the other lessons bear it out.
            model.taught.add(new, 0, unconfirmed=True)
        else:
            tokens, spam = hashes_of(new), new.label == "spam"
            model.increments += OVERTURNING_COUNTS * ((model.weights.raw_score(tokens) > 0) != spam)
            model.taught.add(new, add_lesson(model.weights, tokens, spam))
    growth = Counter(new.label for new in added)
    growth.subtract(old.label for old, _ in swaps if old)
    model.ham += growth["ham"]
    model.spam += growth["spam"]
    model.increments += len(swaps)


def _unweigh(model: Model, lesson: Lesson) -> None:
    sample_weight = model.taught.remove(lesson.fingerprint)
    remove_lesson(model.weights, hashes_of(lesson), lesson.label == "spam", sample_weight)


def _is_contradicted(model: Model, lesson: Lesson) -> bool:
    raw_score = model.weights.raw_score(hashes_of(lesson))
    return (-raw_score if lesson.label == "spam" else raw_score) > FLATLY_CONTRADICTED


def _unweigh_copies(model: Model, deliberate: list[Lesson], edit: Edit) -> None:
    if not model.taught.has_judged():
        return
    from spamnb.learning.copies import WAVE_SECONDS, outranked, with_tastes

    start = min(lesson.arrived for lesson in deliberate) - WAVE_SECONDS
    senders = {lesson.senders[:KEY_BYTES] for lesson in deliberate}
    near = [
        one
        for one in edit.untouched()
        if one.arrived >= start or one.senders[:KEY_BYTES] in senders
    ]
    recent = with_tastes(list(winners(near).values()), [*all_counting(near), *deliberate])
    for copy in compress(recent, outranked(recent, deliberate)):
        if model.taught.label(copy.fingerprint) == copy.label:
            _unweigh(model, copy)
            model.taught.add(copy, 0, unconfirmed=True)


def _update_summary(model: Model, before: list[Lesson], after: list[Lesson]) -> None:
    """What the model says of all lessons, also of those that do not count for the site."""
    model.lessons += len(after) - len(before)
    model.memory.update(all_counting(before), all_counting(after))
    model.holds = holds_of(after, model.holds, less=before)
    times = [model.last_lesson, *(lesson.time for lesson in after)]
    model.last_lesson = max(filter(None, times), default=None)
