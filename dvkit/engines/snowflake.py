"""Snowflake. Written from the documentation, and not tested on a server."""

from datetime import date, datetime
from typing import Any

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.column import Column
from dvkit.engines.lexer import BACKSLASH_STRING, Lexer

# By the connector's type codes, with the precision and the scale.
TYPES = {
    0: "decimal({}, {})",
    1: "double",
    2: "text",
    3: "date",
    **dict.fromkeys([4, 8], "timestamp({1})"),
    **dict.fromkeys([6, 7], "timestamptz({1})"),
    **dict.fromkeys([5, 9, 10], "json"),
    11: "binary",
    12: "time",
    13: "boolean",
}


class Snowflake(AlchemyEngine):
    title = "Snowflake"
    sqlglot = "snowflake"
    columnar = True
    double = single = "DOUBLE"
    varchar = "VARCHAR"
    # A decimal quotient is rounded to six more digits.
    exact_one = "CAST(1 AS DOUBLE)"
    lexer = Lexer(rf"{BACKSLASH_STRING}|\$\$.*?\$\$", comment=r"(?:--|//)[^\n]*")

    def interrupt(self, connection: Any) -> None:
        connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(connection.session_id)})")

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        return [
            (d[0], "integer" if (d[1], d[5]) == (0, 0) else TYPES.get(d[1], "object").format(d[4], d[5]))
            for d in self.description(source)
        ]

    def string(self, value: str) -> str:
        return super().string(value.replace("\\", "\\\\"))

    def moment(self, value: date) -> str:
        if not isinstance(value, datetime):
            return super().moment(value)
        return f"CAST('{value}' AS {'TIMESTAMP_TZ' if value.tzinfo else 'TIMESTAMP_NTZ'})"

    def exact_text(self, sql: str) -> str:
        return f"COLLATE({sql}, '')"

    def is_nan(self, column: Column) -> str | None:
        return f"{column.sql} = 'NaN'" if column.kind == "float" else None

    def matches(self, sql: str, regex: str) -> str:
        # It matches whole values unasked, and takes flags apart.
        bare = regex.removeprefix("(?i)")
        return f"REGEXP_LIKE({sql}, {self.string(bare)}, '{'c' if bare == regex else 'i'}')"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        return f"TRY_CAST({sql} AS {'TIMESTAMP_TZ' if zoned else 'TIMESTAMP_NTZ'})"

    def epoch(self, sql: str) -> str:
        return f"DATE_PART(EPOCH_SECOND, {sql})"

    def hex(self, sql: str) -> str:
        return f"HEX_ENCODE({sql})"

    def digest(self, algorithm: str, sql: str) -> str | None:
        return f"SHA2({sql}, 256)" if algorithm == "sha256" else f"{algorithm}({sql})"
