"""Decides, in a local DuckDB of bounded memory, which of the spilled rows are missing, extra or changed.

Values are first turned into canonical text (see `Pair`). A key that occurs at most once on each side is
then a plain full join. Under a key that repeats, `_Matcher` first removes the rows that equal one of the
other side, and pairs the rest in the order of their values. Rows that were spilled as pairs need no join.
"""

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
from dvkit.query.compare.spill_file import Spill, quoted
from dvkit.query.compare.spilled_pairs import SpilledPairs
from dvkit.redaction import without_values
from dvkit.tables.equality import Pair
from dvkit.tables.local_keys import best_rounding

MIN_MEGABYTES = 160
MEGABYTES_PER_COLUMN = 8
THREADS = 2
MANY_COLUMNS = 100
# A larger file is classified in partitions, so that each join fits in memory.
BYTES_IN_A_PART = 2**25
MAX_PARTS = 200
BATCH_ROWS = 50_000
# How far apart, in the order of their values, equal rows under one key are still sought.
MAX_PLACES_APART = 32


@contextmanager
def scratch_database(folder: Path, pairs: Sequence[Pair]) -> Iterator[Any]:
    """A DuckDB that can compare these columns, and spills to the folder."""
    import duckdb

    columns = len(pairs)
    settings: dict[str, Any] = {
        "memory_limit": f"{max(MIN_MEGABYTES, MEGABYTES_PER_COLUMN * columns)}MB",
        "threads": THREADS,
        "temp_directory": str(folder / "spill"),
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }
    if columns > MANY_COLUMNS:
        # Their time grows with the square of the columns.
        settings["disabled_optimizers"] = "common_subexpressions,common_aggregate"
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


def canonical_rows(comparison: Comparison, spill: Spill) -> str:
    """The spill's single rows as `side`, the key's parts `k0`, `k1`... and the values `v0`, `v1`..."""

    def text(pair: Pair, n: int) -> str:
        source = pair.canonical(f"r{n}", SOURCE)
        target = pair.canonical(f"r{n}", TARGET)
        return source if source == target else f"CASE side WHEN {SOURCE} THEN {source} ELSE {target} END"

    key = [f"{pair.as_key(text(pair, n))} AS k{n}" for n, pair in enumerate(comparison.key)]
    values = [f"{text(pair, len(key) + n)} AS v{n}" for n, pair in enumerate(comparison.values)]
    lines = spill.singles.reader(len(comparison.pairs), with_side=True)
    return f"SELECT side, {', '.join(key + values)} FROM {lines}"


def with_best_rounding(comparison: Comparison, spill: Spill) -> Comparison:
    """The comparison with the times in its key cut or rounded, whichever pairs more of the spilled rows."""

    def count_matches(key: tuple[Pair, ...]) -> int:
        rows = canonical_rows(replace(comparison, key=key), spill)
        parts = ", ".join(f"k{n}" for n in range(len(key)))
        pairs = f"SELECT least(sum(side), sum(1 - side)) AS pairs FROM ({rows}) GROUP BY {parts}"
        with scratch_database(spill.singles.path.parent, comparison.pairs) as database:
            return int(database.execute(f"SELECT sum(pairs) FROM ({pairs})").fetchone()[0])

    return replace(comparison, key=best_rounding(comparison.key, count_matches))


def classify(comparison: Comparison, spill: Spill, folder: Path) -> None:
    """Write the differences into the folder as Parquet.

    Its columns are `difference`, the key `k0`..., and for each value the source's `s0`, the target's `t0`
    and whether it changed, `c0`.
    """
    folder.mkdir()
    rows = canonical_rows(comparison, spill)
    size = spill.singles.size
    with scratch_database(folder.parent, comparison.pairs) as database:
        if spill.pairs.lines:
            pairs = SpilledPairs(comparison, spill.pairs)
            if pairs.have_rivals(database, rows):
                rows += f" UNION ALL {pairs.as_single_rows()}"
                size += spill.pairs.size
            else:
                write_parquet(database, pairs.differences(), folder / "pairs.parquet")
        if size:
            _match_rows(database, comparison, rows, size, folder)
    spill.clear()


