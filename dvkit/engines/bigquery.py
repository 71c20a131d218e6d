"""BigQuery. Written from the documentation, and not tested on a server."""

from datetime import date, datetime
from importlib import import_module
from typing import Any

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import Entry
from dvkit.engines.column import Column
from dvkit.engines.dialect import anchored
from dvkit.engines.lexer import Lexer

TYPES = {"FLOAT": "double", "NUMERIC": "numeric(38, 9)", "TIMESTAMP": "timestamptz", "RECORD": "struct"}
ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "`": "\\`", "\n": "\\n", "\r": "\\r"})
STRINGS = r"""(?P<quotes>'{3}|"{3})(?:[^\\]|\\.)*?(?P=quotes)|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


class BigQuery(AlchemyEngine):
    title = "BigQuery"
    sqlglot = "bigquery"
    columnar = True
    double = single = "FLOAT64"
    varchar = "STRING"
    # A NUMERIC quotient is rounded to nine digits.
    exact_one = "1e0"
    lexer = Lexer(STRINGS, comment=r"(?:--|#)[^\n]*")

    def execute(self, connection: Any, sql: str, streaming: bool) -> Any:
        # The driver gives no handle on a running job, so the service keeps the time limit.
        limit = {"job_timeout_ms": int(self.timeout.total_seconds() * 1000)} if self.timeout else {}
        cursor = connection.cursor()
        # It also turns %% into %, even without parameters.
        cursor.execute(
            sql.replace("%", "%%"), job_config=import_module("google.cloud.bigquery").QueryJobConfig(**limit)
        )
        return cursor

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        # Without a default dataset, each name starts with its own.
        return [
            Entry(tuple(entry.name.split(".")), default=False, is_table=entry.is_table)
            if "." in entry.name
            else entry
            for entry in super().entries(qualifiers[-1:])
        ]

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        return [(d[0], TYPES.get(d[1], d[1])) for d in self.description(source)]

    def exact(self, column: Column) -> str:
        return self.text_of(column) if column.nested else super().exact(column)

    def text_of(self, column: Column) -> str:
        return f"TO_JSON_STRING({column.sql})" if column.nested else super().text_of(column)

    def quote(self, name: str) -> str:
        return f"`{name.translate(ESCAPES)}`"

    def string(self, value: str) -> str:
        return f"'{value.translate(ESCAPES)}'"

    def literal_for(self, column: Column, value: Any) -> str:
        # A number with a point is a float unless it says otherwise.
        exact = column.kind == "decimal" and value is not None
        return f"BIGNUMERIC '{column.coerce(value):f}'" if exact else super().literal_for(column, value)

    def moment(self, value: date) -> str:
        if not isinstance(value, datetime):
            return super().moment(value)
        return f"{'TIMESTAMP' if value.tzinfo else 'DATETIME'} '{value}'"

    def binary(self, value: bytes) -> str:
        return f"FROM_HEX('{value.hex()}')"

    def exact_text(self, sql: str) -> str:
        return f"COLLATE({sql}, '')"

    def is_nan(self, column: Column) -> str | None:
        return f"IS_NAN({column.sql})" if column.kind == "float" else None

    def matches(self, sql: str, regex: str) -> str:
        return f"REGEXP_CONTAINS({sql}, " + self.string(anchored(regex, r"\A", r"\z")) + ")"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        return f"SAFE_CAST({sql} AS {'TIMESTAMP' if zoned else 'DATETIME'})"

    def epoch(self, sql: str) -> str:
        return f"UNIX_SECONDS(CAST({sql} AS TIMESTAMP))"

    def hex(self, sql: str) -> str:
        return f"TO_HEX({sql})"

    def digest(self, algorithm: str, sql: str) -> str | None:
        return self.hex(f"{algorithm}({sql})")
