"""Builds the spec of each chart that dvkit offers, from plain lists and dicts.

Nothing here queries a database or needs plotly or pandas.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple

from dvkit import formatting
from dvkit.views.chart_spec import BarChart, BarSeries, ChartBand, HeatMap, TimeChart, TimeSeries, Values
from dvkit.views.style import BLUE, GREY, MUTED, ORANGE, SKY, VERMILION

Numbers = Sequence[Any]
Times = Sequence[datetime]
Formatter = Callable[[Any], str]

# Larger and smaller powers of ten would overflow an axis.
MAX_EXPONENT = 100
# Totals that differ by less than this share differ only by the rounding of floats.
FLOAT_NOISE = 1e-13
MAX_CATEGORIES = 8
# Leaves room in a row's label for the cause's share.
MAX_CAUSE_LABEL_LENGTH = 40


class _Step(NamedTuple):
    """One bar of a waterfall."""

    label: str
    start: Decimal
    amount: Decimal
    colour: str
    text: str


def waterfall(
    sources: Mapping[str, Any], targets: Mapping[str, Any], rejects: Mapping[str, Any], title: str
) -> BarChart:
    """The sources add up, the rejects and the gap are taken off, and the targets add up again from zero."""
    steps: list[_Step] = []

    def add(label: str, start: Decimal, amount: Any, colour: str, formatter: Formatter) -> Decimal:
        exact = Decimal(str(amount))
        steps.append(_Step(label.removesuffix(": "), start, exact, colour, formatter(exact)))
        return start + exact

    level = Decimal(0)
    for name, amount in sources.items():
        level = add(f"Source: {name}", level, amount, GREY, formatting.number)
    source_total = level
    for name, amount in rejects.items():
        level = add(f"Set aside: {name}", level, 0 - amount, ORANGE, formatting.signed)

    gap = level - sum(Decimal(str(amount)) for amount in targets.values())
    if not math.isclose(source_total, source_total - gap, rel_tol=FLOAT_NOISE):
        add("Missing" if gap > 0 else "Surplus", level, -gap, VERMILION, formatting.signed)

    level = Decimal(0)
    for name, amount in targets.items():
        level = add(f"Target: {name}", level, amount, BLUE, formatting.number)

    bars = BarSeries(
        values=_finite([step.amount for step in steps]),
        colours=[step.colour for step in steps],
        texts=[step.text for step in steps],
        starts=_finite([step.start for step in steps]),
    )
    return BarChart(title, [step.label for step in steps], [bars])


def shares(
    actual: Mapping[Any, Any], usual: Mapping[Any, Any], title: str, against: str = "Usual"
) -> BarChart:
    """Each category's share beside its usual one, given amounts or shares. The largest moves come first."""
    now = _as_shares(actual)
    before = _as_shares(usual)
    names = sorted(now | before, key=lambda name: -abs(now.get(name, 0) - before.get(name, 0)))
    groups = [[name] for name in names]
    labels = [formatting.text(name) for name in names]
    if len(names) > MAX_CATEGORIES + 1:
        others = names[MAX_CATEGORIES:]
        groups[MAX_CATEGORIES:] = [others]
        labels[MAX_CATEGORIES:] = [f"{len(others):,} others"]

    series = []
    for name, side, colour in (("Found", now, BLUE), (against, before, GREY)):
        parts = [sum(side.get(each, 0) for each in group) for group in groups]
        series.append(_bars(parts, [colour] * len(parts), formatting.percent, name))
    return BarChart(title, labels, series, whole=1)


def causes(found: Sequence[Any], title: str) -> BarChart:
    """Each cause's share of the deviation, and the share that none explains."""
    labels = [formatting.segment(cause.segment) for cause in found]
    parts = [cause.share for cause in found]
    unexplained = round(max(0, 1 - sum(parts)), 4)
    bars = _bars([*parts, unexplained], [VERMILION] * len(parts) + [GREY], formatting.percent)
    return BarChart(title, [*labels, "Everything else"], [bars], whole=1)


