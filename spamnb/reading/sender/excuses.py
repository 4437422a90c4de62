"""What a message claims to be, and which suspicions that excuses.

What is odd in bulk mail is usual in a colleague's note or a bounce. Anyone can make such a claim,
so it removes no fact: it marks those that a capped credit may give back. A claim counts only if the
message has what real mail of that kind has.
"""

from collections.abc import Iterator, Set
from typing import NamedTuple

from spamnb.mail.addresses import domain_of, read_mailboxes
from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import Head
from spamnb.mail.parts import MAX_FIELD_BYTES
from spamnb.reading.content import Content
from spamnb.reading.sender.domains import same_owner
from spamnb.reading.sender.impostors import OwnNames
from spamnb.reading.sender.names import MAX_NAME, Author, is_mentioned
from spamnb.reading.sender.record import Sender
from spamnb.reasons import EXCUSED_BY
from spamnb.regex import regex

# A report says what it is about, and a reply begins to quote, within so many bytes of text.
MAX_SEARCHED_BYTES = 20_000
SHORT_REPORT_BYTES = 600
MAX_LINKS = 100

_SERVICE_FIELDS = frozenset(
    b"""feedback-id x-feedback-id x-csa-complaints x-mailgun-sid x-mandrill-user x-mc-user x-msfbl
    x-pm-message-id x-report-abuse-to x-ses-outgoing x-sfmc-stack x-sg-eid""".split()
)
_PROGRAM_FIELDS = frozenset((b"in-reply-to", b"thread-index", b"user-agent"))
_APPLE_MAIL = regex(rb"\s*+(?:Apple|iPhone|iPad) Mail")
_WAYS_OUT = (b"unsubscribe", b"opt out", b"opt-out")
_POST_ADDRESS = regex(rb"mailto:([^@>\s]{1,64}@[\w.-]{1,253})")
# Quoted lines, or the address in "Bo <bo@firm.example> wrote:" and "From: Bo", in any language.
_QUOTATION = regex(rb"\n ?>|wrote ?:|@[\w.-]{1,253}+ ?[>\]]|\b(?:from|von|de|van|da) ?: ")
# RFC 3464, RFC 6533, RFC 8098 and RFC 5965.
_REPORT_PART = regex(
    rb"message/(?:global-)?(?:delivery-status|disposition-notification|feedback-report|headers)"
    rb"|text/rfc822-headers"
)
# The header of the returned message, or a server's reply (RFC 5321 4.2, RFC 3463).
_FAILURE = regex(rb"message-id:|received: |subject: |\b(?:[45]\.[0-7]\.\d{1,3}|[45][0-5]\d)\s")
_SERVER = regex(r"daemon|postmaster|double-bounce")
_SERVER_NAME = regex(r"daemon|postmaster|^mail (?:deliv|admin|system)|^microsoft (?:outl|exch)")

# No mail program, mailing service or list writes such a message.
_FORGED = frozenset(("date-broken", "disguised-letters", "from-broken", "padded"))
_NAMES = frozenset(("name-unrelated", "name-borrows-brand", "name-shows-other-address"))
_BRIEF = frozenset(("domain-unmentioned", "few-links", "little-text", "high-priority"))
_OF_A_PERSON = _BRIEF | {"name-unrelated", "name-borrows-brand"}
_OF_A_STAND_IN = _NAMES | {"domain-unmentioned"}
# Small shops and clubs send through a service, and take replies at a free address.
_OF_A_SERVICE = frozenset(("domain-unmentioned", "reply-to-free-mail"))
# A list breaks the author's signature, and takes the replies and the bounces.
_OF_A_LIST = frozenset(
    ("dkim-fail", "dmarc-fail", "dmarc-fail-lax", "reply-to-elsewhere", "return-path-elsewhere")
)
# What the mail server that writes a bounce does not choose, or does as a matter of course.
_OF_A_BOUNCE = (_BRIEF - {"domain-unmentioned"}).union(
    ("from-broken", "from-hosted", "unsigned", "signed-by-other"),
    ("recipients-hidden", "subject-has-recipient"),
)
_ODD_LINKS = frozenset(("link-hosted", "link-new-ending", "link-numeric", "link-shortened"))
# The links and the subject may be those of the message that it quotes.
_OF_A_REPLY = _BRIEF.union(
    _ODD_LINKS,
    ("link-shows-other-host", "name-unrelated", "from-new-ending", "from-hosted"),
    ("subject-has-recipient", "unsigned", "signed-by-other"),
    ("spf-fail", "spf-softfail", "dkim-fail", "dmarc-fail-lax"),
)


def list_address(head: Head) -> str:
    """Where to post to the discussion list that the message claims to come through, if any."""
    value = head.first.get(b"list-post")
    found = value and _POST_ADDRESS.search(value[:MAX_FIELD_BYTES].lower())
    return found[1].decode(errors="replace") if found else ""


def is_bounce(head: Head, content: Content, sender: Sender, envelope: Envelope | None) -> bool:
    """Or cron's mail. An absence note is none: any spammer can call their mail automatic."""
    author = head.first.get(b"from", b"")[:MAX_FIELD_BYTES].lower()
    if b"cron daemon" in author:
        return content.subject.lstrip().startswith(b"cron ") and not content.html
    if not sender.automatic:
        return False
    is_report = b"report" in head.first.get(b"content-type", b"")[:40].lower()
    if not (is_report or b"daemon" in author or b"postmaster" in author or b"<>" in author):
        return False
    # RFC 5321 4.5.5: a report has no return address. Some servers give their own.
    returns_to = _returns_to(sender, envelope)
    if "@" in returns_to and not _SERVER.search(returns_to):
        return False
    if any(_REPORT_PART.fullmatch(part.media_type) for part in content.attachments):
        return True
    # Older servers say in plain text whom they could not reach, and why unless they are brief.
    text = content.text[:MAX_SEARCHED_BYTES]
    if content.html or b"@" not in text:
        return False
    return (len(text) < SHORT_REPORT_BYTES and not content.links) or bool(_FAILURE.search(text))


