"""One person across the model, the site data and the history: their settings, counts and erasure.

A malformed address raises InputError and changes nothing. The stores raise ModelError or
TemporaryError.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.history.search import History, Query
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.versions import counting
from spamnb.mail.addresses import person
from spamnb.policy.directory import Directory
from spamnb.policy.hashed_names import ADDRESS, MESSAGE_ID, HashedNames, key_of, today
from spamnb.policy.rulebook import RuleEntry, entries_in
from spamnb.policy.rules import is_glob, normal_user, pack_rules
from spamnb.policy.site_data import (
    CHOICES,
    DIRECTORY,
    RULES,
    SENT,
    SITE,
    THRESHOLDS,
    Choices,
    OwnThresholds,
    Thresholds,
    change_directory,
    sections_of,
    sent_section,
    spellings,
)
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.site_data import Sections


class User(NamedTuple):
    address: str
    thresholds: Thresholds
    """Those that apply."""
    own_thresholds: OwnThresholds
    rules: list[RuleEntry]
    correspondents: int
    sent_messages: int
    """Those to which a reply would be recognised."""
    lessons: Counter[str]
    """By "ham", "spam" and "held". Under a held or undone lesson, the label from before counts."""
    choices: Choices
    aliases: dict[str, str]
    """Each with its ground, as `Directory.aliases_of` gives it."""


class Erased(NamedTuple):
    user: User
    """As they were."""
    lessons: int
    """Also those that did not count."""
    others_rules: list[RuleEntry]
    """The rules of the site and of other users that named this address."""
    history: int
    namesake: str | None
    """An account with no domain that may be the same person, and was left alone."""


def set_thresholds(
    address: str, wanted: OwnThresholds, settings: Settings, *, reset: bool = False
) -> Thresholds:
    """Return those that apply now. A None keeps what the user has, or with `reset` the site's."""
    section = THRESHOLDS + normal_user(address, settings.domain)
    site = now = Thresholds(settings.spam_score, settings.unsure_score)

    def edit(old: Sections) -> Sections:
        nonlocal now
        own = OwnThresholds.unpack(b"" if reset else old.get(section, b""))
        own = own._replace(**{k: v for k, v in wanted._asdict().items() if v is not None})
        now = own.over(site)
        if wanted.unsure_score is not None and wanted.unsure_score > now.spam_score:
            raise InputError(f"the unsure score must not be above the spam score, {now.spam_score}")
        return {section: own.pack()}

    Store(settings.model_location).site_data.change([section], edit)
    return now


def set_choices(address: str, wanted: Choices, settings: Settings) -> Choices:
    """Return those that apply now. A None keeps what the user has."""
    section, now = CHOICES + normal_user(address, settings.domain), wanted

    def edit(old: Sections) -> Sections:
        nonlocal now
        given = {name: value for name, value in wanted._asdict().items() if value is not None}
        now = Choices.unpack(old.get(section, b""))._replace(**given)
        return {section: now.pack()}

    Store(settings.model_location).site_data.change([section], edit)
    return now


def wanted_aliases(
    address: str, theirs: Sequence[str], not_theirs: Sequence[str], settings: Settings
) -> dict[str, bool]:
    """Whether each is theirs, for `set_aliases`."""
    user = normal_user(address, settings.domain)
    wanted = {normal_user(each, settings.domain): True for each in theirs}
    for alias in (normal_user(each, settings.domain) for each in not_theirs):
        if wanted.setdefault(alias, False):
            raise InputError(f"{alias} cannot both be their alias and not")
    if user in wanted:
        raise InputError(f"{user} is their own address, and so no alias")
    return wanted


def set_aliases(address: str, wanted: Mapping[str, bool], settings: Settings) -> None:
    declare = partial(Directory.declare, name=normal_user(address, settings.domain), aliases=wanted)
    change_directory(declare, Store(settings.model_location).site_data)


