"""How much a calendar period should hold, given its days: February less than March, a Sunday perhaps nothing.

A rent is the same each month, sales go by the day, and invoices by the working day. So several ways to weigh
days are tried on each series, and the one under which its past was steadiest is taken.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np

from dvkit.analysis.arrays import Floats
from dvkit.analysis.calendar import is_holiday

WORKING_WEEK = (1, 1, 1, 1, 1, 0, 0)
# A period that is smaller than this part of the mean says little about the others.
MIN_SIZE = 0.1


def period_sizes(
    values: Floats, periods: Sequence[Sequence[date]], weekdays: Floats, holidays: str | None
) -> Floats:
    """Each period's size as [periods, groups], like `values`. The last figure plays no part in it.

    `periods` holds the days of each, and `weekdays` each group's mean figure from Monday to Sunday, as
    [7, groups]. A size of 1 is that of the last period or, if that is next to nothing, the mean.
    """
    all_days = _count_weekdays(periods, None)
    ordinary_days = _count_weekdays(periods, holidays)
    holiday_count = (all_days - ordinary_days).sum(axis=1, keepdims=True)
    alike = np.ones_like(weekdays)
    working = alike * np.array(WORKING_WEEK)[:, None]
    candidates = np.array(
        [
            np.ones_like(values),
            all_days @ alike,
            ordinary_days @ working,
            all_days @ weekdays,
            # A holiday is like the week's quietest day.
            ordinary_days @ weekdays + holiday_count * weekdays.min(axis=0),
        ]
    )
    errors = np.array([_unsteadiness(values[:-1], each[:-1]) for each in candidates])
    sizes = np.take_along_axis(candidates, errors.argmin(axis=0)[None, None], axis=0)[0]
    sizes /= sizes.mean(axis=0)
    return np.asarray(sizes / np.where(sizes[-1] < MIN_SIZE, 1, sizes[-1]))


def at_equal_size(values: Floats, sizes: Floats) -> Floats:
    """The figures as they would be in periods of size 1. NaN where a period is too small to tell."""
    is_usable = sizes >= MIN_SIZE * sizes.mean(axis=0)
    return np.asarray(values / np.where(is_usable, sizes, np.nan))


def _count_weekdays(periods: Sequence[Sequence[date]], holidays: str | None) -> Floats:
    """How many of each weekday each period has, without the holidays, as [periods, 7]."""
    counts = np.zeros((len(periods), 7))
    for position, days in enumerate(periods):
        for day in days:
            if not is_holiday(holidays, day):
                counts[position, day.weekday()] += 1
    return counts


def _unsteadiness(values: Floats, sizes: Floats) -> Floats:
    """For each group, the mean relative change of figure over size from one period to the next."""
    # Multiplied out, since a size may be 0.
    later = values[1:] * sizes[:-1]
    earlier = values[:-1] * sizes[1:]
    with np.errstate(invalid="ignore"):
        changes = np.abs(later - earlier) / (np.abs(later) + np.abs(earlier))
        compared = np.isfinite(changes).sum(axis=0)
        mean_change = np.nansum(changes, axis=0) / compared
    return np.where(compared > 0, mean_change, np.inf)
