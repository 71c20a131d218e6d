from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, Self

from pydantic import model_validator

from dvkit import formatting
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.checks.base.bounds import bounds_text, grade_between
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import WORST_FIRST, Finding, worst
from dvkit.checks.base.scope import Scope
from dvkit.models import Names
from dvkit.query.formula import COUNT, Figures, formula
from dvkit.query.measure import SAMPLE_ROWS, segment
from dvkit.query.request import together

MAX_GROUPS_NAMED = 3


class Metric(TableCheck):
    """A measure lies within bounds, inclusive. The value is the figure, or with `by` the groups outside.

    A division by zero is `skip`. An aggregate of nothing but NULLs fails. Text has no `min` or `max`,
    unless it spells a date: cast it first.

    - {check: metric, table: sales, measure: sum(amount) / count(*), min: 50, max: 120}
    """

    measure: str
    """SQL aggregates, or arithmetic on them."""
    by: Names = ()
    """Holds each of these groups to the bounds on its own."""
    min: Any = None
    """A number, a percentage or a date. A tolerance widens the bounds."""
    max: Any = None
    """As `min`."""
    equals: Any = None
    """In place of `min` and `max`."""

    @model_validator(mode="after")
    def _has_bounds(self) -> Self:
        if (self.equals is None) == (self.min is None and self.max is None):
            raise ValueError("give min, max or both, or else equals")
        return self

    @property
    def bounds(self) -> tuple[Any, Any]:
        return (self.min, self.max) if self.equals is None else (self.equals, self.equals)

    @property
    def value_is_a_count(self) -> bool:
        return bool(self.by)

    async def examine(self, scope: Scope) -> Finding:
        rows = scope.rows(self.subject)
        level = LevelEvidence(rows, formula(self.measure, rows))
        by = [rows.column(name).name for name in self.by]
        figures, examined = await together(level.measure.over(rows, by, precise=True), COUNT.total(rows))
        what = f"{self.measure} of {rows.name}"
        if not examined.exact and all(figure.exact is None for figure in figures.values()):
            return Finding("skip", f"No row of {rows.name} meets the check's where: {self.where}")
        judged = {key: figure for key, figure in figures.items() if not figure.undefined}
        if not judged:
            return Finding("skip", f"{what} is {formatting.DASH}, since it divides by zero", evidence=level)
        for key, figure in judged.items():
            if isinstance(figure.exact, datetime) and figure.exact.tzinfo:
                # Bounds without a zone are in the suite's. The last of all times fits no other zone.
                with suppress(OverflowError):
                    judged[key] = replace(figure, exact=figure.exact.astimezone(scope.zone))
        if self.by:
            return self._finding_by_group(level, judged, what, len(figures) - len(judged))
        figure = judged[()]
        status, impact = grade_between(self, figure, *self.bounds)
        if figure.exact is None:
            message = f"{what} has nothing but NULLs to go by"
        else:
            message = f"{what} is {formatting.number(figure.value)}"
        if impact:
            message += f", and should be {bounds_text(*self.bounds)}"
        return Finding(status, message, figure.value, impact=impact, evidence=level)

    def _finding_by_group(self, level: LevelEvidence, figures: Figures, what: str, undefined: int) -> Finding:
        statuses = {}
        excesses = {}
        for key, figure in figures.items():
            statuses[key], excesses[key] = grade_between(self, figure, *self.bounds)
        outside = [key for key, status in statuses.items() if status != "pass"]
        outside.sort(key=lambda key: (WORST_FIRST.index(statuses[key]), -excesses[key]))
        sample = [
            {"group": segment(level.rows, self.by, key), "value": figures[key].value}
            for key in outside[:SAMPLE_ROWS]
        ]
        groups = formatting.counted(len(figures), "group")
        message = f"{what} is {bounds_text(*self.bounds)} in all {groups}"
        if outside:
            named = "; ".join(
                f"{formatting.number(row['value'])} where {formatting.segment(row['group'])}"
                for row in sample[:MAX_GROUPS_NAMED]
            )
            message = f"{what} is not {bounds_text(*self.bounds)} in {len(outside):,} of {groups}: {named}"
        if undefined:
            message += f" ({undefined:,} more not judged, for a division by zero)"
        status = worst(statuses.values())
        details = {"groups": len(figures), "not_judged": undefined}
        return Finding(status, message, len(outside), details, sample, len(outside) / len(figures), level)

    def default_name(self) -> str:
        return f"{self.measure} of {self.subject.name} is {bounds_text(*self.bounds)}"
