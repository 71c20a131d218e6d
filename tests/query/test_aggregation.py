from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

import dvkit as dv

COLUMNS = {"sold": "timestamp", "shop_id": "integer", "amount": "decimal(18,2)"}
ROWS = [
    ["2025-12-31 23:30:00", 1, "0.10"],
    ["2026-01-01 00:00:00", 1, "0.20"],
    ["2026-01-31 12:00:00", 2, "-5.00"],
    ["2026-03-01 08:00:00", None, "7.05"],
    [None, 2, "100.00"],
]
SHOPS = {"columns": {"shop_id": "integer", "region": "text"}, "rows": [[1, "north"], [2, "North"]]}


@pytest.fixture
def sales(database):
    connection = dv.connect(database(sales={"columns": COLUMNS, "rows": ROWS}, shops=SHOPS))
    return connection.table(
        "sales", time="sold", lookups={"shop_id": connection.table("shops")}, derive={"twice": "shop_id * 2"}
    )


def lines(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def test_lookups_derived_columns_and_exact_decimals(sales, engine):
    frame = sales.aggregate({"revenue": "sum(amount)", "orders": "count(*)"}, by=["region", "twice"])
    number = float if engine == "sqlite" else Decimal
    assert list(frame) == ["region", "twice", "revenue", "orders"]
    assert lines(frame) == [
        ["North", 4, number("95"), 2],
        ["north", 2, number("0.3"), 2],
        [None, None, number("7.05"), 1],
    ]


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("week", [["2026-W01", 2], ["2026-W05", 1], ["2026-W09", 1], [None, 1]]),
        ("month", [["2025-12", 1], ["2026-01", 2], ["2026-03", 1], [None, 1]]),
        ("quarter", [["2025-Q4", 1], ["2026-Q1", 3], [None, 1]]),
        ("year", [["2025", 1], ["2026", 3], [None, 1]]),
    ],
)
def test_units_of_time_lose_no_row(sales, unit, expected):
    assert lines(sales.aggregate("count(*)", by=unit)) == expected


def test_a_period_and_a_zone(sales):
    assert lines(sales.aggregate("count(*)", "day", "2026-01")) == [
        [date(2026, 1, 1), 1],
        [date(2026, 1, 31), 1],
    ]
    in_tokyo = sales.replace(timezone="Asia/Tokyo")
    assert lines(in_tokyo.aggregate("count(*)", by="year")) == [["2025", 2], ["2026", 2], [None, 1]]
    with pytest.warns(UserWarning, match="no rows for 2026-02"):
        assert sales.aggregate("count(*)", "region", "2026-02").empty


def test_a_pivot_and_its_heat_map(sales):
    pivot = sales.aggregate("count(*)", by="region", across="year")
    assert list(pivot) == ["region", "2025", "2026", "empty"]
    assert lines(pivot) == [["North", None, 1, 1], ["north", 1, 1, None], [None, None, 1, None]]
    chart = dv.plots.heat_map(pivot)
    assert list(chart.data[0].z[1]) == [1, 1, None]
    assert "<img" in chart._repr_mimebundle_()["text/html"]


def test_a_snapshot_counts_at_the_end_of_each_period():
    days = pd.date_range("2026-01-30", "2026-02-03")
    stock = dv.table(pd.DataFrame({"counted": days, "units": [1, 2, 3, 4, 5]}), time="counted", snapshot=True)
    assert lines(stock.aggregate("sum(units)", by="month")) == [["2026-01", 2], ["2026-02", 5]]
    assert lines(stock.aggregate("sum(units)", period="2026-01")) == [[2]]
    with pytest.raises(dv.DvkitError, match="snapshot"):
        stock.aggregate("sum(units)")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"measures": "count(*)", "by": "email"}, "email is sensitive"),
        ({"measures": "max(email)"}, "sensitive column"),
        ({"measures": "count(*)", "by": "regoin"}, "region"),
        ({"measures": "count(*)", "by": "month"}, "no time column"),
        ({"measures": {"region": "count(*)"}, "by": "region"}, "another name"),
        ({"measures": {"n": sum}}, "SQL in a string"),
        ({"measures": {}}, "at least one measure"),
    ],
)
def test_bad_input_is_refused_clearly(arguments, said):
    table = dv.table(pd.DataFrame({"email": ["a@example.com"], "region": ["north"]}), sensitive="email")
    with pytest.raises(dv.DvkitError, match=said):
        table.aggregate(**arguments)
