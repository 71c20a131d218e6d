import csv
import re
from datetime import date
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dvkit as dv

DAY = "2026-03-10"
on_two_engines = pytest.mark.parametrize("engine", ["duckdb", "postgresql"])


def tables(url):
    db = dv.connect(url, name="db")
    return (db.table(name, time="day", key="id", sensitive="email") for name in ("orders", "sales"))


def reconciled(url, **fields):
    orders, sales = tables(url)
    measures = {"orders": "count(*)", "revenue": "sum(amount)"}
    return dv.Reconcile(source=orders, target=sales, measures=measures, **fields).run(DAY).explore()


def test_from_the_gap_to_the_lost_rows(shop):
    explorer = reconciled(shop)
    assert explorer.split == "channel"
    assert explorer.bars().iloc[0].to_dict() == {"source": 4, "target": 0, "gap": 4}
    assert explorer.follow("revenue").bars().loc["online", "gap"] == Decimal("60.00")
    assert sorted(explorer.narrow(channel="online").selection["id"]) == [1000, 1003, 1006, 1009]
    assert [row["id"] for row in explorer.page().rows] == [1009, 1006, 1003, 1000], "largest gap first"
    assert "online" in str(explorer.sql)
    assert list(explorer.back().go_to("2026-03-08").selection["id"]) == [801]
    assert len(explorer.narrow(channel=None).show("orders").selection) == 4


def test_pages_are_sorted_by_the_database_and_fetched_one_at_a_time(shop):
    orders, _ = tables(shop)
    explorer = orders.replace(time=None, key=()).explore().sort_by("channel", descending=True)
    pages = [explorer.turn_to(number).page() for number in range(1, 14)]
    rows = [row for page in pages for row in page.rows]
    assert [row["channel"] for row in rows] == ["store"] * 40 + ["online"] * 40 + [None] * 40
    assert len({row["id"] for row in rows}) == 120
    assert {page.total for page in pages} == {120}
    fetches = [sql for sql in explorer.result.scanner.statements if "ORDER BY" in sql]
    assert len(fetches) == 13 and all(re.search(r"LIMIT 10\b", sql) for sql in fetches)


@on_two_engines
def test_going_back_costs_no_query(shop, monkeypatch):
    explorer = reconciled(shop)
    widget = explorer.widget
    first = widget.bars.html.count("<tr"), widget.chart.figure
    explorer.narrow(channel="online").go_to("2026-03-08").go_to(DAY)
    sent = []
    monkeypatch.setattr(
        dv.connect(shop).engine.__class__, "execute", lambda *arguments: sent.append(arguments)
    )
    explorer.back()
    assert (widget.bars.html.count("<tr"), widget.chart.figure) == first
    assert explorer.page().total == 4
    assert not sent


@on_two_engines
def test_sensitive_values_stay_masked(shop, tmp_path):
    explorer = reconciled(shop)
    for side in ("offending", "orders"):
        explorer.show(side).export(tmp_path / f"{side}.csv")
        assert set(explorer.selection["email"]) == {row["email"] for row in explorer.page().rows} == {"***"}
        assert "example.com" not in (tmp_path / f"{side}.csv").read_text()
    assert "email" not in explorer.queries.columns(explorer.state)
    for move in (explorer.split_by, explorer.sort_by, lambda name: explorer.narrow({name: "0@example.com"})):
        with pytest.raises(dv.DvkitError, match="sensitive"):
            move("email")


@on_two_engines
def test_the_sql_in_view_names_no_sensitive_key(shop):
    orders, sales = (table.replace(key="email") for table in tables(shop))
    explorer = dv.Reconcile(source=orders, target=sales).run(DAY).explore()
    assert explorer.page().total == 4
    assert "IN ('***')" in str(explorer.sql) and "example.com" not in str(explorer.sql)


