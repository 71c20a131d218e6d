"""PostgreSQL."""

from collections.abc import Callable, Generator, Sequence
from functools import cache
from itertools import count
from operator import itemgetter
from selectors import EVENT_READ, DefaultSelector
from typing import Any

import sqlalchemy as sa

from dvkit.engines import psycopg_dialect
from dvkit.engines.alchemy import CONNECT_SECONDS, AlchemyEngine
from dvkit.engines.base import Entry
from dvkit.engines.column import Column, read_time
from dvkit.engines.dialect import REGEX_PART, anchored
from dvkit.engines.lexer import BACKSLASH_STRING, STANDARD_STRING, Lexer
from dvkit.engines.lines import HASH_DIGITS, READS_IN_A_BLOCK, Select, is_quoted

DEFAULTS = {"application_name": "dvkit", "client_encoding": "utf8"}
# Local to each statement's transaction, so that a shared pooler's sessions stay as they were.
# JIT compilation costs a wide aggregate more than it saves.
PREAMBLE = "SET TRANSACTION READ ONLY; SET LOCAL jit = off; SET LOCAL extra_float_digits = 3; "
# A scan would otherwise start wherever another stopped, and two copies of a table would be out of step.
COPY_SETTINGS = "SET LOCAL DateStyle = ISO; SET LOCAL synchronize_seqscans = off"
ENTRIES = """
SELECT current_database(), n.nspname, c.relname, pg_table_is_visible(c.oid),
       CASE WHEN c.relkind IN ('r', 'm')
            THEN greatest(c.reltuples::bigint, pg_stat_get_live_tuples(c.oid)) END,
       c.relkind NOT IN ('v', 'm')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname <> ALL ('{pg_catalog,information_schema}')"""
# A negative estimate is a share of the rows, so the column has many values.
DISTINCT_VALUES = """
SELECT s.attname, s.n_distinct FROM pg_stats s
JOIN pg_attribute a ON a.attname = s.attname AND a.attrelid = format('%I.%I', schemaname, tablename)::regclass
JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_collation c ON c.oid = a.attcollation
WHERE (schemaname, tablename) = ({}, {}) AND n_distinct > 0
  AND t.typtype <> 'd' AND t.typname <> 'citext' AND c.collisdeterministic IS NOT FALSE
  AND NOT (t.typname = 'bpchar' AND a.atttypmod < 0)"""
# The functions that users have written, and the built-in ones that take a query or a table's name.
READS_TABLES = """
SELECT 1 FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
WHERE lower(proname) = lower({}) AND (
    proname ~ '_to_xml' OR (pronamespace <> 'pg_catalog'::regnamespace AND lanname NOT IN ('c', 'internal'))
)"""
PRIMARY_KEY = """
SELECT attname FROM pg_attribute JOIN pg_constraint ON conrelid = attrelid AND attnum = ANY (conkey)
WHERE conrelid = {}::regclass AND contype = 'p' ORDER BY array_position(conkey, attnum)"""
TYPES = """
SELECT oid::bigint, CASE WHEN typtype = 'e' THEN 'enum' ELSE typname::text END
FROM pg_type WHERE oid IN """

# The numbers of built-in types never change, so these need no round trip.
COMMON_TYPES = {
    16: "bool",
    20: "int8",
    21: "int2",
    23: "int4",
    25: "text",
    700: "float4",
    701: "float8",
    1042: "bpchar",
    1043: "varchar",
    1082: "date",
    1114: "timestamp",
    1184: "timestamptz",
    1700: "numeric",
    2950: "uuid",
    3802: "jsonb",
}


