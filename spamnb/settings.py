"""Every setting, declared once: its flag, variable, TOML key and example come from `Settings`.

`load_settings` ranks flags over variables over the file, and raises InputError for a bad value.
"""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import Flag, auto
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from spamnb.cores import usable_cores as usable_cores
from spamnb.errors import InputError
from spamnb.mail.addresses import normal_domain

SYSTEM_CONFIG = Path("/etc/spamnb/spamnb.toml")
MIB = 1 << 20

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
_KEYED_SPAMHAUS = "dq.spamhaus.net"
# The label before one of Spamhaus's keyed zones, or one that is too long to be a word.
_KEY_IN_ZONE = r"(?i)[\w-]+(?=\.[\w-]+\.dq\.spamhaus\.)|[a-z0-9]{20,}"


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected some text")
    return value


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
    if not re.fullmatch(r"[0-9]{1,4}|off", text := str(value).strip()):
        raise ValueError("expected a whole number of days, or 0 for off")
    return 0 if text == "off" else int(text)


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
    prefix = _text(value).removesuffix("-")
    # Headers with this prefix are removed, so it must not be one that mail needs.
    if not re.fullmatch(r"[Xx](-[A-Za-z0-9]+){1,8}", prefix):
        raise ValueError("expected a name that starts with X-, such as X-Spamnb")
    return prefix


def _subject_tag(value: object) -> str:
    tag = _text(value).strip()
    if not tag.isprintable() or len(tag.encode()) > 45:
        raise ValueError("expected one line of at most 45 bytes")
    return tag


def _domain(value: object) -> str:
    name = normal_domain(_text(value).strip().removeprefix("@"))
    if not re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", name):
        raise ValueError("expected a domain, such as example.org")
    return name


def _network(value: object) -> str:
    """An address or a network, as Postfix writes them. Nothing may ask DNS for a name's address."""
    from ipaddress import ip_network

    try:
        text = _text(value).strip().replace("[", "").replace("]", "")
        network = ip_network(text, strict=False)
    except ValueError:
        raise ValueError("expected an IP address or a network, such as 198.51.100.0/24") from None
    return str(network)


def _protected_name(value: object) -> str:
    if not re.fullmatch(
        r"[^<>]*[^\s<>\"][^<>]*<[^\s<>@]+@[^\s<>@]+>", text := _text(value).strip()
    ):
        raise ValueError('expected a name and its address, such as "Ada King <ada@example.org>"')
    return text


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
    return re.sub(_KEY_IN_ZONE, "***", text)


def _list_of(text: str, spamhaus_key: str | None = None) -> DnsList:
    """A known list is the same list by its zone, so that its codes are understood."""
    kind, _, zone = KNOWN_LISTS.get(text, text).partition(":")
    if kind not in ("client", "domain"):
        raise ValueError(f"expected {', '.join(KNOWN_LISTS)}, client:ZONE or domain:ZONE")
    shown = re.sub(_KEY_IN_ZONE, "", zone).replace("..", ".").strip(".")
    is_zone = re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", zone) and len(zone) <= 128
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
    _list_of(text := _text(value).strip().lower().removesuffix("."))
    return text


def _spamhaus_key(value: object) -> str:
    if not re.fullmatch(r"[a-z0-9]{1,63}", key := _text(value).strip().lower()):
        raise ValueError("expected the key alone, in letters and digits")
    return key


class ValueKind(NamedTuple):
    """How a setting's value is read, from a string or from TOML."""

    metavar: str
    parse: Callable[[object], object]
    repeats: bool = False


LOCATION = ValueKind("PATH", _location)
ADDRESS = ValueKind("ADDRESS", _text)
SCORE = ValueKind("SCORE", _number)
SECONDS = ValueKind("SECONDS", _count)
COUNT = ValueKind("N", _count)
SIZE = ValueKind("SIZE", _size)
SWITCH = ValueKind("", _switch)


class Use(Flag):
    """What a setting is for. A command has the flags of the settings for what it does."""

    MODEL = auto()
    READING = auto()
    VERDICT = auto()
    LEARNING = auto()
    MAILBOXES = auto()
    SERVING = auto()
    PEOPLE = auto()
    TRUST = auto()
    DNS = auto()
    SENDERS = TRUST | DNS
    HISTORY = auto()
    IMAP = auto()
    WEB = auto()


class Declaration(NamedTuple):
    kind: ValueKind
    default: object
    summary: str
    use: Use
    example: object
    """What `init` shows where there is no fixed default."""


