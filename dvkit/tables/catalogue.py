"""Resolves names against the databases. Each run has its own, so it sees the tables as they are then.

`Catalogue.relation` takes a `Table`, finds its `Origin` and returns a `Relation`. Every answer is cached.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from dvkit.engines.base import Engine, Entry
from dvkit.errors import DvkitError, suggestion
from dvkit.models import as_list
from dvkit.redaction import without_quoted
from dvkit.tables import origin
from dvkit.tables.dry_run import DryRun
from dvkit.tables.origin import Origin
from dvkit.tables.relation import Relation
from dvkit.tables.sensitivity import Unmatched, unmatched
from dvkit.tables.table import Lookup, Table

T = TypeVar("T")
# The tables of a batch stay locked against changes to their columns until it ends.
TABLES_DESCRIBED_AT_ONCE = 50


def short_name(entry: Entry) -> str:
    """The name by which a user finds a table: with its schema, unless that is the default."""
    return entry.name if entry.default else ".".join(entry.path[-2:])


def _has_as_many_parts(spelling: str, entry: Entry, pattern: str) -> bool:
    """A wildcard does not reach across schemas, but may match a dot within a table's own name."""
    dots = spelling.count(".")
    return dots - entry.name.count(".") <= pattern.count(".") <= dots


def _literal(name: str) -> str:
    """A table's name, in quotes if it would be taken for a pattern."""
    return f'"{name}"' if "*" in name or "?" in name else name