class PostgreSQL(AlchemyEngine):
    title = "PostgreSQL"
    sqlglot = "postgres"
    stops_on_request = True
    extra = "postgresql"
    varchar = "text"
    nan_is_greatest = True
    spells = True
    knows_zones = True
    joins_well = False
    lexer = Lexer(rf"[eE]{BACKSLASH_STRING}|{STANDARD_STRING}|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$")

    def __init__(self, name: str, target: sa.URL | sa.Engine) -> None:
        super().__init__(name, target)
        self._type_names = dict(COMMON_TYPES)

    def create(self) -> sa.Engine:
        if "+" in self.url.drivername and self.url.get_driver_name() != "psycopg":
            return sa.create_engine(self.url)
        engine = psycopg_dialect.create_engine(
            self.url.set(query={**DEFAULTS, **self.url.query}),
            max_overflow=-1,
            connect_args={"prepare_threshold": None},
        )
        sa.event.listen(engine, "connect", _spell_dates_in_iso)
        return engine

    def execute(self, connection: Any, sql: str, streaming: bool) -> Any:
        cursor = connection.cursor()
        if streaming:
            cursor.execute("BEGIN; " + PREAMBLE)
            cursor = connection.cursor("dvkit_rows")
        if self.alchemy.driver == "psycopg":
            for name, loader in _time_loaders().items():
                cursor.adapters.register_loader(name, loader)
        if streaming:
            cursor.execute(sql)
            return cursor
        cursor.execute(PREAMBLE + sql)
        # psycopg has a result for each statement of the preamble. Other drivers keep only the last.
        while self.alchemy.driver == "psycopg" and cursor.nextset():
            pass
        return cursor

    def interrupt(self, connection: Any) -> None:
        if self.alchemy.driver == "psycopg":
            # Its plain cancel would hold up every thread for as long as the server is silent.
            connection.cancel_safe(timeout=CONNECT_SECONDS)
        else:
            connection.cancel()

    def error_message(self, error: BaseException) -> str:
        hint = getattr(getattr(error, "diag", None), "message_hint", None)
        return super().error_message(error) + (f". {self.connect_args.redact(hint)}" if hint else "")

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        return [Entry(found[:3], *found[3:]) for found in self.fetch(ENTRIES)]

    def primary_key(self, entry: Entry) -> tuple[str, ...]:
        # SQLAlchemy's reflection takes longer than comparing a small table.
        found = self.fetch(PRIMARY_KEY.format(self.string(self.reference(entry))))
        return tuple(name for (name,) in found)

    def distinct_values(self, entry: Entry, columns: Sequence[Column]) -> dict[str, float]:
        return dict(self.fetch(DISTINCT_VALUES.format(*map(self.string, entry.path[-2:]))))

    def may_read_tables(self, function: str, is_quoted: bool) -> bool:
        return bool(self.fetch(READS_TABLES.format(self.string(function))))

    def view_schemas(self, view: Entry) -> tuple[str, ...]:
        # Its SQL is printed anew for this session, with every schema that the search path lacks.
        return ()

    def reference(self, entry: Entry) -> str:
        return ".".join(map(self.quote, entry.path[-2:]))

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        return [*self._column_types(self.description(source))]

    def describe_together(self, entries: Sequence[Entry]) -> dict[Entry, list[Column]]:
        if self.alchemy.driver != "psycopg":
            return {}
        selects = [f"SELECT * FROM {self.reference(entry)} WHERE 1 = 0" for entry in entries]
        with self.running() as connection:
            cursor = connection.cursor().execute(PREAMBLE + "; ".join(selects))
            descriptions = [cursor.description]
            while cursor.nextset():
                descriptions.append(cursor.description)
        columns = {}
        for entry, described in zip(entries, descriptions[-len(entries) :], strict=True):
            columns[entry] = [self.column(*typed) for typed in self._column_types(described or [])]
        return columns

    def _column_types(self, described: Sequence[Any]) -> list[tuple[str, str]]:
        # psycopg works out each field of a description when it is asked for.
        columns = list(map(itemgetter(0, 1, 4, 5), described))
        new = {oid for _, oid, _, _ in columns} - set(self._type_names)
        if new:
            self._type_names.update(self.fetch(f"{TYPES}({', '.join(map(str, new))})"))
        return [
            (name, self._type_name(self._type_names[oid], precision, scale))
            for name, oid, precision, scale in columns
        ]

    def column_sizes(self, entry: Entry, columns: Sequence[Column]) -> dict[str, int | None]:
        described = self.description(self.reference(entry))
        return {name: length or precision for name, _, length, _, precision, *_ in described}

    def _type_name(self, name: str, precision: int | None, scale: int | None) -> str:
        if name.startswith("_"):
            return f"{name[1:]}[]"
        if name == "numeric" and scale is not None:
            return f"numeric({precision}, {scale})"
        return f"{name}({precision})" if name.startswith("timestamp") and precision is not None else name

    def string(self, value: str) -> str:
        # The E form means the same whatever standard_conforming_strings is.
        return "E" + super().string(value.replace("\\", "\\\\")) if "\\" in value else super().string(value)

    def binary(self, value: bytes) -> str:
        return f"decode('{value.hex()}', 'hex')"

    def exact_text(self, sql: str) -> str:
        # The cast drops CHAR's padding, and the blindness to case of citext.
        return f'CAST({sql} AS text) COLLATE "C"'

    def exact(self, column: Column) -> str:
        if column.type in ("json", "xml"):
            return self.exact_text(column.sql)
        return self.as_number(column) if column.type == "money" else super().exact(column)

    def plain(self, column: Column) -> str:
        return self.as_number(column) if column.type == "money" else super().plain(column)

    def as_number(self, column: Column) -> str:
        return f"CAST({column.sql} AS numeric)" if column.type == "money" else super().as_number(column)

    def aggregate(self, function: str, argument: str, where: str | None, distinct: bool = False) -> str:
        sql = super().aggregate(function, argument, None, distinct)
        return f"{sql} FILTER (WHERE {where})" if where else sql

    def is_nan(self, column: Column) -> str | None:
        return f"{column.sql} = 'NaN'" if column.type.startswith(("float", "numeric")) else None

    def matches(self, sql: str, regex: str) -> str:
        # Here the edge of a word is \y, \b is a backspace, and a dot would match a line's end.
        own = {r"\b": r"\y", r"\B": r"\Y", ".": "." if regex.startswith("(?s") else r"[^\n]"}
        regex = REGEX_PART.sub(lambda m: own.get(m[0], m[0]), regex)
        return f'({sql}) COLLATE "default" ~ {self.string(anchored(regex, "^", "$"))}'

    def fingerprint(self, columns: Sequence[Column]) -> str:
        # Sorting one text is three times as fast as grouping by its parts, and one number twice that again.
        if [column.kind for column in columns] != ["integer", "integer"]:
            return self.joined(columns)
        high, low = (f"COALESCE(CAST({column.sql} AS bigint), -1)" for column in columns)
        return f"(({high} << 32) # {low})"

    def short_fingerprint(self, columns: Sequence[Column]) -> str:
        return self.own_hash(columns)

    def tally_keys(self, column: Column) -> list[str]:
        # `distinct_values` leaves out the columns whose equality is not exact.
        return [column.sql]

    def without_repeats(self, columns: Sequence[str]) -> tuple[str, str]:
        # A parallel DISTINCT over millions of values can take many minutes, where GROUP BY takes seconds.
        return ", ".join(columns), ", ".join(str(n + 1) for n in range(len(columns)))

    def epoch(self, sql: str) -> str:
        return f"date_part('epoch', {sql})"

    def spelt(self, column: Column) -> str:
        return self.as_text(self._to_spell(column))

    def _to_spell(self, column: Column) -> str:
        if column.kind == "decimal":
            return f"trim_scale({self.as_number(column)})"
        if column.kind == "timestamp":
            return self.in_utc(column.sql) if column.zoned else column.sql
        return super().spelt(column) if is_quoted(column) else self.as_number(column)

    def hex(self, sql: str) -> str:
        return f"encode({sql}, 'hex')"

    def digest(self, algorithm: str, sql: str) -> str | None:
        utf8 = f"convert_to({sql}, 'UTF8')"
        return {"md5": f"md5({utf8})", "sha256": self.hex(f"sha256({utf8})")}.get(algorithm)

    def hashed(self, text: str) -> str:
        return f"('x' || left(md5({text}), {HASH_DIGITS}))::bit({HASH_DIGITS * 4})::bigint"

    def own_hash(self, columns: Sequence[Column]) -> str:
        parts = [f"COALESCE({self._hash(c, seed)}, {seed << 48})" for seed, c in enumerate(columns, 1)]
        # Hashed once more, or two rows could swap their values and leave the sum as it was.
        return parts[0] if len(parts) == 1 else f"hashfloat8extended(({' # '.join(parts)})::float8, 0)"

    def bucket_sums(self, select: Callable[..., str], bucket: str, value: str) -> str:
        # The planner expects as many buckets as keys, and would sort the table on disk. Of a UNION it
        # has no statistics, so it groups in memory. The empty half names a table, to stay parallel.
        rows = select([f"CAST({bucket} AS bigint)", value])
        return (
            f"SELECT bucket, count(*), sum(value) FROM (\n{rows}\nUNION ALL SELECT 0::bigint, 0::bigint "
            "FROM pg_class WHERE false) dv_rows (bucket, value) GROUP BY bucket"
        )

    def _hash(self, column: Column, seed: int) -> str:
        # The built-in hashes serve joins: they fold a bigint's halves together, and ignore a numeric's sign.
        sql = column.sql
        if column.type in ("int2", "int4"):
            return f"hashint4extended({sql}, {seed})"
        if column.type == "int8":
            return f"hashint8extended({sql}, {seed}) # hashint8extended({sql} >> 32, {-seed})"
        if column.type.startswith("numeric"):
            sign = f"CASE WHEN {sql} < 0 THEN 1 WHEN {sql} = 'NaN' THEN 2 ELSE 0 END::bigint << 40"
            return f"hash_numeric_extended({sql}, {seed}) # ({sign})"
        return f"hashtextextended({self.spelt(column)}, {seed})"

    def lines(self, select: Select, columns: Sequence[Column]) -> Generator[list[bytes]]:
        if self.alchemy.driver != "psycopg":
            yield from super().lines(select, columns)
            return
        query = select([f"{self._to_spell(column)} AS dv_{n}" for n, column in enumerate(columns)])
        quoted = ", ".join(f"dv_{n}" for n, column in enumerate(columns) if is_quoted(column))
        options = "FORMAT csv, ENCODING 'UTF8'"
        if quoted:
            options += f", FORCE_QUOTE ({quoted})"
        with self.running(query) as connection:
            cursor = connection.execute(f"BEGIN; {PREAMBLE}{COPY_SETTINGS}")
            with cursor.copy(f"COPY ({query}) TO STDOUT ({options})"):
                yield from _copied(connection.pgconn)


