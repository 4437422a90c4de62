"""Finds the aliases that end in no mailbox here, by following Postfix's tables. It changes nothing.

It reads only tables on this host's disk, and asks no database.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from spamnb.setup.postfix import Postfix
from spamnb.setup.probes import Finding, named, ok
from spamnb.setup.system import StepError, read_text, run

CHECK = "aliases"
_LISTABLE = re.compile(r"(hash|btree|lmdb|cdb|texthash|inline):")
# Postfix's default for alias_maps names it on every host, with or without NIS.
_UNUSED = "nis:mail.aliases"


class Aliases:
    """As virtual(5) and aliases(5) describe them."""

    def __init__(self, postfix: Postfix, domains: Iterable[str]) -> None:
        self.unlisted: list[str] = []
        self._virtual = self._read("postmap", postfix.value("virtual_alias_maps"))
        self._local = self._read("postalias", postfix.value("alias_maps"))
        origin = postfix.value("myorigin")
        origin = (read_text(Path(origin)) or "") if origin.startswith("/") else origin
        self._origin = origin.strip().lower()
        self._destinations = set(postfix.value("mydestination").lower().replace(",", " ").split())
        self._own = {name.lower() for name in (*domains, *postfix.domains(), self._origin)}
        self._delimiters = postfix.value("recipient_delimiter")

    def _read(self, program: str, tables: str) -> dict[str, str]:
        entries: dict[str, str] = {}
        for table in re.findall(r"[^\s,{]*\{(?:[^{}]|\{[^{}]*\})*\}|[^\s,]+", tables):
            table = table.removeprefix("proxy:")
            try:
                listing = run(program, "-s", table) if _LISTABLE.match(table) else None
            except StepError:
                listing = None
            if listing is None and table != _UNUSED:
                self.unlisted.append(table)
            # The first table that has a key answers for it.
            pairs = re.findall(r"(?m)^(\S+?):?\t(.*)", listing or "")
            entries = {key.lower(): value for key, value in pairs} | entries
        return entries

    def only_outside(self) -> list[str]:
        # A line such as `example.org anything` declares a domain.
        virtual = (key for key, to in self._virtual.items() if "@" in key + to or "." not in key)
        starts = {name: (name, False) for name in virtual}
        # `@` is the mark of a complete table.
        starts |= {name: (name, True) for name in self._local if name != "@"}
        return sorted(name for name, start in starts.items() if self._leaves(*start))

    def _leaves(self, start: str, is_local: bool) -> bool:
        """Whether some copy goes to another host, and none stays."""
        waiting, seen, leaves = [(start, is_local)], set(), False
        while waiting:
            if (step := waiting.pop()) in seen:
                continue
            seen.add(step)
            address, is_local = step
            user, at, domain = address.rpartition("@")
            user, domain = (user, domain) if at else (address, self._origin)
            if is_local:
                targets = self._local_targets(user)
                if not targets or any(each[0] in "|/\\" or each == user for each in targets):
                    return False
                waiting += [(each, False) for each in targets]
            elif targets := self._virtual_targets(user, domain):
                if address in targets:
                    return False
                waiting += [(each, False) for each in targets]
            elif domain in self._destinations:
                waiting.append((address, True))
            elif domain in self._own:
                return False
            else:
                leaves = True
        return leaves

    def _spellings(self, user: str) -> list[str]:
        ends = (at for at, letter in enumerate(user) if at and letter in self._delimiters)
        return [user, user[: next(ends, None)]]

    def _virtual_targets(self, user: str, domain: str) -> list[str]:
        keys = [f"{each}@{domain}" for each in self._spellings(user)]
        if domain == self._origin or domain in self._destinations:
            keys += self._spellings(user)
        found = next(filter(None, map(self._virtual.get, (*keys, f"@{domain}"))), "")
        return [user + each if each[0] == "@" else each for each in _split(found)]

    def _local_targets(self, user: str) -> list[str]:
        targets = []
        for each in _split(next(filter(None, map(self._local.get, self._spellings(user))), "")):
            targets += _included(each) if each.startswith(":include:") else [each]
        return targets


def _split(text: str) -> list[str]:
    items = re.findall(r'"[^"]+"(?!@)|:include:\s*[^\s,]+|[^\s,]+', text)
    return [item if item[0] == ":" else item.strip('"<>').lower() or item for item in items]


def _included(target: str) -> list[str]:
    path = target.removeprefix(":include:").strip()
    text = read_text(Path(path)) if Path(path).is_file() else None
    # What cannot be read may keep a copy, as a file does.
    return ["/"] if text is None else _split(re.sub(r"(?m)^\s*#.*", "", text))


def advice(postfix: Postfix, domains: Iterable[str]) -> Iterator[Finding]:
    """No warning, since either choice is sound."""
    aliases, parts = Aliases(postfix, domains), []
    if outside := aliases.only_outside():
        parts.append(
            f"mail to {named(outside)} only goes on to other hosts, and so does its spam, marked. "
            "That loses nothing, but may harm this server's name. To keep the spam in Junk here, "
            "give such an alias a mailbox with a Sieve redirect, as docs/recipes.md says"
        )
    if aliases.unlisted:
        parts.append(
            f"{named(aliases.unlisted)} cannot be listed, so look there yourself for aliases that "
            "only go on to other hosts, spam and all"
        )
    if parts:
        yield ok(CHECK, ". Also, ".join(parts))
