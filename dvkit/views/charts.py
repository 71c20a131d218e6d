"""Chooses each result's charts, and fetches their values from its evidence.

A result may get a breakdown of its totals, a chart over time, and a chart of its causes. `figures` builds
the specs.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from weakref import WeakKeyDictionary

from dvkit import formatting
from dvkit.analysis.diagnosis.diagnose import candidates
from dvkit.analysis.diagnosis.dimensions import usable
from dvkit.analysis.evidence.base import Cell, ChartKind, Evidence
from dvkit.checks.base.bounds import as_number
from dvkit.checks.base.learned import measure_text
from dvkit.errors import DvkitError
from dvkit.query.measure import Key
from dvkit.query.request import settled, together
from dvkit.query.scanner import Scanner
from dvkit.runs.result import Result
from dvkit.views import figures
from dvkit.views.chart_spec import ChartSpec, TimeChart
from dvkit.views.style import sentence

Charts = list[ChartSpec | Exception]
# Causes are drawn as segments of one dimension only if that covers this much of what they explain.
MIN_SHARE_IN_DIMENSION = 0.9
MAX_NEIGHBOURS = 3
DIFFERENCES = ("missing", "changed", "extra")
_cache: WeakKeyDictionary[Result, Charts] = WeakKeyDictionary()
_main_cache: WeakKeyDictionary[Result, Charts] = WeakKeyDictionary()


def charts_of(results: Sequence[Result]) -> list[Charts]:
    """Each result's charts, the main one first, or the errors that came instead. All share their scans."""
    new = [result for result in results if result not in _cache]
    scanner = new[0].scanner if len(new) == 1 else Scanner()
    fetched: dict[Result, Any] = dict(zip(new, scanner.complete(settled(map(_charts, new))), strict=True))
    for result, charts in fetched.items():
        if not any(isinstance(chart, Exception) for chart in charts):
            _cache[result] = charts
    return [fetched[result] if result in fetched else _cache[result] for result in results]


def main_charts_of(results: Sequence[Result]) -> list[Charts]:
    """As `charts_of`, with only the main chart of each result. For most, that costs no query."""
    new = [result for result in results if result not in _main_cache]
    _main_cache.update(zip(new, Scanner().complete(together(*map(_main_chart, new))), strict=True))
    return [_main_cache[result] for result in results]


async def _main_chart(result: Result) -> Charts:
    try:
        chart = await _breakdown(result) or await over_time(result)
    except Exception as error:
        # Without its traceback, the error does not keep the result alive in the cache.
        return [error.with_traceback(None)]
    return [chart] if chart else []


async def _charts(result: Result) -> Charts:
    found = await settled(
        chart(part)
        for part in _by_measure(result)
        for chart in (_strays, _breakdown, over_time, _causes if part.causes else _groups)
    )
    charts: Charts = []
    for chart in found:
        if chart and chart not in charts:
            charts.append(chart)
    return charts


def _by_measure(result: Result) -> list[Result]:
    """A reconciliation as one result for each measure that is off, with that measure's causes."""
    if not (result.evidence and result.evidence.measure_names):
        return [result]
    parts = []
    for gap in result.evidence.each_measure():
        name = gap.measure_name
        causes = [replace(c, share=c.measures[name]) for c in result.causes if name and name in c.measures]
        causes.sort(key=lambda cause: -cause.share)
        parts.append(replace(result, evidence=gap, causes=tuple(causes)))
    return parts


async def _strays(result: Result) -> ChartSpec | None:
    """Rows that are lost and rows that are too many cancel in the other charts."""
    counts = result.details.get("rows", {}) if _chart_kind(result) == "gap" else {}
    return figures.strays(counts, "Rows out of place, key by key") if len(counts) > 1 else None


def _of_measure(result: Result, title: str) -> str:
    measure = result.evidence and result.evidence.measure_name
    return f"{title}: {measure}" if measure else title


def _chart_kind(result: Result) -> ChartKind | None:
    return result.evidence.chart_kind if result.evidence else None


async def _breakdown(result: Result) -> ChartSpec | None:
    """What the result's total is made of."""
    evidence = result.evidence
    kind = _chart_kind(result)
    if _is_diff(result):
        missing, changed, extra = (result.details.get(name, 0) for name in DIFFERENCES)
        return figures.differences(missing, changed, extra, "Rows that differ")
    if evidence and kind == "gap" and evidence.is_explainable:
        return _waterfall(result, evidence)
    if evidence and kind == "distribution":
        return await _distribution(evidence)
    if evidence and kind in ("share", "comparison") and not evidence.window:
        return await _whole_table(evidence, f"All of {result.table}")
    return None