def _spell_dates_in_iso(connection: Any, _: object) -> None:
    """psycopg reads zoned times in no other style. The order of day and month in users' SQL stays."""
    if not (connection.info.parameter_status("DateStyle") or "ISO").startswith("ISO"):
        connection.execute("SET DateStyle = ISO")


@cache
def _time_loaders() -> dict[str, Any]:
    """psycopg refuses `infinity`, and years before 1 or after 9999."""
    from psycopg import DataError
    from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader

    def lenient(loader: Any) -> type:
        def load(self: Any, data: bytes) -> Any:
            try:
                return loader.load(self, data)
            except DataError:
                return read_time(bytes(data).decode())

        return type(loader.__name__, (loader,), {"load": load})

    return {
        "date": lenient(DateLoader),
        "timestamp": lenient(TimestampLoader),
        "timestamptz": lenient(TimestamptzLoader),
    }


def _copied(libpq: Any) -> Generator[list[bytes]]:
    """The rows of a running COPY. psycopg's own iterator takes three times as long over each."""
    from psycopg import errors, pq

    block: list[bytes] = []
    with DefaultSelector() as selector:
        selector.register(libpq.socket, EVENT_READ)
        for reads in count():
            # The size is 0 while no whole row has arrived, and negative at the end.
            size, data = libpq.get_copy_data(1)
            while size > 0:
                block.append(data.tobytes())
                size, data = libpq.get_copy_data(1)
            if size < 0:
                break
            if block and not reads % READS_IN_A_BLOCK:
                yield block
                block = []
            selector.select()
            libpq.consume_input()
    for result in list(iter(libpq.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise errors.error_from_result(result)
    yield block
