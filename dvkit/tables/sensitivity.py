"""Decides which of a table's columns are sensitive: those that are named, and any that may show one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from dvkit.engines.base import Engine, Entry
from dvkit.errors import DvkitError, suggestion
from dvkit.redaction import is_sensitive
from dvkit.tables.origin import Origin
from dvkit.tables.table import Table

if TYPE_CHECKING:
    from dvkit.tables.catalogue import Catalogue
    from dvkit.tables.mentions import Call, Names


@dataclass(frozen=True)
class Unmatched:
    """An entry of `sensitive` that matches no column. It may be misspelt, and so stand for another."""

    entry: str
    message: str
    table: str | None = None
    """None for an entry of the suite's."""

    def may_mean(self, column: str, table: Table) -> bool:
        if is_sensitive(column, _one_typo_from(self.entry)):
            return True
        # A pattern is often a precaution, and windows tell the time of each row in any case.
        times = {name.casefold() for name in (table.time, table.loaded_at) if name}
        return not _is_pattern(self.entry) and column.casefold() not in times


def unmatched(
    catalogue: "Catalogue", sensitive: Sequence[str], tables: Iterable[Table], owner: str | None = None
) -> list[Unmatched]:
    """The entries that match no column of the tables, which are described only until all have matched."""
    waiting = list(dict.fromkeys(sensitive))
    seen: set[str] = set()
    unread: list[str] = []
    for table in _with_lookups(catalogue, tables) if waiting else ():
        try:
            seen |= _names_in(catalogue, table)
        except DvkitError:
            unread.append(table.name)
        waiting = [entry for entry in waiting if _unmatched_parts(entry, seen)]
        if not waiting:
            break
    found = []
    for entry in (part for each in waiting for part in _unmatched_parts(each, seen)):
        message = _explanation(entry, sorted(seen), owner or "the suite's tables", unread)
        if message:
            found.append(Unmatched(entry, message, owner))
    return found


def _unmatched_parts(entry: str, names: set[str]) -> list[str]:
    """`email, phone` is two entries, unless a column has that very name."""
    if entry.casefold() in map(str.casefold, names):
        return []
    parts = filter(None, map(str.strip, entry.split(",")))
    return [part for part in parts if not any(is_sensitive(name, [part]) for name in names)]


def _explanation(entry: str, names: Sequence[str], place: str, unread: Sequence[str]) -> str | None:
    """None where nothing needs masking for it."""
    fault = f"The sensitive name {entry} matches no column of {place}"
    if _is_pattern(entry):
        variants = _one_typo_from(entry)
        near = ", ".join(name for name in names if is_sensitive(name, variants))
        return f"{fault}, so the similar {near} is masked. Correct it or remove it." if near else None
    if not names:
        return None
    if unread:
        return f"{fault}, so all their values are masked. It may be in {unread[0]}, which could not be read."
    return (
        f"{fault}, so all values there are masked. {suggestion(entry, names)} "
        f'Correct it, remove it, or write "{entry}*" if the column need not exist.'
    )


def _is_pattern(entry: str) -> bool:
    return "*" in entry or "?" in entry


def _one_typo_from(entry: str) -> list[str]:
    """Patterns for the entry with a letter added, left out, changed, or swapped with the next."""
    variants = [f"{entry}?"]
    for place, letter in enumerate(entry):
        before = entry[:place]
        after = entry[place + 1 :]
        variants.append(f"{before}?{letter}{after}")
        if letter != "*":
            variants += [f"{before}{after}", f"{before}?{after}", f"{before}{after[:1]}{letter}{after[1:]}"]
    return variants


def _with_lookups(catalogue: "Catalogue", tables: Iterable[Table]) -> Iterator[Table]:
    """The tables, then those that they look up, then those in which their foreign keys may find causes."""
    found = list(tables)
    for table in found:
        found += [lookup.to for lookup in table.lookups.values()]
    for table in {id(table): table for table in found}.values():
        try:
            yield from catalogue.matching(table)
        except DvkitError:
            yield table
    for table in found:
        with suppress(DvkitError):
            origin = catalogue.origin(table)
            for key in origin.engine.foreign_keys(origin.entry) if origin.entry else ():
                yield Table(name=key.to[-1], connection=origin.engine, table=".".join(key.to))


def _names_in(catalogue: "Catalogue", table: Table) -> set[str]:
    """The names of a table's columns, and of those from which a query or a view makes them."""
    origin = catalogue.origin(table)
    names = {*table.derive, *origin.unreadable}
    for read, mentioned in _origins_read(catalogue, origin, table.sql):
        names.update(column.name for column in read.columns)
        names.update(mentioned.columns if mentioned else ())
    for lookup in table.lookups.values():
        names |= {lookup.prefix + name for name in _names_in(catalogue, lookup.to)}
    return names


