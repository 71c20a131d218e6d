from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator

from dvkit import formatting
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.analysis.evidence.orphans import Orphans
from dvkit.checks.base.check import ColumnCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.foreign_keys import find_orphans
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import Fraction
from dvkit.errors import DvkitError
from dvkit.models import as_list
from dvkit.query.formula import Aggregate, Formula, formula
from dvkit.query.measure import count
from dvkit.query.request import together
from dvkit.tables.rows import Rows, any_of
from dvkit.tables.table import Table, TableLike


def _as_values(given: Any) -> Any:
    if isinstance(given, str) and "," in given:
        raise ValueError("put several values in brackets, and one that holds a comma in brackets and quotes")
    return as_list(given)


class UnknownRatio(ColumnCheck):
    """Few facts point at an unknown member. The value is their share, from 0 to 1. NULL is unknown too.

    - {check: unknown_ratio, table: sales, column: geography_key, unknown: [-1], tolerance: 5%}
    """

    unknown: Annotated[tuple[Any, ...], BeforeValidator(_as_values)] = (-1,)
    """The values that stand for "not known"."""
    to: TableLike | None = None
    """The dimension. With it, keys that it lacks are unknown too."""
    to_key: str | None = None
    """By default the dimension's key, else the column of the same name, else its primary key."""
    measure: str = "count(*)"
    """What the share is of. Amounts count by their size, so that refunds do not cancel sales."""
    tolerance: Fraction | None = None
    """The accepted share, such as 5% or 0.05."""
    warn_above: Fraction | None = None
    """A lower share, above which the check warns."""

    @property
    def extra_tables(self) -> Sequence[Table]:
        return [self.to] if self.to else []

    async def examine(self, scope: Scope) -> Finding:
        failing = await self._unknown_rows(scope)
        parts, offending = await together(
            failing.failing_parts(), count(failing.rows, failing.failure_condition)
        )
        part, whole = parts[()]
        if not whole.exact:
            return Finding(
                "skip", f"{self.measure} of {self.subject.name} is zero or NULL, so it has no shares"
            )
        ratio = part / whole
        status = self.grade(ratio.exact, 1, ratio.noise)
        unit = "rows" if self.measure == "count(*)" else self.measure
        message = (
            f"{self.column[0]} is unknown for {formatting.percent(float(ratio))} of {self.subject.name}: "
            f"{formatting.number(part.value)} of {formatting.number(whole.value)} {unit}"
        )
        if self.tolerance:
            message += f", where {formatting.percent(self.tolerance.of(1))} is accepted"
        details = {"unknown": part.value, "total": whole.value, "rows": offending}
        sample = await failing.sample(offending) if status != "pass" else []
        return Finding(status, message, float(ratio), details, sample, float(ratio), failing)

    async def _unknown_rows(self, scope: Scope) -> FailingRows:
        orphans = Orphans(scope.rows(self.subject), "")
        if self.to:
            to_key = [self.to_key] if self.to_key else ()
            orphans = await find_orphans(scope, self.subject, self.column, self.to, to_key)
        rows = orphans.rows
        column = rows.column(self.column[0])
        # The default of -1 has no meaning in a column of dates or flags.
        applies = "unknown" in self.model_fields_set or column.numeric or column.kind == "text"
        unknown_values = self.unknown if applies else ()
        marked = rows.is_among(column.name, [*unknown_values, None])
        failure_condition = any_of([marked, rows.engine.is_nan(column), orphans.condition])
        return FailingRows(rows, failure_condition, (column,), self._weight(rows), timeless=orphans.timeless)

    def _weight(self, rows: Rows) -> Formula:
        weight = formula(self.measure, rows)
        if isinstance(weight, Aggregate) and weight.function == "sum":
            return replace(weight, argument=f"ABS({weight.argument})")
        if not weight.is_amount:
            raise DvkitError(f"{self.measure} has no shares. Use a count or a sum.")
        return weight

    def default_name(self) -> str:
        return f"{self.label} is known"
