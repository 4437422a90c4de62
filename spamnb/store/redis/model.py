"""The model in Redis. scripts.py describes its keys.

What a relay asks for is a single MGET: it needs no lease, and works on a replica or a full server.

A commit is staged in small steps beside the model, and then published in one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import islice
from typing import TypeVar

from spamnb.errors import ModelError, NotAllowedError, SpamnbError, TemporaryError
from spamnb.store.lesson import Lesson
from spamnb.store.migrate import MODEL, unmarked, with_upgrade
from spamnb.store.model import Update
from spamnb.store.records import UNREADABLE, pack, unpack
from spamnb.store.redis import scripts
from spamnb.store.redis.address import RedisAddress
from spamnb.store.redis.client import NoAnswerError, ReadOnlyError, RedisClient
from spamnb.store.redis.lease import ReadLease, WriteLease

SECTION = "section:"
CHECKPOINT = "bookmark:"
# Redis serves nobody else during a command, so each is kept to a few milliseconds.
ITEMS_PER_COMMAND = 1000
BYTES_PER_COMMAND = 2 << 20

Item = TypeVar("Item")


class RedisView:
    """Each read is checked against the revision, so it is right even if the lease was lost."""

    def __init__(self, client: RedisClient) -> None:
        self._client = client
        self._revision = client.get("revision")
        self.format = client.format()
        self._changed = f"{client.title} changed while it was read"
        if client.call("EXISTS", "pending"):
            raise TemporaryError(
                f"{self._changed}; if this lasts, a trainer died while tidying up: "
                "run `spamnb status` as a Redis user who may write"
            )

    def sections(self, names: Sequence[str] | None = None) -> dict[str, bytes]:
        return self._values(SECTION, names)

    def checkpoints(self) -> dict[str, bytes]:
        return self._values(CHECKPOINT, None)

    def lessons(self, *, skip_damaged: bool = False) -> Iterator[Lesson]:
        if not skip_damaged:
            self.check()
        seen: set[bytes] = set()  # A scan may repeat a field.
        cursor = None
        while cursor != 0:
            cursor, records = self._client.call(
                "HSCAN", "lessons", cursor or 0, "COUNT", ITEMS_PER_COMMAND
            )
            self._check_revision()
            for fingerprint in records.keys() - seen:
                with suppress(ModelError) if skip_damaged else nullcontext():
                    yield from self._unpack(fingerprint, records[fingerprint])
            seen.update(records)

    def lessons_about(self, fingerprints: Collection[bytes]) -> Iterator[Lesson]:
        self.check()
        for batch in _batches(fingerprints):
            records = self._client.call("HMGET", "lessons", *batch)
            self._check_revision()
            for fingerprint, record in zip(batch, records, strict=True):
                yield from self._unpack(fingerprint, record or b"")

    def unknown(self) -> set[str]:
        return {key for key in self._client.key_names() if not scripts.KEY.fullmatch(key)}

    def _values(self, kind: str, names: Sequence[str] | None) -> dict[str, bytes]:
        if names is None:
            keys = map(bytes.decode, self._client.call("SMEMBERS", "parts"))
            names = [key[len(kind) :] for key in keys if key.startswith(kind)]
        found: dict[str, bytes] = {}
        for batch in _batches(names):
            found |= named(batch, self._client.get(*(kind + name for name in batch)))
        self._check_revision()
        return found

    def _unpack(self, fingerprint: bytes, record: bytes) -> list[Lesson]:
        try:
            return unpack(fingerprint, record)
        except ValueError:
            raise self._damaged(UNREADABLE) from None

    def check(self) -> None:
        found, (expected,) = self._client.call("HLEN", "lessons"), self._client.get("messages")
        self._check_revision()
        if b"%d" % found != (expected or b"0"):
            raise self._damaged("some of its keys were evicted or deleted")

    def _check_revision(self) -> None:
        if self._client.get("revision") != self._revision:
            raise TemporaryError(self._changed)

    def _damaged(self, how: str) -> ModelError:
        return ModelError(f"{self._client.title} is damaged: {how}")


class RedisTransaction(RedisView):
    def __init__(self, client: RedisClient, lease: WriteLease) -> None:
        super().__init__(client)
        self._lease = lease

    def commit(self, update: Update) -> None:
        values = {CHECKPOINT + account: value for account, value in update.checkpoints.items()}
        values |= {SECTION + name: value for name, value in update.sections.items()}
        self._stage(scripts.STAGE_LESSONS, self._new_records(with_upgrade(update, self)))
        self._stage(scripts.STAGE_VALUES, ((key.encode(), value) for key, value in values.items()))
        self._lease.run(scripts.STAGE_REVISION)
        mode = "clear" if update.clear else "keep"
        try:
            self._lease.wait_until(
                lambda: self._lease.run(scripts.PUBLISH, mode, update.format or 0)
            )
        except NoAnswerError as error:
            raise TemporaryError(
                f"{error}; the change was stored whole or not at all, and is safe to repeat"
            ) from None
        with suppress(SpamnbError):  # It is committed: the lease's next holder can do the rest.
            self._lease.merge()

    def _new_records(self, update: Update) -> Iterator[tuple[bytes, bytes]]:
        """The record of each message that the update touches; an empty one if it is to go."""
        deleted = set(update.delete)
        put = defaultdict(list)
        for lesson in update.put:
            put[lesson.fingerprint].append(lesson)
        for batch in _batches(put.keys() | {fingerprint for fingerprint, _ in deleted}):
            old = defaultdict(list)
            for lesson in () if update.clear else self.lessons_about(batch):
                old[lesson.fingerprint].append(lesson)
            for fingerprint in batch:
                kept = [lesson for lesson in old[fingerprint] if lesson.key not in deleted]
                latest = {lesson.account: lesson for lesson in kept + put[fingerprint]}
                if latest or old[fingerprint]:
                    yield fingerprint, (unmarked if update.format == 1 else pack)(latest.values())

    def _stage(self, script: str, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        arguments: list[bytes] = []
        size = 0
        for name, value in pairs:
            arguments += name, value
            size += len(value)
            if size >= BYTES_PER_COMMAND or len(arguments) == 2 * ITEMS_PER_COMMAND:
                self._lease.run(script, *arguments)
                arguments, size = [], 0
        if arguments:
            self._lease.run(script, *arguments)


def named(names: Sequence[str], values: Sequence[bytes | None]) -> dict[str, bytes]:
    """The values that exist, by name."""
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, ITEMS_PER_COMMAND)):
        yield batch


class RedisModel:
    def __init__(self, address: RedisAddress) -> None:
        self.location = address.location
        self._client = RedisClient(address, MODEL)

    def exists(self) -> bool:
        has_keys = any(self._client.call("EXISTS", key) for key in ("format", "lessons", "parts"))
        if has_keys:
            self._client.checked_format(self._client.get("format")[0] or b"")
        return has_keys

    def create(self) -> None:
        if not self.exists():
            with self.writing(create=True) as transaction:
                if not transaction.format:
                    transaction.commit(Update())

    def sections(self, names: Sequence[str]) -> dict[str, bytes]:
        return named(names, self._get(*(SECTION + name for name in names)))

    def checkpoint(self, account: str) -> bytes:
        return self._get(CHECKPOINT + account)[0] or b""

    def size(self) -> int:
        call = self._client.call
        keys = ("format", *map(bytes.decode, call("SMEMBERS", "parts")))
        try:
            # Redis estimates a large hash from a sample.
            return sum(
                call("MEMORY USAGE", key, "SAMPLES", 5000) or 0 for key in ("lessons", *keys)
            )
        except NotAllowedError:
            sample = call("HSCAN", "lessons", 0, "COUNT", 5000)[1].values()
            lessons: int = call("HLEN", "lessons") * sum(map(len, sample)) // max(len(sample), 1)
            return lessons + sum(int(call("STRLEN", key)) for key in keys)

    def scrub(self) -> str | None:
        return self._client.scrub()

    def identity(self) -> object:
        return self._client.get("revision")[0]

    @contextmanager
    def reading(self) -> Iterator[RedisView]:
        with ExitStack() as stack:
            # Where no lease is to be had, a backup still works unless a commit comes between.
            with suppress(ReadOnlyError, NotAllowedError):
                stack.enter_context(ReadLease(self._client, self._get))
            yield RedisView(self._client)

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[RedisTransaction]:
        self._client.refuse_unfit()
        with WriteLease(self._client, self.exists if create else self._get) as lease:
            lease.merge()
            transaction = RedisTransaction(self._client, lease)
            if not (transaction.format or create):
                raise self._missing()
            yield transaction

    def _get(self, *keys: str) -> list[bytes | None]:
        """The values of keys, if they belong to a model that this version can read."""
        version, *values = self._client.get("format", *keys)
        if not self._client.checked_format(version):
            raise self._missing()
        return values

    def _missing(self) -> ModelError:
        return ModelError(f"{self._client.title} does not exist")
