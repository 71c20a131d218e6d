"""Summaries of [periods, groups] arrays in which NaN is a missing period."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def median(values: Floats) -> Floats:
    """The median along the first axis, ignoring NaN: many times faster than `np.nanmedian`, and silent."""
    ordered = np.sort(values, axis=0)
    count = (~np.isnan(values)).sum(axis=0, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, at, 0)[0] for at in ((count - 1) // 2, count // 2))
    return np.asarray((lower + upper) / 2)


def mean(values: Floats) -> Floats:
    """The mean along the first axis, ignoring NaN; 0 where there is nothing else."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))


def sum_before(values: Floats | Flags, window: int | None = None) -> Floats:
    """For each period, the sum of those before it: all of them, or the last `window`."""
    total = np.zeros(values.shape)
    np.cumsum(values[:-1], axis=0, out=total[1:])
    if window:
        total[window:] -= total[:-window]
    return total
