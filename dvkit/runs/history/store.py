"""One suite's share of a history database: its version, its rows and its transactions."""

import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.runs.history import schema
from dvkit.runs.history.address import Address
from dvkit.runs.history.database import Database, File, Session, Values
from dvkit.runs.history.owner import NOTE, Owner
from dvkit.runs.history.values import dumps, loads

_OWNER = f"AND name = '{NOTE}'"


class Store:
    def __init__(self, address: Address, suite: str, suite_file: Path | None, owner: Owner | None) -> None:
        self.address, self._name, self.suite_file = address, suite, suite_file
        self._owner = owner
        self._database: Database | None = None
        self._has_tables = False

    @cached_property
    def suite(self) -> str:
        """The name under which the rows are kept. They are refused if they are another suite's."""
        name = self._stored_name()
        if self._owner:
            for row in self._fetch(_select(schema.notes, "note", _OWNER), {"suite": name}, 1):
                self._owner.verify(loads(row.note))
        return name

    def claim(self, writer: "Writer", run_keys: Collection[str]) -> None:
        """Note whose rows these are, before a whole run replaces some. Another may have come meanwhile."""
        if not self._owner:
            return
        if noted := writer.select(schema.notes, "note", _OWNER):
            self._owner.verify(loads(noted[0].note))
        else:
            runs = _select(schema.runs, "max(number)", "AND whole = :whole AND counts <> '{}'")
            rows = writer.select(schema.results, "check_key", f"AND run = ({runs})", whole=True)
            self._owner.verify_by_results([row.check_key for row in rows], run_keys)
        writer.replace(schema.notes, [{"name": NOTE, "note": dumps(self._owner.note())}])

    def _stored_name(self) -> str:
        """A suite that is named after its folder, and has its history there, keeps its first name."""
        path, file = self.suite_file, self.address.file
        if (
            path
            and file
            and path.parent.name == self._name
            and file.resolve().is_relative_to(path.parent.resolve())
        ):
            for column, known in (("suite", self._name), ("file", path.name)):
                if found := self._fetch(
                    f"SELECT suite FROM dvkit_runs WHERE {column} = :it", {"it": known}, 1
                ):
                    return str(found[0].suite)
        return self._name

    @property
    def may_exist(self) -> bool:
        return not self.address.file or self.address.file.is_file()

    def select(
        self, table: schema.Layout, columns: str, rest: str = "", most: int | None = None, **values: Any
    ) -> list[Any]:
        """This suite's rows. `rest` goes on from the WHERE clause."""
        return self._fetch(_select(table, columns, rest), {"suite": self.suite, **values}, most)

    def _fetch(self, sql: str, values: Values, most: int | None) -> list[Any]:
        # Reading creates nothing: a history that is not there has no rows.
        if not self.may_exist:
            return []
        with self._opened("read") as database, database.reading() as session:
            self._has_tables = self._has_tables or self._is_laid_out(session)
            return session.fetch(sql, values, most) if self._has_tables else []

    @contextmanager
    def writing(self) -> Iterator["Writer"]:
        """All that is written inside is kept, or nothing."""
        suite, version = self.suite, [{"version": schema.VERSION}]
        with self._opened("written") as database, database.writing() as session:
            if not self._is_laid_out(session):
                session.create_tables()
                session.change(f"INSERT INTO {schema.FORMAT} VALUES (:version)", version)
            # A row's lock serves on any database, and on MySQL where GET_LOCK has silently given up.
            session.change(f"UPDATE {schema.FORMAT} SET version = :version", version)
            yield Writer(session, suite)

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _is_laid_out(self, session: Session) -> bool:
        if not session.has_tables():
            return False
        ((found,),) = session.fetch(f"SELECT max(version) AS version FROM {schema.FORMAT}", {})
        if found and found > schema.VERSION:
            raise DvkitError(
                f"The history {self.address} has format {found}, from a newer dvkit; "
                f"this one reads up to format {schema.VERSION}. Upgrade dvkit."
            )
        return bool(found)

    @contextmanager
    def _opened(self, verb: str) -> Iterator[Database]:
        if not self._database:
            self._database = _database_at(self.address)
            weakref.finalize(self, self._database.close)
        try:
            yield self._database
        except (self._database.error, OSError, ValueError) as error:
            said = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            reason = redact(str(said).strip().partition("\n")[0]).rstrip(".")
            cure = "Mend that, or set history: in the suite."
            raise DvkitError(f"The history {self.address} cannot be {verb}: {reason}. {cure}") from None


def _database_at(address: Address) -> Database:
    if address.file:
        return File(address.file)
    from dvkit.runs.history.server import Server

    return Server(address.url)


def _select(table: schema.Layout, columns: str, rest: str) -> str:
    return f"SELECT {columns} FROM {table.name} WHERE suite = :suite {rest}"


class Writer:
    """Changes one suite's rows, while no other writer can."""

    def __init__(self, session: Session, suite: str) -> None:
        self._session, self._own = session, {"suite": suite}

    def select(self, table: schema.Layout, columns: str, rest: str = "", **values: Any) -> list[Any]:
        return self._session.fetch(_select(table, columns, rest), self._own | values)

    def insert(self, table: schema.Layout, rows: Sequence[Values]) -> None:
        names = table.columns
        self._change(f"INSERT INTO {table.name} ({', '.join(names)}) VALUES (:{', :'.join(names)})", rows)

    def delete(self, table: schema.Layout, rows: Sequence[Values], by: Sequence[str] = ()) -> None:
        """The rows that are like one of these in their key, or in the given columns."""
        alike = " AND ".join(f"{name} = :{name}" for name in ("suite", *(by or table.key)))
        self._change(f"DELETE FROM {table.name} WHERE {alike}", rows)

    def replace(self, table: schema.Layout, rows: Sequence[Values]) -> None:
        self.delete(table, rows)
        self.insert(table, rows)

    def _change(self, sql: str, rows: Sequence[Values]) -> None:
        if rows:
            self._session.change(sql, [{**self._own, **row} for row in rows])
