"""The learned band: the smoother's prediction, with the effects of holidays and other dates added.

A few rules then correct it for series that smoothing does not suit: those that are nearly always zero,
monthly batches, and sums of few rows.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from dvkit.analysis.arrays import Flags, Floats, median, sum_before
from dvkit.analysis.forecast.seasons import BEFORE_START, DAY, Occasion, Seasonality, occasions, step_of
from dvkit.analysis.forecast.smoothing import Smoother
from dvkit.analysis.forecast.traits import (
    PLENTY_OF_ROWS,
    geometric_mean_before,
    large_row_allowance,
    series_traits,
    unexpectedly_empty,
)

# Half the width of the band, in typical errors plus a share of the value. Real errors have long tails.
WIDTH_IN_ERRORS = 5
WIDTH_MARGIN = 0.04
# How much wider it is on or beside a holiday: one seen before, and a new one, whose level is not known.
HOLIDAY_WIDENING = 1.5
NEW_HOLIDAY_WIDENING = 2.0
# A monthly or yearly effect smaller than this many typical errors may be chance.
MIN_EFFECT_IN_ERRORS = 3
# The amount of one row may lie this many standard deviations out, on a log scale.
LARGE_ROW_DEVIATIONS = 3.2
# A series that is filled in a smaller share of its periods than this may be a monthly batch.
BATCH_SHARE = 0.1

# The leading fields of a `Band` are its limits, and the others the parts that they were made from.
LIMIT_FIELDS = 5
COMPONENT_FIELDS = 6


class Effect(NamedTuple):
    """Transformed distances from an ordinary period: the likeliest, the lowest and the highest."""

    likely: Floats
    lower: Floats
    upper: Floats


def learned_band(
    past: Floats,
    times: Sequence[datetime],
    holidays: str | None,
    accepted: Flags,
    rows: Floats | None,
    width_factor: float,
    judge: int,
) -> Floats:
    """The fields of a `Band` for the last `judge` periods, as [fields, periods, groups]."""
    seasonality = Seasonality(step_of(times))
    calendar = occasions(times, seasonality.step, holidays)
    first = max(len(past) - judge, 0)

    # Each group begins with its first value other than 0.
    filled = np.abs(past) > 0
    start = np.where(filled.any(axis=0), filled.argmax(axis=0), len(past))
    age = np.arange(len(past))[:, None] - start
    values = np.where(age >= 0, past, np.nan)

    warm_up = _warm_up_cycles(values, start, seasonality, calendar)
    smoother = Smoother(warm_up, seasonality, series_traits(values, rows, age, seasonality))
    limits, components = _smooth(smoother, values, calendar, accepted, width_factor, first)

    is_ready = (age >= seasonality.warm_up) & (sum_before(~np.isnan(values)) >= seasonality.warm_up / 2)
    near_zero = _near_zero_limits(past, age, seasonality, width_factor, first)
    limits = np.where(is_ready[first:], limits, near_zero)
    components = np.where(is_ready[first:] | np.isnan(near_zero[0]), components, np.nan)

    is_rarely_filled = sum_before(filled)[first:] < BATCH_SHARE * age[first:]
    _expect_monthly_batches(limits, values, calendar[first:], is_rarely_filled)

    # A figure that has never been below zero is not expected there, nor the other way round.
    was_negative = sum_before(past < 0)[first:] > 0
    was_positive = sum_before(past > 0)[first:] > 0
    floor = np.where(was_negative, -np.inf, 0)
    ceiling = np.where(was_positive | ~was_negative, np.inf, 0)
    if rows is not None:
        allowance = large_row_allowance(values, rows, seasonality, LARGE_ROW_DEVIATIONS * width_factor**0.5)
        is_emptied = unexpectedly_empty(rows, seasonality)
        _correct_for_row_counts(limits, allowance[first:], is_emptied[first:], was_negative)
    limits[:3] = np.clip(limits[:3], floor, ceiling)
    return np.vstack([limits, components])


def _warm_up_cycles(
    values: Floats, start: np.ndarray, seasonality: Seasonality, calendar: list[Occasion]
) -> Floats:
    """Each group's warm-up periods, without holidays, as [cycles, slots, groups]."""
    offset_of_slot = (np.arange(seasonality.cycle)[:, None] - start) % seasonality.cycle
    offset_of_cycle = np.arange(0, seasonality.warm_up, seasonality.cycle)[:, None, None]
    periods = start + offset_of_slot + offset_of_cycle

    last = len(values) - 1
    clipped_periods = np.minimum(periods, last)
    is_holiday = np.array([occasion.holiday for occasion in calendar])
    is_usable = (periods <= last) & ~is_holiday[clipped_periods]
    return np.where(is_usable, values[clipped_periods, np.arange(values.shape[1])], np.nan)


