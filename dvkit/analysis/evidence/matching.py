"""Matches the sides of a reconciliation key by key, since totals show only what is left on balance.

`Matching` totals each side by key and keeps the keys whose totals differ: in the sides' database if they
share one, and else locally. `count_keys` sums those up as lost, doubled and extra rows, and the module
`unbalanced` lists them. Unlike a diff, it allows any number of sides, and any number of rows for a key.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

from dvkit import formatting
from dvkit.analysis.evidence.base import MAX_ROWS, ROUNDING
from dvkit.analysis.evidence.reconcile import ReconcileEvidence
from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.query.formula import COUNT, Aggregate, Constant, Formula, Operation
from dvkit.query.measure import aggregate_sql, count
from dvkit.query.request import Task, together
from dvkit.tables.equality import Pair
from dvkit.tables.local_keys import fitted, local_key, to_copy
from dvkit.tables.origin import Origin, copied
from dvkit.tables.rows import Rows

Keys = list[list[Column]]
"""For each side, the columns by which its rows are matched."""

_OPERATOR_SQL = {"average": "{0} / NULLIF({1}, 0)", "/": "{0} / NULLIF({1}, 0)", "abs": "ABS({0})"}


class Matching:
    """The queries that total each side by key, and set the totals beside each other."""

    def __init__(self, evidence: ReconcileEvidence, keys: Keys, limit: int | None = None) -> None:
        self.evidence = evidence
        self.limit = limit
        """How many of the unequal keys are wanted, the largest gap first. None is all."""
        self.pairs = tuple(
            Pair.of(evidence.sides, *columns, or_as_text=True) for columns in zip(*keys, strict=True)
        )
        """For each part of the key, how its columns are compared."""
        self.keys = [
            [to_copy(pair, side, rows) for pair in self.pairs] for side, rows in enumerate(evidence.sides)
        ]
        """For each side, the columns to read for the key."""
        self.key_names = [f"k{n}" for n in range(len(self.pairs))]
        self.measures = {
            name: [_total_column(side.rows.engine, side.measures[name], f"m{n}") for side in evidence.ends]
            for n, name in enumerate(evidence.measure_names)
        }
        """Each measure as a column of each side."""

    async def unequal_keys(self) -> Origin:
        """A local table of the keys whose totals are not exactly equal.

        It holds the key as `k0`, `k1`; the rows `sent` and `arrived`; and totals such as `m0_source`.
        """
        engine = self.evidence.sides[0].engine
        if self._can_match_in(engine):
            return await self._match_in_database(engine)
        return await self._match_locally()

    def common_key(self, side: int, copy: Origin, names: Sequence[str]) -> list[str]:
        """SQL for the key in a side's local copy, which is equal on all sides where the keys are."""
        parts = []
        for n, (pair, name) in enumerate(zip(self.pairs, names, strict=True)):
            sql = local_key(pair, side, copy, name)
            # People read these keys, so times stay times.
            if not pair.alike and all(key[n].temporal for key in self.keys):
                sql = f"CAST({sql} AS TIMESTAMP)"
            parts.append(sql)
        return parts

    def _can_match_in(self, engine: Engine) -> bool:
        """Whether the sides can be stacked there. Engines convert unlike types each in their own way."""
        if any(rows.engine is not engine for rows in self.evidence.sides):
            return False
        if not all(pair.alike and pair.kind in ("integer", "text", "uuid", "date") for pair in self.pairs):
            return False
        return all(
            column.numeric and column.epsilon == columns[0].epsilon
            for columns in self.measures.values()
            for column in columns
        )

    async def _match_in_database(self, engine: Engine) -> Origin:
        sides = range(len(self.keys))
        sources = [f"({self._side_totals(side)[0]}) dv_side" for side in sides]
        sql, figures = self._unequal_query(sources, [self.key_names for _ in sides])
        key = [replace(column, name=name) for column, name in zip(self.keys[0], self.key_names, strict=True)]
        return await _store(engine, self._largest_gaps(engine, sql), [*key, *figures])

    async def _match_locally(self) -> Origin:
        copies: list[Origin] = await together(
            *(_store(rows.engine, *self._side_totals(side)) for side, rows in enumerate(self.evidence.sides))
        )
        self.pairs = fitted(self.pairs, copies, [self.key_names for _ in copies])
        keys = [self.common_key(side, copy, self.key_names) for side, copy in enumerate(copies)]
        sql, figures = self._unequal_query([copy.sql for copy in copies], keys)
        # Counts stay integers, though their sums have a wider type.
        integers = {column.name: column for column in figures if column.kind == "integer"}
        columns = [integers.get(column.name, column) for column in _workspace().describe(f"({sql})")]
        return await _store(_workspace(), self._largest_gaps(_workspace(), sql), columns, shows_sql=False)

    def _largest_gaps(self, engine: Engine, unequal: str) -> str:
        """The query for unequal keys, cut to the `limit`. Ties go by key, as in the whole listing."""
        if self.limit is None:
            return unequal
        order = []
        followed = self.measures[self.evidence.measure]
        if all(column.numeric for column in followed):
            totals = [f"{followed[0].name}_{role}" for role in self.evidence.roles]
            order.append(f"ABS({' - '.join(totals)}) DESC")
        for name in self.key_names:
            order += [f"CASE WHEN {name} IS NULL THEN 1 ELSE 0 END", name]
        return engine.page("*", f"({unequal}) dv_unequal", order, self.limit, 0)

    def _side_totals(self, side: int) -> tuple[str, list[Column]]:
        """The query for one side's totals by key, and its columns."""
        rows = self.evidence.sides[side]
        engine = rows.engine
        key = []
        for column, name in zip(self.keys[side], self.key_names, strict=True):
            sql = engine.exact(column)
            # SQLite may keep numbers in a column of text, and they would not match their own digits.
            if engine.loose_types and column.kind == "text":
                sql = engine.exact_text(engine.as_text(sql))
            key.append(replace(column, name=name, sql=sql))
        totals = [by_side[side] for by_side in self.measures.values()]
        columns = [*key, Column("n", "count(*)", "integer"), *totals]
        return rows.select(_aliased(columns), by=[column.sql for column in key]), columns

    def _unequal_query(
        self, sources: Sequence[str], keys: Sequence[Sequence[str]]
    ) -> tuple[str, list[Column]]:
        """The query that stacks the sides' totals and keeps the unequal keys, and its columns of figures.

        For each side, `sources` has the SQL of its totals, and `keys` that of the parts of its key.
        """
        figures = ["n", *(by_side[0].name for by_side in self.measures.values())]
        selects = []
        for side, source, key in zip(self.evidence.ends, sources, keys, strict=True):
            named_key = [f"{sql} AS {name}" for sql, name in zip(key, self.key_names, strict=True)]
            selects.append(f"SELECT '{side.role}' AS dv_role, {', '.join(named_key + figures)} FROM {source}")
        stacked = "\nUNION ALL ".join(selects)

        columns = [
            Column("sent", "sum(CASE WHEN dv_role = 'source' THEN n ELSE 0 END)", "integer"),
            Column("arrived", "sum(CASE WHEN dv_role <> 'source' THEN n ELSE 0 END)", "integer"),
        ]
        inequalities = []
        for by_side in self.measures.values():
            totals, inequality = self._totals_by_role(by_side)
            columns += totals
            inequalities.append(inequality)
        sql = (
            f"SELECT {', '.join([*self.key_names, *_aliased(columns)])}\n"
            f"FROM ({stacked}) dv_sides\n"
            f"GROUP BY {', '.join(self.key_names)}\n"
            f"HAVING {' OR '.join(inequalities)}"
        )
        return sql, columns

    def _totals_by_role(self, by_side: Sequence[Column]) -> tuple[list[Column], str]:
        """One measure's total in each role, and the condition that they do not balance."""
        widest = max(by_side, key=lambda column: (column.kind != "integer", column.scale or 0))
        is_numeric = all(column.numeric for column in by_side)
        totals = []
        for role in self.evidence.roles:
            value = f"CASE WHEN dv_role = '{role}' THEN {widest.name} END"
            sql = f"COALESCE(sum({value}), 0)" if is_numeric else f"max({value})"
            totals.append(replace(widest, name=f"{widest.name}_{role}", sql=sql))
        if is_numeric:
            return totals, f"{' - '.join(total.sql for total in totals)} <> 0"
        return totals, f"{totals[0].sql} IS DISTINCT FROM {totals[1].sql}"