def all_choices(settings: Settings) -> dict[str, Choices]:
    """Of each person who has made any."""
    sections = Store(settings.model_location).site_data.dump().items()
    return {
        name.removeprefix(CHOICES): Choices.unpack(data)
        for name, data in sections
        if name.startswith(CHOICES)
    }


def show_user(address: str, settings: Settings) -> User:
    """An account's bare name is accepted too, if something is stored under it."""
    user, day = person(address.strip(), settings.domain), today()
    if not user or not user.isprintable():
        normal_user(address, settings.domain)
    sections = Store(settings.model_location).site_data.read([*sections_of(user), DIRECTORY])
    directory = Directory(sections.pop(DIRECTORY, b""))
    lessons = _count_lessons(user, settings)
    if not (sections or lessons) and (
        "@" in user or not any(History(settings, user).search(Query()))
    ):
        normal_user(address, settings.domain)
    own = OwnThresholds.unpack(sections.get(THRESHOLDS + user, b""))
    sent = HashedNames(sections.get(sent_section(user), b""))
    return User(
        user,
        own.over(Thresholds(settings.spam_score, settings.unsure_score)),
        own,
        entries_in(sections),
        sent.count(ADDRESS, day),
        sent.count(MESSAGE_ID, day),
        lessons,
        Choices.unpack(sections.get(CHOICES + user, b"")),
        directory.aliases_of(user),
    )


def erase_user(address: str, settings: Settings, may_wipe: bool = True) -> Erased:
    """Remove a person from every store, down to the bytes. After an error, it can be repeated."""
    user = show_user(address, settings)
    store, lessons = Store(settings.model_location), 0
    if store.model.exists():
        changes = Changes(forget_account=user.address, bulk=bool(user.lessons), may_wipe=may_wipe)
        lessons = Learner(settings).apply(changes).forgotten
    store.keys.revoke(spellings(user.address, settings.domain))
    others_rules = _erase_site_data(user.address, settings)
    history = History(settings).erase(user.address)
    return Erased(user, lessons, others_rules, history, _namesake(user.address, settings))


def _namesake(user: str, settings: Settings) -> str | None:
    if not settings.domain:
        with suppress(InputError):
            return show_user(user.partition("@")[0], settings).address
    return None


def _count_lessons(user: str, settings: Settings) -> Counter[str]:
    model = Store(settings.model_location).model
    if not model.exists():
        return Counter()
    kinds: Counter[tuple[str, str]] = Counter()
    with model.reading() as view:
        for lesson in view.lessons():
            if lesson.held:
                kinds[lesson.account, "held"] += 1
            if counted := counting(lesson):
                kinds[lesson.account, counted.label] += 1
    counts: Counter[str] = Counter()
    for (account, kind), count in kinds.items():
        if person(account, settings.domain) == user:
            counts[kind] += count
    return counts


def _erase_site_data(user: str, settings: Settings) -> list[RuleEntry]:
    own = {section for name in spellings(user, settings.domain) for section in sections_of(name)}
    key, naming = key_of(ADDRESS, user), list[RuleEntry]()

    def edit(old: Sections) -> Sections:
        others = {section: data for section, data in old.items() if section not in own}
        new = dict.fromkeys(own, b"")
        naming[:] = (each for each in entries_in(others) if _names(each.pattern, user))
        for section in {RULES + (each.user or SITE) for each in naming}:
            rules = entries_in({section: old[section]})
            new[section] = pack_rules({e.pattern: e.action for e in rules if e not in naming})
        for section, data in others.items():
            if section.startswith(SENT) and (names := HashedNames(data)).remove(key):
                new[section] = bytes(names)
        directory = Directory(old.get(DIRECTORY, b""))
        for name in spellings(user, settings.domain):
            directory.remove(name)
        return new | {DIRECTORY: bytes(directory)}

    site = Store(settings.model_location).site_data
    site.change(None, edit)
    site.scrub()
    return naming


def _names(pattern: str, user: str) -> bool:
    return "@" in pattern and not is_glob(pattern) and person(pattern) == user
