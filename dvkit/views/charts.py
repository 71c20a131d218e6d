"""Picks each result's charts, and fetches their figures from its evidence."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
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
from dvkit.query.request import settled
from dvkit.query.scanner import Scanner
from dvkit.runs.result import Result
from dvkit.tables.window import DAY, Window
from dvkit.views import figures
from dvkit.views.chart_spec import ChartSpec, TimeChart
from dvkit.views.style import sentence

Charts = list[ChartSpec | Exception]
NEARLY_ALL = 0.9
MAX_NEIGHBOURS = 3
DIFFERENCES = ("missing", "changed", "extra")
_drawn: WeakKeyDictionary[Result, Charts] = WeakKeyDictionary()


def charts_of(results: Sequence[Result]) -> list[Charts]:
    """Each result's charts, the main one first, or the errors that came instead. All share their scans."""
    new = [result for result in results if result not in _drawn]
    scanner = new[0].scanner if len(new) == 1 else Scanner()
    found: dict[Result, Any] = dict(zip(new, scanner.complete(settled(map(_charts, new))), strict=True))
    _drawn.update({r: all for r, all in found.items() if not any(isinstance(c, Exception) for c in all)})
    return [found[result] if result in found else _drawn[result] for result in results]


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
    evidence, details = result.evidence, result.details
    if _is_diff(result):
        missing, changed, extra = (details.get(kind, 0) for kind in DIFFERENCES)
        return figures.differences(missing, changed, extra, "Rows that differ")
    if not evidence:
        return None
    if evidence.chart_kind == "gap" and evidence.is_explainable:
        total = details.get("totals", {}).get(evidence.measure_name)
        if total and total["gap"] is not None and math.isfinite(total["gap"]):
            names = {role: evidence.tables_in_role(role) for role in total}
            source, target, rejects = (
                {" + ".join(names[role]): total[role]} if names[role] else {}
                for role in ("source", "target", "rejects")
            )
            return figures.waterfall(
                source, target, rejects, f"From source to target: {evidence.measure_name}"
            )
    if evidence.chart_kind == "share" and not evidence.window:
        cell = (await evidence.cells())[()]
        return figures.offending(cell.actual, cell.size, f"All of {result.table}") if cell.size else None
    if evidence.chart_kind == "comparison" and not evidence.window:
        cell = (await evidence.cells())[()]
        label = f"All of {result.table}"
        return figures.segments([label], [], [cell.found], [cell.due], _rounded, evidence.figure_title)
    if evidence.chart_kind == "distribution":
        column = evidence.groups[0]
        if evidence.sides[0].column(column).sensitive:
            return None
        cells = await evidence.cells([column])
        actual, usual = (
            {k[0]: getattr(c, side) for k, c in cells.items()} for side in ("actual", "expected")
        )
        return figures.shares(actual, usual, f"Share of each {column}", evidence.expected_label)
    return None


async def over_time(result: Result, periods: int | None = None) -> TimeChart | None:
    """The judged period and those before it: by default, as many as can be afforded."""
    evidence = result.evidence
    if not evidence or not (evidence.window or evidence.knows_past):
        return None
    if evidence.window and evidence.window.by_load_time:
        return None
    kind = evidence.chart_kind
    if kind == "gap" and not evidence.is_explainable:
        return None
    if not (timeline := await evidence.timeline(periods or await evidence.periods_to_show())):
        return None
    # A period with no rows is not in the timeline, and must show all the same.
    window = None if evidence.knows_past else evidence.window
    times = sorted({*timeline, *(_starts(window, min(timeline)) if window else ())})
    cells = [timeline.get(time) for time in times]
    each = "by day" if not evidence.window or evidence.window.length == DAY else "by period"

    def column(name: str, absent: float | None = None) -> list[Any]:
        return [getattr(cell, name) if cell else absent for cell in cells]

    if kind in ("gap", "share") and not any(_gap(cell) for cell in timeline.values()):
        verdict = f"no gap in {evidence.measure_name}" if kind == "gap" else "none offends"
        return figures.clean_rows(times, column("rows"), f"Rows examined, {each}: {verdict}")
    if kind == "gap":
        gaps = [cell and _gap(cell) for cell in cells]
        return figures.gaps(times, gaps, f"Target less source, {each}: {evidence.measure_name}")
    if kind == "share":
        parts = column("found")
        what = "Unknown share" if result.kind == "unknown_ratio" else "Share of offending rows"
        return figures.share_over_time(times, parts, _accepted_share(result), f"{what}, {each}")
    if kind == "comparison":
        return figures.trend(times, column("found"), f"{evidence.figure_title}, {each}", column("due"))
    if kind == "distribution":
        return figures.share_over_time(times, column("actual"), column("high"), f"Share that moved, {each}")
    measure = _field(result, "measure") or "count(*)"
    group = evidence.knows_past and result.details.get("group")
    title = evidence.series_title or sentence(f"{measure_text(measure)} in {result.table}")
    title += f" where {formatting.segment(group)}, {each}" if group else f", {each}"
    values = column("actual", 0 if measure == "count(*)" else None)
    if result.kind in ("metric", "row_count") and not _field(result, "by"):
        bounds = (
            _field(result, side) if _field(result, "equals") is None else _field(result, "equals")
            for side in ("min", "max")
        )
        low, high = ([_number(bound)] * len(times) for bound in bounds)
        return figures.trend(times, values, title, low=low, high=high)
    return figures.trend(times, values, title, column("expected"), column("low"), column("high"))


