"""The cells of some dimensions, once fetched, and the causes that they show."""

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
WORTH_TELLING = 0.1
# A cause with less than this share and these rows may be true, but only distracts.
SPECK, SPECK_ROWS = 0.03, 5
EVENTS_IN_A_TOTAL = 100
# Fewer rows than this could hardly show that they are spread evenly, or spared.
ENOUGH_ROWS = 20
MAX_CAUSES = 5


@dataclass(frozen=True)
class Cube:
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
        figures = (
            c.actual + c.expected + (c.actual_of or 0) + (c.expected_of or 0) for c in self.cells.values()
        )
        return all(map(math.isfinite, figures))

    def inside(self, segment: Mapping[str, Any]) -> list[Key]:
        wanted = [(self.names.index(name), value) for name, value in segment.items()]
        return [key for key in self.cells if all(key[at] == value for at, value in wanted)]

    def margin(self, name: str) -> dict[Key, Cell]:
        at = self.names.index(name)
        return merged(self.cells, lambda key: (key[at],))

    def unevenness(self, name: str) -> float:
        """From 0 to 1: the part of the deviation that an even spread would put at other values."""
        cells = self.margin(name).values()
        misses, sizes = [abs(cell.miss) for cell in cells], [abs(cell.size) for cell in cells]
        if not (gross := sum(misses)) or not (whole := sum(sizes)):
            return 0
        return sum(abs(a / gross - b / whole) for a, b in zip(misses, sizes, strict=True)) / 2

    @cached_property
    def causes(self) -> list["Cause"]:
        if len(self.cells) < 2 or not self.finite:
            return []
        # A few large rows can hide a pattern in the amounts that shows plainly in the counts.
        counted = self._restated([c for c in self._search(self.counts) if not c.mix]) if self.counts else []
        settled = sum(cause.share for cause in counted) >= NEARLY_ALL
        causes = [
            each for each in (not settled and self._search(self.cells)) or counted if not self._speck(each)
        ]
        return causes if sum(cause.share for cause in causes) >= WORTH_TELLING else self._all_but_a_few()

    def hit_and_spared(self, name: str) -> tuple[dict[Any, Cell], list[Any]] | None:
        """The values of a sum that are gone or doubled, and the sound ones, if there are no others."""
        values = {value: cell for (value,), cell in self.margin(name).items() if cell.size}
        if any(cell.actual_of is not None for cell in values.values()):
            return None
        hit = {value: cell for value, cell in values.items() if _is_whole(cell.miss / cell.size)}
        rest = {value: cell for value, cell in values.items() if value not in hit}
        rows = sum(cell.rows for cell in rest.values()) * (EVENTS_IN_A_TOTAL if self.rows_are_totals else 1)
        sound = rows >= ENOUGH_ROWS and all(abs(cell.miss / cell.size) < 1 / 3 for cell in rest.values())
        most = sum(abs(cell.size) for cell in hit.values()) > sum(abs(cell.size) for cell in rest.values())
        return (hit, list(rest)) if sound and most else None

    def _all_but_a_few(self) -> list["Cause"]:
        """Where most of the data are hit, no value stands out from the rest but those that were spared."""
        from dvkit.analysis.causes import Cause

        for name in self.names:
            if (split := self.hit_and_spared(name)) and len(hit := split[0]) <= MAX_CAUSES:
                gross = sum(abs(cell.miss) for cell in self.margin(name).values())
                causes = (Cause({name: v}, abs(c.miss) / gross, c.found, c.due) for v, c in hit.items())
                return sorted(causes, key=lambda cause: -cause.share)
        return []

    def _speck(self, cause: "Cause") -> bool:
        return cause.share < SPECK and total(self.cells, self.inside(cause.segment)).rows < SPECK_ROWS

    def _search(self, cells: Mapping[Key, Cell]) -> list["Cause"]:
        from dvkit.analysis.causes import search

        found = list(cells.values())
        dimensions = dict(zip(self.names, zip(*cells, strict=True), strict=True))
        actual: Any = [cell.actual for cell in found]
        expected: Any = [cell.expected for cell in found]
        if found[0].actual_of is not None:
            actual = actual, [cell.actual_of for cell in found]
            expected = expected, [cell.expected_of for cell in found]
        weight = EVENTS_IN_A_TOTAL if self.rows_are_totals else 1
        rows = [cell.rows * weight for cell in found]
        if not (self.exact and self.counts and cells is self.cells):
            return search(dimensions, actual, expected, rows=rows)
        strays = [abs(self.counts[key].miss) * weight for key in cells]
        return search(dimensions, actual, expected, rows=rows, strays=strays)

    def _restated(self, causes: Sequence["Cause"]) -> list["Cause"]:
        """Causes that were found in the counts, with their figures in the measure."""
        rest, parts = list(self.cells), []
        for cause in causes:
            keys = self.inside(cause.segment)
            inside = set(keys)
            parts.append(
                (total(self.cells, keys), abs(total(self.cells, [k for k in rest if k in inside]).miss))
            )
            rest = [key for key in rest if key not in inside]
        gross = sum(part for _, part in parts) + abs(total(self.cells, rest).miss)
        restated = [
            replace(cause, actual=own.found, expected=own.due, share=part / gross)
            for cause, (own, part) in zip(causes, parts, strict=True)
            if part
        ]
        return sorted(restated, key=lambda cause: -cause.share)


def _is_whole(part: float) -> bool:
    return math.isclose(abs(part), 1, rel_tol=1 - NEARLY_ALL)


def total(cells: Mapping[Key, Cell], keys: Sequence[Key] | None = None) -> Cell:
    some = list(cells.values()) if keys is None else [cells[key] for key in keys]
    ratio = any(cell.actual_of is not None for cell in some[:1])
    return Cell(
        sum(cell.actual for cell in some),
        sum(cell.expected for cell in some),
        sum(cell.rows for cell in some),
        *(sum(getattr(cell, of) for cell in some) for of in ("actual_of", "expected_of") if ratio),
    )


def merged(cells: Mapping[Key, Cell], coarser: Callable[[Key], Key]) -> dict[Key, Cell]:
    members = defaultdict(list)
    for key in cells:
        members[coarser(key)].append(key)
    return {key: total(cells, keys) for key, keys in members.items()}
