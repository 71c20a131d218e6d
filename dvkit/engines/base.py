"""What every engine does: run a query under a time limit, list tables and describe columns.

`Engine` adds these to the SQL of `Dialect`. Every statement goes through `Engine.running`, which
opens a session, watches the time and turns the driver's errors into `QueryError`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from dvkit.engines.column import Column
from dvkit.engines.connect_args import ConnectArgs
from dvkit.engines.dialect import Dialect
from dvkit.engines.lines import LINES_IN_A_BLOCK, Select, line_of
from dvkit.engines.watchdog import Watchdog
from dvkit.errors import DvkitError
from dvkit.models import duration_text
from dvkit.redaction import READS_SENSITIVE, without_values

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
Row = tuple[Any, ...]
BATCH_ROWS = 50_000
_TYPE_NAMES: dict[type, str] = {
    str: "text",
    bytes: "binary",
    float: "double",
    Decimal: "decimal",
    datetime: "timestamp",
    date: "date",
    int: "integer",
    bool: "boolean",
}


class QueryError(DvkitError):
    """The database refused a statement."""


class UnavailableError(QueryError):
    """The fault is not in the statement, so trying its parts would not help."""


@dataclass(frozen=True)
class Entry:
    """A table or view in a catalogue."""

    path: tuple[str, ...]
    """`(schema, name)`, or `(database, schema, name)`."""
    default: bool
    """Whether its name alone finds it."""
    rows: int | None = None
    """The database's estimate, where it keeps one."""
    is_table: bool = False
    """Whether it is known to be no view."""

    @property
    def name(self) -> str:
        return self.path[-1]


@dataclass(frozen=True)
class ForeignKey:
    """A reference that the catalogue declares."""

    columns: tuple[str, ...]
    """Of the child table."""
    to: tuple[str, ...]
    """The parent table's path."""
    to_columns: tuple[str, ...]
    """Of the parent table."""


