"""Explores a change between two periods. Going to another period takes the earlier one along."""

from dataclasses import replace

from dvkit.checks.trend import Trend
from dvkit.errors import DvkitError
from dvkit.runs.change import Change
from dvkit.runs.result import Result
from dvkit.tables.period import period_text
from dvkit.tables.window import Window
from dvkit.views.explorer.result_explorer import Explorer
from dvkit.views.style import sentence


class ChangeExplorer(Explorer):
    """Its heading gives the figures of the period in view, and what is missing from them."""

    def __init__(self, change: Change) -> None:
        if change.coverage.empty:
            raise DvkitError(" ".join(["There is no change to explore.", *change.gaps]))
        super().__init__(_as_result(change))
        self._first = change
        self._changes = {change.period: change}
        # It opens on the column that the change's own waterfall shows.
        self.state = replace(self.state, split=next(iter(change.drivers.by), None))

    @property
    def title(self) -> str:
        assert self.state.window
        change = self._change_in(self.state.window)
        return " ".join([f"{sentence(change.message)}.", *change.gaps])

    def _change_in(self, window: Window) -> Change:
        if window not in self._changes:
            first = self._first
            against = first.evidence.during(window).previous_rows.window
            assert against
            periods = map(period_text, (window, against))
            self._changes[window] = first.table.compare(first.measure, *periods)
        return self._changes[window]


def _as_result(change: Change) -> Result:
    """The explorer needs a result. Nothing was judged, and its check is the trend that "Keep this" offers."""
    period = change.period
    span = period.unit if period.calendar and period.unit != "period" else f"{period.length.days}d"
    return Result(
        "skip",
        change.message,
        evidence=change.evidence,
        name=change.evidence.title,
        kind="compare",
        table=change.table.name,
        check=Trend(table=(change.table,), measure=change.measure, window=span),
        window=period,
        date=period.last_day,
        causes=change.causes,
        scanner=change.scanner,
    )
