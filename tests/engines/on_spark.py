"""Spark's own types, and a user's session. See tests/support/spark.py for how to run it."""

import pytest
from pyspark.sql.connect.session import SparkSession

import dvkit as dv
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


def test_an_unreachable_server_is_an_error_that_shows_no_token():
    db = dv.connect(f"sc://127.0.0.1:{free_port()}/;token=s3cret-token")
    result = dv.RowCount(table=db["t"]).run()
    assert result.status == "error" and "Cannot connect to spark" in result.message
    assert "s3cret" not in result.message + repr(db)
