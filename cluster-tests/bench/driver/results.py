"""Measured rows: how they compare, and the file that keeps them."""

import json
import math
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Optional

from .rows import Row
from .settings import LAPSE, PEERS


@dataclass(frozen=True)
class Cell:
    value: Optional[float] = None
    rounds: list[float] = field(default_factory=list)
    was_cut: bool = False
    failure: Optional[str] = None


@dataclass(frozen=True)
class Result:
    """All of it comes from one run."""
    cells: dict[str, Cell]
    conditions: str

    def figure(self, product: str) -> Optional[float]:
        return self.cells.get(product, Cell()).value

    def better_peer(self, more_is_better: bool) -> Optional[float]:
        figures = [figure for figure in map(self.figure, PEERS) if figure is not None]
        return (max if more_is_better else min)(figures) if figures else None

    def ratio(self, row: Row) -> Optional[float]:
        """Above 1, lapse is the better."""
        own, peer = self.figure(LAPSE), self.better_peer(row.unit.more_is_better)
        if own is None or peer is None or not row.unit.has_ratio or self.cells[LAPSE].was_cut:
            return None
        above, below = (own, peer) if row.unit.more_is_better else (peer, own)
        return above / below if below > 0 else 1.0 if above == below else math.inf

    def spread(self, row: Row) -> Optional[tuple[float, float]]:
        """The least and the greatest ratio of a round. None without several."""
        count = min(len(cell.rounds) for cell in self.cells.values() if cell.value is not None) \
            if self.ratio(row) is not None else 0
        ratios = [Result({name: Cell(cell.rounds[number]) for name, cell in self.cells.items()
                          if cell.value is not None}, "").ratio(row) or 0
                  for number in range(count)]
        return (min(ratios), max(ratios)) if count > 1 else None

    def is_met(self, row: Row) -> Optional[bool]:
        """None without a target, or without the figures to judge it."""
        if LAPSE not in self.cells or row.ratio is None and row.bound is None:
            return None
        own = self.figure(LAPSE)
        if own is None or self.cells[LAPSE].was_cut:
            return False
        if row.bound is not None:
            return own >= row.bound if row.unit.more_is_better else own <= row.bound
        ratio = self.ratio(row)
        return None if ratio is None or row.ratio is None else ratio >= row.ratio


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = os.uname()
    return (f"{model[1] if model else system.machine}, {os.cpu_count()} cores, "
            f"{gigabytes:.0f} GB, Linux {system.release.split('-')[0]}")


def read_results(path: Path) -> dict[str, Result]:
    stored = json.loads(path.read_text()) if path.exists() else {}
    return {name: Result({product: Cell(**cell) for product, cell in row["cells"].items()},
                         row["conditions"]) for name, row in stored.items()}


def merge_result(path: Path, name: str, result: Result) -> None:
    results = {**read_results(path), name: result}
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps({key: asdict(each) for key, each in results.items()}, indent=1))
    draft.replace(path)
