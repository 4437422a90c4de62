"""What one message in a mailbox teaches. No I/O.

A move, a mark and an answer are a person's word. Mail that merely lies where spamnb's own verdict
put it teaches only weakly, since a filter that believes its own verdicts hardens its mistakes.
"""

from typing import NamedTuple

from spamnb.mail.fields import Head
from spamnb.mail.other_filters import is_tag_only, other_verdict, said_under
from spamnb.mailboxes.base import FolderEntry
from spamnb.regex import regex
from spamnb.settings import Settings
from spamnb.store.lesson import Basis, Label

# Good mail that was flagged mostly lies just above the threshold.
CLEARLY_SPAM = 6.0

_USUAL_PREFIX = b"x-spam"
_OUR_VERDICT = regex(rb"\s*(?:ham|unsure|spam|unscored);\s*(?:probability|model|reason)=")


class EarlierVerdict(NamedTuple):
    """What the filters on a message's way said of it."""

    ours: bool = False
    """It came through a filter that stands where spamnb does."""
    suspect: bool = False
    """A delivery rule may have filed it in Junk, if only for a few stars."""
    flagged: bool = False
    """The usual delivery rule files it in Junk."""
    score: float = 0.0
    judged: bool = False
    """It is certain that spamnb judged it."""
    on_trial: bool = False
    """It was judged under another prefix, so another filter may have chosen its folder."""
    flagged_by_other: bool = False
    passed_by_own_model: bool = False
    """The site's own model called it ham, and not the starter, which misses much."""
    tag_only: bool = False
    """It may lie in the inbox though it is flagged, and nobody rescued it."""

    @property
    def basis(self) -> Basis:
        return "judged" if self.judged else ""


class Sighting(NamedTuple):
    """How a message was last met. The next meeting shows what its reader did meanwhile."""

    folder: str
    """The label of its folder."""
    keyword: Label | None = None
    moved: bool = False
    unread: bool = False
    marked: bool = False
    """A person set the keyword."""
    placed: bool = False
    """It lies where a release or a pull-back put it."""
    placed_at: float = 0.0
    """The time of the last such move that is accounted for."""


class Teaching(NamedTuple):
    label: Label
    deliberate: bool = False
    basis: Basis = ""


def read_verdict(head: Head, settings: Settings, in_junk: bool) -> EarlierVerdict:
    """Under header_prefix, under SpamAssassin's, and under any that a trial of ours has used."""
    own = settings.header_prefix.lower().encode()
    signed = {
        name.removesuffix(b"-verdict"): value.strip()
        for name, value in head.first.items()
        if name.endswith(b"-verdict") and _OUR_VERDICT.match(value)
    }
    if own in signed:
        # The relay removes only its own prefix, so any other may be the sender's work.
        signed = {own: signed[own]}
    said = {
        each: found for each in {own, _USUAL_PREFIX, *signed} if (found := said_under(head, each))
    }
    # What the site's former filter put in Junk is the spam that a new model starts from.
    inherited = in_junk and b"x-spam-checker-version" in head.first
    words = {word for word, _ in said.values()}
    on_trial = bool(signed) and _USUAL_PREFIX not in signed
    other = other_verdict(head) if on_trial else None
    score = max((score for _, score in said.values()), default=0.0)
    lowest_rule = min(settings.unsure_score, Settings.unsure_score)
    return EarlierVerdict(
        ours=bool(signed) or (own in said and not inherited),
        suspect=other == "spam" or (bool(said) and (words != {"ham"} or score >= lowest_rule)),
        flagged=(own in said or on_trial) and words == {"spam"},
        score=score,
        judged=bool(signed),
        on_trial=on_trial,
        flagged_by_other=other == "spam",
        passed_by_own_model=any(
            each.startswith(b"ham") and b"model=starter" not in each for each in signed.values()
        ),
        tag_only=is_tag_only(head, own),
    )


def sighting(
    folder: Label, entry: FolderEntry, verdict: EarlierVerdict, last: Sighting | None
) -> Sighting:
    keyword, unread = entry.keyword, entry.seen is False
    marked = _is_marked(folder, entry, verdict, last)
    if last is None:
        return Sighting(folder, keyword, False, unread, marked)
    if last.folder == folder:
        moved = last.moved and last.keyword == keyword
    else:
        # Some mail programs move flagged mail to Junk by themselves.
        moved = last.moved or last.placed
        moved |= not (folder == "spam" and verdict.flagged and last.unread)
        # A keyword that came with the move, and contradicts it, is the later word.
        moved &= keyword in (None, folder, last.keyword)
    placed = last.placed and last.folder == folder
    return Sighting(folder, keyword, moved, last.unread or unread, marked, placed, last.placed_at)


def _is_marked(
    folder: Label, entry: FolderEntry, verdict: EarlierVerdict, last: Sighting | None
) -> bool:
    """Delivery rules and mail programs set keywords by themselves too."""
    if last and last.keyword == entry.keyword:
        return last.marked
    if entry.keyword == "spam":
        unexplained = not verdict.suspect or (last is not None and not verdict.flagged)
        return unexplained and folder == "ham"
    # Many programs call all new mail in the inbox "not junk", as soon as they see it.
    return (
        entry.keyword == "ham"
        and last is not None
        and ("spam" in (last.folder, last.keyword) or (verdict.flagged and bool(entry.seen)))
    )


def teaching(
    folder: Label, now: Sighting, seen: bool, answered: bool, verdict: EarlierVerdict
) -> Teaching | None:
    if now.moved:
        return Teaching(folder, deliberate=True)
    if now.marked and now.keyword:
        return Teaching(now.keyword, deliberate=True)
    if now.placed and folder == "spam":
        return None
    if folder == "spam" and verdict.ours and not (verdict.suspect or verdict.on_trial):
        # No rule would have put it there.
        return Teaching("spam", deliberate=True)
    # Mail that a person put in Junk may have been answered before.
    if answered and (folder == "ham" or verdict.suspect):
        return Teaching("ham", basis="answered")
    if folder == "spam":
        return None if now.keyword == "ham" else _left_in_junk(seen, verdict)
    return None if now.keyword == "spam" else _kept(seen, verdict)


def _left_in_junk(seen: bool, verdict: EarlierVerdict) -> Teaching | None:
    if verdict.flagged_by_other:
        return None if verdict.passed_by_own_model else Teaching("spam")
    if verdict.ours and verdict.flagged and (verdict.judged or verdict.score):
        return Teaching("spam", basis=verdict.basis) if verdict.score >= CLEARLY_SPAM else None
    # Mail that was merely unsure got there by a strict rule or, if it was read, probably by hand.
    return Teaching("spam") if seen or not (verdict.ours and verdict.suspect) else None


def _kept(seen: bool, verdict: EarlierVerdict) -> Teaching | None:
    if is_out_of_place(verdict) or ((verdict.ours or verdict.suspect) and not seen):
        return None
    return Teaching("ham", basis=verdict.basis)


def is_out_of_place(verdict: EarlierVerdict) -> bool:
    """Whether the filter that delivery follows has flagged a message which is not in Junk."""
    return verdict.flagged_by_other if verdict.on_trial else verdict.flagged
