"""The JSON Schema of a suite file.

pydantic's own describes the values after reading. An editor needs them as typed: one name for a list,
`6h` for a length of time, a table by its name.
"""

from datetime import time, timedelta
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, PlainValidator

from dvkit.checks.base.check import Check
from dvkit.checks.base.registry import built_in_kinds, check_class
from dvkit.model_help import describe, field_notes
from dvkit.models import as_list
from dvkit.runs.suite import Suite
from dvkit.tables.connection import Connection, ConnectionOptions
from dvkit.tables.table import INTERNAL, Table

Schema = dict[str, Any]

HIDDEN: dict[type[BaseModel], tuple[str, ...]] = {Suite: ("path",), Table: ("frame", *INTERNAL)}
TEXT = {"title": "text", "type": ["string", "number"]}
# Where text is not wanted, it may still be a ${VARIABLE} or a {parameter}.
PLACEHOLDER = {"type": "string", "pattern": r"\{"}
NUMBER = {"title": "number", "anyOf": [{"type": "number"}, PLACEHOLDER]}
SCALARS: dict[Any, Schema] = {
    Any: {"title": "value"},
    bool: {"title": "true or false", "anyOf": [{"type": "boolean"}, PLACEHOLDER]},
    int: NUMBER,
    float: NUMBER,
    Decimal: NUMBER,
    timedelta: TEXT | {"title": "length of time"},
    time: TEXT | {"title": "time of day"},
}
DEFAULTS = "Fields for every check here that has them and does not give them itself."
FOR_EACH = {
    "description": "Repeats this for each value, written as {name}: lists by name, or a list of mappings.",
    "type": ["object", "array"],
}


def ref(name: str, title: str = "") -> Schema:
    return {"title": title or name, "allOf": [{"$ref": f"#/definitions/{name}"}]}


def either(*choices: Schema) -> Schema:
    return {"title": " or ".join(dict.fromkeys(each["title"] for each in choices)), "anyOf": list(choices)}


def one_or_many(item: Schema) -> Schema:
    return either(item, {"title": "a list", "type": "array", "items": item})


def closed(properties: dict[str, Schema]) -> Schema:
    return {"title": "mapping", "type": "object", "properties": properties, "additionalProperties": False}


def as_typed(annotation: Any, metadata: tuple[Any, ...] = ()) -> Schema:
    """The schema of a field's type. Its `title` says the type in words."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return as_typed(arguments[0], (*arguments[1:], *metadata))
    if any(isinstance(each, PlainValidator) for each in metadata):
        return TEXT | {"title": "number or percentage"}
    if origin in (Union, UnionType):
        choices = [as_typed(each, metadata) for each in arguments if each is not NoneType]
        return either(*choices) if choices[1:] else choices[0]
    if origin is Literal:
        return {"title": ", ".join(f"`{a}`" for a in arguments), "anyOf": [{"enum": arguments}, PLACEHOLDER]}
    if origin is tuple:
        return one_or_many(as_typed(arguments[0]))
    if origin is dict:
        mapping = {"title": "mapping", "type": "object", "additionalProperties": as_typed(arguments[1])}
        has_short_form = any(isinstance(m, BeforeValidator) and m.func is not as_list for m in metadata)
        return (
            either(mapping, {"title": "a list", "type": ["array", "string"]}) if has_short_form else mapping
        )
    if annotation in (Table, Check, Connection):
        return ref(annotation.__name__.lower())
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return either(TEXT, closed(properties(annotation)))
    return SCALARS.get(annotation, TEXT)


def properties(model: type[BaseModel]) -> dict[str, Schema]:
    notes = field_notes(model)
    return {
        field.alias or name: as_typed(field.annotation, tuple(field.metadata))
        | ({"description": notes[name]} if name in notes else {})
        for name, field in model.model_fields.items()
        if name not in HIDDEN.get(model, ())
    }


def own_properties(kind: type[Check]) -> dict[str, Schema]:
    """Those that are not just as every check has them."""
    common = properties(Check)
    return {name: schema for name, schema in properties(kind).items() if schema != common.get(name)}


def _check() -> Schema:
    """No field is required but `check`, since `defaults` may give any other."""
    kinds = {kind: check_class(kind) for kind in built_in_kinds()}
    names = [{"const": kind, "description": describe(model).summary} for kind, model in kinds.items()]
    plugged = {"type": "string", "description": "A plug-in's check, or module:Class."}
    common = {"check": {"anyOf": [*names, plugged]}, **properties(Check), "for_each": FOR_EACH}
    particular = [
        {
            "if": {"properties": {"check": {"const": kind}}, "required": ["check"]},
            "then": closed({name: {} for name in common} | own_properties(model)),
        }
        for kind, model in kinds.items()
    ]
    group = {"checks": one_or_many(ref("check")), "defaults": ref("defaults"), "for_each": FOR_EACH}
    return {
        "type": "object",
        "if": {"required": ["checks"]},
        "then": closed(group),
        "else": {"required": ["check"], "properties": common, "allOf": particular},
    }


def suite_properties() -> dict[str, Schema]:
    """The fields of `Suite`, and those that only a suite file has."""
    return properties(Suite) | {
        "timeout": properties(ConnectionOptions)["timeout"],
        "include": one_or_many(TEXT)
        | {"description": "Other suite files, or patterns such as checks/*.yml."},
        "defaults": ref("defaults", "mapping") | {"description": DEFAULTS},
    }


def suite_schema() -> Schema:
    repeated = {"for_each": FOR_EACH}
    connection = properties(ConnectionOptions)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **closed(suite_properties()),
        "title": "dvkit suite",
        "definitions": {
            "connection": either(TEXT, closed(connection | repeated)),
            "table": either(TEXT, closed(properties(Table) | repeated)),
            "check": _check(),
            "defaults": {
                "description": DEFAULTS,
                "type": "object",
                "properties": properties(Check) | {"table": one_or_many(ref("table"))},
            },
        },
    }
