"""Finds the lines that a recipe has put into Postfix's files, to take them out or put them back.

It changes nothing. Raises OwnWayError for a call of spamnb that no recipe makes.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from spamnb.server.addresses import Address
from spamnb.setup.postfix import (
    DELIVERIES,
    DELIVERY,
    HOOK,
    TRANSPORT,
    Postfix,
    Service,
    entry_pattern,
)
from spamnb.setup.recipes import FILES, USUAL_LMTP_PORT, recipe
from spamnb.setup.system import OwnWayError

RECIPIENT_LIMIT = "spamnb_destination_recipient_limit"
_USUAL_WAY_BACK = 10026
_LOOPBACK = r"\[?(?:127\.0\.0\.1|localhost)\]?"
_FILTERS = ("content_filter", "smtpd_proxy_filter", "smtpd_milters", "non_smtpd_milters")
# The first comment of a recipe, whose words differ between releases.
_HEADING = re.compile(
    r"(?m)^# (Postfix (queues the mail|asks spamnb|shows each message|delivers to Dovecot through)"
    r"|For /etc/postfix/main\.cf, |Set here and not |On this port the list replaces main\.cf"
    r"|While spamnb is down, senders).*\n(#( .*)?\n)*"
)


class Wiring:
    """`listeners` and `forward` are those of the config that was made by hand."""

    def __init__(self, site: Postfix, listeners: Sequence[Address], forward: Address | None):
        self._site, self._listeners = site, listeners
        self.values: dict[str, str | None] = {}
        """The parameters that differ without the recipes. None is for one that goes."""
        self.entries: list[Service] = []
        """Those of master.cf that go."""
        for service in (*site.incoming, *site.submission):
            self._find_milter(service)
        if HOOK in site.written and not site.written[HOOK]:
            self.values[HOOK] = None
            self._drop("smtpd_milters", rf"\${HOOK}")
        for address in listeners:
            if address.protocol in ("smtp", "lmtp") and address.port and forward:
                self._find_relay(address, forward)

    def _drop(self, name: str, item: str) -> bool:
        """Take an item out of a parameter's list, if it is there."""
        rest = _without(self.values.get(name, self._site.written.get(name)) or "", item)
        if rest is None:
            return False
        # In master.cf an empty value still hides that of main.cf.
        general = self._site.written.get(name.rpartition("/")[2], "") if "/" in name else ""
        hides = _without(general, rf"\${HOOK}") != "" and general
        self.values[name] = rest if rest or hides else None
        return True

    def _find_milter(self, service: Service) -> None:
        milters, action = f"{service.name}/smtpd_milters", f"{service.name}/milter_default_action"
        for port in (each.port for each in self._listeners if each.protocol == "milter"):
            ours = rf"inet:{_LOOPBACK}:{port}|\{{inet:{_LOOPBACK}:{port},default_action=\w+\}}"
            if self._drop(f"{service.name}/{HOOK}", ours):
                self._drop(milters, rf"\${HOOK}")
            elif self._drop(milters, ours) and self.values[milters] is None:
                self.values |= (
                    {action: None} if self._site.written.get(action) == "tempfail" else {}
                )

    def _find_relay(self, relay: Address, forward: Address) -> None:
        ports = {f":{USUAL_LMTP_PORT}": f":{relay.port}", f":{_USUAL_WAY_BACK}": f":{forward.port}"}
        for route in ("after-queue", "before-queue", "lmtp"):
            text = recipe(f"postfix/{route}.master.cf", ports)
            (_, ((hook, value), *options)), *entries = _entries_in(text)
            for service in self._site.incoming:
                if self._drop(f"{service.name}/{hook}", re.escape(value)):
                    for name, item in options:
                        self._drop(f"{service.name}/{name}", item)
                    self._find_entries(entries)
                    self._drop(RECIPIENT_LIMIT, "1")
        way = f"{TRANSPORT}:inet:[127.0.0.1]:{relay.port}"
        for name in (each for each in DELIVERIES if self._site.written.get(each) == way):
            self.values[name] = self._way_to_dovecot(name)
            self._find_entries(_entries_in(recipe("postfix/mailbox.master.cf")))

    def _find_entries(self, entries: Sequence[tuple[str, list[tuple[str, str]]]]) -> None:
        """Earlier releases had fewer options, and no others."""
        for name, options in entries:
            theirs = (key for key in self._site.written if key.rpartition("/")[0] == name)
            own = [
                key
                for key in theirs
                if (key.split("/")[-1], self._site.written[key]) not in options
            ]
            if own:
                cause = f"{self._site.master} has {', '.join(own)} of your own, which would be lost"
                raise OwnWayError(cause, shlex.join(["postconf", "-PX", *own]))
            found = (each for each in self._site.services if each.name == name)
            self.entries += [each for each in found if each not in self.entries]

    def _way_to_dovecot(self, name: str) -> str:
        """The recipe has overwritten the site's own transport."""
        socket = "private/dovecot-lmtp"
        if Path(self._site.value("queue_directory"), socket).is_socket():
            return f"lmtp:unix:{socket}"
        step = f"editor {self._site.main}  # set {name} to Dovecot's LMTP server, as it was before"
        raise OwnWayError(f"setup cannot tell what {name} was before spamnb", step)

    def taken_out(self) -> Postfix:
        if not (self.values or self.entries):
            return self._site
        texts = self._site.edited(self.values)
        for service in self.entries:
            texts[self._site.master] = re.sub(_pattern(service), "", texts[self._site.master])
        return Postfix({path: _without_comments(text) for path, text in texts.items()})

    def put_back(self, texts: Mapping[Path, str], for_the_queue: bool = False) -> dict[Path, str]:
        """Into files that have changed since. With `for_the_queue`, what waiting mail needs."""
        now, values = Postfix(texts), {}
        for name, without in self.values.items():
            theirs, present = self._site.written[name], now.written.get(name, "")
            if name.endswith("smtpd_milters") and present not in ("", without or ""):
                # The site's newer milters stay.
                ours = (item for item in _items(theirs) if item not in _items(without or ""))
                theirs = ",".join([present, *ours])
            is_there = "/" not in name or any(name.startswith(f"{it.name}/") for it in now.services)
            if name == RECIPIENT_LIMIT if for_the_queue else is_there:
                values[name] = theirs
        restored = now.edited(values)
        for service in self.entries:
            if service.name not in (each.name for each in now.services):
                entry = re.findall(_pattern(service), self._site.texts[now.master])[-1]
                restored[now.master] = f"{restored[now.master].rstrip()}\n{entry.rstrip()}\n"
        return restored


