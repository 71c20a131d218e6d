"""One file's cells as a DuckDB table of text, with columns c0, c1 and so on, in the file's order."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError
from dvkit.files.layout import Row, filled
from dvkit.files.names import column_names, literal
from dvkit.files.options import MOST_ROW_BYTES

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass
class Grid:
    connection: DuckDBPyConnection
    table: str
    scratch: Path
    headings: Row = ()
    # The decimal mark that the kind of file suggests, and the columns where it is certain.
    usual_mark: str | None = None
    number_columns: set[int] = field(default_factory=set)
    is_padded: bool = False
    ends_short: bool = False
    """Whether it stops without a line end, in the only row that has too few cells."""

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

    def last_place(self) -> int | None:
        return max(self.fetch("ORDER BY rowid DESC LIMIT 1"), default=None)

    def fetch(self, clause: str) -> dict[int, Row]:
        """Some rows by their place, each cell stripped."""
        found = self.connection.execute(f"SELECT rowid, * FROM {self.table} {clause}").fetchall()
        return {place: [(cell or "").strip() for cell in row] for place, *row in found}

    def read_scratch(self, separator: str = ",", crlf: bool = False) -> None:
        """Fill the table from the scratch file, which must be strict CSV with no ragged row."""
        # DuckDB misreads rows when told of CRLF, and unaided takes a quoted line break for a row's end.
        line_end = "" if crlf else r"new_line = '\n', "
        columns = ", ".join(f"{cell}: 'VARCHAR'" for cell in self.cells)
        self.connection.execute(
            f"CREATE TEMP TABLE {self.table} AS FROM read_csv({literal(str(self.scratch))}, "
            f"columns = {{{columns}}}, delim = {literal(separator)}, quote = '\"', escape = '\"', "
            "header = false, auto_detect = false, strict_mode = true, hive_partitioning = false, "
            f"{line_end}max_line_size = {MOST_ROW_BYTES})"
        )

    def read_rows(self, rows: Iterable[Row], rows_above: int) -> None:
        """Fill the table from rows of any length."""
        width = len(self.headings)
        with self.scratch.open("w", encoding="utf-8", newline="") as file:
            write = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow
            for number, row in enumerate(rows, rows_above + 1):
                if len(row) != width:
                    if extra := filled(row[width:]):
                        raise DvkitError(
                            f"row {number} has more cells than the {width} column names: {extra[0][:60]!r} "
                            "is left over. Put values that hold the separator in quotes, name the "
                            "column, or set header or separator."
                        )
                    row = [*row[:width], *[""] * (width - len(row))]
                write(row)
        self.read_scratch()
