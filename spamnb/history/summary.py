"""Adds up the history of a period, for the site or for one user. Raises SpamnbError."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from itertools import islice, repeat

from spamnb.history.entry import Entry
from spamnb.history.search import History, Labels, Query
from spamnb.mail.addresses import domain_of
from spamnb.reading.sender.domains import owner_of
from spamnb.reasons import PROVEN
from spamnb.store.lesson import Label

LOWEST_SCORE, HIGHEST_SCORE = -20, 30
MOST_EXAMPLES = 20

_SIGNS_OF_FORGERY = {
    *("dmarc-fail", "dmarc-fail-lax", "spf-fail", "spf-softfail", "dkim-fail", "compauth-fail"),
    *("from-broken", "return-path-elsewhere", "forged-domain", "dmarc-policy"),
}
_CORRECTIONS: dict[tuple[str, Label | None], str] = {
    ("spam", "ham"): "flagged_ham",
    ("ham", "spam"): "missed_spam",
    ("unsure", "spam"): "unsure_spam",
}


@dataclass
class Day:
    verdicts: Counter[str] = field(default_factory=Counter)
    corrections: Counter[str] = field(default_factory=Counter)
    """Of the mail of this day, whenever they were made."""


@dataclass
class Comparison:
    """How spamnb and another filter judged the same mail. Unsure counts as not flagged."""

    messages: int = 0
    only_spamnb: Counter[Label | None] = field(default_factory=Counter)
    """The mail that spamnb alone flagged, by what it was later taught to be."""
    only_other: Counter[Label | None] = field(default_factory=Counter)
    examples: list[tuple[Entry, Label | None]] = field(default_factory=list)
    """The newest disagreements."""


@dataclass
class Summary:
    days: dict[date, Day] = field(default_factory=lambda: defaultdict(Day))
    """By the local date. Days without mail are left out."""
    scores: Counter[int] = field(default_factory=Counter)
    """By the score rounded down. The lowest and the highest take all beyond them."""
    spam_senders: Counter[str] = field(default_factory=Counter)
    unscored_reasons: Counter[str] = field(default_factory=Counter)
    comparison: Comparison = field(default_factory=Comparison)

    @property
    def verdicts(self) -> Counter[str]:
        return sum((day.verdicts for day in self.days.values()), Counter())

    @property
    def corrections(self) -> Counter[str]:
        return sum((day.corrections for day in self.days.values()), Counter())


def summarize(
    history: History, since: float, most: int | None = None, *, labelled: bool = True
) -> Summary:
    """Reads the period's entries, or its newest `most`. Only `labelled` makes it read the model."""
    summary, corrected = Summary(), set()
    entries = islice(history.search(Query(since=since)), most)
    pairs = history.with_labels(entries) if labelled else zip(entries, repeat(Labels()))
    for entry, labels in pairs:
        verdict, score, _, reason = entry.decision[:4]
        label, day = labels.label, summary.days[date.fromtimestamp(entry.time)]
        day.verdicts[verdict] += 1
        # A message has an entry for each delivery, but is corrected once.
        if (kind := _CORRECTIONS.get((verdict, label))) and entry.fingerprint not in corrected:
            corrected.add(entry.fingerprint)
            day.corrections[kind] += 1
        if score is None:
            summary.unscored_reasons[reason or "unknown"] += 1
            continue
        # The site's own mail is ham whatever it scores.
        if not entry.user:
            summary.scores[min(max(math.floor(score), LOWEST_SCORE), HIGHEST_SCORE)] += 1
        if (label or verdict) == "spam" and (sender := _blamed(entry)):
            summary.spam_senders[sender] += 1
        if entry.other_verdict:
            _compare(summary.comparison, entry, label)
    return summary


def _blamed(entry: Entry) -> str | None:
    """Who sent this spam. None if From may well be somebody else's address."""
    reasons = {name for name, _ in entry.decision.reasons}
    if entry.user or PROVEN in reasons:
        return entry.user or entry.author
    author = _owner(entry.author)
    is_ours = any(_owner(each.person) == author for each in entry.recipients)
    return None if is_ours or reasons & _SIGNS_OF_FORGERY else entry.author


def _owner(address: str) -> str:
    return owner_of(domain_of(address)).domain


def _compare(comparison: Comparison, entry: Entry, label: Label | None) -> None:
    comparison.messages += 1
    flagged = entry.decision.verdict == "spam"
    if flagged != (entry.other_verdict == "spam"):
        (comparison.only_spamnb if flagged else comparison.only_other)[label] += 1
        if len(comparison.examples) < MOST_EXAMPLES:
            comparison.examples.append((entry, label))
