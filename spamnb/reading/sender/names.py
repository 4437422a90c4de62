"""Facts about the From field: how its name and address agree, and what kind of domain it has."""

import string
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from spamnb.mail.fields import without
from spamnb.reading.content import Content
from spamnb.reading.sender.domains import Owner, is_free_mail, owner_of
from spamnb.reading.sender.likeness import shape_of
from spamnb.reading.sender.lists import (
    BRAND_LABELS,
    BRANDS,
    CHEAP_ENDINGS,
    ROLES,
    SURNAMES,
    TENANT_HOSTS,
)
from spamnb.reading.words import plain_text
from spamnb.regex import regex

MAX_NAME = 200
MOST_WORDS_OF_A_PERSON = 5
LEAST_TELLING_LETTERS = 3
MOST_WORDS_OF_A_BRAND = 3

_BRAND_SHAPES = frozenset(shape_of(" ".join(BRANDS)).split())
_SEPARATORS = (string.whitespace + string.punctuation).encode()
_WORD = regex(r"[^\W_]++")
_ADDRESS = regex(r"[^@\s<>\[\]]++@(?>[a-z0-9_-]++\.)*+[a-z0-9-]++")
_DRESSED_LABEL = regex(
    r"(?:(?:e?mails?|news|get|try|use|join|the|my)-?|e-)?(.{4,}?)(?:-?(?:e?mails?|news|hq|app|inc))?"
)
_VIA = regex(r"(?<![^\W_])via(?![^\W_])")
_LOGIN = regex(r"[a-z][a-z0-9._-]*+(?: \(.*\))?")
_SHOWN_DOMAIN = regex(r"@([a-z0-9-]++(?>\.[a-z0-9-]++)++)")
# German joins words into long runs of consonants too, but seldom with these.
_UNPRONOUNCEABLE = regex(r"(?=[^aeiouy.-]{0,5}[jqvxz])(?:[bcdfgjklmnpqrstvwxz]h?){6}")


class Author(NamedTuple):
    facts: tuple[str, ...] = ()
    may_be_person: bool = False
    """The name is no office or brand, and the domain is one that people have."""
    fits_address: bool = False
    """The name and the address could be one person's."""
    via: bool = False
    """The name is like "Bo via Talk", as lists and services write on someone's behalf."""
    via_fits: bool = False
    """What follows "via" is in the address."""


@lru_cache(maxsize=512)
def judge_author(name: str, address: str) -> Author:
    if not _ADDRESS.fullmatch(address):
        # A program on the same host may give a bare login name, such as `root`.
        is_login = not address and bool(_LOGIN.fullmatch(name))
        return Author(() if is_login else ("from-broken",), is_login, is_login)
    local, _, domain = address.rpartition("@")
    owner, free = owner_of(domain), is_free_mail(domain)
    plain = plain_text(name).decode()
    words = _WORD.findall(plain)
    brands = _brand_places(words)
    is_hosted = owner.kind == "hosted" or owner.domain in TENANT_HOSTS
    may_be_person = (
        not is_hosted
        and domain.rpartition(".")[2] not in CHEAP_ENDINGS
        and 0 not in brands
        and len(words) <= MOST_WORDS_OF_A_PERSON
        and ROLES.isdisjoint(words)
    )
    fits = may_be_person and _fits_address(words, local, free)
    if fits:
        brands = [at for at in brands if words[at : at + 1] and words[at] not in SURNAMES]
    author, *stand_in = _VIA.split(plain, maxsplit=1)
    via_fits = bool(stand_in) and _is_in_address(_WORD.findall(stand_in[0]), local, owner)
    if via_fits:
        # The stand-in's own name says nothing of the author.
        words = _WORD.findall(plain := author)
        brands = _brand_places(words)
    of_name = _name_fact(plain, words, owner, bool(brands))
    facts = [
        # People at a free-mail provider take whatever address is left.
        None if free and fits and of_name == "name-unrelated" else of_name,
        "from-new-ending" if owner.kind == "new" else None,
        "from-hosted" if is_hosted else None,
        "from-free-mail" if free else None,
        # Mailing services make up names below their own.
        "from-random" if _UNPRONOUNCEABLE.search(owner.domain) and "xn--" not in domain else None,
    ]
    return Author(tuple(filter(None, facts)), may_be_person, fits, bool(stand_in), via_fits)


def is_mentioned(domain: str, content: Content) -> bool:
    """Whether the subject or the text has the name of the domain, however it is spaced."""
    label = _bare_label(owner_of(domain).label).encode().translate(None, _SEPARATORS)
    return label in content.text or any(
        label in without(each, _SEPARATORS) for each in (content.subject, content.text)
    )


def _bare_label(label: str) -> str:
    """Less what firms add when their own name is taken, or for their mail."""
    found = _DRESSED_LABEL.fullmatch(label)
    return found[1] if found else label


def _fits_address(words: list[str], local: str, free: bool) -> bool:
    if not ROLES.isdisjoint(_WORD.findall(local)):
        return False
    # A name in another script cannot be compared with an address.
    if free or not any(map(str.isascii, words)):
        return True
    initials = "".join(word[0] for word in words)
    return local == initials or any(len(word) > 1 and word[:4] in local for word in words)


def _is_in_address(words: list[str], local: str, owner: Owner) -> bool:
    label = owner.label.replace("-", "")
    return bool(words) and (_is_in_label(words, label) or words == _WORD.findall(local))


def _name_fact(plain: str, words: list[str], owner: Owner, brand: bool) -> str | None:
    if not any(map(str.isascii, words)):
        return None
    if "@" in plain and any(owner_of(shown) != owner for shown in _SHOWN_DOMAIN.findall(plain)):
        return "name-shows-other-address"
    label = "" if is_free_mail(owner.domain) or owner.kind == "hosted" else owner.label
    if brand:
        # Brands have many domains, but seldom such as paypal-login.com or paypal.shop.
        is_theirs = label.startswith(BRAND_LABELS) and "-" not in label
        # Such as a bank's name beside that of a card.
        is_partner = _is_in_label(words, label) and not any(each in label for each in BRANDS)
        if owner.kind == "new" or not (is_theirs or is_partner):
            return "name-borrows-brand"
    if _is_in_label(words, label.replace("-", "")):
        return "name-matches-domain"
    return "name-unrelated"


def _brand_places(words: list[str]) -> list[int]:
    """At which words the name of a brand starts."""
    shapes = shape_of(" ".join(words)).split()
    runs = (shapes[at : at + MOST_WORDS_OF_A_BRAND] for at in range(len(shapes)))
    return [at for at, run in enumerate(runs) if not _BRAND_SHAPES.isdisjoint(accumulate(run))]


def _is_in_label(words: list[str], label: str) -> bool:
    telling = (word for word in words if len(word) >= LEAST_TELLING_LETTERS and word not in ROLES)
    if label in words or any(word in label for word in telling):
        return True
    initials = "".join(word[0] for word in words if word not in ("the", "of", "and"))
    return len(label) >= LEAST_TELLING_LETTERS and (label in "".join(words) or label == initials)
