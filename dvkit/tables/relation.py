"""`Relation`: a table resolved against its database.

It starts from the columns of an `Origin`, and adds the table's derived columns and lookups as steps
(see `layers`). It finds columns by name, knows which are sensitive, and hands out `Rows` to query.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal
from zoneinfo import ZoneInfo

from dvkit.engines.column import Column
from dvkit.errors import DvkitError, suggestion
from dvkit.redaction import READS_SENSITIVE, is_sensitive
from dvkit.tables.equality import Pair
from dvkit.tables.layers import Derived, Join, Step
from dvkit.tables.origin import FILE_COLUMN, Origin, copied
from dvkit.tables.rows import Rows
from dvkit.tables.sensitivity import Unmatched, derived_columns, is_revealing, patterns_for
from dvkit.tables.table import Lookup, Table
from dvkit.tables.time_column import TimeColumn, detect_time_column, has_offset

if TYPE_CHECKING:
    from dvkit.tables.catalogue import Catalogue

SMALL_TABLE_ROWS = 100_000
# The reader's own message quotes the value.
UNREADABLE = (
    "In {0}, the sensitive column {1} cannot be read without a guess. Mend its values, set decimal, "
    "set time_format to tell day from month, or keep it as written with text: [{1}]."
)


class Relation:
    """A table's columns, key and time column. `Catalogue.relation` makes one for each table."""

    def __init__(
        self, table: Table, origin: Origin, catalogue: "Catalogue", unmatched: Sequence[Unmatched] = ()
    ) -> None:
        self.table = table
        self.origin = origin
        self.catalogue = catalogue
        self.engine = origin.engine
        self.columns: dict[str, Column] = {}
        """Every column by its exact name: stored, derived and looked up."""
        self.own: list[str] = []
        """The names of the stored and derived columns."""
        self._names_by_casefold: dict[str, list[str]] = {}
        self._sensitive_patterns = patterns_for(catalogue, table, origin)
        self._derived_from_sensitive = set(
            derived_columns(catalogue, origin, self._sensitive_patterns, table.sql)
        )
        self.unmatched = unmatched
        """The sensitive names that match no column, and so may stand for one of these."""
        self._unreadable = {
            name.casefold(): UNREADABLE.format(table.name, name) if self.is_sensitive(name) else why
            for name, why in origin.unreadable.items()
        }
        self._refused = dict(self._unreadable)
        """By case-folded name, why a column may not be used: it is unreadable or ambiguous."""
        self._steps: list[Step] = []
        self._time_columns: dict[str, TimeColumn] = {}
        self._fragments: dict[str, str] = {}
        self._typed_expressions: dict[str, Column] = {}
        for column in origin.columns:
            self._add(column, own=True)
        self._build_steps()
        self.key = tuple(self._find(name) for name in table.key)
        self.rows = self._all_rows().where(table.where and self.expression(table.where))
        """All the rows that the table's own `where` keeps."""

    @property
    def alias(self) -> str:
        """What a subquery of these rows is called, so that users' SQL can go on naming the table."""
        return self.engine.alias_beside(self.origin.alias, self.columns)

    @property
    def is_small(self) -> bool:
        """Whether a further statement costs more than a slower scan."""
        entry = self.origin.entry
        return bool(entry and entry.rows is not None and entry.rows < SMALL_TABLE_ROWS)

    def column(self, name: str) -> Column:
        """The column that a user means by this name, in any letter case."""
        if name.casefold() in self._refused:
            raise DvkitError(self._refused[name.casefold()])
        return self._find(name)

    def whole_row(self) -> list[Column]:
        """The stored and derived columns, for a check that must not miss one."""
        for why in self._unreadable.values():
            raise DvkitError(why)
        return [self.columns[name] for name in self.own]

    def has(self, name: str) -> bool:
        return name.casefold() in self._names_by_casefold

    def _find(self, name: str) -> Column:
        names = [name] if name in self.columns else self._names_by_casefold.get(name.casefold(), [])
        if len(names) > 1:
            raise DvkitError(f"In {self.table.name}, {name} could be {' or '.join(names)}. Spell it exactly.")
        if not names and name == FILE_COLUMN and name in self.origin.hidden:
            return replace(self.origin.hidden[name], sensitive=self.is_sensitive(name))
        if not names:
            missing = f"{self.table.name} has no column {name}. {suggestion(name, self.columns)}"
            raise DvkitError(self._refused.get(name.casefold(), missing))
        return self.columns[names[0]]

    def expression(self, sql: str) -> str:
        """A user's SQL, checked and in brackets."""
        if sql not in self._fragments:
            self._fragments[sql] = self.engine.fragment(sql)
        fragment = self._fragments[sql]
        if self._refused:
            for name in self._refused.keys() & self.engine.lexer.names(fragment):
                raise DvkitError(self._refused[name])
        return fragment

    def typed(self, sql: str) -> Column:
        """An expression as a column, with the type that the database gives it."""
        if sql not in self._typed_expressions:
            rows = self._all_rows()
            query = f"(SELECT {sql} AS dv_typed FROM {rows.source(sql, verified=False)}) dv_shape"
            described = self.engine.describe(query)[0]
            self._typed_expressions[sql] = replace(described, name=sql, sql=sql, sensitive=self.reveals(sql))
        return self._typed_expressions[sql]

    def reveals(self, sql: str) -> bool:
        """Whether an expression may show a sensitive value."""
        columns = {name: column.sensitive for name, column in self.columns.items()}
        return is_revealing(self.catalogue, self.origin, columns, self._sensitive_patterns, sql)

    def key_and_time(self) -> list[Column]:
        """The columns by which a reader finds a row: those of the key and, if there is one, the time."""
        columns = list(self.key)
        if self.table.time:
            columns.append(self.columns[self.time_column().column.name])
        return columns

    def time_column(self, by_load_time: bool = False) -> TimeColumn:
        """The column that dates the rows or, with `by_load_time`, `loaded_at` if the table has one."""
        name = self.table.time
        if by_load_time and self.table.loaded_at:
            name = self.table.loaded_at
        if not name:
            raise DvkitError(f"{self.table.name} has no time column. Give the table a time.")
        if name not in self._time_columns:
            column = self._find(name)

            def find(condition: str) -> Any:
                sql = self._all_rows().where(condition).select([column.sql], limit=1)
                dry_run = self.catalogue.dry_run
                return self.origin.first(dry_run.on_first_rows(sql, self.engine) if dry_run else sql)

            self._time_columns[name] = detect_time_column(self.engine, column, self.zone, find)
        return self._time_columns[name]

    @property
    def zone(self) -> ZoneInfo:
        """The zone in which plain timestamps are meant."""
        return ZoneInfo(self.table.timezone) if self.table.timezone else self.catalogue.zone

    def instant(self, stored: datetime) -> datetime:
        """A stored timestamp with its zone."""
        return stored if stored.tzinfo else stored.replace(tzinfo=self.zone)

    def offsets_in(self, column: Column) -> Literal["none", "some", "all"]:
        """How many of a column's timestamps are text with an offset, which SQLite reads as UTC.

        In a table that is in UTC that makes no difference, so it is not looked for.
        """
        is_text_time = column.kind == "timestamp" and not self.engine.native_times
        own = self.columns.get(column.name)
        if not is_text_time or column.zoned or self.zone.key == "UTC" or not own or own.sql != column.sql:
            return "none"

        def exists(condition: str) -> bool:
            return bool(self.origin.first(self._all_rows().where(condition).select(["1"], limit=1)))

        if not exists(has_offset(column)):
            return "none"
        is_plain = f"NOT {has_offset(column)} AND {column.sql} LIKE '____-%'"
        return "some" if exists(is_plain) else "all"

    def parent_key(
        self, child_key: Sequence[Column], parent: "Relation", to_key: Sequence[str] = ()
    ) -> list[Column]:
        """The columns of another table at which these point."""
        names = [column.name for column in child_key]
        is_same_table = (parent.engine, parent.origin.sql) == (self.engine, self.origin.sql)
        candidates = [to_key] if to_key else parent._candidate_keys(names)
        for candidate in candidates:
            key = [parent._find(name) for name in candidate]
            points_at_itself = is_same_table and [column.name for column in key] == names
            if len(key) == len(child_key) and not points_at_itself:
                return key
        columns = "column" if len(child_key) == 1 else f"{len(child_key)} columns"
        raise DvkitError(
            f"Which {columns} of {parent.table.name} should "
            f"{', '.join(names)} match? Give to_key. A column is never matched with itself."
        )

    def _candidate_keys(self, child_names: Sequence[str]) -> Iterator[Sequence[str]]:
        """What a foreign key may point at, the likeliest first. Only the last takes a query."""
        yield [column.name for column in self.key]
        if all(self.has(name) for name in child_names):
            yield child_names
        if self.origin.entry:
            yield self.engine.primary_key(self.origin.entry)

    def with_foreign_keys(self, stated: bool) -> "Relation":
        """This table with a lookup for each foreign key that has none, and if `stated` the suite's too."""
        in_suite = self.catalogue.pointers.get(self.table.name, {}) if stated else {}
        lookups = in_suite | self._foreign_keys_in_database(list(in_suite.values()))
        wider = Relation(self.table, self.origin, self.catalogue, self.unmatched)
        for name, lookup in lookups.items():
            looked_up = {step.child_key[0].name for step in wider._steps if isinstance(step, Join)}
            # A parent that cannot be read only means fewer columns to choose from.
            with suppress(DvkitError):
                column = self._find(name)
                if column.name not in looked_up and not column.sensitive:
                    wider._join(name, lookup, declared=False)
        wider.rows = replace(wider.rows, steps=tuple(wider._steps))
        return wider

    def _foreign_keys_in_database(self, in_suite: Sequence[Lookup]) -> dict[str, Lookup]:
        """A lookup for each foreign key of one column that the database declares."""
        if not self.origin.entry:
            return {}
        lookups = {}
        for key in self.engine.foreign_keys(self.origin.entry):
            if len(key.columns) == 1:
                parent = Table(name=key.to[-1], connection=self.engine, table=".".join(key.to))
                # The suite's definition of the same table goes first: it may say what is sensitive there.
                known = (each.to for each in in_suite if self.catalogue.is_same(each.to, parent))
                lookups[key.columns[0]] = Lookup(to=next(known, parent), to_key=key.to_columns[0])
        return lookups

    def copy_of(self, rows: Rows, columns: Sequence[Column], sql: str | None = None) -> Rows:
        """Those rows, or those of a query, streamed into the workspace to meet rows from elsewhere."""
        sql = sql or rows.select([self.engine.exact(column) for column in columns])
        names = {column.name for column in columns}
        has_key = all(column.name in names for column in self.key)
        has_time = self.table.time and self._find(self.table.time).name in names
        origin = copied(self.table.name, columns, self.engine.stream(sql, columns))
        table = Table(
            name=self.table.name,
            connection=origin.engine,
            table=self.table.name,
            key=self.table.key if has_key else (),
            time=self.table.time if has_time else None,
            sensitive=tuple(column.name for column in columns if column.sensitive),
            timezone=self.table.timezone,
        )
        copy = Relation(table, origin, self.catalogue)
        return replace(copy.rows, window=rows.window if has_time else None)

    def _all_rows(self) -> Rows:
        source = self.origin.sql
        # A query or a view may read a sensitive column that it does not return.
        is_computed = self.table.sql or (self.origin.entry and not self.origin.entry.is_table)
        if (is_computed and self._sensitive_patterns) or any(
            column.sensitive for column in self.columns.values()
        ):
            source += READS_SENSITIVE
        return Rows(self, self.engine, source, tuple(self._steps))

    def is_sensitive(self, name: str) -> bool:
        if name in self._derived_from_sensitive or is_sensitive(name, self._sensitive_patterns):
            return True
        return any(each.may_mean(name, self.table) for each in self.unmatched)

    def _add(self, column: Column, own: bool) -> None:
        if not column.sensitive and self.is_sensitive(column.name):
            column = replace(column, sensitive=True)
        if column.name not in self.columns:
            self._names_by_casefold.setdefault(column.name.casefold(), []).append(column.name)
            if own:
                self.own.append(column.name)
        self.columns[column.name] = column

    def _build_steps(self) -> None:
        """Derived columns in their order, and each lookup as soon as its key is there."""
        derive = dict(self.table.derive)
        lookups = dict(self.table.lookups)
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
        name = self._names_by_casefold.get(name.casefold(), [name])[0]
        column = self.typed(self.expression(sql))
        self._steps.append(Derived(name, column.sql))
        self._add(replace(column, name=name, sql=self.engine.quote(name)), own=True)
        self._refused.pop(name.casefold(), None)
        self._typed_expressions.clear()

    def _join(self, name: str, lookup: Lookup, declared: bool = True) -> None:
        """Add the columns of a lookup. It is `declared` by the user, or else taken from a foreign key."""
        child_key = self._find(name)
        parent = self.catalogue.relation(lookup.to)
        if parent.engine is not self.engine:
            raise DvkitError(
                f"The lookup of {name} needs {parent.table.name} on the same connection as its table."
            )
        (parent_key,) = self.parent_key([child_key], parent, [lookup.to_key] if lookup.to_key else ())
        if parent_key.sensitive:
            child_key = replace(child_key, sensitive=True)
            self._add(child_key, own=False)

        added: dict[str, str] = {}
        for column in parent.columns.values():
            if column.name == parent_key.name:
                continue
            new_name = self._free_name(lookup.prefix + column.name, child_key, parent, declared)
            added[new_name] = column.sql
            sensitive = column.sensitive or self.is_sensitive(column.name)
            renamed = replace(column, name=new_name, sql=self.engine.quote(new_name), sensitive=sensitive)
            self._add(renamed, own=False)

        parent_rows = parent.rows.where(lookup.where and parent.expression(lookup.where))
        child_rows = self._all_rows()
        pair = Pair.of_foreign_key(child_rows, parent_rows, child_key, parent_key)
        join = Join((pair,), parent_rows, tuple(added.items()), child=child_rows)
        self._steps.append(join)
        if declared:
            join.refuse_repeated_keys()

    def _free_name(self, name: str, child_key: Column, parent: "Relation", declared: bool) -> str:
        """The name for a looked-up column: its own or, if that is taken, one with a prefix."""
        if not self.has(name):
            return name
        parent_name = parent.table.name.rpartition(".")[2]
        prefixes = [parent_name, child_key.name, f"{parent_name}_{child_key.name}"]
        candidates = [f"{prefix}_{name}" for prefix in prefixes]
        free = next(candidate for candidate in candidates if not self.has(candidate))
        if declared:
            self._refused[name.casefold()] = (
                f"In {self.table.name}, {name} could also mean the column of {parent.table.name}. "
                f"Give the lookup of {child_key.name} a prefix."
            )
        return free
