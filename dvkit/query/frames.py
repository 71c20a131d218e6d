"""Rows as a DataFrame, with decimals exact and sensitive columns masked."""

import warnings
from collections.abc import Sequence
from functools import partial

import pandas as pd
import pyarrow as pa

from dvkit.engines.arrow import refuse_far_times, schema
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.query.export import for_people
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.relation import Relation
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

MAX_CELLS = 100_000_000


def head(table: Table, limit: int) -> pd.DataFrame:
    """The table's first rows, with a warning of any column that is left out or may be sensitive."""
    relation = Catalogue.of(table).relation(table)
    omission = omitted(relation)
    if omission:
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


def frame(rows: Rows | None, limit: int | None = None, also: Sequence[str] = ()) -> pd.DataFrame:
    return pd.DataFrame() if rows is None else for_people(rows, partial(_frame, rows, limit), also)


def _frame(rows: Rows, limit: int | None, columns: Sequence[Column]) -> pd.DataFrame:
    kept = []
    max_rows = MAX_CELLS // len(columns)
    for batch in rows.engine.stream(rows.select([c.sql for c in columns], limit=limit), columns):
        refuse_far_times(batch, columns)
        kept.append(batch)
        if sum(map(len, kept)) > max_rows:
            raise DvkitError(
                f"{rows.name} has more than {max_rows:,} such rows. Ask for some with rows(limit=...)."
            )
    table = pa.Table.from_batches(kept, schema(columns))
    # A NULL would otherwise turn a column of large integers into floats.
    found: pd.DataFrame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return found
