"""Spark's own types, and a user's session. See tests/support/spark.py for how to run it."""

import os
import subprocess
import sys
from itertools import islice

import databricks.sql
import pytest
from click.testing import CliRunner
from pyspark.sql.connect.session import SparkSession

import dvkit as dv
from dvkit.cli.main import cli
from tests.engines.test_other_engines import TABLES, checks, outcomes
from tests.support.servers import free_port


@pytest.fixture
def session(servers):
    return SparkSession(servers.url("spark"))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_half_past_midnight_in_berlin_is_on_that_day(session, zone):
    session.conf.set("spark.sql.session.timeZone", zone)
    session.sql("select timestamp '2026-03-11 00:30:00+01:00' as at").createTempView("t")
    rows = dv.connect(session).table("t", time="at")
    days = ("2026-03-10", "2026-03-11")
    assert [dv.RowCount(table=rows).run(day, timezone="Europe/Berlin").value for day in days] == [0, 1]
    assert session.conf.get("spark.sql.session.timeZone") == zone


def test_verdicts_hold_outside_ansi_mode(session):
    session.conf.set("spark.sql.ansi.enabled", "false")
    db = dv.connect(session)
    big = db.query(f"select {2**63 - 1} as v from range(2)")
    assert dv.Metric(table=big, measure="sum(v)", min=0).run().value == 2**64 - 2
    small, tenth = (db.query(f"select 1 as id, cast({v} as decimal(20, 10)) as v") for v in (1e-10, 0.1))
    assert dv.Diff(source=small, target=tenth, key="id").run().status == "fail"


def test_text_stays_text(session):
    texts = ["${spark.master}", "it's a\\b"]
    session.createDataFrame([(text,) for text in texts], "v string").createTempView("t")
    db = dv.connect(session)
    assert dv.AcceptedValues(table=db["t"], column="v", values=texts).run().status == "pass"
    blind_to_case = db.query("select explode(array('a', 'A')) as v").replace(
        derive={"v": "v collate utf8_lcase"}
    )
    assert dv.Unique(table=blind_to_case, key="v").run().status == "pass"


def test_partitions_add_up(session):
    session.range(0, 100_000, numPartitions=4).selectExpr("id", "id % 99990 as v").createTempView("t")
    rows = dv.connect(session).table("t", key="id")
    changed = rows.replace(derive={"v": "case when id = 7 then 0 else v end"})
    assert dv.Unique(table=rows, key="v", causes=False).run().value == 10
    assert dv.Diff(source=rows, target=changed, strategy="hash", causes=False).run().value == 1


def test_an_unreachable_server_is_an_error_that_shows_no_token():
    db = dv.connect(f"sc://127.0.0.1:{free_port()}/;token=s3cret-token")
    result = dv.RowCount(table=db["t"]).run()
    assert result.status == "error" and "Cannot connect to spark" in result.message
    assert "s3cret" not in result.message + repr(db)


CLASSIC_SESSION = """
import time
import dvkit as dv
import pandas as pd
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
spark.sql("select id, timestamp '2026-03-11 00:30:00+01:00' as at from range(9)").createTempView("t")
db = dv.connect(spark)
rows = db.table("t", key="id", time="at")
near = dv.table(pd.DataFrame({"id": range(8), "at": pd.Timestamp("2026-03-10 23:30Z")}))
print(dv.RowCount(table=rows).run("2026-03-11", timezone="Europe/Berlin").value)
print(dv.Diff(source=db["t"], target=near, key="id", strategy="stream").run().value)
endless = dv.connect(spark, timeout="5s").query("select id from range(1000000000000) where xxhash64(id) = 1")
print(dv.RowCount(table=endless).run().message)
while spark.sparkContext.statusTracker().getActiveJobsIds():
    time.sleep(0.2)
"""


def test_a_session_in_the_users_own_process(tmp_path):
    """The script ends only if the timeout has really stopped the endless job."""
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "TZ": "America/New_York"}
    command = [sys.executable, "-c", CLASSIC_SESSION]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    rows, differences, timed_out = done.stdout.splitlines()
    assert (rows, differences) == ("9", "1")
    assert "within its timeout of 5s" in timed_out


class Warehouse:
    """Stands in for the Databricks driver's connection and cursor, which hand on Arrow's values."""

    description = None

    def __init__(self, session):
        self.session = session

    def cursor(self):
        return Warehouse(self.session)

    def execute(self, sql):
        columns = [column.to_pylist() for column in self.session.sql(sql).toArrow().columns]
        self.rows = zip(*columns, strict=True)

    def fetchall(self):
        return list(self.rows)

    def fetchmany(self, size):
        return list(islice(self.rows, size))

    def close(self):
        pass


def test_a_databricks_url_gives_the_same_results_as_duckdb(databases, session, monkeypatch):
    def log_in(catalog, schema, **options):
        assert options["access_token"] == "dummy" and not options["enable_telemetry"]
        session.sql(f"use {catalog}.{schema}")
        return Warehouse(session)

    monkeypatch.setattr(databricks.sql, "connect", log_in)
    schema = databases[databases.on("spark", **TABLES)].name
    db = dv.connect(f"databricks://token:dummy@127.0.0.1?http_path=/x&catalog=spark_catalog&schema={schema}")
    near = dv.connect(databases.on("duckdb", **TABLES))
    assert outcomes(checks(db, time="at")) == outcomes(checks(near, time="at"))


def test_init_writes_no_secret_into_the_suite(databases, tmp_path, monkeypatch):
    url = databases.on("spark", **TABLES) + ";user_id=ann@example.com"
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(cli, ["init", f"{url};x-api-key=s3cret-value"]).exit_code == 0
    assert f"{url};x-api-key=${{SPARK_X_API_KEY}}" in (tmp_path / "dvkit.yml").read_text()


WAYS_TO_READ = {
    "table": lambda db: db["t"],
    "view": lambda db: db["stored_view"],
    "temporary view": lambda db: db["temporary_view"],
    "query": lambda db: db.query("with u as (select t.id from range(1) r, t) select * from u"),
    "subquery": lambda db: db["one"].replace(derive={"id": "(select min(id) from t)"}),
}


def loader_beside(databases, session):
    """A schema that the user's session is in, and a function by which another job adds a bad row."""
    rows = {"columns": {"id": "int"}, "rows": [[1]]}
    url = databases.on("spark", t=rows, one=rows)
    databases.execute(url, "create view stored_view as select * from t")
    session.sql(f"use {databases[url].name}")
    session.sql("create temporary view temporary_view as select * from t")
    return lambda: databases.execute(url, "insert into t values (-1)")


@pytest.mark.parametrize("way", WAYS_TO_READ)
def test_a_users_session_sees_what_another_job_has_loaded(databases, session, way):
    load_bad_row = loader_beside(databases, session)
    check = dv.Metric(table=WAYS_TO_READ[way](dv.connect(session)), measure="min(id)", min=0, causes=False)
    assert check.run().status == "pass"
    load_bad_row()
    result = check.run()
    assert (result.status, result.value) == ("fail", -1)


def test_what_the_user_has_cached_is_not_computed_again(session):
    session.sql("cache table draws as select java_method('java.lang.Math', 'random') as v")
    (drawn,) = session.table("draws").first()
    check = dv.AcceptedValues(table=dv.connect(session)["draws"], column="v", values=[drawn])
    assert check.run().status == "pass"
