"""Reads Postfix's configuration, and works out main.cf and master.cf with spamnb in or out.

Postfix's own `postconf` does the reading and the editing, the latter on copies.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from spamnb.setup.changes import edited, put
from spamnb.setup.recipes import USUAL_MILTER_PORT, recipe, value_in
from spamnb.setup.system import UnsureError, processes, read_text, run, succeeds, write_text
from spamnb.setup.units import soon

HOOK = "spamnb_milter"
DELIVERY, TRANSPORT = "spamnb_delivery", "spamnb-lmtp"
DELIVERIES = ("virtual_transport", "mailbox_transport", "local_transport", "fallback_transport")
_TRANSPORT_LIMITS = ("destination_recipient_limit", "destination_concurrency_limit")
# The site's own value stays in the line, and holds again once ours is empty.
_DETOUR = f"${{{DELIVERY}?{{${DELIVERY}}}:{{%s}}}}"
_IN_DETOUR = re.compile(re.escape(_DETOUR).replace("%s", "(.*)"))
_INCOMING_PORTS = ("smtp", "25")
_SUBMISSION_PORTS = ("submission", "submissions", "smtps", "587", "465")
_HOOK_IN_LIST = re.compile(rf"[\s,]*\${HOOK}\b")
_DELIVERY_SECONDS = 60


class Service(NamedTuple):
    name: str
    """As `postconf -P` spells it: smtp/inet."""
    command: str

    def serves(self, ports: Iterable[str]) -> bool:
        place, _, kind = self.name.rpartition("/")
        return kind == "inet" and place.rpartition(":")[2] in ports

    @property
    def is_smtpd(self) -> bool:
        return self.command.split()[0] == "smtpd"


class Postfix:
    """The configuration as it stood when this was made. Raises StepError if it is unreadable."""

    def __init__(self, texts: Mapping[Path, str] | None = None) -> None:
        """With `texts`, as it would be with those in place of its two files."""
        self.folder = Path(run("postconf", "-h", "config_directory").strip())
        self.main, self.master = self.folder / "main.cf", self.folder / "master.cf"
        files = (self.main, self.master)
        self.texts = dict(texts or {path: read_text(path) or "" for path in files})
        self._is_live = texts is None
        self.written = _pairs(self._ask(), self._ask("-P"))
        self._expanded = _pairs(self._ask("-x"), self._ask("-xP"))
        entries = (line.split(None, 7) for line in self._ask("-M").splitlines())
        self.services = [Service(f"{entry[0]}/{entry[1]}", entry[7]) for entry in entries]
        servers = [service for service in self.services if service.is_smtpd]
        # Behind postscreen, the server of port 25 is of the type "pass".
        self.incoming = [
            each for each in servers if each.serves(_INCOMING_PORTS) or each.name.endswith("/pass")
        ]
        self.submission = [each for each in servers if each.serves(_SUBMISSION_PORTS)]

    def _ask(self, *words: str) -> str:
        if self._is_live:
            return run("postconf", *words)
        with tempfile.TemporaryDirectory() as scratch:
            for path, text in self.texts.items():
                write_text(copy := Path(scratch, path.name), text)
                # postconf waits for a new file to settle.
                os.utime(copy, (0, 0))
            return run("postconf", "-c", scratch, *words).replace(scratch, str(self.folder))

    def value(self, name: str, service: Service | None = None) -> str:
        """A parameter as a service sees it, with its $names expanded."""
        own = service and self._expanded.get(f"{service.name}/{name}")
        return self._expanded.get(name, "") if own is None else own

    def milters(self, service: Service) -> str:
        if "no_milters" in self.value("receive_override_options", service):
            return ""
        # `postconf -x` expands main.cf's list without the service's own value of our name.
        written = self.written.get(f"{service.name}/smtpd_milters", self.written["smtpd_milters"])
        ours = self.value(HOOK, service) if _HOOK_IN_LIST.search(written) else ""
        return f"{self.value('smtpd_milters', service)} {ours}".strip()

    def command_of(self, transport: str) -> str:
        """What runs for a value such as `amavis:[127.0.0.1]:10024`."""
        name = f"{transport.partition(':')[0]}/unix"
        return "".join(service.command for service in self.services if service.name == name)

    def filters(self) -> list[str]:
        """All that sees incoming mail besides spamnb's own milter, as Postfix names it."""
        found = [self.value("mailbox_command")]
        for service in self.incoming:
            content_filter = self.value("content_filter", service)
            found += [self.value("smtpd_milters", service), content_filter]
            found.append(self.command_of(content_filter))
        return [each for each in found if each]

    def delivers_to_dovecot(self) -> bool:
        names = ("virtual_transport", "mailbox_transport", "local_transport", "mailbox_command")
        ways = (f"{value} {self.command_of(value)}" for value in map(self.value, names))
        return any(re.search(r"lmtp|dovecot", way) for way in ways)

    def own_delivery(self, name: str) -> str:
        """One of DELIVERIES, as it would be without spamnb."""
        if not _IN_DETOUR.fullmatch(self.written.get(name, "")):
            return self.value(name)
        return self._ask("-o", f"{DELIVERY}=", "-xh", name).strip()

    def local_domains(self) -> Iterator[str]:
        """Those of the system's own accounts."""
        return self._listed("mydestination")

    def domains(self) -> Iterator[str]:
        """The domains that end here, as far as their tables can be listed."""
        for name in ("virtual_mailbox_domains", "virtual_alias_domains", "mydestination"):
            yield from self._listed(name)

    def networks(self) -> Iterator[str]:
        """What the site wrote into `mynetworks`. The default may take in a provider's subnet."""
        if run("postconf", "-nh", "mynetworks").strip():
            yield from self._listed("mynetworks")

    def _listed(self, name: str) -> Iterator[str]:
        for item in re.findall(r"[^\s,{]*\{[^}]*\}|[^\s,]+", self.value(name)):
            if item.startswith(("/", "cidr:/")):
                text = read_text(Path(item.removeprefix("cidr:"))) or ""
                # What a table has between `if` and `endif` holds only in part.
                text = re.sub(r"(?ms)^if\s.*^endif\b", "", text)
                yield from re.findall(r"(?m)^[^#\s]+", text)
            elif re.match(r"(proxy:)?(hash|btree|lmdb|cdb|texthash|inline):", item):
                listing = run("postmap", "-s", item.removeprefix("proxy:"), check=False)
                yield from re.findall(r"(?m)^\S+", listing)
            else:
                yield item

    def check_fit(self) -> None:
        """Raise UnsureError unless a milter would see all incoming mail."""
        if not self.incoming:
            raise UnsureError(f"{self.master} has no smtpd on port 25", "Postfix")
        for service in self.incoming:
            if self.value("smtpd_proxy_filter", service):
                raise UnsureError("smtpd_proxy_filter hides the mail from milters", "Postfix")
            if "no_milters" in self.value("receive_override_options", service):
                raise UnsureError("receive_override_options turns milters off", "Postfix")

    def with_spamnb(
        self, port: int, trial: bool, deliveries: Sequence[str], lmtp_port: int | None
    ) -> dict[Path, str]:
        """With the milter at `port`, and with `deliveries` led through `lmtp_port`."""
        ports = {f":{USUAL_MILTER_PORT}": f":{port}"}
        incoming = value_in(recipe("postfix/milter.master.cf", ports), HOOK)
        outgoing = value_in(recipe("postfix/outgoing.master.cf", ports), HOOK)
        # Not the site's action: "reject" would bounce mail, and "accept" lets a sender who
        # stalls past the filter. A trial, though, must hold nothing up.
        action = "accept" if trial else run("postconf", "-dh", "milter_default_action").strip()
        hooks = dict.fromkeys(self.incoming, f"{{{incoming},default_action={action}}}")
        hooks |= dict.fromkeys(self.submission, outgoing)
        shared = recipe("postfix/milter.main.cf")
        wanted: dict[str, str | None] = {HOOK: value_in(shared, HOOK)}
        wanted |= {f"{service.name}/{HOOK}": hook for service, hook in hooks.items()}
        for name in ("smtpd_milters", *(f"{service.name}/smtpd_milters" for service in hooks)):
            theirs = self.written.get(name)
            if theirs is not None and not _HOOK_IN_LIST.search(theirs):
                ours = value_in(shared, "smtpd_milters")
                wanted[name] = f"{theirs.rstrip(', ')},{ours}" if theirs else ours
        wanted |= self._without_detours()
        if not deliveries:
            return self.edited(wanted, "")
        wanted[DELIVERY] = f"{TRANSPORT}:inet:[127.0.0.1]:{lmtp_port}"
        wanted |= {name: _DETOUR % (wanted.get(name) or self.written[name]) for name in deliveries}
        transport = self.own_delivery(deliveries[0]).partition(":")[0]
        for limit in _TRANSPORT_LIMITS:
            if (value := self.value(f"{transport}_{limit}")) != self.value(f"default_{limit}"):
                wanted[f"{TRANSPORT}_{limit}"] = value
        return self.edited(wanted, _transport_like(self.command_of(transport)))

    def _without_detours(self) -> dict[str, str | None]:
        wanted: dict[str, str | None] = {DELIVERY: None}
        wanted |= {f"{TRANSPORT}_{limit}": None for limit in _TRANSPORT_LIMITS}
        for name in DELIVERIES:
            if theirs := _IN_DETOUR.fullmatch(self.written.get(name, "")):
                wanted[name] = theirs[1]
        return wanted

    def without_spamnb(self) -> dict[Path, str]:
        wanted = self._without_detours()
        for name, value in self.written.items():
            if name.rpartition("/")[2] == HOOK:
                wanted[name] = None
            elif _HOOK_IN_LIST.search(value):
                rest = _HOOK_IN_LIST.sub("", value).lstrip(", ")
                # In master.cf an empty list still hides that of main.cf.
                wanted[name] = rest if rest or "/" in name else None
        return self.edited(wanted, "")

    def edited(
        self, wanted: Mapping[str, str | None], transport: str | None = None
    ) -> dict[Path, str]:
        """Both files with these parameters set or, for None, removed, and with our `transport`."""
        with tempfile.TemporaryDirectory() as scratch:
            copies = {path: Path(scratch, path.name) for path in (self.main, self.master)}
            for path, copy in copies.items():
                text = self.texts[path]
                if path == self.master and transport is not None:
                    text = _with_transport(text, transport)
                write_text(copy, text)
            for name, value in wanted.items():
                if value == self.written.get(name):
                    continue
                if "/" not in name or not _edit_entry(copies[self.master], name, value):
                    flags = ("-P" if "/" in name else "-") + ("X" if value is None else "e")
                    edit = name if value is None else f"{name}={value}"
                    run("postconf", "-c", scratch, flags, edit)
            return {path: read_text(copy) or "" for path, copy in copies.items()}


