"""Runs the cause search on a change, and divides the change into the steps of a waterfall."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from dvkit import formatting
from dvkit.analysis.change.contributions import Parts, contributions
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
# A segment may stand out and yet hardly move the total, as when its own cells cancel.
MIN_SHARE = 0.01

Step = tuple[str, Parts]
"""A segment with its label."""


@dataclass(frozen=True)
class Drivers:
    """What the search found in a change."""

    evidence: ChangeEvidence
    """As it was searched, with the columns that foreign keys lead to."""
    cubes: Sequence[Cube] = ()
    causes: tuple["Cause", ...] = ()
    by: tuple[str, ...] = ()
    """The columns to break the change down by: the first cause's, or else where it is most uneven."""
    parts: Mapping[Key, Parts] = field(default_factory=dict)
    """The exact figures of the cube that has those columns."""
    names: tuple[str, ...] = ()
    """The dimensions of that cube."""
    steps: Sequence[Step] = ()
    """The causes, and then the rest. Where two causes overlap, the rows count for the first."""

    def margin(self) -> dict[Key, Parts]:
        """The figures for each value of the columns in `by`. It sends no query."""
        positions = [self.names.index(name) for name in self.by]
        members = defaultdict(list)
        for key, parts in self.parts.items():
            members[tuple(key[position] for position in positions)].append(parts)
        return {key: Parts.total(found) for key, found in members.items()}


async def find_drivers(evidence: ChangeEvidence, dimensions: Sequence[str] | None, growth: float) -> Drivers:
    """Search the given dimensions, else the table's, else those that the data suggest.

    `growth` is the current figure of the whole over its previous one.
    """
    choice = await candidates(evidence, dimensions)
    searched = choice.evidence
    assert isinstance(searched, ChangeEvidence)
    cubes = await survey(choice)
    causes = cubes[0].causes if cubes else []
    if not causes and growth > 0 and growth != 1:
        # A longer month or a season moves every segment, which hides the one that moved further.
        detrended = await survey(replace(choice, evidence=replace(searched, growth=growth)))
        causes = _beyond_trend(detrended[0].causes if detrended else [], growth)
        cubes = detrended if causes else cubes

    if causes:
        # The scanner still holds the answers from which the cubes were made.
        parts = await searched.parts(cubes[0].names)
        causes = _without_overlapping(causes, cubes[0], parts)
        causes = _with_shares_of_change(causes, cubes[0], parts)

    by = tuple(causes[0].segment) if causes else _most_uneven_column(searched, cubes)
    if not by:
        return Drivers(searched, cubes)
    cube = next(cube for cube in cubes if set(by) <= set(cube.names))
    parts = await searched.parts(cube.names)
    assigned = _assign_cells(causes, cube, parts)
    shown = [for_display(cause, searched) for cause in causes]
    labels = [*(formatting.segment(cause.segment) for cause in shown), REST]
    steps = [(label, Parts.total(cells)) for label, cells in zip(labels, assigned, strict=True) if cells]
    shown.sort(key=lambda cause: -cause.share)
    return Drivers(searched, cubes, tuple(shown), by, parts, cube.names, steps)


def _most_uneven_column(evidence: ChangeEvidence, cubes: Sequence[Cube]) -> tuple[str, ...]:
    """The column over which the change is most uneven, if there is any."""
    # "Whether x is filled" is a dimension too, but has only two values, so the real columns come first.
    presences = {presence_of(name) for name in evidence.rows.relation.columns}
    splits = sorted(splits_by_deviation(cubes), key=presences.__contains__)
    return tuple(splits[:1])


def _beyond_trend(causes: Sequence["Cause"], growth: float) -> list["Cause"]:
    """Of the causes that were found against the trend, those that moved further than the trend alone would.

    Each gets its true previous figure back, in place of the one scaled by `growth`.
    """
    kept = []
    for cause in causes:
        if cause.mix:
            continue
        previous = cause.expected / growth
        moved = abs(cause.actual - previous)
        moved_by_trend = abs(previous * (growth - 1))
        if moved > moved_by_trend:
            kept.append(replace(cause, expected=previous))
    return kept


def _assign_cells(causes: Sequence["Cause"], cube: Cube, parts: Mapping[Key, Parts]) -> list[list[Parts]]:
    """A list of cells for each cause, and a last one for the rest. A cell goes to its first cause."""
    unassigned = dict(parts)
    assigned = []
    for cause in causes:
        keys = [key for key in cube.inside(cause.segment) if key in unassigned]
        assigned.append([unassigned.pop(key) for key in keys])
    return [*assigned, list(unassigned.values())]


def _without_overlapping(causes: Sequence["Cause"], cube: Cube, parts: Mapping[Key, Parts]) -> list["Cause"]:
    """Drop a cause if earlier ones overlap it so far that its step is off its own change by over a half."""
    kept: list[Cause] = []
    for cause in causes:
        cells = _assign_cells([*kept, cause], cube, parts)[len(kept)]
        if not cells:
            continue
        own_change = cause.actual - cause.expected
        step = float(Parts.total(cells).difference)
        is_misleading = abs(step - own_change) > abs(own_change) / 2
        if cause.mix or not is_misleading:
            kept.append(cause)
    return kept


def _with_shares_of_change(
    causes: Sequence["Cause"], cube: Cube, parts: Mapping[Key, Parts]
) -> list["Cause"]:
    """Give each cause its share of the whole change, and drop those whose share is tiny.

    The search's own shares are of what is left after any trend or change of mix.
    """
    assigned = _assign_cells(causes, cube, parts)
    steps = {position: Parts.total(cells) for position, cells in enumerate(assigned) if cells}
    sizes = {position: abs(float(effect.total)) for position, effect in contributions(steps).items()}
    whole = sum(sizes.values()) or 1
    kept = []
    for position, cause in enumerate(causes):
        share = sizes.get(position, 0) / whole
        if share >= MIN_SHARE:
            kept.append(replace(cause, share=share))
    return kept
