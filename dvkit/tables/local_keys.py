"""Applies `equality.Pair` in the local workspace, to keys and values that no database can match itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dvkit.engines.column import Column
from dvkit.engines.lines import field_text
from dvkit.errors import DvkitError
from dvkit.redaction import concealed
from dvkit.tables.equality import Pair
from dvkit.tables.origin import Origin, copied

if TYPE_CHECKING:
    from dvkit.tables.rows import Rows

# They are listed in every statement that uses the lookup.
MAX_TRANSLATED_KEYS = 50_000


def to_copy(pair: Pair, side: int, rows: "Rows") -> Column:
    """The column to copy into the workspace. What is not the table's own column gets a hidden name."""
    column = pair.columns[side]
    # Only the text says which of SQLite's times have an offset, and drivers would parse a document.
    is_text_time = column.temporal and not rows.engine.native_times
    if not pair.alike and (is_text_time or column.nested):
        column = replace(
            column, sql=rows.engine.as_text(column.sql), kind="text", type="text", scale=None, zoned=False
        )
    own = rows.relation.columns.get(column.name)
    if own and own.sql == column.sql:
        return column
    from dvkit.tables.files.names import AS_WRITTEN

    return replace(column, name=AS_WRITTEN + column.name)


def local_key(pair: Pair, side: int, copy: Origin, name: str) -> str:
    """SQL for a copy's column, which is equal on all sides where the keys are."""
    column = copy.hidden.get(name) or next(each for each in copy.columns if each.name == name)
    if pair.is_native and not pair.keeps_long_digits:
        local = replace(pair.columns[side], sql=column.sql)
        columns = (*pair.columns[:side], local, *pair.columns[side + 1 :])
        return str(replace(pair, columns=columns).in_database(copy.engine, side))
    return f"({pair.as_key(_canonical(pair, side, copy.engine.spelt(column)))})"


def _canonical(pair: Pair, side: int, sql: str) -> str:
    from dvkit.engines.workspace import workspace

    if pair.kind == "json":
        workspace().define_normal_json()
    return pair.canonical(sql, side)


def best_rounding(key: Sequence[Pair], matches: Callable[[tuple[Pair, ...]], int]) -> tuple[Pair, ...]:
    """The key with its finer times cut or rounded, as loaders do: whichever gives more matches."""
    cut = tuple(key)
    if not any(pair.loses_digits for pair in key):
        return cut
    rounded = tuple(replace(pair, rounds=True) for pair in key)
    return rounded if matches(rounded) > matches(cut) else cut


def fitted(key: Sequence[Pair], copies: Sequence[Origin], names: Sequence[Sequence[str]]) -> tuple[Pair, ...]:
    """`best_rounding` for local copies of all sides, given each one's names for the key's parts."""

    def matches(pairs: tuple[Pair, ...]) -> int:
        selects = []
        for side, copy in enumerate(copies):
            parts = (local_key(pair, side, copy, name) for pair, name in zip(pairs, names[side], strict=True))
            selects.append(f"SELECT {', '.join(parts)} FROM {copy.sql}")
        shared = f"{selects[0]} INTERSECT ({' UNION '.join(selects[1:])})"
        return int(copies[0].engine.fetch(f"SELECT count(*) FROM ({shared})")[0][0])

    return best_rounding(key, matches)


def canonical_keys(pair: Pair, values: Sequence[Sequence[Any]]) -> list[dict[Any, str | None]]:
    """For each side, its values with the text that equal keys share."""
    copies = [_as_texts([column], [own]) for column, own in zip(pair.columns, values, strict=True)]

    def keys(each: Pair, side: int) -> list[str | None]:
        key = each.as_key(_canonical(each, side, "v0"))
        found = copies[side].engine.fetch(f"SELECT {key} FROM {copies[side].sql} ORDER BY rowid")
        return [text for (text,) in found]

    def matches(pairs: tuple[Pair, ...]) -> int:
        source, *others = (set(keys(pairs[0], side)) for side in range(len(copies)))
        return len(source & set().union(*others))

    (pair,) = best_rounding([pair], matches)
    return [dict(zip(own, keys(pair, side), strict=True)) for side, own in enumerate(values)]


