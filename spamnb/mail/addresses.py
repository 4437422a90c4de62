"""Mail addresses in the one spelling by which they are compared. Any text is accepted."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from spamnb.mail.fields import decode_field
from spamnb.regex import regex

# RFC 1035 2.3.4
LONGEST_DOMAIN = 253
MAX_LIST_BYTES = 2048
# Postfix cuts a field at 100 KB.
MAX_PADDED_BYTES = 128 << 10
MOST_PADDED_ADDRESSES = 100
# RFC 5321 4.5.3.1
LONGEST_ADDRESS = 320
LONGEST_REMEMBERED = 200
# IDNA spelling is slow, and the slower the more kinds of letter there are. Real names have fewer.
LONGEST_FOREIGN_DOMAIN = 80
MOST_FOREIGN_LETTERS = 30

_ENCLOSED = rb'"(?>[^"\\]|\\.)*+"|\([^()]*+\)'
# RFC 5322 3.4: a quoted string, a comment, an address in brackets, a separator or a word.
_PIECE = regex(_ENCLOSED + rb'|<[^<>]*+>?|[,;]|(?>\\"|[^\s"(<,;])++', re.S)
_QUOTED_OR_COMMENT = regex(_ENCLOSED + rb"|\\.", re.S)
# Nearly every From: some words or a quoted name, and an address in brackets.
_USUAL_MAILBOX = regex(
    rb'\s*+(?:"([^"\\]*+)"|([^"\\(<,;@]*+))\s*+<([\w.+=-]++@[a-zA-Z0-9][\w.-]*+(?<![_.-]))>\s*+'
)
_PLAIN_ADDRESS = regex(rb"<?[\w.+=-]++@[\w.-]++>?")
_ADDRESS_SPEC = regex(rb'(?>"(?>[^"\\]|\\.)*+"|[^\s"@])++@[^\s"@]++')
_SPACED = regex(rb" ?([@.]) ?")
_COMMENT_PIECE = regex(rb'"(?>[^"\\]|\\.)*+"|\\.|[^"\\()]++|.', re.S)
# What mail programs do not show: a source route (RFC 5322 4.4), the name of a group, `mailto:`,
# brackets, control characters, and quotes or punctuation around it all.
_TRIMMINGS = regex(rb"""^[<'\[]*+(?:[^":]*:)?|[<>\0-\x1f\x7f]|(?<=\w)['",;:)]++(?=>*+$)""")
_BRACKETED = regex(rb"<([^<>]*+)")
_WRITTEN_DOMAIN = regex(rb"@([^@,;\s]*+)")
# Brackets that hold nothing, or that make up a mailbox with no address.
_VOID = regex(rb"<\s*+>|<[^<>@]*+>\s*+[,;]|<[^<@]*+$")
_USUAL_DOMAIN = regex(r"[a-zA-Z0-9][a-zA-Z0-9_.-]*+(?<![_-])|\[(?i:ipv6:)?[\da-fA-F.:]++\]")
# What IDNA takes for a dot, and the punctuation that RFC 5892 allows inside a label.
_PUNCTUATION = ".\u3002-_\u00b7\u0375\u05f3\u05f4\u30fb"
_JOINERS = "\u200c\u200d"
_BLANK_LETTERS = "\u115f\u1160"
_QUOTING = regex(r'"|\\(.)')
_ATOMS = regex(r"[^\s\"(),:;<>@\[\\\]]+")


class Mailbox(NamedTuple):
    name: str
    """The display name, decoded."""
    address: str
    """As `normal_address` gives it, or empty."""


def read_mailboxes(value: bytes, limit: int = MAX_LIST_BYTES) -> tuple[Mailbox, ...]:
    """Those of a field such as From. Unlike `email.utils`, it makes the best of a broken one."""
    if len(value) <= LONGEST_REMEMBERED:
        return _remembered(value)
    return _mailboxes(_ends(value, limit))


