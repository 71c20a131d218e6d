"""Lets checks write and send their statements as usual, while the database reads no row.

Each table is replaced by a stand-in with its columns and no rows. A stand-in also tells which days the real
statement would read, and can be turned back into the table.
"""

from dataclasses import dataclass
from threading import Lock

from dvkit.engines.base import Engine
from dvkit.tables.window import Window

# Enough to tell how a column spells its times, and too few to count as a scan.
FIRST_ROWS = 1000


@dataclass(frozen=True)
class TableRead:
    """One mention of a table in a statement."""

    table: str
    windows: tuple[Window, ...]
    """The stretches of time that are read, oldest first. There are none where all days are."""
    source: str
    """What follows FROM in the real statement."""
    alias: str


class DryRun:
    """The stand-ins of one run. Threads may share it."""

    def __init__(self) -> None:
        self._stand_ins: dict[TableRead, str] = {}
        self._lock = Lock()

    def stand_in(self, read: TableRead) -> str:
        """What follows FROM in place of the table. Its number makes each one recognisable."""
        with self._lock:
            sql = f"(SELECT * FROM {read.source} WHERE {len(self._stand_ins)} = -1) {read.alias}"
            return self._stand_ins.setdefault(read, sql)

    def reads_of(self, sql: str) -> list[TableRead]:
        with self._lock:
            return [read for read, stand_in in self._stand_ins.items() if stand_in in sql]

    def real(self, sql: str) -> str:
        """The statement that a real run would send."""
        for read in self.reads_of(sql):
            sql = sql.replace(self._stand_ins[read], read.source)
        return sql

    def on_first_rows(self, sql: str, engine: Engine) -> str:
        """The statement on a few real rows of each table."""
        for read in self.reads_of(sql):
            first_rows = engine.page("*", read.source, (), FIRST_ROWS, 0)
            sql = sql.replace(self._stand_ins[read], f"({first_rows}) {read.alias}")
        return sql
