"""The site data in the model's Redis. Its keys all start with `spamnb:NAME:site:`.

format   the version of this layout
epoch    a random word, which tells this site data from any other
number   how many writes there have been
removal  the last write that removed a section
parts    hash: a section's name -> its bytes
numbers  sorted set: the sections' names, by the write that made each
"""

from collections.abc import Collection, Mapping

from spamnb.errors import ModelError
from spamnb.store.kind import Kind
from spamnb.store.redis.address import RedisAddress
from spamnb.store.redis.client import RedisClient
from spamnb.store.redis.scripts import PRELUDE
from spamnb.store.site_data import Revision, Sections, Snapshot, StoredSection

_KEYS = {"format", "epoch", "number", "removal", "parts", "numbers"}

# The token is the reader's epoch. Takes its number, and then the names that it wants, if not all.
_READ = f"""{PRELUDE}
if call('HLEN', 'parts') ~= call('ZCARD', 'numbers') then return nil end
local epoch, names = call('GET', 'epoch') or '', {{}}
for i = 4, #ARGV do names[i - 3] = ARGV[i] end
if #names == 0 then
    names = call('ZRANGEBYSCORE', 'numbers', epoch == token and '(' .. ARGV[3] or 0, '+inf')
end
local rows = {{}}
for _, name in ipairs(names) do
    local number = call('ZSCORE', 'numbers', name)
    if number then
        rows[#rows + 1] = {{name, tonumber(number), call('HGET', 'parts', name) or ''}}
    end
end
local removed = epoch == token and (tonumber(call('GET', 'removal')) or 0) > tonumber(ARGV[3])
local remaining = removed and call('ZRANGEBYSCORE', 'numbers', 0, '+inf')
return {{epoch, tonumber(call('GET', 'number')) or 0, rows, remaining}}
"""

# Takes names, expected numbers and values, in turn.
# A full Redis refuses the INCR and what follows.
_WRITE = f"""{PRELUDE}
for i = 3, #ARGV, 3 do
    if tonumber(call('ZSCORE', 'numbers', ARGV[i]) or 0) ~= tonumber(ARGV[i + 1]) then return 0 end
end
local number = call('INCR', 'number')
for i = 3, #ARGV, 3 do
    if ARGV[i + 2] == '' then
        call('HDEL', 'parts', ARGV[i])
        call('ZREM', 'numbers', ARGV[i])
        call('SET', 'removal', number)
    else
        call('HSET', 'parts', ARGV[i], ARGV[i + 2])
        call('ZADD', 'numbers', number, ARGV[i])
    end
end
return 1
"""


class RedisSiteData:
    def __init__(self, address: RedisAddress, kind: Kind) -> None:
        self._client = RedisClient(address, kind)
        self.location = address.location

    def read(self, names: Collection[str] | None, since: Revision) -> Snapshot:
        # One MGET, as for the model, is all that a relay sends while nothing changes.
        version, epoch, number = self._client.get("format", "epoch", "number")
        if not self._client.checked_format(version):
            return Snapshot(Revision(), [])
        if (epoch, number) == (since.epoch, b"%d" % since.number):
            return Snapshot(since, [])
        answer = self._client.run(
            _READ, since.epoch.decode(errors="replace"), since.number, *names or ()
        )
        if not answer:
            raise ModelError(f"{self._client.title} is damaged: a key was evicted or deleted")
        *revision, rows, remaining = answer
        return Snapshot(
            Revision(*revision),
            [StoredSection(name.decode(errors="replace"), *rest) for name, *rest in rows],
            remaining and [name.decode(errors="replace") for name in remaining],
        )

    def write(self, sections: Sections, expected: Mapping[str, int]) -> bool:
        self._client.refuse_unfit()
        self._client.migrate()
        arguments = (each for name in sections for each in (name, expected[name], sections[name]))
        return bool(self._client.run(_WRITE, "", *arguments))

    def unknown(self) -> set[str]:
        return self._client.key_names() - _KEYS

    def scrub(self) -> str | None:
        return self._client.scrub()
