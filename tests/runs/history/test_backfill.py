"""A backfill finds what a run on each date finds, with few statements."""

import random
from datetime import date, datetime, timedelta

import pytest

import dvkit as dv
from dvkit.engines.duckdb import DuckDB
from dvkit.runs.backfill import backfill

FIRST = date(2026, 3, 20)
COLUMNS = {"id": "int", "at": "timestamp", "day": "date", "shop": "text", "amount": "decimal(10,2)"}


def sales(days, faulty):
    chance, rows = random.Random(1), []
    for n in range(-30 * 12, days * 12):
        at = datetime(2026, 3, 20) + timedelta(hours=2 * n)
        if not (faulty and n // 12 == 5):
            amount = None if faulty and n % 50 == 0 else f"{chance.uniform(1, 99):.2f}"
            rows.append([n, at, at.date() - timedelta(n % 2), chance.choice(["a", "A", None]), amount])
    return {"columns": COLUMNS, "rows": rows}


def suite_over(url, folder):
    db = dv.connect(url)
    by_time, by_day = db.table("t", time="at", timezone="UTC"), db.table("t", time="day", name="days")
    checks = [
        dv.NotNull(table=[by_time, by_day], column=["id", "amount"]),
        dv.RowCount(table=by_time, where="shop = 'a' or amount > 0 or amount is null", min=0),
        dv.Metric(table=by_time, measure="sum(amount) / count(distinct shop)", min=1),
        dv.Metric(table=by_day, measure="count(*)", by="shop", min=1),
        dv.Reconcile(source=by_time, target=by_time.replace(where="id <> -5"), by="shop"),
        dv.Trend(table=by_time, measure="count(*)", tolerance="90%"),
    ]
    return dv.Suite(checks=checks, timezone="Europe/Berlin", history=str(folder / "h.db"), causes=False)


def findings(run):
    return [(r.name, r.window, r.status, r.value, r.message, r.details) for r in run]


def test_each_day_is_as_if_run_alone(database, tmp_path):
    suite = suite_over(database(t=sales(12, faulty=True)), tmp_path)
    weekly = dv.Metric(table=suite.checks[1].subject, measure="sum(amount)", min=1, window="7d")
    suite = suite.model_copy(update={"checks": (*suite.checks, weekly)})
    alone = [findings(suite.run(FIRST + timedelta(n))) for n in range(12)]
    assert {"pass", "fail", "skip"} <= {finding[2] for day in alone for finding in day}
    assert list(map(findings, backfill(suite, FIRST, FIRST + timedelta(11)))) == alone
    assert suite.past().frame()["date"].nunique() == 12


def test_an_impossible_date_counts_as_it_does_in_a_run_alone(databases, tmp_path):
    rows = [[20260226], [20260227], [20260228], [20260231], [20260301]]
    table = dv.connect(databases.on("duckdb", t={"columns": {"day": "int"}, "rows": rows})).table(
        "t", time="day"
    )
    suite = dv.Suite(checks=[dv.RowCount(table=table)], history=str(tmp_path / "h.db"))
    assert [run[0].value for run in backfill(suite, date(2026, 2, 26), date(2026, 3, 1))] == [1, 1, 2, 1]


def test_more_days_take_no_more_statements(databases, tmp_path, monkeypatch):
    url, sent, fetch = databases.on("duckdb", t=sales(31, faulty=False)), [], DuckDB.fetch
    monkeypatch.setattr(DuckDB, "fetch", lambda engine, sql: sent.append(sql) or fetch(engine, sql))

    def statements(days):
        sent.clear()
        assert {r.status for r in backfill(suite_over(url, tmp_path), FIRST, FIRST + timedelta(days))} == {
            "pass"
        }
        return len(sent)

    assert statements(29) == statements(3) > 0


def test_the_present_is_not_recorded_as_the_past(project):
    project.data("d,a", "2026-03-02,1", "2026-03-03,")
    checks = ["name: daily", "name: ever, window: all"]
    project.define(*(f"{c}, check: not_null, table: t, column: a" for c in checks), table="time: d")
    done = project.command("backfill", "--from", "2026-03-02", "--to", "2026-03-03")
    assert done.exit_code == 1 and "can be seen: ever." in done.output
    assert project.stored("name", "status") == [("daily", "pass"), ("daily", "fail")]


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ("2026-03-03", "2026-03-02", "is after the last"),
        ("2026-03-03", "2990-01-01", "has not begun"),
        ("1990-01-01", "2026-01-01", "Split the range"),
        ("soon", "2026-01-01", "not a date"),
        ("2026-01-01", "2026-01-01", "Give the tables a time"),
    ],
)
def test_a_range_that_cannot_be_filled(project, first, last, message):
    project.define("check: row_count, table: t")
    done = project.command("backfill", "--from", first, "--to", last)
    assert done.exit_code == 2 and message in done.output
