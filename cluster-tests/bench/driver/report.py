"""Results as lines for the terminal and as tables for docs/performance.md."""

import math
import re
import sys
from pathlib import Path
from typing import Iterator, Mapping, Optional, Sequence

from .results import Result
from .rows import Row
from .settings import LAPSE, PEERS

PRODUCTS = (LAPSE, *PEERS)
COLUMNS = ("lapse", "Redis", "Valkey", "Ratio", "Spread", "Target", "")


def _figure(row: Row, result: Result, product: str) -> str:
    cell = result.cells.get(product)
    if cell is None:
        return "-"
    if cell.value is None:
        return "cannot run"
    mark = ("< " if row.unit.more_is_better else "> ") if cell.was_cut else ""
    return mark + row.unit.show(cell.value)


def _target(row: Row) -> str:
    if row.bound is not None:
        return ("≥ " if row.unit.more_is_better else "≤ ") + row.unit.show(row.bound)
    return "-" if row.ratio is None else f"{row.ratio:.3g}x"


def show_ratio(ratio: Optional[float]) -> str:
    """Rounds down, so that a missed target never looks met."""
    if ratio is None or math.isinf(ratio):
        return "-"
    return f"{math.floor(ratio)}x" if ratio >= 10 else f"{math.floor(ratio * 100) / 100:.2f}x"


def _spread(row: Row, result: Result) -> str:
    spread = result.spread(row)
    return "–".join(show_ratio(each).rstrip("x") for each in spread) if spread else "-"


def _cells(row: Row, result: Optional[Result]) -> list[str]:
    if result is None:
        return ["-", "-", "-", "-", "-", _target(row), "not measured"]
    verdict = {True: "met", False: "missed", None: ""}[result.is_met(row)]
    return [*(_figure(row, result, product) for product in PRODUCTS),
            show_ratio(result.ratio(row)), _spread(row, result), _target(row), verdict]


def _remarks(result: Result) -> Iterator[str]:
    for product, cell in result.cells.items():
        if cell.failure is not None:
            yield f"{product} cannot run it: {cell.failure}"
        if cell.was_cut:
            yield f"the wait for {product} was cut short, so its true figure is worse"


def _line(name: str, cells: Sequence[str]) -> str:
    return f"{name:42}" + "".join(f"{cell:>11}" for cell in cells)


def terminal_heading() -> str:
    return _line("", COLUMNS)


def terminal_lines(row: Row, result: Result) -> str:
    return "\n    ".join([_line(row.name, _cells(row, result)), *_remarks(result)])


def worst_first(rows: Sequence[Row], results: Mapping[str, Result]) -> list[Row]:
    def ratio_of(row: Row) -> float:
        if row.name not in results:
            return math.inf
        result = results[row.name]
        return result.ratio(row) or (0 if result.is_met(row) is False else math.inf)
    return sorted(rows, key=ratio_of)


def table(rows: Sequence[Row], results: Mapping[str, Result]) -> str:
    lines = [("Row", "Work", *COLUMNS), ("---", "---", *["--:"] * 6, "---")]
    lines += [(f"`{row.name.partition('/')[2]}`", row.title, *_cells(row, results.get(row.name)))
              for row in rows]
    measured = [row for row in rows if row.name in results]
    by_remark: dict[str, list[str]] = {}
    by_conditions: dict[str, list[str]] = {}
    for row in measured:
        for remark in _remarks(results[row.name]):
            by_remark.setdefault(remark, []).append(f"`{row.name.partition('/')[2]}`")
        by_conditions.setdefault(results[row.name].conditions, []).append(f"`{row.name}`")
    # A server's own words go in a code span, where they cannot become markup.
    remarks = [f"- {'Every row' if len(names) == len(rows) else ', '.join(names)}: "
               f"`` {remark.replace('`', chr(39))} ``" for remark, names in by_remark.items()]
    usual, *others = sorted(by_conditions, key=lambda each: -len(by_conditions[each]))
    notes = [f"{usual}.", *(f"For {', '.join(by_conditions[each])}: {each}." for each in others)]
    parts = ["\n".join(f"| {' | '.join(line)} |" for line in lines), *notes, "\n".join(remarks)]
    return "\n\n".join(filter(None, parts))


def rewrite_marked(page: Path, contents: Mapping[str, str]) -> None:
    """Replaces what stands between <!-- NAME --> and <!-- /NAME -->."""
    text = page.read_text(encoding="utf-8")
    for name, content in contents.items():
        found = re.search(f"<!-- {name} -->(.*?)<!-- /{name} -->", text, re.DOTALL)
        if found is None:
            sys.exit(f"bench: {page} lacks the marks <!-- {name} --> and <!-- /{name} -->")
        text = f"{text[:found.start(1)]}\n{content}\n{text[found.end(1):]}"
    page.write_text(text, encoding="utf-8")
