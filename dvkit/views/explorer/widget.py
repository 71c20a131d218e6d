"""The widget of one result. It draws what the explorer sees, and turns clicks into the explorer's moves."""

import re
from datetime import date, datetime
from os.path import lexists
from pathlib import Path
from typing import Any

import ipywidgets as ipw
from markupsafe import Markup

from dvkit import formatting
from dvkit.errors import DvkitError
from dvkit.runs.suite_file.appending import item_for
from dvkit.views.explorer import drawing, limits
from dvkit.views.explorer.base_widgets import ChartWidget, Panel, ResponsiveBox, offer
from dvkit.views.explorer.codegen import variable
from dvkit.views.explorer.drawing import Act, macros
from dvkit.views.explorer.export_check import ExportedCheck
from dvkit.views.explorer.limits import AS_SET
from dvkit.views.explorer.queries import OFFENDING
from dvkit.views.explorer.result_explorer import Explorer
from dvkit.views.explorer.run_explorer import RunExplorer
from dvkit.views.story import error_message

SQL = "SQL"
KEEP = "Keep this"
# While a year is being typed, the date picker passes through the years 2, 20 and 202.
EARLIEST_YEAR = 1900
MAX_FILE_STEM = 60


class ExplorerWidget(ResponsiveBox):
    """From top to bottom: the verdict, the chart, the bars, and tabs for the rows, the SQL and the check."""

    def __init__(self, explorer: Explorer) -> None:
        evidence = explorer.result.evidence
        super().__init__([rows.engine for rows in evidence.sides] if evidence else [])
        self.explorer = explorer
        # SQL or KEEP, or empty while a tab of rows is open.
        self.tab = "" if evidence else SQL
        self.all_bars = False
        self.heading = Panel(self.submit)
        self.crumbs = Panel(self.submit)
        self.remark = Panel(self.submit)
        self.verdicts = Panel(self.submit)
        self.hint = Panel(self.submit)
        self.bars = Panel(self.submit)
        self.tabs = Panel(self.submit)
        self.body = Panel(self.submit)
        self._tabs_drawn_for: object = None
        self.chart = ChartWidget(self._pick_in_chart)
        self.day = self.control(ipw.DatePicker(description="Day"), self._pick_day)
        self.measure = self.control(ipw.Dropdown(description="Measure"), explorer.follow)
        self.split = self.control(ipw.Dropdown(description="Split by"), self._pick_split)
        self.across = self.control(ipw.Dropdown(description="and by"), self._pick_across)
        limit = limits.limit_of(explorer.result.check) or ""
        slider = ipw.SelectionSlider(description=limit.capitalize(), options=self._steps(), value=AS_SET)
        self.slider = self.control(slider, self._tune)
        self.children = self._layout_parts()

    def _layout_parts(self) -> list[ipw.Widget]:
        parts = [self.running, self.heading]
        if self.explorer.result.evidence:
            parts += [
                ipw.HBox([self.day, self.measure, self.crumbs]).add_class("dv-section"),
                self.chart,
                self.remark,
                ipw.HBox([self.slider, self.verdicts]),
                ipw.HBox([self.split, self.across, self.hint]).add_class("dv-section"),
                self.bars,
            ]
        return [*parts, self.tabs, self.body, self.message]

    # Clicks.

    def _pick_in_chart(self, time: str) -> None:
        self.submit(lambda: self.explorer.go_to(datetime.fromisoformat(time)))

    def _pick_day(self, day: date | None) -> None:
        if day and day.year >= EARLIEST_YEAR:
            self.explorer.go_to(day)

    def _pick_split(self, name: str) -> None:
        across = self.explorer.state.across
        self.explorer.split_by([name, across] if across and across != name else name)

    def _pick_across(self, name: str) -> None:
        self.explorer.split_by([each for each in (self.explorer.split, name) if each])

    def _tune(self, setting: Any) -> None:
        self.explorer.tune(None if setting == AS_SET else setting)

    def _show_all_bars(self) -> None:
        self.all_bars = True
        self.redraw()

    def _open_tab(self, tab: str) -> None:
        self.tab = tab
        self.redraw()

    def _show_rows(self, side: str) -> None:
        self.tab = ""
        self.explorer.show(side)

    def _export(self) -> None:
        explorer = self.explorer
        path = _free_path([explorer.result.name, explorer.day, *explorer.segment.values()])
        written = formatting.counted(explorer.export(path), "row")
        self.message.html = macros().note(f"Wrote {written} to {path.absolute()}")

    def _add_to_suite(self, kept: ExportedCheck) -> None:
        path = kept.add_to_suite()
        self.message.html = macros().note(f'Added "{kept.check.title}" to {path}. Load it again to run it.')

    # Drawing.

    def redraw(self) -> None:
        """Each part is drawn as soon as it is known."""
        with self.busy():
            state = self.explorer.state
            place = ("window", "segment", "measure")
            self.part(self.heading, self._heading, state.only("window"))
            if self.explorer.result.evidence:
                self.part(self.crumbs, self._breadcrumbs, state.only(*place))
                self.part(self.remark, self._chart, state.only(*place, "setting"))
                self.verdicts.draw(self._verdicts)
                self.part(
                    self.bars, self._bars, (state.only(*place, "split", "across", "setting"), self.all_bars)
                )
            # Redrawing would void a click that is still waiting its turn.
            if self._tabs_drawn_for != (self.tab, state.side):
                self._tabs_drawn_for = (self.tab, state.side)
                self.tabs.draw(self._tabs)
            grid_state = state.only(*place, "side", "sort", "descending", "page")
            self.part(self.body, self._body, (self.tab, state if self.tab else grid_state))

    def _heading(self, act: Act) -> str:
        return drawing.heading(act, self.explorer)

    def _breadcrumbs(self, act: Act) -> str:
        """The trail, and with it the controls of the day and the measure."""
        explorer = self.explorer
        self.day.value = explorer.day
        self.day.layout.display = None if explorer.day else "none"
        if len(explorer.measures) > 1:
            followed = explorer.state.measure or explorer.result.require_evidence().measure_name
            offer(self.measure, explorer.measures, followed)
        return drawing.crumbs(act, explorer)

    def _chart(self, act: Act) -> str:
        """Draws the chart, and returns the remark below it."""
        queries = self.explorer.queries
        state = self.explorer.state
        figure = None
        try:
            chart = queries.chart(state)
            if chart and state.window:
                figure = drawing.clickable_chart(chart, state.window, queries.verdicts(state))
        finally:
            # After an error, the chart of the view before must not stay.
            self.chart.draw(figure)
        if not figure or not queries.unshared_dimensions(state):
            return ""
        lacking = formatting.listed(queries.unshared_dimensions(state))
        return str(macros().aside(f"The chart is not narrowed by {lacking}, which not every table has."))

    def _steps(self) -> list[tuple[str, Any]]:
        """The slider's options. A slider cannot hold None, so `AS_SET` stands for that."""
        steps = limits.steps(self.explorer.result.check, self.explorer.state.setting)
        return [(label, AS_SET if step is None else step) for label, step in steps]

    def _verdicts(self, act: Act) -> str:
        """The slider, and which periods would have failed at its setting."""
        explorer = self.explorer
        state = explorer.state
        has_chart = self.chart.figure and self.remark not in self._failed
        judged = explorer.queries.verdicts(state) if has_chart else {}
        if not (judged and state.window):
            self.slider.layout.display = "none"
            return ""
        offer(self.slider, self._steps(), AS_SET if state.setting is None else state.setting)
        days = reversed(explorer.failing_days())
        failing = [state.window.ending_on(day).label or f"{day.day} {day:%b}" for day in days]
        unit = state.window.unit
        sentence = f"{len(failing) or 'None'} of {formatting.counted(len(judged), unit)} would have failed"
        if failing:
            sentence += f": {formatting.listed(dict.fromkeys(failing))}"
        return str(macros().aside(f"{sentence}. Click a {unit} to look at it."))

    def _bars(self, act: Act) -> str:
        self.hint.html = ""
        self._offer_splits()
        if self.explorer.split:
            shape = "cell" if self.explorer.state.across else "bar"
            self.hint.html = macros().aside(f"Click a {shape} to narrow to it.")
        else:
            self.hint.html = macros().aside("No dimension divides these rows further.")
        return drawing.bars(act, self.explorer, None if self.all_bars else self._show_all_bars)

    def _offer_splits(self) -> None:
        queries = self.explorer.queries
        state = self.explorer.state
        chosen = [name for name in (state.split, state.across) if name]
        columns = list(dict.fromkeys([*queries.columns(state), *chosen]))
        # The plain list comes first, so that another split can be chosen if the search for the best fails.
        offer(self.split, columns, state.split)
        suggestions = queries.suggestions(state)
        labels = {name: name for name in [*suggestions, *columns]}
        if suggestions and queries.widest(state).has_expectation:
            labels[suggestions[0]] += " (suggested)"
        offer(self.split, [(label, name) for name, label in labels.items()], self.explorer.split)
        others = [(name, name) for name in labels if name != self.explorer.split]
        offer(self.across, [("nothing else", ""), *others], state.across or "")

    def _tabs(self, act: Act) -> str:
        explorer = self.explorer
        sides = explorer.queries.sides() if explorer.result.evidence else []
        chosen = self.tab or explorer.queries.side(explorer.state)
        items = []
        for side in sides:
            label = "Offending rows" if side == OFFENDING else f"Rows of {side}"
            items.append((label, act(self._show_rows, side), side == chosen))
        for tab in (SQL, KEEP):
            items.append((tab, act(self._open_tab, tab), tab == self.tab))
        return str(macros().tabs(items))

    def _body(self, act: Act) -> str:
        if self.tab == SQL:
            return self._sql_tab()
        if self.tab == KEEP:
            return self._keep_tab(act)
        return self._rows_tab(act)

    def _sql_tab(self) -> str:
        sql = str(self.explorer.sql)
        if not sql:
            return str(macros().aside("None was sent."))
        return str(macros().code("What was sent for this view", sql))

    def _keep_tab(self, act: Act) -> str:
        try:
            kept = self.explorer.keep()
        except DvkitError as error:
            # This is a refusal, so no second try is offered.
            return str(macros().note(error_message(error)))
        html = macros().code("For the next cell", kept.python)
        path = kept.suite_file
        if not path:
            return str(html + macros().code("For a suite file", kept.yaml))
        html += macros().code(f"For the checks of {path.name}", item_for(path, kept.check))
        return str(html + macros().add_button(act(self._add_to_suite, kept), path.name))

    def _rows_tab(self, act: Act) -> str:
        name = variable(self._holds_explorer)
        hint = f"{name}.selection" if name else "Give the explorer a name, and its .selection"
        aside: Markup = macros().aside(f"{hint} is these rows as a DataFrame.")
        return drawing.grid(act, self.explorer, self._export) + aside

    def _holds_explorer(self, value: object) -> bool:
        """Whether a variable with this value has the `selection` of this view."""
        shown = value.current if isinstance(value, RunExplorer) else value
        return shown is self.explorer


def _free_path(labels: list[Any]) -> Path:
    """A CSV file in the current folder that is named after the labels, and does not exist yet."""
    text = " ".join(str(label) for label in labels if label)
    stem = "-".join(re.findall(r"\w+", text.lower()))[:MAX_FILE_STEM]
    path = Path(f"{stem}.csv")
    number = 1
    while lexists(path):
        number += 1
        path = Path(f"{stem}-{number}.csv")
    return path
