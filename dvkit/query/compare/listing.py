"""The differences as a table that people read: typed, named, and with both sides' values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dvkit.engines.column import Column
from dvkit.engines.workspace import workspace
from dvkit.query.compare.comparison import SOURCE, TARGET, Comparison
from dvkit.query.compare.differences import Differences
from dvkit.query.compare.spill_file import quoted
from dvkit.tables.equality import Pair
from dvkit.tables.origin import Origin
from dvkit.tables.relation import Relation
from dvkit.tables.rows import Rows
from dvkit.tables.table import Table

DIFFERENCE = "difference"
CHANGED = "changed"
TYPES = {"float": "DOUBLE", "boolean": "BOOLEAN", "date": "DATE", "timestamp": "TIMESTAMP"}
DECIMAL_DIGITS = 38
TEXT = Column("", "", "text")


@dataclass(frozen=True)
class ListedColumn:
    """A column of the listing, which is stored as canonical text and cast back to its type."""

    sql: str
    """The canonical text."""
    column: Column = TEXT
    """The column that it came from, with the kind in which it is shown."""
    zone: str = "UTC"
    """The zone in which its times are written."""

    @classmethod
    def of(cls, sql: str, pair: Pair, side: int | None = None) -> "ListedColumn":
        """One side's values, or with None those of either side."""
        column = replace(pair.columns[side or SOURCE], sensitive=pair.sensitive)
        if pair.kind == "timestamp" and (column.numeric or (side is None and column.kind == "date")):
            column = replace(column, kind="timestamp")
        elif pair.kind == "date" and column.numeric:
            column = replace(column, kind="date")
        return cls(sql, replace(column, kind="text") if pair.kind == "text" else column, pair.common_zone)

    def places(self) -> str:
        """The aggregate for the most digits after the point."""
        return f"max(length({self.sql}) - nullif(strpos({self.sql}, '.'), 0))" if self.column.numeric else "0"

    def type(self, places: int) -> str:
        if self.column.kind in ("integer", "decimal") or (self.column.kind == "boolean" and places):
            scale = max(places, self.column.scale or 0)
            whole = self.column.kind == "integer" and not scale
            return "BIGINT" if whole else f"DECIMAL({DECIMAL_DIGITS}, {min(scale, DECIMAL_DIGITS)})"
        return TYPES.get(self.column.kind, "VARCHAR")

    def misfits(self, type: str) -> str:
        """The aggregate that counts the values which the type cannot hold, or Python cannot: `infinity`."""
        if type == "VARCHAR":
            return "0"
        finite = f" FILTER (isfinite({self.cast(type)}))" if type in ("DATE", "TIMESTAMP") else ""
        return f"count({self.sql}) - count({self.cast(type)}){finite}"

    def cast(self, type: str) -> str:
        sql = f"TRY_CAST({self.sql} AS {type})"
        return f"timezone('{self.zone}', {sql})" if self.column.zoned and type == "TIMESTAMP" else sql


def listing(differences: Differences, more: Comparison | None = None) -> Rows:
    """The differences as rows of the workspace.

    The columns shown are `difference`, the key, `changed`, and each value as `_source` and `_target`.
    Beside them, to group and filter by, each value and each of `more`'s is there under its plain name.
    """
    comparison = differences.comparison
    plain = _plain_columns(comparison, more)
    shown = _shown_columns(comparison, plain)
    columns = shown | plain
    source = differences.with_more_values(more) if more else differences.with_moved
    types = _types(differences, list(columns.values()), source)
    selected = [
        f"{column.cast(type_name)} AS {workspace().quote(name)}"
        for (name, column), type_name in zip(columns.items(), types, strict=True)
    ]
    key = list(dict.fromkeys(pair.name for pair in comparison.key))
    sensitive = [name for name, listed in columns.items() if listed.column.sensitive]
    query = f"SELECT {', '.join(selected)} FROM {source}"
    rows = local_rows(query, comparison.sides[SOURCE], key, sensitive, owner=differences)
    rows.relation.own = list(shown)
    return rows


def _plain_columns(comparison: Comparison, more: Comparison | None) -> dict[str, ListedColumn]:
    """The key and the values under their own names: the source's, or an extra row's own."""
    columns = {pair.name: ListedColumn.of(f"k{n}", pair) for n, pair in enumerate(comparison.key)}
    for n, pair in enumerate(comparison.values):
        columns[pair.name] = ListedColumn.of(f"if(difference = 'extra', t{n}, s{n})", pair)
    for n, pair in enumerate(more.values if more else ()):
        columns[pair.name] = ListedColumn.of(f"x{n}", pair)
    return columns


def _shown_columns(comparison: Comparison, plain: dict[str, ListedColumn]) -> dict[str, ListedColumn]:
    taken = set(map(str.casefold, plain))

    def unused(name: str) -> str:
        return unused(f"_{name}") if name.casefold() in taken else name

    columns = {unused(DIFFERENCE): ListedColumn("if(moved, 'moved', difference)")}
    for pair in comparison.key:
        columns[pair.name] = plain[pair.name]
    if comparison.values:
        names = [f"if(c{n}, {quoted(pair.name)}, NULL)" for n, pair in enumerate(comparison.values)]
        columns[unused(CHANGED)] = ListedColumn(f"nullif(concat_ws(', ', {', '.join(names)}), '')")
    for n, pair in enumerate(comparison.values):
        columns[unused(f"{pair.name}_source")] = ListedColumn.of(f"s{n}", pair, SOURCE)
        columns[unused(f"{pair.name}_target")] = ListedColumn.of(f"t{n}", pair, TARGET)
    return columns


def local_rows(query: str, like: Rows, key: Sequence[str], sensitive: Sequence[str], owner: object) -> Rows:
    """The rows of a query in the workspace. They keep alive the `owner` of what it reads."""
    engine = workspace()
    sql = f"({query}) differences"
    hidden = set(map(str.casefold, sensitive))
    columns = [replace(c, sensitive=c.name.casefold() in hidden) for c in engine.describe(sql)]
    table = Table(name="the differences", connection=engine, table="differences", key=tuple(key))
    return Relation(
        table, _OwnedOrigin(engine, sql, "differences", columns, owner=owner), like.relation.catalogue
    ).rows


@dataclass(eq=False)
class _OwnedOrigin(Origin):
    """Keeps the object alive whose temporary files it reads."""

    owner: object = None


def _types(differences: Differences, fields: Sequence[ListedColumn], source: str) -> list[str]:
    """Each field's type, or text where a value does not fit it, as may happen in SQLite."""

    def ask(aggregates: Sequence[str]) -> Sequence[int]:
        return list(differences.fetch(f"SELECT {', '.join(aggregates)} FROM {source}")[0])

    places = ask([field.places() for field in fields])
    types = [field.type(found or 0) for field, found in zip(fields, places, strict=True)]
    misfits = ask([field.misfits(type) for field, type in zip(fields, types, strict=True)])
    return ["VARCHAR" if found else type for type, found in zip(types, misfits, strict=True)]
