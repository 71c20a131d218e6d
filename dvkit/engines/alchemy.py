"""Any database that SQLAlchemy reaches: its pool, its driver and its catalogue.

dvkit's own engines extend `AlchemyEngine`. `StandardEngine` serves every other URL, and is the base
for engines in other packages.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import ceil
from threading import Lock
from time import monotonic
from typing import Any, ClassVar, TypeVar

import sqlalchemy as sa

from dvkit.engines import assumptions
from dvkit.engines.assumptions import Assumption
from dvkit.engines.base import Engine, Entry, ForeignKey, QueryError, UnavailableError
from dvkit.engines.dialect import WHITE_SPACE
from dvkit.engines.watchdog import Watchdog
from dvkit.errors import DvkitError
from dvkit.redaction import redact

T = TypeVar("T")

CONNECT_SECONDS = 10
_DRIVERS_WITH_TIMEOUT = ("psycopg", "psycopg2", "pymysql", "mysqldb")


def limit_connecting(engine: sa.Engine, seconds: float | None) -> None:
    """Logging in gets the URL's `connect_timeout`. It and the first statements also get at most `seconds`."""
    if engine.driver not in _DRIVERS_WITH_TIMEOUT:
        return

    @sa.event.listens_for(engine, "do_connect")
    def log_in(dialect: Any, record: Any, arguments: list[Any], given: dict[str, Any]) -> Any:
        limit = int(given.get("connect_timeout", CONNECT_SECONDS))
        if seconds:
            limit = min(limit, ceil(seconds))
        options = given | {"connect_timeout": limit}
        if engine.driver == "pymysql":
            # Its connect_timeout does not cover the wait for the server's greeting.
            connection = dialect.connect(*arguments, **options | {"read_timeout": limit})
            connection._read_timeout = given.get("read_timeout")
        else:
            connection = dialect.connect(*arguments, **options)
        record.info["opening"] = Watchdog(connection, seconds)
        record.info["opening"].start()
        return connection

    # Listeners are called in order, so SQLAlchemy has by now asked its own questions of the server.
    @sa.event.listens_for(engine, "connect")
    def opened(connection: Any, record: Any) -> None:
        record.info.pop("opening").end()


def is_alive(engine: sa.Engine, connection: Any, seconds: float | None) -> bool:
    """Whether an idle connection still works. A firewall may have dropped it without a word."""
    try:
        with Watchdog(connection, min(seconds or CONNECT_SECONDS, CONNECT_SECONDS)):
            return engine.dialect.do_ping(connection)
    except Exception:  # Drivers share no base class for their errors.
        return False


MAX_OPEN_POOLS = 8
IDLE_SECONDS_BEFORE_PING = 0.5


