"""One person across the model, the site data and the history: their settings, counts and erasure.

A malformed address raises InputError and changes nothing. The stores raise ModelError or
TemporaryError.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.history.digests import Digests
from spamnb.history.moves import Moves
from spamnb.history.search import History, Query
from spamnb.learning.accounts import Accounts
from spamnb.learning.learner import Changes, Learner
from spamnb.learning.versions import counting
from spamnb.mail.addresses import person
from spamnb.policy.directory import Directory
from spamnb.policy.hashed_names import ADDRESS, MESSAGE_ID, HashedNames, today
from spamnb.policy.rulebook import RuleEntry, entries_in
from spamnb.policy.rules import normal_user
from spamnb.policy.site_data import (
    CHOICES,
    DIRECTORY,
    THRESHOLDS,
    Choices,
    OwnThresholds,
    Thresholds,
    change_directory,
    sections_of,
    sent_section,
    spellings,
)
from spamnb.policy.tallies import OUTGOING, pack_tallies, read_tallies, unpack_tallies
from spamnb.settings import Settings
from spamnb.store.handle import Store
from spamnb.store.site_data import Sections

FILING = {True: "stays in the inbox, marked", False: "goes to Junk"}
WHAT_STAYS = (
    "Their mailbox is not touched. The mail that colleagues got from them stays in the history, "
    "and so do other people's rules about them."
)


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


class Erasure(NamedTuple):
    address: str
    counts: dict[str, int]
    """What goes, by its name for people. Nothing counts zero."""
    namesake: str | None
    """An account with no domain that may be the same person, and is left alone."""
    namesakes_lessons: int
    nearest: str | None
    """If nothing is stored, the person who was probably meant."""
    remains: str | None = None
    """Afterwards, why the bytes may still be in the store's files."""

    @property
    def what(self) -> str:
        return " ".join(f"{name}: {count:,}." for name, count in self.counts.items())

    @property
    def caution(self) -> str:
        if not self.namesake:
            return ""
        lessons = (
            "1 lesson" if self.namesakes_lessons == 1 else f"{self.namesakes_lessons:,} lessons"
        )
        return (
            f"the account {self.namesake}, with {lessons}, is stored apart and stays; "
            f"if that is the same person, erase {self.namesake} too"
        )

    @property
    def why_nothing(self) -> str:
        hint = f"did you mean {self.nearest}?" if self.nearest else "check the spelling"
        return f"there is nothing of {self.address} to erase; {self.caution or hint}"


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


def choices_in_words(address: str, choices: Choices) -> list[str]:
    """A sentence for each that is made."""
    tag_only, digest = choices
    said = [] if tag_only is None else [f"Spam to {address} {FILING[tag_only]}."]
    if digest:
        said.append(f"{address} gets {'no' if digest == 'off' else f'a {digest}'} digest.")
    return said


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


def plan_erasure(address: str, settings: Settings) -> Erasure:
    user, store = show_user(address, settings), Store(settings.model_location)
    accounts, names = Accounts(settings.domain), spellings(user.address, settings.domain)
    lessons, is_read = Counter[str](), False
    if store.model.exists():
        with store.model.reading() as view:
            lessons.update(lesson.account for lesson in view.lessons())
            is_read = user.address in map(accounts.name, view.checkpoints())
    directory = Directory(store.site_data.read([DIRECTORY]).get(DIRECTORY, b""))
    chosen = (*user.own_thresholds, *user.choices)
    counts = {
        "Lessons": sum(n for name, n in lessons.items() if accounts.name(name) == user.address),
        "Rules": len(user.rules),
        "Settings": sum(each is not None for each in chosen),
        "Aliases": len(user.aliases),
        "Correspondents": user.correspondents,
        "Sent messages": user.sent_messages,
        "Messages in the history": History(settings).count_erasable(user.address),
        "Records of outgoing spam": user.address in read_tallies(store.site_data),
        "Moves": len(Moves(settings).read([user.address])),
        "Records of digests": Digests(settings).has(user.address),
        "Keys to the review page": len(store.keys.names().intersection(names)),
        "Records of their mailbox": is_read or not directory.accounts.isdisjoint(names),
    }
    counts = {name: count for name, count in counts.items() if count}
    bare = user.address.partition("@")[0]
    apart = accounts.name(bare) != user.address
    others = sum(n for name, n in lessons.items() if apart and name.lower() == bare)
    known = {*map(accounts.name, lessons), *directory.accounts}
    nearest = None if counts else accounts.nearest(user.address, known)
    return Erasure(user.address, counts, bare if others else None, others, nearest)


def erase_user(address: str, settings: Settings, may_wipe: bool = True) -> Erasure:
    """Down to the bytes. After an error, it can be repeated. InputError if nothing was stored."""
    plan, store = plan_erasure(address, settings), Store(settings.model_location)
    names = spellings(plan.address, settings.domain)
    # Even if nothing is left to count, a run that was cut short may have left bytes.
    if store.model.exists():
        bulk = "Lessons" in plan.counts
        Learner(settings).apply(Changes(forget_account=plan.address, bulk=bulk, may_wipe=may_wipe))
    store.keys.revoke(names)
    History(settings).erase(plan.address)
    Moves(settings).erase(plan.address)
    Digests(settings).erase(plan.address)

    def edit(old: Sections) -> Sections:
        directory = Directory(old.get(DIRECTORY, b""))
        for name in names:
            directory.remove(name)
        own = {section: b"" for name in names for section in sections_of(name)}
        tallies = unpack_tallies(old.get(OUTGOING, b""))
        tallies.pop(plan.address, None)
        return own | {DIRECTORY: bytes(directory), OUTGOING: pack_tallies(tallies)}

    store.site_data.change(None, edit)
    remains = store.site_data.scrub()
    if not plan.counts:
        raise InputError(plan.why_nothing)
    return plan._replace(remains=remains)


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
