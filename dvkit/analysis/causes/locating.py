"""Turns sums and ratios into deviations, and the segments that stand out into causes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dvkit.analysis.arrays import Flags, Floats
from dvkit.analysis.causes.culprits import CONTROL, culprits
from dvkit.analysis.causes.segments import Cells, Column, Segment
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
TELLING_CELLS = 20

Figures = ArrayLike | tuple[ArrayLike, ArrayLike]
Shares = dict[Segment, float]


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
    dimensions: Mapping[str, Column],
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
    got, due = _numbers("actual", actual), _numbers("expected", expected)
    if got.shape != due.shape or not got.ndim or got.shape[:-1] not in ((), (2,)):
        raise DvkitError("actual and expected must be equally long, and both sums or both ratios.")
    counts = None if rows is None else _numbers("rows", rows)
    if counts is not None and counts.shape != got.shape[-1:]:
        raise DvkitError("rows must hold one count for each cell.")
    cells = Cells(dimensions, got.shape[-1])
    if not cells.labels:
        return []

    mix, known = False, np.broadcast_to(_numbers("strays", strays), got.shape[-1:])
    if got.ndim == 1:
        shares = _in_sums(cells, got, due, counts, known)
    else:
        shares, mix = _in_ratios(cells, got, due, got[1] if counts is None else counts, known)
    causes = []
    for segment, share in shares.items():
        name, *others = cells.descriptions(segment)
        inside = cells.inside(segment)
        causes.append(Cause(name, share, _total(got, inside), _total(due, inside), tuple(others), mix))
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
    top, bottom = figures[:, inside].sum(axis=1)
    return float(top / bottom) if bottom else float("nan")


def _in_sums(cells: Cells, got: Floats, due: Floats, rows: Floats | None, strays: Floats) -> Shares:
    shares = _locate(cells, got, due, _sizes(np.abs(got), np.abs(due), rows), rows, strays)
    deviation = np.abs(_deviation(got, due))
    exact = (deviation == 0) & (due != 0)
    if rows is None or _are_counts(got, rows) or rows[exact].sum() <= EXACT * rows.sum():
        return shares
    if not (wrong := _wrong_rows(deviation, np.where(due, due, got), rows, strays)).any():
        return shares
    # Among amounts of very unequal size a few make the gap, so the rows that are wrong have a say.
    one_row = np.full(len(rows), 1 / wrong.sum())
    counted = _shares(cells, culprits(cells, wrong * one_row, rows / rows.sum(), one_row), deviation)
    if np.count_nonzero(wrong) >= TELLING_CELLS and sum(shares.values()) < NEARLY_ALL:
        return counted

    def merit(found: Shares) -> tuple[float, float]:
        """To account for nearly all of it, and then with the fewest rows."""
        return min(sum(found.values()), NEARLY_ALL), -sum(rows[cells.inside(each)].sum() for each in found)

    return max(shares, counted, key=merit)


def _are_counts(figures: Floats, rows: Floats) -> bool:
    return bool(((figures == figures.round()) & (np.abs(figures) <= rows)).all())


def _sizes(now: Floats, usual: Floats, rows: Floats | None) -> Floats:
    """What a sum's deviation would be in proportion to, if it were spread evenly."""
    if not usual.any():
        # Without rows to go by, a cell may be high for being large: only the clean ones set it apart.
        return np.where(now > 0, now, now.sum() / max(np.count_nonzero(now), 1)) if rows is None else rows
    if (both := (now > 0) & (usual > 0)).any():
        common_growth = max(np.quantile(now[both] / usual[both], 0.25), 1)
        now = np.minimum(now, MAX_GROWTH * common_growth * (usual + usual[both].mean()))
    # The mean of both sides gives a size to segments that are new, as well as to those that are gone.
    return (now + usual) / 2


def _wrong_rows(deviation: Floats, amount: Floats, rows: Floats, strays: Floats) -> Floats:
    """The strays where they are known, and else a guess of at least one row for each cell that is off."""
    guessed = (deviation > 0) & (rows > 0) & (strays == 0)
    wrong: Floats = strays + guessed
    if guessed.sum() >= TELLING_CELLS:
        # The cells that are furthest off are taken to be wrong throughout, and the others in proportion.
        off = deviation[guessed] / np.abs(amount[guessed])
        part = np.minimum(off / max(np.quantile(off, 0.9), 1), 1)
        wrong[guessed] = np.maximum((rows[guessed] * part).round(), 1)
    return wrong


