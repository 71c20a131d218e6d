"""SQLite, where a column's type is not enforced and times are text."""

import math
import re
import sqlite3
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import Entry, UnavailableError
from dvkit.engines.column import DOUBLE_EPSILON, FALSE_WORDS, TRUE_WORDS, Column
from dvkit.engines.dialect import WHITE_SPACE, anchored
from dvkit.engines.lexer import unquoted
from dvkit.errors import DvkitError


class SQLite(AlchemyEngine):
    title = "SQLite"
    sqlglot = "sqlite"
    stops_on_request = True
    double = "REAL"
    varchar = "TEXT"
    native_times = False
    lenient_times = True
    loose_types = True
    sums_overflow = True
    scans_in_parallel = False
    hash_joins = False
    has_grouping_sets = False
    guard = ("PRAGMA query_only = ON",)
    unguard = ("PRAGMA query_only = OFF",)

    def __init__(self, name: str, target: sa.URL | sa.Engine) -> None:
        super().__init__(name, target)
        self.takes_connect_args = False
        # Each thread would get an in-memory database of its own, empty.
        self.thread_bound = isinstance(target, sa.Engine) and not isinstance(target.pool, sa.QueuePool)

    def create(self) -> sa.Engine:
        path = Path(self.url.database or ":memory:")
        if not path.is_file():
            raise UnavailableError(f"There is no database file {path}.")
        uri = f"{path.absolute().as_uri()}?mode=ro"
        # Without a pool no file stays open, so one that a load replaces is read afresh.
        return sa.create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True, timeout=30), poolclass=sa.NullPool
        )

    def interrupt(self, connection: Any) -> None:
        connection.interrupt()

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        listing = (
            "SELECT name, type FROM {}.sqlite_master "
            "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        )
        return [
            Entry((schema, name), default=schema == "main", is_table=kind == "table")
            for _, schema, _ in self.fetch("PRAGMA database_list")
            for name, kind in self.fetch(listing.format(self.quote(schema)))
        ]

    def may_read_tables(self, function: str, is_quoted: bool) -> bool:
        # It stores no functions.
        return False

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        # Only a view tells the declared types of a query. A temporary one leaves the file alone.
        with self.running() as connection:
            self._send(connection, [*self.unguard, f"CREATE TEMP VIEW dvkit_shape AS SELECT * FROM {source}"])
            try:
                described = connection.execute("PRAGMA temp.table_info(dvkit_shape)").fetchall()
            finally:
                self._send(connection, ["DROP VIEW temp.dvkit_shape", *self.guard])
        return [(name, None if kind in ("", "BLOB", "ANY") else kind) for _, name, kind, *_ in described]

    def column(self, name: str, type_name: str) -> Column:
        column = super().column(name, type_name)
        return replace(column, epsilon=DOUBLE_EPSILON) if column.kind in ("decimal", "float") else column

    def quote(self, name: str) -> str:
        # A misspelt name in double quotes would be read as a string.
        return "`" + name.replace("`", "``") + "`"

    def fragment(self, sql: str) -> str:
        tokens = self.lexer.tokens(super().fragment(sql))
        return "".join(self.quote(unquoted(token)) if kind == "name" else token for kind, token in tokens)

    def literal(self, value: Any) -> str:
        if isinstance(value, float) and math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        return super().literal(value)

    def moment(self, value: date) -> str:
        if not isinstance(value, datetime):
            return f"'{value}'"
        plain = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return f"'{plain.isoformat(' ', 'microseconds')}'"

    def exact_text(self, sql: str) -> str:
        return f"{sql} COLLATE BINARY"

    def exact(self, column: Column) -> str:
        if column.kind == "timestamp":
            return f"COALESCE({self.timestamp_of_text(column.sql, False)}, {column.sql})"
        if column.kind == "boolean":
            return self.as_number(column)
        if column.kind == "date":
            x = column.sql
            dashed = f"printf('%d-%02d-%02d', {x} / 10000, {x} / 100 % 100, {x} % 100)"
            return f"COALESCE(date(CASE WHEN typeof({x}) = 'integer' THEN {dashed} ELSE {x} || '' END), {x})"
        return self.exact_text(self.plain(column)) if column.padded else super().exact(column)

    def as_number(self, column: Column) -> str:
        if column.kind != "boolean":
            return super().as_number(column)
        # Loaders write truth as words too, which SQLite would all take for 0.
        x = column.sql
        yes, no = (f"lower({x}) IN {words}" for words in (TRUE_WORDS, FALSE_WORDS))
        return f"CASE WHEN {yes} THEN 1 WHEN {no} THEN 0 ELSE {x} END"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        # SQLite's own functions stop at milliseconds, so the fraction is carried over as text.
        fraction = f"CASE WHEN substr({sql}, 20, 1) = '.' THEN CAST(substr({sql}, 20, 7) AS REAL) ELSE 0 END"
        whole = sql
        if zoned:
            # With an offset, a fraction would be rounded.
            full = self.with_full_offset(sql)
            whole = f"substr({full}, 1, 19) || ltrim(substr({full}, 20), '.0123456789')"
        return f"(datetime({whole} || '') || substr(printf('%.6f', {fraction}), 2))"

    def is_no_number(self, column: Column) -> str | None:
        return f"typeof({column.sql}) IN ('text', 'blob')"

    def is_blank(self, sql: str) -> str:
        return f"trim({sql}, {self.string(WHITE_SPACE)}) = ''"

    def matches(self, sql: str, regex: str) -> str:
        # SQLAlchemy provides REGEXP, with Python's re.search, whose complaints SQLite would swallow.
        try:
            re.compile(regex)
        except re.error as error:
            raise DvkitError(f"{regex} is not a valid regular expression: {error}.") from None
        if "[:" in regex:
            raise DvkitError("SQLite has no classes such as [:digit:]. Write [0-9] or the like.")
        return f"CAST({sql} AS TEXT) REGEXP " + self.string(anchored(regex, r"\A", r"\Z"))

    def epoch(self, sql: str) -> str:
        # Unless it is cut off first, the last half millisecond is rounded into the next second.
        return f"CAST(strftime('%s', datetime({sql})) AS INTEGER)"

    def floor(self, sql: str) -> str:
        return f"CAST({sql} AS INTEGER)"

    def remainder(self, sql: str, divisor: int) -> str:
        return f"({sql}) % {divisor}"
