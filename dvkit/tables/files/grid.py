"""One file's cells as a DuckDB table of text, and a record of how the file was read."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError
from dvkit.tables.files.layout import Row, filled, find_header, joined
from dvkit.tables.files.names import column_names, literal
from dvkit.tables.files.options import MAX_ROW_BYTES

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True, order=True)
class LeftOutRow:
    number: int
    """As a spreadsheet numbers it, from 1."""
    reason: str
    text: str


@dataclass(frozen=True)
class FileNotes:
    """What results say about how a file was read."""

    path: Path
    encoding: str | None
    """None for UTF-8 and for a workbook."""
    left_out: Sequence[LeftOutRow]


@dataclass
class Grid:
    """The rows below the header, with columns c0, c1 and so on. A row's place is its index among them."""

    connection: DuckDBPyConnection
    table: str
    scratch: Path
    headings: Row = ()
    rows_above: int = 0
    """How many rows of the file stand above the grid's first."""
    titles: list[Row] = field(default_factory=list)
    """The filled rows above the header."""
    left_out: list[LeftOutRow] = field(default_factory=list)
    encoding: str | None = None
    usual_mark: str | None = None
    """The decimal mark that the kind of file suggests."""
    number_columns: set[int] = field(default_factory=set)
    """The columns in which a workbook holds fractions, whose decimal mark is certain."""
    is_padded: bool = False
    short_rows: set[int] = field(default_factory=set)
    """The places of the filled rows that have fewer cells than the header has names."""
    has_last_line_end: bool = True
    has_null_markers: bool = False

    @property
    def cells(self) -> list[str]:
        return [f"c{position}" for position in range(len(self.headings))]

    def names(self) -> dict[int, str]:
        """The name of each column that has a heading or a value, by its position."""
        return {
            at: name
            for at, name in enumerate(column_names(self.headings))
            if self.headings[at].strip() or self.fetch(f"WHERE trim(c{at}) <> '' LIMIT 1")
        }

    def number(self, place: int) -> int:
        """The row's number in the file."""
        return self.rows_above + place + 1

    def count(self) -> int:
        return int(self.connection.execute(f"SELECT count(*) FROM {self.table}").fetchall()[0][0])

    def fetch(self, clause: str) -> dict[int, Row]:
        """Some rows by their place, each cell stripped."""
        found = self.connection.execute(f"SELECT rowid, * FROM {self.table} {clause}").fetchall()
        return {place: [(cell or "").strip() for cell in row] for place, *row in found}

    def delete(self, condition: str) -> list[int]:
        """Delete rows that hold nothing, and give their places."""
        found = self.connection.execute(f"SELECT rowid FROM {self.table} WHERE {condition}").fetchall()
        if found:
            self.connection.execute(f"DELETE FROM {self.table} WHERE {condition}")
        return [place for (place,) in found]

    def leave_out(self, rows: dict[int, Row], reason: str) -> None:
        """Delete these rows, and record them for the results."""
        if not rows:
            return
        self.connection.execute(f"DELETE FROM {self.table} WHERE rowid IN (SELECT unnest({sorted(rows)}))")
        for place, row in rows.items():
            self.left_out.append(LeftOutRow(self.number(place), reason, joined(row)))

    def set_header(self, first_rows: Sequence[Row], header: int | None) -> None:
        """Take the headings from the file's first rows."""
        self.rows_above, self.headings = find_header(first_rows, header)
        for number, row in enumerate(first_rows[: max(self.rows_above - 1, 0)], 1):
            if filled(row):
                self.titles.append(row)
                self.left_out.append(LeftOutRow(number, "above the header", joined(row)))

    def read_scratch(self, separator: str = ",", crlf: bool = False) -> None:
        """Fill the table from the scratch file, which must be strict CSV with no ragged row."""
        # DuckDB misreads rows when told of CRLF, and unaided takes a quoted line break for a row's end.
        line_end = "" if crlf else r"new_line = '\n', "
        columns = ", ".join(f"{cell}: 'VARCHAR'" for cell in self.cells)
        self.connection.execute(
            f"CREATE TEMP TABLE {self.table} AS FROM read_csv({literal(str(self.scratch))}, "
            f"columns = {{{columns}}}, delim = {literal(separator)}, quote = '\"', escape = '\"', "
            "header = false, auto_detect = false, strict_mode = true, hive_partitioning = false, "
            f"{line_end}max_line_size = {MAX_ROW_BYTES})"
        )

    def read_rows(self, rows: Iterable[Row]) -> None:
        """Fill the table from rows of any length."""
        with self.scratch.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(self.padded(rows))
        self.read_scratch()

    def padded(self, rows: Iterable[Row], first_place: int = 0) -> Iterator[Row]:
        """The rows, each as wide as the header. Notes the short ones, and refuses a longer one."""
        width = len(self.headings)
        named = max((at for at, name in enumerate(self.headings, 1) if name.strip()), default=width)
        for place, row in enumerate(rows, first_place):
            if len(row) == width:
                yield row
                continue
            extra = filled(row[width:])
            if extra:
                raise DvkitError(
                    f"row {self.number(place)} has more cells than the {width} column names: "
                    f"{extra[0][:60]!r} is left over. Put values that hold the separator in quotes, name "
                    "the column, or set header, separator or quoting."
                )
            if len(row) < named and filled(row):
                self.short_rows.add(place)
            yield [*row[:width], *[""] * (width - len(row))]
