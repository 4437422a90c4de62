"""The allow and block rules of the site or of one user, in a form that is searched as it is stored.

So 100,000 rules take no time to load, and little more memory than their text. The form is a hash
table: a byte of Bloom filter for each slot, where each slot's line starts, the lines with the rules
of each slot, and the number of slots. It is part of the stored format.

`normal_pattern` and `normal_user` raise InputError. The rest take normal patterns, and any sender.
"""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple
from zlib import crc32

from spamnb.errors import InputError
from spamnb.mail.addresses import LONGEST_DOMAIN, normal_address, normal_domain, person
from spamnb.regex import regex

LIST = "list:"
# RFC 3696 3
LONGEST_PATTERN = 320
NO_PATTERN = " is not a pattern: "
FORMS = "an address, a domain, a glob such as '*@example.org', or list:LIST-ID"

# RFC 5322 3.2.3, and RFC 6532 for what is not ASCII.
_LOCAL_PART = regex(r"[^\s\"(),:;<>@\[\\\]]+")
_DOMAIN = regex(r"(?!-)[a-z0-9_*?-]{1,63}(?<!-)(?:\.(?!-)[a-z0-9_*?-]{1,63}(?<!-))*")
# Nearly every pattern of a long list: an address or a domain, in the spelling that is stored.
_USUAL = regex(
    r"(?:[a-z0-9][a-z0-9_.+-]{0,63}+@)?(?:(?!-)[a-z0-9-]{1,40}+(?<!-)\.){1,5}[a-z]{2,24}"
)

Action = Literal["allow", "block"]

_SIGNS: dict[Action, str] = {"allow": "+", "block": "-"}
_NUMBER = struct.Struct("<I")
_SLOTS_PER_RULE = 4
# The top three bits of a key choose its bit in a slot's byte.
_BIT_SHIFT = 29
_WORD_ENDS = bytes.maketrans(b"@.+_=-", b"      ")
# The key of a glob that has no whole word. Every sender has it.
_NO_WORD = b""


def normal_pattern(text: str) -> str:
    """The spelling under which a pattern is stored, listed and removed."""
    if is_usual(text):
        return text
    try:
        return _normal(text.strip().lower())
    except ValueError as error:
        raise InputError(f"{_shown(text)}{NO_PATTERN}{error}") from None


def is_usual(text: str) -> bool:
    """Whether it is a pattern as it stands. This is quick, and says no to many that are."""
    return bool(_USUAL.fullmatch(text))


def normal_user(text: str, domains: Sequence[str]) -> str:
    """The person whom an address stands for. The first domain completes a bare name."""
    user = person(text.strip(), domains)
    local, at, domain = user.rpartition("@")
    with suppress(ValueError):
        if local and not is_glob(user) and _normal(user) == user:
            return user
    bare = not at and _LOCAL_PART.fullmatch(domain)
    hint = ": give all of it, or set `domain`" if bare else ""
    raise InputError(f"{_shown(text)} is not an address{hint}")


def _shown(text: str) -> str:
    return repr(text if len(text) <= LONGEST_PATTERN else f"{text[:40]}...")


def _normal(text: str) -> str:
    if len(text) > LONGEST_PATTERN:
        raise ValueError(f"it is longer than {LONGEST_PATTERN} characters")
    if not text.isprintable():
        raise ValueError("it holds an invisible character")
    if "\ufffd" in text:
        raise ValueError("it was not saved as UTF-8")
    if text.startswith(LIST):
        return LIST + _checked_list(_unbracketed(text.removeprefix(LIST).strip()))
    if "<" in text[1:]:
        raise ValueError("give the address alone, since a display name never matches")
    local, at, domain = re.sub(r"\*+", "*", normal_address(_unbracketed(text))).rpartition("@")
    domain = normal_domain(domain)
    domain = _checked_domain(f"*{domain}" if domain.startswith(".") and not local else domain)
    if local and not _LOCAL_PART.fullmatch(local):
        raise ValueError(f"expected {FORMS}")
    if not (local + domain).strip("*?."):
        raise ValueError("it would match every sender")
    # As in SpamAssassin, `*word*` may match on either side of the @.
    if not at and (not is_glob(domain) or (domain[0] == domain[-1] == "*")):
        return domain
    return f"{local or '*'}@{domain}"


def _checked_list(name: str) -> str:
    if not _LOCAL_PART.fullmatch(name) or is_glob(name):
        raise ValueError("after list: comes what the List-Id header has between < and >")
    return normal_domain(name)


def _checked_domain(domain: str) -> str:
    if not _DOMAIN.fullmatch(domain) or len(domain) > LONGEST_DOMAIN:
        raise ValueError(f"expected {FORMS}")
    if "." not in domain and "*" not in domain and domain != "localhost":
        raise ValueError(f"its domain has no dot; expected {FORMS}")
    if domain.replace(".", "").isdigit():
        raise ValueError("rules match senders, not IP addresses")
    if any(label.startswith("xn--") and is_glob(label) for label in domain.split(".")):
        raise ValueError("a wildcard cannot stand inside a name with letters outside ASCII")
    return domain


