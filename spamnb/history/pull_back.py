"""Chooses the delivered mail that a report of spam pulls back, and what is to be put back.

A report may be a slip or a trick, and so may the model that has learned it. So mail is chosen only
if things that no reporter can change speak against it too: its score when it came, that nobody
knows its sender, and that it came as a wave. Whether it is unread is for the mover to see.
"""

import time
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from spamnb.filter import Judge
from spamnb.history.entry import Entry
from spamnb.history.moves import MOVED, Move, Moves, new_move, take_back
from spamnb.history.search import History, Query
from spamnb.learning.ledger import winners
from spamnb.learning.versions import all_counting
from spamnb.mail.addresses import domain_of, person
from spamnb.mail.envelope import Envelope
from spamnb.policy.result import Result
from spamnb.policy.site_data import spellings
from spamnb.reading.sender.keys import SenderKeys
from spamnb.reading.sender.record import Sender
from spamnb.reasons import ALLOW_WITHHELD, PROVEN, RULINGS, STANDINGS
from spamnb.scoring.format import unpack_into
from spamnb.scoring.memory import KEPT_ENOUGH, Proof
from spamnb.scoring.weigher import unpack_facts
from spamnb.settings import Settings
from spamnb.store.clock import DAY
from spamnb.store.handle import Store
from spamnb.store.lesson import NO_ACCOUNT, Lesson
from spamnb.store.records import unpack

WINDOW = 2 * DAY
# What came with fewer points looked like good mail before anybody had a say.
LEAST_SCORE = -2.0
# Mail from one sender may be a newsletter, and one message to many a circular. They need more.
LEAST_FOR_A_MAILING, LEAST_FOR_A_CIRCULAR = 0.0, 2.0
# How far above its reader's threshold a message must be now.
CLEAR_MARGIN = 1.0
# The share of their tokens that two copies of a mailing have in common.
LEAST_LIKENESS = 0.4
# Hardly a customer writes to so many of the site's addresses at once.
MANY_ADDRESSES = 4
MOST_ENTRIES = 20_000
# A recorder may write an entry so long after its verdict.
RECORDING_SECONDS = 120

_PROTECTING = {*RULINGS, *STANDINGS, ALLOW_WITHHELD} - {"junked-sender", "unknown-language"}


class Pull(NamedTuple):
    entry: Entry
    person: str
    report: str
    """The fingerprint of the reported message."""
    reporters: int


