"""The forecaster's entry point: `forecast` gives a `Band`, by the learned method or the classic rule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import date, datetime, timedelta
from math import ceil, inf, log
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from dvkit.analysis.arrays import Floats, mean
from dvkit.analysis.calendar import is_holiday
from dvkit.analysis.forecast.learned import learned_band
from dvkit.analysis.forecast.seasons import DAY, MONTH, Seasonality, falls_on
from dvkit.errors import DvkitError, suggestion

METHODS = ("learned", "classic")
# The classic rule: so many standard deviations of the last 30 changes, of which 7 must be known.
CLASSIC_DEVIATIONS = 3
CLASSIC_WINDOW = 30
CLASSIC_MIN_CHANGES = 7
# Groups are forecast in batches, which bounds the memory.
GROUPS_AT_ONCE = 2000


@dataclass(frozen=True)
class Band:
    """Arrays of [periods, groups]. The edges are inside the band; NaN means too little past."""

    expected: Floats
    low: Floats
    high: Floats
    below: Floats
    above: Floats
    """How far to each side lies another value that the calendar, or a level just left, makes likely."""
    usual: Floats
    """The value without the calendar's effect and the last surprise. NaN where no weekly profile is used."""
    effect: Floats
    least_effect: Floats
    most_effect: Floats
    """What the calendar is expected to add to it, and the least and most that it may."""
    growth: Floats
    """The rate at which the size of the figure grows in a period."""
    widening: Floats
    """The factor by which a holiday widens the band."""

    def of_groups(self, groups: int | slice) -> "Band":
        return Band(*(getattr(self, each.name)[:, groups] for each in fields(self)))


def periods_of_past(step: timedelta) -> int:
    """How many periods are worth fetching: two years and a bit, or eight weeks of parts of a day."""
    if step >= MONTH:
        return 36
    days = 800 if step >= DAY else 56
    return ceil(timedelta(days=days) / step)


def least_past(step: timedelta, method: str = "learned") -> int:
    """How many periods must come before the first that is judged."""
    return CLASSIC_MIN_CHANGES + 1 if method == "classic" else Seasonality(step).warm_up


def forecast(
    values: ArrayLike,
    times: Sequence[datetime],
    *,
    holidays: str | None = None,
    sensitivity: float = 1.0,
    method: str = "learned",
    exclude: Iterable[date] = (),
    accept: Iterable[date] = (),
    judge: int = 1,
    rows: ArrayLike | None = None,
    groups: int | None = None,
) -> Band:
    """The bands of the last `judge` periods, each from earlier periods alone.

    `values` is [periods, groups], oldest first, with NaN for a missing period; `times` are the
    periods' evenly spaced starts. Dates in `exclude` teach nothing, and those in `accept` are
    believed at once. `rows` holds the number of rows behind each value. `groups` is how many series
    are judged together, if these are only some of them.
    """
    if method not in METHODS:
        raise DvkitError(f"There is no trend method {method!r}. {suggestion(str(method), METHODS)}")
    if not isinstance(sensitivity, Real) or not 0 < sensitivity < inf:
        raise DvkitError(f"sensitivity must be a number above 0, such as 1 or 1.5, not {sensitivity!r}.")
    is_holiday(holidays, date.today())  # refuses an unknown code, even where no holiday is looked up

    past = np.array(values, dtype=float)
    if past.ndim == 1:
        past = past[:, None]
    past[np.isinf(past) | falls_on(times, exclude)[:, None]] = np.nan
    periods, group_count = past.shape
    bands = np.full((len(fields(Band)), judge, group_count), np.nan)
    if periods < 2 or not group_count:
        return Band(*bands)

    # The largest of many errors is larger than one, by a factor that grows with the log of their number.
    width_factor = (1 + 0.1 * log(groups or group_count)) / sensitivity
    row_counts = None if rows is None else np.asarray(rows, dtype=float).reshape(past.shape)
    accepted = falls_on(times, accept)
    for first in range(0, group_count, GROUPS_AT_ONCE):
        batch = slice(first, first + GROUPS_AT_ONCE)
        batch_rows = None if row_counts is None else row_counts[:, batch]
        with np.errstate(all="ignore"):
            if method == "classic":
                found = _classic_band(past[:, batch], width_factor, judge)
            else:
                found = learned_band(
                    past[:, batch], times, holidays, accepted, batch_rows, width_factor, judge
                )
        bands[: len(found), -periods:, batch] = found
    return Band(*bands)


def _classic_band(past: Floats, width_factor: float, judge: int) -> Floats:
    """The period before, give or take a multiple of the standard deviation of recent changes."""
    changes = np.diff(past, axis=0)
    bands = []
    for period in range(max(len(past) - judge, 0), len(past)):
        end = max(period - 1, 0)
        recent = changes[max(end - CLASSIC_WINDOW, 0) : end]
        count = (~np.isnan(recent)).sum(axis=0)
        deviation = np.sqrt(np.nansum((recent - mean(recent)) ** 2, axis=0) / (count - 1))
        expected = np.where(count >= CLASSIC_MIN_CHANGES, past[period - 1], np.nan)
        width = CLASSIC_DEVIATIONS * width_factor * deviation
        no_leeway = 0 * expected
        bands.append((expected, expected - width, expected + width, no_leeway, no_leeway))
    return np.stack(bands, axis=1)