def _unbracketed(text: str) -> str:
    return text[1:-1] if text.startswith("<") and text.endswith(">") else text


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def matches(pattern: str, address: str) -> bool:
    """Whether a pattern covers an address, which is spelled as `normal_address` does."""
    if "?" in pattern:
        return fnmatchcase(address, pattern)
    if "*" not in pattern:
        if "@" in pattern:
            return address == pattern
        return address.endswith((f"@{pattern}", f".{pattern}"))
    # Compiling a glob costs more than a whole decision, and a site may have 100,000.
    first, *inner, last = pattern.split("*")
    at, end = len(first), len(address) - len(last)
    if at > end or not (address.startswith(first) and address.endswith(last)):
        return False
    for piece in inner:
        if (at := address.find(piece, at, end)) < 0:
            return False
        at += len(piece)
    return True


def exactness(pattern: str) -> tuple[int, int, int]:
    """Greatest for an address, then a list, then the domain or glob that spells out the most."""
    if pattern.startswith(LIST):
        return 1, 0, 0
    if not is_glob(pattern):
        return 2 * ("@" in pattern), len(pattern), 0
    spelled = len(pattern) - sum(map(pattern.count, "*?@"))
    # `*@example.org` covers less than `example.org`, and `*@*example.org` more.
    return 0, spelled, -1 if is_glob(pattern.rpartition("@")[2]) else 1


class Rule(NamedTuple):
    action: Action
    pattern: str

    def rank(self) -> tuple[tuple[int, int, int], bool]:
        """Of the rules that match, the greatest wins."""
        return exactness(self.pattern), self.action == "block"


class Rules:
    __slots__ = ("_data", "_slots")

    def __init__(self, data: bytes) -> None:
        """From what `pack_rules` returned."""
        self._data = data
        [self._slots] = _NUMBER.unpack_from(data, len(data) - _NUMBER.size)

    def actions(self) -> dict[str, Action]:
        """Every rule, by its pattern."""
        lines = self._data[self._slots * (1 + _NUMBER.size) : -_NUMBER.size].split()
        return dict(sorted((pattern, action) for action, pattern in map(_rule, lines)))

    def matching(self, hashed: "HashedSender") -> list[Rule]:
        data, slots, found = self._data, self._slots, []
        for key in hashed.keys:
            if data[slot := key % slots] >> (key >> _BIT_SHIFT) & 1:
                [start] = _NUMBER.unpack_from(data, slots + slot * _NUMBER.size)
                for line in data[start : data.index(b"\n", start)].split():
                    if hashed.is_matched_by(line[1:].decode()):
                        found.append(_rule(line))
        return found


class HashedSender:
    """A sender, with the hashed keys under which the rules that match it would be filed."""

    __slots__ = ("_address", "_list", "_untagged", "keys")

    def __init__(self, address: str, list_id: str = "") -> None:
        self._address = self._untagged = address
        self._list = list_id and LIST + list_id
        text = address.encode(errors="replace")
        keys = [_NO_WORD, text, *text.translate(_WORD_ENDS).split()]
        if "+" in address:
            self._untagged = person(address)
            keys.append(self._untagged.encode(errors="replace"))
        if list_id:
            keys.append(self._list.encode(errors="replace"))
        domain = text[text.rfind(b"@") + 1 :][-LONGEST_DOMAIN - 1 :]
        while domain:
            keys.append(domain)
            domain = domain.partition(b".")[2]
        self.keys = set(map(crc32, keys))

    def is_matched_by(self, pattern: str) -> bool:
        if pattern.startswith(LIST):
            return pattern == self._list
        address, untagged = self._address, self._untagged
        return "@" in address and (
            matches(pattern, address) or (untagged != address and matches(pattern, untagged))
        )


def pack_rules(actions: Mapping[str, Action]) -> bytes:
    """Empty if there are none, so that no part is stored."""
    if not actions:
        return b""
    choices = {pattern: _possible_keys(pattern) for pattern in sorted(actions)}
    # Under its rarest key, a glob is tried on the fewest senders.
    uses = Counter(key for keys in choices.values() for key in keys)
    slots = _SLOTS_PER_RULE * len(actions) + 1
    bits, filed = bytearray(slots), defaultdict(list)
    for pattern, keys in choices.items():
        key = crc32(min(keys, key=uses.__getitem__, default=_NO_WORD))
        bits[key % slots] |= 1 << (key >> _BIT_SHIFT)
        filed[key % slots].append(_SIGNS[actions[pattern]] + pattern)
    data = bits + bytes(slots * _NUMBER.size)
    for slot, rules in filed.items():
        _NUMBER.pack_into(data, slots + slot * _NUMBER.size, len(data))
        data += f"{' '.join(rules)}\n".encode()
    return bytes(data) + _NUMBER.pack(slots)


def _possible_keys(pattern: str) -> list[bytes]:
    """The pattern itself; for a glob, the domain and the words that every match must have."""
    if not is_glob(pattern):
        return [pattern.encode()]
    text = pattern.replace("?", "*").encode()
    ending = text.rpartition(b"*")[2]
    domain = ending.partition(b"@" if b"@" in ending else b".")[2]
    return [key for key in (domain, *text.translate(_WORD_ENDS).split()) if key and b"*" not in key]


def _rule(line: bytes) -> Rule:
    return Rule("allow" if line.startswith(b"+") else "block", line[1:].decode())
