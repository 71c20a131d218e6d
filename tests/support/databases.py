"""Throw-away databases on every engine, filled from plain Python values.

A table is `{"columns": {name: type}, "rows": [[...], ...]}`. The types `int`, `bigint`, `decimal(p,s)`,
`float`, `text`, `boolean`, `date` and `timestamp` work everywhere; any other reaches the engine as written.
"""

import sqlite3
import uuid
from contextlib import closing, contextmanager
from decimal import Decimal
from typing import ClassVar

import sqlalchemy as sa

ROWS_PER_INSERT = 500
DROP_SCHEMAS = """
do $$ declare name text; begin
    for name in select nspname from pg_namespace where nspname !~ '^(pg_|information_schema)' loop
        execute 'drop schema ' || quote_ident(name) || ' cascade';
    end loop;
end $$"""


class Database:
    """A new, empty database. Between calls no connection to it stays open."""

    url: str
    types: ClassVar = {}

    def connect(self):
        """A DB-API connection that may write, and commits each statement."""
        raise NotImplementedError

    def drop(self):
        """Free what the database holds outside the test's own folder."""

    def execute(self, *statements):
        """Run the statements as written, and return the rows of the last one."""
        with closing(self.connect()) as connection:
            return run(connection, statements)

    def create(self, tables):
        self.execute(*(sql for name, table in tables.items() for sql in self.statements(name, **table)))

    def statements(self, name, columns, rows=()):
        definitions = (
            f"{self.quote(column)} {self.types.get(kind, kind)}" for column, kind in columns.items()
        )
        yield f"create table {self.quote(name)} ({', '.join(definitions)})"
        values = [
            f"({', '.join(self.literal(*cell) for cell in zip(row, columns.values(), strict=True))})"
            for row in rows
        ]
        for start in range(0, len(values), ROWS_PER_INSERT):
            yield f"insert into {self.quote(name)} values " + ", ".join(
                values[start : start + ROWS_PER_INSERT]
            )

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'

    def text(self, value):
        return "'" + value.replace("'", "''") + "'"

    def binary(self, value):
        return f"x'{value.hex()}'"

    def literal(self, value, kind):
        if value is None:
            return "null"
        if isinstance(value, bytes):
            return self.binary(value)
        if isinstance(value, bool) or kind.startswith(("int", "bigint", "decimal")):
            return str(value)
        if kind == "float" and not isinstance(value, str) and Decimal(value).is_finite():
            return str(value)
        return self.text(str(value))


def run(connection, statements):
    cursor = connection.cursor()
    for statement in statements:
        cursor.execute(statement)
    return [tuple(row) for row in cursor.fetchall()] if cursor.description else []


class SQLite(Database):
    types: ClassVar = {"float": "real", "timestamptz": "timestamp"}

    def __init__(self, path, servers):
        self.path = path.with_suffix(".sqlite")
        self.url = f"sqlite:///{self.path}"

    def connect(self):
        connection = sqlite3.connect(self.path, isolation_level=None)
        connection.execute("pragma synchronous = off")
        return connection


class DuckDB(Database):
    types: ClassVar = {"float": "double"}

    def __init__(self, path, servers):
        self.path = path.with_suffix(".duckdb")
        self.url = f"duckdb:///{self.path}"

    def connect(self):
        import duckdb

        return duckdb.connect(self.path)

    def binary(self, value):
        return f"unhex('{value.hex()}')"


class ServerDatabase(Database):
    engine: str
    create_sql = "create database {}"
    drop_sql = "drop database {}"

    def __init__(self, path, servers):
        self.server = sa.make_url(servers.url(self.engine))
        self.name = f"test_{uuid.uuid4().hex}"
        self.url = self.server.set(database=self.name).render_as_string(hide_password=False)
        self.administer(self.create_sql)

    def connect(self):
        return self.connect_to(self.server.set(database=self.name))

    def connect_to(self, url):
        raise NotImplementedError

    def drop(self):
        self.administer(self.drop_sql)

    def administer(self, statement):
        with closing(self.connect_to(self.server)) as connection:
            run(connection, [statement.format(self.name)])


class PostgreSQL(ServerDatabase):
    engine = "postgresql"
    types: ClassVar = {"float": "double precision", "blob": "bytea"}
    drop_sql = "drop database {} with (force)"
    spares = None
    """While databases are reused, the emptied ones."""

    def __init__(self, path, servers):
        if self.spares:
            self.create_sql = f"alter database {self.spares.pop().name} rename to {{}}"
        super().__init__(path, servers)

    @classmethod
    @contextmanager
    def reused(cls):
        """Meanwhile a database is emptied and renamed, which is far quicker than to drop and create one."""
        cls.spares = []
        yield
        spares, cls.spares = cls.spares, None
        for spare in spares:
            spare.drop()

    def drop(self):
        if self.spares is None:
            super().drop()
            return
        # A test's own settings may forbid writing, so they go first, and the rest needs a new connection.
        self.administer("alter database {} reset all")
        self.administer("select pg_terminate_backend(pid) from pg_stat_activity where datname = '{}'")
        self.execute(DROP_SCHEMAS, "create schema public", "grant usage on schema public to public")
        self.spares.append(self)

    def connect_to(self, url):
        import psycopg

        return psycopg.connect(
            autocommit=True, **url.translate_connect_args(username="user", database="dbname")
        )

    def binary(self, value):
        return f"'\\x{value.hex()}'"


class MariaDB(ServerDatabase):
    engine = "mariadb"
    types: ClassVar = {"float": "double", "timestamp": "datetime(6)", "text": "varchar(200)"}
    create_sql = "create database {} character set utf8mb4"
    # A connection that was left in a transaction should fail the test, not hang it.
    drop_sql = "set statement lock_wait_timeout = 10 for drop database {}"

    def connect_to(self, url):
        import pymysql

        # To prepare for TLS takes longer than most statements, but MySQL's login needs it.
        options = {"autocommit": True, "local_infile": True, "ssl_disabled": self.engine == "mariadb"}
        return pymysql.connect(**options, **url.translate_connect_args(username="user"))

    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    def text(self, value):
        return super().text(value.replace("\\", "\\\\"))


ENGINES = {"sqlite": SQLite, "duckdb": DuckDB, "postgresql": PostgreSQL, "mariadb": MariaDB}


class Databases:
    """Makes databases on one engine, or with `on` on any, and drops them all at `close`.

    url = database(t={"columns": {"id": "int"}, "rows": [[1], [2]]})
    other = database.on("postgresql", t={"columns": {"id": "int"}})
    database.execute(url, "create view v as select * from t")
    """

    def __init__(self, folder, servers, engine=None):
        self.folder = folder
        self.servers = servers
        self.engine = engine
        self.made = {}

    def __call__(self, /, **tables):
        return self.on(self.engine, **tables)

    def __getitem__(self, url):
        return self.made[url]

    def on(self, engine, /, **tables):
        """The URL of a new database on that engine, which holds the tables."""
        database = ENGINES[engine](self.folder / f"db{len(self.made)}", self.servers)
        self.made[database.url] = database
        database.create(tables)
        return database.url

    def execute(self, url, *statements):
        """Run more statements on a database made here, and return the rows of the last one."""
        return self[url].execute(*statements)

    def close(self):
        for database in self.made.values():
            database.drop()
