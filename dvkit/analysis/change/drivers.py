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
    """The columns that tell most: the first cause's, or else the one over which the change is most uneven."""
    parts: Mapping[Key, Parts] = field(default_factory=dict)
    """The exact figures of the cube that has those columns."""
    names: tuple[str, ...] = ()
    """The dimensions of that cube."""
    steps: Sequence[Step] = ()
    """The causes, and then the rest. Where two causes overlap, the rows count for the first."""

    def margin(self) -> dict[Key, Parts]:
        """The figures for each value of the columns that tell most. It sends no query."""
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
        causes = _with_shares_of_change(_without_echoes(causes, cubes[0], parts), cubes[0], parts)

    by = tuple(causes[0].segment) if causes else _most_telling(searched, cubes)
    if not by:
        return Drivers(searched, cubes)
    cube = next(cube for cube in cubes if set(by) <= set(cube.names))
    parts = await searched.parts(cube.names)
    claimed = _claimed_by(causes, cube, parts)
    shown = [for_display(cause, searched) for cause in causes]
    labels = [*(formatting.segment(cause.segment) for cause in shown), REST]
    steps = [(label, Parts.total(own)) for label, own in zip(labels, claimed, strict=True) if own]
    shown.sort(key=lambda cause: -cause.share)
    return Drivers(searched, cubes, tuple(shown), by, parts, cube.names, steps)


def _most_telling(evidence: ChangeEvidence, cubes: Sequence[Cube]) -> tuple[str, ...]:
    """Whether a column is filled divides the rows in two at most, so any real column goes first."""
    presences = {presence_of(name) for name in evidence.rows.relation.columns}
    splits = sorted(splits_by_deviation(cubes), key=presences.__contains__)
    return tuple(splits[:1])


def _beyond_trend(causes: Sequence["Cause"], growth: float) -> list["Cause"]:
    """With their true previous figures. One that stands out by moving less than the rest is no cause."""
    restated = [replace(cause, expected=cause.expected / growth) for cause in causes if not cause.mix]
    return [each for each in restated if abs(each.actual - each.expected) > abs(each.expected * (growth - 1))]


def _claimed_by(causes: Sequence["Cause"], cube: Cube, parts: Mapping[Key, Parts]) -> list[list[Parts]]:
    """The cells of each cause that no earlier one has, and last those that are left."""
    unclaimed = dict(parts)
    claimed = [
        [unclaimed.pop(key) for key in cube.inside(cause.segment) if key in unclaimed] for cause in causes
    ]
    return [*claimed, list(unclaimed.values())]


def _without_echoes(causes: Sequence["Cause"], cube: Cube, parts: Mapping[Key, Parts]) -> list["Cause"]:
    """Leaves out a cause that overlaps earlier ones so far that its step would belie its own figures."""
    kept: list[Cause] = []
    for cause in causes:
        *_, claimed, _ = _claimed_by([*kept, cause], cube, parts)
        if not claimed:
            continue
        own = cause.actual - cause.expected
        step = float(Parts.total(claimed).difference)
        if cause.mix or not abs(step - own) > abs(own) / 2:
            kept.append(cause)
    return kept


def _with_shares_of_change(
    causes: Sequence["Cause"], cube: Cube, parts: Mapping[Key, Parts]
) -> list["Cause"]:
    """With shares of the change itself. The search's are of what is left after any trend or change of mix."""
    claimed = _claimed_by(causes, cube, parts)
    effects = contributions({n: Parts.total(own) for n, own in enumerate(claimed) if own})
    sizes = {n: abs(float(effect.total)) for n, effect in effects.items()}
    whole = sum(sizes.values()) or 1
    restated = [replace(cause, share=sizes.get(n, 0) / whole) for n, cause in enumerate(causes)]
    return [cause for cause in restated if cause.share >= MIN_SHARE]
