"""A table resolved against its database: its columns, lookups, key and clock."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from dvkit.engines.column import Column
from dvkit.errors import DvkitError, suggestion
from dvkit.redaction import READS_SENSITIVE, is_sensitive
from dvkit.tables.equality import Pair
from dvkit.tables.layers import Derived, Join, Step
from dvkit.tables.origin import Origin, copied
from dvkit.tables.rows import Rows
from dvkit.tables.sensitivity import Unmatched, derived_columns, is_revealing
from dvkit.tables.table import Lookup, Table
from dvkit.tables.time_column import TimeColumn, detect_time_column

if TYPE_CHECKING:
    from dvkit.tables.catalogue import Catalogue

SMALL_TABLE_ROWS = 100_000
# The reader's own message quotes the value.
UNREADABLE = (
    "In {0}, the sensitive column {1} cannot be read without a guess. Mend its values, set decimal, "
    "set time_format to tell day from month, or keep it as written with text: [{1}]."
)


class Relation:
    def __init__(
        self, table: Table, origin: Origin, catalogue: "Catalogue", unmatched: Sequence[Unmatched] = ()
    ) -> None:
        self.table, self.origin, self.catalogue, self.engine = table, origin, catalogue, origin.engine
        self.columns: dict[str, Column] = {}
        """Every column by its exact name: stored, derived and looked up."""
        self.own: list[str] = []
        """The names of the stored and derived columns."""
        self._folded: dict[str, list[str]] = {}
        self._patterns = (*table.sensitive, *catalogue.sensitive)
        self._derived = set(derived_columns(catalogue, origin, self._patterns, table.sql))
        self.unmatched = unmatched
        """The sensitive names that match no column, and so may stand for one of these."""
        self._unreadable = {
            name.casefold(): UNREADABLE.format(table.name, name) if self.is_sensitive(name) else why
            for name, why in origin.unreadable.items()
        }
        self._refused = dict(self._unreadable)
        self._steps: list[Step] = []
        self._clocks: dict[str, TimeColumn] = {}
        self._fragments: dict[str, str] = {}
        self._expressions: dict[str, Column] = {}
        for column in origin.columns:
            self._add(column, own=True)
        self._build_steps()
        self.key = tuple(self._declared(name) for name in table.key)
        self.rows = self._all_rows().where(table.where and self.expression(table.where))
        """All the rows that the table's own `where` keeps."""

    @property
    def is_small(self) -> bool:
        """Whether a further statement costs more than a slower scan."""
        entry = self.origin.entry
        return bool(entry and entry.rows is not None and entry.rows < SMALL_TABLE_ROWS)

    def column(self, name: str) -> Column:
        if why := self._refused.get(name.casefold()):
            raise DvkitError(why)
        return self._declared(name)

    def whole_row(self) -> list[Column]:
        """The stored and derived columns, for a check that must not miss one."""
        for why in self._unreadable.values():
            raise DvkitError(why)
        return [self.columns[name] for name in self.own]

    def has(self, name: str) -> bool:
        return name.casefold() in self._folded

    def _declared(self, name: str) -> Column:
        names = [name] if name in self.columns else self._folded.get(name.casefold(), [])
        if len(names) > 1:
            raise DvkitError(f"In {self.table.name}, {name} could be {' or '.join(names)}. Spell it exactly.")
        if not names:
            missing = f"{self.table.name} has no column {name}. {suggestion(name, self.columns)}"
            raise DvkitError(self._refused.get(name.casefold(), missing))
        return self.columns[names[0]]

    def expression(self, sql: str) -> str:
        fragment = self._fragments[sql] = self._fragments.get(sql) or self.engine.fragment(sql)
        for name in self._refused and self._refused.keys() & self.engine.lexer.names(fragment):
            raise DvkitError(self._refused[name])
        return fragment

    def typed(self, sql: str) -> Column:
        """An expression as a column, with the type that the database gives it."""
        if sql not in self._expressions:
            rows = self._all_rows()
            query = f"(SELECT {sql} AS dv_typed FROM {rows.source(sql, verified=False)}) dv_shape"
            described = self.engine.describe(query)[0]
            self._expressions[sql] = replace(described, name=sql, sql=sql, sensitive=self.reveals(sql))
        return self._expressions[sql]

    def reveals(self, sql: str) -> bool:
        """Whether an expression may show a sensitive value."""
        columns = {name: column.sensitive for name, column in self.columns.items()}
        return is_revealing(self.catalogue, self.origin, columns, self._patterns, sql)

    def clock(self, by_load_time: bool = False) -> TimeColumn:
        name = (by_load_time and self.table.loaded_at) or self.table.time
        if not name:
            raise DvkitError(f"{self.table.name} has no time column. Give the table a time.")
        if name not in self._clocks:
            column = self._declared(name)

            def find(condition: str) -> Any:
                return self.origin.first(self._all_rows().where(condition).select([column.sql], limit=1))

            self._clocks[name] = detect_time_column(self.engine, column, self.zone, find)
        return self._clocks[name]

    @property
    def zone(self) -> ZoneInfo:
        """The zone in which plain timestamps are meant."""
        return ZoneInfo(self.table.timezone) if self.table.timezone else self.catalogue.zone

    def instant(self, stored: datetime) -> datetime:
        return stored if stored.tzinfo else stored.replace(tzinfo=self.zone)

    def parent_key(self, near: Sequence[Column], far: "Relation", to_key: Sequence[str] = ()) -> list[Column]:
        """The columns of another table at which these point."""
        names = [column.name for column in near]
        entry = far.origin.entry
        same_table = (far.engine, far.origin.sql) == (self.engine, self.origin.sql)
        if to_key:
            choices = [lambda: to_key]
        else:
            choices = [
                lambda: [column.name for column in far.key],
                lambda: names if all(map(far.has, names)) else (),
                lambda: far.engine.primary_key(entry) if entry else (),
            ]
        for choice in choices:
            key = [far._declared(name) for name in choice()]
            if len(key) == len(near) and not (same_table and [column.name for column in key] == names):
                return key
        raise DvkitError(
            f"Which {'column' if len(near) == 1 else f'{len(near)} columns'} of {far.table.name} should "
            f"{', '.join(names)} match? Give to_key. A column is never matched with itself."
        )

    def with_foreign_keys(self, stated: bool) -> "Relation":
        """This table with a lookup for each foreign key that has none, and if `stated` the suite's too."""
        wider = Relation(self.table, self.origin, self.catalogue, self.unmatched)
        pointers = self.catalogue.pointers.get(self.table.name, {}) if stated else {}
        lookups = dict(pointers)
        for key in self.engine.foreign_keys(self.origin.entry) if self.origin.entry else ():
            if len(key.columns) == 1:
                far = Table(name=key.to[-1], connection=self.engine, table=".".join(key.to))
                # The suite's own word on the same table goes first: it may say what is sensitive there.
                known = (each.to for each in pointers.values() if self.catalogue.is_same(each.to, far))
                lookups[key.columns[0]] = Lookup(to=next(known, far), to_key=key.to_columns[0])
        for name, lookup in lookups.items():
            looked_up = {step.child_key[0].name for step in wider._steps if isinstance(step, Join)}
            # A far table that cannot be read only means fewer columns to choose from.
            with suppress(DvkitError):
                near = self._declared(name)
                if near.name not in looked_up and not near.sensitive:
                    wider._join(name, lookup, declared=False)
        wider.rows = replace(wider.rows, steps=tuple(wider._steps))
        return wider

    def copy_of(self, rows: Rows, columns: Sequence[Column], sql: str | None = None) -> Rows:
        """Those rows, or those of a query, streamed into the workspace to meet rows from elsewhere."""
        sql = sql or rows.select([self.engine.exact(column) for column in columns])
        names = {column.name for column in columns}
        kept: dict[str, Any] = {
            "key": self.table.key if names >= {column.name for column in self.key} else (),
            "time": self.table.time
            if self.table.time and self._declared(self.table.time).name in names
            else None,
            "sensitive": [column.name for column in columns if column.sensitive],
            "timezone": self.table.timezone,
        }
        origin = copied(self.table.name, columns, self.engine.stream(sql, columns))
        table = Table(name=self.table.name, connection=origin.engine, table=self.table.name, **kept)
        return replace(
            Relation(table, origin, self.catalogue).rows, window=rows.window if table.time else None
        )

    def _all_rows(self) -> Rows:
        source = self.origin.sql
        # A query or a view may read a sensitive column that it does not return.
        is_computed = self.table.sql or (self.origin.entry and not self.origin.entry.is_table)
        if (is_computed and self._patterns) or any(column.sensitive for column in self.columns.values()):
            source += READS_SENSITIVE
        return Rows(self, self.engine, source, tuple(self._steps))

    def is_sensitive(self, name: str) -> bool:
        if name in self._derived or is_sensitive(name, self._patterns):
            return True
        return any(each.may_mean(name, self.table) for each in self.unmatched)

    def _add(self, column: Column, own: bool) -> None:
        if not column.sensitive and self.is_sensitive(column.name):
            column = replace(column, sensitive=True)
        if column.name not in self.columns:
            self._folded.setdefault(column.name.casefold(), []).append(column.name)
            self.own += [column.name] * own
        self.columns[column.name] = column

    def _build_steps(self) -> None:
        """Derived columns in their order, and each lookup as soon as its key is there."""
        derive, lookups = dict(self.table.derive), dict(self.table.lookups)
        while derive or lookups:
            awaited = set(map(str.casefold, derive))
            ready = [name for name in lookups if self.has(name) and name.casefold() not in awaited]
            if ready or not derive:
                name = next(iter(ready or lookups))
                self._join(name, lookups.pop(name))
            else:
                name = next(iter(derive))
                self._derive(name, derive.pop(name))

    def _derive(self, name: str, sql: str) -> None:
        name = self._folded.get(name.casefold(), [name])[0]
        column = self.typed(self.expression(sql))
        self._steps.append(Derived(name, column.sql))
        self._add(replace(column, name=name, sql=self.engine.quote(name)), own=True)
        self._refused.pop(name.casefold(), None)
        self._expressions.clear()

    def _join(self, name: str, lookup: Lookup, declared: bool = True) -> None:
        near, far = self._declared(name), self.catalogue.relation(lookup.to)
        if far.engine is not self.engine:
            raise DvkitError(
                f"The lookup of {name} needs {far.table.name} on the same connection as its table."
            )
        (key,) = self.parent_key([near], far, [lookup.to_key] if lookup.to_key else ())
        if key.sensitive:
            self._add(near := replace(near, sensitive=True), own=False)
        added: dict[str, str] = {}
        for column in far.columns.values():
            if column.name != key.name:
                new = self._free_name(lookup.prefix + column.name, near, far, declared)
                added[new] = column.sql
                sensitive = column.sensitive or self.is_sensitive(column.name)
                self._add(
                    replace(column, name=new, sql=self.engine.quote(new), sensitive=sensitive), own=False
                )
        far_rows = far.rows.where(lookup.where and far.expression(lookup.where))
        near_rows = self._all_rows()
        pair = Pair.of_foreign_key(near_rows, far_rows, near, key)
        join = Join((pair,), far_rows, tuple(added.items()), looking_up=near_rows)
        self._steps.append(join)
        if declared:
            join.refuse_repeated_keys()

    def _free_name(self, name: str, near: Column, far: "Relation", declared: bool) -> str:
        if not self.has(name):
            return name
        stems = [far.table.name.rpartition(".")[2], near.name]
        free = next(n for n in (f"{stem}_{name}" for stem in [*stems, "_".join(stems)]) if not self.has(n))
        if declared:
            self._refused[name.casefold()] = (
                f"In {self.table.name}, {name} could also mean the column of {far.table.name}. "
                f"Give the lookup of {near.name} a prefix."
            )
        return free
