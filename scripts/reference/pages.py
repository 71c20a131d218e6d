"""The reference pages: one for each check, one for the suite file and one for the commands."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any, get_args

import click
from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from dvkit.checks.base.check import Check
from dvkit.checks.base.registry import built_in_kinds, check_class
from dvkit.cli.main import cli
from dvkit.model_help import describe
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.writing import dump
from dvkit.tables.connection import ConnectionOptions
from dvkit.tables.table import Table
from scripts.reference.schema import HIDDEN, Schema, own_properties, properties, suite_properties

NOTICE = "<!-- Generated from the docstrings by `make reference`. Edit those instead. -->"


def pages() -> dict[str, str]:
    """The text of each page, by its path under `docs/`."""
    kinds = {kind: check_class(kind) for kind in built_in_kinds()}
    summaries = ([f"[`{kind}`]({kind}.md)", describe(model).summary] for kind, model in kinds.items())
    index = _page(
        "# Checks",
        "A check has the same fields in YAML and in Python: `not_null` is `dv.NotNull`.",
        _table(["check", "what must hold"], summaries),
        "## Fields of every check",
        _fields(Check, properties(Check)),
    )
    return {
        "checks/README.md": index,
        **{f"checks/{kind}.md": _check_page(kind, model) for kind, model in kinds.items()},
        "reference/suite.md": _suite_page(),
        "reference/commands.md": _commands_page(),
    }


def _check_page(kind: str, model: type[Check]) -> str:
    summary, details, example = describe(model)
    return _page(
        f"# {kind}",
        summary,
        details,
        f"```yaml\n{example}\n```",
        "## Fields",
        _fields(model, own_properties(model)),
        f"It also takes the [fields of every check](README.md#fields-of-every-check). "
        f"In Python it is `dv.{model.__name__}`.",
        *(_section(nested.__name__, nested) for nested in _nested_models(model)),
    )


def _suite_page() -> str:
    table_fields = properties(Table)
    # In a suite file a table is named by its entry under `tables:`.
    del table_fields["name"]
    return _page(
        "# Fields of a suite file",
        "[Write and run a suite](../suite.md) has an example, and each check has a "
        "[page of its own](../checks/README.md). The fields are the same in Python.",
        "## Suite",
        _fields(Suite, suite_properties()),
        _section("Connection", ConnectionOptions),
        "## Table",
        _fields(Table, table_fields),
        *(_section(nested.__name__, nested) for nested in _nested_models(Table)),
        *(_section(nested.__name__, nested) for nested in _nested_models(Suite)),
    )


def _section(title: str, model: type[BaseModel]) -> str:
    blocks = [f"## {title}", describe(model).summary, _fields(model, properties(model))]
    return "\n\n".join(filter(None, blocks))


def _nested_models(model: type[BaseModel]) -> list[type[BaseModel]]:
    """The models that its fields hold, at any depth. Tables and checks are described elsewhere."""
    found = []
    for name, field in model.model_fields.items():
        if name in HIDDEN.get(model, ()):
            continue
        for nested in _models_in(field.annotation):
            if not issubclass(nested, Table | Check):
                found += [nested, *_nested_models(nested)]
    return list(dict.fromkeys(found))


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _commands_page() -> str:
    root = click.Context(cli, info_name="dvkit")
    blocks = [
        "# Commands",
        "`SUITE` is `dvkit.yml` by default. `dvkit --version` prints the version, and `--help` works "
        "everywhere. See also the [exit statuses](../formats.md#exit-statuses).",
    ]
    for name in cli.list_commands(root):
        command = cli.get_command(root, name)
        assert command is not None
        blocks += _command_section(click.Context(command, parent=root, info_name=name))
    return _page(*blocks)


def _command_section(context: click.Context) -> list[str]:
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    blocks = [f"## {context.command_path}", f"`{usage}`"]
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        # click marks a paragraph that must keep its lines with a backspace.
        if paragraph.startswith("\b"):
            blocks.append(f"```sh\n{inspect.cleandoc(paragraph[1:])}\n```")
        else:
            blocks.append(paragraph)
    records = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
    options = [[f"`{flags}`", meaning] for flags, meaning in filter(None, records)]
    if options:
        blocks.append(_table(["option", "meaning"], options))
    return blocks


def _fields(model: type[BaseModel], schemas: dict[str, Schema]) -> str:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    rows = [
        [f"`{name}`", schema["title"], _default(fields.get(name)), schema.get("description", "")]
        for name, schema in schemas.items()
    ]
    return _table(
        ["field", "takes", "default", "meaning"], sorted(rows, key=lambda row: row[2] != "required")
    )


def _default(field: FieldInfo | None) -> str:
    if field is None:
        return ""
    if field.is_required():
        return "required"
    if field.default in (None, (), {}, ""):
        return ""
    written = TypeAdapter(field.rebuild_annotation()).dump_python(field.default, exclude_defaults=True)
    return f"`{dump({'x': written}, one_line=True).strip().partition(': ')[2].removesuffix('}')}`"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _page(*blocks: str) -> str:
    return "\n\n".join(filter(None, [NOTICE, *blocks])) + "\n"
