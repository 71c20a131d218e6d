"""What kind of fault a deviation looks like: lost or doubled rows, a shifted date, or a wrong unit.

Each test gives a `Shape`, or None. They work on figures that have been fetched, and send no query.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate
from statistics import pstdev

from dvkit import formatting
from dvkit.analysis.diagnosis.cubes import Cube, total
from dvkit.analysis.diagnosis.remarks import Remark
from dvkit.analysis.diagnosis.since import Timeline
from dvkit.analysis.evidence.base import Cell
from dvkit.analysis.evidence.matching import KeyCounts
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.query.measure import Key
from dvkit.tables.window import Window

Shape = tuple[str, str]
"""The kind of fault, and the sign by which it was recognised."""

SHIFTED = "a shifted date"
UNIT = "a unit factor"
CHANGED = "changed values"
UNIT_FACTORS = [10.0**power for power in (-6, -3, -2, -1, 1, 2, 3, 6)]
FACTOR_TOLERANCE = 1e-3
# What may be chance once or twice is taken for a pattern the third time.
MIN_REPEATS = 3
# Whole numbers that differ by less than this are often equal by chance.
MIN_DISTINCTIVE_MISS = 100
# Gaps cancel if so many periods have one, and their running sum varies less than this part of them.
MIN_CANCELLING_PERIODS = 14
MAX_RUNNING_SPREAD = 0.85
# A lost or surplus row is not taken to be more than this many times as large as the others of its cell.
MAX_ROW_SIZE = 10


def as_remark(shape: Shape | None) -> Remark:
    if not shape:
        return Remark()
    kind, sign = shape
    return Remark((f"It looks like {kind}: {sign}.",), {"shape": kind})


def against_forecast(cubes: Sequence[Cube]) -> Shape | None:
    """A unit factor: about the usual rows, with a power of ten times the usual figure in most segments."""
    if not cubes or cubes[0].exact or not cubes[0].names:
        return None
    cube = cubes[0]
    whole = total(cube.cells)
    rows = total(cube.counts) if cube.counts else Cell(whole.actual_of or 0, whole.expected_of or 0)
    if not (rows.expected and whole.due and 1 / 2 < rows.actual / rows.expected < 2):
        return None
    factors = [cell.found / cell.due for cell in cube.margin(cube.names[0]).values() if cell.due]
    for unit in UNIT_FACTORS:
        fits_total = 2 / 3 < whole.found / whole.due / unit < 3 / 2
        fitting_segments = sum(1 / 2 < factor / unit < 2 for factor in factors)
        if fits_total and fitting_segments > max(len(factors) / 2, 1):
            return UNIT, f"about the usual rows are there, with about {unit:g} times the usual amount"
    return None


def of_clock(evidence: ReconcileEvidence, hours_later: int) -> Remark:
    source = evidence.tables_in_role("source")[0]
    target = evidence.tables_in_role("target")[0]
    direction = "later" if hours_later > 0 else "earlier"
    offset = f"{formatting.counted(abs(hours_later), 'hour')} {direction}"
    sign = f"the times in {target} are {offset} than in {source}, as when time zones differ"
    return as_remark((SHIFTED, sign))


def of_gap(
    evidence: ReconcileEvidence, cube: Cube, timeline: Timeline, keys: KeyCounts | None, rejected: int
) -> Remark:
    """The shape of a gap. So many `rejected` rows are missing from the cube, but not lost."""
    shifted = _shifted_date(evidence.window, timeline) if evidence.window else None
    if shifted:
        return as_remark(shifted)
    source = evidence.sides[0].name
    rows_are_comparable = cube.counts or any(map(evidence.counts_rows, evidence.measure_names))
    if cube.finite and keys and keys.counts() and (rows_are_comparable or keys.are_copies):
        if evidence.measure in keys.in_values:
            remark = as_remark(_wrong_values(cube.cells, cube.counts or {}, all_arrived=False))
        else:
            remark = as_remark(_wrong_rows_by_key(keys, source))
        return replace(remark, details=remark.details | {"rows": keys.counts()})
    if not cube.counts:
        return Remark()
    wrong_rows = _wrong_rows_by_segment(cube.counts, source, rejected)
    if wrong_rows and _rows_explain_most(cube.cells, cube.counts):
        return as_remark(wrong_rows)
    return as_remark(_wrong_values(cube.cells, cube.counts, all_arrived=not wrong_rows))


def _shifted_date(window: Window, timeline: Timeline) -> Shape | None:
    """Whether what a period lacks turns up in its neighbour."""
    start = window.start.replace(tzinfo=None)
    unit = window.unit
    today = timeline.get(start)
    if not today or not today.miss:
        return None
    if not all(math.isfinite(cell.actual + cell.expected) for cell in timeline.values()):
        return None
    for back, direction in ((-1, "after"), (1, "before")):
        neighbour = timeline.get(_start_of_neighbour(window, start, back))
        if not neighbour:
            continue
        if math.isclose(today.miss, -neighbour.miss, rel_tol=1e-6):
            return SHIFTED, f"the {unit} {direction} is off by just as much the other way"
        has_its_figure = today.actual and math.isclose(today.actual, neighbour.expected)
        if has_its_figure and _shift_repeats(today, timeline, window, back):
            return SHIFTED, f"the target has the source's figure of the {unit} {direction}"
    if _gaps_cancel([cell.miss for cell in timeline.values()]):
        return SHIFTED, f"what one {unit} lacks the next has, as when the sides differ in time zone"
    return None


def _start_of_neighbour(window: Window, start: datetime, back: int) -> datetime:
    return window.holding(start).earlier(back).start.replace(tzinfo=None)


def _shift_repeats(today: Cell, timeline: Timeline, window: Window, back: int) -> bool:
    """Whether the latest periods with a gap also have their neighbour's figure."""
    latest = [start for start, cell in timeline.items() if cell.miss][-(MIN_REPEATS + 1) :]
    neighbours = {start: _start_of_neighbour(window, start, back) for start in latest}
    matches = [
        math.isclose(timeline[start].actual, timeline[neighbour].expected)
        for start, neighbour in neighbours.items()
        if neighbour in timeline
    ]
    may_be_chance = float(today.actual).is_integer() and abs(today.miss) < MIN_DISTINCTIVE_MISS
    needed = MIN_REPEATS if may_be_chance else min(MIN_REPEATS, len(matches))
    return sum(matches) >= needed


