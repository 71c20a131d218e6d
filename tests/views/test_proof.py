"""A failure's SQL runs as copied, and its CSV has the blamed columns."""

import base64
import csv
import html
import io
import re
from datetime import date, timedelta

import pandas as pd
import pytest

import dvkit as dv

DAY = "2026-03-11"
COLUMNS = {"id": "integer", "day": "date", "channel": "text", "email": "text", "amount": "integer"}
ORDERS = [[n, DAY, "=it's web" if n % 4 == 0 else "shop", f"ann{n}@example.com", n] for n in range(1, 121)]
WEB = [row[0] for row in ORDERS if row[2] != "shop"]


def markup(result):
    shown = result._repr_mimebundle_()["text/html"]
    assert "could not be" not in shown
    return shown


def statements(result):
    found = re.findall(r'<pre data-connection="(.*?)">(.*?)</pre>', markup(result), re.S)
    # An SQL client takes the semicolon off, and Trino's driver does not.
    return [(name, html.unescape(sql).removesuffix(";")) for name, sql in found]


def download(result):
    content, extent = re.search(
        r'csv;charset=utf-8;base64,(.*?)">Download (.*?) as CSV', markup(result)
    ).groups()
    return extent, list(csv.DictReader(io.StringIO(base64.b64decode(content).decode("utf-8-sig"))))


@pytest.fixture
def shop(database):
    return dv.connect(database(orders={"columns": COLUMNS, "rows": ORDERS}), name="shop")


@pytest.fixture
def sales(databases):
    arrived = [row for row in ORDERS if row[0] not in WEB]
    warehouse = dv.connect(databases.on("sqlite", sales={"columns": COLUMNS, "rows": arrived}), name="dw")
    return warehouse.table("sales", time="day", key="id")


@pytest.mark.parametrize("kind", [dv.Reconcile, dv.Diff])
def test_the_statement_returns_the_lost_rows_from_the_other_database(shop, sales, kind):
    result = kind(source=shop.table("orders", time="day", key="id"), target=sales).run(DAY)
    ((name, sql),) = statements(result)
    assert name == "shop" and sorted(row[0] for row in shop.engine.fetch(sql)) == WEB
    extent, rows = download(result)
    assert (extent, len(rows)) == ("20 of 30 rows", 20)
    assert {row.get("channel") or row["channel_source"] for row in rows} == {"'=it's web"}


def test_without_a_key_each_side_has_its_totals_under_its_own_connection(shop, sales):
    sales = sales.replace(key=())
    result = dv.Reconcile(source=shop.table("orders", time="day"), target=sales).run(DAY)
    engines = {"shop": shop.engine, "dw": sales.connection}
    totals = {name: sum(row[-1] for row in engines[name].fetch(sql)) for name, sql in statements(result)}
    assert totals == {"shop": 120, "dw": 90}


def test_a_rule_and_a_metric_give_their_rows_and_their_figure(shop):
    orders = shop.table("orders", time="day", key="id")
    rule = dv.Rule(table=orders, expression="id % 4 <> 0").run(DAY)
    assert sorted(row[0] for row in shop.engine.fetch(statements(rule)[0][1])) == WEB
    assert list(download(rule)[1][0]) == ["id", "day", "channel"]
    metric = dv.Metric(table=orders, measure="sum(amount) / count(*)", max=1).run(DAY)
    assert float(shop.engine.fetch(statements(metric)[0][1])[0][0]) == 60.5
    assert float(download(metric)[1][0]["value"]) == 60.5


@pytest.mark.parametrize("fault", ["empty", "doubled"])
def test_a_monitor_gives_the_rows_that_became_common(databases, fault):
    days = [date.fromisoformat(DAY) - timedelta(days=n) for n in range(60, 0, -1)]
    past = [[row[0], str(day), *row[2:]] for day in days for row in ORDERS]
    today = [[*row[:4], None] if row[0] in WEB else row for row in ORDERS]
    if fault == "doubled":
        today = ORDERS + [row for row in ORDERS if row[0] in WEB]
    shop = dv.connect(databases.on("duckdb", orders={"columns": COLUMNS, "rows": past + today}))
    monitor = dv.Monitor(table=shop.table("orders", time="day", key="id", sensitive="email"))
    result = monitor.run(DAY)
    assert {row[0] for row in shop.engine.fetch(statements(result)[0][1])} == set(WEB)
    assert download(result)[0] == ("20 of 30 rows" if fault == "empty" else "20 of 60 rows")


@pytest.mark.parametrize("engine", ["duckdb"])
@pytest.mark.parametrize("key", ["id", "email"])
def test_sensitive_values_are_in_no_statement_no_answer_to_one_and_no_file(shop, sales, key):
    orders = shop.table("orders", time="day", key=key, sensitive="email")
    checks = [
        dv.Reconcile(source=orders, target=sales.replace(key=(key,))),
        dv.Diff(source=orders, target=sales, key=key, columns=["amount"]),
        dv.Pattern(table=orders, column="email", regex="x.*"),
    ]
    engines = {"shop": shop.engine, "dw": sales.connection}
    for check in checks:
        result = check.run(DAY)
        answers = [engines[name].fetch(sql) for name, sql in statements(result)]
        assert result.status == "fail" and "@example" not in f"{markup(result)} {download(result)} {answers}"


def test_a_file_or_frame_has_rows_but_no_statement_that_nobody_could_run():
    result = dv.NotNull(table=pd.DataFrame({"x": [1, None]}), column="x").run()
    assert statements(result) == [] and download(result)[0] == "1 row"
