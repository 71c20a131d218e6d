"""What it means for values of different tables to be equal. Every comparison across tables asks `Pair`.

The definition is `Pair.canonical`: SQL of the local DuckDB, on values as `engines.lines` spells them.
`Pair.in_database` lets a database do the work instead, as far as it would give the same answer.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from dvkit.engines.column import FALSE_WORDS, SINGLE_EPSILON, TRUE_WORDS, Column, Kind
from dvkit.engines.dialect import Dialect
from dvkit.engines.lines import NORMAL_JSON
from dvkit.errors import DvkitError

if TYPE_CHECKING:
    from dvkit.tables.rows import Rows

CommonKind = Kind | Literal["uuid", "json"]

# A double that went through a few operations; a single is only ever rounded once.
DOUBLE_ROUNDINGS = 4
NUMBERS = {"integer", "decimal", "float", "boolean"}
TIMES = {"date", "timestamp"}
SPELT_ALIKE_EVERYWHERE = ("time", "json", "bit", "unknown", "null")
# From here on, a double's rounding noise reaches the last digit.
LONG_DIGITS = r"^-?\d{16,}$"
MAX_EXACT_DOUBLE = 2**53
MAX_BIGINT = 2**63 - 1
LOW_BITS = 2**12
WITH_OFFSET = r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"


@dataclass(frozen=True)
class Pair:
    """A column of one table beside a column of another, with their common type, zone and precision.

    A reconciliation may have more than two sides, and its pairs then have a column for each.
    """

    columns: tuple[Column, ...]
    kind: CommonKind
    """How all are read."""
    zones: tuple[str, ...]
    """In which each side spells its times."""
    tolerance: Decimal | None = None
    """Of the value, or of seconds."""
    relative: bool = False
    rounds: bool = False
    """Whether a key's finer times are rounded to the coarser side's precision, instead of being cut."""
    has_text_offsets: bool = False
    """Whether a side stores times as text with an offset, which its database would read as UTC."""

    @classmethod
    def of(
        cls, sides: Sequence["Rows"], *columns: Column, or_as_text: bool = False, as_written: bool = True
    ) -> "Pair":
        """Refuses types that have nothing in common, unless `or_as_text`, and different currencies.

        With `as_written`, a file's numbers and dates meet a column of text as the file spells them.
        """
        require_one_currency(sides, [[column] for column in columns])
        if as_written and any(column.kind == "text" for column in columns):
            columns = _beside_text(sides, columns)
        kind = _common_kind(sides, columns)
        if not (kind or or_as_text):
            types = (f"{column.type} in {rows.name}" for rows, column in zip(sides, columns, strict=True))
            raise DvkitError(
                f"{columns[0].name} cannot be compared: it is {' and '.join(types)}. "
                "Give both one type with derive, or ignore the column."
            )
        offsets = [rows.relation.offsets_in(column) for rows, column in zip(sides, columns, strict=True)]
        columns = tuple(
            replace(column, zoned=True) if found == "all" else column
            for column, found in zip(columns, offsets, strict=True)
        )
        pair = cls(
            columns, kind or "text", _zones(sides, columns, kind), has_text_offsets=set(offsets) != {"none"}
        )
        if kind == "timestamp" and not pair.shifts and all((column.scale or 0) > 6 for column in columns):
            # Only their text holds the nanoseconds.
            return cls(columns, "text", pair.zones)
        return pair

    @classmethod
    def of_foreign_key(cls, child: "Rows", parent: "Rows", key: Column, parent_key: Column) -> "Pair":
        """A key, beside the one at which it points."""
        pair = cls.of((child, parent), key, parent_key, or_as_text=True)
        # A dimension is mostly just named, and its database hardly keeps it in another zone than its facts.
        is_unstated = child.engine is parent.engine and not parent.relation.table.timezone
        if is_unstated and all(column.temporal and not column.zoned for column in pair.columns):
            return replace(pair, zones=(pair.zones[0], pair.zones[0]))
        return pair

    @property
    def name(self) -> str:
        return self.columns[0].name

    @property
    def sensitive(self) -> bool:
        return any(column.sensitive for column in self.columns)

    @property
    def epsilon(self) -> float:
        return max(column.epsilon for column in self.columns) if self.kind in NUMBERS else 0

    @property
    def tick(self) -> int:
        """The coarser side's precision, in microseconds."""
        return int(10 ** (6 - min(map(_digits, self.columns))))

    @property
    def common_zone(self) -> str:
        """The zone of canonical times: that of a side without zones, which cannot tell autumn's two hours."""
        return next((zone for zone in self.zones if zone != "UTC"), "UTC")

    @property
    def shifts(self) -> bool:
        """Whether the sides store one instant as different times."""
        return len({(column.zoned, zone) for column, zone in zip(self.columns, self.zones, strict=True)}) > 1

    @property
    def loses_digits(self) -> bool:
        """Whether one side's timestamps are coarser than another's."""
        return self.kind == "timestamp" and len(set(map(_digits, self.columns))) > 1

    @property
    def is_exact(self) -> bool:
        """Whether only the same canonical text is the same value."""
        return not (self.tolerance or self.epsilon or self.loses_digits)

    @property
    def same_type(self) -> bool:
        return len({(c.kind, c.scale, c.epsilon, c.zoned) for c in self.columns}) == 1

    @property
    def alike(self) -> bool:
        """Whether the values can be compared just as they are stored."""
        if all(column.numeric for column in self.columns):
            return self.epsilon != SINGLE_EPSILON
        if self.kind == "json" or self.shifts or self.loses_digits or self.has_text_offsets:
            return False
        if self.kind == "uuid" or self.columns[0].kind == "other":
            return len({(column.type.lower(), column.uuid) for column in self.columns}) == 1
        return len({column.kind for column in self.columns}) == 1

    @property
    def is_native(self) -> bool:
        """Whether `in_database` finds every match."""
        return self.alike or all(column.kind in NUMBERS for column in self.columns)

    @property
    def can_name_keys(self) -> bool:
        """Whether a key of one side, written as a literal, finds its rows on every side."""
        return self.kind in ("integer", "text") and all(column.kind == self.kind for column in self.columns)

    def in_database(self, engine: Dialect, side: int) -> str | None:
        """SQL for one side's key, such that keys which the database finds equal are equal.

        The last side has it on every engine, and others unless the engine cannot convert their zone.
        """
        column = self.columns[side]
        if self.is_native:
            return self._native_key(engine, column)
        if self.has_text_offsets:
            return engine.text_of(column)
        if self.shifts and side != len(self.columns) - 1:
            return self._in_last_zone(engine, side)
        if all(each.temporal for each in self.columns):
            return engine.exact(column)
        return f"lower({engine.text_of(column)})" if self.kind == "uuid" else engine.text_of(column)

    def _native_key(self, engine: Dialect, column: Column) -> str:
        if self.keeps_long_digits and _is_whole(column):
            return _if_exact_as_double(engine, engine.exact(column))
        if self.alike:
            return engine.exact(column)
        number = engine.as_number(column)
        return f"CAST({number} AS {engine.single})" if self.epsilon == SINGLE_EPSILON else number

    def _in_last_zone(self, engine: Dialect, side: int) -> str | None:
        if not (engine.knows_zones and all(column.kind == "timestamp" for column in self.columns)):
            return None
        sql = self.columns[side].sql
        for each in (side, -1):
            if not self.columns[each].zoned:
                sql = f"({sql} AT TIME ZONE {engine.string(self.zones[each])})"
        return sql

    def canonical(self, sql: str, side: int) -> str:
        """One text for one value. What does not fit the kind stays as it is, and so equals only itself."""
        column = self.columns[side]
        if self.kind in NUMBERS and not column.numeric:
            sql = self._number(sql)
        if self.kind == "float":
            return self._float(sql, column)
        if self.kind in TIMES:
            return f"COALESCE(CAST({self._wall_time(sql, side)} AS VARCHAR), {sql})"
        if self.kind == "uuid":
            return f"COALESCE(CAST(TRY_CAST({sql} AS UUID) AS VARCHAR), {sql})"
        if self.kind == "json":
            return f"{NORMAL_JSON}({sql})"
        if column.kind == "other" and column.type.lower().startswith("time"):
            return rf"regexp_replace({sql}, '\.0*$|(\.\d*[1-9])0*$', '\1')"
        return sql

    def _number(self, sql: str) -> str:
        """Text as the number or flag that it spells."""
        # Beside whole numbers 007 and +49 are codes. In an amount, the zeros and the plus are padding.
        has_fractions = any(c.kind in ("decimal", "float") and c.scale != 0 for c in self.columns)
        fraction = r"(\.\d*)?" if has_fractions else r"(\.\d*)"
        unpadded = rf"regexp_replace({sql}, '^ *(?:\+|(-))?0*(\d+){fraction} *$', '\1\2\3')"
        with_units = rf"regexp_replace({unpadded}, '^(-?)\.(\d+)$', '\10.\2')"
        trimmed = rf"regexp_replace({with_units}, '^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$', '\1\2')"
        number = f"regexp_replace({trimmed}, '^-0$', '0')"
        is_flag = "boolean" in (self.kind, *(column.kind for column in self.columns))
        yes = TRUE_WORDS if is_flag else "('true')"
        no = FALSE_WORDS if is_flag else "('false')"
        word = f"lower(trim({sql}))"
        return f"CASE WHEN {word} IN {yes} THEN '1' WHEN {word} IN {no} THEN '0' ELSE {number} END"

    @property
    def keeps_long_digits(self) -> bool:
        """Whether a double meets whole numbers or text. A long one is a reference, and every digit counts."""
        has_digits = any(c.kind in ("integer", "text") or c.scale == 0 for c in self.columns)
        return self.kind == "float" and self.epsilon != SINGLE_EPSILON and has_digits

    def _float(self, sql: str, column: Column) -> str:
        number = f"TRY_CAST({sql} AS DOUBLE)"
        rounded = f"COALESCE(CAST({number} + 0 AS VARCHAR), {sql})"
        if not self.keeps_long_digits:
            return rounded
        digits = f"CAST(TRY_CAST({number} AS HUGEINT) AS VARCHAR)"
        if column.kind != "float":
            digits = f"CASE WHEN regexp_matches({sql}, '{LONG_DIGITS}') THEN {sql} ELSE {digits} END"
        return f"COALESCE(CASE WHEN abs({number}) >= 1e15 THEN {digits} END, {rounded})"

    def _wall_time(self, sql: str, side: int) -> str:
        wall = self.common_zone
        own = self.zones[side]
        column = self.columns[side]
        plain = f"TRY_CAST({sql} AS TIMESTAMP)"
        if column.numeric:
            plain = f"CASE WHEN length({sql}) = 8 THEN try_strptime({sql}, '%Y%m%d') END"
        if own != wall:
            plain = f"timezone('{wall}', timezone('{own}', {plain}))"
        zoned = f"timezone('{wall}', TRY_CAST({sql} AS TIMESTAMPTZ))"
        # The colon spares dates the regex.
        has_offset = f"contains({sql}, ':') AND regexp_matches({sql}, '{WITH_OFFSET}')"
        written = f"CASE WHEN {has_offset} THEN {zoned} ELSE {plain} END"
        if not column.temporal:
            return written
        return f"COALESCE({written}, timezone('{wall}', {_unix_time(sql)}))"

    def as_key(self, sql: str) -> str:
        """Canonical text, at the coarser side's precision."""
        if self.loses_digits:
            coarse = f"make_timestamp({self._coarse(_microseconds(sql), self.rounds)})"
        elif self.epsilon == SINGLE_EPSILON:
            coarse = f"TRY_CAST({sql} AS FLOAT)"
        else:
            return sql
        return f"COALESCE(CAST({coarse} AS VARCHAR), {sql})"

    def _coarse(self, micros: str, rounds: bool) -> str:
        if rounds:
            micros = f"{micros} + {self.tick // 2}"
        return f"({micros} - (({micros}) % {self.tick} + {self.tick}) % {self.tick})"

    def order(self, sql: str, precision: str) -> str:
        return f"TRY_CAST({sql} AS {precision})" if self.kind in NUMBERS and not self.is_exact else sql

    def equal(self, a: str, b: str) -> str:
        """The test, never NULL, that the source's canonical text `a` equals the target's `b`."""
        tests = [f"{a} IS NOT DISTINCT FROM {b}"]
        if not self.is_exact:
            near = self._near_times(a, b) if self.kind == "timestamp" else self._near_numbers(a, b)
            tests.append(f"({near}) IS TRUE")
        return f"({' OR '.join(tests)})"

    def _near_times(self, a: str, b: str) -> str:
        source_is_finer = _digits(self.columns[0]) > _digits(self.columns[1])
        coarse = _microseconds(b if source_is_finer else a)
        fine = _microseconds(a if source_is_finer else b)
        # Some engines cut the fraction off, and others round it.
        test = f"{coarse} IN ({self._coarse(fine, rounds=False)}, {self._coarse(fine, rounds=True)})"
        if self.tolerance:
            test += f" OR abs({coarse} - {fine}) <= {self.tolerance * 10**6:f}"
        return test

    def _near_numbers(self, a: str, b: str) -> str:
        x, y = (f"TRY_CAST({sql} AS DOUBLE)" for sql in (a, b))
        allowed = f"{self.tolerance or 0:f}"
        noise = self.epsilon * (1 if self.epsilon == SINGLE_EPSILON else DOUBLE_ROUNDINGS)
        limit = f"{allowed} * abs({x})" if self.relative else allowed
        limit += f" + {noise!r} * greatest(abs({x}), abs({y}))"
        roughly = f"isfinite({x} - {y}) AND abs({x} - {y}) <= {limit}"
        if self.keeps_long_digits and not self.tolerance:
            return f"{roughly} AND NOT regexp_matches({a}, '{LONG_DIGITS}')"
        if self.kind == "float":
            return roughly
        p, q = (f"TRY_CAST({sql} AS DECIMAL(38, 18))" for sql in (a, b))
        share = f"TRY_CAST({a} AS DECIMAL(30, 10)) * TRY_CAST({allowed} AS DECIMAL(12, 8))"
        exactly = f"TRY(abs({p} - {q}) <= {f'abs({share})' if self.relative else allowed})"
        # SQLite keeps decimals as floats, but whole ones exactly.
        inexact = f"contains({a} || {b}, '.')" if self.epsilon else "false"
        tolerated = f"COALESCE({exactly}, {x} <> {y} AND {roughly})" if self.tolerance else "false"
        return f"CASE WHEN {inexact} THEN {roughly} ELSE {tolerated} END"


