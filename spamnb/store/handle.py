"""The one handle on a site's data: the model, site data, history, moves and the page's keys."""

import re
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from spamnb.errors import InputError
from spamnb.store.kind import Kind
from spamnb.store.model import ModelStore
from spamnb.store.site_data import MOVES, SITE_DATA, SiteStore
from spamnb.store.sqlite.file import path_of
from spamnb.store.sqlite.model import SqliteModel
from spamnb.store.sqlite.site_data import SqliteSiteData

if TYPE_CHECKING:
    from spamnb.store.history import HistoryStore
    from spamnb.store.keys import Keys
    from spamnb.store.redis.address import RedisAddress

_URL = re.compile(r"://|(^|/)redis(s|\+unix)?:/|^redis\S{0,5}//|:[^/]*@|[?&]password=", re.I)


def is_url(location: str) -> bool:
    """True also of a mistyped URL: taken for a path, it would be printed with its password."""
    return bool(_URL.search(location))


class Store:
    """Each of them is imported when it is asked for, and read or made only when it is used."""

    def __init__(self, location: str) -> None:
        """`location` is the model's path or a Redis URL. Raises InputError for a bad URL."""
        self._location = location
        self._redis = _redis_address(location) if is_url(location) else None

    def file_of(self, kind: Kind) -> str | None:
        """None in Redis."""
        return None if self._redis else path_of(self._location, kind)

    @cached_property
    def model(self) -> ModelStore:
        if not self._redis:
            return SqliteModel(self._location)
        from spamnb.store.redis.model import RedisModel

        return RedisModel(self._redis)

    @cached_property
    def site_data(self) -> SiteStore:
        return self._sections(SITE_DATA)

    @cached_property
    def moves(self) -> SiteStore:
        return self._sections(MOVES)

    @cached_property
    def keys(self) -> "Keys":
        from spamnb.store.keys import KEYS, Keys

        return Keys(self._sections(KEYS))

    @cached_property
    def history(self) -> "HistoryStore":
        if not self._redis:
            from spamnb.store.sqlite.history import SqliteHistory

            return SqliteHistory(self._location)
        from spamnb.store.redis.history import RedisHistory

        return RedisHistory(self._redis)

    def _sections(self, kind: Kind) -> SiteStore:
        if not self._redis:
            return SiteStore(SqliteSiteData(self._location, kind), kind)
        from spamnb.store.redis.site_data import RedisSiteData

        return SiteStore(RedisSiteData(self._redis, kind), kind)


def _redis_address(url: str) -> "RedisAddress":
    from spamnb.store.redis.address import parse_address

    address = parse_address(url)
    if not find_spec("redis"):
        raise InputError("a model in Redis needs the redis extra: pip install 'spamnb[redis]'")
    return address
