"""The named facts about a message's sender. `reasons` says what each of them means.

What delivery adds to honest mail gives no fact, and no fact rests on results being absent. Nor does
any rest on what the message claims to be: `excuses` marks the facts that such a claim explains.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat

from spamnb.mail.addresses import domain_of, read_mailboxes
from spamnb.mail.authentication import HELO, AuthReport
from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import Head
from spamnb.mail.parts import MAX_FIELD_BYTES
from spamnb.reading.content import Content
from spamnb.reading.links import Link, is_numeric, shown_host
from spamnb.reading.sender.domains import is_free_mail, owner_of, same_owner
from spamnb.reading.sender.excuses import MAX_LINKS, Claims, is_bounce, list_address
from spamnb.reading.sender.impostors import OwnNames, borrows_own_domain
from spamnb.reading.sender.lists import SHORTENERS, STORAGE
from spamnb.reading.sender.names import MAX_NAME, Author, is_mentioned, judge_author
from spamnb.reading.sender.policies import policy_of
from spamnb.reading.sender.proof import failures
from spamnb.reading.sender.record import Sender
from spamnb.reading.words import is_disguised
from spamnb.reasons import Scope
from spamnb.regex import regex

MAX_SIGNATURES = 10
LITTLE_TEXT_BYTES = 100

_SIGNER = regex(rb";\s*+d\s*+=\s*+([\w.-]{1,253})")
_COMMA_BEFORE_ADDRESS = regex(rb'[^<@]*,[\s_"]*+<')
# RFC 5322 3.3, as loosely as honest programs write it.
_DATE = regex(rb"\d\s*+-?[A-Za-z]{3}|[A-Za-z]{3}\s++\d|\d{4}-\d\d-\d\d")
_HIGH_PRIORITY = regex(rb"\s*+(?:[12]|high)", re.IGNORECASE)
_ADDRESS = regex(rb"[\w.+-]{1,64}+@[\w.-]{1,253}+")
_NOBODY = regex(rb"[\s<>]*+|(?=[^@]*?(?:[:;]|undisclosed))[^@]*+", re.IGNORECASE)
_REPLY = regex(rb"\s*+(?:\[[^\]]*+\]\s*+)?(?:re|aw|sv|antw) ?:")
_MISFITTING_NAMES = frozenset(("name-unrelated", "name-borrows-brand", "name-shows-other-address"))
# An enum is slow to give its members, and to hash them.
_ALWAYS_LOOKED_FOR = {Scope.ALL.value, Scope.FILES.value}
_FROM_LOOKED_AT, _LINKS_LOOKED_AT = {Scope.FROM.value}, {Scope.LINKS.value}
_NO_AUTHOR = Author((), may_be_person=True, fits_address=True)

FEW_LINKS = 3
MANY_LINKS = 10
# A newsletter links to all kinds of places. A kind counts if at least one link in so many is of it.
ONE_IN = 5


def examine(
    heads: Sequence[Head],
    contents: Sequence[Content],
    senders: Sequence[Sender],
    reports: Sequence[Sequence[AuthReport]],
    site: OwnNames,
    envelope: Envelope | None = None,
) -> list[set[str]]:
    """For each message the facts that hold, with the scopes in which they were looked for."""
    authors, posts = list(map(_author, heads, senders)), map(list_address, heads)
    shared = repeat(site), repeat(envelope)
    claims = list(map(Claims, heads, contents, senders, authors, *shared, posts))
    facts = list(map(_first_facts, claims, reports))
    facts = list(map(_with_link_facts, claims, facts))
    return list(map(Claims.marked, claims, facts))


def _author(head: Head, sender: Sender) -> Author:
    if b"from" not in head.first:
        return _NO_AUTHOR
    return judge_author(sender.name[:MAX_NAME], sender.address[-MAX_NAME:])


def _first_facts(claims: Claims, reports: Sequence[AuthReport]) -> set[str]:
    """All but those of the links, and the excuses."""
    head, content, sender, author, site, envelope, post = claims
    facts = {*_ALWAYS_LOOKED_FOR, *_content_facts(head, content, sender)}
    if b"from" in head.first:
        facts.update(_FROM_LOOKED_AT, author.facts, _header_facts(head, sender, author, post))
        if site.domains and borrows_own_domain(sender.name[:MAX_NAME], sender.address, site):
            facts.add("name-shows-own-domain")
    if "name-unrelated" in facts and claims.is_persons_address(facts):
        facts.remove("name-unrelated")
    # No SPF record lists a site's inner hosts. If the route lies, the mail is spam as a forgery.
    if reports and not (sender.route == "inside" and _is_forged_if_outside(sender)):
        facts.update(_authentication_facts(sender, reports, head))
    if is_bounce(head, content, sender, envelope):
        facts.add("bounce")
    return facts


def _with_link_facts(claims: Claims, facts: set[str]) -> set[str]:
    content, sender = claims.content, claims.sender
    if not content.links:
        return facts
    is_familiar = claims.author.may_be_person or "name-matches-domain" in facts
    facts.update(_LINKS_LOOKED_AT, _link_facts(content, sender.domain, is_familiar))
    if not content.html:
        return facts
    if len(content.links) < MANY_LINKS and all(map(_is_pasted, content.links)):
        # People paste addresses. A pitch is built around buttons and pictures.
        facts.discard("few-links")
    elif _has_little_text(content):
        facts.add("little-text")
    if _hides_its_domain(content, sender, facts):
        # Links to a domain that was bought for the day speak for nobody.
        return facts - {"links-to-sender"} | {"domain-unmentioned"}
    return facts


def _content_facts(head: Head, content: Content, sender: Sender) -> Iterator[str]:
    if content.disguised_subject or is_disguised(sender.name[:MAX_NAME]):
        yield "disguised-letters"
    if b"@" in content.subject:
        recipients = _ADDRESS.findall(head.first.get(b"to", b"")[:MAX_FIELD_BYTES].lower())
        if any(each in content.subject for each in recipients):
            yield "subject-has-recipient"
    if content.attachments:
        from spamnb.reading.attachments import attachment_facts

        yield from attachment_facts(content.attachments)
    if sender.replies_to and _REPLY.match(content.subject):
        yield "reply-headers"
    if content.limit_reached:
        yield "padded"


def _header_facts(head: Head, sender: Sender, author: Author, post: str) -> Iterator[str]:
    value, by_list = head.first.get, bool(post)
    if sender.several or _COMMA_BEFORE_ADDRESS.match(value(b"from", b""), 0, MAX_FIELD_BYTES):
        yield "from-broken"
    if _NOBODY.fullmatch(value(b"to", b"@"), 0, MAX_FIELD_BYTES):
        yield "recipients-hidden"
    if not _DATE.search(value(b"date", b"1 Jan"), 0, MAX_FIELD_BYTES):
        yield "date-broken"
    priority = value(b"x-priority") or value(b"importance")
    if priority and not author.may_be_person and _HIGH_PRIORITY.match(priority):
        yield "high-priority"
    if b"list-post" in head.first:
        yield "list-post"
    yield from _other_addresses(head, sender)
    if b"dkim-signature" not in head.first:
        yield "unsigned"
        return
    yield from _signature_facts(head, sender, by_list)
    # RFC 8058 4 asks for a signature. A list makes this offer for spam too.
    if b"list-unsubscribe-post" in head.first and not by_list:
        yield "one-click-unsubscribe"


def _other_addresses(head: Head, sender: Sender) -> Iterator[str]:
    for _, address in read_mailboxes(head.first.get(b"reply-to", b""))[:1]:
        if address != sender.address and is_free_mail(domain_of(address)):
            yield "reply-to-free-mail"
        elif "@" in address and not same_owner(domain_of(address), sender.domain):
            yield "reply-to-elsewhere"
    # Mailing services and forwarders put a domain of their own here, but none of these kinds.
    domain = domain_of(sender.return_path)
    if (
        domain
        and owner_of(domain).kind in ("new", "hosted")
        and not same_owner(domain, sender.domain)
    ):
        yield "return-path-elsewhere"


def _signature_facts(head: Head, sender: Sender, by_list: bool) -> Iterator[str]:
    values = [value for name, value in head.fields if name == b"dkim-signature"][:MAX_SIGNATURES]
    found = filter(None, (_SIGNER.search(b";" + value[:MAX_FIELD_BYTES]) for value in values))
    signers = {owner_of(each[1].decode().lower()).domain for each in found}
    by_sender = owner_of(sender.domain).domain in signers
    yield "signed-by-sender" if by_sender else "signed-by-other"
    # A list signs whatever it relays.
    if by_sender and len(signers) > 1 + by_list:
        yield "signed-twice"


def _hides_its_domain(content: Content, sender: Sender, facts: set[str]) -> bool:
    """Honest mail says whose it is, in the name or else in the text."""
    if not sender.domain or (sender.name and _MISFITTING_NAMES.isdisjoint(facts)):
        return False
    return not is_mentioned(sender.domain, content)


def _is_pasted(link: Link) -> bool:
    """Whether the reader is shown where it leads."""
    shown = shown_host(link.caption) if "." in link.caption else ""
    return shown.removeprefix("www.") == link.host.removeprefix("www.")


def _has_little_text(content: Content) -> bool:
    return sum(map(len, content.text.split(maxsplit=LITTLE_TEXT_BYTES))) < LITTLE_TEXT_BYTES


def _is_forged_if_outside(sender: Sender) -> bool:
    return sender.refuted or sender.claim == "forged-domain"


def _authentication_facts(
    sender: Sender, reports: Sequence[AuthReport], head: Head
) -> Iterator[str]:
    yield Scope.CHECKED
    # A lesson from a day with broken DNS must not show that its sender lacks a proof.
    if not sender.undecided and any(report.trusted for report in reports):
        yield Scope.TRUSTED
    if sender.authentication == "pass":
        yield "dmarc-pass"
    failed = {(check.method, check.outcome) for check in failures(sender.domain, reports)}
    for method, outcome in failed:
        if method in ("spf", HELO):
            yield "spf-softfail" if outcome == "softfail" else "spf-fail"
        elif method == "dmarc" and _asks_for_nothing(sender.domain, reports, head):
            yield "dmarc-fail-lax"
        elif method != "compauth" or ("dmarc", "fail") not in failed:
            yield f"{method}-fail"


def _asks_for_nothing(domain: str, reports: Sequence[AuthReport], head: Head) -> bool:
    failing = (r for r in reports if any(check[:2] == ("dmarc", "fail") for check in r.checks))
    return all(policy_of(domain, report, head) == "none" for report in failing)


def _link_facts(content: Content, author_domain: str, is_familiar: bool) -> Iterator[str]:
    """`is_familiar` says that the author's name could be a person's, or fits their domain."""
    author = owner_of(author_domain).domain
    # Evenly from all of them, so that none can hide behind the first hundred.
    links = content.links[:: len(content.links) // MAX_LINKS + 1]
    counts: dict[str | None, int] = {}
    for link in links:
        owner, kind = _target(link.host)
        if owner == author:
            counts["links-to-sender"] = counts.get("links-to-sender", 0) + 1
        # The kind of the author's own domain has been counted once already.
        if not (owner == author and is_familiar):
            counts[kind] = counts.get(kind, 0) + 1
        # A sender may count the clicks on their way to another site.
        if owner != author and "." in link.caption and _shows_other(link.caption, owner):
            yield "link-shows-other-host"
    yield from (kind for kind, count in counts.items() if kind and count * ONE_IN >= len(links))
    if content.html and len(links) >= MANY_LINKS:
        yield "many-links"
    elif content.html and len(links) <= FEW_LINKS:
        yield "few-links"


@lru_cache(maxsize=1024)
def _target(host: str) -> tuple[str, str | None]:
    """Whose the host is, and the fact that a link to it gives."""
    if is_numeric(host):
        return host, "link-numeric"
    domain, kind = owner_of(host)
    if host.removeprefix("www.") in SHORTENERS:
        return domain, "link-shortened"
    if kind == "hosted" or domain in STORAGE:
        return domain, "link-hosted"
    return domain, "link-new-ending" if kind == "new" and domain != "forms.gle" else None


def _shows_other(caption: str, owner: str) -> bool:
    shown = shown_host(caption)
    return bool(shown) and _target(shown)[0] != owner
