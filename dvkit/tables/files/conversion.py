"""Turns the text grids of one or more files into a typed table.

The grids are stacked by column name as the temporary table `cells`. `_Converter` then writes the SQL that
reads each column as numbers, dates, booleans or text.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError, suggestion
from dvkit.tables.files.columns import TextColumn, UnreadableColumnError
from dvkit.tables.files.dates import DATES, DateColumn, formatted_sql
from dvkit.tables.files.grid import Grid
from dvkit.tables.files.names import AS_WRITTEN, file_columns, identifier
from dvkit.tables.files.numbers import holds_numbers, number_sql, proven_marks
from dvkit.tables.files.options import FileOptions
from dvkit.tables.files.paths import uneven_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


# So many cells of a column hint at which kinds of value to look for first.
SAMPLE_ROWS = 500


def create_table(
    cursor: DuckDBPyConnection,
    table: str,
    grids: Sequence[Grid],
    files: Sequence[str],
    labels: Sequence[str],
    options: FileOptions,
) -> dict[str, str]:
    """Create the table, and give the message for each column that is left out.

    `labels` are the files' values in the column `_file`, if there is to be one.
    """
    headers = [grid.names() for grid in grids]
    uneven = _uneven_columns(grids, headers, files, options)
    names, native = _stack(cursor, grids, headers)
    as_text = {name.lower() for name in options.text}
    for name in as_text - {name.lower() for name in names.values()}:
        raise DvkitError(
            f"text names {name}, but {files[0]} has no such column. {suggestion(name, names.values())}"
        )
    left_out = {name: uneven[name.lower()] for name in names.values() if name.lower() in uneven}
    names = {cell: name for cell, name in names.items() if name not in left_out}

    sample = cursor.execute(f"SELECT {', '.join(names) or 1} FROM cells LIMIT {SAMPLE_ROWS}").fetchall()
    columns = {
        cell: TextColumn(cursor, cell, name, files, [row[at] for row in sample])
        for at, (cell, name) in enumerate(names.items())
        if name.lower() not in as_text
    }
    converter = _Converter(columns, native, {grid.usual_mark for grid in grids}, options)
    select = []
    for cell, name in names.items():
        try:
            sql = converter.sql(columns[cell]) if cell in columns else cell
            select.append(f"{sql} AS {identifier(name)}")
        except UnreadableColumnError as error:
            left_out[name] = str(error)
    for column in converter.kept_as_written():
        if column.name not in left_out:
            select.append(f"{column.value} AS {identifier(AS_WRITTEN + column.name)}")
    if not select:
        raise DvkitError(next(iter(left_out.values()), f"{files[0]} has no columns."))
    select += file_columns(labels, "file + 1", [*names.values(), *left_out])
    cursor.execute(f"CREATE OR REPLACE TABLE {identifier(table)} AS SELECT {', '.join(select)} FROM cells")
    return left_out


def _uneven_columns(
    grids: Sequence[Grid], headers: Sequence[dict[int, str]], files: Sequence[str], options: FileOptions
) -> dict[str, str]:
    """The message for each column that some file with rows lacks, by its name in lower case."""
    if len(grids) == 1:
        return {}
    with_rows = {
        file: list(header.values())
        for file, grid, header in zip(files, grids, headers, strict=True)
        if grid.fetch("LIMIT 1")
    }
    known = {name.lower() for names in with_rows.values() for name in names}
    for file, header in zip(files, headers, strict=True):
        if known and known.isdisjoint(map(str.lower, header.values())):
            raise DvkitError(
                f"{file} has no rows and none of the other files' columns. Export it again, or remove it."
            )
    return uneven_columns(with_rows, options.optional)


class _Converter:
    """Writes the SQL that gives each column its type. What one column leaves open, the others may settle.

    `native` are the columns with a workbook's own numbers, and `suggested_marks` the decimal marks that
    the kinds of file suggest.
    """

    def __init__(
        self,
        columns: dict[str, TextColumn],
        native: set[str],
        suggested_marks: set[str | None],
        options: FileOptions,
    ) -> None:
        self._columns = columns
        self._native = native
        self._suggested_marks = suggested_marks
        self._options = options
        self._dates = {
            cell: DateColumn(column) for cell, column in columns.items() if column.is_mostly(DATES)
        }
        self._marks = {
            cell: proven_marks(column) for cell, column in columns.items() if holds_numbers(column)
        }

    def sql(self, column: TextColumn) -> str:
        if column.is_empty:
            # Nothing tells its type, and as text it could be neither summed nor ranged.
            return "NULL"
        if "error" in column.kinds:
            column.refuse(column.is_a("error"), "is a spreadsheet error. Mend its formula")
        time_format = self._options.time_format
        formatted = formatted_sql(column, time_format) if time_format else None
        if formatted:
            return formatted
        if column.cell in self._marks:
            return number_sql(column, self._decimal_mark(column))
        if column.cell in self._dates:
            return self._dates[column.cell].sql(time_format, self._usual_order)
        return f"({column.value})::BOOLEAN" if column.kinds == {"boolean"} else column.cell

    def kept_as_written(self) -> Iterator[TextColumn]:
        """The numbers and dates whose text is kept too: beside a column of text, 1.10 and +49 are codes."""
        for cell in self._marks | self._dates:
            column = self._columns[cell]
            is_plain = column.kinds in ({"bare whole"}, {"bare day"}, {"bare time"})
            # A workbook's own numbers have no spelling.
            if not is_plain and cell not in self._native:
                yield column

    def _decimal_mark(self, column: TextColumn) -> str | None:
        if self._options.decimal:
            return self._options.decimal
        proven = self._marks[column.cell]
        # In files of different styles, one file's 2,5 does not explain another's 1.234.
        if proven and (len(self._suggested_marks) == 1 or "either" not in column.kinds):
            return proven[0]
        return "." if column.cell in self._native else self._usual_mark

    @cached_property
    def _usual_mark(self) -> str | None:
        """The decimal mark on which all columns and files agree."""
        # A workbook's own numbers say nothing of its text.
        proven = {mark for cell in self._marks.keys() - self._native for mark in self._marks[cell]}
        # Semicolons speak against a decimal point, but alone they do not prove a comma.
        if not proven and self._suggested_marks != {"."}:
            return None
        return _only(proven | (self._suggested_marks - {None}))

    @cached_property
    def _usual_order(self) -> str | None:
        """The order of day and month on which all columns that prove one agree."""
        return _only(each.orders[0] for each in self._dates.values() if len(each.orders) == 1)


def _only(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _stack(
    cursor: DuckDBPyConnection, grids: Sequence[Grid], headers: Sequence[dict[int, str]]
) -> tuple[dict[str, str], set[str]]:
    """Join the grids by column name as `cells`. Gives the names, and those with a workbook's numbers."""
    # One plain file is used where it lies. A view would be bound anew, whole, for each column's queries.
    in_place = len(grids) == 1 and not grids[0].is_padded
    known: dict[str, tuple[str, str]] = {}
    native = set()
    selects = []
    for number, grid in enumerate(grids):
        select = [f"{number} AS file"]
        for at, name in headers[number].items():
            cell, _ = known.setdefault(name.lower(), (f"c{at}" if in_place else f"v{len(known)}", name))
            select.append(f"nullif(trim(c{at}), '') AS {cell}" if grid.is_padded else f"c{at} AS {cell}")
            if at in grid.number_columns:
                native.add(cell)
        selects.append(f"SELECT {', '.join(select)} FROM {grid.table}")
    if in_place:
        cursor.execute(f"ALTER TABLE {grids[0].table} RENAME TO cells")
        cursor.execute("ALTER TABLE cells ADD file INT DEFAULT 0")
    else:
        columns = "".join(f", {cell} VARCHAR" for cell, _ in known.values())
        cursor.execute(f"CREATE TEMP TABLE cells (file INT{columns})")
        for grid, rows in zip(grids, selects, strict=True):
            cursor.execute(f"INSERT INTO cells BY NAME {rows}; DROP TABLE {grid.table}")
    return dict(known.values()), native
