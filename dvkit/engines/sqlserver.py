"""SQL Server and Azure SQL. Written from the documentation, and not tested on a server."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import QueryError
from dvkit.engines.column import Column
from dvkit.engines.dialect import WHITE_SPACE, anchored

# Names that mean something else elsewhere.
TYPES = {
    "bit": "boolean",
    "float": "double",
    "timestamp": "binary",
    "image": "binary",
    "money": "decimal(19,4)",
    "smallmoney": "decimal(10,4)",
    "datetime": "datetime(3)",
    "smalldatetime": "datetime(0)",
}
END_OF_SPACES = "\N{ZERO WIDTH SPACE}"


class SQLServer(AlchemyEngine):
    title = "SQL Server"
    sqlglot = "tsql"
    extra = "sqlserver"
    reflects_databases = True
    double = "FLOAT"
    varchar = "NVARCHAR(MAX)"
    exact_one = "1e0"
    joins_well = False

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        shape = f"sys.dm_exec_describe_first_result_set({self.string(f'SELECT * FROM {source}')}, NULL, 0)"
        found = self.fetch(
            f"SELECT name, system_type_name, error_message FROM {shape} ORDER BY column_ordinal"
        )
        for *_, error in found:
            if error:
                raise QueryError(f"{self.name}: {error}")
        return [(name, TYPES.get(kind, kind)) for name, kind, _ in found]

    def query_source(self, query: str, alias: str) -> str:
        # By custom, a semicolon stands before WITH.
        bare = self.lexer.embeddable(query.lstrip().removeprefix(";"))
        if re.match(r"with\b", bare, re.I):
            from dvkit.engines.common_tables import without_with

            bare = without_with(bare)
        return super().query_source(bare, alias)

    def string(self, value: str) -> str:
        return "N" + super().string(value)

    def literal(self, value: Any) -> str:
        return super().literal(int(value) if isinstance(value, bool) else value)

    def literal_for(self, column: Column, value: Any) -> str:
        spaced = column.kind == "text" and str(value).endswith(" ")
        return super().literal_for(column, value + END_OF_SPACES if spaced else value)

    def moment(self, value: date) -> str:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        return f"CAST('{value.isoformat()}' AS {'DATETIME2' if isinstance(value, datetime) else 'DATE'})"

    def binary(self, value: bytes) -> str:
        return f"0x{value.hex()}"

    def exact_text(self, sql: str) -> str:
        # Under every collation = ignores trailing spaces, unless something follows them.
        text = self.as_text(sql)
        marked = f"CASE WHEN {text} LIKE N'% ' THEN {text} + N'{END_OF_SPACES}' ELSE {text} END"
        return f"{marked} COLLATE Latin1_General_100_BIN2"

    def exact(self, column: Column) -> str:
        return self.exact_text(self.plain(column)) if column.kind == "text" else self.plain(column)

    def text_of(self, column: Column) -> str:
        return self.exact_text(self.plain(column))

    def plain(self, column: Column) -> str:
        # pyodbc cannot read a datetimeoffset.
        return (
            f"CAST(SWITCHOFFSET({column.sql}, '+00:00') AS DATETIME2)"
            if column.zoned
            else super().plain(column)
        )

    def as_number(self, column: Column) -> str:
        # A sum has its argument's type, and would overflow an int.
        whole = column.kind in ("integer", "boolean")
        return f"CAST({column.sql} AS DECIMAL(38, 0))" if whole else super().as_number(column)

    def aggregate(self, function: str, argument: str, where: str | None, distinct: bool = False) -> str:
        return super().aggregate("COUNT_BIG" if function == "count" else function, argument, where, distinct)

    def is_blank(self, sql: str) -> str:
        return f"TRIM({self.string(WHITE_SPACE)} FROM {sql}) IN (N'', N'{END_OF_SPACES}')"

    def matches(self, sql: str, regex: str) -> str:
        return f"REGEXP_LIKE({sql}, " + self.string(anchored(regex, r"\A", r"\z")) + ", 'c')"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        return f"TRY_CAST({sql} AS {'DATETIMEOFFSET' if zoned else 'DATETIME2'})"

    def epoch(self, sql: str) -> str:
        return f"DATEDIFF_BIG(SECOND, CAST('1970-01-01' AS DATETIME2), {sql})"

    def nearest_whole(self, sql: str) -> str:
        return f"ROUND({sql}, 0)"

    def ln(self, sql: str) -> str:
        return f"LOG({sql})"

    def length(self, sql: str) -> str:
        return f"LEN({sql})"

    def running_number(self) -> str:
        return "row_number() OVER (ORDER BY (SELECT NULL))"

    def remainder(self, sql: str, divisor: int) -> str:
        return f"(CAST({sql} AS BIGINT) % {divisor})"

    def left(self, sql: str, length: int) -> str:
        return f"LEFT({sql}, {length})"

    def hex(self, sql: str) -> str:
        return f"CONVERT(VARCHAR(MAX), {sql}, 2)"

    def concat(self, parts: Sequence[str]) -> str:
        return f"({' + '.join(parts)})"

    def page(self, columns: str, rest: str, order: Sequence[str], limit: int, offset: int) -> str:
        if not (order or offset):
            listed = columns.removeprefix("DISTINCT ")
            select = "SELECT" if listed == columns else "SELECT DISTINCT"
            return f"{select} TOP {limit} {listed}\nFROM {rest}"
        # No column may be named twice in ORDER BY.
        ordered = ", ".join(dict.fromkeys(order)) or "1"
        cut = f"OFFSET {offset} ROWS FETCH NEXT {limit} ROWS ONLY"
        return f"SELECT {columns}\nFROM {rest}\nORDER BY {ordered} {cut}"
