"""The cause search's entry point: from actual and expected figures to `Cause`s.

Each cell gets a deviation, a size that the deviation would follow if it were spread evenly, and the part of
the deviation that a single row could have made. `significance` picks the segments from those.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dvkit.analysis.arrays import Flags, Floats
from dvkit.analysis.causes.segments import Cells, DimensionValues, Segment
from dvkit.analysis.causes.significance import MIN_CONTROL_SHARE, significant_segments
from dvkit.errors import DvkitError

# Sums that differ by less than this part differ only in the order in which floats were added.
ROUNDING = 1e-12
# The row that goes astray in a sum may well be this many times the average row.
LARGE_ROW = 3
# A ratio's cell weighs mostly by its expected numerator, and this much by its denominator.
DENOMINATOR_WEIGHT = 0.2
# A cell's size follows its actual figure only this far, or a unit error would dwarf all sound cells.
MAX_GROWTH = 5
NEARLY_ALL = 0.9
# If this part of the rows lies in cells that agree exactly, any deviation is an error and not noise.
EXACT = 0.1
# So many wrong cells show a pattern by their rows, if there is one.
MIN_WRONG_CELLS = 20

Figures = ArrayLike | tuple[ArrayLike, ArrayLike]
SegmentShares = dict[Segment, float]


@dataclass(frozen=True)
class Cause:
    """A segment that accounts for `share` of all the deviation, counted in absolute terms.

    `actual` and `expected` are the segment's own sum or ratio; a ratio of no rows is NaN.
    `equivalent` holds other descriptions of the very same cells. `mix` says that the segment moved
    the overall ratio by growing or shrinking, not by a change in its own ratio. In a reconciliation,
    `measures` holds its share of the gap in each measure of which it is a cause; the other figures are
    the first one's.
    """

    segment: dict[str, Any]
    share: float
    actual: float
    expected: float
    equivalent: tuple[dict[str, Any], ...] = ()
    mix: bool = False
    measures: dict[str, float] = field(default_factory=dict)


def search(
    dimensions: Mapping[str, DimensionValues],
    actual: Figures,
    expected: Figures,
    *,
    rows: ArrayLike | None = None,
    strays: ArrayLike = 0,
) -> list[Cause]:
    """The segments that account for `actual` differing from `expected`, best first; [] if spread evenly.

    Every array has one entry for each cell, a combination of dimension values. `actual` and `expected`
    are both an array, or both a (numerator, denominator) pair. `rows` counts the rows behind each
    cell, on the side that has more; with it, a few large rows are not mistaken for a pattern.
    `strays` counts those that are known to be lost, extra or offending.
    """
    observed = _numbers("actual", actual)
    baseline = _numbers("expected", expected)
    if observed.shape != baseline.shape or not observed.ndim or observed.shape[:-1] not in ((), (2,)):
        raise DvkitError("actual and expected must be equally long, and both sums or both ratios.")
    counts = None if rows is None else _numbers("rows", rows)
    if counts is not None and counts.shape != observed.shape[-1:]:
        raise DvkitError("rows must hold one count for each cell.")
    cells = Cells(dimensions, observed.shape[-1])
    if not cells.labels:
        return []

    known = np.broadcast_to(_numbers("strays", strays), observed.shape[-1:])
    if observed.ndim == 1:
        mix = False
        shares = _in_sums(cells, observed, baseline, counts, known)
    else:
        shares, mix = _in_ratios(cells, observed, baseline, observed[1] if counts is None else counts, known)
    causes = []
    for segment, share in shares.items():
        name, *others = cells.descriptions(segment)
        inside = cells.inside(segment)
        causes.append(
            Cause(name, share, _total(observed, inside), _total(baseline, inside), tuple(others), mix)
        )
    return sorted(causes, key=lambda cause: -cause.share)


def _numbers(name: str, given: Any) -> Floats:
    try:
        numbers = np.asarray(given, float)
        if np.isfinite(numbers).all():
            return numbers
    except (TypeError, ValueError):
        pass
    raise DvkitError(f"{name} must hold one finite number for each cell; give 0 for an empty cell.")


def _total(figures: Floats, inside: Flags) -> float:
    if figures.ndim == 1:
        return float(figures[inside].sum())
    numerator, denominator = figures[:, inside].sum(axis=1)
    return float(numerator / denominator) if denominator else float("nan")


def _in_sums(
    cells: Cells, observed: Floats, baseline: Floats, rows: Floats | None, strays: Floats
) -> SegmentShares:
    """The causes of a changed sum, sought in the amounts and, in exact data, in the number of wrong rows."""
    shares = _locate(
        cells, observed, baseline, _sizes(np.abs(observed), np.abs(baseline), rows), rows, strays
    )
    deviation = np.abs(_deviation(observed, baseline))
    exact = (deviation == 0) & (baseline != 0)
    if rows is None or _are_counts(observed, rows) or rows[exact].sum() <= EXACT * rows.sum():
        return shares
    wrong = _wrong_rows(deviation, np.where(baseline, baseline, observed), rows, strays)
    if not wrong.any():
        return shares
    # Among amounts of very unequal size a few make the gap, so the rows that are wrong have a say.
    one_row = np.full(len(rows), 1 / wrong.sum())
    counted = _shares(
        cells, significant_segments(cells, wrong * one_row, rows / rows.sum(), one_row), deviation
    )
    if np.count_nonzero(wrong) >= MIN_WRONG_CELLS and sum(shares.values()) < NEARLY_ALL:
        return counted

    def score(found: SegmentShares) -> tuple[float, float]:
        """To account for nearly all of it, and then with the fewest rows."""
        return min(sum(found.values()), NEARLY_ALL), -sum(rows[cells.inside(each)].sum() for each in found)

    return max(shares, counted, key=score)


def _are_counts(figures: Floats, rows: Floats) -> bool:
    return bool(((figures == figures.round()) & (np.abs(figures) <= rows)).all())


def _sizes(now: Floats, usual: Floats, rows: Floats | None) -> Floats:
    """What a sum's deviation would be in proportion to, if it were spread evenly."""
    if not usual.any():
        # Without rows to go by, a cell may be high for being large: only the clean ones set it apart.
        return np.where(now > 0, now, now.sum() / max(np.count_nonzero(now), 1)) if rows is None else rows
    both = (now > 0) & (usual > 0)
    if both.any():
        common_growth = max(np.quantile(now[both] / usual[both], 0.25), 1)
        now = np.minimum(now, MAX_GROWTH * common_growth * (usual + usual[both].mean()))
    # The mean of both sides gives a size to segments that are new, as well as to those that are gone.
    return (now + usual) / 2


