"""The groupings that users ask for by name: columns, and `day`, `week`, `month`, `quarter` or `year`.

`table.aggregate` and `change.to_frame` both group by a `Breakdown`, and label their lines with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any

from dvkit.errors import DvkitError
from dvkit.query.formula import Figures, Formula, formula
from dvkit.query.measure import Key
from dvkit.tables.calendar_step import MONTHS_IN_UNIT, CalendarStep
from dvkit.tables.rows import HOUR, Dimension, Rows, any_of
from dvkit.tables.time_column import Months
from dvkit.tables.window import DAY, Window

if TYPE_CHECKING:
    import pandas as pd

STEPS: dict[str, Dimension] = {"day": DAY} | {unit: CalendarStep.of_unit(unit) for unit in MONTHS_IN_UNIT}


def visible_measure(text: str, rows: Rows) -> Formula:
    """A measure whose figures may be shown."""
    if not isinstance(text, str):
        raise DvkitError(f'A measure is SQL in a string, such as "sum(amount)", and not {text!r}.')
    measure = formula(text, rows)
    if measure.is_sensitive:
        raise DvkitError(
            f"{text} is made from a sensitive column, so its figures cannot be shown. A count of it can."
        )
    return measure


def visible_dimension(name: str, rows: Rows) -> str:
    """A column's stored name, if its values may be shown."""
    if name == HOUR:
        return name
    column = rows.column(name)
    if column.sensitive:
        raise DvkitError(f"{name} is sensitive, so its values cannot be shown. Group by another column.")
    return column.name


@dataclass(frozen=True)
class Breakdown:
    """Some groupings of a table's rows."""

    names: tuple[str, ...]
    """As the user wrote them."""
    dimensions: tuple[Dimension, ...]
    last_day_only: bool = False
    """Whether each calendar period is read on its last day only, as of a snapshot."""

    @classmethod
    def of(cls, rows: Rows, names: Sequence[Any]) -> "Breakdown":
        """A column goes before the unit of time that has the same name."""
        dimensions: list[Dimension] = []
        for name in map(str, names):
            is_unit = name.lower() in STEPS and not rows.relation.has(name)
            dimension = STEPS[name.lower()] if is_unit else visible_dimension(name, rows)
            if dimension in dimensions:
                raise DvkitError(f"{name} is among the groupings twice. Name it once.")
            if is_unit:
                _require_fit(rows, name.lower())
            dimensions.append(dimension)
        return cls(tuple(map(str, names)), tuple(dimensions))

    @property
    def is_by_time(self) -> bool:
        return any(map(_is_time, self.dimensions))

    def tells_days_apart(self, rows: Rows) -> bool:
        """Whether no group has rows of two days."""
        return DAY in self.dimensions or rows.relation.time_column().column.name in self.dimensions

    async def figures(self, measure: Formula, rows: Rows) -> Figures:
        """The measure for each group."""
        if self.last_day_only:
            rows = self._on_last_days(rows)
        return await measure.over(rows, self.dimensions)

    def _on_last_days(self, rows: Rows) -> Rows:
        """The rows of each calendar period's last day, or of the window's if that ends earlier."""
        assert rows.window
        steps = [each for each in self.dimensions if isinstance(each, CalendarStep)]
        ends = {rows.window.end}
        if steps:
            shortest = min(steps, key=lambda step: step.average_length)
            ends = {min(period.end, rows.window.end) for period in rows.window.cut(shortest)}
        time_column = rows.relation.time_column()
        return rows.where(any_of(f"({time_column.between(Window(end - DAY, end))})" for end in sorted(ends)))

    async def undated_figures(self, measure: Formula, rows: Rows) -> Figures:
        """The same for rows that have no time. Each unit of time is None in their keys."""
        columns = [each for each in self.dimensions if not _is_time(each)]
        figures = {}
        for key, figure in (await measure.over(rows, columns)).items():
            values = dict(zip(columns, key, strict=True))
            figures[tuple(map(values.get, self.dimensions))] = figure
        return figures

    def columns(self, keys: Sequence[Key]) -> "dict[str, pd.Series[Any]]":
        """The groups' values as the first columns of a frame. Periods are written as `period` takes them."""
        columns = {}
        for position, (name, dimension) in enumerate(zip(self.names, self.dimensions, strict=True)):
            values = [key[position] for key in keys]
            if not isinstance(dimension, str):
                labels = {start: _period_label(start, dimension) for start in set(values)}
                values = [labels[start] for start in values]
            columns[name] = frame_column(values)
        return columns


def _require_fit(rows: Rows, unit: str) -> None:
    if unit in ("day", "week") and isinstance(rows.relation.time_column(), Months):
        raise DvkitError(f"{rows.name} is dated by month, so it has no {unit}s. Group by month instead.")


def _is_time(dimension: Dimension) -> bool:
    return dimension == HOUR or not isinstance(dimension, str)


def _period_label(start: datetime | None, step: timedelta | CalendarStep) -> date | str | None:
    if start is None:
        return None
    if isinstance(step, CalendarStep):
        return step.label(step.number_of(start.date()))
    return start.date()


def frame_column(values: Sequence[Any]) -> "pd.Series[Any]":
    """Values as a frame's column, in which decimals stay exact and a NULL turns no integer into a float."""
    import pandas as pd

    kinds = set(map(type, values))
    if kinds == {int, type(None)}:
        fits = all(abs(value) < 2**63 for value in values if value)
        return pd.Series(values, dtype="Int64" if fits else object)
    return pd.Series(values)
