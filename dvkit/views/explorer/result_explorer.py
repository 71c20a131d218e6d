"""The explorer of one result: its state, and the methods that change it. It needs no widgets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dvkit import formatting
from dvkit.analysis.diagnosis.dimensions import usable
from dvkit.analysis.evidence.base import PERIODS_SHOWN
from dvkit.errors import DvkitError, suggestion
from dvkit.models import as_list
from dvkit.runs.moment import date_and_until
from dvkit.runs.result import Result, Statements
from dvkit.tables.rows import HOUR
from dvkit.tables.window import Window
from dvkit.views.display import bundle
from dvkit.views.explorer import limits
from dvkit.views.explorer.export_check import ExportedCheck, keep
from dvkit.views.explorer.live_view import LiveView
from dvkit.views.explorer.paging import Page, sortable
from dvkit.views.explorer.queries import ViewQueries, ViewState

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

# More periods than this in a chart would be too narrow to click.
MAX_PERIODS = 120


class Explorer(LiveView):
    """A result, narrowed to a day and a segment. It shows as a widget, and follows clicks and code alike.

    `selection` is the rows in view as a DataFrame, and `keep()` the view as a check. The moves are `go_to`,
    `narrow`, `back`, `split_by`, `follow`, `tune`, `show`, `sort_by` and `turn_to`, and can be chained.
    """

    def __init__(self, result: Result, title: str | None = None) -> None:
        self.result = result
        self._title = title
        self.queries = ViewQueries(result)
        self._earlier_states: dict[object, ViewState] = {}
        self._splits_seen: dict[object, str | None] = {}
        self._earlier_grids: dict[object, ViewState] = {}
        self.state = ViewState(self.queries.start, self.queries.start)

    @property
    def title(self) -> str | None:
        """What the heading says in place of a verdict, if anything."""
        return self._title

    @property
    def day(self) -> date | None:
        """The day in view, or the last of several; None where the rows are not read by time."""
        return self.state.window.last_day if self.state.window else None

    @property
    def verdict(self) -> Result:
        """What the check, as it is set, says of the day in view."""
        return self.queries.verdict(self.state)

    @property
    def segment(self) -> dict[str, Any]:
        """What the view has been narrowed to, such as `{"channel": "online"}`."""
        return dict(self.state.segment)

    @property
    def split(self) -> str | None:
        """The dimension of the bars: the one chosen, or else the most telling."""
        return self.queries.split(self.state)

    @property
    def measures(self) -> list[str]:
        """The names of a reconciliation's measures."""
        evidence = self.result.evidence
        return evidence.measure_names if evidence else []

    @property
    def selection(self) -> "pd.DataFrame":
        """All the rows behind the grid, with sensitive columns masked."""
        from dvkit.query.frames import frame

        return frame(self.queries.rows(self.state), also=self.queries.added_columns(self.state))

    @property
    def sql(self) -> Statements:
        """The statements behind what has been looked at in this view."""
        return self.queries.sql(self.state)

    def go_to(self, day: date | str) -> Self:
        """Look at another day, or a period such as "2026-02". A datetime picks the period that holds it.

        Example:
            explorer.go_to("2026-03-10")
        """
        window = self.state.window
        if not window:
            raise DvkitError(f"{self.result.name} is not read by day, so there is no other day to go to.")
        if isinstance(day, datetime):
            window = window.holding(day)
        else:
            wanted, _ = date_and_until(day, None, datetime.now(window.start.tzinfo))
            window = window.ending_on(wanted)
        return self._go_to_window(window)

    def go_to_checked(self) -> Self:
        """Return to the day that was checked, in the same segment."""
        return self._go_to_window(self.queries.start) if self.queries.start else self

    def narrow(self, segment: Mapping[str, Any] | None = None, /, **values: Any) -> Self:
        """Keep to one value of a column: `narrow(channel="online")`. None stands for empty."""
        steps = {self._dimension(name): value for name, value in {**(segment or {}), **values}.items()}
        self.queries.widest(self.state).within(steps)
        self._earlier_states[self.state.segment] = self.state
        self._splits_seen[self.state.segment] = self.queries.split_seen(self.state)
        narrowed = tuple((self.segment | steps).items())
        return self._move(segment=narrowed, split=None, across=None, side=None, **self._grid_of(ViewState()))

    def back(self, steps: int = 1) -> Self:
        """Undo the last narrowing, or the last few. That view is found as it was left.

        Example:
            explorer.narrow(channel="online").back()
        """
        kept = max(len(self.state.segment) - steps, 0)
        segment = self.state.segment[:kept]
        if segment == self.state.segment:
            return self
        left = self._earlier_states.get(segment, ViewState())
        split = left.split if left.window == self.state.window else self._splits_seen.get(segment)
        return self._move(
            segment=segment, split=split, across=left.across, side=left.side, **self._grid_of(left)
        )

    def split_by(self, dimension: str | Sequence[str]) -> Self:
        """Show a bar for each value of a column or, given two columns, a heat map.

        Example:
            explorer.split_by("payment").bars()
            explorer.split_by(["payment", "channel"]).heat_map()
        """
        names = [self._dimension(str(name)) for name in as_list(dimension)]
        if len(names) not in (1, 2) or len(set(names)) < len(names):
            raise DvkitError("Split by one column, or by two different ones. For more, use table.aggregate.")
        return self._move(split=names[0], across=names[1] if len(names) == 2 else None)

    def follow(self, measure: str) -> Self:
        """Show another of a reconciliation's measures.

        Example:
            explorer.follow("revenue")
        """
        known = self.measures
        if measure not in known:
            raise DvkitError(f"There is no measure {measure} to follow. {suggestion(measure, known)}")
        return self._move(measure=measure, page=1)

    def tune(self, setting: str | float | None) -> Self:
        """Try another tolerance, or for learned limits another sensitivity. None is the check's own.

        Example:
            explorer.tune("1%").failing_days()
        """
        if not (self.result.check and limits.limit_of(self.result.check)):
            raise DvkitError(f"{self.result.name} has no limit to tune.")
        if setting is not None:
            limits.tuned(self.result.check, setting)
        return self._move(setting=setting)

    def show(self, side: str) -> Self:
        """Put the `"offending"` rows in the grid, or all those of a table, by its name. Each keeps its order.

        Example:
            explorer.show("orders").selection
        """
        known = self.queries.sides()
        if side not in known:
            raise DvkitError(f"There are no rows called {side}. {suggestion(side, known)}")
        state = self.state
        self._earlier_grids[state.segment, self.queries.side(state)] = state
        left = self._earlier_grids.get((state.segment, side), ViewState())
        return self._move(side=side, **self._grid_of(left))

    def sort_by(self, column: str, descending: bool = False) -> Self:
        """Sort the grid.

        Example:
            explorer.sort_by("amount", descending=True)
        """
        found = self.queries.rows(self.state).column(column)
        if not sortable(found):
            raise DvkitError(f"{found.name} is sensitive or has no order, so it cannot be sorted by.")
        return self._move(sort=found.name, descending=descending, page=1)

    def turn_to(self, page: int) -> Self:
        """Show another page of the grid, counting from 1."""
        return self._move(page=max(page, 1))

    def bars(self) -> "pd.DataFrame":
        """The figures of the bars, those furthest off first."""
        import pandas as pd

        found = self.queries.segments(self.state)
        splits = self.queries.splits(self.state)
        values = [each.value for each in found]
        index = pd.Index(values, name=self.split, dtype=object, tupleize_cols=False)
        if len(splits) > 1:
            index = pd.MultiIndex.from_tuples(values, names=splits)
        return pd.DataFrame([each.figures for each in found], index=index)

    def heat_map(self) -> "Figure":
        """The split by two columns, as a plotly figure."""
        from dvkit.views.plots import as_chart

        found = self.queries.crosstab(self.state)
        if not found:
            raise DvkitError('A heat map needs two columns. First call split_by(["a", "b"]).')
        return as_chart(found.chart)

    def page(self) -> Page:
        """The rows that the grid shows now, and how many there are in all."""
        return self.queries.page(self.state)

    def failing_days(self) -> list[date]:
        """The chart's days on which this view would have failed, under the limit that is set."""
        window = self.state.window
        starts = [start for start, status in self.queries.verdicts(self.state).items() if status == "fail"]
        return [window.holding(start).last_day for start in starts] if window else []

    def export(self, path: str | Path) -> int:
        """Write all the rows behind the grid to a new .csv or .parquet file. Returns their number.

        Example:
            explorer.narrow(channel="online").export("lost.csv")
        """
        from dvkit.query.export import save_rows

        if lexists(Path(path).expanduser()):
            raise DvkitError(f"{path} exists already, and was left alone. Choose another name.")
        return save_rows(self.queries.rows(self.state), path, self.queries.added_columns(self.state))

    def keep(self) -> ExportedCheck:
        """This view as a check: `.check`, and its text as `.python` and `.yaml`.

        Its `.add_to_suite()` appends it to the suite file.

        Example:
            print(explorer.narrow(channel="online").keep().yaml)
        """
        return keep(self.queries, self.state)

    def __repr__(self) -> str:
        where = [self.title or self.result.name, self.state.window, formatting.segment(self.segment)]
        return f"Explorer({', '.join(map(str, filter(None, where)))})"

    def _static(self) -> dict[str, Any]:
        start = ViewState(self.queries.start, self.queries.start)
        if self.state == start and not self.title:
            return bundle(self.result)
        from dvkit.views.explorer.drawing import static_html

        return {"text/plain": repr(self), "text/html": static_html(self)}

    def _widget(self) -> Any:
        from dvkit.views.explorer.widget import ExplorerWidget

        return ExplorerWidget(self)

    def _move(self, **changes: Any) -> Self:
        self.state = replace(self.state, **changes)
        self._redraw()
        return self

    def _go_to_window(self, window: Window) -> Self:
        newest, reach = _chart_range(self.state, window, self.queries.start or window)
        # Days are compared by the same split, though each may suggest another.
        split = self.queries.split_seen(self.state)
        return self._move(window=window, newest=newest, reach=reach, split=split, page=1)

    def _grid_of(self, left: ViewState) -> dict[str, Any]:
        """The order and the page of a grid that was left. Another day starts on its first page."""
        page = left.page if left.window == self.state.window else 1
        return {"sort": left.sort, "descending": left.descending, "page": page}

    def _dimension(self, name: str) -> str:
        sides = self.queries.widest(self.state).sides
        for rows in sides:
            rows.source(rows.grouping(name).sql)
            if not usable(rows, name):
                raise DvkitError(f"{name} is sensitive, so its values cannot be shown or picked.")
        return name if name == HOUR or name in sides[0].relation.columns else sides[0].column(name).name


def _chart_range(state: ViewState, picked: Window, checked: Window) -> tuple[Window, int]:
    """The chart's `newest` and `reach` once a period is picked. If it can, it spans the checked one too."""
    newest = state.newest or checked
    spanned = max(state.reach, PERIODS_SHOWN)
    has_picked = _periods_spanned(picked, newest, spanned)
    if has_picked and _periods_spanned(checked, newest, spanned):
        return newest, state.reach

    earlier, later = sorted([picked, checked], key=lambda window: window.end)
    reach = _periods_spanned(earlier, later, MAX_PERIODS)
    if reach:
        return later, reach if reach > PERIODS_SHOWN else 0
    return (newest, state.reach) if has_picked else (picked, 0)


def _periods_spanned(first: Window, last: Window, most: int) -> int | None:
    """How many periods a chart from the first to the last has. None if that is more than `most`."""
    return next((back + 1 for back in range(most) if last.earlier(back) == first), None)
