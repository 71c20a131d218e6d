"""Charts show the right figures, from plain data and from results."""

import datetime as dt
import json
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvkit as dv
from dvkit.views import chart_spec, figures, plots, svg
from dvkit.views.chart_layout import Area, Box, Line, lay_out
from dvkit.views.charts import charts_of
from dvkit.views.plotly_figure import PLOTLY_MIME, to_plotly
from dvkit.views.style import BLUE, VERMILION

DAYS = pd.date_range("2026-01-01", periods=70)
COLUMNS = {"id": "integer", "day": "date", "shop": "text", "place": "integer"}
ROWS = [[10 * day + n, f"2026-03-{day:02}", "ab"[n % 2], 1] for day in (8, 9, 11) for n in range(10)]


def bars(figure, trace=0):
    return dict(zip(figure.layout.yaxis.ticktext, figure.data[trace].x, strict=True))


def test_waterfall_steps_from_source_to_targets():
    figure = plots.waterfall(100, {"web": 50, "store": 30}, rejects=5)
    assert list(bars(figure).items()) == [
        ("Source", 100),
        ("Set aside", -5),
        ("Missing", -15),
        ("Target: web", 50),
        ("Target: store", 30),
    ]
    assert figure.data[0].base == (0, 100, 95, 0, 50)


def test_waterfall_tells_a_surplus_and_ignores_float_noise():
    assert bars(plots.waterfall(10, 12))["Surplus"] == 2
    assert len(bars(plots.waterfall(0.3, 0.1 + 0.2))) == 2
    mixed = figures.waterfall({"a": 1.5}, {"b": Decimal("1.25")}, {}, "")
    assert mixed.series[0].values == [1.5, -0.25, 1.25]


def test_gap_by_day_counts_an_absent_day_as_lost():
    figure = plots.gap_by_day({"2026-03-10": 5, "2026-03-11": 7}, {dt.date(2026, 3, 10): 6})
    assert (figure.data[0].x, figure.data[0].y) == (("2026-03-10", "2026-03-11"), (1, -7))


def test_shares_put_the_movers_first_and_add_up_the_rest():
    usual = dict.fromkeys(range(20), 5)
    found = bars(plots.shares(usual | {17: 10, 3: 0}, usual))
    assert list(found)[:2] == ["3", "17"] and list(found)[-1] == "12 others"
    assert sum(found.values()) == pytest.approx(1)


def test_unknown_share_marks_only_what_is_over_the_tolerance():
    figure = plots.unknown_share(pd.Series([0.01, 0.05, 0.09], DAYS[:3]), "5%")
    assert figure.data[0].marker.color == (BLUE, BLUE, VERMILION)
    assert set(figure.data[1].y) == {0.05}


def test_trend_and_backtest_find_the_one_drop():
    series = pd.Series([1000 + n * 7 % 11 for n in range(69)] + [300], DAYS)
    traces = {trace.name: trace for trace in plots.trend(series).data}
    assert traces["Outside the range"].x == ("2026-03-11",) and "Expected range" in traces
    assert bars(plots.backtest(series, [0.5, 1])) == {"Sensitivity 0.5": 1, "Sensitivity 1": 1}


def test_backtest_counts_a_lasting_drop_as_one_alarm():
    series = pd.Series([1000 + n * 7 % 11 for n in range(66)] + [300] * 4, DAYS)
    table = dv.table(pd.DataFrame({"day": DAYS, "amount": series.to_numpy()}), time="day")
    result = dv.Trend(table=table, measure="sum(amount)").run(DAYS[-1].date())
    assert bars(plots.backtest(result, [1])) == bars(plots.backtest(series, [1])) == {"Sensitivity 1": 1}


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.unknown_share(pd.Series([0.1, 0.2])), "0 is not a date"),
        (lambda: plots.shares({"a": "many"}, {"a": 1}), "Only numbers"),
        (lambda: plots.shares({}, {"a": 1}), "Give a Series or a dict"),
        (lambda: plots.gap_by_day(pd.Series([1, 2], [DAYS[0]] * 2), {DAYS[0]: 1}), "comes twice"),
        (lambda: plots.trend(pd.DataFrame({"values": [1]}, DAYS[:1])), "column named value"),
        (lambda: plots.backtest(pd.Series([1, 2], DAYS[:2])), "enough past"),
    ],
)
def test_bad_input_gets_a_message(draw, message):
    with pytest.raises(dv.DvkitError, match=message):
        draw()


