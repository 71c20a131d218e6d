"""`table.aggregate`: any measures by any grouping, from one statement, as a DataFrame."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.models import as_list
from dvkit.query.breakdown import Breakdown, frame_column, visible_measure
from dvkit.query.formula import COUNT, Figures, Formula
from dvkit.query.request import together
from dvkit.query.scanner import Scanner
from dvkit.query.time_extent import time_extent
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.period import PeriodLike, parse_period
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

MAX_COLUMNS_ACROSS = 500

Measures = str | Sequence[str] | Mapping[str, str]


def aggregate_table(
    table: Table, measures: Measures, by: str | Sequence[str], period: PeriodLike | None, across: str | None
) -> pd.DataFrame:
    """A line for each group, in the order of their values."""
    catalogue = Catalogue.of(table)
    rows = catalogue.relation(table).rows
    formulas = {name: visible_measure(text, rows) for name, text in _by_name(measures).items()}
    breakdown = Breakdown.of(rows, [*as_list(by or ()), *as_list(across or ())])
    for name in formulas.keys() & set(breakdown.names):
        raise DvkitError(f"{name} names both a measure and a grouping. Give the measure another name.")
    if across and len(formulas) > 1:
        raise DvkitError("across makes a column of each value, so it takes one measure. Use by for several.")

    if period is not None:
        window = parse_period(period, catalogue.zone)
        rows.relation.time_column().require_fit(window)
        rows = rows.during(window)
    if table.snapshot:
        rows, breakdown = _at_period_ends(rows, breakdown)
    # Without a grouping there is one line even for no rows, so only a count tells whether there are any.
    wanted = [*formulas.values()] if breakdown.names else [*formulas.values(), COUNT]
    figures = Scanner().complete(_fetch(rows, breakdown, wanted))
    keys = list(figures[0])
    has_rows = keys if breakdown.names else figures.pop()[()].exact
    if not has_rows:
        when = f" for {rows.window}" if rows.window else ""
        warnings.warn(f"{table.name} has no rows{when}.", stacklevel=3)
    columns = breakdown.columns(keys)
    for name, found in zip(formulas, figures, strict=True):
        columns[name] = frame_column([found[key].value for key in keys])
    frame = pd.DataFrame(columns)
    return _pivoted(frame) if across else frame


def _by_name(measures: Measures) -> Mapping[str, str]:
    """Measures without a name go by their text."""
    named = measures if isinstance(measures, Mapping) else {str(text): text for text in as_list(measures)}
    if not named:
        raise DvkitError('Give at least one measure, such as {"revenue": "sum(amount)"}.')
    return named


def _at_period_ends(rows: Rows, breakdown: Breakdown) -> tuple[Rows, Breakdown]:
    """Balances of different days do not add up, so a snapshot counts on the last day of each period."""
    if breakdown.tells_days_apart(rows):
        return rows, breakdown
    if breakdown.is_by_time:
        return rows, replace(breakdown, last_day_only=True)
    if not rows.window:
        raise DvkitError(
            f"{rows.name} is a snapshot, whose days do not add up. Give a period, or group by day or month."
        )
    return rows.during(rows.window.on_last_day()), breakdown


async def _fetch(rows: Rows, breakdown: Breakdown, measures: Sequence[Formula]) -> list[Figures]:
    """Each measure's figures."""
    if rows.window or not breakdown.is_by_time:
        return await together(*(breakdown.figures(measure, rows) for measure in measures))

    # Periods are cut from a window. Rows that are in none form groups of their own, so that none is lost.
    extent = await time_extent(rows)
    figures: list[Figures] = [{} for _ in measures]
    if extent.days:
        figures = await _fetch(rows.during(extent.days), breakdown, measures)
    if extent.has_undated_rows:
        undated = rows.where(f"({rows.relation.time_column().undated()})")
        of_undated = await together(*(breakdown.undated_figures(measure, undated) for measure in measures))
        figures = [found | more for found, more in zip(figures, of_undated, strict=True)]
    return figures


def _pivoted(frame: pd.DataFrame) -> pd.DataFrame:
    """The last grouping's values as columns. The frame's last column is its one measure."""
    *names, across, _ = frame.columns
    records = _records(frame.sort_values(across, kind="stable"))
    values = list(dict.fromkeys(record[-2] for record in records))
    if len(values) > MAX_COLUMNS_ACROSS:
        raise DvkitError(
            f"{across} has {len(values):,} values, and across makes at most {MAX_COLUMNS_ACROSS} columns. "
            "Put it in by instead."
        )
    figures = {(record[:-2], record[-2]): record[-1] for record in records}
    lines = list(dict.fromkeys(record[:-2] for record in _records(frame)))
    parts = [frame_column([line[n] for line in lines]) for n in range(len(names))]
    parts += [frame_column([figures.get((line, value)) for line in lines]) for value in values]
    pivoted = pd.DataFrame(dict(enumerate(parts)))
    return pivoted.set_axis([*names, *map(formatting.text, values)], axis="columns")


def _records(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
    """The lines as tuples, with None for what is missing."""
    return list(frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None))
