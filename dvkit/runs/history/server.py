"""History on a database server, through SQLAlchemy."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from time import monotonic
from typing import Any

import sqlalchemy as sa

from dvkit.engines import psycopg_dialect
from dvkit.engines.alchemy import IDLE_SECONDS_BEFORE_PING, is_alive, limit_connecting
from dvkit.engines.watchdog import Watchdog
from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.runs.history import schema
from dvkit.runs.history.database import LOCK_SECONDS, Database, Row, Session, Values, in_utc, named_rows

ANSWER_SECONDS = LOCK_SECONDS + 15
"""How long a statement may go unanswered, including its wait for another writer."""
_DRIVERS = {"postgres": "postgresql", "mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql"}
_KNOWN_BACKENDS = ("postgresql", "mysql", "mariadb")
"""Others get nothing but standard SQL."""
# A lock ends with its process, however that ends. If its link goes silent, the server ends the session.
_NAMED_LOCK = [
    f"SET SESSION wait_timeout = {LOCK_SECONDS}",
    f"SELECT GET_LOCK(CONCAT('dvkit ', SHA2(DATABASE(), 224)), {LOCK_SECONDS})",
]
_LOCKS = {
    "postgresql": [
        f"SELECT set_config('lock_timeout', '{LOCK_SECONDS}s', true), "
        f"set_config('idle_in_transaction_session_timeout', '{LOCK_SECONDS}s', true), "
        "pg_advisory_xact_lock(431467178356)"
    ],
    "mysql": _NAMED_LOCK,
    "mariadb": _NAMED_LOCK,
}
_TYPES: dict[str, Any] = {
    schema.NAME: sa.Unicode(255).with_variant(sa.String(255, "utf8mb4_bin"), "mysql", "mariadb"),
    schema.KEY: sa.String(32),
    schema.WORD: sa.String(16),
    # Given a length, MySQL picks a type that holds it; its plain TEXT ends at 64 kB.
    schema.TEXT: sa.UnicodeText().with_variant(sa.Text(2**28, "utf8mb4_bin"), "mysql", "mariadb"),
    schema.INTEGER: sa.Integer,
    schema.DOUBLE: sa.Double,
    schema.BOOLEAN: sa.Boolean,
    schema.DATE: sa.Date,
    schema.INSTANT: sa.DateTime,
}
_COLUMN = re.compile(rf"(?<![:\w])({'|'.join(schema.TYPES)})\b")


class ServerDatabase(Database):
    """PostgreSQL, MySQL, MariaDB, or any other server for which SQLAlchemy has a driver."""

    error = sa.exc.SQLAlchemyError

    def __init__(self, given: str) -> None:
        url = _parse_url(given)
        try:
            self._engine = _create_engine(url)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise DvkitError(
                f"history: {url.drivername} cannot be used ({error}). Install its driver."
            ) from None
        except (ValueError, TypeError, sa.exc.SQLAlchemyError) as error:
            raise DvkitError(f"history: an option in the URL is wrong ({redact(str(error))}).") from None
        limit_connecting(self._engine, ANSWER_SECONDS)
        sa.event.listen(self._engine, "checkin", _note_time_of_use)
        sa.event.listen(self._engine, "checkout", partial(_require_answer, self._engine))

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self._connected() as connection:
            yield _ServerSession(connection)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        # MySQL's lock lasts as long as the connection.
        with closing(self), self._connected() as connection:
            # A writer must see what the one before it wrote while it waited. Elsewhere that is the default.
            if connection.dialect.name in _KNOWN_BACKENDS:
                connection.execution_options(isolation_level="READ COMMITTED")
            with connection.begin():
                for statement in _LOCKS.get(connection.dialect.name, ()):
                    connection.exec_driver_sql(statement)
                yield _ServerSession(connection)

    @contextmanager
    def _connected(self) -> Iterator[sa.Connection]:
        """A connection on which a statement that goes unanswered is ended."""
        connection = self._engine.connect()
        watch = Watchdog(connection.connection.dbapi_connection, ANSWER_SECONDS)
        sa.event.listen(connection, "before_cursor_execute", lambda *_: watch.start())
        try:
            with watch, connection:
                yield connection
        except sa.exc.SQLAlchemyError:
            if watch.timed_out:
                raise TimeoutError(f"it did not answer within {ANSWER_SECONDS} seconds") from None
            raise

    def close(self) -> None:
        self._engine.dispose()


def _create_engine(url: sa.URL) -> sa.Engine:
    """Reading needs no transaction, whose beginning and end would each be a round trip."""
    if url.get_backend_name() not in _KNOWN_BACKENDS:
        return sa.create_engine(url)
    if url.get_driver_name() == "psycopg":
        return psycopg_dialect.create_engine(url)
    return sa.create_engine(url, isolation_level="AUTOCOMMIT", skip_autocommit_rollback=True)


def _note_time_of_use(connection: Any, record: Any) -> None:
    record.info["used"] = monotonic()


def _require_answer(engine: sa.Engine, connection: Any, record: Any, *_: object) -> None:
    """A long run outlasts an idle connection. On this error, the pool opens another."""
    is_idle = "used" in record.info and monotonic() - record.info["used"] >= IDLE_SECONDS_BEFORE_PING
    if is_idle and not is_alive(engine, connection, ANSWER_SECONDS):
        raise sa.exc.DisconnectionError("it does not answer")


class _ServerSession(Session):
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def fetch(self, sql: str, values: Values, limit: int | None = None) -> list[Row]:
        if limit is not None and self._connection.dialect.name in _KNOWN_BACKENDS:
            sql += f" LIMIT {limit}"
        found = self._connection.execute(self._statement(sql), _parameters(values))
        return named_rows(found.keys(), found.all()[:limit])

    def change(self, sql: str, each: Sequence[Values]) -> None:
        self._connection.execute(self._statement(sql), list(map(_parameters, each)))

    def _statement(self, sql: str) -> sa.TextClause:
        # Some databases reserve words such as `file` and `date`.
        quote = self._connection.dialect.identifier_preparer.quote
        return sa.text(_COLUMN.sub(lambda column: quote(column[0]), sql))

    def has_tables(self) -> bool:
        return sa.inspect(self._connection).has_table(schema.FORMAT)

    def create_tables(self) -> None:
        metadata = sa.MetaData()
        sa.Table(schema.FORMAT, metadata, sa.Column("version", sa.Integer, nullable=False))
        for table in schema.TABLES:
            columns: Iterator[sa.Column[Any]] = (
                sa.Column(name, _TYPES[kind], primary_key=name not in table.others, autoincrement=False)
                for name, kind in table.columns.items()
            )
            sa.Table(table.name, metadata, *columns)
        sa.Index(schema.INDEX, *metadata.tables[schema.results.name].c[schema.INDEXED])
        metadata.create_all(self._connection)


def _parameters(values: Values) -> Values:
    return {name: in_utc(value) if isinstance(value, datetime) else value for name, value in values.items()}


def _parse_url(given: str) -> sa.URL:
    try:
        url = sa.make_url(given)
    except (sa.exc.ArgumentError, ValueError):
        # SQLAlchemy's message would quote what it took for the port, which may be part of the password.
        raise DvkitError(
            "history: give a file, or a URL such as postgresql://user:password@host/db."
        ) from None
    if "@" in (url.host or ""):
        raise DvkitError("history: the URL has a second @. In a password, write %40 or use a ${VARIABLE}.")
    if url.get_backend_name() == "sqlite":
        raise DvkitError("history: a database in memory keeps nothing. Give a file, or a server's URL.")
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
