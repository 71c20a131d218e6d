"""Greedy selection of the segments whose deviation is more than chance. docs/methods.md gives the formulas.

A segment's gain is a quasi-likelihood ratio: how much better the data fit when it has a rate of deviation of
its own. Its cost is the log of the number of segments like it, which corrects for multiple testing.
"""

from typing import Any, NamedTuple

import numpy as np

from dvkit.analysis.arrays import Flags, Floats
from dvkit.analysis.causes.segments import Candidate, Cells, Segment

MAX_CAUSES = 5
# The log odds that a segment must have left after paying for the search that found it.
MARGIN = 3.0
# A fault seldom hits its cells equally; this much relative spread among them is not noise.
UNEVENNESS = 0.5
# Granted to the noise estimate, so that a handful of cells can still show a gross fault.
FREE_DEGREES = 4
# Cells are taken as a control group only if they make up this part of the data.
MIN_CONTROL_SHARE = 0.25
# With enough rows every difference is significant: a cause must be this many times as far off as the rest.
CONTRAST = 1.5
# Beside the first cause, one with less than this part of both its amount and its rate is ordinary wobble.
MIN_RELATIVE_SIZE = 0.2
TINY = 1e-9


class Scatter(NamedTuple):
    """The squared residuals of some cells, and what they would come to if the noise were one."""

    squares: float = 0.0
    unit: float = 0.0


def significant_segments(cells: Cells, deviation: Floats, size: Floats, row_effect: Floats) -> list[Segment]:
    """Take out the strongest segment, again and again, for as long as it is more than chance.

    `size` is what a cell's deviation would be in proportion to if it were spread evenly, and `row_effect`
    is how much of it one row could have made.
    """
    found: list[Segment] = []
    rest = size > 0
    strengths = []
    leftover = 0.0
    while len(found) < MAX_CAUSES and deviation[rest].any():
        unexplained = Unexplained(cells, deviation * rest, size * rest, row_effect)
        best = unexplained.strongest()
        if best is None or not unexplained.is_significant(best, leftover):
            break
        inside = cells.inside(best.segment) & rest
        amount = abs(deviation[inside].sum())
        strengths.append(np.array([amount, amount / size[inside].sum()]))
        if (strengths[-1] < MIN_RELATIVE_SIZE * strengths[0]).all() and amount < unexplained.gross / 2:
            break
        found.append(best.segment)
        # The unevenness of a cause already named counts as noise for later ones.
        leftover += unexplained.scatter(inside).squares
        rest &= ~inside
    if found and rest.any():
        found += _counterpart(cells, deviation, rest)
    return [each for each in found if not any(set(wider) < set(each) for wider in found)]


def _counterpart(cells: Cells, deviation: Floats, rest: Flags) -> list[Segment]:
    """The last value of a dimension has nothing to stand out from, yet may hold what the others lost."""
    named = deviation[~rest].sum()
    left = deviation[rest].sum()
    if abs(named + left) >= max(abs(named), abs(left)) / 2:
        return []
    terms: list[int] = cells.terms[:, rest.argmax()].tolist()
    for term in terms:
        if np.array_equal(cells.inside((term,)), rest):
            return [(term,)]
    return []