def _gaps_cancel(gaps: Sequence[float]) -> bool:
    """Gaps of any other origin pile up or wander off. Where they cancel, their running sum stays put."""
    if sum(1 for gap in gaps if gap) < MIN_CANCELLING_PERIODS:
        return False
    return pstdev(accumulate(gaps)) < MAX_RUNNING_SPREAD * pstdev(gaps)


def _wrong_rows_by_key(keys: KeyCounts, source: str) -> Shape:
    kinds = list(keys.counts())
    if kinds == ["lost"]:
        return "lost rows", f"{formatting.counted(keys.lost, 'row')} of {source} did not arrive"
    if kinds == ["doubled"]:
        return "doubled rows", str(keys)
    if keys.lost:
        return "lost and surplus rows", str(keys)
    return "surplus rows", str(keys)


def _wrong_rows_by_segment(counts: Mapping[Key, Cell], source: str, rejected: int) -> Shape | None:
    """Lost and surplus rows cancel within a segment, so these numbers are the least that there can be."""
    wrong = [cell for cell in counts.values() if cell.miss]
    lost = max(int(sum(-cell.miss for cell in wrong if cell.miss < 0)) - rejected, 0)
    extra = int(sum(cell.miss for cell in wrong if cell.miss > 0))
    if lost and extra:
        kind = "rows in the wrong segment" if lost == extra else "lost and surplus rows"
        too_few = formatting.counted(lost, "row")
        return kind, f"some segments have {too_few} too few, and others {extra:,} too many"
    if lost:
        return "lost rows", f"at least {formatting.counted(lost, 'row')} of {source} did not arrive"
    if not extra:
        return None
    surplus = f"the target has {formatting.counted(extra, 'row')} too many"
    if extra >= MIN_REPEATS and all(cell.actual == 2 * cell.expected for cell in wrong):
        return "doubled rows", f"{surplus}, exactly twice the number wherever it is off"
    return "surplus rows", surplus


def _rows_explain_most(cells: Mapping[Key, Cell], counts: Mapping[Key, Cell]) -> bool:
    """Whether the rows too few or too many, at a plausible size, can make up half of the gap."""
    explained = 0.0
    for key, cell in cells.items():
        rows = counts[key]
        if rows.miss:
            mean_row = abs(cell.size / rows.size)
            explained += min(abs(cell.miss), MAX_ROW_SIZE * mean_row * abs(rows.miss))
    return 2 * explained >= sum(abs(cell.miss) for cell in cells.values())


def _wrong_values(cells: Mapping[Key, Cell], counts: Mapping[Key, Cell], all_arrived: bool) -> Shape | None:
    """From the cells that have the right number of rows and the wrong amount."""
    wrong = [cells[key] for key, rows in counts.items() if cells[key].miss and not rows.miss]
    if not wrong:
        return None
    opening = "the rows are all there," if all_arrived else "rows arrived"
    factors = [cell.actual / cell.expected if cell.expected else math.nan for cell in wrong]
    if _is_one_unit_factor(factors):
        return UNIT, f"{opening} with {factors[0]:.4g} times the amount"
    # Where only some rows have the wrong unit, the cells that hold both kinds lie in between.
    for unit in UNIT_FACTORS:
        matching = sum(math.isclose(factor, unit, rel_tol=FACTOR_TOLERANCE) for factor in factors)
        if matching >= max(MIN_REPEATS, len(factors) / 2):
            return UNIT, f"some rows arrived with {unit:g} times the amount"
    return CHANGED, f"{opening} with other amounts"


def _is_one_unit_factor(factors: Sequence[float]) -> bool:
    """Whether all are the same, and either a power of ten or a repeated factor such as an exchange rate."""
    first = factors[0]
    if not first or not all(math.isclose(factor, first, rel_tol=FACTOR_TOLERANCE) for factor in factors):
        return False
    power = math.log10(abs(first))
    if abs(power - round(power)) < FACTOR_TOLERANCE and not math.isclose(first, 1, rel_tol=0.01):
        return True
    return len(factors) >= MIN_REPEATS and abs(first - 1) > 0.02
