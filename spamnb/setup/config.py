"""Chooses the settings for a host, and writes them into the example config or the site's own."""

import json
import re
import shlex
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from spamnb.errors import InputError
from spamnb.filter import open_verifier
from spamnb.server.addresses import PROTOCOLS, parse_address
from spamnb.settings import DECLARED, MIB, Settings, load_settings
from spamnb.setup import system
from spamnb.setup.changes import Change, File, Record, file_at
from spamnb.setup.dovecot import MailUsers
from spamnb.setup.postfix import DELIVERY, HOOK, Postfix
from spamnb.setup.recipes import USUAL_LMTP_PORT, USUAL_MILTER_PORT, recipe
from spamnb.setup.relays import relays_among
from spamnb.setup.route import Route
from spamnb.setup.system import STATE, OwnWayError, UnsureError, read_text
from spamnb.store.handle import is_url

TRIAL_PREFIX = "X-Spamnb"
_OLD_HISTORY_DAYS = 14
METRICS_PORT = 9625
# For the headers that a message gains between Postfix's check of its size and delivery.
_HEADER_ROOM = 64 << 10
_VALUE = r"""(?:[ \t]*\[(?>"(?:\\.|[^"\\])*"|'[^']*'|#.*|[^\]"'#])*+\])?.*"""


def config_file(
    path: Path,
    flags: Mapping[str, object],
    record: Record | None,
    trial: bool,
    postfix: Postfix,
    accounts: MailUsers,
    junk_days: int,
) -> File:
    """The site's own settings stay. After the first run, flags alone can change one."""
    present = file_at(path)
    if present:
        load_settings({}, path)
    chosen = _delimiter(postfix) | _mail_server(postfix)
    chosen |= {} if present and record else _choose(postfix, accounts)
    chosen |= {} if trial else {"pull_back": True}
    theirs = values_in(present) if present else {}
    values = {name: value for name, value in chosen.items() if name not in theirs}
    is_unset = not (present and record) and "history_days" not in theirs
    if is_unset or (record and _has_old_history_days(theirs, record.changes.get(path))):
        values["history_days"] = junk_days
    if trial != bool(present and record and record.trial):
        values["header_prefix"] = TRIAL_PREFIX if trial else None
    values |= {name: value for name, value in flags.items() if value not in (None, ())}
    if present and not values:
        return present
    text = _with_values(present.text.lstrip("\ufeff") if present else _example_for_milter(), values)
    # A Redis URL may hold a password.
    secret = is_url(str(values.get("model", ""))) or load_settings(flags, None).has_list_key
    return File(text, 0o640 if secret else present.mode | 0o040 if present else 0o644)


def _has_old_history_days(now: Mapping[str, object], written: Change | None) -> bool:
    """Whether 0.2.0's setup chose the value, and nobody has changed it since."""
    if not (written and written.after):
        return False
    before, after = values_in(written.before or File("")), values_in(written.after)
    # Every later setup writes the delimiter, so a 14 that is chosen after that stays.
    is_old = "history_days" not in before and "recipient_delimiter" not in after
    return is_old and now.get("history_days") == after.get("history_days") == _OLD_HISTORY_DAYS


def with_route(
    file: File,
    settings: Settings,
    route: Route,
    postfix: Postfix,
    accounts: MailUsers,
    old_port: int,
) -> tuple[File, Route]:
    """The config for that route or, if its own settings stand against that, for the milter.

    Mail may still be bound for `old_port`, and an LMTP listener there would bounce it.
    """
    theirs = values_in(file)
    is_ours = settings.forward == route.forward
    addresses = {text: parse_address(text, "listen", PROTOCOLS) for text in settings.listen}
    others = [text for text, each in addresses.items() if not is_ours or each.protocol != "lmtp"]
    if route.deliveries:
        obstacle = ""
        if theirs.get("per_mailbox") is False:
            obstacle = "you have set per_mailbox = false"
        elif settings.forward and not is_ours:
            obstacle = "you have set `forward` for another use"
        elif _size_needed(postfix) > settings.max_size:
            obstacle = "mail above max_size would bounce. Raise that, and run setup again"
        route = Route(obstacle=obstacle) if obstacle else route
    values: dict[str, object] = {}
    if route.deliveries:
        values = {"forward": route.forward, "per_mailbox": True}
        if len(others) == len(addresses):
            values["listen"] = [*others, f"lmtp://127.0.0.1:{_lmtp_port(postfix, old_port)}"]
        is_local = route.deliveries != ("virtual_transport",)
        has_bare_names = any("@" not in user for user in accounts.users)
        if is_local and has_bare_names and "local_domain" not in theirs:
            values["local_domain"] = _domains_among(postfix.local_domains()) or None
    elif is_ours:
        values = {"listen": others, "forward": None}
        values |= {"per_mailbox": None} if settings.per_mailbox else {}
    values = {name: value for name, value in values.items() if value != theirs.get(name)}
    return with_values(file, values), route


