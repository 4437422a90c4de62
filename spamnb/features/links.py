"""Tokens for where links really lead."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

MAX_URL_CHARACTERS = 2048
MAX_LABELS = 4

# As browsers read it: any slashes, either way round, and what stands before an @ is a user name.
_URL = re.compile(
    r"(?:(?:https?|ftp):[/\\]*+|[/\\]{2}|mailto:)(?:[^/\\?#]*@)?([^/\\?#:]++)", re.IGNORECASE
)
_URL_IN_TEXT = re.compile(rb"://(?:[^\s/\\?#<>]*@)?([\w.%\x80-\xff-]{1,253})")
_IGNORED_IN_URLS = str.maketrans("", "", "\t\r\n")
_NUMERIC_HOST = re.compile(r"(?:0x[0-9a-f]++|[0-9.])++|\[.*")


def hosts_in_text(plain: bytes) -> set[str]:
    return {host.decode(errors="replace") for host in _URL_IN_TEXT.findall(plain)}


def hosts_of(urls: Iterable[str]) -> set[str]:
    tidy = (url[:MAX_URL_CHARACTERS].strip().translate(_IGNORED_IN_URLS) for url in urls)
    return {found[1] for found in map(_URL.match, tidy) if found}


def host_tokens(host: str) -> Iterator[bytes]:
    """The host and the domains above it, since a sender changes the left of a name most easily."""
    name = _ascii_name(unquote(host).lower()[-253:]).strip(".")
    if _NUMERIC_HOST.fullmatch(name):
        yield b"link:numeric"
        yield b"link:" + name.encode()
        return
    labels = name.encode().split(b".")[-MAX_LABELS:]
    for start in range(len(labels)):
        yield b"link:" + b".".join(labels[start:])


def _ascii_name(host: str) -> str:
    if host.isascii():
        return host
    try:
        return host.encode("idna").decode()
    except UnicodeError:
        return "invalid"
