"""Every setting, declared once: its flag, variable, TOML key and example come from `Settings`.

`load_settings` ranks flags over variables over the file, and raises InputError for a bad value.
"""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from enum import Flag, auto
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from spamnb import setting_values as kinds
from spamnb.cores import usable_cores as usable_cores
from spamnb.errors import InputError
from spamnb.setting_values import KNOWN_LISTS as KNOWN_LISTS
from spamnb.setting_values import SCORE as SCORE
from spamnb.setting_values import SIZE as SIZE
from spamnb.setting_values import SWITCH as SWITCH
from spamnb.setting_values import DnsList as DnsList
from spamnb.setting_values import without_keys as without_keys

SYSTEM_CONFIG = Path("/etc/spamnb/spamnb.toml")
MIB = 1 << 20
USUAL_HISTORY_DAYS = 30
"""What `init` and `setup` write: about as long as mail is kept in Junk."""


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
    LINKS = auto()
    SENDING = auto()


class Declaration(NamedTuple):
    kind: kinds.ValueKind
    default: object
    summary: str
    use: Use
    example: object
    """What `init` shows where there is no fixed default."""


def _setting(
    kind: kinds.ValueKind,
    default: object,
    summary: str,
    use: Use = Use.SERVING,
    example: object = None,
) -> Any:
    """Declare a setting. A callable default depends on the machine, and is found on demand."""
    declared = Declaration(kind, None if callable(default) else default, summary, use, example)
    if callable(default):
        return field(default_factory=default, metadata={"declared": declared})
    return field(default=default, metadata={"declared": declared})


