"""SQLAlchemy's dialect for psycopg, without the four queries that it sends on its first connection.

Each is a round trip before any work can start. The server has told most of their answers at login, and
dvkit needs none of the others.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

DRIVER_NAME = "postgresql+dvkit_psycopg"


class QuietDialect(PGDialect_psycopg):
    """For engines that set their own isolation level, and never ask for the default schema."""

    supports_statement_cache = True

    def _get_server_version_info(self, connection: Any) -> tuple[int, int]:
        version: int = connection.connection.driver_connection.info.server_version
        return divmod(version, 10_000)

    def _set_backslash_escapes(self, connection: Any) -> None:
        info = connection.connection.driver_connection.info
        self._backslash_escapes = info.parameter_status("standard_conforming_strings") == "off"

    def _get_default_schema_name(self, connection: Any) -> str:
        raise NotImplementedError

    def get_default_isolation_level(self, dbapi_conn: Any) -> Any:
        return "AUTOCOMMIT"


def create_engine(url: sa.URL, **options: Any) -> sa.Engine:
    """An engine whose statements each commit on their own, unless a connection is given another level."""
    sa.dialects.registry.register(DRIVER_NAME.replace("+", "."), __name__, QuietDialect.__name__)
    url = url.set(drivername=DRIVER_NAME)
    return sa.create_engine(url, isolation_level="AUTOCOMMIT", use_native_hstore=False, **options)