def require_one_currency(sides: Sequence["Rows"], columns: Sequence[Sequence[Column]]) -> None:
    """Refuses to compare what files write in different currencies. Each side may have several columns."""
    found = []
    for rows, own in zip(sides, columns, strict=True):
        for column in own:
            sign = _currency_sign(rows, column)
            if sign:
                found.append((rows, column, sign))
    if not found:
        return
    from dvkit.tables.files.numbers import CURRENCY_CODES

    first_rows, first_column, first_sign = found[0]
    codes = CURRENCY_CODES.get(first_sign, {first_sign})
    for rows, column, sign in found[1:]:
        if rows is not first_rows and codes.isdisjoint(CURRENCY_CODES.get(sign, {sign})):
            raise DvkitError(
                f"{first_column.name} of {first_rows.name} is in {first_sign}, but {column.name} of "
                f"{rows.name} is in {sign}. Convert one of them with derive."
            )


def _currency_sign(rows: "Rows", column: Column) -> str | None:
    """A file's column has one at most, or it would not have been read as numbers."""
    written = rows.as_written(column)
    if written is column or not column.numeric:
        return None
    from dvkit.tables.files.numbers import CURRENCY

    origin = rows.relation.origin
    sign = f"regexp_extract({written.sql}, {rows.engine.string(CURRENCY)})"
    found: str | None = origin.first(f"SELECT {sign} FROM {origin.sql} WHERE {sign} <> '' LIMIT 1")
    return found