def _match_rows(database: Any, comparison: Comparison, rows: str, size: int, folder: Path) -> None:
    """Write the differences among canonical rows of `size` bytes."""
    count = min(MAX_PARTS, size // BYTES_IN_A_PART + 1)
    key = [f"k{n}" for n in range(len(comparison.key))]
    parts = _partitions(database, rows, key, count, folder) if count > 1 and key else iter([rows])
    for n, part in enumerate(parts):
        database.execute(f"CREATE OR REPLACE TABLE spilled AS {part}")
        write_parquet(database, _Matcher(database, comparison).differences(), folder / f"{n}.parquet")


def _partitions(database: Any, rows: str, key: Sequence[str], count: int, folder: Path) -> Iterator[str]:
    """A query for each of `count` partitions of the rows, by the hash of their key.

    A join far larger than DuckDB's memory fails, and so does its own partitioned COPY.
    """
    import pyarrow as pa

    files = [folder / f"{n}.arrows" for n in range(count)]
    batches = database.sql(f"SELECT *, hash({', '.join(key)}) % {count} AS part FROM ({rows})")
    with batches.to_arrow_reader(BATCH_ROWS) as reader, ExitStack() as stack:
        sinks = [stack.enter_context(pa.OSFile(str(file), "wb")) for file in files]
        writers = [stack.enter_context(pa.ipc.new_stream(sink, reader.schema)) for sink in sinks]
        for batch in reader:
            ordered = batch.sort_by("part")
            start = 0
            for run in ordered["part"].value_counts().to_pylist():
                writers[run["values"]].write(ordered.slice(start, run["counts"]))
                start += run["counts"]
    for file in files:
        with pa.OSFile(str(file)) as source:
            database.register("one_part", pa.ipc.open_stream(source))
            yield "SELECT * EXCLUDE (part) FROM one_part"
        file.unlink()


def read_folder(folder: Path) -> str:
    """What follows FROM for a folder of Parquet files."""
    return f"read_parquet({quoted(Path(glob.escape(str(folder)), '*.parquet'))}, hive_partitioning = false)"


class _Matcher:
    """Pairs the source's rows in the table `spilled` with the target's, as `s` and `t` in its SQL."""

    def __init__(self, database: Any, comparison: Comparison) -> None:
        self.database = database
        self.key = [f"k{n}" for n in range(len(comparison.key))]
        self.values = {f"v{n}": pair for n, pair in enumerate(comparison.values)}
        self.equality_tests = [pair.equal(f"s.{name}", f"t.{name}") for name, pair in self.values.items()]
        self.approximate = {name: pair for name, pair in self.values.items() if not pair.is_exact}
        self.exact = [name for name in [*self.key, *self.values] if name not in self.approximate]

    def differences(self) -> str:
        """The query for the rows that have no equal partner."""
        self._collect_repeated_keys()
        if self.approximate:
            self._delete_close_pairs_in_place()
            self._delete_close_pairs_nearby()
        repeated = self._numbered(self.key)
        single = f"SELECT s.*, 0, 0, 1 FROM spilled s ANTI JOIN repeated t ON {_same(self.key)}"
        pairs = _join_sides(f"{repeated} UNION ALL {single}", self.key, "FULL JOIN")

        columns = ["if(t.id IS NULL, 'missing', if(s.id IS NULL, 'extra', 'changed')) AS difference"]
        columns += [f"COALESCE(s.{name}, t.{name}) AS {name}" for name in self.key]
        differs = ["difference <> 'changed'"]
        for n, test in enumerate(self.equality_tests):
            columns.append(f"s.v{n} AS s{n}, t.v{n} AS t{n}, difference = 'changed' AND NOT {test} AS c{n}")
            differs.append(f"c{n}")
        return f"FROM (SELECT {', '.join(columns)} FROM {pairs}) WHERE {' OR '.join(differs)}"

    def _collect_repeated_keys(self) -> None:
        """Put the keys that repeat into `repeated`, and their rows, less identical pairs, into `copies`.

        Only under such a key is there a choice of partner, which needs sorting.
        """
        self.database.execute(
            f"CREATE OR REPLACE TABLE repeated AS SELECT {', '.join([*self.key, '1 AS one'])} FROM spilled "
            "GROUP BY ALL HAVING sum(side) > 1 OR sum(1 - side) > 1"
        )
        names = ", ".join([*self.key, *self.values])
        self.database.execute(
            f"CREATE OR REPLACE TABLE copies AS SELECT CAST(surplus < 0 AS TINYINT) AS side, {names} FROM ("
            f"SELECT {names}, CAST(sum(1 - 2 * side) AS BIGINT) AS surplus, unnest(range(abs(surplus))) "
            f"FROM spilled s SEMI JOIN repeated t ON {_same(self.key)} GROUP BY {names} HAVING surplus <> 0)"
        )

    def _numbered(self, group: Sequence[str], near: str = "0") -> str:
        """The copies, each with its `place` by value among those of its side and group.

        The group may include the column `near`, whose SQL is given.
        """
        # In single precision first, so that noise in one column does not outweigh the next.
        order = ["side"]
        for precision in ("FLOAT", "DOUBLE"):
            order += [pair.order(name, precision) for name, pair in self.values.items()]
        order = list(dict.fromkeys([*order, *self.values]))
        place = f"row_number() OVER (PARTITION BY {', '.join(['side', *group])} ORDER BY {', '.join(order)})"
        return f"SELECT *, {place} AS place FROM (SELECT *, rowid AS id, {near} AS near FROM copies)"

    def _delete_close_pairs_in_place(self) -> None:
        """Delete the copies that differ only by noise, or within a tolerance, from the one in their place."""
        rounded = [pair.order(pair.as_key(name), "FLOAT") for name, pair in self.approximate.items()]
        group = [*self.exact, "near"]
        # An extra row shifts the places of all after it, so the second pass numbers close values apart.
        for near in ("0", f"hash({', '.join(rounded)})"):
            pairs = _join_sides(self._numbered(group, near), group, "JOIN")
            ids = f"SELECT unnest([s.id, t.id]) FROM {pairs} WHERE {' AND '.join(self.equality_tests)}"
            self.database.execute(f"DELETE FROM copies WHERE rowid IN ({ids})")

    def _delete_close_pairs_nearby(self) -> None:
        """Delete the copies that have an equal partner a few places away. Each is used once."""
        rows = self._numbered(self.exact)
        band = f"place // {MAX_PLACES_APART}"
        bands = f"unnest([{band} - 1, {band}, {band} + 1])"
        source = f"SELECT *, {bands} AS band FROM ({rows}) WHERE side = {SOURCE}"
        target = f"SELECT *, {band} AS band FROM ({rows}) WHERE side = {TARGET}"
        candidates = self.database.execute(
            f"SELECT s.id, t.id FROM ({source}) s JOIN ({target}) t ON {_same([*self.exact, 'band'])} "
            f"WHERE {' AND '.join(self.equality_tests)} ORDER BY s.place, t.place"
        )
        taken: set[int] = set()
        while batch := candidates.fetchmany(BATCH_ROWS):
            for ids in batch:
                if taken.isdisjoint(ids):
                    taken.update(ids)
        if taken:
            self.database.execute("DELETE FROM copies WHERE rowid IN (SELECT unnest(?))", [list(taken)])


def _join_sides(rows: str, group: Sequence[str], join: str) -> str:
    """What follows FROM to pair the numbered rows that have the same place in the same group."""
    source = f"(FROM ({rows}) WHERE side = {SOURCE})"
    target = f"(FROM ({rows}) WHERE side = {TARGET})"
    return f"{source} s {join} {target} t ON {_same([*group, 'place'])}"


def _same(names: Sequence[str]) -> str:
    return " AND ".join(f"s.{name} IS NOT DISTINCT FROM t.{name}" for name in names) or "true"


def write_parquet(database: Any, query: str, target: Path) -> None:
    database.execute(f"COPY ({query}) TO {quoted(target)} (FORMAT parquet, ROW_GROUP_SIZE 20000)")
