"""How far the mix of categories has moved, and how far it normally does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from math import nan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dvkit.stats.arrays import Floats, mean, median
from dvkit.stats.forecast.learned import HOLIDAY_WIDENING
from dvkit.stats.forecast.limits import falls_on, forecast
from dvkit.stats.forecast.seasons import DAY, Rhythm, occasions

OFFSET = 0.1
"""Added to every share, so that a category that appears or vanishes is a change of level like any other."""
MEMORY_CYCLES = 12
SPREADS = 5
MARGIN = 0.01


@dataclass(frozen=True)
class Shares:
    """A period's mix against the expected one. NaN means too little past, or no mix at all."""

    expected: Floats
    moved: float
    limit: float


def judge_shares(
    values: ArrayLike,
    times: Sequence[datetime],
    *,
    rows: ArrayLike | None = None,
    holidays: str | None = None,
    sensitivity: float = 1.0,
    exclude: Iterable[date] = (),
    accept: Iterable[date] = (),
    judge: int = 1,
) -> list[Shares]:
    """Judge the last `judge` rows of `values`, which is [periods, categories]; `rows` holds their row counts.

    Shares are of absolute values. A period that is missing, or 0 throughout, has no mix.
    """
    shares = mix_of(values)
    rhythm = Rhythm(times[1] - times[0] if len(times) > 1 else DAY)
    memory = MEMORY_CYCLES * max(rhythm.cycle, 7)
    count = min(len(shares), memory + judge - 1)
    past = np.where(falls_on(times, exclude)[:, None], np.nan, shares)
    band = forecast(
        past + OFFSET, times, holidays=holidays, sensitivity=sensitivity, accept=accept, judge=count or 1
    )
    expected = mix_of(np.maximum(band.expected - OFFSET, 0))
    if not expected.size or np.isnan(expected).all():
        return [Shares(expected[-1], nan, nan)] * judge

    # Before the forecaster has warmed up, the same slot of the cycle before stands in for it.
    cycle_before = np.vstack([np.full_like(past[: rhythm.cycle], np.nan), past[: -rhythm.cycle]])[-count:]
    moves = moved(past[-count:], np.where(np.isnan(expected), cycle_before, expected))
    totals = None if rows is None else np.nansum(np.asarray(rows, dtype=float)[-count:], axis=1)
    calendar = occasions(times, rhythm.step, holidays)[-count:]

    def judged(now: int) -> Shares:
        if np.isnan(expected[now]).any():
            return Shares(expected[now], nan, nan)
        first = max(now + 1 - memory, 0)
        limit = _usual_limit(moves[first:now], rhythm.cycle)
        if totals is not None:
            limit = _with_sampling(limit, moves[first:now], expected[now], totals[first : now + 1])
        limit, today = (limit + MARGIN) / sensitivity, moved(shares[now - count], expected[now])
        below, above = band.below[now], band.above[now]
        leeway: Any = 0
        if (below + above).any():
            # Only a move towards another likely mix is allowed for, and not any move that is as large.
            own = band.expected[now] - OFFSET
            likely = np.minimum(own - below, expected[now]), np.maximum(own + above, expected[now])
            leeway = moved(np.clip(np.nan_to_num(shares[now - count]), *likely), expected[now])
        if rest := calendar[now].rest:
            other_days = expected[now :: -rhythm.per_day][:7]
            limit = HOLIDAY_WIDENING * limit
            leeway = max(
                np.maximum(below, above).sum() / 2, rest * np.nanmax(moved(other_days, expected[now]))
            )
        return Shares(expected[now], float(today), float(min(limit + leeway, 1)))

    return [judged(now) for now in range(count - judge, count)]


def mix_of(values: ArrayLike) -> Floats:
    """Each value's share, by size, of those along the last axis."""
    sizes = np.abs(np.asarray(values, dtype=float))
    with np.errstate(invalid="ignore"):
        return np.asarray(sizes / sizes.sum(axis=-1, keepdims=True))


def moved(shares: Floats, expected: Floats) -> Floats:
    """The share that would have to move back."""
    return np.asarray(np.abs(shares - expected).sum(axis=-1) / 2)


def _usual_limit(moves: Floats, cycle: int) -> Floats:
    typical = median(moves)
    spread = max(1.5 * median(np.abs(moves - typical)), typical / 10)
    limit = (typical + SPREADS * spread) * (1 + 8 / max(np.isfinite(moves).sum(), 1))
    # Some weekdays or hours are less settled than others.
    return np.asarray(limit * np.fmax(1, median(moves[-cycle::-cycle]) / (1.5 * typical + MARGIN / 10)))


def _with_sampling(limit: Floats, moves: Floats, expected: Floats, totals: Floats) -> Floats:
    """Raise the limit to what chance moves in a draw of the last period's number of rows."""
    usual, last = np.fmax([median(np.where(totals[:-1] > 0, totals[:-1], np.nan)), totals[-1]], 1)
    variances = expected * (1 - expected) / np.array([[usual], [last]])
    # The mean absolute error of a share: that of a normal variable, but at most twice the share.
    usual_chance, chance = np.minimum(0.8 * np.sqrt(variances), 2 * expected).sum(axis=1) / 2
    furthest = chance + 1.5 * np.sqrt(variances[1].sum()) + 3 / last
    # Rows of unequal size move more than a draw would; rows that are themselves totals move far less.
    excess = mean(np.minimum(moves, limit + 0.05 / usual)) / max(usual_chance, 1e-9)
    return limit if excess < 0.25 else np.maximum(limit, 1.25 * furthest * min(excess, 1))
