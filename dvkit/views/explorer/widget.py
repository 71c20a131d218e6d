"""The widget of one result. It draws what the explorer sees, and turns clicks into the explorer's moves."""

import re
from datetime import datetime
from os.path import lexists
from pathlib import Path
from typing import Any

import ipywidgets as ipw
from markupsafe import Markup

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.views.explorer import drawing, limits
from dvkit.views.explorer.base_widgets import ChartWidget, Panel, ResponsiveBox, offer
from dvkit.views.explorer.codegen import variable
from dvkit.views.explorer.drawing import Act, macros
from dvkit.views.explorer.queries import OFFENDING
from dvkit.views.explorer.result_explorer import Explorer
from dvkit.views.explorer.run_explorer import RunExplorer
from dvkit.views.story import error_message

SQL = "SQL"
KEEP = "Keep this"
AS_SET = "as set"


class ExplorerWidget(ResponsiveBox):
    def __init__(self, explorer: Explorer) -> None:
        evidence = explorer.result.evidence
        super().__init__([rows.engine for rows in evidence.sides] if evidence else [])
        self.explorer = explorer
        self.tab = "" if evidence else SQL
        self.all_bars = False
        self._chosen: object = None
        self.heading = Panel(self.submit)
        self.crumbs = Panel(self.submit)
        self.remark = Panel(self.submit)
        self.verdicts = Panel(self.submit)
        self.hint = Panel(self.submit)
        self.bars = Panel(self.submit)
        self.tabs = Panel(self.submit)
        self.body = Panel(self.submit)
        self.chart = ChartWidget(lambda x: self.submit(lambda: explorer.go_to(datetime.fromisoformat(x))))
        self.day = self.control(ipw.DatePicker(description="Day"), self._pick_day)
        self.measure = self.control(ipw.Dropdown(description="Measure"), explorer.follow)
        self.split = self.control(ipw.Dropdown(description="Split by"), explorer.split_by)
        limit = limits.limit_of(explorer.result.check) or ""
        slider = ipw.SelectionSlider(description=limit.capitalize(), options=self._steps(), value=AS_SET)
        self.slider = self.control(slider, self._tune)
        self.heading.draw(drawing.heading, explorer)
        drill = [
            ipw.HBox([self.day, self.measure, self.crumbs]).add_class("dv-section"),
            *(self.chart, self.remark, ipw.HBox([self.slider, self.verdicts])),
            ipw.HBox([self.split, self.hint]).add_class("dv-section"),
            self.bars,
        ]
        self.children = [
            self.running,
            self.heading,
            *(drill if evidence else []),
            self.tabs,
            self.body,
            self.message,
        ]

    def _steps(self) -> list[tuple[str, Any]]:
        steps = limits.steps(self.explorer.result.check, self.explorer.state.setting)
        return [(label, AS_SET if step is None else step) for label, step in steps]

    def _tune(self, setting: Any) -> None:
        self.explorer.tune(None if setting == AS_SET else setting)

    def _pick_day(self, day: Any) -> None:
        # While a year is being typed, the picker passes through the years 2, 20 and 202.
        if day and day.year >= 1900:
            self.explorer.go_to(day)

    def redraw(self) -> None:
        """Each part is drawn as soon as it is known."""
        with self.busy():
            state = self.explorer.state
            here = "window", "segment", "measure"
            if self.explorer.result.evidence:
                self.part(self.crumbs, self._breadcrumbs, state.only(*here))
                self.part(self.remark, self._chart, state.only(*here, "setting"))
                self.verdicts.draw(self._verdicts)
                self.part(self.bars, self._bars, (state.only(*here, "split", "setting"), self.all_bars))
            # Redrawing would void a click that is still waiting its turn.
            chosen = (self.tab, state.side)
            if self._chosen != chosen:
                self._chosen = chosen
                self.tabs.draw(self._tabs)
            rows = state.only(*here, "side", "sort", "descending", "page")
            self.part(self.body, self._body, (self.tab, state if self.tab else rows))

    def _open(self, tab: str) -> None:
        self.tab = tab
        self.redraw()

    def _show_all_bars(self) -> None:
        self.all_bars = True
        self.redraw()

    def _breadcrumbs(self, act: Act) -> str:
        explorer = self.explorer
        self.day.value = explorer.day
        self.day.layout.display = None if explorer.day else "none"
        if len(explorer.measures) > 1:
            offer(
                self.measure,
                explorer.measures,
                explorer.state.measure or getattr(explorer.result.evidence, "measure", None),
            )
        return drawing.crumbs(act, explorer)

    def _bars(self, act: Act) -> str:
        explorer = self.explorer
        queries = explorer.queries
        state = explorer.state
        self.hint.html = ""
        # The choice is offered first, so that a split that fails can be left.
        columns = queries.columns(state)
        offer(self.split, columns, state.split)
        best = queries.suggestions(state)
        names = dict.fromkeys([*best, *columns])
        best = best if queries.widest(state).has_expectation else []
        offer(self.split, [(f"{n} (suggested)" if [n] == best[:1] else n, n) for n in names], explorer.split)
        hint = (
            "Click a bar to narrow to it." if explorer.split else "No dimension divides these rows further."
        )
        self.hint.html = macros().aside(hint)
        return drawing.bars(act, explorer, None if self.all_bars else self._show_all_bars)

    def _chart(self, act: Act) -> str:
        queries = self.explorer.queries
        state = self.explorer.state
        figure = None
        try:
            plain = queries.chart(state)
            if plain and state.window:
                figure = drawing.clickable_chart(plain, state.window, queries.verdicts(state))
        finally:
            self.chart.draw(figure)
        lacking = formatting.listed(queries.unshared_dimensions(state)) if figure else ""
        if lacking:
            return str(macros().aside(f"The chart is not narrowed by {lacking}, which not every table has."))
        return ""

    def _verdicts(self, act: Act) -> str:
        explorer = self.explorer
        has_chart = self.chart.figure and self.remark not in self._failed
        judged = explorer.queries.verdicts(explorer.state) if has_chart else {}
        if not judged:
            self.slider.layout.display = "none"
            return ""
        offer(
            self.slider, self._steps(), AS_SET if explorer.state.setting is None else explorer.state.setting
        )
        failing = [f"{day.day} {day:%b}" for day in reversed(explorer.failing_days())]
        unit = explorer.state.window.unit if explorer.state.window else "period"
        sentence = f"{len(failing) or 'None'} of {formatting.counted(len(judged), unit)} would have failed"
        if failing:
            sentence += f": {formatting.listed(dict.fromkeys(failing))}"
        return str(macros().aside(f"{sentence}. Click a {unit} to look at it."))

    def _tabs(self, act: Act) -> str:
        explorer = self.explorer
        sides = explorer.queries.sides() if explorer.result.evidence else []
        chosen = self.tab or explorer.state.side or sides[0]
        items = [
            (
                "Offending rows" if side == OFFENDING else f"Rows of {side}",
                act(self._show, side),
                side == chosen,
            )
            for side in sides
        ]
        items += [(tab, act(self._open, tab), tab == self.tab) for tab in (SQL, KEEP)]
        return str(macros().tabs(items))

    def _show(self, side: str) -> None:
        self.tab = ""
        self.explorer.show(side)

    def _body(self, act: Act) -> str:
        explorer = self.explorer
        if self.tab == SQL:
            sql = str(explorer.sql)
            return str(
                macros().code("What was sent for this view", sql) if sql else macros().aside("None was sent.")
            )
        if self.tab == KEEP:
            try:
                kept = explorer.keep()
            except DvkitError as error:  # A refusal, which no second try would change.
                return str(macros().note(error_message(error)))
            return str(
                macros().code("For the next cell", kept.python)
                + macros().code("For the suite file", kept.yaml)
            )
        name = variable(
            lambda value: explorer is value or (isinstance(value, RunExplorer) and value.current is explorer)
        )
        hint = f"{name}.selection" if name else "Give the explorer a name, and its .selection"
        aside: Markup = macros().aside(f"{hint} is these rows as a DataFrame.")
        return drawing.grid(act, explorer, self._export) + aside

    def _export(self) -> None:
        words = [self.explorer.result.name, self.explorer.day, *self.explorer.segment.values()]
        path = _free_path("-".join(re.findall(r"\w+", " ".join(map(str, filter(None, words))).lower()))[:60])
        written = formatting.counted(self.explorer.export(path), "row")
        self.message.html = macros().note(f"Wrote {written} to {path.absolute()}")


def _free_path(stem: str) -> Path:
    """A CSV file in the current folder that does not exist yet."""
    path = Path(f"{stem}.csv")
    number = 1
    while lexists(path):
        number += 1
        path = Path(f"{stem}-{number}.csv")
    return path
