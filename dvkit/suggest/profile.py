"""A table's shape, from three statements: a count, one scan of aggregates, and a sample."""

import re
from collections import Counter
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
from dvkit.suggest.personal import is_personal
from dvkit.tables.catalogue import Catalogue
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_ROWS = 10_000
# Neighbouring rows stay together, since it is among them that keys repeat. A prime is in step with no data.
BLOCK_ROWS = 101
MOST_ROWS_FOR_EXACT_DISTINCT = 1_000_000
TOP_VALUES = 20
SHOWN_VALUES = 3
LEAST_SHARE_SHOWN = 0.01
VALUES_JUDGED = 500

Sample = dict[str, tuple[Any, ...]]


@dataclass(frozen=True)
class ColumnProfile:
    """`filled`, `low` and `high` are of all rows; the shares in `top` and `formats` are of the sample."""

    column: Column = field(repr=False)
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


@dataclass(frozen=True, repr=False)
class Profile:
    """A table's shape. `profile["amount"]` is one column's, and `to_frame()` has them all."""

    name: str
    rows: int
    sampled: int
    columns: list[ColumnProfile]
    unreadable: dict[str, str]

    def __getitem__(self, name: str) -> ColumnProfile:
        return {each.name: each for each in self.columns}[name]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        fields = ("distinct", "low", "high", "top", "formats", "sensitive")
        return pd.DataFrame(
            [
                [c.column.kind, c.filled / (self.rows or 1), *(getattr(c, f) for f in fields)]
                for c in self.columns
            ],
            index=pd.Index([each.name for each in self.columns], name="column"),
            columns=["type", "filled", *fields],
            dtype=object,
        ).astype({"filled": float, "distinct": "Int64", "sensitive": bool})

    def _heading(self) -> str:
        size = f"{formatting.counted(self.rows, 'row')}, {formatting.counted(len(self.columns), 'column')}"
        sampled = f" (top values and formats from {self.sampled:,} rows)" * (self.sampled < self.rows)
        return f"{self.name}: {size}{sampled}"

    def _lines(self) -> list[list[str]]:
        lines = [["column", "type", "filled", "distinct", "range", "top values", "formats"]]
        for each in self.columns:
            limits = (
                " to ".join(dict.fromkeys(map(_told, (each.low, each.high)))) if each.low is not None else ""
            )
            lines.append(
                [
                    each.name,
                    each.column.kind,
                    formatting.percent(each.filled / self.rows) if self.rows else formatting.DASH,
                    "at least " * (not each.exact) + formatting.number(each.distinct),
                    limits,
                    MASK if each.sensitive else _shares(each.top),
                    _shares(each.formats),
                ]
            )
        return lines + [[name, "unreadable", "", "", "", why, ""] for name, why in self.unreadable.items()]

    def __repr__(self) -> str:
        lines = self._lines()
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        return "\n".join([self._heading(), *("  ".join(map(str.ljust, x, widths)).rstrip() for x in lines)])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            sides = ["left", "left", "right", "right", "left", "left", "left"]
            styled = zip(sides, map(escape, cells), strict=True)
            return f"""<tr>{"".join(f'<{tag} style="text-align:{s}">{c}</{tag}>' for s, c in styled)}</tr>"""

        head, *body = self._lines()
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(self._heading())}</b></p><table>'
            f"<thead>{row(head, 'th')}</thead><tbody>{''.join(row(x, 'td') for x in body)}</tbody>"
            "</table></div>"
        )


def _told(value: Any) -> str:
    value = value.replace(microsecond=0) if isinstance(value, datetime) else value
    text = str(value) if isinstance(value, int) else formatting.number(value)
    text = " ".join(text.split("\n"))
    return text if len(text) <= 30 else text[:29] + "…"


def _shares(shares: dict[Any, float]) -> str:
    common = [(value, share) for value, share in shares.items() if share >= LEAST_SHARE_SHOWN]
    return ", ".join(
        f"{_told(value)} ({formatting.percent(share)})" for value, share in common[:SHOWN_VALUES]
    )


def profile(table: Table) -> Profile:
    """Fill rates, distinct counts, ranges, top values and formats of all the table's rows."""
    catalogue = Catalogue.of(table)
    return Scanner().complete(profiled(catalogue.relation(table).rows, MOST_ROWS_FOR_EXACT_DISTINCT))[0]


