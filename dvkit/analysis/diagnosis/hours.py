"""What the hours of the day show: a load that stopped for a stretch of them, or a clock that is off."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dvkit.analysis.diagnosis.cubes import ENOUGH_ROWS, Cube, merged, total
from dvkit.analysis.evidence.base import Cell, hours_text
from dvkit.query.measure import Key
from dvkit.tables.rows import HOUR

# The stretch must be this many times as far off as the other hours, which must be this part of the data.
CONTRAST = 5
CONTROL = 0.1
QUIET = 0.05
MOST = 0.6
OFFSETS = sorted(range(-14, 15), key=abs)[1:]


def stretch(cube: Cube, segment: Mapping[str, Any]) -> range | None:
    """The hours in a row, two or more, that hold the segment's deviation."""
    if HOUR not in cube.names or HOUR in segment or not cube.finite:
        return None
    at, inside = cube.names.index(HOUR), cube.inside(segment)
    # Counts come first, since amounts swing more from hour to hour.
    for cells in filter(None, [cube.counts, cube.cells]):
        hours = merged({key: cells[key] for key in inside if key in cells}, lambda key: (key[at],))
        if found := _worst_run(hours):
            return found
    return None


def _worst_run(hours: Mapping[Key, Cell]) -> range | None:
    keys = sorted(key for key in hours if hours[key].size and isinstance(key[0], int))
    whole = total(hours, keys)

    def rates(inside: list[Key]) -> tuple[float, float, float]:
        part, rest = total(hours, inside), total(hours, [key for key in keys if key not in inside])
        return _rate(part), _rate(rest), part.size / whole.size

    def fit(inside: list[Key]) -> float:
        here, elsewhere, weight = rates(inside)
        return (here - elsewhere) ** 2 * weight * (1 - weight) * (abs(here) > abs(elsewhere))

    runs = [keys[a:b] for a in range(len(keys)) for b in range(a + 1, len(keys) + 1) if b - a < len(keys)]
    if not whole.size or len(best := max(runs, key=fit, default=[])) < 2:
        return None
    here, elsewhere, weight = rates(best)
    if abs(here) <= CONTRAST * abs(elsewhere) or weight > 1 - CONTROL:
        return None
    # Errors that cancel in the other hours are errors all the same.
    if sum(abs(hours[key].miss) for key in best) < MOST * sum(abs(hours[key].miss) for key in keys):
        return None
    # Each hour but the quietest must be clearly on its own side, or the stretch is a pattern in noise.
    odd = [key for key in keys if (_rate(hours[key]) / here > 0.5) != (key in best)]
    clear = len(odd) <= len(keys) // 12 or total(hours, odd).size / whole.size <= QUIET
    return range(best[0][0], best[-1][0] + 1) if clear else None


def with_stretch(cube: Cube) -> Cube:
    """The cube with such hours as one value, unless other dimensions already give the causes."""
    if (cube.causes and not any(HOUR in c.segment for c in cube.causes)) or not (hours := stretch(cube, {})):
        return cube
    at = cube.names.index(HOUR)

    def joined(key: Key) -> Key:
        return (*key[:at], hours_text(hours), *key[at + 1 :]) if key[at] in hours else key

    simpler = replace(
        cube, cells=merged(cube.cells, joined), counts=cube.counts and merged(cube.counts, joined)
    )
    return simpler if simpler.causes else cube


def clock_offset(hours: Mapping[Key, Cell]) -> int:
    """How many hours later the target has the source's figures, or 0."""
    day = [hours.get((hour,), Cell(0, 0)) for hour in range(24)]
    for offset in OFFSETS:
        pairs = [(day[hour], day[hour - offset]) for hour in range(24) if 0 <= hour - offset < 24]
        filled = [cell for cell, _ in pairs if cell.actual]
        # Where all hours are alike, any offset would fit a loss at the day's edge.
        if len(filled) < 3 or sum(bool(cell.miss) for cell in filled) <= len(filled) / 2:
            continue
        left = sum(abs(cell.actual - other.expected) for cell, other in pairs)
        fits = left < QUIET * sum(abs(cell.miss) for cell, _ in pairs)
        # Unless rows change their day by it, an offset makes no gap, and must not be blamed for one.
        crosses = any(day[hour].expected for hour in range(24) if not 0 <= hour + offset < 24)
        if fits and crosses and sum(cell.rows for cell in filled) >= ENOUGH_ROWS:
            return offset
    return 0


def _rate(cell: Cell) -> float:
    return cell.miss / cell.size if cell.size else 0
