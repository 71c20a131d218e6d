"""The help of a model, built from the docstrings of its class and of its fields.

`?` in a notebook, the reference pages and the JSON Schema all read it from here. This module parses source
files, so it is imported only when help is asked for.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, get_args

import yaml
from pydantic import BaseModel

from dvkit.models import Model, public_fields

LINE_WIDTH = 88
INDENT = "    "
# A suite file refers to these by name, where Python code has a variable.
REFERENCED_CLASSES = {"Table", "Lookup", "Engine"}


class ParsedDocstring(NamedTuple):
    summary: str
    details: str
    example: str
    """Items of a YAML list, or empty."""


def describe(model: type[BaseModel]) -> ParsedDocstring:
    """Split the class's docstring into its summary, any details, and any YAML example at its end."""
    text = inspect.cleandoc(vars(model).get("__written_doc__") or "")
    example_start = re.search(r"^ *- (\{|\w+:)", text, re.M)
    split_at = example_start.start() if example_start else len(text)
    summary, _, details = text[:split_at].strip().partition("\n\n")
    example = inspect.cleandoc("\n" + text[split_at:])
    return ParsedDocstring(" ".join(summary.split()), details, example)


def field_notes(model: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field, from the nearest class that gives one."""
    notes: dict[str, str] = {}
    for base in reversed(model.__mro__):
        if issubclass(base, Model):
            notes |= _own_field_notes(base)
    return notes


@cache
def _own_field_notes(model: type[BaseModel]) -> dict[str, str]:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(model))).body[0]
    except (OSError, TypeError, SyntaxError):
        # A class that was typed at a prompt has no source file.
        return {}
    assert isinstance(definition, ast.ClassDef)
    notes = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(note))):
                notes[name] = " ".join(note.split())
    return notes


def help_text(model: type[BaseModel]) -> str:
    """What `?` and `help` show: the description, an example in Python, and every option."""
    summary, details, _ = describe(model)
    sections = [summary, details]
    examples = python_examples(model)
    if examples:
        sections.append("Example:\n" + textwrap.indent("\n".join(examples), INDENT))
    sections.append("Options:\n" + textwrap.indent(options_text(model), INDENT))
    return "\n\n".join(section for section in sections if section)


def options_text(model: type[BaseModel]) -> str:
    """A paragraph for each field, with its meaning."""
    notes = field_notes(model)
    paragraphs = []
    for name, field in public_fields(model).items():
        label = f"{name} (required)" if field.is_required() else name
        paragraph = f"{label}: {notes[name]}" if name in notes else label
        paragraphs.append(textwrap.fill(paragraph, LINE_WIDTH, subsequent_indent=INDENT))
    return "\n".join(paragraphs)


def python_examples(model: type[BaseModel]) -> list[str]:
    """The YAML examples of the class's docstring, as calls."""
    try:
        examples = yaml.safe_load(describe(model).example) or []
    except yaml.YAMLError:
        # The docstring of a user's own check may end in a list that is no example.
        return []
    prefix = "dv." if model.__module__.startswith("dvkit.") else ""
    return [_call(prefix + model.__name__, model, fields) for fields in examples if isinstance(fields, dict)]


def _call(name: str, model: type[BaseModel], fields: dict[str, Any]) -> str:
    arguments = [
        f"{field}={_python(value, model.model_fields[field].annotation)}"
        for field, value in fields.items()
        if field in model.model_fields
    ]
    one_line = f"{name}({', '.join(arguments)})"
    if len(one_line) <= LINE_WIDTH:
        return one_line
    lines = "".join(f"{INDENT}{argument},\n" for argument in arguments)
    return f"{name}(\n{lines})"


def _python(value: Any, annotation: Any) -> str:
    """A value from a YAML example as Python source, given the type of its field."""
    classes = list(_classes_in(annotation))
    if isinstance(value, list):
        return "[" + ", ".join(_python(item, annotation) for item in value) + "]"
    if isinstance(value, dict):
        entries = (f'"{key}": {_python(item, _entry_type(key, annotation))}' for key, item in value.items())
        return "{" + ", ".join(entries) + "}"
    if not isinstance(value, str):
        return repr(value)
    if any(each.__name__ in REFERENCED_CLASSES for each in classes):
        connection, _, table = value.partition(".")
        return f'{connection}["{table}"]' if table else value
    return repr(value) if '"' in value or "\\" in value else f'"{value}"'


def _entry_type(key: str, annotation: Any) -> Any:
    """The type of a nested model's field. In a plain mapping, the annotation holds for every entry."""
    for each in _classes_in(annotation):
        if issubclass(each, BaseModel) and key in each.model_fields:
            return each.model_fields[key].annotation
    return annotation


def _classes_in(annotation: Any) -> Iterator[type]:
    if isinstance(annotation, type):
        yield annotation
    for argument in get_args(annotation):
        yield from _classes_in(argument)