def _setting(
    kind: ValueKind, default: object, summary: str, use: Use = Use.SERVING, example: object = None
) -> Any:
    """Declare a setting. A callable default depends on the machine, and is found on demand."""
    declared = Declaration(kind, None if callable(default) else default, summary, use, example)
    if callable(default):
        return field(default_factory=default, metadata={"declared": declared})
    return field(default=default, metadata={"declared": declared})


@dataclass(frozen=True)
class Settings:
    """The settings in force. None means off or, for `model`, not named."""

    model: str | None = _setting(
        LOCATION,
        None,
        "The model: a file or a redis:// URL. Default: in your data folder.",
        Use.MODEL,
        example="/var/lib/spamnb/model.db",
    )
    max_lessons: int = _setting(
        COUNT, 200_000, "Past this many lessons, the oldest expire.", Use.LEARNING
    )
    junk_folder: tuple[str, ...] = _setting(
        ValueKind("NAME", _text, repeats=True),
        (),
        "A further folder name that holds spam.",
        Use.MAILBOXES,
        example=["Quarantine"],
    )
    pull_back: bool = _setting(
        SWITCH, False, "Move unread copies of reported spam to Junk.", Use.MAILBOXES
    )
    spam_score: float = _setting(SCORE, 5.0, "Mail from this score up is spam.", Use.VERDICT)
    unsure_score: float = _setting(
        SCORE, 2.0, "Mail from this score up to spam is unsure.", Use.VERDICT
    )
    reject_score: float | None = _setting(
        SCORE,
        None,
        "Refuse mail with 550 from this score up. Never on the starter model.",
        example=15.0,
    )
    subject_tag: str | None = _setting(
        ValueKind("TEXT", _subject_tag),
        None,
        "Put this before the subject of spam. It breaks DKIM.",
        Use.READING,
        example="[SPAM]",
    )
    header_prefix: str = _setting(
        ValueKind("NAME", _header_prefix),
        "X-Spam",
        "How the names of the added headers start.",
        Use.READING,
    )
    domain: tuple[str, ...] = _setting(
        ValueKind("DOMAIN", _domain, repeats=True),
        (),
        "One of your own domains. The first completes a bare account name.",
        Use.PEOPLE,
        example=["example.org"],
    )
    recipient_delimiter: str = _setting(
        ValueKind("CHARACTERS", _delimiters),
        "+",
        "The characters that start a tag in your addresses, as in Postfix.",
        Use.PEOPLE,
    )
    protected_name: tuple[str, ...] = _setting(
        ValueKind("'NAME <ADDRESS>'", _protected_name, repeats=True),
        (),
        "A name that belongs to this address alone.",
        Use.TRUST,
        example=["Ada King <ada@example.org>"],
    )
    trust_results: tuple[str, ...] = _setting(
        ValueKind("ID", _text, repeats=True),
        (),
        "An authserv-id whose Authentication-Results are believed.",
        Use.TRUST,
        example=["mx.example.org"],
    )
    trust_arc: tuple[str, ...] = _setting(
        ValueKind("DOMAIN", _domain, repeats=True),
        (),
        "A list's or forwarder's domain whose ARC seals are believed.",
        Use.TRUST,
        example=["lists.example.net"],
    )
    trusted_relay: tuple[str, ...] = _setting(
        ValueKind("NETWORK", _network, repeats=True),
        (),
        "A host or network that passes mail on for the site, such as a backup MX.",
        Use.TRUST,
        example=["198.51.100.20"],
    )
    verify: bool = _setting(SWITCH, False, "Check SPF, DKIM and DMARC in DNS.", Use.TRUST)
    resolver: str | None = _setting(
        ADDRESS,
        None,
        "The DNS server for verify and dns_list, as HOST:PORT. Default: the system's.",
        Use.DNS,
        example="127.0.0.1:53",
    )
    dns_list: tuple[str, ...] = _setting(
        ValueKind("LIST", _dns_list, repeats=True),
        (),
        f"A DNS list to ask: {', '.join(KNOWN_LISTS)}, client:ZONE or domain:ZONE.",
        Use.DNS,
        example=["spamcop", "surbl"],
    )
    spamhaus_key: str | None = _setting(
        ValueKind("KEY", _spamhaus_key),
        None,
        "Ask Spamhaus's lists through its Data Query Service, with this key.",
        Use.DNS,
        example="yourkey",
    )
    history_days: int = _setting(
        ValueKind("DAYS", _days),
        0,
        "How long the history keeps a verdict. 0 keeps no history.",
        Use.HISTORY,
    )
    history_size: int = _setting(
        SIZE, 2048 * MIB, "The most room that the history takes.", Use.HISTORY
    )
    bind: str | None = _setting(
        ADDRESS,
        None,
        "HOST:PORT for the review page. Default: 127.0.0.1:9626.",
        Use.WEB,
        example="127.0.0.1:9626",
    )
    web_url: str | None = _setting(
        ValueKind("URL", _text),
        None,
        "Where browsers find the review page, if a reverse proxy serves it.",
        Use.WEB,
        example="https://spam.example.org",
    )
    imap_account: tuple[str, ...] = _setting(
        ValueKind("URL", _text, repeats=True),
        (),
        "An IMAP account to learn from when no mail is named.",
        Use.IMAP,
        example=["imaps://ada@mail.example.org"],
    )
    imap_password_command: str | None = _setting(
        ValueKind("COMMAND", _text),
        None,
        "A command that prints the IMAP password.",
        Use.IMAP,
        example="cat /etc/spamnb/imap-password",
    )
    imap_token_command: str | None = _setting(
        ValueKind("COMMAND", _text),
        None,
        "A command that prints an OAuth2 access token for IMAP.",
        Use.IMAP,
        example="oama access ada@example.org",
    )
    imap_master_user: str | None = _setting(
        ValueKind("NAME", _text),
        None,
        "A Dovecot master user who signs in for every account.",
        Use.IMAP,
        example="spamnb",
    )
    imap_ca: str | None = _setting(
        LOCATION,
        None,
        "The certificates that vouch for the IMAP server. Default: the system's.",
        Use.IMAP,
        example="/etc/spamnb/ca.pem",
    )
    listen: tuple[str, ...] = _setting(
        ADDRESS._replace(repeats=True),
        ("127.0.0.1:10025",),
        "HOST:PORT for SMTP; lmtp://, milter:// or spamd:// before it; or lmtp+unix:///path.",
    )
    forward: str | None = _setting(
        ADDRESS, None, "The next hop: an address, or maildir:PATH.", example="127.0.0.1:10026"
    )
    allow_from: tuple[str, ...] = _setting(
        ValueKind("NETWORK", _text, repeats=True),
        (),
        "A network to serve besides loopback.",
        example=["192.0.2.0/24"],
    )
    outgoing_limit: int = _setting(
        ValueKind("N", _count_or_off),
        100,
        "How many strangers one account may send spam to in an hour. `off` only warns.",
    )
    allow_tell: bool = _setting(SWITCH, False, "Let spamd clients teach the model.")
    workers: int = _setting(
        COUNT,
        lambda: min(usable_cores(), 4),
        "Worker processes. Default: the cores, at most 4.",
        example=2,
    )
    max_size: int = _setting(SIZE, 64 * MIB, "The largest message.", Use.READING)
    max_in_flight: int = _setting(SIZE, 1024 * MIB, "The most mail in memory, over all workers.")
    max_sessions: int = _setting(COUNT, 2000, "The most clients at once, over all workers.")
    max_recipients: int = _setting(COUNT, 1000, "The most recipients of one message.")
    idle_timeout: int = _setting(SECONDS, 300, "How long a client may stay silent.")
    data_timeout: int = _setting(
        SECONDS, 600, "How long a client may take to send a message, and the next hop to take it."
    )
    forward_timeout: int = _setting(
        SECONDS, 60, "How long the next hop may take to greet, or to answer a command."
    )
    stop_timeout: int = _setting(SECONDS, 30, "How long SIGTERM waits for messages in flight.")
    socket_mode: str = _setting(ValueKind("MODE", _mode), "660", "The permissions of Unix sockets.")
    tls_cert: str | None = _setting(
        LOCATION, None, "The certificate chain for STARTTLS.", example="/etc/spamnb/cert.pem"
    )
    tls_key: str | None = _setting(
        LOCATION, None, "The private key of that certificate.", example="/etc/spamnb/key.pem"
    )
    forward_tls: bool = _setting(SWITCH, False, "Require verified STARTTLS to the next hop.")
    forward_ca: str | None = _setting(
        LOCATION,
        None,
        "The certificates that vouch for the next hop. Default: the system's.",
        example="/etc/spamnb/ca.pem",
    )
    metrics: str | None = _setting(
        ADDRESS, None, "Serve /metrics and /health at HOST:PORT.", example="127.0.0.1:9625"
    )

    @property
    def results_id(self) -> str:
        """The authserv-id of the Authentication-Results that `verify` writes."""
        host = self.domain[0] if self.domain else re.sub(r"[^a-z0-9.-]", "", os.uname()[1].lower())
        return f"spamnb.{host}"

    @property
    def trusted_ids(self) -> tuple[str, ...]:
        return (*self.trust_results, self.results_id) if self.verify else self.trust_results

    @cached_property
    def dns_lists(self) -> tuple[DnsList, ...]:
        """Each once, however often it is named."""
        lists = (_list_of(text, self.spamhaus_key) for text in self.dns_list)
        return tuple({each.name: each for each in lists}.values())

    @property
    def has_list_key(self) -> bool:
        return bool(self.spamhaus_key or re.search(_KEY_IN_ZONE, " ".join(self.dns_list)))

    @property
    def model_location(self) -> str:
        """The model that was named, or else the default one."""
        if self.model:
            return self.model
        from platformdirs import user_data_path

        return str(user_data_path("spamnb") / "model.db")


