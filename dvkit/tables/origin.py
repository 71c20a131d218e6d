"""Where a table's rows come from: a stored table, a query, a file, a DataFrame or a local copy."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvkit.engines.base import Engine, Entry
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.tables.table import FILE_FIELDS, Table, is_pandas

if TYPE_CHECKING:
    import pyarrow as pa

    from dvkit.tables.files import FileOptions
    from dvkit.tables.files.grid import FileNotes

MAX_CACHED_FILES = 8
FILE_COLUMN = "_file"
"""Names the file that each row of a glob comes from."""


@dataclass(eq=False)
class Origin:
    """Something to select from, with its columns. Derived columns and lookups come later, in `Relation`."""

    engine: Engine
    sql: str
    """What follows FROM."""
    alias: str
    columns: list[Column]
    entry: Entry | None = None
    """A stored table's entry in its database's catalogue."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """A file's columns that were left out, each with the reason."""
    hidden: dict[str, Column] = field(default_factory=dict)
    """The columns that are used only where named: a glob's `_file`, and numbers and dates as written."""
    readings: list["FileNotes"] = field(default_factory=list)
    """For each text file or workbook, its encoding and the rows that were left out."""
    _first_values: dict[str, Any] = field(default_factory=dict)

    def first(self, sql: str) -> Any:
        """The first value of a query, or None. It is cached, since several tables may share an origin."""
        if sql not in self._first_values:
            rows = self.engine.fetch(sql)
            self._first_values[sql] = rows[0][0] if rows else None
        return self._first_values[sql]

    @cached_property
    def distinct_values(self) -> dict[str, float]:
        """The database's estimates. They only guide the planning, so it can do without."""
        try:
            return self.engine.distinct_values(self.entry, self.columns) if self.entry else {}
        except DvkitError:
            return {}


def stored(engine: Engine, entry: Entry) -> Origin:
    """A table or view of a database."""
    columns = engine.describe_stored(entry)
    sql = engine.stored_source(entry)
    own_name = engine.quote(entry.name)
    alias = engine.alias_beside(own_name, [column.name for column in columns])
    if alias != own_name:
        sql += f" {alias}"
    return Origin(engine, sql, alias, columns, entry)


def queried(engine: Engine, query: str, name: str) -> Origin:
    """The rows of a user's SELECT."""
    alias = engine.quote(name.rpartition(".")[2])
    columns = engine.describe(engine.query_source(query, alias))
    alias = engine.alias_beside(alias, [column.name for column in columns])
    return Origin(engine, engine.query_source(query, alias), alias, columns)


def local(table: Table) -> Origin:
    """A file or DataFrame, in the workspace. A file is read again only once it has changed."""
    from dvkit.tables.files import FileOptions, load_arrow, load_frame, paths_of

    if not table.file:
        load = load_frame if is_pandas(table.frame) else load_arrow
        return _in_workspace(table.name, lambda cursor, name: load(cursor, name, table.frame))
    options = FileOptions(**{name: getattr(table, name) for name in FILE_FIELDS})
    versions = tuple(_file_version(path) for path in paths_of(table.file))
    return _load_file(table.file, table.name, options, versions)


def _file_version(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size


@lru_cache(MAX_CACHED_FILES)
def _load_file(path: Path, stem: str, options: "FileOptions", versions: object) -> Origin:
    """`versions` is only there to be part of the cache's key."""
    from dvkit.tables.files import load

    readings: list[FileNotes] = []
    origin = _in_workspace(stem, lambda cursor, name: load(cursor, name, path, options, readings.append))
    origin.readings = readings
    return origin


def copied(stem: str, columns: Sequence[Column], batches: Iterable["pa.RecordBatch"]) -> Origin:
    """Rows from elsewhere, in the workspace."""
    from dvkit.engines.workspace import workspace

    return _in_workspace(stem, lambda _, name: workspace().store(name, columns, batches))


def _in_workspace(stem: str, fill: Callable[[Any, str], dict[str, str] | None]) -> Origin:
    """A new table in the local DuckDB, which lasts as long as the origin.

    `fill` creates it, given a cursor and a name, and returns the columns that it had to leave out.
    """
    from dvkit.engines.workspace import workspace
    from dvkit.tables.files.names import AS_WRITTEN, FILE_MARKER

    engine = workspace()
    origin = Origin(engine, "", engine.quote(stem.rpartition(".")[2] or "t"), [])
    name = engine.reserve(stem, owner=origin)
    with closing(engine.cursor()) as cursor:
        origin.unreadable = fill(cursor, name) or {}
    origin.sql = f"{engine.quote(name)} {origin.alias}"
    columns = engine.describe(origin.sql)
    adds_file = any(column.name == FILE_MARKER for column in columns)
    for column in columns:
        if column.name.startswith(AS_WRITTEN) or (adds_file and column.name in (FILE_COLUMN, FILE_MARKER)):
            origin.hidden[column.name] = column
        else:
            origin.columns.append(column)
    return origin
