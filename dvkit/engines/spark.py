"""Spark 4: a session, a Spark Connect address, or a Databricks SQL warehouse.

`SparkSQL` holds the dialect and the catalogue. `Spark` sends it through PySpark, and `Databricks`
through SQLAlchemy. Neither changes a setting, so no SQL here depends on the session's time zone.
"""

import logging
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import chain, islice
from threading import Lock
from typing import Any, ClassVar, NamedTuple
from uuid import uuid4

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import Engine, Entry, QueryError, Row, RowCursor, UnavailableError
from dvkit.engines.column import Column
from dvkit.engines.dialect import JAVA_WORD_CLASSES, anchored, with_classes
from dvkit.engines.lexer import BACKSLASH_STRING, Lexer
from dvkit.engines.lines import HASH_DIGITS
from dvkit.redaction import MASK, remember

# Names that `Column.typed` would misread.
TYPES = {"timestamp": "timestamptz", "timestamp_ntz": "timestamp", "void": "unknown"}
TABLE_NAME = re.compile(r"(`[^`]*`\.?)+")
PLAIN_EPOCH = "TIMESTAMP_NTZ '1970-01-01 00:00:00'"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Spark would put a setting or an environment variable in the place of ${name}, even inside a string.
ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "{": "\\{"})
# By default, PySpark tries for ten minutes to reach a server.
MAX_RETRIES = 4
# The first with collations, and with results as Arrow.
OLDEST_VERSION = 4
# PySpark prints every failed statement's error here, with the value that caused it.
ERROR_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")


class SparkSQL(Engine):
    """What Spark and Databricks share."""

    title = "Spark"
    sqlglot = "spark"
    columnar = True
    double = "DOUBLE"
    single = "FLOAT"
    varchar = "STRING"
    # A decimal quotient may be rounded to six digits.
    exact_one = "1e0"
    lenient_times = True
    nan_is_greatest = True
    spells = True
    # Grouping whole rows shuffles both tables across the cluster, and hashing does not.
    joins_well = False
    streams_well = False
    lexer = Lexer(rf"""[rR]'[^']*'|{BACKSLASH_STRING}|"(?:[^"\\]|\\.)*\"""")

    def error_message(self, error: BaseException) -> str:
        # What follows is the query's plan, its text or a stack trace.
        said = re.split(r";\n|\n+== SQL|\n+JVM stacktrace|\n\s+at ", str(error))[0]
        return super().error_message(Exception(said))

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        current = self.fetch("SELECT current_catalog(), current_schema()")[0]
        catalog = qualifiers[-2].lower() if len(qualifiers) > 1 else current[0]
        schema = qualifiers[-1].lower() if qualifiers else current[1]
        schemas = {
            name.strip("`").lower() for (name,) in self.fetch(f"SHOW SCHEMAS IN {self.quote(catalog)}")
        }
        if schema.lower() not in schemas:
            return []
        place = f"{self.quote(catalog)}.{self.quote(schema)}"
        found = self.fetch(f"SHOW TABLES IN {place}")
        try:
            views = {name for _, name, *_ in self.fetch(f"SHOW VIEWS IN {place}")}
        except UnavailableError:
            raise
        except QueryError:
            # Not every catalogue lists its views, and then nothing is known to be a table.
            views = {name for _, name, _ in found}
        temporary = {name for _, name, is_temporary in found if is_temporary}
        # A temporary view hides the table that has its name.
        is_current = (catalog, schema) == current
        return [
            Entry(
                (catalog, schema, name),
                default=is_current and name not in temporary,
                is_table=name not in views,
            )
            for _, name, is_temporary in found
            if not is_temporary
        ] + [Entry((name,), default=True) for name in sorted(temporary)]

    def reference(self, entry: Entry) -> str:
        return ".".join(map(self.quote, entry.path))

    def not_null_columns(self, entry: Entry) -> set[str]:
        return set()

    def view_definition(self, entry: Entry) -> str | None:
        described = self.fetch(f"DESCRIBE TABLE EXTENDED {self.reference(entry)}")
        return next((value for name, value, _ in described if name == "View Text"), None)

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        described = self.fetch(f"DESCRIBE QUERY SELECT * FROM {source}")
        padded = {}
        if TABLE_NAME.fullmatch(source):
            # To a query, a CHAR is a string like any other.
            declared = self.fetch(f"DESCRIBE TABLE {source}")
            padded = {name: type_name for name, type_name, _ in declared if type_name.startswith("char(")}
        return [(name, padded.get(name, type_name)) for name, type_name, _ in described]

    def column(self, name: str, type_name: str) -> Column:
        return replace(super().column(name, TYPES.get(type_name, type_name)), type=type_name)

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def string(self, value: str) -> str:
        return f"'{value.translate(ESCAPES)}'"

    def literal(self, value: Any) -> str:
        if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
            return super().literal(value)
        if isinstance(value, float):
            return f"{value!r}D"
        return f"{value:f}BD" if isinstance(value, Decimal) else super().literal(value)

    def moment(self, value: date) -> str:
        if not isinstance(value, datetime):
            return super().moment(value)
        return f"TIMESTAMP_LTZ '{value.astimezone(UTC)}'" if value.tzinfo else f"TIMESTAMP_NTZ '{value}'"

    def exact_text(self, sql: str) -> str:
        return f"collate({self.as_text(sql)}, 'UTF8_BINARY')"

    def exact(self, column: Column) -> str:
        if column.nested:
            return f"to_json({column.sql})"
        # Without a collation of its own, text is exact already, and a filter on it can skip files.
        return (
            column.sql if column.type == "string" else super().exact(replace(column, sql=self.plain(column)))
        )

    def text_of(self, column: Column) -> str:
        return self.exact(column) if column.kind == "text" or column.nested else self.as_text(column.sql)

    def as_number(self, column: Column) -> str:
        # Outside ANSI mode, their sum would wrap around without an error.
        return f"CAST({column.sql} AS DECIMAL(20))" if column.type == "bigint" else super().as_number(column)

    def is_nan(self, column: Column) -> str | None:
        # isnan gives false for NULL, where the other engines' tests give NULL.
        return f"{column.sql} = CAST('NaN' AS DOUBLE)" if column.kind == "float" else None

    def matches(self, sql: str, regex: str) -> str:
        whole = anchored(with_classes(regex, JAVA_WORD_CLASSES), r"\A", r"\z")
        return f"regexp_like({sql}, {self.string(whole)})"

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        return f"TRY_CAST({sql} AS {'TIMESTAMP_LTZ' if zoned else 'TIMESTAMP_NTZ'})"

    def epoch(self, sql: str) -> str:
        # A cast between the two kinds of timestamp would go through the session's zone.
        of_instant = f"unix_seconds(CAST({sql} AS TIMESTAMP_LTZ))"
        of_plain = f"timestampdiff(SECOND, {PLAIN_EPOCH}, CAST({sql} AS TIMESTAMP_NTZ))"
        return f"CASE WHEN typeof({sql}) = 'timestamp' THEN {of_instant} ELSE {of_plain} END"

    def running_number(self) -> str:
        # A window would need an order, and would move all rows to one executor.
        return "monotonically_increasing_id() + 1"

    def in_utc(self, sql: str) -> str:
        return f"({PLAIN_EPOCH} + make_dt_interval(0, 0, 0, unix_micros({sql}) * 0.000001))"

    def spelt(self, column: Column) -> str:
        if column.nested:
            return self.exact(column)
        if column.kind == "timestamp":
            return self.as_text(self.in_utc(column.sql) if column.zoned else column.sql)
        if column.kind == "decimal" and column.scale:
            # Outside ANSI mode, a cast would write a small decimal with an exponent.
            return self.trimmed(f"replace(format_number({column.sql}, {column.scale}), ',', '')")
        text = super().spelt(column)
        return f"regexp_replace({text}, '[.]0$', '')" if column.kind == "float" else text

    def concat(self, parts: Sequence[str]) -> str:
        return f"concat({', '.join(parts)})"

    def digest(self, algorithm: str, sql: str) -> str | None:
        return f"sha2({sql}, 256)" if algorithm == "sha256" else f"{algorithm}({sql})"

    def hashed(self, text: str) -> str:
        return f"CAST(conv(substr(md5({text}), 1, {HASH_DIGITS}), 16, 10) AS DECIMAL(20))"


