"""Rows of the tables, their targets, and the experiments that fill them."""

import enum
from dataclasses import dataclass
from typing import Callable, Optional, Sequence, Union

from .cluster import Cluster, Stage


@dataclass(frozen=True)
class Unit:
    symbol: str
    more_is_better: bool = False
    has_ratio: bool = True

    def show(self, value: float) -> str:
        if self.symbol == "":
            return f"{value / 1e6:.2f} M" if value >= 1e6 else f"{_digits(value / 1e3)} k"
        return f"{_digits(value)}{self.symbol}".strip()


def _digits(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 3) + 0:.3g}"


PER_CPU_SECOND = Unit("", more_is_better=True)
BYTES = Unit(" B")
MEGABYTES = Unit(" MB")
SECONDS = Unit(" s")
MILLISECONDS = Unit(" ms")
NANOSECONDS = Unit(" ns")
BYTES_MORE = Unit(" B", has_ratio=False)
COUNT = Unit(" ", has_ratio=False)
MISSES = Unit("%")
FACTOR = Unit(" times", has_ratio=False)
COST = Unit("%", has_ratio=False)
SHARE = Unit("%", more_is_better=True, has_ratio=False)


@dataclass(frozen=True)
class Row:
    """The target is a `ratio` to the better peer, or a `bound` on lapse's own figure."""
    name: str
    title: str
    unit: Unit
    ratio: Optional[float] = None
    bound: Optional[float] = None
    headline: Optional[str] = None
    # A median would hide one round that lost writes.
    worst_counts: bool = False


@dataclass(frozen=True)
class Cut:
    """A wait was ended early, so the true figure is worse than this one."""
    value: float


Figure = Union[float, Cut]


class Rounds(enum.Enum):
    SHORT = enum.auto()
    LONG = enum.auto()
    ONCE = enum.auto()


@dataclass(frozen=True)
class Experiment:
    """`measure` is one round, and returns a figure for each row.

    Experiments with equal stages share their servers. One that `spoils` them gets new ones
    for each round. `prepare` runs once on each cluster, before the rounds.
    """
    rows: tuple[Row, ...]
    stage: Stage
    measure: Callable[[Cluster], Sequence[Figure]]
    rounds: Rounds = Rounds.SHORT
    spoils: bool = False
    prepare: Optional[Callable[[Cluster], object]] = None
    # The name of the one peer that has its commands, if the other lacks them; lapse's for none.
    only_peer: Optional[str] = None