def with_values(file: File, values: Mapping[str, object]) -> File:
    return file._replace(text=_with_values(file.text, values))


def values_in(file: File) -> dict[str, object]:
    return tomllib.loads(file.text.lstrip("\ufeff"))


def _lmtp_port(postfix: Postfix, old_port: int) -> int:
    if ours := postfix.value(DELIVERY).rpartition(":")[2]:
        return int(ours)
    # Amavis has its way back on the usual port, which looks free while Postfix is stopped.
    in_use = " ".join(
        [str(old_port), *postfix.filters(), *(each.name for each in postfix.services)]
    )
    ports = (port for port in count(USUAL_LMTP_PORT, 10) if str(port) not in in_use)
    return next(filter(system.is_free, ports))


def _delimiter(postfix: Postfix) -> dict[str, object]:
    name = "recipient_delimiter"
    with suppress(ValueError):
        return {name: DECLARED[name].kind.parse(postfix.value(name))}
    return {}


def _mail_server(postfix: Postfix) -> dict[str, object]:
    """Postfix's port 25, if it listens on loopback."""
    interfaces = set(re.split(r"[\s,]+", postfix.value("inet_interfaces")))
    is_on_loopback = interfaces & {"all", "loopback-only", "localhost", "127.0.0.1"}
    host = "[::1]" if postfix.value("inet_protocols") == "ipv6" else "127.0.0.1"
    return {"mail_server": f"{host}:25"} if is_on_loopback else {}


def milter_port(postfix: Postfix) -> int:
    in_use = " ".join(postfix.milters(each) for each in postfix.services)
    ports = (port for port in count(USUAL_MILTER_PORT, 10) if f":{port}" not in in_use)
    return next(filter(system.is_free, ports))


def _choose(postfix: Postfix, accounts: MailUsers) -> dict[str, object]:
    ours = re.search(r":(\d+)", " ".join(postfix.value(HOOK, each) for each in postfix.incoming))
    port = ours[1] if ours else milter_port(postfix)
    chosen: dict[str, object] = {
        "model": tomllib.loads(recipe("spamnb.toml"))["model"],
        "listen": f"milter://127.0.0.1:{port}",
    }
    if domains := _own_domains(postfix, accounts.users):
        chosen["domain"] = domains
    if relays := relays_among(postfix.networks()):
        chosen["trusted_relay"] = relays
    if ours or system.is_free(METRICS_PORT):
        chosen["metrics"] = f"127.0.0.1:{METRICS_PORT}"
    return chosen | _authentication(postfix) | _size_for(postfix)


def settings_as_written(file: File, path: Path) -> Settings:
    with tempfile.TemporaryDirectory() as scratch:
        system.write_text(copy := Path(scratch, path.name), file.text)
        try:
            return load_settings({}, copy)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None


def settings_in(file: File, path: Path) -> Settings:
    """They must suit the services."""
    settings = settings_as_written(file, path)
    model = settings.model_location
    if not is_url(model) and Path(model).parent != STATE:
        usual = STATE / "model.db"
        copy_it = shlex.join(["spamnb", "copy", model, str(usual)])
        step = f'{copy_it} && editor {path}  # model = "{usual}"'
        raise OwnWayError(f"the model must be in {STATE} or in Redis", step)
    return settings