class PullBack:
    """For one mover. Its methods raise SpamnbError."""

    def __init__(self, settings: Settings, mover: str) -> None:
        self._settings, self._mover = settings, mover
        self._store, self._moves = Store(settings.model_location), Moves(settings)
        self._judge: Judge | None = None
        self._recent: dict[int, Entry] = {}
        self._likeness: dict[tuple[str, int], float] = {}
        self._read_until = 0.0
        self._is_behind = True

    def run(self, known: Sequence[Move]) -> None:
        """Request what has become due since the last run. `known` are this mover's moves."""
        pulled = [
            move for move in known if move.cause == "pull-back" and move.result in ("", MOVED)
        ]
        is_on = self._settings.pull_back and self._settings.history_days
        if not ((is_on or pulled) and self._store.model.exists()):
            return
        self._judge = self._judge or Judge(self._settings)
        self._is_behind |= self._judge.refresh()
        self._is_behind |= bool(is_on) and self._read_history()
        if self._is_behind:
            self._put_back(pulled)
            self._request(self._chosen(self._judge) if is_on else [])
            self._is_behind = False

    def _read_history(self) -> bool:
        """Keep the recent mail from strangers that reached an inbox, and say if there is more."""
        now, before = time.time(), set(self._recent)
        since = max(now - WINDOW, min(self._read_until, now) - RECORDING_SECONDS)
        for entry in History(self._settings).search(Query(since=since)):
            if self._is_doubtful(entry):
                self._recent[entry.number] = entry
        kept = sorted(number for number, one in self._recent.items() if one.time > now - WINDOW)
        self._recent = {number: self._recent[number] for number in kept[-MOST_ENTRIES:]}
        self._likeness = {key: one for key, one in self._likeness.items() if key[1] in self._recent}
        self._read_until = now
        return not before.issuperset(self._recent)

    def _is_doubtful(self, entry: Entry) -> bool:
        own = {*self._settings.domain, *(domain_of(each.person) for each in entry.recipients)}
        decisions = [each.own or entry.decision for each in entry.recipients]
        return (
            bool(entry.fingerprint and decisions)
            and entry.outcome in ("accepted", "kept")
            and not (entry.user or (entry.author and domain_of(entry.author) in own))
            and any(each.verdict != "spam" for each in (entry.decision, *decisions))
            and _score_then(entry) >= LEAST_SCORE
        )

    def _reports(self, fingerprints: Iterable[str]) -> dict[str, set[str]]:
        """Who has deliberately called each message spam, if that counts for the site."""
        with self._store.model.reading() as view:
            lessons = list(view.lessons_about(set(map(bytes.fromhex, fingerprints))))
        elected, reports = winners(lessons), defaultdict(set)
        for lesson in all_counting(lessons):
            if lesson.deliberate and lesson.label == elected[lesson.fingerprint].label == "spam":
                reports[lesson.fingerprint.hex()].add(person(lesson.account, self._settings.domain))
        return reports

    def _chosen(self, judge: Judge) -> list[Pull]:
        label_of, entries = judge.scorer.model.taught.given_label, self._recent.values()
        reported = {
            entry.fingerprint: entry
            for entry in entries
            if label_of(bytes.fromhex(entry.fingerprint)) == "spam"
        }
        reports = self._reports(reported) if reported else {}
        pulls: list[Pull] = []
        done: set[int] = set()
        for report in reports:
            if not (wave := self._wave_of(reported[report])):
                continue
            everyone = tuple({each.person for entry in wave for each in entry.recipients})
            for entry in _beyond_doubt(wave, reports):
                if entry.number not in done:
                    done.add(entry.number)
                    readers = self._readers(entry, everyone, judge)
                    pulls += (Pull(entry, name, report, len(reports[report])) for name in readers)
        return pulls

    def _wave_of(self, reported: Entry) -> list[Entry]:
        """The oldest first. It goes by the mail as it came, not by what was handed in."""
        key = reported.fingerprint
        if new := [one for one in self._recent.values() if (key, one.number) not in self._likeness]:
            tokens = set(_tokens(self._lesson(reported)))
            for entry in new:
                its = _tokens(self._lesson(entry))
                shared = len(tokens.intersection(its))
                self._likeness[key, entry.number] = shared / (len(tokens) + len(its) - shared or 1)
        recent = self._recent.values()
        return [entry for entry in recent if self._likeness[key, entry.number] >= LEAST_LIKENESS]

    def _lesson(self, entry: Entry) -> Lesson | None:
        """None if the entry has been erased."""
        data = self._store.history.lesson(entry.number)
        return unpack(bytes.fromhex(entry.fingerprint), data)[0] if data else None

    def _readers(self, entry: Entry, everyone: tuple[str, ...], judge: Judge) -> list[str]:
        """Its recipients for whom it would now clearly be spam. `everyone` got its wave."""
        if not (lesson := self._lesson(entry)):
            return []
        keys, facts = SenderKeys.unpack(lesson.senders), unpack_facts(lesson.facts)
        sender = Sender(entry.author, list_id=entry.list_id, keys=keys)
        sender = sender._replace(authentication="pass" if PROVEN in facts else "unknown")
        evidence = judge.scorer.score_again(_tokens(lesson), facts)._replace(sender=sender)
        decided = judge.decide_each(evidence, Envelope(recipients=everyone))
        now = dict(zip(everyone, decided, strict=True))
        reasons = [name for result in decided for name, _ in result.reasons]
        reasons += [
            name for one in entry.recipients for name, _ in (one.own or entry.decision).reasons
        ]
        domains, memory = self._settings.domain, judge.scorer.model.memory
        author = [(keys.author, proof) for proof in Proof]
        kept = {name: memory.acts(spellings(name, domains), author).kept for name in everyone}
        with self._store.model.reading() as view:
            lessons = list(all_counting(view.lessons_about({lesson.fingerprint})))
        is_wanted = any(each.label == "ham" and not each.is_weak for each in lessons)
        # A sender whom one of them knows is no stranger to the others.
        if is_wanted or _PROTECTING.intersection(reasons) or max(kept.values()) >= KEPT_ENOUGH:
            return []
        acted = {person(each.account, domains) for each in lessons}
        readers = sorted({each.person for each in entry.recipients} - acted)
        return [name for name in readers if not kept[name] and self._is_clear(now[name])]

    def _is_clear(self, result: Result) -> bool:
        threshold = self._settings.spam_score if result.spam_score is None else result.spam_score
        return (result.score or 0) >= threshold + CLEAR_MARGIN

    def _request(self, pulls: Collection[Pull]) -> None:
        people = {pull.person for pull in pulls}
        if not people:
            return
        people -= self._moves.tag_only(people)
        beats = self._moves.beats(people)
        moves = [
            new_move(entry, name, "junk", "pull-back", beats)._replace(
                lesson=report, reporters=reporters
            )
            for entry, name, report, reporters in pulls
            if name in people and History(self._settings, name).entry(entry.number)
        ]

        def edit(known: dict[tuple[str, str], Move]) -> None:
            for move in (move for move in moves if move.mover == self._mover):
                if not (old := known.get(move.key)):
                    known[move.key] = move
                elif old.cause == "put-back":
                    # If another report stands, it need not leave Junk in between.
                    known[move.key] = old.followed_by(move)._replace(begun=old.placed == "junk")

        self._moves.change(people, edit)

    def _put_back(self, pulled: Sequence[Move]) -> None:
        reports = self._reports({move.lesson for move in pulled}) if pulled else {}
        void = [move for move in pulled if len(reports.get(move.lesson, ())) < move.reporters]

        def edit(known: dict[tuple[str, str], Move]) -> None:
            for move in void:
                if (old := known.get(move.key)) and old.asked == move.asked:
                    take_back(known, move.key, "put-back")

        self._moves.change({move.person for move in void}, edit)


def _beyond_doubt(wave: Sequence[Entry], reports: dict[str, set[str]]) -> Sequence[Entry]:
    """Whoever wrote first may be a customer, and all the rest a colleague's copies of that."""
    first = [entry for entry in wave if entry.author == wave[0].author]
    addresses = {each.alias or each.address.lower() for entry in first for each in entry.recipients}
    reporters = {name for entry in first for name in reports.get(entry.fingerprint, ())}
    if len(reporters) > 1 or NO_ACCOUNT in reporters:
        return wave
    is_mailing = len({entry.fingerprint for entry in first}) >= MANY_ADDRESSES
    least = LEAST_FOR_A_MAILING if is_mailing else LEAST_FOR_A_CIRCULAR
    return [
        entry
        for entry in wave
        if entry.author != wave[0].author
        or (len(addresses) >= MANY_ADDRESSES and _score_then(entry) >= least)
    ]


def _score_then(entry: Entry) -> float:
    """The lowest that it had for any recipient."""
    return min((each.own or entry.decision).score or 0.0 for each in entry.recipients)


def _tokens(lesson: Lesson | None) -> "array[int]":
    return unpack_into(array("I"), lesson.tokens if lesson else b"")
