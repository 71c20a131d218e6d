"""Evidence about totals that must balance: source = target + rejects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from dvkit.analysis.evidence.base import Cell, Evidence, Segment, T, segment_value
from dvkit.analysis.evidence.groups import SharedGroups
from dvkit.analysis.evidence.orphans import copy_locally
from dvkit.engines.column import Column
from dvkit.query.formula import COUNT, Figures, Formula
from dvkit.query.measure import Key, count, query
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.rows import Dimension, Rows

if TYPE_CHECKING:
    from dvkit.analysis.evidence.matching import KeyCounts

Role = Literal["source", "target", "rejects"]
ROLES: tuple[Role, ...] = ("source", "target", "rejects")
NOTHING = MetricValue(None)
# The rejected keys are written into a statement, which must stay short.
MAX_REJECTED_KEYS = 2000
# Rejects that are this many times smaller than the gap hardly affect where it lies.
NEGLIGIBLE_FACTOR = 10


@dataclass(frozen=True)
class Side:
    """One table of a reconciliation, with its own formula for each measure."""

    role: Role
    rows: Rows
    measures: Mapping[str, Formula]


@dataclass(slots=True)
class Balance:
    """One measure's total in each role."""

    source: MetricValue = NOTHING
    target: MetricValue = NOTHING
    rejects: MetricValue = NOTHING

    @property
    def gap(self) -> MetricValue:
        return self.source.or_zero() - self.target.or_zero() - self.rejects.or_zero()

    @property
    def within_noise(self) -> bool:
        """Whether the gap is no more than floating-point error."""
        return not self.gap.is_nan and bool(abs(self.gap.exact) <= self.gap.noise)

    @property
    def holds(self) -> bool:
        if self.source.is_number and self.target.is_number:
            return self.within_noise
        return self.source.exact is not None and bool(self.source.exact == self.target.exact)


