"""Decides, in a local DuckDB of bounded memory, which of the spooled rows are missing, extra or changed."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from dvkit.engines.base import Engine
from dvkit.engines.lines import define_normal_json
from dvkit.errors import DvkitError
from dvkit.query.compare.comparison import SOURCE, TARGET, Comparison
from dvkit.query.compare.spill_file import SpillFile, quoted
from dvkit.redaction import without_values
from dvkit.tables.equality import Pair
from dvkit.tables.local_keys import best_rounding

MEGABYTES = 160
MEGABYTES_A_COLUMN = 8
THREADS = 2
MANY_COLUMNS = 100
BYTES_IN_A_PART = 2**25
MAX_PARTS = 200
ROWS_CUT_AT_ONCE = 50_000
# How far apart, in the order of their values, twins under one key are still sought.
MAX_PLACES_APART = 32


@contextmanager
def scratch(folder: Path, pairs: Sequence[Pair]) -> Iterator[Any]:
    """A DuckDB that can compare these columns, and spills to the folder."""
    import duckdb

    columns = len(pairs)
    settings: dict[str, Any] = {
        "memory_limit": f"{max(MEGABYTES, MEGABYTES_A_COLUMN * columns)}MB",
        "threads": THREADS,
        "temp_directory": str(folder / "spill"),
        # Their time grows with the square of the columns.
        "disabled_optimizers": "common_subexpressions,common_aggregate" * (columns > MANY_COLUMNS),
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }
    try:
        with duckdb.connect(config=settings) as database, Engine.cancellable(database.interrupt):
            database.execute("SET enable_progress_bar = false")
            if any(pair.kind == "json" for pair in pairs):
                define_normal_json(database)
            yield database
    except duckdb.Error as error:
        raise DvkitError(
            f"The rows could not be compared: {without_values(str(error).splitlines()[0])}"
        ) from None


def canonical(comparison: Comparison, spool: SpillFile) -> str:
    """The spool's rows as `side`, the key's parts `k0`, `k1`... and the values `v0`, `v1`..."""

    def text(pair: Pair, n: int) -> str:
        source, target = pair.canonical(f"r{n}", SOURCE), pair.canonical(f"r{n}", TARGET)
        return source if source == target else f"CASE side WHEN {SOURCE} THEN {source} ELSE {target} END"

    key = [f"{pair.as_key(text(pair, n))} AS k{n}" for n, pair in enumerate(comparison.key)]
    values = [f"{text(pair, len(key) + n)} AS v{n}" for n, pair in enumerate(comparison.values)]
    return f"SELECT side, {', '.join(key + values)} FROM {spool.reader(len(comparison.pairs))}"


def with_best_rounding(comparison: Comparison, spool: SpillFile) -> Comparison:
    """The comparison with the times in its key cut or rounded, whichever pairs more of the spooled rows."""

    def matches(key: tuple[Pair, ...]) -> int:
        rows = canonical(replace(comparison, key=key), spool)
        parts = ", ".join(f"k{n}" for n in range(len(key)))
        pairs = f"SELECT least(sum(side), sum(1 - side)) AS pairs FROM ({rows}) GROUP BY {parts}"
        with scratch(spool.path.parent, comparison.pairs) as database:
            return int(database.execute(f"SELECT sum(pairs) FROM ({pairs})").fetchone()[0])

    return replace(comparison, key=best_rounding(comparison.key, matches))


def judge(comparison: Comparison, spool: SpillFile, folder: Path) -> None:
    """Write the differences into the folder as Parquet.

    Its columns are `difference`, the key `k0`..., and for each value the source's `s0`, the target's `t0`
    and whether it changed, `c0`.
    """
    folder.mkdir()
    rows = canonical(comparison, spool)
    count = min(MAX_PARTS, spool.path.stat().st_size // BYTES_IN_A_PART + 1)
    with scratch(folder.parent, comparison.pairs) as database:
        key = [f"k{n}" for n in range(len(comparison.key))]
        parts = _cut(database, rows, key, count, folder) if count > 1 and key else iter([rows])
        for n, part in enumerate(parts):
            database.execute(f"CREATE OR REPLACE TABLE spooled AS {part}")
            write(database, _differing(database, comparison), folder / f"{n}.parquet")
    spool.clear()


def _cut(database: Any, rows: str, key: Sequence[str], count: int, folder: Path) -> Iterator[str]:
    """A query for each part of the rows, cut by key.

    A join far larger than DuckDB's memory fails, and so does its own partitioned COPY.
    """
    import pyarrow as pa

    files = [folder / f"{n}.arrows" for n in range(count)]
    batches = database.sql(f"SELECT *, hash({', '.join(key)}) % {count} AS part FROM ({rows})")
    with batches.to_arrow_reader(ROWS_CUT_AT_ONCE) as reader, ExitStack() as stack:
        sinks = [stack.enter_context(pa.OSFile(str(file), "wb")) for file in files]
        writers = [stack.enter_context(pa.ipc.new_stream(sink, reader.schema)) for sink in sinks]
        for batch in reader:
            ordered, start = batch.sort_by("part"), 0
            for run in ordered["part"].value_counts().to_pylist():
                writers[run["values"]].write(ordered.slice(start, run["counts"]))
                start += run["counts"]
    for file in files:
        with pa.OSFile(str(file)) as source:
            database.register("one_part", pa.ipc.open_stream(source))
            yield "SELECT * EXCLUDE (part) FROM one_part"
        file.unlink()


def stored(folder: Path) -> str:
    """What follows FROM for a folder of Parquet files."""
    return f"read_parquet({quoted(Path(glob.escape(str(folder)), '*.parquet'))}, hive_partitioning = false)"


def _differing(database: Any, comparison: Comparison) -> str:
    """The query for the differences among the rows of the table `spooled`."""
    key = [f"k{n}" for n in range(len(comparison.key))]
    values = {f"v{n}": pair for n, pair in enumerate(comparison.values)}
    names = ", ".join([*key, *values])
    equal = [pair.equal(f"s.{name}", f"t.{name}") for name, pair in values.items()]

    def numbered(on: Sequence[str], near: str = "0") -> str:
        """Copies that agree in these columns take their places in the order of their values.

        One of them may be `near`, which is given as SQL.
        """
        # Roughly at first, so that noise in one column does not outweigh the next.
        roughly = (pair.order(name, size) for size in ("FLOAT", "DOUBLE") for name, pair in values.items())
        order = ", ".join(dict.fromkeys(["side", *roughly, *values]))
        place = f"row_number() OVER (PARTITION BY {', '.join(['side', *on])} ORDER BY {order})"
        return f"SELECT *, {place} AS place FROM (SELECT *, rowid AS id, {near} AS near FROM copies)"

    def paired(rows: str, on: Sequence[str], join: str) -> str:
        s, t = (f"(FROM ({rows}) WHERE side = {side})" for side in (SOURCE, TARGET))
        return f"{s} s {join} {t} t ON {_agree([*on, 'place'])}"

    # Only under a key that repeats is there a choice of partner, which needs sorting.
    database.execute(
        f"CREATE OR REPLACE TABLE repeated AS SELECT {', '.join([*key, '1 AS one'])} FROM spooled "
        "GROUP BY ALL HAVING sum(side) > 1 OR sum(1 - side) > 1"
    )
    database.execute(
        f"CREATE OR REPLACE TABLE copies AS SELECT CAST(surplus < 0 AS TINYINT) AS side, {names} FROM ("
        f"SELECT {names}, CAST(sum(1 - 2 * side) AS BIGINT) AS surplus, unnest(range(abs(surplus))) "
        f"FROM spooled s SEMI JOIN repeated t ON {_agree(key)} GROUP BY {names} HAVING surplus <> 0)"
    )
    exact = [*key, *(name for name, pair in values.items() if pair.is_exact)]
    if len(exact) < len(comparison.pairs):
        # Copies that differ only by noise, or within a tolerance, must find each other first.
        rough = [pair.order(pair.as_key(name), "FLOAT") for name, pair in values.items() if not pair.is_exact]
        close = f"hash({', '.join(rough)})"
        for group in ("0", close):
            on = [*exact, "near"]
            twins = f"{paired(numbered(on, group), on, 'JOIN')} WHERE {' AND '.join(equal)}"
            database.execute(f"DELETE FROM copies WHERE rowid IN (SELECT unnest([s.id, t.id]) FROM {twins})")
        _drop_twins_out_of_place(database, numbered(exact), exact, equal)
    rows = (
        f"{numbered(key)} UNION ALL SELECT s.*, 0, 0, 1 FROM spooled s ANTI JOIN repeated t ON {_agree(key)}"
    )
    columns = [
        "if(t.id IS NULL, 'missing', if(s.id IS NULL, 'extra', 'changed')) AS difference",
        *(f"COALESCE(s.{name}, t.{name}) AS {name}" for name in key),
        *(
            f"s.v{n} AS s{n}, t.v{n} AS t{n}, difference = 'changed' AND NOT {test} AS c{n}"
            for n, test in enumerate(equal)
        ),
    ]
    differs = " OR ".join(["difference <> 'changed'", *(f"c{n}" for n in range(len(values)))])
    return f"FROM (SELECT {', '.join(columns)} FROM {paired(rows, key, 'FULL JOIN')}) WHERE {differs}"


def _drop_twins_out_of_place(
    database: Any, numbered: str, exact: Sequence[str], equal: Sequence[str]
) -> None:
    """Delete the copies that have an equal partner a few places away. Each is used once."""
    band = f"place // {MAX_PLACES_APART}"
    source = (
        f"SELECT *, unnest([{band} - 1, {band}, {band} + 1]) AS band FROM ({numbered}) WHERE side = {SOURCE}"
    )
    target = f"SELECT *, {band} AS band FROM ({numbered}) WHERE side = {TARGET}"
    candidates = database.execute(
        f"SELECT s.id, t.id FROM ({source}) s JOIN ({target}) t ON {_agree([*exact, 'band'])} "
        f"WHERE {' AND '.join(equal)} ORDER BY s.place, t.place"
    )
    taken: set[int] = set()
    while batch := candidates.fetchmany(ROWS_CUT_AT_ONCE):
        for twins in batch:
            if taken.isdisjoint(twins):
                taken.update(twins)
    if taken:
        database.execute("DELETE FROM copies WHERE rowid IN (SELECT unnest(?))", [list(taken)])


def _agree(names: Sequence[str]) -> str:
    return " AND ".join(f"s.{name} IS NOT DISTINCT FROM t.{name}" for name in names) or "true"


def write(database: Any, query: str, target: Path) -> None:
    database.execute(f"COPY ({query}) TO {quoted(target)} (FORMAT parquet, ROW_GROUP_SIZE 20000)")
