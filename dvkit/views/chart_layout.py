"""Lays out a chart spec as marks (boxes, lines, areas, dots and labels) for the SVG renderer.

A mark's x is a fraction of the width and its y is in pixels from the top, so a chart fits any width while
its text keeps its size.
"""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, pairwise

from dvkit import formatting
from dvkit.views.chart_spec import (
    BAND_NAME,
    BarChart,
    BarSeries,
    ChartSpec,
    HeatMap,
    TimeChart,
    TimeSeries,
    Values,
)
from dvkit.views.style import BAND, GREY, GRID, INK, MUTED, TRACK, heat_colour, printable, short_label

Point = tuple[float, float]

# Bar charts.
TEXT_LINE_HEIGHT = 15
BAR_HEIGHT = 11
BAR_PITCH = 12
# Even the smallest amount must show.
MIN_BAR_WIDTH = 0.004
# What fits across a phone.
MAX_LINE_LENGTH = 44

# Heat maps.
HEAT_ROW_HEIGHT = 24
HEAT_LEFT = 0.2
# About so many characters fit across a chart on a page.
HEAT_LINE_LENGTH = 90

# Time charts.
TIME_CHART_HEIGHT = 200
PLOT_TOP = 18
PLOT_BOTTOM = 178
PLOT_LEFT = 0.09
MAX_DATE_LABELS = 4
MAX_LONG_DATE_LABELS = 3
# With more periods, each is too narrow to point at, and the tooltips only add weight.
MAX_TOOLTIPS = 100
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True)
class Box:
    x0: float
    y0: float
    x1: float
    y1: float
    colour: str | None
    """None for an invisible box, which may carry a tooltip."""
    tooltip: str = ""


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    colour: str
    width: float = 1
    dashed: bool = False


@dataclass(frozen=True)
class Area:
    points: Sequence[Point]
    colour: str


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    colour: str
    radius: float


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    anchor: str = "start"
    colour: str = MUTED


Mark = Box | Line | Area | Dot | Label


@dataclass(frozen=True)
class ChartLayout:
    """A chart that is ready to draw. The title and legend go above the marks, as text."""

    title: str
    legend: list[tuple[str, str]]
    """The name and colour of each entry."""
    height: int
    marks: list[Mark]


def lay_out(spec: ChartSpec) -> ChartLayout:
    match spec:
        case BarChart():
            return _lay_out_bars(spec)
        case TimeChart():
            return _TimeChartLayout(spec).build()
        case HeatMap():
            return _lay_out_heat_map(spec)


def _lay_out_heat_map(chart: HeatMap) -> ChartLayout:
    """A figure that is too long for its cell is left to the tooltip."""
    width = (1 - HEAT_LEFT) / max(len(chart.columns), 1)
    room = max(int(width * HEAT_LINE_LENGTH), 2)
    lefts = [HEAT_LEFT + width * column for column in range(len(chart.columns))]
    marks: list[Mark] = [
        Label(left + width / 2, HEAT_ROW_HEIGHT - 8, printable(short_label(name, room)), "middle")
        for left, name in zip(lefts, chart.columns, strict=True)
    ]
    top = HEAT_ROW_HEIGHT
    for label, shades, texts in zip(chart.rows, chart.shades, chart.texts, strict=True):
        bottom = top + HEAT_ROW_HEIGHT
        row_label = short_label(label, int(HEAT_LEFT * HEAT_LINE_LENGTH))
        marks.append(Label(0, bottom - 8, printable(row_label), colour=INK))
        for left, name, shade, text in zip(lefts, chart.columns, shades, texts, strict=True):
            colour = TRACK if shade is None else heat_colour(shade)
            tooltip = printable(f"{label}, {name}: {text}")
            marks.append(Box(left, top, left + width - MIN_BAR_WIDTH, bottom - 2, colour, tooltip))
            if len(text) <= room:
                marks.append(Label(left + width / 2, bottom - 8, printable(text), "middle", INK))
        top = bottom
    return ChartLayout(printable(chart.title), [], top, marks)