class AlchemyEngine(Engine):
    """An engine that gets its connections from SQLAlchemy, and sends its SQL straight to the driver."""

    extra: ClassVar[str] = ""
    """The extra of dvkit's that installs the driver."""
    guard: ClassVar[Sequence[str]] = ()
    """Statements that make a connection read-only."""
    unguard: ClassVar[Sequence[str]] = ()
    """Statements that give a user's own connection back as it was."""
    reflects_databases: ClassVar[bool] = False
    """Whether its SQLAlchemy dialect takes `database.schema` for a schema."""
    reflects_keys: ClassVar[bool] = True
    """Whether its SQLAlchemy dialect reads keys, and these mean what they do in standard SQL."""
    fixed_connect_args: ClassVar[Mapping[str, Any]] = {}
    """The driver's options on which results depend, so that users cannot change them."""

    _recently_used: ClassVar[OrderedDict[sa.Engine, None]] = OrderedDict()
    _lock: ClassVar[Lock] = Lock()

    def __init__(self, name: str, target: sa.URL | sa.Engine) -> None:
        self.borrowed = isinstance(target, sa.Engine)
        self.url = target.url if isinstance(target, sa.Engine) else target
        self._alchemy = target if isinstance(target, sa.Engine) else None
        self._cursors: dict[int, Any] = {}
        self.takes_connect_args = not self.borrowed
        super().__init__(name, redact(str(self.url.set(query={}))))

    def create(self) -> sa.Engine:
        """SQLAlchemy's engine for the URL. It is not called where the user has handed over their own."""
        return sa.create_engine(self.url)

    @property
    def alchemy(self) -> sa.Engine:
        with self._lock:
            if self._alchemy is None:
                try:
                    self._alchemy = self.create()
                except (ImportError, sa.exc.NoSuchModuleError) as error:
                    cure = f"dvkit's [{self.extra}] extra" if self.extra else "its SQLAlchemy dialect"
                    raise UnavailableError(f"{self.name} has no driver ({error}). Install {cure}.") from None
                sa.event.listen(self._alchemy, "do_connect", self._add_connect_args)
                limit_connecting(self._alchemy, self.timeout_seconds)
            if not self.borrowed:
                # Hundreds of databases on one server must not each keep idle connections.
                self._recently_used[self._alchemy] = None
                self._recently_used.move_to_end(self._alchemy)
                if len(self._recently_used) > MAX_OPEN_POOLS:
                    self._recently_used.popitem(last=False)[0].pool.dispose()
            return self._alchemy

    def _add_connect_args(self, dialect: Any, record: Any, arguments: Any, keywords: dict[str, Any]) -> None:
        # As a listener, so that no subclass's `create` can forget them.
        keywords.update(self.connect_args.keywords, **self.fixed_connect_args)

    @contextmanager
    def session(self) -> Iterator[Any]:
        pooled = self._checked_out()
        connection = pooled.dbapi_connection
        try:
            if self.borrowed or "used" not in pooled.info:
                with self.watched(connection):
                    self._send(connection, self.guard)
            yield connection
        except BaseException as error:
            lost = isinstance(error, Exception) and self.is_lost(error, connection)
            if not self.thread_bound and (lost or not isinstance(error, Exception)):
                pooled.invalidate()
            if lost:
                raise UnavailableError(
                    f"The connection to {self.name} was lost: {self.error_message(error)}"
                ) from None
            raise
        finally:
            self._cursors.pop(id(connection), None)
            # Handing a connection back rolls it back, which is one more wait for the server.
            with self.watched(connection):
                if pooled.is_valid:
                    if self.borrowed:
                        self._send(connection, self.unguard)
                    else:
                        pooled.info["used"] = monotonic()
                pooled.close()

    def _checked_out(self) -> Any:
        alchemy = self.alchemy
        while True:
            try:
                pooled: Any = alchemy.raw_connection()
            except Exception as error:
                raise UnavailableError(
                    f"Cannot connect to {self.name}: {self.error_message(error)}"
                ) from None
            # A ping before every statement would double the round trips of a busy run.
            if "used" not in pooled.info or monotonic() - pooled.info["used"] < IDLE_SECONDS_BEFORE_PING:
                return pooled
            if is_alive(alchemy, pooled.dbapi_connection, self.timeout_seconds):
                return pooled
            pooled.invalidate()

    def is_lost(self, error: Any, connection: Any) -> bool:
        return self.alchemy.dialect.is_disconnect(error, connection, None)

    def _send(self, connection: Any, statements: Sequence[str]) -> None:
        for statement in statements:
            connection.cursor().execute(statement)

    def execute(self, connection: Any, sql: str, streaming: bool) -> Any:
        cursor = self._cursors[id(connection)] = connection.cursor()
        cursor.execute(sql)
        return cursor

    def interrupt(self, connection: Any) -> None:
        self._cursors[id(connection)].cancel()

    def inspect(self, question: Callable[[sa.Inspector], T]) -> T:
        """What SQLAlchemy's reflection answers, within the timeout."""

        def ask() -> T:
            watchdog = None
            try:
                connection = self.alchemy.connect()
                driver_connection = connection.connection.dbapi_connection
                with self.watched(driver_connection, self.interrupt) as watchdog, connection:
                    return question(sa.inspect(connection))
            except DvkitError:
                raise
            except Exception as error:  # Drivers share no base class for their errors.
                self.raise_if_timed_out(watchdog)
                said = self.error_message(error)
                raise QueryError(f"Cannot read the catalogue of {self.name}: {said}") from None

        return self.within_timeout(ask)

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        def read(inspector: sa.Inspector) -> list[Entry]:
            wanted = ".".join(qualifiers)
            schemas = {name.casefold(): name for name in inspector.get_schema_names()}
            schema = schemas.get(wanted.casefold(), wanted) if wanted else None
            is_table = dict.fromkeys(inspector.get_table_names(schema), True)
            is_table |= dict.fromkeys(inspector.get_view_names(schema), False)
            path = tuple(map(self._stored_name, schema.split("."))) if schema else ()
            return [
                Entry((*path, self._stored_name(name)), default=not schema, is_table=is_table[name])
                for name in is_table
            ]

        return self.inspect(read)

    def _stored_name(self, name: str) -> str:
        # For engines that fold to upper case, SQLAlchemy reports names in lower case.
        dialect = self.alchemy.dialect
        return dialect.denormalize_name(name) if dialect.requires_name_normalize else name

    def reflected(self, entry: Entry) -> tuple[str, str | None]:
        """The table and its schema, as SQLAlchemy's reflection takes them."""
        if entry.default:
            return entry.name, None
        return entry.name, ".".join(entry.path[:-1]) if self.reflects_databases else entry.path[-2]

    def primary_key(self, entry: Entry) -> tuple[str, ...]:
        if not self.reflects_keys:
            return ()
        key = self.inspect(lambda inspector: inspector.get_pk_constraint(*self.reflected(entry)))
        return tuple(key["constrained_columns"])

    def unique_keys(self, entry: Entry) -> list[tuple[str, ...]]:
        if not self.reflects_keys:
            return []
        table = self.reflected(entry)

        def read(inspector: sa.Inspector) -> list[tuple[str, ...]]:
            keys = []
            with suppress(NotImplementedError):
                keys += [tuple(key["column_names"]) for key in inspector.get_unique_constraints(*table)]
                # SQLite shows some unique columns only by the indexes that it made for them.
                for index in inspector.get_indexes(*table, include_auto_indexes=True):
                    is_partial = any(option.endswith("_where") for option in index.get("dialect_options", {}))
                    if index["unique"] and not is_partial and all(index["column_names"]):
                        keys.append(tuple(map(str, index["column_names"])))
            return keys

        return super().unique_keys(entry) + self.inspect(read)

    def not_null_columns(self, entry: Entry) -> set[str]:
        columns = self.inspect(lambda inspector: inspector.get_columns(*self.reflected(entry)))
        return super().not_null_columns(entry) | {each["name"] for each in columns if not each["nullable"]}

    def view_definition(self, entry: Entry) -> str | None:
        def read(inspector: sa.Inspector) -> str | None:
            with suppress(sa.exc.NoSuchTableError, NotImplementedError):
                return inspector.get_view_definition(*self.reflected(entry))
            return None

        return self.inspect(read)

    def foreign_keys(self, entry: Entry) -> list[ForeignKey]:
        if not self.reflects_keys:
            return []
        keys = self.inspect(lambda inspector: inspector.get_foreign_keys(*self.reflected(entry)))
        return [
            ForeignKey(
                tuple(key["constrained_columns"]),
                (*self._referred_schema(entry, key["referred_schema"]), key["referred_table"]),
                tuple(key["referred_columns"]),
            )
            for key in keys
        ]

    def _referred_schema(self, child: Entry, schema: str | None) -> tuple[str, ...]:
        """Where a foreign key points. Reflection may leave out what the two tables share."""
        if self.reflects_databases and not child.default:
            given = tuple(schema.split(".")) if schema else ()
            return (*child.path[: -1 - len(given)], *given)
        return (schema,) if schema else ()


