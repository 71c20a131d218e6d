"""History in a SQLite file, on the bare driver: SQLAlchemy takes as long to load as a suite takes to run."""

import sqlite3
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from dvkit.runs.history import schema

LOCK_SECONDS = 60
Values = Mapping[str, Any]


class Session(ABC):
    @abstractmethod
    def fetch(self, sql: str, values: Values, most: int | None = None) -> list[Any]:
        """The rows, as `named` gives them."""

    @abstractmethod
    def change(self, sql: str, each: Sequence[Values]) -> None:
        """Run the statement once for each set of values."""

    @abstractmethod
    def has_tables(self) -> bool: ...

    @abstractmethod
    def create_tables(self) -> None: ...


class Database(ABC):
    error: ClassVar[type[Exception]]

    @abstractmethod
    def reading(self) -> AbstractContextManager[Session]: ...

    @abstractmethod
    def writing(self) -> AbstractContextManager[Session]:
        """One transaction. Writers take turns, from before the tables exist."""

    @abstractmethod
    def close(self) -> None:
        """Let go of any connection. The next use opens another."""


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)


def named(names: Iterable[str], rows: Sequence[Sequence[Any]]) -> list[Any]:
    """Named tuples, in which the format's columns have the same Python types from every driver."""
    names, columns = tuple(names), []
    for name, column in zip(names, zip(*rows, strict=True), strict=False):
        if read := _READERS.get(schema.TYPES.get(name, "")):
            once = {value: None if value is None else read(value) for value in set(column)}
            column = tuple(map(once.__getitem__, column))
        columns.append(column)
    return list(map(_row_type(names), *columns)) if rows else []


@cache
def _row_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names)


_READERS: dict[str, Callable[[Any], object]] = {
    schema.DATE: lambda value: date.fromisoformat(str(value)[:10]),
    schema.INSTANT: lambda value: datetime.fromisoformat(str(value)).replace(tzinfo=UTC),
    schema.BOOLEAN: bool,
}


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
