"""The layers that add columns to a table. A query gets only those that it uses.

Each step, a `Derived` column or a `Join`, says which names it `provides` and which SQL it `reads`.
`steps_for` picks the steps that a query needs, and `layered` nests them as subqueries.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.formatting import counted
from dvkit.tables.equality import Pair
from dvkit.tables.local_keys import translations
from dvkit.tables.window import Window

if TYPE_CHECKING:
    from dvkit.tables.rows import Rows


@dataclass(frozen=True)
class Derived:
    """A column that is computed from others."""

    name: str
    sql: str
    where: str | None = None
    """Picks the rows before the column is computed, which matters to a window function."""
    windows: tuple[Window, ...] = field(default=(), compare=False)
    """The times to which `where` limits the rows."""

    @property
    def provides(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def reads(self) -> str:
        return f"{self.sql} {self.where or ''}"

    def clauses(self, engine: Engine, wanted: set[str]) -> tuple[list[str], str]:
        """The columns to select, and what follows the table."""
        where = f" WHERE {self.where}" if self.where else ""
        return [f"{self.sql} AS {engine.quote(self.name)}"], where


@dataclass(frozen=True)
class Join:
    """A left join that never repeats a row."""

    key: tuple[Pair, ...]
    """Each child column, beside the parent column that it must equal."""
    parent: "Rows"
    columns: tuple[tuple[str, str], ...] = field(default=())
    """Each added column's name, and its SQL in the parent table."""
    child: "Rows | None" = field(default=None, compare=False)
    """The child rows of a lookup. Any other join only marks what the database itself can match."""

    @property
    def child_key(self) -> tuple[Column, ...]:
        return tuple(pair.columns[0] for pair in self.key)

    @property
    def parent_key(self) -> tuple[Column, ...]:
        return tuple(pair.columns[1] for pair in self.key)

    @property
    def only_marks(self) -> bool:
        """If so, the parent key may repeat."""
        return self.child is None

    @property
    def provides(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.columns)

    @property
    def reads(self) -> str:
        return " ".join(column.sql for column in self.child_key)

    def clauses(self, engine: Engine, wanted: set[str]) -> tuple[list[str], str]:
        """The columns to select, and what follows the table."""
        used = [(name, sql) for name, sql in self.columns if name.casefold() in wanted]
        inner = [f"{pair.in_database(engine, 1)} AS dv_key{n}" for n, pair in enumerate(self.key)]
        inner += [f"{sql} AS dv_value{n}" for n, (_, sql) in enumerate(used)]
        # DISTINCT also makes MySQL and SQLite index the parent's keys, which a collated key otherwise lacks.
        has_text = any(column.kind == "text" for column in self.child_key + self.parent_key)
        parent_sql = self.parent.select(inner, distinct=self.only_marks or has_text)

        child_sql = [pair.in_database(engine, 0) for pair in self.key]
        joins = ""
        if self._translations:
            text = engine.text_of(self.child_key[0])
            joins = engine.left_join(self._translations, "dv_translated", f"{text} = dv_from")
            child_sql = [f"COALESCE(dv_to, {child_sql[0]})" if child_sql[0] else "dv_to"]
        tests = [f"{sql} = dv_key{n}" if sql else "1 = 0" for n, sql in enumerate(child_sql)]
        joins += engine.left_join(parent_sql, "dv_far", " AND ".join(tests))
        selected = [f"dv_value{n} AS {engine.quote(name)}" for n, (name, _) in enumerate(used)]
        return selected, joins

    @cached_property
    def _translations(self) -> str | None:
        """A query for the keys that are equal though the database cannot see it, as `dv_from` and `dv_to`."""
        if self.child is None or self.key[0].is_native:
            return None
        found = translations(self.key[0], self.child, self.parent)
        if not found:
            return None
        first = f"SELECT {found[0][0]} AS dv_from, {found[0][1]} AS dv_to"
        others = [f"{child}, {parent}" for child, parent in found[1:]]
        return f"{first} UNION ALL {self.parent.engine.constant_rows(others)}" if others else first

    @cached_property
    def _surplus_parent_rows(self) -> int:
        key = self.key[0].in_database(self.parent.engine, 1)
        sql = self.parent.select([f"count({key}) - count(DISTINCT {key})"])
        return int(self.parent.engine.fetch(sql)[0][0])

    def refuse_repeated_keys(self) -> None:
        surplus = 0 if self.only_marks else self._surplus_parent_rows
        if surplus:
            raise DvkitError(
                f"The lookup of {self.child_key[0].name} would count rows twice: {self.parent.name} has "
                f"{counted(surplus, 'row')} too many for its key {self.parent_key[0].name}. "
                "Mend that table, or give the lookup a to_key or a where."
            )


Step = Derived | Join


def steps_for(engine: Engine, steps: Sequence[Step], sql: str) -> tuple[list[Step], set[str]]:
    """The steps that some SQL needs, in order, and every name that it or they mention."""
    wanted = engine.lexer.names(sql)
    needed: list[Step] = []
    for step in reversed(steps):
        filters = isinstance(step, Derived) and step.where
        if filters or wanted.intersection(map(str.casefold, step.provides)):
            needed.insert(0, step)
            wanted |= engine.lexer.names(step.reads)
    return needed, wanted


def layered(
    engine: Engine, base: str, alias: str, names: Iterable[str], steps: Sequence[Step], wanted: set[str]
) -> str:
    """What follows FROM: each step as a subquery around the ones before, under the table's own name."""
    source = base
    for step in steps:
        replaced = set(map(str.casefold, step.provides))
        kept = [name for name in names if name.casefold() in wanted - replaced]
        added, rest = step.clauses(engine, wanted)
        source = f"(SELECT {', '.join([*map(engine.quote, kept), *added])}\nFROM {source}{rest}) {alias}"
        names = [*kept, *step.provides]
    return source
