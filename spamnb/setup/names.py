"""Proposes names for `protected_name`, from places where no sender can put one."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.mail.addresses import Mailbox, person, read_mailboxes
from spamnb.mail.fields import read_head
from spamnb.mailboxes.accounts import find_accounts
from spamnb.mailboxes.roles import Role, role_of
from spamnb.policy.rules import normal_user
from spamnb.reading.sender.likeness import name_words, shows_name
from spamnb.settings import DECLARED
from spamnb.setup import checkers, system
from spamnb.setup.dovecot import MailUsers

OFFER = (
    "Fraudsters ask for money in the name of a director or a bookkeeper. Mail in a name that you "
    "protect is spam unless it comes from one of that person's addresses, even if a stranger "
    "really has that name. So protect only the few names that a fraudster would use."
)
HOW_TO_CHOOSE = (
    "No name is protected, so fraud in your director's name may pass. Run `spamnb setup` at a "
    "terminal to choose some, or give each name with every address that its owner writes from:\n"
    "spamnb setup --protected-name 'Ada King <ada@example.org>' "
    "--protected-name 'Ada King <ada@home.example>'"
)
# Delivery writes these, so a message that has one was not saved by its author.
_DELIVERED = (b"return-path", b"delivered-to", b"received")


class Person(NamedTuple):
    name: str
    addresses: list[str]

    def as_settings(self, more: str = "") -> list[str]:
        """With `more` addresses, as typed. Raises ValueError for one that is none."""
        name = check_name(self.name).replace('"', "").replace("\\", "")
        # Unquoted, a comma would end the name, and brackets would hide a part of it.
        name = f'"{name}"' if set(name) & set(",;:()[]") else name
        addresses = [*self.addresses, *re.findall(r"[^\s,;<>]+", more)]
        try:
            normal = dict.fromkeys(normal_user(each, ()) for each in addresses)
        except InputError:
            raise ValueError("expected whole addresses, such as ada@example.org") from None
        return [str(DECLARED["protected_name"].kind.parse(f"{name} <{each}>")) for each in normal]


def check_name(name: str) -> str:
    if set(name) & set("<>@") or not name.isprintable():
        raise ValueError("give only the name here: its addresses come next")
    # Chinese, Japanese and Korean names are written as one word.
    is_unspaced = len(name) > 1 and all("\u3040" <= letter <= "\ud7af" for letter in name)
    if len(name_words(name)) < 2 and not is_unspaced:
        raise ValueError(f"give a full name, since many strangers are called {name}")
    return name


def candidates(accounts: MailUsers, domains: Sequence[str]) -> list[Person]:
    """Each user under the name that they use most, with all the addresses that they use it on."""
    sent = senders(accounts, domains)
    logins = {person(user, domains): user for user in accounts.users}
    people: dict[frozenset[str], Person] = {}
    for user in sorted({*sent, *logins}):
        used = [each for each in sent.get(user, ()) if _is_usable(*each)]
        names = [name for name, _ in Counter(each.name for each in used).most_common(1)]
        entry = system.account(logins[user]) if user in logins else None
        names += [entry.pw_gecos.partition(",")[0]] if entry else []
        if name := next((name for name in names if _is_usable(name, user)), None):
            words = name_words(name)
            own = [each.address for each in used if shows_name(name_words(each.name), words)]
            found = people.setdefault(frozenset(words), Person(name, []))
            found.addresses.extend(dict.fromkeys([user, *own]))
    return sorted(people.values(), key=lambda each: each.name.casefold())


def _is_usable(name: str, address: str) -> bool:
    try:
        return bool(Person(name, [address]).as_settings())
    except ValueError:
        return False


def addresses_under(name: str, people: Iterable[Person]) -> list[str]:
    """Ada King-Smith shows the name Ada King too, and must not be junked for it."""
    words = name_words(name)
    showing = (each for each in people if shows_name(name_words(each.name), words))
    return list(dict.fromkeys(address for each in showing for address in each.addresses))


def senders(accounts: MailUsers, domains: Sequence[str]) -> dict[str, list[Mailbox]]:
    """For each user who has saved sent mail here, the From of the newest."""
    found: dict[str, list[Mailbox]] = {}
    read = _from_files if accounts.are_readable else _from_dovecot
    for user, value in read(accounts):
        found.setdefault(person(user, domains), []).extend(read_mailboxes(value)[:1])
    return found


def _from_files(accounts: MailUsers) -> Iterator[tuple[str, bytes]]:
    for account in find_accounts(accounts.roots, lambda _: None):
        for folder in account.folders:
            if role_of(folder.name) is Role.SENT:
                for head in map(read_head, checkers.newest(folder)):
                    if not any(name in head.first for name in _DELIVERED):
                        yield account.name, head.first.get(b"from", b"")


def _from_dovecot(accounts: MailUsers) -> Iterator[tuple[str, bytes]]:
    undelivered = [word for name in _DELIVERED for word in ("not", "header", name.decode(), "")]
    for user in accounts.users:
        status = _doveadm("mailbox", "status", "-u", user, "messages", "*")
        for folder, count in ((each["mailbox"], int(each["messages"])) for each in status):
            if count and role_of(folder) is Role.SENT:
                newest = f"{max(count - checkers.NEWEST_OF_EACH, 0) + 1}:*"
                query = ("mailbox", folder, newest, *undelivered)
                for row in _doveadm("fetch", "-u", user, "hdr.from", *query):
                    yield user, os.fsencode(row["hdr.from"])


def _doveadm(*words: str) -> list[dict[str, str]]:
    """Nothing for a user whom Dovecot cannot serve."""
    try:
        return list(json.loads(system.run("doveadm", "-f", "json", *words)))
    except (system.StepError, ValueError):
        return []


def summary(protected: Iterable[str]) -> str:
    addresses: dict[str, list[str]] = {}
    for name, address in (each for text in protected for each in read_mailboxes(text.encode())):
        addresses.setdefault(name, []).append(address)
    return " ".join(
        f"Mail in the name of {name} is spam unless it comes from {' or '.join(own)}."
        for name, own in addresses.items()
    )
