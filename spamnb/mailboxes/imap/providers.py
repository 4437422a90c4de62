"""The names under which the large providers write their checks of SPF, DKIM and DMARC."""

from functools import lru_cache

from spamnb.mail.authentication import MICROSOFT
from spamnb.mailboxes.imap.address import is_imap_url, parse_imap_url
from spamnb.regex import regex

# By the domain of the IMAP host, and as `trust_results` takes them.
_NAMES = {
    **dict.fromkeys(("gmail.com", "googlemail.com"), "mx.google.com"),
    **dict.fromkeys(("office365.com", "outlook.com", "outlook.office.com"), MICROSOFT),
    **dict.fromkeys(("mail.me.com", "mail.icloud.com"), "icloud.com"),
    **dict.fromkeys(("fastmail.com", "messagingengine.com"), "messagingengine.com"),
    **dict.fromkeys(("mail.yahoo.com", "aol.com"), "yahoo.com"),
}
_ZOHO = regex(r"imap(?:pro)?\.zoho\.(com|eu|in)")


def results_names(host: str) -> tuple[str, ...]:
    """Empty for another host. A name holds only there: elsewhere anyone could write it."""
    host = host.removesuffix(".")
    if zoho := _ZOHO.fullmatch(host):
        return (f"mx.zohomail.{zoho[1]}",)
    return tuple(name for domain, name in _NAMES.items() if f".{host}".endswith(f".{domain}"))


def results_names_for(source: str) -> tuple[str, ...]:
    """Those that hold for a message, by where it was read."""
    return results_names(_host("/".join(source.split("/")[:3]))) if is_imap_url(source) else ()


@lru_cache(maxsize=64)
def _host(account: str) -> str:
    return parse_imap_url(account).host