DECLARED: dict[str, Declaration] = {
    each.name: each.metadata["declared"] for each in fields(Settings)
}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def user_config() -> Path:
    from platformdirs import user_config_path

    return user_config_path("spamnb") / "spamnb.toml"


def find_config(named: str | None = None) -> Path | None:
    """The file that was named, else the user's, else the system's, else None."""
    if named := named or os.environ.get("SPAMNB_CONFIG"):
        return Path(os.path.expanduser(named))
    return next((path for path in (user_config(), SYSTEM_CONFIG) if os.path.exists(path)), None)


def load_settings(flags: Mapping[str, object], config: Path | None) -> Settings:
    """Merge the given flags, the environment and the file `config`."""
    values = _read_file(config) if config else {}
    for name, declared in DECLARED.items():
        variable = f"SPAMNB_{name.upper()}"
        if flags.get(name) not in (None, ()):
            values[name] = _parse(name, flags[name], flag_of(name))
        elif text := os.environ.get(variable):
            listed = [item.strip() for item in text.split(",")]
            values[name] = _parse(name, listed if declared.kind.repeats else text, variable)
    # Someone who only lowers the spam threshold has not asked for an error about the other one.
    values.setdefault(
        "unsure_score", min(Settings.unsure_score, values.get("spam_score", math.inf))
    )
    values.setdefault("max_in_flight", max(Settings.max_in_flight, values.get("max_size", 0)))
    settings = Settings(**values)
    _check_together(settings)
    return settings


