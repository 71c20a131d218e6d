"""What history asks of a database. Its SQL is standard, with parameters such as `:day`."""

from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime
from functools import cache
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