def _wrong_rows(deviation: Floats, amount: Floats, rows: Floats, strays: Floats) -> Floats:
    """The strays where they are known, and else a guess of at least one row for each cell that is off."""
    guessed = (deviation > 0) & (rows > 0) & (strays == 0)
    wrong: Floats = strays + guessed
    if guessed.sum() >= MIN_WRONG_CELLS:
        # The cells that are furthest off are taken to be wrong throughout, and the others in proportion.
        off = deviation[guessed] / np.abs(amount[guessed])
        part = np.minimum(off / max(np.quantile(off, 0.9), 1), 1)
        wrong[guessed] = np.maximum((rows[guessed] * part).round(), 1)
    return wrong


def _in_ratios(
    cells: Cells, actual: Floats, expected: Floats, rows: Floats, strays: Floats
) -> tuple[SegmentShares, bool]:
    """The causes of a changed ratio, and whether they lie in the mix of cells and not in their ratios."""
    observed, denominator = actual
    weight = np.abs(denominator)
    if not weight.any() or not expected[1].sum():
        return {}, False
    baseline = denominator * _usual_ratios(cells, expected[0], expected[1])
    size = DENOMINATOR_WEIGHT * weight / weight.sum()
    if baseline.any():
        size += (1 - DENOMINATOR_WEIGHT) * np.abs(baseline) / np.abs(baseline).sum()
    shares = _locate(cells, observed, baseline, size, rows, strays)
    if shares:
        return shares, False
    scaled = expected * denominator.sum() / expected[1].sum()
    if (
        abs(baseline.sum() - scaled[0].sum())
        > abs(observed.sum() - baseline.sum()) + ROUNDING * np.abs(baseline).sum()
    ):
        return _in_sums(cells, denominator, scaled[1], rows, 0 * strays), True
    return {}, False


