"""Renders a chart spec as a plotly figure in plain dicts, which needs no import of plotly."""

import html
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from dvkit import formatting
from dvkit.views import style
from dvkit.views.chart_spec import (
    BAND_NAME,
    BarChart,
    BarSeries,
    ChartBand,
    ChartSpec,
    HeatMap,
    TimeChart,
    TimeSeries,
)

PlotlyDict = dict[str, Any]

PLOTLY_MIME = "application/vnd.plotly.v1+json"
# Without this, plotly offers a button that uploads the chart's data.
PLOTLY_CONFIG = {"showSendToCloud": False, "displaylogo": False, "responsive": True}
TIME_CHART_HEIGHT = 320


def to_plotly(spec: ChartSpec) -> PlotlyDict:
    """The figure's `data` and `layout`."""
    match spec:
        case BarChart():
            return _bar_chart(spec)
        case TimeChart():
            return _time_chart(spec)
        case HeatMap():
            return _heat_map(spec)


def _label_axis(labels: Sequence[str]) -> PlotlyDict:
    """Labels are placed by number, since plotly would merge equal ones and read some as dates."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": [_escape(style.short_label(label)) for label in labels],
        "automargin": True,
        "showgrid": False,
        "zeroline": False,
        "ticklabelstandoff": 8,
    }


def _heat_map(chart: HeatMap) -> PlotlyDict:
    tooltips = [
        [_escape(f"{row}, {column}: {text}") for column, text in zip(chart.columns, texts, strict=True)]
        for row, texts in zip(chart.rows, chart.texts, strict=True)
    ]
    trace = {
        "type": "heatmap",
        "z": chart.shades,
        "zmin": -1,
        "zmax": 1,
        "colorscale": [[(shade + 1) / 2, style.heat_colour(shade)] for shade in (-1, 0, 1)],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": [[_escape(text) for text in texts] for texts in chart.texts],
        "texttemplate": "%{text}",
        "hovertext": tooltips,
        "hoverinfo": "text",
    }
    xaxis = _label_axis(chart.columns) | {"side": "top"}
    yaxis = _label_axis(chart.rows) | {"autorange": "reversed"}
    return {"data": [trace], "layout": _layout(chart.title, 110 + 30 * len(chart.rows), xaxis, yaxis)}


def _bar_chart(chart: BarChart) -> PlotlyDict:
    xaxis: PlotlyDict = {"visible": False}
    if chart.whole:
        xaxis["range"] = [0, chart.whole]
    yaxis = _label_axis(chart.labels) | {"autorange": "reversed"}
    row_height = 16 + 18 * len(chart.series)
    return {
        "data": [_bar_trace(series, chart.labels) for series in chart.series],
        "layout": _layout(chart.title, 110 + len(chart.labels) * row_height, xaxis, yaxis),
    }


def _bar_trace(series: BarSeries, labels: Sequence[str]) -> PlotlyDict:
    trace = {
        "type": "bar",
        "orientation": "h",
        "name": _escape(series.name),
        "showlegend": bool(series.name),
        "x": series.values,
        "y": list(range(len(labels))),
        "marker": {"color": series.colours},
        "text": [_escape(text) for text in series.texts],
        "textposition": ["auto" if value else "outside" for value in series.values],
        "cliponaxis": False,
        "hovertext": [_escape(f"{label}: {text}") for label, text in zip(labels, series.texts, strict=True)],
        "hoverinfo": "text",
    }
    if series.starts:
        trace["base"] = series.starts
    return trace


def _time_chart(chart: TimeChart) -> PlotlyDict:
    xaxis = {"type": "date", "showgrid": False, "automargin": True}
    yaxis = {"gridcolor": style.GRID, "zerolinecolor": style.GREY, "automargin": True}
    if chart.from_zero:
        yaxis["rangemode"] = "tozero"
    if chart.as_percent:
        yaxis["tickformat"] = ".2~%"
    traces = [_band_trace(band, in_legend=index == 0) for index, band in enumerate(chart.bands)]
    traces += [_time_trace(series) for series in chart.series]
    return {"data": traces, "layout": _layout(chart.title, TIME_CHART_HEIGHT, xaxis, yaxis)}


def _band_trace(band: ChartBand, in_legend: bool) -> PlotlyDict:
    times, values = band.outline()
    return {
        "type": "scatter",
        "mode": "lines",
        "name": BAND_NAME,
        "showlegend": in_legend,
        "x": _time_texts(times),
        "y": values,
        "line": {"color": style.BAND, "width": 2},
        "fill": "toself",
        "fillcolor": style.BAND,
        "hoverinfo": "skip",
    }


def _time_trace(series: TimeSeries) -> PlotlyDict:
    trace = {
        "name": _escape(series.name),
        "showlegend": series.in_legend,
        "x": _time_texts(series.times),
        "y": series.values,
        "hovertext": [_escape(tooltip) for tooltip in series.tooltips],
        "hoverinfo": "x+text" if series.tooltips else "skip",
    }
    if series.style == "bars":
        return trace | {"type": "bar", "marker": {"color": series.colours}}
    if series.style == "dots":
        marker = {"color": series.colours[0], "size": series.size}
        return trace | {"type": "scatter", "mode": "markers", "marker": marker}
    dash = "dash" if series.style == "dashed" else "solid"
    line = {"color": series.colours[0], "dash": dash, "width": series.size}
    return trace | {"type": "scatter", "mode": "lines", "line": line}


def _layout(title: str, height: int, xaxis: PlotlyDict, yaxis: PlotlyDict) -> PlotlyDict:
    return {
        "template": {"layout": {"colorway": list(style.PALETTE)}},
        "title": {
            "text": _escape(title),
            "x": 0,
            "xref": "container",
            "pad": {"l": 12},
            "font": {"size": 15},
        },
        "font": {"family": style.FONT, "size": 12, "color": style.INK},
        "height": height,
        "margin": {"l": 12, "r": 24, "t": 72, "b": 32},
        "paper_bgcolor": "#ffffff",
        "plot_bgcolor": "#ffffff",
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": xaxis,
        "yaxis": yaxis,
    }


def _time_texts(times: Sequence[datetime]) -> list[str]:
    return [formatting.text(time) for time in times]


def _escape(text: str) -> str:
    """plotly reads some HTML in labels, and LaTeX between dollar signs."""
    return html.escape(style.printable(text), quote=False).replace("$", "&#36;")
