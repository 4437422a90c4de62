"""The kinds of value that settings have, and how each is read as people write or paste it.

A value means what it looks like. One that could never match raises ValueError, which says what was
expected.
"""

import math
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from spamnb.mail.addresses import domain_of, normal_address, normal_domain, read_mailboxes

KNOWN_LISTS = {
    "spamhaus-zen": "client:zen.spamhaus.org",
    "spamhaus-dbl": "domain:dbl.spamhaus.org",
    "spamcop": "client:bl.spamcop.net",
    "barracuda": "client:b.barracudacentral.org",
    "surbl": "domain:multi.surbl.org",
    "uribl": "domain:multi.uribl.com",
}
# So many names of this length fit on one line of a header.
MOST_LISTS, LONGEST_LIST_NAME = 10, 70
LONGEST_TAG = 45
_KEYED_SPAMHAUS = "dq.spamhaus.net"
# The label before one of Spamhaus's keyed zones, or one that is too long to be a word. That is not
# so of a name in mixed case, as in a systemd unit, or of a part of an address.
KEY_IN_ZONE = (
    r"(?i:[\w-]+(?=\.[\w-]+\.dq\.spamhaus\.))"
    r"|(?<![A-Za-z0-9@])(?:[a-z0-9]{20,}+|[A-Z0-9]{20,}+)(?![A-Za-z@])"
)
_QUOTES = "\"'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"
# What comes along unseen with text from a web page or a mail program.
_UNSEEN = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"))
_HOST_NAME = r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*"


def is_off(value: object) -> bool:
    return value is False or (isinstance(value, str) and value.strip().lower() in ("", "off"))


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected some text")
    return value


def _name(value: object) -> str:
    return _text(_text(value).translate(_UNSEEN)).strip()


def _location(value: object) -> str:
    return os.path.expanduser(_text(value))


def _number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("expected a number, such as 5 or 4.5")
    return number


def _count(value: object) -> int:
    if not re.fullmatch(r"\s*0*[1-9](_?[0-9]){0,17}\s*", str(value)):
        raise ValueError("expected a whole number above 0, in digits alone")
    return int(str(value))


def _days(value: object) -> int:
    if is_off(value):
        return 0
    if not re.fullmatch(r"[0-9]{1,4}", text := str(value).strip()):
        raise ValueError("expected a whole number of days, or 0 for off")
    return int(text)


def _count_or_off(value: object) -> int:
    return 0 if value is False or str(value).strip().lower() == "off" else _count(value)


