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
        column = rows.column(self.column[0])
        measure = formula(self.measure, rows)
        if not measure.additive:
            raise DvkitError(f"{self.measure} does not add up, so it has no shares. Use a sum or a count.")
        figures = await measure.over(rows, [column.name])
        sizes = {key: abs(figure.or_zero().exact) for key, figure in figures.items()}
        whole = sum(sizes.values(), ZERO)
        if not whole.is_finite():
            return Finding("fail", f"{self.measure} of {rows.name} is {float(whole)}, so it has no shares")
        if not whole:
            return Finding("skip", f"{self.measure} of {rows.name} is zero or NULL, so it has no shares")
        largest_keys = sorted(sizes, key=sizes.__getitem__, reverse=True)[:MEMBERS_SHOWN]
        sample = [
            {"group": segment(rows, [column.name], key), "share": float(sizes[key] / whole)}
            for key in largest_keys
        ]
        top_key = largest_keys[0]
        share = sizes[top_key] / whole
        limit = self.max.of(1)
        status, excess = grade_between(self, MetricValue(share), None, limit)

        member = formatting.segment(segment(rows, [column.name], top_key))
        message = f"{member} holds {formatting.percent(share)} of {self.measure} in {rows.name}"
        message += f", and should hold at most {formatting.percent(limit)}" if excess else ", the most"
        evidence = None
        # The condition would carry a sensitive value into the SQL that results show.
        if not column.sensitive:
            evidence = FailingRows(rows, rows.is_among(column.name, top_key), (column,), measure)
        impact = float(share) if excess else 0.0
        return Finding(status, message, float(share), {"members": len(sizes)}, sample, impact, evidence)

    def default_name(self) -> str:
        return f"No member dominates {self.label}"
