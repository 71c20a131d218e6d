"""Charts as plotly figures, for results and for plain DataFrames, Series and dicts. Public as `dv.plots`."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

from dvkit.analysis.evidence.base import Cell
from dvkit.checks.base.tolerance import Tolerance
from dvkit.errors import DvkitError, suggestion
from dvkit.runs.result import Result
from dvkit.views import figures, svg
from dvkit.views.chart_spec import ChartSpec
from dvkit.views.charts import charts_of
from dvkit.views.plotly_figure import PLOTLY_CONFIG, PLOTLY_MIME, to_plotly

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "backtest",
    "causes",
    "differences",
    "gap_by_day",
    "plot",
    "shares",
    "trend",
    "unknown_share",
    "waterfall",
]


class Chart(go.Figure):
    """A plotly figure that also survives papermill and nbconvert, as a static picture."""

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self._repr_mimebundle_(), raw=True)

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> dict[str, Any]:
        bundle = {PLOTLY_MIME: json.loads(self.to_json()) | {"config": PLOTLY_CONFIG}}
        drawn = getattr(self, "_drawn_from", None)
        if drawn and self.to_dict() == go.Figure(to_plotly(drawn)).to_dict():
            return bundle | {"text/html": svg.as_images(svg.chart(drawn))}
        return bundle

    def to_html(self, *args: Any, **options: Any) -> Any:
        return super().to_html(*args, **{"config": PLOTLY_CONFIG} | options)

    def write_html(self, *args: Any, **options: Any) -> Any:
        return super().write_html(*args, **{"config": PLOTLY_CONFIG} | options)

    def show(self, *args: Any, **options: Any) -> Any:
        return super().show(*args, **{"config": PLOTLY_CONFIG} | options)


def plot(result: Result) -> Chart:
    """The chart that tells most about a result."""
    (found,) = charts_of([result])
    if not found and result.lacks_evidence:
        result.require_evidence()
    if not found:
        raise DvkitError(f"{result.name} has no chart, since it has no figures by time or by group to show.")
    if isinstance(found[0], Exception):
        raise found[0]
    return _chart(found[0])


def waterfall(source: Any, target: Any, rejects: Any = None, title: str = "From source to target") -> Chart:
    """Where a total went. Each side is a number, or a dict or Series of named parts that add up."""
    sides = [
        {} if side is None else _amounts(side if hasattr(side, "items") else {"": side})
        for side in (source, target, rejects)
    ]
    return _chart(figures.waterfall(sides[0], sides[1], sides[2], title))


def gap_by_day(source: Any, target: Any, title: str = "Target less source, by day") -> Chart:
    """Two Series or dicts by date. A day that one side lacks counts as 0 there."""
    gap = _by_time(target).sub(_by_time(source), fill_value=0)
    return _chart(figures.gaps(list(gap.index), list(gap), title))


def shares(actual: Any, usual: Any, title: str = "Shares against the usual") -> Chart:
    """Two Series or dicts by category, of amounts or of shares. Those that moved most come first."""
    return _chart(figures.shares(_amounts(actual), _amounts(usual), title))


def unknown_share(share: Any, tolerance: float | str | None = None, title: str = "Unknown share") -> Chart:
    """A Series or dict of shares from 0 to 1 by date, against a tolerance such as `"5%"` or 0.05."""
    try:
        limit = None if tolerance is None else float(Tolerance.parse(tolerance).of(1))
    except ValueError as error:
        raise DvkitError(f"tolerance: {error}.") from None
    series = _by_time(share)
    return _chart(figures.share_over_time(list(series.index), list(series), limit, title))


def trend(judged: Any, title: str = "Against the expected range") -> Chart:
    """A DataFrame with `value, expected, low, high`, as from `dv.backtest`, or a Series to judge so."""
    from dvkit.analysis.backtest import backtest as judge

    frame = judged if hasattr(judged, "columns") else judge(_by_time(judged))
    if "value" not in frame:
        raise DvkitError(f"The frame needs a column named value. {suggestion('value', frame.columns)}")
    band = {name: list(_by_time(frame[name])) for name in ("expected", "low", "high") if name in frame}
    values = _by_time(frame["value"])
    return _chart(figures.trend(list(values.index), list(values), title, **band))


def backtest(
    series: Any,
    sensitivities: Sequence[float] = (0.5, 0.75, 1, 1.5, 2),
    holidays: str | None = None,
    title: str = "Periods that would have raised an alarm",
) -> Chart:
    """How often each sensitivity would have alarmed, on a Series or dict by date or on a trend's result."""
    statuses = {each: _statuses(series, each, holidays) for each in sensitivities}
    if not (judged := max((len(found) - found.count("skip") for found in statuses.values()), default=0)):
        raise DvkitError("No period has enough past to be judged.")
    return _chart(
        figures.alarms({each: found.count("fail") for each, found in statuses.items()}, judged, title)
    )


def _statuses(series: Any, sensitivity: float, holidays: str | None) -> list[str]:
    from dvkit.analysis.backtest import backtest as judge

    if not isinstance(series, Result):
        return list(judge(_by_time(series), holidays, sensitivity)["status"])
    if not (series.evidence and series.evidence.learns_limits):
        raise DvkitError(f"{series.name} learns no limits, so it has no sensitivity to try.")
    return [_status(cell) for cell in series.evidence.backtest(sensitivity).values()]


def _status(cell: Cell) -> str:
    """A period's status, in the words of `dv.backtest`."""
    if math.isnan(cell.high):
        return "skip"
    if cell.ongoing:
        return "ongoing"
    return "fail" if cell.outside else "pass"


def causes(found: Sequence[Any], title: str = "Where the deviation lies") -> Chart:
    """The causes from `dv.explain` or `result.explain()`, each with its share of the deviation."""
    return _chart(figures.causes(found, title))


def differences(missing: int = 0, changed: int = 0, extra: int = 0, title: str = "Rows that differ") -> Chart:
    """The three counts of a diff."""
    return _chart(figures.differences(missing, changed, extra, title))


def _chart(spec: ChartSpec) -> Chart:
    chart = Chart(to_plotly(spec))
    chart._drawn_from = spec
    return chart


def _numbers(given: Any) -> "pd.Series[float]":
    import pandas as pd

    if not isinstance(given, pd.Series | Mapping) or not len(given):
        raise DvkitError(
            "Give a Series or a dict with some figures, such as frame.set_index('day')['amount']."
        )
    try:
        series = pd.Series(given).astype("Float64").astype(float)
    except (TypeError, ValueError) as error:
        raise DvkitError(f"Only numbers can be charted: {error}.") from None
    if series.index.has_duplicates:
        repeated = series.index[series.index.duplicated()][0]
        raise DvkitError(f"{repeated} comes twice. Add up its rows with series.groupby(level=0).sum().")
    return series


def _amounts(given: Any) -> dict[Any, float]:
    return {None if name != name else name: amount for name, amount in _numbers(given).fillna(0).items()}


def _by_time(given: Any) -> "pd.Series[float]":
    import pandas as pd

    series = _numbers(given)
    labels = series.index
    if not isinstance(labels, pd.DatetimeIndex):
        labels = pd.to_datetime(labels.astype(str), format="ISO8601", errors="coerce")
    if labels.hasnans:
        wrong = series.index[labels.isna()][0]
        raise DvkitError(f"{wrong} is not a date. Index the figures by date, such as 2026-03-11.")
    return series.set_axis(labels.tz_localize(None)).sort_index()
