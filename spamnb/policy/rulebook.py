"""Lists and changes the rules of the site and of its users, for the command and the web page.

A malformed pattern or address raises InputError before anything is changed, and every change is
stored whole or not at all. The store raises ModelError or TemporaryError.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.policy.rules import (
    LIST,
    Action,
    HashedSender,
    Rule,
    Rules,
    is_glob,
    matches,
    normal_pattern,
    normal_user,
    pack_rules,
)
from spamnb.policy.site_data import RULES, SITE
from spamnb.reading.sender.domains import is_free_mail, owner_of
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.site_data import Sections

MOST_RULES_EACH = 500_000
EVERYONE = "everyone"
"""In place of a user. An alias of that name is given with its domain."""
# A glob that covers a whole provider is noticed by trying it on the largest ones.
_LARGE_PROVIDERS = ("gmail.com", "outlook.com", "hotmail.com", "yahoo.com", "icloud.com", "gmx.de")


class RuleEntry(NamedTuple):
    action: Action
    pattern: str
    user: str | None = None
    """None for the whole site."""

    def __str__(self) -> str:
        """As `rule import` reads it."""
        line = f"{self.action} {self.pattern}" + (f" for {self.user}" if self.user else "")
        return line.replace("#", "\\#")


class Added(NamedTuple):
    new: list[RuleEntry]
    reversed: list[RuleEntry]
    """Each replaces a rule that did the opposite."""
    unchanged: list[RuleEntry]
    warnings: list[str]


class Rulebook:
    def __init__(self, settings: Settings) -> None:
        self._store = Store(settings.model_location).site_data
        self._domains = settings.domain

    def entries(self, user: str | None = None) -> list[RuleEntry]:
        """One user's rules; with no user, the site's and then everyone's."""
        if user is None:
            return entries_in(self._store.dump())
        return entries_in(self._store.read([self._section(user)]))

    def checked(self, entry: RuleEntry) -> RuleEntry:
        """In the spelling that is stored."""
        return RuleEntry(entry.action, normal_pattern(entry.pattern), self._owner(entry.user))

    def add(self, entries: Iterable[RuleEntry]) -> Added:
        """Of two entries on one pattern, the later stands."""
        wanted = {entry[1:]: entry for entry in map(self.checked, entries)}.values()
        by_section = defaultdict(list)
        for entry in wanted:
            by_section[RULES + (entry.user or SITE)].append(entry)
        before: dict[RuleEntry, Action | None] = {}

        def edit(old: Sections) -> Sections:
            new = {}
            for section, own in by_section.items():
                actions = _actions(old, section)
                before.update((entry, actions.get(entry.pattern)) for entry in own)
                actions.update((entry.pattern, entry.action) for entry in own)
                if len(actions) > MOST_RULES_EACH:
                    raise InputError(f"the site and each user may have {MOST_RULES_EACH:,} rules")
                new[section] = pack_rules(actions)
            return new

        if by_section:
            self._store.change(by_section, edit)
        return Added(
            [entry for entry in wanted if not before[entry]],
            [entry for entry in wanted if before[entry] not in (None, entry.action)],
            [entry for entry in wanted if before[entry] == entry.action],
            [warning for entry in wanted if (warning := self._warning(entry))],
        )

    def remove(self, patterns: Sequence[str], user: str | None = None) -> list[RuleEntry]:
        """A pattern that has no rule is an error, since it is probably mistyped."""
        section, wanted = self._section(user), dict.fromkeys(map(normal_pattern, patterns))
        owner, removed = section.removeprefix(RULES) or None, list[RuleEntry]()

        def edit(old: Sections) -> Sections:
            actions = _actions(old, section)
            for pattern in wanted:
                if pattern not in actions:
                    raise InputError(
                        f"{owner or 'the site'} has no rule for {pattern}; "
                        "`spamnb rule list` shows every rule, and whose it is"
                    )
            removed[:] = (RuleEntry(actions.pop(pattern), pattern, owner) for pattern in wanted)
            return {section: pack_rules(actions)}

        self._store.change([section], edit)
        return removed

    def rivals(self, entries: Sequence[RuleEntry]) -> dict[RuleEntry, list[RuleEntry]]:
        """For each of these stored rules, the opposite ones that come first for some sender."""
        found = defaultdict[RuleEntry, list[RuleEntry]](list)
        books = {
            section.removeprefix(RULES) or None: Rules(data)
            for section, data in self._store.dump().items()
            if section.startswith(RULES)
        }
        wanted, actions = set(entries), {owner: book.actions() for owner, book in books.items()}
        kinds = {owner: set(each.values()) for owner, each in actions.items()}

        def compare(entry: RuleEntry, owners: Iterable[str | None]) -> None:
            if not (opposed := [it for it in owners if kinds.get(it, set()) - {entry.action}]):
                return
            sender = _sender_of(entry.pattern)
            others = [RuleEntry(*rule, it) for it in opposed for rule in books[it].matching(sender)]
            for other in others:
                for loser, winner in (entry, other), (other, entry):
                    if loser in wanted and _wins(winner, loser) and winner not in found[loser]:
                        found[loser].append(winner)

        # Either of two rules may be the narrower one, which only its own sender brings to light.
        owners, asked = {each.user for each in entries}, {each.action for each in entries}
        for entry in entries:
            compare(entry, books if entry.user is None else [entry.user])
        for owner in books.keys() if None in owners else books.keys() & owners:
            for pattern, action in actions[owner].items():
                if asked != {action}:
                    compare(RuleEntry(action, pattern, owner), owners & {owner, None})
        return dict(found)

    def _section(self, user: str | None) -> str:
        return RULES + (self._owner(user) or SITE)

    def _owner(self, user: str | None) -> str | None:
        is_site = user is None or user.strip().lower() == EVERYONE
        return None if is_site else normal_user(user or "", self._domains)

    def _warning(self, entry: RuleEntry) -> str | None:
        pattern, allows = entry.pattern, entry.action == "allow"
        if pattern.startswith(LIST):
            return None
        local, at, domain = pattern.rpartition("@")
        is_narrow, bare = bool(local.strip("*?.")), domain.lstrip("*.")
        anyone = f"*@{domain}" if at else pattern
        if not (is_narrow or is_glob(bare) or is_free_mail(bare)) and _is_public(bare):
            wide = f"{pattern} covers every domain that anyone has registered under {bare}"
            return wide if allows else f"{wide}, and so may junk a lot of good mail"
        for own in self._domains:
            if f".{domain}".endswith(f".{own}") or matches(pattern, f"{local}@{own}"):
                if allows:
                    return (
                        f"{pattern} covers your own domain {own}, which spammers like to forge; "
                        "a forgery gets through unless it is seen to fail authentication"
                    )
                return (
                    f"{pattern} covers your own domain {own}, so it also junks real mail from "
                    "there, unless its sender had signed in to this server"
                )
        if is_narrow:
            return None
        covered = (each for each in _LARGE_PROVIDERS if matches(anyone, f"*@{each}"))
        if provider := bare if is_free_mail(bare) else next(covered, None):
            who = (
                "any spammer can get an address" if allows else "many honest people have an address"
            )
            return (
                f"{pattern} covers all of {provider}, where {who}; "
                f"{entry.action} single addresses instead"
            )
        return None


def _is_public(domain: str) -> bool:
    return owner_of(f"any.{domain}").label == "any"


def _sender_of(pattern: str) -> HashedSender:
    """A typical one of those that it matches."""
    if pattern.startswith(LIST):
        return HashedSender("", pattern.removeprefix(LIST))
    address = pattern if "@" in pattern else f"*@{pattern}"
    return HashedSender(address.replace("*", "any").replace("?", "a"))


def _wins(rule: RuleEntry, other: RuleEntry) -> bool:
    if rule.action == other.action:
        return False
    if rule.user != other.user:
        return other.user is None
    return Rule(*rule[:2]).rank() > Rule(*other[:2]).rank()


def entries_in(sections: Sections) -> list[RuleEntry]:
    return [
        RuleEntry(action, pattern, section.removeprefix(RULES) or None)
        for section in sorted(sections)
        if section.startswith(RULES)
        for pattern, action in _actions(sections, section).items()
    ]


def _actions(sections: Mapping[str, bytes], section: str) -> dict[str, Action]:
    return Rules(sections[section]).actions() if section in sections else {}
