"""The connections and tables of a suite file, and the names and patterns that refer to them."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from dvkit.errors import suggestion
from dvkit.runs.suite_file.for_each import by_name
from dvkit.runs.suite_file.including import Files
from dvkit.tables.connection import Connection, ConnectionOptions
from dvkit.tables.table import INTERNAL, Table


class Namespace:
    """Resolves the names of connections and tables. A table is built once for each of its connections."""

    def __init__(self, files: Files, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.folder = files.top.folder
        self.connections: dict[str, Connection] = {}
        self._matches: dict[str, list[str]] = {}
        shared = {name: item for name, item in files.settings.items() if name == "timeout"}
        for name, item in by_name(files.section("connections"), self.matching).items():
            own = item.value if isinstance(item.value, dict) else {"url": item.value}
            inherited = {field: setting for field, setting in shared.items() if field not in own}
            with item.located(inherited):
                values = {field: setting.value for field, setting in inherited.items()}
                options = ConnectionOptions.model_validate(values | own)
                self.connections[name] = options.open(name, folder=item.folder)
        self._declared = by_name(files.section("tables"), self.matching)
        self._names_by_casefold = {name.casefold(): name for name in reversed(self._declared)}
        self._tables: dict[tuple[str, str | None], Table] = {}
        self._being_read: list[str] = []
        self._current_connection: str | None = None

    @contextmanager
    def reading(self, folder: Path, connection: str | None) -> Iterator[None]:
        """Meanwhile paths start at `folder`, and a pattern such as `shop_*` means this one connection."""
        outer_folder = self.folder
        outer_connection = self._current_connection
        self.folder = folder
        self._current_connection = connection
        try:
            yield
        finally:
            self.folder = outer_folder
            self._current_connection = outer_connection

    def declared_tables(self) -> dict[str, Table]:
        tables = []
        for name, item in self._declared.items():
            with item.located():
                tables += self.on_each_connection(name) or [self.table(name)]
        return {table.name: table for table in tables}

    def matching(self, pattern: str) -> list[str]:
        """The names of the connections that a name or a pattern stands for."""
        if pattern in self.connections:
            return [pattern]
        if pattern not in self._matches:
            found = [name for name in self.connections if fnmatchcase(name.casefold(), pattern.casefold())]
            if not found:
                raise ValueError(f"there is no connection {pattern}. {suggestion(pattern, self.connections)}")
            self._matches[pattern] = found
        return self._matches[pattern]

    def connections_of(self, given: Any) -> list[str]:
        """The connections that a table spans, if it names them by a pattern."""
        name = self._declared_name(given) if isinstance(given, str) else None
        if name:
            given = self._declared[name].value
        if isinstance(given, dict):
            given = f"{given['connection']}." if given.get("connection") else given.get("table")
        if not isinstance(given, str) or "." not in given:
            return []
        connection = given.partition(".")[0]
        return self.matching(connection) if _is_pattern(connection) else []

    def on_each_connection(self, given: Any) -> list[Table]:
        tables = []
        for connection in self.connections_of(given):
            with self.reading(self.folder, connection):
                tables.append(self.table(given))
        return tables

    def table(self, given: Any) -> Table:
        """The table for a name under `tables:`, for `connection.table`, or for a definition in place."""
        if not isinstance(given, str | dict):
            raise ValueError("give a name from tables:, or connection.table")
        chosen = self._current_connection if self._current_connection and self.connections_of(given) else None
        if isinstance(given, dict):
            return self._build_table(given, None, chosen)
        name = self._declared_name(given)
        key = (name or given, chosen)
        if key in self._tables:
            return self._tables[key]
        if not name:
            return self._tables.setdefault(
                key, self._build_table({"table": given}, None, chosen, declared=True)
            )
        item = self._declared[name]
        fields = item.value if isinstance(item.value, dict) else {"table": item.value}
        with item.located(), self.reading(item.folder, chosen):
            if name in self._being_read:
                # A table that is its own dimension, as staff are of their bosses, is joined one level deep.
                return self._build_table(fields | {"lookups": {}}, name, chosen, declared=not chosen)
            self._being_read.append(name)
            self._tables[key] = self._build_table(fields, name, chosen, declared=not chosen)
            self._being_read.pop()
        return self._tables[key]

    def _declared_name(self, given: str) -> str | None:
        return given if given in self._declared else self._names_by_casefold.get(given.casefold())

    def _build_table(
        self, given: dict[str, Any], name: str | None, chosen: str | None, declared: bool = False
    ) -> Table:
        fields = {field: value for field, value in given.items() if value is not None}
        for field in fields.keys() & {"frame", *INTERNAL}:
            raise ValueError(f"{field}: no such field.")
        reference = str(fields.get("table", ""))
        if "connection" in fields:
            fields["connection"] = self._connection(str(fields["connection"])).engine
        elif reference:
            connection, dot, fields["table"] = reference.partition(".")
            if not dot:
                candidates = self._declared.keys() - self._being_read
                hint = suggestion(reference, candidates) if self._declared else ""
                raise ValueError(
                    f"{reference} is neither a name under tables: nor connection.table. {hint}".strip()
                )
            fields["connection"] = self._connection(connection).engine
        if "file" in fields:
            fields["file"] = self.folder / Path(str(fields["file"])).expanduser()
        if chosen:
            name = f"{chosen}.{fields.pop('name', name or fields.get('table', 'query'))}"
        name = name or reference or Path(str(fields.get("file", "query"))).stem
        return Table.model_validate({"name": name, **fields, "declared": declared, "settings": self.settings})

    def _connection(self, pattern: str) -> Connection:
        found = self.matching(pattern)
        if self._current_connection in found:
            return self.connections[self._current_connection]
        if len(found) > 1 or _is_pattern(pattern):
            raise ValueError(f"{pattern} stands for many connections, and one is needed here. Use for_each.")
        return self.connections[found[0]]


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name