def _transport_like(command: str) -> str:
    """Our entry for master.cf, with the options and flags of the site's own LMTP client."""
    entry, *ours = re.findall(r"(?m)^[^#\n].*", recipe("postfix/mailbox.master.cf"))
    # Of two options the last counts, and flags must follow them all.
    theirs, flag, flags = command.removeprefix("lmtp").partition(" flags=")
    lines = (entry, theirs and f" {theirs}", *ours, flag and f" {flag}{flags}")
    return "".join(f"{line}\n" for line in lines if line)


def _with_transport(master: str, entry: str) -> str:
    if found := re.search(entry_pattern(TRANSPORT, "unix") + r"\n?", master):
        return master[: found.start()] + entry + master[found.end() :]
    return master + entry if master.endswith("\n") or not entry else f"{master}\n{entry}"


def entry_pattern(place: str, kind: str) -> str:
    """The pattern of one in master.cf. Comments and blank lines do not end it."""
    return rf"(?m)^{re.escape(place)}\s+{kind}\s.*(?:(?:\n[ \t\r]*(?:#.*)?)*\n[ \t]+[^#\s].*)*"


def _edit_entry(master: Path, name: str, value: str | None) -> bool:
    """Set or remove an option that has a line to itself, or none yet. False for any other.

    `postconf -P` can do all, but it lays the entry out anew and moves it away from its comments.
    """
    place, kind, option = name.rsplit("/", 2)
    text = read_text(master) or ""
    # The last of two entries counts.
    *_, found = re.finditer(entry_pattern(place, kind), text)
    line = "" if value is None else f"\n  -o {option}={value}"
    lines, replaced = re.subn(rf"(?m)\n[ \t]+-o {option}=\S*$", lambda _: line, found[0])
    if " " in (value or "") or (not replaced and re.search(rf"\b{option} *=", lines)):
        return False
    write_text(
        master, text[: found.start()] + lines + ("" if replaced else line) + text[found.end() :]
    )
    return True


