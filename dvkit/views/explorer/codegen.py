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
from dvkit.tables.calendar_step import MONTHS_IN_UNIT
from dvkit.tables.connection import Connection
from dvkit.tables.period import period_text
from dvkit.tables.table import INTERNAL, Table
from dvkit.tables.window import Window, span_length


def variables() -> dict[str, Any]:
    """The notebook's own variables, if this runs in one."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return {name: value for name, value in shell.user_ns.items() if name[0] != "_"} if shell else {}


def variable(wanted: Callable[[Any], bool]) -> str | None:
    return next((name for name, value in variables().items() if wanted(value)), None)


def as_python(check: Check, settings: Mapping[str, Any], window: Window | None, day: date | None) -> str:
    script = _Script()
    made = script.model(check, lines=True)
    when = {"date": window.last_day if window else day} if day or window else {}
    if window and not window.whole_days:
        when = {"until": window.end}
    elif window and not _is_own_window(check, settings, window):
        when = {"period": period_text(window)}
    options = when | {name: value for name, value in settings.items() if name not in script.inherited}
    arguments = ", ".join(f"{name}={_literal(value)}" for name, value in options.items())
    parts = [
        sorted(script.imports, reverse=True),
        script.preamble,
        [f"check = {made}", f"check.run({arguments})"],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts if lines) + "\n"


def _is_own_window(check: Check, settings: Mapping[str, Any], window: Window) -> bool:
    """Whether a run for the window's last day has this window without being given a period."""
    if window.by_load_time or not check.tables:
        return True
    table = check.tables[-1]
    span = check.window or table.window or settings.get("window") or "1d"
    if window.calendar:
        return span == window.unit
    if table.snapshot or span in ("all", "since_last_run"):
        return True
    return span not in MONTHS_IN_UNIT and span_length(span) == window.length


def as_yaml(check: Check, settings: Mapping[str, Any]) -> str:
    """An item for the suite file that the tables came from or, where there is none, a whole suite."""
    tables = list(_tables_in(check))
    if all(table.settings.get("path") for table in tables):
        return check.to_yaml()
    engines = {table.connection for table in tables if table.connection}
    if len({engine.name for engine in engines}) < len(engines):
        return '# Two connections have the same name. Give each its own, with dv.connect(..., name="...").\n'
    connections = {
        e.name: _address(e) or f"${{{_url_name(e)}}}" for e in sorted(engines, key=lambda e: e.name)
    }
    notes = [f"# First save the DataFrame as {t.name}.parquet.\n" for t in tables if t.frame is not None]
    # A table that a suite declared has to be spelt out here, where that suite is unknown.
    named = {table.name: table.definition() for table in tables if table.declared}
    sections = {**settings, "connections": connections, "tables": named, "checks": [check.definition()]}
    text = dump({name: section for name, section in sections.items() if section})
    for engine in engines:
        text = text.replace(f"$${{{_url_name(engine)}}}", f"${{{_url_name(engine)}}}")
    return "".join(notes) + text


