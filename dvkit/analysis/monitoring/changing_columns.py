"""Finds the categories whose values change by design, such as the month, a load's number or a version.

Judged like others, they would alarm at each change, and widen the limits of the whole table.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from dvkit.analysis.arrays import Floats
from dvkit.analysis.monitoring.histograms import Aspect, Form, Histogram
from dvkit.analysis.monitoring.signals import COMMON, NEARLY_ALWAYS, PERIODS_TO_KNOW_VALUES, settled_periods
from dvkit.engines.column import Column

# One change may be a fault, or a decision.
MIN_CHANGES = 2
# A month, a quarter and a year.
MONTHS_IN_A_UNIT = (1, 3, 12)


def changing_columns(histograms: Sequence[Histogram], times: Sequence[datetime]) -> set[Column]:
    found = set()
    for histogram in histograms:
        if histogram.binning.aspect is not Aspect.VALUE:
            continue
        if _follows_the_calendar(histogram.counts, times) or _is_replaced_in_turn(histogram.counts):
            found.add(histogram.binning.columns[0])
    return found


def only_empty_values(histogram: Histogram, columns: set[Column]) -> Histogram:
    """The histogram with all its bins merged, if it is that of one of the columns."""
    if len(histogram.binning.columns) != 1 or histogram.binning.columns[0] not in columns:
        return histogram
    binning = replace(histogram.binning, aspect=Aspect.FORM)
    filled = histogram.counts.sum(axis=1, keepdims=True)
    return Histogram(binning, [Form.OTHER.value], filled, histogram.empty)


def _follows_the_calendar(counts: Floats, times: Sequence[datetime]) -> bool:
    """Whether a period has one value, which changes often, or with each month, quarter or year."""
    totals = counts.sum(axis=1)
    filled = np.flatnonzero(totals).tolist()
    if not filled or np.mean(counts[filled].max(axis=1) / totals[filled]) < NEARLY_ALWAYS:
        return False
    main_value = counts.argmax(axis=1)
    if len(set(main_value[settled_periods(totals)])) > MIN_CHANGES:
        return True
    changes = [main_value[before] != main_value[after] for before, after in pairwise(filled)]
    for months in MONTHS_IN_A_UNIT:
        units = [(12 * times[period].year + times[period].month - 1) // months for period in filled]
        if any(changes) and changes == [before != after for before, after in pairwise(units)]:
            return True
    return False


def _is_replaced_in_turn(counts: Floats) -> bool:
    """Whether common values have arrived at several times, and newcomers have taken over most rows."""
    settled = counts[settled_periods(counts.sum(axis=1))]
    if not settled.size:
        return False
    arrival = (settled > 0).argmax(axis=0)
    is_newcomer = arrival >= PERIODS_TO_KNOW_VALUES
    is_common = settled.sum(axis=0) >= COMMON * settled.sum()
    latest = settled[-PERIODS_TO_KNOW_VALUES:].sum(axis=0)
    have_taken_over = latest[is_newcomer].sum() > latest.sum() / 2
    return bool(have_taken_over) and len(set(arrival[is_newcomer & is_common])) >= MIN_CHANGES
