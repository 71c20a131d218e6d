"""Column profiles: how many values are filled and distinct, their range, the commonest, and their formats.

There are three ways to get them, from the cheapest to the fullest:

- `profile_first_rows` counts in the database, over the first rows only.
- `profile_sample` fetches rows from all over the table, in one pass, and describes those.
- `profile_rows` adds exact figures of all the rows. It is what `table.profile()` shows.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from html import escape
from typing import TYPE_CHECKING, Any

from dvkit import formatting
from dvkit.engines.column import Column
from dvkit.query.measure import Measure, aggregate, count, query
from dvkit.query.request import settled, together
from dvkit.query.scanner import Scanner
from dvkit.redaction import MASK, without_quoted
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.personal import is_personal
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_ROWS = 10_000
# Neighbouring rows stay together, since it is among them that keys repeat. A prime is in step with no data.
BLOCK_ROWS = 101
MAX_ROWS_FOR_EXACT_DISTINCT = 1_000_000
MAX_TOP_VALUES = 20
MAX_VALUES_TESTED_AS_PERSONAL = 500
MAX_SHOWN_VALUES = 3
MAX_SHOWN_LENGTH = 30
MIN_SHOWN_SHARE = 0.01
_HEADINGS = ["column", "type", "filled", "distinct", "range", "top values", "formats"]
_REPEATED_CLASS = re.compile(r"(?<=9)9+|(?<=A)A+|(?<=a)a+")

SampleValues = dict[str, tuple[Any, ...]]
"""For each column, its values in the sampled rows. Times are text, and nothing is masked."""


@dataclass(frozen=True)
class ColumnProfile:
    """`filled`, `low` and `high` are of the `rows`; the shares in `top` and `formats` are of the sample."""

    column: Column = field(repr=False)
    rows: int
    filled: int
    distinct: int | None = None
    exact: bool = True
    """False where `distinct` is only the sample's."""
    low: Any = None
    high: Any = None
    top: dict[Any, float] = field(default_factory=dict)
    formats: dict[str, float] = field(default_factory=dict)
    """`A` stands for capitals, `a` for other letters and `9` for digits."""
    sensitive: bool = False
    """Declared so, or likely to be personal. Then `low`, `high` and `top` are left out."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def has_nulls(self) -> bool:
        return self.filled < self.rows

    @property
    def groups(self) -> int:
        """How many groups the column makes: one for each value, and one for NULL."""
        return (self.distinct or 0) + self.has_nulls


@dataclass(frozen=True, repr=False)
class Profile:
    """A table's shape. `profile["amount"]` is one column's, and `to_frame()` has them all."""

    name: str
    rows: int
    sampled: int
    columns: list[ColumnProfile]
    unreadable: dict[str, str]
    """The columns of a file that could not be read, each with the reason."""

    def __getitem__(self, name: str) -> ColumnProfile:
        return {each.name: each for each in self.columns}[name]

    def to_frame(self) -> "pd.DataFrame":
        """One row for each column."""
        import pandas as pd

        fields = ("distinct", "low", "high", "top", "formats", "sensitive")
        records = []
        for each in self.columns:
            filled_share = each.filled / (each.rows or 1)
            records.append([each.column.kind, filled_share, *(getattr(each, name) for name in fields)])
        index = pd.Index([each.name for each in self.columns], name="column")
        frame = pd.DataFrame(records, index=index, columns=["type", "filled", *fields], dtype=object)
        return frame.astype({"filled": float, "distinct": "Int64", "sensitive": bool})

    def _title(self) -> str:
        rows = formatting.counted(self.rows, "row")
        columns = formatting.counted(len(self.columns), "column")
        title = f"{self.name}: {rows}, {columns}"
        if self.sampled < self.rows:
            title += f" (top values and formats from {self.sampled:,} rows)"
        return title

    def _body(self) -> list[list[str]]:
        unreadable = [[name, "unreadable", "", "", "", why, ""] for name, why in self.unreadable.items()]
        return [*map(_cells, self.columns), *unreadable]

    def __repr__(self) -> str:
        table = [_HEADINGS, *self._body()]
        widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        return "\n".join([self._title(), *lines])

    def _repr_html_(self) -> str:
        body = "".join(_html_row(cells, "td") for cells in self._body())
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self._title())}</b></p><table>'
            f"<thead>{_html_row(_HEADINGS, 'th')}</thead><tbody>{body}</tbody>"
            "</table></div>"
        )


def profile_table(table: Table) -> Profile:
    """Fill rates, distinct counts, ranges, top values and formats of all the table's rows."""
    rows = Catalogue.of(table).relation(table).rows
    return Scanner().complete(profile_rows(rows, MAX_ROWS_FOR_EXACT_DISTINCT))[0]


