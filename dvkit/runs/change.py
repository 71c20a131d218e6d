"""`table.compare`: how a measure changed between two periods, and which segments account for it.

`compare` fetches the two figures. The `Change` that it returns seeks causes when they are first wanted.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from dvkit.analysis.change import wording
from dvkit.analysis.change.contributions import Parts
from dvkit.analysis.change.coverage import PeriodCoverage, coverage
from dvkit.analysis.change.drivers import Drivers, find_drivers
from dvkit.analysis.evidence.change import ChangeEvidence
from dvkit.checks.base.learned import measure_text
from dvkit.errors import DvkitError
from dvkit.models import as_list
from dvkit.query.breakdown import Breakdown, visible_measure
from dvkit.query.request import together
from dvkit.query.scanner import Scanner
from dvkit.redaction import masked_sql
from dvkit.runs.moment import period_of_run
from dvkit.runs.result import Statements
from dvkit.runs.suite import Suite
from dvkit.tables.calendar_step import MONTHS_IN_UNIT
from dvkit.tables.period import PeriodLike, parse_period
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table
from dvkit.tables.window import Window

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from dvkit.analysis.causes import Cause
    from dvkit.views.explorer.result_explorer import Explorer

A_YEAR_BEFORE = "a year before"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Change:
    """How a measure changed between two periods. `table.compare` makes one.

    Attributes:
        current: The figure of the period. None if the period has no rows.
        previous: The figure of the period that it is compared with, likewise.
        difference: `current` less `previous`.
        message: The change, in a sentence.
        gaps: A sentence for whatever is missing from either period.
        causes: The segments that stand out, best first.
        why: The causes, and what else bears on the change, in sentences.
        sql: The statements that were run so far.

    Look further with `plot()`, `to_frame()` and `explore()`.

    Example:
        change = sales.compare("sum(amount)", "2026-W10")
        change.to_frame(by="region")
    """

    table: Table
    measure: str
    period: Window
    against: Window
    evidence: ChangeEvidence
    totals: Parts
    coverage: PeriodCoverage
    dimensions: Sequence[str] | None = None
    """The columns in which causes are sought. By default the table's, or else found from the data."""
    scanner: Scanner = field(default_factory=Scanner)
    """Holds what has been fetched, so that a second look costs no query."""

    @property
    def current(self) -> Any:
        return None if self.period in self.coverage.empty else self.totals.current.figure.value

    @property
    def previous(self) -> Any:
        return None if self.against in self.coverage.empty else self.totals.previous.figure.value

    @property
    def difference(self) -> Any:
        return None if self.coverage.empty else self.totals.difference.value

    @property
    def gaps(self) -> tuple[str, ...]:
        return self.coverage.gaps

    @property
    def complete(self) -> bool:
        """False if either period is empty, is not over, or lacks rows on days that usually have some."""
        return not self.gaps

    @property
    def message(self) -> str:
        sentence = wording.headline(
            self.evidence.title, self.against, self.previous, self.period, self.current, self.difference
        )
        return sentence if self.complete else f"Incomplete data: {sentence}"

    @cached_property
    def drivers(self) -> Drivers:
        """The outcome of the cause search, and the change divided accordingly."""
        if self.difference is None or not self.evidence.is_explainable:
            return Drivers(self.evidence)
        growth = float(self.totals.current.figure / self.totals.previous.figure)
        with self.table.held():
            return self.scanner.complete(find_drivers(self.evidence, self.dimensions, growth))

    @property
    def causes(self) -> tuple["Cause", ...]:
        return self.drivers.causes

    @property
    def why(self) -> tuple[str, ...]:
        if self.difference is None:
            return ()
        sentences = wording.explanation(self.drivers, self.measure)
        has_given_dimensions = self.dimensions or self.table.dimensions
        if self.drivers.by and not self.causes and not has_given_dimensions:
            sentences += wording.not_searched(self.drivers)
        if self.evidence.measure.additive:
            days_before = self.coverage.days_with_rows(self.against)
            days_now = self.coverage.days_with_rows(self.period)
            sentences += wording.per_day(self.totals, days_before, days_now)
        return tuple(sentences)

    @property
    def sql(self) -> Statements:
        return Statements(dict.fromkeys(map(masked_sql, self.scanner.statements)))

    def parts(self, by: str | Sequence[str]) -> tuple[Breakdown, dict[Any, Parts]]:
        """The exact figures of both periods for each value of some columns."""
        evidence = self.evidence
        names = as_list(by)
        if not all(evidence.rows.relation.has(str(name)) for name in names):
            # A cause may name a column that a foreign key leads to.
            evidence = self.drivers.evidence
        breakdown = Breakdown.of(evidence.rows, names)
        time = evidence.rows.relation.time_column().column.name
        if any(each == time or not isinstance(each, str) for each in breakdown.dimensions):
            raise DvkitError(
                "Two periods have no day, week or month in common to compare. "
                "Give by a column, or follow the measure through time with the table's aggregate."
            )
        return breakdown, self.scanner.complete(evidence.parts(breakdown.dimensions, precise=True))

    def to_frame(self, by: str | Sequence[str] | None = None) -> "pd.DataFrame":
        """Both figures for each segment, the largest change first.

        A sum's `difference` adds up to the whole change. An average or a ratio also gets each segment's
        weights, and its `contribution`, which adds up to the whole change and is `mix` plus `within`.

        Args:
            by: One column or several. By default, those of the first cause, or else the
                column over which the change is most uneven.
        """
        from dvkit.analysis.change.frame import change_frame

        if self.gaps:
            warnings.warn(" ".join(self.gaps), stacklevel=2)
        breakdown, parts = self.parts(self.drivers.by if by is None else by)
        frame = change_frame(breakdown, parts, has_ratio=self.evidence.ratio is not None)
        # What is not loaded is not known to be zero.
        for name, window in (("previous", self.against), ("current", self.period)):
            if window in self.coverage.empty:
                frame[[name, "difference", "change"]] = None
        return frame

    def plot(self, by: str | Sequence[str] | None = None) -> "Figure":
        """A waterfall from the previous figure to the current one, as a plotly figure.

        Args:
            by: The column whose values are the steps. By default the steps are the causes.
        """
        from dvkit.views.change import plot_change

        return plot_change(self, by)

    def explore(self) -> "Explorer":
        """Drill down with widgets, from a period to a segment to its rows."""
        from dvkit.views.explorer.change_explorer import ChangeExplorer

        return ChangeExplorer(self)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, Any]:
        from dvkit.views.change import change_bundle

        return change_bundle(self)

    def __repr__(self) -> str:
        return "\n".join([f"{self.message}.", *self.gaps, *self.why])


