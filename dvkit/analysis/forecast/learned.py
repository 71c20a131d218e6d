"""The learned band: the baseline, and the calendar's effects on it."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from dvkit.analysis.arrays import Flags, Floats, median, sum_before
from dvkit.analysis.forecast.baseline import Baseline
from dvkit.analysis.forecast.seasons import DAY, ORDINARY, Occasion, Seasonality, occasions
from dvkit.analysis.forecast.traits import PLENTY_OF_ROWS, deserted, large_row, texture_of, typical_before

# Half the width of the band, in typical errors plus a share of the value. Real errors have long tails.
ERRORS = 5
MARGIN = 0.04
# How much wider it is on or beside a holiday that has been seen before, and one that has not.
HOLIDAY_WIDENING = 1.5
UNSEEN_WIDENING = 2.0
# A monthly or yearly effect smaller than this many typical errors may be chance.
CLEAR_ERRORS = 3
# The amount of one row may lie this many standard deviations out, on a log scale.
ROW_SPREADS = 3.2
RARE = 0.1

Effect = tuple[Floats, Floats, Floats]
"""The likeliest, lowest and highest distance from an ordinary period."""


def learned_band(
    past: Floats,
    times: Sequence[datetime],
    holidays: str | None,
    accepted: Flags,
    rows: Floats | None,
    reach: float,
    judge: int,
) -> Floats:
    """The fields of a `Band` for the last periods, as [fields, periods, groups]. `reach` scales the width."""
    rhythm = Seasonality(times[1] - times[0])
    calendar = occasions(times, rhythm.step, holidays)
    filled = np.abs(past) > 0
    start = np.where(filled.any(axis=0), filled.argmax(axis=0), len(past))
    age = np.arange(len(past))[:, None] - start
    begun = np.where(age >= 0, past, np.nan)
    baseline = Baseline(
        _opening(begun, start, rhythm, calendar), rhythm, texture_of(begun, rows, age, rhythm)
    )
    # The extra row is never written, and stands for ORDINARY.
    misses = np.zeros((len(past) + 1, past.shape[1]))
    first = max(len(past) - judge, 0)
    bands = np.empty((5, len(past) - first, past.shape[1]))
    course = np.empty((6, *bands.shape[1:]))

    for now, (value, occasion) in enumerate(zip(begun, calendar, strict=True)):
        ordinary, error = baseline.predict(now)
        # Errors learned from few periods may be too small by chance.
        width = (ERRORS * error + MARGIN) * (1 + 4 / (baseline.seen + 8))
        if now >= first:
            bands[:, now - first], course[:, now - first] = _band(
                baseline, ordinary, reach * width, occasion, misses
            )
        miss = misses[now] = baseline.warp(value) - ordinary
        if occasion.rest and not accepted[now]:
            value = miss = np.full_like(miss, np.nan)
        baseline.learn(value, miss, np.abs(miss) > width, accepted=accepted[now])

    ready = (age >= rhythm.warm_up) & (sum_before(~np.isnan(begun)) >= rhythm.warm_up / 2)
    quiet = _quiet_band(past, age, rhythm, reach, first)
    bands = np.where(ready[first:], bands, quiet)
    course = np.where(ready[first:] | np.isnan(quiet[0]), course, np.nan)
    _expect_batches(bands, begun, calendar[first:], sum_before(filled)[first:] < RARE * age[first:])
    # A figure that has never been below zero is not expected there, nor the other way round.
    floor = np.where(sum_before(past < 0)[first:] > 0, -np.inf, 0)
    ceiling = np.where((sum_before(past > 0)[first:] > 0) | (floor == 0), np.inf, 0)
    if rows is not None:
        large = large_row(begun, rows, rhythm, ROW_SPREADS * reach**0.5)
        _go_by_rows(bands, large[first:], deserted(rows, rhythm)[first:], floor < 0)
    bands[:3] = np.clip(bands[:3], floor, ceiling)
    return np.vstack([bands, course])


def _go_by_rows(bands: Floats, large: Floats, gone: Flags, signed: Flags) -> None:
    """A sum of few rows may hold a large one. A sum of many may not lose them all, however it swings."""
    expected, low, high, below, above = bands
    leeway = np.maximum(below, above)
    np.maximum(high, expected + large, out=high)
    np.minimum(low, expected - large, out=low, where=signed)
    np.maximum(low, (expected - leeway) / 100, out=low, where=gone & (expected > leeway))


def _opening(past: Floats, start: np.ndarray, rhythm: Seasonality, calendar: list[Occasion]) -> Floats:
    """Each group's warm-up periods, without holidays, as [cycles, slots, groups]."""
    slots = (np.arange(rhythm.cycle)[:, None] - start) % rhythm.cycle
    at = start + slots + np.arange(0, rhythm.warm_up, rhythm.cycle)[:, None, None]
    usable = np.array([not occasion.holiday for occasion in calendar] + [False])
    values = past[np.minimum(at, len(past) - 1), np.arange(past.shape[1])]
    return np.where(usable[np.minimum(at, len(past))], values, np.nan)


