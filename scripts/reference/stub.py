"""Generates `dvkit/__init__.pyi`, from which type checkers and editors learn the public names.

`dvkit/__init__.py` loads its names on first use, which no type checker can follow. Most names are simply
imported in the stub. A check also gets a constructor there, because its fields are annotated with what they
hold (a tuple of tables), while a caller may give more (one table, a path, a DataFrame).
"""

import inspect
from datetime import date, time, timedelta
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, PlainValidator
from pydantic.fields import FieldInfo

import dvkit
from dvkit.checks.base.check import Check
from dvkit.checks.base.steps import Step
from dvkit.model_help import describe
from dvkit.models import public_fields
from dvkit.tables.table import Lookup, Table

HEADER = """\
# Generated from the models by `make reference`. Edit those instead.
# ruff: noqa
# fmt: off

import abc
import datetime
import decimal
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from dvkit.views import plots as plots
{imports}

__version__: str

class _DataFrame(Protocol):
    @property
    def iloc(self) -> Any: ...

_T = TypeVar("_T")
_OneOrMany: TypeAlias = _T | Iterable[_T]
_TableLike: TypeAlias = Table | str | os.PathLike[str] | _DataFrame
_Amount: TypeAlias = float | decimal.Decimal | str
"""
ACCEPTED: dict[Any, str] = {
    Any: "Any",
    NoneType: "None",
    str: "str",
    bool: "bool",
    int: "int",
    float: "float",
    date: "datetime.date | str",
    time: "datetime.time | str",
    timedelta: "datetime.timedelta | str | float",
    Table: "_TableLike",
    Lookup: "_TableLike | Mapping[str, Any]",
    Check: "Check | Mapping[str, Any]",
    Step: "_Step | Mapping[str, Any]",
}


def stub() -> str:
    imports = []
    classes = []
    for name in dir(dvkit):
        value = getattr(dvkit, name)
        if inspect.ismodule(value):
            continue
        if _needs_subclass(value):
            imports.append(f"from {value.__module__} import {name} as _{name}")
            classes.append(_subclass(value))
        else:
            imports.append(f"from {value.__module__} import {name} as {name}")
    return "\n".join([HEADER.format(imports="\n".join(sorted(imports))), *classes])


def _needs_subclass(value: Any) -> bool:
    # `Check` stays itself, so that every check is a `dv.Check`.
    return inspect.isclass(value) and issubclass(value, Check | Step) and value is not Check


def _subclass(model: type[BaseModel]) -> str:
    name = model.__name__
    if inspect.isabstract(model):
        # A type checker wants an abstract class in a stub marked as such.
        header = f"class {name}(_{name}, metaclass=abc.ABCMeta):"
        body = _base_class_fields(model)
    else:
        header = f"class {name}(_{name}):"
        body = _constructor(model)
    return "\n".join([header, f'    """{describe(model).summary}"""', *body]) + "\n"


def _constructor(model: type[BaseModel]) -> list[str]:
    parameters = [f"        {_declaration(name, each, _accepted(each))}," for name, each in _fields(model)]
    return ["    def __init__(", "        self,", "        *,", *parameters, "    ) -> None: ..."]


def _base_class_fields(model: type[BaseModel]) -> list[str]:
    """A type checker makes the constructor of a user's subclass from its fields, so these take anything."""
    return [f"    {_declaration(name, field, 'Any')}" for name, field in _fields(model)]


def _fields(model: type[BaseModel]) -> list[tuple[str, FieldInfo]]:
    return list(public_fields(model).items())


def _declaration(name: str, field: FieldInfo, annotation: str) -> str:
    return f"{name}: {annotation}" if field.is_required() else f"{name}: {annotation} = ..."


def _accepted(field: FieldInfo) -> str:
    return _input_type(field.rebuild_annotation())


def _input_type(annotation: Any) -> str:
    """What a caller may give for a field of this type."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        is_amount = any(isinstance(each, PlainValidator) for each in arguments[1:])
        return "_Amount" if is_amount else _input_type(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(map(_input_type, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin is tuple:
        return f"_OneOrMany[{_input_type(arguments[0])}]"
    if origin is dict:
        # Some mappings have a short form, which is a list of their keys.
        return f"Mapping[{_input_type(arguments[0])}, {_input_type(arguments[1])}] | Iterable[str]"
    # Any other type is a nested model, given as a mapping or in its short form.
    return ACCEPTED.get(annotation, "Mapping[str, Any] | str")