async def profile_rows(rows: Rows, exact_up_to: int = 0) -> tuple[Profile, SampleValues]:
    """From three statements: a count, one scan of aggregates, and a sample.

    Distinct values are counted in full only where there are at most `exact_up_to` rows.
    """
    total = await count(rows)
    columns = [rows.relation.columns[name] for name in rows.relation.own]
    figures = [_exact_figures(rows, column, with_distinct=total <= exact_up_to) for column in columns]
    (profile, sample), *exact_figures = await together(profile_sample(rows, total), *figures)
    merged = []
    for sampled, exact in zip(profile.columns, exact_figures, strict=True):
        if sampled.sensitive:
            exact.update(low=None, high=None)
        is_exact = sampled.exact or "distinct" in exact
        merged.append(replace(sampled, rows=total, exact=is_exact, **exact))
    return replace(profile, columns=merged), sample


async def profile_sample(rows: Rows, total: int) -> tuple[Profile, SampleValues]:
    """From one statement, given the number of rows. Each column's figures are those of the sample."""
    columns = [rows.relation.columns[name] for name in rows.relation.own]
    fetched = await _fetch_sample(rows, columns, total)
    profiles = [_describe(rows.name, column, fetched[column.name], total) for column in columns]
    sample = {column.name: fetched[column.name] for column in columns if _has_readable_values(column)}
    size = max(map(len, fetched.values()), default=0)
    return Profile(rows.name, total, size, profiles, _unreadable_columns(rows)), sample


async def profile_first_rows(rows: Rows, names: Sequence[str], limit: int | None) -> dict[str, ColumnProfile]:
    """The filled and distinct counts in the first `limit` rows, and the `high` of integers and texts."""
    if not names:
        return {}
    selected = []
    aggregates = ["count(*)"]
    for place, name in enumerate(names):
        alias = f"dv_{place}"
        selected.append(f"{rows.grouping(name).sql} AS {alias}")
        highest = f"max({alias})" if rows.column(name).kind in ("integer", "text") else "NULL"
        aggregates += [f"count({alias})", f"count(DISTINCT {alias})", highest]
    sql = f"SELECT {', '.join(aggregates)}\nFROM ({rows.select(selected, limit=limit)}) dv_sample"
    total, *figures = (await query(rows, sql))[0]
    profiles = {}
    for place, name in enumerate(names):
        filled, distinct, high = figures[3 * place : 3 * place + 3]
        profiles[name] = ColumnProfile(rows.column(name), total, filled, distinct, high=high)
    return profiles


async def _exact_figures(rows: Rows, column: Column, with_distinct: bool) -> dict[str, Any]:
    """Fields of the column's profile, from all the rows."""
    value = rows.engine.exact(column)
    measures = {"filled": aggregate(rows, "count", column.sql)}
    if with_distinct and column.kind != "other":
        # Given as a whole aggregate, it stays in the shared scan.
        measures["distinct"] = Measure(rows, None, aggregate(rows, "count", value, distinct=True).sql)
    if (column.numeric or column.temporal) and not column.sensitive:
        measures["low"] = aggregate(rows, "min", value)
        measures["high"] = aggregate(rows, "max", value)

    figures = {}
    for name, answer in zip(measures, await settled(measures.values()), strict=True):
        if not isinstance(answer, Exception):
            figures[name] = column.decode(answer[()]) if name in ("low", "high") else answer[()]
        elif name == "filled":
            # The others may fail: a driver cannot fetch every extreme, such as the date `infinity`.
            raise answer
    return figures


def _has_readable_values(column: Column) -> bool:
    return column.kind not in ("binary", "other") and not column.sensitive