def segments(
    labels: Sequence[str],
    blame: Sequence[float],
    actual: Numbers,
    expected: Numbers,
    formatter: Formatter,
    title: str,
) -> BarChart:
    """Segments side by side. The first are the causes, and `blame` holds their shares of the deviation."""
    labels = list(labels)
    for index, share in enumerate(blame):
        name = labels[index][:MAX_CAUSE_LABEL_LENGTH]
        labels[index] = f"{name} \N{EM DASH} {formatting.percent(share)} of the problem"

    if expected:
        series = [
            _bars(actual, [BLUE] * len(labels), formatter, "Found"),
            _bars(expected, [GREY] * len(labels), formatter, "Expected"),
        ]
    else:
        colours = [VERMILION if index < len(blame) else BLUE for index in range(len(labels))]
        series = [_bars(actual, colours, formatter)]

    values = [value or 0 for bars in series for value in bars.values]
    are_shares = formatter is formatting.percent and all(0 <= value <= 1 for value in values)
    return BarChart(title, labels, series, whole=1 if are_shares else None)


def differences(missing: int, changed: int, extra: int, title: str) -> BarChart:
    """The three counts of a row comparison."""
    bars = _bars([missing, changed, extra], [VERMILION, ORANGE, SKY], formatting.number)
    return BarChart(title, ["Missing from the target", "Changed", "Extra in the target"], [bars])


def strays(counts: Mapping[str, int], title: str) -> BarChart:
    """How many rows of a reconciliation are out of place, by what is wrong with them."""
    colours = [VERMILION if kind == "lost" else ORANGE for kind in counts]
    bars = _bars(list(counts.values()), colours, formatting.number)
    return BarChart(title, [kind.capitalize() for kind in counts], [bars])


def offending(part: float, whole: float, title: str) -> BarChart:
    """The affected part of a table, and the rest."""

    def with_share(amount: float) -> str:
        return f"{formatting.number(amount)} ({formatting.percent(amount / whole)})"

    amounts = [part, whole - part]
    bars = _bars(amounts, [VERMILION, BLUE], with_share)
    return BarChart(title, ["Affected", "Fine"], [bars], whole if min(amounts) >= 0 else None)


def alarms(counts: Mapping[float, int], judged: int, title: str) -> BarChart:
    """How many of the judged periods raised an alarm, for each sensitivity."""
    bars = _bars(list(counts.values()), [BLUE] * len(counts), lambda count: f"{count:,} of {judged:,}")
    return BarChart(title, [f"Sensitivity {sensitivity:g}" for sensitivity in counts], [bars])


def group_gaps(amounts: Mapping[str, Any], title: str) -> BarChart:
    """Target less source, in the first few groups."""
    labels = list(amounts)[:MAX_CATEGORIES]
    sizes = [amounts[label] for label in labels]
    return BarChart(title, labels, [_bars(sizes, _colours_by_sign(sizes), formatting.signed)])


def heat_map(
    rows: Sequence[Any], columns: Sequence[Any], amounts: Sequence[Numbers], formatter: Formatter, title: str
) -> HeatMap:
    """A figure for each pair of values, with a list of `amounts` for each row."""
    values = [_finite(row) for row in amounts]
    largest = max((abs(value) for row in values for value in row if value), default=1)
    shades = [[value and value / largest for value in row] for row in values]
    texts = [_texts(row, formatter) for row in values]
    return HeatMap(
        title, list(map(formatting.text, rows)), list(map(formatting.text, columns)), shades, texts
    )


def gaps(times: Times, amounts: Numbers, title: str) -> TimeChart:
    """Target less source in each period, so that a loss points down."""
    bars = _time_bars(times, amounts, _colours_by_sign(amounts), formatting.signed)
    return TimeChart(title, [bars], from_zero=True)


def clean_rows(times: Times, rows: Numbers, title: str) -> TimeChart:
    """The rows that were examined, for when a chart of the faults would be blank."""
    bars = _time_bars(times, rows, [BLUE] * len(times), formatting.number)
    return TimeChart(title, [bars], from_zero=True)


def share_over_time(times: Times, parts: Numbers, limit: float | Numbers | None, title: str) -> TimeChart:
    """A share in each period, against one tolerance or against each period's own limit."""
    if isinstance(limit, Sequence):
        limits = _finite(limit)
        limit_name = "Limit"
    else:
        limits = _finite([limit] * len(times))
        limit_name = f"Tolerance, {formatting.percent(limit or 0)}"

    colours = []
    for part, most in zip(_finite(parts), limits, strict=True):
        is_over = most is not None and (part or 0) > most
        colours.append(VERMILION if is_over else BLUE)

    series = [_time_bars(times, parts, colours, formatting.percent)]
    if any(limits):
        series.append(replace(_dashed_line(limit_name, times, limits, MUTED), tooltips=[]))
    return TimeChart(title, series, from_zero=True, as_percent=True)


