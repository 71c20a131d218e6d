"""Parquet files, which are read where they lie."""

from __future__ import annotations

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from dvkit.tables.files.names import file_columns, identifier, literal
from dvkit.tables.files.options import FileOptions
from dvkit.tables.files.paths import uneven_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}


def create_view(
    cursor: DuckDBPyConnection, view: str, paths: Sequence[Path], labels: Sequence[str], options: FileOptions
) -> dict[str, str]:
    """Create the view, and give the message for each column that is left out.

    `labels` are the files' values in the column `_file`, if there is to be one.
    """
    quoted = {str(path): literal(glob.escape(str(path.absolute()))) for path in paths}
    files = f"[{', '.join(quoted.values())}], union_by_name = true"
    headers = {
        path: cursor.sql(f"FROM read_parquet({file}, hive_partitioning = false)").columns
        for path, file in quoted.items()
        if paths[1:] and cursor.execute(f"FROM parquet_file_metadata({file}) WHERE num_rows > 0").fetchall()
    }
    uneven = uneven_columns(headers, options.optional)
    rows = _rows_sql(cursor, files, paths)
    names = [name for name in cursor.sql(f"FROM {rows}").columns if name != "dv_path"]
    select = [identifier(name) for name in names if name.lower() not in uneven]
    absolute = ", ".join(literal(str(path.absolute())) for path in paths)
    select += file_columns(labels, f"list_position([{absolute}], dv_path)", names)
    kept = ", ".join(select)
    cursor.execute(f"CREATE OR REPLACE VIEW {identifier(view)} AS SELECT {kept} FROM {rows}")
    return {name: uneven[name.lower()] for name in names if name.lower() in uneven}


def _rows_sql(cursor: DuckDBPyConnection, files: str, paths: Sequence[Path]) -> str:
    """The files' rows, each with its `dv_path`.

    A folder such as `region=EU` adds a column, but never replaces a file's own.
    """
    with_folders = f"read_parquet({files}, filename = 'dv_path')"
    folder_keys = {
        unquote(folder.partition("=")[0]).lower()
        for path in paths
        for folder in path.absolute().parent.parts
        if "=" in folder
    }
    if not folder_keys:
        return with_folders
    own = {
        name.lower() for name in cursor.sql(f"FROM read_parquet({files}, hive_partitioning = false)").columns
    }
    if own.isdisjoint(folder_keys):
        return with_folders

    # DuckDB takes all the folders or none, so the others are read from each file's path.
    select = ["*"]
    described = cursor.sql(f"FROM {with_folders}")
    for name, column_type in zip(described.columns, described.types, strict=True):
        if name.lower() not in {*own, "dv_path"}:
            folder = literal(rf"[/\\]{re.escape(name)}=([^/\\]*)[/\\]")
            value = f"nullif(url_decode(regexp_extract(dv_path, {folder}, 1)), '__HIVE_DEFAULT_PARTITION__')"
            select.append(f"try_cast(nullif({value}, 'NULL') AS {column_type}) AS {identifier(name)}")
    own_rows = f"read_parquet({files}, hive_partitioning = false, filename = 'dv_path')"
    return f"(SELECT {', '.join(select)} FROM {own_rows})"