def test_export_writes_all_rows_keeps_formulas_as_text_and_replaces_nothing(tmp_path):
    frame = pd.DataFrame({"=note": ["=1+1", " @cmd", "plain, Köln"] * 10, "n": range(-15, 15)})
    explorer = dv.table(frame).explore()
    assert explorer.export(tmp_path / "all.csv") == explorer.export(tmp_path / "all.parquet") == 30
    with (tmp_path / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        written = list(csv.reader(file))
    assert written[:4] == [["'=note", "n"], ["'=1+1", "-15"], ["' @cmd", "-14"], ["plain, Köln", "-13"]]
    assert list(pd.read_parquet(tmp_path / "all.parquet")["=note"]) == list(frame["=note"])
    with pytest.raises(dv.DvkitError, match="exists"):
        explorer.narrow(n=1).export(tmp_path / "all.csv")
    assert len((tmp_path / "all.csv").read_bytes().splitlines()) == 31


@on_two_engines
@pytest.mark.parametrize(
    ("move", "message"),
    [
        (lambda e: e.narrow(chanel="online"), "Did you mean channel"),
        (lambda e: e.narrow(id="seven"), "holds integer values"),
        (lambda e: e.go_to("last week"), "is not a date"),
        (lambda e: e.follow("revenu"), "Did you mean revenue"),
        (lambda e: e.tune("lots"), "tolerance: give a number or a percentage"),
        (lambda e: e.show("sale"), "Did you mean sales"),
        (lambda e: e.export("rows.xls"), r"\.parquet or \.csv"),
    ],
)
def test_a_bad_move_is_explained_and_changes_nothing(shop, move, message):
    explorer = reconciled(shop)
    before = explorer.state
    with pytest.raises(dv.DvkitError, match=message):
        move(explorer)
    assert explorer.state == before


@on_two_engines
def test_rejects_that_lack_the_dimension_are_right_on_every_day(shop, database):
    database.execute(shop, "create table rejected as select id, day from orders where id in (801, 1000)")
    orders, sales = tables(shop)
    rejects = dv.connect(shop).table("rejected", time="day", key="id")
    explorer = dv.Reconcile(source=orders, target=sales, rejects=rejects).run(DAY).explore()
    assert explorer.bars().loc["online", "gap"] == len(explorer.narrow(channel="online").selection) == 3
    assert "not narrowed by channel" in explorer.widget.remark.html
    with pytest.raises(dv.DvkitError, match="not all have channel"):
        explorer.keep()
    assert set(explorer.back().go_to("2026-03-08").bars()["gap"]) == {0}


CHECKS = [
    lambda t: dv.Reconcile(
        source=t, target=t.replace(where="v > 0"), measures=["sum(v + 1)", "count(*)"], by="g"
    ),
    lambda t: dv.Range(table=t, column="v", min=1, by="g"),
    lambda t: dv.UnknownRatio(table=t, column="v", unknown=0),
    lambda t: dv.Metric(table=t, measure="avg(v)", min=2),
    lambda t: dv.RowCount(table=t, min=4),
]


@pytest.mark.parametrize("make", CHECKS)
@settings(max_examples=4)
@given(
    rows=st.lists(
        st.tuples(st.integers(1, 4), st.sampled_from("ab"), st.integers(0, 3)), min_size=10, max_size=30
    ),
    tolerance=st.sampled_from(["0%", "20%", "50%"]),
)
def test_the_slider_says_what_the_kept_check_would_have_said(make, rows, tolerance):
    rows = [(1, "a", 3), (4, "a", 0), *rows]
    frame = pd.DataFrame([(date(2026, 3, day), g, v) for day, g, v in rows], columns=["day", "g", "v"])
    explorer = make(dv.table(frame, time="day")).run("2026-03-04", causes=False).explore().tune(tolerance)
    check = explorer.keep().check
    days = [date(2026, 3, day) for day in range(1, 5)]
    assert explorer.failing_days() == [day for day in days if check.run(day, causes=False).status == "fail"]


def test_a_table_opens_on_its_last_day_and_sensitivity_finds_a_dip():
    days = pd.date_range("2020-01-01 23:30", periods=90)
    amounts = [100 + n * 7 % 5 for n in range(90)]
    amounts[80] = 93
    explorer = dv.table(pd.DataFrame({"at": days, "amount": amounts}), time="at").explore("sum(amount)")
    dip = days[80].date()
    assert explorer.day == days[-1].date()
    assert dip not in explorer.tune(0.25).failing_days()
    assert dip in explorer.tune(4).failing_days()
    assert explorer.keep().check.run(dip).status == "fail"
    with pytest.raises(dv.DvkitError, match="Did you mean amount"):
        dv.table(pd.DataFrame({"amount": amounts})).explore("sum(amont)")
