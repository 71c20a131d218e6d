"""Answers several groupings of the same rows from one statement, and so from one scan.

Engines with GROUPING SETS use them. The others pair each row with the number of each grouping, which
is an unpivot. Either way the answer has one narrow row for each group, however many groupings there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from dvkit.engines.base import Engine, Row
from dvkit.query.measure import MAX_GROUPS, query
from dvkit.query.request import together
from dvkit.query.scanner import TooManyGroupsError
from dvkit.tables.rows import Rows

# Engines limit the columns of a SELECT and the terms of a UNION.
MAX_SETS = 400
# A column store reads no more for a further statement, and slows down with the square of the sets in one.
MAX_SETS_IN_A_COLUMN_STORE = 50


@dataclass(frozen=True)
class GroupingSet:
    """One expression to group by."""

    sql: str
    by_size: bool = False
    """Merges the groups that have equally many rows, and names them by that number."""


async def count_by_each(rows: Rows, shared: str, sets: Sequence[GroupingSet]) -> list[list[Row]]:
    """For each set, its groups as (value of `shared`, value of the set as text, number of rows)."""
    batches = _batches(rows.engine, sets)
    statements = [_statement(rows, shared, [sets[number] for number in batch]) for batch in batches]
    answers = await together(*(query(rows, sql) for sql in statements))
    groups: list[list[Row]] = [[] for _ in sets]
    for batch, answer in zip(batches, answers, strict=True):
        if len(answer) > MAX_GROUPS:
            raise TooManyGroupsError(f"{rows.name} has more than {MAX_GROUPS:,} groups.")
        for row in answer:
            groups[batch[row[0]]].append(row[1:])
    return groups


def _batches(engine: Engine, sets: Sequence[GroupingSet]) -> list[list[int]]:
    """The numbers of the sets that share each statement."""
    alone = []
    if not engine.has_grouping_sets:
        # Such a set has about a group for each row. In an unpivot, it would push all the others' to disk.
        alone = [number for number, each in enumerate(sets) if each.by_size]
    sharing = [number for number in range(len(sets)) if number not in alone]
    most = MAX_SETS_IN_A_COLUMN_STORE if engine.columnar else MAX_SETS
    batches = [sharing[start : start + most] for start in range(0, len(sharing), most)]
    return [*batches, *([number] for number in alone)]


def _statement(rows: Rows, shared: str, sets: Sequence[GroupingSet]) -> str:
    engine = rows.engine
    keys = [f"{each.sql} AS dv_{number}" for number, each in enumerate(sets)]
    source = f"({rows.select([f'{shared} AS dv_shared', *keys])}) dv_rows"
    group = _with_grouping_sets if engine.has_grouping_sets else _unpivoted
    groups = group(engine, source, len(sets))

    by_size = ", ".join(str(number) for number, each in enumerate(sets) if each.by_size)
    value = "dv_value"
    if by_size:
        size = engine.exact_text(engine.as_text("dv_count"))
        value = f"CASE WHEN dv_set IN ({by_size}) THEN {size} ELSE dv_value END"
    named = f"SELECT dv_set, dv_shared, {value} AS dv_name, dv_count FROM ({groups}) dv_groups"
    rest = f"({named}) dv_named\nGROUP BY dv_set, dv_shared, dv_name"
    return engine.page("dv_set, dv_shared, dv_name, sum(dv_count)", rest, (), MAX_GROUPS + 1, 0)


def _as_text(engine: Engine, number: int) -> str:
    return engine.exact_text(engine.as_text(f"dv_{number}"))


def _with_grouping_sets(engine: Engine, source: str, count: int) -> str:
    numbers = " ".join(f"WHEN GROUPING(dv_{n}) = 0 THEN {n}" for n in range(count))
    values = " ".join(f"WHEN GROUPING(dv_{n}) = 0 THEN {_as_text(engine, n)}" for n in range(count))
    sets = ", ".join(f"(dv_shared, dv_{n})" for n in range(count))
    return (
        f"SELECT CASE {numbers} END AS dv_set, dv_shared, CASE {values} END AS dv_value, count(*) AS dv_count"
        f"\nFROM {source}\nGROUP BY GROUPING SETS ({sets})"
    )


def _unpivoted(engine: Engine, source: str, count: int) -> str:
    numbers = " UNION ALL ".join(f"SELECT {n} AS dv_set" for n in range(count))
    values = " ".join(f"WHEN {n} THEN {_as_text(engine, n)}" for n in range(count))
    pairs = (
        f"SELECT dv_set, dv_shared, CASE dv_set {values} END AS dv_value"
        f"\nFROM {source} CROSS JOIN ({numbers}) dv_sets"
    )
    return (
        "SELECT dv_set, dv_shared, dv_value, count(*) AS dv_count"
        f"\nFROM ({pairs}) dv_pairs\nGROUP BY dv_set, dv_shared, dv_value"
    )
