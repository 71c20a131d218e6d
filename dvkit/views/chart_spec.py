"""What a chart shows, as plain data that says nothing of how it is drawn.

A `ChartSpec` is a `BarChart`, `TimeChart` or `HeatMap`. Each is rendered to plotly for notebooks and to SVG
for pages, and the mail's PNG is made from that SVG. A new shape needs a class here, a case in `from_dict`,
and a function in each of the two renderers.

All text is plain: a renderer escapes it. A missing value is None, never NaN, so a spec is strict JSON.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal

Values = list[float | None]
SeriesStyle = Literal["bars", "line", "dashed", "dots"]
BAND_NAME = "Expected range"


@dataclass(frozen=True)
class BarSeries:
    """One bar in each row of a `BarChart`. Every list has an item for each row."""

    values: Values
    colours: list[str]
    texts: list[str]
    """The values as they are printed."""
    name: str = ""
    """A series with a name is listed in the legend."""
    starts: Values | None = None
    """Where each bar starts, if not at zero. This makes a waterfall."""


@dataclass(frozen=True)
class BarChart:
    """Horizontal bars in labelled rows."""

    title: str
    labels: list[str]
    series: list[BarSeries]
    whole: float | None = None
    """If the bars are parts of a whole, its size. It takes the full width."""
    kind: Literal["bars"] = "bars"


@dataclass(frozen=True)
class TimeSeries:
    """Values over time in a `TimeChart`."""

    style: SeriesStyle
    times: list[datetime]
    values: Values
    colours: list[str]
    """One for each bar, or a single one for a line or dots."""
    tooltips: list[str]
    """One for each time, or none at all."""
    name: str = ""
    in_legend: bool = False
    size: float = 0
    """The width of a line or the diameter of a dot, in pixels."""


@dataclass(frozen=True)
class ChartBand:
    """The expected range over consecutive periods."""

    times: list[datetime]
    lows: Values
    highs: Values

    def outline(self) -> tuple[list[datetime], Values]:
        """The times and values of its corners: forward along the top, and back along the bottom."""
        return [*self.times, *reversed(self.times)], [*self.highs, *reversed(self.lows)]


@dataclass(frozen=True)
class TimeChart:
    """Series over local time, drawn in order and on top of the bands."""

    title: str
    series: list[TimeSeries]
    bands: list[ChartBand] = field(default_factory=list)
    from_zero: bool = False
    """Whether the value axis must include zero."""
    as_percent: bool = False
    kind: Literal["time"] = "time"

    @property
    def times(self) -> list[datetime]:
        """Every time in the chart, in order."""
        return sorted({time for series in self.series for time in series.times})


@dataclass(frozen=True)
class HeatMap:
    """A grid of shaded figures. `shades` and `texts` hold a list for each row."""

    title: str
    rows: list[str]
    columns: list[str]
    shades: list[Values]
    """From -1 to 1: each figure as a part of the largest."""
    texts: list[list[str]]
    kind: Literal["heat"] = "heat"


ChartSpec = BarChart | TimeChart | HeatMap


def to_dict(spec: ChartSpec) -> dict[str, Any]:
    """The spec as nested dicts and lists, with times in ISO format, ready for JSON."""
    data = asdict(spec)
    if isinstance(spec, TimeChart):
        for part in [*data["series"], *data["bands"]]:
            part["times"] = [time.isoformat() for time in part["times"]]
    return data


def from_dict(data: Mapping[str, Any]) -> ChartSpec:
    """The reverse of `to_dict`."""
    match data.get("kind"):
        case "bars":
            bars = [BarSeries(**each) for each in data["series"]]
            return BarChart(data["title"], data["labels"], bars, data["whole"])
        case "time":
            series = [TimeSeries(**_with_parsed_times(each)) for each in data["series"]]
            bands = [ChartBand(**_with_parsed_times(each)) for each in data["bands"]]
            return TimeChart(data["title"], series, bands, data["from_zero"], data["as_percent"])
        case "heat":
            return HeatMap(**data)
        case unknown:
            raise ValueError(f"There is no kind of chart called {unknown}.")


def _with_parsed_times(part: Mapping[str, Any]) -> dict[str, Any]:
    return dict(part, times=[datetime.fromisoformat(time) for time in part["times"]])
