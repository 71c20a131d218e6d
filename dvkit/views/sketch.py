"""Lays out one of dvkit's figures as plain marks, for pages and mails that run no script.

x is a fraction of the width and y is in pixels from the top, so a chart fits any width and its type stays
the same size.
"""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import unescape
from itertools import groupby, pairwise
from typing import Any

from dvkit import formatting
from dvkit.views.figures import Figure
from dvkit.views.style import GREY, GRID, INK, MUTED

Point = tuple[float, float]
TOP, BOTTOM, HEIGHT = 18, 178, 200
LEFT = 0.09
THINNEST = 0.004
LETTERS_IN_A_LINE = 44
MAX_TIPS = 100


@dataclass(frozen=True)
class Box:
    x0: float
    y0: float
    x1: float
    y1: float
    colour: str | None
    """None for an area that only carries a tip."""
    tip: str = ""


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
class Sketch:
    title: str
    legend: list[tuple[str, str]]
    height: int
    marks: list[Mark]


def sketch(figure: Figure) -> Sketch:
    traces, layout = figure["data"], figure["layout"]
    legend = [(unescape(trace["name"]), _colour(trace)) for trace in traces if trace["showlegend"]]
    if traces[0].get("orientation") == "h":
        labels = list(map(unescape, layout["yaxis"]["ticktext"]))
        marks = list(_rows(traces, labels, layout["xaxis"].get("range")))
        height = 4 + int(max((mark.y1 for mark in marks if isinstance(mark, Box)), default=0))
    else:
        height, marks = HEIGHT, list(_Timeline(traces, layout["yaxis"]).marks())
    return Sketch(unescape(layout["title"]["text"]), legend, height, marks)


def _colour(trace: Figure, n: int = 0) -> str:
    colour = (trace.get("marker") or trace["line"])["color"]
    return str(colour if isinstance(colour, str) else colour[n])


def _rows(traces: list[Figure], labels: list[str], scale: list[float] | None) -> Iterator[Mark]:
    """Each row's label and figures stand above its bars, where even a phone has room for them."""

    def span(trace: Figure, n: int) -> list[float]:
        base = (trace["base"][n] or 0) if "base" in trace else 0
        return sorted([base, base + (trace["x"][n] or 0)])

    ends = scale or [0, *(end for trace in traces for n in range(len(labels)) for end in span(trace, n))]
    least, width = min(ends), (max(ends) - min(ends)) or 1
    y = 0
    for n, label in enumerate(labels):
        figures = " against ".join(unescape(trace["text"][n]) for trace in traces)
        lines = textwrap.wrap(label, LETTERS_IN_A_LINE) or [""]
        for line in lines + [""] * (len(lines[-1]) + len(figures) >= LETTERS_IN_A_LINE):
            y += 15
            yield Label(0, y, line, colour=INK)
        yield Label(1, y, figures, "end", INK)
        for place, trace in enumerate(traces):
            top = y + 5 + 12 * place
            start, end = ((each - least) / width for each in span(trace, n))
            # A track reads as 100%, so it shows only where it is that.
            yield Box(0, top, 1, top + 11, "#f3f5f7" if scale else None)
            if end > start:
                # The smallest amount must still show.
                start = min(start, 1 - THINNEST)
                tip = unescape(trace["hovertext"][n])
                yield Box(start, top, max(end, start + THINNEST), top + 11, _colour(trace, n), tip)
        y += 10 + 12 * len(traces)


