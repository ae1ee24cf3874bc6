"""Hashes, lists, sets, sorted sets and scripts. No row changes the size of its data set."""

from dataclasses import dataclass
from typing import Iterator

from ..cluster import Stage
from ..load import Work
from ..measures import size, speed
from ..rows import Experiment


@dataclass(frozen=True)
class Family:
    name: str
    add: str
    read: str
    write: str

    def data(self, keys: int, members: int) -> Work:
        return Work(self.add, keys, members, value_size="16")

    def reads(self, data: Work) -> Work:
        return data.doing(self.read, may_answer_zero=False)


def commands_of(templates: str) -> str:
    return " and ".join(dict.fromkeys(each.split()[0] for each in templates.split("; ")))


HSET = "HSET hsh:{key} m:{member} {value}"
SADD = "SADD set:{key} m:{member}"
ZADD = "ZADD zst:{key} {100000-999999} m:{member}"
FAMILIES = [
    Family("hash", HSET, "HGET hsh:{key} m:{member}", HSET),
    Family("list", "RPUSH lst:{key} {value}", "LRANGE lst:{key} 0 9",
           "RPUSH lst:{key} {value}; LPOP lst:{key=}"),
    Family("set", SADD, "SISMEMBER set:{key} m:{member}",
           "SADD set:{key} n:{member}; SREM set:{key=} n:{member=}"),
    Family("zset", ZADD, "ZSCORE zst:{key} m:{member}; ZRANGE zst:{key} 0 9", ZADD),
]
TEXT_BYTES = {"hash": 26, "list": 16, "set": 10, "zset": 10}
SHAPES = {"small": (100_000, 10), "large": (5, 100_000)}
HEADLINES = {"hash-small-read": "HGET", "zset-large-write": "ZADD to large sorted sets"}

LIMITER_BODY = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
if count > tonumber(ARGV[2]) then return 0 end
return 1
"""
LIMITER = Work("EVALSHA SHA 1 lim:{key} 3600000 100", keys=100_000, script=LIMITER_BODY)
LIMITED = Stage((LIMITER,))


def _rows(family: Family, shape: str) -> Iterator[Experiment]:
    keys, members = SHAPES[shape]
    data = family.data(keys, members)
    stage, name = Stage((data,)), f"{family.name}-{shape}"
    for action, work in ("read", family.reads(data)), ("write", data.doing(family.write)):
        yield speed(f"types/{name}-{action}",
                    f"{commands_of(work.templates)}, {keys:,} keys of {members:,} members", stage,
                    work, 2 if family.name == "zset" else 2.5,
                    headline=HEADLINES.get(f"{name}-{action}"))
    yield size(f"types/{name}-memory", "Resident bytes a member, beyond its text", stage,
               2 if shape == "large" else 1, payload=TEXT_BYTES[family.name])


EXPERIMENTS = [
    *(row for family in FAMILIES for shape in SHAPES for row in _rows(family, shape)),
    speed("types/script", "A rate limiter in Lua, 100,000 keys", LIMITED, LIMITER, 2,
          headline="Rate limiter in Lua"),
]
