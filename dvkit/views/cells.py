"""Values as the cells of a table on a page, or of a CSV file."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dvkit import formatting

# Spreadsheets also take the full-width forms of = + - @ for the start of a formula.
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_TOTALS = ("source", "target", "rejects", "gap")
_LOOK_OF_SIDE = {"source": "before", "target": "after"}
_ABSENT_SIDE = {"missing": "target", "extra": "source"}


@dataclass(frozen=True)
class GridCell:
    """A value as a table shows it."""

    text: str
    look: str = ""
    """Its CSS classes: `number`, `empty`, `before` or `after`, or several."""


@dataclass(frozen=True)
class RecordTable:
    """Rows that need not all have the same columns."""

    records: Sequence[Mapping[str, Any]]
    is_diff: bool = False
    """Whether the rows come from a diff, whose changed values are marked."""

    @property
    def columns(self) -> list[str]:
        """All names, apart from that of a group which is the whole table in every row."""
        names = dict.fromkeys(name for record in self.records for name in record)
        return [name for name in names if any(record.get(name, {}) != {} for record in self.records)]

    def is_numeric(self, column: str) -> bool:
        return any(formatting.is_number(record.get(column)) for record in self.records)

    def rows(self) -> list[list[GridCell]]:
        columns = self.columns
        make_cell = _diff_cell if self.is_diff else _record_cell
        return [[make_cell(record, name) for name in columns] for record in self._lined_up_records()]

    def _lined_up_records(self) -> list[dict[str, Any]]:
        """The records with equally many decimals in each column of floats that holds amounts."""
        records = [dict(record) for record in self.records]
        for name in self.columns:
            with_floats = [record for record in records if isinstance(record.get(name), float)]
            places = _common_places([record[name] for record in with_floats])
            if places is None:
                continue
            for record in with_floats:
                record[name] = Decimal(f"{record[name]:.{places}f}")
        return records

    def csv(self) -> str:
        columns = self.columns
        rows = [[record.get(name) for name in columns] for record in self.records]
        return to_csv([columns, *rows])


def _common_places(numbers: Sequence[float]) -> int | None:
    """0 if all are whole, 2 if all are in cents, and otherwise None: no digit may be lost or invented."""
    for places in (0, 2):
        if all(Decimal(f"{number:.{places}f}") == Decimal(str(number)) for number in numbers):
            return places
    return None


def _record_cell(record: Mapping[str, Any], name: str) -> GridCell:
    is_total = name in _TOTALS and "measure" in record
    return cell(record.get(name, {}), is_amount=is_total)


def _diff_cell(record: Mapping[str, Any], name: str) -> GridCell:
    """Blank on the side that lacks the row, and marked on both sides where the value changed."""
    column, _, side = name.rpartition("_")
    is_absent = side == _ABSENT_SIDE.get(record.get("difference", ""))
    if record.get(name) is None and (is_absent or name == "changed"):
        return GridCell("")
    plain = _record_cell(record, name)
    has_changed = f", {column}, " in f", {record.get('changed')}, "
    if side in _LOOK_OF_SIDE and has_changed:
        return GridCell(plain.text, f"{plain.look} {_LOOK_OF_SIDE[side]}".strip())
    return plain


def cell(value: Any, is_amount: bool = False) -> GridCell:
    """Only amounts are rounded and grouped. Any other number may be a key, or the very fault."""
    if value is None:
        return GridCell("empty", "empty")
    if formatting.is_number(value):
        return GridCell(formatting.number(value) if is_amount else _exact(value), "number")
    if isinstance(value, Mapping):
        return GridCell(formatting.segment(value))
    return GridCell(formatting.text(value))


def to_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    out = io.StringIO()
    csv.writer(out).writerows(map(_for_spreadsheet, row) for row in rows)
    return out.getvalue()


def _for_spreadsheet(value: Any) -> str:
    if value is None:
        return ""
    if formatting.is_number(value):
        return _exact(value)
    if isinstance(value, Mapping):
        value = formatting.segment(value)
    text = value.hex() if isinstance(value, bytes) else str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _exact(value: Any) -> str:
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
