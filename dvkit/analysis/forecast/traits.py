"""What kind of series each one is: a count of few rows, mostly empty, or of either sign.

The forecaster needs these traits to choose its scale, and to know how much noise chance alone makes.
All arrays are [periods, groups], and each period's entry comes from earlier periods alone.
"""

from dataclasses import dataclass

import numpy as np

from dvkit.analysis.arrays import Flags, Floats, sum_before
from dvkit.analysis.forecast.seasons import Seasonality

# Traits are learned from this many weeks, so that they follow a series whose nature changes.
MEMORY_CYCLES = 16
# A series reaches zero if this share of its periods is empty, and is sparse from the second share on.
REACHES_ZERO_SHARE = 0.02
SPARSE_SHARE = 0.2
# Chance does not take away so many rows at once, however wide the band is.
PLENTY_OF_ROWS = 15


@dataclass(frozen=True)
class SeriesTraits:
    max_row_size: Floats
    """The most that one row may be taken to add; 0 for a smooth figure."""
    min_row_size: Floats
    """The least: above 0 only for a sparse series, whose errors are too rare to learn from."""
    reaches_zero: Flags
    """Whether empty periods, or a change of sign, have been seen."""
    signed: Flags
    """Whether the series changes its sign regularly."""


def series_traits(
    past: Floats, rows: Floats | None, age: np.ndarray, seasonality: Seasonality
) -> SeriesTraits:
    """`age` counts the periods since each group began, and `rows` the rows behind each value."""
    memory = MEMORY_CYCLES * max(seasonality.cycle, 7)
    sizes = np.fmax(np.abs(past), 0)

    # Signs are compared with a cycle earlier, so that a shop that closes every Sunday counts as regular.
    sign = np.sign(past)
    sign_change = np.abs(sign - _lagged(sign, seasonality.cycle))
    sign_flips = sum_before(sign_change == 2, memory)
    empty_share = _empty_share(sizes, sign_change, memory)
    is_sparse = (empty_share > SPARSE_SHARE) | (sum_before(sizes > 0) <= 3)

    row_size = _row_size(sizes, rows, memory)
    min_row_size = np.zeros_like(row_size)
    if is_sparse[age >= seasonality.warm_up].any():
        # The rows of a sparse series may come in batches, so a whole period's size counts as one row.
        min_row_size = np.where(is_sparse, np.maximum(row_size, geometric_mean_before(sizes)), 0)

    traits = SeriesTraits(
        max_row_size=np.maximum(row_size, min_row_size),
        min_row_size=min_row_size,
        reaches_zero=(empty_share > REACHES_ZERO_SHARE) | (sign_flips > 0),
        signed=sign_flips > 2,
    )
    _fill_warm_up(traits, age, seasonality.warm_up)
    return traits


def _empty_share(sizes: Floats, sign_change: Floats, memory: int) -> Floats:
    """Unexpectedly empty periods, as a share of the filled ones."""
    # An empty period changes the sign twice: when it comes, and a cycle later.
    changes = sum_before(sign_change == 1, memory)
    comparable = (sizes > 0) & ~np.isnan(sign_change)
    share = changes / (2 * sum_before(comparable, memory) + 1)
    # One empty period alone may have been an incident.
    return np.where(changes > 2, share, 0)


def _row_size(sizes: Floats, rows: Floats | None, memory: int) -> Floats:
    """How much one row adds. Without row counts, whole numbers are taken for counts."""
    if rows is None:
        fractions_seen = sum_before(sizes != np.round(sizes), memory)
        return np.where(fractions_seen == 0, 1.0, 0.0)
    # A sum of rows of unequal size varies about twice as much as their count does.
    return 2 * geometric_mean_before(np.where(rows > 0, sizes / rows, 0))


def _fill_warm_up(traits: SeriesTraits, age: np.ndarray, warm_up: int) -> None:
    """Give each group's first periods, which are not judged, the traits that it has once they are over."""
    first_judged = np.minimum(warm_up - age[:1], len(age) - 1)
    is_warming_up = age < warm_up
    for trait in vars(traits).values():
        np.copyto(trait, np.take_along_axis(trait, first_judged, 0), where=is_warming_up)


def large_row_allowance(past: Floats, rows: Floats, seasonality: Seasonality, deviations: float) -> Floats:
    """How much one rare, large row may add to a sum of few rows; 0 for other series.

    Row sizes are taken to be log-normal, and the row to lie so many standard `deviations` out.
    """
    known = (rows > 0) & (np.abs(past) > 0)
    count = np.maximum(sum_before(known), 1)
    log_sizes = np.log(np.where(known, np.abs(past) / rows, 1))
    log_mean = sum_before(log_sizes) / count
    log_variance = np.maximum(sum_before(log_sizes**2) / count - log_mean**2, 0)
    log_spread = np.sqrt(log_variance * (1 + 4 / count))

    # The spread is that of each period's mean row, which varies less than one row does.
    usual_rows = sum_before(rows * known) / count
    allowance = np.exp(log_mean) * np.expm1(deviations * log_spread) * np.sqrt(usual_rows)

    # A table of totals has few rows too, but always as many as a cycle before.
    count_varies = sum_before(known & (rows != _lagged(rows, seasonality.cycle))) > count / 2
    return np.where(count_varies & (usual_rows < PLENTY_OF_ROWS), allowance, 0)


def unexpectedly_empty(rows: Floats, seasonality: Seasonality) -> Flags:
    """The periods without rows that had plenty in each of the last three cycles."""
    earlier_cycles = [_lagged(rows, cycles * seasonality.cycle) for cycles in (1, 2, 3)]
    had_plenty = np.minimum.reduce(earlier_cycles) >= PLENTY_OF_ROWS
    return np.asarray((rows == 0) & had_plenty)


def without_strays(past: Floats, seasonality: Seasonality) -> Floats:
    """Leave out a nearly empty beginning, such as a test row long before a launch, once it is over."""
    filled = np.abs(past[:-1]) > 0
    span = seasonality.warm_up
    if len(filled) <= 2 * span:
        return past

    # The launch is the first filled period that opens a span of mostly filled ones.
    filled_before = sum_before(filled)
    filled_in_span = filled_before[span:] - filled_before[:-span]
    launch = (filled[:-span] & (filled_in_span > span / 2)).argmax(axis=0)

    strays = filled_before[launch, np.arange(past.shape[1])]
    periods_before_launch = launch - filled.argmax(axis=0)
    start = np.where(strays < periods_before_launch / 10, launch, 0)
    return np.where(np.arange(len(past))[:, None] < start, np.nan, past)


def geometric_mean_before(sizes: Floats) -> Floats:
    """The geometric mean of the earlier sizes above 0, which one outlier hardly moves; 1 if there is none."""
    filled = sizes > 0
    log_total = sum_before(np.log(np.where(filled, sizes, 1)))
    return np.exp(log_total / np.maximum(sum_before(filled), 1))


def _lagged(values: Floats, periods: int) -> Floats:
    """Each period's value from so many periods earlier."""
    lagged = np.full_like(values, np.nan)
    lagged[periods:] = values[:-periods]
    return lagged
