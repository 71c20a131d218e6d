"""Fetches the cubes in which causes are sought, in a few statements of bounded size."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dvkit.analysis.diagnosis.cubes import NEARLY_ALL, Cube, explained_share, regroup, total
from dvkit.analysis.diagnosis.dimensions import Choice
from dvkit.analysis.diagnosis.hours import clock_offset, merge_faulty_hours
from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.query.measure import Key
from dvkit.query.request import settled, together
from dvkit.query.scanner import TooManyGroupsError
from dvkit.tables.rows import HOUR

MAX_CELLS = 5000
# The one cube that brings the promising dimensions together may be larger.
MAX_JOINT_CELLS = 4 * MAX_CELLS
MAX_CUBES = 5
MAX_DIMENSIONS = 16
# A dimension that only restates a cause counts for this much of one that names it.
EQUIVALENT_WEIGHT = 0.5
# A table of totals has a row for at least this part of all combinations of its dimensions.
MIN_GRID_DENSITY = 0.8


async def survey(choice: Choice) -> list[Cube]:
    """Cubes that together cover the dimensions. The first is the one to take the causes from."""
    cubes = await _fetch_cubes(choice.evidence, _pack(choice.sizes, choice.rows))
    if len(cubes) < 2 or not any(cube.causes for cube in cubes):
        return cubes
    # A cause may need dimensions from several cubes, so those that matter are fetched together.
    promising = set(_pack(_rank_dimensions(cubes), choice.rows, MAX_JOINT_CELLS)[0])
    cubes.sort(key=lambda cube: -explained_share(cube.causes))
    if promising <= set(cubes[0].names):
        return cubes
    joint = await _fetch_cubes(choice.evidence, [[name for name in choice.sizes if name in promising]])
    return [*(cube for cube in joint if cube.causes), *cubes]


def _rank_dimensions(cubes: Sequence[Cube]) -> dict[str, int]:
    """The dimensions that causes name, with their numbers of values; those that explain most come first."""
    scores: dict[str, float] = defaultdict(float)
    for cube in cubes:
        for cause in cube.causes:
            names = {name for segment in (cause.segment, *cause.equivalent) for name in segment}
            for name in names:
                scores[name] += cause.share * (1 if name in cause.segment else EQUIVALENT_WEIGHT)
    sizes = {name: len(cube.margin(name)) for cube in cubes for name in cube.names if name in scores}
    return {name: sizes[name] for name in sorted(scores, key=lambda name: -scores[name])}


def _pack(sizes: Mapping[str, int], rows: int, max_cells: int = MAX_CELLS) -> list[list[str]]:
    """First-fit bin packing of dimensions into cubes. A cube has no more cells than there are rows."""
    packs: list[list[str]] = []
    for name in sizes:
        for pack in packs:
            combinations = math.prod(max(sizes[each], 1) for each in (*pack, name))
            if min(combinations, rows) <= max_cells and len(pack) < MAX_DIMENSIONS:
                pack.append(name)
                break
        else:
            packs.append([name])
    return packs[:MAX_CUBES]


async def _fetch_cubes(evidence: Evidence, packs: Sequence[Sequence[str]]) -> list[Cube]:
    """A cube for each pack, except any that turns out to have too many groups."""
    outcomes = await settled(fetch_cube(evidence, pack) for pack in packs)
    for outcome in outcomes:
        if isinstance(outcome, Exception) and not isinstance(outcome, TooManyGroupsError):
            raise outcome
    return [merge_faulty_hours(outcome) for outcome in outcomes if isinstance(outcome, Cube)]


async def fetch_cube(evidence: Evidence, names: Sequence[str]) -> Cube:
    """The evidence's cells by these dimensions, and for an amount also its numbers of rows."""
    in_rows = evidence.in_rows()
    if in_rows:
        cells, counts = await together(_fetch_cells(evidence, names), _fetch_cells(in_rows, names))
    else:
        cells = await _fetch_cells(evidence, names)
        counts = None
    if evidence.compares_totals:
        return _cube_of_two_tables(tuple(names), cells, counts)
    return Cube(tuple(names), cells, counts, evidence.rows_are_totals, evidence.is_exact)


async def _fetch_cells(evidence: Evidence, names: Sequence[str]) -> dict[Key, Cell]:
    """NaN equals nothing, not even itself, so as a dimension's value it counts as NULL."""
    cells = await evidence.cells(names)
    if all(value == value for key in cells for value in key):
        return cells
    return regroup(cells, lambda key: tuple(value if value == value else None for value in key))


def _cube_of_two_tables(
    names: tuple[str, ...], cells: Mapping[Key, Cell], counts: Mapping[Key, Cell]
) -> Cube:
    """Two tables may differ in their clocks, in how they spell a dimension, and in what a row is."""
    cube = Cube(names, cells)
    if not cube.finite:
        return cube
    hours_later = clock_offset(cube.margin(HOUR)) if HOUR in names else 0
    if hours_later:
        return replace(cube, hours_later=hours_later)
    recoded = tuple(name for name in names if _is_recoded(list(cube.margin(name).values())))
    if recoded:
        kept = [position for position, name in enumerate(names) if name not in recoded]

        def without_recoded(key: Key) -> Key:
            return tuple(key[position] for position in kept)

        cube = Cube(without_recoded(names), regroup(cells, without_recoded), recoded=recoded)
        counts = regroup(counts, without_recoded)
    comparable_counts = counts if _have_same_grain(cube.cells, counts) else None
    return replace(cube, counts=comparable_counts, rows_are_totals=_is_grid(cube))


def _is_recoded(values: Sequence[Cell]) -> bool:
    """Whether amounts moved to values that only the target has, or most values trade amounts."""
    lost = sum(max(-cell.miss, 0) for cell in values)
    gained = sum(max(cell.miss, 0) for cell in values)
    net = abs(gained - lost)
    filled = [cell for cell in values if cell.actual]
    if len(filled) == 1 and len(values) > 1:
        # The target has put everything under one value, such as a default.
        relabelled = gained
    else:
        relabelled = sum(abs(cell.actual) for cell in filled if not cell.expected)
    # It must matter beside the net gap, and the other values must have lost about as much.
    if net / 10 < relabelled <= 1.1 * lost:
        return True
    far_off = sum(abs(cell.miss) > abs(cell.size) / 5 for cell in values)
    most_are_far_off = len(values) >= 5 and far_off > 0.7 * len(values)
    return most_are_far_off and min(lost, gained) > net


def _is_grid(cube: Cube) -> bool:
    """Whether there is one row for nearly each combination of values, as in a table of totals."""
    combinations = math.prod(len(set(values)) for values in zip(*cube.cells, strict=True))
    is_dense = len(cube.cells) >= MIN_GRID_DENSITY * combinations
    return is_dense and all(cell.rows == 1 for cell in cube.cells.values())


def _have_same_grain(cells: Mapping[Key, Cell], counts: Mapping[Key, Cell]) -> bool:
    """Whether a row of one side is a row of the other.

    Not so for headers against lines: there the counts differ even where the amounts agree.
    """
    balanced = [key for key, cell in cells.items() if not cell.miss]
    if balanced:
        return sum(not counts[key].miss for key in balanced) >= NEARLY_ALL * len(balanced)
    amount = total(cells)
    rows = total(counts)
    if not rows.miss or not amount.expected or not rows.expected:
        return not rows.miss
    # With no balanced cell to go by, amounts and rows must be off by about the same part.
    return 2 / 3 < (amount.miss / amount.expected) / (rows.miss / rows.expected) < 3 / 2
