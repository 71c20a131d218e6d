"""Robust seasonal exponential smoothing (Holt-Winters) of many series at once.

The model of each series is a profile with one value for each slot of the week (a weekday, or an hour of the
week), a rate of growth, an AR(1) term that carries part of the last residual over, and the typical error.
Errors are clipped before they are learned, so an outlier cannot drag the model along.

Distances are measured after an arcsinh transform. It is logarithmic far from zero, so that effects multiply,
and linear below a knee, which lies high for small counts and for a series that changes sign. Either way,
a distance of 0.1 is about a tenth of the usual value.
"""

import numpy as np

from dvkit.analysis.arrays import Flags, Floats, mean, median
from dvkit.analysis.forecast.seasons import Seasonality
from dvkit.analysis.forecast.traits import SeriesTraits

# Smoothing factors: the share of each day's error that goes into each part of the model.
LEVEL_GAIN = 0.15
SLOT_GAIN = 0.15
GROWTH_GAIN = 0.004
SIZE_GAIN = 0.05
# Squared errors are averaged twice: over about ten days, and over about ten weeks.
RECENT_GAIN = 0.1
LONG_RUN_GAIN = 0.015
# Even a constant series gets a band of some width.
MIN_ERROR = 0.005
# The most that one period counts for, in typical errors: inside the band, and outside it.
CLIP_INSIDE = 3.5
CLIP_OUTSIDE = 1.5
# Once this share of periods is outside the band, the band is too narrow, and they count as if inside.
MAX_ALARM_RATE = 0.4
MAX_AUTOCORRELATION = 0.9

# After so many alarms in a row the model adopts the new value. The `lasting` module keeps the alarm open.
ALARMS_FOR_NEW_LEVEL = 4
ALARMS_FOR_NEW_SLOT = 3
# The knee, as a multiple of the series' size: low enough for a log scale, or high enough for a linear one.
LOG_KNEE = 0.02
LINEAR_KNEE = 100
# Counts below this many rows vary by differences rather than by ratios.
ROWS_BELOW_KNEE = 10
# Keeps divisors above zero.
TINY = 1e-60


