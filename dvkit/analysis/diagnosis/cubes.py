"""A cube is the evidence's cells, grouped by several dimensions at once. This finds the causes in one."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dvkit.analysis.evidence.base import Cell
from dvkit.query.measure import Key

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause

NEARLY_ALL = 0.9
# Causes that together explain less than this are not reported.
MIN_EXPLAINED = 0.1
# A cause with less than this share, and fewer than these rows, may be true but only distracts.
SPECK = 0.03
SPECK_ROWS = 5
# How many ordinary rows one row of a table of totals counts for, in tests of significance.
EVENTS_IN_A_TOTAL = 100
# Fewer rows than this could hardly show that they are spread evenly, or spared.
MIN_ROWS = 20
# A value is spared if it is off by less than this part.
MAX_SPARED_ERROR = 1 / 3
MAX_CAUSES = 5


@dataclass(frozen=True)
class Cube:
    """Cells, each keyed by its values of the dimensions in `names`."""

    names: tuple[str, ...]
    cells: Mapping[Key, Cell]
    counts: Mapping[Key, Cell] | None = None
    """The same cells in rows, unless a row of one side is not a row of the other."""
    rows_are_totals: bool = False
    exact: bool = True
    """Whether the counts are off by the very rows at fault. Against a forecast they are not."""
    recoded: tuple[str, ...] = ()
    """The dimensions that were dropped, since the sides spell their values differently."""
    hours_later: int = 0
    """By how much the target's clock is ahead of the source's."""

    @cached_property
    def finite(self) -> bool:
        """Whether no figure is NaN or infinite."""
        return all(
            math.isfinite(cell.actual + cell.expected + (cell.actual_of or 0) + (cell.expected_of or 0))
            for cell in self.cells.values()
        )

    @property
    def _row_weight(self) -> int:
        return EVENTS_IN_A_TOTAL if self.rows_are_totals else 1

    def inside(self, segment: Mapping[str, Any]) -> list[Key]:
        """The keys of the cells in a segment."""
        wanted = [(self.names.index(name), value) for name, value in segment.items()]
        return [key for key in self.cells if all(key[position] == value for position, value in wanted)]

    def margin(self, name: str) -> dict[Key, Cell]:
        """The marginal totals: a cell for each value of one dimension."""
        position = self.names.index(name)
        return regroup(self.cells, lambda key: (key[position],))

    def unevenness(self, name: str) -> float:
        """From 0 to 1, the total variation distance between where the deviation and where the data lie."""
        cells = self.margin(name).values()
        all_misses = sum(abs(cell.miss) for cell in cells)
        all_sizes = sum(abs(cell.size) for cell in cells)
        if not all_misses or not all_sizes:
            return 0
        return sum(abs(abs(cell.miss) / all_misses - abs(cell.size) / all_sizes) for cell in cells) / 2

    @cached_property
    def causes(self) -> list["Cause"]:
        """The segments that account for the deviation, largest first."""
        if len(self.cells) < 2 or not self.finite:
            return []
        # A few large rows can hide a pattern in the amounts that shows plainly in the counts.
        causes = self._causes_in_counts()
        if explained_share(causes) < NEARLY_ALL:
            causes = self._search(self.cells) or causes
        causes = [cause for cause in causes if not self._is_negligible(cause)]
        if explained_share(causes) >= MIN_EXPLAINED:
            return causes
        return self._all_but_a_few()

    def hit_and_spared(self, name: str) -> tuple[dict[Any, Cell], list[Any]] | None:
        """The values of a dimension whose sum is gone or doubled, and those that are spared.

        None unless every value is one or the other, and most of the data are hit.
        """
        values = {value: cell for (value,), cell in self.margin(name).items() if cell.size}
        if any(cell.actual_of is not None for cell in values.values()):
            return None
        hit = {value: cell for value, cell in values.items() if _is_wholly_off(cell)}
        spared = {value: cell for value, cell in values.items() if value not in hit}
        if sum(cell.rows for cell in spared.values()) * self._row_weight < MIN_ROWS:
            return None
        if not all(abs(cell.miss / cell.size) < MAX_SPARED_ERROR for cell in spared.values()):
            return None
        hit_size = sum(abs(cell.size) for cell in hit.values())
        spared_size = sum(abs(cell.size) for cell in spared.values())
        return (hit, list(spared)) if hit_size > spared_size else None

    def _all_but_a_few(self) -> list["Cause"]:
        """Where most of the data are hit, the search finds nothing that stands out from the rest."""
        from dvkit.analysis.causes import Cause

        for name in self.names:
            hit, _ = self.hit_and_spared(name) or ({}, [])
            if 0 < len(hit) <= MAX_CAUSES:
                all_misses = sum(abs(cell.miss) for cell in self.margin(name).values())
                causes = [
                    Cause({name: value}, abs(cell.miss) / all_misses, cell.found, cell.due)
                    for value, cell in hit.items()
                ]
                return sorted(causes, key=lambda cause: -cause.share)
        return []

    def _is_negligible(self, cause: "Cause") -> bool:
        return cause.share < SPECK and total(self.cells, self.inside(cause.segment)).rows < SPECK_ROWS

    def _search(self, cells: Mapping[Key, Cell]) -> list["Cause"]:
        """Run the search on `self.cells` or on `self.counts`."""
        from dvkit.analysis.causes import search

        listed = list(cells.values())
        dimensions = dict(zip(self.names, zip(*cells, strict=True), strict=True))
        actual: Any = [cell.actual for cell in listed]
        expected: Any = [cell.expected for cell in listed]
        if listed[0].actual_of is not None:
            actual = (actual, [cell.actual_of for cell in listed])
            expected = (expected, [cell.expected_of for cell in listed])
        rows = [cell.rows * self._row_weight for cell in listed]
        if not (self.exact and self.counts and cells is self.cells):
            return search(dimensions, actual, expected, rows=rows)
        rows_off = [abs(self.counts[key].miss) * self._row_weight for key in cells]
        return search(dimensions, actual, expected, rows=rows, strays=rows_off)

    def _causes_in_counts(self) -> list["Cause"]:
        """The causes that the numbers of rows show, restated with their figures in the measure."""
        if not self.counts:
            return []
        causes = [cause for cause in self._search(self.counts) if not cause.mix]
        # Where segments overlap, a cell's miss goes to the first cause that has it.
        unclaimed = list(self.cells)
        misses = []
        for cause in causes:
            inside = set(self.inside(cause.segment))
            claimed = [key for key in unclaimed if key in inside]
            misses.append(abs(total(self.cells, claimed).miss))
            unclaimed = [key for key in unclaimed if key not in inside]
        all_misses = sum(misses) + abs(total(self.cells, unclaimed).miss)

        restated = []
        for cause, miss in zip(causes, misses, strict=True):
            if miss:
                cell = total(self.cells, self.inside(cause.segment))
                restated.append(replace(cause, actual=cell.found, expected=cell.due, share=miss / all_misses))
        return sorted(restated, key=lambda cause: -cause.share)


def explained_share(causes: Sequence["Cause"]) -> float:
    """The part of the deviation that the causes explain together."""
    return sum(cause.share for cause in causes)


def _is_wholly_off(cell: Cell) -> bool:
    return math.isclose(abs(cell.miss / cell.size), 1, rel_tol=1 - NEARLY_ALL)


def total(cells: Mapping[Key, Cell], keys: Sequence[Key] | None = None) -> Cell:
    """The sum of the cells with these keys, or of all."""
    chosen = list(cells.values()) if keys is None else [cells[key] for key in keys]
    actual = sum(cell.actual for cell in chosen)
    expected = sum(cell.expected for cell in chosen)
    rows = sum(cell.rows for cell in chosen)
    if not chosen or chosen[0].actual_of is None:
        return Cell(actual, expected, rows)
    actual_of = sum(cell.actual_of or 0 for cell in chosen)
    expected_of = sum(cell.expected_of or 0 for cell in chosen)
    return Cell(actual, expected, rows, actual_of, expected_of)


def regroup(cells: Mapping[Key, Cell], new_key: Callable[[Key], Key]) -> dict[Key, Cell]:
    """The cells added up under coarser keys."""
    members = defaultdict(list)
    for key in cells:
        members[new_key(key)].append(key)
    return {key: total(cells, keys) for key, keys in members.items()}