def _origins_read(
    catalogue: "Catalogue", origin: Origin, query: str | None = None, within: tuple[Origin, ...] = ()
) -> Iterator[tuple[Origin, "Names | None"]]:
    """The origin and all that it reads as a query or a view, each with what its SQL mentions."""
    sql = query or _definition(catalogue, origin)
    if not sql or origin in within:
        yield origin, None
        return
    from dvkit.tables.mentions import names_read

    mentioned = names_read(origin.engine, sql)
    yield origin, mentioned
    for name in mentioned.tables:
        read = _find(catalogue, origin.engine, name, origin.entry)
        if read:
            yield from _origins_read(catalogue, read, within=(*within, origin))


def patterns_for(catalogue: "Catalogue", table: Table, origin: Origin) -> tuple[str, ...]:
    """The sensitive names of a table: its own, the suite's, and those that its data has elsewhere."""
    patterns = [*table.sensitive, *catalogue.sensitive]
    if table.file:
        for other in catalogue.declared_tables:
            if other.file == table.file:
                patterns += other.sensitive
    by_entry = catalogue.once((origin.engine, "sensitive"), lambda: _by_entry(catalogue, origin.engine))
    queries = [table.sql, *(f"SELECT {sql}" for sql in table.derive.values())]
    for query in queries if by_entry else ():
        for read, mentioned in _origins_read(catalogue, origin, query):
            patterns += by_entry.get(read.entry, ())
            if mentioned and any(_may_read_tables(catalogue, read.engine, call) for call in mentioned.calls):
                patterns += chain(*by_entry.values())
    return tuple(dict.fromkeys(patterns))


def _may_read_tables(catalogue: "Catalogue", engine: Engine, call: "Call") -> bool:
    with suppress(DvkitError):
        return catalogue.once((engine, call), lambda: engine.may_read_tables(call.name, call.is_quoted))
    return True


def _by_entry(catalogue: "Catalogue", engine: Engine) -> dict[Entry | None, set[str]]:
    """The sensitive names that are declared for each stored table of a database."""
    found: dict[Entry | None, set[str]] = {}
    for table in catalogue.declared_tables:
        if table.sensitive and table.connection is engine:
            with suppress(DvkitError):
                for each in catalogue.matching(table):
                    if each.table:
                        found.setdefault(catalogue.find(engine, each.table), set()).update(table.sensitive)
    return found


def derived_columns(
    catalogue: "Catalogue",
    origin: Origin,
    patterns: tuple[str, ...],
    query: str | None = None,
    within: tuple[Origin, ...] = (),
) -> list[str]:
    """The columns of a query or a view that may show a sensitive one, under whatever name."""
    if not patterns or not (query or (origin.entry and not origin.entry.is_table)):
        return []
    names = [column.name for column in origin.columns]
    sql = query or _definition(catalogue, origin)
    if not sql or origin in within:
        return names
    from dvkit.tables.aliases import sensitive_outputs

    def find(name: str) -> dict[str, bool] | None:
        return _flags(
            catalogue, _find(catalogue, origin.engine, name, origin.entry), patterns, (*within, origin)
        )

    may_read = partial(_may_read_tables, catalogue, origin.engine)
    return catalogue.once(
        (origin, patterns), lambda: sensitive_outputs(origin.engine, sql, names, patterns, find, may_read)
    )


def is_revealing(
    catalogue: "Catalogue", origin: Origin, columns: dict[str, bool], patterns: tuple[str, ...], sql: str
) -> bool:
    """Whether an expression on a table with these columns, which are sensitive or not, may show a value."""
    if not patterns and not any(columns.values()):
        return False
    from dvkit.tables.aliases import sensitive_outputs

    def find(name: str) -> dict[str, bool] | None:
        if name == "dv_table":
            return columns
        return _flags(catalogue, _find(catalogue, origin.engine, name), patterns)

    query = f"SELECT {sql} FROM dv_table {origin.alias}"
    may_read = partial(_may_read_tables, catalogue, origin.engine)
    return bool(sensitive_outputs(origin.engine, query, ["value"], patterns, find, may_read))


def _flags(
    catalogue: "Catalogue", origin: Origin | None, patterns: tuple[str, ...], within: tuple[Origin, ...] = ()
) -> dict[str, bool] | None:
    if not origin:
        return None
    derived = derived_columns(catalogue, origin, patterns, within=within)
    return {c.name: c.name in derived or is_sensitive(c.name, patterns) for c in origin.columns}


def _find(catalogue: "Catalogue", engine: Engine, name: str, view: Entry | None = None) -> Origin | None:
    """The stored table that a name means in a query, or in the definition of a view."""
    schemas = engine.view_schemas(view) if view and "." not in name else ()
    for spelt in (*(f"{schema}.{name}" for schema in schemas), name):
        with suppress(DvkitError):
            if catalogue.has(engine, spelt):
                return catalogue.stored(engine, spelt)
    return None


def _definition(catalogue: "Catalogue", origin: Origin) -> str | None:
    view = origin.entry
    with suppress(DvkitError):  # Not every user may read it.
        if view and not view.is_table:
            return catalogue.once((origin, "definition"), lambda: origin.engine.view_definition(view))
    return None
