"""The parts of the explorer as HTML. Each takes `act`, which makes an element call a function."""

import math
import re
import sys
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from dvkit import formatting
from dvkit.checks.base.finding import Status
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.tables.rows import HOUR
from dvkit.tables.window import Window
from dvkit.views import svg
from dvkit.views.cells import RecordTable, cell
from dvkit.views.chart_spec import TimeChart
from dvkit.views.explorer.crosstab import Crosstab
from dvkit.views.explorer.paging import PAGE_ROWS, sortable
from dvkit.views.explorer.queries import OFFENDING
from dvkit.views.explorer.segments import at_fault
from dvkit.views.markup import environment, stylesheet
from dvkit.views.plotly_figure import PlotlyDict, to_plotly
from dvkit.views.story import error_message
from dvkit.views.style import INK, STATUS_WORDS, heat_colour

if TYPE_CHECKING:
    from dvkit.views.explorer.result_explorer import Explorer

HTML = Path(__file__).with_name("html")
CLASSES = "dv dv-explorer tex2jax_ignore mathjax_ignore"
Act = Callable[..., str]
FEW_BARS = 8
MANY_BARS = 200
SHARES = ("share", "usual share", "change")
CHART_HEIGHT = 195
SHADES = {"fail": "rgba(213,94,0,.16)", "warn": "rgba(230,159,0,.16)"}


@cache
def macros() -> Any:
    return environment(HTML).get_template("explorer.html").module


@cache
def styles() -> Markup:
    return stylesheet() + Markup("<style>{}</style>").format(
        Markup((HTML / "explorer.css").read_text("utf-8"))
    )


def heading(act: Act, explorer: "Explorer") -> Markup:
    if explorer.title:
        return Markup(macros().title(explorer.title))
    return Markup(macros().heading(explorer.verdict))


def crumbs(act: Act, explorer: "Explorer") -> Markup:
    steps = ["All rows", *(formatting.segment(dict([step])) for step in explorer.state.segment)]
    trail = Markup(macros().crumbs(act, steps, explorer.back))
    checked = explorer.queries.start
    if explorer.state.window != checked:
        trail += macros().day_crumb(explorer.state.window, checked, act(explorer.go_to_checked))
    return trail


def bars(act: Act, explorer: "Explorer", more: Callable[[], object] | None = None) -> Markup:
    """With `more`, only the first few, and a way to ask for the rest."""
    found = explorer.queries.segments(explorer.state)
    split = explorer.split
    empty_tables = explorer.queries.empty_tables(explorer.state)
    note = Markup(macros().no_rows(formatting.listed(empty_tables, last="or"), explorer.state.window))
    if empty_tables and not any(abs(figure) > 0 for x in found for figure in (x.found, x.due)):
        return note
    crossed = explorer.queries.crosstab(explorer.state)
    if crossed:
        return note + _heat_map(act, explorer, crossed)
    shown = found[: FEW_BARS if more and len(found) > FEW_BARS + 1 else MANY_BARS]
    if split == HOUR:
        shown = sorted(found, key=lambda x: x.value or 0)
    longest = max((abs(n) for x in shown for n in (x.found, x.due) if math.isfinite(n)), default=0) or 1
    causes = at_fault(found) if explorer.queries.is_off(explorer.state) else []
    headings = list(found[0].figures) if found else []
    columns = [_lined_up([_figure(name, x.figures[name]) for x in shown]) for name in headings]
    lines = [
        {
            "label": cell(x.value) if split else cell("All"),
            "action": act(explorer.narrow, {split: x.value}) if split else "",
            "widths": [f"{abs(n) / longest:.2%}" if math.isfinite(n) else None for n in (x.due, x.found)],
            "figures": [column[at] for column in columns],
            "guilty": x in causes,
        }
        for at, x in enumerate(shown)
    ]
    more = more if len(shown) < min(len(found), MANY_BARS) else None
    whose = explorer.queries.evidence_in_view(explorer.state, split).share_label(split)
    return note + Markup(macros().bars(act, split, headings, whose, lines, len(found) - len(shown), more))


def _heat_map(act: Act, explorer: "Explorer", crossed: Crosstab) -> Markup:
    """The heat map as a table, in which a click on a cell narrows to both of its values."""
    down, across = explorer.queries.splits(explorer.state)
    chart = crossed.chart
    lines = []
    for row, shades, texts in zip(crossed.rows, chart.shades, chart.texts, strict=True):
        cells = [
            {
                "text": text,
                "colour": heat_colour(shade) if shade else None,
                "action": "" if shade is None else act(explorer.narrow, {down: row, across: column}),
            }
            for column, shade, text in zip(crossed.columns, shades, texts, strict=True)
        ]
        lines.append(cells)
    return Markup(macros().heat_map(chart, down, lines))


