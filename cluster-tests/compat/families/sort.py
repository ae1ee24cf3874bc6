"""SORT. Weights that ALPHA finds equal are left to sources whose order Redis keeps."""

from typing import Iterator

from support.resp import Command

from ..generator.family import Family, Row
from ..generator.grammar import Draw, mset
from ..generator.shapes import unordered
from ..generator.words import one_of

OPTIONS = "[LIMIT index index] [(GET pattern)...] [ASC|DESC]"
ORDERED = "(sort:list|sort:zset|sort:words|missing|hash:0)"
SOURCE = f"({ORDERED}|sort:list|sort:set)"
WEIGHTS = "BY (weight_*|object_*->weight)"


def fill(draw: Draw, key: bytes) -> Iterator[Command]:
    if not key.endswith(b":0"):
        return
    numbers = draw.random.sample(range(draw.size), draw.size)
    yield "RPUSH", "sort:list", *numbers, *numbers[:3]
    yield "SADD", "sort:set", *numbers
    yield "ZADD", "sort:zset", *(part for item in enumerate(numbers) for part in item)
    yield "RPUSH", "sort:words", "pear", "Apple", "", "10", "9", "-1.5", "fig"
    yield mset({f"weight_{n}": weight for n, weight in enumerate(numbers)})
    yield mset({f"partial_{n}": n % 3 - 0.5 for n in numbers[::2]})
    for n, weight in enumerate(numbers[:50]):
        yield "HSET", f"object_{n}", "weight", -weight, "name", f"name{n}"


FAMILY = Family("sort", "list", fill=fill, rows=[
    Row(f"(SORT|SORT_RO) {SOURCE} {{{OPTIONS} [ALPHA]}}", 4),
    Row(f"(SORT|SORT_RO) {SOURCE} {{{OPTIONS} ({WEIGHTS}|BY partial_*|BY object_*->name)}}", 4),
    Row(f"SORT (sort:list|sort:set|sort:zset) {{{OPTIONS} BY weight_* ALPHA}}", 2, intact=True),
    Row(f"SORT sort:list {{{OPTIONS} (BY partial_*) ALPHA [STORE sort:result]}}", 4, intact=True),
    Row(f"(SORT|SORT_RO) {ORDERED} {{{OPTIONS} BY 'nosort' [ALPHA]}}", 2),
    Row("SORT sort:set BY 'nosort' [GET pattern]", 1, unordered),
    Row(f"SORT {SOURCE} {{{OPTIONS} [{WEIGHTS}] STORE (sort:result|string:0)}}", 3),
    Row(f"SORT {SOURCE} {{{OPTIONS} BY 'nosort' STORE sort:result}}", intact=True),
    Row("SORT_RO sort:list STORE sort:result", 0.2),
    Row("LRANGE sort:result 0 -1", 2),
    Row("(LPUSH sort:list|SREM sort:set|SADD sort:set|ZREM sort:zset) element", 2, intact=True),
], words={
    "pattern": one_of("#", "weight_*", "partial_*", "object_*->name", "object_*->none", "object_*",
                      "weight_*->name", "object_*->", "constant", "*"),
    "element": lambda draw: draw.between(0, draw.size - 1),
})