def trend(
    times: Times, values: Numbers, title: str, expected: Numbers = (), low: Numbers = (), high: Numbers = ()
) -> TimeChart:
    """Values against their expected range. Without a period that has both limits, each limit is a line."""
    missing: Values = [None] * len(times)
    found = _finite(values)
    lows = _finite(low) or missing
    highs = _finite(high) or missing

    bands = _bands(times, lows, highs)
    guides = []
    if not bands:
        guides.append(_dashed_line("Least accepted", times, lows, MUTED))
        guides.append(_dashed_line("Most accepted", times, highs, MUTED))
    guides.append(_dashed_line("Expected", times, expected, GREY))
    series = [guide for guide in guides if any(value is not None for value in guide.values)]

    line = replace(_line("Found", times, found, BLUE), in_legend=bool(bands or series))
    series.append(line)
    isolated = _isolated(found)
    if any(value is not None for value in isolated):
        series.append(replace(line, values=isolated, style="dots", size=8, in_legend=False, tooltips=[]))

    outside = {}
    for time, value, least, most in zip(times, found, lows, highs, strict=True):
        if _is_outside(value, least, most):
            outside[time] = value
    if outside:
        points = _line("Outside the range", list(outside), list(outside.values()), VERMILION)
        series.append(replace(points, style="dots", size=9))
    return TimeChart(title, series, bands)


def _isolated(values: Values) -> Values:
    """Only the values that have no neighbour, and that a line would therefore not show."""
    padded = [None, *values, None]
    return [value if padded[n] is None and padded[n + 2] is None else None for n, value in enumerate(values)]


def _bands(times: Times, lows: Values, highs: Values) -> list[ChartBand]:
    """A band for each run of periods that have both limits."""
    periods = zip(_local(times), lows, highs, strict=True)
    bands = []
    for has_limits, run in groupby(periods, lambda period: None not in period):
        if has_limits:
            run_times, run_lows, run_highs = zip(*run, strict=True)
            bands.append(ChartBand(list(run_times), list(run_lows), list(run_highs)))
    return bands


def _is_outside(value: float | None, low: float | None, high: float | None) -> bool:
    if value is None:
        return False
    return (low is not None and value < low) or (high is not None and value > high)


def _bars(amounts: Numbers, colours: list[str], formatter: Formatter, name: str = "") -> BarSeries:
    return BarSeries(_finite(amounts), colours, [formatter(amount) for amount in amounts], name)


def _time_bars(times: Times, amounts: Numbers, colours: list[str], formatter: Formatter) -> TimeSeries:
    values = _finite(amounts)
    return TimeSeries("bars", _local(times), values, colours, _texts(values, formatter))


def _line(name: str, times: Times, amounts: Numbers, colour: str) -> TimeSeries:
    values = _finite(amounts)
    tooltips = [f"{name} {text}" for text in _texts(values, formatting.number)]
    return TimeSeries("line", _local(times), values, [colour], tooltips, name, in_legend=True, size=2)


def _dashed_line(name: str, times: Times, amounts: Numbers, colour: str) -> TimeSeries:
    return replace(_line(name, times, amounts, colour), style="dashed", size=1.5)


def _texts(values: Values, formatter: Formatter) -> list[str]:
    return [formatting.DASH if value is None else formatter(value) for value in values]


def _local(times: Times) -> list[datetime]:
    """Plain datetimes, also for pandas timestamps, as the wall clock showed them."""
    return [datetime.combine(time.date(), time.time()) for time in times]


def _finite(numbers: Numbers) -> Values:
    """Floats, with None for whatever cannot be drawn."""
    floats = [math.nan if number is None else float(number) for number in numbers]
    return [round(each, MAX_EXPONENT) if abs(each) < 10.0**MAX_EXPONENT else None for each in floats]


def _as_shares(amounts: Mapping[Any, Any]) -> dict[Any, float]:
    sizes = [abs(size or 0) for size in _finite(list(amounts.values()))]
    whole = sum(sizes) or 1
    return {name: size / whole for name, size in zip(amounts, sizes, strict=True)}


def _colours_by_sign(amounts: Numbers) -> list[str]:
    return [VERMILION if (amount or 0) < 0 else ORANGE for amount in _finite(amounts)]
