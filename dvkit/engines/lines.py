"""A row as one line of CSV, the form in which rows are hashed and streamed for a comparison.

Equal lines always mean equal rows, so no spelling may round. Equal rows should give equal lines on
every engine, but where they do not, that only costs time.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from hashlib import md5
from typing import Any

from dvkit.engines.column import Column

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
    if isinstance(value, float) and column.kind == "float":
        return repr(value).removesuffix(".0")
    if isinstance(value, float | Decimal):
        return _trimmed(f"{Decimal(str(value)):f}") if value else "0"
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
