"""One verdict in the history, its stored form, and what one user may see of it."""

import json
from typing import Any, NamedTuple
from unicodedata import normalize

from spamnb.policy.result import EVERYONE, Result
from spamnb.regex import regex
from spamnb.store.history import NUMBERS_PER_MICROSECOND, Row

# It stands on both sides of a text that must match whole.
_EDGE = b"\x1f"
_CONTROLS = regex(r"[\x00-\x1f]")
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

SHARED_COPY = "one copy went to several people, so it got the most lenient of their verdicts"
BY_SCORE, BY_NEXT_HOP = "spamnb", "next hop"


class Decision(NamedTuple):
    verdict: str
    score: float | None
    reasons: tuple[tuple[str, float], ...]
    """Names and points."""
    reason: str | None
    """Why it is unscored, or why the verdict is not the model's own."""
    thresholds: tuple[float, float] | None = None
    rule: tuple[str, str, str] | None = None
    """Both as in a `Result`. Older entries lack them."""
    tag_only: bool = False
    """It is spam, but was left in the inbox."""

    @classmethod
    def of(cls, result: Result) -> "Decision":
        grounds = result.reason, result.thresholds, result.rule, result.tag_only == EVERYONE
        return cls(str(result.verdict), result.score, result.reasons, *grounds)


class Recipient(NamedTuple):
    address: str
    person: str
    own: Decision | None = None
    """What they would have got alone, if that differs from what their shared copy got."""
    alias: str = ""
    """The alias in whose place the mail server had put `address`."""


class Entry(NamedTuple):
    """All of its text is a stranger's. Empty text means that it is not known."""

    number: int
    """It names the entry, and grows with its time."""
    decision: Decision
    recipients: tuple[Recipient, ...] = ()
    message_id: str = ""
    """Without angle brackets."""
    queue_ids: tuple[str, ...] = ()
    author: str = ""
    """The address in From."""
    author_name: str = ""
    subject: str = ""
    sender: str | None = None
    """The envelope's. That of a bounce is empty."""
    client: str | None = None
    helo: str | None = None
    user: str | None = None
    """The name under which the client authenticated."""
    via: str = ""
    outcome: str = ""
    model: str | None = None
    other_verdict: str | None = None
    """What another filter's header says: ham, unsure or spam."""
    list_id: str = ""
    fingerprint: str = ""
    """In hex. Without one, the entry cannot be taught."""
    is_unproven: bool = False
    """Whether it failed authentication or lacked its sender's usual proof."""
    refused_by: str = ""
    """BY_SCORE or BY_NEXT_HOP."""
    reply: str = ""
    """With which it was refused or deferred."""

    @property
    def time(self) -> float:
        return self.number // NUMBERS_PER_MICROSECOND / 1e6

    @property
    def addresses(self) -> list[str]:
        """The envelope's recipients. In `recipients`, an alias stands once for each reader."""
        return list(dict.fromkeys(each.address for each in self.recipients))

    @property
    def aliases(self) -> list[str]:
        return list(dict.fromkeys(each.alias for each in self.recipients if each.alias))

    def seen_by(self, person: str) -> "Entry | None":
        """Their part of it, which tells nothing of other recipients or of their rules."""
        theirs = [
            each for each in self.recipients if person and person in (each.person, each.alias)
        ]
        if not theirs:
            return None
        decision = theirs[0].own or self.decision
        if decision.verdict != self.decision.verdict:
            decision = decision._replace(verdict=self.decision.verdict, reason=SHARED_COPY)
        recipients = tuple(each._replace(own=None) for each in theirs)
        return self.for_only(recipients)._replace(decision=decision)

    def for_only(self, recipients: tuple[Recipient, ...]) -> "Entry":
        """A reply may name any of the addresses."""
        has_all = {each.address for each in recipients}.issuperset(self.addresses)
        return self._replace(recipients=recipients, reply=self.reply if has_all else "")


def to_row(entry: Entry, lesson: bytes) -> Row:
    texts = (
        whole(entry.message_id, *entry.queue_ids),
        searchable(f"{entry.author_name} <{entry.author}> <{entry.sender or ''}>"),
        searchable(entry.subject),
        whole(*[name for each in entry.recipients for name in (each.person, each.alias) if name]),
        whole(entry.decision.verdict),
    )
    return Row(entry.number, _to_json(entry[1:]).encode(), lesson, texts)


def from_stored(number: int, data: bytes) -> Entry:
    """Raises ValueError or TypeError if the bytes are no entry."""
    decision, recipients, message_id, queue_ids, *rest = json.loads(data.decode())
    people = tuple(
        Recipient(address, person, own and _decision(*own), *alias)
        for address, person, own, *alias in recipients
    )
    return Entry(number, _decision(*decision), people, message_id, tuple(queue_ids), *rest)


def searchable(text: str) -> bytes:
    """The one spelling in which texts are stored for searches, and looked for."""
    if not (text.isascii() and text.isprintable()):
        text = _CONTROLS.sub(" ", normalize("NFKC", text))
    return text.casefold().encode(errors="backslashreplace")


def whole(*texts: str) -> bytes:
    return _EDGE + _EDGE.join(map(searchable, texts)) + _EDGE


def _decision(
    verdict: str, score: float | None, reasons: list[Any], reason: str | None, *grounds: Any
) -> Decision:
    named = tuple([(name, points) for name, points in reasons])
    kept: list[Any] = [tuple(each) if isinstance(each, list) else each for each in grounds]
    return Decision(verdict, score, named, reason, *kept)