def _waterfall(result: Result, evidence: Evidence) -> ChartSpec | None:
    totals = result.details.get("totals", {}).get(evidence.measure_name)
    if not totals or totals["gap"] is None or not math.isfinite(totals["gap"]):
        return None

    def side(role: str) -> dict[str, Any]:
        names = evidence.tables_in_role(role)
        return {" + ".join(names): totals[role]} if names else {}

    title = f"From source to target: {evidence.measure_name}"
    return figures.waterfall(side("source"), side("target"), side("rejects"), title)


async def _distribution(evidence: Evidence) -> ChartSpec | None:
    column = evidence.groups[0]
    if evidence.sides[0].column(column).sensitive:
        return None
    cells = await evidence.cells([column])
    actual = {key[0]: cell.actual for key, cell in cells.items()}
    usual = {key[0]: cell.expected for key, cell in cells.items()}
    return figures.shares(actual, usual, f"Share of each {column}", evidence.expected_label)


async def _whole_table(evidence: Evidence, label: str) -> ChartSpec | None:
    cell = (await evidence.cells())[()]
    if evidence.chart_kind == "comparison":
        return figures.segments([label], [], [cell.found], [cell.due], _rounded, evidence.figure_title)
    return figures.offending(cell.actual, cell.size, label) if cell.size else None


@dataclass(frozen=True)
class _Timeline:
    """Consecutive periods, each with its cell, or None where it has no rows."""

    times: list[datetime]
    cells: list[Cell | None]
    by_period: str
    """The words for the title, such as `by day`."""

    def column(self, field: str, absent: float | None = None) -> list[Any]:
        return [getattr(cell, field) if cell else absent for cell in self.cells]


async def over_time(result: Result, periods: int | None = None) -> TimeChart | None:
    """The judged period and those before it: by default, as many as can be afforded."""
    evidence = result.evidence
    if not evidence or not _has_timeline(evidence):
        return None
    timeline = await _fetch_timeline(evidence, periods)
    if not timeline:
        return None
    times = timeline.times
    match evidence.chart_kind:
        case "gap" | "share":
            return _faults_over_time(result, evidence, timeline)
        case "comparison":
            title = f"{sentence(evidence.figure_title)}, {timeline.by_period}"
            return figures.trend(times, timeline.column("found"), title, timeline.column("due"))
        case "distribution":
            title = f"Share that moved, {timeline.by_period}"
            return figures.share_over_time(times, timeline.column("actual"), timeline.column("high"), title)
        case _:
            return _measure_over_time(result, evidence, timeline)


def _has_timeline(evidence: Evidence) -> bool:
    if evidence.chart_kind == "gap" and not evidence.is_explainable:
        return False
    if evidence.window:
        return not evidence.window.by_load_time
    return evidence.knows_past


async def _fetch_timeline(evidence: Evidence, periods: int | None) -> _Timeline | None:
    cells = await evidence.timeline(periods or await evidence.periods_to_show())
    if not cells:
        return None
    starts = set(cells)
    if evidence.window and not evidence.knows_past:
        # A period with no rows has no cell, and must show all the same.
        starts.update(evidence.window.starts(evidence.window.periods_since(min(cells)) + 1))
    times = sorted(starts)
    unit = evidence.window.unit if evidence.window else "day"
    return _Timeline(times, [cells.get(time) for time in times], f"by {unit}")


def _faults_over_time(result: Result, evidence: Evidence, timeline: _Timeline) -> TimeChart:
    """Gaps or shares of offending rows or, if there are none, the rows that were examined."""
    is_gap = evidence.chart_kind == "gap"
    gaps = [_gap(cell) if cell else None for cell in timeline.cells]
    if not any(gaps):
        verdict = f"no gap in {evidence.measure_name}" if is_gap else "none offends"
        title = f"Rows examined, {timeline.by_period}: {verdict}"
        return figures.clean_rows(timeline.times, timeline.column("rows"), title)
    if is_gap:
        title = f"Target less source, {timeline.by_period}: {evidence.measure_name}"
        return figures.gaps(timeline.times, gaps, title)
    subject = "Unknown share" if result.kind == "unknown_ratio" else "Share of offending rows"
    title = f"{subject}, {timeline.by_period}"
    return figures.share_over_time(timeline.times, timeline.column("found"), _accepted_share(result), title)


