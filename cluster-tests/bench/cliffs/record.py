"""The outcome of a whole search, for docs/performance.md."""

from pathlib import Path
from typing import Iterable, Mapping, Sequence

from ..driver.report import PRODUCTS, rewrite_marked
from .meter import Finding

ROWS_OF_A_PART = 8


def _worst(findings: Iterable[Finding]) -> list[Finding]:
    """One for each topic, so that a single cause does not fill the table."""
    by_topic: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda each: -each.excess):
        if finding.is_flagged:
            by_topic.setdefault(finding.topic, finding)
    return list(by_topic.values())[:ROWS_OF_A_PART]


def _cells(finding: Finding) -> list[str]:
    figures = [f"{finding.figures[name]:,.0f} {finding.unit}" if name in finding.figures else "-"
               for name in PRODUCTS]
    return [f"`{finding.work}`", *figures, f"{finding.excess:.1f}x"]


def _table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heading, ["---", *["--:"] * (len(heading) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def record(page: Path, parts: Mapping[str, Sequence[Finding]], conditions: str) -> None:
    counts = _table(("Part", "Rows", "Flagged"),
                    ((f"`{part}`", f"{len(findings):,}", sum(each.is_flagged for each in findings))
                     for part, findings in parts.items()))
    worst = _table(("The worst that is flagged", "lapse", "Redis", "Valkey", "Excess"),
                   (_cells(each) for findings in parts.values() for each in _worst(findings)))
    rewrite_marked(page, {"cliffs": f"{counts}\n\n{worst}\n\n{conditions}."})
