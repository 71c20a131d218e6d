"""Trino, which does the work on its cluster and sends back aggregates."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, ClassVar

import sqlalchemy as sa

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import Entry
from dvkit.engines.column import Column
from dvkit.engines.dialect import JAVA_WORD_CLASSES, anchored, with_classes
from dvkit.engines.lines import HASH_DIGITS

MAX_ARGUMENTS = 100


class Trino(AlchemyEngine):
    title = "Trino"
    sqlglot = "trino"
    columnar = True
    extra = "trino"
    reflects_keys = False
    double = "DOUBLE"
    varchar = "VARCHAR"
    # A decimal quotient keeps only the scale of its operands.
    exact_one = "1e0"
    sums_overflow = True
    spells = True
    # Grouping whole rows holds both tables in the cluster's memory, and hashing holds nothing.
    joins_well = False
    streams_well = False
    fixed_connect_args: ClassVar = {"timezone": "UTC"}

    def create(self) -> sa.Engine:
        return sa.create_engine(self.url, max_overflow=-1)

    def error_message(self, error: BaseException) -> str:
        return super().error_message(Exception(getattr(error, "message", error)))

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        *catalog, schema = [name.lower() for name in qualifiers] or [""]
        tables = ".".join([*map(self.quote, catalog), "information_schema.tables"])
        found = self.fetch(
            "SELECT table_catalog, table_schema, table_name, table_type <> 'VIEW', "
            f"table_catalog = current_catalog AND table_schema = current_schema FROM {tables} "
            f"WHERE table_schema = {self.string(schema) if schema else 'current_schema'}"
        )
        return [Entry(tuple(path), bool(default), is_table=is_table) for *path, is_table, default in found]

    def view_definition(self, entry: Entry) -> str | None:
        catalog, schema, name = entry.path
        found = self.fetch(
            f"SELECT view_definition FROM {self.quote(catalog)}.information_schema.views "
            f"WHERE table_schema = {self.string(schema)} AND table_name = {self.string(name)}"
        )
        return found[0][0] if found else None

    def literal(self, value: Any) -> str:
        if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
            return super().literal(value)
        if isinstance(value, float):
            return f"DOUBLE '{value!r}'"
        return f"DECIMAL '{value:f}'" if isinstance(value, Decimal) else super().literal(value)

    def moment(self, value: date) -> str:
        if isinstance(value, datetime) and value.tzinfo:
            return f"TIMESTAMP '{value.astimezone(UTC).replace(tzinfo=None)} UTC'"
        return super().moment(value)

    def exact(self, column: Column) -> str:
        if column.nested:
            return self.spelt(column)
        return self.plain(column) if column.padded or column.type == "uuid" else super().exact(column)

    def plain(self, column: Column) -> str:
        text = self.as_text(column.sql)
        if column.padded:
            return f"rtrim({text}, ' ')"
        return text if column.type == "uuid" else column.sql

    def text_of(self, column: Column) -> str:
        return self.exact(column) if column.kind == "text" or column.nested else super().text_of(column)

    def is_nan(self, column: Column) -> str | None:
        return f"is_nan({column.sql})" if column.kind == "float" else None

    def matches(self, sql: str, regex: str) -> str:
        regex = with_classes(regex, JAVA_WORD_CLASSES)
        return f"regexp_like({sql}, " + self.string(anchored(regex, r"\A", r"\z")) + ")"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        type_name = "TIMESTAMP(6) WITH TIME ZONE" if zoned else "TIMESTAMP(6)"
        return f"TRY_CAST(replace({sql}, 'T', ' ') AS {type_name})"

    def epoch(self, sql: str) -> str:
        return f"date_diff('second', TIMESTAMP '1970-01-01 00:00:00', {sql})"

    def page(self, columns: str, rest: str, order: Sequence[str], limit: int, offset: int) -> str:
        ordered = f"\nORDER BY {', '.join(order)}" if order else ""
        skipped = f" OFFSET {offset}" if offset else ""
        return f"SELECT {columns}\nFROM {rest}{ordered}{skipped}\nLIMIT {limit}"

    def spelt(self, column: Column) -> str:
        if column.nested:
            return f"json_format(CAST({column.sql} AS JSON))"
        if column.kind == "timestamp":
            plain = f"CAST({self.in_utc(column.sql)} AS TIMESTAMP({column.scale}))"
            return super().spelt(replace(column, sql=plain, zoned=False) if column.zoned else column)
        return super().spelt(column)

    def hex(self, sql: str) -> str:
        return f"to_hex({sql})"

    def digest(self, algorithm: str, sql: str) -> str | None:
        return f"lower(to_hex({algorithm}(to_utf8({sql}))))"

    def hashed(self, text: str) -> str:
        return f"CAST(from_base(substr({self.digest('md5', text)}, 1, {HASH_DIGITS}), 16) AS DECIMAL(38))"

    def concat(self, parts: Sequence[str]) -> str:
        # A chain of || is as deep as it is long, and concat takes from 2 to 127 arguments.
        if len(parts) > MAX_ARGUMENTS:
            parts = [self.concat(parts[n : n + MAX_ARGUMENTS]) for n in range(0, len(parts), MAX_ARGUMENTS)]
        return f"concat({', '.join(parts)})" if len(parts) > 1 else parts[0]
