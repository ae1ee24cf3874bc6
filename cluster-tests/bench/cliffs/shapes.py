"""Values of every type, in the shapes that could matter, each at two sizes."""

import functools
import random
from dataclasses import dataclass, replace
from typing import Iterator, Sequence

from support.resp import Argument, Command

BATCH = 500
# A shape has as many keys as it takes to hold about so many elements, or bytes.
ELEMENTS, BYTES, KEYS_MAX = 20_000, 4 << 20, 256
HOUR_S = 3600
FIELD_MAX = 64

# For each kind of value, the groups of the command table that work on it.
GROUPS = {
    "string": ("string", "bitmap"), "hyperloglog": ("hyperloglog",), "list": ("list",),
    "hash": ("hash",), "timed-hash": ("hash",), "set": ("set",), "integer-set": ("set",),
    "sorted-set": ("sorted-set",), "geo": ("geo",), "stream": ("stream",),
}


@dataclass(frozen=True)
class Shape:
    """`count` elements of `width` bytes, which are what is left of `peak` if that is more."""
    kind: str
    form: str
    count: int
    width: int = 8
    peak: int = 0

    def __str__(self) -> str:
        grown = f" of once {self.peak}" if self.peak else ""
        return f"{self.kind} of {self.count} x {self.width} B{grown}"

    @property
    def built_count(self) -> int:
        return max(self.count, self.peak)

    @property
    def keys(self) -> int:
        return max(1, min(KEYS_MAX, ELEMENTS // self.built_count,
                          BYTES // (self.built_count * self.width)))

    def element(self, number: int) -> bytes:
        """They sort by their numbers."""
        if self.kind == "integer-set":
            return b"%d" % number
        return (b"e%07d" % number).ljust(self.width, b"x")

    def field(self, number: int) -> bytes:
        return self.element(number)[:FIELD_MAX]

    @staticmethod
    def place(number: int) -> tuple[float, float]:
        return 10 + number % 317 / 1000, 50 + number // 317 / 1000

    def _add(self, key: str, numbers: Sequence[int]) -> Iterator[Command]:
        elements = [self.element(number) for number in numbers]
        pairs = list(zip(numbers, elements))
        if self.kind == "string":
            yield "APPEND", key, b"".join(elements)
        elif self.kind == "stream":
            yield from (("XADD", key, f"{number + 1}-0", "field", each) for number, each in pairs)
        elif self.kind.endswith("hash"):
            yield "HSET", key, *(word for each in elements for word in (each[:FIELD_MAX], each))
            if self.kind == "timed-hash":
                yield "HEXPIRE", key, HOUR_S, "FIELDS", len(pairs), *map(self.field, numbers)
        elif self.kind == "sorted-set":
            yield "ZADD", key, *(word for number, each in pairs for word in (b"%d" % number, each))
        elif self.kind == "geo":
            words: list[Argument] = []
            for number, each in pairs:
                words += [*self.place(number), each]
            yield "GEOADD", key, *words
        else:
            yield {"list": "RPUSH", "hyperloglog": "PFADD"}.get(self.kind, "SADD"), key, *elements

    def _remove(self, key: str, numbers: Sequence[int]) -> Command:
        if self.kind == "list":
            return "RPOP", key, len(numbers)
        if self.kind == "stream":
            return "XDEL", key, *(f"{number + 1}-0" for number in numbers)
        name = {"sorted-set": "ZREM", "geo": "ZREM", "set": "SREM", "integer-set": "SREM"}
        return name.get(self.kind, "HDEL"), key, *map(self.element, numbers)

    def build(self, key: str) -> Iterator[Command]:
        """Elements come, where the type allows it, and go in random order."""
        is_sequence = self.kind in ("string", "list", "stream")
        added = range(self.built_count) if is_sequence else _shuffled(0, self.built_count)
        step = max(1, min(BATCH, (1 << 20) // self.width))
        for start in range(0, len(added), step):
            yield from self._add(key, added[start:start + step])
        removed = _shuffled(self.count, self.built_count)
        for start in range(0, len(removed), step):
            yield self._remove(key, removed[start:start + step])
        if self.kind == "stream":
            yield "XGROUP", "CREATE", key, "group", 0
            yield "XREADGROUP", "GROUP", "group", "consumer", "COUNT", self.count // 2, \
                "STREAMS", key, ">"


@functools.cache
def _shuffled(start: int, end: int) -> list[int]:
    return random.Random(0).sample(range(start, end), end - start)


def pairs_of(kind: str, scale: float) -> Iterator[tuple[Shape, Shape]]:
    """Each form, smaller and larger. 64, 128 and 512 are where the peers change encodings."""
    many = Shape(kind, "many", max(600, round(5000 * scale)))
    yield many, replace(many, count=many.count * 10)
    yield Shape(kind, "packed", 16), Shape(kind, "packed", 128)
    yield Shape(kind, "past-threshold", 129), Shape(kind, "past-threshold", 513)
    if kind not in ("integer-set", "hyperloglog"):
        yield Shape(kind, "wide", 12, 65), Shape(kind, "wide", 120, 65)
        huge = Shape(kind, "huge", 8, max(1000, round(50_000 * scale)))
        yield huge, replace(huge, width=huge.width * 10)
    if kind not in ("string", "hyperloglog"):
        shrunk = Shape(kind, "shrunk", 16, peak=max(300, round(2000 * scale)))
        yield shrunk, replace(shrunk, peak=shrunk.peak * 10)


def largest_of(kind: str, scale: float) -> Iterator[Shape]:
    """The larger of each pair, and two that would take too long with every command."""
    yield from (larger for _, larger in pairs_of(kind, scale))
    if kind not in ("hyperloglog", "geo"):
        yield Shape(kind, "vast", max(600, round(500_000 * scale)))
    if kind not in ("integer-set", "hyperloglog", "geo"):
        yield Shape(kind, "giant", 3, max(1000, round(16_000_000 * scale)))