def place_of(address: Address) -> str:
    """The pattern of a listener in Postfix's settings."""
    if address.path:
        return re.escape(os.path.basename(address.path))
    hosts = r"[\w.:-]*" if address.host in ("0.0.0.0", "::") else re.escape(address.host)
    return rf"(?:{_LOOPBACK}|\[?(?:::1|{hosts})\]?):{address.port}\b"


def refuse_calls(site: Postfix, listeners: Sequence[Address], gone: Sequence[Service]) -> None:
    """Beside setup's route, what is left would filter mail twice, or lead it nowhere."""
    places = [place_of(each) for each in listeners if each.protocol != "spamd"]
    places += [rf"^{re.escape(each.name.split('/')[0])}:" for each in gone if not each.is_smtpd]
    for name, value in site.written.items():
        option = name.rpartition("/")[2]
        command = site.command_of(value) if option == "content_filter" else ""
        is_filter = option in (*_FILTERS, "mailbox_command")
        called = [*places, *[r"(?<!\$)\bspamnb"] * is_filter]
        ours = [item for item in _items(value) if any(re.search(each, item) for each in called)]
        if option in (HOOK, DELIVERY) or not (ours or "spamnb" in command):
            continue
        step = f"editor {site.master if '/' in name else site.main}  # take spamnb out of {name}"
        if option in _FILTERS:
            rest = ",".join(item for item in _items(value) if ours and item not in ours)
            step = shlex.join(["postconf", "-P" if "/" in name else "-e", f"{name}={rest}"])
        raise OwnWayError(f"{name} calls spamnb in a way made by hand, and by no recipe", step)


def _items(value: str) -> list[str]:
    return re.findall(r"[^\s,{]*\{[^}]*\}|[^\s,]+", value)


def _without(value: str, item: str) -> str | None:
    """None if the list has no such item."""
    rest = [each for each in _items(value) if not re.fullmatch(item, each)]
    return None if rest == _items(value) else ",".join(rest)


def _pattern(service: Service) -> str:
    return entry_pattern(*service.name.rsplit("/", 1)) + r"\n?"


def _entries_in(text: str) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each entry of a recipe for master.cf, with its options."""
    entries = re.findall(r"(?m)^([^#\s]+) +(\w+).*((?:\n[# ].*)*)", text)
    return [
        (f"{place}/{kind}", re.findall(r"(?m)^ +-o (\w+)=(.*)", lines))
        for place, kind, lines in entries
    ]


def _without_comments(text: str) -> str:
    """Those of the recipes would describe a route that is gone."""
    recipes = (file.read_text(encoding="utf-8") for file in (FILES / "postfix").iterdir())
    ours = {line for each in recipes for line in re.findall(r"(?m)^# \w.*\n", each)}
    lines = _HEADING.sub("", text).splitlines(keepends=True)
    return re.sub(r"\n+\Z", "\n", "".join(line for line in lines if line not in ours))