class _Script:
    def __init__(self) -> None:
        self.imports = {"import dvkit as dv"}
        self.preamble: list[str] = []
        self.inherited: set[str] = set()
        """The settings that tables bring along from their suite."""
        self._named: dict[object, str] = {}

    def model(self, check: Check, lines: bool = False) -> str:
        kind = type(check)
        maker = f"dv.{kind.__name__}" if getattr(dvkit, kind.__name__, None) is kind else kind.__name__
        if "." not in maker and kind.__module__ != "__main__":
            self.imports.add(f"from {kind.__module__} import {kind.__name__}")
        order = list(check.definition())
        fields = sorted(self._fields(check).items(), key=lambda field: order.index(field[0]))
        arguments = [f"{name}={value}" for name, value in fields]
        if lines:
            return f"{maker}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
        return f"{maker}({', '.join(arguments)})"

    def _fields(self, model: BaseModel, *left_out: str) -> dict[str, str]:
        dumped = model.model_dump(exclude_defaults=True, exclude=set(left_out))
        return {
            name: self._value(getattr(model, name))
            if any(_tables_in(getattr(model, name)))
            else _literal(plain)
            for name, plain in dumped.items()
        }

    def _value(self, value: Any) -> str:
        if isinstance(value, Table):
            return self._table(value)
        if isinstance(value, Check):
            return self.model(value)
        if isinstance(value, BaseModel):
            return _braced(self._fields(value))
        if isinstance(value, Mapping):
            return _braced({name: self._value(each) for name, each in value.items()})
        if isinstance(value, tuple | list):
            return self._value(value[0]) if len(value) == 1 else f"[{', '.join(map(self._value, value))}]"
        return _literal(value)

    def _table(self, table: Table) -> str:
        path = table.settings.get("path")
        engine = table.connection
        inline = engine and table.name.casefold() == f"{engine.name}.{table.table}".casefold()
        name = variable(lambda value: value is table)
        if name or (table.declared and not inline):
            self.inherited |= set(table.settings)
            return name or f"{self._suite(path)}.tables[{_literal(table.name)}]"
        fields = self._fields(table, "connection", "frame", "table", "sql", "file", *INTERNAL)
        if engine:
            maker = f"{self._connection(engine, path)}.{'table' if table.table else 'query'}"
            origin = _literal(table.table or table.sql)
        else:
            maker = "dv.table"
            origin = _literal(table.file) if table.file else variable(lambda v: v is table.frame) or "frame"
        named = table.name != (table.file.stem if table.file else table.table or "frame")
        rest = (f"{field}={value}" for field, value in fields.items() if field != "name" or named)
        return f"{maker}({', '.join([origin, *rest])})"

    def _suite(self, path: Any) -> str:
        known = variable(lambda value: isinstance(value, Suite) and value.path == path)
        return known or self._assigned(path, "suite", f"dv.Suite.load({_literal(path)})")

    def _connection(self, engine: Engine, suite: Path | None) -> str:
        known = variable(lambda value: isinstance(value, Connection) and value.engine is engine)
        if known:
            return known
        if suite:
            return f"{self._suite(suite)}.connections[{_literal(engine.name)}]"
        address = _address(engine)
        if not address:
            self.imports.add("import os")
        target = _literal(address) if address else f"os.environ[{_literal(_url_name(engine))}]"
        return self._assigned(engine, engine.name, f"dv.connect({target}, name={_literal(engine.name)})")

    def _assigned(self, thing: object, stem: str, code: str) -> str:
        if thing not in self._named:
            name = stem if stem.isidentifier() and not keyword.iskeyword(stem) else "database"
            while name in (*variables(), *self._named.values(), "dv", "os", "check"):
                name += "_"
            self._named[thing] = name
            self.preamble.append(f"{name} = {code}")
        return self._named[thing]


def _tables_in(value: Any) -> Iterator[Table]:
    if isinstance(value, Table):
        yield value
        yield from _tables_in(value.lookups)
    elif isinstance(value, BaseModel):
        yield from _tables_in(vars(value))
    elif isinstance(value, Mapping | tuple | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _tables_in(each)


def _address(engine: Engine) -> str | None:
    """Where it is, if that is all that it takes to get there: no password, and no option."""
    has_options = getattr(getattr(engine, "url", None), "query", None)
    findable = "://" in engine.address or Path(engine.address).is_file()
    return engine.address if findable and MASK not in engine.address and not has_options else None


def _url_name(engine: Engine) -> str:
    return re.sub(r"^(?=\d)|[^A-Z0-9]", "_", engine.name.upper()) + "_URL"


def _braced(items: Mapping[Any, str]) -> str:
    return "{" + ", ".join(f"{_literal(name)}: {value}" for name, value in items.items()) + "}"


def _literal(value: Any) -> str:
    """Python that needs no import. Fields read text as the dates and exact numbers that they want."""
    if isinstance(value, Mapping):
        return _braced({name: _literal(each) for name, each in value.items()})
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float | Decimal):
        exact = Decimal(str(value))
        return f"{exact:f}" if exact.is_finite() and Decimal(repr(float(exact))) == exact else f'"{value}"'
    if value is None or isinstance(value, int | bytes):
        return repr(value)
    if isinstance(value, Path) and value.is_relative_to(Path.cwd()):
        value = value.relative_to(Path.cwd()).as_posix()
    return json.dumps(str(value), ensure_ascii=False)
