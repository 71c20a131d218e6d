"""Finds the columns that only restate the date, such as the month or the number of a daily load.

Their values change by design. Judged as categories, they would alarm at each change, and widen all limits.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from dvkit.analysis.monitoring.histograms import Aspect, Form, Histogram
from dvkit.analysis.monitoring.signals import NEARLY_ALWAYS, settled_periods
from dvkit.engines.column import Column

# A constant that has once been changed has had two values.
MIN_VALUES = 3
# A month, a quarter and a year.
MONTHS_IN_A_UNIT = (1, 3, 12)


def calendar_columns(histograms: Sequence[Histogram], times: Sequence[datetime]) -> set[Column]:
    categories = [each for each in histograms if each.binning.aspect is Aspect.VALUE]
    return {each.binning.columns[0] for each in categories if _follows_the_calendar(each, times)}


def only_empty_values(histogram: Histogram, columns: set[Column]) -> Histogram:
    """The histogram with all its bins merged, if it is that of one of the columns."""
    if len(histogram.binning.columns) != 1 or histogram.binning.columns[0] not in columns:
        return histogram
    binning = replace(histogram.binning, aspect=Aspect.FORM)
    filled = histogram.counts.sum(axis=1, keepdims=True)
    return Histogram(binning, [Form.OTHER.value], filled, histogram.empty)


def _follows_the_calendar(histogram: Histogram, times: Sequence[datetime]) -> bool:
    """Whether it has one value in a period, which changes often, or with each month, quarter or year."""
    totals = histogram.counts.sum(axis=1)
    filled = np.flatnonzero(totals)
    values_in_period = np.count_nonzero(histogram.counts[filled], axis=1)
    if not filled.size or np.mean(values_in_period == 1) < NEARLY_ALWAYS:
        return False
    main_value = histogram.counts.argmax(axis=1)
    if len(set(main_value[settled_periods(totals)])) >= MIN_VALUES:
        return True
    changes = [main_value[before] != main_value[after] for before, after in pairwise(filled)]
    for months in MONTHS_IN_A_UNIT:
        units = [(times[period].month - 1) // months + 12 * times[period].year for period in filled]
        if any(changes) and changes == [before != after for before, after in pairwise(units)]:
            return True
    return False
