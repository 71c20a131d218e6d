"""Where a table's rows come from: a stored table, a query, a file, a DataFrame or a local copy."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvkit.engines.base import Engine, Entry
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.tables.table import FILE_FIELDS, Table

if TYPE_CHECKING:
    import pyarrow as pa

    from dvkit.tables.files import FileOptions
    from dvkit.tables.files.grid import Reading

FILES_KEPT_LOADED = 8


@dataclass(eq=False)
class Origin:
    engine: Engine
    sql: str
    """What follows FROM."""
    alias: str
    columns: list[Column]
    entry: Entry | None = None
    unreadable: dict[str, str] = field(default_factory=dict)
    """A file's columns that were left out, each with the reason."""
    written: dict[str, Column] = field(default_factory=dict)
    """By name, the hidden columns that keep a file's numbers and dates as they are written."""
    readings: list["Reading"] = field(default_factory=list)
    """For each text file or workbook, its encoding and the rows that were left out."""
    _found: dict[str, Any] = field(default_factory=dict)

    def first(self, sql: str) -> Any:
        """The value that a query finds, if any. Several tables may stand on one origin, and ask the same."""
        if sql not in self._found:
            self._found[sql] = next((value for (value,) in self.engine.fetch(sql)), None)
        return self._found[sql]

    @cached_property
    def distinct_values(self) -> dict[str, float]:
        """The database's estimates. They only guide the planning, so it can do without."""
        try:
            return self.engine.distinct_values(self.entry, self.columns) if self.entry else {}
        except DvkitError:
            return {}


def stored(engine: Engine, entry: Entry) -> Origin:
    sql = engine.reference(entry)
    return Origin(engine, sql, engine.quote(entry.name), engine.describe(sql), entry)


def queried(engine: Engine, query: str, name: str) -> Origin:
    alias = engine.quote(name.rpartition(".")[2])
    sql = f"{engine.fragment(query)} {alias}"
    return Origin(engine, sql, alias, engine.describe(sql))


def local(table: Table) -> Origin:
    """A file or DataFrame, in the workspace. A file is read again only once it has changed."""
    from dvkit.tables.files import FileOptions, load_frame, paths_of

    if not table.file:
        return _in_workspace(table.name, lambda cursor, name: load_frame(cursor, name, table.frame))
    options = FileOptions(**{name: getattr(table, name) for name in FILE_FIELDS})
    states = (
        (path, stat.st_mtime_ns, stat.st_size) for path in paths_of(table.file) for stat in [path.stat()]
    )
    return _file(table.file, table.name, options, tuple(states))


@lru_cache(FILES_KEPT_LOADED)
def _file(path: Path, stem: str, options: "FileOptions", state: object) -> Origin:
    from dvkit.tables.files import load

    readings: list[Reading] = []
    origin = _in_workspace(stem, lambda cursor, name: load(cursor, name, path, options, readings.append))
    origin.readings = readings
    return origin


def copied(stem: str, columns: Sequence[Column], batches: Iterable["pa.RecordBatch"]) -> Origin:
    """Rows from elsewhere, in the workspace."""
    from dvkit.engines.workspace import workspace

    return _in_workspace(stem, lambda _, name: workspace().store(name, columns, batches))


def _in_workspace(stem: str, fill: Any) -> Origin:
    from dvkit.engines.workspace import workspace
    from dvkit.tables.files.names import AS_WRITTEN

    engine = workspace()
    origin = Origin(engine, "", engine.quote(stem.rpartition(".")[2] or "t"), [])
    name = engine.reserve(stem, owner=origin)
    with closing(engine.cursor()) as cursor:
        origin.unreadable = fill(cursor, name) or {}
    origin.sql = f"{engine.quote(name)} {origin.alias}"
    for column in engine.describe(origin.sql):
        if column.name.startswith(AS_WRITTEN):
            origin.written[column.name] = column
        else:
            origin.columns.append(column)
    return origin
