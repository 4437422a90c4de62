"""Reads rules from SpamAssassin's settings, a table, a plain list, or `spamnb rule list`.

A line that gives no rule is named, with the reason. Far too many of those raise InputError.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from io import StringIO
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.mail.addresses import domain_of
from spamnb.policy.rule_table import Table, UnknownTable
from spamnb.policy.rules import (
    LIST,
    NO_PATTERN,
    Action,
    Rule,
    is_glob,
    is_usual,
    normal_pattern,
    normal_user,
)
from spamnb.reading.sender.domains import in_unicode, owner_of
from spamnb.regex import regex

_KEYWORDS: dict[str, Action] = {
    "allow": "allow",
    "welcomelist_from": "allow",
    "whitelist_from": "allow",
    "block": "block",
    "blocklist_from": "block",
    "blacklist_from": "block",
}
# The second column of Postfix's access tables, and the like.
_ACTIONS: dict[str, Action] = {
    "allow": "allow",
    "ok": "allow",
    "permit": "allow",
    "block": "block",
    "reject": "block",
    "discard": "block",
    "deny": "block",
}
# access(5), with those that make no rule.
_VERB = regex(
    r"(?i)ok|permit\w*|reject\w*|discard|[45][0-9][0-9]|defer\w*|dunno|hold|warn|info|bcc|filter"
    r"|prepend|redirect"
)
# In a pasted header, or a line of Postfix's log.
_OTHER_FIELD = regex(r"(?i)^\s*+(?:[\w-]{1,20}-)?(?:to|b?cc|id|references):\s|\b(?:to|id)=<")
# RFC 6761, and what sites use among themselves.
_PRIVATE_ENDINGS = (
    "example",
    "test",
    "invalid",
    "localhost",
    "localdomain",
    "local",
    "internal",
    "lan",
)
_COMMENT = regex(r"(?<!\\)#.*|^\s*+(?://|;\s).*")
# As a mail program copies it: `Ada King <ada@example.org>`.
_NAMED_ADDRESS = regex(
    r'(?:^|(?<=[,;\t]))[ "]{0,9}+(?:[^"<>@]{0,99}+"[ "]{0,9}+|[^"<>@,;\t]{0,99}+)'
    r'<([^<>]*+)>(?![^\s,;"])'
)
_SEPARATORS = regex(r"[\s,;\"\ufeff\u201c\u201d\u201e]+")
LONGEST_LINE = 100_000
MOST_LEFT_OUT = 100_000


class _Entry(NamedTuple):
    line: int
    action: Action | None
    patterns: list[str]
    user: str | None


class LeftOut(NamedTuple):
    line: int
    text: str
    reason: str


class RuleFile(NamedTuple):
    rules: list[tuple[str | None, Rule]]
    """Each with the user whom its line names, if it names one."""
    left_out: list[LeftOut]
    plain: bool
    """Whether a pattern stood alone, with no word on whether to allow or to block it."""


def action_named_by(file_name: str) -> Action | None:
    """For the usual names of lists, such as `whitelist.txt` or Outlook's `Blocked Senders.txt`."""
    if re.match(r"(?i)allow|welcome|white|safe", file_name):
        return None if re.search(r"(?i)bl[ao]ck", file_name) else "allow"
    if re.match(r"(?i)bl[ao]ck", file_name):
        return None if re.search(r"(?i)allow|welcome|white|safe", file_name) else "block"
    return None


def read_rules(text: str, plain: Action | None, domains: Sequence[str] = ()) -> RuleFile:
    """`plain` is the action for a pattern that stands alone."""
    rules, left_out, has_plain = [], list[LeftOut](), False
    earlier: dict[tuple[str | None, str], tuple[Action, int]] = {}

    def leave_out(line: int, text: str, reason: str) -> None:
        left_out.append(LeftOut(line, text, reason))
        if len(left_out) > MOST_LEFT_OUT:
            raise InputError(
                f"over {MOST_LEFT_OUT:,} lines or words are no rules, so nothing was imported; "
                f"the first is in line {left_out[0].line}: {left_out[0].reason}"
            )

    entries = list(_entries(text, domains, leave_out))
    # In a table with no headings, the recipients give themselves away by coming again.
    rows = (each.patterns for each in entries if not each.action and len(each.patterns) > 1)
    in_rows = Counter(word for row in rows for word in set(row[1:]))
    for number, action, patterns, user in entries:
        for column, pattern in enumerate(patterns):
            has_plain |= not action
            is_own = column and plain == "block" and domain_of(pattern) in domains
            if column and not action and (in_rows[pattern] > 1 or is_own):
                leave_out(number, pattern, "it looks like the recipient in a table")
            elif chosen := action or plain:
                rules.append((user, Rule(chosen, pattern)))
                was, at = earlier.get((user, pattern), (chosen, number))
                if was != chosen:
                    leave_out(at, pattern, f"line {number} says to {chosen} it")
                earlier[user, pattern] = chosen, number
            elif len(left_out) < MOST_LEFT_OUT:  # A long list is still a list.
                leave_out(number, pattern, "it needs --allow or --block")
    return RuleFile(rules, sorted(left_out, key=lambda each: each.line), has_plain)


