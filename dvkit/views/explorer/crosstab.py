"""A split by two columns: a figure for each pair of their values, which is shown as a heat map."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dvkit import formatting
from dvkit.analysis.evidence.base import Evidence, Segment
from dvkit.tables.rows import HOUR
from dvkit.views import figures
from dvkit.views.chart_spec import HeatMap
from dvkit.views.explorer.segments import size_of

MAX_ROWS = 24
MAX_COLUMNS = 8


@dataclass(frozen=True)
class Crosstab:
    """A heat map, and the values that its rows and columns stand for."""

    chart: HeatMap
    rows: list[Any]
    columns: list[Any]


def crosstab(evidence: Evidence, names: Sequence[str], segments: Sequence[Segment]) -> Crosstab:
    """The values with most at stake come first. Each segment's value is a pair."""
    all_rows = _values(segments, 0, names[0])
    all_columns = _values(segments, 1, names[1])
    rows = all_rows[:MAX_ROWS]
    columns = all_columns if names[1] == HOUR else all_columns[:MAX_COLUMNS]
    subject, formatter, amounts = _amounts(evidence, segments)
    title = f"{subject}, by {_described(names[0], rows, all_rows)}"
    title += f" and {_described(names[1], columns, all_columns)}"
    grid = [[amounts.get((row, column)) for column in columns] for row in rows]
    return Crosstab(figures.heat_map(rows, columns, grid, formatter, title), rows, columns)


def _described(name: str, shown: Sequence[Any], values: Sequence[Any]) -> str:
    return name if len(shown) == len(values) else f"{name} ({len(shown)} of {len(values):,})"


def _values(segments: Sequence[Segment], position: int, name: str) -> list[Any]:
    deviations: dict[Any, float] = defaultdict(float)
    sizes: dict[Any, float] = defaultdict(float)
    for segment in segments:
        value = segment.value[position]
        deviations[value] += size_of(segment.off)
        sizes[value] += size_of(segment.found)
    if name == HOUR:
        return sorted(sizes, key=lambda hour: hour or 0)
    return sorted(sizes, key=lambda value: (-deviations[value], -sizes[value], str(value)))


def _amounts(
    evidence: Evidence, segments: Sequence[Segment]
) -> tuple[str, figures.Formatter, dict[Any, Any]]:
    """What the cells show, how that is written, and each pair's amount."""
    if evidence.chart_kind in ("share", "diff"):
        shares = {each.value: each.found / (each.due or math.nan) for each in segments}
        return evidence.figure_title, formatting.percent, shares
    if all(math.isnan(each.due) for each in segments):
        return "Value", formatting.number, {each.value: each.found for each in segments}
    differences = {each.value: _difference(each) for each in segments}
    if evidence.chart_kind == "distribution":
        return "Share less the usual one", formatting.percent, differences
    if evidence.compares_totals and evidence.is_explainable:
        # The gap allows for the rejects.
        return "Target less source", formatting.signed, {each.value: -each.off for each in segments}
    return evidence.difference_title, formatting.signed, differences


def _difference(segment: Segment) -> float:
    is_noise = math.isclose(segment.found, segment.due, rel_tol=figures.FLOAT_NOISE)
    return 0 if is_noise else segment.found - segment.due
