import json
import re
import time
from datetime import date

import pandas as pd
import pytest

import dvkit as dv
from dvkit.demo import build

DAY = "2026-03-10"
on_two_engines = pytest.mark.parametrize("engine", ["duckdb", "postgresql"])


def walk(explorer, click):
    """Looks at all that a widget offers, and returns the troubles that it told of."""
    widget = explorer.widget
    panels = widget.remark, widget.bars, widget.body, widget.message
    seen = [panel.html for panel in panels]
    if "data-action" in widget.bars.html:
        explorer.narrow({explorer.split: explorer.bars().index[0]})
    for tab in ("SQL", "Keep this"):
        seen += [panel.html for panel in panels]
        click(widget, widget.tabs, tab)
    return [html for html in [*seen, widget.body.html] if "dv-note" in html]


def test_every_result_of_the_demo_can_be_walked_and_kept(demo_run, click):
    for result in demo_run:
        explorer = result.explore()
        assert not walk(explorer, click), result.name
        variables = {}
        exec(explorer.keep().python.rpartition("check.run")[0], variables)
        assert variables["check"].definition() == explorer.keep().check.definition()


@on_two_engines
@pytest.mark.parametrize(
    ("make", "status"),
    [
        (lambda t, u: dv.NotNull(table=t, column="nothing"), "error"),
        (lambda t, u: dv.NotNull(table=t, column="id", where="1 = 0"), "skip"),
        (lambda t, u: dv.NotNull(table=t.replace(time=None, dimensions=[]), column="channel"), "fail"),
        (lambda t, u: dv.Trend(table=t), "skip"),
        (lambda t, u: dv.Trend(table=t.replace(time=None)), "skip"),
        (lambda t, u: dv.Metric(table=t, measure="max(day)", min="2026-01-01"), "pass"),
        (lambda t, u: dv.Unique(table=t, key="channel"), "fail"),
        (lambda t, u: dv.Diff(source=t, target=u), "fail"),
        (lambda t, u: dv.Diff(source=t, target=t), "pass"),
        (lambda t, u: dv.Checksum(source=t, target=u), "fail"),
        (lambda t, u: dv.Reconcile(source=t, target=u, measures="max(amount)", window="7d"), "pass"),
        (lambda t, u: dv.Freshness(table=t, max_age="1d"), "pass"),
        (lambda t, u: dv.Distribution(table=t, column="channel", expected={"online": "100%"}), "fail"),
    ],
)
def test_every_kind_of_result_can_be_walked(shop, click, read, make, status):
    db = dv.connect(shop)
    result = make(*(db.table(name, time="day", key="id") for name in ("orders", "sales"))).run(DAY)
    explorer = result.explore()
    assert result.status == status
    assert result.message in read(explorer.widget.heading)
    assert not walk(explorer, click)


def test_each_table_of_a_release_can_be_walked(databases, click, read):
    def table(*amounts):
        return {"columns": {"id": "int", "amount": "int"}, "rows": list(enumerate(amounts))}

    old = dv.connect(databases.on("sqlite", orders=table(1, 2), same=table(1), gone=table(1)))
    new = dv.connect(databases.on("duckdb", orders=table(1, 3), same=table(1), born=table(1)))
    check = dv.Diff(name="release", source=old.table("*"), target=new.table("*"), keys={"absent": "id"})
    run = dv.Suite(checks=[check]).run()
    assert [result.status for result in run] == ["warn", "fail", "fail", "pass", "error"]
    for result in run:
        explorer = run.explore().open(result)
        assert result.message in read(explorer.widget.heading)
        assert not walk(explorer, click)
    assert list(run.explore().open("release: orders").selection.id) == [1]


