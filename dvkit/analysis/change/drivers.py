"""Runs the cause search on a change, and divides the change into the steps of a waterfall."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dvkit import formatting
from dvkit.analysis.change.contributions import Parts
from dvkit.analysis.diagnosis.cause_search import candidates
from dvkit.analysis.diagnosis.cubes import Cube
from dvkit.analysis.diagnosis.diagnose import splits_by_deviation
from dvkit.analysis.diagnosis.dimensions import presence_of
from dvkit.analysis.diagnosis.sentences import for_display
from dvkit.analysis.diagnosis.survey import survey
from dvkit.analysis.evidence.change import ChangeEvidence
from dvkit.query.measure import Key

if TYPE_CHECKING:
    from dvkit.analysis.causes import Cause

REST = "Everything else"

Steps = list[tuple[str, Parts]]
"""Segments with their labels. They do not overlap, and leave out no row."""


@dataclass(frozen=True)
class Drivers:
    """What the search found in a change."""

    evidence: ChangeEvidence
    """As it was searched, with the columns that foreign keys lead to."""
    cubes: Sequence[Cube] = ()
    causes: tuple["Cause", ...] = ()
    by: tuple[str, ...] = ()
    """The columns that tell most: the first cause's, or else the one over which the change is most uneven."""
    parts: Mapping[Key, Parts] = field(default_factory=dict)
    """The exact figures of the cube that has those columns."""
    names: tuple[str, ...] = ()
    """The dimensions of that cube."""

    def by_cause(self) -> Steps:
        """The causes, and then the rest. Where two overlap, the rows count for the first."""
        cube = self.cubes[0]
        unclaimed = dict(self.parts)
        steps = []
        for cause, shown in zip(cube.causes, self.causes, strict=True):
            claimed = [unclaimed.pop(key) for key in cube.inside(cause.segment) if key in unclaimed]
            if claimed:
                steps.append((formatting.segment(shown.segment), Parts.total(claimed)))
        if unclaimed:
            steps.append((REST, Parts.total(list(unclaimed.values()))))
        return steps

    def margin(self) -> dict[Key, Parts]:
        """The figures for each value of the columns that tell most. It sends no query."""
        positions = [self.names.index(name) for name in self.by]
        members = defaultdict(list)
        for key, parts in self.parts.items():
            members[tuple(key[position] for position in positions)].append(parts)
        return {key: Parts.total(found) for key, found in members.items()}


async def find_drivers(evidence: ChangeEvidence, dimensions: Sequence[str] | None) -> Drivers:
    """Search the given dimensions, else the table's, else those that the data suggest."""
    choice = await candidates(evidence, dimensions)
    searched = choice.evidence
    assert isinstance(searched, ChangeEvidence)
    cubes = await survey(choice)
    splits = splits_by_deviation(cubes)
    if not splits:
        return Drivers(searched, cubes)
    causes = cubes[0].causes
    presences = {presence_of(name) for name in searched.rows.relation.columns}
    # Whether a column is filled divides the rows in two at most, so a real column goes first.
    most_telling = next((name for name in splits if name not in presences), splits[0])
    by = tuple(causes[0].segment) if causes else (most_telling,)
    names = next(cube.names for cube in cubes if set(by) <= set(cube.names))
    shown = tuple(for_display(cause, searched) for cause in causes)
    # The scanner still holds the answers from which the cube was made.
    return Drivers(searched, cubes, shown, by, await searched.parts(names), names)
