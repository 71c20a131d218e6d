"""Evidence that totals did not survive a step: source = target + rejects, or not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from dvkit import formatting
from dvkit.analysis.evidence.base import Cell, Evidence
from dvkit.analysis.evidence.groups import SharedGroups
from dvkit.engines.column import Column
from dvkit.query.formula import COUNT, Figures, Formula
from dvkit.query.measure import Key
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.rows import Dimension, Rows

Role = Literal["source", "target", "rejects"]
ROLES: tuple[Role, ...] = ("source", "target", "rejects")
NOTHING = MetricValue(None)


@dataclass(frozen=True)
class Side:
    role: Role
    rows: Rows
    measures: Mapping[str, Formula]


@dataclass(slots=True)
class Balance:
    source: MetricValue = NOTHING
    target: MetricValue = NOTHING
    rejects: MetricValue = NOTHING

    @property
    def gap(self) -> MetricValue:
        return self.source.or_zero() - self.target.or_zero() - self.rejects.or_zero()

    @property
    def within_noise(self) -> bool:
        return not self.gap.is_nan and bool(abs(self.gap.exact) <= self.gap.noise)

    @property
    def holds(self) -> bool:
        if self.source.is_number and self.target.is_number:
            return self.within_noise
        return self.source.exact is not None and bool(self.source.exact == self.target.exact)


@dataclass(frozen=True)
class ReconcileEvidence(Evidence):
    ends: tuple[Side, ...]
    measure: str
    """The measure that `cells` follows. In a finding, it is the one that is furthest off."""
    by: tuple[str, ...] = ()
    """The groups that must each balance."""
    off: tuple[str, ...] = ()
    """The measures that are out of balance, furthest first."""

    def each_measure(self) -> list[Self]:
        """The same evidence for each measure that is out of balance, or else for the one that is followed."""
        return [replace(self, measure=name) for name in self.off or [self.measure]]

    def counts_rows(self, measure: str) -> bool:
        return all(side.measures[measure] == COUNT for side in self.ends)

    @property
    def sides(self) -> Sequence[Rows]:
        return [side.rows for side in self.ends]

    @property
    def reads(self) -> Sequence[Column]:
        return [c for side in self.ends for each in side.measures.values() for c in each.reads(side.rows)]

    @property
    def adds_up(self) -> bool:
        """Whether the measure is a sum or count, of which each segment has a part."""
        return all(side.measures[self.measure].is_amount for side in self.ends)

    @property
    def unexplainable(self) -> str | None:
        reason = f"{self.measure} is no sum or count, so no segment can account for it."
        return None if self.adds_up else reason

    @property
    def shared_key(self) -> list[list[Column]] | None:
        """Each side's columns of one key: by name, as a header's is on its lines, or else by position."""
        sides = self.sides
        declared = [[column.name.casefold() for column in rows.relation.key] for rows in sides]
        given = [names for names in declared if names]
        common = [name for name in given[0] if all(name in names for names in given)] if given else []
        # Every table may have an id of its own, so that name proves nothing unless it is declared.
        for names in [common, *(names for names in given if names != ["id"])]:
            if names and all(rows.relation.has(name) for rows in sides for name in names):
                return [[rows.column(name) for name in names] for rows in sides]
        if given and len(set(map(len, declared))) == 1:
            return [list(rows.relation.key) for rows in sides]
        return None

    def compared(self, actual: float, expected: float) -> str:
        # The figures are equal where losses and surpluses cancel within the segment.
        if not actual or actual == expected:
            return ""
        return f"{formatting.number(actual)} instead of {formatting.number(expected)}"

    def in_rows(self) -> Self:
        return replace(self, ends=tuple(replace(side, measures={self.measure: COUNT}) for side in self.ends))

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, ends=tuple(replace(side, rows=change(side.rows)) for side in self.ends))

    async def balances(
        self, measure: str | None, by: Sequence[Dimension] = (), precise: bool = False
    ) -> dict[Key, Balance]:
        """Each group's totals of a measure, or with None of the rows. Several tables in a role add up."""
        formulas = [side.measures[measure] if measure else COUNT for side in self.ends]
        groups = SharedGroups(self.sides, by)
        found: list[Figures] = await together(
            *(formulas[n].over(rows, groups.by(n), precise=precise) for n, rows in enumerate(self.sides))
        )
        totals: dict[Key, list[MetricValue]] = {}
        for side, figures, keys in zip(self.ends, found, groups.shared_keys(found), strict=True):
            place = ROLES.index(side.role)
            for key, figure in zip(keys, figures.values(), strict=True):
                roles = totals.setdefault(key, [NOTHING] * 3)
                roles[place] = (
                    figure if roles[place] is NOTHING else roles[place].or_zero() + figure.or_zero()
                )
        return {key: Balance(*roles) for key, roles in totals.items()}

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        balances, rows = await together(self.balances(self.measure, by), self.balances(None, by))
        return {key: _cell(balance, rows.get(key, Balance())) for key, balance in balances.items()}

    async def offending(self) -> Rows:
        """Each key that is lost, extra, doubled or changed; without keys, each segment out of balance."""
        from dvkit.analysis.evidence.unbalanced import unbalanced

        return await unbalanced(self)


def _cell(balance: Balance, rows: Balance) -> Cell:
    due = float(balance.source.or_zero()) - float(balance.rejects.or_zero())
    count = max(float(rows.source.or_zero()), float(rows.target.or_zero()))
    return Cell(float(balance.target.or_zero()), due, int(count))
