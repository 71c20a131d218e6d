"""Evidence of how a measure changed between two periods. The earlier one stands for what was expected."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from dvkit import formatting
from dvkit.analysis.change.contributions import Parts, Reading, contributions
from dvkit.analysis.evidence.base import PERIODS_SHOWN, ROUNDING, Cell, Segment, TableEvidence, segment_value
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.formula import COUNT, Figures, Formula, Operation
from dvkit.query.measure import Key
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.rows import Dimension, Rows
from dvkit.tables.window import Window


@dataclass(frozen=True)
class ChangeEvidence(TableEvidence):
    """Its rows are those of the current period."""

    measure: Formula
    title: str
    """The measure and its table, in words."""
    against: int | Window
    """How many periods before the current one the other lies or, if they are not in step, the other."""
    of_totals: bool = False
    """Whether each row sums up many events."""
    growth: float = 1
    """The factor by which `cells` expects every segment to have changed."""

    @property
    def previous_rows(self) -> Rows:
        if isinstance(self.against, Window):
            return self.rows.during(self.against)
        assert self.rows.window
        return self.rows.during(self.rows.window.earlier(self.against))

    @property
    def ratio(self) -> tuple[Formula, Formula] | None:
        """The measure's numerator and denominator, also where it is scaled, as a percentage is."""
        measure = self.measure
        if isinstance(measure, Operation) and measure.operator == "*":
            for scaled, factor in ((measure.left, measure.right), (measure.right, measure.left)):
                if scaled.ratio and not factor.aggregates():
                    numerator, denominator = scaled.ratio
                    return Operation("*", numerator, factor), denominator
        return measure.ratio

    async def parts(self, by: Sequence[Dimension] = (), precise: bool = False) -> dict[Key, Parts]:
        """The exact figures of both periods, for each group that has rows in either."""
        previous, current = await together(
            self._readings(self.previous_rows, by, precise), self._readings(self.rows, by, precise)
        )
        absent = self._reading_of_no_rows()
        return {key: Parts(previous.get(key, absent), current.get(key, absent)) for key in current | previous}

    def _reading_of_no_rows(self) -> Reading:
        zero = MetricValue.of(0)
        if self.ratio:
            return Reading(zero, zero)
        return Reading(zero if self.measure.is_amount else MetricValue(None))

    async def _readings(self, rows: Rows, by: Sequence[Dimension], precise: bool) -> dict[Key, Reading]:
        terms = self.ratio or (self.measure,)
        counts, amounts, *bases = await together(
            COUNT.over(rows, by), *(_figures(term, rows, by, precise) for term in terms)
        )
        readings = {}
        for key, count in counts.items():
            base = bases[0][key] if bases else None
            readings[_with_one_nan(key)] = Reading(amounts[key], base, int(count.exact))
        return readings

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        return {key: _cell(parts, self.growth) for key, parts in (await self.parts(by)).items()}

    async def timeline(self, periods: int = PERIODS_SHOWN) -> dict[datetime, Cell]:
        """The measure alone, since the line itself shows what came before."""
        return await LevelEvidence(self.rows, self.measure).timeline(periods)

    def within(self, segment: Mapping[str, Any]) -> Self:
        time = self.rows.relation.time_column().column.name
        if time in segment:
            raise DvkitError(f"One {time} lies in only one of the periods. Narrow by another column.")
        return super().within(segment)

    @property
    def reads(self) -> Sequence[Column]:
        return self.measure.reads(self.rows)

    @property
    def is_explainable(self) -> bool:
        return self.measure.additive or self.ratio is not None

    @property
    def rows_are_totals(self) -> bool:
        return self.of_totals

    @property
    def can_split_by_hour(self) -> bool:
        """Hours are searched to find an outage within a day, which says little about whole periods."""
        return False

    @property
    def has_offending_rows(self) -> bool:
        return False

    @property
    def deviation_name(self) -> str:
        return "the change"

    @property
    def figure_title(self) -> str:
        return self.title

    @property
    def difference_title(self) -> str:
        return "Current less previous"

    def describe(self, actual: float, expected: float) -> str:
        return f"from {_figure_text(expected)} to {_figure_text(actual)}"

    async def segments(self, by: Sequence[Dimension]) -> list[Segment]:
        """A ratio's lines also say what each segment adds to the change of the whole."""
        parts = await self.parts(by)
        effects = contributions(parts) if self.ratio else {}
        lines = []
        for key, each in parts.items():
            line = self.segment_of(segment_value(key), _cell(each))
            if key in effects:
                figures = {"mix": float(effects[key].mix), "within": float(effects[key].within)}
                line = replace(line, figures=line.figures | figures, off=float(effects[key].total))
            lines.append(line)
        return lines

    def segment_of(self, value: Any, cell: Cell) -> Segment:
        difference = cell.found - cell.due
        if math.isclose(cell.found, cell.due, rel_tol=ROUNDING):
            difference = 0
        figures = {
            "previous": cell.due,
            "current": cell.found,
            "difference": difference,
            "change": difference / (abs(cell.due) or math.nan),
        }
        return Segment(value, figures, cell.found, cell.due, cell.miss)


async def _figures(term: Formula, rows: Rows, by: Sequence[Dimension], precise: bool) -> Figures:
    """In an amount, a sum of nothing but NULL counts as 0. Otherwise the groups would not add up."""
    if not term.is_amount:
        return await term.over(rows, by, precise=precise)
    aggregates = term.aggregates()
    answers = await together(*(each.over(rows, by, precise=precise) for each in aggregates))
    found = {
        each: {key: figure.or_zero() for key, figure in answer.items()}
        for each, answer in zip(aggregates, answers, strict=True)
    }
    return {key: term.evaluate(found, key) for key in answers[0]}


def _with_one_nan(key: Key) -> Key:
    """NaN equals no other NaN, so the two periods' groups meet only if they hold the same object."""
    return tuple([value if value == value else math.nan for value in key])


def _cell(parts: Parts, growth: float = 1) -> Cell:
    current = parts.current
    previous = parts.previous
    amounts = (float(current.amount), float(previous.amount) * growth, max(current.rows, previous.rows))
    if current.base is None or previous.base is None:
        return Cell(*amounts)
    return Cell(*amounts, actual_of=float(current.base), expected_of=float(previous.base))


def _figure_text(figure: float) -> str:
    return "none" if math.isnan(figure) else formatting.number(figure)
