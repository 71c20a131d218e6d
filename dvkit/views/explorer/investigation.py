"""Where an investigation stands, and the moves from there. It knows nothing of widgets."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dvkit import formatting
from dvkit.analysis.diagnosis.dimensions import usable
from dvkit.analysis.evidence.base import PERIODS_SHOWN
from dvkit.errors import DvkitError, suggestion
from dvkit.runs.moment import date_and_until
from dvkit.runs.result import Result, Statements
from dvkit.tables.rows import HOUR
from dvkit.tables.window import Window
from dvkit.views.display import bundle
from dvkit.views.explorer import limits
from dvkit.views.explorer.export_check import Kept, keep
from dvkit.views.explorer.paging import Page, sortable
from dvkit.views.explorer.queries import Place, Sights
from dvkit.views.explorer.showing import Live

if TYPE_CHECKING:
    import pandas as pd


class Explorer(Live):
    """A result, narrowed to a day and a segment. It shows as a widget, and follows clicks and code alike.

    `selection` is the rows in view as a DataFrame, and `keep()` the view as a check. The moves are `go_to`,
    `narrow`, `back`, `split_by`, `follow`, `tune`, `show`, `sort_by` and `turn_to`, and can be chained.
    """

    def __init__(self, result: Result, title: str | None = None) -> None:
        """With a title, that stands in place of the result's verdict."""
        self.result, self.title = result, title
        self.sights = Sights(result)
        self._left: dict[object, Place] = {}
        self.place = Place(self.sights.start, self.sights.start)

    @property
    def day(self) -> date | None:
        """The day in view, or the last of several; None where the rows are not read by time."""
        return self.place.window.last_day if self.place.window else None

    @property
    def segment(self) -> dict[str, Any]:
        """What the view has been narrowed to, such as `{"channel": "online"}`."""
        return dict(self.place.segment)

    @property
    def split(self) -> str | None:
        """The dimension of the bars: the one chosen, or else the most telling."""
        return self.sights.split(self.place)

    @property
    def measures(self) -> list[str]:
        """The names of a reconciliation's measures."""
        evidence = self.result.evidence
        return evidence.measure_names if evidence else []

    @property
    def selection(self) -> "pd.DataFrame":
        """All the rows behind the grid, with sensitive columns masked."""
        from dvkit.query.frames import frame

        return frame(self.sights.rows(self.place))

    @property
    def sql(self) -> Statements:
        """The statements behind what has been looked at in this view."""
        return self.sights.sql(self.place)

    def go_to(self, day: date | str) -> Self:
        """Look at another day. A datetime picks the period that starts then."""
        window, newest = self.place.window, self.place.newest
        if not (window and newest):
            raise DvkitError(f"{self.result.name} is not read by day, so there is no other day to go to.")
        if isinstance(day, datetime):
            window = window.shifted(day.replace(tzinfo=None) - window.start.replace(tzinfo=None))
        else:
            wanted, _ = date_and_until(day, None, datetime.now(window.start.tzinfo))
            window = window.shifted(wanted - window.last_day)
        charted = any(window == newest.earlier(back) for back in range(PERIODS_SHOWN))
        return self._moved(window=window, newest=newest if charted else window, page=1)

    def narrow(self, segment: Mapping[str, Any] | None = None, /, **values: Any) -> Self:
        """Keep to one value of a column: `narrow(channel="online")`. None stands for empty."""
        steps = {self._dimension(name): value for name, value in {**(segment or {}), **values}.items()}
        self.sights.widest(self.place).within(steps)
        self._left[self.place.segment] = self.place
        return self._afresh(segment=tuple((self.segment | steps).items()), split=None)

    def back(self, steps: int = 1) -> Self:
        """Undo the last narrowing, or the last few. That view is found as it was left."""
        kept = max(len(self.place.segment) - steps, 0)
        segment = self.place.segment[:kept]
        if segment == self.place.segment:
            return self
        left = self._left.get(segment, Place())
        page = left.page if left.window == self.place.window else 1
        grid = {"side": left.side, "sort": left.sort, "descending": left.descending, "page": page}
        return self._moved(segment=segment, split=left.split, **grid)

    def split_by(self, dimension: str) -> Self:
        """Show a bar for each value of this column."""
        return self._moved(split=self._dimension(dimension))

    def follow(self, measure: str) -> Self:
        """Show another of a reconciliation's measures."""
        if measure not in (known := self.measures):
            raise DvkitError(f"There is no measure {measure} to follow. {suggestion(measure, known)}")
        return self._moved(measure=measure, page=1)

    def tune(self, setting: Any) -> Self:
        """Try another tolerance, or for learned limits another sensitivity. None is the check's own."""
        if not (self.result.check and limits.limit_of(self.result.check)):
            raise DvkitError(f"{self.result.name} has no limit to tune.")
        if setting is not None:
            limits.tuned(self.result.check, setting)
        return self._moved(setting=setting)

    def show(self, side: str) -> Self:
        """Put the `"offending"` rows in the grid, or all those of a table, by its name."""
        if side not in (known := self.sights.sides()):
            raise DvkitError(f"There are no rows called {side}. {suggestion(side, known)}")
        return self._afresh(side=side)

    def sort_by(self, column: str, descending: bool = False) -> Self:
        """Sort the grid."""
        if not sortable(found := self.sights.rows(self.place).column(column)):
            raise DvkitError(f"{found.name} is sensitive or has no order, so it cannot be sorted by.")
        return self._moved(sort=found.name, descending=descending, page=1)

    def turn_to(self, page: int) -> Self:
        """Show another page of the grid, counting from 1."""
        return self._moved(page=max(page, 1))

    def bars(self) -> "pd.DataFrame":
        """The figures of the bars, those furthest off first."""
        import pandas as pd

        found = self.sights.segments(self.place)
        values = pd.Index([each.value for each in found], name=self.split, dtype=object)
        return pd.DataFrame([each.figures for each in found], index=values)

    def page(self) -> Page:
        """The rows that the grid shows now, and how many there are in all."""
        return self.sights.page(self.place)

    def failing_days(self) -> list[date]:
        """The chart's days on which this view would have failed, under the limit that is set."""
        window = self.place.window
        starts = [start for start, status in self.sights.verdicts(self.place).items() if status == "fail"]
        return [Window(start, start + window.length).last_day for start in starts] if window else []

    def export(self, path: str | Path) -> int:
        """Write all the rows behind the grid to a new .csv or .parquet file. Returns their number."""
        from dvkit.query.export import save_rows

        if lexists(Path(path).expanduser()):
            raise DvkitError(f"{path} exists already, and was left alone. Choose another name.")
        return save_rows(self.sights.rows(self.place), path)

    def keep(self) -> Kept:
        """This view as a check: `.check`, and its text as `.python` and `.yaml`."""
        return keep(self.sights, self.place)

    def __repr__(self) -> str:
        where = [self.title or self.result.name, self.place.window, formatting.segment(self.segment)]
        return f"Explorer({', '.join(map(str, filter(None, where)))})"

    def _static(self) -> dict[str, Any]:
        start = Place(self.sights.start, self.sights.start)
        if self.place == start and not self.title:
            return bundle(self.result)
        from dvkit.views.explorer.drawing import still

        return {"text/plain": repr(self), "text/html": still(self)}

    def _widget(self) -> Any:
        from dvkit.views.explorer.widget import ExplorerWidget

        return ExplorerWidget(self)

    def _moved(self, **changes: Any) -> Self:
        self.place = replace(self.place, **changes)
        self._redraw()
        return self

    def _afresh(self, **changes: Any) -> Self:
        """A move to other rows, whose grid starts over."""
        return self._moved(**{"side": None, "sort": None, "descending": False, "page": 1, **changes})

    def _dimension(self, name: str) -> str:
        sides = self.sights.widest(self.place).sides
        for rows in sides:
            rows.source(rows.grouping(name).sql)
            if not usable(rows, name):
                raise DvkitError(f"{name} is sensitive, so its values cannot be shown or picked.")
        return name if name == HOUR or name in sides[0].relation.columns else sides[0].column(name).name
