"""Commands on keys of any type, deadlines and databases."""

from typing import Iterator

from support.resp import Command

from ..generator.family import Family, Row
from ..generator.grammar import Command as Arguments, Draw, mset
from ..generator.pair import Pair
from ..generator.procedures import random_members, whole_scan
from ..generator.shapes import deadlines, opaque, times_left, unordered
from ..generator.words import ALL_KEYS, KEY_TYPES, any_key, number_between, one_of
from . import hashes, lists, sets, streams, strings, zsets

TYPE_FAMILIES = [module.FAMILY for module in (strings, hashes, lists, sets, zsets, streams)]
CONDITIONS = "[NX|XX|GT|LT|(NX|XX|GT|LT)...]"


def fill_any_type(draw: Draw, key: bytes) -> Iterator[Command]:
    for family in TYPE_FAMILIES:
        yield from family.fill(draw, family.key_type.encode() + key[key.index(b":"):])


def fill(draw: Draw, key: bytes) -> Iterator[Command]:
    yield from fill_any_type(draw, key)
    yield mset({f"m{number}": number for number in range(draw.size // 8)})


def count_keys(pair: Pair, command: Arguments) -> None:
    """DBSIZE counts overdue keys until they are freed, so a read of each comes first: one at a
    time, as a cluster refuses keys of several slots."""
    for key in b"", *ALL_KEYS:
        pair.call("EXISTS", key)
    pair.check(command, *pair.call(*command))


FAMILY = Family("keys", "string", fill=fill, rows=[
    Row("SET key value [EX seconds]", 4),
    Row("(HSET key member|RPUSH key|SADD key|ZADD key 1) member", 4),
    Row("(DEL|UNLINK) key..."),
    Row("(EXISTS|TOUCH) key...", 2),
    Row("TYPE key", 2),
    Row("(RENAME|RENAMENX) key (key|key|key|same_key)", 3),
    Row("COPY key (key|key|same_key) {[DB database] [REPLACE]}", 4),
    Row("MOVE key database"),
    Row("SELECT (0|0|database)", 0.5, intact=True),
    Row("SWAPDB database database", 0.2),
    Row("(FLUSHDB|FLUSHALL) [SYNC|ASYNC|SYNC ASYNC]", 0.05),
    Row("KEYS glob", 1, unordered),
    Row("SCAN cursor {[MATCH glob] [COUNT scan_count] [TYPE type]}", procedure=whole_scan),
    Row("RANDOMKEY", procedure=random_members),
    Row("DBSIZE", procedure=count_keys),
    Row(f"EXPIRE key seconds {CONDITIONS}", 3),
    Row(f"PEXPIRE key milliseconds {CONDITIONS}", 3),
    Row(f"EXPIREAT key unix_seconds {CONDITIONS}", 3),
    Row(f"PEXPIREAT key unix_milliseconds {CONDITIONS}", 3),
    Row("PEXPIRE key 1", 0.5, pause_after_s=0.003),
    Row("PERSIST key"),
    Row("TTL key", 2, times_left(1000)),
    Row("PTTL key", 2, times_left(1)),
    Row("EXPIRETIME key", 2, deadlines(1000)),
    Row("PEXPIRETIME key", 2, deadlines(1)),
    Row("OBJECT (ENCODING|REFCOUNT|IDLETIME|FREQ) key", 1, opaque),
    Row("EXISTS key; MEMORY USAGE same_key [SAMPLES count]", 0.5, opaque),
], words={
    "key": any_key,
    "database": lambda draw: number_between(draw, 0, 1, 15, 16, -1, 2**31, 2**32),
    "type": one_of(*KEY_TYPES, "STRING", "bogus"),
})
