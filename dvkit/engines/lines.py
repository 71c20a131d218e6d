"""A row as one line of CSV, the form in which rows are hashed and streamed for a comparison.

Equal lines always mean equal rows, so no spelling may round. Equal rows should give equal lines on
every engine, but where they do not, that only costs time. JSON documents, which engines print
in many ways, are compared through `normal_json`.
"""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Context, Decimal
from hashlib import md5
from typing import Any

from dvkit.engines.column import Column

NORMAL_JSON = "dv_normal_json"
# Beyond this, a number keeps its exponent instead of being written out.
MAX_ZEROS = 40


def define_normal_json(database: Any) -> None:
    """DuckDB's own json_normalize would round long numbers, and so hide a change in their last digits."""
    database.create_function(NORMAL_JSON, normal_json, ["VARCHAR"], "VARCHAR")


def normal_json(text: str) -> str:
    """The document with sorted keys, and one way to space, escape and write numbers. Other text is kept."""
    try:
        return _serialized(json.loads(text, parse_float=Decimal, parse_int=Decimal))
    except (ValueError, ArithmeticError, RecursionError):
        return text


def _serialized(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{_serialized(key)}: {_serialized(value[key])}" for key in sorted(value))
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_serialized, value)) + "]"
    if isinstance(value, Decimal):
        every_digit = Context(prec=len(value.as_tuple().digits))
        number = every_digit.plus(value).normalize(every_digit)
        return f"{number:f}" if abs(number.adjusted()) <= MAX_ZEROS else str(number)
    # Half of a surrogate pair has no UTF-8, so it stays escaped.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


LINES_IN_A_BLOCK = 4000
READS_IN_A_BLOCK = 32
"""Of a socket, so that a block of long rows is short."""
HASH_DIGITS = 15
"""Of an MD5 in hex: as many as a signed 64-bit integer holds."""

Select = Callable[[Sequence[str]], str]
"""Writes the query that gives these expressions for each row."""


def is_quoted(column: Column) -> bool:
    return column.kind in ("text", "binary", "other")


def line_of(row: Sequence[Any], columns: Sequence[Column]) -> bytes:
    """For the engines that cannot spell a row themselves."""
    return (",".join(map(_field, row, columns)) + "\n").encode()


def hash_of(line: bytes) -> int:
    return int(md5(line, usedforsecurity=False).hexdigest()[:HASH_DIGITS], 16)


def field_text(value: Any, column: Column) -> str | None:
    """The value as it is read back from a line."""
    if value is None:
        return None
    field = _field(value, column)
    return field[1:-1].replace('""', '"') if field.startswith('"') else field


def _field(value: Any, column: Column) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes | bytearray | memoryview):
        return f'"{value.hex()}"'
    if is_quoted(column) or (isinstance(value, str) and not column.temporal):
        return _quoted(str(value))
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float | Decimal):
        return _fraction_field(value, column)
    return _time_field(value)


def _fraction_field(value: float | Decimal, column: Column) -> str:
    if isinstance(value, float) and column.kind == "float":
        return repr(value).removesuffix(".0")
    return _trimmed(f"{Decimal(str(value)):f}") if value else "0"


def _time_field(value: Any) -> str:
    """A date or timestamp, which SQLite gives as whatever text was stored."""
    if isinstance(value, datetime):
        return _trimmed(str(value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value))
    text = str(value)
    if text[19:20] == "." and text[20:].isdigit():
        text = _trimmed(text)
    return _quoted(text) if text.strip("0123456789-:. ") or not text else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _trimmed(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text else text
