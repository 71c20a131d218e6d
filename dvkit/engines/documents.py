"""One spelling for a JSON document, as a function of the local DuckDB."""

import json
from decimal import Context, Decimal
from typing import Any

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
