"""Figures as text and back, each with its type and to its last digit."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from dvkit.redaction import redact

# A bool is an int and a datetime is a date, so the order matters.
_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "boolean": (bool, "True".__eq__),
    "integer": (int, int),
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "timestamp": (datetime, datetime.fromisoformat),
    "date": (date, date.fromisoformat),
    "text": (object, str),
}
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Without secrets, and without the characters that databases refuse."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", redact(text))


def spell(value: Any) -> tuple[str | None, str | None]:
    """The value as text, and the name of its type."""
    if value is None:
        return None, None
    value = _native(value)
    kind = next(name for name, (python, _) in _TYPES.items() if isinstance(value, python))
    return storable(str(value)) if kind == "text" else str(value), kind


def read(text: str | None, kind: str | None) -> Any:
    return None if text is None or kind is None else _TYPES[kind][1](text)


def dumps(data: Any) -> str:
    """JSON in which what JSON lacks is tagged, as in `{"$decimal": "1.10"}`."""
    return _ENCODER.encode(data)


def loads(text: str) -> Any:
    return _DECODER.decode(text)


def _native(value: Any) -> Any:
    return value.tolist() if type(value).__module__ == "numpy" else value


def _tagged(value: Any) -> Any:
    if (native := _native(value)) is not value:
        return native
    text, kind = spell(value)
    return {f"${kind}": text}


def _untagged(mapping: dict[str, Any]) -> Any:
    if len(mapping) == 1:
        ((tag, text),) = mapping.items()
        if tag.startswith("$") and tag[1:] in _TYPES and isinstance(text, str):
            return read(text, tag[1:])
    return mapping


_ENCODER = json.JSONEncoder(default=_tagged, separators=(",", ":"))
_DECODER = json.JSONDecoder(object_hook=_untagged)