# Generating the usual methods for so many fields would take a twentieth of a command's start.
@dataclass(frozen=True, init=False, repr=False, eq=False)
class Settings:
    """The settings in force. None means off or, for `model`, not named."""

    model: str | None = _setting(
        kinds.LOCATION,
        None,
        "The model: a file or a redis:// URL. Default: in your data folder.",
        Use.MODEL,
        example="/var/lib/spamnb/model.db",
    )
    max_lessons: int = _setting(
        kinds.COUNT, 200_000, "Past this many lessons, the oldest expire.", Use.LEARNING
    )
    junk_folder: tuple[str, ...] = _setting(
        kinds.FOLDERS,
        (),
        "A further folder name that holds spam.",
        Use.MAILBOXES,
        example=["Quarantine"],
    )
    pull_back: bool = _setting(
        kinds.SWITCH, False, "Move unread copies of reported spam to Junk.", Use.MAILBOXES
    )
    spam_score: float = _setting(kinds.SCORE, 5.0, "Mail from this score up is spam.", Use.VERDICT)
    unsure_score: float = _setting(
        kinds.SCORE, 2.0, "Mail from this score up to spam is unsure.", Use.VERDICT
    )
    reject_score: float | None = _setting(
        kinds.SCORE,
        None,
        "Refuse mail with 550 from this score up. Never on the starter model.",
        example=15.0,
    )
    subject_tag: str | None = _setting(
        kinds.SUBJECT_TAG,
        None,
        "Put this before the subject of spam. It breaks DKIM.",
        Use.READING,
        example="[SPAM]",
    )
    header_prefix: str = _setting(
        kinds.HEADER_PREFIX,
        "X-Spam",
        "How the names of the added headers start.",
        Use.READING,
    )
    domain: tuple[str, ...] = _setting(
        kinds.DOMAINS,
        (),
        "One of your own domains. The first completes a bare account name.",
        Use.PEOPLE,
        example=["example.org"],
    )
    recipient_delimiter: str = _setting(
        kinds.DELIMITERS,
        "+",
        "The characters that start a tag in your addresses, as in Postfix.",
        Use.PEOPLE,
    )
    protected_name: tuple[str, ...] = _setting(
        kinds.PROTECTED_NAMES,
        (),
        "A name that belongs to this address alone.",
        Use.TRUST,
        example=["Ada King <ada@example.org>"],
    )
    trust_results: tuple[str, ...] = _setting(
        kinds.SERVERS,
        (),
        "An authserv-id whose Authentication-Results are believed.",
        Use.TRUST,
        example=["mx.example.org"],
    )
    trust_arc: tuple[str, ...] = _setting(
        kinds.SEALERS,
        (),
        "A list's or forwarder's domain whose ARC seals are believed.",
        Use.TRUST,
        example=["lists.example.net"],
    )
    trusted_relay: tuple[str, ...] = _setting(
        kinds.NETWORKS,
        (),
        "A host or network that passes mail on for the site, such as a backup MX.",
        Use.TRUST,
        example=["198.51.100.20"],
    )
    verify: bool = _setting(kinds.SWITCH, False, "Check SPF, DKIM and DMARC in DNS.", Use.TRUST)
    resolver: str | None = _setting(
        kinds.ADDRESS,
        None,
        "The DNS server for verify and dns_list, as HOST:PORT. Default: the system's.",
        Use.DNS,
        example="127.0.0.1:53",
    )
    dns_list: tuple[str, ...] = _setting(
        kinds.DNS_LISTS,
        (),
        f"A DNS list to ask: {', '.join(KNOWN_LISTS)}, client:ZONE or domain:ZONE.",
        Use.DNS,
        example=["spamcop", "surbl"],
    )
    spamhaus_key: str | None = _setting(
        kinds.SPAMHAUS_KEY,
        None,
        "Ask Spamhaus's lists through its Data Query Service, with this key.",
        Use.DNS,
        example="yourkey",
    )
    history_days: int = _setting(
        kinds.DAYS,
        0,
        "How long the history keeps a verdict. 0 keeps no history.",
        Use.HISTORY,
    )
    history_size: int = _setting(
        kinds.SIZE, 2048 * MIB, "The most room that the history takes.", Use.HISTORY
    )
    bind: str | None = _setting(
        kinds.ADDRESS,
        None,
        "HOST:PORT for the review page. Default: 127.0.0.1:9626.",
        Use.WEB,
        example="127.0.0.1:9626",
    )
    web_url: str | None = _setting(
        kinds.URL,
        None,
        "Where browsers find the review page, if a reverse proxy serves it.",
        Use.LINKS,
        example="https://spam.example.org",
    )
    imap_account: tuple[str, ...] = _setting(
        kinds.IMAP_URLS,
        (),
        "An IMAP account to learn from when no mail is named.",
        Use.IMAP,
        example=["imaps://ada@mail.example.org"],
    )
    imap_password_command: str | None = _setting(
        kinds.COMMAND,
        None,
        "A command that prints the IMAP password.",
        Use.IMAP,
        example="cat /etc/spamnb/imap-password",
    )
    imap_token_command: str | None = _setting(
        kinds.COMMAND,
        None,
        "A command that prints an OAuth2 access token for IMAP.",
        Use.IMAP,
        example="oama access ada@example.org",
    )
    imap_master_user: str | None = _setting(
        kinds.NAME,
        None,
        "A Dovecot master user who signs in for every account.",
        Use.IMAP,
        example="spamnb",
    )
    imap_ca: str | None = _setting(
        kinds.LOCATION,
        None,
        "The certificates that vouch for the IMAP server. Default: the system's.",
        Use.IMAP,
        example="/etc/spamnb/ca.pem",
    )
    listen: tuple[str, ...] = _setting(
        kinds.ADDRESSES,
        ("127.0.0.1:10025",),
        "HOST:PORT for SMTP; lmtp://, milter:// or spamd:// before it; or lmtp+unix:///path.",
    )
    forward: str | None = _setting(
        kinds.ADDRESS, None, "The next hop: an address, or maildir:PATH.", example="127.0.0.1:10026"
    )
    per_mailbox: bool = _setting(
        SWITCH, False, "The LMTP listener judges the milter's mail again, for each mailbox."
    )
    local_domain: tuple[str, ...] = _setting(
        kinds.DOMAINS,
        (),
        "For per_mailbox, a domain whose mailboxes are the system's accounts.",
        example=["mx.example.org"],
    )
    allow_from: tuple[str, ...] = _setting(
        kinds.CLIENT_NETWORKS,
        (),
        "A network to serve besides loopback.",
        example=["192.0.2.0/24"],
    )
    outgoing_limit: int = _setting(
        kinds.COUNT_OR_OFF,
        100,
        "How many strangers one account may send spam to in an hour. `off` only warns.",
    )
    mail_server: str | None = _setting(
        kinds.HOST_AND_PORT,
        None,
        "Your mail server, through which spamnb sends its own mail.",
        Use.SENDING,
        example="127.0.0.1:25",
    )
    allow_tell: bool = _setting(kinds.SWITCH, False, "Let spamd clients teach the model.")
    workers: int = _setting(
        kinds.COUNT,
        lambda: min(usable_cores(), 4),
        "Worker processes. Default: the cores, at most 4.",
        example=2,
    )
    max_size: int = _setting(kinds.SIZE, 64 * MIB, "The largest message.", Use.READING)
    max_in_flight: int = _setting(
        kinds.SIZE, 1024 * MIB, "The most mail in memory, over all workers."
    )
    max_sessions: int = _setting(kinds.COUNT, 2000, "The most clients at once, over all workers.")
    max_recipients: int = _setting(kinds.COUNT, 1000, "The most recipients of one message.")
    idle_timeout: int = _setting(kinds.SECONDS, 300, "How long a client may stay silent.")
    data_timeout: int = _setting(
        kinds.SECONDS,
        600,
        "How long a client may take to send a message, and the next hop to take it.",
    )
    forward_timeout: int = _setting(
        kinds.SECONDS, 60, "How long the next hop may take to greet, or to answer a command."
    )
    stop_timeout: int = _setting(
        kinds.SECONDS, 30, "How long SIGTERM waits for messages in flight."
    )
    socket_mode: str = _setting(kinds.MODE, "660", "The permissions of Unix sockets.")
    tls_cert: str | None = _setting(
        kinds.LOCATION, None, "The certificate chain for STARTTLS.", example="/etc/spamnb/cert.pem"
    )
    tls_key: str | None = _setting(
        kinds.LOCATION, None, "The private key of that certificate.", example="/etc/spamnb/key.pem"
    )
    forward_tls: bool = _setting(kinds.SWITCH, False, "Require verified STARTTLS to the next hop.")
    forward_ca: str | None = _setting(
        kinds.LOCATION,
        None,
        "The certificates that vouch for the next hop. Default: the system's.",
        example="/etc/spamnb/ca.pem",
    )
    metrics: str | None = _setting(
        kinds.ADDRESS, None, "Serve /metrics and /health at HOST:PORT.", example="127.0.0.1:9625"
    )

    def __init__(self, **values: Any) -> None:
        for each in fields(self):
            if each.name in values:
                value = values.pop(each.name)
            else:
                value = each.default_factory() if callable(each.default_factory) else each.default
            vars(self)[each.name] = value
        if values:
            raise TypeError(f"no such settings: {', '.join(values)}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and _values_of(self) == _values_of(other)

    def __hash__(self) -> int:
        return hash(_values_of(self))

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
        lists = (kinds.dns_list_of(text, self.spamhaus_key) for text in self.dns_list)
        return tuple({each.name: each for each in lists}.values())

    @property
    def has_list_key(self) -> bool:
        return bool(self.spamhaus_key or re.search(kinds.KEY_IN_ZONE, " ".join(self.dns_list)))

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
_values_of = attrgetter(*DECLARED)
# Those that begin with SPAMNB_ and are no setting.
_OTHER_VARIABLES = ("config", "imap_password", "traceback", "command")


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
        # A file of variables may have been saved on Windows.
        elif text := os.environ.get(variable, "").strip("\r\n"):
            listed = text.split(",") if declared.kind is kinds.FOLDERS else text
            values[name] = _parse(name, listed, variable)
    # Someone who only lowers the spam threshold has not asked for an error about the other one.
    values.setdefault(
        "unsure_score", min(Settings.unsure_score, values.get("spam_score", math.inf))
    )
    values.setdefault("max_in_flight", max(Settings.max_in_flight, values.get("max_size", 0)))
    settings = Settings(**values)
    _check_together(settings)
    return settings


def unknown_variables() -> list[str]:
    """A line for each that looks like ours. It is no error, since others may set such names."""
    known = [name.upper() for name in (*DECLARED, *_OTHER_VARIABLES)]
    lines = []
    for variable in os.environ:
        if variable[:7].upper() == "SPAMNB_" and variable.removeprefix("SPAMNB_") not in known:
            nearest = _nearest(variable[7:].upper(), known)
            hint = f"; did you mean SPAMNB_{nearest}?" if nearest else ""
            lines.append(f"the variable {variable} is unknown, and is ignored{hint}")
    return lines


def _parse(name: str, value: object, where: str) -> object:
    kind, default, *_ = DECLARED[name]
    if default is None and name not in ("model", "workers") and kinds.is_off(value):
        return None
    try:
        if not kind.split:
            return kind.parse(value)
        given = value if isinstance(value, list | tuple) else [value]
        if len(given) == 1 and kinds.is_off(given[0]):
            return ()
        items = (
            part for one in given for part in (kind.split(one) if isinstance(one, str) else [one])
        )
        return tuple(kind.parse(item) for item in items if str(item).strip())
    except ValueError as error:
        if name in ("spamhaus_key", "imap_account"):  # Either may hold a secret.
            raise InputError(f"{where}: {error}") from None
        shown = without_keys(repr(value)) if name == "dns_list" else repr(value)
        raise InputError(f"{where}: {error}, not {shown}") from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the config file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    # An empty file, or /dev/null, is the way to have no config, and needs no parser.
    if not text:
        return {}
    import tomllib

    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        pasted = re.search("[\u00a0\u2018\u2019\u201c\u201d]", text)
        hint = "; it holds no-break spaces or curly quotes, so type those anew" if pasted else ""
        raise InputError(f"{path} is not valid TOML: {error}{hint}") from None
    values = {}
    for name, value in table.items():
        if name not in DECLARED:
            raise InputError(f"{path}: unknown key {name!r}{_suggestion(name)}")
        values[name] = parsed = _parse(name, value, f"{path}: {name}")
        # A daemon and a shell start in different folders, yet must find the same files.
        if (
            DECLARED[name].kind is kinds.LOCATION
            and isinstance(parsed, str)
            and "://" not in parsed
        ):
            values[name] = str(path.absolute().parent / parsed)
        elif name == "forward" and (folder := re.fullmatch("maildir:(.+)", str(parsed))):
            values[name] = f"maildir:{path.absolute().parent / os.path.expanduser(folder[1])}"
    return values


def _suggestion(name: str) -> str:
    nearest = _nearest(name.lower(), DECLARED)
    return f"; did you mean {nearest!r}?" if nearest else ""


def _nearest(name: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, known, n=1)), None)


def _check_together(settings: Settings) -> None:
    if len(settings.dns_lists) > kinds.MOST_LISTS:
        raise InputError(f"dns_list: expected at most {kinds.MOST_LISTS} lists")
    if settings.unsure_score > settings.spam_score:
        raise InputError("unsure_score must not be above spam_score")
    if settings.reject_score is not None and settings.reject_score < settings.spam_score:
        raise InputError("reject_score must not be below spam_score")
