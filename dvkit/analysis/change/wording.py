"""Puts a change between two periods into sentences."""

import math
from typing import Any

from dvkit import formatting
from dvkit.analysis.change.contributions import Parts, contributions, without_residue
from dvkit.analysis.change.drivers import REST, Drivers
from dvkit.analysis.diagnosis.dimensions import searchable_columns
from dvkit.analysis.diagnosis.sentences import describe_causes
from dvkit.query.value import MetricValue
from dvkit.tables.window import Window

MAX_PARTS_NAMED = 3


def headline(subject: str, against: Window, before: Any, period: Window, after: Any, difference: Any) -> str:
    """`sum(amount) in sales fell by 20 (10%), from 200 in 2026-W09 to 180 in 2026-W10`."""
    earlier = f"{_figure(before)} in {_period(against)}"
    later = f"{_figure(after)} in {_period(period)}"
    if difference is None or not math.isfinite(difference):
        return f"{subject} is {later}, and {earlier}"
    if not difference:
        return f"{subject} is unchanged: {later}, as in {_period(against)}"
    return f"{subject} {formatting.movement(difference, before)}, from {earlier} to {later}"


def _period(window: Window) -> str:
    """A pair of dates is written with dots, since the sentence has a "to" of its own."""
    return str(window).replace(" to ", "..")


def _figure(value: Any) -> str:
    return "unknown" if value is None else formatting.number(value)


def explanation(drivers: Drivers, measure: str) -> list[str]:
    """The causes or the lack of any and, for a ratio, how much of its change is mix."""
    if not drivers.evidence.is_explainable:
        return [f"The segments of {measure} do not add up to its total, so none can be named as a cause."]
    if not drivers.by:
        return ["No column divides the rows into segments. Name some in dimensions."]
    if drivers.causes:
        sentences = describe_causes(drivers.evidence, drivers.causes) + _rest(drivers)
    elif any(cell.miss for cube in drivers.cubes for cell in cube.cells.values()):
        sentences = [_no_cause(drivers)]
    else:
        sentences = []
    if drivers.evidence.ratio:
        sentences += _mix_and_within(drivers)
    return sentences


def _rest(drivers: Drivers) -> list[str]:
    """What became of the rows that no cause has, if they changed too."""
    rest = dict(drivers.steps).get(REST)
    difference = rest.difference.value if rest else None
    if not (rest and difference) or not without_residue(rest.difference):
        return []
    return [f"{REST} {formatting.movement(difference, rest.previous.figure.value)}."]


def _no_cause(drivers: Drivers) -> str:
    """Says that no segment stands out, and names those that moved the total most."""
    effects = contributions(drivers.margin())
    sizes = {key: without_residue(effect.total) for key, effect in effects.items()}
    moved = [key for key, size in sizes.items() if size]
    largest = sorted(moved, key=lambda key: -abs(sizes[key]))[:MAX_PARTS_NAMED]
    sentence = "No segment stands out as a cause."
    if not largest:
        return sentence
    labels = {key: formatting.segment(dict(zip(drivers.by, key, strict=True))) for key in largest}
    parts = formatting.listed(f"{label} ({formatting.signed(sizes[key])})" for key, label in labels.items())
    return f"{sentence} The largest parts: {parts}."


def not_searched(drivers: Drivers) -> list[str]:
    """The columns that the search passed over, mostly for their many values."""
    evidence = drivers.evidence
    searched = {name for cube in drivers.cubes for name in cube.names}
    names = [
        name
        for name in searchable_columns(evidence, evidence.sides)
        if name not in searched and evidence.rows.column(name).kind in ("text", "integer")
    ]
    if not names:
        return []
    return [f"To search {formatting.listed(names, last='or')} too, name them in dimensions."]


def _mix_and_within(drivers: Drivers) -> list[str]:
    margin = drivers.margin()
    effects = contributions(margin).values()
    mix = without_residue(MetricValue.total([each.mix for each in effects]))
    within = without_residue(MetricValue.total([each.within for each in effects]))
    if not (mix or within):
        return []
    return [
        f"By {formatting.listed(drivers.by)}, {formatting.signed(mix)} comes from a change of mix, "
        f"and {formatting.signed(within)} from change within the segments."
    ]


def per_day(totals: Parts, days_before: int, days_now: int) -> list[str]:
    """An amount for each day, where the periods have different numbers of days with rows."""
    if days_before == days_now or not (days_before and days_now):
        return []
    before = float(totals.previous.figure) / days_before
    now = float(totals.current.figure) / days_now
    return [
        f"There are rows on {formatting.counted(days_now, 'day')} against {days_before:,}. "
        f"For each such day, it went from {formatting.number(before)} to {formatting.number(now)}."
    ]
