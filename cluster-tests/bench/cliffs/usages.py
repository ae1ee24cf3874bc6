"""Ways of calling a command, drawn from its syntax in COMMAND DOCS."""

import enum
import random
from dataclasses import dataclass
from typing import Any, Iterator, Union

from support.resp import Argument

from .shapes import HOUR_S, Shape

Syntax = dict[bytes, Any]
FAR_DATE_S = 4_000_000_000
FIXED: dict[str, Argument] = {
    "seconds": HOUR_S, "milliseconds": 1000 * HOUR_S, "unix-time-seconds": FAR_DATE_S,
    "unix-time-milliseconds": 1000 * FAR_DATE_S, "ttl": 0, "timeout": 0.001, "db": 2,
    "destination-db": 2, "cursor": 0, "group": "group", "consumer": "consumer", "encoding": "u8",
    "min-idle-time": 0, "digest": "0" * 16, "last-id": "99999999-0", "pattern": "*7*",
    "num-vertices": 3,
}


class Extent(enum.Enum):
    """How much of the value a call names or spans."""
    ONE = "one"
    MOST = "most"


@dataclass(frozen=True)
class Repeat:
    parts: tuple["Part", ...]


@dataclass(frozen=True)
class Blank:
    name: str


Part = Union[str, Blank, Repeat]


def _draw(syntax: Syntax, chooser: random.Random, optional_share: float) -> Iterator[Part]:
    flags, kind = syntax.get(b"flags", ()), syntax[b"type"]
    if "optional" in flags and chooser.random() >= optional_share:
        return
    if b"token" in syntax:
        yield syntax[b"token"].decode()
    inner = syntax.get(b"arguments", [])
    inner = [chooser.choice(inner)] if kind == b"oneof" else inner
    parts = tuple(part for each in inner for part in _draw(each, chooser, optional_share))
    if not inner and kind != b"pure-token":
        parts = (Blank(syntax[b"name"].decode()),)
    yield from (Repeat(parts),) if "multiple" in flags else parts


def _show(part: Part) -> str:
    if isinstance(part, Repeat):
        return " ".join(map(_show, part.parts)) + "..."
    return part if isinstance(part, str) else part.name


@dataclass(frozen=True)
class Usage:
    parts: tuple[Part, ...]
    extent: Extent

    def __str__(self) -> str:
        return f"{' '.join(map(_show, self.parts))} ({self.extent.value})"

    def words(self, shape: Shape, turn: int) -> list[Argument]:
        return list(_Filler(self, shape, turn).fill(self.parts))


def usages_of(name: str, arguments: list[Syntax], draws: int, seed: int) -> list[Usage]:
    """The first has no options."""
    chooser = random.Random(f"{seed} {name}")
    drawn = (tuple(part for each in arguments for part in _draw(each, chooser, 0.4 * (number > 0)))
             for number in range(draws))
    return [Usage((*name.upper().split("|"), *parts), extent)
            for parts in dict.fromkeys(drawn) for extent in Extent]


class _Filler:
    """Gives the blanks of one call their values. Each turn meets another key or element."""

    def __init__(self, usage: Usage, shape: Shape, turn: int) -> None:
        self._shape, self._turn = shape, turn
        self._command = str(usage.parts[0])
        self._text = " ".join(part for part in usage.parts if isinstance(part, str))
        self._span = 1 if usage.extent is Extent.ONE else shape.count - shape.count // 8
        self._first = self._scattered(turn // shape.keys) if self._span == 1 else shape.count // 16
        self._element = self._first
        self._keys_named = 0

    def _scattered(self, number: int) -> int:
        return (self._shape.count // 2 + number * 7919) % self._shape.count

    def _repeats(self, repeat: Repeat) -> int:
        names = {part.name for part in repeat.parts if isinstance(part, Blank)}
        if names & {"key", "sourcekey", "weight"} or "STREAMS" in self._text:
            return 2
        if "BYPOLYGON" in self._text:
            return 3
        return 1 if "pattern" in names else self._span

    def fill(self, parts: tuple[Part, ...]) -> Iterator[Argument]:
        for at, part in enumerate(parts):
            if isinstance(part, str):
                yield part
            elif isinstance(part, Repeat):
                for number in range(self._repeats(part)):
                    if number > 0:
                        self._element = self._scattered(number)
                    yield from self.fill(part.parts)
            elif part.name in ("numkeys", "numfields", "numids"):
                yield self._repeats(next(each for each in parts[at:] if isinstance(each, Repeat)))
            else:
                yield self._value(part.name, parts[at - 1] if at > 0 else "")

    def _key(self) -> str:
        """A second key is the next of the shape, or the same again where there is only one."""
        self._keys_named += 1
        return f"key{(self._turn + self._keys_named - 1) % self._shape.keys}"

    def _bound(self, is_upper: bool) -> Argument:
        number = self._first + is_upper * (self._span - 1)
        if "LEX" in self._text:
            return b"[" + self._shape.element(number)
        if self._shape.kind == "stream":
            return f"{number + 1}-0"
        return number * (self._shape.width if self._shape.kind == "string" else 1)

    def _value(self, name: str, before: Part) -> Argument:
        shape, number = self._shape, self._element
        if name in ("destination", "destkey", "dst", "newkey") or before in ("STORE", "STOREDIST"):
            return f"made{self._turn}"
        if name in ("key", "key1", "key2", "source", "sourcekey", "src"):
            return self._key()
        if before == "BLOCK":
            return 1
        if name in FIXED:
            return FIXED[name]
        if name in ("start", "min", "stop", "end", "max"):
            is_reversed = name in ("start", "stop") and "REV" in self._text and "BY" in self._text
            return self._bound((name not in ("start", "min")) != is_reversed)
        if name in ("count", "limit", "num-matches", "len"):
            return self._span
        if name == "threshold":
            return shape.count - self._span if "MAXLEN" in self._text else self._span + 1
        if name == "id":
            return {"XADD": "*", "XREADGROUP": ">"}.get(self._command, f"{number + 1}-0")
        if name in ("longitude", "latitude"):
            return shape.place(number)[name == "latitude"]
        if name in ("radius", "width", "height"):
            return 0.01 if self._span == 1 else 1000
        if name == "offset":
            return number * (shape.width if shape.kind == "string" else 0)
        if name in ("index", "score"):
            return number + 0.5 if name == "score" else number
        if name == "field":
            return shape.field(number)
        is_element = name in ("member", "member1", "member2", "element", "pivot", "value")
        return shape.element(number) if is_element and "BIT" not in self._command else 1