def _smooth(
    smoother: Smoother,
    values: Floats,
    calendar: list[Occasion],
    accepted: Flags,
    width_factor: float,
    first: int,
) -> tuple[Floats, Floats]:
    """Run the smoother through all periods, and return the limits and components from `first` on."""
    periods, groups = values.shape
    limits = np.empty((LIMIT_FIELDS, periods - first, groups))
    components = np.empty((COMPONENT_FIELDS, periods - first, groups))
    # The extra row is never written, and stands for BEFORE_START.
    misses = np.zeros((periods + 1, groups))

    for period, (value, occasion) in enumerate(zip(values, calendar, strict=True)):
        prediction, error = smoother.predict(period)
        # Errors learned from few periods may be too small by chance.
        width = (WIDTH_IN_ERRORS * error + WIDTH_MARGIN) * (1 + 4 / (smoother.periods_learned + 8))
        if period >= first:
            effect, widening = _calendar_effect(smoother, prediction, occasion, misses)
            judged_width = width_factor * width * widening
            limits[:, period - first] = _limits(smoother, prediction, effect, judged_width)
            components[:, period - first] = _components(smoother, prediction, effect, widening)

        miss = smoother.transform(value) - prediction
        misses[period] = miss
        if occasion.time_off and not accepted[period]:
            # A holiday teaches later holidays, through `misses`, but not the smoother.
            value = miss = np.full_like(miss, np.nan)
        smoother.learn(value, miss, np.abs(miss) > width, accepted=accepted[period])
    return limits, components


def _limits(smoother: Smoother, prediction: Floats, effect: Effect, width: Floats) -> Floats:
    """One period's `expected`, `low`, `high`, `below` and `above`."""
    to_former_level = smoother.distance_to_former_level()
    lower = effect.lower + np.minimum(to_former_level, 0)
    upper = effect.upper + np.maximum(to_former_level, 0)
    distances = np.array([effect.likely, lower - width, upper + width, lower, upper])
    expected, low, high, lowest_likely, highest_likely = smoother.inverse(prediction + distances)

    # However wide the band, a period that should hold many rows may not be empty.
    row_size = np.maximum(smoother.row_size, smoother.long_run_variance * smoother.size / 2)
    plenty = np.maximum(PLENTY_OF_ROWS * row_size, smoother.size / 20)
    plenty[smoother.traits.reaches_zero[smoother.period]] = np.inf
    low = np.where(lowest_likely > plenty, np.maximum(low, lowest_likely / 100), low)
    high = np.where(highest_likely < -plenty, np.minimum(high, highest_likely / 100), high)
    return np.array([expected, low, high, expected - lowest_likely, highest_likely - expected])


def _components(smoother: Smoother, prediction: Floats, effect: Effect, widening: Floats) -> Floats:
    """One period's `usual`, its three effects, `growth` and `widening`."""
    usual = np.where(np.isnan(prediction), np.nan, smoother.profile[smoother.slot])
    effects = smoother.inverse(smoother.usual + np.array(effect)) - smoother.inverse(smoother.usual)
    growth = smoother.growth * np.sign(usual) * ~smoother.is_linear
    return np.array([usual, *effects, growth, widening])


def _calendar_effect(
    smoother: Smoother, prediction: Floats, occasion: Occasion, misses: Floats
) -> tuple[Effect, Floats]:
    """What the date may add to the prediction, and the factor by which it widens the band."""
    zeros = np.zeros_like(prediction)
    recurring = Effect(zeros, zeros, zeros)
    if occasion.recurrences:
        recurring = _recurring_effect(misses[occasion.recurrences], smoother.error)
    if not occasion.time_off:
        return recurring, np.ones_like(prediction)

    holiday, widening = _holiday_effect(smoother, prediction, occasion, misses)
    lower = np.where(recurring.lower < 0, np.minimum(holiday.lower, recurring.lower), holiday.lower)
    upper = np.where(recurring.upper > 0, np.maximum(holiday.upper, recurring.upper), holiday.upper)
    return Effect(holiday.likely, lower, upper), widening


