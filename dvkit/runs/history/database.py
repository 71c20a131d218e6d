"""Where a history is, what it asks of a database, and the default database: a SQLite file.

History's SQL is standard, with parameters such as `:day`. The file is read with the bare driver, since
SQLAlchemy takes as long to load as a suite takes to run. `server` has the other implementation.
"""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from dvkit.redaction import redact, remember_secrets_in
from dvkit.runs.history import schema

LOCK_SECONDS = 60
"""How long a writer waits for another."""
Values = Mapping[str, Any]
"""The parameters of a statement, by name."""
Row: TypeAlias = Any
"""A named tuple with the columns that were selected."""

_SQLITE_URL = re.compile(r"sqlite(?:\+pysqlite)?:///(?!:memory:)([^?]+).*")
# Drivers return these types in different forms.
_PARSERS: dict[str, Callable[[Any], object]] = {
    schema.DATE: lambda value: date.fromisoformat(str(value)[:10]),
    schema.INSTANT: lambda value: datetime.fromisoformat(str(value)).replace(tzinfo=UTC),
    schema.BOOLEAN: bool,
}


@dataclass(frozen=True)
class HistoryAddress:
    """A server's URL or a SQLite file. It prints without secrets."""

    url: str = field(repr=False)
    file: Path | None

    @classmethod
    def parse(cls, given: str, folder: Path) -> "HistoryAddress":
        """From a URL or the path of a SQLite file. A relative path starts at `folder`."""
        remember_secrets_in(given)
        sqlite_url = _SQLITE_URL.fullmatch(given)
        if "://" in given and not sqlite_url:
            return cls(given, None)
        path = Path(sqlite_url[1] if sqlite_url else given).expanduser()
        return cls(given, (folder / path).absolute())

    def is_inside(self, folder: Path) -> bool:
        """Whether the history is a file that moves with this folder."""
        return self.file is not None and self.file.resolve().is_relative_to(folder.resolve())

    def __str__(self) -> str:
        return str(self.file) if self.file else redact(self.url.partition("?")[0])


class Session(ABC):
    """An open connection."""

    @abstractmethod
    def fetch(self, sql: str, values: Values, limit: int | None = None) -> list[Row]:
        """The rows of a query, as `named_rows` gives them."""

    @abstractmethod
    def change(self, sql: str, each: Sequence[Values]) -> None:
        """Run the statement once for each set of values."""

    @abstractmethod
    def has_tables(self) -> bool:
        """Whether history's tables exist."""

    @abstractmethod
    def create_tables(self) -> None:
        """Create the tables and the index of `schema`, as far as they do not exist."""


class Database(ABC):
    """A source of sessions."""

    error: ClassVar[type[Exception]]
    """The base class of the driver's errors."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Session]:
        """A session for queries."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Session]:
        """One transaction. Writers take turns, even before the tables exist."""

    @abstractmethod
    def close(self) -> None:
        """Close any connection. The next use opens another."""


def in_utc(moment: datetime) -> datetime:
    """The moment as it is stored: in UTC, without a zone."""
    return moment.astimezone(UTC).replace(tzinfo=None)


def named_rows(column_names: Iterable[str], rows: Sequence[Sequence[Any]]) -> list[Row]:
    """Named tuples, in which the format's columns have the same Python types from every driver."""
    if not rows:
        return []
    names = tuple(column_names)
    columns = zip(*rows, strict=True)
    parsed = [_parse_column(name, column) for name, column in zip(names, columns, strict=True)]
    return list(map(_row_type(names), *parsed))


def _parse_column(name: str, values: Sequence[Any]) -> Sequence[Any]:
    parse = _PARSERS.get(schema.TYPES.get(name, ""))
    if not parse:
        return values
    # Many rows share a date, so each distinct value is parsed once.
    parsed = {value: parse(value) for value in set(values) if value is not None}
    return list(map(parsed.get, values))


@cache
def _row_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Row", names)


class FileDatabase(Database):
    """A SQLite file."""

    error = sqlite3.Error

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reader: sqlite3.Connection | None = None

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, LOCK_SECONDS, check_same_thread=False)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        self._reader = self._reader or self._connect()
        yield _FileSession(self._reader)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(self._connect()) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield _FileSession(connection)

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None


class _FileSession(Session):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def fetch(self, sql: str, values: Values, limit: int | None = None) -> list[Row]:
        if limit is not None:
            sql += f" LIMIT {limit}"
        cursor = self._connection.execute(sql, _dates_as_text(values))
        return named_rows((column[0] for column in cursor.description), cursor.fetchall())

    def change(self, sql: str, each: Sequence[Values]) -> None:
        self._connection.executemany(sql, map(_dates_as_text, each))

    def has_tables(self) -> bool:
        return bool(self.fetch("SELECT name FROM sqlite_master WHERE name = :name", {"name": schema.FORMAT}))

    def create_tables(self) -> None:
        self._create(f"TABLE IF NOT EXISTS {schema.FORMAT}", ["version INTEGER NOT NULL"])
        for table in schema.TABLES:
            key = ["suite", *table.key]
            columns = [
                f"{name} {kind} NOT NULL" if name in key else f"{name} {kind}"
                for name, kind in table.columns.items()
            ]
            self._create(f"TABLE IF NOT EXISTS {table.name}", [*columns, f"PRIMARY KEY ({', '.join(key)})"])
        self._create(f"INDEX IF NOT EXISTS {schema.INDEX} ON {schema.results.name}", schema.INDEXED)

    def _create(self, what: str, parts: Sequence[str]) -> None:
        self._connection.execute(f"CREATE {what} ({', '.join(parts)})")


def _dates_as_text(values: Values) -> Values:
    return {name: _as_text(value) if isinstance(value, date) else value for name, value in values.items()}


def _as_text(time: date) -> str:
    if isinstance(time, datetime):
        return in_utc(time).isoformat(" ", "microseconds")
    return time.isoformat()