def _delimiters(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[!#$%&'*+./=?^_`{|}~-]*", value.strip()):
        raise ValueError('expected the characters that start a tag, such as "+" or "+-"')
    return value.strip()


def _size(value: object) -> int:
    size = re.fullmatch(r"\s*([1-9][0-9]{0,17})\s*(?:([kmg])i?)?b?\s*", str(value).lower())
    if not size:
        raise ValueError("expected a size, such as 500000 or 64MiB")
    return int(size[1]) << {None: 0, "k": 10, "m": 20, "g": 30}[size[2]]


def _switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("expected true or false")
    return word in ("true", "yes", "on", "1")


def _mode(value: object) -> str:
    # TOML's 660 and 0o660 are both numbers, and only one of them is what was meant.
    if not isinstance(value, str) or not re.fullmatch(r"0?[0-7]{3}", value.strip()):
        raise ValueError('expected three octal digits as text, such as "660"')
    return value.strip()


def _header_prefix(value: object) -> str:
    prefix = _name(value).removesuffix("-")
    # Headers with this prefix are removed, so it must not be one that mail needs.
    if not re.fullmatch(r"[Xx](-[A-Za-z0-9]+){1,8}", prefix):
        raise ValueError("expected a name that starts with X-, such as X-Spamnb")
    return prefix


def _subject_tag(value: object) -> str:
    # A no-break space looks like any other.
    tag = re.sub("[\u00a0\u2000-\u200a\u202f\u3000]", " ", _name(value))
    if odd := [letter for letter in tag if not letter.isprintable()]:
        raise ValueError(f"expected one line without the character U+{ord(odd[0]):04X}")
    if len(tag.encode()) > LONGEST_TAG:
        raise ValueError(f"expected at most {LONGEST_TAG} bytes")
    return tag


def _folder(value: object) -> str:
    if not (name := _name(value)).strip("./") or re.search(r"[\0-\x1f]", name):
        raise ValueError("expected the name of one folder, such as Quarantine")
    return name


def _domain(value: object) -> str:
    name = normal_domain(_name(value).removeprefix("@"))
    if not re.fullmatch(_HOST_NAME, name):
        raise ValueError("expected a domain, such as example.org")
    return name


def _sealer(value: object) -> str:
    # A sealer stands for its subdomains anyway.
    name = _domain(re.sub(r"^\*?\.", "", _name(value)))
    if not re.search(r"\.[a-z][^.]*$", name):
        raise ValueError("expected the domain after d= in an ARC-Seal, such as lists.example.net")
    return name


def _server(value: object) -> str:
    """An authserv-id (RFC 8601 2.5). It need not be a host's name."""
    name = re.sub(r"(?i)^(https?://|receiver=|@)|:[0-9]+$", "", _name(value).strip("<>"))
    if not re.fullmatch(r"(\*?\.)?[^*=()<>/.][^*=()<>]*", name) or not name.isprintable():
        raise ValueError("expected a name such as mx.example.org, or .example.org for many")
    return name


def _network(value: object) -> str:
    """An address or a network, as Postfix writes them. Nothing may ask DNS for a name's address."""
    from ipaddress import ip_network

    text = _client_network(value)
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError("expected an IP address or a network, such as 198.51.100.0/24") from None


def _client_network(value: object) -> str:
    """In the spelling of clients' addresses. Whether it is a network, the caller finds out."""
    text = _name(value).replace("[", "").replace("]", "")
    if mapped := re.fullmatch(r"(?i)::ffff:([0-9]+\.[0-9.]+)(?:/(9[6-9]|1[0-2][0-9]))?", text):
        text = f"{mapped[1]}/{int(mapped[2] or 128) - 96}"
    if text in ("0.0.0.0", "0.0.0.0/32", "::", "::/128"):
        raise ValueError("expected an address that a host can have, or a network")
    return text


def _host_and_port(value: object) -> str:
    host, _, port = (text := _name(value).lower()).rpartition(":")
    is_host = re.fullmatch(rf"\[[0-9a-f:.]+\]|{_HOST_NAME}", host)
    if not (is_host and re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 1 << 16):
        raise ValueError("expected HOST:PORT, such as 127.0.0.1:25")
    return text


def _protected_name(value: object) -> str:
    """A wrong address would have the person's real mail junked."""
    # Outlook writes `Ada [mailto:ADDRESS]` and `Ada <ADDRESS<mailto:ADDRESS>>`.
    text = re.sub(r"(?i)^from:|\s*<mailto:[^<>]*>(?=\s*>)", "", _name(value))
    text = re.sub(r"(?i)[<\[]\s*mailto:([^<>\]?]*)[^<>\]]*[>\]]$", r"<\1>", text)
    if found := re.fullmatch(r"([^<>]*)<\s*([^\s<>@*?%]+@[^\s<>@]+)\s*>", text):
        name, address = found[1].strip(), normal_address(found[2].strip(_QUOTES + ",;"))
        text = f"{name} <{address}>"
        read = read_mailboxes(text.encode(errors="replace"))
        if (
            [each.address for each in read] == [address]
            and any(map(str.isalnum, read[0].name))
            and re.fullmatch(_HOST_NAME, domain := domain_of(address))
            and ("." in domain or domain == "localhost")
        ):
            return text
    raise ValueError('expected a name and its whole address, such as "Ada King <ada@example.org>"')


class DnsList(NamedTuple):
    name: str
    """For people, headers and lessons. It has no key in it."""
    kind: str
    """`client` or `domain`."""
    zone: str
    """For queries only, since it may hold a key."""


def without_keys(text: str) -> str:
    """For what shows a value of `dns_list` or `spamhaus_key`, even one that is written wrongly."""
    text = re.sub(r"""(?i)(spamhaus[\w-]*+["']?\s*+[:=]\s*+["']?)[^\s"']+""", r"\1***", text)
    return re.sub(KEY_IN_ZONE, "***", text)


def dns_list_of(text: str, spamhaus_key: str | None = None) -> DnsList:
    """A known list is the same list by its zone, so that its codes are understood."""
    kind, _, zone = KNOWN_LISTS.get(text, text).partition(":")
    if kind not in ("client", "domain"):
        raise ValueError(f"expected {', '.join(KNOWN_LISTS)}, client:ZONE or domain:ZONE")
    shown = re.sub(KEY_IN_ZONE, "", zone).replace("..", ".").strip(".")
    is_zone = re.fullmatch(_HOST_NAME, zone) and len(zone) <= 128
    if not (is_zone and 0 < len(shown) <= LONGEST_LIST_NAME and not shown[-1].isdigit()):
        raise ValueError(f"expected a zone after the colon, such as {kind}:bl.example.org")
    for name, usual in KNOWN_LISTS.items():
        usual_kind, _, usual_zone = usual.partition(":")
        if shown.replace(_KEYED_SPAMHAUS, "spamhaus.org") != usual_zone:
            continue
        if kind != usual_kind:
            raise ValueError(f"expected {name}, which is a {usual_kind} list")
        if spamhaus_key and zone == shown and name.startswith("spamhaus"):
            zone = f"{spamhaus_key}.{zone.partition('.')[0]}.{_KEYED_SPAMHAUS}"
        return DnsList(name, kind, zone)
    return DnsList(f"{kind}:{shown}", kind, zone)


def _dns_list(value: object) -> str:
    dns_list_of(text := _name(value).lower().removesuffix("."))
    return text


def _spamhaus_key(value: object) -> str:
    if not re.fullmatch(r"[a-z0-9]{1,63}", key := _text(value).strip().lower()):
        raise ValueError("expected the key alone, in letters and digits")
    return key


def _words(text: str) -> list[str]:
    """With commas or spaces between them, as in Postfix, or as a list of TOML's in a variable."""
    text = re.sub(rf"(?s)^\[\s*([{_QUOTES}].*)\]$", r"\1", text.strip())
    return [word.strip(_QUOTES) for word in re.split(r"[\s,;\uff0c]+", text)]


def _servers(text: str) -> list[str]:
    """They may be pasted with more of their header: its name, a version and the results."""
    text = re.sub(r"(?is)^\s*authentication-results:|;\s*[\w-]+=.*|\([^()]*\)", "", text)
    first, *others = _words(text)
    return [first, *(word for word in others if not word.isdigit())]


def _parted_at(gap: str) -> Callable[[str], list[str]]:
    """For values that may hold a comma or a space themselves."""
    return lambda text: re.split(gap, text)


class ValueKind(NamedTuple):
    """How a setting's value is read, from a string or from TOML."""

    metavar: str
    parse: Callable[[object], object]
    split: Callable[[str], list[str]] | None = None
    """For a setting that may be repeated: the values in one string."""

    @property
    def repeats(self) -> bool:
        return self.split is not None


LOCATION = ValueKind("PATH", _location)
ADDRESS = ValueKind("ADDRESS", _text)
HOST_AND_PORT = ValueKind("HOST:PORT", _host_and_port)
URL = ValueKind("URL", _text)
COMMAND = ValueKind("COMMAND", _text)
NAME = ValueKind("NAME", _name)
SCORE = ValueKind("SCORE", _number)
SECONDS = ValueKind("SECONDS", _count)
DAYS = ValueKind("DAYS", _days)
COUNT = ValueKind("N", _count)
COUNT_OR_OFF = ValueKind("N", _count_or_off)
SIZE = ValueKind("SIZE", _size)
SWITCH = ValueKind("", _switch)
MODE = ValueKind("MODE", _mode)
SUBJECT_TAG = ValueKind("TEXT", _subject_tag)
HEADER_PREFIX = ValueKind("NAME", _header_prefix)
DELIMITERS = ValueKind("CHARACTERS", _delimiters)
SPAMHAUS_KEY = ValueKind("KEY", _spamhaus_key)
# If "Offers, old" were split, two folders of good mail might be learned as spam.
FOLDERS = ValueKind("NAME", _folder, lambda text: [text])
DOMAINS = ValueKind("DOMAIN", _domain, _words)
SEALERS = ValueKind("DOMAIN", _sealer, _words)
SERVERS = ValueKind("ID", _server, _servers)
NETWORKS = ValueKind("NETWORK", _network, _words)
CLIENT_NETWORKS = ValueKind("NETWORK", _client_network, _words)
DNS_LISTS = ValueKind("LIST", _dns_list, _words)
PROTECTED_NAMES = ValueKind("'NAME <ADDRESS>'", _protected_name, _parted_at(r"(?<=[>\]])\s*[,;\n]"))
IMAP_URLS = ValueKind("URL", _name, _parted_at(r"[\s,;]+(?=(?i:imaps?://)|$)"))
ADDRESSES = ValueKind("ADDRESS", _name, _parted_at(r"[\s,;]+(?=[\w+]+://|[^\s,;/]+:[0-9]+\b|$)"))