def _beside_text(sides: Sequence["Rows"], columns: Sequence[Column]) -> tuple[Column, ...]:
    """The columns, with those of files as they are written. Dates stay dates if the text has ISO dates."""
    both = list(zip(sides, columns, strict=True))
    written = tuple(rows.as_written(column) for rows, column in both)
    has_dates = any(
        column.temporal and column is not text for column, text in zip(columns, written, strict=True)
    )
    if has_dates and any(column.kind == "text" and _has_iso_dates(rows, column) for rows, column in both):
        return tuple(columns)
    return written


def _has_iso_dates(rows: "Rows", column: Column) -> bool:
    """Judged by its first value that starts with a digit."""
    text = rows.engine.exact(column)
    # Of the whole table, so that every window and segment is read in the same way.
    whole = replace(rows, conditions=(), filter=None, period=None)
    dated = whole.where(f"{text} >= '0' AND {text} < ':'")
    first = rows.relation.origin.first(dated.select([text], limit=1))
    return bool(re.match(r"\d{4}-\d\d-\d\d", str(first)))


def _common_kind(sides: Sequence["Rows"], columns: Sequence[Column]) -> CommonKind | None:
    # Text is read as the other side's kind.
    kinds: set[CommonKind] = {c.kind for c in columns if c.kind not in ("text", "other")}
    has_text = any(column.kind == "text" for column in columns)
    others = [column.type.lower() for column in columns if column.kind == "other"]
    if any(not name.startswith(SPELT_ALIKE_EVERYWHERE) for name in others):
        same_engine = len({rows.engine.title for rows in sides}) == 1
        return "text" if not kinds and (same_engine or has_text) else None
    if any(column.uuid for column in columns) and kinds <= {"binary"}:
        return "uuid"
    if not kinds:
        return "json" if {"json", "jsonb"}.intersection(others) else "text"
    # Where a boolean column passes for an integer, Y and N beside it are flags.
    may_be_flags = all(
        rows.engine.integer_booleans for rows, c in zip(sides, columns, strict=True) if c.numeric
    )
    if kinds == {"integer"} and has_text and may_be_flags:
        return "boolean"
    return _widest_kind(kinds)