class TaggedSession(NamedTuple):
    """A session, a tag for one statement, and how this kind of session adds it and stops what has it."""

    spark: Any
    tag: str
    add: Callable[[str], object]
    remove: Callable[[str], object]
    interrupt: Callable[[str], object]


class Spark(SparkSQL):
    """A user's `SparkSession`, or an address such as `sc://host:15002/;token=...;schema=sales`."""

    def __init__(self, name: str, target: Any) -> None:
        self._owns_session = isinstance(target, str)
        self._session = None if self._owns_session else target
        self._is_recent = False
        self._refreshed: set[str] = set()
        self._lock = Lock()
        address = "a Spark session"
        if isinstance(target, str):
            self._server, *parameters = target.split(";")
            self._parameters = dict(parameter.partition("=")[::2] for parameter in parameters if parameter)
            remember(self._parameters.get("token", ""))
            # Any other parameter may be a header with a secret.
            shown = [f"{key}={value if key == 'schema' else MASK}" for key, value in self._parameters.items()]
            address = ";".join([self._server, *shown])
        super().__init__(name, address)

    @property
    def spark(self) -> Any:
        with self._lock:
            if self._session is None:
                self._session = self._connect()
            if not self._is_recent:
                version = self._session.version
                if int(version.split(".")[0]) < OLDEST_VERSION:
                    raise UnavailableError(
                        f"{self.name} runs Spark {version}, but dvkit needs {OLDEST_VERSION} or later."
                    )
                self._is_recent = True
                _keep_errors_out_of_logs()
            return self._session

    def _connect(self) -> Any:
        try:
            from pyspark.sql.connect.client.retries import DefaultPolicy
            from pyspark.sql.connect.session import SparkSession
        except ImportError as error:
            raise UnavailableError(
                f"{self.name} has no driver ({error}). Install dvkit's [spark] extra."
            ) from None
        # `schema` is dvkit's own parameter, since Spark Connect has none for it.
        parameters = [f"{key}={value}" for key, value in self._parameters.items() if key != "schema"]
        try:
            session = SparkSession(";".join([self._server, *parameters]))
            session.client.set_retry_policies([DefaultPolicy(max_retries=MAX_RETRIES)])
            schema = self._parameters.get("schema")
            session.sql(f"USE {'.'.join(map(self.quote, schema.split('.')))}" if schema else "SELECT 1")
        except Exception as error:  # PySpark and gRPC share no base class for their errors.
            raise UnavailableError(f"Cannot connect to {self.name}: {self.error_message(error)}") from None
        return session

    def refresh(self) -> None:
        # A session keeps each table's list of files, and would miss what other jobs have loaded since.
        with self._lock:
            self._refreshed.clear()
            if self._owns_session:
                self._session = None

    def _refresh_tables(self, spark: Any, sql: str) -> None:
        """A user's session cannot be replaced, so it lists a table's files anew when a run first reads it."""
        from pyspark.errors import AnalysisException

        names = _tables_in(sql)
        with self._lock:
            for name in names - self._refreshed:
                # The name may be that of a WITH clause. If it is misspelt, the statement says so.
                with suppress(AnalysisException):
                    # What the user has cached is meant to stay as it is, and may be dear to compute.
                    if not spark.catalog.isCached(name):
                        spark.catalog.refreshTable(name)
                self._refreshed.add(name)

    @contextmanager
    def session(self) -> Iterator[TaggedSession]:
        """With a tag by which the statement can be interrupted, since all threads share one session."""
        spark = self.spark
        tag = f"dvkit-{uuid4()}"
        if any(each.__module__.startswith("pyspark.sql.connect") for each in type(spark).__mro__):
            yield TaggedSession(spark, tag, spark.addTag, spark.removeTag, spark.interruptTag)
        else:
            # A classic session finds a tag only from the thread that added it, but its context finds all.
            context = spark.sparkContext
            yield TaggedSession(
                spark, tag, context.addJobTag, context.removeJobTag, context.cancelJobsWithTag
            )

    def execute(self, connection: TaggedSession, sql: str, streaming: bool) -> RowCursor:
        # A tag belongs to the thread, and marks what that thread starts.
        connection.add(connection.tag)
        try:
            if not self._owns_session:
                self._refresh_tables(connection.spark, sql)
            frame = connection.spark.sql(sql)
            return RowCursor(_streamed(frame) if streaming else _collected(frame))
        finally:
            connection.remove(connection.tag)

    def interrupt(self, connection: TaggedSession) -> None:
        connection.interrupt(connection.tag)


