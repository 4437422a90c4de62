"""The results that count for a message, once trusted relays and seals are allowed for."""

from collections.abc import Sequence
from functools import partial

from spamnb.mail.addresses import domain_of
from spamnb.mail.authentication import (
    HELO,
    MAX_BYTES,
    ON_TOP,
    RECEIVED_SPF,
    RESULTS,
    AuthReport,
    Check,
    believed,
    methods_settled_by,
    read_all_reports,
)
from spamnb.mail.envelope import Envelope, read_ip_address
from spamnb.mail.fields import Head
from spamnb.mail.received import read_hop
from spamnb.reading.hops import Way, is_inner, is_relay, outer_route, read_way
from spamnb.reading.sender.domains import same_owner
from spamnb.reading.sender.impostors import OwnNames
from spamnb.reading.sender.record import first_author, read_authors
from spamnb.reading.sender.seals import is_sealed
from spamnb.regex import regex

# What these find depends on the client.
_BY_CLIENT = ("spf", HELO, "dmarc", "compauth")
# RFC 7208 9.1
_CLIENT_IP = regex(rb'client-ip\s*+=\s*+"?([\da-f.:]{3,45}+)')


def results_for(
    head: Head, site: OwnNames, verified: str | None, envelope: Envelope | None
) -> list[AuthReport]:
    """`verified` is what `verify` found."""
    if not (verified or RESULTS in head.first or RECEIVED_SPF in head.first):
        return []
    way = read_way(head, site.relays, envelope) if site.relays else None
    if way and way.relays:
        found = read_all_reports(head, site.trusted, partial(_is_outer, site.relays), verified)
        reports = _behind_relays(_domain(head), found, head, site, way)
    else:
        found = read_all_reports(head, site.trusted, outer_route, verified)
        if envelope and envelope.anonymous and RECEIVED_SPF in head.first:
            found = _at_a_milter(found, head, site, envelope)
        reports = believed(head, found)
    if any(report.remarks for report in reports):
        return _with_seals(_domain(head), reports, head, site, envelope)
    return reports


def _domain(head: Head) -> str:
    return domain_of(first_author(read_authors(head)).address)


def _at_a_milter(
    found: list[AuthReport], head: Head, site: OwnNames, envelope: Envelope
) -> list[AuthReport]:
    """A milter is not shown the Received that parts the site's Received-SPF from a sender's."""
    # A gateway on the site's own network has checked another client.
    if not envelope.client or is_inner(envelope.client):
        return found
    spf = [each for each in found if each.place != ON_TOP and _is_received_spf(each, head)]
    doubted = spf[1:] if spf and _is_the_sites_spf(spf[0], found, head, site, envelope) else spf
    return [each._replace(trusted=False) if each in doubted else each for each in found]


def _is_received_spf(report: AuthReport, head: Head) -> bool:
    return head.fields[report.place][0] == RECEIVED_SPF


def _is_the_sites_spf(
    report: AuthReport, found: Sequence[AuthReport], head: Head, site: OwnNames, envelope: Envelope
) -> bool:
    written = _CLIENT_IP.search(head.fields[report.place][1][:MAX_BYTES].lower())
    if not written or read_ip_address(written[1].decode()) != read_ip_address(
        envelope.client or ""
    ):
        return False
    # policyd-spf names the recipient's domain. A name that stands above is another program's.
    if report.server in (*site.domains, *(domain_of(each.lower()) for each in envelope.recipients)):
        return True
    return not any(each.server == report.server and each.place < report.place for each in found)


def _is_outer(relays: Sequence[str], received: bytes) -> bool:
    return bool(outer_route(received)) and not is_relay(read_hop(received).client, relays)


def _behind_relays(
    domain: str, found: Sequence[AuthReport], head: Head, site: OwnNames, way: Way
) -> list[AuthReport]:
    """A server that took the message from a relay has checked the relay, and not the sender."""
    direct = [report for report in found if _saw_the_sender(report, site, way)]
    at_border = believed(head, direct)
    later = believed(head, [report for report in found if report not in direct])
    void = {method for each in at_border if each.trusted for method in methods_settled_by(each)}
    checks = [check for report in later for check in report.checks]
    kept = list(at_border)
    for report in later:
        standing = (
            check
            for check in report.checks
            if check.method not in void and _stands(check, checks, domain, site, way)
        )
        kept.append(report._replace(checks=tuple(standing)))
    return kept


def _saw_the_sender(report: AuthReport, site: OwnNames, way: Way) -> bool:
    if report.place == ON_TOP or (site.verifier and report.server == site.verifier):
        return True
    if report.place < max(way.relays) or any(report.server == h.by for h in way.relays.values()):
        return False
    # Servers write above their Received or below it, so between two only the name tells.
    return way.place is not None and (report.place > way.place or report.server == way.entry.by)


def _stands(check: Check, checks: Sequence[Check], domain: str, site: OwnNames, way: Way) -> bool:
    """Whether it would be the same if the relay had not been the client."""
    if check.method not in _BY_CLIENT:
        return True
    spf = [each for each in checks if each.method == "spf"]
    if check.outcome == "pass":
        # A site's own SPF record often lists its backup MX, for whatever comes through that.
        by_signature = any(
            each[:2] == ("dkim", "pass") and same_owner(each.domain, domain) for each in checks
        )
        is_signed = by_signature and check.method in ("dmarc", "compauth")
        return way.place is None or is_signed
    if site.owns(domain):
        # The site's own mail comes from inside or is signed. Forgers pick the backup MX.
        return True
    # RFC 7489 3.1.2: no client could have passed for From with another's domain in MAIL FROM.
    # A pass for such a domain shows that the relay has put its own there.
    return check.method == "dmarc" and any(
        each.domain and each.outcome != "pass" and not same_owner(each.domain, domain)
        for each in spf
    )


def _with_seals(
    domain: str, reports: list[AuthReport], head: Head, site: OwnNames, envelope: Envelope | None
) -> list[AuthReport]:
    """What a believed seal says takes the place of the DMARC result."""
    for at, report in enumerate(reports):
        if not (report.remarks and is_sealed(domain, report, head, site.sealers)):
            continue
        sealed = report._replace(checks=(*_but_dmarc(report), Check("dmarc", "pass", domain)))
        others = reports[:at] + reports[at + 1 :]
        if not report.trusted:
            return [*others, sealed]
        # A forged header can bear a trusted id, but it cannot stand above the real DMARC result.
        above = (each for each in others if each.place < report.place)
        if any(_but_dmarc(each) != each.checks for each in above):
            way = read_way(head, site.relays, envelope)
            if way.place is None or report.place > way.place:
                continue
        return [sealed, *(each._replace(checks=_but_dmarc(each)) for each in others)]
    return reports


def _but_dmarc(report: AuthReport) -> tuple[Check, ...]:
    return tuple(check for check in report.checks if check.method != "dmarc")
