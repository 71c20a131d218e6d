"""Since when a figure has been off, and whether it jumped or crept there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dvkit.errors import DvkitError

# Fewer periods than this cannot tell a ramp from a step.
MIN_DRIFT_PERIODS = 4
# A drift must leave at most this part of the squared error that the best step leaves.
DRIFT_ERROR = 0.7


@dataclass(frozen=True)
class Onset:
    """The period in which the trouble began, counted from the start of the series."""

    index: int
    shape: Literal["step", "drift"]


def onset(deviation: Sequence[float], bad: Sequence[bool]) -> Onset | None:
    """When the current trouble began, in a series that ends today; None if today is not bad.

    A step begins with the current run of bad periods. A drift may begin earlier, while it was still
    within bounds. Periods whose deviation is NaN or None are passed over unless they are bad.
    """
    values = np.asarray(deviation, float)
    flags = np.asarray(bad, bool)
    if values.ndim != 1 or values.shape != flags.shape:
        raise DvkitError("onset needs one deviation and one verdict for each period.")
    if not flags.size or not flags[-1]:
        return None
    known = np.isfinite(values)
    good = np.flatnonzero(known & ~flags)
    after_good = int(good[-1]) + 1 if good.size else 0
    first_bad = after_good + int(flags[after_good:].argmax())
    # Earlier incidents say nothing about the shape of this one, and would swamp both fits.
    days = np.flatnonzero(known & (~flags | (np.arange(flags.size) >= first_bad)))
    if days.size < MIN_DRIFT_PERIODS or not known[-1]:
        return Onset(first_bad, "step")

    level = values[days] - values[days].mean()
    starts = days[days <= first_bad]
    step_error = min((_squared_error(level, days >= start) for start in days[1:]), default=0.0)
    drifts = [
        (_squared_error(level, np.maximum(days - start + 1, 0)), int(start))
        for start in starts
        if (days >= start).sum() >= MIN_DRIFT_PERIODS
    ]
    if drifts:
        # Of equally good ramps, the latest is taken.
        error, start = min(reversed(drifts), key=lambda drift: drift[0])
        growing = abs(values[-1]) > abs(values[start])
        if growing and error < DRIFT_ERROR * step_error:
            return Onset(start, "drift")
    return Onset(first_bad, "step")


def _squared_error(level: np.ndarray, shape: np.ndarray) -> float:
    """The squared error that is left when a constant and a multiple of `shape` are fitted."""
    centred = shape - shape.mean()
    return max(float(level @ level - (level @ centred) ** 2 / (centred @ centred)), 0.0)