class Catalogue:
    """The tables of one run, with the zone and the sensitive names of its suite. Threads may share it."""

    def __init__(
        self, zone: ZoneInfo | None = None, sensitive: tuple[str, ...] = (), tables: Sequence[Table] = ()
    ) -> None:
        self._tables = tables
        self.sensitive = sensitive
        self.zone = zone or ZoneInfo("UTC")
        self.pointers: dict[str, dict[str, Lookup]] = {}
        """By table and column, the foreign keys that the suite states, which a warehouse seldom declares."""
        self.unmatched_in_tables: list[Unmatched] = []
        """The sensitive names of the tables resolved so far that are not in their table."""
        self.dry_run: DryRun | None = None
        """If set, statements read stand-ins without rows in place of the tables."""
        self._known: dict[Hashable, tuple[Future[Any], object]] = {}

    @classmethod
    def of(cls, table: Table) -> "Catalogue":
        """For looking at a table outside a run, with the zone and the sensitive columns of its suite."""
        zone = table.settings.get("timezone", "UTC")
        sensitive = table.settings.get("sensitive", ())
        return cls(ZoneInfo(zone), tuple(map(str, as_list(sensitive))), [table])

    def unmatched_in_suite(self) -> list[Unmatched]:
        """The suite's sensitive names that are neither in its tables nor in a suite that they come from."""
        return self.once("unmatched", lambda: unmatched(self, self.sensitive, self.declared_tables))

    @cached_property
    def declared_tables(self) -> list[Table]:
        """The run's tables, and the others of the suites that they come from."""
        suites = {id(table.settings): table.settings for table in self._tables}.values()
        return [*self._tables, *(table for settings in suites for table in settings.tables)]

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """Cache the result of `work`. A failure is cached too, so a dead connection is waited for once."""
        if key not in self._known:
            # Keeping `work` keeps alive the objects whose ids are in the key.
            mine: Future[T] = Future()
            if self._known.setdefault(key, (mine, work))[0] is mine:
                try:
                    mine.set_result(work())
                except BaseException as error:
                    mine.set_exception(error)
        result: T = self._known[key][0].result()
        return result

    def entries(self, engine: Engine, qualifiers: tuple[str, ...] = ()) -> list[Entry]:
        return self.once((engine, qualifiers), lambda: engine.entries(qualifiers))

    def _by_spelling(self, engine: Engine, name: str) -> dict[str, list[tuple[str, Entry]]]:
        """The tables under every name that finds them, in folded case."""
        qualifiers = tuple(name.split(".")[:-1])

        def index() -> dict[str, list[tuple[str, Entry]]]:
            found: dict[str, list[tuple[str, Entry]]] = {}
            for entry in self.entries(engine, qualifiers):
                for parts in range(1 if entry.default else 2, len(entry.path) + 1):
                    spelling = ".".join(entry.path[-parts:])
                    found.setdefault(spelling.casefold(), []).append((spelling, entry))
            return found

        return self.once((engine, qualifiers, "index"), index)

    def has(self, engine: Engine, name: str) -> bool:
        """Whether any table goes by this name. Unlike a failed `find`, it looks for no similar name."""
        return name.casefold() in self._by_spelling(engine, name)

    def find(self, engine: Engine, name: str) -> Entry:
        """The stored table of this name. The exact spelling wins over one in another letter case."""
        if name.startswith('"') or name.endswith('"'):
            name = name.replace('"', "")
        found = self._by_spelling(engine, name).get(name.casefold())
        if not found:
            # A dot may also be part of a table's own name.
            found = self._by_spelling(engine, "").get(name.casefold())
        if not found:
            raise DvkitError(f"{engine.name} has no table {name}. {self._hint(engine, name)}")
        exact = [entry for spelling, entry in found if spelling == name]
        entries = exact or [entry for _, entry in found]
        if len(entries) > 1:
            choices = " or ".join(".".join(entry.path) for entry in entries)
            raise DvkitError(f"In {engine.name}, {name} could be {choices}. Spell it exactly.")
        return entries[0]

    def _hint(self, engine: Engine, name: str) -> str:
        """What the user may have meant by a name that finds no table."""
        if name.lower().split()[:1] in (["select"], ["with"]) and " " in name:
            return "For a query, use connection.query(...), or sql: in a suite."
        qualifiers = tuple(name.split(".")[:-1])
        known = [short_name(entry) for entry in self.entries(engine, qualifiers)]
        in_other_schemas = [each for each in known if each.casefold().endswith(f".{name.casefold()}")]
        if in_other_schemas:
            return f"Did you mean {in_other_schemas[0]}?"
        return suggestion(name, known)

    def matching(self, table: Table) -> list[Table]:
        """The tables that a pattern such as `stg_*` stands for; any other table stands for itself."""
        if not (table.is_pattern and table.connection and table.table):
            return [table]
        return self.once((id(table), "matching"), lambda: self._expand(table))

    def _expand(self, table: Table) -> list[Table]:
        assert table.connection and table.table
        engine = table.connection
        pattern = table.table
        names = sorted(
            spelling
            for folded, found in self._by_spelling(engine, pattern).items()
            for spelling, entry in found
            if fnmatchcase(folded, pattern.casefold()) and _has_as_many_parts(spelling, entry, pattern)
        )
        if not names:
            known = map(short_name, self.entries(engine))
            raise DvkitError(f"No table of {engine.name} matches {pattern}. {suggestion(pattern, known)}")
        return [table.replace(table=_literal(name), name=f"{engine.name}.{name}") for name in names]

    def relation(self, table: Table) -> Relation:
        return self.once(id(table), lambda: self._resolve(table))

    def _resolve(self, table: Table) -> Relation:
        source = self.origin(table)
        own = unmatched(self, table.sensitive, [table], table.name)
        self.unmatched_in_tables += own
        return Relation(table, source, self, [*self.unmatched_in_suite(), *own])

    def is_same(self, a: Table, b: Table) -> bool:
        """Whether both stand on one stored table."""
        with suppress(DvkitError):
            return bool(a.table and b.table) and self.origin(a) is self.origin(b)
        return False

    def hiding(self, table: Table, names: Iterable[str]) -> Table:
        """The table with these columns sensitive too, as far as it has them."""
        folded = {name.casefold() for name in names}
        columns = self.relation(table).columns.values()
        more = tuple(c.name for c in columns if not c.sensitive and c.name.casefold() in folded)
        if not more:
            return table
        return self.once((id(table), more), lambda: table.replace(sensitive=(*table.sensitive, *more)))

    def stored(self, engine: Engine, name: str) -> Origin:
        entry = self.find(engine, name)
        return self.once((engine, entry), lambda: origin.stored(engine, entry))

    def describe_ahead(self, engine: Engine, tables: Iterable[Table]) -> None:
        """Describe stored tables in batches, to save round trips. Any fault is met again later."""
        entries: dict[Entry, None] = {}
        for table in tables:
            with suppress(DvkitError):
                entries.update(
                    (self.find(engine, each.table), None) for each in self.matching(table) if each.table
                )
        new = [entry for entry in entries if (engine, entry) not in self._known]
        if len(new) < 2:
            return
        with suppress(DvkitError):
            for start in range(0, len(new), TABLES_DESCRIBED_AT_ONCE):
                described = engine.describe_together(new[start : start + TABLES_DESCRIBED_AT_ONCE])
                for entry, columns in described.items():
                    source = (engine.stored_source(entry), engine.quote(entry.name))
                    self.once((engine, entry), partial(Origin, engine, *source, columns, entry))

    def origin(self, table: Table) -> Origin:
        return self.once((id(table), "origin"), lambda: self._describe(table))

    def _describe(self, table: Table) -> Origin:
        if table.connection:
            self.once((table.connection, "refresh"), table.connection.refresh)
        if table.connection and table.table:
            return self.stored(table.connection, table.table)
        if table.connection and table.sql:
            return origin.queried(table.connection, table.sql, table.name)
        try:
            return origin.local(table)
        except DvkitError as error:
            if self.sensitive or table.sensitive:
                # In a row that cannot be read, any cell may be the sensitive one.
                raise DvkitError(without_quoted(str(error))) from None
            raise
