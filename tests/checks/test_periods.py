"""Calendar periods in checks, runs and history. 2026-03-11 is a Wednesday."""

import json
import random
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.csv
import pytest
from click.testing import CliRunner

import dvkit as dv
from dvkit.cli.main import cli

LAST_DAY = date(2026, 3, 31)
SHOP_WEEK = (1, 0.9, 0.9, 1, 1.4, 2, 0)


def sales(factor=lambda day, region: 1, days=730, week=SHOP_WEEK):
    """Two years of a shop that is closed on Sundays, with a row for each region and day."""
    noise = random.Random(1)
    rows = []
    for back in range(days):
        day = LAST_DAY - timedelta(back)
        for region in ("north", "south", "west"):
            amount = round(1000 * week[day.weekday()] * noise.gauss(1, 0.05) * factor(day, region))
            if amount:
                rows.append({"day": day, "region": region, "amount": amount})
    return pa.Table.from_pylist(rows)


def trend(rows, window, **fields):
    table = dv.table(rows, name="sales", time="day", allow_empty="sunday")
    return dv.Trend(table=table, measure="sum(amount)", window=window, **fields)


def halved_from(first, regions=("north", "south", "west")):
    return lambda day, region: 0.5 if str(day) >= first and region in regions else 1


@pytest.mark.parametrize(
    ("window", "day", "first"),
    [
        ("month", "2026-01-01", "2026-01-01"),
        ("month", "2026-03-07", "2026-03-01"),
        ("month", "2026-03-30", "2026-03-01"),
        ("month", "2026-03-31", "2026-03-01"),
        ("month", "2026-02", "2026-02-01"),
        ("week", "2026-03-11", "2026-03-09"),
        ("quarter", "2026-03-11", "2026-01-01"),
        ("quarter", "2026-Q1", "2026-01-01"),
    ],
)
def test_an_ordinary_period_passes_and_a_halved_one_fails(window, day, first):
    usual = trend(sales(), window).run(day)
    assert usual.status == "pass"
    assert usual.details["expected"] == pytest.approx(usual.value, rel=0.08)
    assert trend(sales(halved_from(first)), window).run(day, causes=False).status == "fail"


def test_a_month_that_starts_on_a_closed_day_expects_nothing():
    result = trend(sales(), "month").run("2026-03-01")
    assert (result.status, result.value, result.details["expected"]) == ("pass", 0, 0)


def test_a_monthly_table_goes_by_its_working_days():
    rows = sales(week=(1, 1, 1, 1, 1, 0, 0)).to_pandas()
    months = rows.groupby(rows["day"].astype(str).str[:7])["amount"].sum().reset_index()
    table = dv.table(months, time="day", window="month")
    for month in ("2026-02", "2026-03"):
        result = dv.Trend(table=table, measure="sum(amount)").run(month)
        assert result.details["expected"] == pytest.approx(result.value, rel=0.03)


def test_two_years_are_too_few_to_judge_a_year():
    result = trend(sales(), "year").run("2026-03-11")
    assert result.status == "skip"
    assert "of the 4 years that are needed" in result.message


def test_the_cause_and_the_start_of_a_lasting_change_are_named():
    rows = sales(lambda day, region: 0.1 if str(day) >= "2026-01-01" and region == "south" else 1)
    result = trend(rows, "month").run("2026-03")
    assert (result.status, result.details["since"]) == ("fail", date(2026, 1, 1))
    assert [cause.segment for cause in result.causes] == [{"region": "south"}]
    assert "3 months" in " ".join(result.why)


@pytest.mark.parametrize(("day", "status"), [("2026-02", "pass"), ("2026-03-11", "fail")])
def test_a_mix_is_compared_with_that_of_earlier_months(day, status):
    table = dv.table(sales(halved_from("2026-03-01", ["west"])), time="day")
    check = dv.Distribution(table=table, column="region", measure="sum(amount)", window="month")
    assert check.run(day).status == status


