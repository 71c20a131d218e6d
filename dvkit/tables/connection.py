"""`connect` and `Connection`: a database, from which users take the tables to check."""

import os
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import ByteSize, Field

from dvkit.engines.base import Engine
from dvkit.engines.connect_args import ConnectArgs
from dvkit.engines.urls import open_engine
from dvkit.errors import DvkitError
from dvkit.models import Duration, Model
from dvkit.shown import Shown
from dvkit.tables.catalogue import Catalogue, short_name
from dvkit.tables.keywords import lists_options
from dvkit.tables.table import Table, TableOptions, build_table

if TYPE_CHECKING:
    import sqlalchemy
    from pyspark.sql import SparkSession


class ConnectionOptions(Model):
    url: Any = Field(repr=False)
    """A SQLAlchemy URL, or a SQLite or DuckDB file."""
    timeout: Duration | None = None
    """The longest that one statement may take."""
    concurrency: int | None = Field(default=None, ge=1, le=64)
    """How many statements may run side by side."""
    connect_args: dict[str, Any] = Field(default={}, repr=False)
    """Options for the driver's `connect`, such as a key file. Their values are never shown."""
    max_bytes_billed: ByteSize | None = Field(default=None, gt=0)
    """On BigQuery, the most that one statement may be billed for, such as `50GB`."""

    def open(self, name: str | None, **where: Any) -> "Connection":
        engine = open_engine(self.url, name, **where)
        if self.connect_args and not engine.takes_connect_args:
            raise DvkitError(
                "connect_args goes with the URL of a database server that SQLAlchemy reaches. "
                "Remove it; a connection that you made yourself keeps its own options."
            )
        if self.max_bytes_billed and not engine.bills_bytes:
            raise DvkitError(f"{engine.title} does not bill by bytes. Remove max_bytes_billed.")
        engine.connect_args = ConnectArgs(self.connect_args)
        engine.max_bytes_billed = self.max_bytes_billed
        engine.timeout = self.timeout
        engine.concurrency = self.concurrency or engine.concurrency
        return Connection(engine)


class Connection(Shown):
    """A database that is only ever read. `table` and `query` give tables to check."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @property
    def name(self) -> str:
        return self.engine.name

    @lists_options(TableOptions)
    def table(self, table: str, /, **options: Unpack[TableOptions]) -> Table:
        """A table or view, named `[[database.]schema.]table` in any letter case.

        Example:
            dwh.table("fact_sales", time="order_date", key="order_id", lookups={"store_id": dwh["dim_store"]})
        """
        return build_table({"name": table, "connection": self.engine, "table": table}, options)

    @lists_options(TableOptions)
    def query(self, sql: str, /, **options: Unpack[TableOptions]) -> Table:
        """The rows of a SELECT, in the database's own dialect.

        Example:
            dwh.query("select * from orders where status = 'paid'", name="paid_orders", time="order_date")
        """
        return build_table({"name": "query", "connection": self.engine, "sql": sql}, options)

    def tables(self) -> list[str]:
        """The names of the tables and views."""
        return sorted(map(short_name, Catalogue().entries(self.engine)))

    def __getitem__(self, table: str) -> Table:
        return self.table(table)

    def _ipython_key_completions_(self) -> list[str]:
        return self.tables()

    def __repr__(self) -> str:
        return f"Connection({self.name}: {self.engine.title}, {self.engine.address})"


def connect(
    target: "str | os.PathLike[str] | sqlalchemy.URL | sqlalchemy.Engine | SparkSession",
    *,
    name: str | None = None,
    timeout: timedelta | str | float | None = None,
    concurrency: int | None = None,
    connect_args: Mapping[str, Any] | None = None,
    max_bytes_billed: int | str | None = None,
) -> Connection:
    """A read-only connection to a SQLAlchemy URL or Engine, a Spark session, or a SQLite or DuckDB file.

    Nothing is opened until the first query.

    Example:
        dwh = dv.connect("warehouse.duckdb", name="dwh", timeout="5m")

    Options:
        name: What a suite file would call the connection.
        timeout: The longest that one statement may take, such as `"5m"` or a number of seconds.
        concurrency: How many statements may run side by side.
        connect_args: Options for the driver's `connect`, such as a key file. Their values are never shown.
        max_bytes_billed: On BigQuery, the most that one statement may be billed for, such as `"50GB"`.
    """
    options: dict[str, Any] = {
        "url": target,
        "timeout": timeout,
        "concurrency": concurrency,
        "connect_args": connect_args or {},
        "max_bytes_billed": max_bytes_billed,
    }
    return ConnectionOptions(**options).open(name)
