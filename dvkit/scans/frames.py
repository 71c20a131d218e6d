"""Rows as a DataFrame, with decimals exact and sensitive columns masked."""

import warnings
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from dvkit.engines.arrow import schema
from dvkit.errors import DvkitError
from dvkit.scans.export import masked
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.relation import Relation
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

MOST_CELLS = 100_000_000


def head(table: Table, limit: int) -> pd.DataFrame:
    relation = Catalogue.of(table).relation(table)
    if omission := omitted(relation):
        warnings.warn(omission, stacklevel=3)
    return frame(relation.rows, limit)


def omitted(relation: Relation) -> str | None:
    """Which of a file's columns a glance at its rows lacks, and why."""
    try:
        relation.whole_row()
    except DvkitError as error:
        return f"Not shown: {', '.join(relation.origin.unreadable)}. {error}"
    return None


def batches(rows: Rows, limit: int | None = None) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The table's own columns, streamed."""
    columns = masked(rows)
    return schema(columns), rows.engine.stream(rows.select([c.sql for c in columns], limit=limit), columns)


def frame(rows: Rows | None, limit: int | None = None) -> pd.DataFrame:
    if rows is None:
        return pd.DataFrame()
    shape, stream = batches(rows, limit)
    kept, most = [], MOST_CELLS // len(shape)
    for batch in stream:
        kept.append(batch)
        if sum(map(len, kept)) > most:
            raise DvkitError(
                f"{rows.name} has more than {most:,} such rows. Ask for some with rows(limit=...)."
            )
    # A NULL would otherwise turn a column of large integers into floats.
    as_types = {pa.int64(): pd.Int64Dtype()}.get
    found: pd.DataFrame = pa.Table.from_batches(kept, shape).to_pandas(types_mapper=as_types)
    return found