def _workspace() -> Engine:
    """Every suite loads this module, and most never need DuckDB."""
    from dvkit.engines.workspace import workspace

    return workspace()


def _aliased(columns: Sequence[Column]) -> list[str]:
    return [f"{column.sql} AS {column.name}" for column in columns]


def _store(engine: Engine, sql: str, columns: Sequence[Column], shows_sql: bool = True) -> Task[Origin]:
    """The query's rows, streamed into the local workspace."""
    statements = [sql] if shows_sql else []
    return Task(engine, lambda: copied("totals", columns, engine.stream(sql, columns)), statements)


def _total_column(engine: Engine, measure: Formula, name: str) -> Column:
    """The measure as one column: exact where it is one aggregate of exact values, and else a float."""
    sql = measure_sql(engine, measure)
    if isinstance(measure, Aggregate) and measure.function == "count":
        return Column(name, sql, "integer")
    column = measure.column if isinstance(measure, Aggregate) and measure.function else None
    if not column or column.epsilon or (column.kind == "decimal" and column.scale is None):
        return Column.typed(name, f"CAST({sql} AS {engine.double})", "double")
    if column.kind in ("integer", "boolean") and measure.additive:
        return Column(name, sql, "decimal", scale=0)
    return replace(column, name=name, sql=sql)


def measure_column(rows: Rows, measure: Formula) -> Column:
    """The type of a measure's values."""
    if isinstance(measure, Aggregate) and measure.function in ("min", "max") and measure.column:
        return measure.column
    return rows.relation.typed(measure_sql(rows.engine, measure))


