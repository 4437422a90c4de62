"""Where the page listens, and the names under which browsers may ask for it.

`locate` raises InputError for a wrong `bind` or `web_url`.
"""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from spamnb.errors import InputError
from spamnb.server.addresses import Address, is_loopback, parse_address, reachable
from spamnb.settings import Settings
from spamnb.store.handle import Store

DEFAULT_BIND = "127.0.0.1:9626"
SIGN_IN_PATH = "/sign-in"

_HOST = r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::[0-9]{1,5})?"
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Location(NamedTuple):
    bind: Address
    proxy: str | None
    """The `web_url`, spelled as a browser spells an origin."""

    @property
    def url(self) -> str:
        return self.proxy or str(reachable(self.bind))

    @property
    def has_tls(self) -> bool:
        return self.url.startswith("https:")

    @property
    def is_local(self) -> bool:
        """Whether its links lead to loopback for want of a `web_url`."""
        return not self.proxy and is_loopback(reachable(self.bind))

    def link(self, token: str) -> str:
        return f"{self.url}{SIGN_IN_PATH}?token={token}"

    def answers_to(self, host: str) -> bool:
        """Any other name may be a stranger's that resolves to us. Tunnels change the port."""
        if not (name := _name_in(host)):
            return False
        if name in ("localhost", self.bind.host.lower(), _name_in(self.url.partition("//")[2])):
            return True
        number = _as_number(name)
        return number is not None and (number.is_loopback or self.bind.host in _LOOPBACK_OF)

    def is_own_origin(self, origin: str, host: str) -> bool:
        return origin == self.proxy or origin.partition("://")[2] == host.lower()


def locate(settings: Settings, *, last_used: bool = False) -> Location:
    """With `last_used`, an unset `bind` stands for where the page last listened."""
    bind = settings.bind or (last_used and Store(settings.model_location).keys.page_address())
    address = parse_address(bind or DEFAULT_BIND, "bind", ["http"])
    if address.path and not settings.web_url:
        raise InputError("bind: a browser cannot reach a Unix socket, so set web_url too")
    return Location(address, _origin(settings.web_url) if settings.web_url else None)


def _origin(url: str) -> str:
    origin = url.strip().lower().removesuffix("/")
    if not re.fullmatch(f"https?://{_HOST}", origin):
        raise InputError(
            f"web_url: expected a URL with no path, such as https://spam.example.org, not {url!r}"
        )
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _name_in(host: str) -> str | None:
    found = re.fullmatch(_HOST, host.lower())
    return found[1].strip("[]") if found else None


def _as_number(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
