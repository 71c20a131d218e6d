"""All the results of a run, filtered, with one of them open."""

from typing import TYPE_CHECKING, Any, Self

from dvkit.checks.base.finding import WORST_FIRST
from dvkit.errors import DvkitError, suggestion
from dvkit.runs.result import Result
from dvkit.runs.run import Run
from dvkit.views.display import bundle
from dvkit.views.explorer.live_view import LiveView

if TYPE_CHECKING:
    import pandas as pd

    from dvkit.views.explorer.result_explorer import Explorer

FILTERS = ("status", "table", "tag")


class RunExplorer(LiveView):
    """A run's results, worst first. `open` one, or click it, and it is the `current` explorer."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.filters: dict[str, str | None] = dict.fromkeys(FILTERS)
        self.current: Explorer | None = None
        self._opened: dict[Result, Explorer] = {}

    @property
    def results(self) -> list[Result]:
        """Those that pass the filters."""
        wanted = [(by, value) for by, value in self.filters.items() if value]
        return [r for r in self.run.worst_first() if all(value in _labels(r, by) for by, value in wanted)]

    @property
    def selection(self) -> "pd.DataFrame":
        """The rows in view of the open result or, while none is open, the listed results."""
        if self.current:
            return self.current.selection
        return Run(self.run.suite, self.run.date, self.results).to_frame()

    def choices(self, by: str) -> list[str]:
        """The statuses, tables or tags that occur."""
        found = dict.fromkeys(label for result in self.run.worst_first() for label in _labels(result, by))
        return list(found) if by == "status" else sorted(found)

    def filter(self, status: str | None = None, table: str | None = None, tag: str | None = None) -> Self:
        """List only these results. With no argument, all again.

        Example:
            run.explore().filter(status="fail", table="orders")
        """
        filters = dict(zip(FILTERS, (status, table, tag), strict=True))
        for by, value in filters.items():
            known = WORST_FIRST if by == "status" else self.choices(by)
            if value and value not in known:
                raise DvkitError(f"No result has the {by} {value}. {suggestion(value, known)}")
        self.filters = filters
        return self.close()

    def open(self, result: Result | str | int) -> "Explorer":
        """Drill into a result. It is found as it was left.

        Example:
            run.explore().open("Every order reaches the warehouse").selection
        """
        from dvkit.views.explorer.result_explorer import Explorer

        result = result if isinstance(result, Result) else self.run[result]
        self.current = explorer = self._opened.setdefault(result, Explorer(result))
        self._redraw()
        return explorer

    def close(self) -> Self:
        """Back to the list."""
        self.current = None
        self._redraw()
        return self

    def __repr__(self) -> str:
        return f"RunExplorer({self.run.verdict})"

    def _static(self) -> dict[str, Any]:
        return bundle(self.run)

    def _widget(self) -> Any:
        from dvkit.views.explorer.run_widget import RunWidget

        return RunWidget(self)


def _labels(result: Result, by: str) -> list[str]:
    if by != "table":
        return [result.status] if by == "status" else list(result.tags)
    tables = [table.name for table in result.check.tables] if result.check else [result.table]
    return list(filter(None, tables))
