"""From a path or a glob to a typed table."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError
from dvkit.tables.files.conversion import create_table
from dvkit.tables.files.delimited import read_delimited, replace_null_markers
from dvkit.tables.files.delta import copy_current_version, is_delta_table
from dvkit.tables.files.grid import FileNotes, Grid
from dvkit.tables.files.non_data import leave_out_non_data
from dvkit.tables.files.options import MAX_ROW_BYTES, FileOptions
from dvkit.tables.files.parquet import PARQUET_SUFFIXES, create_view
from dvkit.tables.files.paths import file_labels, paths_of, refuse_table_formats
from dvkit.tables.files.workbooks import WORKBOOK_SUFFIXES, read_workbook

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

OTHER_SUFFIXES = {".json", ".jsonl", ".ndjson", ".xml", ".html", ".pdf", ".zip", ".db", ".duckdb", ".sqlite"}


def is_table_file(path: Path) -> bool:
    """Whether a file in a folder is taken for a table."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_hidden = path.name.startswith((".", "~$"))
    return (
        suffix in {".csv", ".tsv", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES} and not is_hidden and path.is_file()
    )


def load(
    connection: DuckDBPyConnection,
    name: str,
    source: str | Path,
    options: FileOptions,
    on_read: Callable[[FileNotes], object] | None = None,
) -> dict[str, str]:
    """Make a file, all files that match a glob, or a Delta table the table or view `name`.

    A column that cannot be typed without a guess, or that some of the files lack, is left out. The result
    maps each such column to the message for whoever asks for it. `on_read` is told how each text file
    or workbook was read.
    """
    import duckdb

    try:
        if is_delta_table(Path(source)):
            with connection.cursor() as cursor:
                copy_current_version(cursor, name, Path(source))
            return {}
        paths = paths_of(source)
        refuse_table_formats(paths)
        labels = file_labels(source, paths)
        # A cursor of its own takes the temporary tables with it when it closes.
        with connection.cursor() as cursor:
            if all(path.suffix.lower() in PARQUET_SUFFIXES for path in paths):
                return create_view(cursor, name, paths, labels, options)
            with TemporaryDirectory(prefix="dvkit-") as folder:
                grids = [
                    _read(path, Grid(cursor, f"grid_{number}", Path(folder, f"{number}.csv")), options)
                    for number, path in enumerate(paths)
                ]
            if on_read:
                for path, grid in zip(paths, grids, strict=True):
                    on_read(FileNotes(path, grid.encoding, sorted(grid.left_out)))
            return create_table(cursor, name, grids, [str(path) for path in paths], labels, options)
    except duckdb.InterruptException:
        raise
    except (OSError, duckdb.Error) as error:
        raise DvkitError(f"Cannot read {source}: {str(error).splitlines()[0]}") from error


def _read(path: Path, grid: Grid, options: FileOptions) -> Grid:
    import duckdb

    suffix = path.suffix.lower()
    try:
        if suffix in PARQUET_SUFFIXES:
            raise DvkitError("the pattern matches both Parquet and other files. Narrow it.")
        if suffix in OTHER_SUFFIXES:
            raise DvkitError("only CSV and similar text, Excel, OpenDocument and Parquet files are read.")
        read = read_workbook if suffix in WORKBOOK_SUFFIXES else read_delimited
        read(path, grid, options)
        leave_out_non_data(grid, options.footer)
        replace_null_markers(grid)
    except DvkitError as error:
        raise DvkitError(f"Cannot read {path}: {error}") from error
    except duckdb.InvalidInputException as error:
        raise DvkitError(
            f"Cannot read {path}: a row is past the limit of {MAX_ROW_BYTES:,} bytes."
        ) from error
    grid.scratch.unlink()
    return grid
