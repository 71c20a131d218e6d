"""MySQL and MariaDB."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property
from io import BufferedReader
from typing import Any

import sqlalchemy as sa

from dvkit.engines.alchemy import AlchemyEngine
from dvkit.engines.base import Entry, QueryError, UnavailableError
from dvkit.engines.column import Column
from dvkit.engines.dialect import anchored
from dvkit.engines.lexer import BACKSLASH_STRING, Lexer
from dvkit.engines.lines import HASH_DIGITS, LINES_IN_A_BLOCK, Select

ENTRIES = """
SELECT table_schema, table_name, table_schema = DATABASE(), table_rows, table_type <> 'VIEW'
FROM information_schema.tables WHERE table_schema = DATABASE()"""
SIZES = """
SELECT column_name, COALESCE(character_maximum_length, numeric_precision, datetime_precision)
FROM information_schema.columns WHERE table_schema = {} AND table_name = {}"""
# The protocol's type codes. Those of strings are the same for text and bytes.
TYPES = {
    **dict.fromkeys([1, 2, 3, 8, 9, 13], "integer"),
    **dict.fromkeys([0, 246], "decimal({precision}, {scale})"),
    **dict.fromkeys([10, 14], "date"),
    4: "float",
    5: "double",
    6: "null",
    7: "timestamp({scale})",
    11: "time",
    12: "datetime({scale})",
    16: "bit",
    245: "json",
    255: "geometry",
}
UUID_BYTES = 36 * 4
BUFFER_BYTES = 2**18


class MySQL(AlchemyEngine):
    title = "MySQL"
    sqlglot = "mysql"
    stops_on_request = True
    extra = "mysql"
    double = "DOUBLE"
    single = "FLOAT"
    varchar = "CHAR"
    has_grouping_sets = False
    integer_booleans = True
    hash_joins = False
    lenient_times = True
    joins_well = False
    lexer = Lexer(rf'{BACKSLASH_STRING}|"(?:[^"\\]|""|\\.)*"', comment=r"(?:--(?=\s|$)|#)[^\n]*")
    # TIMESTAMP columns are read in the session's zone, and division keeps four digits unless told.
    guard = (
        "SET @dvkit_zone = @@time_zone, @dvkit_digits = @@div_precision_increment",
        "SET time_zone = '+00:00', div_precision_increment = 30",
        "SET SESSION TRANSACTION READ ONLY",
        "/*M! SET @dvkit_joins = @@join_cache_level, join_cache_level = 4 */",
    )
    unguard = (
        "SET time_zone = @dvkit_zone, div_precision_increment = @dvkit_digits",
        "SET SESSION TRANSACTION READ WRITE",
        "/*M! SET join_cache_level = @dvkit_joins */",
    )

    def create(self) -> sa.Engine:
        driver = self.url.get_driver_name() if "+" in self.url.drivername else "pymysql"
        return sa.create_engine(self.url.set(drivername=f"mysql+{driver}"), max_overflow=-1)

    @property
    def _is_mariadb(self) -> bool:
        return bool(getattr(self.alchemy.dialect, "is_mariadb", False))

    @cached_property
    def _has_md5_and_sha1(self) -> bool:
        """Since MySQL 9.6 they come from a component, which is not installed by default."""
        try:
            self.fetch("SELECT MD5(''), SHA1('')")
        except UnavailableError:
            raise
        except QueryError:
            return False
        return True

    @property
    def spells(self) -> bool:  # type: ignore[override]
        return self._has_md5_and_sha1

    @contextmanager
    def session(self) -> Iterator[Any]:
        connection = None
        try:
            with super().session() as connection:
                yield connection
        finally:
            # PyMySQL would read an abandoned result to its end, even once the connection is closed.
            result = getattr(connection, "_result", None)
            if result and not getattr(connection, "open", True):
                result.unbuffered_active = False

    def execute(self, connection: Any, sql: str, streaming: bool) -> Any:
        unbuffered = getattr(self.alchemy.dialect, "_sscursor", None) if streaming else None
        cursor = connection.cursor(unbuffered) if unbuffered else connection.cursor()
        cursor.execute(sql)
        return cursor

    def interrupt(self, connection: Any) -> None:
        # A new connection, since those in the pool may have gone silent together with this one.
        other = self.alchemy.pool.recreate().connect()
        try:
            other.cursor().execute(f"KILL QUERY {int(connection.thread_id())}")
        finally:
            other.invalidate()

    def error_message(self, error: BaseException) -> str:
        return super().error_message(Exception(error.args[1]) if len(error.args) == 2 else error)

    def entries(self, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        others = "".join(f" OR LOWER(table_schema) = {self.string(q.lower())}" for q in qualifiers[-1:])
        return [
            Entry(tuple(path), bool(default), rows, bool(is_table))
            for *path, default, rows, is_table in self.fetch(ENTRIES + others)
        ]

    def may_read_tables(self, function: str, is_quoted: bool) -> bool:
        # A view may call a function that the account cannot list, but its definition quotes that name.
        listed = f"SELECT 1 FROM information_schema.routines WHERE routine_name = {self.string(function)}"
        return is_quoted or bool(self.fetch(listed))

    def column_types(self, source: str) -> list[tuple[str, str | None]]:
        described = self.description(source)
        types = {}
        probes = {}
        for name, code, _, size, precision, scale, *_ in described:
            if code in TYPES:
                types[name] = TYPES[code].format(precision=precision, scale=scale)
            else:
                probes[name] = self._string_type(name, size)
        if probes:
            (found,) = self.fetch(f"SELECT {', '.join(probes.values())} FROM {source} WHERE 1 = 0")
            types.update(zip(probes, found, strict=True))
        return [(name, types[name]) for name, *_ in described]

    def _string_type(self, name: str, size: int) -> str:
        """SQL for the type of a column that the protocol only calls a string."""
        value = f"MAX({self.quote(name)})"
        # MariaDB's UUID has the length of its text, and the collation rank of a value that is no text.
        is_uuid = f"COERCIBILITY({value}) = 5 AND {size} = {UUID_BYTES}"
        return (
            f"CASE WHEN CHARSET({value}) = 'binary' THEN 'binary' WHEN {is_uuid} THEN 'uuid' ELSE 'text' END"
        )

    def column_sizes(self, entry: Entry, columns: Sequence[Column]) -> dict[str, int | None]:
        return dict(self.fetch(SIZES.format(*map(self.string, entry.path[-2:]))))

    def column(self, name: str, type_name: str) -> Column:
        if type_name == "uuid":
            # Histories remember the type as text, and `schema` would report another name as a change.
            return replace(super().column(name, "text"), uuid=True)
        column = replace(super().column(name, type_name), zoned=type_name.startswith("timestamp"))
        return replace(column, kind="integer") if type_name == "bit" else column

    def exact(self, column: Column) -> str:
        return self.as_number(column) if column.type == "bit" else super().exact(column)

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def string(self, value: str) -> str:
        # Hex means the same with and without NO_BACKSLASH_ESCAPES.
        return f"_utf8mb4 X'{value.encode().hex()}'" if "\\" in value else super().string(value)

    def moment(self, value: date) -> str:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        return super().moment(value)

    def exact_text(self, sql: str) -> str:
        # The plain binary collation still ignores trailing spaces.
        collation = "nopad" if self._is_mariadb else "0900"
        return f"CONVERT({sql} USING utf8mb4) COLLATE utf8mb4_{collation}_bin"

    def matches(self, sql: str, regex: str) -> str:
        return f"{sql} REGEXP " + self.string(anchored(regex, r"\A", r"\z"))

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        if not zoned:
            # Without CONCAT, MySQL reads the text that NULLIF gives as a number.
            return f"CAST(CONCAT({sql}) AS DATETIME(6))"
        # MySQL's CAST applies some offsets and refuses others, while MariaDB's ignores all. So it gets none.
        text = f"REPLACE(REPLACE({self.with_full_offset(sql)}, 'Z', '+00:00'), '-00:00', '+00:00')"
        plain = f"CAST(LEFT({text}, CHAR_LENGTH({text}) - 6) AS DATETIME(6))"
        return f"CONVERT_TZ({plain}, RIGHT({text}, 6), '+00:00')"

    def epoch(self, sql: str) -> str:
        return f"TIMESTAMPDIFF(SECOND, '1970-01-01', {sql})"

    def length(self, sql: str) -> str:
        return f"CHAR_LENGTH({sql})"

    def remainder(self, sql: str, divisor: int) -> str:
        return f"MOD({sql}, {divisor})"

    def spelt(self, column: Column) -> str:
        if column.kind in ("integer", "decimal", "date"):
            # Within a line these become text unasked, and a cast would add a tenth to the server's time.
            return self.trimmed(self.as_number(column)) if column.scale else self.as_number(column)
        return self.hex(column.sql) if column.type == "geometry" else super().spelt(column)

    def as_number(self, column: Column) -> str:
        # Arithmetic drops ZEROFILL's padding, and makes a number of a BIT.
        return f"({column.sql} + 0)" if column.numeric and not column.epsilon else super().as_number(column)

    def widened(self, column: Column) -> str:
        return column.sql

    def in_utc(self, sql: str) -> str:
        return sql

    def concat(self, parts: Sequence[str]) -> str:
        return f"CONCAT({', '.join(parts)})"

    def constant_rows(self, rows: Sequence[str]) -> str:
        if self._is_mariadb:
            return super().constant_rows(rows)
        return "VALUES " + ", ".join(f"ROW({row})" for row in rows)

    def digest(self, algorithm: str, sql: str) -> str | None:
        utf8 = f"CONVERT({sql} USING utf8mb4)"
        if algorithm == "sha256":
            return f"SHA2({utf8}, 256)"
        return f"{algorithm}({utf8})" if self._has_md5_and_sha1 else None

    def hashed(self, text: str) -> str:
        # Text longer than max_allowed_packet turns into NULL, which must not match anything.
        digits = f"CONV(LEFT(MD5({text}), {HASH_DIGITS}), 16, 10)"
        return f"CAST(COALESCE({digits}, UUID_SHORT()) AS UNSIGNED)"

    def lines(self, select: Select, columns: Sequence[Column]) -> Generator[list[bytes]]:
        sql = select([self.line(columns)])
        with self.running(sql) as connection:
            direct = hasattr(connection, "_next_seq_id") and connection.charset == "utf8mb4"
            if direct:
                _widen_buffer(connection)
            cursor = self.execute(connection, sql, streaming=True)
            block: list[bytes] = []
            for (line,) in iter(cursor.fetchone, None):
                if line is None:
                    raise QueryError(f"A row of {self.name} is longer than its max_allowed_packet.")
                block.append(line.encode())
                if direct:
                    block += _buffered_lines(connection)
                if direct or len(block) >= LINES_IN_A_BLOCK:
                    yield block
                    block = []
            yield block


def _widen_buffer(connection: Any) -> None:
    """PyMySQL reads 8 kB at a time. Between statements its buffer is empty, and can be replaced."""
    connection._rfile = BufferedReader(connection._rfile.detach(), BUFFER_BYTES)


def _buffered_lines(connection: Any) -> list[bytes]:
    """The whole rows that PyMySQL has already received, at a tenth of what it takes to parse them.

    A packet has four bytes of header, and here one value. Up to 250, the value's first byte is its length,
    and 252 says that two bytes of length follow. Any other packet, such as the end, is left to the driver.
    """
    try:
        data = connection._rfile.peek()
    except OSError:
        return []
    lines = []
    end = 0
    size = len(data)
    last_start = size - 7
    while end < last_start:
        length = data[end + 4]
        start = end + 5
        if length > 250:
            if length != 252:
                break
            length = data[start] + (data[start + 1] << 8)
            start += 2
        stop = start + length
        if stop > size:
            break
        lines.append(data[start:stop])
        end = stop
    connection._rfile.read(end)
    connection._next_seq_id = (connection._next_seq_id + len(lines)) % 256
    return lines