def _recurring_effect(misses: Floats, error: Floats) -> Effect:
    """What most of a pattern's occurrences showed is allowed, and what all showed is expected.

    `misses` is [patterns, occurrences, groups].
    """
    misses = np.nan_to_num(misses)
    median_miss = np.sort(misses[:, :3], axis=1)[:, 1]
    allowed = median_miss * (np.abs(median_miss) > MIN_EFFECT_IN_ERRORS * error)
    seen_every_time = (misses / median_miss[:, None]).min(axis=1) > 0.5
    expected = allowed * seen_every_time
    likely = _pick(expected, np.abs(expected).argmax(axis=0))
    choices = np.where(allowed != 0, allowed, likely)
    return Effect(likely, np.minimum(likely, choices.min(axis=0)), np.maximum(likely, choices.max(axis=0)))


def _holiday_effect(
    smoother: Smoother, prediction: Floats, occasion: Occasion, misses: Floats
) -> tuple[Effect, Floats]:
    """As in earlier years or, the first time, anything from an ordinary day to the week's quietest."""
    per_day = smoother.seasonality.per_day
    same_hour = smoother.profile[smoother.slot % per_day :: per_day]
    quietest = _pick(same_hour, np.abs(same_hour).argmin(axis=0)) * (smoother.seasonality.step <= DAY)
    with_time_off = occasion.time_off * quietest + (1 - occasion.time_off) * smoother.inverse(prediction)
    drop = smoother.transform(with_time_off) - prediction

    guesses = np.array([0 * drop, drop, occasion.holiday * drop, *misses[occasion.other_holidays]])
    effect = _median_and_range(guesses)
    widening = np.full_like(drop, NEW_HOLIDAY_WIDENING)
    if occasion.same_holiday:
        seen = _median_and_range(misses[occasion.same_holiday])
        is_known = ~np.isnan(seen[0])
        effect = np.where(is_known, seen, effect)
        widening = np.where(is_known, HOLIDAY_WIDENING, widening)
    return Effect(*effect), widening


def _near_zero_limits(
    past: Floats, age: np.ndarray, seasonality: Seasonality, width_factor: float, first: int
) -> Floats:
    """For a series that has been nearly all zeros, such as a count of errors, a few events are normal."""
    zeros = sum_before(past == 0)[first:]
    filled = sum_before(np.abs(past) > 0)[first:]
    is_near_zero = (zeros >= seasonality.warm_up) & (2 * filled <= np.maximum(age[first:], 0))
    if not is_near_zero.any():
        return np.full(is_near_zero.shape, np.nan)
    width = WIDTH_IN_ERRORS * width_factor * geometric_mean_before(np.abs(past))[first:]
    around_zero = np.multiply.outer([0, -1, 1, 0, 0], width)
    return np.where(is_near_zero, around_zero, np.nan)


def _expect_monthly_batches(
    limits: Floats, values: Floats, calendar: list[Occasion], is_rarely_filled: Flags
) -> None:
    """A series that is rarely filled, but always was on this day of the month, may not be empty on it."""
    for period in np.flatnonzero(is_rarely_filled.any(axis=1)):
        expected, low, high = limits[:3, period]
        for earlier in calendar[period].recurrences:
            if BEFORE_START in earlier or len(set(earlier)) < 3:
                continue
            batch = median(values[earlier])
            always_came = (values[earlier] * batch > 0).all(axis=0)
            is_due = is_rarely_filled[period] & always_came & ~np.isnan(expected)
            expected[is_due] = batch[is_due]
            low[is_due] = np.where(batch > 0, batch / 100, np.minimum(low, 2 * batch))[is_due]
            high[is_due] = np.where(batch < 0, batch / 100, np.maximum(high, 2 * batch))[is_due]


def _correct_for_row_counts(limits: Floats, allowance: Floats, is_emptied: Flags, signed: Flags) -> None:
    """A sum of few rows may hold a large one. A sum of many may not lose them all, however it varies."""
    expected, low, high, below, above = limits
    np.maximum(high, expected + allowance, out=high)
    np.minimum(low, expected - allowance, out=low, where=signed)
    leeway = np.maximum(below, above)
    np.maximum(low, (expected - leeway) / 100, out=low, where=is_emptied & (expected > leeway))


def _median_and_range(misses: Floats) -> Floats:
    return np.array([median(misses), np.fmin.reduce(misses), np.fmax.reduce(misses)])


def _pick(choices: Floats, chosen: np.ndarray) -> Floats:
    """For each group, the chosen one of [choices, groups]."""
    return np.take_along_axis(choices, chosen[None], 0).reshape(-1)