def measure_sql(engine: Engine, measure: Formula) -> str:
    """The whole formula as one SQL expression."""
    if isinstance(measure, Constant):
        return engine.literal(measure.value)
    if isinstance(measure, Aggregate):
        if not measure.function:
            return measure.argument
        return aggregate_sql(
            engine, measure.function, measure.argument, measure.where, None, measure.distinct
        )
    assert isinstance(measure, Operation)
    # The factor keeps an engine from dividing whole numbers without their remainder.
    left = f"{engine.exact_one} * {measure_sql(engine, measure.left)}"
    right = measure_sql(engine, measure.right)
    if measure.operator in _OPERATOR_SQL:
        return f"({_OPERATOR_SQL[measure.operator].format(left, right)})"
    if measure.operator.isalpha():
        return f"({measure.operator}({left}, {right}))"
    return f"({left} {measure.operator} {right})"


@dataclass(frozen=True)
class KeyCounts:
    """How many rows are out of place, once the sides are matched by key."""

    lost: int
    doubled: int
    """The surplus copies of keys that the source has."""
    extra: int
    """The rows of keys that the source lacks."""
    in_values: tuple[str, ...] = ()
    """The measures whose gap lies mostly in keys that arrived just as often as they were sent."""
    are_copies: bool = False
    """Whether a key's amount grows in step with its rows, as it does for copies but not an order's lines."""

    def counts(self) -> dict[str, int]:
        """The kinds that occur."""
        kinds = {"lost": self.lost, "doubled": self.doubled, "extra": self.extra}
        return {kind: rows for kind, rows in kinds.items() if rows}

    def __str__(self) -> str:
        """`417 rows are lost and 389 are doubled`."""
        parts: list[str] = []
        for kind, rows in self.counts().items():
            amount = formatting.number(rows) if parts else formatting.counted(rows, "row")
            parts.append(f"{amount} {'is' if rows == 1 else 'are'} {kind}")
        return formatting.listed(parts)


async def is_cheap_to_match(evidence: ReconcileEvidence) -> bool:
    """Whether the sides are small enough to be matched just to explain a gap."""
    counts: list[int] = await together(*map(count, evidence.sides))
    return max(counts) <= MAX_ROWS


async def count_keys(evidence: ReconcileEvidence) -> KeyCounts | None:
    """The lost, doubled and extra rows. None where the sides share no key, or no value of it.

    Where that is cheap, it also matches the sums that are off. The answer is kept with the evidence, so that
    a check and its diagnosis match the keys only once.
    """
    keys = evidence.shared_key
    if not keys:
        return None
    sums = [name for name in evidence.amounts_off if name in evidence.off]
    if sums and not await is_cheap_to_match(evidence):
        sums = []
    # Rows are matched in any case, so a measure that counts them does not change the answer.
    question = (*evidence.sides, *(name for name in sums if not evidence.counts_rows(name)))
    if question not in evidence.key_counts:
        evidence.key_counts[question] = await _count_keys(evidence, keys, sums)
    return evidence.key_counts[question]


async def _count_keys(evidence: ReconcileEvidence, keys: Keys, sums: Sequence[str]) -> KeyCounts | None:
    sides = []
    for side in evidence.ends:
        measures = {f"m{n}": side.measures[name] for n, name in enumerate(sums)}
        sides.append(replace(side, measures=measures | {"rows": COUNT}))
    matching = Matching(replace(evidence, ends=tuple(sides)), keys)
    unequal, row_totals = await together(matching.unequal_keys(), evidence.balances(None))

    figures = [
        "COALESCE(sum(sent - arrived) FILTER (sent > arrived), 0)",
        "COALESCE(sum(arrived - sent) FILTER (arrived > sent AND sent > 0), 0)",
        "COALESCE(sum(arrived) FILTER (sent = 0), 0)",
    ]
    for n in range(len(sums)):
        figures += _tests_of_sum(f"m{n}", evidence.roles)
    sql = f"SELECT {', '.join(figures)} FROM {unequal.sql}"
    (answer,) = await Task(_workspace(), lambda: _workspace().fetch(sql))
    lost, doubled, extra, *tests = answer
    if extra and lost == row_totals[()].source.exact:
        # Not one key arrived, so each side numbers its rows in its own way.
        return None
    in_values = tuple(compress(sums, tests[::2]))
    return KeyCounts(int(lost), int(doubled), int(extra), in_values, are_copies=any(tests[1::2]))


def _tests_of_sum(measure: str, roles: Sequence[str]) -> list[str]:
    """The two aggregates that test one measure: for `in_values`, and for `are_copies`."""
    source, *others = (f"CAST({measure}_{role} AS DOUBLE)" for role in roles)
    target = f"({' + '.join(others)})"
    gap = f"abs({source} - {target})"
    counts_differ = "sent > 0 AND arrived > 0 AND sent <> arrived"
    is_proportional = f"abs({target} * sent - {source} * arrived) <= {ROUNDING} * abs({source} * arrived)"
    return [
        f"2 * sum({gap}) FILTER (sent = arrived) > sum({gap})",
        f"2 * count(*) FILTER ({counts_differ} AND {is_proportional}) > count(*) FILTER ({counts_differ})",
    ]
