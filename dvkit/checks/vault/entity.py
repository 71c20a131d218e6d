"""What all tables of a vault have in common, and the simple checks into which they expand."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BeforeValidator

from dvkit.checks.base.check import Check, TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.checks.base.scope import Scope
from dvkit.checks.pattern import Pattern
from dvkit.checks.references import References
from dvkit.checks.unique import Unique
from dvkit.checks.vault.ghosts import ZERO, is_key_of, is_real
from dvkit.checks.vault.rules import Filled, HasGhost, WordedRule
from dvkit.models import as_list
from dvkit.tables.rows import Rows, all_of, any_of
from dvkit.tables.table import Lookup, Table

C = TypeVar("C", bound=Check)
Parts = dict[str, Check]


class Entity(TableCheck):
    """A table of a vault. A subclass says which rules it stands for."""

    hash_key: str | None = None
    """As text, UUID or bytes."""
    load_date: str | None = "load_date"
    """Must be filled. Write `null` where the table has none."""
    record_source: str | None = "record_source"
    """Must be filled. Write `null` where the table has none."""
    source_pattern: str | None = None
    """A regular expression that the whole record source must match."""
    ghost_keys: Annotated[tuple[Any, ...], BeforeValidator(as_list)] = ()
    """The keys of ghost records, where they are not all `0` or all `f`."""
    requires_ghost: bool = False
    """Whether the table must hold a ghost record with the zero key."""

    is_derived: ClassVar[bool] = False
    """Whether it is built from the vault, and so need not have the usual load date and record source."""

    @abstractmethod
    def rules(self, write: "Rules") -> Parts:
        """Its own rules by label, apart from those on the load date and the record source."""

    @property
    def identity(self) -> Sequence[str]:
        """The columns that tell a ghost record."""
        return [self.hash_key] if self.hash_key else []

    def parts(self, scope: Scope) -> Mapping[str, Check]:
        if each_table := super().parts(scope):
            return each_table
        write = Rules(self, scope.whole(self.subject))
        parts = self.rules(write)
        if load_date := self._audit_column("load_date", write.rows):
            parts |= write.filled([load_date], ghosts=True)
        if source := self._audit_column("record_source", write.rows):
            parts |= write.filled([source], blank=True)
        if self.source_pattern:
            column = source or "record_source"
            parts[f"{column} matches"] = write.part(Pattern, column=column, regex=self.source_pattern)
        if self.requires_ghost:
            zero = write.is_ghost(ZERO) or "1 = 0"
            parts["has a ghost record"] = write.part(HasGhost, ghost=zero, **UNGRADED, **OF_ALL_TIME)
        return parts

    def _audit_column(self, field: str, rows: Rows) -> str | None:
        name: str | None = getattr(self, field)
        optional = self.is_derived and field not in self.model_fields_set
        return None if optional and not rows.relation.has(field) else name

    async def examine(self, scope: Scope) -> Finding:
        raise NotImplementedError("An entity runs as its parts.")


UNGRADED: dict[str, Any] = {"tolerance": None, "warn_above": None}
OF_ALL_TIME: dict[str, Any] = {"window": "all", "where": None}


@dataclass(frozen=True)
class Rules:
    """Writes an entity's rules. Ghost records are left out by a `where`, which does not split the scan."""

    entity: Entity
    rows: Rows

    def is_ghost(self, *digits: str) -> str | None:
        entity = self.entity
        if entity.ghost_keys:
            return all_of(self.rows.is_among(name, entity.ghost_keys) for name in entity.identity)
        return entity.hash_key and is_key_of(self.rows, self.rows.column(entity.hash_key), *digits)

    @cached_property
    def _ghost(self) -> str | None:
        return self.is_ghost()

    @cached_property
    def _without_ghosts(self) -> str | None:
        where = self.entity.where
        if not self._ghost:
            return where
        return all_of([where and self.rows.expression(where), f"{is_real(self._ghost)} = 1"])

    def part(self, check: type[C], ghosts: bool = False, **fields: Any) -> C:
        entity = self.entity
        shared = entity.inherited() | {field: getattr(entity, field) for field in UNGRADED}
        shared.update(table=entity.subject, where=entity.where if ghosts else self._without_ghosts)
        return check(**shared | fields)

    def filled(self, columns: Sequence[str], blank: bool = False, ghosts: bool = False) -> Parts:
        fields: dict[str, Any] = {"blank": blank, "ghost": None if ghosts else self._ghost}
        return {
            f"{name} is filled": self.part(Filled, ghosts=True, column=name, **fields) for name in columns
        }

    def partly_filled(self, key: Sequence[str]) -> Parts:
        if len(key) == 1:
            return self.filled(key, blank=True)
        engine, names = self.rows.engine, ", ".join(key)
        holds = any_of(
            f"NOT ({engine.is_blank(engine.text_of(c))})" if c.kind == "text" else f"{c.sql} IS NOT NULL"
            for c in map(self.rows.column, key)
        )
        return {f"{names} is filled": self.rule(holds, f"with no value in any of {names}")}

    def rule(self, holds: str, fault: str) -> Check:
        return self.part(WordedRule, expression=holds, offence=fault)

    def unique(self, key: Sequence[str], ghosts: bool = True) -> Parts:
        return {f"{', '.join(key)} is unique": self.part(Unique, ghosts, key=key)}

    def exists(self, key: Sequence[str], to: Table, to_key: Sequence[str] = ()) -> Parts:
        label = f"{', '.join(key)} exists in {to.name}"
        return {label: self.part(References, key=key, to=to, to_key=to_key)}

    def pointing(self, pointers: Mapping[str, Lookup]) -> Parts:
        """Each column is filled, if only with a zero key, and is found in its table."""
        parts = self.filled(list(pointers), blank=True)
        for name, far in pointers.items():
            parts |= self.exists([name], _narrowed(far), [far.to_key] if far.to_key else ())
        return parts


def _narrowed(far: Lookup) -> Table:
    if not far.where:
        return far.to
    return far.to.replace(where=all_of(f"({where}\n)" for where in (far.to.where, far.where) if where))
