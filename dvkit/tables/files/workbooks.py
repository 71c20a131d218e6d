"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import datetime as dt
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError, suggestion
from dvkit.tables.files.grid import Grid
from dvkit.tables.files.layout import FIRST_ROWS
from dvkit.tables.files.options import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS, FileOptions

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_workbook(path: Path, grid: Grid, options: FileOptions) -> None:
    """Fill the grid from a workbook's sheet."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise DvkitError(f"it is past the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV or Parquet.")
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _sheet(workbook, options.sheet)
    except CalamineError as error:
        raise DvkitError(
            f"it is no readable workbook ({error}). Save it again, without a password."
        ) from error
    if sheet.height * sheet.width > MAX_WORKBOOK_CELLS:
        raise DvkitError(f"sheet {sheet.name} is past the limit of {MAX_WORKBOOK_CELLS:,} cells.")

    def written(position: int, cell: object) -> str:
        if isinstance(cell, str):
            return cell.replace("\0", "")
        if isinstance(cell, float):
            if cell.is_integer() and abs(cell) < 2**53:
                return str(int(cell))
            grid.number_columns.add(position)
            # A spreadsheet shows and promises 15 digits; what lies beyond is binary noise.
            digits = format(Decimal(f"{cell:.15g}"), "f") if 1e-15 < abs(cell) < 1e15 else f"{cell:.16e}"
            return digits.replace(".", options.decimal or ".")
        if isinstance(cell, CellError):
            return "" if cell.value == "#N/A" else cell.value
        if isinstance(cell, dt.timedelta):
            minutes, seconds = divmod(abs(round(cell.total_seconds())), 60)
            sign = "-" if cell.days < 0 else ""
            return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        return str(cell)

    cells = sheet.iter_rows(preserve_errors=True) if sheet.start else ()
    rows = ([written(*each) for each in enumerate(row)] for row in cells)
    first = list(islice(rows, FIRST_ROWS + (options.header or 0)))
    grid.set_header(first, options.header)
    grid.read_rows(chain(first[grid.rows_above :], rows))


def _sheet(workbook: CalamineWorkbook, wanted: str | int | None) -> CalamineSheet:
    """The sheet asked for, or else the only visible one that holds a table."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = workbook.sheet_names
    if wanted is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {name.strip().casefold(): name for name in names}
        name = known.get(str(wanted).strip().casefold())
        if name:
            return workbook.get_sheet_by_name(name, load_merged_cells=False)
        raise DvkitError(f"it has no sheet {wanted}. {suggestion(str(wanted), names)}")
    sheets = [
        workbook.get_sheet_by_name(each.name, load_merged_cells=False)
        for each in workbook.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    sheets = [sheet for sheet in sheets if sheet.start]
    sheets = [sheet for sheet in sheets if not _is_prose(sheet)] or sheets
    if len(sheets) != 1:
        listed = ", ".join(sheet.name for sheet in sheets) or "none"
        raise DvkitError(
            f"it has {len(sheets)} visible sheets with data ({listed}). Set sheet to the one meant."
        )
    return sheets[0]


def _is_prose(sheet: CalamineSheet) -> bool:
    """A cover or a read-me: a few lines of words in one column."""
    return (
        sheet.width == 1
        and sheet.height <= 20
        and all(isinstance(cell, str) for (cell,) in sheet.to_python())
    )