def _usual_ratios(cells: Cells, numerator: Floats, denominator: Floats) -> Floats:
    """Each cell's ratio. One with no past takes the product of the effects of its dimension values."""
    known = denominator != 0
    ratios: Floats = np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=known)
    if known.all():
        return ratios
    lowest = min(ratios.min(), 0)
    weight = np.abs(denominator)
    seen = (ratios - lowest) * weight
    guess = np.full(len(numerator), seen.sum() / weight.sum())
    # One pass of iterative proportional fitting.
    for terms in cells.terms:
        real = np.bincount(terms, seen)
        guessed = np.bincount(terms, guess * weight)
        guess *= np.divide(real, guessed, out=np.ones(len(real)), where=guessed > 0)[terms]
    return np.where(known, ratios, guess + lowest)


def _deviation(observed: Floats, baseline: Floats) -> Floats:
    deviation = np.where(np.abs(observed - baseline) > ROUNDING * np.abs(baseline), observed - baseline, 0)
    # A lost refund is a loss too, although it raises the sum.
    return np.where((baseline < 0) | ((baseline == 0) & (observed < 0)), -deviation, deviation)


def _locate(
    cells: Cells, observed: Floats, baseline: Floats, size: Floats, rows: Floats | None, strays: Floats
) -> SegmentShares:
    """The significant segments, each with its share of the deviation."""
    deviation = _deviation(observed, baseline) * (size > 0)
    gross = np.abs(deviation).sum()
    if not gross:
        return {}
    of_a_stray = np.abs(deviation) * (strays > 0) / np.maximum(strays, 1)
    row_effect = np.maximum(_row_effect(observed, baseline, rows), of_a_stray) / gross
    deviation = deviation / gross
    size = size / size.sum()
    shares = _shares(cells, significant_segments(cells, deviation, size, row_effect), deviation)

    # Where most cells agree exactly there is no noise, and errors that cancel are errors all the same.
    cancelling = size[deviation == 0].sum() >= MIN_CONTROL_SHARE and deviation.min() < 0 < deviation.max()
    if cancelling and sum(abs(deviation[cells.inside(each)].sum()) for each in shares) < NEARLY_ALL:
        errors = np.abs(deviation)
        return _shares(cells, significant_segments(cells, errors, size, row_effect), errors) or shares
    return shares


def _row_effect(observed: Floats, baseline: Floats, rows: Floats | None) -> Floats:
    """How much of each cell's deviation a single row could have made."""
    least = float((observed == observed.round()).all())
    if rows is None or _are_counts(observed, rows):
        return np.full(len(observed), least)
    gap = np.abs(observed - baseline)
    value = np.maximum(np.abs(observed), np.abs(baseline))
    row = np.divide(value, rows, out=np.full(len(observed), value.sum() / max(rows.sum(), 1)), where=rows > 0)
    part = np.minimum(gap / np.where(value > 0, value, 1), 1)
    if _is_scaled(part[gap > ROUNDING * value], rows[gap > ROUNDING * value]):
        return np.asarray(row * part)
    # A cell that is wholly gone took its small rows with it, so the allowance fades as the gap grows.
    large_row = row * (1 + (LARGE_ROW - 1) * (1 - part))
    return np.asarray(np.minimum(large_row, gap).clip(least))


def _is_scaled(part: Floats, rows: Floats) -> bool:
    """Whether cells are off by one factor that whole rows do not give, so that every row had changed."""
    whole_rows = np.isclose(part * rows, (part * rows).round())
    alike = np.isclose(part, np.median(part), rtol=0.01, atol=0) & ~whole_rows
    return bool(alike.sum() >= max(3, len(part) / 2))


def _shares(cells: Cells, segments: list[Segment], deviation: Floats) -> SegmentShares:
    """Cells in two segments count for the first, and the unexplained cells count as one more part."""
    rest = np.ones(len(deviation), bool)
    parts = {}
    for segment in segments:
        inside = cells.inside(segment)
        parts[segment] = abs(deviation[inside & rest].sum())
        rest &= ~inside
    total = sum(parts.values()) + abs(deviation[rest].sum())
    return {segment: float(part / total) for segment, part in parts.items()}
