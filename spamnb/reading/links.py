"""Where links really lead, and the tokens for their hosts."""

import re
import stringprep
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

from spamnb.mail.fields import decode_base64
from spamnb.reading.words import plain_text, prefixed
from spamnb.regex import regex

# RFC 1035 2.3.4
LONGEST_NAME = 253
LONGEST_LABEL = 63
MAX_LABELS = 4
MAX_LINKS = 1000
MAX_HOSTS = 1500
# IDNA spelling takes up to 20 microseconds a character.
MAX_IDNA_CHARACTERS = 600
# A percent sign takes up to a microsecond, and again at each redirector.
MAX_ESCAPES = 50_000
INVALID = "invalid"

# As browsers read it: any slashes, either way round, and what stands before an @ is a user name.
_URL = regex(
    r"(?:(?:https?|ftp):[/\\]*+|[/\\]{2}|mailto:)(?:(?=[^/\\?#@]*+@)[^/\\?#]*@)?([^/\\?#:]++)",
    re.IGNORECASE,
)
_URL_IN_TEXT = regex(
    rb"://(?:(?=[^\s/\\?#<>@]*+@)[^\s/\\?#<>]*@)?"
    rb"""([\w.%\x80-\xff-]{1,253}(?:(?:[/?]|:\d++/)[^\s<>"]*+)?)"""
)
_WWW_HOST = regex(rb"www\.(?<![\w./@-]www\.)\w[\w.-]{2,248}")
# Without a path, only endings that are no common words or file extensions make a host.
_USUAL_ENDINGS = (
    b"com|net|org|info|biz|edu|gov|io|co|ru|cn|de|uk|fr|nl|br|jp|eu|xyz|top|site|online|shop|store"
    b"|club|icu|vip|app|dev|live|click|link|example|test"
)
_FILE_ENDINGS = rb"(?:html?|php|aspx?|jsp|cgi|txt|pdf|exe|js|py|d)/"
_HOST_ENDING = regex(
    rb"\.(?=[a-z][a-z])(?:(?:%b)(?![\w@=(-]|\.\w)|(?!%b)[a-z]{2,12}+(?=/))"
    % (_USUAL_ENDINGS, _FILE_ENDINGS)
)
# Read backwards from the ending. What follows an @ or a slash is part of an address or a path.
_HOST_START = regex(rb"[a-z0-9][a-z0-9.-]{0,240}+(?![\w.@/\\%=-])")
_SCHEME_OR_FRAGMENT = regex(r"[a-z][a-z0-9+.-]*+:|#", re.IGNORECASE)
_NUMERIC_HOST = regex(r"(?>0x[0-9a-f]++|[0-9.])++|\[.*")
_IGNORED_IN_HOSTS = dict.fromkeys(stringprep.b1_set)

_Item = TypeVar("_Item")

MAX_REDIRECTS = 8

_GOOGLE = r"(?:[\w-]+\.)?google\.(?:com?\.)?[a-z]{2,3}"
# Each service's host and path, and after them what stands right before the target.
_SERVICES = (
    rf"{_GOOGLE}/url\?(?:[^#]*?&)??(?:q|url)=",
    rf"{_GOOGLE}/amp/(?:s/)?",
    r"(?:www\.googleadservices\.com|[\w.]+\.doubleclick\.net)/[^#]*?[?&]adurl=",
    r"(?:www\.|m\.)?youtube\.com/redirect\?(?:[^#]*?&)??q=",
    r"[\w-]+\.cdn\.ampproject\.org/[cv]/(?:s/)?",
    r"[\w-]+\.safelinks\.protection\.(?:outlook\.com|office365\.us)/[^?#]*\?(?:[^#]*?&)??url=",
    r"urldefense\.(?:proofpoint\.)?(?:com|us)/v3/__",
    r"urldefense\.(?:proofpoint\.)?(?:com|us)/v1/url\?(?:[^#]*?&)??u=",
    r"urldefense\.(?:proofpoint\.)?(?:com|us)/v2/url\?(?:[^#]*?&)??u=(?P<dashes>)",
    r"(?:www\.)?bing\.com/ck/a\?(?:[^#]*?&)??u=a1(?P<base64>)",
    r"(?:lm?|www|m)\.(?:facebook|instagram|messenger)\.com/(?:l\.php)?\?(?:[^#]*?&)??u=",
    r"(?:www\.)?linkedin\.com/(?:redir/redirect|safety/go)/?\?(?:[^#]*?&)??url=",
    r"linkprotect\.cudasvc\.com/url\?(?:[^#]*?&)??a=",
    r"[\w.-]+\.trendmicro\.com/wis/clicktime/v1/query\?(?:[^#]*?&)??url=",
    r"secure-web\.cisco\.com/[^/?#]*/",
    r"(?:slack-redir\.net/link|out\.reddit\.com/[^?#]*)\?(?:[^#]*?&)??url=",
    r"(?:away\.)?vk\.com/away\.php\?(?:[^#]*?&)??to=",
    r"duckduckgo\.com/l/\?(?:[^#]*?&)??uddg=",
    r"[\w.-]+\.awstrack\.me/l0/",
)
_SERVICE_NAMES = frozenset(
    re.findall(
        r"\S+",
        "google googleadservices doubleclick youtube ampproject safelinks urldefense bing facebook "
        "instagram messenger linkedin cudasvc trendmicro cisco slack-redir reddit vk duckduckgo "
        "awstrack",
    )
)
_ANY_SERVICE = regex("|".join(_SERVICES), re.IGNORECASE)
_PORT = regex(r":\d*+")
_ONWARD = regex(r"[=*?/]((?:https?(?::|%3a))(?:/|%2f){2}[^&#]*+)", re.IGNORECASE)
_DASHES = str.maketrans("-_", "%/")
_URL_SAFE = str.maketrans("-_", "+/")
_SCHEME = regex(r"\s*+(?:https?:|[/\\]{2})", re.IGNORECASE)


