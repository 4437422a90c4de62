"""Which people stand behind each of the site's addresses: accounts, their aliases, and tags.

It is pure. An alias counts as much as its source is hard to fake. The postmaster's word and a
delivery make somebody its reader. To have written from it only lets them vouch for its mail, since
anyone can put a colleague's address in From.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from spamnb.mail.addresses import domain_of, full_address, person, without_tag
from spamnb.mail.fields import Head
from spamnb.mail.received import delivered_for

# A catch-all shows a new address with every guess of a spammer.
MOST_ALIASES = 1000
# Whoever misses an alias's mail for so long may have been taken off it, and later surely has.
DAYS_AS_READER, DAYS_AS_VOUCHER = 1, 90


class Tie(NamedTuple):
    """Between one person and one alias. A day of 0 means never."""

    declared: bool | None = None
    """The postmaster's word, either way."""
    delivered: int = 0
    written: int = 0


class Usage(NamedTuple):
    """An account was seen to use an address. With none, this shows merely that it exists."""

    account: str
    address: str = ""
    tie: Tie = Tie()
    mailbox: str = ""
    """For whom that message was delivered. It may have been copied from there since."""


class Addressee(NamedTuple):
    """Whom one recipient of an envelope stands for."""

    address: str
    """As the sender named it, in full and without a tag."""
    readers: tuple[str, ...]
    """The people whose mail it is. An alias counts as one of them."""
    deciders: tuple[str, ...]
    """Those who have a say in its verdict."""


def uses_in(head: Head, account: str, day: int, domains: Sequence[str]) -> list[Usage]:
    """What the delivery of a message in an account's mailbox shows of its addresses."""
    mailbox, *earlier = (person(each, domains) for each in delivered_for(head))
    ours = {*domains, "localhost"}
    return [
        Usage(account, address, Tie(delivered=day), mailbox)
        for address in {mailbox, *earlier} - {account}
        if "@" in address and (not domains or domain_of(address) in ours)
    ]


class Directory:
    def __init__(self, data: bytes = b"") -> None:
        accounts, aliases = json.loads(data) if data else ((), {})
        self.accounts: set[str] = set(accounts)
        self._aliases: dict[str, dict[str, Tie]] = {
            alias: {name: Tie(*tie) for name, tie in ties.items()}
            for alias, ties in aliases.items()
        }

    def __bytes__(self) -> bytes:
        if not (self.accounts or self._aliases):
            return b""
        stored = sorted(self.accounts), self._aliases
        return json.dumps(stored, sort_keys=True, separators=(",", ":")).encode()

    def find(
        self,
        recipient: str,
        domains: Sequence[str],
        delimiter: str,
        is_set_up: Callable[[str], bool],
    ) -> Addressee:
        """`is_set_up` says whether anything else is stored for a person."""

        def is_known(name: str) -> bool:
            return name in self.accounts or name in self._aliases or is_set_up(name)

        address = without_tag(full_address(recipient, domains), "+" if "+" in delimiter else "")
        # As in Postfix the whole address comes first, since mary-jane is not mary.
        bare = without_tag(address, delimiter)
        if bare != address and not is_known(address) and is_known(bare):
            address = bare
        if address not in self._aliases:
            return Addressee(address, (address,), (address,))
        readers, vouchers = self._people_of(address)
        # While no reader is known, the verdict of the alias itself stands in for theirs.
        own = (address,) if address in self.accounts or not readers else ()
        return Addressee(address, (address, *readers), (*readers, *vouchers, *own))

    def aliases_of(self, name: str) -> dict[str, str]:
        """Each with the best ground for it: `set`, `delivered` or `written`."""
        found = {}
        for alias in sorted(self._aliases):
            if tie := self._aliases[alias].get(name):
                readers, vouchers = self._people_of(alias)
                if name in readers:
                    found[alias] = "set" if tie.declared else "delivered"
                elif name in vouchers:
                    found[alias] = "written" if tie.written else "delivered"
        return found

    def declare(self, name: str, aliases: Mapping[str, bool]) -> None:
        """A denial stays too, or the next run would learn the alias again."""
        self.accounts.add(name)
        for alias, is_theirs in aliases.items():
            self._aliases.setdefault(alias, {})[name] = Tie(is_theirs)

    def learn(self, uses: Collection[Usage]) -> None:
        self.accounts.update(use.account for use in uses)
        for account, address, tie, mailbox in uses:
            is_copy = mailbox != account and mailbox in self.accounts
            if address and not (is_copy or address in self.accounts):
                ties = self._aliases.setdefault(address, {})
                old = ties.get(account, Tie())
                ties[account] = Tie(old.declared, *map(max, old[1:], tie[1:]))
        self._drop(self._surplus())

    def remove(self, name: str) -> None:
        self.accounts.discard(name)
        self._drop([(alias, name) for alias, ties in self._aliases.items() if name in ties])
        self._aliases.pop(name, None)

    def _people_of(self, alias: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Its readers, and those who may only vouch for its mail."""
        ties = self._aliases[alias]
        readers, vouchers = [], []
        latest = max(tie.delivered for tie in ties.values())
        for name, tie in ties.items():
            if tie.declared is not None or alias in self.accounts:
                readers += [name] * bool(tie.declared)
            elif tie.delivered and tie.delivered >= latest - DAYS_AS_READER:
                readers.append(name)
            elif max(tie.delivered, tie.written) >= latest - DAYS_AS_VOUCHER:
                vouchers.append(name)
        return tuple(readers), tuple(vouchers)

    def _surplus(self) -> list[tuple[str, str]]:
        learned = defaultdict(list)
        for alias, ties in self._aliases.items():
            for name, tie in ties.items():
                if tie.declared is None:
                    learned[name].append((bool(tie.written), tie.delivered, alias))
        return [
            (alias, name)
            for name, aliases in learned.items()
            for *_, alias in sorted(aliases)[:-MOST_ALIASES]
        ]

    def _drop(self, ties: Iterable[tuple[str, str]]) -> None:
        for alias, name in ties:
            del self._aliases[alias][name]
            if not self._aliases[alias]:
                del self._aliases[alias]
