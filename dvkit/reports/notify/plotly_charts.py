"""Reads the plotly figures in which reports of the first release keep their charts."""

from collections.abc import Mapping
from datetime import datetime
from html import unescape
from typing import Any

from dvkit.views.chart_spec import (
    BarChart,
    BarSeries,
    ChartBand,
    ChartSpec,
    SeriesStyle,
    TimeChart,
    TimeSeries,
)

Trace = Mapping[str, Any]


def from_plotly(figure: Mapping[str, Any]) -> ChartSpec:
    """That release drew two shapes: bars in rows, and figures over time."""
    layout = figure["layout"]
    traces = figure["data"]
    title = unescape(layout["title"]["text"])
    if layout["xaxis"].get("type") != "date":
        labels = [unescape(label) for label in layout["yaxis"]["ticktext"]]
        _, whole = layout["xaxis"].get("range", (0, None))
        return BarChart(title, labels, [_bars(trace) for trace in traces], whole)
    return TimeChart(
        title,
        series=[_series(trace) for trace in traces if "fill" not in trace],
        bands=[_band(trace) for trace in traces if "fill" in trace],
        from_zero="rangemode" in layout["yaxis"],
        as_percent="tickformat" in layout["yaxis"],
    )


def _bars(trace: Trace) -> BarSeries:
    texts = [unescape(text) for text in trace["text"]]
    return BarSeries(trace["x"], _bar_colours(trace), texts, trace["name"], trace.get("base"))


def _series(trace: Trace) -> TimeSeries:
    style: SeriesStyle
    if trace["type"] == "bar":
        style = "bars"
        colours = _bar_colours(trace)
        size = 0
    elif trace["mode"] == "markers":
        style = "dots"
        colours = [trace["marker"]["color"]]
        size = trace["marker"]["size"]
    else:
        style = "line" if trace["line"]["dash"] == "solid" else "dashed"
        colours = [trace["line"]["color"]]
        size = trace["line"]["width"]
    return TimeSeries(style, _times(trace), trace["y"], colours, [], trace["name"], trace["showlegend"], size)


def _band(trace: Trace) -> ChartBand:
    """Its outline runs forward along the top, and back along the bottom."""
    half = len(trace["x"]) // 2
    return ChartBand(_times(trace)[:half], lows=trace["y"][half:][::-1], highs=trace["y"][:half])


def _bar_colours(trace: Trace) -> list[str]:
    colour = trace["marker"]["color"]
    return [colour] * len(trace["x"]) if isinstance(colour, str) else list(colour)


def _times(trace: Trace) -> list[datetime]:
    return [datetime.fromisoformat(time) for time in trace["x"]]