@on_two_engines
def test_controls_and_code_move_the_same_explorer(shop, click, read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db = dv.connect(shop)
    orders, sales = (db.table(name, time="day", key="id") for name in ("orders", "sales"))
    explorer = dv.Reconcile(name="Arrival", source=orders, target=sales).run(DAY).explore()
    widget = explorer.widget
    assert read(widget.verdicts).startswith("2 of 10 days would have failed: 10 Mar and 8 Mar.")
    widget.slider.value = "10%"
    widget.day.value = date(2026, 3, 8)
    widget.wait()
    assert read(widget.verdicts).startswith("1 of 10 days would have failed: 10 Mar.")
    assert json.loads(widget.chart.figure)["layout"]["shapes"][0]["x0"] == "2026-03-07 12:00:00"
    click(widget, widget.bars, "store")
    for _ in range(2):
        click(widget, widget.body, "Export all as CSV")
    assert list(pd.read_csv("arrival-2026-03-08-store-2.csv")["id"]) == [801]
    assert "Wrote 1 row" in read(widget.message)
    explorer.back().go_to("2026-03-02").tune(None)
    assert (widget.day.value.day, widget.slider.label) == (2, "as set")
    assert read(widget.crumbs) == "All rows \u203a 2026-03-02 Back to 2026-03-10"


def test_text_from_the_data_stays_text(click):
    nasty = "<img src=x onerror=alert(1)>"
    table = dv.table(pd.DataFrame({nasty: [nasty, nasty, "b", "b"], "v": [None, None, 1, 1]}), name=nasty)
    explorer = dv.NotNull(name=nasty, table=table, column="v").run().explore().split_by(nasty)
    widget = explorer.widget
    shown = [widget.heading.html, widget.bars.html, widget.body.html, widget.tabs.html]
    explorer.narrow({nasty: nasty})
    click(widget, widget.tabs, "Keep this")
    for html in [*shown, widget.crumbs.html, widget.body.html, explorer._static()["text/html"]]:
        assert "&lt;img" in html and "<img" not in html


@on_two_engines
def test_a_failed_query_is_told_and_can_be_tried_again(shop, database, click, read):
    explorer = dv.connect(shop).table("orders", time="day").explore()
    widget = explorer.widget
    database.execute(shop, "alter table orders rename to gone")
    click(widget, widget.bars, "online")
    assert re.search(r'orders"? does not exist', read(widget.body))
    click(widget, widget.crumbs, "All rows")
    assert "1 to 10 of 12 rows" in read(widget.body)
    click(widget, widget.bars, "online")
    database.execute(shop, "alter table gone rename to orders")
    click(widget, widget.body, "Try again")
    assert "1 to 4 of 4 rows" in read(widget.body) and widget.chart.figure


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_slow_query_shows_and_can_be_stopped(shop, click, read):
    nap = {"nap": "case when day = '2026-03-09' then pg_sleep(60)::text end"}
    widget = dv.connect(shop).table("orders", time="day", derive=nap, dimensions="channel").explore().widget
    assert "dv-busy" not in widget._dom_classes
    widget.day.value = date(2026, 3, 9)
    assert any("dv-busy" in widget._dom_classes or time.sleep(0.01) for _ in range(3000))
    click(widget, widget.running, "Stop")
    assert "dv-busy" not in widget._dom_classes and "stopped" in read(widget.body)
    widget.day.value = date(2026, 3, 8)
    widget.wait()
    assert "1 to 10 of 12 rows" in read(widget.body)


@on_two_engines
def test_a_run_is_filtered_and_its_results_are_found_as_they_were_left(shop, read):
    db = dv.connect(shop)
    checks = [
        dv.NotNull(name="Ids", table=db["orders"], column="id", tags="keys"),
        dv.NotNull(name="Channels", table=db["sales"], column="channel"),
        dv.Reconcile(name="Arrival", source=db["orders"], target=db["sales"], tags="keys"),
    ]
    explorer = dv.Suite(checks=checks).run().explore()
    widget = explorer.widget
    widget.filters["table"].value = "orders"
    assert list(explorer.selection["name"]) == ["Arrival", "Ids"]
    widget.filters["status"].value = "pass"
    assert "Ids" in read(widget.listing) and "Arrival" not in read(widget.listing)
    assert [result.name for result in explorer.filter(status="fail", tag="keys").results] == ["Arrival"]
    explorer.open("Channels").narrow(day=DAY)
    assert len(explorer.selection) == 4
    assert explorer.close().open("Channels").segment == {"day": DAY}
    with pytest.raises(dv.DvkitError, match="Did you mean keys"):
        explorer.filter(tag="key")


@pytest.fixture(scope="module")
def demo_run():
    return dv.Suite.load(build(last_day=date.fromisoformat(DAY))).run(DAY)


def test_one_value_of_a_distribution_leads_on_to_its_cause(demo_run):
    explorer = demo_run["Revenue is spread over the categories as usual"].explore().narrow(category="Kitchen")
    assert explorer.split == "product" and explorer.bars()["expected"].iloc[0] == 0
    assert {"product", "category"} <= {column.name for column in explorer.page().columns[:5]}


def test_hours_run_by_the_clock_and_each_silent_one_is_marked(demo_run, click, read):
    explorer = demo_run["Store visits are at their usual level"].explore().narrow(region="North")
    widget, figures = explorer.split_by("hour of day").widget, explorer.bars()
    lines = re.findall(r'<tr class="(.*?)".*?<td class="">(\d+)<', widget.bars.html, re.S)
    assert [int(hour) for _, hour in lines] == sorted(figures.index)
    assert {int(hour) for marked, hour in lines if marked} == set(figures.index[figures["found"] == 0])
    explorer.narrow({"hour of day": 16})
    click(widget, widget.tabs, "Keep this")
    assert read(widget.body).endswith("Go back to before that step.")


def test_a_gap_is_told_in_words_and_its_clue_is_in_sight(demo_run, read):
    result = demo_run["Every order reaches the warehouse"]
    explorer = result.explore()
    assert f"{result.details['totals']['orders']['gap']} missing" in read(explorer.widget.bars)
    assert "salesperson_id" in [column.name for column in explorer.page().columns[:4]]


def test_a_share_says_whose_it_is(demo_run, read):
    explorer = demo_run["Revenue is spread over the categories as usual"].explore()
    assert read(explorer.widget.bars).startswith("category share usual share")
    explorer.split_by("channel")
    assert read(explorer.widget.bars).startswith("channel share of Garden usual share of Garden")


def test_the_selection_and_exports_have_the_columns_of_the_grid(demo_run, tmp_path):
    explorer = demo_run["Revenue is spread over the categories as usual"].explore()
    explorer.export(tmp_path / "rows.csv")
    shown = {column.name for column in explorer.page().columns}
    assert {"category", "product"} < shown
    assert set(explorer.selection) == set(pd.read_csv(tmp_path / "rows.csv")) == shown


def test_floats_that_are_amounts_show_their_cents(read):
    frame = pd.DataFrame({"amount": [34.9, 138.0], "code": [7.0, 8.0], "ratio": [0.125, 0.5]})
    assert "34.90 7 0.125 138.00 8 0.5" in read(dv.table(frame).explore().widget.body)


def test_the_noise_of_floats_shows_only_in_offending_rows(read):
    table = dv.table(pd.DataFrame({"price": [0.1, 0.05]}), derive={"amount": "price * 3"})
    assert "0.30 " in read(table.explore().widget.body)
    result = dv.Rule(table=table, expression="amount <= 0.3").run()
    assert "0.30000000000000004" in read(result.explore().widget.body)


def test_the_periods_that_would_have_failed_go_by_their_names(read):
    frame = pd.DataFrame({"day": [date(2026, 1, 5), date(2026, 2, 5)], "amount": [1, -1]})
    result = dv.Range(table=dv.table(frame, time="day"), column="amount", min=0).run(period="2026-02")
    assert "1 of 2 months would have failed: 2026-02." in read(result.explore().widget.verdicts)


def test_a_day_between_days_without_rows_shows_in_the_chart():
    frame = pd.DataFrame({"day": [date(2026, 3, day) for day in (1, 2, 5)], "amount": [1, 2, 70]})
    change = dv.table(frame, time="day").compare("sum(amount)", "2026-03-05", against="2026-03-02")
    traces = json.loads(change.explore().widget.chart.figure)["data"]
    (dots,) = [trace for trace in traces if trace.get("mode") == "markers"]
    assert list(filter(None, dots["y"])) == [70]
