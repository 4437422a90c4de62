"""What a header says of who sent the message. Any bytes are accepted, and the work is bounded."""

from collections.abc import Sequence
from typing import NamedTuple

from spamnb.mail.addresses import (
    MAX_LIST_BYTES,
    Mailbox,
    domain_of,
    is_ambiguous,
    normal_address,
    normal_domain,
    read_from,
    shown_addresses,
)
from spamnb.mail.authentication import AuthReport
from spamnb.mail.envelope import Envelope
from spamnb.mail.fields import MOST_FROM_FIELDS, Head
from spamnb.reading.hops import UNWRITTEN, Way, is_inner, is_relay, read_way
from spamnb.reading.sender.impostors import Impersonation, OwnNames, impersonation_of
from spamnb.reading.sender.keys import SenderKeys, keys_of
from spamnb.reading.sender.origin import Route, handed_over_by, route_of
from spamnb.reading.sender.policies import policy_of
from spamnb.reading.sender.proof import (
    Authentication,
    authentication_of,
    is_undecided,
    proven_relayers,
)
from spamnb.regex import regex

MAX_AUTHORS = 10
MAX_REPLIED_TO = 10
MAX_ID_BYTES = 998

_NOBODY: frozenset[str] = frozenset()
_IN_BRACKETS = regex(r"<([^<>\s]++)>")
_ROBOT = regex(rb"mailer-daemon|postmaster@(?<!\wpostmaster@)")


class Sender(NamedTuple):
    """Empty text means that the header does not say."""

    address: str = ""
    """The first in From, as `normal_address` gives it."""
    name: str = ""
    several: bool = False
    """Whether From has other addresses too."""
    list_id: str = ""
    """In lower case. Like the ids, it is without its angle brackets."""
    message_id: str = ""
    replies_to: tuple[str, ...] = ()
    """The ids in In-Reply-To and References, the nearest first."""
    automatic: bool = False
    """A bounce, an absence note or the like, which no person wrote (RFC 3834)."""
    authentication: Authentication = "unknown"
    """For the domain of `address`. Mail with several authors fails (RFC 7489 6.6.1)."""
    keys: SenderKeys = SenderKeys()
    claim: Impersonation | None = None
    """What the message is if it came from outside. Ask `is_inside` too."""
    route: Route = "unknown"
    """Where its Received fields say that it came from. Read only for `claim` or `refuted`."""
    return_path: str = ""
    """The envelope's sender, if a server wrote it down. As `normal_address` gives it."""
    relayers: frozenset[str] = frozenset()
    """For mail with a `list_id`, the registered domains that signed that or handed the mail over.

    A client with no verified name stands here as its network.
    """
    refuted: bool = False
    """It fails DMARC, its domain asks to reject or quarantine that, and nothing explains it."""
    others: tuple[str, ...] = ()
    """Other addresses that a reader may be shown as the sender, for rules that block."""
    own_clients: tuple[str, ...] = ()
    """The trusted relays, and where a user signed in from. Read only with `route`."""
    undecided: bool = False
    """It is unproven, and a trusted server says that DNS failed for the From domain."""

    @property
    def domain(self) -> str:
        return domain_of(self.address)

    def is_inside(self, client: str | None) -> bool:
        """Whether it arose inside the site, as cron's mail does, or came from a signed-in user.

        `client` is the envelope's. Ask only if there is a `claim`, or if it is `refuted`.
        """
        if client is None:
            return self.route == "inside"
        return self.route != "outside" and (is_inner(client) or is_relay(client, self.own_clients))


def read_authors(head: Head) -> list[Mailbox]:
    """Up to `MAX_AUTHORS`. No empty or repeated mailbox takes the place of an address."""
    return _authors(_from_values(head))[:MAX_AUTHORS]


def _from_values(head: Head) -> list[bytes]:
    return list(head.uncut_from) or [value for name, value in head.fields if name == b"from"]


def _authors(values: Sequence[bytes]) -> list[Mailbox]:
    """Of several From fields, some mail programs show the first and some the last."""
    if len(values) == 1 and len(found := read_from(values[0])) < 2:
        return list(found)
    between = [each[:MAX_LIST_BYTES] for each in values[1:-1][: MOST_FROM_FIELDS - 2]]
    ordered = (*values[:1], *values[1:][-1:], *between)
    mailboxes = [each for value in ordered for each in read_from(value) if any(each)]
    distinct: dict[str, Mailbox] = {}
    for each in mailboxes:
        if "@" in each.address:
            distinct.setdefault(each.address, each)
    return list(dict.fromkeys((*distinct.values(), *mailboxes)))


def first_author(authors: Sequence[Mailbox]) -> Mailbox:
    for each in authors:
        if "@" in each.address:
            return each
    return Mailbox(authors[0].name if authors else "", "")