async def profiled(rows: Rows, exact_up_to: int = 0) -> tuple[Profile, Sample]:
    """The profile, and the sample behind it, which is not masked."""
    relation, total = rows.relation, await count(rows)
    columns = [relation.columns[name] for name in relation.own]
    sampled = [c for c in columns if c.kind not in ("binary", "other") and not c.sensitive]
    sample, *figures = await together(
        _sample(rows, sampled, total), *(_figures(rows, column, total <= exact_up_to) for column in columns)
    )
    described = [
        _with_values(each, rows.name, sample[each.name], total) if each.name in sample else each
        for each in figures
    ]
    size = len(next(iter(sample.values()), range(total)))
    unreadable = {
        name: without_quoted(why) if relation.is_sensitive(name) or _sounds_personal(rows, name) else why
        for name, why in relation.origin.unreadable.items()
    }
    return Profile(rows.name, total, size, described, unreadable), sample


async def _figures(rows: Rows, column: Column, exact: bool) -> ColumnProfile:
    value = rows.engine.exact(column)
    wanted = {"filled": aggregate(rows, "count", column.sql)}
    if exact and column.kind != "other":
        # As a whole aggregate, it stays in the shared scan.
        wanted["distinct"] = Measure(rows, None, aggregate(rows, "count", value, distinct=True).sql)
    if (column.numeric or column.temporal) and not column.sensitive:
        wanted |= {"low": aggregate(rows, "min", value), "high": aggregate(rows, "max", value)}
    answers = dict(zip(wanted, await settled(wanted.values()), strict=True))
    if isinstance(answers["filled"], Exception):
        raise answers["filled"]
    # A driver may be unable to fetch an extreme, such as the date `infinity`.
    found = {name: answer[()] for name, answer in answers.items() if not isinstance(answer, Exception)}
    found |= {name: column.decode(found[name]) for name in found.keys() & {"low", "high"}}
    return ColumnProfile(column, **found, sensitive=column.sensitive)


async def _sample(rows: Rows, columns: list[Column], total: int) -> Sample:
    if not columns:
        return {}
    engine, stride = rows.engine, -(-total // SAMPLE_ROWS)
    if stride > 1:
        place = engine.remainder(engine.quote("dv_nth"), stride * BLOCK_ROWS)
        rows = rows.adding("dv_nth", "row_number() OVER ()").where(f"{place} < {BLOCK_ROWS}")
    spelt = [
        engine.left(engine.as_text(c.sql), formatting.LONGEST_TEXT)
        if c.kind == "text" or c.temporal
        else engine.exact(c)
        for c in columns
    ]
    found = await query(rows, rows.select(spelt))
    values = list(zip(*found, strict=True)) or [()] * len(columns)
    return dict(zip((column.name for column in columns), values, strict=True))


def _sounds_personal(rows: Rows, name: str) -> bool:
    return is_personal(rows.name, Column(name, name, "text"), ())


def _with_values(known: ColumnProfile, table: str, values: tuple[Any, ...], total: int) -> ColumnProfile:
    column, counts = known.column, Counter(values)
    del counts[None]
    if known.distinct is None:
        known = replace(known, distinct=len(counts), exact=len(values) >= total)
    if column.kind == "text":
        formats: Counter[str] = Counter()
        for value, times in counts.items():
            formats[format_of(str(value))] += times
        known = replace(known, formats={f: n / counts.total() for f, n in formats.most_common(TOP_VALUES)})
    if is_personal(table, column, list(counts)[:: len(counts) // VALUES_JUDGED + 1]):
        return replace(known, low=None, high=None, sensitive=True)
    common = counts.most_common(TOP_VALUES)
    common = [(value, times) for value, times in common if times > 1 or len(counts) <= TOP_VALUES]
    return replace(known, top={column.decode(value): times / len(values) for value, times in common})


class _Classes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        sign = chr(code)
        self[code] = "9" if sign.isdigit() else "A" if sign.isupper() else "a" if sign.isalpha() else sign
        return self[code]


_CLASSES = _Classes()
_REPEATS = re.compile(r"(?<=9)9+|(?<=A)A+|(?<=a)a+")


def format_of(text: str) -> str:
    """`SO-43697` is `A-9`."""
    return _format_of_classes(text.translate(_CLASSES))


@lru_cache(4096)
def _format_of_classes(classes: str) -> str:
    return _REPEATS.sub("", classes)