def _figure(name: str, value: Any) -> str:
    if isinstance(value, float) and math.isnan(value):
        return formatting.DASH
    if name == "gap" and value:
        # Words, since the chart counts a loss downwards and the result's gap upwards.
        return f"{formatting.number(abs(value))} {'missing' if value > 0 else 'extra'}"
    if name in SHARES:
        sign = "+" if name == "change" and value > 0 else ""
        return sign + formatting.percent(round(value, 9))
    return formatting.number(round(value) if name == "expected" and 100 <= abs(value) < math.inf else value)


def _lined_up(figures: list[str]) -> list[str]:
    """Whole amounts get cents where others have them."""
    if not any(re.search(r"\.\d\d$", figure) for figure in figures):
        return figures
    return [f"{figure}.00" if re.fullmatch(r"-?[\d,]+", figure) else figure for figure in figures]


def _column_heading(act: Act, explorer: "Explorer", column: Column, is_read: bool) -> dict[str, Any]:
    """`is_read` says that the check reads the column, which is then highlighted."""
    look = "number " if column.numeric else ""
    if is_read:
        look += "dv-read"
    order = None
    if column.name == explorer.state.sort:
        order = "descending" if explorer.state.descending else "ascending"
    action = act(explorer.sort_by, column.name, order == "ascending") if sortable(column) else ""
    return {"name": column.name, "look": look, "order": order, "action": action}


def grid(act: Act, explorer: "Explorer", export: Callable[[], object] | None = None) -> Markup:
    page = explorer.page()
    state = explorer.state
    evidence = explorer.result.require_evidence()
    read = {column.name for column in evidence.reads}
    columns = [_column_heading(act, explorer, column, column.name in read) for column in page.columns]
    are_offending = explorer.queries.side(state) == OFFENDING
    # In an offending row, the last digit of a float may be the very fault.
    records = page.rows if are_offending else list(map(_without_float_noise, page.rows))
    rows = RecordTable(records, is_diff=are_offending and evidence.chart_kind == "diff").rows()
    last = math.ceil(page.total / PAGE_ROWS)
    turns = {
        name: act(explorer.turn_to, number) if 1 <= number <= last and number != state.page else ""
        for name, number in {
            "First": 1,
            "Previous": state.page - 1,
            "Next": state.page + 1,
            "Last": last,
        }.items()
    }
    return Markup(macros().grid(act, columns, rows, page, turns if last > 1 else {}, export))


def _without_float_noise(row: Mapping[str, Any]) -> dict[str, Any]:
    """Floats cut to the digits that they can hold, so that 12 times 0.95 reads 11.4."""
    return {
        name: float(f"{value:.{sys.float_info.dig}g}") if isinstance(value, float) and value % 1 else value
        for name, value in row.items()
    }


def clickable_chart(chart: TimeChart, window: Window, verdicts: Mapping[datetime, Status]) -> PlotlyDict:
    """The report's chart, where a click anywhere above a period picks it, and failing ones are shaded."""
    figure = to_plotly(chart)
    times = chart.times
    statuses = [verdicts.get(time) for time in times]
    start = window.start.replace(tzinfo=None)
    half = window.interval / 2
    days = {
        "type": "bar",
        "x": times,
        "y": [1] * len(times),
        "yaxis": "y2",
        "width": window.interval.total_seconds() * 1000,
        "marker": {"color": [SHADES.get(str(status), "rgba(0,0,0,0)") for status in statuses]},
        "hovertext": [STATUS_WORDS[status] if status else "" for status in statuses],
        "hoverinfo": "x+text",
        "showlegend": False,
    }
    outline = {"type": "rect", "x0": start - half, "x1": start + half, "yref": "paper", "y0": 0, "y1": 1}
    layout = figure["layout"]
    return {
        # The page lays the title out above the chart, where it can wrap and no legend covers it.
        "title": chart.title,
        "data": [*figure["data"], days],
        "layout": layout
        | {
            "height": CHART_HEIGHT,
            "title": {},
            "legend": layout["legend"] | {"itemclick": False},
            "margin": {"l": 0, "r": 4, "t": 8, "b": 24},
            "hovermode": "x unified",
            "dragmode": False,
            "xaxis": layout["xaxis"] | {"range": [times[0] - half * 1.1, times[-1] + half * 1.1]},
            "yaxis2": {"overlaying": "y", "visible": False, "range": [0, 1]},
            "shapes": [outline | {"line": {"color": INK, "width": 1.5}}],
        },
    }


def static_html(explorer: "Explorer") -> str:
    """The view as it stands, with nothing to click."""

    def chart(act: Act, explorer: "Explorer") -> Markup:
        figure = explorer.queries.chart(explorer.state)
        return svg.chart(figure) if figure else Markup()

    def day(act: Act, explorer: "Explorer") -> Markup:
        return Markup("<p><b>{}</b></p>").format(explorer.state.window) if explorer.day else Markup()

    parts = []
    for part in (heading, day, crumbs, chart, bars, grid) if explorer.result.evidence else (heading,):
        try:
            parts.append(part(lambda *_: "", explorer))
        except DvkitError as error:
            parts.append(macros().note(error_message(error)))
    return f'<div class="{CLASSES}">{styles()}{"".join(parts)}</div>'
