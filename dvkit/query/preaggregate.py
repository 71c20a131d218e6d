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
# What a row costs, roughly, in plain tests.
AGGREGATE_COST, GROUPING_COST, REGEX_COST = 0.4, 2, 10
COMBINED_BY = {"count": "sum", "sum": "sum", "min": "min", "max": "max"}
# Equal values of these kinds are indistinguishable, unlike 0.0 and -0.0, or 1.0 and 1.00.
KINDS = ("text", "integer", "boolean", "date")

Keys = tuple[Column, ...]


def tallied(measures: Sequence[Measure]) -> Iterator[tuple[Sequence[Measure], Keys]]:
    """The measures of one scan in sets, each with the columns to tally by; none means a plain scan."""
    rows = measures[0].rows
    sizes = _few_valued(rows) if not measures[0].by and not measures[0].alone else {}
    if not sizes or any(m.function not in COMBINED_BY or m.distinct for m in measures):
        yield measures, ()
        return

    def combinations(columns: frozenset[Column]) -> float:
        return math.prod(sizes.get(column, math.inf) for column in columns)

    costs: dict[frozenset[Column], float] = defaultdict(float)
    for measure in measures:
        costs[_reads(rows, measure.argument)] += AGGREGATE_COST
        for test in filter(None, (measure.where, measure.filter)):
            costs[_reads(rows, test)] += REGEX_COST if _has_regex(test) else 1
    keys: frozenset[Column] = frozenset()
    for read, cost in sorted(costs.items(), key=lambda each: -each[1]):
        if cost >= GROUPING_COST and combinations(keys | read) <= MAX_TALLIES:
            keys |= read
    sets: dict[frozenset[Column], list[Measure]] = {}
    for measure in measures:
        read = _reads(rows, measure.where)
        deserves_a_scan = read and not read <= keys and (rows.engine.columnar or _has_regex(measure.where))
        own = deserves_a_scan and combinations(read) <= MAX_TALLIES_FOR_A_REGEX
        sets.setdefault(read if own else keys, []).append(measure)
    for columns, some in sets.items():
        yield some, tuple(sorted(columns, key=lambda column: column.name))


def tally_sql(measures: Sequence[Measure], keys: Keys) -> str:
    rows, engine = measures[0].rows, measures[0].rows.engine
    inner: dict[str, str] = {}
    outer = []

    def is_decided(sql: str | None) -> bool:
        return bool(read := _reads(rows, sql)) and read.issubset(keys)

    def per_tally(function: str, argument: str, tests: Sequence[str | None]) -> str:
        sql = aggregate_sql(engine, function, argument, tests[0], tests[1])
        return inner.setdefault(sql, f"dv_{len(inner)}")

    for measure in measures:
        assert measure.function
        function, argument, tests = measure.function, measure.argument, (measure.where, measure.filter)
        late = [test if is_decided(test) else None for test in tests]
        early = [None if moved else test for test, moved in zip(tests, late, strict=True)]
        if function == "count" and is_decided(argument):
            part = f"CASE WHEN {argument} IS NOT NULL THEN {per_tally('count', '*', early)} END"
        elif function in ("min", "max") and is_decided(argument) and not any(early):
            part = argument
        else:
            part = per_tally(function, argument, early)
        combined = aggregate_sql(engine, COMBINED_BY[function], part, late[0], late[1])
        outer.append(f"CAST(COALESCE({combined}, 0) AS BIGINT)" if function == "count" else combined)
    tallies = rows.select(
        [*(key.sql for key in keys), *(f"{sql} AS {name}" for sql, name in inner.items())],
        by=[sql for key in keys for sql in engine.tally_keys(key)],
    )
    return f"SELECT {', '.join(outer)}\nFROM ({tallies}) {rows.relation.origin.alias}"


def _has_regex(test: str | None) -> bool:
    return bool(re.search(r"~|regexp", test or "", re.I))


def _few_valued(rows: Rows) -> dict[Column, float]:
    relation = rows.relation
    if relation.is_small or not relation.origin.entry:
        return {}
    sizes, derived = relation.origin.distinct_values, set(map(str.casefold, relation.table.derive))
    stored = (
        relation.columns[name] for name in sizes if name in relation.own and name.casefold() not in derived
    )
    return {column: sizes[column.name] for column in stored if column.kind in KINDS}


def _reads(rows: Rows, test: str | None) -> frozenset[Column]:
    """The columns that decide a test; none if it may depend on anything else."""
    if not test:
        return frozenset()
    entry, names = rows.relation.origin.entry, rows.engine.lexer.names(test)
    if names & {"select", "random", entry and entry.name.casefold()} or any(
        n.startswith("dv_") for n in names
    ):
        return frozenset()
    return frozenset(rows.columns_in(test))
