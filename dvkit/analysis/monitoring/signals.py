"""The shares of rows that are watched, each derived from a histogram.

Everything about a column becomes a share: of empty values, of values from each size on, of each common
value. So one method can judge them all, and one budget of false alarms can cover them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvkit.analysis.arrays import Flags, Floats, sum_before
from dvkit.analysis.monitoring.histograms import RARE, Aspect, Histogram, is_whole
from dvkit.engines.column import Column

# A value has a signal of its own from this share of the rows on.
COMMON = 0.02
# A value counts as new while it has had no more than this share of the rows.
UNSEEN = 1e-4
# What fewer rows than this share have is taken as something that does not happen.
NEGLIGIBLE = 1e-3
# At first every value is new.
PERIODS_TO_KNOW_VALUES = 7
# What is common is settled without the latest periods, in which a change may still be open.
RECENT_PERIODS = 28
# What holds in this part of the periods is the rule, and the others had faults.
NEARLY_ALWAYS = 0.9
# A date that stands still, such as that of a full reload, passes through more bins of lag than this.
MAX_USUAL_LAGS = 4
# A period is held against so many before it. With fewer filled bins than this, two can be equal by chance.
PERIODS_COMPARED = 7
MIN_BINS_COMPARED = 20


class Family(Enum):
    """Signals of one family go astray together, so their past errors are also compared with each other."""

    EMPTY = "empty"
    EMPTY_ALONE = "empty alone"
    NEGATIVE = "negative"
    ZERO = "zero"
    SIZE = "size"
    FAR_SIZE = "far size"
    LAG = "lag"
    LENGTH = "length"
    FORM = "form"
    VALUE = "value"
    NEW_VALUE = "new value"
    HOUR = "hour"
    REPEATED = "repeated"
    DOUBLED = "doubled"
    RELOADED = "reloaded"


@dataclass(frozen=True, eq=False)
class Signal:
    family: Family
    histogram: Histogram
    column: Column | None
    """None where it is about the rows as a whole."""
    counts: Floats
    totals: Floats
    """For each period, the rows that the signal counts, and those of which they are a share."""
    subject: Any = None
    """The bin that is counted, or the first of those; for `EMPTY_ALONE`, the column that is filled; for
    `RELOADED`, the earlier period that each period is equal to."""

    def counts_since(self, period: int) -> Floats:
        """The counts, where a value that was new in that period remains so."""
        if self.family is not Family.NEW_VALUE:
            return self.counts
        return np.asarray(self.histogram.counts @ unseen(self.histogram)[period])


def signals_of(histograms: Sequence[Histogram]) -> list[Signal]:
    signals: list[Signal] = []
    columns_seen = set()
    for histogram in histograms:
        aspect = histogram.binning.aspect
        columns = histogram.binning.columns
        if len(columns) == 1 and columns not in columns_seen:
            columns_seen.add(columns)
            signals.append(
                Signal(Family.EMPTY, histogram, columns[0], histogram.empty, row_counts(histogram))
            )
        if histogram.bins:
            signals += _DERIVATIONS[aspect](histogram)
    return [*signals, *_reloads(histograms)]


def row_counts(histogram: Histogram) -> Floats:
    """The number of rows in each period."""
    return np.asarray(histogram.counts.sum(axis=1) + histogram.empty)


def unseen(histogram: Histogram) -> Flags:
    """For each period and bin, whether the periods before have practically no row in it."""
    before = sum_before(histogram.counts)
    is_unseen = before <= UNSEEN * before.sum(axis=1, keepdims=True)
    return np.asarray(is_unseen | [each is RARE for each in histogram.bins])


def settled_periods(totals: Floats) -> NDArray[np.intp]:
    """The periods with rows, but for the recent ones."""
    filled = np.flatnonzero(totals)
    return filled[: max(len(filled) - RECENT_PERIODS, len(filled) // 2)]


def _settled_share(counts: Floats, totals: Floats) -> Floats:
    """The share of each column of `counts`, in the periods before the recent ones."""
    settled = settled_periods(totals)
    return np.asarray(counts[settled].sum(axis=0) / max(totals[settled].sum(), 1))


def _among_filled(family: Family, histogram: Histogram, counts: Floats, subject: Any = None) -> Signal:
    columns = histogram.binning.columns
    column = columns[0] if columns else None
    return Signal(family, histogram, column, counts, histogram.counts.sum(axis=1), subject)


def _from_each_bin_on(histogram: Histogram) -> Floats:
    return np.cumsum(histogram.counts[:, ::-1], axis=1)[:, ::-1]


def _cumulative(family: Family, histogram: Histogram) -> Iterator[Signal]:
    counts = _from_each_bin_on(histogram)
    for number in range(1, len(histogram.bins)):
        yield _among_filled(family, histogram, counts[:, number], histogram.bins[number])


def _hours(histogram: Histogram) -> Iterator[Signal]:
    return _cumulative(Family.HOUR, histogram)


def _lengths(histogram: Histogram) -> Iterator[Signal]:
    return _cumulative(Family.LENGTH, histogram)


def _usual_bins(histogram: Histogram) -> NDArray[np.intp]:
    """Those between the negligible tails."""
    counts = _from_each_bin_on(histogram)
    shares = _settled_share(counts, counts[:, 0])
    return np.array(histogram.bins)[(shares >= NEGLIGIBLE) & (np.append(shares[1:], 0) <= 1 - NEGLIGIBLE)]


def _leaps(histogram: Histogram) -> set[int]:
    """The bins whose lower edge is passed only by leaving the usual bins and their neighbours."""
    usual = _usual_bins(histogram)
    if not usual.size:
        return set()
    neighbours = pairwise(np.array(histogram.bins).tolist())
    return {upper for lower, upper in neighbours if lower < usual[0] - 1 or upper > usual[-1] + 1}


def _is_counter(histogram: Histogram) -> bool:
    """Whether whole numbers are no smaller than those of the period before, as serial numbers are."""
    is_filled = histogram.counts[settled_periods(histogram.counts.sum(axis=1))] > 0
    if not is_whole(histogram.binning.columns[0]) or len(is_filled) < 2:
        return False
    lowest = is_filled.argmax(axis=1)
    highest = is_filled.cumsum(axis=1).argmax(axis=1)
    return bool(np.mean(lowest[1:] >= highest[:-1]) >= NEARLY_ALWAYS)


def _lags(histogram: Histogram) -> Iterator[Signal]:
    """Only leaps count, since a date such as that of the last update is nearer in rows that are young."""
    earlier = histogram.counts[:-1]
    if len(set(earlier[earlier.any(axis=1)].argmax(axis=1))) <= MAX_USUAL_LAGS:
        leaps = _leaps(histogram)
        yield from (signal for signal in _cumulative(Family.LAG, histogram) if signal.subject in leaps)


def _sizes(histogram: Histogram) -> Iterator[Signal]:
    bins = np.array(histogram.bins)
    counts = _from_each_bin_on(histogram)
    usual = _usual_bins(histogram)
    # A counter passes one power of two after another by design.
    edges = _leaps(histogram) if _is_counter(histogram) else histogram.bins[1:]
    for number, edge in enumerate(bins.tolist()):
        if edge and edge in edges:
            is_near = usual.size and usual[0] <= edge <= usual[-1] + 1
            yield _among_filled(
                Family.SIZE if is_near else Family.FAR_SIZE, histogram, counts[:, number], edge
            )
    for family, members in ((Family.NEGATIVE, bins < 0), (Family.ZERO, bins == 0)):
        if members.any():
            yield _among_filled(family, histogram, histogram.counts @ members)


def _forms(histogram: Histogram) -> Iterator[Signal]:
    for number, form in enumerate(histogram.bins if len(histogram.bins) > 1 else ()):
        yield _among_filled(Family.FORM, histogram, histogram.counts[:, number], form)


def _values(histogram: Histogram) -> Iterator[Signal]:
    filled = histogram.counts.sum(axis=1)
    is_common = _settled_share(histogram.counts, filled) >= COMMON
    for number in np.flatnonzero(is_common).tolist():
        if histogram.bins[number] is not RARE:
            yield _among_filled(Family.VALUE, histogram, histogram.counts[:, number], histogram.bins[number])
    new = (histogram.counts * unseen(histogram)).sum(axis=1)
    new[sum_before(filled > 0) < PERIODS_TO_KNOW_VALUES] = np.nan
    yield _among_filled(Family.NEW_VALUE, histogram, new)


def _copies(histogram: Histogram) -> Iterator[Signal]:
    copies = np.array(histogram.bins)
    yield _among_filled(Family.REPEATED, histogram, histogram.counts @ (copies > 1))
    # Where rows repeat by nature, a double load still shows: it leaves each an even number of times.
    # Each different row counts once here, so that one large group of equal rows weighs little.
    distinct = histogram.counts / copies
    yield Signal(Family.DOUBLED, histogram, None, distinct @ (copies % 2 == 0), distinct.sum(axis=1))


def _patterns(histogram: Histogram) -> Iterator[Signal]:
    """One column is empty while another is filled, for pairs in which that practically never happens."""
    patterns = np.array(histogram.bins)
    totals = histogram.counts.sum(axis=1)
    is_empty = {column: (patterns >> n) % 2 == 1 for n, column in enumerate(histogram.binning.columns)}
    for empty, filled in permutations(is_empty, 2):
        counts = histogram.counts @ (is_empty[empty] & ~is_empty[filled])
        if _settled_share(counts, totals) <= NEGLIGIBLE:
            yield Signal(Family.EMPTY_ALONE, histogram, empty, counts, totals, filled)


def _reloads(histograms: Sequence[Histogram]) -> Iterator[Signal]:
    """All rows of a period whose every count is that of an earlier one, as if an old file came again."""
    of_columns = [each for each in histograms if each.binning.columns]
    compared = [each.counts for each in of_columns if each.binning.aspect is not Aspect.LAG]
    if not compared:
        return
    rows = row_counts(histograms[0])
    counts = np.column_stack([rows, *compared])
    periods = np.flatnonzero(np.count_nonzero(counts, axis=1) >= MIN_BINS_COMPARED).tolist()
    originals = {}
    latest: dict[bytes, int] = {}
    for period in periods:
        content = counts[period].tobytes()
        if content in latest and period - latest[content] <= PERIODS_COMPARED:
            originals[period] = latest[content]
        latest[content] = period
    reloaded = rows * np.isin(np.arange(len(rows)), list(originals))
    # A table of balances or of master data can be the same on many days.
    if _settled_share(reloaded, rows) < COMMON:
        yield Signal(Family.RELOADED, histograms[0], None, reloaded, rows, originals)


_DERIVATIONS = {
    Aspect.COPIES: _copies,
    Aspect.HOUR: _hours,
    Aspect.PATTERN: _patterns,
    Aspect.SIZE: _sizes,
    Aspect.LAG: _lags,
    Aspect.LENGTH: _lengths,
    Aspect.FORM: _forms,
    Aspect.VALUE: _values,
}
