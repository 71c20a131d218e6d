"""Finds causes in a few bounded statements, each of which groups by several dimensions at once."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dvkit.analysis.diagnosis.cubes import NEARLY_ALL, Cube, merged, total
from dvkit.analysis.diagnosis.dimensions import Choice
from dvkit.analysis.diagnosis.hours import clock_offset, with_stretch
from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.query.measure import Key
from dvkit.query.request import settled, together
from dvkit.query.scanner import TooManyGroups
from dvkit.tables.rows import HOUR

MAX_CELLS = 5000
MAX_CUBES = 5
MAX_DIMENSIONS = 16


async def survey(choice: Choice) -> list[Cube]:
    """Cubes that together cover the dimensions. The first is the one to take the causes from."""
    packs = _packed(choice.sizes, choice.rows)
    cubes = await _cubes(choice.evidence, packs)
    if len(cubes) < 2 or not any(cube.causes for cube in cubes):
        return cubes
    # The dimensions that matter are brought together, since a cause may need several of them.
    named: dict[str, float] = defaultdict(float)
    for cause in (cause for cube in cubes for cause in cube.causes):
        for name in {name for segment in (cause.segment, *cause.equivalent) for name in segment}:
            named[name] += cause.share * (1 if name in cause.segment else 0.5)
    sizes = {name: len(cube.margin(name)) for cube in cubes for name in cube.names if name in named}
    ranked = {name: sizes[name] for name in sorted(named, key=lambda name: -named[name])}
    best = set(_packed(ranked, choice.rows, 4 * MAX_CELLS)[0])
    cubes.sort(key=lambda cube: -sum(cause.share for cause in cube.causes))
    if best <= set(cubes[0].names):
        return cubes
    joint = await _cubes(choice.evidence, [[name for name in choice.sizes if name in best]])
    return [*(cube for cube in joint if cube.causes), *cubes]


def _packed(sizes: Mapping[str, int], rows: int, most_cells: int = MAX_CELLS) -> list[list[str]]:
    """Each dimension goes into the first pack that has room. A cube has no more cells than rows."""
    packs: list[list[str]] = []
    for name in sizes:
        for pack in packs:
            cells = min(math.prod(max(sizes[each], 1) for each in (*pack, name)), rows)
            if cells <= most_cells and len(pack) < MAX_DIMENSIONS:
                pack.append(name)
                break
        else:
            packs.append([name])
    return packs[:MAX_CUBES]


async def _cubes(evidence: Evidence, packs: Sequence[Sequence[str]]) -> list[Cube]:
    outcomes = await settled(cube_of(evidence, pack) for pack in packs)
    for outcome in outcomes:
        if isinstance(outcome, Exception) and not isinstance(outcome, TooManyGroups):
            raise outcome
    return [with_stretch(outcome) for outcome in outcomes if isinstance(outcome, Cube)]


async def cube_of(evidence: Evidence, names: Sequence[str]) -> Cube:
    versions = filter(None, [evidence, evidence.in_rows()])
    cells, *counted = map(_keyed, await together(*(each.cells(names) for each in versions)))
    if isinstance(evidence, ReconcileEvidence):
        return _of_gap(tuple(names), cells, counted[0])
    return Cube(tuple(names), cells, next(iter(counted), None), evidence.rows_are_totals, evidence.is_exact)


def _of_gap(names: tuple[str, ...], cells: Mapping[Key, Cell], counts: Mapping[Key, Cell]) -> Cube:
    """Two tables may spell a dimension differently, and a row of one need not be a row of the other."""
    cube = Cube(names, cells)
    if not cube.finite:
        return cube
    if HOUR in names and (later := clock_offset(cube.margin(HOUR))):
        return replace(cube, hours_later=later)
    if recoded := tuple(name for name in names if _is_recoded(list(cube.margin(name).values()))):
        kept = [at for at, name in enumerate(names) if name not in recoded]
        cells, counts = (
            merged(each, lambda key: tuple(key[at] for at in kept)) for each in (cube.cells, counts)
        )
        cube = Cube(tuple(names[at] for at in kept), cells, recoded=recoded)
    return replace(
        cube, counts=counts if _same_grain(cube.cells, counts) else None, rows_are_totals=_is_grid(cube)
    )


def _keyed(cells: Mapping[Key, Cell]) -> dict[Key, Cell]:
    """NaN equals nothing, so as a dimension's value it counts as NULL."""
    if all(part == part for key in cells for part in key):
        return dict(cells)
    return merged(cells, lambda key: tuple(part if part == part else None for part in key))


def _is_recoded(values: Sequence[Cell]) -> bool:
    """Whether amounts went over to values that only the target has, or most values trade amounts."""
    lost, gained = (sum(max(sign * cell.miss, 0) for cell in values) for sign in (-1, 1))
    net = abs(gained - lost)
    filled = [cell for cell in values if cell.actual]
    strange = (
        gained if len(filled) == 1 < len(values) else sum(abs(c.actual) for c in filled if not c.expected)
    )
    if net / 10 < strange <= 1.1 * lost:
        return True
    far_off = sum(abs(cell.miss) > abs(cell.size) / 5 for cell in values)
    return len(values) >= 5 and far_off > 0.7 * len(values) and min(lost, gained) > net


def _is_grid(cube: Cube) -> bool:
    """Whether there is one row for nearly each combination of values, as in a table of totals."""
    combinations = math.prod(len(set(values)) for values in zip(*cube.cells, strict=True))
    return len(cube.cells) >= 0.8 * combinations and all(cell.rows == 1 for cell in cube.cells.values())


def _same_grain(cells: Mapping[Key, Cell], counts: Mapping[Key, Cell]) -> bool:
    """Not so for headers against lines: there the counts differ even where the amounts agree."""
    sound = [key for key, cell in cells.items() if not cell.miss]
    if sound:
        return sum(not counts[key].miss for key in sound) >= NEARLY_ALL * len(sound)
    amount, rows = total(cells), total(counts)
    if not rows.miss or not amount.expected or not rows.expected:
        return not rows.miss
    return 2 / 3 < (amount.miss / amount.expected) / (rows.miss / rows.expected) < 3 / 2
