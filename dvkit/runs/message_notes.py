"""Says in a result which rows of its files were left out, and which encodings were used."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvkit import formatting
from dvkit.checks.base.finding import Finding
from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

if TYPE_CHECKING:
    from dvkit.tables.files.grid import Reading


def naming_filters(message: str, sides: Sequence[Rows], where: str | None = None) -> str:
    """`where` is the check's own filter, which holds for all sides. Each table may have one too."""
    filters = [_shown(where, sides)] if where else []
    for rows in sides:
        if own := rows.relation.table.where:
            place = f" in {rows.name}" if len(sides) > 1 else ""
            filters.append(_shown(own, [rows]) + place)
    if not filters:
        return message
    return f"{message.removesuffix('.')}; counted where {', and where '.join(dict.fromkeys(filters))}"


def _shown(where: str, sides: Sequence[Rows]) -> str:
    # Messages go to mail and chat, and a condition on a sensitive column may spell out its values.
    columns = (column for rows in sides for column in rows.columns_in(where))
    if sensitive := sorted({column.name for column in columns if column.sensitive}):
        return f"a condition on {formatting.listed(sensitive)} holds"
    return formatting.clipped(" ".join(redact(where).split()))


MAX_NAMED_ROWS = 5
MAX_NAMED_FILES = 3
MAX_CHARACTERS = 60


def with_readings(finding: Finding, tables: Sequence[Table], catalogue: Catalogue) -> Finding:
    """The finding, with the first such rows in its message and all of them in `details["files_read"]`."""
    tables = list(_with_lookups(tables))
    # A row that is no data has no columns, so any of its cells may be the sensitive one.
    is_masked = bool(catalogue.sensitive) or any(table.sensitive for table in tables)
    readings = []
    for table in tables:
        # A far file need not be there yet, as for a check that is pending.
        with suppress(DvkitError):
            readings += catalogue.origin(table).readings if table.file else []
    noteworthy = {id(reading): reading for reading in readings if reading.left_out or reading.encoding}
    files = [_described(reading, is_masked) for reading in noteworthy.values()]
    if not files:
        return finding

    sentences = list(dict.fromkeys(map(_sentence, files[:MAX_NAMED_FILES])))
    if len(files) > MAX_NAMED_FILES:
        sentences.append(
            f"The details name {formatting.counted(len(files) - MAX_NAMED_FILES, 'more such file')}"
        )
    message = ". ".join([finding.message.rstrip("."), *sentences])
    return replace(finding, message=message, details=finding.details | {"files_read": files})


def _with_lookups(tables: Sequence[Table]) -> Iterator[Table]:
    for table in tables:
        yield table
        yield from _with_lookups([lookup.to for lookup in table.lookups.values()])


def _described(reading: "Reading", is_masked: bool) -> dict[str, Any]:
    left_out = [
        {"row": row.number, "reason": row.reason, "text": None if is_masked else formatting.clipped(row.text)}
        for row in reading.left_out
    ]
    return {"file": str(reading.path), "encoding": reading.encoding, "left_out": left_out}


def _sentence(file: dict[str, Any]) -> str:
    """`sales.csv was read as cp1252, without row 5 (a total: 'Total | 161.75')`."""
    how = []
    if file["encoding"]:
        how.append(f"as {file['encoding']}")
    if file["left_out"]:
        how.append(f"without {formatting.listed(map(_named, file['left_out']), most=MAX_NAMED_ROWS)}")
    return f"{Path(file['file']).name} was read {', '.join(how)}"


def _named(row: dict[str, Any]) -> str:
    if row["text"] is None:
        return f"row {row['row']} ({row['reason']})"
    text = textwrap.shorten(row["text"], MAX_CHARACTERS, placeholder="…")
    return f"row {row['row']} ({row['reason']}: {text!r})"
