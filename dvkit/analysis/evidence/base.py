"""The interface between a check and everything that explains it.

Causes, charts and the explorer know a check only through its `Evidence`. They mostly call `cells`, which
gives a `Cell` (found against expected) for each group of rows. All other methods have defaults.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

from dvkit import formatting
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.measure import Key, count
from dvkit.query.value import MetricValue
from dvkit.tables.rows import HOUR, Dimension, Rows
from dvkit.tables.time_column import EARLIEST
from dvkit.tables.window import Window

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause
    from dvkit.analysis.diagnosis.cubes import Cube
    from dvkit.analysis.monitoring.overview import Overview

PERIODS_SHOWN = 28
# A timeline reads about this many rows, but always the period before.
MAX_ROWS = 1_000_000
# A relative difference up to this is floating-point noise.
ROUNDING = 1e-9
_HOUR_RANGE_SEPARATOR = " to "

T = TypeVar("T")
ChartKind = Literal["comparison", "level", "share", "gap", "diff", "distribution"]


def with_past(window: Window, periods: int) -> Window:
    """The window extended backwards by so many periods, but not past the earliest valid date."""
    available = (window.start.date() - EARLIEST) // window.interval
    return window.with_past(max(min(periods, available), 0))


def periods_affordable(rows: int) -> int:
    """How many periods of so many rows a timeline may read."""
    return max(2, min(PERIODS_SHOWN, MAX_ROWS // max(rows, 1)))


def hours_text(hours: range) -> str:
    """A range of hours as one value of a segment: `14 to 23`."""
    return f"{hours[0]}{_HOUR_RANGE_SEPARATOR}{hours[-1]}"


def conditions(rows: Rows, segment: Mapping[str, Any], periods: int = PERIODS_SHOWN) -> list[str]:
    """The SQL conditions that select a segment, valid in the rows' window and so many periods before it."""
    if HOUR in segment and rows.window:
        # The SQL for the hour of the day holds only within the window for which it is written.
        rows = rows.during(with_past(rows.window, periods))
    values: dict[str, Sequence[Any]] = {name: [value] for name, value in segment.items()}
    first_hour, is_range, last_hour = str(segment.get(HOUR)).partition(_HOUR_RANGE_SEPARATOR)
    if is_range:
        values[HOUR] = range(int(first_hour), int(last_hour) + 1)
    return [rows.is_among(name, accepted) for name, accepted in values.items()]


@dataclass(frozen=True, slots=True)
class Cell:
    """What was found in one group of rows, against what was expected: `Cell(actual, expected, rows)`."""

    actual: float
    expected: float = math.nan
    rows: int = 0
    """How many rows the group has. A group with few rows is less readily named as a cause."""
    actual_of: float | None = None
    """Where the figure is a ratio, this is its denominator and `actual` is its numerator."""
    expected_of: float | None = None
    """The denominator of `expected`, likewise."""
    low: float = math.nan
    """The limits of what would have passed, where they differ from one period to the next."""
    high: float = math.nan
    ongoing: bool = False
    """Whether the figure has not yet returned from an earlier period's alarm."""

    @property
    def outside(self) -> bool:
        """Whether the figure is outside its limits."""
        return self.actual < self.low or self.actual > self.high

    @property
    def miss(self) -> float:
        """How much more was found than expected. For a ratio, it is in units of the numerator."""
        expected = self.expected
        if self.actual_of is not None:
            expected = self.expected * self.actual_of / self.expected_of if self.expected_of else 0
        difference = self.actual - expected
        return 0 if abs(difference) <= ROUNDING * abs(expected) else difference

    @property
    def found(self) -> float:
        """The actual figure: an amount, or a ratio."""
        return _quotient(self.actual, self.actual_of)

    @property
    def due(self) -> float:
        """The expected figure: an amount, or a ratio."""
        return _quotient(self.expected, self.expected_of)

    @property
    def size(self) -> float:
        """The whole of which `miss` is a part."""
        if self.actual_of is not None:
            return self.actual_of
        return self.expected or self.actual


def _quotient(numerator: float, denominator: float | None) -> float:
    if denominator is None:
        return numerator
    return numerator / (denominator or math.nan)


@dataclass(frozen=True)
class Segment:
    """One value of a dimension, as the explorer lists it."""

    value: Any
    figures: dict[str, Any]
    """The columns of its line, by their headings."""
    found: float
    due: float
    """`found` and `due` are the lengths of its two bars. NaN where nothing is expected."""
    off: float = 0
    """How much of the deviation lies here."""


def segment_value(key: Key) -> Any:
    """A group's key as a `Segment` holds it: None for the total, one dimension's value, or a tuple."""
    if len(key) > 1:
        return key
    return key[0] if key else None