def _entries(
    text: str, domains: Sequence[str], leave_out: Callable[[int, str, str], None]
) -> Iterator[_Entry]:
    table: Table | None = None
    unknown: UnknownTable | None = None
    for number, line, is_continuation in _lines(text):
        if not table and is_usual(line) and _is_an_ending(line.rpartition(".")[2]):
            yield _Entry(number, None, [line], None)
            continue
        try:
            if len(line) > LONGEST_LINE:
                raise InputError(f"it is longer than {LONGEST_LINE} characters")
            if is_continuation and not table:
                raise InputError(
                    "it is indented, so in a Postfix table it continues the line above"
                )
            if headings := Table.headed_by(line):
                table = headings
                continue
            unknown = UnknownTable.headed_by(line) or unknown
            action, words, user = _split_row(line, table) if table else _split(line)
            if unknown and not (table or action) and len(words) > 1 and unknown.has_row(line):
                raise InputError("call its table's column of senders From or Sender")
            user = normal_user(user, domains) if user else None
        except InputError as error:
            leave_out(number, line.strip(), str(error))
            continue
        patterns = []
        for word in words:
            try:
                _check_likely(pattern := normal_pattern(word))
                patterns.append(pattern)
            except InputError as error:
                leave_out(number, word, str(error).rpartition(NO_PATTERN)[2])
        yield _Entry(number, action, patterns, user)


def _lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Those that say something: each with its number, and whether it continues a table's entry."""
    start, held, in_entry = 0, "", False
    for number, line in enumerate(StringIO(text.replace("\r\r\n", "\n"), newline=None), 1):
        line = line.removesuffix("\n")
        words = [line] if is_usual(line) else _words(_without_comment(line[:LONGEST_LINE]))
        if not words:
            continue
        # access(5): a line that starts with white space continues the one before.
        is_indented = line[0] in " \t"
        if held and is_indented and _VERB.fullmatch(words[0]):
            held, in_entry = f"{_without_comment(held)} {line}", True
            continue
        if held:
            yield start, held, False
        if not is_indented:
            in_entry = _is_pattern(words[0]) and len(words) > 1 and not _is_pattern(words[1])
        start, held = number, line if len(words) == 1 and not is_indented else ""
        if not held:
            yield number, line, is_indented and in_entry
    if held:
        yield start, held, False


def _split(line: str) -> tuple[Action | None, list[str], str | None]:
    """What a line does, to which patterns, and for whom."""
    line = _without_comment(line)
    first, *words = _words(line) or [""]
    # SpamAssassin reads a dash in a setting's name as an underscore.
    if action := _KEYWORDS.get(first.lower().replace("-", "_").rstrip(":")):
        if not words:
            raise InputError("it has no pattern")
        if first.lower() == action and words[1:2] == ["for"] and len(words) == 3:
            return action, words[:1], words[2]
        return action, words, None
    if re.fullmatch(r"[A-Za-z]++_\w++", first):
        raise InputError(f"spamnb has no rule like {first}")
    if words and (action := _action_of(words[0])):
        return action, [first], None
    if _OTHER_FIELD.search(line):
        raise InputError("it names a recipient or a message, and rules match senders")
    return None, _patterns_in(line), None


def _split_row(line: str, table: Table) -> tuple[Action | None, list[str], str | None]:
    sender, recipient, says = table.read(line)
    if not (words := _patterns_in(sender.replace("\\#", "#"))):
        raise InputError("its column of senders is empty")
    if says is None:
        # Whatever its heading, a column that says what to do outranks --allow and --block.
        named = (_ACTIONS.get(cell.lower()) for cell in table.cells(line))
        return next(filter(None, named), None), words, None
    if not (action := _action_of(says)):
        raise InputError(f"spamnb has no action like {says[:40]!r}")
    # With an action beside it, a recipient is the one whose rule it is.
    return action, words, None if recipient == "*" else recipient


def _patterns_in(text: str) -> list[str]:
    words = _words(_NAMED_ADDRESS.sub(r" \1", text).replace("|", " "))
    # Else the domain in `score URIBL example.org`, or in a sentence, would become a rule.
    if len(words) > 1 and not all(map(_is_pattern, words)):
        raise InputError("it is neither a rule nor a list of patterns")
    return words


def _check_likely(pattern: str) -> None:
    """Refuse what has the form of a pattern, but is something else that the file holds."""
    local, _, domain = pattern.rpartition("@")
    if pattern.startswith(LIST):
        return
    if local.startswith(tuple("^!/.")) or local == "%":
        raise InputError("it is in another program's notation; the wildcards are * and ?")
    if local.startswith("-") or _has_stray_mark(local + in_unicode(domain)):
        raise InputError("it holds punctuation that is no part of an address")
    if re.fullmatch(r"([0-9]+\.){2,3}[*?]+", domain):
        raise InputError("rules match senders, not IP addresses")
    ending = domain.rpartition(".")[2]
    if not (is_glob(ending) or _is_an_ending(ending)):
        raise InputError(f"no public domain ends in .{ending}; if you mean it, add it by hand")


def _is_an_ending(label: str) -> bool:
    # South Africa has no rule of its own in the public suffix list, only co.za and the like.
    return label in _PRIVATE_ENDINGS or owner_of(f"any.co.{label}").kind != "unknown"


def _has_stray_mark(text: str) -> bool:
    """Such as a bullet or a curly quote. The two middle dots belong to words (RFC 5892)."""
    foreign = () if text.isascii() else (c for c in text if not c.isascii() and c not in "·・")
    return any(unicodedata.category(each)[0] == "P" for each in foreign)


def _action_of(word: str) -> Action | None:
    return "block" if re.fullmatch("5[0-9][0-9]", word) else _ACTIONS.get(word.lower())


def _is_pattern(word: str) -> bool:
    return any(mark in word for mark in ".@*:")


def _without_comment(line: str) -> str:
    return _COMMENT.sub("", line).replace("\\#", "#")


def _words(line: str) -> list[str]:
    words = (word.strip("'\u2018\u2019") for word in _SEPARATORS.split(line) if word)
    return [word[7:] if word[:7].lower() == "mailto:" else word for word in words]
