"""`dvkit check --plan`, and the checks that read only some days of a table."""

import re
from datetime import date, timedelta

import pytest
import yaml
from click.testing import CliRunner

import dvkit as dv
from dvkit.cli.check import command

LAST = date(2026, 3, 11)
DAYS = [LAST - timedelta(back) for back in range(60)]
SALES = {
    "columns": {"id": "int", "day": "date", "day_key": "int", "kind": "text"},
    "rows": [[n, day, int(f"{day:%Y%m%d}"), "ab"[n % 2]] for n, day in enumerate(DAYS * 2)],
}


@pytest.fixture
def check(tmp_path):
    def run(url, table, checks, *options, day=LAST):
        checks = [{"table": "sales", **each} for each in checks]
        suite = {"connections": {"db": url}, "tables": {"sales": table}, "checks": checks}
        (tmp_path / "dvkit.yml").write_text(yaml.safe_dump(suite))
        return CliRunner().invoke(command, [str(tmp_path / "dvkit.yml"), "--date", str(day), *options])

    return run


def words(sql):
    return " ".join(sql.split())


def test_a_plan_lists_the_statements_of_a_run_with_their_days(database, check, tmp_path):
    checks = [
        {"check": "not_null", "column": "id"},
        {"check": "unique", "key": "id"},
        {"check": "trend", "lookback": "40d"},
        {"check": "freshness", "max_age": "2d"},
    ]
    table = {"table": "db.sales", "time": "day_key"}
    done = check(database(sales=SALES), table, checks, "--plan", "--refresh")
    assert done.exit_code == 0, done.output
    assert "Reads sales, 2026-01-30 to 2026-03-11 (41 days)" in done.output
    assert "Reads sales, 2026-03-09 to 2026-03-11 (3 days)" in done.output
    assert re.search(r"sales, all days.*\n.*For: sales.id is unique", done.output)
    assert not (tmp_path / ".dvkit").exists()
    sent = {words(sql) for result in dv.Suite.load(tmp_path).run(LAST) for sql in result.sql}
    assert f"would send {len(sent)} statements" in done.output
    assert all(sql in words(done.output) for sql in sent)


def test_a_plan_reads_no_row(databases, check):
    url = databases.on("postgresql", sales=SALES)
    databases.execute(url, "create view trap as select * from sales where 1 / (id - id) = 1")
    checks = [
        {"check": "unique", "key": "id"},
        {"check": "distribution", "column": "kind"},
        {"check": "monitor"},
        {"check": "references", "key": "id", "to": "db.trap", "to_key": "day_key"},
    ]
    table = {"table": "db.trap", "time": "day"}
    assert check(url, table, checks, "--plan").exit_code == 0
    assert "division by zero" in check(url, table, checks).output


def test_a_plan_leaves_out_the_days_that_history_holds(databases, check):
    url = databases.on("postgresql", sales=SALES)
    arguments = (url, {"table": "db.sales", "time": "day"}, [{"check": "trend"}])

    def days_planned(*options):
        return int(re.search(r"In all, sales: (\d+) days", check(*arguments, "--plan", *options).output)[1])

    assert days_planned() > 800
    check(*arguments, day=LAST - timedelta(1))
    assert days_planned() <= 40
    assert days_planned("--refresh") > 800


def test_a_check_that_cannot_be_planned_is_named(databases, check):
    url = databases.on("sqlite", sales=SALES)
    done = check(url, {"table": "db.sales"}, [{"check": "not_null", "column": "idd"}], "--plan")
    assert done.exit_code == 2 and "Not planned" in done.output and "no column idd" in done.output


def test_a_key_that_includes_the_time_is_sought_only_in_the_window(database):
    table = dv.connect(database(sales=SALES)).table("sales", time="day", undated="ignore")
    sound = dv.Unique(table=table, key=["day", "id"]).run(LAST)
    assert sound.status == "pass" and " IN (" not in str(sound.sql)
    assert dv.Unique(table=table, key=["day", "kind"], causes=False).run(LAST).value == 1


@pytest.mark.parametrize(("days_later", "statements"), [(0, 1), (10, 2), (100, 3)])
def test_freshness_reads_older_days_only_of_a_stale_table(database, days_later, statements):
    table = dv.connect(database(sales=SALES)).table("sales", time="day")
    run = dv.Suite(checks=[dv.Freshness(table=table, max_age="1h")], causes=False)
    result = run.run(LAST + timedelta(days_later))[-1]
    assert result.value == 24 * days_later
    assert sum("max(" in sql for sql in result.sql) == statements
