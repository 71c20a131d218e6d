"""Adds to a check's message what its figures depend on: the filters, and how its files were read."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvkit import formatting
from dvkit.checks.base.finding import Finding
from dvkit.errors import DvkitError
from dvkit.runs.masking import may_quote_file_rows, safe_filter
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

if TYPE_CHECKING:
    from dvkit.tables.files.grid import FileNotes

MAX_NAMED_ROWS = 5
MAX_NAMED_FILES = 3
MAX_QUOTED_CHARACTERS = 60
_BEFORE_FILTERS = "; counted where "


def with_filters(message: str, sides: Sequence[Rows], where: str | None = None) -> str:
    """The message with the filters that applied: the check's `where`, and each table's own."""
    filters = [safe_filter(where, sides)] if where else []
    for rows in sides:
        table_filter = rows.relation.table.where
        if table_filter:
            place = f" in {rows.name}" if len(sides) > 1 else ""
            filters.append(safe_filter(table_filter, [rows]) + place)
    if not filters:
        return message
    return f"{message.removesuffix('.')}{_BEFORE_FILTERS}{', and where '.join(dict.fromkeys(filters))}"


def without_filters(message: str) -> str:
    """The message up to the filters that `with_filters` added."""
    return message.partition(_BEFORE_FILTERS)[0]


def with_file_notes(finding: Finding, tables: Sequence[Table], catalogue: Catalogue) -> Finding:
    """The finding with the rows that were left out of its files, and any unusual encodings.

    The message names the first few, and `details["files_read"]` has them all.
    """
    tables = list(_with_lookups(tables))
    readings = []
    for table in tables:
        # A parent's file need not be there yet, as for a check that is pending.
        with suppress(DvkitError):
            if table.file:
                readings += catalogue.origin(table).readings
    notable = {id(reading): reading for reading in readings if reading.left_out or reading.encoding}
    if not notable:
        return finding

    quote_rows = may_quote_file_rows(tables, catalogue)
    files = [_file_details(reading, quote_rows) for reading in notable.values()]
    sentences = list(dict.fromkeys(map(_file_sentence, files[:MAX_NAMED_FILES])))
    if len(files) > MAX_NAMED_FILES:
        others = formatting.counted(len(files) - MAX_NAMED_FILES, "more such file")
        sentences.append(f"The details name {others}")
    message = ". ".join([finding.message.rstrip("."), *sentences])
    return replace(finding, message=message, details=finding.details | {"files_read": files})


def _with_lookups(tables: Sequence[Table]) -> Iterator[Table]:
    for table in tables:
        yield table
        yield from _with_lookups([lookup.to for lookup in table.lookups.values()])


def _file_details(reading: "FileNotes", quote_rows: bool) -> dict[str, Any]:
    left_out = []
    for row in reading.left_out:
        text = formatting.clipped(row.text) if quote_rows else None
        left_out.append({"row": row.number, "reason": row.reason, "text": text})
    return {"file": str(reading.path), "encoding": reading.encoding, "left_out": left_out}


def _file_sentence(file: dict[str, Any]) -> str:
    """`sales.csv was read as cp1252, without row 5 (a total: 'Total | 161.75')`."""
    how = []
    if file["encoding"]:
        how.append(f"as {file['encoding']}")
    if file["left_out"]:
        how.append(f"without {formatting.listed(map(_row_phrase, file['left_out']), MAX_NAMED_ROWS)}")
    return f"{Path(file['file']).name} was read {', '.join(how)}"


def _row_phrase(row: dict[str, Any]) -> str:
    if row["text"] is None:
        return f"row {row['row']} ({row['reason']})"
    text = textwrap.shorten(row["text"], MAX_QUOTED_CHARACTERS, placeholder="…")
    return f"row {row['row']} ({row['reason']}: {text!r})"
