"""The headline ratios, and the best and the worst of all, as an SVG bar chart."""

import math
from html import escape
from typing import Mapping, Optional, Sequence

from .report import show_ratio
from .results import Result
from .rows import Row

WIDTH, LEFT, RIGHT, TOP, PITCH, BAR = 820, 340, 70, 76, 28, 16
# Longer bars are broken off, or one of them would flatten the rest.
AXIS_MAX = 8
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 } .quiet { font-size: 12px; fill: #59636e }
.ground { fill: #fff } .met { fill: #0969da } .missed { fill: #bf8700 }
.grid { stroke: #e4e8ec } .peer { stroke: #1f2328; stroke-dasharray: 3 3 }
.gap { stroke: #fff; stroke-width: 4 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .quiet { fill: #9198a1 } .ground { fill: #0d1117 }
  .met { fill: #4493f8 } .grid { stroke: #262c36 } .peer { stroke: #f0f6fc }
  .gap { stroke: #0d1117 }
}
"""


def _text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return (f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" class="{style}">'
            f"{escape(words)}</text>")


def _bar(label: str, ratio: float, is_missed: bool, top: int, unit: float) -> list[str]:
    end = LEFT + min(ratio, AXIS_MAX) * unit
    parts = [_text(LEFT - 10, top + 13, label, "end"),
             f'<rect x="{LEFT}" y="{top}" width="{end - LEFT:.1f}" height="{BAR}" '
             f'class="{"missed" if is_missed else "met"}"/>',
             _text(max(end, LEFT + unit) + 6, top + 13, show_ratio(ratio))]
    if ratio > AXIS_MAX:
        parts.append(f'<path d="M{end - 22:.1f} {top + BAR + 1}l8 -{BAR + 2}" class="gap"/>')
    return parts


def chart(rows: Sequence[Row], results: Mapping[str, Result]) -> Optional[str]:
    """None if no headline row has a ratio."""
    rated = [(row, ratio, results[row.name].is_met(row) is False) for row in rows
             if row.name in results
             and (ratio := results[row.name].ratio(row)) and math.isfinite(ratio)]
    bars = [(row.headline, ratio, is_missed) for row, ratio, is_missed in rated if row.headline]
    if not bars:
        return None
    rated.sort(key=lambda each: each[1])
    for rank, (row, ratio, is_missed) in ("Best", rated[-1]), ("Worst", rated[0]):
        bars.append((f"{rank} of {len(rated)} rows: {row.name}", ratio, is_missed))
    axis_end = min(AXIS_MAX, max(2, *(math.ceil(ratio) for _, ratio, _ in bars)))
    unit = (WIDTH - LEFT - RIGHT) / axis_end
    bottom = TOP + PITCH * len(bars) - 4
    height = bottom + 32
    title = "lapse against the better of Redis and Valkey"
    legend = "Times better; commands are counted per CPU-second of the server."
    if any(is_missed for _, _, is_missed in bars):
        legend += " Amber bars miss the project's target."
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
             f'viewBox="0 0 {WIDTH} {height}" role="img">',
             f"<title>{title}</title><style>{STYLE}</style>",
             f'<rect width="{WIDTH}" height="{height}" class="ground"/>',
             _text(16, 28, title, style="title"), _text(16, 48, legend, style="quiet")]
    for tick in range(axis_end + 1):
        x = LEFT + tick * unit
        label = {0: "0", 1: "peer"}.get(tick, f"{tick}x")
        parts += [f'<path d="M{x:.1f} {TOP - 8}V{bottom}" class="grid"/>',
                  _text(x, bottom + 18, label, "middle", "quiet")]
    for index, (label, ratio, is_missed) in enumerate(bars):
        parts += _bar(label, ratio, is_missed, TOP + index * PITCH, unit)
    parts.append(f'<path d="M{LEFT + unit:.1f} {TOP - 8}V{bottom}" class="peer"/>')
    return "\n".join([*parts, "</svg>\n"])
