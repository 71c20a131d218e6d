"""An open DuckDB connection that the user hands over."""

import duckdb

from dvkit.engines.base import Unavailable
from dvkit.engines.duckdb import DuckDB

OWN_SESSION = """
SELECT txid_current(), current_setting('search_path'), (
    SELECT min(table_name) FROM information_schema.tables
    WHERE table_catalog = 'temp' AND lower(table_name) IN (
        SELECT lower(table_name) FROM information_schema.tables
        WHERE table_catalog = current_database() AND table_schema = current_schema()))"""


class UsersDuckDB(DuckDB):
    """It is read in another session, which must find the same rows."""

    def __init__(self, name: str, target: duckdb.DuckDBPyConnection) -> None:
        super().__init__(name, target)
        self._own = target

    def cursor(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            first, path, hiding = self._own.execute(OWN_SESSION).fetchall()[0]
            # Outside a transaction, each statement has a number of its own.
            second = self._own.execute("SELECT txid_current()").fetchall()[0][0]
        if first == second:
            raise Unavailable(f"{self.name} has an open transaction, whose rows dvkit cannot see. Commit it.")
        if hiding:
            raise Unavailable(
                f"In {self.name}, dvkit cannot see the temporary {hiding}, and would read the stored table "
                "of that name. Drop or rename one of them."
            )
        cursor = super().cursor()
        if path:
            cursor.execute(f"SET search_path = {self.string(path)}")
        return cursor