class Link(NamedTuple):
    """Something that a reader can click."""

    url: str
    """Past any well-known redirector. One from plain text starts at its two slashes."""
    caption: str
    """The text that it shows in HTML, or ""."""
    host: str
    """As `host_of` gives it."""


class Links:
    """Gathers a message's links, and the hosts of its links and images."""

    def __init__(self) -> None:
        self.links: dict[Link, None] = {}
        self.hosts: dict[str, None] = {}
        self.limit_reached = False
        # Past these, a link is followed through its first redirector only.
        self._redirects_left = MAX_LINKS
        self._idna_left = MAX_IDNA_CHARACTERS
        self._escapes_left = MAX_ESCAPES
        self._spelled: dict[str, str] = {}

    def add_links(self, links: list[tuple[str, str]], base: str = "") -> None:
        """Each is a URL and its caption. Relative URLs start from `base`."""
        if len(links) > MAX_LINKS:
            # The rest count once for each host.
            rest = {_start(link[0]): link for link in links[MAX_LINKS // 2 : -MAX_LINKS // 2]}
            links = [*links[: MAX_LINKS // 2], *rest.values(), *links[-MAX_LINKS // 2 :]]
        for written, caption in self._ends(links):
            url, host = self._add_url(written, base)
            if host and len(self.links) < MAX_LINKS:
                self.links[Link(url, caption, host)] = None

    def add_images(self, urls: list[str], base: str) -> None:
        """Only their own hosts count. Most of a page's images share one."""
        for url in self._ends(list(dict.fromkeys(map(_start, urls)))):
            self._add_url(url, base)

    def add_plain(self, urls: list[bytes]) -> None:
        """Those of `urls_in_text`. They are in plain view, so even thousands are no padding."""
        if urls:
            reached = self.limit_reached
            self.add_links([(f"//{url.decode(errors='replace')}", "") for url in urls])
            self.limit_reached = reached

    def _ends(self, items: list[_Item]) -> list[_Item]:
        if len(items) <= MAX_HOSTS:
            return items
        self.limit_reached = True
        return items[: MAX_HOSTS // 2] + items[-MAX_HOSTS // 2 :]

    def _add_url(self, url: str, base: str = "") -> tuple[str, str]:
        """Note the host that `url` leads to, and give the real URL and that host."""
        url = url.strip().replace("\t", "").replace("\r", "").replace("\n", "")
        if not (found := _URL.match(url)):
            if _SCHEME_OR_FRAGMENT.match(url):
                return "", ""
            if base:
                return self._add_url(_start(base[: 2 * LONGEST_NAME]))
            # With nothing to be relative to, mail programs take it for a host.
            start = url[:LONGEST_NAME].partition("/")[0].lower().encode(errors="replace")
            return self._add_url("//" + url) if start in bare_hosts(start + b"/") else ("", "")
        # Most links share their host with an earlier one, and pass through no redirector.
        host = self._spelled.get(found[1]) or self._name(found[1])
        if may_redirect(host):
            for _ in range(MAX_REDIRECTS if self._redirects_left > 0 else 1):
                self._redirects_left -= 1
                if not (target := _URL.match(redirected(host, url[found.end() :], self._unquote))):
                    break
                found, url, host = target, target.string, self._name(target[1])
        if host not in self.hosts:
            self._add_host(host)
        if url.find("http", 1) > 0 and (inner := _URL.match(self._unquote(onward(url)))):
            self._add_host(self._name(inner[1]))
        return url, host

    def _add_host(self, host: str) -> None:
        if len(self.hosts) < MAX_HOSTS:
            self.hosts[host] = None
        elif host not in self.hosts:
            self.limit_reached = True

    def _name(self, written: str) -> str:
        if (name := self._spelled.get(written)) is None:
            name = _tidy_name(self._unquote(written))
            if not name.isascii():
                self._idna_left -= len(name)
                self.limit_reached |= self._idna_left < 0
                name = INVALID if self._idna_left < 0 else _ascii_name(name)
            self._spelled[written] = name
        return name

    def _unquote(self, text: str) -> str:
        if not (escapes := text.count("%")):
            return text
        if escapes > self._escapes_left:
            self.limit_reached = True
            return text
        self._escapes_left -= escapes
        return _unquoted(text)


def urls_in_text(plain: bytes, captions: Iterable[str]) -> list[bytes]:
    """What mail programs turn into links, less the scheme, in text as `plain_text` gives it."""
    pieces = _URL_IN_TEXT.split(plain)
    urls = list(dict.fromkeys(pieces[1::2]))
    if bare := bare_hosts(b" ".join(pieces[::2])):
        # A link counts by where it leads, not by the address that it shows.
        dotted = " ".join([caption for caption in captions if "." in caption])
        shown = bare_hosts(plain_text(dotted.replace("://", " "))) if dotted else {}
        urls += [host for host in bare if host not in shown]
    return urls


def _unquoted(text: str) -> str:
    return unquote_to_bytes(text.encode(errors="replace")).decode(errors="replace")


def _start(url: str) -> str:
    """As far as the end of its host."""
    return found[0] if (found := _URL.match(url)) else url


def bare_hosts(plain: bytes) -> dict[bytes, None]:
    """The hosts that are written without a scheme."""
    hosts = _WWW_HOST.findall(plain)
    if not (endings := list(_HOST_ENDING.finditer(plain))) and not hosts:
        return {}
    del endings[MAX_HOSTS:-MAX_HOSTS]
    for ending in endings:
        at = ending.start()
        if start := _HOST_START.match(plain[max(at - LONGEST_NAME, 0) : at][::-1]):
            hosts.append(start[0][::-1].rpartition(b"..")[2].lstrip(b".-") + ending[0])
    return {host.rstrip(b"."): None for host in hosts}


def host_of(url: str) -> str:
    """The host in a URL, in lower case and in ASCII. It is "" if there is none."""
    found = _URL.match(url.strip())
    return _ascii_name(_tidy_name(_unquoted(found[1]))) if found else ""


def shown_host(caption: str) -> str:
    """The host that a link's text spells out, if the text is an address and no more. Else ""."""
    pieces = caption.split(maxsplit=1)
    if len(pieces) != 1 or "." not in caption:
        return ""
    plain = plain_text(pieces[0][:LONGEST_NAME])
    found = _URL_IN_TEXT.search(plain)
    host = found[1] if found else next(iter(bare_hosts(plain)), b"")
    return host_of(f"//{host.decode()}") if host.isascii() else ""


def is_numeric(host: str) -> bool:
    return bool(_NUMERIC_HOST.fullmatch(host))


@lru_cache(maxsize=1024)
def host_tokens(host: str) -> bytes:
    """The host and the domains above it, since a sender changes the left of a name most easily."""
    if is_numeric(host):
        return prefixed(b"link:", (b"numeric", host.encode()))
    labels = host.encode().split(b".")[-MAX_LABELS:]
    return prefixed(b"link:", [b".".join(labels[start:]) for start in range(len(labels))])


def _tidy_name(written: str) -> str:
    name = written.lower()
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name.translate(_IGNORED_IN_HOSTS)[-LONGEST_NAME:])
        name = name.replace("。", ".").lower()
    return name[-LONGEST_NAME:].strip(".").replace("\n", " ")


def _ascii_name(name: str) -> str:
    if name.isascii():
        return name
    # The codec finds a label too long only after work that is quadratic in its length.
    if max(map(len, name.split("."))) > LONGEST_LABEL:
        return INVALID
    try:
        return name.encode("idna").decode()
    except UnicodeError:
        return INVALID


@lru_cache(maxsize=1024)
def may_redirect(host: str) -> bool:
    return not _SERVICE_NAMES.isdisjoint(host.split("."))


def redirected(host: str, rest: str, unquote: Callable[[str], str]) -> str:
    """Where a well-known redirector sends its visitors, or "". `rest` follows the host in a URL."""
    if not (rest and may_redirect(host)):
        return ""
    port = _PORT.match(rest)
    url = host + rest[port.end() if port else 0 :]
    if not (found := _ANY_SERVICE.match(url)):
        return ""
    target = url[found.end() :]
    target = target.partition("&")[0] if "?" in found[0] else target.partition("__;")[0]
    if found.lastgroup == "dashes":
        target = target.translate(_DASHES)
    elif found.lastgroup == "base64":
        encoded = target.translate(_URL_SAFE).encode(errors="replace")
        target = decode_base64(encoded).decode(errors="replace")
    target = unquote(target)
    return target if _SCHEME.match(target) else "//" + target


def onward(url: str) -> str:
    """A URL inside this one, still escaped, or "". It may be a redirector's target, or a decoy."""
    found = _ONWARD.search(url)
    return found[1] if found else ""
