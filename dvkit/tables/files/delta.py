"""A Delta table's folder, read at its current version through the `deltalake` package."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.errors import DvkitError
from dvkit.tables.files.names import identifier

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LOG_FOLDER = "_delta_log"


def is_delta_table(path: Path) -> bool:
    return (path / LOG_FOLDER).is_dir()


def copy_current_version(cursor: DuckDBPyConnection, name: str, folder: Path) -> None:
    """Copy the rows into the table `name`, batch by batch. Removed and replaced rows are not among them."""
    import pyarrow as pa

    try:
        from deltalake import DeltaTable
    except ImportError:
        raise DvkitError(f'{folder} is a Delta table. To read it, run: pip install "dvkit[delta]"') from None
    try:
        batches = pa.RecordBatchReader.from_stream(DeltaTable(folder).scan())
    except Exception as error:  # The package's errors have no common base.
        reason = str(error).partition("\n")[0]
        raise DvkitError(f"Cannot read the Delta table {folder}: {reason}") from None
    cursor.register("dvkit_delta", batches)
    cursor.execute(f"CREATE OR REPLACE TABLE {identifier(name)} AS FROM dvkit_delta")
