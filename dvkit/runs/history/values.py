"""Serializes values as text and parses them back, keeping each one's type and every digit."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from dvkit.redaction import redact

# For each stored type, its Python class and its parser.
# A bool is an int and a datetime is a date, so the order matters.
_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "boolean": (bool, lambda text: text == "True"),
    "integer": (int, int),
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "timestamp": (datetime, datetime.fromisoformat),
    "date": (date, date.fromisoformat),
    "text": (object, str),
}
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """The text without secrets, and without the characters that databases refuse."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", redact(text))


def encode(value: Any) -> tuple[str | None, str | None]:
    """The value as text, and the name of its type."""
    if value is None:
        return None, None
    value = _native(value)
    kind = next(name for name, (python_type, _) in _TYPES.items() if isinstance(value, python_type))
    text = storable(str(value)) if kind == "text" else str(value)
    return text, kind


def decode(text: str | None, kind: str | None) -> Any:
    """The value that `encode` gave this text and type for."""
    if text is None or kind is None:
        return None
    _, parse = _TYPES[kind]
    return parse(text)


def dumps(data: Any) -> str:
    """JSON in which the types that JSON lacks are tagged, as in `{"$decimal": "1.10"}`."""
    return _ENCODER.encode(data)


def loads(text: str) -> Any:
    """Parse what `dumps` wrote."""
    return _DECODER.decode(text)


def _native(value: Any) -> Any:
    """A numpy value as Python's own type, without importing numpy."""
    return value.tolist() if type(value).__module__ == "numpy" else value


def _tagged(value: Any) -> Any:
    native = _native(value)
    if native is not value:
        return native
    text, kind = encode(value)
    return {f"${kind}": text}


def _untagged(mapping: dict[str, Any]) -> Any:
    if len(mapping) == 1:
        ((tag, text),) = mapping.items()
        if tag.startswith("$") and tag[1:] in _TYPES and isinstance(text, str):
            return decode(text, tag[1:])
    return mapping


_ENCODER = json.JSONEncoder(default=_tagged, separators=(",", ":"))
_DECODER = json.JSONDecoder(object_hook=_untagged)
