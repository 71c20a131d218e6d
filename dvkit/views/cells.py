"""Values as the cells of a table on a page, or of a CSV file."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dvkit import formatting

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
AMOUNTS = ("source", "target", "rejects", "gap")
SIDES = {"source": "before", "target": "after"}


@dataclass(frozen=True)
class Cell:
    text: str
    look: str = ""
    """`number`, `empty`, `before` or `after`, or several."""


@dataclass(frozen=True)
class Grid:
    """Rows that need not all have the same columns."""

    records: Sequence[Mapping[str, Any]]
    is_diff: bool = False

    @property
    def columns(self) -> list[str]:
        names = dict.fromkeys(name for record in self.records for name in record)
        return [name for name in names if any(record.get(name, {}) != {} for record in self.records)]

    def is_numeric(self, column: str) -> bool:
        return any(_is_number(record.get(column)) for record in self.records)

    def rows(self) -> list[list[Cell]]:
        columns = self.columns
        return [[self._cell(record, name) for name in columns] for record in self.records]

    def _cell(self, record: Mapping[str, Any], name: str) -> Cell:
        found = cell(record.get(name, {}), name in AMOUNTS and "measure" in record)
        column, _, side = name.rpartition("_")
        if not self.is_diff:
            return found
        absent = {"missing": "target", "extra": "source"}.get(record.get("difference", ""))
        if record.get(name) is None and (side == absent or name == "changed"):
            return Cell("")
        if side in SIDES and f", {column}, " in f", {record.get('changed')}, ":
            return Cell(found.text, f"{found.look} {SIDES[side]}".strip())
        return found

    def csv(self) -> str:
        columns = self.columns
        return to_csv([columns, *([record.get(name) for name in columns] for record in self.records)])


def cell(value: Any, is_amount: bool = False) -> Cell:
    """Only amounts are rounded and grouped. Any other number may be a key, or the very fault."""
    if value is None:
        return Cell("empty", "empty")
    if _is_number(value):
        return Cell(formatting.number(value) if is_amount else _exact(value), "number")
    return Cell(formatting.segment(value) if isinstance(value, Mapping) else formatting.text(value))


def to_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows(map(_for_spreadsheet, row) for row in rows)
    return out.getvalue()


def _for_spreadsheet(value: Any) -> str:
    if value is None or _is_number(value):
        return "" if value is None else _exact(value)
    if isinstance(value, Mapping):
        value = formatting.segment(value)
    text = value.hex() if isinstance(value, bytes) else str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _exact(value: Any) -> str:
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
