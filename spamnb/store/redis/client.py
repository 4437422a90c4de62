"""Talks to Redis about one kind of data, and turns every failure into one of spamnb's errors.

Nothing is tried twice. Connections are kept, since a TLS handshake twice a second would cost more
than the relay's own work; redis-py's pool makes new ones after a fork or a restart of the server.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from spamnb.errors import ModelError, NotAllowedError, SpamnbError, TemporaryError
from spamnb.store.kind import SECONDS_TO_WAIT_FOR_A_TRAINER, Kind, allowed_wait
from spamnb.store.redis import scripts
from spamnb.store.redis.address import RedisAddress

POLL_SECONDS = 0.05
OLDEST_VERSION = 7

_WRITING_FILES = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
_CONNECTIONS: dict[str, Any] = {
    "redis": redis.Connection,
    "rediss": redis.SSLConnection,
    "redis+unix": redis.UnixDomainSocketConnection,
}


class ReadOnlyError(TemporaryError):
    """The server answers, but takes no writes for now."""


class NoAnswerError(TemporaryError):
    """The command may or may not have reached the server."""


_CLUSTER = "Moved|Ask|Cluster|Response: (SELECT is not allowed in cl|Script attempted.* cluster)"
_FORBIDDEN = "NoPermission|Response: (ACL failure|The user executing the script can't)"
# The first that matches the start of "CLASS: TEXT", for redis-py's error less the word Error. What
# follows may quote an address, a user or a key, so it must decide nothing.
_CAUSES: tuple[tuple[str, type[SpamnbError], str], ...] = (
    ("Authentication|Response: WRONGPASS", ModelError, "Redis wants another user name or password"),
    (_FORBIDDEN, NotAllowedError, "Redis forbids this user: {}"),
    ("BusyLoading", TemporaryError, "Redis is still loading its data"),
    ("OutOfMemory|Response: OOM ", TemporaryError, "Redis is full: raise its maxmemory"),
    ("ReadOnly|Response: READONLY", ReadOnlyError, "Redis is a read-only replica"),
    ("Response: (MISCONF|NOREPLICAS)", ReadOnlyError, "Redis takes no writes: {}"),
    ("Response: WRONGTYPE", ModelError, "its keys hold something that spamnb did not write"),
    (_CLUSTER, ModelError, "spamnb cannot use Redis Cluster"),
    ("Response: DB index", ModelError, "Redis has no database of that number"),
    ("Response: (?i:unknown (redis |sub)?command)", NotAllowedError, "Redis lacks a command: {}"),
    ("InvalidResponse", ModelError, "what answers there is not Redis"),
    ("Timeout", NoAnswerError, "Redis did not answer in time"),
    ("Connection", NoAnswerError, "Redis is out of reach: {}"),
    ("", TemporaryError, "Redis failed: {}"),
)
# Redis 6 puts this before the error of a command in a script.
_SCRIPT_WRAPPING = re.compile(r"^Error running script \(call to \w+\): (@user_script: ?\d+: )*-?")


class RedisClient:
    def __init__(self, address: RedisAddress, kind: Kind) -> None:
        self.location, self.kind = address.location, kind
        self.title = f"the {kind.name} {self.location}"
        self.prefix = f"spamnb:{address.name}:{kind.tag and kind.tag + ':'}"
        self._password: bytes | None = address.connection["password"]
        self._address = address
        self._by_timeout: dict[float, redis.Redis] = {}

    @property
    def _redis(self) -> Any:
        """A connection's timeouts are fixed, so each wait has a pool of its own."""
        timeout = allowed_wait(self._address.timeout)
        if timeout not in self._by_timeout:
            pool = redis.ConnectionPool(
                _CONNECTIONS[self._address.scheme],
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                socket_timeout=timeout,
                socket_connect_timeout=timeout,
                **self._address.connection,
            )
            self._by_timeout[timeout] = redis.Redis(connection_pool=pool)
        return self._by_timeout[timeout]

    def format(self) -> int:
        """The version of what is stored, or 0 if there is nothing."""
        return self.checked_format(self.get("format")[0])

    def checked_format(self, stored: bytes | None) -> int:
        if stored is None:
            return 0
        if not re.fullmatch(rb"[1-9][0-9]{0,8}", stored):
            raise ModelError(
                f"{self.location} is not a spamnb {self.kind.name}, or is damaged: "
                f"see its keys, {self.prefix}*"
            )
        self.kind.check_format(int(stored), self.location)
        return int(stored)

    def migrate(self) -> None:
        """Make the data, or bring it to the newest format, in one step."""
        if self.format() < len(self.kind.steps):
            self.run(scripts.PRELUDE + scripts.migration(self.kind), os.urandom(16).hex())

    def get(self, *keys: str) -> list[bytes | None]:
        """The values of some of its keys, from one instant."""
        with self._explaining():
            return list(self._redis.mget([self.prefix + key for key in keys]))

    def call(self, command: str, key: str, *arguments: object) -> Any:
        """Run a command on one of its keys."""
        with self._explaining():
            return self._redis.execute_command(command, self.prefix + key, *arguments)

    def run(self, script: str, token: str, *arguments: object) -> Any:
        with self._explaining():
            return self._redis.eval(script, 0, self.prefix, token, *arguments)

    def key_names(self) -> set[str]:
        """Empty, if the server does not tell this user."""
        with suppress(NotAllowedError), self._explaining():
            found = self._redis.scan_iter(self.prefix + "*", count=10_000)
            return {key.decode(errors="replace").removeprefix(self.prefix) for key in found}
        return set()

    def info(self, section: str) -> dict[str, Any]:
        """Empty, if the server does not tell this user."""
        with suppress(NotAllowedError), self._explaining():
            return dict(self._redis.info(section))
        return {}

    def refuse_unfit(self) -> None:
        """Before a write: raise if the server says that it would lose data, or not erase it."""
        self._refuse_old()
        memory = self.info("memory")
        if memory.get("maxmemory") and "allkeys" in memory.get("maxmemory_policy", ""):
            raise ModelError(
                f"{self.title}: this Redis would drop data when it is full; "
                "set its maxmemory-policy to noeviction"
            )

    def scrub(self) -> str | None:
        """Have the server write its files anew, since they hold deleted data.

        If this user may not, the result says what is left to do.
        """
        self._refuse_old()
        state = self.info("persistence")
        if not state:
            return self._unscrubbed("INFO", "BGSAVE, and BGREWRITEAOF if appendonly is on,")
        logs, denied = state.get("aof_enabled"), []
        # A server that started from its log does not tell whether an earlier run left a dump.
        dumps = logs or state.get("rdb_saves") or state.get("rdb_last_load_keys_loaded")
        for command, needed, outcome in (
            ("BGREWRITEAOF", logs, "aof_last_bgrewrite_status"),
            ("BGSAVE", dumps, "rdb_last_bgsave_status"),
        ):
            if needed:
                self._wait_for_the_disk()
                try:
                    with self._explaining():
                        self._redis.execute_command(command)
                except NotAllowedError:
                    denied.append(command)
                    continue
                self._wait_for_the_disk()
                if self.info("persistence").get(outcome) == "err":
                    raise TemporaryError(
                        f"{self.title}: Redis's files still hold erased data, since {command} "
                        "failed; see its log, and then run that command"
                    )
        return self._unscrubbed(" or ".join(denied), " and ".join(denied)) if denied else None

    def _unscrubbed(self, denied: str, needed: str) -> str:
        return (
            f"Redis's files may still hold the erased data, since this Redis user may not run "
            f"{denied}; run {needed} as one who may"
        )

    def _refuse_old(self) -> None:
        """Redis 6 does not tell whether it has a dump. Valkey calls itself 7.2 here."""
        version = str(self.info("server").get("redis_version", ""))
        if (major := version.partition(".")[0]).isdigit() and int(major) < OLDEST_VERSION:
            raise ModelError(
                f"{self.title}: this is Redis {version}, which spamnb only reads; "
                f"upgrade to Redis {OLDEST_VERSION} or Valkey"
            )

    def _wait_for_the_disk(self) -> None:
        deadline = time.monotonic() + SECONDS_TO_WAIT_FOR_A_TRAINER
        while any(map(self.info("persistence").get, _WRITING_FILES)):
            if time.monotonic() > deadline:
                raise TemporaryError(f"{self.title}: Redis's files may still hold erased data")
            time.sleep(POLL_SECONDS)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OSError) as error:
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> SpamnbError:
        # A server that does not know a command quotes its arguments, and AUTH has the password.
        text = _SCRIPT_WRAPPING.sub("", str(error))
        text = re.split(", with args| script: [0-9a-f]{40}", text)[0].rstrip(". ")
        named = f"{type(error).__name__.removesuffix('Error')}: {text}"
        _, kind, cause = next(each for each in _CAUSES if re.match(each[0], named))
        if self._password:
            text = text.replace(self._password.decode(errors="replace"), "***")
        return kind(f"{self.title}: {cause.format(text)}")
