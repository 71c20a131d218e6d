"""DuckDB, on its own client: no SQLAlchemy dialect serves version 2."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

import duckdb

from dvkit.engines.base import BATCH_ROWS, Engine, Entry, ForeignKey, Row, UnavailableError
from dvkit.engines.column import Column, read_time
from dvkit.engines.dialect import RE2_WORD_CLASSES, with_classes
from dvkit.engines.lines import HASH_DIGITS

if TYPE_CHECKING:
    import pyarrow as pa

ENTRIES = """
SELECT *, database_name = current_database() AND schema_name = current_schema() FROM (
    SELECT database_name, schema_name, table_name, estimated_size FROM duckdb_tables() WHERE NOT internal
    UNION ALL SELECT table_catalog, table_schema, table_name, NULL FROM information_schema.tables
    WHERE table_type = 'VIEW')"""
CONSTRAINTS = """
SELECT database_name, schema_name, table_name, constraint_type,
       constraint_column_names, referenced_table, referenced_column_names FROM duckdb_constraints()"""
CURES = {
    "different configuration": ". Give dv.connect your open connection instead of the path.",
    "lock": " Try again once that program has closed it.",
}
SECONDS_DIGITS = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP_NS": 9}


class DuckDB(Engine):
    title = "DuckDB"
    sqlglot = "duckdb"
    stops_on_request = True
    double = "DOUBLE"
    varchar = "VARCHAR"
    exact_one = "1"
    concurrency = 2
    columnar = True
    has_bitmaps = True
    spells = True
    knows_zones = True

    def __init__(self, name: str, target: Path | duckdb.DuckDBPyConnection) -> None:
        super().__init__(name, str(target) if isinstance(target, Path) else "an open connection")
        self._target = target
        self._database = None if isinstance(target, Path) else target
        self._holders = 0
        self._declared: dict[tuple[str, ...], list[Any]] | None = None
        self._lock = RLock()

    @contextmanager
    def held(self) -> Iterator[None]:
        # An open file locks out the job that loads it, so it is closed whenever nothing runs.
        with self._lock:
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._declared = None
                if not self._holders and self._database and isinstance(self._target, Path):
                    self._database.close()
                    self._database = None

    def cursor(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            self._database = self._database or self._opened(Path(self.address))
            cursor = self._database.cursor()
        cursor.execute("SET enable_progress_bar = false")
        return cursor

    def _opened(self, path: Path) -> duckdb.DuckDBPyConnection:
        if not path.is_file():
            raise UnavailableError(f"There is no database file {path}.")
        try:
            try:
                database = duckdb.connect(path, read_only=True)
            except duckdb.ConnectionException:
                # This process has the file open for writing, and DuckDB allows it one configuration.
                database = duckdb.connect(path)
        except duckdb.Error as error:
            cure = next((cure for sign, cure in CURES.items() if sign in str(error)), "")
            raise UnavailableError(f"Cannot open {path}: {self.error_message(error)}{cure}") from None
        database.execute("SET autoinstall_known_extensions = false")
        return database

    @contextmanager
    def session(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self.held(), closing(self.cursor()) as cursor:
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            yield cursor

    def execute(self, connection: Any, sql: str, streaming: bool) -> Any:
        return connection.execute(sql)

    def interrupt(self, connection: Any) -> None:
        connection.interrupt()

    def fetch(self, sql: str) -> list[Row]:
        with self.running(sql) as connection:
            rows: list[Row] = connection.execute(sql).fetchall()
            types = [str(described[1]) for described in connection.description]
            times = [n for n, name in enumerate(types) if Column.typed("", "", name).temporal]
            if not any(_may_be_far(row[n]) for n in times for row in rows):
                return rows
            # Only their text tells what these times are, so the statement is sent once more.
            names = [f"c{n}" for n in range(len(types))]
            texts = [self.as_text(name) if n in times else name for n, name in enumerate(names)]
            again = f"SELECT {', '.join(texts)} FROM ({sql}\n) t({', '.join(names)})"
            rows = connection.execute(again).fetchall()
        return [
            tuple(_time_of(value, types[n]) if n in times else value for n, value in enumerate(row))
            for row in rows
        ]

    def stream(self, sql: str, columns: Sequence[Column]) -> Iterator["pa.RecordBatch"]:
        from dvkit.engines.arrow import schema, typed

        names = [f"c{i}" for i in range(len(columns))]
        plain = [
            self.as_text(n) if c.kind in ("text", "other") else n for n, c in zip(names, columns, strict=True)
        ]
        with self.running(sql) as connection:
            found = connection.sql(f"SELECT {', '.join(plain)} FROM ({sql}) t({', '.join(names)})")
            for batch in found.to_arrow_reader(BATCH_ROWS):
                yield batch.from_arrays(list(map(typed, batch.columns, columns)), schema=schema(columns))

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        found = self.fetch(ENTRIES)
        return [
            Entry(tuple(path), default, rows, is_table=rows is not None) for *path, rows, default in found
        ]

    def distinct_values(self, entry: Entry, columns: Sequence[Column]) -> dict[str, float]:
        # Numbers are tested faster than they are grouped, and a view has no statistics.
        texts = [column for column in columns if column.kind == "text"]
        if not texts or entry.rows is None:
            return {}
        wanted = ", ".join(f"CAST(stats({column.sql}).approx_unique AS BIGINT)" for column in texts)
        found = self.fetch(f"SELECT {wanted} FROM {self.reference(entry)} LIMIT 1")
        return {column.name: size for row in found for column, size in zip(texts, row, strict=True) if size}

    def _constraints(self, entry: Entry, kind: str) -> list[Any]:
        """Each one's columns, and the table and columns to which it refers."""
        # Asking for one table takes as long as asking for all, so all are kept while the database is held.
        with self.held():
            declared = self._declared
            if declared is None:
                declared = {}
                for row in self.fetch(CONSTRAINTS):
                    declared.setdefault(row[:4], []).append(row[4:])
                self._declared = declared
            return declared.get((*entry.path, kind), [])

    def primary_key(self, entry: Entry) -> tuple[str, ...]:
        return next((tuple(names) for names, *_ in self._constraints(entry, "PRIMARY KEY")), ())

    def unique_keys(self, entry: Entry) -> list[tuple[str, ...]]:
        return super().unique_keys(entry) + [tuple(names) for names, *_ in self._constraints(entry, "UNIQUE")]

    def not_null_columns(self, entry: Entry) -> set[str]:
        return {names[0] for names, *_ in self._constraints(entry, "NOT NULL")}

    def foreign_keys(self, entry: Entry) -> list[ForeignKey]:
        keys = self._constraints(entry, "FOREIGN KEY")
        return [ForeignKey(tuple(child), (*entry.path[:-1], to), tuple(parent)) for child, to, parent in keys]

    def view_definition(self, entry: Entry) -> str | None:
        return self.view_definitions([entry])[entry]

    def view_definitions(self, entries: Sequence[Entry]) -> dict[Entry, str | None]:
        # Asking for one view takes as long as asking for all.
        found = self.fetch("SELECT database_name, schema_name, view_name, sql FROM duckdb_views()")
        views = {tuple(path): sql for *path, sql in found}
        return {entry: views.get(entry.path) for entry in entries}

    def may_read_tables(self, function: str, is_quoted: bool) -> bool:
        has_name = f"lower(function_name) = lower({self.string(function)})"
        return bool(self.fetch(f"SELECT 1 FROM duckdb_functions() WHERE NOT internal AND {has_name}"))

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        with self.running() as connection:
            relation = connection.sql(f"SELECT * FROM {source}")
            return list(zip(relation.columns, map(str, relation.types), strict=True))

    def column(self, name: str, type_name: str) -> Column:
        column = super().column(name, "unknown" if type_name == '"NULL"' else type_name)
        return replace(column, scale=SECONDS_DIGITS.get(type_name, column.scale))

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def exact_text(self, sql: str) -> str:
        return f'CAST({sql} AS VARCHAR) COLLATE "binary"'

    def is_nan(self, column: Column) -> str | None:
        return f"isnan({column.sql})" if column.kind == "float" else None

    def matches(self, sql: str, regex: str) -> str:
        return f"regexp_full_match({sql}, {self.string(with_classes(regex, RE2_WORD_CLASSES))})"

    def fingerprint(self, columns: Sequence[Column]) -> str:
        return f"hash({', '.join(map(self.exact, columns))})"

    def count_places(self, place: str, places: int) -> str:
        # Rows may have changed since the range was taken.
        return f"COALESCE(bit_count(bitstring_agg(least(greatest({place}, 0), {places}), 0, {places})), 0)"

    def epoch(self, sql: str) -> str:
        return f"epoch({sql})"

    def spelt(self, column: Column) -> str:
        if column.kind == "timestamp":
            return self._time_as_text(self.in_utc(column.sql) if column.zoned else column.sql)
        if column.kind == "date":
            return self._time_as_text(column.sql)
        text = super().spelt(column)
        if column.type == f"DECIMAL({column.scale},{column.scale})":
            return f"regexp_replace({text}, '^(-?)0?(\\.|$)', '\\10\\2')"
        return f"regexp_replace({text}, '\\.0$', '')" if column.kind == "float" else text

    def _time_as_text(self, sql: str) -> str:
        """With BC at its end, as PostgreSQL spells it."""
        text = self.as_text(sql)
        before_christ = f"regexp_replace({text}, ' \\(BC\\)(.*)', '\\1 BC')"
        return f"CASE WHEN year({sql}) < 1 THEN {before_christ} ELSE {text} END"

    def digest(self, algorithm: str, sql: str) -> str | None:
        return f"{algorithm}({sql})"

    def hashed(self, text: str) -> str:
        return f"CAST('0x' || left(md5({text}), {HASH_DIGITS}) AS BIGINT)"


