"""Where a new rule or threshold will not do what its maker expects. Raises SpamnbError.

The commands and the page show the same cautions. A history that cannot be read gives none, since
it must not stand in the way of a rule.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from spamnb.errors import SpamnbError
from spamnb.history.entry import Entry
from spamnb.history.search import History, Query
from spamnb.policy.rulebook import Added, Rulebook, RuleEntry
from spamnb.policy.rules import HashedSender, Rules, pack_rules
from spamnb.policy.site_data import Thresholds
from spamnb.reasons import RULINGS
from spamnb.settings import Settings

ENTRIES_SEARCHED = 5000
MOST_RIVALS_NAMED = 2
# The odds of spam are some twenty times lower here than at the usual threshold.
LOW_THRESHOLD = 2.0
HIGH_THRESHOLD = 30.0


def rule_cautions(added: Added, settings: Settings) -> list[str]:
    rules, cautions = [*added.new, *added.reversed, *added.unchanged], list(added.warnings)
    for rule, rivals in Rulebook(settings).rivals(rules).items():
        named = ", ".join(f"“{each}”" for each in rivals[:MOST_RIVALS_NAMED])
        more = f" and {len(rivals) - MOST_RIVALS_NAMED:,} more" * (len(rivals) > MOST_RIVALS_NAMED)
        cautions.append(f"“{rule}” gives way to {named}{more}")
    with suppress(SpamnbError):
        for user in dict.fromkeys(rule.user for rule in rules):
            allowing = [rule for rule in rules if rule.user == user and rule.action == "allow"]
            cautions += _unproven(allowing, History(settings, user))
            cautions += stranger_cautions(user, settings) if user else ()
    return cautions


def stranger_cautions(user: str, settings: Settings) -> list[str]:
    """For an address that may be mistyped."""
    with suppress(SpamnbError):
        if any(History(settings).search(Query())) and not any(
            History(settings, user).search(Query())
        ):
            return [f"the history has no mail for {user}, so check the spelling"]
    return []


def threshold_cautions(user: str, thresholds: Thresholds, settings: Settings) -> list[str]:
    score, usual = thresholds.spam_score, settings.spam_score
    if score >= max(HIGH_THRESHOLD, usual + 1):
        return [f"at {score:g}, hardly any spam will be flagged; the site's threshold is {usual:g}"]
    if score > LOW_THRESHOLD or score >= usual:
        return []
    caution = f"at {score:g}, good mail will often be junked; the site's threshold is {usual:g}"
    with suppress(SpamnbError):
        decisions = [entry.decision for entry in _latest(History(settings, user))]
        passed = [each for each in decisions if each.verdict in ("ham", "unsure")]
        scored = (each for each in passed if RULINGS.keys().isdisjoint(dict(each.reasons)))
        if junked := sum((each.score or 0.0) >= score for each in scored):
            caution += f". Of the last {len(passed):,} that got through, it would junk {junked:,}"
    return [caution]


def _unproven(rules: Sequence[RuleEntry], history: History) -> Iterator[str]:
    """An allow rule does nothing for mail that seems forged, such as its sender's latest."""
    if not rules:
        return
    book = Rules(pack_rules({rule.pattern: rule.action for rule in rules}))
    seen = set[str]()
    for entry in _latest(history):
        for _, pattern in book.matching(HashedSender(entry.author, entry.list_id)):
            if (
                pattern not in seen
                and entry.is_unproven
                and entry.author
                and "list:" not in pattern
            ):
                yield (
                    f"the last message from {entry.author} could not prove its sender, and no rule "
                    "allows such mail. If it was really theirs, mark it as not spam, and ask them "
                    "to mend their SPF or DKIM"
                )
            seen.add(pattern)


def _latest(history: History) -> Iterator[Entry]:
    return islice(history.search(Query()), ENTRIES_SEARCHED)
