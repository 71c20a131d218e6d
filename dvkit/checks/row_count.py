from pydantic import Field

from dvkit import formatting
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.checks.base.bounds import bounds_text, grade_between
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.query.formula import COUNT


class RowCount(TableCheck):
    """The number of rows lies within bounds, inclusive.

    - {check: row_count, table: sales, min: 100}
    """

    min: int = Field(default=1, ge=0)
    """The fewest rows accepted: 1 unless given, or 0 where `max` is 0."""
    max: int | None = Field(default=None, ge=0)
    """The most rows accepted; by default there is no limit."""

    judges_volume = True

    @property
    def bounds(self) -> tuple[int, int | None]:
        if self.max == 0 and "min" not in self.model_fields_set:
            return 0, 0
        return self.min, self.max

    async def examine(self, scope: Scope) -> Finding:
        rows = scope.rows(self.subject)
        found = await COUNT.total(rows)
        is_quiet_day = self.subject.allow_empty is not True and scope.may_be_empty(rows)
        has_default_min = "min" not in self.model_fields_set and self.max != 0
        if is_quiet_day and has_default_min and not found.value:
            return Finding("skip", f"Not judged, since {rows.name} may be empty on this day", 0)
        status, impact = grade_between(self, found, *self.bounds)
        message = f"{rows.name} has {formatting.counted(found.value, 'row')}"
        if impact:
            message += f", and should have {bounds_text(*self.bounds)}"
        return Finding(status, message, found.value, impact=impact, evidence=LevelEvidence(rows))

    def default_name(self) -> str:
        return f"Number of rows in {self.subject.name}"