def port_of(protocol: str, settings: Settings, path: Path) -> int:
    for text in settings.listen:
        address = parse_address(text, "listen", PROTOCOLS)
        if (address.protocol, address.host) == (protocol, "127.0.0.1"):
            return address.port
    raise UnsureError(f"`listen` in {path} has no {protocol}://127.0.0.1:PORT", "Postfix")


def _example_for_milter() -> str:
    """The example config without the addresses and comments of the other routes."""
    text = recipe("spamnb.toml")
    lines = '#listen = ""\n#forward = ""\n#per_mailbox = true\n\n'
    return re.sub(r"(?s)(?<=## The mail path\n\n).*?(?=## )", lines, text, count=1)


def _with_values(text: str, values: Mapping[str, object]) -> str:
    """Set each in its own line, or its commented-out one, or a new one. None comments it out."""
    for name, value in values.items():
        line = re.search(rf"(?m)^[ \t]*{name} *={_VALUE}", text)
        if value is None:
            if line:
                text = text[: line.start()] + re.sub(r"(?m)^", "#", line[0]) + text[line.end() :]
            continue
        setting = f"{name} = {json.dumps(value, ensure_ascii=False)}"
        if line := line or re.search(rf"(?m)^#{name} =.*", text):
            text = text[: line.start()] + setting + text[line.end() :]
        else:
            text = f"{text.rstrip()}\n\n{setting}\n"
    return text


def _own_domains(postfix: Postfix, users: Iterable[str]) -> list[str]:
    """The one that best completes a bare account name comes first."""
    of_users = Counter(user.partition("@")[2] for user in users).most_common()
    origin = postfix.value("myorigin")
    origin = (read_text(Path(origin)) or "").strip() if origin.startswith("/") else origin
    served = list(postfix.domains())
    usual = [name for name in (postfix.value("mydomain"), origin) if name in served]
    names = (*(name for name, _ in of_users), *usual, *served)
    return _domains_among(name for name in names if not name.startswith("localhost"))


def _domains_among(names: Iterable[str]) -> list[str]:
    domains = []
    for name in names:
        with suppress(ValueError):
            if "." in name and not name.startswith("@"):
                domains.append(str(DECLARED["domain"].kind.parse(name)))
    return list(dict.fromkeys(domains))


def _authentication(postfix: Postfix) -> dict[str, object]:
    """Trust the site's own checks if they include DMARC, or else make our own if we can."""
    dmarc, dkim = _authserv_id(postfix, "opendmarc"), _authserv_id(postfix, "opendkim")
    # The extra may be missing, or the host may name no DNS server.
    with suppress(InputError):
        if not dmarc and open_verifier(Settings(verify=True)):
            return {"verify": True}
    trusted = sorted({name for name in (dmarc, dkim) if name})
    return {"trust_results": trusted} if trusted else {}


def _authserv_id(postfix: Postfix, milter: str) -> str | None:
    """The name in that milter's Authentication-Results, if it checks all incoming mail."""
    files = (Path(f"/etc/{milter}.conf"), Path(f"/etc/{milter}/{milter}.conf"))
    text = "\n".join(read_text(file) or "" for file in files)
    settings = {name.lower(): value for name, value in re.findall(r"(?m)^ *(\w+)[ \t]+(\S+)", text)}
    port = re.match(r"inet6?:(\d+)", settings.get("socket", ""))
    called = re.compile(rf"{milter}|:{port[1]}\b" if port else milter)
    if "v" not in settings.get("mode", "v") or not all(
        called.search(postfix.milters(service)) for service in postfix.incoming
    ):
        return None
    name = settings.get("authservid", "HOSTNAME")
    return postfix.value("myhostname") if name == "HOSTNAME" else name


def _size_for(postfix: Postfix) -> dict[str, object]:
    """A max_size by which spamnb refuses nothing that Postfix accepts."""
    needed = _size_needed(postfix) // MIB + 1
    return {"max_size": f"{needed}MiB"} if needed * MIB > Settings.max_size else {}


def _size_needed(postfix: Postfix) -> int:
    limits = [postfix.value("message_size_limit", each) for each in postfix.services]
    used = [int(limit) for limit in limits if limit.isdigit()]
    return (Settings.max_in_flight if 0 in used else max(used, default=0)) + _HEADER_ROOM
