"""Time limits for opening and testing SQLAlchemy's connections to a server."""

from math import ceil
from typing import Any

import sqlalchemy as sa

from dvkit.engines.watch import Watch

CONNECT_SECONDS = 10
_DRIVERS_WITH_TIMEOUT = ("psycopg", "psycopg2", "pymysql", "mysqldb")


def limit_connecting(engine: sa.Engine, seconds: float | None) -> None:
    """Logging in gets the URL's `connect_timeout`. It and the first statements also get at most `seconds`."""
    if engine.driver not in _DRIVERS_WITH_TIMEOUT:
        return

    @sa.event.listens_for(engine, "do_connect")
    def log_in(dialect: Any, record: Any, arguments: list[Any], given: dict[str, Any]) -> Any:
        limit = int(given.get("connect_timeout", CONNECT_SECONDS))
        if seconds:
            limit = min(limit, ceil(seconds))
        options = given | {"connect_timeout": limit}
        if engine.driver == "pymysql":
            # Its connect_timeout does not cover the wait for the server's greeting.
            connection = dialect.connect(*arguments, **options | {"read_timeout": limit})
            connection._read_timeout = given.get("read_timeout")
        else:
            connection = dialect.connect(*arguments, **options)
        record.info["opening"] = Watch(connection, seconds)
        record.info["opening"].start()
        return connection

    # Listeners are called in order, so SQLAlchemy has by now asked its own questions of the server.
    @sa.event.listens_for(engine, "connect")
    def opened(connection: Any, record: Any) -> None:
        record.info.pop("opening").end()


def answers(engine: sa.Engine, connection: Any, seconds: float | None) -> bool:
    """Whether an idle connection still works. A firewall may have dropped it without a word."""
    try:
        with Watch(connection, min(seconds or CONNECT_SECONDS, CONNECT_SECONDS)):
            return engine.dialect.do_ping(connection)
    except Exception:  # Drivers share no base class for their errors.
        return False
