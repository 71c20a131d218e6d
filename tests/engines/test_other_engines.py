"""The engines that have no server here: their SQL is parsed in their dialect, then run on DuckDB."""

import sqlite3
from contextlib import closing
from importlib import metadata

import duckdb
import pytest
import sqlalchemy as sa
import sqlglot
from sqlalchemy.dialects import registry
from sqlglot import exp

import dvkit as dv
from dvkit.engines.alchemy import StandardEngine
from dvkit.engines.base import Entry
from dvkit.engines.bigquery import BigQuery
from dvkit.engines.snowflake import Snowflake
from dvkit.engines.sqlite import SQLite
from dvkit.engines.sqlserver import SQLServer
from dvkit.errors import DvkitError

DAY = "2026-03-11"
COLUMNS = {"id": "int", "at": "timestamp", "channel": "text", "amount": "decimal(9,2)", "f": "float"}
ROWS = [[n, f"{DAY} {n % 24:02}:00:00", ["web", "it's", "a\\b", None][n % 4], n, n / 8] for n in range(200)]
TABLES = {
    "a": {"columns": COLUMNS, "rows": ROWS},
    "b": {"columns": COLUMNS, "rows": [r for r in ROWS if r[0] % 4]},
}


def checks(db, **time):
    a, b = (db.table(name, key="id", **time) for name in TABLES)
    return [
        dv.NotNull(table=a, column="channel"),
        dv.Unique(table=a, key="channel"),
        dv.AcceptedValues(table=a, column="channel", values=["it's", "a\\b"]),
        dv.Range(table=a, column="f", max=20),
        dv.References(table=a, key="id", to=b),
        dv.Metric(table=a, measure="sum(amount) / count(*)", by="channel", max=99),
        dv.Reconcile(source=a, target=b, measures=["count(*)", "sum(amount)", "sum(f)"]),
        dv.Diff(source=a, target=b),
        dv.Checksum(source=a, target=b),
    ]


def outcomes(checks):
    run = dv.Suite(checks=checks).run(DAY)
    return [(r.message, r.value, [c.segment for c in r.causes], len(r.rows())) for r in run]


def stand_in(engine, path):
    class StandIn(engine):
        def session(self):
            return closing(duckdb.connect(path, read_only=True))

        def execute(self, connection, sql, streaming):
            tree = sqlglot.parse_one(sql, read=self.sqlglot, error_level=sqlglot.ErrorLevel.RAISE)
            # DuckDB knows neither these collations nor the names of functions that sqlglot only passes on.
            assert not [call.name for call in tree.find_all(exp.Anonymous)]
            for collated in list(tree.find_all(exp.Collate))[::-1]:
                collated.replace(exp.paren(collated.this))
            for plus in list(tree.find_all(exp.Add)):
                if isinstance(plus.right, exp.National):
                    plus.replace(exp.DPipe(this=plus.left, expression=plus.right))
            return connection.execute(tree.sql("duckdb"))

        def column_types(self, source):
            return [(d[0], str(d[1])) for d in self.description(source)]

        def describe_stored(self, entry):
            return self.describe(self.reference(entry))

        def entries(self, qualifiers=()):
            return [Entry((name,), default=True) for name in TABLES]

        def foreign_keys(self, entry):
            return []

    return dv.Connection(StandIn("far", sa.make_url("far://")))


@pytest.mark.parametrize("kind", [SQLServer, Snowflake, BigQuery])
def test_generated_sql_parses_and_means_the_same(databases, kind):
    url = databases.on("duckdb", **TABLES)

    def all_checks(db):
        text = [
            dv.Pattern(table=db["a"], column="channel", regex=r"\w+"),
            dv.NotNull(table=db["a"], column="channel", blank=True),
        ]
        return outcomes([*checks(db, time="at"), *text])

    assert all_checks(stand_in(kind, databases[url].path)) == all_checks(dv.connect(url))


@pytest.mark.parametrize(
    "query",
    [
        "with late as (select * from a where id > 9) select id, channel from late",
        ";WITH x (n, channel) AS (select id, channel from a), [y] as (select * from X where n > 9)\n"
        "select y.channel from [y] join x as z on z.n = y.n where y.n in (select n from x) -- with x",
    ],
)
def test_sql_server_gets_no_with_inside_a_subquery(databases, query):
    db = stand_in(SQLServer, databases[databases.on("duckdb", **TABLES)].path)
    result = dv.NotNull(table=db.query(query), column="channel").run()
    assert (result.status, result.value) == ("fail", 48)
    assert "with" not in str(result.sql).lower()


def test_sql_server_refuses_a_recursive_query():
    with pytest.raises(DvkitError, match=r"recursive.*Make it a view"):
        dv.connect("mssql://").query(
            "with n (i) as (select 1 union all select i + 1 from n where i < 9) select i from n"
        ).head()


def test_sql_server_looks_keys_up_in_the_tables_own_database():
    entry = Entry(("archive", "dbo", "orders"), default=False)
    assert dv.connect("mssql://").engine.reflected(entry) == ("orders", "archive.dbo")


@pytest.mark.parametrize(
    ("regex", "sent"),
    [
        (r"(?:a|b)+?c{2}?", "'(a|b)+c{2}', 'c'"),
        (r"(?i)\(?:[(?:]\*?", r"'\\(?:[(?:]\\*?', 'i'"),
    ],
)
def test_snowflake_gets_posix_expressions(regex, sent):
    assert dv.connect("snowflake://").engine.matches("x", regex) == f"REGEXP_LIKE(x, {sent})"


@pytest.mark.parametrize(
    ("url", "title"), [("mssql://", "SQL Server"), ("snowflake://", "Snowflake"), ("bigquery://", "BigQuery")]
)
def test_urls_find_their_engines(url, title):
    assert dv.connect(url).engine.title == title


class Nameless(registry.load("sqlite")):
    name = "nameless"


@pytest.fixture
def nameless(databases):
    """A real database behind a dialect that dvkit has never heard of."""
    registry.impls["nameless"] = lambda: Nameless
    path = databases[databases.on("sqlite", **TABLES)].path
    yield (
        path,
        sa.create_engine(
            f"nameless:///{path}", creator=lambda: sqlite3.connect(path, check_same_thread=False)
        ),
    )
    del registry.impls["nameless"]


def test_an_unknown_dialect_gets_standard_sql(nameless):
    path, engine = nameless
    db = dv.connect(engine)
    assert type(db.engine) is StandardEngine
    assert outcomes(checks(db)) == outcomes(checks(dv.connect(path)))
    result = dv.Pattern(table=db["a"], column="channel", regex="x").run()
    assert (result.status, "no regular expressions" in result.message) == ("error", True)


def test_a_package_can_add_an_engine(nameless, tmp_path, monkeypatch):
    (package := tmp_path / "added-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: added\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[dvkit.engines]\nnameless = dvkit.engines.sqlite:SQLite\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert metadata.version("added") == "1.0"
    db = dv.connect(nameless[1])
    assert type(db.engine) is SQLite
    assert dv.NotNull(table=db["a"], column="channel").run().value == 50
