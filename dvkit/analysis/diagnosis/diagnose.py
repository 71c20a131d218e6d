"""Why a check failed: where, since when, and what the fault looks like."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from dvkit import formatting
from dvkit.analysis.diagnosis import rejects, sentences, shape
from dvkit.analysis.diagnosis.cubes import NEARLY_ALL
from dvkit.analysis.diagnosis.dimensions import Choice, choose, usable
from dvkit.analysis.diagnosis.remarks import Account, Diagnosis, Remark, joined, of_measures
from dvkit.analysis.diagnosis.since import since_when
from dvkit.analysis.diagnosis.survey import MAX_CELLS, cube_of, survey
from dvkit.analysis.evidence.base import ROUNDING, Cell, Evidence, periods_affordable
from dvkit.analysis.evidence.level import LevelEvidence
from dvkit.analysis.evidence.matching import KeyCounts
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.errors import DvkitError
from dvkit.models import as_list
from dvkit.query.measure import count
from dvkit.query.request import together

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause


async def diagnose(evidence: Evidence, dimensions: Sequence[str] | None = None) -> Diagnosis:
    """Search the given dimensions, else the table's, else those that the data suggest."""
    if isinstance(evidence, LevelEvidence):
        return Diagnosis()
    if not isinstance(evidence, ReconcileEvidence):
        account = await _account(evidence, dimensions)
        return joined(account.causes, account.remarks)
    gaps = evidence.each_measure()
    reasons, strays = await together(rejects.reasons(evidence), shape.stray_rows(evidence))
    accounts = await together(*(_account(gap, dimensions, strays) for gap in gaps))
    by_measure = {gap.measure: account for gap, account in zip(gaps, accounts, strict=True)}
    return of_measures(by_measure, [_recoded(accounts), reasons])


async def _account(
    evidence: Evidence, dimensions: Sequence[str] | None, strays: KeyCounts | None = None
) -> Account:
    if not evidence.is_explainable:
        line = await evidence.timeline() if evidence.knows_past else {}
        return Account(looks=shape.told(evidence.shape), since=since_when(evidence, line))
    choice = await candidates(evidence, dimensions)
    counting = evidence.in_rows() if evidence.is_exact else None
    cubes, line, counted = await together(
        survey(choice), _timeline(evidence, choice.rows), _timeline(counting, choice.rows)
    )
    causes = cubes[0].causes if cubes else []
    if evidence.shape:
        # The value is gone everywhere, so a segment that merely had more of it is not to blame.
        causes = _wholesale(causes)
    if not causes and (mirrored := choice.evidence.mirrored()):
        # Segments that were all of one value stand out only among those of the value that they went to.
        others = await survey(replace(choice, evidence=mirrored))
        if causes := _wholesale(others[0].causes if others else []):
            choice, cubes = replace(choice, evidence=mirrored), others
    looks = shape.told(evidence.shape or shape.of_forecast(cubes))
    empty: list[str] = []
    if isinstance(evidence, ReconcileEvidence) and isinstance(gap := choice.evidence, ReconcileEvidence):
        if hours_later := next(filter(None, (each.hours_later for each in cubes)), 0):
            # Just the rows about midnight change their day, so each day's gap and its segments are chance.
            return Account(looks=shape.of_clock(gap, hours_later), since=since_when(gap, line, any_miss=True))
        cube = cubes[0] if cubes else await cube_of(evidence, ())
        amount, rows = await together(
            rejects.neglected(evidence, cube.cells), rejects.neglected(evidence.in_rows(), cube.counts or {})
        )
        # A segment that lacks no more than that may lack nothing but rejects.
        causes = [cause for cause in causes if not _may_be_rejects(cause, amount)]
        empty = await shape.empty_in_lost_rows(gap, cube, causes[0].segment if causes else {})
        looks = shape.shape(evidence, cube, line, strays, round(rows))
        if looks.details.get("shape") == shape.SHIFTED and not causes:
            return Account(looks=looks)
    # A few large amounts make a steady fault look fitful, so its rows are followed where they show it.
    rows_are_off = cubes and any(cell.miss for cell in (cubes[0].counts or {}).values())
    is_in_values = looks.details.get("shape") in (shape.UNIT, shape.CHANGED)
    since = since_when(evidence, counted if counted and rows_are_off and not is_in_values else line)
    hours = sentences.of_hours(cubes, causes)
    causes = [sentences.public(cause, choice.evidence) for cause in causes]
    if causes:
        why = [*sentences.of_causes(choice.evidence, causes, empty), *hours]
    elif empty:
        why = [f"Just as many rows are missing as have an empty {formatting.listed(empty, last='or')}."]
    else:
        # A value that is renamed everywhere is itself the cause, and it needs no other.
        why = [] if evidence.shape else sentences.of_spread(choice.evidence, cubes)
    searched = dict.fromkeys(name for cube in cubes for name in cube.names)
    details = {"dimensions": list(searched)} | ({"empty": empty} if empty else {})
    recoded = [name for cube in cubes for name in cube.recoded]
    return Account(causes, Remark(tuple(why), details), looks, since, recoded)


