from dvkit.analysis.evidence.failing_rows import FailingRows
from dvkit.checks.base.row_rule import RowRule
from dvkit.checks.base.scope import Scope


class Rule(RowRule):
    """Every row makes a SQL predicate true, so one whose outcome is NULL offends.

    - {check: rule, table: orders, expression: shipped_at >= ordered_at}
    """

    expression: str
    """A predicate in the connection's own dialect. A window function sees the examined rows."""

    async def offenders(self, scope: Scope) -> FailingRows:
        rows = scope.rows(self.subject)
        holds = rows.expression(self.expression)
        broken = f"CASE WHEN {holds} THEN 0 ELSE 1 END"
        columns = tuple(rows.columns_in(holds))
        if "over" in rows.engine.lexer.names(holds):
            # A window function cannot stand inside an aggregate.
            rows = rows.adding("dv_broken", broken)
            broken = rows.engine.quote("dv_broken")
        return FailingRows(rows, f"{broken} = 1", columns)

    def fault(self) -> str:
        return f"breaking the rule {' '.join(self.expression.split())}"

    def default_name(self) -> str:
        return f"{' '.join(self.expression.split())} in {self.subject.name}"