def _pairs(*listings: str) -> dict[str, str]:
    lines = (line.partition(" =") for listing in listings for line in listing.splitlines())
    return {name: value.strip() for name, _, value in lines}


def is_running() -> bool:
    return succeeds("postfix", "status")


def check() -> None:
    run("postfix", "check")


def reload() -> None:
    if is_running():
        _finish_deliveries()
        run("postfix", "reload")


def _finish_deliveries() -> None:
    """If our transport has left master.cf, keep it through one more reload, until it is done.

    Postfix kills the processes of an entry that has gone. What Dovecot was just storing for one
    of them would be delivered a second time.
    """
    folders = run("postconf", "-xh", "config_directory", "queue_directory").splitlines()
    master, queue = Path(folders[0], "master.cf"), Path(folders[1])
    text = read_text(master) or ""
    was_there = (queue / "private" / TRANSPORT).exists()
    if not was_there or re.search(entry_pattern(TRANSPORT, "unix"), text):
        return
    parent = int((queue / "pid/master.pid").read_text())

    def running(word: str) -> set[int]:
        return {each.pid for each in processes() if each.parent == parent and word in each.words}

    # The queue manager ends once the reload is in force, and the next one takes the new route.
    managers, entry = running("qmgr"), _transport_like("lmtp")
    try:
        put(master, edited({master: entry + text})[master])
        run("postfix", "reload")
        soon(lambda: not (managers & running("qmgr") or running(TRANSPORT)), _DELIVERY_SECONDS)
    finally:
        put(master, edited({master: (read_text(master) or "").removeprefix(entry)})[master])


def flush() -> None:
    """Mail that met a change of route halfway would wait five minutes or more."""
    if is_running():
        run("postqueue", "-f", check=False)