class _Timeline:
    def __init__(self, traces: list[Figure], axis: dict[str, Any]) -> None:
        self.traces = traces
        self.times = sorted({datetime.fromisoformat(x) for trace in traces for x in trace["x"]})
        self.step = min((b - a for a, b in pairwise(self.times)), default=timedelta(days=1))
        self.slot = (1 - LEFT) / ((self.times[-1] - self.times[0]) / self.step + 1)
        values = [y for trace in traces for y in trace["y"] if y is not None]
        values += [0] * (axis.get("rangemode") == "tozero" or not values)
        self.ticks = _ticks(min(values), max(values))
        self.as_percent = "%" in axis.get("tickformat", "")

    def x(self, time: datetime) -> float:
        return LEFT + self.slot * ((time - self.times[0]) / self.step + 0.5)

    def y(self, value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    def marks(self) -> Iterator[Mark]:
        for tick in self.ticks:
            yield Line([(0, self.y(tick)), (1, self.y(tick))], GRID if tick else GREY)
        for trace in self.traces:
            yield from self._trace(trace)
        for tick in self.ticks:
            yield Label(0, self.y(tick) - 4, formatting.percent(tick) if self.as_percent else _short(tick))
        yield from self._dates()
        if len(self.times) <= MAX_TIPS:
            yield from self._tips()

    def _trace(self, trace: Figure) -> Iterator[Mark]:
        points = [
            None if y is None else (self.x(datetime.fromisoformat(x)), self.y(y))
            for x, y in zip(trace["x"], trace["y"], strict=True)
        ]
        if trace["type"] == "bar":
            half, zero = min(0.38 * self.slot, 0.04), self.y(0)
            for n, point in enumerate(points):
                if point and point[1] != zero:
                    top, bottom = sorted([point[1], zero])
                    yield Box(point[0] - half, top, point[0] + half, max(bottom, top + 1), _colour(trace, n))
        elif trace["mode"] == "markers":
            yield from (Dot(*point, _colour(trace), trace["marker"]["size"] / 2) for point in points if point)
        elif "fill" in trace:
            yield Area([point for point in points if point], _colour(trace))
        else:
            for _, stretch in groupby(points, bool):
                line, style = [point for point in stretch if point], trace["line"]
                if len(line) > 1:
                    yield Line(line, _colour(trace), style["width"], style["dash"] != "solid")
                elif line:
                    yield Dot(*line[0], _colour(trace), style["width"])

    def _dates(self) -> Iterator[Mark]:
        """Counted back from the last period, which is the one that was judged."""
        first, last = self.times[0], self.times[-1]
        stride = self.step * math.ceil(((last - first) / self.step + 1) / 4)
        hourly, years = self.step < timedelta(days=1), last - first > timedelta(days=300)
        for time in (last - stride * n for n in range((last - first) // stride + 1)):
            text = f"{time.day} {time:%b}" + (f" {time:%H:%M}" if hourly else f" {time:%Y}" * years)
            x = self.x(time)
            yield Line([(x, BOTTOM), (x, BOTTOM + 4)], GREY)
            yield Label(1, HEIGHT - 4, text, "end") if x > 0.92 else Label(x, HEIGHT - 4, text, "middle")

    def _tips(self) -> Iterator[Box]:
        tips: dict[str, list[str]] = {}
        for trace in (trace for trace in self.traces if trace["hoverinfo"] != "skip"):
            for x, tip in zip(trace["x"], trace["hovertext"], strict=True):
                tips.setdefault(x, [x]).append(unescape(tip))
        for time, lines in tips.items():
            x = self.x(datetime.fromisoformat(time))
            yield Box(x - self.slot / 2, TOP, x + self.slot / 2, BOTTOM, None, "\n".join(lines))


def _ticks(least: float, most: float) -> list[float]:
    """Three to six round figures that span the values."""
    if most - least <= 1e-9 * abs(most):
        least, most = (min(least, 0), max(most, 0)) if most else (0, 1)
    rough = most / 4 - least / 4
    unit = 10 ** math.floor(math.log10(rough))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit >= rough * 0.999)
    return [n * step for n in range(math.floor(least / step), math.ceil(most / step) + 1)]


def _short(value: float) -> str:
    size, suffix = next(
        (pair for pair in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")) if abs(value) >= pair[0]), (1, "")
    )
    return f"{value / size:.7g}{suffix}".replace("-", "\N{MINUS SIGN}", value < 0)
