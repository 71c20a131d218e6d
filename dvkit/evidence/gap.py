"""Evidence that totals did not survive a step: source = target + rejects, or not."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Literal, Self

from dvkit import wording
from dvkit.engines.column import SINGLE_EPSILON, Column
from dvkit.evidence.base import Cell, Evidence
from dvkit.measures.figure import Figure
from dvkit.measures.formula import COUNT, Figures, Formula
from dvkit.measures.measure import Key
from dvkit.measures.request import together
from dvkit.tables.rows import HOUR, Dimension, Rows

Role = Literal["source", "target", "rejects"]
ROLES: tuple[Role, ...] = ("source", "target", "rejects")
NOTHING = Figure(None)


@dataclass(frozen=True)
class Side:
    role: Role
    rows: Rows
    measures: Mapping[str, Formula]


@dataclass(frozen=True, slots=True)
class Balance:
    source: Figure = NOTHING
    target: Figure = NOTHING
    rejects: Figure = NOTHING

    @property
    def gap(self) -> Figure:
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
class Gap(Evidence):
    ends: tuple[Side, ...]
    measure: str
    """The measure that `cells` follows: the first that is out of balance."""
    by: tuple[str, ...] = ()
    """The groups that must each balance."""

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
        return f"{wording.number(actual)} instead of {wording.number(expected)}" if actual else ""

    def in_rows(self) -> Self:
        return replace(self, ends=tuple(replace(side, measures={self.measure: COUNT}) for side in self.ends))

    def changed(self, change: Callable[[Rows], Rows]) -> Self:
        return replace(self, ends=tuple(replace(side, rows=change(side.rows)) for side in self.ends))

    async def balances(
        self, measure: str | None, by: Sequence[Dimension] = (), precise: bool = False
    ) -> dict[Key, Balance]:
        """Each group's totals of a measure, or with None of the rows. Several tables in a role add up."""
        formulas = [side.measures[measure] if measure else COUNT for side in self.ends]
        found: list[Figures] = await together(
            *(f.over(side.rows, by, precise=precise) for f, side in zip(formulas, self.ends, strict=True))
        )
        spellings = [self._spelling(dimension) for dimension in by]
        totals: dict[Key, list[Figure]] = {}
        for side, figures in zip(self.ends, found, strict=True):
            place = ROLES.index(side.role)
            for key, figure in figures.items():
                if any(spellings):
                    key = tuple(
                        v if v is None or not s else s(v) for s, v in zip(spellings, key, strict=True)
                    )
                roles = totals.setdefault(key, [NOTHING] * 3)
                roles[place] = (
                    figure if roles[place] is NOTHING else roles[place].or_zero() + figure.or_zero()
                )
        return {key: Balance(*roles) for key, roles in totals.items()}

    def _spelling(self, dimension: Dimension) -> Callable[[Any], Any] | None:
        """What makes one group's value equal on all sides, where their types differ."""
        if not isinstance(dimension, str) or dimension == HOUR:
            return None
        columns = [rows.relation.columns.get(dimension) or rows.column(dimension) for rows in self.sides]
        digits = {c.scale or 0 for c in columns if c.kind == "timestamp"}
        if len({(c.kind, c.zoned) for c in columns}) == 1 and len(digits) < 2 and columns[0].kind != "float":
            return None
        tick = 10 ** (6 - min([6, *digits]))
        single = any(column.epsilon == SINGLE_EPSILON for column in columns)
        zone = self.sides[0].relation.catalogue.zone
        as_text = any(column.kind == "text" for column in columns)

        def spelt(value: Any) -> Any:
            if isinstance(value, datetime):
                value = value.astimezone(zone).replace(tzinfo=None) if value.tzinfo else value
                value = value.replace(microsecond=value.microsecond // tick * tick)
                value = value.date() if value.time() == time() else value
            elif isinstance(value, date) and any(column.numeric for column in columns):
                value = int(f"{value:%Y%m%d}")
            elif isinstance(value, float) and math.isnan(value):
                # Only the very same NaN is found again in a dict.
                value = math.nan
            elif isinstance(value, float):
                value = float(f"{value:.7g}") if single and not value.is_integer() else value
                value = int(value) if value.is_integer() else Decimal(repr(value))
            return (str(value).lower() if isinstance(value, bool) else str(value)) if as_text else value

        return spelt

    async def cells(self, by: Sequence[Dimension] = ()) -> dict[Key, Cell]:
        balances, rows = await together(self.balances(self.measure, by), self.balances(None, by))
        return {key: _cell(balance, rows.get(key, Balance())) for key, balance in balances.items()}

    async def offending(self) -> Rows:
        """Each key that is lost, extra, doubled or changed; without keys, each segment out of balance."""
        from dvkit.evidence.unbalanced import unbalanced

        return await unbalanced(self)


def _cell(balance: Balance, rows: Balance) -> Cell:
    due = float(balance.source.or_zero()) - float(balance.rejects.or_zero())
    count = max(float(rows.source.or_zero()), float(rows.target.or_zero()))
    return Cell(float(balance.target.or_zero()), due, int(count))
