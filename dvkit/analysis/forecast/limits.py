"""The way into the forecaster: its settings, its result, and the classic rule."""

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
CLASSIC_DEVIATIONS = 3
CLASSIC_WINDOW = 30
CLASSIC_LEAST = 7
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
    return ceil(timedelta(days=800 if step >= DAY else 56) / step) if step < MONTH else 36


def least_past(step: timedelta, method: str = "learned") -> int:
    """How many periods must come before the first that is judged."""
    return CLASSIC_LEAST + 1 if method == "classic" else Seasonality(step).warm_up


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
    past = past[:, None] if past.ndim == 1 else past
    past[np.isinf(past) | falls_on(times, exclude)[:, None]] = np.nan
    bands = np.full((len(fields(Band)), judge, past.shape[1]), np.nan)
    if len(past) > 1 and past.size:
        # The largest of many errors is larger than one, by a factor that grows with the log of their number.
        reach = (1 + 0.1 * log(groups or past.shape[1])) / sensitivity
        rows = None if rows is None else np.asarray(rows, dtype=float).reshape(past.shape)
        accepted = falls_on(times, accept)
        for first in range(0, past.shape[1], GROUPS_AT_ONCE):
            some = np.s_[..., first : first + GROUPS_AT_ONCE]
            counts = None if rows is None else rows[some]
            with np.errstate(all="ignore"):
                found = (
                    _classic_band(past[some], reach, judge)
                    if method == "classic"
                    else learned_band(past[some], times, holidays, accepted, counts, reach, judge)
                )
            bands[: len(found), -len(past) :][some] = found
    return Band(*bands)


def _classic_band(past: Floats, reach: float, judge: int) -> Floats:
    """The period before, give or take a multiple of the standard deviation of recent changes."""
    changes = np.diff(past, axis=0)
    bands = []
    for now in range(max(len(past) - judge, 0), len(past)):
        recent = changes[max(now - 1 - CLASSIC_WINDOW, 0) : max(now - 1, 0)]
        count = (~np.isnan(recent)).sum(axis=0)
        deviation = np.sqrt(np.nansum((recent - mean(recent)) ** 2, axis=0) / (count - 1))
        before = np.where(count >= CLASSIC_LEAST, past[now - 1], np.nan)
        width = CLASSIC_DEVIATIONS * reach * deviation
        bands.append((before, before - width, before + width, 0 * before, 0 * before))
    return np.stack(bands, axis=1)
