"""Why a message got its verdict and what became of it, for the terminal and the page alike."""

from spamnb.history.entry import BY_NEXT_HOP, BY_SCORE, SHARED_COPY, Decision, Entry
from spamnb.policy.headers import in_tenths
from spamnb.policy.result import format_score
from spamnb.reasons import RULINGS, sentence_of

_OUTCOMES = {
    "accepted": "It was passed on for delivery.",
    "passed": "It was passed on for delivery.",
    "moved": "It was moved to the Junk folder.",
    "kept": "It was left in the inbox.",
}
_REFUSALS = {
    BY_SCORE: "spamnb refused it as spam, since its score reached reject_score",
    BY_NEXT_HOP: "The mail server behind spamnb refused it",
    "": "It was refused",
}
_OWNERS = {"own": "The recipient's own", "alias": "The alias's", "site": "The site's"}


def verdict_in_words(decision: Decision) -> str:
    if decision.verdict == "unscored":
        cause = decision.reason or "the cause is not known"
        return f"It could not be scored, so it was not flagged: {cause}."
    if decision.reason == SHARED_COPY:
        return f"{SHARED_COPY.capitalize()}."
    if ruling := next((name for name, _ in decision.reasons if name in RULINGS), None):
        cause = rule_in_words(decision) or sentence_of(ruling)
        return f"{cause}. That decided it, whatever its words."
    return _score_in_words(decision)


def rule_in_words(decision: Decision) -> str:
    """Empty if no rule decided."""
    if not decision.rule:
        return ""
    action, pattern, owner = decision.rule
    return f"{_OWNERS[owner]} rule {action}s {pattern}"


def outcome_in_words(entry: Entry) -> str:
    if entry.outcome not in ("refused", "deferred"):
        return _OUTCOMES.get(entry.outcome, "")
    if entry.outcome == "deferred":
        text = "It was not accepted this time, and its sender was told to try again later."
    else:
        text = f"{_REFUSALS[entry.refused_by]}, so it did not arrive."
    return f"{text} The reply was “{entry.reply}”." if entry.reply else text


def shown_reasons(decision: Decision) -> list[tuple[str, float]]:
    """In tenths that add up to the score as it is shown."""
    tenths = in_tenths([points for _, points in decision.reasons], format_score(decision.score))
    return [(name, each / 10) for (name, _), each in zip(decision.reasons, tenths, strict=True)]


def _score_in_words(decision: Decision) -> str:
    text = {
        "spam": "Its score of {} is high enough to flag it as spam.",
        "unsure": "Its score of {} lies between good mail and spam, so it was not flagged.",
        "ham": "Its score of {} is low, so it was not flagged.",
    }[decision.verdict].format(format_score(decision.score))
    if decision.reason:
        text += f" What tipped it is that {decision.reason}."
    if decision.thresholds:
        text += " The threshold for spam was {:g}, and for unsure mail {:g}.".format(
            *decision.thresholds
        )
    return text
