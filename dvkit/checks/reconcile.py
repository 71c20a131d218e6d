"""The `reconcile` check: source = target + rejects.

`Reconcile` fetches a balance for each measure and group, and grades each as a `GradedBalance`.
`ReconcileSummary` turns the lines into one finding. `Total` is one entry of the check's `measures`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from dvkit import formatting
from dvkit.analysis.evidence.matching import KeyCounts, count_keys, measure_column
from dvkit.analysis.evidence.reconcile import ROLES, Balance, ReconcileEvidence, Role, Side
from dvkit.checks.base.check import Check
from dvkit.checks.base.finding import WORST_FIRST, Finding, Status, worst
from dvkit.checks.base.scope import Scope
from dvkit.checks.base.tolerance import Amount
from dvkit.checks.base.two_tables import both_sides_empty
from dvkit.checks.base.uniqueness import keys_differ
from dvkit.errors import DvkitError, suggestion
from dvkit.models import Model, Names, as_list
from dvkit.query.formula import Aggregate, Formula, formula
from dvkit.query.measure import SAMPLE_ROWS, Key, segment
from dvkit.query.request import together
from dvkit.query.value import MetricValue
from dvkit.tables.equality import Pair, require_one_currency
from dvkit.tables.local_keys import are_equal
from dvkit.tables.rows import Rows, require_one_window
from dvkit.tables.table import Table, Tables


@dataclass(slots=True)
class GradedBalance:
    """The graded balance of one measure in one group."""

    key: Key
    balance: Balance
    status: Status
    gap: Any
    """None where the sides cannot be subtracted, as dates cannot."""

    @property
    def size(self) -> float:
        """The absolute gap. One that is no number counts as the largest."""
        return math.inf if self.gap is None or math.isnan(self.gap) else abs(float(self.gap))


@dataclass(frozen=True)
class ReconcileSummary:
    """All the lines of a reconciliation, from which it writes the finding."""

    evidence: ReconcileEvidence
    by: Sequence[str]
    lines: Mapping[str, Sequence[GradedBalance]]
    """For each measure, a line for each group."""

    @cached_property
    def unbalanced(self) -> dict[str, list[GradedBalance]]:
        """The measures that are out of balance, furthest first, each with its lines, worst first."""
        unbalanced = {}
        for name, lines in self.lines.items():
            failing = [line for line in lines if line.status != "pass"]
            if failing:
                failing.sort(key=lambda line: (WORST_FIRST.index(line.status), -line.size))
                unbalanced[name] = failing
        return dict(sorted(unbalanced.items(), key=lambda item: self._rank(*item)))

    def _rank(self, name: str, lines: Sequence[GradedBalance]) -> tuple[int, bool, float]:
        """Failures before warnings, sums and counts before the rest, and then by the share that is off."""
        # Shares that are shown alike keep the order in which the measures were written.
        rounded_share = float(f"{self._share_off(name, lines):.2g}")
        return WORST_FIRST.index(lines[0].status), not self._is_amount(name), -rounded_share

    @cached_property
    def totals(self) -> dict[str, Balance]:
        """Each measure over all groups. Averages and the like have no such total."""
        totals = {}
        for name, lines in self.lines.items():
            if len(lines) == 1:
                totals[name] = lines[0].balance
            elif self._is_amount(name):
                totals[name] = Balance(
                    MetricValue.total([line.balance.source for line in lines]),
                    MetricValue.total([line.balance.target for line in lines]),
                    MetricValue.total([line.balance.rejects for line in lines]),
                )
        return totals

    def finding(self) -> Finding:
        status = worst({line.status for lines in self.lines.values() for line in lines})
        message = self._disagreement() if self.unbalanced else self._agreement()
        value = sum(len(lines) for lines in self.unbalanced.values())
        details = {
            "totals": {name: _figures(total) for name, total in self.totals.items()},
            "groups": max(len(lines) for lines in self.lines.values()),
        }
        shares = [min(1, self._share_off(name, lines)) for name, lines in self.unbalanced.items()]
        main_measure = next(iter(self.unbalanced or self.lines))
        evidence = replace(self.evidence, measure=main_measure, off=tuple(self.unbalanced))
        return Finding(status, message, value, details, self._sample(), max(shares, default=0), evidence)

    async def finding_by_key(self, grade: Callable[[str, int, int], Status]) -> Finding:
        """The finding, in which doubled rows do not make up for lost ones.

        `grade` takes the name of a measure, the number of unmatched rows, and that of the source's rows.
        """
        finding = self.finding()
        name = next(filter(self.evidence.counts_rows, self.lines), None)
        if not name or not await _may_repeat_a_key(self.evidence):
            return finding
        counts = await count_keys(replace(self.evidence, off=tuple(self.unbalanced)))
        if not counts or not (counts.lost and counts.doubled):
            return finding
        source_rows = int(self.totals[name].source.or_zero().exact)
        unmatched = max(counts.lost, counts.doubled + counts.extra)
        status = grade(name, unmatched, source_rows)
        if status == "pass":
            return finding
        return self._with_key_counts(finding, name, counts, status, min(1, unmatched / source_rows))

    def _with_key_counts(
        self, finding: Finding, name: str, counts: KeyCounts, status: Status, impact: float
    ) -> Finding:
        measures = tuple(dict.fromkeys([*self.unbalanced, name]))
        if self.unbalanced:
            message = f"{finding.message}. Key by key, {counts}"
        else:
            message = f"{self._tables('target')} differs from {self._tables('source')} key by key: {counts}"
        return replace(
            finding,
            status=worst([finding.status, status]),
            message=message,
            value=finding.value + len(measures) - len(self.unbalanced),
            details=finding.details | {"rows": counts.counts()},
            impact=max(finding.impact, impact),
            evidence=replace(self.evidence, measure=measures[0], off=measures),
        )

    def _sample(self) -> list[dict[str, Any]]:
        """Measures have different units, so each gives its next worst group in turn."""
        listed = self.unbalanced or self.lines
        names = [name for name in self.lines if name in listed]
        rows = []
        for rank in range(SAMPLE_ROWS):
            rows += [self._sample_row(name, listed[name][rank]) for name in names if rank < len(listed[name])]
        return rows[: max(SAMPLE_ROWS, len(names))]

    def _sample_row(self, name: str, line: GradedBalance) -> dict[str, Any]:
        return {"measure": name, "group": self._group(line), **_figures(line.balance), "gap": line.gap}

    def _group(self, line: GradedBalance) -> dict[str, Any]:
        return segment(self.evidence.sides[0], self.by, line.key)

    def _tables(self, role: str) -> str:
        return " + ".join(side.rows.name for side in self.evidence.ends if side.role == role)

    def _is_amount(self, name: str) -> bool:
        return self.evidence.ends[0].measures[name].is_amount

    def _share_of_source(self, name: str, size: float) -> float | None:
        whole = abs(float(self.totals[name].source)) if name in self.totals else 0
        return size / whole if whole > 0 else None

    def _share_off(self, name: str, lines: Sequence[GradedBalance]) -> float:
        """The lines' gaps as a share of the source's total; 1 where there is no such total."""
        return self._share_of_source(name, sum(line.size for line in lines)) or 1

    def _agreement(self) -> str:
        amounts = [
            formatting.amount(self.totals[name].source.value, name) if name in self.totals else name
            for name in self.lines
        ]
        message = f"{self._tables('target')} agrees with {self._tables('source')}"
        message += f" on {formatting.listed(amounts)}"
        if any(line.gap for lines in self.lines.values() for line in lines):
            message += ", within the tolerance"
        rejected = {name: total.rejects.value for name, total in self.totals.items() if total.rejects.value}
        if rejected:
            set_aside = formatting.listed(formatting.amount(size, name) for name, size in rejected.items())
            message += f", counting {set_aside} set aside in {self._tables('rejects')}"
        return message

    def _disagreement(self) -> str:
        """`sales is short of orders by 3 rows (1%), and exceeds orders by ..., where channel = web`."""
        source = self._tables("source")
        worst_line = next(iter(self.unbalanced.values()))[0]
        clauses = [
            (f"is short of {source} by", self._gap_texts(direction=1)),
            (f"exceeds {source} by", self._gap_texts(direction=-1)),
        ]
        if math.isfinite(worst_line.size) and worst_line.gap < 0:
            clauses.reverse()
        clauses.append((f"differs from {source} in", self._mismatch_texts()))
        sentence = ", and ".join(f"{verb} {formatting.listed(texts)}" for verb, texts in clauses if texts)
        message = f"{self._tables('target')} {sentence}"
        if not self.by:
            return message
        groups = len({line.key for lines in self.unbalanced.values() for line in lines})
        among = f" in {groups:,} groups, most" if groups > 1 else ""
        return f"{message},{among} where {formatting.segment(self._group(worst_line))}"

    def _gaps_add_up(self, name: str) -> bool:
        return self._is_amount(name) and not math.isinf(self.unbalanced[name][0].size)

    def _gap_texts(self, direction: int) -> list[str]:
        """Each measure's shortfall, or with a direction of -1 its surplus. The first has a percentage."""
        texts: list[str] = []
        for name in filter(self._gaps_add_up, self.unbalanced):
            gaps = [line.gap for line in self.unbalanced[name] if line.gap * direction > 0]
            size = MetricValue.total([MetricValue.of(abs(gap)) for gap in gaps]).value
            if not size:
                continue
            text = formatting.amount(size, name)
            share = self._share_of_source(name, float(size))
            if share and not texts:
                text += f" ({formatting.percent(share)})"
            texts.append(text)
        return texts

    def _mismatch_texts(self) -> list[str]:
        """Both sides' figures, for the measures whose gaps cannot be added up."""
        texts = []
        for name, lines in self.unbalanced.items():
            if not self._gaps_add_up(name):
                target = formatting.number(lines[0].balance.target.value)
                source = formatting.number(lines[0].balance.source.value)
                texts.append(f"{name} ({target} against {source})")
        return texts


