"""Overlapping windows of a table are read once, with the same results as from a scan for each."""

import random
from datetime import date, datetime, timedelta

import pytest

import dvkit as dv
from dvkit.query import scanner

LAST = date(2026, 4, 1)
DAYS = 90


def sales(seed=0):
    chance = random.Random(seed)
    rows = []
    for back in range(DAYS):
        day = LAST - timedelta(back)
        for _ in range(0 if back == 2 else chance.randint(8, 12)):
            at = datetime(day.year, day.month, day.day, chance.randrange(24), chance.randrange(60))
            region = chance.choice(["north", "North", "south", None])
            key = int(day.strftime("%Y%m%d"))
            rows.append([len(rows), day, at, key, region, chance.choice("abc"), chance.randrange(5)])
    names = {"id": "int", "day": "date", "made": "timestamp", "day_key": "int"}
    return {"columns": names | {"region": "text", "kind": "text", "amount": "int"}, "rows": rows}


def learned(table):
    return [
        dv.Trend(table=table, measure="sum(amount)"),
        dv.Trend(table=table, by="region"),
        dv.Distribution(table=table, column="kind"),
    ]


def statements(run):
    return {statement for result in run for statement in result.sql}


def outcomes(checks, **settings):
    run = dv.Suite(checks=checks, recheck="3d", causes=False, **settings).run(LAST)
    assert "error" not in [result.status for result in run], run
    return [(result.name, result.status, result.value, result.message, result.details) for result in run]


def test_the_groupings_and_rechecked_days_of_a_table_come_from_one_pass(database):
    db = dv.connect(database(sales=sales()))
    checks = learned(db.table("sales", time="day", allow_empty=True))
    run = dv.Suite(checks=checks, recheck="3d", causes=False).run(LAST)
    assert len(run) == 12
    long_scans = [sql for sql in statements(run) if "2024-01-" in sql]
    assert len(long_scans) == (1 if db.engine.has_grouping_sets else 3)


def test_the_rechecked_days_of_rules_come_from_one_statement(database):
    table = dv.connect(database(sales=sales())).table("sales", time="day", undated="ignore")
    checks = [dv.NotNull(table=table, column="id"), dv.Range(table=table, column="amount", min=0)]
    run = dv.Suite(checks=checks, recheck="9d").run(LAST - timedelta(3))
    assert (run.status, len(run), len(statements(run))) == ("pass", 20, 1)


@pytest.mark.parametrize(
    ("engine", "time", "window"),
    [
        ("postgresql", "day", "1d"),
        ("postgresql", "made", "6h"),
        ("duckdb", "made", "1d"),
        ("duckdb", "day", "3d"),
        ("mariadb", "day_key", "1d"),
        ("sqlite", "made", "1d"),
    ],
)
def test_results_are_those_of_a_scan_each(database, monkeypatch, engine, time, window):
    """The rechecked days hold an empty one, and the one on which Berlin's clocks go forward."""
    data = sales(seed=len(time))
    if time == "day_key":
        data["rows"].append([-1, None, None, 20260332, "south", "a", 1])
    db = dv.connect(database(sales=data))
    table = db.table("sales", time=time, timezone="UTC", allow_empty=True, derive={"same": "amount"})
    checks = [
        *learned(table),
        dv.Trend(table=table, measure="count(distinct amount)", by="kind", where="region = 'south'"),
        dv.Trend(table=table, measure="sum(10 / amount)", by="kind", where="amount > 0", lookback="70d"),
        dv.Distribution(table=table, column=["amount", "same"]),
        dv.Trend(table=table, measure="max(amount)", lookback="500d"),
        dv.Metric(table=table, measure="avg(amount)", by="region", min=2),
        dv.Metric(table=table, measure="count(distinct kind)", equals=3),
        dv.NotNull(table=table, column="region", where="kind = 'a'"),
    ]
    shared = outcomes(checks, window=window, timezone="Europe/Berlin")
    monkeypatch.setattr(scanner, "shared_passes", lambda measures: [])
    assert shared == outcomes(checks, window=window, timezone="Europe/Berlin")


def test_a_measure_that_fails_leaves_the_others_of_its_pass_alone(database):
    table = dv.connect(database(sales=sales())).table("sales", time="day")
    broken = dv.Trend(table=table, by="kind", where="no_such_function(amount) = 1")
    also_broken = dv.Trend(table=table, where="no_such_function(amount) = 1")
    run = dv.Suite(checks=[broken, also_broken, *learned(table)], causes=False).run(LAST)
    assert [result.status == "error" for result in run] == [True, True, False, False, False]