class Smoother:
    """Call `predict` and then `learn` for each period in turn. Arrays have one entry for each group."""

    def __init__(self, warm_up: Floats, seasonality: Seasonality, traits: SeriesTraits) -> None:
        """`warm_up` holds each group's first few cycles, as [cycles, slots, groups]."""
        groups = warm_up.shape[-1]
        self.seasonality = seasonality
        self.traits = traits
        # Gains are given for a day, and shared among its periods.
        self.day_fraction = 1 / seasonality.per_day

        self.profile = median(warm_up)
        self.slot_is_unseen = np.isnan(self.profile)
        self.profile[self.slot_is_unseen] = 0
        size = _typical_size(self.profile)
        mean_size = mean(np.abs(warm_up).reshape(-1, groups)) + TINY
        self.size = np.where(size > TINY, size, mean_size)

        self._estimate_error_and_growth(warm_up)
        self.recent_variance = self.long_run_variance.copy()
        # One for each hour of the day or, in a daily series, for each weekday.
        kinds_of_slot = seasonality.per_day if seasonality.per_day > 1 else seasonality.cycle
        self.slot_variances = np.tile(self.long_run_variance, (kinds_of_slot, 1))

        self.residual_covariance = 0.3 * self.long_run_variance
        self.residual_variance = self.long_run_variance.copy()
        self.last_residual = np.zeros(groups)
        self.periods_learned = np.zeros(groups)

        # Streaks count alarms in a row, and are negative for those below the band.
        self.alarm_rate = np.zeros(groups)
        self.streak = np.zeros(groups)
        self.slot_streaks = np.zeros_like(self.profile)

        # After a change of level, the former one is remembered until this period.
        self.former_until = np.zeros(groups)
        self.former_profile = self.profile.copy()
        self.former_size = self.size.copy()

    def _estimate_error_and_growth(self, warm_up: Floats) -> None:
        """Start both from the changes between one cycle of the warm-up and the next."""
        groups = warm_up.shape[-1]
        stays_closed = (warm_up[1:] == 0) & (warm_up[:-1] == 0)
        # The transform depends on the errors, which are measured after it. A second round settles both.
        self.long_run_variance = np.zeros(groups)
        for _ in range(2):
            self._fit_transform(0)
            changes = np.diff(self.transform(warm_up), axis=0)
            changes = np.where(stays_closed, np.nan, changes).reshape(-1, groups)
            drift = np.nan_to_num(median(changes))
            self.long_run_variance = np.fmax(median(np.abs(changes - drift)), MIN_ERROR) ** 2

        # Small counts often repeat themselves exactly, which makes the median change too small.
        sampling_variance = mean(np.minimum(changes**2 / 2, 2 * self.traits.max_row_size[0] / self.size))
        self.long_run_variance = np.maximum(self.long_run_variance, sampling_variance)

        drift *= np.abs(drift) > np.sqrt(self.long_run_variance)
        self.growth = drift / self.seasonality.cycle
        # The median lies in the middle of the warm-up, and the first prediction is for its start.
        self._shift_profile(-drift * (len(warm_up) - 1) / 2)

    def transform(self, values: Floats) -> Floats:
        """Values on the scale on which distances are measured."""
        return np.asarray(np.arcsinh(values / self.knee) * self.stretch)

    def inverse(self, transformed: Floats) -> Floats:
        """The inverse of `transform`."""
        return np.asarray(np.sinh(transformed / self.stretch) * self.knee)

    def predict(self, period: int) -> tuple[Floats, Floats]:
        """The period's value if the calendar has no effect, and its typical error, both transformed."""
        self._fit_transform(period)
        self.period = period
        self.slot = period % self.seasonality.cycle
        slot_value = self.profile[self.slot]
        self.usual = self.transform(slot_value)

        # A slot with little volume, such as a night hour or a closed Sunday, says little about the others.
        slot_size = np.sqrt(slot_value**2 + self.knee**2)
        self.weight = np.minimum(2 * slot_size / self.size, 1)

        autocorrelation = _clip(self.residual_covariance / self.residual_variance, 0, MAX_AUTOCORRELATION)
        self.carried_over = autocorrelation * self.last_residual * self.weight * (slot_value != 0)

        slot_variance = self._slot_variance()
        blended = (self.recent_variance + self.long_run_variance + slot_variance) / 3
        learned_variance = np.maximum(blended, slot_variance * (1 - self.weight))
        poisson_variance = self.row_size * (np.abs(slot_value) + self.row_size)
        sampling_variance = poisson_variance * (self.stretch / slot_size) ** 2
        self.error = np.sqrt(np.maximum(learned_variance, sampling_variance) + MIN_ERROR**2)

        prediction = np.where(self.slot_is_unseen[self.slot], np.nan, self.usual + self.carried_over)
        return prediction, self.error

    def distance_to_former_level(self) -> Floats:
        """The distance to the level that was left in the last week, else 0."""
        distance = self.transform(self.former_profile[self.slot]) - self.usual
        return np.where(self.period < self.former_until, distance, 0)

    def learn(self, value: Floats, miss: Floats, outside: Flags, *, accepted: bool) -> None:
        """Take in the predicted period's value, which lay `miss` from the prediction."""
        known = ~np.isnan(miss)
        miss = np.where(known, miss, 0)
        normal = known & ~outside
        weight = self.weight * normal
        self.periods_learned += weight
        # A young series learns as a running mean does, until the fixed gains are the larger.
        running_mean_gain = 1 / (self.periods_learned + 6)
        long_run_gain = np.maximum(LONG_RUN_GAIN * self.day_fraction, running_mean_gain)

        clipped = self._learn_errors(value, miss, outside, known, long_run_gain)
        residual = (clipped + self.carried_over) * normal
        level_change = LEVEL_GAIN * self.day_fraction * weight * residual
        self._learn_autocorrelation(residual, long_run_gain * weight)
        faded_residual = self.last_residual * (1 - 0.3 * known)
        self.last_residual = np.where(weight > 0.5, residual - level_change, faded_residual)
        growth_error = self.day_fraction * residual - self.growth
        self.growth += GROWTH_GAIN * self.day_fraction * weight * growth_error

        slot_value = self.profile[self.slot]
        cleaned = np.where(normal, self.inverse(self.usual + clipped) * (value != 0), slot_value)
        slot_gain = _clip(running_mean_gain * self.seasonality.cycle / 2, SLOT_GAIN, 2 * SLOT_GAIN)
        self.profile[self.slot] += slot_gain * (cleaned - slot_value)
        size_error = np.abs(cleaned) + TINY - self.size
        self.size += SIZE_GAIN * self.day_fraction * weight * ~self.is_linear * size_error
        self._shift_profile(level_change + self.growth * (self.periods_learned > 0))

        self._follow_level(value, miss, outside, known & (self.weight > 0.2), accepted)
        self._follow_slot(value, miss, outside, known, accepted)

    def _slot_variance(self) -> Floats:
        """A view, so that it can be updated in place."""
        variance: Floats = self.slot_variances[self.slot % len(self.slot_variances)]
        return variance

    def _learn_errors(
        self, value: Floats, miss: Floats, outside: Flags, known: Flags, long_run_gain: Floats
    ) -> Floats:
        """Update the variances, and return the miss clipped to what it counts for."""
        is_alarm = outside & (value != 0)
        self.alarm_rate += RECENT_GAIN * self.day_fraction * known * (is_alarm - self.alarm_rate)
        is_incident = outside & (self.alarm_rate < MAX_ALARM_RATE)
        limit = np.where(is_incident, CLIP_OUTSIDE, CLIP_INSIDE) * self.error
        clipped = _clip(miss, -limit, limit)

        square = clipped**2
        weight = self.weight * known
        self.recent_variance += RECENT_GAIN * self.day_fraction * weight * (square - self.recent_variance)
        self.long_run_variance += long_run_gain * weight * (square - self.long_run_variance)
        slot_variance = self._slot_variance()
        slot_variance += RECENT_GAIN * known * (square - slot_variance)
        return clipped

    def _learn_autocorrelation(self, residual: Floats, gain: Floats) -> None:
        self.residual_covariance += gain * (residual * self.last_residual - self.residual_covariance)
        self.residual_variance += gain * (self.last_residual**2 + TINY - self.residual_variance)

    def _fit_transform(self, period: int) -> None:
        """Place the knee, by the series' size and by what one row adds to it."""
        traits = self.traits
        self.size = np.maximum(self.size, traits.min_row_size[period])
        # A series steadier than chance would make it, such as a constant, is not a sample of rows.
        implied_row_size = 2 * self.long_run_variance * self.size
        self.row_size = _clip(implied_row_size, traits.min_row_size[period], traits.max_row_size[period])

        step_size = np.maximum(self.row_size, implied_row_size * traits.reaches_zero[period])
        min_knee = np.where(traits.signed[period], LINEAR_KNEE, LOG_KNEE) * self.size
        self.knee = np.maximum(ROWS_BELOW_KNEE * step_size, min_knee)
        self.stretch = np.sqrt(1 + (self.knee / self.size) ** 2)
        self.is_linear = self.knee > 5 * self.size

    def _shift_profile(self, distance: Floats) -> None:
        """Move all slots by a transformed distance. A closed slot stays closed."""
        sign = np.sign(self.profile.sum(axis=0))
        self.profile *= np.exp(distance * sign * ~self.is_linear)
        if self.is_linear.any():
            self.profile += distance * self.size * self.is_linear * (self.profile != 0)

    def _follow_level(
        self, value: Floats, miss: Floats, outside: Flags, informative: Flags, accepted: bool
    ) -> None:
        """Adopt a level that has persisted outside the band, and go back if the former one returns."""
        self.streak = np.where(informative, _extend_streak(self.streak, miss, outside), self.streak)
        if (self.period < self.former_until).any():
            outside = outside & ~self._restore_former_level(miss)

        has_persisted = np.abs(self.streak) >= max(ALARMS_FOR_NEW_LEVEL, self.seasonality.per_day)
        # Unless it is accepted, emptiness is no new level: it takes weeks to be believed, slot by slot.
        is_believed = (has_persisted & (value != 0)) | accepted
        moved = outside & informative & is_believed
        if moved.any():
            self._adopt_level(moved, value[moved])

    def _restore_former_level(self, miss: Floats) -> Flags:
        """Go back in the groups whose value is near their former level, and return those."""
        distance = self.distance_to_former_level()
        is_back = (np.abs(distance) > self.error) & (np.abs(miss - distance) < np.abs(miss) / 2)
        self.profile[:, is_back] = self.former_profile[:, is_back]
        self.size[is_back] = self.former_size[is_back]
        self.former_until[is_back] = 0
        self.streak[is_back] = 0
        self.last_residual[is_back] = 0
        return np.asarray(is_back)

    def _adopt_level(self, moved: Flags, new_value: Floats) -> None:
        """Move the profiles of some groups so that the current slot has the new value."""
        is_first_move = moved & (self.period >= self.former_until)
        self.former_profile[:, is_first_move] = self.profile[:, is_first_move]
        self.former_size[is_first_move] = self.size[is_first_move]
        self.former_until[moved] = self.period + 1 + max(self.seasonality.cycle, 7)

        profile = self.profile[:, moved]
        old_value = self.profile[self.slot, moved]
        is_additive = self.is_linear[moved] | (old_value == 0)
        added = profile + new_value - old_value
        multiplied = profile * new_value / old_value
        self.profile[:, moved] = np.where(is_additive, added, multiplied)

        min_size = self.size[moved] * (is_additive | (new_value == 0))
        self.size[moved] = np.maximum(_typical_size(self.profile[:, moved]), min_size)
        self.streak[moved] = 0
        self.last_residual[moved] = 0
        self.slot_streaks[:, moved] = 0

    def _follow_slot(self, value: Floats, miss: Floats, outside: Flags, known: Flags, accepted: bool) -> None:
        """Adopt one weekday's or hour's value when it is the first, or has persisted outside the band."""
        streak = self.slot_streaks[self.slot]
        is_unseen = self.slot_is_unseen[self.slot]
        streak[:] = np.where(known, _extend_streak(streak, miss, outside), streak)
        alarms_needed = ALARMS_FOR_NEW_SLOT - 1 if accepted else ALARMS_FOR_NEW_SLOT
        changed = (np.abs(streak) >= alarms_needed) | is_unseen
        if not changed.any():
            return
        changed &= ~np.isnan(value)
        self.profile[self.slot, changed] = value[changed]
        self.size[changed] = np.maximum(self.size[changed], _typical_size(self.profile[:, changed]))
        streak[changed] = 0
        is_unseen[changed] = False


def _clip(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """`np.clip` at a fraction of its overhead."""
    return np.minimum(np.maximum(values, low), high)


def _typical_size(profile: Floats) -> Floats:
    """The mean of the slots weighted by their own size, so that quiet ones hardly count; never quite 0."""
    return np.asarray((profile**2).sum(axis=0) / (np.abs(profile).sum(axis=0) + TINY) + TINY)


def _extend_streak(streak: Floats, miss: Floats, outside: Flags) -> Floats:
    """The signed length of a run of alarms on one side, after one more period."""
    if not outside.any():
        return np.zeros(len(streak))
    direction = np.sign(miss) * outside
    return np.where(streak * direction > 0, streak + direction, direction)
