"""Cells, which are combinations of dimension values, and a beam search over the segments that they form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvkit.analysis.arrays import Flags, Floats
from dvkit.errors import DvkitError

MAX_DIMENSIONS = 3
MAX_BEAM_WIDTH = 24
# Past this many cells a step of the search narrows its beam, so that time grows in line with the cells.
CELLS_PER_STEP = 200_000
MIN_BEAM_WIDTH = 3
MAX_EQUIVALENTS = 3

Ints = NDArray[np.intp]
DimensionValues = Sequence[Any] | NDArray[Any]
# A term is one "dimension = value", numbered across all dimensions. A segment is sorted terms.
Segment = tuple[int, ...]


@dataclass(frozen=True)
class Candidate:
    """A segment with its gain, and the log of the number of segments that are shaped like it."""

    segment: Segment
    gain: float
    cost: float


class Cells:
    """The dimension values of every cell, as term numbers."""

    def __init__(self, dimensions: Mapping[str, DimensionValues], count: int) -> None:
        self.labels: list[tuple[str, Any]] = []
        columns = []
        sizes = []
        for name, column in dimensions.items():
            values, codes = _encode(name, column, count)
            if len(values) > 1:
                columns.append(codes + len(self.labels))
                sizes.append(len(values))
                self.labels += [(name, value) for value in values]
        self.terms = np.array(columns, np.intp).reshape(len(columns), count)
        self.dimension_of = np.repeat(np.arange(len(sizes)), sizes)
        self.term_cost = np.log(np.repeat(sizes, sizes) * len(sizes))

    def inside(self, segment: Segment) -> Flags:
        """Which cells belong to the segment."""
        mask = np.ones(self.terms.shape[1], bool)
        for term in segment:
            mask &= self.terms[self.dimension_of[term]] == term
        return mask

    def descriptions(self, segment: Segment) -> list[dict[str, Any]]:
        """The ways to name exactly these cells: shortest first, then real values before NULL."""
        inside = self.inside(segment)
        held = self.terms[:, inside]
        shared = held[(held == held[:, :1]).all(axis=1), 0].tolist()
        masks = {term: self.inside((term,)) for term in shared}
        found: list[Segment] = []
        for size in range(1, len(segment) + 1):
            found += [
                terms
                for terms in combinations(shared, size)
                if not any(set(shorter) <= set(terms) for shorter in found)
                and np.array_equal(np.logical_and.reduce([masks[term] for term in terms]), inside)
            ]
        named = [dict(self.labels[term] for term in terms) for terms in found]
        named.sort(key=lambda each: (len(each), sum(value is None for value in each.values())))
        return named[: 1 + MAX_EQUIVALENTS]

    def candidates(
        self, deviation: Floats, size: Floats, gain: Callable[[Any, Any], Floats], noise: float
    ) -> list[Candidate]:
        """The most promising segments of each length, each made by narrowing a shorter one."""
        found: list[Candidate] = []
        beam = [Candidate((), 0.0, 0.0)]
        width = len(self.labels)
        for length in range(1, min(MAX_DIMENSIONS, len(self.terms)) + 1):
            members = self._members(beam, size > 0)
            if not members:
                break
            # One bincount sums every (segment in the beam, further term) pair at once.
            cells = np.concatenate(members)
            offsets = np.repeat(np.arange(len(members)) * width, [len(each) for each in members])
            slots = (self.terms.take(cells, axis=1) + offsets).ravel()
            deviations, sizes = (
                np.bincount(slots, np.tile(figure[cells], len(self.terms))) for figure in (deviation, size)
            )
            filled = np.flatnonzero(sizes)
            gains = gain(deviations[filled], sizes[filled])
            parents, terms = np.divmod(filled, width)
            costs = np.array([each.cost for each in beam])[parents] + self.term_cost[terms] - np.log(length)
            narrower: dict[Segment, Candidate] = {}
            for best in np.argsort(noise * costs - np.abs(gains), kind="stable"):
                parent = beam[parents[best]].segment
                term = int(terms[best])
                if term not in parent:
                    segment = tuple(sorted((*parent, term)))
                    narrower[segment] = Candidate(segment, float(gains[best]), float(costs[best]))
                if len(narrower) == MAX_BEAM_WIDTH:
                    break
            beam = list(narrower.values())
            found += beam
        return found

    def _members(self, beam: list[Candidate], live: Flags) -> list[Ints]:
        """The cells of as many of the beam's segments as one step can afford."""
        members: list[Ints] = []
        total = 0
        for candidate in beam:
            if total > CELLS_PER_STEP and len(members) >= MIN_BEAM_WIDTH:
                break
            members.append(np.flatnonzero(self.inside(candidate.segment) & live))
            total += len(members[-1])
        return members


def _encode(name: str, column: Any, count: int) -> tuple[list[Any], Ints]:
    """The distinct values of a column, with None for NULL and NaN, and each cell's place among them."""
    if isinstance(column, np.ndarray):
        # Nanosecond timestamps would come out as integers.
        column = (column.astype("M8[us]") if column.dtype == "M8[ns]" else column).tolist()
    if len(column) != count:
        raise DvkitError(f"Dimension {name} has {len(column)} values for {count} cells. Give one for each.")
    try:
        places: dict[Any, int] = dict.fromkeys(column, 0)
    except TypeError:
        raise DvkitError(f"Dimension {name} holds lists or the like. Leave it out.") from None
    distinct: dict[Any, int] = {}
    for value in places:
        places[value] = distinct.setdefault(value if value == value else None, len(distinct))
    return list(distinct), np.fromiter(map(places.__getitem__, column), np.intp, count)
