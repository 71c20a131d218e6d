"""Causes in plain sentences."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dvkit import formatting
from dvkit.analysis.diagnosis.cubes import ENOUGH_ROWS, Cube
from dvkit.analysis.diagnosis.dimensions import EMPTY, presence_of
from dvkit.analysis.diagnosis.hours import stretch
from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.query.measure import shown
from dvkit.tables.rows import HOUR

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause

ALL, ROUNDS_TO_ALL = 1 - 1e-9, 0.995
EVEN = 0.25
MAX_LISTED = 4


def public(cause: "Cause", evidence: Evidence) -> "Cause":
    """The cause in the table's own terms, and fit to be shown."""
    segment, *equivalent = (_spelt(each, evidence) for each in (cause.segment, *cause.equivalent))
    return replace(cause, segment=segment, equivalent=tuple(equivalent))


def _presences(evidence: Evidence) -> dict[str, str]:
    """The dimensions that say only whether a column is filled, each with that column."""
    relation = evidence.sides[0].relation
    return {presence_of(name): name for name in relation.columns if not relation.has(presence_of(name))}


def _spelt(segment: Mapping[str, Any], evidence: Evidence) -> dict[str, Any]:
    relation, empties = evidence.sides[0].relation, _presences(evidence)
    spelt: dict[str, Any] = {}
    for name, value in segment.items():
        if name in empties and value == EMPTY:
            spelt[empties[name]] = None
        else:
            spelt[name] = value if name == HOUR else shown(relation.columns[name], value)
    return spelt


def of_causes(evidence: Evidence, causes: Sequence["Cause"], also_empty: Sequence[str] = ()) -> list[str]:
    """`also_empty` are columns that are empty in the rows of the first cause."""
    whole = (
        "the gap"
        if isinstance(evidence, ReconcileEvidence)
        else "the change"
        if evidence.knows_past
        else "it"
    )
    verb = "lies where" if whole == "it" else "is"
    if not also_empty and (alike := _alike(evidence, causes)):
        return [f"{_part(sum(cause.share for cause in causes))} of {whole} {verb} {alike}."]
    sentences = []
    for n, cause in enumerate(causes):
        part, where = _part(cause.share), _where(cause.segment, evidence)
        is_clause = not cause.mix and (verb != "is" or " = " not in where.partition(" and ")[0])
        other = next(iter(cause.equivalent), dict.fromkeys(also_empty[:2] if not n else ()))
        if other := {name: value for name, value in other.items() if name not in cause.segment}:
            where += f", {'and' if is_clause else 'where'} {_where(other, evidence)}"
        if cause.mix:
            how = (
                "which has no figure now"
                if math.isnan(cause.actual)
                else "whose weight in the whole has changed"
            )
            sentences.append(f"It comes from {where}, {how}.")
            continue
        opening = f"Another {part}" if n else f"{part} of {whole}"
        figures = evidence.describe(cause.actual, cause.expected)
        sentences.append(
            f"{opening} {'lies where' if is_clause else 'is'} {where}{figures and ': '}{figures}."
        )
    return sentences


def _where(segment: Mapping[str, Any], evidence: Evidence) -> str:
    filled = _presences(evidence)
    return " and ".join(
        f"{filled[name]} is filled" if name in filled else formatting.segment({name: value})
        for name, value in segment.items()
    )


def _alike(evidence: Evidence, causes: Sequence["Cause"]) -> str | None:
    """Several values of one dimension in one breath, if the same is to be said of each."""
    said = {(tuple(c.segment), evidence.describe(c.actual, c.expected)) for c in causes}
    if len(causes) < 3 or len(said) > 1 or any(cause.mix for cause in causes):
        return None
    ((names, figures),) = said
    values = formatting.listed((formatting.text(cause.segment[names[0]]) for cause in causes), last="or")
    return f"{names[0]} = {values}. For each: {figures}" if figures and len(names) == 1 else None


def _part(share: float) -> str:
    return "All" if share >= ALL else "Nearly all" if share >= ROUNDS_TO_ALL else formatting.percent(share)


def of_hours(cubes: Sequence[Cube], causes: Sequence["Cause"]) -> list[str]:
    """When in the day a single cause lies, if not all day."""
    if len(causes) == 1 and (hours := stretch(cubes[0], causes[0].segment)):
        return [f"It lies between {hours.start:02}:00 and {hours.stop:02}:00."]
    return []


def of_spread(evidence: Evidence, cubes: Sequence[Cube]) -> list[str]:
    """Where no segment is a cause: that all but a few values are hit, or all alike, if the cubes show it."""
    searched = [(cube, name) for cube in cubes for name in cube.names if len(cube.margin(name)) > 1]
    if not searched or not all(cube.finite for cube in cubes):
        return []
    words = {name: f"{column} (empty or filled)" for name, column in _presences(evidence).items()}
    for cube, name in searched:
        if split := cube.hit_and_spared(name):
            spared = formatting.listed(map(formatting.text, split[1]))
            return [f"It hits every {words.get(name, name)} but {spared}."]
    # Fine cells may have no past to be held against, and in coarse ones errors may cancel.
    first, name = searched[0]
    affected = max(_affected_rows(first.cells.values()), _affected_rows(first.margin(name).values()))
    # Where every row is hit, the message has said all that there is to say.
    if affected < ENOUGH_ROWS or all(_is_total(cell) for cell in first.cells.values() if cell.size):
        return []
    if any(cube.unevenness(name) > EVEN for cube, name in searched):
        return []
    names = list(dict.fromkeys(words.get(name, name) for _, name in searched))
    columns = formatting.listed(names) if len(names) <= MAX_LISTED else f"the {len(names)} columns searched"
    return [f"It is spread evenly over {columns}."]


def _affected_rows(cells: Iterable[Cell]) -> float:
    return sum(min(abs(cell.miss / cell.size), 1) * cell.rows for cell in cells if cell.size)


def _is_total(cell: Cell) -> bool:
    """Whether all of an amount is gone, or every row offends."""
    return cell.miss == (-cell.size if cell.actual_of is None else cell.size)
