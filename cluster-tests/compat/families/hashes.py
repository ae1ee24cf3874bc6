from typing import Iterator

from support.resp import Command

from ..generator.family import Family, Row
from ..generator.grammar import Draw
from ..generator.procedures import random_members, whole_scan
from ..generator.shapes import deadlines, times_left, unordered, unordered_pairs
from ..generator.words import nth_member
from .strings import EXPIRY

FIELDS = "FIELDS #member..."


def fill(draw: Draw, key: bytes) -> Iterator[Command]:
    yield "HSET", key, *(part for n in range(draw.size) for part in (nth_member(n), n % 50))


FAMILY = Family("hashes", "hash", fill=fill, rows=[
    Row("(HSET|HMSET) key (member value)...", 6),
    Row("HSETNX key member value"),
    Row("(HGET|HEXISTS|HSTRLEN) key member", 4),
    Row("HMGET key member...", 2),
    Row("HDEL key member...", 3),
    Row("HLEN key"),
    Row("HGETALL key", 1, unordered_pairs),
    Row("(HKEYS|HVALS) key", 1, unordered),
    Row("HINCRBY key member increment", 3),
    Row("HINCRBYFLOAT key member decimal", 3),
    Row("HRANDFIELD key [signed_count [WITHVALUES]]", 2, procedure=random_members),
    Row("HSCAN key cursor {[MATCH glob] [COUNT scan_count] [NOVALUES]}", procedure=whole_scan),
    Row(f"HEXPIRE key seconds [NX|XX|GT|LT] {FIELDS}", 2),
    Row(f"HPEXPIRE key milliseconds [NX|XX|GT|LT] {FIELDS}", 2),
    Row(f"HEXPIREAT key unix_seconds [NX|XX|GT|LT] {FIELDS}", 2),
    Row(f"HPEXPIREAT key unix_milliseconds [NX|XX|GT|LT] {FIELDS}", 2),
    Row(f"HPEXPIREAT key unix_milliseconds ({FIELDS}|{FIELDS} (NX|XX|GT|LT)|NX|GT)..."),
    Row(f"HPERSIST key {FIELDS}"),
    Row(f"HTTL key {FIELDS}", 1, times_left(1000)),
    Row(f"HPTTL key {FIELDS}", 1, times_left(1)),
    Row(f"HEXPIRETIME key {FIELDS}", 1, deadlines(1000)),
    Row(f"HPEXPIRETIME key {FIELDS}", 1, deadlines(1)),
    Row(f"HGETEX key [{EXPIRY}|PERSIST] {FIELDS}", 2),
    Row(f"HGETDEL key {FIELDS}"),
    Row(f"HSETEX key {{[FNX|FXX] [{EXPIRY}|KEEPTTL]}} FIELDS #(member value)...", 2),
    Row("DEL key", 0.3),
])