@dataclass(frozen=True)
class ReconcileEvidence(Evidence):
    """Its cells hold the target's total, against the source's less the rejects."""

    ends: tuple[Side, ...]
    """The sources, then the targets, then the rejects."""
    measure: str
    """The measure that `cells` follows. In a finding, it is the one that is furthest off."""
    by: tuple[str, ...] = ()
    """The groups that must each balance."""
    off: tuple[str, ...] = ()
    """The measures that are out of balance, furthest first."""
    key_counts: dict[object, "KeyCounts | None"] = field(default_factory=dict, compare=False, repr=False)
    """The cache of `count_keys`, which all copies share."""

    chart_kind = "gap"
    compares_totals = True
    labels_differences = True
    # Rows with a shifted date may lie in the period after.
    periods_ahead = 1

    # Sides and measures.

    @property
    def sides(self) -> Sequence[Rows]:
        return [side.rows for side in self.ends]

    @property
    def roles(self) -> list[Role]:
        """The roles that some side has."""
        return list(dict.fromkeys(side.role for side in self.ends))

    def rows_in_role(self, role: str) -> list[Rows]:
        return [side.rows for side in self.ends if side.role == role]

    def tables_in_role(self, role: str) -> list[str]:
        return [rows.name for rows in self.rows_in_role(role)]

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, ends=tuple(replace(side, rows=change(side.rows)) for side in self.ends))

    @property
    def groups(self) -> tuple[str, ...]:
        return self.by

    @property
    def measure_names(self) -> list[str]:
        return list(self.ends[0].measures)

    @property
    def measure_name(self) -> str:
        return self.measure

    def with_measure(self, name: str) -> Self:
        return replace(self, measure=name)

    def each_measure(self) -> list[Self]:
        """A copy for each measure that is out of balance, or else for the one that is followed."""
        return [self.with_measure(name) for name in self.off or [self.measure]]

    @property
    def amounts_off(self) -> list[str]:
        """The names of those of `each_measure` that are sums or counts."""
        return [each.measure for each in self.each_measure() if each.adds_up]

    def counts_rows(self, measure: str) -> bool:
        return all(side.measures[measure] == COUNT for side in self.ends)

    @property
    def adds_up(self) -> bool:
        """Whether the measure is a sum or count, of which each segment has a part."""
        return all(side.measures[self.measure].is_amount for side in self.ends)

    @property
    def shared_key(self) -> list[list[Column]] | None:
        """Each side's columns of one key: matched by name, as a header's is on its lines, or by position."""
        sides = self.sides
        keys = [[column.name.casefold() for column in rows.relation.key] for rows in sides]
        declared = [names for names in keys if names]
        if not declared:
            return None
        common = [name for name in declared[0] if all(name in names for names in declared)]
        # Every table may have an id of its own, so that name proves nothing unless all keys have it.
        distinctive = [names for names in declared if names != ["id"]]
        for names in [common, *distinctive]:
            if names and all(rows.relation.has(name) for rows in sides for name in names):
                return [[rows.column(name) for name in names] for rows in sides]
        if len({len(names) for names in keys}) == 1:
            return [list(rows.relation.key) for rows in sides]
        return None

    # Totals.

    async def balances(
        self, measure: str | None, by: Sequence[Dimension] = (), precise: bool = False
    ) -> dict[Key, Balance]:
        """Each group's totals of a measure, or with None of the rows. Several tables in a role add up."""
        groups = SharedGroups(self.sides, by)
        requests = []
        for index, side in enumerate(self.ends):
            formula = side.measures[measure] if measure else COUNT
            requests.append(formula.over(side.rows, groups.by(index), precise=precise))
        found: list[Figures] = await together(*requests)

        totals: dict[Key, list[MetricValue]] = {}
        for side, figures, keys in zip(self.ends, found, groups.shared_keys(found), strict=True):
            role = ROLES.index(side.role)
            for key, figure in zip(keys, figures.values(), strict=True):
                by_role = totals.setdefault(key, [NOTHING] * len(ROLES))
                if by_role[role] is NOTHING:
                    by_role[role] = figure
                else:
                    by_role[role] = by_role[role].or_zero() + figure.or_zero()
        return {key: Balance(*by_role) for key, by_role in totals.items()}

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        balances, counts = await together(self.balances(self.measure, by), self.balances(None, by))
        return {key: _cell(balance, counts.get(key, Balance())) for key, balance in balances.items()}

    async def judge_balances(self, judge: Callable[..., T], by: Sequence[Dimension]) -> list[T]:
        names = self.measure_names
        by_measure = await together(*(self.balances(name, by, precise=True) for name in names))
        return [
            judge(self, name, key, balance)
            for name, balances in zip(names, by_measure, strict=True)
            for key, balance in balances.items()
        ]

    # For the search for causes.

    @property
    def reads(self) -> Sequence[Column]:
        columns = []
        for side in self.ends:
            for measure in side.measures.values():
                columns += measure.reads(side.rows)
        return columns

    @property
    def is_explainable(self) -> bool:
        return self.adds_up

    def in_rows(self) -> Self:
        return replace(self, ends=tuple(replace(side, measures={self.measure: COUNT}) for side in self.ends))

    @property
    def optional_sides(self) -> int:
        """A table of rejects often has little more than a key and a reason."""
        return len(self.rows_in_role("rejects"))

    async def without_optional_sides(self) -> Self | None:
        """The same gap between source and target alone.

        None if the rejects can neither be removed from the source by their key, nor be neglected.
        """
        rejects = self.rows_in_role("rejects")
        source, *others = (side for side in self.ends if side.role != "rejects")
        balances, *counts = await together(self.balances(self.measure), *map(count, rejects))
        if 0 < sum(counts) <= MAX_REJECTED_KEYS:
            accepted = await _without_rejected_keys(source.rows, rejects)
            if accepted:
                return replace(self, ends=(replace(source, rows=accepted), *others))
        balance = balances[()]
        if abs(float(balance.rejects.or_zero())) <= abs(float(balance.gap)) / NEGLIGIBLE_FACTOR:
            return replace(self, ends=(source, *others))
        return None

    @property
    def deviation_name(self) -> str:
        return "the gap"

    def describe(self, actual: float, expected: float) -> str:
        # The figures are equal where losses and surpluses cancel within the segment.
        if not actual or actual == expected:
            return ""
        return super().describe(actual, expected)

    # Rows, and the explorer.

    async def offending(self) -> Rows:
        """Each key that is lost, extra, doubled or changed; without keys, each segment out of balance."""
        from dvkit.analysis.evidence.unbalanced import unbalanced

        return await unbalanced(self)

    async def first_offending(self, limit: int) -> Rows:
        from dvkit.analysis.evidence.unbalanced import unbalanced

        return await unbalanced(self, limit)

    async def offending_for_paging(self) -> Rows:
        # The listing is a local query, which would otherwise be worked out again for each page.
        rows = await self.offending()
        return await copy_locally(rows, rows.relation.whole_row())

    @property
    def opens_on_offending_rows(self) -> bool:
        return bool(self.shared_key)

    def offending_order(self, rows: Rows) -> str | None:
        gap = rows.relation.columns.get(f"{self.measure}_gap")
        return f"ABS({gap.sql}) DESC" if gap and not gap.sensitive else None

    @property
    def trailing_columns(self) -> list[str]:
        """All figures but those of the followed amount, which would push other columns out of sight."""
        names = []
        for name, measure in self.ends[0].measures.items():
            is_followed_amount = name == self.measure and measure != COUNT
            suffixes = ("rejects",) if is_followed_amount else (*ROLES, "gap")
            names += [f"{name}_{suffix}" for suffix in suffixes]
        return names

    async def segments(self, by: Sequence[Dimension]) -> list[Segment]:
        balances = await self.balances(self.measure, by, precise=True)
        return [self._segment(segment_value(key), balance) for key, balance in balances.items()]

    def _segment(self, value: Any, balance: Balance) -> Segment:
        totals: dict[str, MetricValue] = {role: getattr(balance, role) for role in self.roles}
        if not self.adds_up:
            figures = {role: total.value for role, total in totals.items()}
            differs = figures["source"] != figures["target"] and not balance.holds
            return Segment(value, figures, float(balance.target), float(balance.source), differs)
        figures = {role: total.or_zero().value for role, total in totals.items()}
        figures["gap"] = 0 if balance.gap.is_number and balance.within_noise else balance.gap.value
        return Segment(
            value, figures, float(figures["target"]), float(figures["source"]), float(figures["gap"])
        )


def _cell(balance: Balance, counts: Balance) -> Cell:
    expected = float(balance.source.or_zero()) - float(balance.rejects.or_zero())
    rows = max(float(counts.source.or_zero()), float(counts.target.or_zero()))
    return Cell(float(balance.target.or_zero()), expected, int(rows))


async def _without_rejected_keys(source: Rows, rejects: Sequence[Rows]) -> Rows | None:
    """The source less its rejected rows. None unless all have a key of one column, and of one type."""
    if any(len(rows.relation.key) != 1 for rows in (source, *rejects)):
        return None
    key = source.relation.key[0]
    if key.sensitive or any(rows.relation.key[0].kind != key.kind for rows in rejects):
        return None
    answers = await together(*(query(rows, rows.select([rows.relation.key[0].sql])) for rows in rejects))
    rejected = [value for answer in answers for (value,) in answer]
    return source.where(f"CASE WHEN {source.is_among(key.name, rejected)} THEN 1 ELSE 0 END = 0")
