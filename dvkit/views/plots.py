"""Charts as plotly figures, for results and for plain DataFrames, Series and dicts. Public as `dv.plots`."""

import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import plotly.graph_objects as go

from dvkit import formatting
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

    from dvkit.analysis.causes.deviations import Cause

Labelled: TypeAlias = "pd.Series[Any] | Mapping[Any, Any]"
"""Numbers by date or by category."""
Total: TypeAlias = "float | Decimal | Labelled"
"""A number, or the named parts that add up to it."""

MAX_HEAT_MAP_CELLS = 5000

__all__ = [
    "backtest",
    "causes",
    "differences",
    "gap_by_day",
    "heat_map",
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
    """The chart that tells most about a result.

    Example:
        dv.plots.plot(result).write_html("chart.html")
    """
    (found,) = charts_of([result])
    if not found and result.lacks_evidence:
        result.require_evidence()
    if not found:
        raise DvkitError(f"{result.name} has no chart, since it has no figures by time or by group to show.")
    if isinstance(found[0], Exception):
        raise found[0]
    return as_chart(found[0])


def waterfall(
    source: Total, target: Total, rejects: "Total | None" = None, title: str = "From source to target"
) -> Chart:
    """Where a total went. Each side is a number, or a dict or Series of named parts that add up.

    Example:
        dv.plots.waterfall(source=1330, target={"web": 500, "store": 411}, rejects=7)
    """
    return as_chart(figures.waterfall(_parts(source), _parts(target), _parts(rejects), title))


def gap_by_day(source: Labelled, target: Labelled, title: str = "Target less source, by day") -> Chart:
    """Two Series or dicts by date. A day that one side lacks counts as 0 there.

    Example:
        dv.plots.gap_by_day({"2026-03-10": 50, "2026-03-11": 70}, {"2026-03-10": 50})
    """
    gap = _by_time(target).sub(_by_time(source), fill_value=0)
    return as_chart(figures.gaps(list(gap.index), list(gap), title))


def shares(actual: Labelled, usual: Labelled, title: str = "Shares against the usual") -> Chart:
    """Two Series or dicts by category, of amounts or of shares. Those that moved most come first.

    Example:
        dv.plots.shares({"Kitchen": 48, "Garden": 2}, usual={"Kitchen": 25, "Garden": 23})
    """
    return as_chart(figures.shares(_amounts(actual), _amounts(usual), title))


def unknown_share(
    share: Labelled, tolerance: float | str | None = None, title: str = "Unknown share"
) -> Chart:
    """A Series or dict of shares from 0 to 1 by date, against a tolerance such as `"5%"` or 0.05.

    Example:
        dv.plots.unknown_share({"2026-03-10": 0.01, "2026-03-11": 0.09}, tolerance="5%")
    """
    try:
        limit = None if tolerance is None else float(Tolerance.parse(tolerance).of(1))
    except ValueError as error:
        raise DvkitError(f"tolerance: {error}.") from None
    series = _by_time(share)
    return as_chart(figures.share_over_time(list(series.index), list(series), limit, title))


def trend(judged: "pd.DataFrame | Labelled", title: str = "Against the expected range") -> Chart:
    """A DataFrame with `value, expected, low, high`, as from `dv.backtest`, or a Series to judge so.

    Example:
        dv.plots.trend(frame.set_index("day")["amount"])
    """
    import pandas as pd

    from dvkit.analysis.backtest import backtest as judge

    frame = judged if isinstance(judged, pd.DataFrame) else judge(_by_time(judged))
    if "value" not in frame:
        raise DvkitError(f"The frame needs a column named value. {suggestion('value', frame.columns)}")
    band = {name: list(_by_time(frame[name])) for name in ("expected", "low", "high") if name in frame}
    values = _by_time(frame["value"])
    return as_chart(figures.trend(list(values.index), list(values), title, **band))


def backtest(
    series: "Labelled | Result",
    sensitivities: Sequence[float] = (0.5, 0.75, 1, 1.5, 2),
    holidays: str | None = None,
    title: str = "Periods that would have raised an alarm",
) -> Chart:
    """How often each sensitivity would have alarmed, on a Series or dict by date or on a trend's result.

    Example:
        dv.plots.backtest(result, sensitivities=[0.5, 1, 2])
    """
    statuses = {each: _statuses(series, each, holidays) for each in sensitivities}
    judged = max((len(found) - found.count("skip") for found in statuses.values()), default=0)
    if not judged:
        raise DvkitError("No period has enough past to be judged.")
    return as_chart(
        figures.alarms({each: found.count("fail") for each, found in statuses.items()}, judged, title)
    )


def _statuses(series: "Labelled | Result", sensitivity: float, holidays: str | None) -> list[str]:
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


def causes(found: Sequence["Cause"], title: str = "Where the deviation lies") -> Chart:
    """The causes from `dv.explain` or `result.explain()`, each with its share of the deviation.

    Example:
        dv.plots.causes(result.explain())
    """
    return as_chart(figures.causes(found, title))


def differences(missing: int = 0, changed: int = 0, extra: int = 0, title: str = "Rows that differ") -> Chart:
    """The three counts of a diff.

    Example:
        dv.plots.differences(missing=240, changed=13)
    """
    return as_chart(figures.differences(missing, changed, extra, title))


def heat_map(pivot: "pd.DataFrame", title: str = "") -> Chart:
    """A pivot table with its figures shaded. The first column holds the labels of the rows.

    Example:
        dv.plots.heat_map(orders.aggregate("sum(amount)", by="month", across="channel"))
    """
    import pandas as pd

    if not isinstance(pivot, pd.DataFrame) or pivot.shape[1] < 2 or not 0 < pivot.size <= MAX_HEAT_MAP_CELLS:
        raise DvkitError(
            f"A heat map needs labels and figures, in 1 to {MAX_HEAT_MAP_CELLS:,} cells. "
            "Make them with table.aggregate(measure, by=..., across=...)."
        )
    lines = pivot.astype(object).where(pivot.notna(), None).to_numpy().tolist()
    amounts = [line[1:] for line in lines]
    if not all(isinstance(amount, Real | Decimal | None) for line in amounts for amount in line):
        raise DvkitError("Only the first column may hold labels. Give aggregate one by, and one across.")
    labels = [line[0] for line in lines]
    title = title or f"By {pivot.columns[0]}"
    return as_chart(figures.heat_map(labels, list(pivot.columns[1:]), amounts, formatting.number, title))


def as_chart(spec: ChartSpec) -> Chart:
    chart = Chart(to_plotly(spec))
    chart._drawn_from = spec
    return chart


def _parts(total: "Total | None") -> dict[Any, float]:
    if total is None:
        return {}
    return _amounts(total if hasattr(total, "items") else {"": total})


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