def _in_ratios(
    cells: Cells, actual: Floats, expected: Floats, rows: Floats, strays: Floats
) -> tuple[Shares, bool]:
    """The causes of a changed ratio, and whether they lie in the mix of cells and not in their ratios."""
    (got, bottom), weight = actual, np.abs(actual[1])
    if not weight.any() or not expected[1].sum():
        return {}, False
    due = bottom * _usual_ratios(cells, expected[0], expected[1])
    size = DENOMINATOR_WEIGHT * weight / weight.sum()
    if due.any():
        size += (1 - DENOMINATOR_WEIGHT) * np.abs(due) / np.abs(due).sum()
    if shares := _locate(cells, got, due, size, rows, strays):
        return shares, False
    scaled = expected * bottom.sum() / expected[1].sum()
    if abs(due.sum() - scaled[0].sum()) > abs(got.sum() - due.sum()) + ROUNDING * np.abs(due).sum():
        return _in_sums(cells, bottom, scaled[1], rows, 0 * strays), True
    return {}, False


def _usual_ratios(cells: Cells, top: Floats, bottom: Floats) -> Floats:
    """Each cell's ratio. One with no past takes the product of the effects of its dimension values."""
    known = bottom != 0
    ratios: Floats = np.divide(top, bottom, out=np.zeros(len(top)), where=known)
    if known.all():
        return ratios
    lowest, weight = min(ratios.min(), 0), np.abs(bottom)
    seen = (ratios - lowest) * weight
    guess = np.full(len(top), seen.sum() / weight.sum())
    for terms in cells.terms:
        real, guessed = np.bincount(terms, seen), np.bincount(terms, guess * weight)
        guess *= np.divide(real, guessed, out=np.ones(len(real)), where=guessed > 0)[terms]
    return np.where(known, ratios, guess + lowest)


def _deviation(got: Floats, due: Floats) -> Floats:
    deviation = np.where(np.abs(got - due) > ROUNDING * np.abs(due), got - due, 0)
    # A lost refund is a loss too, although it raises the sum.
    return np.where((due < 0) | ((due == 0) & (got < 0)), -deviation, deviation)


def _locate(
    cells: Cells, got: Floats, due: Floats, size: Floats, rows: Floats | None, strays: Floats
) -> Shares:
    deviation = _deviation(got, due) * (size > 0)
    if not (gross := np.abs(deviation).sum()):
        return {}
    of_a_stray = np.abs(deviation) * (strays > 0) / np.maximum(strays, 1)
    grain = np.maximum(_grain(got, due, rows), of_a_stray) / gross
    deviation, size = deviation / gross, size / size.sum()
    shares = _shares(cells, culprits(cells, deviation, size, grain), deviation)

    # Where most cells agree exactly there is no noise, and errors that cancel are errors all the same.
    cancelling = size[deviation == 0].sum() >= CONTROL and deviation.min() < 0 < deviation.max()
    if cancelling and sum(abs(deviation[cells.inside(each)].sum()) for each in shares) < NEARLY_ALL:
        errors = np.abs(deviation)
        return _shares(cells, culprits(cells, errors, size, grain), errors) or shares
    return shares


def _grain(got: Floats, due: Floats, rows: Floats | None) -> Floats:
    """How much of each cell's deviation a single row could have made."""
    least = float((got == got.round()).all())
    if rows is None or _are_counts(got, rows):
        return np.full(len(got), least)
    gap, value = np.abs(got - due), np.maximum(np.abs(got), np.abs(due))
    row = np.divide(value, rows, out=np.full(len(got), value.sum() / max(rows.sum(), 1)), where=rows > 0)
    part = np.minimum(gap / np.where(value > 0, value, 1), 1)
    if _scaled(part[gap > ROUNDING * value], rows[gap > ROUNDING * value]):
        return np.asarray(row * part)
    # A cell that is wholly gone took its small rows with it, so the allowance fades as the gap grows.
    large_row = row * (1 + (LARGE_ROW - 1) * (1 - part))
    return np.asarray(np.minimum(large_row, gap).clip(least))


def _scaled(part: Floats, rows: Floats) -> bool:
    """Whether cells are off by one factor that whole rows do not give, so that every row had changed."""
    whole_rows = np.isclose(part * rows, (part * rows).round())
    alike = np.isclose(part, np.median(part), rtol=0.01, atol=0) & ~whole_rows
    return bool(alike.sum() >= max(3, len(part) / 2))


def _shares(cells: Cells, segments: list[Segment], deviation: Floats) -> Shares:
    """Cells in two segments count for the first, and the unexplained cells count as one more part."""
    rest = np.ones(len(deviation), bool)
    parts = {}
    for segment in segments:
        inside = cells.inside(segment)
        parts[segment] = abs(deviation[inside & rest].sum())
        rest &= ~inside
    total = sum(parts.values()) + abs(deviation[rest].sum())
    return {segment: float(part / total) for segment, part in parts.items()}