async def _causes(result: Result) -> ChartSpec | None:
    """The guilty segments beside their neighbours or, if their dimensions differ, just their shares."""
    if not result.causes or not result.evidence:
        return None
    names = list(result.causes[0].segment)
    guilty = {tuple(c.segment.values()): c.share for c in result.causes if list(c.segment) == names}
    if sum(guilty.values()) >= NEARLY_ALL * sum(cause.share for cause in result.causes):
        # A chart of the shares alone needs no query, so it can stand in for any that fails.
        with suppress(DvkitError):
            return _segments(result, names, guilty, await _cells(result.evidence, names))
    return _shares(result)


def _shares(result: Result) -> ChartSpec:
    return figures.causes(result.causes, _of_measure(result, "Where the deviation lies"))


async def _cells(evidence: Evidence, names: list[str]) -> dict[Key, Cell]:
    if not all(usable(side, name) for side in evidence.sides for name in names):
        evidence = (await candidates(evidence)).evidence
    return await evidence.cells(names)


def _segments(
    result: Result, names: list[str], guilty: dict[Key, float], cells: dict[Key, Cell]
) -> ChartSpec:
    if not guilty.keys() <= cells.keys():
        return _shares(result)
    others = sorted(cells.keys() - guilty.keys(), key=lambda key: (-cells[key].rows, str(key)))
    keys = [*guilty, *others[:MAX_NEIGHBOURS]]
    labels = [", ".join(map(formatting.text, key)) for key in keys]
    actual, expected = [cells[key].found for key in keys], [cells[key].due for key in keys]
    by = f"by {formatting.listed(names)}" + f" ({len(keys)} of {len(cells):,})" * (len(keys) < len(cells))
    evidence = result.require_evidence()
    title = evidence.figure_title
    is_failing_share = evidence.chart_kind in ("share", "diff")
    worded: figures.Formatter = _rounded
    if is_failing_share or evidence.chart_kind == "distribution":
        worded = formatting.percent
    if is_failing_share:
        expected = []
    return figures.segments(
        labels, [*guilty.values()], actual, expected, worded, _of_measure(result, f"{title}, {by}")
    )


async def _groups(result: Result) -> ChartSpec | None:
    """Groups can be out of balance while the total is not."""
    if _chart_kind(result) != "gap" or result.status == "pass":
        return None
    measure = result.require_evidence().measure_name
    lines = [row for row in result.sample if row.get("group") and row["measure"] == measure and row["gap"]]
    gaps = {formatting.segment(row["group"]): -row["gap"] for row in lines}
    return figures.group_gaps(gaps, f"Target less source, in the worst groups: {measure}") if gaps else None


def _starts(window: Window, since: datetime) -> list[datetime]:
    last = window.start.replace(tzinfo=None)
    return [last - window.length * back for back in range((last - since) // window.length + 1)]


def _gap(cell: Cell) -> float:
    balanced = math.isclose(cell.actual, cell.expected, rel_tol=figures.FLOAT_NOISE)
    return 0 if balanced else cell.actual - cell.expected


def _rounded(figure: float) -> str:
    return formatting.number(round(figure, 0) if abs(figure) >= 100 else figure)


def _is_diff(result: Result) -> bool:
    return result.kind in ("diff", "checksum") and "missing" in result.details


def _accepted_share(result: Result) -> float | None:
    if not (tolerance := _field(result, "tolerance")):
        return 0
    return float(tolerance.of(1)) if tolerance.percent or result.kind == "unknown_ratio" else None


def _field(result: Result, name: str) -> Any:
    return getattr(result.check, name, None)


def _number(bound: Any) -> float | None:
    try:
        return float(as_number(bound))
    except DvkitError:
        return None
