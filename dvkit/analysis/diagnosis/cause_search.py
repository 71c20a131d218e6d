"""The steps that every diagnosis shares: fetch cubes and timelines, find the causes, and word them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dvkit import formatting
from dvkit.analysis.diagnosis import sentences, shape
from dvkit.analysis.diagnosis.cubes import NEARLY_ALL, Cube
from dvkit.analysis.diagnosis.dimensions import Choice, choose, usable
from dvkit.analysis.diagnosis.remarks import Explanation, Remark
from dvkit.analysis.diagnosis.since import Timeline, fetch_timeline, since_when
from dvkit.analysis.diagnosis.survey import survey
from dvkit.analysis.evidence.base import Evidence
from dvkit.models import as_list
from dvkit.query.request import together

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause


@dataclass(frozen=True)
class CauseSearch:
    """What the search of one measure fetched and found."""

    evidence: Evidence
    searched: Evidence
    """The evidence as it was searched: with further lookups, and perhaps without its optional sides."""
    cubes: list[Cube]
    causes: list["Cause"]
    timeline: Timeline
    timeline_in_rows: Timeline

    def explanation(self, shape_remark: Remark, empty_columns: Sequence[str] = ()) -> Explanation:
        """The outcome in words. `empty_columns` are empty in just the rows that were lost."""
        causes = [sentences.for_display(cause, self.searched) for cause in self.causes]
        dimensions = dict.fromkeys(name for cube in self.cubes for name in cube.names)
        details: dict[str, Any] = {"dimensions": list(dimensions)}
        if empty_columns:
            details["empty"] = list(empty_columns)
        where = Remark(tuple(self._where(causes, empty_columns)), details)
        since = since_when(self.evidence, self._clearest_timeline(shape_remark))
        recoded = [name for cube in self.cubes for name in cube.recoded]
        return Explanation(causes, where, shape_remark, since, recoded)

    def _where(self, displayed: Sequence["Cause"], empty_columns: Sequence[str]) -> list[str]:
        if displayed:
            hours = sentences.describe_hours(self.cubes, self.causes)
            return [*sentences.describe_causes(self.searched, displayed, empty_columns), *hours]
        if empty_columns:
            columns = formatting.listed(empty_columns, last="or")
            return [f"Just as many rows are missing as have an empty {columns}."]
        if self.evidence.shape:
            # A value that is renamed everywhere is itself the cause, and it needs no other.
            return []
        return sentences.describe_spread(self.searched, self.cubes)

    def _clearest_timeline(self, shape_remark: Remark) -> Timeline:
        """A few large amounts make a steady fault look fitful, so rows are followed where they show it."""
        counts = self.cubes[0].counts if self.cubes else None
        rows_are_off = counts and any(cell.miss for cell in counts.values())
        is_in_values = shape_remark.details.get("shape") in (shape.UNIT, shape.CHANGED)
        if self.timeline_in_rows and rows_are_off and not is_in_values:
            return self.timeline_in_rows
        return self.timeline


async def candidates(evidence: Evidence, given: Sequence[str] | None = None) -> Choice:
    """The dimensions worth splitting by, and the evidence to use with them, which has further lookups."""
    optional = evidence.optional_sides
    choice = await choose(evidence, given and as_list(given), optional=optional)
    if not optional:
        return choice
    optional_sides = choice.evidence.sides[-optional:]
    shared = {
        name: size
        for name, size in choice.sizes.items()
        if all(usable(rows, name) for rows in optional_sides)
    }
    if len(shared) < len(choice.sizes):
        simpler = await choice.evidence.without_optional_sides()
        if simpler:
            return replace(choice, evidence=simpler)
    return replace(choice, sizes=shared)


async def search_causes(evidence: Evidence, dimensions: Sequence[str] | None) -> CauseSearch:
    """Search the evidence, and fetch its timelines in the same round."""
    choice = await candidates(evidence, dimensions)
    in_rows = evidence.in_rows() if evidence.is_exact else None
    cubes, timeline, timeline_in_rows = await together(
        survey(choice),
        fetch_timeline(evidence, choice.rows),
        fetch_timeline(in_rows, choice.rows),
    )
    causes = evidence.evident_causes(cubes) or (cubes[0].causes if cubes else [])
    if evidence.shape:
        # The value is gone everywhere, so a segment that merely had more of it is not to blame.
        causes = _wholly_moved(causes)
    search = CauseSearch(evidence, choice.evidence, cubes, causes, timeline, timeline_in_rows)

    mirrored = choice.evidence.mirrored()
    if causes or not mirrored:
        return search
    # Segments that were all of one value stand out only among those of the value that they went to.
    cubes = await survey(replace(choice, evidence=mirrored))
    causes = _wholly_moved(cubes[0].causes if cubes else [])
    return replace(search, searched=mirrored, cubes=cubes, causes=causes) if causes else search


def _wholly_moved(causes: Sequence["Cause"]) -> list["Cause"]:
    """The segments that went over from one value to another as a whole, as products to a new category."""
    return [cause for cause in causes if abs(cause.actual - cause.expected) >= NEARLY_ALL]


async def explain_without_search(evidence: Evidence) -> Explanation:
    """What can be said of evidence that no segment can account for."""
    timeline = await evidence.timeline() if evidence.knows_past else {}
    return Explanation(shape=shape.as_remark(evidence.shape), since=since_when(evidence, timeline))
