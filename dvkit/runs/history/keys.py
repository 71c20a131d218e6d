"""Which results of different runs belong to the same check. The keys are part of the stored format."""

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
_HANDLING = frozenset(Check.model_fields) - {"where"}
_BOUNDS = {"min", "max", "equals", "expected", "max_age", "deadline", "allow_added"}
_JUDGING = _HANDLING | _BOUNDS | {"lookback", "exclude", "sensitivity", "method"}
_MANNER = sorted(_JUDGING - {"name", "id", "on_fail", "window"})
_PICKING_ROWS = ("table", "sql", "sheet", "where", "time", "loaded_at", "snapshot")
_JSON = json.JSONEncoder(sort_keys=True, default=str)


def digest(data: Any) -> str:
    return sha256(_JSON.encode(data).encode()).hexdigest()[:16]


class Keys:
    """The keys of a suite's checks, and of the parts into which they expand."""

    def __init__(self, checks: Sequence[Check], folder: Path, span: str) -> None:
        self._checks, self._folder, self._span = checks, folder, span
        self._known: dict[int, tuple[Check, str]] = {}

    def of_result(self, result: Result) -> str:
        if result.check:
            return self.of(result.check)
        window = result.window
        extent = window and ("since_last_run" if window.by_load_time else window.length.total_seconds())
        return digest([result.kind, result.table, extent])

    def of(self, check: Check) -> str:
        """Checks that differ only in how they are judged are numbered in the suite's order."""
        twins = self._twins.setdefault(definition := self._definition(check), [])
        if (manner := _manner(check)) not in twins:
            twins.append(manner)
        return f"{definition}-{number}" if (number := twins.index(manner)) else definition

    @property
    def definitions(self) -> list[str]:
        """The keys of the suite's checks, as far as they are known without running it."""
        return sorted({self._definition(check) for check in _foreseen(self._checks)})

    @cached_property
    def _twins(self) -> dict[str, list[object]]:
        # Counted over the whole suite, so that a run of selected checks numbers them alike.
        twins: dict[str, list[object]] = {}
        for check in _foreseen(self._checks):
            twins.setdefault(self._definition(check), []).append(_manner(check))
        return twins

    def _definition(self, check: Check) -> str:
        if id(check) not in self._known:
            # A row rule's bounds decide which rows are counted.
            fields = self._fields(check, _HANDLING if isinstance(check, RowRule) else _JUDGING)
            spans = [check.window or table.window or self._span for table in check.tables]
            spans = [span for span, table in zip(spans, check.tables, strict=True) if _timed(table)]
            derived = [_derived_in(table, fields) for table in check.tables]
            # Holding the check keeps its `id` from being reused.
            self._known[id(check)] = (
                check,
                digest([check.id or check.name, check.kind, fields, spans, derived]),
            )
        return self._known[id(check)][1]

    def _fields(self, model: BaseModel, ignored: frozenset[str]) -> dict[str, Any]:
        # Defaults are left out, so that a field which a later version adds changes no key.
        defaults, given = _defaults(type(model)), vars(model)
        return {
            name: self._plain(given[name])
            for name in model.model_fields_set - ignored
            if type(given[name]) is not type(defaults[name]) or given[name] != defaults[name]
        }

    def _plain(self, value: Any) -> Any:
        if isinstance(value, str):
            return value
        if isinstance(value, list | tuple):
            return [self._plain(each) for each in value]
        if isinstance(value, Table):
            fields = {name: given for name in _PICKING_ROWS if (given := getattr(value, name))}
            return {"from": self._origin(value), **fields}
        if isinstance(value, BaseModel):
            return self._fields(value, frozenset({"tolerance", "warn_above"}))
        if isinstance(value, dict):
            return {str(name): self._plain(each) for name, each in value.items()}
        if callable(value):
            return getattr(value, "__qualname__", type(value).__qualname__)
        return sorted(map(str, value)) if isinstance(value, set | frozenset) else value

    def _origin(self, table: Table) -> str:
        """No address and no absolute path that a new password or a moved folder would change."""
        if table.file:
            inside = table.file.is_relative_to(self._folder)
            return (table.file.relative_to(self._folder) if inside else table.file).as_posix()
        return table.connection.name if table.connection else table.name


@cache
def _defaults(model: type[BaseModel]) -> dict[str, Any]:
    return {name: field.get_default(call_default_factory=True) for name, field in model.model_fields.items()}


def _timed(table: Table) -> bool:
    return bool(table.time or table.loaded_at)


def _manner(check: Check) -> object:
    return list(map(vars(check).get, _MANNER))


def _derived_in(table: Table, fields: dict[str, Any]) -> dict[str, str]:
    """The derived columns that the check mentions, and those that they mention in turn."""
    found: dict[str, str] = {}
    text = str(list(fields.values())) if table.derive else ""
    while more := {
        name: sql
        for name, sql in table.derive.items()
        if name not in found and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.I)
    }:
        found |= more
        text = " ".join(more.values())
    return found


def _foreseen(checks: Sequence[Check]) -> Iterator[Check]:
    """The checks and their follow-ups, with lists of tables and columns taken apart."""
    for check in checks:
        lists = {
            field: getattr(check, field)
            for field, kind in (("table", TableCheck), ("column", ColumnCheck))
            if isinstance(check, kind) and len(getattr(check, field)) > 1
        }
        for each in product(*lists.values()):
            part = {field: (one,) for field, one in zip(lists, each, strict=True)}
            yield check.model_copy(update=part) if part else check
        yield from _foreseen(check.on_fail)