def compare(
    table: Table,
    measure: str,
    period: PeriodLike,
    against: PeriodLike | None,
    dimensions: str | Sequence[str] | None,
) -> Change:
    """Fetch the measure in both periods, and count the rows of each day to see whether any are missing."""
    scope = Suite(**table.settings, tables={table.name: table}).scope()
    whole = scope.whole(table)
    if str(period).lower() in MONTHS_IN_UNIT:
        # A word such as "month" means the last whole one.
        current = period_of_run(period, None, scope.now)
    else:
        current = parse_period(period, scope.zone)
    previous = _other_period(current, against, scope.zone)
    if (previous.start, previous.end) == (current.start, current.end):
        raise DvkitError(f"{current} would be compared with itself. Give against another period.")
    for window in (current, previous):
        whole.relation.time_column().require_fit(window)
    if table.snapshot:
        current = current.on_last_day()
        previous = previous.on_last_day()

    title = f"{measure_text(str(measure))} in {table.name}"
    formula = visible_measure(measure, whole)
    evidence = ChangeEvidence(whole.during(current), formula, title, _relative_to(current, previous))

    def may_be_empty(window: Window) -> bool:
        return scope.may_be_empty(whole.during(window))

    scanner = Scanner()
    sides: list[Rows] = [evidence.rows, evidence.previous_rows]
    totals, covered = scanner.complete(
        together(evidence.parts(precise=True), coverage(sides, may_be_empty, scope.now))
    )
    return Change(
        table=table,
        measure=measure,
        period=current,
        against=previous,
        evidence=replace(evidence, of_totals=covered.rows_are_totals),
        totals=totals[()],
        coverage=covered,
        dimensions=None if dimensions is None else as_list(dimensions),
        scanner=scanner,
    )


def _other_period(current: Window, against: PeriodLike | None, zone: ZoneInfo) -> Window:
    if against is None:
        return current.earlier(1)
    if against != A_YEAR_BEFORE:
        return parse_period(against, zone)
    if current.calendar and current.calendar.months:
        ends = (current.start.date(), current.last_day)
        return parse_period([f"{day.year - 1}-{day.month:02}" for day in ends], zone)
    # 52 weeks keep the weekdays, which matter more to a few days than their dates do.
    year = timedelta(weeks=52)
    return parse_period([current.start.date() - year, current.last_day - year], zone)


def _relative_to(current: Window, previous: Window) -> int | Window:
    """How many periods back the previous one lies, or its window if that is no whole number.

    Given a number, the explorer moves both periods when the user picks another.
    """
    steps = current.periods_since(previous.start)
    return steps if current.earlier(steps) == previous else previous