def _lay_out_bars(chart: BarChart) -> ChartLayout:
    """Each row's label and values stand above its bars, where even a phone has room for them."""
    scale = _bar_scale(chart)
    marks: list[Mark] = []
    y = 0
    for row, label in enumerate(chart.labels):
        values = printable(" against ".join(series.texts[row] for series in chart.series))
        lines = textwrap.wrap(printable(short_label(label)), MAX_LINE_LENGTH) or [""]
        if len(lines[-1]) + len(values) >= MAX_LINE_LENGTH:
            lines.append("")
        for line in lines:
            y += TEXT_LINE_HEIGHT
            marks.append(Label(0, y, line, colour=INK))
        marks.append(Label(1, y, values, "end", INK))
        for index, series in enumerate(chart.series):
            marks += _bar(chart, series, row, y + 5 + BAR_PITCH * index, scale)
        y += 10 + BAR_PITCH * len(chart.series)

    legend = [(series.name, series.colours[0]) for series in chart.series if series.name and series.colours]
    bottom = max((mark.y1 for mark in marks if isinstance(mark, Box)), default=0)
    return ChartLayout(printable(chart.title), legend, int(bottom) + 4, marks)


def _bar(chart: BarChart, series: BarSeries, row: int, top: int, scale: tuple[float, float]) -> Iterator[Box]:
    bottom = top + BAR_HEIGHT
    # A track behind the bar reads as 100%, so it is visible only where the bars are parts of a whole.
    yield Box(0, top, 1, bottom, TRACK if chart.whole else None)
    origin, width = scale
    left, right = ((end - origin) / width for end in _bar_ends(series, row))
    if right > left:
        left = min(left, 1 - MIN_BAR_WIDTH)
        right = max(right, left + MIN_BAR_WIDTH)
        tooltip = printable(f"{chart.labels[row]}: {series.texts[row]}")
        yield Box(left, top, right, bottom, series.colours[row], tooltip)


def _bar_scale(chart: BarChart) -> tuple[float, float]:
    """The value at the left edge, and the range of values across the width."""
    ends = [0.0]
    if chart.whole:
        ends.append(chart.whole)
    else:
        for series in chart.series:
            for row in range(len(chart.labels)):
                ends += _bar_ends(series, row)
    return min(ends), (max(ends) - min(ends)) or 1


def _bar_ends(series: BarSeries, row: int) -> list[float]:
    """The lower and the higher value between which a bar lies."""
    start = (series.starts[row] or 0) if series.starts else 0
    return sorted([start, start + (series.values[row] or 0)])


