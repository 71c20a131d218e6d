"""One suite's rows in a history database, which several suites may share.

`Store` reads them, checks the format's version and turns a driver's errors into clear ones. Its `Writer`
changes them in a transaction.
"""

import weakref
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from threading import Thread
from typing import Any

from dvkit.errors import DvkitError
from dvkit.redaction import redact
from dvkit.runs.history import schema
from dvkit.runs.history.database import Database, FileDatabase, HistoryAddress, Row, Session, Values
from dvkit.runs.history.owner import OWNER_NOTE, Owner
from dvkit.runs.history.values import dumps, loads

_IS_OWNER_NOTE = f"AND name = '{OWNER_NOTE}'"


class Store:
    """The rows that a history keeps under one suite's name."""

    def __init__(self, address: HistoryAddress, name: str, owner: Owner | None) -> None:
        self.address = address
        self.name = name
        self.suite_file = owner.suite_file if owner else None
        self._owner = owner
        self._database: Database | None = None
        # The history's format, once its tables were seen.
        self._version = 0
        self._opening: Thread | None = None

    @property
    def may_exist(self) -> bool:
        """False for a file that is not there. Of a server, nothing is known before connecting."""
        return not self.address.file or self.address.file.is_file()

    def open_ahead(self) -> None:
        """Connect to a server and verify the owner while the run goes on. Any fault is met again later."""
        if self.address.file or self._database:
            return

        def verify() -> None:
            with suppress(DvkitError):
                _ = self._verified_name

        # The driver is imported here, since two threads may deadlock over one import.
        with suppress(DvkitError), self._opened("read"):
            self._opening = Thread(target=verify, daemon=True)
            self._opening.start()

    def _name_once_open(self) -> str:
        if self._opening:
            self._opening.join()
        return self._verified_name

    def select(
        self,
        table: schema.HistoryTable,
        columns: str,
        clauses: str = "",
        limit: int | None = None,
        **values: Any,
    ) -> list[Row]:
        """This suite's rows. `clauses` continues the WHERE clause, and `values` are its parameters."""
        sql = _select_sql(table, columns, clauses)
        return self._fetch(sql, {"suite": self._name_once_open(), **values}, limit, table.since)

    @contextmanager
    def writing(self) -> Iterator["Writer"]:
        """A transaction. The first one creates the tables, or adds those that an earlier format lacks."""
        name = self._name_once_open()
        version = [{"version": schema.VERSION}]
        with self._opened("written") as database, database.writing() as session:
            stored_version = self._stored_version(session)
            if stored_version < schema.VERSION:
                session.create_tables()
            if not stored_version:
                session.change(f"INSERT INTO {schema.FORMAT} VALUES (:version)", version)
            # This locks a row, which works on any database, and on MySQL where GET_LOCK silently gave up.
            session.change(f"UPDATE {schema.FORMAT} SET version = :version", version)
            yield Writer(session, name)
        self._version = schema.VERSION

    def claim(self, writer: "Writer", run_keys: Collection[str]) -> None:
        """Note whose rows these are, before a whole run replaces some.

        The owner is verified again inside the transaction, since another suite may have written meanwhile.
        """
        if not self._owner:
            return
        notes = writer.select(schema.notes, "note", _IS_OWNER_NOTE)
        if notes:
            self._owner.verify(loads(notes[0].note))
        else:
            last_run = _select_sql(schema.runs, "max(number)", "AND whole = :whole AND counts <> '{}'")
            rows = writer.select(schema.results, "check_key", f"AND run = ({last_run})", whole=True)
            self._owner.verify_by_results([row.check_key for row in rows], run_keys)
        writer.replace(schema.notes, [{"name": OWNER_NOTE, "note": dumps(self._owner.note())}])

    def close(self) -> None:
        if self._database:
            self._database.close()

    @cached_property
    def _verified_name(self) -> str:
        """The name under which the rows are kept. They are refused if they are another suite's."""
        name = self._stored_name()
        if self._owner:
            sql = _select_sql(schema.notes, "note", _IS_OWNER_NOTE)
            for row in self._fetch(sql, {"suite": name}, limit=1):
                self._owner.verify(loads(row.note))
        return name

    def _stored_name(self) -> str:
        """A suite that is named after its folder, and has its history there, keeps its first name."""
        path = self.suite_file
        if not path or path.parent.name != self.name or not self.address.is_inside(path.parent):
            return self.name
        for column, value in (("suite", self.name), ("file", path.name)):
            sql = f"SELECT suite FROM {schema.runs.name} WHERE {column} = :wanted"
            rows = self._fetch(sql, {"wanted": value}, limit=1)
            if rows:
                return str(rows[0].suite)
        return self.name

    def _fetch(self, sql: str, values: Values, limit: int | None, since: int = 1) -> list[Row]:
        # Reading creates nothing: a history or a table that is not there has no rows.
        if not self.may_exist:
            return []
        with self._opened("read") as database, database.reading() as session:
            self._version = self._version or self._stored_version(session)
            return session.fetch(sql, values, limit) if self._version >= since else []

    def _stored_version(self, session: Session) -> int:
        """The history's format, or 0 if it has no tables yet. A newer format is refused."""
        if not self._version and not session.has_tables():
            return 0
        version = session.fetch(f"SELECT max(version) AS version FROM {schema.FORMAT}", {})[0].version
        if version and version > schema.VERSION:
            raise DvkitError(
                f"The history {self.address} has format {version}, from a newer dvkit; "
                f"this one reads up to format {schema.VERSION}. Upgrade dvkit."
            )
        return int(version or 0)

    @contextmanager
    def _opened(self, verb: str) -> Iterator[Database]:
        """The database. Its errors are raised as "The history ... cannot be `verb`"."""
        if not self._database:
            self._database = _database_at(self.address)
            weakref.finalize(self, self._database.close)
        try:
            yield self._database
        except (self._database.error, OSError, ValueError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            first_line = str(cause).strip().partition("\n")[0]
            reason = redact(first_line).rstrip(".")
            cure = "Mend that, or set history: in the suite."
            raise DvkitError(f"The history {self.address} cannot be {verb}: {reason}. {cure}") from None


class Writer:
    """Changes one suite's rows, while no other writer can."""

    def __init__(self, session: Session, suite_name: str) -> None:
        self._session = session
        self._suite = {"suite": suite_name}

    def select(self, table: schema.HistoryTable, columns: str, clauses: str = "", **values: Any) -> list[Row]:
        """As `Store.select`, inside the transaction."""
        return self._session.fetch(_select_sql(table, columns, clauses), self._suite | values)

    def insert(self, table: schema.HistoryTable, rows: Sequence[Values]) -> None:
        names = ", ".join(table.columns)
        parameters = ", ".join(f":{name}" for name in table.columns)
        self._change(f"INSERT INTO {table.name} ({names}) VALUES ({parameters})", rows)

    def delete(self, table: schema.HistoryTable, rows: Sequence[Values], by: Sequence[str] = ()) -> None:
        """Delete the rows that match one of these in their key, or in the columns `by`."""
        columns = ["suite", *(by or table.key)]
        condition = " AND ".join(f"{name} = :{name}" for name in columns)
        self._change(f"DELETE FROM {table.name} WHERE {condition}", rows)

    def delete_where(self, table: schema.HistoryTable, clauses: str, **values: Any) -> None:
        """Delete the rows that `select` would find."""
        self._change(f"DELETE FROM {table.name} WHERE suite = :suite {clauses}", [values])

    def replace(self, table: schema.HistoryTable, rows: Sequence[Values]) -> None:
        """Insert the rows, in place of any with the same key."""
        self.delete(table, rows)
        self.insert(table, rows)

    def _change(self, sql: str, rows: Sequence[Values]) -> None:
        if rows:
            self._session.change(sql, [{**self._suite, **row} for row in rows])


def _database_at(address: HistoryAddress) -> Database:
    if address.file:
        return FileDatabase(address.file)
    from dvkit.runs.history.server import ServerDatabase

    return ServerDatabase(address.url)


def _select_sql(table: schema.HistoryTable, columns: str, clauses: str) -> str:
    return f"SELECT {columns} FROM {table.name} WHERE suite = :suite {clauses}"
