"""schema and unchanged, which compare with what history remembers."""

import sqlite3
from contextlib import closing

import pytest

import dvkit as dv
from dvkit.runs.history import schema

TYPES = {
    "i": "int",
    "d": "decimal(9,2)",
    "f": "float",
    "s": "text",
    "b": "boolean",
    "day": "date",
    "at": "timestamp",
}
KINDS = ["integer", "decimal", "float", "text", "boolean", "date", "timestamp"]


@pytest.fixture
def daily(tmp_path):
    """Runs and records a check, each time for the next day."""
    days = iter(range(1, 29))
    history = f"sqlite:///{tmp_path}/history.db"
    return lambda check: dv.Suite(checks=[check], history=history).run(
        f"2026-03-{next(days):02}", record=True
    )[-1]


def test_given_types_mean_the_same_on_every_engine(database):
    table = dv.connect(database(t={"columns": TYPES}))["t"]
    columns = dict(zip(map(str.upper, TYPES), KINDS, strict=True))
    assert dv.Schema(table=table, columns=columns).run().status == "pass"
    assert dv.Schema(table=table, columns=columns | {"I": "float", "D": "integer"}).run().value == 2
    assert [dv.Schema(table=table, columns=["i"], allow_added=ok).run().value for ok in (False, True)] == [
        6,
        0,
    ]


def test_a_changed_schema_fails_until_it_is_accepted(database, daily):
    url = database(t={"columns": {"id": "int", "v": "int", "old": "text"}, "rows": [[1, 1, "a"]]})
    check = dv.Schema(table=dv.connect(url)["t"])
    assert [daily(check).status for _ in range(2)] == ["skip", "pass"]
    database.execute(
        url, "drop table t", "create table t (id int, v text, added int)", "insert into t values (1, 'a', 1)"
    )
    for _ in range(2):
        changes = {row["column"]: row["change"] for row in daily(check).sample}
        assert changes == {"v": "retyped", "old": "gone", "added": "new"}


def retype(database, url, kind):
    database.execute(url, "drop table t", f"create table t (v {kind})", "insert into t values (null)")


@pytest.mark.parametrize(
    ("engine", "before", "after", "status"),
    [
        *((e, "varchar(200)", "varchar(5)", "fail") for e in ("sqlite", "postgresql", "mariadb")),
        *((e, "varchar(200)", "varchar(400)", "pass") for e in ("sqlite", "postgresql", "mariadb")),
        *((e, "decimal(9,2)", "decimal(9,1)", "fail") for e in ("duckdb", "postgresql", "mariadb")),
        *((e, "decimal(9,2)", "decimal(5,2)", "fail") for e in ("duckdb", "postgresql", "mariadb")),
        *((e, "bigint", "smallint", "fail") for e in ("duckdb", "postgresql", "mariadb")),
        *((e, "time(6)", "time(0)", "fail") for e in ("postgresql", "mariadb")),
        ("postgresql", "varchar", "varchar(5)", "fail"),
        ("mariadb", "text", "varchar(5)", "fail"),
    ],
)
def test_a_column_may_not_get_narrower(database, daily, before, after, status):
    url = database(t={"columns": {"v": "int"}})
    retype(database, url, before)
    check = dv.Schema(table=dv.connect(url)["t"])
    assert [daily(check).status for _ in range(2)] == ["skip", "pass"]
    retype(database, url, after)
    assert [daily(check).status for _ in range(2)] == [status, status]


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_schema_remembered_without_sizes_goes_by_the_first_ones_seen(database, daily, tmp_path):
    url = database(t={"columns": {"v": "varchar(200)"}, "rows": [["a"]]})
    check = dv.Schema(table=dv.connect(url)["t"])
    daily(check)
    with closing(sqlite3.connect(tmp_path / "history.db")) as history, history:
        for name in (schema.baselines.name, schema.memos.name):
            assert history.execute(f"update {name} set memo = ?", ['{"v": "varchar"}']).rowcount == 1
    assert daily(check).status == "pass"
    retype(database, url, "varchar(5)")
    for _ in range(2):
        assert daily(check).message.endswith("v is varchar(5) instead of varchar(200)")


def test_a_files_schema_does_not_follow_the_days_values(tmp_path, daily):
    statuses = []
    for text in ["id,amount\n1,5\n", "id,amount\n1,5.125\n", "id,amount\n1,five\n"]:
        (tmp_path / "t.csv").write_text(text)
        statuses.append(daily(dv.Schema(table=tmp_path / "t.csv")).status)
    assert statuses == ["skip", "pass", "fail"]


def test_a_changed_parameter_warns_once_and_is_not_stored(database, daily, tmp_path):
    url = database(t={"columns": {"land": "text", "rate": "int"}, "rows": [["Utopia", 7], ["Erewhon", 19]]})
    check = dv.Unchanged(table=dv.connect(url)["t"])
    assert daily(check).status == "skip"
    database.execute(url, "delete from t where rate = 7", "insert into t values ('Utopia', 7)")
    assert daily(check).status == "pass"
    database.execute(url, "update t set rate = 26 - rate")
    assert [daily(check).status for _ in range(2)] == ["warn", "pass"]
    database.execute(url, "update t set rate = 0")
    assert daily(check).message.endswith("since the run for 2026-03-04, in rate")
    assert b"Utopia" not in (tmp_path / "history.db").read_bytes()


def test_a_changed_view_definition(database, daily):
    url = database(t={"columns": {"v": "int"}, "rows": [[5]]})
    database.execute(url, "create view w as select v from t where v > 1")
    check = dv.Unchanged(table=dv.connect(url)["w"], watch="definition")
    assert [daily(check).status for _ in range(2)] == ["skip", "pass"]
    database.execute(url, "drop view w", "create view w as select v from t where v > 2")
    assert daily(check).status == "warn"
    assert "not a view" in dv.Unchanged(table=dv.connect(url)["t"], watch="definition").run().message


def test_a_view_whose_definition_is_watched_may_be_empty(database):
    url = database(t={"columns": {"v": "int"}, "rows": []})
    database.execute(url, "create view w as select v from t")
    assert not dv.Unchanged(table=dv.connect(url)["w"], watch="definition").run().related