class Databricks(SparkSQL, AlchemyEngine):
    """A SQL warehouse. Its SQL is tested on Spark, but its driver has not been run against one."""

    title = "Databricks"
    sqlglot = "databricks"
    extra = "databricks"
    reflects_keys = False
    # On the way through pandas, the driver would turn NaN into NULL.
    fixed_connect_args: ClassVar = {"_disable_pandas": True, "enable_telemetry": False}


def _tables_in(sql: str) -> set[str]:
    """The names that a query reads from, as far as it can be parsed. Other statements have none."""
    import sqlglot

    query = sql.removeprefix("DESCRIBE QUERY ")
    if query.startswith(("SHOW ", "DESCRIBE ")):
        return set()
    try:
        tables = sqlglot.parse_one(query, "spark").find_all(sqlglot.exp.Table)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return set()
    return {sqlglot.exp.table_name(table, "spark", identify=True) for table in tables if table.name}


def _keep_errors_out_of_logs() -> None:
    """dvkit tells its own errors, without sensitive values. Those of the user's code are still logged."""
    from pyspark.logger import PySparkLogger

    for name in ERROR_LOGGERS:
        PySparkLogger.getLogger(name).addFilter(_is_from_elsewhere)


def _is_from_elsewhere(record: logging.LogRecord) -> bool:
    return all(frame.f_globals is not globals() for frame, _ in traceback.walk_stack(None))


def _collected(frame: Any) -> Iterator[Row]:
    """Through Arrow, as PySpark's own rows give an instant in local time, without its zone."""
    columns = [column.to_pylist() for column in frame.toArrow().columns]
    return zip(*columns, strict=True)


def _streamed(frame: Any) -> Iterator[Row]:
    """A partition at a time, with instants as microseconds on the way. The query starts at once."""
    is_instant = [type_name == "timestamp" for _, type_name in frame.dtypes]
    names = [f"c{n}" for n in range(len(is_instant))]
    wanted = [
        f"unix_micros({name})" if instant else name for name, instant in zip(names, is_instant, strict=True)
    ]
    rows = frame.toDF(*names).selectExpr(*wanted).toLocalIterator()

    def decoded(value: Any, instant: bool) -> Any:
        return EPOCH + timedelta(microseconds=value) if instant and value is not None else value

    first = list(islice(rows, 1))
    return (tuple(map(decoded, row, is_instant)) for row in chain(first, rows))
