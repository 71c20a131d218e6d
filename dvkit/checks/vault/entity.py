"""The base of the Data Vault checks.

An `Entity` (a hub, link, satellite, bridge or point-in-time table) does not examine its table itself. It
expands into simple checks such as `unique`, which a `RuleBuilder` makes with the entity's settings.
"""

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

CheckT = TypeVar("CheckT", bound=Check)
Parts = dict[str, Check]
"""Checks by the label that their results get."""

NO_TOLERANCE: dict[str, Any] = {"tolerance": None, "warn_above": None}
ALL_ROWS: dict[str, Any] = {"window": "all", "where": None}


class Entity(TableCheck):
    """A table of a vault. A subclass says which rules it stands for."""

    hash_key: str | None = None
    """The column with the hash key, as text, UUID or bytes."""
    load_date: str | None = "load_date"
    """The column with the load date, which must be filled. Write `null` where the table has none."""
    record_source: str | None = "record_source"
    """The column with the record source, which must be filled. Write `null` where the table has none."""
    source_pattern: str | None = None
    """A regular expression that the whole record source must match."""
    ghost_keys: Annotated[tuple[Any, ...], BeforeValidator(as_list)] = ()
    """The keys of ghost records, where they are not all `0` or all `f`."""
    requires_ghost: bool = False
    """Whether the table must hold a ghost record with the zero key."""

    is_derived: ClassVar[bool] = False
    """Whether it is built from the vault, and so need not have the usual load date and record source."""

    @abstractmethod
    def rules(self, build: "RuleBuilder") -> Parts:
        """Its own rules by label, apart from those on the load date and the record source."""

    @property
    def entity_key(self) -> Sequence[str]:
        """The columns that identify the entity, and so mark a ghost record."""
        return [self.hash_key] if self.hash_key else []

    def parts(self, scope: Scope) -> Mapping[str, Check]:
        by_table = super().parts(scope)
        if by_table:
            return by_table
        build = RuleBuilder(self, scope.whole(self.subject))
        parts = self.rules(build)
        load_date = self._audit_column("load_date", build.rows)
        if load_date:
            parts |= build.filled([load_date], with_ghosts=True)
        source = self._audit_column("record_source", build.rows)
        if source:
            parts |= build.filled([source], blank=True)
        if self.source_pattern:
            column = source or "record_source"
            parts[f"{column} matches"] = build.part(Pattern, column=column, regex=self.source_pattern)
        if self.requires_ghost:
            zero = build.is_ghost(ZERO) or "1 = 0"
            parts["has a ghost record"] = build.part(HasGhost, ghost=zero, **NO_TOLERANCE, **ALL_ROWS)
        return parts

    def _audit_column(self, field: str, rows: Rows) -> str | None:
        """The name of the load date or the record source column, if it is to be checked."""
        name: str | None = getattr(self, field)
        optional = self.is_derived and field not in self.model_fields_set
        return None if optional and not rows.relation.has(field) else name

    async def examine(self, scope: Scope) -> Finding:
        raise NotImplementedError("An entity runs as its parts.")


@dataclass(frozen=True)
class RuleBuilder:
    """Makes an entity's rules. Ghost records are left out by a `where`, which does not split the scan."""

    entity: Entity
    rows: Rows

    def is_ghost(self, *digits: str) -> str | None:
        """The SQL condition that a row is a ghost record; None if the entity cannot have any."""
        entity = self.entity
        if entity.ghost_keys:
            return all_of(self.rows.is_among(name, entity.ghost_keys) for name in entity.entity_key)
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

    def part(self, check: type[CheckT], with_ghosts: bool = False, **fields: Any) -> CheckT:
        """A check of the entity's table, with its settings. It skips ghost records unless `with_ghosts`."""
        entity = self.entity
        shared = entity.inherited()
        shared.update(table=entity.subject, where=entity.where if with_ghosts else self._without_ghosts)
        return check(**shared | fields)

    def filled(self, columns: Sequence[str], blank: bool = False, with_ghosts: bool = False) -> Parts:
        fields: dict[str, Any] = {"blank": blank, "ghost": None if with_ghosts else self._ghost}
        return {
            f"{name} is filled": self.part(Filled, with_ghosts=True, column=name, **fields)
            for name in columns
        }

    def partly_filled(self, key: Sequence[str]) -> Parts:
        """At least one column of the key has a value."""
        if len(key) == 1:
            return self.filled(key, blank=True)
        engine = self.rows.engine
        has_value = []
        for column in map(self.rows.column, key):
            if column.kind == "text":
                has_value.append(f"NOT ({engine.is_blank(engine.text_of(column))})")
            else:
                has_value.append(f"{column.sql} IS NOT NULL")
        holds = any_of(has_value)
        names = ", ".join(key)
        return {f"{names} is filled": self.rule(holds, f"with no value in any of {names}")}

    def rule(self, holds: str, fault: str) -> Check:
        """Every row meets the SQL condition. `fault` describes one that does not."""
        return self.part(WordedRule, expression=holds, offence=fault)

    def unique(self, key: Sequence[str], with_ghosts: bool = True) -> Parts:
        return {f"{', '.join(key)} is unique": self.part(Unique, with_ghosts, key=key)}

    def exists(self, key: Sequence[str], to: Table, to_key: Sequence[str] = ()) -> Parts:
        label = f"{', '.join(key)} exists in {to.name}"
        return {label: self.part(References, key=key, to=to, to_key=to_key)}

    def foreign_keys(self, lookups: Mapping[str, Lookup]) -> Parts:
        """Each column is filled, if only with a zero key, and is found in its table."""
        parts = self.filled(list(lookups), blank=True)
        for name, lookup in lookups.items():
            parts |= self.exists([name], _parent_table(lookup), [lookup.to_key] if lookup.to_key else ())
        return parts


def _parent_table(lookup: Lookup) -> Table:
    """The lookup's table, with the lookup's `where` added to its own."""
    if not lookup.where:
        return lookup.to
    return lookup.to.replace(
        where=all_of(f"({where}\n)" for where in (lookup.to.where, lookup.where) if where)
    )
