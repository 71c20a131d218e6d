"""Writes a check as Python that runs in the next cell, and as YAML that a suite file takes."""

import json
import keyword
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import dvkit
from dvkit.checks.base.check import Check
from dvkit.engines.base import Engine
from dvkit.redaction import MASK
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.writing import dump
from dvkit.tables.connection import Connection
from dvkit.tables.table import INTERNAL, Table
from dvkit.tables.window import Window
from dvkit.views.explorer.rerun import time_options

# The generated code uses these names itself.
RESERVED_NAMES = ("dv", "os", "check")


def variables() -> dict[str, Any]:
    """The notebook's own variables, if this runs in one."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if not shell:
        return {}
    return {name: value for name, value in shell.user_ns.items() if not name.startswith("_")}


def variable(wanted: Callable[[Any], bool]) -> str | None:
    """The name of the notebook's first variable whose value is wanted."""
    return next((name for name, value in variables().items() if wanted(value)), None)


def as_python(check: Check, settings: Mapping[str, Any], window: Window | None, day: date | None) -> str:
    """Code that makes the check, and runs it for the window or else the day."""
    script = _Script()
    construction = script.check(check, on_several_lines=True)
    options = time_options(check, settings, window, day)
    options |= {name: value for name, value in settings.items() if name not in script.inherited}
    arguments = ", ".join(f"{name}={_literal(value)}" for name, value in options.items())
    paragraphs = [
        # Reversed, `import` lines come before `from` lines.
        sorted(script.imports, reverse=True),
        script.preamble,
        [f"check = {construction}", f"check.run({arguments})"],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def suite_file_of(check: Check) -> Path | None:
    """The suite file that all the check's tables came from, if there is one."""
    paths = {table.settings.get("path") for table in _tables_in(check)}
    return paths.pop() if len(paths) == 1 else None


def as_yaml(check: Check, settings: Mapping[str, Any]) -> str:
    """An item for the suite file that the tables came from or, where there is none, a whole suite."""
    tables = list(_tables_in(check))
    if all(table.settings.get("path") for table in tables):
        return check.to_yaml()

    engines = sorted({table.connection for table in tables if table.connection}, key=lambda each: each.name)
    connections = {engine.name: _address(engine) or _url_placeholder(engine) for engine in engines}
    if len(connections) < len(engines):
        return '# Two connections have the same name. Give each its own, with dv.connect(..., name="...").\n'
    # A table that a suite declared has to be spelt out here, where that suite is unknown.
    declared = {table.name: table.definition() for table in tables if table.declared}
    sections = {**settings, "connections": connections, "tables": declared, "checks": [check.definition()]}
    text = dump({name: section for name, section in sections.items() if section})
    for placeholder in map(_url_placeholder, engines):
        # `dump` escapes all that looks like a variable, but these are meant as variables.
        text = text.replace(f"${placeholder}", placeholder)
    frames = [table for table in tables if table.frame is not None]
    notes = [f"# First save the DataFrame as {table.name}.parquet.\n" for table in frames]
    return "".join(notes) + text


class _Script:
    """Writes values as Python expressions, and collects the lines that must come before those."""

    def __init__(self) -> None:
        self.imports = {"import dvkit as dv"}
        # The assignments of suites and connections for which the notebook has no variable.
        self.preamble: list[str] = []
        # The settings that tables bring along from their suite.
        self.inherited: set[str] = set()
        self._assigned_names: dict[object, str] = {}

    def check(self, check: Check, on_several_lines: bool = False) -> str:
        """The call that makes the check, with its fields in the order of its YAML."""
        class_name = self._class_name(type(check))
        fields = self._fields(check)
        arguments = [f"{name}={fields[name]}" for name in check.definition() if name in fields]
        if on_several_lines:
            lines = "".join(f"    {argument},\n" for argument in arguments)
            return f"{class_name}(\n{lines})"
        return f"{class_name}({', '.join(arguments)})"

    def _class_name(self, check_class: type[Check]) -> str:
        name = check_class.__name__
        if getattr(dvkit, name, None) is check_class:
            return f"dv.{name}"
        if check_class.__module__ != "__main__":
            self.imports.add(f"from {check_class.__module__} import {name}")
        return name

    def _fields(self, model: BaseModel, *left_out: str) -> dict[str, str]:
        """The code for each field that does not have its default."""
        fields = {}
        for name, plain in model.model_dump(exclude_defaults=True, exclude=set(left_out)).items():
            value = getattr(model, name)
            holds_tables = any(_tables_in(value))
            fields[name] = self._value(value) if holds_tables else _literal(plain)
        return fields

    def _value(self, value: Any) -> str:
        if isinstance(value, Table):
            return self._table(value)
        if isinstance(value, Check):
            return self.check(value)
        if isinstance(value, BaseModel):
            return _dict_code(self._fields(value))
        if isinstance(value, Mapping):
            return _dict_code({name: self._value(each) for name, each in value.items()})
        if isinstance(value, tuple | list):
            items = [self._value(each) for each in value]
            return items[0] if len(items) == 1 else f"[{', '.join(items)}]"
        return _literal(value)

    def _table(self, table: Table) -> str:
        """The notebook's variable for the table, or else its suite's entry, or else a new table."""
        code = variable(lambda value: value is table)
        if not code and _has_suite_entry(table):
            code = f"{self._suite(table.settings.get('path'))}.tables[{_literal(table.name)}]"
        if not code:
            return self._new_table(table)
        self.inherited |= set(table.settings)
        return code

    def _new_table(self, table: Table) -> str:
        fields = self._fields(table, "connection", "frame", "table", "sql", "file", *INTERNAL)
        default_name = table.table or "frame"
        if table.connection:
            connection = self._connection(table.connection, table.settings.get("path"))
            function = f"{connection}.table" if table.table else f"{connection}.query"
            origin = _literal(table.table or table.sql)
        elif table.file:
            function = "dv.table"
            origin = _literal(table.file)
            default_name = table.file.stem
        else:
            function = "dv.table"
            origin = variable(lambda value: value is table.frame) or "frame"
        if table.name == default_name:
            fields.pop("name", None)
        arguments = [origin, *(f"{name}={code}" for name, code in fields.items())]
        return f"{function}({', '.join(arguments)})"

    def _suite(self, path: Any) -> str:
        known = variable(lambda value: isinstance(value, Suite) and value.path == path)
        return known or self._assign(path, "suite", f"dv.Suite.load({_literal(path)})")

    def _connection(self, engine: Engine, suite_path: Path | None) -> str:
        known = variable(lambda value: isinstance(value, Connection) and value.engine is engine)
        if known:
            return known
        if suite_path:
            return f"{self._suite(suite_path)}.connections[{_literal(engine.name)}]"
        address = _address(engine)
        if address:
            target = _literal(address)
        else:
            self.imports.add("import os")
            target = f"os.environ[{_literal(_url_variable(engine))}]"
        return self._assign(engine, engine.name, f"dv.connect({target}, name={_literal(engine.name)})")

    def _assign(self, thing: object, wanted_name: str, code: str) -> str:
        """The variable that holds the thing. The first call adds its assignment, under a free name."""
        if thing not in self._assigned_names:
            is_valid = wanted_name.isidentifier() and not keyword.iskeyword(wanted_name)
            name = wanted_name if is_valid else "database"
            taken = {*variables(), *self._assigned_names.values(), *RESERVED_NAMES}
            while name in taken:
                name += "_"
            self._assigned_names[thing] = name
            self.preamble.append(f"{name} = {code}")
        return self._assigned_names[thing]


def _has_suite_entry(table: Table) -> bool:
    """Whether a suite names the table under `tables:`, and not merely as `connection.table`."""
    if not table.connection:
        return table.declared
    inline_name = f"{table.connection.name}.{table.table}"
    return table.declared and table.name.casefold() != inline_name.casefold()


def _tables_in(value: Any) -> Iterator[Table]:
    """The tables anywhere within a value, with their lookups."""
    if isinstance(value, Table):
        yield value
        yield from _tables_in(value.lookups)
    elif isinstance(value, BaseModel):
        yield from _tables_in(vars(value))
    elif isinstance(value, Mapping):
        yield from _tables_in(list(value.values()))
    elif isinstance(value, tuple | list):
        for each in value:
            yield from _tables_in(each)


def _address(engine: Engine) -> str | None:
    """The engine's address, if that is enough to connect: it needs no password and no option."""
    url = getattr(engine, "url", None)
    if MASK in engine.address or getattr(url, "query", None):
        return None
    if engine.connect_args or engine.max_bytes_billed:
        return None
    can_be_found = "://" in engine.address or Path(engine.address).is_file()
    return engine.address if can_be_found else None


def _url_variable(engine: Engine) -> str:
    """The environment variable that stands for the engine's URL, such as `DW_URL`."""
    return re.sub(r"^(?=\d)|[^A-Z0-9]", "_", engine.name.upper()) + "_URL"


def _url_placeholder(engine: Engine) -> str:
    return "${" + _url_variable(engine) + "}"


def _dict_code(code_by_key: Mapping[Any, str]) -> str:
    items = [f"{_literal(key)}: {code}" for key, code in code_by_key.items()]
    return "{" + ", ".join(items) + "}"


def _literal(value: Any) -> str:
    """Python that needs no import. Fields read text as the dates and exact numbers that they want."""
    if isinstance(value, Mapping):
        return _dict_code({name: _literal(each) for name, each in value.items()})
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float | Decimal):
        return _number_literal(value)
    if value is None or isinstance(value, int | bytes):
        return repr(value)
    if isinstance(value, Path) and value.is_relative_to(Path.cwd()):
        value = value.relative_to(Path.cwd()).as_posix()
    return json.dumps(str(value), ensure_ascii=False)


def _number_literal(value: float | Decimal) -> str:
    """The number, in quotes if a float would not hold it exactly."""
    exact = Decimal(str(value))
    fits_float = exact.is_finite() and Decimal(repr(float(exact))) == exact
    return f"{exact:f}" if fits_float else f'"{value}"'