class Unexplained:
    """The cells that are still unexplained; the others have a deviation and a size of zero."""

    def __init__(self, cells: Cells, deviation: Floats, size: Floats, row_effect: Floats) -> None:
        self.cells = cells
        self.deviation = deviation
        self.size = size
        self.row_effect = row_effect
        self.net = deviation.sum()
        self.gross = np.abs(deviation).sum()
        self.whole = size.sum()
        # Twice the geometric mean of losses and surpluses: near zero when all errors go one way.
        self.churn = max(np.sqrt(max(self.gross**2 - self.net**2, 0)), TINY * self.gross) / self.whole
        self.min_noise = max(self._typical_row_effect(size > 0), TINY * self.gross)

    def strongest(self) -> Candidate | None:
        """The segment with the most gain, once longer descriptions have paid for their length."""
        noise = self._noise(self.size > 0)
        candidates = self.cells.candidates(self.deviation, self.size, self._gain, noise)
        pool = [each for each in candidates if each.gain > 0]
        if not pool:
            return None
        # The noise depends on the segment and the segment on the noise; two rounds settle both.
        best = max(pool, key=lambda each: each.gain)
        for _ in range(2):
            noise = self._noise(self.cells.inside(best.segment))
            best = pool[np.argmax([each.gain - noise * each.cost for each in pool])]
        return best

    def is_significant(self, best: Candidate, leftover: float) -> bool:
        """Whether neither a few stray rows nor the scatter of the cells could give this much gain."""
        inside = self.cells.inside(best.segment)
        needed = best.cost + MARGIN
        row_effect = self._typical_row_effect(inside)
        # Any one row is rare in some combination of its values.
        one_row = len(best.segment) > 1 and abs(self.deviation[inside].sum()) < 1.5 * row_effect
        if one_row or best.gain <= needed * max(self.min_noise, row_effect):
            return False
        own = self.scatter(inside)
        excess = self._rate(inside) - self._rate(~inside)
        uneven = np.square(UNEVENNESS * excess * self.size[inside]).sum()
        own = Scatter(max(own.squares - uneven, 0) + leftover, own.unit)

        def stands_out(control: Flags, free_degrees: int) -> bool:
            cell = self._typical_cell(control)
            squares, unit = self.scatter(control)
            # The control's own distance from zero is one more residual: the only one, if it is one cell.
            squares += (self._rate(control) * cell) ** 2
            unit += np.hypot(self._rate(control), self.churn) * cell
            # Some of the noise is relative, and weighs more in a segment whose cells are larger.
            squares *= max(self._typical_cell(inside) / cell, 1) ** 0.5
            # Noise that is estimated from few cells asks for more, as Student's t does.
            degrees = free_degrees + self.size[control].sum() / cell
            noise = _pooled(own, Scatter(squares, unit))
            return bool(best.gain > noise * degrees / 2 * np.expm1(2 * needed / degrees))

        if not self.size[~inside].any():
            return False
        if stands_out(~inside, FREE_DEGREES):
            return True
        # Several values of one dimension that are all hit would otherwise pass for each other's noise.
        quiet = self._quiet_values(best.segment, self._rate(inside))
        return quiet is not None and stands_out(quiet, 1)

    def scatter(self, mask: Flags) -> Scatter:
        """How far these cells lie from one common rate of deviation."""
        deviation = self.deviation[mask]
        size = self.size[mask]
        whole = size.sum()
        if not whole:
            return Scatter()
        rate = deviation.sum() / whole
        unit = np.hypot(rate, self.churn) * (whole - np.square(size).sum() / whole)
        return Scatter(np.square(deviation - rate * size).sum(), unit)

    def _gain(self, deviation: Floats, size: Floats) -> Floats:
        """What a rate of its own adds to the fit; negative unless the segment is clearly the worse off."""
        rest = self.net - deviation
        rest_size = np.maximum(self.whole - size, TINY * self.whole)
        gain = self._fit(deviation, size) + self._fit(rest, rest_size) - self._fit(self.net, self.whole)
        contrast = np.where(deviation * rest > 0, CONTRAST, 1 / CONTRAST)
        worse = np.abs(deviation) * rest_size > contrast * np.abs(rest) * size
        return np.asarray(gain.clip(0) * np.where(worse, 1, -1))

    def _fit(self, deviation: Any, size: Any) -> Any:
        """The quasi-likelihood of a difference of two Poisson counts."""
        churn = self.churn * size
        return deviation * np.arcsinh(deviation / churn) - np.sqrt(deviation**2 + churn**2)

    def _noise(self, inside: Flags) -> float:
        return max(_pooled(self.scatter(inside), self.scatter(~inside)), self.min_noise)

    def _typical_row_effect(self, mask: Flags) -> float:
        """The deviation that one row typically makes in these cells."""
        return float(np.average(self.row_effect[mask], weights=np.abs(self.deviation[mask])))

    def _rate(self, mask: Flags) -> float:
        return float(self.deviation[mask].sum() / (self.size[mask].sum() or 1))

    def _typical_cell(self, mask: Flags) -> float:
        return float(np.average(self.size[mask], weights=self.size[mask]))

    def _quiet_values(self, segment: Segment, rate: float) -> Flags | None:
        """The cells of a one-term segment's sibling values that are not hit, if clearly so and enough."""
        if len(segment) > 1:
            return None
        terms = self.cells.terms[self.cells.dimension_of[segment[0]]]
        net = np.abs(np.bincount(terms, self.deviation))
        size = np.bincount(terms, self.size)
        quiet = net < abs(rate) * size / 3
        clear = net[quiet].sum() < abs(rate) * size[quiet].sum() / 10
        return quiet[terms] if clear and size[quiet].sum() >= MIN_CONTROL_SHARE * self.whole else None


def _pooled(*groups: Scatter) -> float:
    unit = sum(group.unit for group in groups)
    return sum(group.squares for group in groups) / unit if unit > 0 else 0.0
