"""Standard SQL, as the base from which each engine departs.

The attributes of `Dialect` state what an engine can do. Its methods take SQL as text and return SQL as
text. They come in this order: literals, comparable values, tests, times, numbers, rows as text and
their hashes, and the shapes of whole queries.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, ClassVar

from dvkit.engines.column import SINGLE_EPSILON, Column
from dvkit.engines.lexer import Lexer
from dvkit.engines.lines import is_quoted
from dvkit.errors import DvkitError

WHITE_SPACE = " \t\n\r\f\v\xa0\u202f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# An escape, a whole class in brackets, or a dot.
REGEX_PART = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]])*\]|\.")
# In RE2, \w knows ASCII alone. These are the alphabets' blocks, since \pL{1,64} would be 70 times as slow.
RE2_WORD_CLASSES = {
    r"\w": r"\w\xAA\xB5\xBA\xC0-\xD6\xD8-\xF6\xF8-\x{1FFF}\x{3040}-\x{D7FF}",
    r"\W": r"\x00-/:-@\[-\^`{-\xA9\xAB-\xB4\xB6-\xB9\xBB-\xBF\xD7\xF7\x{2000}-\x{303F}\x{E000}-\x{10FFFF}",
}
# The same holds in Java, where a class may stand inside another.
JAVA_WORD_CLASSES = {r"\w": r"\p{L}\p{N}_", r"\W": r"[^\p{L}\p{N}_]"}
# Engines limit the depth of an expression, and each operator in a row adds one.
MAX_OPERATOR_CHAIN = 100
UP_TO_MINUTES = "_" * len("2026-03-11 18:30")


class Dialect:
    """The SQL that an engine speaks. A subclass overrides only what differs."""

    title: str = "standard SQL"
    """The product's name, for messages."""
    sqlglot: ClassVar[str] = ""
    """The name under which sqlglot knows this dialect."""
    lexer: ClassVar[Lexer] = Lexer()
    """How strings and comments are written in users' SQL."""
    double: ClassVar[str] = "DOUBLE PRECISION"
    """The type of a 64-bit float, in a CAST."""
    single: ClassVar[str] = "REAL"
    """The type of a 32-bit float, in a CAST."""
    varchar: ClassVar[str] = "VARCHAR(4000)"
    """The type of text, in a CAST."""
    exact_one: ClassVar[str] = "1.0"
    """The factor that keeps a division of integers from truncating."""
    native_times: ClassVar[bool] = True
    """Whether dates and timestamps are types of their own, and not text."""
    knows_zones: ClassVar[bool] = False
    """Whether AT TIME ZONE takes names like Europe/Berlin, and turns instants and plain times both ways."""
    lenient_times: ClassVar[bool] = False
    """Whether text that is no time becomes NULL, and not an error."""
    loose_types: ClassVar[bool] = False
    """Whether a column may hold values of another type than the declared one."""
    sums_overflow: ClassVar[bool] = False
    """Whether a sum of integers stops at 64 bits."""
    nan_is_greatest: ClassVar[bool] = False
    """Whether what `is_no_number` finds is above every number, also to `max`."""
    integer_booleans: ClassVar[bool] = False
    """Whether a column declared as boolean is described as an integer."""
    columnar: ClassVar[bool] = False
    """Whether a statement reads only the columns that it names, so that a further one costs little."""
    scans_in_parallel: ClassVar[bool] = True
    """Whether one statement can use several cores."""
    hash_joins: ClassVar[bool] = True
    """Whether NOT EXISTS is quick without an index."""
    has_grouping_sets: ClassVar[bool] = True
    """Whether it knows GROUP BY GROUPING SETS."""
    has_bitmaps: ClassVar[bool] = False
    """Whether `count_places` is written, and far quicker than a distinct count."""
    spells: ClassVar[bool] = False
    """Whether `spelt` loses nothing here and `hashed` is written, so that rows can be hashed in place."""

    def quote(self, name: str) -> str:
        """The name of a table or column, as an identifier."""
        return '"' + name.replace('"', '""') + '"'

    def alias_beside(self, alias: str, columns: Iterable[str]) -> str:
        """A table's quoted alias, or another if that would hide one of these columns."""
        return alias

    def fragment(self, sql: str) -> str:
        """A user's SQL, in brackets."""
        return f"({self.lexer.embeddable(sql)})"

    def string(self, value: str) -> str:
        """Any text as a literal."""
        return "'" + value.replace("'", "''") + "'"

    def literal(self, value: Any) -> str:
        """Any Python value as a literal."""
        if value is None or isinstance(value, bool):
            return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
        if isinstance(value, int | float | Decimal):
            return str(value) if math.isfinite(value) else f"CAST('{Decimal(value)}' AS {self.double})"
        if isinstance(value, date):
            return self.moment(value)
        return self.binary(value) if isinstance(value, bytes) else self.string(str(value))

    def moment(self, value: date) -> str:
        """A date, or a datetime with or without a zone, as a literal."""
        if not isinstance(value, datetime):
            return f"DATE '{value}'"
        return f"TIMESTAMP {'WITH TIME ZONE ' if value.tzinfo else ''}'{value}'"

    def binary(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def literal_for(self, column: Column, value: Any) -> str:
        """The value in the column's type, to compare with `exact(column)`."""
        literal = self.literal(None if value is None else column.coerce(value))
        # 0.1 in single precision is not the double 0.1.
        return f"CAST({literal} AS {self.single})" if column.epsilon == SINGLE_EPSILON else literal

    def as_text(self, sql: str) -> str:
        return f"CAST({sql} AS {self.varchar})"

    def exact_text(self, sql: str) -> str:
        """Text that equals only the very same characters, whatever its collation."""
        return sql

    def exact(self, column: Column) -> str:
        """The column as it is compared and grouped."""
        return self.exact_text(column.sql) if column.kind == "text" else column.sql

    def text_of(self, column: Column) -> str:
        """A column of any kind as `exact_text`."""
        return self.exact_text(column.sql if column.kind == "text" else self.as_text(column.sql))

    def as_number(self, column: Column) -> str:
        """The column as it is summed: true is 1, and single floats add up in double precision."""
        if column.kind == "boolean":
            return f"CASE WHEN {column.sql} THEN 1 WHEN NOT {column.sql} THEN 0 END"
        return f"CAST({column.sql} AS {self.double})" if column.epsilon == SINGLE_EPSILON else column.sql

    def widened(self, column: Column) -> str:
        """An integer column in a type in which a product does not overflow at 32 bits."""
        is_narrow = re.fullmatch(r"int[24]?|integer|smallint|tinyint", column.type.lower())
        return f"CAST({column.sql} AS BIGINT)" if is_narrow else column.sql

    def nullable(self, sql: str) -> str:
        """The value in a type that can be NULL, as `lag` and `lead` need where there is no other row."""
        return sql

    def aggregate(self, function: str, argument: str, where: str | None, distinct: bool = False) -> str:
        """`function(argument)` over the rows that meet `where`."""
        if where:
            argument = f"CASE WHEN {where} THEN {1 if argument == '*' else argument} END"
        return f"{function}({'DISTINCT ' if distinct else ''}{argument})"

    def is_nan(self, column: Column) -> str | None:
        """A test for NaN, where the column can hold one."""
        return None

    def is_no_number(self, column: Column) -> str | None:
        """A test for a value in a numeric column that is neither NULL nor a number."""
        return self.is_nan(column)

    def is_blank(self, sql: str) -> str:
        """A test that `exact_text` is empty or white space."""
        # Nearly all values start with a visible ASCII character, and are spared the regex.
        return f"(({sql} < '!' OR {sql} > '~') AND {self.matches(sql, f'[{WHITE_SPACE}]*')})"

    def matches(self, sql: str, regex: str) -> str:
        """A test that the whole text matches, case counting."""
        raise DvkitError(f"{self.title} has no regular expressions that dvkit knows. Use a rule with LIKE.")

    def timestamp_of_text(self, sql: str, zoned: bool) -> str:
        """ISO text as a timestamp. With `zoned`, the text ends in an offset."""
        return f"CAST({sql} AS TIMESTAMP{' WITH TIME ZONE' if zoned else ''})"

    def with_full_offset(self, sql: str) -> str:
        """An ISO time whose offset of `+01` or `+0100` is spelt `+01:00`."""

        def ends_in(digits: int) -> str:
            return " OR ".join(f"{sql} LIKE '{UP_TO_MINUTES}%{sign}{'_' * digits}'" for sign in "+-")

        split = self.concat([f"SUBSTR({sql}, 1, LENGTH({sql}) - 2)", "':'", f"SUBSTR({sql}, -2)"])
        filled = self.concat([sql, "':00'"])
        return f"CASE WHEN {ends_in(4)} THEN {split} WHEN {ends_in(2)} THEN {filled} ELSE {sql} END"

    def epoch(self, sql: str) -> str:
        """Seconds since 1970; a timestamp without a zone counts as UTC."""
        return f"EXTRACT(EPOCH FROM {sql})"

    def floor(self, sql: str) -> str:
        return f"FLOOR({sql})"

    def ln(self, sql: str) -> str:
        return f"LN({sql})"

    def length(self, sql: str) -> str:
        """The number of characters in a text."""
        return f"LENGTH({sql})"

    def nearest_whole(self, sql: str) -> str:
        return f"ROUND({sql})"

    def running_number(self) -> str:
        """A number that rises by 1 from row to row, in the order in which they are read."""
        return "row_number() OVER ()"

    def remainder(self, sql: str, divisor: int) -> str:
        return f"MOD(CAST({sql} AS BIGINT), {divisor})"

    def left(self, sql: str, length: int) -> str:
        return f"SUBSTR({sql}, 1, {length})"

    def spelt(self, column: Column) -> str:
        """The column as text: true as 1, bytes in hex, instants in UTC, no zeros ending a fraction."""
        if column.kind == "binary":
            return f"lower({self.hex(column.sql)})"
        if column.kind == "text":
            return self.exact(column)
        text = self.as_text(self.in_utc(column.sql) if column.zoned else self.as_number(column))
        return self.trimmed(text) if column.scale else text

    def digest(self, algorithm: str, sql: str) -> str | None:
        """The `md5`, `sha1` or `sha256` of a text's UTF-8 in lower-case hex, where the engine has it."""
        return None

    def hex(self, sql: str) -> str:
        """Bytes as hex digits, in either case."""
        return f"hex({sql})"

    def in_utc(self, sql: str) -> str:
        """A zoned timestamp as the plain time in UTC."""
        return f"({sql} AT TIME ZONE 'UTC')"

    def trimmed(self, text: str) -> str:
        """A fraction without its last zeros."""
        return f"TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text}))"

    def concat(self, parts: Sequence[str]) -> str:
        """The texts joined; NULL if any is NULL."""
        if len(parts) > MAX_OPERATOR_CHAIN:
            parts = [self.concat(parts[: len(parts) // 2]), self.concat(parts[len(parts) // 2 :])]
        return f"({' || '.join(parts)})"

    def line(self, columns: Sequence[Column]) -> str:
        """The row as a line of CSV; see `dvkit.engines.lines`."""
        parts = []
        for column in columns:
            text = self.spelt(column)
            if is_quoted(column):
                text = self.concat(["'\"'", f"""REPLACE({text}, '"', '""')""", "'\"'"])
            parts += [f"CASE WHEN {column.sql} IS NULL THEN '' ELSE {text} END", "','"]
        return self.concat([*parts[:-1], "'\n'"])

    def hashed(self, text: str) -> str:
        """The number that `lines.hash_of` gives, in a type whose sum does not overflow."""
        raise NotImplementedError

    def own_hash(self, columns: Sequence[Column]) -> str:
        """The engine's quickest sound hash of a row, which only its own kind can match."""
        return self.hashed(self.line(columns))

    def bucket_sums(self, select: Callable[..., str], bucket: str, value: str) -> str:
        """The query for each bucket, its count of rows and their sum. `select` is a `Rows.select`."""
        return select([bucket, "count(*)", f"sum({value})"], by=["1"])

    def joined(self, columns: Sequence[Column]) -> str:
        """The columns as one text. Different rows may give the same."""
        parts = []
        for column in columns:
            parts += [f"COALESCE({self.as_text(self.exact(column))}, '')", "'|'"]
        return self.exact_text(self.concat(parts[:-1]))

    def fingerprint(self, columns: Sequence[Column]) -> str | None:
        """One value, equal for equal rows, where counting those is quicker than grouping by the columns."""
        return None

    def short_fingerprint(self, columns: Sequence[Column]) -> str:
        """A value that is equal for equal rows, hardly ever for others, and cheap to group by."""
        text = self.joined(columns)
        return self.fingerprint(columns) or self.digest("md5", text) or text

    def count_places(self, place: str, places: int) -> str:
        """The number of different whole numbers from 0 to below `places`, by a bitmap."""
        raise NotImplementedError

    def tally_keys(self, column: Column) -> list[str]:
        """What to group by, so that the column can be selected and yet no collation merges two values."""
        return list(dict.fromkeys([column.sql, self.exact(column)]))

    def without_repeats(self, columns: Sequence[str]) -> tuple[str, str]:
        """The select list and the GROUP BY that give each different row once."""
        return "DISTINCT " + ", ".join(columns), ""

    def constant_rows(self, rows: Sequence[str]) -> str:
        """A query, fit to follow UNION ALL, for rows that are each a list of literals."""
        return "VALUES " + ", ".join(f"({row})" for row in rows)

    def left_join(self, query: str, alias: str, on: str) -> str:
        """The clause that adds a query's columns, which are NULL where none of its rows matches."""
        return f"\nLEFT JOIN ({query}) {alias} ON {on}"

    def page(self, columns: str, rest: str, order: Sequence[str], limit: int, offset: int) -> str:
        """`SELECT columns FROM rest`, cut to some of its rows."""
        ordered = f"\nORDER BY {', '.join(order)}" if order else ""
        skipped = f" OFFSET {offset}" if offset else ""
        return f"SELECT {columns}\nFROM {rest}{ordered}\nLIMIT {limit}{skipped}"


def anchored(regex: str, start: str, end: str) -> str:
    """The regex made to match whole values. Flags such as `(?i)` must stay in front."""
    match = re.match(r"\(\?[a-z]+\)", regex)
    flags = match[0] if match else ""
    return f"{flags}{start}(?:{regex.removeprefix(flags)}){end}"


def with_classes(regex: str, classes: Mapping[str, str]) -> str:
    r"""The regex with escapes such as `\w` spelt out, each as what stands inside brackets."""

    def spelt(part: re.Match[str]) -> str:
        if part[0] in classes:
            return f"[{classes[part[0]]}]"
        return re.sub(r"\\.", lambda escape: classes.get(escape[0], escape[0]), part[0])

    return REGEX_PART.sub(spelt, regex)
