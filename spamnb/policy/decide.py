"""From the evidence on a message to a verdict: one recipient's, or one that several can share.

It is pure, and cheap. docs/rules.md gives the steps in order.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from spamnb.mail.envelope import Envelope
from spamnb.policy.hashed_names import ADDRESS, MESSAGE_ID, HashedNames, key_of
from spamnb.policy.result import EVERYONE, Result, Verdict
from spamnb.policy.rules import LIST, HashedSender, Rule, Rules
from spamnb.policy.site_data import Profile, Thresholds
from spamnb.policy.standing import Standing
from spamnb.reading.sender.keys import is_own_list
from spamnb.reasons import ALLOW_WITHHELD, DISGUISED_FILE, RULINGS, STANDINGS
from spamnb.scoring.evidence import Evidence, Reason, probability_of

HAM, UNSURE, SPAM = Verdict.HAM, Verdict.UNSURE, Verdict.SPAM
# As in SpamAssassin.
GTUBE_SCORE = 1000.0
# A threshold may be any number, but a score must stay one that can be counted in tenths.
FURTHEST_SCORE = 1e12
# A moderator may hold a post so long.
DAYS_FOR_A_POST = 7

Answer = TypeVar("Answer")
Ruled = tuple[Verdict, str]
"""A verdict that does not come from the points, and the name of its ruling in `RULINGS`."""
Decided = dict[tuple[str, str], Result]
"""By the person, and the address under which the message came for them."""
Books = tuple[Rules | None, Rules | None, Rules | None]
"""A person's rules, their alias's and the site's."""
GTUBE = SPAM, "gtube"
DMARC_POLICY = SPAM, "dmarc-policy"
ALLOWED, BLOCKED = BY_RULE = (HAM, "allow-rule"), (SPAM, "block-rule")


def _leniency(result: Result) -> tuple[bool, bool, float]:
    return result.verdict is not HAM, result.verdict is SPAM, result.score or 0.0