def _may_be_far(value: Any) -> bool:
    """The client gives `infinity` as Python's last time, and other times beyond Python's as text."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None) in (datetime.min, datetime.max)
    return isinstance(value, str) or value in (date.min, date.max)


def _time_of(text: str | None, type_name: str) -> Any:
    if text is None:
        return None
    moment = read_time(text)
    return moment.date() if type_name == "DATE" and isinstance(moment, datetime) else moment


OWN_SESSION = """
SELECT txid_current(), current_setting('search_path'), (
    SELECT min(table_name) FROM information_schema.tables
    WHERE table_catalog = 'temp' AND lower(table_name) IN (
        SELECT lower(table_name) FROM information_schema.tables
        WHERE table_catalog = current_database() AND table_schema = current_schema()))"""


class UsersDuckDB(DuckDB):
    """An open connection that the user hands over. It is read in another session, which must see the same."""

    def __init__(self, name: str, target: duckdb.DuckDBPyConnection) -> None:
        super().__init__(name, target)
        self._own = target

    def cursor(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            first, path, hiding = self._own.execute(OWN_SESSION).fetchall()[0]
            # Outside a transaction, each statement has a number of its own.
            second = self._own.execute("SELECT txid_current()").fetchall()[0][0]
        if first == second:
            raise UnavailableError(
                f"{self.name} has an open transaction, whose rows dvkit cannot see. Commit it."
            )
        if hiding:
            raise UnavailableError(
                f"In {self.name}, dvkit cannot see the temporary {hiding}, and would read the stored table "
                "of that name. Drop or rename one of them."
            )
        cursor = super().cursor()
        if path:
            cursor.execute(f"SET search_path = {self.string(path)}")
        return cursor
