"""The ordinary course of many series at once, learned one period at a time."""

import numpy as np

from dvkit.analysis.arrays import Flags, Floats, mean, median
from dvkit.analysis.forecast.seasons import Seasonality
from dvkit.analysis.forecast.traits import SeriesTraits

# The share of each day's surprise that goes into the level, the slot, the growth and the typical size.
LEVEL_GAIN = 0.15
SLOT_GAIN = 0.15
GROWTH_GAIN = 0.004
SIZE_GAIN = 0.05
# Errors are averaged over about ten days, and over about ten weeks.
RECENT_GAIN = 0.1
LASTING_GAIN = 0.015
MIN_ERROR = 0.005
# The most that one period counts for, in typical errors: inside the band, and outside it.
CLIP = 3.5
INCIDENT = 1.5

MISSES_FOR_NEW_LEVEL = 4
MISSES_FOR_NEW_SLOT = 3
MIN_KNEE = 0.02
ROWS_BELOW_KNEE = 10
TINY = 1e-60


class Baseline:
    """Robust exponential smoothing of a weekly profile, its level, its growth and its errors.

    Distances are measured on a warped axis. It is logarithmic far from zero, so that effects multiply,
    and straight below a knee, which lies high for small counts and for a series that changes sign.
    Either way, a distance of 0.1 is about a tenth of the usual value.
    """

    def __init__(self, opening: Floats, rhythm: Seasonality, texture: SeriesTraits) -> None:
        """`opening` holds each group's first few cycles, as [cycles, slots, groups]."""
        groups = opening.shape[-1]
        self.rhythm, self.texture = rhythm, texture
        self.pace = 1 / rhythm.per_day
        self.profile = median(opening)
        self.unseen = np.isnan(self.profile)
        self.profile[self.unseen] = 0
        self.size = _typical_size(self.profile)
        self.size = np.where(self.size > TINY, self.size, mean(np.abs(opening).reshape(-1, groups)) + TINY)

        # The axis depends on the errors, which are measured on the axis: a second round settles both.
        self.lasting = np.zeros(groups)
        for _ in range(2):
            self._set_axis(0)
            closed = (opening[1:] == 0) & (opening[:-1] == 0)
            changes = np.where(closed, np.nan, np.diff(self.warp(opening), axis=0)).reshape(-1, groups)
            drift = np.nan_to_num(median(changes))
            self.lasting = np.fmax(median(np.abs(changes - drift)), MIN_ERROR) ** 2
        # Small counts often repeat themselves exactly, which makes the median change too small.
        by_chance = mean(np.minimum(changes**2 / 2, 2 * texture.row[0] / self.size))
        self.lasting = np.maximum(self.lasting, by_chance)
        drift *= np.abs(drift) > np.sqrt(self.lasting)
        self._shift(-drift * (len(opening) - 1) / 2)
        self.growth = drift / rhythm.cycle
        self.recent = self.lasting.copy()
        self.own = np.tile(self.lasting, (rhythm.per_day if rhythm.per_day > 1 else rhythm.cycle, 1))
        self.covariance, self.variance = 0.3 * self.lasting, self.lasting.copy()
        self.seen, self.last_residual, self.streak, self.former_until, self.miss_rate = np.zeros((5, groups))
        self.slot_streak = np.zeros_like(self.profile)
        self.former, self.former_size = self.profile.copy(), self.size.copy()

    def warp(self, values: Floats) -> Floats:
        """Values on the warped axis."""
        return np.asarray(np.arcsinh(values / self.knee) * self.stretch)

    def unwarp(self, warped: Floats) -> Floats:
        """The inverse of `warp`."""
        return np.asarray(np.sinh(warped / self.stretch) * self.knee)

    def predict(self, now: int) -> tuple[Floats, Floats]:
        """The ordinary value of the next period and its typical error, both on the warped axis."""
        self._set_axis(now)
        self.now, self.slot = now, now % self.rhythm.cycle
        usual = self.profile[self.slot]
        span = np.sqrt(usual**2 + self.knee**2)
        # A slot with little volume, such as a night hour or a closed Sunday, says little about the others.
        self.weight = np.minimum(2 * span / self.size, 1)
        self.usual = self.warp(usual)
        persistence = _between(self.covariance / self.variance, 0, 0.9)
        self.carried = persistence * self.last_residual * self.weight * (usual != 0)

        own = self.own[self.slot % len(self.own)]
        learned = np.maximum((self.recent + self.lasting + own) / 3, own * (1 - self.weight))
        sampling = self.row * (np.abs(usual) + self.row) * (self.stretch / span) ** 2
        self.error = np.sqrt(np.maximum(learned, sampling) + MIN_ERROR**2)
        return np.where(self.unseen[self.slot], np.nan, self.usual + self.carried), self.error

    def way_back(self) -> Floats:
        """The distance to the level that was left in the last week, else 0."""
        return np.where(self.now < self.former_until, self.warp(self.former[self.slot]) - self.usual, 0)

    def learn(self, value: Floats, miss: Floats, outside: Flags, *, accepted: bool) -> None:
        """Take in the predicted period's value, which lay `miss` from the prediction."""
        known = ~np.isnan(miss)
        miss = np.where(known, miss, 0)
        normal = known & ~outside
        weight = self.weight * normal
        self.seen += weight
        pace = self.pace
        young = 1 / (self.seen + 6)
        slow = np.maximum(LASTING_GAIN * pace, young)

        clipped = self._learn_errors(value, miss, outside, known, slow)
        residual = (clipped + self.carried) * normal
        self.covariance += slow * weight * (residual * self.last_residual - self.covariance)
        self.variance += slow * weight * (self.last_residual**2 + TINY - self.variance)
        rise = LEVEL_GAIN * pace * weight * residual
        self.last_residual = np.where(weight > 0.5, residual - rise, self.last_residual * (1 - 0.3 * known))
        self.growth += GROWTH_GAIN * pace * weight * (pace * residual - self.growth)

        usual = self.profile[self.slot]
        cleaned = np.where(normal, self.unwarp(self.usual + clipped) * (value != 0), usual)
        usual += _between(young * self.rhythm.cycle / 2, SLOT_GAIN, 2 * SLOT_GAIN) * (cleaned - usual)
        self.size += SIZE_GAIN * pace * weight * ~self.straight * (np.abs(cleaned) + TINY - self.size)
        self._shift(rise + self.growth * (self.seen > 0))
        self._follow_level(value, miss, outside, known & (self.weight > 0.2), accepted)
        self._follow_slot(value, miss, outside, known, accepted)

    def _learn_errors(
        self, value: Floats, miss: Floats, outside: Flags, known: Flags, slow: Floats
    ) -> Floats:
        """Update the typical errors, and give the miss as far as it counts."""
        # An incident counts as an everyday error, unless incidents have become the rule.
        self.miss_rate += RECENT_GAIN * self.pace * known * ((outside & (value != 0)) - self.miss_rate)
        limit = np.where(outside & (self.miss_rate < 0.4), INCIDENT, CLIP) * self.error
        clipped = _between(miss, -limit, limit)
        square, telling = clipped**2, self.weight * known
        self.recent += RECENT_GAIN * self.pace * telling * (square - self.recent)
        self.lasting += slow * telling * (square - self.lasting)
        own = self.own[self.slot % len(self.own)]
        own += RECENT_GAIN * known * (square - own)
        return clipped

    def _set_axis(self, now: int) -> None:
        texture = self.texture
        self.size = np.maximum(self.size, texture.least_row[now])
        # A series steadier than chance would make it, such as a constant, is not a sample of rows.
        implied_row = 2 * self.lasting * self.size
        self.row = _between(implied_row, texture.least_row[now], texture.row[now])
        knee = ROWS_BELOW_KNEE * np.maximum(self.row, implied_row * texture.reaches_zero[now])
        self.knee = np.maximum(knee, np.where(texture.signed[now], 100, MIN_KNEE) * self.size)
        self.stretch = np.sqrt(1 + (self.knee / self.size) ** 2)
        self.straight = self.knee > 5 * self.size

    def _shift(self, distance: Floats) -> None:
        """Move the whole profile along the warped axis. A closed slot stays closed."""
        self.profile *= np.exp(distance * np.sign(self.profile.sum(axis=0)) * ~self.straight)
        if self.straight.any():
            self.profile += distance * self.size * self.straight * (self.profile != 0)

    def _follow_level(
        self, value: Floats, miss: Floats, outside: Flags, telling: Flags, accepted: bool
    ) -> None:
        """Take up a level that has persisted outside the band, and go back if the old one returns."""
        self.streak = np.where(telling, _extended(self.streak, miss, outside), self.streak)
        if (self.now < self.former_until).any():
            way = self.way_back()
            back = (np.abs(way) > self.error) & (np.abs(miss - way) < np.abs(miss) / 2)
            self.profile[:, back], self.size[back] = self.former[:, back], self.former_size[back]
            self.former_until[back] = self.streak[back] = self.last_residual[back] = 0
            outside = outside & ~back
        # Unless it is accepted, emptiness is no new level: it takes weeks to be believed, slot by slot.
        lasting = (np.abs(self.streak) >= max(MISSES_FOR_NEW_LEVEL, self.rhythm.per_day)) & (value != 0)
        moved = outside & telling & (lasting | accepted)
        if not moved.any():
            return
        leaving = moved & (self.now >= self.former_until)
        self.former[:, leaving], self.former_size[leaving] = self.profile[:, leaving], self.size[leaving]
        self.former_until[moved] = self.now + 1 + max(self.rhythm.cycle, 7)
        old, usual, new = self.profile[:, moved], self.profile[self.slot, moved], value[moved]
        adds = self.straight[moved] | (usual == 0)
        self.profile[:, moved] = np.where(adds, old + new - usual, old * new / usual)
        least_size = self.size[moved] * (adds | (new == 0))
        self.size[moved] = np.maximum(_typical_size(self.profile[:, moved]), least_size)
        self.streak[moved] = self.last_residual[moved] = self.slot_streak[:, moved] = 0

    def _follow_slot(self, value: Floats, miss: Floats, outside: Flags, known: Flags, accepted: bool) -> None:
        """Take up one weekday's or hour's value when it is the first, or has persisted outside the band."""
        streak, unseen = self.slot_streak[self.slot], self.unseen[self.slot]
        streak[:] = np.where(known, _extended(streak, miss, outside), streak)
        changed = (np.abs(streak) >= MISSES_FOR_NEW_SLOT - accepted) | unseen
        if changed.any():
            changed &= ~np.isnan(value)
            self.profile[self.slot, changed] = value[changed]
            self.size[changed] = np.maximum(self.size[changed], _typical_size(self.profile[:, changed]))
            streak[changed] = unseen[changed] = 0


def _between(values: Floats, least: Floats | float, most: Floats | float) -> Floats:
    """`np.clip` at a fraction of its overhead."""
    return np.minimum(np.maximum(values, least), most)


def _typical_size(profile: Floats) -> Floats:
    """The size of the slots that carry the volume; never quite 0."""
    return np.asarray((profile**2).sum(axis=0) / (np.abs(profile).sum(axis=0) + TINY) + TINY)


def _extended(streak: Floats, miss: Floats, outside: Flags) -> Floats:
    """The signed length of a run of misses on one side, after one more period."""
    if not outside.any():
        return np.zeros(len(streak))
    direction = np.sign(miss) * outside
    return np.where(streak * direction > 0, streak + direction, direction)
