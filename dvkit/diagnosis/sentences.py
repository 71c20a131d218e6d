"""Causes in plain sentences."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dvkit import wording
from dvkit.diagnosis.cubes import ENOUGH_ROWS, Cube, total
from dvkit.diagnosis.dimensions import EMPTY, Choice, presence_of
from dvkit.diagnosis.hours import stretch
from dvkit.evidence.base import Evidence
from dvkit.evidence.gap import Gap
from dvkit.measures.measure import shown
from dvkit.tables.rows import HOUR

if TYPE_CHECKING:
    from dvkit.stats.causes import Cause

ALL, ROUNDS_TO_ALL = 1 - 1e-9, 0.995
EVEN = 0.25
MOST_LISTED = 4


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
    whole = "the gap" if isinstance(evidence, Gap) else "the change" if evidence.knows_past else "it"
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
        figures = evidence.compared(cause.actual, cause.expected)
        sentences.append(
            f"{opening} {'lies where' if is_clause else 'is'} {where}{figures and ': '}{figures}."
        )
    return sentences


def _where(segment: Mapping[str, Any], evidence: Evidence) -> str:
    filled = _presences(evidence)
    return " and ".join(
        f"{filled[name]} is filled" if name in filled else wording.segment({name: value})
        for name, value in segment.items()
    )


def _alike(evidence: Evidence, causes: Sequence["Cause"]) -> str | None:
    """Several values of one dimension in one breath, if the same is to be said of each."""
    said = {(tuple(c.segment), evidence.compared(c.actual, c.expected)) for c in causes}
    if len(causes) < 3 or len(said) > 1 or any(cause.mix for cause in causes):
        return None
    ((names, figures),) = said
    values = wording.listed((wording.text(cause.segment[names[0]]) for cause in causes), last="or")
    return f"{names[0]} = {values}. For each: {figures}" if figures and len(names) == 1 else None


def _part(share: float) -> str:
    return "All" if share >= ALL else "Nearly all" if share >= ROUNDS_TO_ALL else wording.percent(share)


def of_hours(cubes: Sequence[Cube], causes: Sequence["Cause"]) -> list[str]:
    """When in the day a single cause lies, if not all day."""
    if len(causes) == 1 and (hours := stretch(cubes[0], causes[0].segment)):
        return [f"It lies between {hours.start:02}:00 and {hours.stop:02}:00."]
    return []


def of_no_cause(choice: Choice, cubes: Sequence[Cube]) -> str:
    """Why nothing is named."""
    if not all(cube.finite for cube in cubes):
        return "No cause was sought, since some values are infinite or not a number."
    whole = total(cubes[0].cells) if cubes else None
    if (
        whole
        and whole.expected
        and whole.actual_of is None
        and not any(c.actual for c in cubes[0].cells.values())
    ):
        return "Nothing at all is there, so no one segment is to blame."
    if whole and whole.rows > 1 and not whole.expected and whole.found == 1 and whole.actual_of:
        return "Every row has it, so no one segment is to blame."
    searched = [(cube, name) for cube in cubes for name in cube.names if len(cube.margin(name)) > 1]
    if not searched:
        if choice.too_fine or (choice.sizes and not cubes):
            names = wording.listed(choice.too_fine or choice.sizes)
            return f"No cause was sought, since there are too many different values of {names}."
        shared = " that all sides share" if len(choice.evidence.sides) > 1 else ""
        return f"No cause was sought, since no column{shared} divides the rows into segments."
    words = {name: f"{column} (empty or filled)" for name, column in _presences(choice.evidence).items()}
    for cube, name in searched:
        if split := cube.hit_and_spared(name):
            return f"It hits every {words.get(name, name)} but {wording.listed(map(wording.text, split[1]))}."
    names = _columns(list(dict.fromkeys(words.get(name, name) for _, name in searched)))
    # Fine cells may have no past to be held against, and in coarse ones errors may cancel.
    first, name = searched[0]
    affected = max(
        sum(min(abs(cell.miss / cell.size), 1) * cell.rows for cell in cells.values() if cell.size)
        for cells in (first.cells, first.margin(name))
    )
    if 0 < affected < ENOUGH_ROWS:
        return f"It is too little to blame a segment of {names}{_whereabouts(choice, searched)}."
    level = (name for cube, name in searched if affected and cube.unevenness(name) <= EVEN)
    even = [words.get(name, name) for name in dict.fromkeys(level)]
    columns = len({name for _, name in searched})
    if len(even) == columns:
        return f"It is spread evenly over {names}."
    if len(even) > columns / 2:
        return f"It is spread evenly over {wording.listed(even, 3)}, with no one segment to blame."
    return f"No segment of {names} stands out{_whereabouts(choice, searched)}."


def _columns(names: Sequence[str]) -> str:
    return wording.listed(names) if len(names) <= MOST_LISTED else f"the {len(names)} columns searched"


def _whereabouts(choice: Choice, searched: Sequence[tuple[Cube, str]]) -> str:
    """The values that all of the deviation has in common, be it by chance."""
    shared: dict[str, Any] = {}
    for cube, name in searched:
        at = cube.names.index(name)
        if len(values := {key[at] for key, cell in cube.cells.items() if cell.miss}) == 1 and len(shared) < 3:
            shared[name] = values.pop()
    where = _where(_spelt(shared, choice.evidence), choice.evidence)
    return where and f", though all of it lies where {where}"
