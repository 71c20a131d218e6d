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

DIFFERENCE, CHANGED = "difference", "changed"
TYPES = {"float": "DOUBLE", "boolean": "BOOLEAN", "date": "DATE", "timestamp": "TIMESTAMP"}
DECIMAL_DIGITS = 38
TEXT = Column("", "", "text")


@dataclass(frozen=True)
class Field:
    sql: str
    """Canonical text."""
    column: Column = TEXT
    zone: str = "UTC"

    @classmethod
    def of(cls, sql: str, pair: Pair, side: int | None = None) -> "Field":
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
    """Its own columns are `difference`, the key, `changed`, and each value as `_source` and `_target`.

    Beside them, to group and filter by, each value and each of `more`'s has its plain name.
    """
    comparison = differences.comparison
    values = list(enumerate(comparison.values))
    plain = {pair.name: Field.of(f"k{n}", pair) for n, pair in enumerate(comparison.key)}
    key = list(plain)
    plain |= {p.name: Field.of(f"if(difference = 'extra', t{n}, s{n})", p) for n, p in values}
    plain |= {pair.name: Field.of(f"x{n}", pair) for n, pair in enumerate(more.values if more else ())}
    taken = set(map(str.casefold, plain))

    def free(name: str) -> str:
        return free(f"_{name}") if name.casefold() in taken else name

    own = {free(DIFFERENCE): Field("if(moved, 'moved', difference)"), **{name: plain[name] for name in key}}
    if values:
        names = ", ".join(f"if(c{n}, {quoted(pair.name)}, NULL)" for n, pair in values)
        own[free(CHANGED)] = Field(f"nullif(concat_ws(', ', {names}), '')")
    for n, pair in values:
        own[free(f"{pair.name}_source")] = Field.of(f"s{n}", pair, SOURCE)
        own[free(f"{pair.name}_target")] = Field.of(f"t{n}", pair, TARGET)
    fields, source = own | plain, differences.looked_up(more) if more else differences.marked
    engine = workspace()
    types = _types(differences, list(fields.values()), source)
    typed = (
        f"{f.cast(t)} AS {engine.quote(name)}" for (name, f), t in zip(fields.items(), types, strict=True)
    )
    sensitive = [name for name, field in fields.items() if field.column.sensitive]
    sql = f"SELECT {', '.join(typed)} FROM {source}"
    rows = local_rows(sql, comparison.sides[SOURCE], key, sensitive, owner=differences)
    rows.relation.own = list(own)
    return rows


def local_rows(query: str, like: Rows, key: Sequence[str], sensitive: Sequence[str], owner: object) -> Rows:
    """The rows of a query in the workspace. They keep alive the `owner` of what it reads."""
    engine, sql, hidden = workspace(), f"({query}) differences", set(map(str.casefold, sensitive))
    columns = [replace(c, sensitive=c.name.casefold() in hidden) for c in engine.describe(sql)]
    table = Table(name="the differences", connection=engine, table="differences", key=tuple(key))
    return Relation(
        table, _Kept(engine, sql, "differences", columns, owner=owner), like.relation.catalogue
    ).rows


@dataclass(eq=False)
class _Kept(Origin):
    owner: object = None


def _types(differences: Differences, fields: Sequence[Field], source: str) -> list[str]:
    """Each field's type, or text where a value does not fit it, as may happen in SQLite."""

    def ask(aggregates: Sequence[str]) -> Sequence[int]:
        return list(differences.ask(f"SELECT {', '.join(aggregates)} FROM {source}")[0])

    places = ask([field.places() for field in fields])
    types = [field.type(found or 0) for field, found in zip(fields, places, strict=True)]
    misfits = ask([field.misfits(type) for field, type in zip(fields, types, strict=True)])
    return ["VARCHAR" if found else type for type, found in zip(types, misfits, strict=True)]