async def _may_repeat_a_key(evidence: ReconcileEvidence) -> bool:
    """Whether a target may have a key twice. Only then is it worth matching the sides key by key."""
    keys = evidence.shared_key
    if not keys:
        return False
    proofs = [
        keys_differ(side.rows, list(side.rows.relation.key) or key, side.rows)
        for side, key in zip(evidence.ends, keys, strict=True)
        if side.role == "target"
    ]
    return not all(await together(*proofs))


def _figures(balance: Balance) -> dict[str, Any]:
    """The figures of a balance. Beside numbers, a side without a figure shows as 0."""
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
        """The expression for a side, or for one table of it."""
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
        for total in self.measures.values():
            for name in total.tables:
                if name not in known:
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
        evidence = ReconcileEvidence(tuple(self._sides(scope)), next(iter(self.measures)), self.by)
        self._require_additive_measures(evidence)
        self._require_one_currency(evidence)
        row_counts, *balances_by_measure = await together(
            evidence.balances(None),
            *(evidence.balances(name, self.by, precise=True) for name in self.measures),
        )
        if not any(getattr(row_counts[()], role).exact for role in ROLES):
            return both_sides_empty(self)

        graded = {}
        for name, balances in zip(self.measures, balances_by_measure, strict=True):
            lines = self._lines(evidence, name, balances)
            if lines:
                graded[name] = lines
        if not graded:
            return Finding("skip", f"{', '.join(self.measures)} divides by zero on both sides")
        if all(line.balance == Balance() for lines in graded.values() for line in lines):
            return Finding("skip", f"{', '.join(self.measures)} finds nothing but NULL on both sides")
        return await ReconcileSummary(evidence, self.by, graded).finding_by_key(self._grade_unmatched)

    def _grade_unmatched(self, name: str, unmatched: int, rows: int) -> Status:
        return self.grade(unmatched, rows, tolerance=self.measures[name].tolerance)

    def _sides(self, scope: Scope) -> list[Side]:
        # What is sensitive on one side would show in the groups and rows of another.
        sensitive: set[str] = set()
        for table in (*self.tables, *self.extra_tables):
            columns = scope.catalogue.relation(table).columns.values()
            sensitive.update(column.name for column in columns if column.sensitive)
        sides = []
        for role in ROLES:
            for table in getattr(self, role) or ():
                rows = scope.rows(scope.catalogue.hiding(table, sensitive))
                for name in self.by:
                    # Raises a clear error for an unknown column, before any SQL does.
                    rows.column(name)
                measures = {
                    name: formula(total.on(role, table), rows) for name, total in self.measures.items()
                }
                sides.append(Side(role, rows, measures))
        require_one_window([side.rows for side in sides])
        return sides

    def _require_additive_measures(self, evidence: ReconcileEvidence) -> None:
        """With rejects or a list of tables, figures are added, which is wrong for an average."""
        if len(evidence.ends) <= 2:
            return
        for side in evidence.ends:
            for name, measure in side.measures.items():
                if not _adds_up(measure, side):
                    raise DvkitError(
                        f"{self.measures[name].on(side.role)} does not add up over rejects or several end "
                        "points. Use sums and counts, or reconcile it in a check of its own."
                    )

    def _require_one_currency(self, evidence: ReconcileEvidence) -> None:
        for name, total in self.measures.items():
            expressions = {total.on(side.role, side.rows.relation.table) for side in evidence.ends}
            amount_columns = []
            for rows, side in zip(evidence.sides, evidence.ends, strict=True):
                measure = side.measures[name]
                amounts = [each.argument for each in measure.aggregates() if each.function != "count"]
                if len(expressions) > 1 and not _is_plain_column(measure, rows):
                    # A side's own arithmetic may be the conversion.
                    amounts = []
                amount_columns.append(rows.columns_in(" ".join(amounts)))
            require_one_currency(evidence.sides, amount_columns)

    def _lines(
        self, evidence: ReconcileEvidence, name: str, balances: Mapping[Key, Balance]
    ) -> list[GradedBalance]:
        """A line for each group. Dates, texts and the like are compared as a diff would compare them."""
        lines = [
            self.judge(evidence, name, key, balance)
            for key, balance in balances.items()
            if not (balance.source.undefined and balance.target.undefined)
        ]
        without_gap = [line for line in lines if line.gap is None]
        if without_gap:
            columns = [measure_column(side.rows, side.measures[name]) for side in evidence.ends[:2]]
            pair = Pair.of(evidence.sides[:2], *columns, or_as_text=True, as_written=False)
            source = [line.balance.source.exact for line in without_gap]
            target = [line.balance.target.exact for line in without_gap]
            for line, is_equal in zip(without_gap, are_equal(pair, source, target), strict=True):
                line.status = "pass" if is_equal else "fail"
        return lines

    def judge(self, evidence: ReconcileEvidence, name: str, key: Key, balance: Balance) -> GradedBalance:
        """Grade one balance. Values that cannot be subtracted get no gap, and fail until compared."""
        source = balance.source
        target = balance.target
        # Of many groups nearly all agree exactly, and need no arithmetic.
        is_finite = source.is_number and source.exact.is_finite()
        if is_finite and source.exact == target.exact and not balance.rejects.exact:
            return GradedBalance(key, balance, "pass", 0)
        zero_when_empty = evidence.ends[0].measures[name].is_amount
        if not all(each.is_number or (each.exact is None and zero_when_empty) for each in (source, target)):
            return GradedBalance(key, balance, "fail", None)
        gap = balance.gap
        size = gap.exact.copy_abs()
        status = self.grade(size, source.or_zero().exact, gap.noise, self.measures[name].tolerance)
        is_noise = not gap.is_nan and size <= gap.noise
        return GradedBalance(key, balance, status, 0 if is_noise else gap.value)

    def default_name(self) -> str:
        source = " + ".join(table.name for table in self.source)
        target = " + ".join(table.name for table in self.target)
        return f"{target} reconciles with {source}"


def _adds_up(measure: Formula, side: Side) -> bool:
    if measure.additive:
        return True
    if not (isinstance(measure, Aggregate) and measure.function == "count"):
        return False
    # Distinct counts add up where each thing counted is one row, or one key, of the source.
    return side.role != "source" or measure.column in side.rows.relation.key[:1]


def _is_plain_column(measure: Formula, rows: Rows) -> bool:
    """Whether the measure is one aggregate of one column, such as `sum(amount)`."""
    return isinstance(measure, Aggregate) and measure.column in measure.reads(rows)