@pytest.mark.parametrize("kind", ["timestamp", "text"])
def test_months_follow_the_zone_through_clock_changes(database, kind):
    berlin = ZoneInfo("Europe/Berlin")
    starts = [datetime(2025 + n // 12, n % 12 + 1, 1, tzinfo=berlin) for n in range(16)]
    rows = []
    for start in starts:
        utc = start.astimezone(ZoneInfo("UTC")).replace(tzinfo=None)
        rows += [[str(utc), 100], [str(utc - timedelta(seconds=1)), start.month]]
    url = database(t={"columns": {"at": kind, "v": "int"}, "rows": rows})
    table = dv.connect(url).table("t", time="at", timezone="UTC", window="month")
    check = dv.Trend(table=table, measure="sum(v)")
    assert check.run("2025-10", timezone=berlin).value == 111
    whole = check.run("2026-03", timezone=berlin)
    assert list(whole.evidence.past.values[-4:, 0]) == [101, 102, 103, 104]
    assert set(check.run("2026-03-29", timezone=berlin).evidence.past.values[-12:, 0]) == {100, 103}


@pytest.mark.parametrize(("kind", "spelling"), [("int", "{}{:02}"), ("text", "{}-{:02}")])
def test_a_time_column_of_months(database, kind, spelling):
    months = [(9999, 12), (2025, 11), (2025, 12), (2026, 1), (2026, 3)]
    convert = int if kind == "int" else str
    rows = [[convert(spelling.format(*month))] for month in months]
    table = dv.connect(database(t={"columns": {"m": kind}, "rows": rows})).table("t", time="m")
    assert dv.RowCount(table=table).run(period="2025-Q4").value == 2
    assert dv.RowCount(table=table, window="month").run("2026-03-11").value == 1
    gaps = dv.Gaps(table=table, window="quarter").run("2026-Q1")
    assert gaps.message == "t has no rows in 1 of 3 months: 2026-02"
    fresh = dv.Freshness(table=table.replace(window="month"), max_age="10d").run("2026-02-05")
    assert fresh.value == 5 * 24
    for wrong in ({"date": "2026-03-01"}, {"period": ("2026-03-01", "2026-03-15")}):
        result = dv.RowCount(table=table).run(**wrong)
        assert result.status == "error"
        assert "window: month" in result.message


@pytest.mark.parametrize(("last", "status"), [(1000, "pass"), (500, "fail")])
def test_a_snapshot_is_compared_with_earlier_month_ends(last, status):
    ends = [date(2025 + n // 12, n % 12 + 1, 1) - timedelta(1) for n in range(15)]
    rows = [{"day": end, "stock": 1000 + n % 3} for n, end in enumerate(ends[:-1])]
    rows += [{"day": date(2026, 2, 10), "stock": 7}, {"day": ends[-1], "stock": last}]
    table = dv.table(pa.Table.from_pylist(rows), time="day", snapshot=True, window="month")
    result = dv.Trend(table=table, measure="sum(stock)").run("2026-02")
    assert (result.status, result.value) == (status, last)


def test_a_monthly_table_under_daily_windows_is_told_the_cure():
    rows = [{"day": date(2025, month, 1), "amount": 5} for month in range(1, 13)]
    assert trend(pa.Table.from_pylist(rows), "1d").run("2025-12-01").message.endswith("Use window: month")


def test_a_monitor_says_that_it_judges_days_and_names_the_bad_ones():
    def monitor(factor):
        rows = sales(days=200, week=[1] * 7).to_pandas()
        rows = rows.loc[rows.index.repeat(30)]
        rows = rows[[factor(day) for day in rows["day"]]]
        return dv.Monitor(table=dv.table(rows, time="day"), columns="region").run(period="2026-02")

    clean = monitor(lambda day: True)
    assert clean.status == "pass"
    assert "day by day" in clean.message
    with_gap = monitor(lambda day: day != date(2026, 2, 10))
    assert with_gap.status == "warn"
    assert "2026-02-10" in with_gap.message
    empty_at_the_end = monitor(lambda day: day != date(2026, 2, 28))
    assert empty_at_the_end.status == "fail"
    assert "On 2026-02-28: frame has no rows" in empty_at_the_end.message


def test_the_explorer_and_the_charts_step_by_the_calendar():
    rows = sales(halved_from("2026-03-01"))
    result = trend(rows, "month").run("2026-03-11")
    assert result.plot().layout.title.text.endswith("by month")
    explorer = result.explore()
    assert explorer.failing_days() == [date(2026, 3, 11)]
    assert explorer.go_to(datetime(2026, 2, 1)).day == date(2026, 2, 11)
    assert len(explorer.selection) == 3 * 9
    assert explorer.go_to("2026-01").day == date(2026, 1, 31)
    assert len(explorer.selection) == 3 * 27
    assert explorer.verdict.status == "pass"


def test_a_check_that_is_kept_from_a_period_is_run_for_that_period():
    result = trend(sales(), "1d").run(period="2026-02")
    assert 'check.run(period="2026-02")' in result.explore().keep().python


def test_a_rule_shows_only_the_same_part_of_earlier_months():
    table = dv.table(sales(), time="day", window="month")
    result = dv.Rule(table=table, expression="day <> '2026-03-03' AND day <> '2026-02-20'").run("2026-03-11")
    assert "It is new: the month before did not have it." in result.why


SUITE = """
name: shop
tables: {sales: {file: sales.csv, time: day, allow_empty: [sunday]}}
checks:
  - {name: rows, check: row_count, table: sales, recheck: 1d}
  - {name: revenue, check: trend, table: sales, measure: sum(amount), window: WINDOW}
  - {name: shape, check: schema, table: sales}
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    def shop(rows, window="1d"):
        pyarrow.csv.write_csv(rows, tmp_path / "sales.csv")
        (tmp_path / "dvkit.yml").write_text(SUITE.replace("WINDOW", window))
        return dv.Suite.load("dvkit.yml")

    monkeypatch.chdir(tmp_path)
    return shop


def command(line):
    return CliRunner().invoke(cli, line.split())


def test_a_period_has_a_history_of_its_own(shop):
    suite = shop(sales())
    suite.run("2026-02-28", record=True)
    daily = suite.past().frame()
    assert command("check --period 2026-02 --json run.json").exit_code == 0
    assert suite.past().frame().equals(daily)
    assert len(suite.past().runs()) == 1
    monthly = suite.for_period("month").past().frame(since="2026-02").set_index("name")
    assert monthly.loc["rows", "value"] == 3 * 24
    with open("run.json") as file:  # noqa: PTH123
        run = json.load(file)
    assert (run["period"], run["date"]) == ("2026-02", "2026-02-28")
    assert run["verdict"].startswith("The numbers for 2026-02 ")


def test_a_period_run_holds_a_schema_against_the_daily_one(shop):
    shop(sales()).run("2026-02-27", record=True)
    changed = shop(sales().drop_columns("region"))
    assert changed.run(period="2026-02", record=True)["shape"].status == "fail"


def test_a_period_is_accepted_with_the_command_that_the_message_names(shop):
    suite = shop(sales(halved_from("2026-02-01")))
    assert command("backfill --from 2026-01 --to 2026-02 --period month").exit_code == 1
    past = suite.for_period("month").past().frame().query("name == 'revenue'")
    assert list(past["status"]) == ["pass", "fail"]
    assert (
        "dvkit accept revenue --period 2026-03" in suite.run(period="2026-03", record=True)["revenue"].message
    )
    assert command("accept revenue --period 2026-03").exit_code == 0
    assert suite.run(period="2026-03")["revenue"].status == "pass"
    assert suite.past().runs() == []


def test_a_month_to_date_stays_accepted_while_it_keeps_its_pace(shop):
    suite = shop(sales(halved_from("2026-03-01")), "month")
    assert suite.run("2026-03-11", record=True)["revenue"].status == "fail"
    suite.past().accept("revenue")
    assert suite.run("2026-03-18")["revenue"].status == "pass"
    stopped = shop(
        sales(lambda day, _: 0.01 if str(day) > "2026-03-11" else halved_from("2026-03")(day, "west")),
        "month",
    )
    assert stopped.run("2026-03-18")["revenue"].status == "fail"


def test_a_date_ends_a_period_early_but_may_not_come_before_it(shop):
    suite = shop(sales())
    run = suite.run("2026-03-11", period="2026-Q1")
    assert (run.period, str(run["rows"].window)) == ("2026-Q1 up to 2026-03-11", "2026-01-01 to 2026-03-11")
    assert suite.run("2026-03-11", period="month").period == "2026-02"
    assert suite.run(period=("2026-03-02", "2026-03-04"))["rows"].value == 9
    assert suite.run("2026-03-11", period="2026-02").date == date(2026, 2, 28)
    with pytest.raises(dv.DvkitError, match="not in the period"):
        suite.run("2026-01-11", period="2026-02")


def test_a_period_that_is_under_way_ends_yesterday(shop):
    yesterday = datetime.now(ZoneInfo("UTC")).date() - timedelta(1)
    assert shop(sales(days=7)).for_period(yesterday.year).scope().date == yesterday
