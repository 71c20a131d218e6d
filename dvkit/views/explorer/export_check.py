"""Turns an explorer's view into a check of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvkit import formatting
from dvkit.analysis.diagnosis.dimensions import EMPTY, presence_of
from dvkit.checks.base.check import Check
from dvkit.checks.base.learned import LearnedCheck
from dvkit.checks.distribution import Distribution
from dvkit.checks.trend import Trend
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.measure import count
from dvkit.query.request import settled, together
from dvkit.runs.suite_file.appending import append_check
from dvkit.tables.layers import Join
from dvkit.tables.rows import HOUR, Rows, all_of
from dvkit.tables.table import Table
from dvkit.views.explorer.codegen import as_python, as_yaml, suite_file_of
from dvkit.views.explorer.queries import ViewQueries, ViewState
from dvkit.views.explorer.rerun import run_settings

# So many periods before the one in view show whether plain SQL finds the segment's rows.
PERIODS_TRIED = 7


@dataclass(frozen=True, repr=False)
class ExportedCheck:
    """An explorer's view as a check."""

    check: Check
    """The check itself."""
    python: str
    """Code that runs it for the day in view."""
    yaml: str
    """An item for the `checks:` of the suite file or, where there is none, a whole suite."""

    @property
    def suite_file(self) -> Path | None:
        """The suite file from which the check's tables come."""
        return suite_file_of(self.check)

    def add_to_suite(self) -> Path:
        """Add the check to the end of that file's checks, and return the file's path.

        Comments and layout are kept. If the file would no longer load, it is left as it was.
        """
        if not self.suite_file:
            raise DvkitError("The check's tables are not from one suite file. Save .yaml as a new one.")
        append_check(self.suite_file, self.check)
        return self.suite_file

    def __repr__(self) -> str:
        return f"{self.python}\n{self.yaml}"


def keep(queries: ViewQueries, state: ViewState) -> ExportedCheck:
    """The result's check, with the view's segment and limit."""
    result = queries.result
    check = queries.check_or_row_count(state)
    if not check:
        raise DvkitError(f"{result.name} comes unasked with every run, so there is nothing to keep.")
    if state.segment:
        _require_keepable_segment(check, queries, state)
        check = _for_segment(check, queries, state)
    settings = run_settings(result)
    python = as_python(check, settings, state.window, result.date)
    return ExportedCheck(check, python, as_yaml(check, settings))


def _require_keepable_segment(check: Check, queries: ViewQueries, state: ViewState) -> None:
    segment = dict(state.segment)
    if HOUR in segment:
        raise DvkitError("A check cannot be kept to an hour of the day. Go back to before that step.")
    rows = queries.any_day(state).sides[0]
    if isinstance(check, LearnedCheck) and rows.window:
        time = rows.relation.time_column(rows.window.by_load_time).column.name
        if time in segment:
            raise DvkitError(f"A check that is kept to one {time} has no past. Go back to before that step.")
    lacking = queries.unshared_dimensions(state)
    if lacking:
        raise DvkitError(f"A check filters all its tables, but not all have {formatting.listed(lacking)}.")


def _for_segment(check: Check, queries: ViewQueries, state: ViewState) -> Check:
    """A check of the segment alone, under a name of its own."""
    segment = dict(state.segment)
    sides = queries.any_day(state).sides
    if isinstance(check, Distribution) and sides[0].column(check.column[0]).name in segment:
        check = _of_one_value(check)
    name = f"{check.title}, where {formatting.segment(segment)}"
    conditions = queries.result.ask(together(*(_condition(rows, segment) for rows in sides)))
    filtered = _filtered(check, sides, conditions)
    return filtered.model_copy(update={"name": name, "id": None, "on_fail": ()})


def _of_one_value(check: Distribution) -> Trend:
    """The trend by which the view judges one value's amount. Limits that are shares do not apply to it."""
    shared = check.model_fields_set & set(LearnedCheck.model_fields)
    shared -= {"tolerance", "warn_above", "name"}
    return Trend(**{field: getattr(check, field) for field in shared})


def _filtered(check: Check, sides: Sequence[Rows], conditions: list[str]) -> Check:
    """The check with each side's condition added to its filter."""

    def joined(where: str | None, condition: str) -> str:
        # A comment at the end of the user's own SQL must not swallow what follows.
        return f"{sides[0].engine.fragment(where)} AND {condition}" if where else condition

    if len(set(conditions)) == 1:
        return check.model_copy(update={"where": joined(check.where, conditions[0])})

    # The sides spell the segment differently, so each table gets its own condition.
    by_table = {id(rows.relation.table): condition for rows, condition in zip(sides, conditions, strict=True)}

    def narrowed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(narrowed, value))
        if isinstance(value, Table) and id(value) in by_table:
            return value.replace(where=joined(value.where, by_table[id(value)]))
        return value

    fields = {field: narrowed(getattr(check, field)) for field in check.model_fields_set}
    return check.model_copy(update=fields)


async def _condition(rows: Rows, segment: Mapping[str, Any]) -> str:
    """SQL as a person would type it, unless the database reads that differently, as by its collation."""
    recent = rows
    if rows.period:
        recent = rows.during(rows.window and rows.window.with_past(PERIODS_TRIED))
    plain = _segment_sql(rows, segment, plainly=True)
    found, wanted = await settled([count(recent.where(plain)), count(recent.within(segment))])
    return plain if found == wanted else _segment_sql(rows, segment, plainly=False)


def _segment_sql(rows: Rows, segment: Mapping[str, Any], plainly: bool) -> str:
    return str(all_of(_value_sql(rows, name, value, plainly) for name, value in segment.items()))


def _value_sql(rows: Rows, dimension: str, value: Any, plainly: bool) -> str:
    """The condition that a dimension has this value."""
    if not rows.relation.has(dimension):
        for column in rows.relation.columns.values():
            if dimension == presence_of(column.name):
                name = _typed_name(column) if plainly else column.sql
                return f"{name} IS NULL" if value == EMPTY else f"{name} IS NOT NULL"
    column = rows.column(dimension)
    join = _undeclared_lookup(rows, column.name)
    if join:
        return _subquery_sql(join, column.name, value)
    if not plainly:
        return rows.is_among(dimension, [value])
    if value is None:
        return f"{_typed_name(column)} IS NULL"
    return f"{_typed_name(column)} = {rows.engine.literal_for(column, value)}"


def _typed_name(column: Column) -> str:
    """The column as a person would type it: without quotes, where its name allows."""
    return column.name if column.name.isidentifier() else column.sql


def _undeclared_lookup(rows: Rows, name: str) -> Join | None:
    """The foreign key through which the column came, if the table does not declare it as a lookup."""
    declared = {key.casefold() for key in rows.relation.table.lookups}
    for step in rows.steps:
        if not (isinstance(step, Join) and name in step.provides):
            continue
        if step.child_key[0].name.casefold() not in declared:
            return step
    return None


def _subquery_sql(join: Join, name: str, value: Any) -> str:
    """The condition that a joined column has this value, written without the join."""
    parent = join.parent
    column_sql = dict(join.columns)[name]
    column = next(each for each in parent.relation.columns.values() if each.sql == column_sql)
    child_key = join.child_key[0].sql
    parent_key = join.parent_key[0].sql
    if value is not None:
        matching = parent.within({column.name: value}).select([parent_key])
        return f"{child_key} IN ({matching})"
    filled = parent.where(f"{column.sql} IS NOT NULL", f"{parent_key} IS NOT NULL").select([parent_key])
    return f"({child_key} IS NULL OR {child_key} NOT IN ({filled}))"
