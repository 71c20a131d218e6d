"""The judged totals of a reconciliation, summed up as a finding."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from dvkit import formatting
from dvkit.analysis.evidence.matching import KeyCounts, measure_column, strays
from dvkit.analysis.evidence.reconcile import ROLES, Balance, ReconcileEvidence, Role, Side
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import WORST_FIRST, Finding, Status, worst
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import Amount
from dvkit.checks.base.uniqueness import keys_differ
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Model, Names, as_list
from dvkit.query.formula import Aggregate, formula
from dvkit.query.measure import SAMPLE_ROWS, Key, segment
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.equality import Pair, require_one_currency
from dvkit.tables.local_keys import are_equal
from dvkit.tables.rows import require_one_window
from dvkit.tables.table import Table, Tables


@dataclass(slots=True)
class Line:
    key: Key
    balance: Balance
    status: Status
    gap: Any
    """None where the sides cannot be subtracted, as dates cannot."""

    @property
    def size(self) -> float:
        return math.inf if self.gap is None or math.isnan(self.gap) else abs(float(self.gap))


@dataclass(frozen=True)
class ReconcileSummary:
    evidence: ReconcileEvidence
    by: Sequence[str]
    lines: Mapping[str, Sequence[Line]]
    """For each measure, a line for each group."""

    @cached_property
    def wrong(self) -> dict[str, list[Line]]:
        """The measures that are out of balance, furthest first, each with its lines, worst first."""
        found = {
            name: [line for line in lines if line.status != "pass"] for name, lines in self.lines.items()
        }
        wrong = {
            name: sorted(lines, key=lambda line: (WORST_FIRST.index(line.status), -line.size))
            for name, lines in found.items()
            if lines
        }
        return {name: wrong[name] for name in sorted(wrong, key=lambda name: self._rank(name, wrong[name]))}

    def _rank(self, name: str, lines: Sequence[Line]) -> tuple[int, bool, float]:
        """Failures before warnings, sums and counts before the rest, and then by the part that is off."""
        is_amount = self.evidence.ends[0].measures[name].is_amount
        share = self._share(name, sum(line.size for line in lines)) or 1
        # Parts that read alike keep the order in which the measures were written.
        return WORST_FIRST.index(lines[0].status), not is_amount, -float(f"{share:.2g}")

    @cached_property
    def totals(self) -> dict[str, Balance]:
        """Each measure over all groups, where that means something."""
        return {
            name: lines[0].balance
            if len(lines) == 1
            else Balance(*(MetricValue.total([getattr(x.balance, role) for x in lines]) for role in ROLES))
            for name, lines in self.lines.items()
            if len(lines) == 1 or self.evidence.ends[0].measures[name].is_amount
        }

    async def with_doubled_rows(self, grade: Callable[[str, int, int], Status]) -> Finding:
        """The finding, in which doubled rows do not make up for lost ones.

        `grade` judges so many stray rows of a measure, out of so many.
        """
        finding, gap = self.finding(), self.evidence
        name = next(filter(gap.counts_rows, self.lines), None)
        if not name or not await _has_repeated_key(gap):
            return finding
        found = await strays(gap)
        if not found or not (found.lost and found.doubled):
            return finding
        sent = int(self.totals[name].source.or_zero().exact)
        size = max(found.lost, found.doubled + found.extra)
        status = grade(name, size, sent)
        if status == "pass":
            return finding
        return self._with_strays(finding, name, found, status, min(1, size / sent))

    def _with_strays(
        self, finding: Finding, name: str, found: KeyCounts, status: Status, impact: float
    ) -> Finding:
        off = tuple(dict.fromkeys([*self.wrong, name]))
        if self.wrong:
            message = f"{finding.message}. Key by key, {found}"
        else:
            message = f"{self._tables('target')} differs from {self._tables('source')} key by key: {found}"
        return replace(
            finding,
            status=worst([finding.status, status]),
            message=message,
            value=finding.value + len(off) - len(self.wrong),
            details=finding.details | {"rows": found.counts()},
            impact=max(finding.impact, impact),
            evidence=replace(self.evidence, measure=off[0], off=off),
        )

    def finding(self) -> Finding:
        status = worst({line.status for lines in self.lines.values() for line in lines})
        # Measures have different units, so each gives its next worst group in turn.
        listed = self.wrong or self.lines
        rows = [
            [self._row(name, x) for x in listed[name][:SAMPLE_ROWS]] for name in self.lines if name in listed
        ]
        sample = list(
            islice(filter(None, chain.from_iterable(zip_longest(*rows))), max(SAMPLE_ROWS, len(rows)))
        )
        details = {
            "totals": {name: _values(total) for name, total in self.totals.items()},
            "groups": max(map(len, self.lines.values())),
        }
        return Finding(
            status,
            self._disagreement() if self.wrong else self._agreement(),
            sum(map(len, self.wrong.values())),
            details,
            sample,
            max(
                (
                    min(1, self._share(name, sum(x.size for x in lines)) or 1)
                    for name, lines in self.wrong.items()
                ),
                default=0,
            ),
            replace(self.evidence, measure=next(iter(self.wrong or self.lines)), off=tuple(self.wrong)),
        )

    def _row(self, name: str, line: Line) -> dict[str, Any]:
        group = segment(self.evidence.sides[0], self.by, line.key)
        return {"measure": name, "group": group, **_values(line.balance), "gap": line.gap}

    def _tables(self, role: str) -> str:
        return " + ".join(side.rows.name for side in self.evidence.ends if side.role == role)

    def _share(self, name: str, size: float) -> float | None:
        whole = abs(float(self.totals[name].source)) if name in self.totals else 0
        return size / whole if whole > 0 else None

    def _agreement(self) -> str:
        amounts = [
            _amount(self.totals[name].source.value, name) if name in self.totals else name
            for name in self.lines
        ]
        tolerated = any(line.gap for lines in self.lines.values() for line in lines)
        within = ", within the tolerance" if tolerated else ""
        source, target = self._tables("source"), self._tables("target")
        return f"{target} agrees with {source} on {formatting.listed(amounts)}{within}"

    def _disagreement(self) -> str:
        source = self._tables("source")
        short, over, other = f"is short of {source} by", f"exceeds {source} by", f"differs from {source} in"
        furthest = next(iter(self.wrong.values()))[0]
        has_surplus = math.isfinite(furthest.size) and furthest.gap < 0
        verbs = (over, short, other) if has_surplus else (short, over, other)
        amounts: dict[str, list[str]] = {verb: [] for verb in verbs}
        for name, lines in self.wrong.items():
            if math.isinf(lines[0].size) or not self.evidence.ends[0].measures[name].is_amount:
                both = (
                    formatting.number(f.value) for f in (lines[0].balance.target, lines[0].balance.source)
                )
                amounts[other].append(f"{name} ({' against '.join(both)})")
                continue
            for verb, sign in ((short, 1), (over, -1)):
                if size := MetricValue.total(
                    [MetricValue.of(abs(x.gap)) for x in lines if x.gap * sign > 0]
                ).value:
                    share = None if amounts[verb] else self._share(name, float(size))
                    amounts[verb].append(
                        _amount(size, name) + (f" ({formatting.percent(share)})" if share else "")
                    )
        clauses = (f"{verb} {formatting.listed(parts)}" for verb, parts in amounts.items() if parts)
        message = f"{self._tables('target')} {', and '.join(clauses)}"
        if not self.by:
            return message
        groups = len({line.key for lines in self.wrong.values() for line in lines})
        first = segment(self.evidence.sides[0], self.by, next(iter(self.wrong.values()))[0].key)
        among = f" in {groups:,} groups, most" if groups > 1 else ""
        return f"{message},{among} where {formatting.segment(first)}"


async def _has_repeated_key(gap: ReconcileEvidence) -> bool:
    """Whether a target may have a key twice. Only then is it worth matching the sides key by key."""
    if not (keys := gap.shared_key):
        return False
    targets = [(side.rows, key) for side, key in zip(gap.ends, keys, strict=True) if side.role == "target"]
    proofs = (keys_differ(rows, list(rows.relation.key) or key, rows) for rows, key in targets)
    return not all(await together(*proofs))


def _amount(size: Any, name: str) -> str:
    is_plural = name.endswith("s") and not name.endswith(("ss", "us", "ies"))
    amount = "no" if size is None else formatting.number(size)
    return f"{amount} {name[:-1] if size == 1 and is_plural else name}"


def _values(balance: Balance) -> dict[str, Any]:
    """The figures of a balance, with nothing as 0 beside numbers."""
    figures = {role: getattr(balance, role) for role in ROLES}
    if any(figure.exact is not None and not figure.is_number for figure in figures.values()):
        return {role: figure.value for role, figure in figures.items()} | {"gap": None}
    return {role: figure.or_zero().value for role, figure in figures.items()} | {"gap": balance.gap.value}


class Total(Model):
    """A measure that must balance: one expression, or one for each side."""

    measure: str | None = None
    """For every side that has no expression of its own."""
    source: str | None = None
    """The expression for the source."""
    target: str | None = None
    """The expression for the target."""
    rejects: str | None = None
    """By default as the source's."""
    tables: dict[str, str] = Field(default={})
    """By name, any tables of a list that need an expression of their own."""
    tolerance: Amount | None = None
    """For this measure, in place of the check's."""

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
        known = [table.name for table in (*self.tables, *self.extra_tables)]
        for name in {name for total in self.measures.values() for name in total.tables}.difference(known):
            raise ValueError(f"{name} is on no side of this check. {suggestion(name, known)}")
        return self

    @property
    def tables(self) -> Sequence[Table]:
        return [*self.source, *self.target]

    @property
    def extra_tables(self) -> Sequence[Table]:
        return self.rejects or ()

    @property
    def value_is_a_count(self) -> bool:
        return True

    async def examine(self, scope: Scope) -> Finding:
        gap = ReconcileEvidence(tuple(self._sides(scope)), next(iter(self.measures)), self.by)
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
        return await ReconcileSummary(gap, self.by, judged).with_doubled_rows(self._grade_strays)

    def _grade_strays(self, name: str, strays: int, rows: int) -> Status:
        return self.grade(strays, rows, tolerance=self.measures[name].tolerance)

    def _sides(self, scope: Scope) -> list[Side]:
        sides, relations = [], map(scope.catalogue.relation, (*self.tables, *self.extra_tables))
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

    def _refuse_what_does_not_add_up(self, gap: ReconcileEvidence) -> None:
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

    def _refuse_different_currencies(self, gap: ReconcileEvidence) -> None:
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

    def _lines(self, gap: ReconcileEvidence, name: str, balances: Mapping[Key, Balance]) -> list[Line]:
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

    def judge(self, gap: ReconcileEvidence, name: str, key: Key, balance: Balance) -> Line:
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
