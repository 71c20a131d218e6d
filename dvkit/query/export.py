"""Rows written to a Parquet or CSV file, in memory that does not grow with their number."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from dvkit.engines.arrow import UnreadableValuesError, refuse_far_times, schema
from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.engines.workspace import workspace
from dvkit.errors import DvkitError
from dvkit.redaction import MASK
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.connection import Connection
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

T = TypeVar("T")
# What a spreadsheet would run, also in full-width signs.
FORMULA = "^(\\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
PLAIN_NUMBER = r"^-[0-9.]+$"


def for_people(rows: Rows, read: Callable[[list[Column]], T], also: Sequence[str] = ()) -> T:
    """Read the rows' own columns, and `also` these. One whose values do not fit its type comes as text."""
    names = dict.fromkeys([*rows.relation.own, *also])
    columns = [_masked(rows.engine, rows.relation.columns[name]) for name in names]
    while True:
        try:
            return read(columns)
        except UnreadableValuesError as error:
            column = error.column
            if column.kind == "text":
                raise
            columns[columns.index(column)] = Column(column.name, rows.engine.as_text(column.sql), "text")


def _masked(engine: Engine, column: Column) -> Column:
    """Masking in the database keeps the values from ever leaving it."""
    if column.sensitive:
        return Column(column.name, f"CASE WHEN {column.sql} IS NOT NULL THEN '{MASK}' END", "text")
    return replace(column, sql=engine.plain(column)) if column.numeric else column


def checked_path(path: str | Path, suffixes: Sequence[str] = (".parquet", ".csv")) -> Path:
    if Path(path).suffix.lower() not in suffixes:
        raise DvkitError(f"Cannot write {path}: end its name in {' or '.join(suffixes)}.")
    return Path(path).expanduser()


def refuse_inputs(path: str | Path, tables: Sequence[Table]) -> None:
    """Refuse to write over one of the files that these tables are read from."""
    from dvkit.tables.files import paths_of

    target = checked_path(path).resolve()
    if any(target == each.resolve() for table in tables if table.file for each in paths_of(table.file)):
        raise DvkitError(f"{path} is one of the compared or checked files. Give the rows another name.")


def save_rows(rows: Rows | None, path: str | Path, also: Sequence[str] = ()) -> int:
    """Write the rows for people to read, with sensitive values masked, and count them.

    With None the file is written empty, so that yesterday's rows do not stay in it.
    """
    if rows is None:
        nothing = Connection(workspace()).query("SELECT '' AS difference WHERE false")
        rows = Catalogue().relation(nothing).rows
    return for_people(rows, partial(_save, rows, path=checked_path(path)), also)


def snapshot_of(table: Table, path: str | Path, where: str | None = None) -> int:
    """Write the rows for a later diff, and count them. Sensitive columns are left out."""
    rows = Catalogue.of(table).relation(table).rows.filtered(where)
    for each in rows.relation.unmatched:
        raise DvkitError(f"No snapshot was saved. {each.message}")
    engine = rows.engine
    columns = []
    for column in rows.relation.whole_row():
        if not column.sensitive:
            as_text = column.kind == "other" and engine.spells
            columns.append(replace(column, sql=engine.spelt(column) if as_text else engine.plain(column)))
    return _save(rows, columns, checked_path(path, [".parquet"]))


def _save(rows: Rows, columns: Sequence[Column], path: Path) -> int:
    write = _write_csv if path.suffix.lower() == ".csv" else _write_parquet
    # A failed write leaves the old file as it was.
    unfinished = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with unfinished.open("wb") as file:
            written = write(file, rows, columns)
        unfinished.replace(path)
    except OSError as error:
        raise DvkitError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if unfinished.exists():
            unfinished.unlink()
    return written


def _batches(rows: Rows, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
    return rows.engine.stream(rows.select([column.sql for column in columns]), columns)


def _write_parquet(file: BinaryIO, rows: Rows, columns: Sequence[Column]) -> int:
    from pyarrow import parquet

    written = 0
    with parquet.ParquetWriter(file, schema(columns)) as writer:
        for batch in _batches(rows, columns):
            writer.write(batch)
            written += len(batch)
    return written


def _write_csv(file: BinaryIO, rows: Rows, columns: Sequence[Column]) -> int:
    from pyarrow import csv

    # Excel needs the mark to read UTF-8.
    file.write("\N{BYTE ORDER MARK}".encode())
    written = 0
    with csv.CSVWriter(file, _for_spreadsheets(schema(columns).empty_table()).schema) as writer:
        for batch in _batches(rows, columns):
            refuse_far_times(batch, columns)
            writer.write(_for_spreadsheets(batch))
            written += len(batch)
    return written


def _for_spreadsheets(batch: Any) -> pa.Table:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""

    def inert(values: Any) -> Any:
        if values.type == pa.binary():
            return pa.array([value and value.hex() for value in values.to_pylist()], pa.string())
        if values.type != pa.string():
            return values
        escaped = pc.replace_substring_regex(values, FORMULA, r"'\1")
        return pc.if_else(pc.match_substring_regex(values, PLAIN_NUMBER), values, escaped)

    return pa.table(list(map(inert, batch.columns)), names=inert(pa.array(batch.column_names)).to_pylist())
