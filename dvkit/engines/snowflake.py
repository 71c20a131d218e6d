"""Snowflake. Tested on the emulator fakesnow, and not on the service."""

import re
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import Entry
from dvkit.engines.column import Column
from dvkit.engines.dialect import RE2_WORD_CLASSES, REGEX_PART, with_classes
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
# A group that captures nothing, and the mark that makes a quantifier lazy, outside escapes and brackets.
_NOT_POSIX = re.compile(rf"(?P<kept>{REGEX_PART.pattern})|(?P<opening>\()\?:|(?P<quantifier>[*+?}}])\?")
_FLAGS = re.compile(r"\(\?([ims]+)\)")


def _with_characters(ranges: str) -> str:
    r"""Each code such as `\xAA` as the character itself, since POSIX has none. NUL cannot stand in SQL."""
    return re.sub(r"\\x\{?([\dA-F]+)\}?", lambda code: chr(int(code[1], 16) or 1), ranges)


WORD_CLASSES = {escape: _with_characters(ranges) for escape, ranges in RE2_WORD_CLASSES.items()}


class Snowflake(AlchemyEngine):
    title = "Snowflake"
    sqlglot = "snowflake"
    extra = "snowflake"
    reflects_databases = True
    columnar = True
    double = single = "DOUBLE"
    varchar = "VARCHAR"
    # A decimal quotient is rounded to six more digits.
    exact_one = "CAST(1 AS DOUBLE)"
    lexer = Lexer(rf"{BACKSLASH_STRING}|\$\$.*?\$\$", comment=r"(?:--|//)[^\n]*")

    def interrupt(self, connection: Any) -> None:
        connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({int(connection.session_id)})")

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        # Reflection would list only the current database's schemas, and lose the case of quoted names.
        database = [self.quote(name.upper()) for name in qualifiers[-2:-1]]
        tables = ".".join([*database, "information_schema.tables"])
        schema = self.string(qualifiers[-1]) if qualifiers else "CURRENT_SCHEMA()"
        found = self.fetch(
            "SELECT table_catalog, table_schema, table_name, table_type NOT LIKE '%VIEW', "
            f"table_catalog = CURRENT_DATABASE() AND table_schema = CURRENT_SCHEMA() FROM {tables} "
            f"WHERE UPPER(table_schema) = UPPER({schema})"
        )
        return [Entry(tuple(path), bool(default), is_table=is_table) for *path, is_table, default in found]

    def reflected(self, entry: Entry) -> tuple[str, str | None]:
        # Unless it is quoted, a name in lower case stands for one in upper case.
        name, schema = super().reflected(entry)
        return name if name == name.upper() else sa.quoted_name(name, quote=True), schema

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
        flags = _FLAGS.match(regex)
        parameters = flags[1] if flags else "c"
        bare = regex[flags.end() :] if flags else regex
        # Neither captures nor laziness change whether a whole value matches.
        posix = _NOT_POSIX.sub(lambda part: part["kept"] or part["opening"] or part["quantifier"], bare)
        return f"REGEXP_LIKE({sql}, {self.string(with_classes(posix, WORD_CLASSES))}, '{parameters}')"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        return f"TRY_CAST({sql} AS {'TIMESTAMP_TZ' if zoned else 'TIMESTAMP_NTZ'})"

    def epoch(self, sql: str) -> str:
        return f"DATE_PART(EPOCH_SECOND, {sql})"

    def running_number(self) -> str:
        return "row_number() OVER (ORDER BY NULL)"

    def hex(self, sql: str) -> str:
        return f"HEX_ENCODE({sql})"

    def digest(self, algorithm: str, sql: str) -> str | None:
        return f"SHA2({sql}, 256)" if algorithm == "sha256" else f"{algorithm}({sql})"