class _TimeChartLayout:
    """Holds the two scales of a time chart while its marks are placed."""

    def __init__(self, chart: TimeChart) -> None:
        self.chart = chart
        self.times = chart.times
        distances = (later - earlier for earlier, later in pairwise(self.times))
        self.period = min(distances, default=timedelta(days=1))
        self.period_count = (self.times[-1] - self.times[0]) / self.period + 1
        self.period_width = (1 - PLOT_LEFT) / self.period_count

        values = [value for series in chart.series for value in series.values]
        values += [value for band in chart.bands for value in (*band.lows, *band.highs)]
        known = [value for value in values if value is not None]
        if chart.from_zero or not known:
            known.append(0)
        self.ticks = _nice_ticks(min(known), max(known))

    def build(self) -> ChartLayout:
        legend = [(series.name, series.colours[0]) for series in self.chart.series if series.in_legend]
        if self.chart.bands:
            legend.insert(0, (BAND_NAME, BAND))
        return ChartLayout(printable(self.chart.title), legend, TIME_CHART_HEIGHT, list(self._marks()))

    def _x(self, time: datetime) -> float:
        return PLOT_LEFT + self.period_width * ((time - self.times[0]) / self.period + 0.5)

    def _y(self, value: float) -> float:
        lowest = self.ticks[0]
        return PLOT_BOTTOM - (PLOT_BOTTOM - PLOT_TOP) * (value - lowest) / (self.ticks[-1] - lowest)

    def _points(self, times: Sequence[datetime], values: Values) -> list[Point | None]:
        return [
            None if value is None else (self._x(time), self._y(value))
            for time, value in zip(times, values, strict=True)
        ]

    def _marks(self) -> Iterator[Mark]:
        for tick in self.ticks:
            yield Line([(0, self._y(tick)), (1, self._y(tick))], GRID if tick else GREY)
        for band in self.chart.bands:
            yield Area([point for point in self._points(*band.outline()) if point], BAND)
        for series in self.chart.series:
            yield from self._series(series)
        for tick in self.ticks:
            text = formatting.percent(tick) if self.chart.as_percent else _abbreviate(tick)
            yield Label(0, self._y(tick) - 4, text)
        yield from self._date_axis()
        if len(self.times) <= MAX_TOOLTIPS:
            yield from self._tooltips()

    def _series(self, series: TimeSeries) -> Iterator[Mark]:
        points = self._points(series.times, series.values)
        if series.style == "bars":
            yield from self._bars(points, series.colours)
        elif series.style == "dots":
            for x, y in filter(None, points):
                yield Dot(x, y, series.colours[0], series.size / 2)
        else:
            yield from _broken_line(points, series)

    def _bars(self, points: Sequence[Point | None], colours: Sequence[str]) -> Iterator[Box]:
        half_width = min(0.38 * self.period_width, 0.04)
        zero = self._y(0)
        for point, colour in zip(points, colours, strict=True):
            if point is None or point[1] == zero:
                continue
            x, y = point
            top = min(y, zero)
            bottom = max(y, zero, top + 1)
            yield Box(x - half_width, top, x + half_width, bottom, colour)

    def _date_axis(self) -> Iterator[Mark]:
        """Labels are counted back from the last period, which is the one that was judged."""
        span = self.times[-1] - self.times[0]
        is_long = self.period < timedelta(days=1) or span > timedelta(days=300)
        label_count = MAX_LONG_DATE_LABELS if is_long else MAX_DATE_LABELS
        stride = self.period * math.ceil(self.period_count / label_count)
        by_month = self.period >= timedelta(days=28) and all(time.day == 1 for time in self.times)
        if by_month:
            # Months differ in length, so a fixed stride would miss their starts.
            labelled = self.times[:: -math.ceil(len(self.times) / label_count)]
        else:
            labelled = [self.times[-1] - stride * steps_back for steps_back in range(span // stride + 1)]
        for time in labelled:
            text = f"{time.day} {time:%b}"
            if by_month:
                text = f"{time:%b %Y}"
            elif self.period < timedelta(days=1):
                text += f" {time:%H:%M}"
            elif is_long:
                text += f" {time:%Y}"

            x = self._x(time)
            yield Line([(x, PLOT_BOTTOM), (x, PLOT_BOTTOM + 4)], GREY)
            if x > 0.92:  # A centred label would be cut off.
                yield Label(1, TIME_CHART_HEIGHT - 4, text, "end")
            else:
                yield Label(x, TIME_CHART_HEIGHT - 4, text, "middle")

    def _tooltips(self) -> Iterator[Box]:
        """An invisible column over each period, which lists its values under the mouse."""
        lines: dict[datetime, list[str]] = {}
        for series in self.chart.series:
            for time, tooltip in zip(series.times, series.tooltips, strict=False):
                lines.setdefault(time, [formatting.text(time)]).append(tooltip)
        half_width = self.period_width / 2
        for time, texts in lines.items():
            x = self._x(time)
            yield Box(x - half_width, PLOT_TOP, x + half_width, PLOT_BOTTOM, None, "\n".join(texts))


def _broken_line(points: Sequence[Point | None], series: TimeSeries) -> Iterator[Mark]:
    """A line that breaks at missing values. A value between two breaks is a dot."""
    colour = series.colours[0]
    for _, run in groupby(points, bool):
        line = [point for point in run if point]
        if len(line) > 1:
            yield Line(line, colour, series.size, dashed=series.style == "dashed")
        elif line:
            yield Dot(*line[0], colour, series.size)


def _nice_ticks(low: float, high: float) -> list[float]:
    """Three to six round numbers that span the values."""
    if low == high == 0:
        high = 1
    elif high - low <= 1e-9 * abs(high):
        low = min(low, 0)
        high = max(high, 0)
    rough_step = high / 4 - low / 4
    unit = 10 ** math.floor(math.log10(rough_step))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough_step * 0.999)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _abbreviate(value: float) -> str:
    """Such as 1.5k for 1,500."""
    sign = "\N{MINUS SIGN}" if value < 0 else ""
    for size, suffix in _SUFFIXES:
        if abs(value) >= size:
            return f"{sign}{abs(value) / size:.7g}{suffix}"
    return f"{sign}{abs(value):.7g}"