class Evidence(ABC):
    """The data behind a finding. With it, a result gets causes, `rows()`, `plot()` and `explore()`.

    Most checks can use `FailingRows`. For another figure of one table, subclass `TableEvidence`. A direct
    subclass is immutable, and implements `sides`, `changed`, `cells` and `offending`.
    """

    chart_kind: ClassVar[ChartKind | None] = "comparison"
    """Which charts suit the cells. The default draws what was found against what was expected."""
    has_expectation: ClassVar[bool] = True
    """Whether the cells have an expected figure. Without one there is no deviation to explain."""
    learns_limits: ClassVar[bool] = False
    """Whether the expected figures are a forecast, around which some noise is normal."""
    compares_totals: ClassVar[bool] = False
    """Whether the expected figures are another table's totals, whose rows and labels may differ."""
    labels_differences: ClassVar[bool] = False
    """Whether the offending rows are a listing that says in a `difference` column what is wrong."""
    periods_ahead: ClassVar[int] = 0
    """How many periods after the judged one may help to explain it."""

    # What every subclass implements.

    @property
    @abstractmethod
    def sides(self) -> Sequence[Rows]:
        """The rows that were examined: one table's, or each side's of a comparison."""

    @abstractmethod
    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        """A copy with `change` applied to each side's rows."""

    @abstractmethod
    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        """A cell for each group, keyed by its values of `by`. Without `by`, the one key is `()`."""

    @abstractmethod
    async def offending(self) -> Rows:
        """The rows that `result.rows()` gives."""

    # Narrowing to a segment, a period or a measure.

    def within(self, segment: Mapping[str, Any]) -> Self:
        """A copy for one segment, such as `{"channel": "online"}`."""
        return self.changed(lambda rows: rows.where(*conditions(rows, segment)))

    def drill_into(self, segment: Mapping[str, Any]) -> "Evidence":
        """The evidence to show for a segment, which may be of another kind."""
        return self.within(segment)

    def during(self, window: Window) -> Self:
        """A copy for another window."""
        return self.changed(lambda rows: rows.during(window))

    @property
    def groups(self) -> tuple[str, ...]:
        """The columns by which the check itself groups."""
        return ()

    @property
    def measure_names(self) -> list[str]:
        """The measures to choose from, where the check has several by name."""
        return []

    @property
    def measure_name(self) -> str | None:
        """Which of the `measure_names` the cells hold."""
        return None

    def with_measure(self, name: str) -> Self:
        """A copy whose cells hold another of the `measure_names`."""
        return self

    def each_measure(self) -> list[Self]:
        """A copy for each measure that needs explaining."""
        return [self]

    # Over time.

    @property
    def window(self) -> Window | None:
        """The judged period. None where the evidence cannot be followed through time."""
        return self.sides[0].window

    @property
    def knows_past(self) -> bool:
        """Whether `timeline` is already fetched, and so costs no query."""
        return False

    async def periods_to_show(self) -> int:
        """How long a `timeline` can be afforded."""
        return periods_affordable(await count(self.sides[0]))

    async def timeline(self, periods: int = PERIODS_SHOWN) -> dict[datetime, Cell]:
        """The window and those before it, oldest first, by their starts. One with no rows is left out."""
        if not self.window:
            raise DvkitError(f"{self.sides[0].name} is not read by time, so it has no past to show.")
        cells = await self.during(with_past(self.window, periods - 1)).cells([self.window.step])
        starts = sorted(start for (start,) in cells if start)
        return {start: cells[start,] for start in starts}

    def backtest(self, sensitivity: float | None = None, periods: int | None = None) -> dict[datetime, Cell]:
        """Where limits are learned: the fetched past, judged under any sensitivity."""
        raise DvkitError("The check learns no limits, so it has no sensitivity to try.")

    async def outside(self, periods: int = PERIODS_SHOWN) -> dict[datetime, bool]:
        """For each period of the `timeline` that has limits, whether it left them."""
        timeline = await self.timeline(periods)
        return {start: cell.outside for start, cell in timeline.items() if not math.isnan(cell.high)}

    # For the search for causes.

    @property
    def reads(self) -> Sequence[Column]:
        """The columns that the check itself reads. They are not searched, as they would explain nothing."""
        return ()

    @property
    def is_explainable(self) -> bool:
        """Whether segments can account for the deviation. They cannot for a maximum, for example."""
        return True

    @property
    def is_exact(self) -> bool:
        """Whether every miss is a fault, and none is the noise around a forecast."""
        return not self.learns_limits

    @property
    def rows_are_totals(self) -> bool:
        """Whether each row sums up many events, so that a single row can be a cause."""
        return False

    @property
    def can_split_by_hour(self) -> bool:
        """Whether the cells can be grouped by the hour of the day, if the sides have one."""
        return self.window is not None

    @property
    def optional_sides(self) -> int:
        """How many of the last sides need not have a dimension for it to be searched."""
        return 0

    async def without_optional_sides(self) -> Self | None:
        """The same deviation without the `optional_sides`, if it can be had."""
        return None

    def in_rows(self) -> Self | None:
        """A copy that counts rows, where this one sums an amount."""
        return None

    def mirrored(self) -> Self | None:
        """A copy about the other end of a move, such as the values that gained what some lost."""
        return None

    def evident_causes(self, cubes: Sequence["Cube"]) -> list["Cause"]:
        """Segments that are to blame by what the check knows, even among too few cells for a search."""
        return []

    # Wording.

    @property
    def deviation_name(self) -> str:
        """Completes "All of ... is channel = online"."""
        return "the change" if self.knows_past else "it"

    @property
    def figure_title(self) -> str:
        """What a chart of the cells is called."""
        return "Found against expected"

    @property
    def difference_title(self) -> str:
        """What a chart of the cells' differences is called."""
        return "Found less expected"

    @property
    def series_title(self) -> str | None:
        """What the chart over time is called, where the check's fields do not tell."""
        return None

    @property
    def figures_are_shares(self) -> bool:
        """Whether charts show the figures as percentages."""
        return self.chart_kind in ("share", "diff", "distribution")

    @property
    def overview(self) -> "Overview | None":
        """What changed when in each column, where a whole table was watched."""
        return None

    @property
    def expected_label(self) -> str:
        """What a chart's legend calls the expected figures."""
        return "Expected"

    @property
    def shape(self) -> tuple[str, str] | None:
        """What kind of fault it looks like and why, where the finding alone shows that."""
        return None

    def describe(self, actual: float, expected: float) -> str:
        """A segment's figures in words."""
        return f"{formatting.number(actual)} instead of {formatting.number(expected)}"

    def tables_in_role(self, role: str) -> list[str]:
        """Where totals are compared, the names of the `source`, `target` or `rejects` tables."""
        return []

    # For the explorer.

    async def segments(self, by: Sequence[Dimension]) -> list[Segment]:
        """A line for each value of the dimensions, or without any for the total."""
        cells = await self.cells(by)
        return [self.segment_of(segment_value(key), cell) for key, cell in cells.items()]

    def segment_of(self, value: Any, cell: Cell) -> Segment:
        change = (cell.found - cell.due) / (abs(cell.due) or math.nan)
        figures = {"found": cell.found, "expected": cell.due, "change": change}
        return Segment(value, figures, cell.found, cell.due, cell.miss)

    def share_label(self, dimension: str | None) -> str | None:
        """Whose share the `segments` of this dimension show, where it is not each segment's own."""
        return None

    @property
    def has_offending_rows(self) -> bool:
        """Whether particular rows are at fault, as opposed to a figure of them all."""
        return self.has_expectation and not self.learns_limits

    @property
    def opens_on_offending_rows(self) -> bool:
        """Whether the grid shows the offending rows first, rather than a side's."""
        return self.has_offending_rows

    async def first_offending(self, limit: int) -> Rows:
        """At least the first so many of the offending rows, where that costs less than all."""
        return await self.offending()

    async def offending_for_paging(self) -> Rows:
        """The offending rows, in a form that is cheap to query once for each page."""
        return await self.offending()

    def offending_order(self, rows: Rows) -> str | None:
        """The SQL that sorts these offending rows worst first."""
        return None

    @property
    def leading_columns(self) -> list[str]:
        """The columns that the grid shows first."""
        if self.labels_differences:
            return ["difference", "changed"]
        return [column.name for column in self.reads]

    @property
    def trailing_columns(self) -> list[str]:
        """The columns of the offending rows that the grid shows last."""
        return []

    def without_baseline(self) -> "Evidence":
        """The figure alone, with nothing that was learned from a past."""
        return self

    # For judging earlier periods again. Each kind of evidence answers the one method that suits it.

    def with_limits(self, sensitivity: float, tolerance: Callable[[float], float] | None) -> Self:
        """Where limits are learned, a copy that judges by these settings."""
        return self

    async def failing_parts(self, by: Sequence[Dimension] = ()) -> dict[Key, tuple[MetricValue, MetricValue]]:
        """Where rows break a rule, each group's failing part of the measure and the whole of it."""
        return {}

    async def exact_figures(self, by: Sequence[Dimension]) -> dict[Key, MetricValue]:
        """Where one measure is held to bounds, each group's figure."""
        return {}

    async def judge_balances(self, judge: Callable[..., T], by: Sequence[Dimension]) -> list[T]:
        """Where totals are compared, `judge(evidence, measure, key, balance)` for each group's totals."""
        return []


@dataclass(frozen=True)
class TableEvidence(Evidence):
    """Evidence about the rows of one table. A subclass need only implement `cells`."""

    rows: Rows

    @property
    def sides(self) -> Sequence[Rows]:
        return [self.rows]

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, rows=change(self.rows))

    async def offending(self) -> Rows:
        return self.rows


class ShareEvidence(Evidence):
    """Evidence whose cells hold the part of each group that is at fault, where none should be."""

    chart_kind: ClassVar[ChartKind | None] = "share"

    @property
    def figure_title(self) -> str:
        return "Share affected"

    def describe(self, actual: float, expected: float) -> str:
        if actual == 1:
            return "every row there is affected"
        whole = "amount" if self.in_rows() else "rows"
        return f"it affects {formatting.percent(actual)} of the {whole} there"

    def segment_of(self, value: Any, cell: Cell) -> Segment:
        whole = cell.actual_of or 0
        figures = {"offending": cell.actual, "all": whole, "share": cell.found}
        return Segment(value, figures, cell.actual, whole, cell.actual)
