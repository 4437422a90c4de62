"""What a set of changes does to the ledger. It reads the store, and writes nothing."""

import time
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from spamnb.learning.accounts import Accounts, Key
from spamnb.learning.changes import Changes, Learned, Selection
from spamnb.learning.ledger import copy_rank, expiring, winners
from spamnb.learning.versions import (
    all_counting,
    counting,
    followed_by,
    in_force,
    is_move,
    redone,
    undone_at,
    undone_since,
)
from spamnb.store.lesson import Lesson
from spamnb.store.model import View

# When more mail than this goes at once, and most of the site's ham with it, it was moved away.
MOST_DELETED_AT_ONCE = 200


class Edit:
    """`before` and `after` hold every account's lessons on the messages that are touched."""

    def __init__(self, stored: View, changes: Changes, accounts: Accounts, damaged: bool) -> None:
        self._stored, self._accounts = stored, accounts
        self.outcome = Learned()
        self.before: dict[Key, Lesson] = {}
        self.after: dict[Key, Lesson] = {}
        self.fresh: set[Key] = set()
        """The lessons that bring a label which the account had not given."""
        self._restored: set[Key] = set()
        """Those that were approved or brought back."""
        self.afresh = self._whole = changes.rebuild or damaged
        """Whether `after` replaces all that is stored."""
        if damaged and changes.refit:
            # The checkpoints go too, so that the next scan teaches the lost lessons again.
            self.after = accounts.merged(stored.lessons(skip_damaged=True))
            self.outcome.repaired = True
        elif not changes.rebuild:
            named = {*changes.forget, *(lesson.fingerprint for lesson in changes.learn)}
            named.update(fingerprint for fingerprint, _ in changes.deleted)
            selections = filter(None, (changes.approve, changes.undo))
            named.update(one.fingerprint for one in selections if one.fingerprint)
            self._take(stored.lessons_about(named))
        elif changes.keep:
            earlier = accounts.merged(stored.lessons(skip_damaged=True))
            self.after = {key: lesson for key, lesson in earlier.items() if key in changes.keep}
            self.outcome.kept = len(self.after)
        if changes.forget or changes.forget_account is not None:
            self._forget(set(changes.forget), changes.forget_account)
        for selection, act in (
            (changes.approve, self._approve),
            (changes.hold, self._hold_again),
            (changes.undo, self._undo),
            (changes.redo, self._redo),
        ):
            if selection:
                act(selection)
        if changes.rebuild and not damaged:
            self._keep_holds(changes.learn)
        scanned = set(map(accounts.name, [*changes.checkpoints, *changes.read_from]))
        for lesson in accounts.renamed(changes.learn):
            self._learn(lesson, scanned=lesson.account in scanned)

    @property
    def put(self) -> list[Lesson]:
        return [lesson for key, lesson in self.after.items() if self.before.get(key) != lesson]

    @property
    def delete(self) -> set[Key]:
        return self.before.keys() - self.after.keys()

    def differences(self) -> tuple[list[Lesson], list[Lesson]]:
        """Of `before` and `after`, all the lessons on messages about which anything changes."""
        changed = {key[0] for key in self.delete}.union(each.fingerprint for each in self.put)
        return (
            [lesson for lesson in self.before.values() if lesson.fingerprint in changed],
            [lesson for lesson in self.after.values() if lesson.fingerprint in changed],
        )

    def overruled(self) -> int:
        lessons = list(all_counting(self.after.values()))
        spam = {one.fingerprint for one in lessons if one.label == "spam"}
        disputed = spam.intersection(one.fingerprint for one in lessons if one.label == "ham")
        votes = [one for one in lessons if one.fingerprint in disputed]
        counted = winners(votes)
        lost = (one for one in votes if one.label != counted[one.fingerprint].label)
        new = (one for one in lost if one.key in self.fresh or one.key in self._restored)
        return sum(one is self.after[one.key] for one in new)

    def untouched(self) -> Iterator[Lesson]:
        """The stored lessons on messages that this edit does not change."""
        changed = {lesson.fingerprint for lesson in chain(*self.differences())}
        return (lesson for lesson in self._stored.lessons() if lesson.fingerprint not in changed)

    def whole_ledger(self) -> Collection[Lesson]:
        """The ledger as it will be. From here on, every message counts as touched."""
        if not self._whole:
            self._take(each for each in self._stored.lessons() if each.key not in self.before)
            self._whole = True
        return self.after.values()

    def expire(self, kept: int) -> None:
        for lesson in expiring(self.whole_ledger(), kept):
            del self.after[lesson.key]
            self.outcome.expired += 1

    def take_back_deleted(self, changes: Changes, ham: int) -> None:
        """`ham` is how much the site had."""
        heal, gone = changes.heal, {*changes.deleted}
        for lesson in [one for one in self.whole_ledger() if one.account in heal] if heal else ():
            kept, came_marked = heal[lesson.account]
            is_rescue = lesson.deliberate and lesson.label == "ham" and not is_move(lesson)
            if is_rescue and came_marked(lesson.fingerprint):
                self.after[lesson.key] = lesson._replace(deliberate=False, basis="judged")
            if lesson.fingerprint not in kept:
                gone.add(lesson.key)
        found = filter(None, map(self.after.get, gone))
        weak = [one for one in found if one.is_weak and one.label == "ham" and counting(one) is one]
        if len({lesson.fingerprint for lesson in weak}) <= max(MOST_DELETED_AT_ONCE, ham // 2):
            self.after.update((lesson.key, lesson._replace(basis="deleted")) for lesson in weak)
            self.outcome.taken_back = len(weak)
        else:
            self.outcome.cleared_out = len(weak)
            # Deleted spam is among these, so each has to be borne out by the other lessons.
            unvouched = (lesson for lesson in weak if lesson.account in heal)
            self.after.update((one.key, one._replace(basis="judged")) for one in unvouched)

    def hold(self, lesson: Lesson) -> None:
        self.after[lesson.key] = lesson._replace(held=True)
        self.outcome.held[lesson.label] += 1
        if lesson.key in self.fresh:
            counts = self.outcome.relabelled if is_move(lesson) else self.outcome.learned
            counts[lesson.label] -= 1

    def _take(self, lessons: Iterable[Lesson]) -> None:
        found = {lesson.key: lesson for lesson in lessons}
        self.before.update(found)
        self.after.update(self._accounts.merged(found.values()))

    def _select(self, selection: Selection) -> list[Lesson]:
        if selection.fingerprint:
            return selection.of(self.after.values(), self._accounts)
        if selection.account is not None:
            self._suggest(selection.account)
        return selection.of(self.whole_ledger(), self._accounts)

    def _suggest(self, account: str) -> None:
        known = {lesson.account for lesson in self.whole_ledger()}
        self.outcome.nearest_account = self._accounts.nearest(account, known)

    def _forget(self, fingerprints: set[bytes], account: str | None) -> None:
        selection = Selection(account)
        if fingerprints:
            about = (each for each in self.after.values() if each.fingerprint in fingerprints)
            lessons = selection.of(about, self._accounts)
        else:
            lessons = self._select(selection)
        if not lessons and account is not None:
            self._suggest(account)
        for lesson in lessons:
            del self.after[lesson.key]
        self.outcome.forgotten = len(lessons)

    def _approve(self, selection: Selection) -> None:
        for lesson in self._select(selection._replace(held=True)):
            # The postmaster has vouched for it, so it is not doubted either.
            self.after[lesson.key] = lesson._replace(held=False, deliberate=True, basis="")
            self._restored.add(lesson.key)
            self.outcome.approved += 1

    def _hold_again(self, selection: Selection) -> None:
        for lesson in self._select(selection):
            if counting(lesson) is lesson:
                self.hold(lesson)

    def _undo(self, selection: Selection) -> None:
        now = time.time()
        for lesson in self._select(selection):
            # After one undo, the last label is the one that it brought back.
            last = (lesson.undone and in_force(lesson)) or lesson
            only_last = selection.held or selection.fingerprint
            undone = undone_since(lesson, last.time if only_last else selection.since, now)
            self.after[lesson.key] = undone
            self.outcome.undone += undone != lesson

    def _redo(self, selection: Selection) -> None:
        found = self._select(selection._replace(since=0.0))
        undone = [(at, lesson) for lesson in found if (at := undone_at(lesson)) is not None]
        last = max((at for at, _ in undone), default=0.0) if selection == Selection() else None
        for at, lesson in undone:
            if last in (None, at) and (again := redone(lesson)).time >= selection.since:
                self.after[lesson.key] = again
                self._restored.add(lesson.key)
                self.outcome.redone += 1

    def _keep_holds(self, lessons: Iterable[Lesson]) -> None:
        """The mail of a slip may still lie in the wrong folder, where a rebuild finds it."""
        taught = {(each.key, each.label) for each in self._accounts.renamed(lessons)}
        aside = (each for each in self._stored.lessons() if each.held or each.undone)
        for key, lesson in self._accounts.merged(aside).items():
            if (key, lesson.label) in taught:
                self.after[key] = lesson

    def _learn(self, new: Lesson, scanned: bool) -> None:
        key = new.key
        stored = self.after.get(key)
        lesson = self._with_label(stored, new, scanned) if stored else new
        if lesson is new:
            self.outcome.learned[new.label] += 1
            self.fresh.add(key)
        elif new.tokenizer > lesson.tokenizer or (
            # A move keeps the copy, so that undoing it restores the very same weights.
            stored and stored.label == new.label and copy_rank(new) < copy_rank(lesson)
        ):
            lesson = lesson._replace(
                tokens=new.tokens, tokenizer=new.tokenizer, facts=new.facts, senders=new.senders
            )
        if new.received and not lesson.received:
            lesson = lesson._replace(received=new.received)
        self.after[key] = lesson

    def _with_label(self, stored: Lesson, new: Lesson, scanned: bool) -> Lesson:
        """The account's lesson once it has taught `new`. That itself, if none counted before."""
        old = in_force(stored)
        if scanned and not new.deliberate and _outranks(stored, new):
            self.outcome.unchanged += 1
            return stored
        named = new.deliberate and not scanned
        if stored.label == new.label and not (stored.undone and named):
            if old is stored and old.basis == "deleted":
                return new
            self.outcome.unchanged += 1
            return _confirmed(stored, new) if old is stored else stored
        if not old or (old.basis == "deleted" and old.label == new.label):
            return new
        self.outcome.relabelled[new.label] += 1
        if old.label == new.label:
            return old._replace(before_undo=b"")
        self.fresh.add(new.key)
        return followed_by(old, new)


def _outranks(stored: Lesson, found: Lesson) -> bool:
    """Whether a lesson stands against where a scan found the message, with no sign of a move."""
    version = counting(stored)
    is_firm = stored.held or (version is not None and version.deliberate)
    return bool(is_firm) and stored.label != found.label


def _confirmed(old: Lesson, new: Lesson) -> Lesson:
    """The lesson once its label has been given again."""
    if old.deliberate is None:
        return old._replace(deliberate=new.deliberate, basis=new.basis)
    if new.deliberate and not old.deliberate:
        return followed_by(old, new)
    return old._replace(basis=new.basis) if old.is_weak else old
