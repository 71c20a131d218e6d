"""History in a SQLite file, on the bare driver: SQLAlchemy takes as long to load as a suite takes to run."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any

from dvkit.runs.history import schema
from dvkit.runs.history.database import LOCK_SECONDS, Database, Session, Values, in_utc, named


class File(Database):
    error = sqlite3.Error

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reader: sqlite3.Connection | None = None

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, LOCK_SECONDS, check_same_thread=False)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        self._reader = self._reader or self._connect()
        yield _Session(self._reader)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(self._connect()) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield _Session(connection)

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None


class _Session(Session):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def fetch(self, sql: str, values: Values, most: int | None = None) -> list[Any]:
        cursor = self._connection.execute(sql if most is None else f"{sql} LIMIT {most}", _stored(values))
        return named((column[0] for column in cursor.description), cursor.fetchall())

    def change(self, sql: str, each: Sequence[Values]) -> None:
        self._connection.executemany(sql, map(_stored, each))

    def has_tables(self) -> bool:
        return bool(self.fetch("SELECT name FROM sqlite_master WHERE name = :name", {"name": schema.FORMAT}))

    def create_tables(self) -> None:
        def create(what: str, parts: Sequence[str]) -> None:
            self._connection.execute(f"CREATE {what} ({', '.join(parts)})")

        create(f"TABLE {schema.FORMAT}", ["version INTEGER NOT NULL"])
        for table in schema.TABLES:
            key = ["suite", *table.key]
            columns = [f"{name} {kind}{' NOT NULL' * (name in key)}" for name, kind in table.columns.items()]
            create(f"TABLE {table.name}", [*columns, f"PRIMARY KEY ({', '.join(key)})"])
        create(f"INDEX {schema.INDEX} ON {schema.results.name}", schema.INDEXED)


def _stored(values: Values) -> Values:
    return {name: _as_text(value) if isinstance(value, date) else value for name, value in values.items()}


def _as_text(time: date) -> str:
    return in_utc(time).isoformat(" ", "microseconds") if isinstance(time, datetime) else time.isoformat()