class RowCursor:
    """Rows behind the methods of a DB-API cursor, for `execute` to return where the driver has none."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self._rows = rows

    def fetchall(self) -> list[Row]:
        return list(self._rows)

    def fetchmany(self, size: int) -> list[Row]:
        return list(islice(self._rows, size))


def _is_about_the_statement(error: Exception) -> bool:
    """Such as a misspelt name: the database has then read no data that it could quote."""
    is_syntax = str(getattr(error, "sqlstate", "")).startswith("42")
    # SQLite has no codes that tell such errors from others.
    is_unknown = str(error).startswith(("no such column: ", "no such function: ", "near "))
    return (
        is_syntax
        or is_unknown
        or type(error).__name__ in ("BinderException", "CatalogException", "ParserException")
    )


class Engine(Dialect, ABC):
    """A database that is only ever read. Nothing is opened before the first query."""

    name: str
    """What messages call the connection."""
    address: str
    """Where it is, without any secret."""
    timeout: timedelta | None = None
    """The longest that one statement may take."""
    concurrency = 4
    """How many statements may run side by side."""
    connect_args = ConnectArgs({})
    """The user's options for the driver."""
    takes_connect_args = False
    """Whether dvkit itself calls a driver that has such options."""
    max_bytes_billed: int | None = None
    """The most that one statement may be billed for."""
    bills_bytes: ClassVar[bool] = False
    """Whether it keeps to `max_bytes_billed`."""
    thread_bound = False
    """Whether only the thread that made the connection may use it."""
    stops_on_request: ClassVar[bool] = False
    """Whether `interrupt`, or cutting the socket, is known to end every wait for the driver."""
    joins_well = True
    """Whether grouping two whole tables costs less than hashing each."""
    streams_well = True
    """Whether rows may leave it as fast as it can hash them."""
    _cancels: ClassVar[set[Callable[[], object]]] = set()

    def __init__(self, name: str, address: str) -> None:
        self.name = name
        self.address = address

    @abstractmethod
    def session(self) -> AbstractContextManager[Any]:
        """A read-only connection of the driver's, for one statement."""

    @abstractmethod
    def execute(self, connection: Any, sql: str, streaming: bool) -> Any:
        """Send the statement, and return the cursor that holds its rows."""

    @abstractmethod
    def interrupt(self, connection: Any) -> None:
        """Stop the connection's statement, from another thread."""

    @abstractmethod
    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        """The tables and views; at least those under the given schema, or database and schema."""

    def primary_key(self, entry: Entry) -> tuple[str, ...]:
        return ()

    def foreign_keys(self, entry: Entry) -> list[ForeignKey]:
        return []

    def unique_keys(self, entry: Entry) -> list[tuple[str, ...]]:
        """The primary key, and all other columns that are declared unique over the whole table."""
        key = self.primary_key(entry)
        return [key] if key else []

    def not_null_columns(self, entry: Entry) -> set[str]:
        return set(self.primary_key(entry))

    def distinct_values(self, entry: Entry, columns: Sequence[Column]) -> dict[str, float]:
        """Estimated numbers of values, for those of the table's columns that are worth grouping by."""
        return {}

    def column_sizes(self, entry: Entry, columns: Sequence[Column]) -> dict[str, int | None]:
        """Each column's declared length or precision; None where it has no limit."""
        found = {column.name: re.search(r"\((\d+)", column.type) for column in columns}
        return {name: int(size[1]) if size else None for name, size in found.items()}

    def view_definition(self, entry: Entry) -> str | None:
        """The SQL of a view; None for a table, or where it may not be read."""
        return None

    def view_definitions(self, entries: Sequence[Entry]) -> dict[Entry, str | None]:
        """The same for many, which an engine may fetch at once."""
        return {entry: self.view_definition(entry) for entry in entries}

    def view_schemas(self, view: Entry) -> tuple[str, ...]:
        """Where a bare name in the view's SQL is sought, before the default schema."""
        return () if view.default else view.path[-2:-1]

    def may_read_tables(self, function: str, is_quoted: bool) -> bool:
        """Whether a function can give more than its arguments hold, as one that a user has written can."""
        return True

    def refresh(self) -> None:
        """A run begins: forget the tables' files and columns, if the engine's session remembers them."""

    def held(self) -> AbstractContextManager[object]:
        """Keeps the database open between statements, where opening it is slow."""
        return nullcontext()

    def reference(self, entry: Entry) -> str:
        """The table's name as it follows FROM."""
        return ".".join(map(self.quote, entry.path[-1:] if entry.default else entry.path))

    def stored_source(self, entry: Entry) -> str:
        """What follows FROM to read a table or view, under its own name."""
        return self.reference(entry)

    def query_source(self, query: str, alias: str) -> str:
        """What follows FROM to read a user's query."""
        return f"{self.fragment(query)} {alias}"

    @contextmanager
    def running(self, sql: str = "") -> Iterator[Any]:
        """A session for `sql` that the time limit and `cancel_all` can stop. Its faults are `QueryError`s."""
        watch = None
        try:
            with self.session() as connection, self.watched(connection, self.interrupt) as watch:
                yield connection
        except Exception as error:  # Drivers share no base class for their errors.
            self.raise_if_timed_out(watch)
            if isinstance(error, DvkitError):
                raise
            said = self.error_message(error)
            if READS_SENSITIVE in sql and not _is_about_the_statement(error):
                said = without_values(said)
            fault = UnavailableError if watch and watch.was_stopped else QueryError
            raise fault(f"{self.name}: {said}") from None

    @property
    def timeout_seconds(self) -> float | None:
        return self.timeout.total_seconds() if self.timeout else None

    @contextmanager
    def watched(
        self, connection: Any, interrupt: Callable[[Any], object] | None = None
    ) -> Iterator[Watchdog]:
        """Meanwhile, the time limit and `cancel_all` end any wait on the connection."""
        with Watchdog(connection, self.timeout_seconds, interrupt) as watch, self.cancellable(watch.stop):
            yield watch

    def raise_if_timed_out(self, watch: Watchdog | None) -> None:
        """After an error: if the time limit caused it, say so in place of the driver's words."""
        if watch and watch.timed_out and self.timeout:
            limit = duration_text(self.timeout)
            raise UnavailableError(f"{self.name} did not answer within its timeout of {limit}.") from None

    @contextmanager
    def _time_limit(self) -> Iterator[Callable[[Callable[[], Any]], Any]]:
        """Gives a function that calls the driver, and returns in time even if `running` cannot stop it."""
        if self.stops_on_request or self.thread_bound or not self.timeout:
            yield lambda work: work()
            return
        # The statement's own watchdog asks the server. This one only waits out the grace period.
        with self.watched(None, interrupt=lambda _: None) as watchdog:
            try:
                yield watchdog.wait_for
            except KeyboardInterrupt:
                self.cancel_all()
                raise
            except TimeoutError:
                limit = f"within its timeout of {duration_text(self.timeout)}"
                when = limit if watchdog.timed_out else "when it was interrupted"
                raise UnavailableError(
                    f"{self.name} did not answer {when}. The statement may still be running there."
                ) from None

    def within_timeout(self, work: Callable[[], T]) -> T:
        """The result of some work with the driver, or an error once the timeout has passed."""
        with self._time_limit() as call:
            result: T = call(work)
        return result

    @classmethod
    @contextmanager
    def cancellable(cls, stop: Callable[[], object]) -> Iterator[None]:
        """Meanwhile, `cancel_all` calls `stop`."""
        cls._cancels.add(stop)
        try:
            yield
        finally:
            cls._cancels.discard(stop)

    @classmethod
    def cancel_all(cls) -> None:
        """Stop every statement that is running, on any engine."""
        for stop in list(cls._cancels):
            stop()

    def error_message(self, error: BaseException) -> str:
        """What the driver said, on one line, without the echo of the statement."""
        said = str(getattr(error, "orig", None) or error).split("\nLINE ")[0]
        return self.connect_args.redact(" ".join(said.split()) or type(error).__name__)

    def fetch(self, sql: str) -> list[Row]:
        """All rows of a query."""

        def read() -> list[Row]:
            with self.running(sql) as connection:
                return list(map(tuple, self.execute(connection, sql, streaming=False).fetchall()))

        return self.within_timeout(read)

    def _fetch_in_batches(self, sql: str, size: int) -> Generator[Sequence[Row]]:
        def read() -> Generator[Sequence[Row]]:
            with self.running(sql) as connection:
                cursor = self.execute(connection, sql, streaming=True)
                while rows := cursor.fetchmany(size):
                    yield rows

        # Whoever lets go of `batches` last closes it, which may be a thread that was left behind.
        batches = read()
        with self._time_limit() as call:
            while rows := call(lambda: next(batches, None)):
                yield rows

    def stream(self, sql: str, columns: Sequence[Column]) -> Iterator["pa.RecordBatch"]:
        """The rows in batches, canonically typed, in memory that does not grow with their number."""
        from dvkit.engines.arrow import batch

        for rows in self._fetch_in_batches(sql, BATCH_ROWS):
            yield batch(rows, columns)

    def lines(self, select: Select, columns: Sequence[Column]) -> Generator[list[bytes]]:
        """The rows as lines of CSV, in blocks."""
        wanted = [self.line(columns)] if self.spells else list(map(self.plain, columns))
        for rows in self._fetch_in_batches(select(wanted), LINES_IN_A_BLOCK):
            yield [row[0].encode() if self.spells else line_of(row, columns) for row in rows]

    def plain(self, column: Column) -> str:
        """The column as it is stored, less a CHAR's padding."""
        return f"RTRIM({column.sql})" if column.padded else column.sql

    def describe(self, source: str) -> list[Column]:
        """The columns of anything that can follow FROM."""
        return [
            self.column(name, type_name or self._type_of_values(source, name))
            for name, type_name in self.column_types(source)
        ]

    def describe_stored(self, entry: Entry) -> list[Column]:
        """The columns of a table or view."""
        return self.describe(self.stored_source(entry))

    def describe_together(self, entries: Sequence[Entry]) -> dict[Entry, list[Column]]:
        """The columns of many tables, where the engine can ask for them in one round trip; else none."""
        return {}

    def column(self, name: str, type_name: str) -> Column:
        """The column that the engine's name for a type stands for."""
        column = Column.typed(name, self.quote(name), type_name)
        return replace(column, scale=6) if column.kind == "timestamp" and column.scale is None else column

    def description(self, source: str) -> list[Any]:
        """The driver's `cursor.description` for anything that can follow FROM."""

        def read() -> list[Any]:
            with self.running() as connection:
                cursor = self.execute(connection, f"SELECT * FROM {source} WHERE 1 = 0", streaming=False)
                cursor.fetchall()
                return list(cursor.description)

        return self.within_timeout(read)

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        """Each column's name and type. Where the driver does not name the type, the values tell it."""
        described = self.description(source)
        return [(name, code if isinstance(code, str) else None) for name, code, *_ in described]

    def _type_of_values(self, source: str, name: str) -> str:
        column = self.quote(name)
        values = self.fetch(self.page(column, f"{source} WHERE {column} IS NOT NULL", (), 1000, 0))
        if values and getattr(values[0][0], "tzinfo", None):
            return "timestamptz"
        seen = {type(value) for (value,) in values}
        return next((type_name for python, type_name in _TYPE_NAMES.items() if python in seen), "unknown")
