"""What the hours of the day show: a load that stopped for a range of them, or a clock that is off."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from dvkit.analysis.diagnosis.cubes import MIN_ROWS, Cube, regroup, total
from dvkit.analysis.evidence.base import Cell, hours_text
from dvkit.query.measure import Key
from dvkit.tables.rows import HOUR

# A range must be this many times as far off as the other hours,
MIN_CONTRAST = 5
# which must hold this part of the data, to serve as a control.
MIN_CONTROL = 0.1
# The range must hold this part of all misses, since errors that cancel elsewhere are errors all the same.
MIN_SHARE_OF_MISSES = 0.6
# One hour in so many, or hours with this part of the data, may lie on the wrong side of the range.
HOURS_PER_EXCEPTION = 12
MAX_EXCEPTION_SIZE = 0.05
# A clock offset must leave less than this part of the misses.
MAX_RESIDUAL = 0.05
MIN_FILLED_HOURS = 3
# Every whole-hour offset between time zones, the smallest first.
OFFSETS = sorted(range(-14, 15), key=abs)[1:]


def faulty_hours(cube: Cube, segment: Mapping[str, Any]) -> range | None:
    """The consecutive hours, two or more, that hold the segment's deviation."""
    if HOUR not in cube.names or HOUR in segment or not cube.finite:
        return None
    position = cube.names.index(HOUR)
    keys = cube.inside(segment)
    # Counts come first, since amounts swing more from hour to hour.
    for cells in filter(None, [cube.counts, cube.cells]):
        inside = {key: cells[key] for key in keys if key in cells}
        found = _worst_range(regroup(inside, lambda key: (key[position],)))
        if found:
            return found
    return None


def _worst_range(by_hour: Mapping[Key, Cell]) -> range | None:
    """The range that best separates high error rates from low ones, if it does so clearly."""
    hours = sorted(key for key, cell in by_hour.items() if cell.size and isinstance(key[0], int))
    whole_size = total(by_hour, hours).size
    if not whole_size:
        return None

    def split(chosen: Sequence[Key]) -> tuple[float, float, float]:
        """The error rates inside and outside, and the part of the data that is inside."""
        inside = total(by_hour, chosen)
        outside = total(by_hour, [hour for hour in hours if hour not in chosen])
        return _error_rate(inside), _error_rate(outside), inside.size / whole_size

    def between_group_variance(chosen: Sequence[Key]) -> float:
        inside, outside, weight = split(chosen)
        return (inside - outside) ** 2 * weight * (1 - weight) if abs(inside) > abs(outside) else 0

    bounds = combinations(range(len(hours) + 1), 2)
    ranges = [hours[start:end] for start, end in bounds if end - start < len(hours)]
    best = max(ranges, key=between_group_variance, default=[])
    if len(best) < 2:
        return None
    rate, other_rate, weight = split(best)
    if abs(rate) <= MIN_CONTRAST * abs(other_rate) or weight > 1 - MIN_CONTROL:
        return None
    all_misses = sum(abs(by_hour[hour].miss) for hour in hours)
    if sum(abs(by_hour[hour].miss) for hour in best) < MIN_SHARE_OF_MISSES * all_misses:
        return None

    # Each hour but the quietest must be clearly on its own side, or the range is a pattern in noise.
    looks_hit = {hour for hour in hours if _error_rate(by_hour[hour]) / rate > 0.5}
    exceptions = sorted(looks_hit.symmetric_difference(best))
    are_few = len(exceptions) <= len(hours) // HOURS_PER_EXCEPTION
    if are_few or total(by_hour, exceptions).size / whole_size <= MAX_EXCEPTION_SIZE:
        return range(best[0][0], best[-1][0] + 1)
    return None


def _error_rate(cell: Cell) -> float:
    return cell.miss / cell.size if cell.size else 0


def merge_faulty_hours(cube: Cube) -> Cube:
    """The cube with its faulty hours as one value, unless other dimensions already give the causes."""
    if cube.causes and not any(HOUR in cause.segment for cause in cube.causes):
        return cube
    hours = faulty_hours(cube, {})
    if not hours:
        return cube
    position = cube.names.index(HOUR)

    def new_key(key: Key) -> Key:
        if key[position] not in hours:
            return key
        return (*key[:position], hours_text(hours), *key[position + 1 :])

    counts = cube.counts and regroup(cube.counts, new_key)
    merged = replace(cube, cells=regroup(cube.cells, new_key), counts=counts)
    return merged if merged.causes else cube


def clock_offset(by_hour: Mapping[Key, Cell]) -> int:
    """How many hours later the target has the source's figures, or 0."""
    day = [by_hour.get((hour,), Cell(0, 0)) for hour in range(24)]
    return next((offset for offset in OFFSETS if _offset_explains_gap(day, offset)), 0)


def _offset_explains_gap(day: Sequence[Cell], offset: int) -> bool:
    hours = [hour for hour in range(24) if 0 <= hour - offset < 24]
    filled = [day[hour] for hour in hours if day[hour].actual]
    if len(filled) < MIN_FILLED_HOURS or sum(cell.rows for cell in filled) < MIN_ROWS:
        return False
    # Where all hours are alike, any offset would fit a loss at the day's edge.
    if sum(1 for cell in filled if cell.miss) <= len(filled) / 2:
        return False
    # Unless rows change their day by it, an offset makes no gap, and must not be blamed for one.
    if not any(day[hour].expected for hour in range(24) if not 0 <= hour + offset < 24):
        return False
    residual = sum(abs(day[hour].actual - day[hour - offset].expected) for hour in hours)
    return residual < MAX_RESIDUAL * sum(abs(day[hour].miss) for hour in hours)