def test_labels_stay_text_and_nothing_offers_an_upload():
    bundle = plots.shares({"<b>$x$</b>": 1}, {"a": 1})._repr_mimebundle_()
    assert bundle[PLOTLY_MIME]["layout"]["yaxis"]["ticktext"][0] == "&lt;b&gt;&#36;x&#36;&lt;/b&gt;"
    assert "&lt;b&gt;$x$&lt;/b&gt;" in svg.inlined(bundle["text/html"])
    assert bundle[PLOTLY_MIME]["config"]["showSendToCloud"] is False


def test_a_changed_figure_is_not_shown_as_it_was():
    assert "text/html" not in plots.differences(1, 2, 3).update_layout(title="Mine")._repr_mimebundle_()


def test_a_result_is_charted_by_day_with_empty_days_kept(database):
    table = dv.connect(database(t={"columns": COLUMNS, "rows": [*ROWS, [0, "2026-03-11", "a", -1]]})).table(
        "t", time="day"
    )
    unknown = dv.UnknownRatio(table=table, column="place", tolerance="5%").run("2026-03-11").plot().data[0]
    assert unknown.x == ("2026-03-08", "2026-03-09", "2026-03-10", "2026-03-11")
    assert unknown.y == (0, 0, None, 1 / 11)
    assert dv.RowCount(table=table).run("2026-03-11").plot().data[-2].y == (10, 10, 0, 11)


def test_groups_that_cancel_out_are_shown():
    source, target = (pd.DataFrame({"shop": shops}) for shops in (list("aab"), list("abb")))
    ((_, groups),) = charts_of([dv.Reconcile(source=source, target=target, by="shop", causes=False).run()])
    assert sorted(groups.series[0].values) == [-1, 1]


def test_charts_of_many_results_share_their_statements(databases, monkeypatch):
    connection = dv.connect(databases.on("sqlite", t={"columns": COLUMNS, "rows": ROWS}))
    table = connection.table("t", time="day")
    checks = [dv.Range(table=table, column="id", max=n) for n in range(12)]
    run = dv.Suite(checks=checks, causes=False).run("2026-03-11")
    sent, fetch = [], connection.engine.fetch
    monkeypatch.setattr(connection.engine, "fetch", lambda sql: sent.append(sql) or fetch(sql))
    assert [len(charts) for charts in charts_of(run.results)] == [1] * 12
    assert 1 <= len(sent) <= 2


@given(st.lists(st.none() | st.floats(), min_size=1, max_size=12))
def test_any_figures_are_strict_json_and_drawn_inside_the_frame(values):
    times = list(DAYS[: len(values)])
    for figure in figures.gaps(times, values, ""), figures.trend(times, values, "", values, values, values):
        json.dumps(to_plotly(figure), allow_nan=False)
        saved = json.dumps(chart_spec.to_dict(figure), allow_nan=False)
        assert chart_spec.from_dict(json.loads(saved)) == figure
        drawn = lay_out(figure)
        points = [point for mark in drawn.marks if isinstance(mark, Line | Area) for point in mark.points]
        points += [(mark.x1, mark.y1) for mark in drawn.marks if isinstance(mark, Box)]
        assert all(0 <= x <= 1.001 and 0 <= y <= drawn.height for x, y in points)


def test_a_small_share_fills_a_small_part_of_its_track():
    frame = pd.DataFrame({"shop": ["a"] * 1000 + ["b"] * 3000, "v": [None] * 50 + [1] * 3950})
    *_, by_shop = charts_of([dv.NotNull(table=dv.table(frame), column="v").run()])[0]
    (bar,) = [mark for mark in lay_out(by_shop).marks if isinstance(mark, Box) and mark.colour == VERMILION]
    assert bar.x1 == pytest.approx(0.05)


def test_clean_days_show_the_rows_that_were_examined():
    table = dv.table(pd.DataFrame({"day": DAYS.repeat(3), "v": 1}), time="day")
    for check in (dv.NotNull(table=table, column="v"), dv.Reconcile(source=table, target=table)):
        chart = charts_of([check.run(DAYS[-1].date())])[0][-1]
        assert chart.title.startswith("Rows examined") and set(chart.series[0].values) == {3}
