"""The diagnosis of a reconciliation.

It searches each measure that is off, and adds what only two tables can show: rows that are lost or doubled
by key, a clock that is off, columns that are empty in the lost rows, and why rows were rejected.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dvkit import formatting
from dvkit.analysis.diagnosis import shape
from dvkit.analysis.diagnosis.cause_search import explain_without_search, search_causes
from dvkit.analysis.diagnosis.cubes import Cube, total
from dvkit.analysis.diagnosis.dimensions import MAX_COLUMNS, barred_columns
from dvkit.analysis.diagnosis.remarks import Diagnosis, Explanation, Remark, join_measures
from dvkit.analysis.diagnosis.since import since_when
from dvkit.analysis.diagnosis.survey import fetch_cube
from dvkit.analysis.evidence.base import ROUNDING, Cell, Evidence, conditions
from dvkit.analysis.evidence.matching import KeyCounts, count_keys, is_cheap_to_match
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.measure import Key, count, query, shown
from dvkit.query.request import together
from dvkit.tables.rows import Rows, all_of

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause

# A smaller number of lost rows may equal a number of empty values by chance.
MIN_LOST_ROWS = 10
MAX_REASONS = 5
# The names of a column that says why a row was rejected, the likeliest first.
_REASON_NAMES = [
    re.compile(pattern, re.I) for pattern in ("reason|why", "cause|error|rule", "message|code|status")
]


async def diagnose_reconciliation(evidence: ReconcileEvidence, dimensions: Sequence[str] | None) -> Diagnosis:
    measures = evidence.each_measure()
    reasons, keys = await together(_reject_reasons(evidence), _match_keys(evidence))
    explanations = await together(*(_explain_measure(each, dimensions, keys) for each in measures))
    by_measure = {each.measure: found for each, found in zip(measures, explanations, strict=True)}
    return join_measures(by_measure, [_recoded_dimensions(explanations), reasons])


async def _match_keys(evidence: ReconcileEvidence) -> KeyCounts | None:
    """The sides matched key by key, where that can be afforded."""
    if not evidence.amounts_off or not await is_cheap_to_match(evidence):
        return None
    try:
        return await count_keys(evidence)
    except DvkitError:  # Keys that cannot be matched are no reason to keep quiet about the segments.
        return None


async def _explain_measure(
    evidence: ReconcileEvidence, dimensions: Sequence[str] | None, keys: KeyCounts | None
) -> Explanation:
    if not evidence.is_explainable:
        return await explain_without_search(evidence)
    search = await search_causes(evidence, dimensions)
    hours_later = next((cube.hours_later for cube in search.cubes if cube.hours_later), 0)
    if hours_later:
        # Just the rows about midnight change their day, so each day's gap and its segments are chance.
        since = since_when(search.searched, search.timeline, any_miss=True)
        return Explanation(shape=shape.of_clock(evidence, hours_later), since=since)

    cube = search.cubes[0] if search.cubes else await fetch_cube(evidence, ())
    rejected_amount, rejected_rows = await together(
        _rejects_left_out(evidence, cube.cells),
        _rejects_left_out(evidence.in_rows(), cube.counts or {}),
    )
    causes = [cause for cause in search.causes if not _may_be_rejects(cause, rejected_amount)]
    empty_columns = []
    if len(evidence.rows_in_role("source")) == 1:
        segment = causes[0].segment if causes else {}
        empty_columns = await _empty_in_lost_rows(search.searched, cube, segment)
    shape_remark = shape.of_gap(evidence, cube, search.timeline, keys, round(rejected_rows))
    if shape_remark.details.get("shape") == shape.SHIFTED and not causes:
        return Explanation(shape=shape_remark)
    return replace(search, causes=causes).explanation(shape_remark, empty_columns)


async def _rejects_left_out(evidence: ReconcileEvidence, cells: Mapping[Key, Cell]) -> float:
    """How much of what the cells lack was in fact rejected, where they were fetched without the rejects."""
    if not evidence.rows_in_role("rejects"):
        return 0
    whole = (await evidence.cells())[()]
    return abs(total(cells).miss - whole.miss)


def _may_be_rejects(cause: "Cause", rejected_amount: float) -> bool:
    """Whether the segment lacks no more than the rejects that were left out."""
    return 0 < abs(cause.actual - cause.expected) <= rejected_amount * (1 + ROUNDING)


async def _empty_in_lost_rows(evidence: Evidence, cube: Cube, segment: Mapping[str, Any]) -> list[str]:
    """The source's columns that are empty in just as many rows as the segment lost, and hardly elsewhere.

    An inner join drops such rows, and the target seldom has the column to compare by.
    """
    lost = -total(cube.counts, cube.inside(segment)).miss if cube.counts else 0
    if lost < MIN_LOST_ROWS:
        return []
    source = evidence.sides[0]
    barred = barred_columns(source, evidence.reads) | {name.casefold() for name in cube.names}
    columns = [source.relation.columns[name] for name in source.relation.own if name.casefold() not in barred]
    columns = [column for column in columns if not column.sensitive][:MAX_COLUMNS]
    in_segment = all_of(conditions(source, segment))

    async def marks_lost_rows(column: Column) -> bool:
        is_empty = f"{column.sql} IS NULL"
        here, everywhere = await together(
            count(source, all_of([is_empty, in_segment])), count(source, is_empty)
        )
        return bool(lost <= here <= 1.02 * lost and everywhere <= 1.1 * here)

    answers = await together(*map(marks_lost_rows, columns))
    return [column.name for column, does_mark in zip(columns, answers, strict=True) if does_mark]


def _recoded_dimensions(explanations: Sequence[Explanation]) -> Remark:
    names = dict.fromkeys(name for explanation in explanations for name in explanation.recoded)
    if not names:
        return Remark()
    return Remark((f"The sides have different values for {formatting.listed(names)}.",))


async def _reject_reasons(evidence: ReconcileEvidence) -> Remark:
    """The commonest reasons for which rows were rejected."""
    why = []
    details = []
    for rows in evidence.rows_in_role("rejects"):
        column = _reason_column(rows)
        if not column:
            continue
        value = rows.engine.exact(column)
        sql = rows.select([value, "count(*)"], by=[value], order=["count(*) DESC", value], limit=MAX_REASONS)
        reasons, rejected = await together(query(rows, sql), count(rows))
        # Free text differs from row to row, and may quote the rows themselves.
        is_free_text = reasons and reasons[0][1] == 1 and rejected > MAX_REASONS
        if reasons and not is_free_text:
            details += [{"reason": shown(column, reason), "rows": number} for reason, number in reasons]
            why.append(_describe_reasons(reasons, rejected))
    return Remark(tuple(why), {"rejects": details} if details else {})


def _reason_column(rows: Rows) -> Column | None:
    for pattern in _REASON_NAMES:
        for column in rows.relation.columns.values():
            if column.kind in ("text", "integer") and not column.sensitive and pattern.search(column.name):
                return column
    return None


def _describe_reasons(reasons: Sequence[tuple[Any, int]], rejected: int) -> str:
    parts = [f"{formatting.text(reason)} ({formatting.number(number)})" for reason, number in reasons]
    others = rejected - sum(number for _, number in reasons)
    if others:
        parts.append(f"other reasons ({formatting.number(others)})")
    listed = formatting.text(reasons[0][0]) if len(parts) == 1 else formatting.listed(parts, MAX_REASONS + 1)
    verb = "was" if rejected == 1 else "were"
    return f"Apart from that, {formatting.counted(rejected, 'row')} {verb} set aside: {listed}."
