"""Settings made ready to serve with. All that can be wrong with them is found here, at once."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from spamnb.errors import InputError
from spamnb.filter import Judge
from spamnb.server.addresses import (
    FORWARDING,
    MAILDIR,
    PROTOCOLS,
    Address,
    describe,
    leads_to,
    parse_address,
)
from spamnb.settings import Settings

MAX_WORKERS = 256

Network = IPv4Network | IPv6Network


@dataclass(frozen=True, eq=False)
class Config:
    settings: Settings
    listen: tuple[Address, ...]
    networks: tuple[Network, ...]
    forward: Address | None
    listen_tls: ssl.SSLContext | None
    forward_tls: ssl.SSLContext | None
    judge: Judge

    @classmethod
    def load(cls, settings: Settings, previous: "Config | None" = None) -> "Config":
        """Read the model and the certificates. It blocks, and raises SpamnbError.

        The model of `previous` stays in use if the settings still name it, even if it was lost.
        """
        if settings.max_in_flight < settings.max_size:
            raise InputError("max_in_flight must not be below max_size")
        if settings.workers > MAX_WORKERS:
            raise InputError(f"workers: expected at most {MAX_WORKERS}")
        listen, forward = _addresses(settings)
        config = cls(
            settings,
            listen,
            tuple(map(_network, settings.allow_from)),
            forward,
            _listen_tls(settings),
            _forward_tls(settings, forward),
            Judge(settings, previous.judge if previous else None),
        )
        config.judge.warm_up()
        return config

    @property
    def forwards(self) -> bool:
        return any(address.protocol in FORWARDING for address in self.listen)

    @property
    def allows_everyone(self) -> bool:
        return any(network.prefixlen == 0 for network in self.networks)

    def allows(self, host: str) -> bool:
        """The access rule: loopback, and the networks of `allow_from`."""
        return _is_allowed(host, self.networks)


# The same few mail servers connect all day.
@lru_cache(maxsize=64)
def _is_allowed(host: str, networks: tuple[Network, ...]) -> bool:
    client = ip_address(host)
    return client.is_loopback or any(client in network for network in networks)


def _addresses(settings: Settings) -> tuple[tuple[Address, ...], Address | None]:
    """Where to listen, and the next hop."""
    listen = [parse_address(text, "listen", PROTOCOLS) for text in settings.listen]
    if not listen:
        raise InputError("listen: expected at least one address")
    if settings.per_mailbox and not {"milter", "lmtp"} <= {each.protocol for each in listen}:
        raise InputError("per_mailbox needs both a milter and an LMTP listener")
    if settings.metrics:
        listen.append(parse_address(settings.metrics, "metrics", ["http"]))
    forward = None
    if settings.forward:
        forward = parse_address(settings.forward, "forward", (*FORWARDING, MAILDIR))
    for address in listen:
        if not forward and address.protocol in FORWARDING:
            raise InputError(
                f"the listener {address} needs a next hop: "
                "give --forward HOST:PORT, or --forward maildir:PATH to try it out"
            )
        if forward and leads_to(forward, address):
            raise InputError(f"the relay would forward to itself: {forward} is {address}")
    return tuple(dict.fromkeys(listen)), forward


def _network(text: str) -> Network:
    text = text.strip()
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        raise InputError(
            f"allow_from: expected an address or a network, such as 192.0.2.0/24, not {text!r}"
        ) from None
    # One slip, as /2 for /32, would let in a quarter of the world.
    if network.network_address != ip_address(host := text.partition("/")[0]):
        raise InputError(f"allow_from: {text!r} is ambiguous; write {host} or {network}")
    return network


def _listen_tls(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        if settings.tls_key:
            raise InputError("tls_key needs tls_cert")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    files = " and ".join(filter(None, (settings.tls_cert, settings.tls_key)))
    with _reading("tls_cert, tls_key", files, "expected a PEM certificate and its unencrypted key"):
        # Without a password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    return context


def _forward_tls(settings: Settings, forward: Address | None) -> ssl.SSLContext | None:
    if not settings.forward_tls:
        if settings.forward_ca:
            raise InputError("forward_ca needs forward_tls")
        return None
    if not forward or not forward.host:
        raise InputError("forward_tls needs a next hop with a host name or address to verify")
    with _reading("forward_ca", settings.forward_ca, "no PEM certificate"):
        return ssl.create_default_context(cafile=settings.forward_ca)


@contextmanager
def _reading(setting: str, files: str | None, complaint: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError:
        raise InputError(f"{setting}: {complaint} in {files}") from None
    except OSError as error:
        raise InputError(f"{setting}: cannot read {files}: {describe(error)}") from None
