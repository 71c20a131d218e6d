"""A split by two columns."""

import pandas as pd
import pytest

import dvkit as dv
from dvkit.views import svg
from dvkit.views.chart_spec import from_dict, to_dict

DAY = "2026-03-10"


def with_size(table):
    return table.replace(derive={"size": "case when amount < 16 then '<small>' else 'large' end"})


@pytest.fixture
def explorer(shop):
    connection = dv.connect(shop)
    orders, sales = (with_size(connection.table(name, time="day", key="id")) for name in ("orders", "sales"))
    return dv.Reconcile(source=orders, target=sales).run(DAY).explore()


def test_by_code(explorer):
    explorer.split_by(["channel", "size"])
    assert explorer.bars()["gap"].loc["online"].to_dict() == {"<small>": 2, "large": 2}
    chart = explorer.queries.crosstab(explorer.state).chart
    assert (chart.rows[0], chart.shades) == ("online", [[-1, -1], [0, 0], [0, 0]])
    assert from_dict(to_dict(chart)) == chart
    assert "&lt;small&gt;" in svg.chart(chart)
    assert explorer.heat_map().layout.xaxis.ticktext == ("&lt;small&gt;", "large")
    for wrong in ([], ["size", "size"], ["size", "channel", "email"]):
        with pytest.raises(dv.DvkitError, match="two different"):
            explorer.split_by(wrong)


def test_by_clicks(explorer, click, read):
    widget = explorer.split_by("channel").widget
    widget.across.value = "size"
    widget.wait()
    assert "Target less source, by channel and size" in read(widget.bars)
    click(widget, widget.bars, "\N{MINUS SIGN}2")
    assert explorer.segment == {"channel": "online", "size": "<small>"}
    assert len(explorer.selection) == 2
    click(widget, widget.crumbs, "All rows")
    assert widget.across.value == "size"
    widget.across.value = ""
    widget.wait()
    assert explorer.bars()["gap"].to_dict() == {"online": 4, "store": 0, None: 0}


@pytest.mark.parametrize(
    ("check", "title", "text"),
    [
        (lambda table: dv.NotNull(table=table, column="amount"), "Share affected", "100%"),
        (lambda table: dv.Metric(table=table, measure="count(*)", min=1), "Value", "2"),
        (
            lambda table: dv.Trend(table=table, measure="sum(amount)"),
            "Found less expected",
            "\N{MINUS SIGN}10",
        ),
        (lambda table: dv.Distribution(table=table, column="a"), "Share less the usual one", "0%"),
    ],
)
def test_each_kind_of_evidence_says_what_the_cells_hold(check, title, text):
    days = pd.date_range(end=DAY, periods=60)
    rows = [[day, a, b, 5.0] for day in days for a in "xy" for b in "pq" for _ in range(2)]
    frame = pd.DataFrame(rows, columns=["day", "a", "b", "amount"])
    frame.iloc[-2:, -1] = None
    figure = check(dv.table(frame, time="day")).run(DAY).explore().split_by(["a", "b"]).heat_map()
    assert figure.layout.title.text == f"{title}, by a and b"
    assert text in figure.data[0].text[0]