def _widest_kind(kinds: set[CommonKind]) -> CommonKind | None:
    """The kind that holds the values of all these, if there is one."""
    if len(kinds) == 1:
        return next(iter(kinds))
    if kinds <= NUMBERS:
        return "float" if "float" in kinds else "decimal"
    # A whole number beside a time is a date key, such as 20260311.
    if kinds <= TIMES | {"integer"}:
        return "timestamp" if "timestamp" in kinds else "date"
    return None


def _zones(sides: Sequence["Rows"], columns: Sequence[Column], kind: CommonKind | None) -> tuple[str, ...]:
    has_days = any(column.kind in ("date", "integer") for column in columns)
    # A day is in no zone, so a plain midnight is that day wherever it is meant.
    if kind != "timestamp" or (has_days and not any(column.zoned for column in columns)):
        return ("UTC",) * len(columns)
    return tuple(
        "UTC" if c.zoned else str(rows.relation.zone) for rows, c in zip(sides, columns, strict=True)
    )


def _is_whole(column: Column) -> bool:
    return column.kind == "integer" or (column.kind == "decimal" and column.scale == 0)


def _if_exact_as_double(engine: Dialect, sql: str) -> str:
    """SQL for a whole number, or NULL if no double equals it.

    Databases compare the two as doubles, which would round a long number to its neighbour.
    """
    low_bits = f"({engine.remainder(sql, LOW_BITS)})"
    # Without its low bits a number of 64 bits is exact as a double, so the difference shows any rounding.
    rounded_low_bits = f"CAST({sql} AS {engine.double}) - CAST({sql} - {low_bits} AS {engine.double})"
    return (
        f"CASE WHEN {sql} BETWEEN -{MAX_EXACT_DOUBLE} AND {MAX_EXACT_DOUBLE} THEN {sql} "
        f"WHEN {sql} NOT BETWEEN -{MAX_BIGINT} AND {MAX_BIGINT} THEN NULL "
        f"WHEN {rounded_low_bits} = {low_bits} THEN {sql} END"
    )


def _digits(column: Column) -> int:
    return min(6, column.scale) if column.kind == "timestamp" and column.scale is not None else 6


def _unix_time(sql: str) -> str:
    """The instant that a number stands for in a column of times, as SQLite allows; else NULL."""
    number = f"TRY_CAST({sql} AS DECIMAL(30, 6))"
    cases = (
        f"WHEN {number} BETWEEN {10**8 * per_second} AND {2 * 10**9 * per_second} "
        f"THEN CAST({number} * {10**6 // per_second} AS BIGINT)"
        for per_second in (1, 1000, 10**6)
    )
    return f"make_timestamptz(CASE {' '.join(cases)} END)"


def _microseconds(sql: str) -> str:
    return f"epoch_us(TRY_CAST({sql} AS TIMESTAMP))"
