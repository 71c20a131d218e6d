"""Puts causes, or the lack of any, into plain sentences."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dvkit import formatting
from dvkit.analysis.diagnosis.cubes import MIN_ROWS, Cube, explained_share
from dvkit.analysis.diagnosis.dimensions import EMPTY, presence_of
from dvkit.analysis.diagnosis.hours import faulty_hours
from dvkit.analysis.evidence.base import ROUNDING, Cell, Evidence
from dvkit.query.measure import shown
from dvkit.tables.rows import HOUR

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause

# A share from here on would be printed as 100%.
ROUNDS_TO_ALL = 0.995
# A deviation is called even if no dimension's `unevenness` is above this.
MAX_UNEVENNESS = 0.25
MAX_COLUMNS_LISTED = 4
MAX_EMPTY_COLUMNS_LISTED = 2
# So many causes that read alike share one sentence.
MIN_CAUSES_TO_COMBINE = 3


def for_display(cause: "Cause", evidence: Evidence) -> "Cause":
    """The cause in the table's own terms, with its values masked or clipped as they may be shown."""
    segment = _segment_for_display(cause.segment, evidence)
    equivalent = tuple(_segment_for_display(each, evidence) for each in cause.equivalent)
    return replace(cause, segment=segment, equivalent=equivalent)


def _presence_dimensions(evidence: Evidence) -> dict[str, str]:
    """The dimensions that say only whether a column is filled, each with that column."""
    relation = evidence.sides[0].relation
    return {presence_of(name): name for name in relation.columns if not relation.has(presence_of(name))}


def _segment_for_display(segment: Mapping[str, Any], evidence: Evidence) -> dict[str, Any]:
    columns = evidence.sides[0].relation.columns
    presences = _presence_dimensions(evidence)
    displayed: dict[str, Any] = {}
    for name, value in segment.items():
        if name in presences and value == EMPTY:
            displayed[presences[name]] = None
        elif name == HOUR:
            displayed[name] = value
        else:
            displayed[name] = shown(columns[name], value)
    return displayed


def describe_causes(
    evidence: Evidence, causes: Sequence["Cause"], also_empty: Sequence[str] = ()
) -> list[str]:
    """A sentence for each cause. `also_empty` are columns that are empty in the rows of the first."""
    combined = None if also_empty else _combined_sentence(evidence, causes)
    if combined:
        return [combined]
    first, *others = causes
    opening = f"{_share_text(first.share)} of {evidence.deviation_name}"
    sentences = [_sentence(evidence, first, opening, also_empty)]
    for cause in others:
        sentences.append(_sentence(evidence, cause, f"Another {_share_text(cause.share)}"))
    return sentences


def _sentence(evidence: Evidence, cause: "Cause", opening: str, also_empty: Sequence[str] = ()) -> str:
    where = _segment_text(cause.segment, evidence)
    # "All of the gap is shop = north", but "All of the gap lies where shop is empty".
    starts_with_equation = " = " in where.partition(" and ")[0]
    verb = _verb(evidence) if starts_with_equation else "lies where"

    if cause.equivalent:
        also_true = cause.equivalent[0]
    else:
        also_true = dict.fromkeys(also_empty[:MAX_EMPTY_COLUMNS_LISTED])
    also_true = {name: value for name, value in also_true.items() if name not in cause.segment}
    if also_true:
        conjunction = "where" if cause.mix or verb == "is" else "and"
        where += f", {conjunction} {_segment_text(also_true, evidence)}"

    if cause.mix and math.isnan(cause.actual):
        return f"It comes from {where}, which has no figure now."
    if cause.mix:
        return f"It comes from {where}, whose weight in the whole has changed."
    figures = evidence.describe(cause.actual, cause.expected)
    if figures:
        return f"{opening} {verb} {where}: {figures}."
    return f"{opening} {verb} {where}."


def _combined_sentence(evidence: Evidence, causes: Sequence["Cause"]) -> str | None:
    """One sentence for several values of one dimension, if the same is to be said of each."""
    if len(causes) < MIN_CAUSES_TO_COMBINE or any(cause.mix for cause in causes):
        return None
    statements = {(tuple(cause.segment), evidence.describe(cause.actual, cause.expected)) for cause in causes}
    if len(statements) > 1:
        return None
    names, figures = statements.pop()
    if not figures or len(names) != 1:
        return None
    values = formatting.listed((formatting.text(cause.segment[names[0]]) for cause in causes), last="or")
    opening = f"{_share_text(explained_share(causes))} of {evidence.deviation_name}"
    return f"{opening} {_verb(evidence)} {names[0]} = {values}. For each: {figures}."


def _verb(evidence: Evidence) -> str:
    return "lies where" if evidence.deviation_name == "it" else "is"


def _segment_text(segment: Mapping[str, Any], evidence: Evidence) -> str:
    presences = _presence_dimensions(evidence)
    return " and ".join(
        f"{presences[name]} is filled" if name in presences else formatting.segment({name: value})
        for name, value in segment.items()
    )


def _share_text(share: float) -> str:
    if share >= 1 - ROUNDING:
        return "All"
    if share >= ROUNDS_TO_ALL:
        return "Nearly all"
    return formatting.percent(share)


def describe_hours(cubes: Sequence[Cube], causes: Sequence["Cause"]) -> list[str]:
    """When in the day a single cause lies, if not all day."""
    hours = faulty_hours(cubes[0], causes[0].segment) if len(causes) == 1 else None
    return [f"It lies between {hours.start:02}:00 and {hours.stop:02}:00."] if hours else []


def describe_spread(evidence: Evidence, cubes: Sequence[Cube]) -> list[str]:
    """Where no segment is a cause: that all but a few values are hit, or all alike, if the cubes show it."""
    searched = [(cube, name) for cube in cubes for name in cube.names if len(cube.margin(name)) > 1]
    if not searched or not all(cube.finite for cube in cubes):
        return []
    presences = _presence_dimensions(evidence)
    labels = {name: f"{column} (empty or filled)" for name, column in presences.items()}
    for cube, name in searched:
        _, spared = cube.hit_and_spared(name) or ({}, [])
        if spared:
            values = formatting.listed(map(formatting.text, spared))
            return [f"It hits every {labels.get(name, name)} but {values}."]
    if not _is_spread_evenly(searched):
        return []
    names = list(dict.fromkeys(labels.get(name, name) for _, name in searched))
    if len(names) > MAX_COLUMNS_LISTED:
        return [f"It is spread evenly over the {len(names)} columns searched."]
    return [f"It is spread evenly over {formatting.listed(names)}."]


def _is_spread_evenly(searched: Sequence[tuple[Cube, str]]) -> bool:
    first, first_name = searched[0]
    # Fine cells may have no past to be compared with, and in coarse ones errors may cancel.
    affected = max(_affected_rows(first.cells.values()), _affected_rows(first.margin(first_name).values()))
    if affected < MIN_ROWS:
        return False
    # Where every row is hit, the message has said all that there is to say.
    if all(_is_wholly_hit(cell) for cell in first.cells.values() if cell.size):
        return False
    return not any(cube.unevenness(name) > MAX_UNEVENNESS for cube, name in searched)


def _affected_rows(cells: Iterable[Cell]) -> float:
    return sum(min(abs(cell.miss / cell.size), 1) * cell.rows for cell in cells if cell.size)


def _is_wholly_hit(cell: Cell) -> bool:
    """Whether all of an amount is gone, or every row fails."""
    if cell.actual_of is None:
        return cell.miss == -cell.size
    return cell.miss == cell.size
