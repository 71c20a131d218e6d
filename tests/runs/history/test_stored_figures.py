"""Learned checks take closed days from history, with the same verdicts, and notice when those change."""

import random
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta

import duckdb
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

import dvkit as dv
from dvkit.cli.main import cli
from dvkit.reports.notify.alarms import find_news
from dvkit.runs.backfill import backfill
from dvkit.tables.identity import database_identity

START = date(2026, 3, 26)
"""The date of the first run. Berlin's clocks go forward three days later."""
COLUMNS = {"day": "date", "made": "timestamp", "region": "text", "amount": "decimal(9,2)", "weight": "float"}


def on(offset):
    return START + timedelta(offset)


def sales(days=130, seed=0, rows_a_day=(10, 10)):
    chance = random.Random(seed)
    rows = []
    for day in map(on, range(-days, 20)):
        for number in range(chance.randint(*rows_a_day)):
            made = datetime(day.year, day.month, day.day, chance.randrange(24))
            rows.append([day, made, ["north", "south", None][number % 3], "10.00", chance.random()])
    return {"columns": COLUMNS, "rows": rows}


class Shop:
    """A table of ten rows and 100.00 a day, with a history of its own."""

    def __init__(self, databases, folder, engine="sqlite", data=None):
        self.url = databases.on(engine, sales=data or sales())
        self.execute = databases[self.url].execute
        self.connection = dv.connect(self.url)
        self.history = folder / "history.db"

    def table(self, name="sales", **fields):
        return self.connection.table(name, **{"time": "day", **fields})

    def suite(self, *checks, **settings):
        checks = checks or [dv.Trend(table=self.table(), measure="sum(amount)")]
        return dv.Suite(checks=checks, history=str(self.history), **{"causes": False, **settings})

    def run(self, offset, *checks, record=True, refresh=None, **settings):
        return self.suite(*checks, **settings).run(on(offset), record=record, refresh=refresh)

    def set_amount(self, amount, first, last):
        self.execute(f"update sales set amount = {amount} where day between '{on(first)}' and '{on(last)}'")

    def add_row(self, offset):
        self.execute(f"insert into sales (day, region, amount) values ('{on(offset)}', 'north', 1)")

    def stored(self, sql):
        with closing(sqlite3.connect(self.history)) as history, history:
            return history.execute(sql).fetchall()

    def series_stored(self):
        return len(self.stored("select distinct series from dvkit_figures"))


@pytest.fixture
def shop(databases, tmp_path):
    return Shop(databases, tmp_path)


def warnings(run):
    return [result.message for result in run if result.kind == "restated"]


def outcomes(run):
    assert not [result.message for result in run if result.status == "error"]
    return [(result.name, result.status, result.value, result.message, result.details) for result in run]


def past_of(result):
    return {start.date(): cell.actual for start, cell in result.evidence.backtest().items()}