def _returns_to(sender: Sender, envelope: Envelope | None) -> str:
    return ((envelope and envelope.sender) or sender.return_path).lower()


class Claims(NamedTuple):
    head: Head
    content: Content
    sender: Sender
    author: Author
    site: OwnNames
    envelope: Envelope | None
    post: str
    """As `list_address` gives it."""

    def is_persons_address(self, facts: Set[str]) -> bool:
        """Whether the name fits the address, as a person's does. No other header can make it so.

        Spam often repeats its product's name in the address, so bulk mail must name its domain too.
        """
        if not (self.author.fits_address and _FORGED.isdisjoint(facts)):
            return False
        is_bulk = b"list-unsubscribe" in self.head.first or self._offers_way_out()
        return not is_bulk or is_mentioned(self.sender.domain, self.content)

    def marked(self, facts: set[str]) -> set[str]:
        """The facts, with each that is excused joined to the name of its excuse."""
        for excuse, usual in list(self._excuses(facts)):
            if excused := facts & usual:
                facts = facts - excused | {name + EXCUSED_BY + excuse for name in excused}
        return facts

    def _excuses(self, facts: set[str]) -> Iterator[tuple[str, Set[str]]]:
        if "bounce" in facts:
            if "date-broken" not in facts and "disguised-letters" not in facts:
                yield "bounce", self._usual_in_a_bounce(facts)
            return
        if not _FORGED.isdisjoint(facts):
            return
        is_lists_own = bool(self.post) and same_owner(domain_of(self.post), self.sender.domain)
        if self.author.via and (self.author.via_fits or is_lists_own):
            yield "on-behalf", _OF_A_STAND_IN
        if self._is_personal(facts):
            yield "personal", _OF_A_PERSON
        if not _OF_A_SERVICE.isdisjoint(facts) and self._is_by_a_service(facts):
            yield "mailing-service", _OF_A_SERVICE
        if "domain-unmentioned" in facts and self._is_own_notice():
            yield "own-notice", {"domain-unmentioned"}
        if self.post:
            # Where a list puts its own address in From, the author's goes to Reply-To.
            yield "list-post", _OF_A_LIST | {"reply-to-free-mail"} if is_lists_own else _OF_A_LIST
        if "reply-headers" in facts and self._quotes():
            yield "reply-headers", _OF_A_REPLY

    def _usual_in_a_bounce(self, facts: Set[str]) -> Set[str]:
        """A server goes by a server's name, and links to nothing but its maker's help pages."""
        name = self.sender.name[:MAX_NAME].lower()
        if name and not _SERVER_NAME.search(name):
            return _OF_A_BOUNCE
        named = _OF_A_BOUNCE | {"name-unrelated", "name-borrows-brand"}
        return named | {"domain-unmentioned"} if _ODD_LINKS.isdisjoint(facts) else named

    def _is_personal(self, facts: Set[str]) -> bool:
        if not (self.author.may_be_person and (self.author.fits_address or self._is_by_hand())):
            return False
        # A firm may write to its customers in the name of one of its people.
        return (
            "from-free-mail" in self.author.facts
            or not self._is_bulk()
            or (self.author.fits_address and self._is_small_mailing(facts))
        )

    def _is_small_mailing(self, facts: Set[str]) -> bool:
        return (
            self._is_by_hand()
            or self._is_by_a_service(facts)
            or is_mentioned(self.sender.domain, self.content)
        )

    def _is_by_hand(self) -> bool:
        fields = self.head.first
        return bool(
            not _PROGRAM_FIELDS.isdisjoint(fields)
            or b"@mail.gmail.com>" in fields.get(b"message-id", b"")
            or _APPLE_MAIL.match(fields.get(b"x-mailer", b""))
        )

    def _is_bulk(self) -> bool:
        if b"list-unsubscribe" in self.head.first and not self.post:
            return True
        if not self._offers_way_out():
            return False
        # The offer may stand in a list's footer, or in a newsletter that somebody passes on.
        has_footer = self.post and domain_of(self.post).encode() in self.content.text
        return not (has_footer or (self._is_by_hand() and self._quotes()))

    def _offers_way_out(self) -> bool:
        return self.content.html and any(words in self.content.text for words in _WAYS_OUT)

    def _is_by_a_service(self, facts: Set[str]) -> bool:
        """A service signs all mail, takes the bounces itself, and lets nobody pose as a brand."""
        return (
            not _SERVICE_FIELDS.isdisjoint(self.head.first)
            and b"dkim-signature" in self.head.first
            and _returns_to(self.sender, self.envelope) != self.sender.address
            and facts.isdisjoint(("name-borrows-brand", "name-shows-other-address"))
        )

    def _is_own_notice(self) -> bool:
        """From the recipient's domain, with links to it, as a site's own programs write."""
        domain = self.sender.domain
        if self.site.domains and not self.site.owns(domain):
            return False
        if not any(same_owner(link.host, domain) for link in self.content.links[:MAX_LINKS]):
            return False
        recipients = read_mailboxes(self.head.first.get(b"to", b"")[:MAX_FIELD_BYTES])
        return any(same_owner(domain_of(each.address), domain) for each in recipients[:1])

    def _quotes(self) -> bool:
        return _QUOTATION.search(self.content.text, 0, MAX_SEARCHED_BYTES) is not None
