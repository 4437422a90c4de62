"""What only Dovecot can tell of the people: who has an account, and who uses only POP3.

`setup` takes the census, and the mover keeps it up, since people join and change their habits.
`take` needs root and opens no store. `note` needs only the store. Both raise SpamnbError.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spamnb.mail.addresses import person
from spamnb.policy.directory import Usage
from spamnb.policy.site_data import Choices, learn_addresses
from spamnb.settings import Settings
from spamnb.setup import pop3
from spamnb.setup.changes import Record
from spamnb.setup.dovecot import Dovecot, survey_accounts
from spamnb.store.handle import Store
from spamnb.users import set_choices


class Census(NamedTuple):
    accounts: Sequence[str] = ()
    """Only where no watcher can find them by their mailboxes."""
    only_pop3: Sequence[str] = ()


def take(settings: Settings) -> Census:
    """Empty on a host that `setup` does not look after."""
    if not (record := Record.load()):
        return Census()
    site = Dovecot()
    accounts = survey_accounts(site)
    people = (person(user, settings.domain) for user in accounts.users)
    unseen = [] if accounts.are_readable else [name for name in people if "@" in name]
    if record.trial or not pop3.is_on(site):
        return Census(unseen)
    by_imap, by_pop3 = pop3.users_of_each(site, accounts, settings)
    return Census(unseen, sorted(name for name in by_pop3 - by_imap if "@" in name))


def note(found: Iterable[Sequence[str]], settings: Settings) -> list[str]:
    """Store a census, and say whose spam stays in the inbox from now on. A choice made stands."""
    accounts, only_pop3 = found
    learn_addresses([Usage(name) for name in accounts], Store(settings.model_location).site_data)
    at_risk = sorted({*only_pop3} - pop3.decided(settings)) if only_pop3 else []
    for user in at_risk:
        set_choices(user, Choices(tag_only=True), settings)
    return [f"{user} uses only POP3, so their spam now stays in the inbox" for user in at_risk]
