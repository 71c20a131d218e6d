"""What kind of figure each series is: counted in rows, mostly empty, or of either sign."""

from dataclasses import dataclass

import numpy as np

from dvkit.analysis.arrays import Flags, Floats, sum_before
from dvkit.analysis.forecast.seasons import Seasonality

MEMORY_CYCLES = 16
PATCHY = 0.02
SPARSE = 0.2
PLENTY_OF_ROWS = 15


@dataclass(frozen=True)
class SeriesTraits:
    """Arrays of [periods, groups], each from earlier periods alone once the warm-up is over."""

    row: Floats
    """The most that one row may be taken to add; 0 for a smooth figure."""
    least_row: Floats
    """The least: above 0 only for a sparse series, whose errors are too rare to learn from."""
    reaches_zero: Flags
    """Whether empty periods, or a change of sign, have been seen."""
    signed: Flags


def texture_of(past: Floats, rows: Floats | None, age: np.ndarray, rhythm: Seasonality) -> SeriesTraits:
    """`age` counts the periods since each group began, and `rows` the rows behind each value."""
    window = MEMORY_CYCLES * max(rhythm.cycle, 7)
    sizes = np.fmax(np.abs(past), 0)
    sign = np.sign(past)
    # Compared with a cycle earlier, so that a shop that closes every Sunday is neither patchy nor signed.
    turn = np.abs(sign - _earlier(sign, rhythm.cycle))
    flickers, flips = sum_before(turn == 1, window), sum_before(turn == 2, window)
    filled = sum_before(sizes > 0)
    # An empty period flickers twice, when it comes and when it goes. One alone may be an incident.
    empty = (flickers > 2) * flickers / (2 * sum_before((sizes > 0) & (turn >= 0), window) + 1)
    sparse = (empty > SPARSE) | (filled <= 3)

    if rows is None:
        row = 1.0 * (sum_before(sizes != np.round(sizes), window) == 0)
    else:
        # Rows of unequal size vary about twice as much as their count does.
        row = 2 * typical_before(np.where(rows > 0, sizes / rows, 0))
    # The rows of a sparse series may come in batches.
    least_row = (
        sparse * np.maximum(row, typical_before(sizes)) if sparse[age >= rhythm.warm_up].any() else 0 * row
    )
    traits = np.maximum(row, least_row), least_row, (empty > PATCHY) | (flips > 0), flips > 2

    settled = np.minimum(rhythm.warm_up - age[:1], len(past) - 1)
    young = age < rhythm.warm_up
    for trait in traits:
        np.copyto(trait, np.take_along_axis(trait, settled, 0), where=young)
    return SeriesTraits(*traits)


def large_row(past: Floats, rows: Floats, rhythm: Seasonality, spreads: Floats | float) -> Floats:
    """How much more than a typical row one rare row may add, among few rows that come by chance."""
    known = (rows > 0) & (np.abs(past) > 0)
    logs, count = np.log(np.where(known, np.abs(past) / rows, 1)), np.maximum(sum_before(known), 1)
    centre = sum_before(logs) / count
    spread = np.sqrt(np.maximum(sum_before(logs**2) / count - centre**2, 0) * (1 + 4 / count))
    # A table of totals has few rows too, but as many as a cycle before.
    by_chance = sum_before(known & (rows != _earlier(rows, rhythm.cycle))) > count / 2
    usual_rows = sum_before(rows * known) / count
    # The spread is that of each period's mean row, which swings less than one row does.
    excess = np.exp(centre) * np.expm1(spreads * spread) * np.sqrt(usual_rows)
    return np.where(by_chance & (usual_rows < PLENTY_OF_ROWS), excess, 0)


def deserted(rows: Floats, rhythm: Seasonality) -> Flags:
    """The periods without rows whose like had plenty in each of the last three cycles."""
    before = [_earlier(rows, n * rhythm.cycle) for n in (1, 2, 3)]
    return np.asarray((rows == 0) & (np.minimum.reduce(before) >= PLENTY_OF_ROWS))


def without_strays(past: Floats, rhythm: Seasonality) -> Floats:
    """Leave out a nearly empty beginning, such as a test row long before a launch, once it is over."""
    filled, span = np.abs(past[:-1]) > 0, rhythm.warm_up
    if len(filled) <= 2 * span:
        return past
    before, groups = sum_before(filled), np.arange(past.shape[1])
    launch = (filled[:-span] & (before[span:] - before[:-span] > span / 2)).argmax(axis=0)
    launch *= before[launch, groups] < (launch - filled.argmax(axis=0)) / 10
    return np.where(np.arange(len(past))[:, None] < launch, np.nan, past)


def _earlier(values: Floats, periods: int) -> Floats:
    shifted = np.full_like(values, np.nan)
    shifted[periods:] = values[:-periods]
    return shifted


def typical_before(sizes: Floats) -> Floats:
    """The geometric mean of the earlier sizes above 0, which one flood hardly moves; 1 if there are none."""
    filled = sizes > 0
    return np.exp(sum_before(np.log(np.where(filled, sizes, 1))) / np.maximum(sum_before(filled), 1))
