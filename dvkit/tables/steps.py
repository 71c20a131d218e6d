"""The layers that add columns to a table. A query gets only those that it uses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from dvkit.engines.base import Engine
from dvkit.engines.column import Column
from dvkit.errors import DvkitError
from dvkit.wording import counted

if TYPE_CHECKING:
    from dvkit.tables.rows import Rows


@dataclass(frozen=True)
class Derived:
    name: str
    sql: str
    where: str | None = None
    """Picks the rows before the column is computed, which matters to a window function."""

    @property
    def provides(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def reads(self) -> str:
        return f"{self.sql} {self.where or ''}"

    def clauses(self, engine: Engine, wanted: set[str]) -> tuple[list[str], str]:
        return [f"{self.sql} AS {engine.quote(self.name)}"], f" WHERE {self.where}" if self.where else ""


@dataclass(frozen=True)
class Join:
    """A left join that never repeats a row."""

    near: tuple[Column, ...]
    far: "Rows"
    far_key: tuple[Column, ...]
    columns: tuple[tuple[str, str], ...] = field(default=())
    """Each added column's name, and its SQL in the far table."""
    only_marks: bool = False
    """Whether the join only marks the rows that match, so that the far key may repeat."""

    @property
    def provides(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.columns)

    @property
    def reads(self) -> str:
        return " ".join(column.sql for column in self.near)

    def clauses(self, engine: Engine, wanted: set[str]) -> tuple[list[str], str]:
        keys = comparable_keys(engine, self.near, self.far_key)
        used = [(name, sql) for name, sql in self.columns if name.casefold() in wanted]
        inner = [f"{far} AS dv_key{n}" for n, (_, far) in enumerate(keys)]
        inner += [f"{sql} AS dv_value{n}" for n, (_, sql) in enumerate(used)]
        # DISTINCT also makes MySQL and SQLite index the far keys, which a collated key otherwise lacks.
        distinct = self.only_marks or any(column.kind == "text" for column in self.near + self.far_key)
        on = " AND ".join(f"{near} = dv_key{n}" for n, (near, _) in enumerate(keys))
        added = [f"dv_value{n} AS {engine.quote(name)}" for n, (name, _) in enumerate(used)]
        return added, f"\nLEFT JOIN ({self.far.select(inner, distinct=distinct)}) dv_far ON {on}"

    @cached_property
    def _surplus_far_rows(self) -> int:
        key = comparable_keys(self.far.engine, self.near, self.far_key)[0][1]
        return int(self.far.engine.fetch(self.far.select([f"count({key}) - count(DISTINCT {key})"]))[0][0])

    def refuse_repeated_keys(self) -> None:
        if not self.only_marks and (surplus := self._surplus_far_rows):
            raise DvkitError(
                f"The lookup of {self.near[0].name} would count rows twice: {self.far.name} has "
                f"{counted(surplus, 'row')} too many for its key {self.far_key[0].name}. "
                "Mend that table, or give the lookup a to_key or a where."
            )


Step = Derived | Join


def comparable_keys(engine: Engine, near: Sequence[Column], far: Sequence[Column]) -> list[tuple[str, str]]:
    """Each pair of key columns as SQL that is equal where they match. A number meets text as text."""
    pairs = []
    for a, b in zip(near, far, strict=True):
        kinds = {a.kind, b.kind}
        read = engine.text_of if "text" in kinds else engine.exact
        if "boolean" in kinds and (a.numeric or b.numeric):
            read = engine.as_number
        pairs.append((read(a), read(b)))
    return pairs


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
