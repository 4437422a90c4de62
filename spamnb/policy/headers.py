"""What a verdict means for a message: the edits to its header, and whether to refuse it."""

from collections.abc import Sequence

from spamnb.mail.edits import Edits
from spamnb.mail.other_filters import TAG_ONLY
from spamnb.policy.result import EVERYONE, Result, Verdict, format_score
from spamnb.scoring.evidence import Reason
from spamnb.settings import Settings

MAX_STARS = 50
LONGEST_VALUE = 900
MAX_REASON = 200
# So many fit on one line of a header.
MAX_REASONS = 20
USUAL_TAG = "[SPAM]"


def edits_for(result: Result, settings: Settings) -> Edits:
    """The first four headers follow SpamAssassin, so that people's rules keep working."""
    spam = result.verdict is Verdict.SPAM
    # Then no rule may file it, whoever wrote that, and its reader has only the subject to go by.
    stays = result.tag_only == EVERYONE
    score = format_score(result.score)
    required = format_required(settings, result)
    prefix = settings.header_prefix
    added = [
        (f"{prefix}-Flag", "YES" if spam and not stays else "NO"),
        (f"{prefix}-Status", f"{'Yes' if spam else 'No'}, score={score} required={required}"),
        (f"{prefix}-Score", score),
        (f"{prefix}-Level", "*" * min(int(result.score or 0), MAX_STARS)),
        (f"{prefix}-Verdict", _verdict(result)),
    ]
    if result.reasons:
        added.append((f"{prefix}-Reasons", _reasons(result.reasons, score)))
    if result.tag_only:
        for_whom = EVERYONE[0] if stays else _addresses(result.tag_only)
        added.append((f"{prefix}-{TAG_ONLY}", for_whom))
    return Edits(
        add=tuple(added),
        remove_prefix=prefix,
        subject_tag=(settings.subject_tag or (USUAL_TAG if stays else None)) if spam else None,
    )


def should_reject(result: Result, settings: Settings) -> bool:
    """Only the user's own model is trusted to refuse mail."""
    return (
        settings.reject_score is not None
        and result.verdict is Verdict.SPAM
        and result.may_reject
        and result.model == "trained"
        and result.score is not None
        and result.score >= settings.reject_score
    )


def format_required(settings: Settings, result: Result | None = None) -> str:
    """The recipient's threshold for spam, with one decimal or as many as it was given."""
    own = result.spam_score if result else None
    return str(float(settings.spam_score if own is None else own))


def _addresses(people: Sequence[str]) -> str:
    """As many as fit on a line. They are stored names, which hold no space or control."""
    text = " ".join(f"<{name}>" for name in people)
    return text if len(text) <= LONGEST_VALUE else text[: text.rfind(" ", 0, LONGEST_VALUE)]


def in_tenths(points: Sequence[float], score: str) -> list[int]:
    """Rounded so that they add up to the printed score."""
    tenths = [round(each * 10) for each in points]
    excess = sum(tenths) - round(float(score) * 10)
    if not excess:
        return tenths
    step = 1 if excess > 0 else -1
    # Those that were rounded furthest give way, and those with no points last.
    order = sorted(
        range(len(tenths)), key=lambda at: (not points[at], step * (points[at] * 10 - tenths[at]))
    )
    for at in order[: abs(excess)]:
        tenths[at] -= step
    return tenths


def _reasons(reasons: Sequence[Reason], score: str) -> str:
    if len(reasons) > MAX_REASONS:
        # A step that decided stands last, and must stay whatever its points.
        *rest, last = reasons
        rest.sort(key=lambda reason: -abs(reason.points))
        small = sum(reason.points for reason in rest[MAX_REASONS - 2 :])
        reasons = [*rest[: MAX_REASONS - 2], Reason("other", small), last]
    tenths = in_tenths([reason.points for reason in reasons], score)
    return ", ".join(
        f"{reason.name}={points / 10:+.1f}" for reason, points in zip(reasons, tenths, strict=True)
    )


def _verdict(result: Result) -> str:
    parts = [str(result.verdict)]
    if result.probability is not None:
        parts.append(f"probability={result.probability:.4f}")
    if result.model:
        parts.append(f"model={result.model}")
    if result.tag_only == EVERYONE:
        # Exim sees only this header.
        parts.append("filing=tag-only")
    if result.reason:
        # A reason may name a file, and a header is one line of ASCII.
        reason = result.reason.encode("unicode_escape").decode("ascii")
        parts.append(f"reason={reason[:MAX_REASON]}")
    return "; ".join(parts)