def read_sender(
    head: Head, reports: Sequence[AuthReport], site: OwnNames, envelope: Envelope | None = None
) -> Sender:
    value, written = head.first.get, _from_values(head)
    authors = _authors(written)
    name, address = first_author(authors)
    list_id = normal_domain(_id(head.first[b"list-id"])) if b"list-id" in head.first else ""
    earlier = value(b"references", b"")[-MAX_ID_BYTES:] + value(b"in-reply-to", b"")[:MAX_ID_BYTES]
    authentication = authentication_of(domain_of(address), reports) if reports else "unknown"
    several = len(authors) > 1 and any("@" in each and each != address for _, each in authors)
    if (
        several
        or _was_cut(head, written)
        or (authentication == "unknown" and _is_unclear(written, address))
    ):
        authentication = "fail"
    claim = None
    if site.domains or site.names:
        claim = _claim(authors, head, list_id, reports, site, authentication == "fail")
    relayers = _relayers(head, reports, site, envelope) if list_id else _NOBODY
    sender = Sender(
        address,
        name,
        several,
        list_id,
        _id(value(b"message-id", b"")),
        _nearest_ids(earlier) if earlier else (),
        _is_automatic(head),
        authentication,
        keys_of(address, authentication == "fail", list_id, relayers),
        claim,
        "unknown",
        _return_path(head),
        relayers,
    )
    if reports and authentication == "unknown" and is_undecided(sender.domain, reports):
        sender = sender._replace(undecided=True)
    if several or not address:
        others = tuple(each for each in shown_addresses(authors) if each != address)
        sender = sender._replace(others=others)
    if claim or authentication == "fail":
        return _with_route(sender, head, reports, site, envelope)
    return sender


def _claim(
    authors: Sequence[Mailbox],
    head: Head,
    list_id: str,
    reports: Sequence[AuthReport],
    site: OwnNames,
    has_failed: bool,
) -> Impersonation | None:
    own = [each for each in authors[MAX_AUTHORS:] if site.owns(domain_of(each.address))]
    for author in (*authors[:MAX_AUTHORS], *own[:MAX_AUTHORS]):
        authentication = authentication_of(domain_of(author.address), reports)
        # The check may have read another domain, or none. Only a pass for this one clears it.
        if has_failed and authentication == "unknown":
            authentication = "fail"
        if claim := impersonation_of(author, head, list_id, authentication, site):
            return claim
    return None


def _relayers(
    head: Head, reports: Sequence[AuthReport], site: OwnNames, envelope: Envelope | None
) -> frozenset[str]:
    if reports and any(report.trusted for report in reports):
        return proven_relayers(head, reports)
    return handed_over_by(read_way(head, site.relays, envelope).entry)


def _with_route(
    sender: Sender,
    head: Head,
    reports: Sequence[AuthReport],
    site: OwnNames,
    envelope: Envelope | None,
) -> Sender:
    way = read_way(head, site.relays, envelope)
    refuted = any(
        any(check[:2] == ("dmarc", "fail") for check in report.checks)
        and (report.trusted or _is_by_the_border(report, way))
        and policy_of(sender.domain, report, head) == "strict"
        for report in reports
    )
    if not (refuted or sender.claim):
        return sender
    route = route_of(head, way, sender.domain, bool(sender.claim), site)
    own_clients = site.relays
    # Without the envelope, the Received field may be one that a milter's client wrote itself.
    if route == "inside" and envelope and way.entry.client:
        own_clients += (way.entry.client,)
    return sender._replace(route=route, refuted=refuted, own_clients=own_clients)


def _is_by_the_border(report: AuthReport, way: Way) -> bool:
    """Some servers check their own users' outgoing mail, and pass that failure on with it."""
    if way.place == UNWRITTEN or way.entry.signed_in:
        return False
    return way.place is None or report.place < way.place or report.server == way.entry.by


def _was_cut(head: Head, written: Sequence[bytes]) -> bool:
    """What was not read of From may name anyone."""
    if head.uncut_from or len(written) > MOST_FROM_FIELDS:
        return True
    return any(len(value) > MAX_LIST_BYTES for value in written)


def _is_unclear(written: Sequence[bytes], address: str) -> bool:
    """A forger can write From so that no check sees the domain that a reader is shown."""
    return bool(address) and any(is_ambiguous(value, address) for value in written)


def _return_path(head: Head) -> str:
    # Exim gives spamd the second.
    value = head.first.get(b"return-path") or head.first.get(b"x-envelope-from", b"")
    return normal_address(value[:MAX_ID_BYTES].decode(errors="replace").strip()) if value else ""


def _nearest_ids(earlier: bytes) -> tuple[str, ...]:
    ids = _IN_BRACKETS.findall(earlier.decode(errors="replace"))
    return tuple(dict.fromkeys(ids[: -MAX_REPLIED_TO - 1 : -1]))


def _id(value: bytes) -> str:
    text = value[:MAX_ID_BYTES].decode(errors="replace")
    found = _IN_BRACKETS.findall(text) or text.split()
    return found[-1] if found else ""


def _is_automatic(head: Head) -> bool:
    value = head.first.get
    return (
        value(b"auto-submitted", b"no").strip()[:2].lower() != b"no"
        or value(b"return-path", b"").strip() == b"<>"
        or value(b"content-type", b"").lstrip()[:16].lower() == b"multipart/report"
        or value(b"precedence", b"").strip().lower() == b"auto_reply"
        or b"x-autoreply" in head.first
        or b"x-autorespond" in head.first
        or _ROBOT.search(value(b"from", b"")[:MAX_ID_BYTES].lower()) is not None
    )
