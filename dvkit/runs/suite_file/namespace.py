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
    def __init__(self, files: Files, settings: dict[str, Any]) -> None:
        self.settings, self.folder = settings, files.top.folder
        self.connections: dict[str, Connection] = {}
        self._matches: dict[str, list[str]] = {}
        shared = {name: item for name, item in files.settings.items() if name == "timeout"}
        for name, item in by_name(files.section("connections"), self.matching).items():
            own = item.value if isinstance(item.value, dict) else {"url": item.value}
            with item.located({field: at for field, at in shared.items() if field not in own}):
                options = ConnectionOptions.model_validate({f: at.value for f, at in shared.items()} | own)
                self.connections[name] = options.open(name, folder=item.folder)
        self._declared = by_name(files.section("tables"), self.matching)
        self._folded = {name.casefold(): name for name in reversed(self._declared)}
        self._tables: dict[tuple[str, str | None], Table] = {}
        self._being_read: list[str] = []
        self._chosen: str | None = None

    @contextmanager
    def reading(self, folder: Path, connection: str | None) -> Iterator[None]:
        """Meanwhile paths start at `folder`, and a pattern such as `shop_*` means this one connection."""
        before = self.folder, self._chosen
        self.folder, self._chosen = folder, connection
        try:
            yield
        finally:
            self.folder, self._chosen = before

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
        if isinstance(given, str) and (name := self._declared_name(given)):
            given = self._declared[name].value
        if isinstance(given, dict):
            given = f"{given['connection']}." if given.get("connection") else given.get("table")
        pattern, dot, _ = given.partition(".") if isinstance(given, str) else ("", "", "")
        return self.matching(pattern) if dot and ("*" in pattern or "?" in pattern) else []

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
        chosen = self._chosen if self._chosen and self.connections_of(given) else None
        if isinstance(given, dict):
            return self._defined(given, None, chosen)
        name = self._declared_name(given)
        key = (name or given, chosen)
        if key in self._tables:
            return self._tables[key]
        if not name:
            return self._tables.setdefault(key, self._defined({"table": given}, None, chosen, declared=True))
        item = self._declared[name]
        fields = item.value if isinstance(item.value, dict) else {"table": item.value}
        with item.located(), self.reading(item.folder, chosen):
            if name in self._being_read:
                # A table that is its own dimension, as staff are of their bosses, is joined one level deep.
                return self._defined(fields | {"lookups": {}}, name, chosen, declared=not chosen)
            self._being_read.append(name)
            self._tables[key] = self._defined(fields, name, chosen, declared=not chosen)
            self._being_read.pop()
        return self._tables[key]

    def _declared_name(self, given: str) -> str | None:
        return given if given in self._declared else self._folded.get(given.casefold())

    def _defined(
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
                known = suggestion(reference, self._declared.keys() - self._being_read) * bool(self._declared)
                raise ValueError(
                    f"{reference} is neither a name under tables: nor connection.table. {known}".strip()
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
        if self._chosen in found:
            return self.connections[self._chosen]
        if found[1:] or "*" in pattern or "?" in pattern:
            raise ValueError(f"{pattern} stands for many connections, and one is needed here. Use for_each.")
        return self.connections[found[0]]
