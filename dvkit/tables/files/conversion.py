"""Joins the grids of one or more files into a typed table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError, suggestion
from dvkit.tables.files.columns import Column, Unreadable
from dvkit.tables.files.date_columns import DATES, DateColumn, formatted_sql
from dvkit.tables.files.grid import Grid
from dvkit.tables.files.names import AS_WRITTEN, identifier
from dvkit.tables.files.number_columns import holds_numbers, number_sql, proven_marks
from dvkit.tables.files.options import FileOptions
from dvkit.tables.files.paths import uneven_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def create_table(
    cursor: DuckDBPyConnection, table: str, grids: Sequence[Grid], files: Sequence[str], options: FileOptions
) -> dict[str, str]:
    """Create the table, and give the message for each column that is left out."""
    headers = [grid.names() for grid in grids]
    filled = [at for at, grid in enumerate(grids) if grids[1:] and grid.fetch("LIMIT 1")]
    known = {name.lower() for at in filled for name in headers[at].values()}
    for file, header in zip(files, headers, strict=True):
        if known and known.isdisjoint(map(str.lower, header.values())):
            raise DvkitError(
                f"{file} has no rows and none of the other files' columns. Export it again, or remove it."
            )
    uneven = uneven_columns({files[at]: list(headers[at].values()) for at in filled}, options.optional)
    names, native = _stack(cursor, grids, headers)
    left_out = {name: uneven[name.lower()] for name in names.values() if name.lower() in uneven}
    as_text = {name.lower() for name in options.text}
    for name in as_text - {name.lower() for name in names.values()}:
        raise DvkitError(
            f"text names {name}, but {files[0]} has no such column. {suggestion(name, names.values())}"
        )
    names = {cell: name for cell, name in names.items() if name not in left_out}
    sample = cursor.execute(f"SELECT {', '.join(names) or 1} FROM cells LIMIT 500").fetchall()
    columns = {
        cell: Column(cursor, cell, name, files, [row[at] for row in sample])
        for at, (cell, name) in enumerate(names.items())
        if name.lower() not in as_text
    }
    dates = {cell: DateColumn(column) for cell, column in columns.items() if column.is_mostly(DATES)}
    marks = {cell: proven_marks(column) for cell, column in columns.items() if holds_numbers(column)}

    # What one column leaves open, the others may settle. A workbook's own numbers say nothing of its text.
    usual_order = _only(each.orders[0] for each in dates.values() if len(each.orders) == 1)
    proven = {mark for cell in marks.keys() - native for mark in marks[cell]}
    suggested = {grid.usual_mark for grid in grids}
    # Semicolons speak against a decimal point, but alone they do not prove a comma.
    usual_mark = _only(proven | suggested - {None}) if proven or suggested == {"."} else None

    def typed(column: Column) -> str:
        cell = column.cell
        if column.is_empty:
            # Nothing tells its type, and as text it could be neither summed nor ranged.
            return "NULL"
        if "error" in column.kinds:
            column.refuse(column.is_a("error"), "is a spreadsheet error. Mend its formula")
        if options.time_format and (formatted := formatted_sql(column, options.time_format)):
            return formatted
        if cell in marks:
            # In files of different styles, one file's 2,5 does not explain another's 1.234.
            own = marks[cell] if len(suggested) == 1 or "either" not in column.kinds else []
            return number_sql(
                column, options.decimal or next(iter(own), "." if cell in native else usual_mark)
            )
        if cell in dates:
            return dates[cell].sql(options.time_format, usual_order)
        return f"({column.value})::BOOLEAN" if column.kinds == {"boolean"} else cell

    select = []
    for cell, name in names.items():
        try:
            select.append(f"{typed(columns[cell]) if cell in columns else cell} AS {identifier(name)}")
        except Unreadable as error:
            left_out[name] = str(error)
    # Beside a column of text, 1.10 and +49 are codes. A workbook's own numbers have no spelling.
    for cell in marks | dates:
        is_plain = columns[cell].kinds in ({"bare whole"}, {"bare day"}, {"bare time"})
        if not (is_plain or cell in native or names[cell] in left_out):
            select.append(f"{columns[cell].value} AS {identifier(AS_WRITTEN + names[cell])}")
    if not select:
        raise DvkitError(next(iter(left_out.values()), f"{files[0]} has no columns."))
    cursor.execute(f"CREATE OR REPLACE TABLE {identifier(table)} AS SELECT {', '.join(select)} FROM cells")
    return left_out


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
    native, selects = set(), []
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
