"""A source column beside a target column, and what it means for their values to be equal.

The SQL here is the local DuckDB's, and works on values as `engines.lines` spells them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from dvkit.engines.column import FALSE_WORDS, SINGLE_EPSILON, TRUE_WORDS, Column, Kind
from dvkit.errors import DvkitError
from dvkit.tables.rows import Rows

# A double that went through a few operations; a single is only ever rounded once.
DOUBLE_ROUNDINGS = 4
NUMBERS = {"integer", "decimal", "float", "boolean"}
SPELT_ALIKE_EVERYWHERE = ("time", "json", "bit", "unknown", "null")
WITH_OFFSET = r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"


@dataclass(frozen=True)
class Pair:
    columns: tuple[Column, Column]
    kind: Kind
    """How both are read."""
    zones: tuple[str, str] = ("UTC", "UTC")
    """In which each side spells its times."""
    tolerance: Decimal | None = None
    """Of the value, or of seconds."""
    relative: bool = False

    @classmethod
    def of(cls, sides: Sequence[Rows], source: Column, target: Column, or_as_text: bool = False) -> "Pair":
        kind = _common_kind(source, target, sides[0].engine.title == sides[1].engine.title)
        if not kind and or_as_text:
            kind = "text"
        if not kind:
            raise DvkitError(
                f"{source.name} cannot be compared: it is {source.type} in {sides[0].name} and {target.type} "
                f"in {sides[1].name}. Give both one type with derive, or ignore the column."
            )
        near, far = (
            "UTC" if column.zoned else rows.relation.table.timezone or str(rows.relation.catalogue.zone)
            for rows, column in zip(sides, (source, target), strict=True)
        )
        return cls((source, target), kind, (near, far) if kind == "timestamp" else ("UTC", "UTC"))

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
    def clock(self) -> str:
        """The zone of canonical times: that of a side without zones, which cannot tell autumn's two hours."""
        return self.zones[self.columns[0].zoned]

    @property
    def is_exact(self) -> bool:
        """Whether only the same canonical text is the same value."""
        coarse = self.kind == "timestamp" and len(set(map(_digits, self.columns))) > 1
        return not (self.tolerance or self.epsilon or coarse)

    @property
    def same_type(self) -> bool:
        return len({(c.kind, c.scale, c.epsilon, c.zoned) for c in self.columns}) == 1

    def canonical(self, sql: str, side: int) -> str:
        """One text for one value. What does not fit the kind stays as it is, and so equals only itself."""
        column = self.columns[side]
        if self.kind in NUMBERS and column.kind in ("text", "other", "boolean"):
            trimmed = rf"regexp_replace({sql}, '^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$', '\1\2')"
            is_truth = any(each.kind == "boolean" for each in self.columns)
            yes, no = (TRUE_WORDS, FALSE_WORDS) if is_truth else ("('true')", "('false')")
            word = f"lower({sql})"
            sql = f"CASE WHEN {word} IN {yes} THEN '1' WHEN {word} IN {no} THEN '0' ELSE {trimmed} END"
        if self.kind == "float":
            return f"COALESCE(CAST(TRY_CAST({sql} AS DOUBLE) + 0 AS VARCHAR), {sql})"
        if self.kind in ("date", "timestamp"):
            return f"COALESCE(CAST({self._wall_time(sql, side)} AS VARCHAR), {sql})"
        if column.kind == "other" and column.type.lower().startswith("time"):
            return rf"regexp_replace({sql}, '\.0*$|(\.\d*[1-9])0*$', '\1')"
        return sql

    def _wall_time(self, sql: str, side: int) -> str:
        wall, own = self.clock, self.zones[side]
        plain = f"TRY_CAST({sql} AS TIMESTAMP)"
        if own != wall:
            plain = f"timezone('{wall}', timezone('{own}', {plain}))"
        zoned = f"timezone('{wall}', TRY_CAST({sql} AS TIMESTAMPTZ))"
        written = f"CASE WHEN regexp_matches({sql}, '{WITH_OFFSET}') THEN {zoned} ELSE {plain} END"
        if not self.columns[side].temporal:
            return written
        return f"COALESCE({written}, timezone('{wall}', {_unix_time(sql)}))"

    def as_key(self, sql: str) -> str:
        """Canonical text, cut to the coarser side's precision."""
        if self.kind == "timestamp" and not self.is_exact:
            cut = f"make_timestamp({self._floored(_microseconds(sql))})"
        elif self.epsilon == SINGLE_EPSILON and not self.same_type:
            cut = f"TRY_CAST({sql} AS FLOAT)"
        else:
            return sql
        return f"COALESCE(CAST({cut} AS VARCHAR), {sql})"

    def _floored(self, micros: str) -> str:
        return f"({micros} - (({micros}) % {self.tick} + {self.tick}) % {self.tick})"

    def order(self, sql: str, precision: str) -> str:
        return f"TRY_CAST({sql} AS {precision})" if self.kind in NUMBERS and not self.is_exact else sql

    def equal(self, a: str, b: str) -> str:
        """The test, never NULL, that the source's canonical text `a` equals the target's `b`."""
        near = (
            [] if self.is_exact else self._near_times(a, b) if self.kind == "timestamp" else self._near(a, b)
        )
        return f"({' OR '.join([f'{a} IS NOT DISTINCT FROM {b}', *(f'({test}) IS TRUE' for test in near)])})"

    def _near_times(self, a: str, b: str) -> list[str]:
        source_is_finer = _digits(self.columns[0]) > _digits(self.columns[1])
        coarse, fine = map(_microseconds, (b, a) if source_is_finer else (a, b))
        # Some engines cut the fraction off, and others round it.
        kept = [self._floored(fine), self._floored(f"{fine} + {self.tick // 2}")]
        within = [f"abs({coarse} - {fine}) <= {self.tolerance * 10**6:f}"] if self.tolerance else []
        return [f"{coarse} IN ({', '.join(kept)})", *within]

    def _near(self, a: str, b: str) -> list[str]:
        x, y = (f"TRY_CAST({sql} AS DOUBLE)" for sql in (a, b))
        allowed = f"{self.tolerance or 0:f}"
        noise = self.epsilon * (1 if self.epsilon == SINGLE_EPSILON else DOUBLE_ROUNDINGS)
        limit = f"{allowed}{f' * abs({x})' * self.relative} + {noise!r} * greatest(abs({x}), abs({y}))"
        roughly = f"isfinite({x} - {y}) AND abs({x} - {y}) <= {limit}"
        if self.kind == "float":
            return [roughly]
        p, q = (f"TRY_CAST({sql} AS DECIMAL(38, 18))" for sql in (a, b))
        share = f"TRY_CAST({a} AS DECIMAL(30, 10)) * TRY_CAST({allowed} AS DECIMAL(12, 8))"
        exactly = f"TRY(abs({p} - {q}) <= {f'abs({share})' if self.relative else allowed})"
        # SQLite keeps decimals as floats, but whole ones exactly.
        inexact = f"contains({a} || {b}, '.')" if self.epsilon else "false"
        fallback = f"{a} <> {b} AND {x} <> {y} AND {roughly}" if self.tolerance else "false"
        tolerated = f"COALESCE({exactly}, {fallback})" if self.tolerance else "false"
        return [f"CASE WHEN {inexact} THEN {roughly} ELSE {tolerated} END"]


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


def _common_kind(a: Column, b: Column, same_engine: bool) -> Kind | None:
    # Text, as from a file, is read as the other side's kind.
    strange = [
        c for c in (a, b) if c.kind == "other" and not c.type.lower().startswith(SPELT_ALIKE_EVERYWHERE)
    ]
    kinds = {a.kind, b.kind} - {"text", "other"}
    if strange:
        return "text" if not kinds and (same_engine or "text" in (a.kind, b.kind)) else None
    if a.kind == b.kind == "timestamp" and a.zoned == b.zoned and min(a.scale or 0, b.scale or 0) > 6:
        return "text"
    if len(kinds) < 2:
        return kinds.pop() if kinds else "text"
    if kinds <= NUMBERS:
        return "float" if "float" in kinds else "decimal"
    return "timestamp" if kinds == {"date", "timestamp"} else None
