"""Parquet files, which are read where they lie."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dvkit.files.matching import uneven_columns
from dvkit.files.names import identifier, literal
from dvkit.files.options import FileOptions

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}


def create_view(
    cursor: DuckDBPyConnection, view: str, paths: Sequence[Path], options: FileOptions
) -> dict[str, str]:
    """Create the view, and give the message for each column that is left out."""
    quoted = {str(path): literal(glob.escape(str(path.absolute()))) for path in paths}
    files = f"read_parquet([{', '.join(quoted.values())}], union_by_name = true)"
    headers = {
        path: cursor.sql(f"FROM read_parquet({file}, hive_partitioning = false)").columns
        for path, file in quoted.items()
        if paths[1:] and cursor.execute(f"FROM parquet_file_metadata({file}) WHERE num_rows > 0").fetchall()
    }
    uneven, names = uneven_columns(headers, options.optional), cursor.sql(f"FROM {files}").columns
    kept = ", ".join(identifier(name) for name in names if name.lower() not in uneven)
    cursor.execute(f"CREATE OR REPLACE VIEW {identifier(view)} AS SELECT {kept} FROM {files}")
    return {name: uneven[name.lower()] for name in names if name.lower() in uneven}
