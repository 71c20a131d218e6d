"""Rows as a DataFrame, with decimals exact and sensitive columns masked."""

import warnings
from collections.abc import Sequence
from datetime import date
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dvkit.engines.arrow import Unreadable, schema
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.scans.export import for_people
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.relation import Relation
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

MOST_CELLS = 100_000_000
BEYOND_PYTHON = ((pc.less, date.min), (pc.greater, date.max))


def head(table: Table, limit: int) -> pd.DataFrame:
    relation = Catalogue.of(table).relation(table)
    if omission := omitted(relation):
        warnings.warn(omission, stacklevel=3)
    for each in relation.unmatched:
        warnings.warn(each.message, stacklevel=3)
    return frame(relation.rows, limit)


def omitted(relation: Relation) -> str | None:
    """Which of a file's columns a glance at its rows lacks, and why."""
    try:
        relation.whole_row()
    except DvkitError as error:
        return f"Not shown: {', '.join(relation.origin.unreadable)}. {error}"
    return None


def frame(rows: Rows | None, limit: int | None = None) -> pd.DataFrame:
    return pd.DataFrame() if rows is None else for_people(rows, partial(_frame, rows, limit))


def _frame(rows: Rows, limit: int | None, columns: Sequence[Column]) -> pd.DataFrame:
    kept, most = [], MOST_CELLS // len(columns)
    for batch in rows.engine.stream(rows.select([c.sql for c in columns], limit=limit), columns):
        kept.append(batch)
        if sum(map(len, kept)) > most:
            raise DvkitError(
                f"{rows.name} has more than {most:,} such rows. Ask for some with rows(limit=...)."
            )
    table = pa.Table.from_batches(kept, schema(columns))
    for column, values in zip(columns, table.columns, strict=True):
        # Python has no `infinity` among its dates.
        if column.kind == "date" and any(pc.any(test(values, end)).as_py() for test, end in BEYOND_PYTHON):
            raise Unreadable(column)
    # A NULL would otherwise turn a column of large integers into floats.
    found: pd.DataFrame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return found
