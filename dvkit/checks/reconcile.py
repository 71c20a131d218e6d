from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from dvkit.checks.core.check import Check
from dvkit.checks.core.finding import Finding, Status
from dvkit.checks.core.ledger import Ledger, Line
from dvkit.checks.core.scope import Scope
from dvkit.checks.core.tolerance import Amount
from dvkit.errors import DvkitError, suggestion
from dvkit.evidence.gap import ROLES, Balance, Gap, Role, Side
from dvkit.evidence.matching import measure_column
from dvkit.measures.formula import Aggregate
from dvkit.measures.measure import Key
from dvkit.measures.parsing import formula
from dvkit.measures.request import together
from dvkit.models import Model, Names, as_list
from dvkit.tables.equality import Pair, require_one_currency
from dvkit.tables.local_keys import are_equal
from dvkit.tables.rows import require_one_window
from dvkit.tables.table import Table, Tables


class Total(Model):
    """A measure that must balance: one expression, or one for each side."""

    measure: str | None = None
    """For every side that has no expression of its own."""
    source: str | None = None
    target: str | None = None
    rejects: str | None = None
    """By default as the source's."""
    tables: dict[str, str] = Field(default={})
    """By name, any tables of a list that need an expression of their own."""
    tolerance: Amount | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        return {"measure": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_both_sides(self) -> Self:
        if not (self.measure or (self.source and self.target)):
            raise ValueError("give a measure, or one for the source and one for the target")
        return self

    @model_serializer(mode="wrap")
    def _shortest(self, standard: Any) -> Any:
        return self.measure if self.model_fields_set == {"measure"} else standard(self)

    def on(self, role: Role, table: Table | None = None) -> str:
        own = self.tables.get(table.name) if table else None
        return str(own or getattr(self, role) or self.measure or self.source)


def named_measures(given: Any) -> Any:
    """A measure given without a name goes by its own text."""
    return given if isinstance(given, Mapping | None) else {str(each): each for each in as_list(given)}


class Reconcile(Check):
    """Totals survive a step: source = target + rejects, for each measure and group.

    The value is the number of totals out of balance. The gap is source - target - rejects, and
    percentages are of the source. Where the sides have a key, doubled rows do not make up for lost ones.

    - check: reconcile
      source: orders
      target: sales
      rejects: rejected
      measures: {orders: count(*), revenue: sum(amount)}
    """

    source: Tables
    """Where the rows start. Several tables add up."""
    target: Tables
    """Where they end. A list of end points, such as two fact tables fed by one source, adds up."""
    rejects: Tables | None = None
    """Rows that were set aside on purpose. It may be empty."""
    measures: Annotated[dict[str, Total], BeforeValidator(named_measures), Field(min_length=1)] = Field(
        default={"rows": Total(measure="count(*)")}
    )
    """Each has a name, and an expression or `{source, target, rejects, tables, tolerance}`."""
    by: Names = ()
    """Balances each of these groups on its own."""

    judges_volume = True

    @model_validator(mode="after")
    def _knows_the_tables(self) -> Self:
        known = [table.name for table in (*self.tables, *self.far_tables)]
        for name in {name for total in self.measures.values() for name in total.tables}.difference(known):
            raise ValueError(f"{name} is on no side of this check. {suggestion(name, known)}")
        return self

    @property
    def tables(self) -> Sequence[Table]:
        return [*self.source, *self.target]

    @property
    def far_tables(self) -> Sequence[Table]:
        return self.rejects or ()

    @property
    def value_is_a_count(self) -> bool:
        return True

    async def examine(self, scope: Scope) -> Finding:
        gap = Gap(tuple(self._sides(scope)), next(iter(self.measures)), self.by)
        self._refuse_what_does_not_add_up(gap)
        self._refuse_different_currencies(gap)
        counts, *found = await together(
            gap.balances(None),
            *(gap.balances(name, self.by, precise=True) for name in self.measures),
        )
        if not any(getattr(counts[()], role).exact for role in ROLES):
            return Finding("skip", "Neither side has rows" + f" where {self.where}" * bool(self.where))
        judged = {
            name: self._lines(gap, name, balances)
            for name, balances in zip(self.measures, found, strict=True)
        }
        if not (judged := {name: lines for name, lines in judged.items() if lines}):
            return Finding("skip", f"{', '.join(self.measures)} divides by zero on both sides")
        if all(line.balance == Balance() for lines in judged.values() for line in lines):
            return Finding("skip", f"{', '.join(self.measures)} finds nothing but NULL on both sides")
        return await Ledger(gap, self.by, judged).with_doubled_rows(self._grade_strays)

    def _grade_strays(self, name: str, strays: int, rows: int) -> Status:
        return self.grade(strays, rows, tolerance=self.measures[name].tolerance)

    def _sides(self, scope: Scope) -> list[Side]:
        sides, relations = [], map(scope.catalogue.relation, (*self.tables, *self.far_tables))
        # What is secret on one side would show in the groups and rows of another.
        secret = {c.name for relation in relations for c in relation.columns.values() if c.sensitive}
        for role in ROLES:
            for table in getattr(self, role) or ():
                rows = scope.rows(scope.catalogue.hiding(table, secret))
                for name in self.by:
                    rows.column(name)
                sides.append(
                    Side(role, rows, {n: formula(t.on(role, table), rows) for n, t in self.measures.items()})
                )
        require_one_window([side.rows for side in sides])
        return sides

    def _refuse_what_does_not_add_up(self, gap: Gap) -> None:
        for side in gap.ends if len(gap.ends) > 2 else ():
            for name, measure in side.measures.items():
                # Distinct counts add up where each thing counted is one row, or one key, of the source.
                if (
                    isinstance(measure, Aggregate)
                    and measure.function == "count"
                    and (side.role != "source" or measure.column in side.rows.relation.key[:1])
                ):
                    continue
                if not measure.additive:
                    raise DvkitError(
                        f"{self.measures[name].on(side.role)} does not add up over rejects or several end "
                        "points. Use sums and counts, or reconcile it in a check of its own."
                    )

    def _refuse_different_currencies(self, gap: Gap) -> None:
        for name, total in self.measures.items():
            measures = [side.measures[name] for side in gap.ends]
            has_one_text = len({total.on(side.role, side.rows.relation.table) for side in gap.ends}) == 1
            amounts = []
            for rows, measure in zip(gap.sides, measures, strict=True):
                parts = [each for each in measure.aggregates() if each.function != "count"]
                # A side's own arithmetic may be the conversion.
                if not has_one_text:
                    is_plain = isinstance(measure, Aggregate) and measure.column in measure.reads(rows)
                    parts = parts if is_plain else []
                amounts.append(rows.columns_in(" ".join(each.argument for each in parts)))
            require_one_currency(gap.sides, amounts)

    def _lines(self, gap: Gap, name: str, balances: Mapping[Key, Balance]) -> list[Line]:
        """A line for each group. Dates, texts and the like are compared as a diff would compare them."""
        lines = [
            self.judge(gap, name, key, balance)
            for key, balance in balances.items()
            if not (balance.source.undefined and balance.target.undefined)
        ]
        others = [line for line in lines if line.gap is None]
        if others:
            columns = [measure_column(side.rows, side.measures[name]) for side in gap.ends[:2]]
            pair = Pair.of(gap.sides[:2], *columns, or_as_text=True, as_written=False)
            source = [line.balance.source.exact for line in others]
            target = [line.balance.target.exact for line in others]
            for line, is_equal in zip(others, are_equal(pair, source, target), strict=True):
                line.status = "pass" if is_equal else "fail"
        return lines

    def judge(self, gap: Gap, name: str, key: Key, balance: Balance) -> Line:
        """Values that cannot be subtracted get a line without a gap, which fails until they are compared."""
        source, target = balance.source, balance.target
        # Of many groups nearly all agree exactly, and need no arithmetic.
        is_finite = source.is_number and source.exact.is_finite()
        if is_finite and source.exact == target.exact and not balance.rejects.exact:
            return Line(key, balance, "pass", 0)
        zero_when_empty = gap.ends[0].measures[name].is_amount
        if all(each.is_number or (each.exact is None and zero_when_empty) for each in (source, target)):
            found = balance.gap
            size, whole = found.exact.copy_abs(), source.or_zero().exact
            status = self.grade(size, whole, found.noise, self.measures[name].tolerance)
            return Line(key, balance, status, 0 if not found.is_nan and size <= found.noise else found.value)
        return Line(key, balance, "fail", None)

    def default_name(self) -> str:
        source, target = (" + ".join(table.name for table in side) for side in (self.source, self.target))
        return f"{target} reconciles with {source}"