async def candidates(evidence: Evidence, given: Sequence[str] | None = None) -> Choice:
    """The dimensions worth splitting by, and the evidence to use with them, which has further lookups."""
    optional = len(rejects.sides(evidence)) if isinstance(evidence, ReconcileEvidence) else 0
    choice = await choose(evidence, given and as_list(given), optional=optional)
    if not (optional and isinstance(gap := choice.evidence, ReconcileEvidence)):
        return choice
    shared = {n: size for n, size in choice.sizes.items() if all(usable(s, n) for s in gap.sides[-optional:])}
    if len(shared) < len(choice.sizes) and (simpler := await rejects.taken_out(gap)):
        return replace(choice, evidence=simpler)
    return replace(choice, sizes=shared)


async def best_splits(evidence: Evidence, sizes: Mapping[str, int]) -> list[str]:
    """Those of the `candidates` that still divide some part of their evidence, the most telling first."""
    if not sizes or not evidence.is_explainable:
        return list(sizes)
    # The rows only bound the number of cells, so they go uncounted where those are few anyway.
    few = math.prod(sizes.values()) <= MAX_CELLS
    most_rows = MAX_CELLS if few else max(await together(*map(count, evidence.sides)))
    cubes = await survey(Choice(evidence, dict(sizes), most_rows))
    if isinstance(evidence, LevelEvidence):
        # With nothing to explain, any split will do but one that leaves nearly all rows together.
        rows = {name: [c.rows for c in cube.margin(name).values()] for cube in cubes for name in cube.names}
        divided = [name for name in sizes if len(rows.get(name, ())) > 1]
        return sorted(divided, key=lambda name: max(rows[name]) > NEARLY_ALL * sum(rows[name]))
    named = [name for cause in (cubes[0].causes if cubes else ()) for name in cause.segment]
    # Many values are uneven by chance.
    scores = {
        name: cube.unevenness(name) / values**0.5
        for cube in cubes
        for name in cube.names
        if (values := len(cube.margin(name))) > 1
    }
    return list(dict.fromkeys([*named, *sorted(scores, key=lambda name: -scores[name])]))


def _wholesale(causes: Sequence["Cause"]) -> list["Cause"]:
    """The segments that went over from one value to another as a whole, as products to a new category."""
    return [cause for cause in causes if abs(cause.actual - cause.expected) >= NEARLY_ALL]


def _may_be_rejects(cause: "Cause", neglected: float) -> bool:
    return 0 < abs(cause.actual - cause.expected) <= neglected * (1 + ROUNDING)


async def _timeline(evidence: Evidence | None, rows: int) -> dict[datetime, Cell]:
    if not evidence:
        return {}
    if evidence.knows_past:
        return await evidence.timeline()
    if not (window := evidence.window) or window.by_load_time:
        return {}
    periods = periods_affordable(rows)
    if isinstance(evidence, ReconcileEvidence):
        # Rows with a shifted date may lie in the period after.
        evidence, periods = evidence.during(window.shifted(window.length)), periods + 1
    try:
        return await evidence.timeline(periods)
    except DvkitError:  # An unreadable past is no reason to keep quiet about today.
        return {}


def _recoded(accounts: Sequence[Account]) -> Remark:
    if not (names := dict.fromkeys(name for account in accounts for name in account.recoded)):
        return Remark()
    return Remark((f"The sides have different values for {formatting.listed(names)}.",))