def _quiet_band(past: Floats, age: np.ndarray, rhythm: Seasonality, reach: float, first: int) -> Floats:
    """For a series that has been nearly all zeros, such as a count of errors: a few events are normal."""
    zeros, filled = sum_before(past == 0)[first:], sum_before(np.abs(past) > 0)[first:]
    quiet = (zeros >= rhythm.warm_up) & (2 * filled <= np.maximum(age[first:], 0))
    if not quiet.any():
        return np.full(quiet.shape, np.nan)
    return np.where(
        quiet,
        np.multiply.outer([0, -1, 1, 0, 0], ERRORS * reach * typical_before(np.abs(past))[first:]),
        np.nan,
    )


def _expect_batches(bands: Floats, past: Floats, calendar: list[Occasion], rare: Flags) -> None:
    """A series that is rarely filled, but always was on this day of the month, may not be empty on it."""
    for now in np.flatnonzero(rare.any(axis=1)):
        expected, low, high = bands[:3, now]
        for echo in calendar[now].echoes:
            if ORDINARY not in echo and len(set(echo)) >= 3:
                batch = median(past[echo])
                due = rare[now] & (past[echo] * batch > 0).all(axis=0) & ~np.isnan(expected)
                expected[due] = batch[due]
                low[due] = np.where(batch > 0, batch / 100, np.minimum(low, 2 * batch))[due]
                high[due] = np.where(batch < 0, batch / 100, np.maximum(high, 2 * batch))[due]


def _band(
    baseline: Baseline, ordinary: Floats, width: Floats, occasion: Occasion, misses: Floats
) -> tuple[Floats, Floats]:
    """The first five fields of a `Band`, and the others."""
    likely = lower = upper = np.zeros_like(ordinary)
    widening = np.ones_like(ordinary)
    if occasion.echoes:
        likely, lower, upper = _recurring_effect(misses[occasion.echoes], baseline.error)
    if occasion.rest:
        (likely, least, most), widening = _holiday_effect(baseline, ordinary, occasion, misses)
        lower = np.minimum(least, np.where(lower < 0, lower, least))
        upper = np.maximum(most, np.where(upper > 0, upper, most))
        width = width * widening
    usual = np.where(np.isnan(ordinary), np.nan, baseline.profile[baseline.slot])
    effects = baseline.unwarp(baseline.usual + np.array([likely, lower, upper])) - baseline.unwarp(
        baseline.usual
    )
    course = np.array([usual, *effects, baseline.growth * np.sign(usual) * ~baseline.straight, widening])
    back = baseline.way_back()
    lower, upper = lower + np.minimum(back, 0), upper + np.maximum(back, 0)
    distances = np.array([likely, lower - width, upper + width, lower, upper])
    expected, low, high, least, most = baseline.unwarp(ordinary + distances)
    # However wide the band, a period that should hold many rows may not be empty.
    row = np.maximum(baseline.row, baseline.lasting * baseline.size / 2)
    plenty = np.maximum(PLENTY_OF_ROWS * row, baseline.size / 20)
    plenty[baseline.texture.reaches_zero[baseline.now]] = np.inf
    low = np.where(least > plenty, np.maximum(low, least / 100), low)
    high = np.where(most < -plenty, np.minimum(high, most / 100), high)
    return np.array([expected, low, high, expected - least, most - expected]), course


def _recurring_effect(misses: Floats, error: Floats) -> Effect:
    """What most of a pattern's occurrences showed is allowed, and what all showed is expected.

    `misses` is [patterns, occurrences, groups].
    """
    misses = np.nan_to_num(misses)
    middle = np.sort(misses[:, :3], axis=1)[:, 1]
    allowed = middle * (np.abs(middle) > CLEAR_ERRORS * error)
    agreed = allowed * ((misses / middle[:, None]).min(axis=1) > 0.5)
    likely = _pick(agreed, np.abs(agreed).argmax(axis=0))
    choices = np.where(allowed != 0, allowed, likely)
    return likely, np.minimum(likely, choices.min(axis=0)), np.maximum(likely, choices.max(axis=0))


def _holiday_effect(
    baseline: Baseline, ordinary: Floats, occasion: Occasion, misses: Floats
) -> tuple[Effect, Floats]:
    """As in earlier years or, the first time, anything from an ordinary day to a day of rest.

    Also gives the factor by which the band is wider.
    """
    per_day = baseline.rhythm.per_day
    days = baseline.profile[baseline.slot % per_day :: per_day]
    quietest = _pick(days, np.abs(days).argmin(axis=0)) * (baseline.rhythm.step <= DAY)
    rest = (
        baseline.warp(occasion.rest * quietest + (1 - occasion.rest) * baseline.unwarp(ordinary)) - ordinary
    )
    guesses = np.array([0 * rest, rest, occasion.holiday * rest, *misses[occasion.other_holidays]])
    effect, widening = _spread(guesses), np.full_like(rest, UNSEEN_WIDENING)
    if occasion.namesakes:
        before = _spread(misses[occasion.namesakes])
        known = ~np.isnan(before[0])
        effect, widening = np.where(known, before, effect), np.where(known, HOLIDAY_WIDENING, widening)
    return tuple(effect), widening


def _spread(misses: Floats) -> Floats:
    return np.array([median(misses), np.fmin.reduce(misses), np.fmax.reduce(misses)])


def _pick(choices: Floats, which: np.ndarray) -> Floats:
    return np.take_along_axis(choices, which[None], 0).reshape(-1)
