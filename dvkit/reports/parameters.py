"""Writes a parameter as Python source, so that the notebook gets the value that was given."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np

from dvkit.errors import DvkitError


def assignment(name: str, value: Any) -> str:
    try:
        return f"{name} = {_source(value)}"
    except TypeError as error:
        raise DvkitError(
            f"The parameter {name} holds a value of the type {error}, which a notebook cannot be given. "
            "Give text, numbers, dates or paths, or lists, tuples, sets or dicts of them."
        ) from None


def _source(value: Any) -> str:
    match value:
        case None | bool():
            return repr(value)
        case str():
            return str.__repr__(value)
        case bytes() | range():
            return repr(value)
        case int():
            return repr(int(value))
        case float():
            return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
        case np.number() | np.bool_():
            return _source(value.item())
        case list():
            return f"[{', '.join(map(_source, value))}]"
        case tuple():
            return "(" + "".join(f"{_source(each)}, " for each in value).rstrip() + ")"
        case set() | frozenset():
            # Sorted, so that a rerun is known by its equal parameters.
            kind = "set" if isinstance(value, set) else "frozenset"
            return f"{kind}([{', '.join(sorted(map(_source, value)))}])"
        case Mapping():
            return "{" + ", ".join(f"{_source(key)}: {_source(each)}" for key, each in value.items()) + "}"
        case datetime():
            return _call("datetime", "datetime.fromisoformat", value.isoformat())
        case date():
            return _call("datetime", "date.fromisoformat", value.isoformat())
        case time():
            return _call("datetime", "time.fromisoformat", value.isoformat())
        case timedelta():
            return _call("datetime", "timedelta", value.days, value.seconds, value.microseconds)
        case Decimal():
            return _call("decimal", "Decimal", str(value))
        case UUID():
            return _call("uuid", "UUID", str(value))
        case PurePath():
            return _call("pathlib", "Path", str(value))
    raise TypeError(type(value).__name__)


def _call(module: str, function: str, *arguments: str | int) -> str:
    # An import statement could replace one of the notebook's own names.
    return f"__import__({module!r}).{function}({', '.join(map(repr, arguments))})"