@pytest.mark.parametrize(
    ("engine", "seed"), [("sqlite", 0), ("duckdb", 1), ("postgresql", 3), ("mariadb", 2)]
)
def test_verdicts_with_and_without_stored_figures_are_equal(databases, tmp_path, engine, seed):
    chance = random.Random(seed)
    data = sales(days=70, seed=seed, rows_a_day=(8, 14))
    empty_day = on(-chance.randrange(40))
    fault_begins = on(chance.randrange(-3, 4))
    data["rows"] = [row for row in data["rows"] if row[0] != empty_day]
    for row in data["rows"]:
        row[3] = str(chance.randrange(900, 1100) / (100 if row[0] < fault_begins else 20))
    shop = Shop(databases, tmp_path, engine, data)
    table = shop.table(time=["day", "made"][seed % 2], timezone="UTC", allow_empty=True)
    checks = [
        dv.Trend(table=table, measure="sum(amount)", by=chance.choice([(), "region"])),
        dv.Trend(table=table, measure=chance.choice(["avg(amount)", "max(amount)"]), lookback="45d"),
        dv.Trend(table=table, measure="count(distinct region)", where="weight > 0.7"),
        dv.Trend(table=table, window=chance.choice(["2d", "7d"]), by="region"),
        dv.Trend(table=table, window=["week", "month"][seed % 2]),
        dv.Trend(table=table, window="2d", measure="avg(amount)"),
        dv.Distribution(table=table, column="region", recheck=f"{chance.randint(1, 2)}d"),
        dv.Monitor(table=table, window=["1d", "2d"][seed // 3]),
    ]
    statuses = set()
    # Mornings in a row, a rerun, a pause, and an earlier date.
    for offset in [0, 1, 1, 12, chance.randrange(2, 12)]:
        expected = outcomes(shop.run(offset, *checks, record=False, timezone="Europe/Berlin"))
        assert outcomes(shop.run(offset, *checks, timezone="Europe/Berlin")) == expected
        statuses |= {status for _, status, *_ in expected}
    assert statuses >= {"pass", "fail"}
    assert shop.series_stored() >= 5


def test_closed_days_come_from_history_and_only_in_recorded_runs(shop):
    shop.run(0)
    shop.set_amount(20, -100, -100)
    assert past_of(shop.run(1)[0])[on(-100)] == 100
    assert past_of(shop.run(1, record=False, refresh=False)[0])[on(-100)] == 100
    assert past_of(shop.run(1, record=False)[0])[on(-100)] == 200


@pytest.mark.parametrize("window", ["14d", "month"])
def test_longer_periods_are_added_up_from_stored_days_except_the_judged_one(shop, window):
    check = dv.Trend(table=shop.table(), measure="sum(amount)", window=window)
    shop.run(0, check)
    before = shop.run(1, check, record=False)[0]
    shop.set_amount(20, -100, -100)
    shop.set_amount(20, -11, -11)
    result = shop.run(1, check)[0]
    assert result.value == before.value + 100
    assert list(past_of(result).values())[:-1] == list(past_of(before).values())[:-1]


def test_checks_still_share_their_scan_after_one_has_failed(shop):
    table = shop.table()
    checks = [dv.Trend(table=table), dv.Trend(table=table, measure="sum(amount)")]
    shop.set_amount(3, 0, 0)
    assert [result.status for result in shop.run(0, *checks)] == ["pass", "fail"]
    counted, summed = shop.run(12, *checks)
    assert [sql for sql in counted.sql if "GROUP BY" in sql] == [
        sql for sql in summed.sql if "GROUP BY" in sql
    ]


def test_the_judged_day_is_always_read(shop):
    shop.run(10)
    shop.set_amount(1, -20, -20)
    run = shop.run(-20)
    assert [(result.status, result.value) for result in run] == [("fail", 10)]


def test_a_restated_quarter_is_told_once_with_its_days_and_amount(databases, tmp_path, engine):
    shop = Shop(databases, tmp_path, engine)
    shop.run(0)
    shop.set_amount(11, -125, -36)
    run = shop.run(1)
    assert warnings(run) == [
        "The past of sales has changed on 90 days (2025-11-21 to 2026-02-18): "
        "the total amount rose by 900 (10%)"
    ]
    assert run[0].status == "warn" and run[0].details["days"] == list(map(on, range(-125, -35)))
    assert "whole" not in run.verdict
    later = shop.run(2)
    assert not warnings(later) and past_of(later[0])[on(-100)] == 110


def test_the_sample_reaches_every_old_day_in_turn(shop):
    check = dv.Trend(table=shop.table(), lookback="60d")
    shop.run(0, check)
    shop.execute(f"delete from sales where day = '{on(-49)}'")
    told = [message for offset in range(1, 8) for message in warnings(shop.run(offset, check))]
    assert told == [
        "The past of sales has changed on 1 day (2026-02-05): the number of rows fell by 10 (100%)"
    ]


def write_suite(shop, folder):
    path = folder / "dvkit.yml"
    path.write_text(
        f"connections: {{dw: '{shop.url}'}}\ntables: {{sales: {{table: dw.sales, time: day}}}}\n"
        "checks: [{check: trend, table: sales, measure: sum(amount)}]"
    )
    return path


def test_refresh_rereads_every_day(shop, tmp_path):
    path = write_suite(shop, tmp_path)

    def check(*options):
        return CliRunner().invoke(cli, ["check", str(path), "--date", str(START), *options]).output

    check()
    shop.set_amount(9, -100, -100)
    assert "has changed" not in check()
    assert "(2025-12-16): the total amount fell by 10 (10%)" in " ".join(check("--refresh").split())


def test_a_report_uses_and_refreshes_the_stored_figures(shop, tmp_path):
    path = write_suite(shop, tmp_path)
    dv.Suite.load(path).run(START, record=True)
    shop.set_amount(9, -100, -100)
    assert dv.report(path, START).status == "pass"
    report = dv.report(path, START, refresh=True)
    assert report.status == "warn" and "the total amount fell by 10" in report.page.read_text()


def test_each_kind_of_figure_says_how_it_changed(shop):
    table = shop.table()
    checks = [dv.Distribution(table=table, column="region"), dv.Trend(table=table, measure="avg(amount)")]
    shop.run(0, *checks)
    shop.execute(f"update sales set region = 'north', amount = 12 where day = '{on(-3)}'")
    (warning,) = warnings(shop.run(1, *checks))
    assert warning.endswith(
        ": 6 of the number of rows moved between days or groups; the average amount changed by up to 2"
    )


def test_a_monitor_notices_a_restated_past(shop):
    shop.run(0, dv.Monitor(table=shop.table()))
    shop.execute(f"delete from sales where day between '{on(-60)}' and '{on(-31)}' and region is null")
    (warning,) = warnings(shop.run(1, dv.Monitor(table=shop.table())))
    assert "on 30 days" in warning and "the number of rows fell by 90 (30%)" in warning
    shop.set_amount(1000, -3, -3)
    (warning,) = warnings(shop.run(2, dv.Monitor(table=shop.table())))
    assert warning.endswith("(2026-03-23): a day's count of rows by amount changed by up to 10")


def test_late_rows_within_recheck_are_no_restatement(shop):
    shop.run(0, recheck="3d")
    shop.add_row(-2)
    assert not warnings(shop.run(1, recheck="3d"))
    shop.add_row(-2)
    assert warnings(shop.run(2, recheck="3d"))


@pytest.mark.parametrize("delay", [2, 12])
def test_late_rows_within_the_usual_delay_are_no_restatement(shop, delay):
    shop.run(0)
    for offset in range(1, 11):
        for back in range(1, delay + 1):
            shop.add_row(offset - back)
        run = shop.run(offset)
        assert not warnings(run)
        assert past_of(run[0])[on(offset - delay)] == 100 + min(offset, delay)
    shop.add_row(11 - (2 * delay + 1))
    assert warnings(shop.run(11))


def test_stragglers_are_no_restatement_where_rows_are_usually_late(databases, tmp_path):
    shop = Shop(databases, tmp_path, data=sales(days=30, rows_a_day=(100, 100)))
    shop.run(0)
    shop.add_row(-4)
    assert warnings(shop.run(1))
    shop.add_row(1)
    shop.add_row(-2)
    assert not warnings(shop.run(2))
    shop.add_row(2)
    shop.execute(f"insert into sales (day, amount) values ('{on(-2)}', 500)")
    assert warnings(shop.run(3))


def test_days_that_were_loaded_twice_are_not_taken_for_late_rows(shop):
    shop.run(0)
    shop.execute(f"insert into sales select * from sales where day between '{on(-9)}' and '{on(0)}'")
    (warning,) = warnings(shop.run(1))
    assert "10 days" in warning and "rose by 100 (100%)" in warning


def test_a_punctual_table_has_no_usual_delay(shop):
    for offset in range(9):
        shop.run(offset)
    shop.add_row(8)
    assert warnings(shop.run(9))


def test_days_that_were_open_before_a_pause_are_read_again(shop):
    shop.run(0, recheck="2d")
    shop.add_row(0)
    run = shop.run(18, recheck="2d")
    assert not warnings(run) and past_of(run[0])[on(0)] == 101


def test_a_table_may_ignore_restatements(shop):
    check = dv.Trend(table=shop.table(restated="ignore"), measure="sum(amount)")
    shop.run(0, check)
    shop.set_amount(11, -125, -36)
    run = shop.run(1, check)
    assert not warnings(run) and past_of(run[0])[on(-100)] == 110


def test_a_rerun_keeps_the_warning_of_its_date(shop):
    shop.run(0)
    shop.set_amount(11, -4, -4)
    first = warnings(shop.run(1))
    assert warnings(shop.run(1)) == first != []
    shop.run(1, dv.NotNull(table=shop.table(), column="day"))
    assert shop.stored("select message from dvkit_results where kind = 'restated'") == [(first[0],)]
    shop.set_amount(8, -3, -3)
    (both,) = warnings(shop.run(1))
    assert "on 2 days" in both and "rose by 10" in both and "fell by 20" in both
    assert not warnings(shop.run(2))


@pytest.mark.parametrize("finder", ["backfill", "rerun"])
def test_a_restatement_that_a_run_of_old_dates_found_is_told_the_next_morning(shop, finder):
    shop.run(0)
    shop.set_amount(11, -120, -31)
    if finder == "backfill":
        list(backfill(shop.suite(), on(-5), on(-3)))
    else:
        assert warnings(shop.run(-5))
    (warning,) = warnings(shop.run(1))
    assert "90 days" in warning and "rose by 900" in warning
    assert not warnings(shop.run(2))


def test_each_restatement_is_news_and_none_recovers(shop):
    shop.run(0)
    known = {}
    told = []
    for offset, amount in [(1, 11), (1, 11), (2, 12), (3, 12)]:
        shop.set_amount(amount, -3, -3)
        results = shop.run(offset).to_record().results
        news = find_news(known, results, str(on(offset)), ["warn"], is_complete=True)
        known = news.open_alarms
        told.append((len(news.raised), news.recovered))
    assert told == [(1, []), (0, []), (1, []), (0, [])]


def test_rows_that_a_filter_leaves_out_are_no_change(shop):
    check = dv.Trend(table=shop.table(allow_empty=True), where="region = 'south'")
    shop.execute(f"delete from sales where day = '{on(-4)}'")
    shop.run(0, check)
    shop.add_row(-4)
    assert not warnings(shop.run(1, check))


def test_a_day_that_failed_and_was_reloaded_is_not_remembered(shop):
    shop.set_amount(3, 1, 1)
    for offset in (0, 1, 8):
        shop.run(offset)
    shop.set_amount(10, 1, 1)
    assert past_of(shop.run(9)[-1])[on(1)] == 100


def test_a_lasting_fault_that_was_reloaded_is_over(shop):
    shop.set_amount(3, -17, 0)
    assert shop.run(0)[0].details["since"] == on(-17)
    shop.set_amount(10, -17, 0)
    result = shop.run(1)[-1]
    assert (result.status, set(past_of(result).values())) == ("pass", {100})


def test_another_definition_or_database_meets_no_stored_figure(shop, databases, tmp_path):
    shop.execute("create view chosen as select * from sales", "create table regions (region text, size int)")
    shop.execute("insert into regions values ('north', 1), ('south', 2)")
    other = Shop(databases, tmp_path, data=sales(rows_a_day=(5, 5)))

    def total_long_ago(table, where=None, **settings):
        run = shop.run(0, dv.Trend(table=table, measure="sum(amount)", where=where), **settings)
        assert not warnings(run)
        return past_of(run[0])[on(-100)]

    assert total_long_ago(shop.table()) == 100
    assert total_long_ago(other.table()) == 50
    assert total_long_ago(shop.table(), where="region = 'north'") == 40
    assert total_long_ago(shop.table(where="region = 'south'")) == 30
    assert total_long_ago(shop.table(derive={"amount": "amount * 2"})) == 200
    for kept, total in (("size = 1", 40), ("size = 2", 30)):
        lookups = {"region": shop.table("regions", time=None, where=kept)}
        assert total_long_ago(shop.table(lookups=lookups), where="size > 0") == total
    for zone in ("UTC", "Asia/Tokyo"):
        total_long_ago(shop.table(time="made", timezone="UTC"), timezone=zone)
    assert total_long_ago(shop.table("chosen")) == 100
    shop.execute("drop view chosen", "create view chosen as select * from sales where region is null")
    assert total_long_ago(shop.table("chosen")) == 30


def test_a_new_password_is_the_same_connection_and_a_new_option_is_not():
    def identity(url):
        return database_identity(dv.connect(url).engine)

    first = identity("postgresql://ann:first-secret@127.0.0.1/dw")
    assert first == identity("postgresql://ann:second-secret@127.0.0.1/dw") and "secret" not in first
    assert first != identity("postgresql://ann@127.0.0.1/dw?options=-csearch_path%3Dtest")
    assert first != identity("postgresql://bob@127.0.0.1/dw")
    assert "secret" not in identity("postgresql://ann@127.0.0.1/dw?password=third-secret")
    # A password that is also the name of a database must not hide that name.
    assert identity("postgresql://ann:dw1@127.0.0.1/dw1") != identity("postgresql://ann:dw2@127.0.0.1/dw2")


def test_data_without_an_address_is_not_stored(shop, tmp_path):
    (tmp_path / "sales.csv").write_text(f"day\n{START}\n")
    memory = duckdb.connect()
    memory.execute(f"create table sales as select date '{START}' as day")
    tables = [
        dv.table(tmp_path / "sales.csv", time="day"),
        dv.table(memory.table("sales").df(), time="day"),
        dv.connect(memory).table("sales", time="day"),
        dv.connect(sa.create_engine(shop.url)).table("sales", time="day"),
    ]
    outcomes(shop.run(0, *(dv.Trend(table=table) for table in tables)))
    assert not shop.series_stored()


def test_sql_that_reads_the_clock_is_not_stored(databases, tmp_path, engine):
    shop = Shop(databases, tmp_path, engine, sales(days=3))
    shop.execute("create view so_far as select * from sales where day <= current_date")
    shop.execute("create view outer_view as select * from so_far")
    checks = [
        dv.Trend(table=shop.table(), where="made < current_timestamp"),
        dv.Trend(table=shop.table(derive={"is_past": "day < current_date"}), by="is_past"),
        dv.Trend(table=shop.table("outer_view")),
    ]
    outcomes(shop.run(0, *checks))
    assert not shop.series_stored()


def test_no_sensitive_value_is_stored_or_kept(shop):
    table = shop.table()
    checks = [
        dv.Trend(table=table),
        dv.Trend(table=table, by="region"),
        dv.Trend(table=table, measure="sum(amount)"),
        dv.Monitor(table=table),
    ]
    shop.run(0, *checks)
    assert shop.series_stored() == 4
    outcomes(shop.run(1, *checks, sensitive=["region", "amount"]))
    assert shop.stored("select distinct figures from dvkit_figures order by 1") == [("[[10.0,10]]",), ("[]",)]


def test_a_monitor_stores_only_the_lengths_and_forms_of_a_sensitive_text_of_many_values(databases, tmp_path):
    data = sales(days=60)
    rows = [[*row, f"secret{number}@example.org"] for number, row in enumerate(data["rows"])]
    shop = Shop(databases, tmp_path, data={"columns": COLUMNS | {"mail": "text"}, "rows": rows})
    for sensitive in ("region", "weight"):
        shop.run(0, dv.Monitor(table=shop.table()), sensitive=["mail", sensitive])
        assert not shop.series_stored()
    shop.run(0, dv.Monitor(table=shop.table()), sensitive=["mail"])
    assert shop.series_stored() == 1
    assert b"secret" not in shop.history.read_bytes()


def test_history_keeps_only_the_lookback_of_series_in_use(shop):
    shop.run(0)
    shop.stored("update dvkit_series set date = '2020-01-01'")
    for offset in (0, 5, 15):
        shop.run(offset, dv.Trend(table=shop.table(), lookback="40d"))
    ((first, last),) = shop.stored("select min(date), max(date) from dvkit_figures")
    assert (first, last, shop.series_stored()) == (str(on(-26)), str(on(15)), 1)


def test_a_backfill_reads_its_dates_together_and_stores_them(shop):
    runs = list(backfill(shop.suite(), on(-10), on(0)))
    assert len({sql for run in runs for sql in run[0].sql if "sum(" in sql}) == 2
    assert [outcomes(run) for run in runs] == [outcomes(shop.run(n, record=False)) for n in range(-10, 1)]
    shop.set_amount(11, -3, -3)
    assert warnings(shop.run(1))
