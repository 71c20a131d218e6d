from pydantic import Field

from dvkit import formatting
from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.bounds import grade_between
from dvkit.checks.base.check import ColumnCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import Fraction, Tolerance
from dvkit.errors import DvkitError
from dvkit.query.formula import formula
from dvkit.query.measure import segment
from dvkit.query.value import ZERO, MetricValue

MEMBERS_SHOWN = 5


class Dominance(ColumnCheck):
    """No one member of a column holds too much of a measure. The value is the largest share, 0 to 1.

    NULL is a member like any other. A member's amounts are netted, and a negative total counts by its size.

    - {check: dominance, table: sales, column: customer_id, measure: sum(amount), max: 20%}
    """

    measure: str = "count(*)"
    """A sum or a count."""
    max: Fraction = Field(default=Tolerance.parse("50%"))
    """The largest share accepted, inclusive."""

    async def examine(self, scope: Scope) -> Finding:
        rows = scope.rows(self.subject)
        column, measure = rows.column(self.column[0]), formula(self.measure, rows)
        if not measure.additive:
            raise DvkitError(f"{self.measure} does not add up, so it has no shares. Use a sum or a count.")
        figures = await measure.over(rows, [column.name])
        sizes = {key: abs(figure.or_zero().exact) for key, figure in figures.items()}
        whole = sum(sizes.values(), ZERO)
        if not whole.is_finite():
            return Finding("fail", f"{self.measure} of {rows.name} is {float(whole)}, so it has no shares")
        if not whole:
            return Finding("skip", f"{self.measure} of {rows.name} is zero or NULL, so it has no shares")
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:MEMBERS_SHOWN]
        members = [segment(rows, [column.name], key) for key in largest]
        sample = [
            {"group": m, "share": float(sizes[key] / whole)} for m, key in zip(members, largest, strict=True)
        ]
        share = sizes[largest[0]] / whole
        status, beyond = grade_between(self, MetricValue(share), None, self.max.of(1))
        leader = formatting.segment(members[0])
        message = f"{leader} holds {formatting.percent(share)} of {self.measure} in {rows.name}"
        message += (
            f", and should hold at most {formatting.percent(self.max.of(1))}" if beyond else ", the most"
        )
        # The condition would carry a sensitive value into the SQL that results show.
        evidence = (
            None
            if column.sensitive
            else FailingRows(rows, rows.is_among(column.name, largest[0]), (column,), measure)
        )
        return Finding(
            status,
            message,
            float(share),
            {"members": len(sizes)},
            sample,
            float(share) * bool(beyond),
            evidence,
        )

    def default_name(self) -> str:
        return f"No member dominates {self.label}"
