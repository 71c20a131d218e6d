"""The catalogue of a connected database, with its rows to settle what it does not declare."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from dvkit.engines.base import Engine, Entry
from dvkit.errors import DvkitError, suggestion
from dvkit.lint.catalogue import TableName, TableSchema, may_be_same
from dvkit.lint.findings import NotKnownError
from dvkit.lint.scripts import Script
from dvkit.runs.suite import Suite
from dvkit.tables.connection import Connection, connect

# Catalogues do not list their own tables, nor files that are read as tables, nor other databases.
UNLISTED = re.compile(
    r"^(information_schema|pg_catalog|sys|mysql)\.|^(dual$|pg_|sqlite_|duckdb_)|\..*\.|/"
    r"|\.([ct]sv|txt|xlsx|(nd)?jsonl?|parquet|avro|gz|zst)$"
)


def choose_engine(
    connection: Any, suite: str | os.PathLike[str] | Suite | None, scripts: list[Script]
) -> Engine | None:
    """The given connection's engine, else the suite's that has the most of the tables in the scripts."""
    if suite is not None and not isinstance(suite, Suite):
        suite = Suite.load(Path(suite))
    named = suite.connections if suite else {}
    if isinstance(connection, str) and named and re.fullmatch(r"\w+", connection):
        if connection not in named:
            raise DvkitError(f"The suite has no connection {connection}. {suggestion(connection, named)}")
        connection = named[connection]
    if connection is not None:
        if not isinstance(connection, Connection):
            connection = connect(connection)
        engine: Engine = connection.engine
        engine.entries()  # A database that cannot be reached is an error even if no rule would ask it.
        return engine
    return _best_matching_engine([each.engine for each in named.values()], scripts)


def _best_matching_engine(engines: list[Engine], scripts: list[Script]) -> Engine | None:
    """The engine that has the most of the tables that the scripts name, unless none has any."""
    words: set[str] = set()
    for script in scripts:
        words.update(re.findall(r"\w+", script.text.lower()))
    matches = {}
    for engine in engines:
        tables = {entry.name.lower() for entry in engine.entries()}
        matches[engine] = len(words & tables)
    if not any(matches.values()):
        return None
    return max(matches, key=lambda engine: matches[engine])


class DatabaseSchemas:
    """Asks the database each question once, and only when a rule needs the answer."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._by_name = cache(self._index)
        self._table = cache(self._describe)

    def table(self, name: TableName) -> TableSchema | None:
        entry = self.entry(name)
        return self._table(entry) if entry else None

    def entry(self, name: TableName) -> Entry | None:
        """The one table that the name means. A bare name is sought only in the default schema."""
        entries = []
        for entry in self._namesakes(name):
            path = tuple(part.lower() for part in entry.path)
            if may_be_same(path, name) and (entry.default or len(name) > 1):
                entries.append(entry)
        entries = [entry for entry in entries if entry.default] or entries
        return entries[0] if len(entries) == 1 else None

    def lacks(self, name: TableName) -> bool:
        """Whether the table is surely absent, and not just out of sight."""
        return not self._namesakes(name) and not UNLISTED.search(".".join(name))

    def _namesakes(self, name: TableName) -> list[Entry]:
        return self._by_name(name[:-1]).get(name[-1], []) if name else []

    def _index(self, qualifiers: TableName) -> dict[str, list[Entry]]:
        index: dict[str, list[Entry]] = {}
        for entry in self._engine.entries(qualifiers):
            index.setdefault(entry.name.lower(), []).append(entry)
        return index

    def _describe(self, entry: Entry) -> TableSchema:
        rows = _DatabaseRows(self._engine, entry)
        return TableSchema(
            columns=list(rows.quoted),
            not_null=set(map(str.lower, self._engine.not_null_columns(entry))),
            keys=[frozenset(map(str.lower, key)) for key in self._engine.unique_keys(entry)],
            rows=rows,
        )


class _DatabaseRows:
    """Answers each question of `RowProbe` by looking for a single row."""

    def __init__(self, engine: Engine, entry: Entry) -> None:
        self._engine = engine
        self._name = engine.reference(entry)
        self._source = engine.stored_source(entry)
        self._exists = cache(self._any_row)
        self.quoted = {name.lower(): engine.quote(name) for name, _ in engine.column_types(self._source)}

    def have_nulls(self, column: str) -> bool | None:
        return self._answer(f"WHERE {self._quote(column)} IS NULL")

    def have_repeats(self, columns: frozenset[str]) -> bool | None:
        key = [self._quote(column) for column in sorted(columns)]
        filled = " AND ".join(f"{column} IS NOT NULL" for column in key)
        return self._answer(f"WHERE {filled} GROUP BY {', '.join(key)} HAVING COUNT(*) > 1")

    def _quote(self, column: str) -> str:
        if column not in self.quoted:
            raise NotKnownError(f"In {self._engine.name}, {self._name} has no column {column}.")
        return self.quoted[column]

    def _answer(self, clauses: str) -> bool | None:
        return self._exists(clauses) if self._exists("") else None

    def _any_row(self, clauses: str) -> bool:
        return bool(self._engine.fetch(self._engine.page("1", f"{self._source} {clauses}", (), 1, 0)))