def read_from(value: bytes) -> tuple[Mailbox, ...]:
    """Like `read_mailboxes`, but it looks through padding, and may then give a mailbox twice."""
    if len(value) <= MAX_LIST_BYTES:
        return read_mailboxes(value)
    squeezed = b" ".join(_less_comments(_ends(value, MAX_PADDED_BYTES)).split())
    found = read_mailboxes(squeezed)
    if len(squeezed) > MAX_LIST_BYTES:
        pieces = dict.fromkeys(_PIECE.findall(squeezed))
        addresses = (each for each in pieces if b"@" in each and each[0] not in b'"(')
        # Those in brackets go first, as they do for a reader.
        chosen = islice(sorted(addresses, key=lambda each: each[:1] != b"<"), MOST_PADDED_ADDRESSES)
        found += read_mailboxes(
            b",".join(_ends(each, LONGEST_ADDRESS) for each in chosen), MAX_PADDED_BYTES
        )
    # A comment may hold the name.
    return found + read_mailboxes(value)


def _ends(value: bytes, limit: int) -> bytes:
    """Padding must hide neither the name nor the address."""
    return value if len(value) <= limit else value[: limit // 2] + value[-limit // 2 :]


def _mailboxes(value: bytes) -> tuple[Mailbox, ...]:
    if not (usual := _USUAL_MAILBOX.fullmatch(value)):
        return _any_mailboxes(value)
    name = usual[1] or b" ".join((usual[2] or b"").split())
    return (Mailbox(decode_field(name, b"").strip(), usual[3].decode().lower()),)


def _any_mailboxes(value: bytes) -> tuple[Mailbox, ...]:
    mailboxes: list[Mailbox] = []
    name: list[bytes] = []
    address, start = b"", 0
    for found in _PIECE.finditer(value):
        piece = found[0]
        if piece in (b",", b";"):
            # A comma before any address is part of a name that lacks its quotes.
            if address:
                mailboxes.append(_mailbox(name, address, value[start : found.start()]))
                name, address, start = [], b"", found.end()
        elif piece[0] == ord("<") and address[:1] == b"<" and b"@" in address:
            # Some mail programs show the first address in brackets, and some the last.
            if b"@" in piece:
                mailboxes.append(_mailbox(name, address, value[start : found.start()]))
                name, address, start = [], piece, found.start()
            else:
                name.append(piece.strip(b"<>"))
        elif piece[0] == ord("<") or not (address or piece[0] in b'"(' or b"@" not in piece):
            # Mail programs take the last address for the real one, and show the rest as the name.
            name.append(address)
            address = piece
        else:
            name.append(piece.strip(b'"'))
    if name or address:
        mailboxes.append(_mailbox(name, address, value[start:]))
    return tuple(mailboxes)


_remembered = lru_cache(maxsize=512)(_mailboxes)


def _mailbox(name: list[bytes], address: bytes, whole: bytes) -> Mailbox:
    if address[:1] not in b"<" and any(name):
        # RFC 5322 4.4: without brackets, quotes, comments and spaces may cut an address in pieces.
        spec = _SPACED.sub(rb"\1", b" ".join(_less_comments(whole).split()))
        if spec != address and _ADDRESS_SPEC.fullmatch(spec):
            name, address = [], spec
    bare = b"".join(address.split())
    if not _PLAIN_ADDRESS.fullmatch(bare):
        bare = _TRIMMINGS.sub(b"", _less_comments(bare))
    local, at, domain = bare.decode(errors="replace").strip("<>").rpartition("@")
    address_text = normal_address(f"{local}@{_trimmed(domain)}" if at else domain)
    return Mailbox(decode_field(b" ".join(name), b"").strip(), address_text)


def _trimmed(domain: str) -> str:
    """The name that a reader sees in it, without what is invisible or cannot be part of one."""
    if _USUAL_DOMAIN.fullmatch(domain):
        return domain
    text = "".join(filter(_is_kept, unicodedata.normalize("NFKC", domain[:MAX_LIST_BYTES])))
    start = next((at for at, letter in enumerate(text) if letter.isalnum()), 0)
    name = "".join(takewhile(_may_be_in_a_name, text[start:])).rstrip(_PUNCTUATION + _JOINERS)
    # RFC 5892 A.1 and A.2: only some scripts have a use for joiners.
    if (plain := "".join(each for each in name if each not in _JOINERS)).isascii():
        name = plain
    return name if "." in name or "\u3002" in name else domain


def _is_kept(letter: str) -> bool:
    is_invisible = unicodedata.category(letter) in ("Cf", "Cc") or letter in _BLANK_LETTERS
    return not is_invisible or letter in _JOINERS


def _may_be_in_a_name(letter: str) -> bool:
    return unicodedata.category(letter)[0] in "LMN" or letter in _PUNCTUATION + _JOINERS


def _less_comments(text: bytes) -> bytes:
    """RFC 5322 3.2.2: they nest, and mean nothing inside quotes. One that never ends stays."""
    kept: list[bytes] = []
    starts: list[int] = []
    for piece in _COMMENT_PIECE.findall(text):
        if piece == b")" and starts:
            del kept[starts.pop() :]
            continue
        if piece == b"(":
            starts.append(len(kept))
        kept.append(piece)
    return b"".join(kept)


def shown_addresses(authors: Sequence[Mailbox]) -> tuple[str, ...]:
    """All that a reader may be shown as the sender. With no address, a name can stand for one."""
    addresses = [each.address for each in authors if "@" in each.address]
    for name, rest in () if addresses else authors:
        text = unicodedata.normalize("NFKC", f"{name} {decode_field(rest.encode(), b'')}")
        named = read_mailboxes(text.encode(errors="replace"))
        addresses += [each.address for each in named if "@" in each.address]
    return tuple(dict.fromkeys(addresses))


def is_ambiguous(value: bytes, address: str) -> bool:
    """Whether a stricter reader, such as a DMARC check, may not find `address` in this field."""
    value = value[:MAX_LIST_BYTES]
    if (usual := _USUAL_MAILBOX.fullmatch(value)) and address == usual[3].decode().lower():
        return False
    bare = _QUOTED_OR_COMMENT.sub(b"", value)
    if bare.count(b'"') or (bare.count(b"<") > 1 and _VOID.search(bare)):
        return True
    if not _is_spelled_out(domain_of(address), bare):
        return True
    # A comment inside a comment, or a second address without brackets, may be the real one.
    return value.count(b"@") > 1 if bare.count(b"(") else bare.count(b"@") > 1 > bare.count(b"<")


def _is_spelled_out(domain: str, bare: bytes) -> bool:
    """Whether every address is in this domain, with nothing that had to be mended."""
    found = _WRITTEN_DOMAIN.findall(b" ".join(_BRACKETED.findall(bare)) or bare)
    written = {each.decode(errors="replace").lower() for each in found}
    if len(written) != 1 or "xn--" not in domain:
        return written == {domain}
    [name] = written
    is_usual = unicodedata.is_normalized("NFKC", name) and name.isprintable() and "。" not in name
    return is_usual and not name.endswith(".") and normal_domain(name) == domain


def domain_of(address: str) -> str:
    return address.rpartition("@")[2] if "@" in address else ""


def normal_domain(domain: str) -> str:
    """In lower case and, where it is a valid name, in ASCII."""
    if domain.isascii():
        return domain.lower().rstrip(".")
    from idna import IDNAError, uts46_remap

    try:
        # IDNA 2008 (RFC 5891), in which straße.de and strasse.de are two firms.
        usual = uts46_remap(domain[: 4 * LONGEST_DOMAIN], std3_rules=False).rstrip(".")
    except IDNAError:
        return domain.lower()
    foreign = {letter for letter in usual if not letter.isascii()}
    if (foreign and len(usual) > LONGEST_FOREIGN_DOMAIN) or len(foreign) > MOST_FOREIGN_LETTERS:
        return domain.lower()
    return ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}"
        for label in usual.split(".")
    )


def normal_address(address: str) -> str:
    local, at, domain = address.strip("<> ").rpartition("@")
    if '"' in local or "\\" in local:
        # RFC 5322 3.2.4: quotes that are not needed mean nothing.
        plain = _QUOTING.sub(r"\1", local)
        local = plain if _ATOMS.fullmatch(plain) else local
    return f"{local.lower()}@{normal_domain(domain)}" if at else domain.lower()


def full_address(name: str, domains: Sequence[str]) -> str:
    """The first domain completes a bare name."""
    address = normal_address(name)
    local, at, domain = address.rpartition("@")
    if at:
        return address if domain else local
    return f"{address}@{domains[0]}" if domains and address else address


def without_tag(address: str, delimiters: str = "+") -> str:
    if len(delimiters) == 1 and delimiters not in address:
        return address
    local, at, domain = address.rpartition("@") if "@" in address else (address, "", "")
    for delimiter in delimiters:
        local = local.partition(delimiter)[0] or local
    return f"{local}{at}{domain}"


def person(name: str, domains: Sequence[str] = ()) -> str:
    """Whom an account or a sender stands for. For a recipient, ask the site's directory."""
    return without_tag(full_address(name, domains))
