"""History keys, which say which results of different runs belong to the same check.

A key is a hash of what a check measures: its name or id, kind, tables, fields and window. It leaves out how
the figure is judged, so that a check keeps its past when a limit changes. Keys are part of the stored
format: nothing here may change the key of an existing check.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dvkit.checks.base.check import Check, ColumnCheck, TableCheck
from dvkit.checks.base.row_rule import RowRule
from dvkit.runs.result import Result
from dvkit.tables.table import Table

# These say how a figure is judged, or who hears of it. The figure stays the same, and so does its past.
_COMMON_FIELDS = frozenset(Check.model_fields) - {"where"}
_BOUND_FIELDS = {"min", "max", "equals", "expected", "max_age", "deadline", "allow_added"}
_JUDGING_FIELDS = _COMMON_FIELDS | _BOUND_FIELDS | {"lookback", "exclude", "sensitivity", "method"}
_NESTED_JUDGING_FIELDS = frozenset({"tolerance", "warn_above"})
# These tell apart checks that measure the same thing.
_VARIANT_FIELDS = sorted(_JUDGING_FIELDS - {"name", "id", "on_fail", "window"})
# These decide which rows a table has.
_TABLE_FIELDS = ("table", "sql", "sheet", "where", "time", "loaded_at", "snapshot")
_JSON = json.JSONEncoder(sort_keys=True, default=str)


def digest(data: Any) -> str:
    """A short hash of plain data, which is the same in every process."""
    return sha256(_JSON.encode(data).encode()).hexdigest()[:16]


class Keys:
    """The keys of a suite's checks, and of the parts into which they expand."""

    def __init__(self, checks: Sequence[Check], folder: Path, span: str) -> None:
        """`checks` are all the suite's, even if only some run. `span` is the suite's window."""
        self.checks = checks
        self._folder = folder
        self._span = span
        # Each entry holds its check too, which keeps Python from reusing the `id`.
        self._cache: dict[int, tuple[Check, str]] = {}

    def of(self, check: Check) -> str:
        """A check's key. Checks that differ only in how they are judged are numbered in the suite's order."""
        definition = self._definition(check)
        variants = self._variants.setdefault(definition, [])
        variant = _variant(check)
        if variant not in variants:
            variants.append(variant)
        number = variants.index(variant)
        return f"{definition}-{number}" if number else definition

    def of_result(self, result: Result) -> str:
        """The key of the result's check. One without a check goes by its kind, table and window."""
        if result.check:
            return self.of(result.check)
        extent: str | float | None = None
        if result.window and result.window.by_load_time:
            extent = "since_last_run"
        elif result.window:
            extent = result.window.length.total_seconds()
        return digest([result.kind, result.table, extent])

    @property
    def definitions(self) -> list[str]:
        """The keys of the suite's checks without their numbers, as far as they are known before a run."""
        return sorted({self._definition(check) for check in _expanded(self.checks)})

    @cached_property
    def _variants(self) -> dict[str, list[object]]:
        # Collected over the whole suite, so that a run of selected checks numbers them alike.
        variants: dict[str, list[object]] = {}
        for check in _expanded(self.checks):
            variants.setdefault(self._definition(check), []).append(_variant(check))
        return variants

    def _definition(self, check: Check) -> str:
        """The hash of what the check measures."""
        if id(check) not in self._cache:
            # A row rule's bounds decide which rows are counted, so they are part of what it measures.
            ignored = _COMMON_FIELDS if isinstance(check, RowRule) else _JUDGING_FIELDS
            fields = self._fields(check, ignored)
            timed_tables = [table for table in check.tables if table.time or table.loaded_at]
            spans = [check.window or table.window or self._span for table in timed_tables]
            derived = [_derived_columns(table, fields) for table in check.tables]
            definition = digest([check.id or check.name, check.kind, fields, spans, derived])
            self._cache[id(check)] = (check, definition)
        return self._cache[id(check)][1]

    def _fields(self, model: BaseModel, ignored: frozenset[str]) -> dict[str, Any]:
        """The fields as plain data. Defaults are left out, so that a field added later changes no key."""
        defaults = _defaults(type(model))
        values = vars(model)
        fields = {}
        for name in model.model_fields_set - ignored:
            value = values[name]
            if type(value) is not type(defaults[name]) or value != defaults[name]:
                fields[name] = self._plain(value)
        return fields

    def _plain(self, value: Any) -> Any:
        """The value as data that JSON can hold, and that is the same in every process."""
        if isinstance(value, str):
            return value
        if isinstance(value, list | tuple):
            return [self._plain(each) for each in value]
        if isinstance(value, dict):
            return {str(name): self._plain(each) for name, each in value.items()}
        if isinstance(value, Table):
            return self._plain_table(value)
        if isinstance(value, BaseModel):
            return self._fields(value, _NESTED_JUDGING_FIELDS)
        return _plain_scalar(value)

    def _plain_table(self, table: Table) -> dict[str, Any]:
        fields = {name: getattr(table, name) for name in _TABLE_FIELDS if getattr(table, name)}
        return {"from": self._origin(table), **fields}

    def _origin(self, table: Table) -> str:
        """Where the table is, in a form that a new password or a moved folder does not change."""
        if table.file and table.file.is_relative_to(self._folder):
            return table.file.relative_to(self._folder).as_posix()
        if table.file:
            return table.file.as_posix()
        return table.connection.name if table.connection else table.name


def _plain_scalar(value: Any) -> Any:
    if callable(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return value


@cache
def _defaults(model: type[BaseModel]) -> dict[str, Any]:
    return {name: field.get_default(call_default_factory=True) for name, field in model.model_fields.items()}


def _variant(check: Check) -> object:
    """How the check is judged."""
    values = vars(check)
    return [values.get(name) for name in _VARIANT_FIELDS]


def _derived_columns(table: Table, fields: dict[str, Any]) -> dict[str, str]:
    """The SQL of the derived columns that the fields mention, and of those that they mention in turn."""
    found: dict[str, str] = {}
    text = str(list(fields.values())) if table.derive else ""
    while text:
        mentioned = {
            name: sql
            for name, sql in table.derive.items()
            if name not in found and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.I)
        }
        found |= mentioned
        text = " ".join(mentioned.values())
    return found


def _expanded(checks: Sequence[Check]) -> Iterator[Check]:
    """The checks and their follow-ups, with one check for each of the tables and columns in a list."""
    for check in checks:
        lists: dict[str, Sequence[Any]] = {}
        if isinstance(check, TableCheck) and len(check.table) > 1:
            lists["table"] = check.table
        if isinstance(check, ColumnCheck) and len(check.column) > 1:
            lists["column"] = check.column
        for combination in product(*lists.values()):
            part = {field: (value,) for field, value in zip(lists, combination, strict=True)}
            yield check.model_copy(update=part) if part else check
        yield from _expanded(check.on_fail)
