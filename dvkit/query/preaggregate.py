"""Two-level scans: tally the rows by their columns of few values, then test each tally, not each row.

A list of accepted values, a regex or a check's `where` on such columns is then evaluated a few times
instead of millions, and measures that differ only by it share one aggregate.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dvkit.engines.column import Column
from dvkit.query.measure import Measure, aggregate_sql
from dvkit.tables.rows import Rows

MAX_TALLIES = 1000
MAX_TALLIES_FOR_A_REGEX = 50_000
# What each costs for a row, roughly, where a plain test costs 1.
AGGREGATE_COST = 0.4
GROUPING_COST = 2
REGEX_COST = 10
# The function that combines the tallies' own results.
COMBINED_BY = {"count": "sum", "sum": "sum", "min": "min", "max": "max"}
# Equal values of these kinds are indistinguishable, unlike 0.0 and -0.0, or 1.0 and 1.00.
KINDS = ("text", "integer", "boolean", "date")

Keys = tuple[Column, ...]
Sizes = dict[Column, float]
"""The estimated number of values in each column."""


def plan_tallies(measures: Sequence[Measure]) -> Iterator[tuple[Sequence[Measure], Keys]]:
    """The measures of one scan in sets, each with the columns to tally by; none means a plain scan."""
    first = measures[0]
    rows = first.rows
    sizes = {} if first.by or first.alone else _few_valued(rows)
    if not sizes or any(measure.function not in COMBINED_BY or measure.distinct for measure in measures):
        yield measures, ()
        return

    shared_keys = _best_keys(measures, sizes)
    by_keys = defaultdict(list)
    for measure in measures:
        read = _columns_deciding(rows, measure.where)
        is_worth_a_scan = not read <= shared_keys and (rows.engine.columnar or _has_regex(measure.where))
        if is_worth_a_scan and _combinations(read, sizes) <= MAX_TALLIES_FOR_A_REGEX:
            by_keys[read].append(measure)
        else:
            by_keys[shared_keys].append(measure)
    for keys, some in by_keys.items():
        yield some, tuple(sorted(keys, key=lambda column: column.name))


def _best_keys(measures: Sequence[Measure], sizes: Sizes) -> frozenset[Column]:
    """The columns that save the most, chosen greedily while the tallies stay few."""
    rows = measures[0].rows
    costs: dict[frozenset[Column], float] = defaultdict(float)
    for measure in measures:
        costs[_columns_deciding(rows, measure.argument)] += AGGREGATE_COST
        for test in filter(None, (measure.where, measure.filter)):
            costs[_columns_deciding(rows, test)] += REGEX_COST if _has_regex(test) else 1
    keys: frozenset[Column] = frozenset()
    for columns in sorted(costs, key=costs.__getitem__, reverse=True):
        if costs[columns] >= GROUPING_COST and _combinations(keys | columns, sizes) <= MAX_TALLIES:
            keys |= columns
    return keys


def _combinations(columns: frozenset[Column], sizes: Sizes) -> float:
    return math.prod(sizes.get(column, math.inf) for column in columns)


def tally_sql(measures: Sequence[Measure], keys: Keys) -> str:
    """An inner query that aggregates by the keys, and an outer one that tests and combines its rows."""
    rows = measures[0].rows
    tally = _Tally(rows, keys)
    outer = [tally.outer_aggregate(measure) for measure in measures]
    columns = [key.sql for key in keys]
    columns += [f"{sql} AS {name}" for sql, name in tally.inner_names.items()]
    groups = [sql for key in keys for sql in rows.engine.tally_keys(key)]
    return f"SELECT {', '.join(outer)}\nFROM ({rows.select(columns, by=groups)}) {rows.relation.alias}"


class _Tally:
    """Splits measures into an inner aggregate for each tally, and an outer one over the tallies."""

    def __init__(self, rows: Rows, keys: Keys) -> None:
        self.inner_names: dict[str, str] = {}
        """The name of each inner aggregate, by its SQL."""
        self._rows = rows
        self._keys = keys

    def outer_aggregate(self, measure: Measure) -> str:
        function = measure.function
        assert function
        argument = measure.argument
        tests = (measure.where, measure.filter)
        outer_where, outer_filter = (test if self._keys_decide(test) else None for test in tests)
        inner_tests = [None if self._keys_decide(test) else test for test in tests]

        if function == "count" and self._keys_decide(argument):
            part = f"CASE WHEN {argument} IS NOT NULL THEN {self._inner('count', '*', inner_tests)} END"
        elif function in ("min", "max") and self._keys_decide(argument) and not any(inner_tests):
            part = argument
        else:
            part = self._inner(function, argument, inner_tests)
        combined = aggregate_sql(self._rows.engine, COMBINED_BY[function], part, outer_where, outer_filter)
        return f"CAST(COALESCE({combined}, 0) AS BIGINT)" if function == "count" else combined

    def _inner(self, function: str, argument: str, tests: Sequence[str | None]) -> str:
        sql = aggregate_sql(self._rows.engine, function, argument, tests[0], tests[1])
        return self.inner_names.setdefault(sql, f"dv_{len(self.inner_names)}")

    def _keys_decide(self, sql: str | None) -> bool:
        columns = _columns_deciding(self._rows, sql)
        return bool(columns) and columns.issubset(self._keys)


def _has_regex(test: str | None) -> bool:
    return bool(re.search(r"~|regexp", test or "", re.I))


def _few_valued(rows: Rows) -> Sizes:
    """The stored columns of a large table in which its statistics show few values."""
    relation = rows.relation
    if relation.is_small or not relation.origin.entry:
        return {}
    derived = set(map(str.casefold, relation.table.derive))
    sizes = {}
    for name, size in relation.origin.distinct_values.items():
        is_stored = name in relation.own and name.casefold() not in derived
        if is_stored and relation.columns[name].kind in KINDS:
            sizes[relation.columns[name]] = size
    return sizes


def _columns_deciding(rows: Rows, sql: str | None) -> frozenset[Column]:
    """The columns that decide an expression's value; none if it may depend on anything else."""
    if not sql:
        return frozenset()
    entry = rows.relation.origin.entry
    names = rows.engine.lexer.names(sql)
    # A subquery, chance, the whole row, or a column that dvkit has added.
    is_opaque = names & {"select", "random", entry and entry.name.casefold()}
    if is_opaque or any(name.startswith("dv_") for name in names):
        return frozenset()
    return frozenset(rows.columns_in(sql))