class StandardEngine(AlchemyEngine):
    """A dialect without a module: standard SQL, with SQLAlchemy's word on quotes and row limits.

    A method whose standard SQL could give a wrong answer without an error first tests its assumption.
    A subclass that overrides such a method, without calling it, answers for its own SQL.
    """

    # Its collations are unknown, so it is not trusted to tell which texts are equal.
    joins_well = False

    def __init__(self, name: str, target: sa.URL | sa.Engine) -> None:
        super().__init__(name, target)
        self._holds: dict[Assumption, bool] = {}

    def require(self, assumption: Assumption) -> None:
        """Raise unless the database behaves as assumed. It is asked only once."""
        reason = "does not keep to that"
        if assumption not in self._holds:
            try:
                self._holds[assumption] = assumption.holds(self)
            except UnavailableError:
                raise
            except QueryError as error:
                # Not remembered, since the cause may pass.
                reason = f"refused the query that tests it ({error})"
        if not self._holds.get(assumption):
            raise DvkitError(
                f"This check assumes that {assumption.rule}, but {self.name} {reason}. "
                "Change that setting of the connection, or add an engine for this database "
                "(see docs/engines.md)."
            )

    def constants(self, columns: str) -> str:
        """A SELECT without a table, or from the dummy table that the dialect needs for one."""
        template = sa.select(sa.literal_column("{0}")).compile(self.alchemy)
        return str(template).format(columns)

    def string(self, value: str) -> str:
        if "\\" in value:
            self.require(assumptions.BACKSLASHES)
        if "'" in value:
            self.require(assumptions.QUOTES)
        if "%%" in value:
            self.require(assumptions.PERCENT_SIGNS)
        return super().string(value)

    def exact_text(self, sql: str) -> str:
        self.require(assumptions.EXACT_TEXT)
        return super().exact_text(sql)

    def aggregate(self, function: str, argument: str, where: str | None, distinct: bool = False) -> str:
        if function != "count":
            self.require(assumptions.EMPTY_AGGREGATES)
        return super().aggregate(function, argument, where, distinct)

    def epoch(self, sql: str) -> str:
        self.require(assumptions.EPOCH_SECONDS)
        return super().epoch(sql)

    def left_join(self, query: str, alias: str, on: str) -> str:
        self.require(assumptions.OUTER_JOINS)
        return super().left_join(query, alias, on)

    def is_blank(self, sql: str) -> str:
        # Without a regex, which standard SQL lacks. Oracle's empty text is NULL.
        rest = sql
        for character in WHITE_SPACE:
            rest = f"REPLACE({rest}, {self.string(character)}, '')"
        return f"({sql} IS NOT NULL AND COALESCE({self.length(rest)}, 0) = 0)"

    def quote(self, name: str) -> str:
        preparer = self.alchemy.dialect.identifier_preparer
        closing = preparer.final_quote
        return preparer.initial_quote + name.replace(closing, closing * 2) + closing

    def page(self, columns: str, rest: str, order: Sequence[str], limit: int, offset: int) -> str:
        shape: Any = sa.select(sa.literal_column("{0}")).select_from(sa.text("{1}")).limit(limit)
        if order:
            shape = shape.order_by(sa.text("{2}"))
        if offset:
            shape = shape.offset(offset)
        template = shape.compile(self.alchemy, compile_kwargs={"literal_binds": True})
        return str(template).format(columns, rest, ", ".join(order))
