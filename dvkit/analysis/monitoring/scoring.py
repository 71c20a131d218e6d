"""How unusual each signal is in each period, on a scale where 1 is the table's alarm level.

The forecaster gives the expected shares. An error is measured in units of sampling noise, and then held
against the worst past errors three times: those of its own signal, those of its family, and those of the
whole table. The last step is what keeps false alarms equally rare however many columns there are.

Errors come in channels. Each signal has one, and so has the volume. In a table whose mix swings, a share of
exactly none or all is still rare, so values and hours have a second channel that counts only then. A third
counts the periods for which a value has been absent.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
from numpy.typing import NDArray

from dvkit.analysis.arrays import Flags, Floats, sum_before
from dvkit.analysis.forecast import falls_on, forecast
from dvkit.analysis.monitoring.signals import Family, Signal

# Real rows come in clumps, so a share is never as exact as that of a sample of more than this many.
MAX_EFFECTIVE_ROWS = 2000
# A share must move by this part of the rows to matter. The mix of ordinary values must move further.
MIN_SHIFT = 0.01
MIN_SHIFT_OF_MIX = 0.02
MIN_VANISHED = 0.05
MIX = (Family.SIZE, Family.LENGTH, Family.VALUE, Family.HOUR)
MAY_VANISH = (Family.VALUE, Family.HOUR)
# A value's absence counts once it should have had these rows, and for at most so many periods.
MIN_ROWS_MISSED = 30
MAX_ABSENCE = 21
PERIODS_AVERAGED = 28
# The least scale of an error, in units of sampling noise. Business moves the mix of ordinary values, whereas
# the other signals, such as empty or negative values, seldom move without a fault.
NOISE_FLOOR = 1.5
NOISE_FLOOR_OF_MIX = 3
NOISE_FLOOR_OF_VANISHED = 2
# The volume's error is in units of the forecaster's band, which is about five typical errors wide.
VOLUME_FLOOR = 0.5
# That of an absence is in periods.
ABSENCE_FLOOR = 3
# How much a past error counts for the limit on the other side.
OTHER_SIDE = 0.5
# Added to the volume before its logarithm is taken, so that a few rows more or less count for little.
FEW_ROWS = 10
# The alarm level is passed by this part of the past periods.
FALSE_ALARMS = 0.02
# Limits that are learned from n periods may be too tight by chance, and are widened by this over n.
SHORT_PAST = 3

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Limits:
    """For each channel, the size of the errors downward and upward that just raise an alarm."""

    down: Floats
    up: Floats

    def scores(self, errors: Floats) -> Floats:
        return np.where(errors > 0, errors / self.up, -errors / self.down)


class Scoring:
    """The signals' figures and errors as [periods, channels]. The last channel is the volume."""

    def __init__(
        self,
        signals: Sequence[Signal],
        volume: Floats,
        times: Sequence[datetime],
        holidays: str | None,
        exclude: Collection[date],
        accept: Collection[date],
    ) -> None:
        self.signals = signals
        self.volume = volume
        self.times = times
        may_vanish = [number for number, signal in enumerate(signals) if signal.family in MAY_VANISH]
        values = [number for number, signal in enumerate(signals) if signal.family is Family.VALUE]
        self.signal_numbers = np.array([*range(len(signals)), *may_vanish, *values])
        """For each channel but the volume, the position of its signal."""
        self.volume_channel = len(self.signal_numbers)
        self.is_vanishing = np.arange(self.volume_channel) >= len(signals)
        self.is_absence = np.arange(self.volume_channel) >= len(signals) + len(may_vanish)
        is_mix = np.array([signal.family in MIX for signal in signals])[self.signal_numbers]
        self._min_shift = np.where(is_mix, MIN_SHIFT_OF_MIX, MIN_SHIFT)
        self._min_shift[self.is_vanishing] = MIN_VANISHED
        floors = np.where(is_mix, NOISE_FLOOR_OF_MIX, NOISE_FLOOR)
        floors[self.is_vanishing] = NOISE_FLOOR_OF_VANISHED
        floors[self.is_absence] = ABSENCE_FLOOR
        self._floors = np.append(floors, VOLUME_FLOOR)
        self._groupings = self._group_channels()

        self.totals = np.column_stack([signal.totals for signal in signals])[:, self.signal_numbers]
        counts = np.column_stack([signal.counts for signal in signals])[:, self.signal_numbers]
        shares = counts / np.where(self.totals > 0, self.totals, np.nan)
        self.figures = np.column_stack([shares, volume])

        # The forecaster works on ratios. Around 1, those are the differences that matter for shares.
        series = np.column_stack([shares[:, : len(signals)] + 1, volume])
        band = forecast(
            series, times, holidays=holidays, exclude=exclude, accept=accept, judge=len(times), groups=1
        )
        self._volume_band = band.of_groups(-1)
        expected_shares = np.clip(band.expected[:, self.signal_numbers] - 1, 0, 1)
        self.expected = np.column_stack([expected_shares, self._volume_band.expected])
        is_forecast = ~np.isnan(self.expected[:, 0])
        self.is_judged: Flags = (volume > 0) & is_forecast & ~falls_on(times, exclude)

        absences = self._absences(falls_on(times, accept))
        self.errors, self.matters = self.errors_against(self.expected, slice(None))
        self.errors[:, :-1][:, self.is_absence] = absences * self.matters[:, :-1][:, self.is_absence]

    def signal_of(self, channel: int) -> Signal | None:
        """None for the volume."""
        return None if channel == self.volume_channel else self.signals[self.signal_numbers[channel]]

    def plain_channel(self, channel: int) -> int:
        """The one that judges the same figure whether it has vanished or not."""
        return channel if channel == self.volume_channel else int(self.signal_numbers[channel])

    def has_vanished(self, channel: int) -> bool:
        return channel != self.volume_channel and bool(self.is_vanishing[channel])

    def errors_against(
        self, expected: Floats, periods: int | slice, figures: Floats | None = None
    ) -> tuple[Floats, Flags]:
        """The errors of the periods' figures, or of others in their place, and which are large enough."""
        figures = self.figures[periods] if figures is None else figures
        shares = figures[..., :-1]
        totals = self.totals[periods]
        errors = share_errors(shares, expected[..., :-1], totals)
        errors *= ~self.is_vanishing | (shares == 0) | (shares == 1)
        rows_moved = np.abs(shares - expected[..., :-1]) * totals
        matters = rows_moved >= self._min_shift * self.volume[periods, None]
        volume_error = self._volume_errors(figures[..., -1], expected[..., -1], periods)[..., None]
        return (
            np.concatenate([errors, volume_error], axis=-1),
            np.concatenate([matters, np.ones(volume_error.shape, bool)], axis=-1),
        )

    def normal_range(self, channel: int, expected: Floats, down: Floats, up: Floats) -> tuple[Floats, Floats]:
        """For each period, the lowest and highest figure whose error is within the limits."""
        if channel == self.volume_channel:
            low, least, most, high = self._volume_edges(expected, slice(None))
            lowest = least - (least - low) * down
            highest = most + (high - most) * up
            return np.maximum(np.exp(lowest) - FEW_ROWS, 0), np.exp(highest) - FEW_ROWS
        totals = self.totals[:, channel]
        candidates = np.linspace(0, 1, 1001)[:, None]
        errors = share_errors(candidates, expected, totals)
        is_small = np.abs(candidates - expected) * totals < self._min_shift[channel] * self.volume
        is_normal = is_small | ((errors >= -down) & (errors <= up))
        return np.where(is_normal, candidates, 1).min(axis=0), np.where(is_normal, candidates, 0).max(axis=0)

    def first_limits(self) -> Limits:
        """Those that need no learning: the forecaster's band for the volume, and none for any share."""
        limits = np.append(np.full(self.volume_channel, np.nan), 1)
        return Limits(limits, limits)

    def limits(self, errors: Floats, matters: Flags) -> Limits:
        """Learn the limits from some periods' errors.

        Each past period is scored against the others alone, as a new period will be against all of them.
        """
        up, up_by_others = _worst(np.maximum(errors, -OTHER_SIDE * errors))
        down, down_by_others = _worst(np.maximum(-errors, OTHER_SIDE * errors))
        by_others = np.where(errors > 0, up_by_others, down_by_others)
        ratios = np.abs(errors) / np.sqrt(by_others**2 + self._floors**2) * matters

        weight = np.ones(len(self._floors))
        weight_by_others = np.ones_like(ratios)
        for groups in self._groupings:
            worst, worst_by_others = _worst(largest_by_group(ratios, groups))
            weight *= np.sqrt(np.maximum(worst, 1))[groups]
            weight_by_others *= np.sqrt(np.maximum(worst_by_others, 1))[:, groups]

        largest = (ratios / weight_by_others).max(axis=1)
        level = max(float(np.quantile(largest, 1 - FALSE_ALARMS)), 1) * (1 + SHORT_PAST / len(errors))
        return Limits(
            level * weight * np.hypot(down, self._floors), level * weight * np.hypot(up, self._floors)
        )

    def _group_channels(self) -> list[Positions]:
        """Each channel's group by family, and by family and column."""
        families: list[Hashable] = []
        columns = []
        for channel, number in enumerate(self.signal_numbers):
            signal = self.signals[number]
            is_absence = bool(self.is_absence[channel])
            families.append(("vanished", is_absence) if self.is_vanishing[channel] else signal.family)
            columns.append(signal.column and signal.column.name)
        families.append("volume")
        columns.append(None)
        return [numbered(families), numbered(list(zip(families, columns, strict=True)))]

    def _absences(self, accepted: Flags) -> Floats:
        """For each value, minus the number of periods in a row without it.

        All through an absence, its channel expects the mean share of the weeks before.
        """
        channels = np.flatnonzero(self.is_absence)
        errors = np.zeros((len(self.times), len(channels)))
        length = np.zeros(len(channels))
        rows_missed = np.zeros(len(channels))
        usual = np.zeros(len(channels))
        periods = np.flatnonzero(self.volume)
        shares = np.nan_to_num(self.figures[periods][:, channels])
        earlier = sum_before(np.ones((len(periods), 1)), PERIODS_AVERAGED)
        means = sum_before(shares, PERIODS_AVERAGED) / np.maximum(earlier, 1)
        for period, share, mean in zip(periods, shares, means, strict=True):
            usual = np.where(length > 0, usual, mean)
            is_absent = (share == 0) & (self.totals[period, channels] > 0)
            length = (length + 1) * is_absent
            rows_missed = (rows_missed + usual * self.totals[period, channels]) * is_absent
            is_telling = (length <= MAX_ABSENCE) & (rows_missed >= MIN_ROWS_MISSED)
            errors[period] = -length * is_telling
            self.expected[period, channels] = usual
            if accepted[period]:
                usual[:] = 0
        return errors

    def _volume_edges(self, expected: Floats, periods: int | slice) -> Floats:
        """The logarithms of the band's edges and of the likely range within it, moved to `expected`."""
        band = self._volume_band
        own = band.expected[periods]
        edges = [band.low[periods], own - band.below[periods], own + band.above[periods], band.high[periods]]
        return np.asarray(_log_rows(np.array(edges)) + _log_rows(expected) - _log_rows(own))

    def _volume_errors(self, volume: Floats, expected: Floats, periods: int | slice) -> Floats:
        low, least, most, high = self._volume_edges(expected, periods)
        found = _log_rows(volume)
        with np.errstate(divide="ignore", invalid="ignore"):
            below = np.where((found < least) & (low < least), (found - least) / (least - low), 0)
            above = np.where((found > most) & (high > most), (found - most) / (high - most), 0)
        return np.asarray(below + above)


