"""What changes with the day in view, and what stays."""

import json
from datetime import date, timedelta

import pandas as pd
import pytest

import dvkit as dv

DAY = date(2026, 3, 10)
on_two_engines = pytest.mark.parametrize("engine", ["duckdb", "postgresql"])


def arrival(url):
    db = dv.connect(url)
    orders, sales = (db.table(name, time="day", key="id") for name in ("orders", "sales"))
    return dv.Reconcile(name="Arrival", source=orders, target=sales).run(DAY).explore()


def test_the_day_in_view_has_its_own_verdict_and_crumb_and_keeps_the_split(shop, click, read):
    explorer = arrival(shop)
    widget = explorer.widget
    assert read(widget.heading).startswith("Failed Arrival · 2026-03-10")
    explorer.go_to("2026-03-09")
    assert read(widget.heading).startswith("Passed Arrival · 2026-03-09")
    assert explorer.split == widget.split.value == "channel"
    explorer.narrow(channel="store").go_to("2026-03-08")
    assert (explorer.verdict.status, explorer.verdict.details["totals"]["rows"]["gap"]) == ("fail", 1)
    click(widget, widget.crumbs, "Back to 2026-03-10")
    assert (explorer.day, explorer.segment) == (DAY, {"channel": "store"})
    assert explorer.verdict is explorer.result and "Back to" not in read(widget.crumbs)


@on_two_engines
def test_a_day_without_rows_says_so_and_does_not_pass(shop, read):
    explorer = arrival(shop).go_to("2026-03-12")
    assert read(explorer.widget.bars) == "There are no rows in orders or sales for 2026-03-12."
    assert explorer.verdict.status == "fail" and "has no rows for 2026-03-12" in explorer.verdict.message
    unasked = next(each for each in explorer.result.check.run("2026-03-12").related if not each.check)
    assert unasked.explore().go_to(DAY).verdict.status == "pass"


@pytest.mark.parametrize("make", [lambda t: dv.Trend(table=t), lambda t: dv.RowCount(table=t, min=15)])
def test_the_failed_day_stays_on_the_chart(make):
    days = [DAY + timedelta(n) for n in range(-200, 20) for _ in range(1 if n == 0 else 40)]
    explorer = make(dv.table(pd.DataFrame({"day": days}), time="day")).run(DAY).explore()
    widget = explorer.widget
    for offset in (-40, -3, 15, -20, -190, -2):
        picked = explorer.go_to(DAY + timedelta(offset)).day
        charted = [time[:10] for time in json.loads(widget.chart.figure)["data"][-1]["x"]]
        assert str(picked) in charted
        is_within_reach = offset != -190
        assert (str(DAY) in charted) == (DAY in explorer.failing_days()) == is_within_reach


def test_the_verdict_of_an_hour_is_that_of_a_run_for_it():
    times = pd.date_range("2026-03-10", periods=12, freq="h")
    table = dv.table(pd.DataFrame({"at": times, "v": [None if n == 4 else 1 for n in range(12)]}), time="at")
    check = dv.NotNull(table=table, column="v", window="1h")
    explorer = check.run(until="2026-03-10T12:00", timezone="Asia/Tokyo").explore()
    statuses = [explorer.go_to(time.to_pydatetime()).verdict.status for time in times[3:6]]
    assert statuses == ["pass", "fail", "pass"]


@on_two_engines
def test_each_tab_keeps_its_order_and_page(shop, click, read):
    explorer = arrival(shop).show("orders").sort_by("amount", descending=True).turn_to(2)
    widget = explorer.widget
    for other in ("SQL", "Offending rows"):
        click(widget, widget.tabs, other)
        click(widget, widget.tabs, "Rows of orders")
        assert [row["id"] for row in explorer.page().rows] == [1001, 1000]
        assert "11 to 12 of 12 rows" in read(widget.body)