def are_equal(pair: Pair, source: Sequence[Any], target: Sequence[Any]) -> list[bool]:
    """Whether each value of the source equals the target's in the same place."""
    if pair.alike:
        return [a == b for a, b in zip(source, target, strict=True)]
    copy = _as_texts(pair.columns, [source, target])
    both = f"SELECT rowid AS place, {_canonical(pair, 0, 'v0')} AS a, {_canonical(pair, 1, 'v1')} AS b"
    found = copy.engine.fetch(f"SELECT {pair.equal('a', 'b')} FROM ({both} FROM {copy.sql}) ORDER BY place")
    return [equal for (equal,) in found]


def _as_texts(columns: Sequence[Column], values: Sequence[Sequence[Any]]) -> Origin:
    """A local table of each column's values, as `v0`, `v1`..."""
    from dvkit.engines.arrow import batch

    texts = [
        [field_text(value, column) for value in own] for column, own in zip(columns, values, strict=True)
    ]
    rows = list(zip(*texts, strict=True))
    stored = [Column(f"v{n}", "", "text") for n in range(len(columns))]
    return copied("values", stored, [batch(rows, stored)] if rows else [])


def translations(pair: Pair, child: "Rows", parent: "Rows") -> list[tuple[str, str]]:
    """The matches of a lookup that its database misses, as literals.

    Each has the text of a child key, and what `Pair.in_database` gives for the parent key that it equals.
    """
    engine = child.engine
    unmatched = child.where(f"{pair.columns[0].sql} IS NOT NULL")
    if pair.in_database(engine, 0):
        unmatched = unmatched.marking("dv_matched", [pair], parent).where(
            f"{engine.quote('dv_matched')} IS NULL"
        )
    child_text = Column("literal", engine.text_of(pair.columns[0]), "text")
    child_keys = _distinct(unmatched, child_text, to_copy(pair, 0, child))
    if not child_keys.first(f"SELECT count(*) FROM {child_keys.sql}"):
        return []

    parent_key = Column("literal", str(pair.in_database(engine, 1)), "text")
    if all(column.temporal for column in pair.columns) and engine.native_times:
        parent_key = replace(pair.columns[1], name="literal")
    parent_keys = _distinct(parent, parent_key, to_copy(pair, 1, parent))
    (pair,) = fitted([pair], [child_keys, parent_keys], [["value"], ["value"]])
    child_sql = f"(SELECT literal, {local_key(pair, 0, child_keys, 'value')} AS common FROM {child_keys.sql})"
    parent_sql = (
        f"(SELECT literal, {local_key(pair, 1, parent_keys, 'value')} AS common FROM {parent_keys.sql})"
    )
    found = child_keys.engine.fetch(
        f"SELECT DISTINCT a.literal, b.literal FROM {child_sql} a JOIN {parent_sql} b USING (common) "
        f"ORDER BY ALL LIMIT {MAX_TRANSLATED_KEYS + 1}"
    )
    if len(found) > MAX_TRANSLATED_KEYS:
        raise DvkitError(
            f"The lookup of {pair.name} has over {MAX_TRANSLATED_KEYS:,} keys that {parent.name} stores in "
            "another type, zone or precision. Give both columns one form with derive."
        )
    if len(dict(found)) < len(found):
        raise DvkitError(
            f"The lookup of {pair.name} would count rows twice: one of its keys equals several of "
            f"{parent.name}. Give both columns one form with derive, or give the lookup a where."
        )
    literals = [(engine.literal(text), engine.literal_for(parent_key, key)) for text, key in found]
    return [(concealed(text), concealed(key)) for text, key in literals] if pair.sensitive else literals


def _distinct(rows: "Rows", literal: Column, value: Column) -> Origin:
    sql = rows.select([literal.sql, rows.engine.exact(value)], distinct=True)
    columns = [literal, replace(value, name="value")]
    return copied(rows.name, columns, rows.engine.stream(sql, columns))
