"""What kind of fault a reconciliation's gap looks like."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate
from statistics import pstdev
from typing import Any

from dvkit import formatting
from dvkit.analysis.diagnosis.cubes import Cube, total
from dvkit.analysis.diagnosis.dimensions import MAX_COLUMNS, barred_columns
from dvkit.analysis.diagnosis.remarks import Remark
from dvkit.analysis.evidence.base import MAX_ROWS, Cell, conditions
from dvkit.analysis.evidence.matching import KeyCounts, strays
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.errors import DvkitError
from dvkit.query.measure import Key, count
from dvkit.query.request import together
from dvkit.tables.rows import Rows, all_of
from dvkit.tables.window import DAY, Window

SHIFTED = "a shifted date"
UNIT = "a unit factor"
CHANGED = "changed values"
UNITS = [10.0**n for n in (-6, -3, -2, -1, 1, 2, 3, 6)]
# A number of rows that is smaller may equal another by chance.
MIN_TELLING_COUNT = 10
MIN_TELLING_MISS = 100
# Stray rows are not taken to be more than this many times as large as the others of their cell.
LARGEST_STRAY = 10


async def empty_in_lost_rows(gap: ReconcileEvidence, cube: Cube, segment: Mapping[str, Any]) -> list[str]:
    """The source's columns that are empty in just as many rows as the segment lost, and hardly elsewhere.

    An inner join drops such rows, and the target seldom has the column to compare by.
    """
    source = gap.ends[0].rows
    lost = -total(cube.counts, cube.inside(segment)).miss if cube.counts else 0
    if lost < MIN_TELLING_COUNT or gap.ends[1].role == "source":
        return []
    barred = barred_columns(source, gap.reads) | {name.casefold() for name in cube.names}
    columns = [source.relation.columns[name] for name in source.relation.own if name.casefold() not in barred]
    columns = [column for column in columns if not column.sensitive][:MAX_COLUMNS]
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


async def stray_rows(gap: ReconcileEvidence) -> KeyCounts | None:
    """The sides matched key by key, where that can be afforded."""
    amounts = [each.measure for each in gap.each_measure() if each.adds_up]
    if not amounts or max(await together(*map(count, gap.sides))) > MAX_ROWS:
        return None
    try:
        return await strays(gap, amounts)
    except DvkitError:  # Keys that cannot be matched are no reason to keep quiet about the segments.
        return None


def shape(
    gap: ReconcileEvidence, cube: Cube, line: Mapping[datetime, Cell], found: KeyCounts | None, rejected: int
) -> Remark:
    """`line` holds the periods around the window. `rejected` rows are missing from the cube, but not lost."""
    if shifted := gap.window and _shifted(gap.window, line):
        return told(shifted)
    source = gap.ends[0].rows
    rows_are_alike = cube.counts or any(map(gap.counts_rows, gap.ends[0].measures))
    if cube.finite and found and found.counts() and (rows_are_alike or found.are_copies):
        if gap.measure in found.in_values:
            remark = told(_in_values(cube.cells, cube.counts or {}, all_arrived=False))
        else:
            remark = told(_in_keys(found, source))
        return replace(remark, details=remark.details | {"rows": found.counts()})
    if not cube.counts:
        return Remark()
    in_rows = _in_segments(cube.counts, source, rejected)
    if in_rows and _is_mostly_in_rows(cube.cells, cube.counts):
        return told(in_rows)
    return told(_in_values(cube.cells, cube.counts, all_arrived=not in_rows))


def of_clock(gap: ReconcileEvidence, hours_later: int) -> Remark:
    source, target = (next(e.rows.name for e in gap.ends if e.role == role) for role in ("source", "target"))
    off = f"{formatting.counted(abs(hours_later), 'hour')} {'later' if hours_later > 0 else 'earlier'}"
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
        by_chance = float(today.actual).is_integer() and abs(today.miss) < MIN_TELLING_MISS
        needed = 3 if by_chance else min(3, len(moved))
        if today.actual and math.isclose(today.actual, other.expected) and sum(moved) >= needed:
            return SHIFTED, f"the target has the source's figure of the {unit} {word}"
    # Gaps of any other origin pile up or wander off. These keep cancelling, so their running sum stays put.
    gaps = [cell.miss for cell in line.values()]
    if sum(map(bool, gaps)) >= 14 and pstdev(accumulate(gaps)) < 0.85 * pstdev(gaps):
        return SHIFTED, f"what one {unit} lacks the next has, as when the sides differ in time zone"
    return None


def _in_keys(found: KeyCounts, source: Rows) -> tuple[str, str]:
    kinds = list(found.counts())
    if kinds == ["lost"]:
        return "lost rows", f"{formatting.counted(found.lost, 'row')} of {source.name} did not arrive"
    if kinds == ["doubled"]:
        return "doubled rows", str(found)
    return "lost and surplus rows" if found.lost else "surplus rows", str(found)


def _in_segments(counts: Mapping[Key, Cell], source: Rows, rejected: int) -> tuple[str, str] | None:
    """Lost and surplus rows cancel within a segment, so these numbers are the least that there can be."""
    wrong = [cell for cell in counts.values() if cell.miss]
    lost = max(int(sum(-cell.miss for cell in wrong if cell.miss < 0)) - rejected, 0)
    extra = int(sum(cell.miss for cell in wrong if cell.miss > 0))
    if not (lost or extra):
        return None
    if lost and extra:
        sign = f"some segments have {formatting.counted(lost, 'row')} too few, and others {extra:,} too many"
        return "rows in the wrong segment" if lost == extra else "lost and surplus rows", sign
    if lost:
        return "lost rows", f"at least {formatting.counted(lost, 'row')} of {source.name} did not arrive"
    surplus = f"the target has {formatting.counted(extra, 'row')} too many"
    if all(cell.actual == 2 * cell.expected for cell in wrong) and extra >= 3:
        return "doubled rows", f"{surplus}, exactly twice the number wherever it is off"
    return "surplus rows", surplus


def _is_mostly_in_rows(cells: Mapping[Key, Cell], counts: Mapping[Key, Cell]) -> bool:
    """Whether the rows too few or too many, at a plausible size, can make up most of the gap."""
    explained = 0.0
    for key, cell in cells.items():
        rows = counts[key]
        if rows.miss:
            usual_row = abs(cell.size / rows.size)
            explained += min(abs(cell.miss), LARGEST_STRAY * usual_row * abs(rows.miss))
    return 2 * explained >= sum(abs(cell.miss) for cell in cells.values())


def _in_values(
    cells: Mapping[Key, Cell], counts: Mapping[Key, Cell], all_arrived: bool
) -> tuple[str, str] | None:
    """From the cells that have the right number of rows and the wrong amount."""
    if not (wrong := [cells[key] for key, rows in counts.items() if cells[key].miss and not rows.miss]):
        return None
    there = "the rows are all there," if all_arrived else "rows arrived"
    factors = [cell.actual / cell.expected if cell.expected else math.nan for cell in wrong]
    factor = factors[0]
    if factor and all(math.isclose(each, factor, rel_tol=1e-3) for each in factors):
        power = math.log10(abs(factor))
        round_number = abs(power - round(power)) < 1e-3 and not math.isclose(factor, 1, rel_tol=0.01)
        if round_number or (len(wrong) >= 3 and abs(factor - 1) > 0.02):
            return UNIT, f"{there} with {factor:.4g} times the amount"
    # Where only some rows have the wrong unit, the cells that hold both kinds lie in between.
    for unit in UNITS:
        exact = sum(math.isclose(each, unit, rel_tol=1e-3) for each in factors)
        if exact >= max(3, len(factors) / 2):
            return UNIT, f"some rows arrived with {unit:g} times the amount"
    return CHANGED, f"{there} with other amounts"