def _parse(name: str, value: object, where: str) -> object:
    declared = DECLARED[name]
    if declared.default is None and name not in ("model", "workers") and value in ("", "off"):
        return None
    items = value if isinstance(value, list | tuple) else [value]
    if name == "dns_list" and list(items) == ["off"]:
        return ()
    try:
        if not declared.kind.repeats:
            return declared.kind.parse(value)
        return tuple(map(declared.kind.parse, items))
    except ValueError as error:
        if name == "spamhaus_key":
            raise InputError(f"{where}: {error}") from None
        shown = without_keys(repr(value)) if name == "dns_list" else repr(value)
        raise InputError(f"{where}: {error}, not {shown}") from None


def _read_file(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the config file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    values = {}
    for name, value in table.items():
        if name not in DECLARED:
            raise InputError(f"{path}: unknown key {name!r}{_suggestion(name)}")
        values[name] = parsed = _parse(name, value, f"{path}: {name}")
        # A daemon and a shell start in different folders, yet must find the same files.
        if DECLARED[name].kind is LOCATION and isinstance(parsed, str) and "://" not in parsed:
            values[name] = str(path.absolute().parent / parsed)
        elif name == "forward" and (folder := re.fullmatch("maildir:(.+)", str(parsed))):
            values[name] = f"maildir:{path.absolute().parent / _location(folder[1])}"
    return values


def _suggestion(name: str) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(name.lower(), DECLARED, n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def _check_together(settings: Settings) -> None:
    if len(settings.dns_lists) > MOST_LISTS:
        raise InputError(f"dns_list: expected at most {MOST_LISTS} lists")
    if settings.unsure_score > settings.spam_score:
        raise InputError("unsure_score must not be above spam_score")
    if settings.reject_score is not None and settings.reject_score < settings.spam_score:
        raise InputError("reject_score must not be below spam_score")
