"""The zero and error keys, which stand for "not known" and "broken" and mark ghost records."""

from uuid import UUID

from dvkit.engines.column import Column
from dvkit.tables.rows import Rows, any_of

MD5_DIGITS = 32
HASH_LENGTHS = (MD5_DIGITS, 40, 64)
"""The lengths of MD5, SHA-1 and SHA-256 in hex."""
ZERO = "0"
ERROR = "f"


def is_key_of(rows: Rows, column: Column, digits: str = ZERO + ERROR) -> str:
    """The condition that a hash, as text, UUID or bytes, repeats one of these hex digits throughout."""
    if column.kind == "binary":
        return any_of(
            rows.is_among(column.name, [digit * length for length in HASH_LENGTHS]) for digit in digits
        )
    if column.kind != "text":
        return any_of(())
    # Each rule of an entity repeats this test, so its lists are kept short. No real hash starts so.
    text = rows.engine.as_text(column.sql)
    starts = ", ".join(f"'{digit * MD5_DIGITS}'" for digit in dict.fromkeys(digits + digits.upper()))
    uuids = ", ".join(f"'{UUID(digit * MD5_DIGITS)}'" for digit in digits)
    return any_of([f"{rows.engine.left(text, MD5_DIGITS)} IN ({starts})", f"{text} IN ({uuids})"])


def is_real(ghost: str) -> str:
    """1 for a row that is no ghost record, even one whose key is NULL."""
    return f"CASE WHEN {ghost} THEN 0 ELSE 1 END"
