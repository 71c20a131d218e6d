"""Turns an explorer's view into a check of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dvkit import formatting
from dvkit.analysis.diagnosis.dimensions import EMPTY, presence_of
from dvkit.checks.base.check import Check
from dvkit.checks.base.learned import LearnedCheck
from dvkit.checks.distribution import Distribution
from dvkit.checks.row_count import RowCount
from dvkit.checks.trend import Trend
from dvkit.errors import DvkitError
from dvkit.query.measure import count
from dvkit.query.request import settled, together
from dvkit.tables.layers import Join
from dvkit.tables.rows import HOUR, Rows, all_of
from dvkit.tables.table import Table
from dvkit.views.explorer.codegen import as_python, as_yaml
from dvkit.views.explorer.queries import ViewQueries, ViewState


@dataclass(frozen=True, repr=False)
class ExportedCheck:
    """A check, as code that runs it for the day in view, and as YAML for a suite file."""

    check: Check
    python: str
    yaml: str

    def __repr__(self) -> str:
        return f"{self.python}\n{self.yaml}"


def keep(queries: ViewQueries, state: ViewState) -> ExportedCheck:
    result = queries.result
    check = queries.check(state)
    segment = dict(state.segment)
    sides = queries.any_day(state).sides if result.evidence else []
    if not check and result.kind == "has_rows":
        check = RowCount(table=(sides[0].relation.table,))
    if not check:
        raise DvkitError(f"{result.name} comes unasked with every run, so there is nothing to keep.")
    if HOUR in segment:
        raise DvkitError("A check cannot be kept to an hour of the day. Go back to before that step.")
    if isinstance(check, LearnedCheck) and sides and sides[0].window:
        time = sides[0].relation.clock(sides[0].window.by_load_time).column.name
        if time in segment:
            raise DvkitError(f"A check that is kept to one {time} has no past. Go back to before that step.")
    lacking = queries.unshared_dimensions(state) if segment else []
    if lacking:
        raise DvkitError(f"A check filters all its tables, but not all have {formatting.listed(lacking)}.")
    if segment:
        if isinstance(check, Distribution) and sides[0].column(check.column[0]).name in segment:
            check = _of_one_value(check)
        name = f"{check.title}, where {formatting.segment(segment)}"
        conditions = result.ask(together(*(_condition(rows, segment) for rows in sides)))
        check = _filtered(check, sides, conditions).model_copy(
            update={"name": name, "id": None, "on_fail": ()}
        )
    settings = _settings(sides[0], result.evidence) if sides else {}
    return ExportedCheck(
        check, as_python(check, settings, state.window, result.date), as_yaml(check, settings)
    )


def _of_one_value(check: Distribution) -> Trend:
    """The trend by which the view judges one value's amount. Limits that are shares do not apply to it."""
    shared = check.model_fields_set & set(LearnedCheck.model_fields) - {"tolerance", "warn_above", "name"}
    return Trend(**{field: getattr(check, field) for field in shared})


def _settings(rows: Rows, evidence: object) -> dict[str, Any]:
    """Those under which the result was found, where they are not the defaults."""
    catalogue = rows.relation.catalogue
    outlook = getattr(evidence, "outlook", None)
    found = {
        "timezone": str(catalogue.zone),
        "holidays": outlook and outlook.holidays,
        "window": rows.relation.table.settings.get("window"),
        "sensitive": list(catalogue.sensitive),
    }
    return {name: value for name, value in found.items() if value and value != "UTC"}


def _filtered(check: Check, sides: Sequence[Rows], conditions: list[str]) -> Check:
    def joined(where: str | None, condition: str) -> str:
        # A comment at the end of the user's own SQL must not swallow what follows.
        return f"{sides[0].engine.fragment(where)} AND {condition}" if where else condition

    if len(set(conditions)) == 1:
        return check.model_copy(update={"where": joined(check.where, conditions[0])})
    # The sides spell the segment differently, so each gets it in its own words.
    spelt = {id(rows.relation.table): each for rows, each in zip(sides, conditions, strict=True)}

    def narrowed(value: Any) -> Any:
        if isinstance(value, Table) and id(value) in spelt:
            return value.replace(where=joined(value.where, spelt[id(value)]))
        return tuple(map(narrowed, value)) if isinstance(value, tuple) else value

    return check.model_copy(
        update={field: narrowed(getattr(check, field)) for field in check.model_fields_set}
    )


async def _condition(rows: Rows, segment: Mapping[str, Any]) -> str:
    """SQL as a person would type it, unless the database reads that differently, as by its collation."""
    plain, exact = (
        str(all_of(_test(rows, name, value, plainly) for name, value in segment.items()))
        for plainly in (True, False)
    )
    ever = rows.during(rows.window and rows.window.with_past(7)) if rows.period else rows
    found, due = await settled([count(ever.where(plain)), count(ever.within(segment))])
    return plain if found == due else exact


def _test(rows: Rows, name: str, value: Any, plainly: bool) -> str:
    relation = rows.relation
    for column in relation.columns.values():
        if name == presence_of(column.name) and not relation.has(name):
            spelt = column.name if plainly and column.name.isidentifier() else column.sql
            return f"{spelt} IS {'NULL' if value == EMPTY else 'NOT NULL'}"
    column = rows.column(name)
    join = _undeclared_lookup(rows, column.name)
    if join:
        far = next(
            c for c in join.parent.relation.columns.values() if c.sql == dict(join.columns)[column.name]
        )
        near = join.child_key[0].sql
        key = join.parent_key[0].sql
        if value is not None:
            return f"{near} IN ({join.parent.within({far.name: value}).select([key])})"
        filled = join.parent.where(f"{far.sql} IS NOT NULL", f"{key} IS NOT NULL").select([key])
        return f"({near} IS NULL OR {near} NOT IN ({filled}))"
    if not plainly:
        return rows.is_among(name, [value])
    spelt = column.name if column.name.isidentifier() else column.sql
    return f"{spelt} IS NULL" if value is None else f"{spelt} = {rows.engine.literal_for(column, value)}"


def _undeclared_lookup(rows: Rows, name: str) -> Join | None:
    """The foreign key through which the column came, which the table as declared knows nothing of."""
    declared = set(map(str.casefold, rows.relation.table.lookups))
    joins = (step for step in rows.steps if isinstance(step, Join) and name in step.provides)
    return next((join for join in joins if join.child_key[0].name.casefold() not in declared), None)
