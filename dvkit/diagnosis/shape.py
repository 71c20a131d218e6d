"""What kind of fault a reconciliation's gap looks like."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import accumulate
from statistics import pstdev
from typing import Any

from dvkit import wording
from dvkit.diagnosis.cubes import Cube, total
from dvkit.diagnosis.dimensions import MOST_COLUMNS, barred_columns
from dvkit.diagnosis.remark import Remark
from dvkit.evidence.base import Cell, conditions
from dvkit.evidence.gap import Gap
from dvkit.measures.measure import count
from dvkit.measures.request import together
from dvkit.tables.rows import Rows, all_of
from dvkit.tables.window import DAY, Window

SHIFTED, UNIT = "a shifted date", "a unit factor"
UNITS = [10.0**n for n in (-6, -3, -2, -1, 1, 2, 3, 6)]
# A number of rows that is smaller may equal another by chance.
LEAST_TELLING_COUNT = 10
LEAST_TELLING_MISS = 100


async def empty_in_lost_rows(gap: Gap, cube: Cube, segment: Mapping[str, Any]) -> list[str]:
    """The source's columns that are empty in just as many rows as the segment lost, and hardly elsewhere.

    An inner join drops such rows, and the target seldom has the column to compare by.
    """
    source = gap.ends[0].rows
    lost = -total(cube.counts, cube.inside(segment)).miss if cube.counts else 0
    if lost < LEAST_TELLING_COUNT or gap.ends[1].role == "source":
        return []
    barred = barred_columns(source, gap.reads) | {name.casefold() for name in cube.names}
    columns = [source.relation.columns[name] for name in source.relation.own if name.casefold() not in barred]
    columns = [column for column in columns if not column.sensitive][:MOST_COLUMNS]
    inside = all_of(conditions(source, segment))
    empties = [f"{column.sql} IS NULL" for column in columns]
    found = await together(
        *(count(source, all_of([empty, where])) for empty in empties for where in (inside, None))
    )
    return [
        column.name
        for column, here, everywhere in zip(columns, found[::2], found[1::2], strict=True)
        if lost <= here <= 1.02 * lost and everywhere <= 1.1 * here
    ]


def shape(gap: Gap, cube: Cube, line: Mapping[datetime, Cell]) -> Remark:
    """`line` holds the periods around the window."""
    shifted = gap.window and _shifted(gap.window, line)
    return told(shifted or _in_rows(cube, gap.ends[0].rows) or _in_values(cube))


def of_clock(gap: Gap, hours_later: int) -> Remark:
    source, target = (next(e.rows.name for e in gap.ends if e.role == role) for role in ("source", "target"))
    off = f"{wording.counted(abs(hours_later), 'hour')} {'later' if hours_later > 0 else 'earlier'}"
    return told((SHIFTED, f"the times in {target} are {off} than in {source}, as when time zones differ"))


def of_forecast(cubes: Sequence[Cube]) -> tuple[str, str] | None:
    """A unit factor: about the usual rows, with a power of ten times the usual figure in most segments."""
    if not cubes or cubes[0].exact or not (cube := cubes[0]).names:
        return None
    whole = total(cube.cells)
    rows = total(cube.counts) if cube.counts else Cell(whole.actual_of or 0, whole.expected_of or 0)
    if not (rows.expected and whole.due and 1 / 2 < rows.actual / rows.expected < 2):
        return None
    factors = [cell.found / cell.due for cell in cube.margin(cube.names[0]).values() if cell.due]
    for unit in UNITS:
        near = [1 / 2 < factor / unit < 2 for factor in factors]
        if 2 / 3 < whole.found / whole.due / unit < 3 / 2 and sum(near) > max(len(near) / 2, 1):
            return UNIT, f"about the usual rows are there, with about {unit:g} times the usual amount"
    return None


def told(found: tuple[str, str] | None) -> Remark:
    """A shape with its sign."""
    return Remark((f"It looks like {found[0]}: {found[1]}.",), {"shape": found[0]}) if found else Remark()


def _shifted(window: Window, line: Mapping[datetime, Cell]) -> tuple[str, str] | None:
    start, unit = window.start.replace(tzinfo=None), "day" if window.length == DAY else "period"
    if (
        not (today := line.get(start))
        or not today.miss
        or not all(math.isfinite(c.actual + c.expected) for c in line.values())
    ):
        return None
    for direction, word in ((1, "after"), (-1, "before")):
        if not (other := line.get(start + direction * window.length)):
            continue
        if math.isclose(today.miss, -other.miss, rel_tol=1e-6):
            return SHIFTED, f"the {unit} {word} is off by just as much the other way"
        pairs = [(cell, line.get(at + direction * window.length)) for at, cell in line.items() if cell.miss]
        moved = [math.isclose(cell.actual, near.expected) for cell, near in pairs[-4:] if near]
        # Whole numbers that lie close together often meet by chance, so these must do it three times.
        by_chance = float(today.actual).is_integer() and abs(today.miss) < LEAST_TELLING_MISS
        needed = 3 if by_chance else min(3, len(moved))
        if today.actual and math.isclose(today.actual, other.expected) and sum(moved) >= needed:
            return SHIFTED, f"the target has the source's figure of the {unit} {word}"
    # Gaps of any other origin pile up or wander off. These keep cancelling, so their running sum stays put.
    gaps = [cell.miss for cell in line.values()]
    if sum(map(bool, gaps)) >= 14 and pstdev(accumulate(gaps)) < 0.85 * pstdev(gaps):
        return SHIFTED, f"what one {unit} lacks the next has, as when the sides differ in time zone"
    return None


def _in_rows(cube: Cube, source: Rows) -> tuple[str, str] | None:
    if not (wrong := [cell for cell in (cube.counts or {}).values() if cell.miss]):
        return None
    lost, extra = (int(sum(max(sign * cell.miss, 0) for cell in wrong)) for sign in (-1, 1))
    if lost > 9 * extra:
        besides = f", and elsewhere there {'is' if extra == 1 else 'are'} {extra:,} too many" * bool(extra)
        return "lost rows", f"{wording.counted(lost, 'row')} of {source.name} did not arrive{besides}"
    if extra <= 9 * lost:
        moved = f"{wording.counted(lost, 'row')} too few in some segments, and {extra:,} too many in others"
        return "rows in the wrong segment" if lost == extra else "lost and surplus rows", f"there are {moved}"
    surplus = f"there are {wording.counted(extra - lost, 'row')} too many"
    if all(cell.actual == 2 * cell.expected for cell in wrong) and extra >= 3:
        return "doubled rows", f"{surplus}, exactly twice the number wherever it is off"
    return "surplus rows", surplus


def _in_values(cube: Cube) -> tuple[str, str] | None:
    wrong: Sequence[Cell] = [cell for cell in cube.cells.values() if cell.miss]
    if not (wrong and cube.counts):
        return None
    factors = [cell.actual / cell.expected if cell.expected else math.nan for cell in wrong]
    factor = factors[0]
    if factor and all(math.isclose(each, factor, rel_tol=1e-3) for each in factors):
        power = math.log10(abs(factor))
        round_number = abs(power - round(power)) < 1e-3 and not math.isclose(factor, 1, rel_tol=0.01)
        if round_number or (len(wrong) >= 3 and abs(factor - 1) > 0.02):
            return UNIT, f"the rows are all there, with {factor:.4g} times the amount"
    # Where only some rows have the wrong unit, the cells that hold both kinds lie in between.
    for unit in UNITS:
        exact = sum(math.isclose(each, unit, rel_tol=1e-3) for each in factors)
        if exact >= max(3, len(factors) / 2):
            return UNIT, f"the rows are all there, some with {unit:g} times the amount"
    return "changed values", "the rows are all there, with other amounts"