def _measure_over_time(result: Result, evidence: Evidence, timeline: _Timeline) -> TimeChart:
    """A measure against its fixed or learned limits."""
    measure = _field(result, "measure") or "count(*)"
    title = evidence.series_title or f"{result.table}: {measure_text(measure)}"
    group = result.details.get("group")
    if group and evidence.knows_past:
        title += f" where {formatting.segment(group)}"
    title += f", {timeline.by_period}"

    times = timeline.times
    values = timeline.column("actual", 0 if measure == "count(*)" else None)
    if result.kind in ("metric", "row_count") and not _field(result, "by"):
        lows = [_fixed_limit(result, "min")] * len(times)
        highs = [_fixed_limit(result, "max")] * len(times)
        return figures.trend(times, values, title, low=lows, high=highs)
    expected = timeline.column("expected")
    chart = figures.trend(times, values, title, expected, timeline.column("low"), timeline.column("high"))
    return replace(chart, as_percent=evidence.figures_are_shares)


async def _causes(result: Result) -> ChartSpec | None:
    """The causes beside their neighbouring segments or, if their dimensions differ, just their shares."""
    if not result.causes or not result.evidence:
        return None
    names = list(result.causes[0].segment)
    alike = [cause for cause in result.causes if list(cause.segment) == names]
    shares = {tuple(cause.segment.values()): cause.share for cause in alike}
    if sum(shares.values()) >= MIN_SHARE_IN_DIMENSION * sum(cause.share for cause in result.causes):
        # A chart of the shares alone needs no query, so it can stand in for any that fails.
        with suppress(DvkitError):
            return _segments(result, names, shares, await _cells(result.evidence, names))
    return _shares(result)


def _shares(result: Result) -> ChartSpec:
    return figures.causes(result.causes, _of_measure(result, "Where the deviation lies"))


async def _cells(evidence: Evidence, names: list[str]) -> dict[Key, Cell]:
    if not all(usable(side, name) for side in evidence.sides for name in names):
        evidence = (await candidates(evidence)).evidence
    return await evidence.cells(names)


def _segments(
    result: Result, names: list[str], shares: dict[Key, float], cells: dict[Key, Cell]
) -> ChartSpec:
    if not shares.keys() <= cells.keys():
        return _shares(result)
    others = sorted(cells.keys() - shares.keys(), key=lambda key: (-cells[key].rows, str(key)))
    keys = [*shares, *others[:MAX_NEIGHBOURS]]
    labels = [", ".join(map(formatting.text, key)) for key in keys]
    actual = [cells[key].found for key in keys]
    expected = [cells[key].due for key in keys]
    by = f"by {formatting.listed(names)}"
    if len(keys) < len(cells):
        by += f" ({len(keys)} of {len(cells):,})"
    evidence = result.require_evidence()
    title = evidence.figure_title
    is_failing_share = evidence.chart_kind in ("share", "diff")
    formatter: figures.Formatter = _rounded
    if evidence.figures_are_shares:
        formatter = formatting.percent
    if is_failing_share:
        expected = []
    return figures.segments(
        labels, [*shares.values()], actual, expected, formatter, _of_measure(result, f"{title}, {by}")
    )


async def _groups(result: Result) -> ChartSpec | None:
    """Groups can be out of balance while the total is not."""
    if _chart_kind(result) != "gap" or result.status == "pass":
        return None
    measure = result.require_evidence().measure_name
    lines = [row for row in result.sample if row.get("group") and row["measure"] == measure and row["gap"]]
    gaps = {formatting.segment(row["group"]): -row["gap"] for row in lines}
    return figures.group_gaps(gaps, f"Target less source, in the worst groups: {measure}") if gaps else None


def _gap(cell: Cell) -> float:
    balanced = math.isclose(cell.actual, cell.expected, rel_tol=figures.FLOAT_NOISE)
    return 0 if balanced else cell.actual - cell.expected


def _rounded(figure: float) -> str:
    return formatting.number(round(figure, 0) if abs(figure) >= 100 else figure)


def _is_diff(result: Result) -> bool:
    return result.kind in ("diff", "checksum") and "missing" in result.details


def _accepted_share(result: Result) -> float | None:
    tolerance = _field(result, "tolerance")
    if not tolerance:
        return 0
    return float(tolerance.of(1)) if tolerance.percent or result.kind == "unknown_ratio" else None


def _field(result: Result, name: str) -> Any:
    return getattr(result.check, name, None)


def _fixed_limit(result: Result, field: str) -> float | None:
    """The check's `min` or `max` as a number, if it is one. `equals` stands for both."""
    equals = _field(result, "equals")
    try:
        return float(as_number(_field(result, field) if equals is None else equals))
    except DvkitError:
        return None