class Case:
    """All that is the same for every recipient of a message."""

    def __init__(
        self,
        evidence: Evidence,
        envelope: Envelope,
        site: Thresholds,
        standing: Standing,
        sent_by: Callable[[str], HashedNames | None],
    ) -> None:
        """`sent_by` tells whom the user with an address has written to."""
        self.evidence, self.envelope, self.site = evidence, envelope, site
        self.standing, self.sent_by = standing, sent_by
        self.decided: Decided = {}
        self._answers: dict[object, Any] = {}

    def decide(self, names: Sequence[str], profile: Profile) -> Result:
        """For the person with these names, the full one first; with none, for anybody."""
        if self.evidence.fault:
            return Result.unscored(self.evidence.fault, self.evidence.model)
        thresholds = profile.thresholds.over(self.site) if profile.thresholds else self.site
        books = profile.rules, profile.alias_rules, profile.site_rules
        rule, owner, is_withheld = self._once(Case._rule, books)
        ruling = self._ruling(names, rule)
        standing = None
        if names and ruling in (None, DMARC_POLICY):
            standing = self.standing.reason(names, profile.sent)
        if ruling is DMARC_POLICY and standing:
            # A rescue says that a forwarder or a list breaks this mail. Nothing else would help.
            is_rescued = standing.name == "known-sender" and self.standing.is_rescued_route()
            ruling, standing = (None, standing) if is_rescued else (ruling, None)
        # A correspondent's machine may be infected. Only the site's lessons can say otherwise.
        if not ruling and dict(self.evidence.reasons).get(DISGUISED_FILE, 0) > 0:
            ruling, standing = (SPAM, "disguised-program"), None
        if self.evidence.gtube:
            is_trusted = ruling[0] is HAM if ruling else standing and standing.points < 0
            if not (is_trusted and self.evidence.quotes_gtube):
                ruling, standing = GTUBE, None
        elif not (ruling or standing or self.evidence.known_language):
            ruling = UNSURE, "unknown-language"
        result = self._once(Case._result, ruling, thresholds, standing, rule and (*rule, owner))
        if result.verdict is SPAM and profile.choices and profile.choices.tag_only:
            result = replace(result, tag_only=EVERYONE)
        if not is_withheld:
            return result
        # Whoever made the rule must see why it did nothing. The deciding step stays last.
        own = len(self.evidence.reasons)
        reasons = *result.reasons[:own], Reason(ALLOW_WITHHELD, 0.0), *result.reasons[own:]
        return replace(result, reasons=reasons)

    def share(self, results: Mapping[str, Result], anybodys: Result | None) -> Result:
        """The most lenient of several people's verdicts.

        With the verdict for anybody, it is put in words that show nothing of any recipient.
        """
        lenient = min(results.values(), key=_leniency)
        if self.evidence.fault:
            return lenient
        shared = anybodys or lenient
        if shared.verdict is not lenient.verdict:
            shared = self._result((lenient.verdict, "policy"), self.site)
        if lenient.verdict is not SPAM:
            return replace(shared, may_reject=False)
        # Nor may a shared score that is above somebody's own get their mail refused.
        score = shared.score or 0.0
        may_reject = all(
            each.may_reject and (each.score or 0.0) >= score for each in results.values()
        )
        tagged = tuple(sorted(name for name, each in results.items() if each.tag_only))
        tagged = EVERYONE if len(tagged) == len(results) else tagged
        return replace(shared, may_reject=may_reject, tag_only=tagged)

    def is_unproven(self) -> bool:
        """Whether a rule that allows its sender's address would do nothing for it."""
        return bool(self.evidence.sender.others) or self.standing.lacks_usual_proof()

    def _once(self, step: Callable[..., Answer], *given: Hashable) -> Answer:
        """Most people have the same rules and grounds as the one before."""
        answer: Answer | None = self._answers.get(key := (step, given))
        if answer is None:
            answer = self._answers[key] = step(self, *given)
        return answer

    def _ruling(self, names: Sequence[str], rule: Rule | None) -> Ruled | None:
        evidence, sender, memory = self.evidence, self.evidence.sender, self.standing.memory
        if self.envelope.user:
            return HAM, "authenticated-user"
        if evidence.own:
            return HAM, "own-mail"
        if rule:
            return ALLOWED if rule.action == "allow" else BLOCKED
        own = memory.of_message(names, evidence.fingerprint) if evidence.fingerprint else None
        # A fingerprint covers one From field, so another could be added to a taught message.
        if (label := own or evidence.taught) and not (label == "ham" and sender.others):
            return Verdict(label), "taught"
        if not (sender.claim or sender.refuted):
            return None
        if sender.is_inside(self.envelope.client) or self._is_own_post(names):
            return None
        return (SPAM, sender.claim) if sender.claim else DMARC_POLICY

    def _rule(self, books: Books) -> tuple[Rule | None, str, bool]:
        """The rule that decides, whose it is, and whether there is none for want of a proof."""
        sender, is_withheld = self.evidence.sender, False
        if not any(books):
            return None, "", False
        hashed = [HashedSender(each, sender.list_id) for each in (sender.address, *sender.others)]
        for rules, owner in zip(books, ("own", "alias", "site"), strict=True):
            if rules and (found := [rule for each in hashed for rule in rules.matching(each)]):
                if holding := list(filter(self._holds, found)):
                    return max(holding, key=Rule.rank), owner, False
                is_withheld = True
        return None, "", is_withheld

    def _holds(self, rule: Rule) -> bool:
        """Anyone can claim a name that is allowed. Nobody gains by claiming one that is blocked."""
        if rule.action == "block":
            return True
        if rule.pattern.startswith(LIST):
            return not self.standing.list_lacks_usual_proof()
        return not self.is_unproven()

    def _is_own_post(self, names: Sequence[str]) -> bool:
        """Whether a list returns what a user sent it. Its changes break the user's signature."""
        sender, today = self.evidence.sender, self.standing.day
        if not (sender.list_id and (sent := self.sent_by(sender.address))):
            return False
        post = key_of(MESSAGE_ID, sender.message_id)
        posted = sent.day_of(post, today)
        # Whoever reads a message learns its id, so that is good only for a while, from the list.
        if posted < today - DAYS_FOR_A_POST:
            return False
        own = self.sent_by(names[0]) if names else None
        if own and own.has(post, today):
            return True
        # RFC 2919 2: a list's id is nearly always its address, with a dot for the @.
        address = key_of(ADDRESS, sender.list_id.replace(".", "@", 1))
        return (
            is_own_list(sender.list_id, sender.relayers) and sent.day_of(address, today) >= posted
        )

    def _result(
        self,
        ruling: Ruled | None,
        thresholds: Thresholds,
        standing: Reason | None = None,
        rule: tuple[str, str, str] | None = None,
    ) -> Result:
        evidence = self.evidence
        score, reasons, text = evidence.score, evidence.reasons, None
        verdict = thresholds.verdict_of(score)
        if ruling:
            ruled, name = ruling
            brief = RULINGS[name].brief.format(verdict=ruled)
            if ruling is GTUBE:
                score, text = max(GTUBE_SCORE, thresholds.spam_score), brief
            elif ruled is not verdict:
                # Nothing files a user's own mail by its score, and a hacked account must show.
                is_own = name == "authenticated-user"
                score, text = score if is_own else thresholds.score_standing_for(ruled), brief
            verdict, score = ruled, max(-FURTHEST_SCORE, min(score, FURTHEST_SCORE))
            reasons += (Reason(name, score - evidence.score),)
        elif standing:
            score, reasons = score + standing.points, (*reasons, standing)
            if (moved := thresholds.verdict_of(score)) is not verdict:
                verdict, text = moved, STANDINGS[standing.name].brief
        own = None if thresholds.spam_score == self.site.spam_score else thresholds.spam_score
        # A score that was lifted to a user's high threshold must not carry it past reject_score.
        lifted = score > max(evidence.score, self.site.spam_score) and ruling is not GTUBE
        return Result(
            verdict,
            score,
            probability_of(score, evidence.calibration),
            evidence.model,
            text,
            evidence.clues,
            reasons,
            own,
            not lifted,
            thresholds=thresholds,
            rule=rule if ruling in BY_RULE else None,
        )