async def _fetch_sample(rows: Rows, columns: list[Column], total: int) -> SampleValues:
    """Blocks of neighbouring rows, evenly spread over the table."""
    engine = rows.engine
    stride = math.ceil(total / SAMPLE_ROWS)
    if stride > 1:
        place = engine.remainder(engine.quote("dv_nth"), stride * BLOCK_ROWS)
        rows = rows.adding("dv_nth", engine.running_number()).where(f"{place} < {BLOCK_ROWS}")
    selected = []
    for column in columns:
        if not _has_readable_values(column):
            selected.append(f"CASE WHEN {column.sql} IS NOT NULL THEN 1 END")
        elif column.kind == "text" or column.temporal:
            selected.append(engine.left(engine.as_text(column.sql), formatting.LONGEST_TEXT))
        else:
            selected.append(engine.exact(column))
    records = await query(rows, rows.select(selected))
    by_column = list(zip(*records, strict=True)) or [()] * len(columns)
    return {column.name: values for column, values in zip(columns, by_column, strict=True)}


def _describe(table: str, column: Column, values: tuple[Any, ...], total: int) -> ColumnProfile:
    counts = Counter(values)
    del counts[None]
    profile = ColumnProfile(column, len(values), counts.total(), sensitive=column.sensitive)
    if not _has_readable_values(column):
        return profile

    profile = replace(profile, distinct=len(counts), exact=len(values) >= total)
    if column.kind == "text":
        profile = replace(profile, formats=_format_shares(counts))
    step = len(counts) // MAX_VALUES_TESTED_AS_PERSONAL + 1
    if is_personal(table, column, list(counts)[::step]):
        return replace(profile, sensitive=True)
    top = {
        column.decode(value): times / len(values)
        for value, times in counts.most_common(MAX_TOP_VALUES)
        if times > 1 or len(counts) <= MAX_TOP_VALUES
    }
    return replace(profile, top=top)


def _unreadable_columns(rows: Rows) -> dict[str, str]:
    """A reason may quote a value, which must not show where the column is or may be personal."""
    reasons = {}
    for name, why in rows.relation.origin.unreadable.items():
        is_secret = rows.relation.is_sensitive(name) or is_personal(rows.name, Column(name, name, "text"), ())
        reasons[name] = without_quoted(why) if is_secret else why
    return reasons


def _format_shares(counts: Counter[Any]) -> dict[str, float]:
    formats: Counter[str] = Counter()
    for value, times in counts.items():
        formats[format_of(str(value))] += times
    return {name: times / formats.total() for name, times in formats.most_common(MAX_TOP_VALUES)}


class _CharacterClasses(dict[int, str]):
    """A table for `str.translate` that is filled as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isdigit():
            character = "9"
        elif character.isupper():
            character = "A"
        elif character.isalpha():
            character = "a"
        self[code] = character
        return character


_CHARACTER_CLASSES = _CharacterClasses()


def format_of(text: str) -> str:
    """`SO-43697` is `A-9`."""
    return _without_repeats(text.translate(_CHARACTER_CLASSES))


@lru_cache(4096)
def _without_repeats(classes: str) -> str:
    return _REPEATED_CLASS.sub("", classes)


def _cells(profile: ColumnProfile) -> list[str]:
    """The column's line of the table, under `_HEADINGS`."""
    filled = formatting.percent(profile.filled / profile.rows) if profile.rows else formatting.DASH
    distinct = formatting.number(profile.distinct)
    if not profile.exact:
        distinct = f"at least {distinct}"
    ends = [] if profile.low is None else [_short_text(profile.low), _short_text(profile.high)]
    value_range = " to ".join(dict.fromkeys(ends))
    top = MASK if profile.sensitive else _shares_text(profile.top)
    formats = _shares_text(profile.formats)
    return [profile.name, profile.column.kind, filled, distinct, value_range, top, formats]


def _short_text(value: Any) -> str:
    if isinstance(value, datetime):
        value = value.replace(microsecond=0)
    text = str(value) if isinstance(value, int) else formatting.number(value)
    text = text.replace("\n", " ")
    return text if len(text) <= MAX_SHOWN_LENGTH else text[: MAX_SHOWN_LENGTH - 1] + "…"


def _shares_text(shares: dict[Any, float]) -> str:
    common = [value for value, share in shares.items() if share >= MIN_SHOWN_SHARE][:MAX_SHOWN_VALUES]
    return ", ".join(f"{_short_text(value)} ({formatting.percent(shares[value])})" for value in common)


def _html_row(cells: list[str], tag: str) -> str:
    tags = []
    for heading, cell in zip(_HEADINGS, cells, strict=True):
        side = "right" if heading in ("filled", "distinct") else "left"
        tags.append(f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>')
    return f"<tr>{''.join(tags)}</tr>"
