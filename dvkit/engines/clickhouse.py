"""ClickHouse, through clickhouse-connect."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import Entry, Row, RowCursor
from dvkit.engines.column import Column
from dvkit.engines.dialect import RE2_WORD_CLASSES, anchored, with_classes
from dvkit.engines.lexer import BACKSLASH_STRING, Lexer
from dvkit.engines.lines import HASH_DIGITS

# Standard SQL, where ClickHouse would give 0, refuse a NULL, take an alias for a column or hide a column.
STANDARD_SQL = {
    "join_use_nulls": 1,
    "aggregate_functions_null_for_empty": 1,
    "cast_keep_nullable": 1,
    "prefer_column_name_to_alias": 1,
    "transform_null_in": 0,
    "join_default_strictness": "ALL",
    "count_distinct_implementation": "uniqExact",
    "asterisk_include_alias_columns": 1,
    "asterisk_include_materialized_columns": 1,
}
# They go with every statement, so that no profile's defaults change a verdict.
SETTINGS = {
    **STANDARD_SQL,
    # A limit that is reached must give an error, and not a part of the answer.
    **{
        f"{limit}_overflow_mode": "throw"
        for limit in ("read", "result", "timeout", "group_by", "sort", "set", "join", "distinct")
    },
    "skip_unavailable_shards": 0,
    "use_query_cache": 0,
    # The default of 256 KiB is too little for a scan that serves hundreds of checks.
    "max_query_size": 2**24,
    # This level forbids writing, and still allows the settings above.
    "readonly": 2,
}
ENTRIES = """
SELECT database, name, database = currentDatabase(), total_rows, engine NOT LIKE '%View'
FROM system.tables WHERE NOT is_temporary AND (database = currentDatabase() OR lower(database) = {})"""
WRAPPED_TYPE = re.compile(r"(?:Nullable\(|LowCardinality\(|SimpleAggregateFunction\(\w+, )(.*)\)")
# Names that `Column.typed` would not know.
TYPES = {"Float32": "float", "Date32": "date", "DateTime": "timestamptz(0)", "Nothing": "unknown"}


class ClickHouse(AlchemyEngine):
    title = "ClickHouse"
    sqlglot = "clickhouse"
    extra = "clickhouse"
    # Here a primary key only sorts the rows, and may repeat.
    reflects_keys = False
    columnar = True
    double = "Float64"
    single = "Float32"
    # A decimal quotient keeps only the scale of its dividend.
    exact_one = "1e0"
    lenient_times = True
    spells = True
    # Grouping whole rows holds both tables in the server's memory, and hashing holds nothing.
    joins_well = False
    streams_well = False
    lexer = Lexer(rf"{BACKSLASH_STRING}|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$", comment=r"(?:--|//|#[ !])[^\n]*")

    def __init__(self, name: str, target: sa.URL | sa.Engine) -> None:
        super().__init__(name, target)
        self._query_ids: dict[int, str] = {}

    def create(self) -> sa.Engine:
        return sa.create_engine(self.url.set(drivername="clickhousedb"), max_overflow=-1)

    def execute(self, connection: Any, sql: str, streaming: bool) -> RowCursor:
        # The driver's own cursor would hold all rows in memory.
        self._query_ids[id(connection)] = str(uuid4())
        settings: dict[str, Any] = {"query_id": self._query_ids[id(connection)]}
        if self.timeout_seconds:
            settings["max_execution_time"] = self.timeout_seconds
        stream = connection.client.query_rows_stream(sql, settings=settings | SETTINGS, query_tz="UTC")

        def rows() -> Iterator[Row]:
            with stream:
                yield from stream

        return RowCursor(rows())

    def interrupt(self, connection: Any) -> None:
        other: Any = self.alchemy.pool.recreate().connect()
        try:
            other.command(f"KILL QUERY WHERE query_id = '{self._query_ids[id(connection)]}'")
        finally:
            other.invalidate()

    def error_message(self, error: BaseException) -> str:
        said = super().error_message(error).split("DB::Exception: ", 1)[-1]
        # What follows repeats the statement.
        return re.split(r"\.? [Ii]n scope |: while executing | \(for url ", said)[0]

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        database = qualifiers[-1].lower() if qualifiers else ""
        found = self.fetch(ENTRIES.format(self.string(database)))
        return [Entry(tuple(path), bool(default), rows, bool(table)) for *path, default, rows, table in found]

    @cached_property
    def _users_settings(self) -> str:
        """The account's own values for `STANDARD_SQL`, as a SETTINGS clause lists them."""
        names = ", ".join(map(self.string, STANDARD_SQL))
        sql = f"SELECT name, value FROM system.settings WHERE name IN ({names}) ORDER BY name"

        def read() -> list[Row]:
            with self.running() as connection:
                return list(connection.client.query(sql).result_rows)

        return ", ".join(f"{name} = {self.string(value)}" for name, value in self.within_timeout(read))

    def stored_source(self, entry: Entry) -> str:
        if entry.is_table:
            return self.reference(entry)
        return self.query_source(f"SELECT * FROM {self.reference(entry)}", self.quote(entry.name))

    def query_source(self, query: str, alias: str) -> str:
        # Settings reach into views and subqueries, whose rows must stay those that their author sees.
        return f"(SELECT * FROM {self.fragment(query)} SETTINGS {self._users_settings}) {alias}"

    def not_null_columns(self, entry: Entry) -> set[str]:
        described = self.fetch(f"DESCRIBE TABLE {self.reference(entry)}")
        return {name for name, type_name, *_ in described if "Nullable(" not in type_name}

    def view_definition(self, entry: Entry) -> str | None:
        database, name = map(self.string, entry.path)
        found = self.fetch(
            f"SELECT as_select FROM system.tables WHERE database = {database} AND name = {name}"
        )
        return next((sql for (sql,) in found if sql), None)

    def may_read_tables(self, function: str, is_quoted: bool) -> bool:
        if function.startswith(("dictGet", "joinGet")):
            return True
        has_name = f"lower(name) = lower({self.string(function)})"
        return not self.fetch(f"SELECT 1 FROM system.functions WHERE origin = 'System' AND {has_name}")

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        described = self.fetch(f"DESCRIBE (SELECT * FROM {source})")
        return [(name, _unwrapped(type_name)) for name, type_name, *_ in described]

    def column(self, name: str, type_name: str) -> Column:
        family, _, parameters = type_name.partition("(")
        # Every timestamp is an instant. The zone in its type only says how it is printed.
        known = f"timestamptz({parameters[0]})" if family == "DateTime64" else TYPES.get(family, type_name)
        return replace(super().column(name, known), type=type_name)

    def quote(self, name: str) -> str:
        return super().quote(name.replace("\\", "\\\\"))

    def string(self, value: str) -> str:
        return super().string(value.replace("\\", "\\\\"))

    def literal(self, value: Any) -> str:
        if isinstance(value, Decimal) and value.is_finite():
            # A number with a point would be a float.
            digits = f"{value:f}"
            return f"toDecimal128('{digits}', {len(digits.partition('.')[2])})"
        return super().literal(value)

    def moment(self, value: date) -> str:
        if not isinstance(value, datetime):
            return f"toDate32('{value}')"
        plain = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return f"toDateTime64('{plain}', 6, 'UTC')"

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def as_text(self, sql: str) -> str:
        return f"toString({sql})"

    def exact(self, column: Column) -> str:
        return self.as_text(column.sql) if column.nested else self.plain(column)

    def plain(self, column: Column) -> str:
        # An enum, a UUID or a FixedString refuses to be compared with text that it could not hold.
        is_other_text = column.kind == "text" and column.type != "String"
        return self.as_text(column.sql) if is_other_text else column.sql

    def text_of(self, column: Column) -> str:
        return self.exact(column) if column.kind == "text" else self.as_text(column.sql)

    def as_number(self, column: Column) -> str:
        # A sum of these wraps around without an error.
        return f"toInt128({column.sql})" if column.type in ("Int64", "UInt64") else super().as_number(column)

    def widened(self, column: Column) -> str:
        # Arithmetic widens integers by itself, but not decimals.
        is_narrow_decimal = re.match(r"Decimal\(1?\d,", column.type)
        return f"toDecimal128({column.sql}, {column.scale})" if is_narrow_decimal else column.sql

    def nullable(self, sql: str) -> str:
        return f"toNullable({sql})"

    def is_nan(self, column: Column) -> str | None:
        return f"isNaN({column.sql})" if column.kind == "float" else None

    def matches(self, sql: str, regex: str) -> str:
        whole = anchored(with_classes(regex, RE2_WORD_CLASSES), r"\A", r"\z")
        # Unless told, a dot would match a line's end.
        return f"match({sql}, {self.string('(?-s)' + whole)})"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        parse = "parseDateTime64BestEffortOrNull" if zoned else "toDateTime64OrNull"
        return f"{parse}({sql}, 6, 'UTC')"

    def epoch(self, sql: str) -> str:
        return f"toInt64(toDateTime64({sql}, 0, 'UTC'))"

    def length(self, sql: str) -> str:
        return f"lengthUTF8({sql})"

    def left(self, sql: str, length: int) -> str:
        return f"leftUTF8({sql}, {length})"

    def remainder(self, sql: str, divisor: int) -> str:
        return f"modulo(toInt64({sql}), {divisor})"

    def in_utc(self, sql: str) -> str:
        return f"toTimeZone({sql}, 'UTC')"

    def spelt(self, column: Column) -> str:
        text = super().spelt(column)
        # A String may hold any bytes. Those that are no text are spelt as other engines spell bytes.
        return f"if(isValidUTF8({text}), {text}, lower(hex({text})))" if column.kind == "text" else text

    def trimmed(self, text: str) -> str:
        return f"replaceRegexpOne({text}, '[.]0*$|([.][0-9]*[1-9])0*$', '\\\\1')"

    def concat(self, parts: Sequence[str]) -> str:
        return f"concat({', '.join(parts)})"

    def constant_rows(self, rows: Sequence[str]) -> str:
        return f"SELECT * FROM values({', '.join(f'({row})' for row in rows)})"

    def digest(self, algorithm: str, sql: str) -> str | None:
        return f"lower(hex({algorithm.upper()}({sql})))"

    def hashed(self, text: str) -> str:
        # halfMD5 gives the first 16 hex digits as a number.
        return f"toInt128(bitShiftRight(halfMD5(toString({text})), {4 * (16 - HASH_DIGITS)}))"


def _unwrapped(type_name: str) -> str:
    """`LowCardinality(Nullable(String))` as `String`."""
    wrapped = WRAPPED_TYPE.fullmatch(type_name)
    return _unwrapped(wrapped[1]) if wrapped else type_name