def _log_rows(rows: Floats) -> Floats:
    """The forecast of a falling volume can be negative, which counts as none."""
    return np.asarray(np.log(np.maximum(rows, 0) + FEW_ROWS))


def share_errors(shares: Floats, expected: Floats, rows: Floats) -> Floats:
    """Differences in units of sampling noise, after a square root has evened out the variance."""
    rows = np.maximum(rows, 1)
    half_a_row = 0.5 / rows
    effective_rows = 1 / (1 / rows + 1 / MAX_EFFECTIVE_ROWS)
    inside = np.sqrt(expected + half_a_row)
    outside = np.sqrt(1 - expected + half_a_row)
    difference = np.sqrt(shares + half_a_row) - np.sqrt(1 - shares + half_a_row) - (inside - outside)
    return np.asarray(np.nan_to_num(2 * difference * np.sqrt(effective_rows) / (inside + outside)))


def numbered(labels: Sequence[Hashable]) -> Positions:
    """A number for each label, counting from 0 in the order of their first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def largest_by_group(values: Floats, groups: Positions) -> Floats:
    """From [periods, channels] to [periods, groups]."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return np.maximum.reduceat(values[:, order], starts, axis=1)


def _worst(values: Floats) -> tuple[Floats, Floats]:
    """For each column the mean of its two largest values, and the same without each period in turn."""
    third, second, first = np.sort(values, axis=0)[-3:]
    without = np.where(values >= second, first + second + third - values, first + second)
    return (first + second) / 2, without / 2
