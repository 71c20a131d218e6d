"""A change that a learned check flagged keeps failing until the figure returns or is accepted."""

import datetime as dt
import random

import numpy as np
import pandas as pd
import pytest

import dvkit as dv

DAY = dt.date(2026, 3, 11)
WEEKDAYS = [1, 1.1, 1.1, 1, 1.3, 0.6, 0.4]
KINDS = {
    "total": lambda table, **more: dv.Trend(table=table, measure="sum(v)", **more),
    "groups": lambda table, **more: dv.Trend(table=table, measure="sum(v)", by="shop", **more),
    "mix": lambda table, **more: dv.Distribution(table=table, column="shop", measure="sum(v)", **more),
}


def ago(days):
    return DAY - dt.timedelta(days)


def sales(factor, days=150, noise=0.03):
    """Shops a, b and c. `factor(days ago, shop)` scales a row, and 0 leaves it out."""
    chance = random.Random(0)
    rows = [
        (ago(n), shop, round(500 * WEEKDAYS[ago(n).weekday()] * chance.gauss(1, noise) * factor(n, shop)))
        for n in range(days)
        for shop in "abc"
    ]
    frame = pd.DataFrame([row for row in rows if row[2]], columns=["day", "shop", "v"])
    return dv.table(frame, time="day", name="sales")


def shop_c(factor, first, last=0):
    return lambda n, shop: factor if shop == "c" and last <= n <= first else 1


def check(kind, table, **more):
    return KINDS[kind](table, name="size", causes=False, **more)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("factor", [0, 3])
def test_a_change_fails_for_28_days_and_says_since_when(kind, factor):
    size = check(kind, sales(shop_c(factor, 30)))
    assert [size.run(ago(n)).status for n in (31, 30, 26, 15, 3, 0)] == ["pass", *["fail"] * 4, "pass"]
    result = size.run(ago(15))
    assert result.details["since"] == ago(30)
    assert f"off since {ago(30)}, before which" in result.message
    assert result.message.endswith("dvkit accept size")


def test_the_message_gives_the_level_before():
    rows = pd.DataFrame({"day": [ago(n) for n in range(70)], "v": [500] * 9 + [1000] * 61})
    result = dv.Trend(table=dv.table(rows, time="day"), measure="sum(v)").run(DAY)
    assert "50% below the expected 1,000" in result.message
    assert f"since {ago(8)}, before which about 1,000 was usual" in result.message


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lasted", [1, 5, 12, 26])
def test_it_passes_once_mended_and_fails_if_it_breaks_again(kind, lasted):
    def factor(n, shop):
        return 0 if shop == "c" and (10 < n <= 10 + lasted or n == 0) else 1

    size = check(kind, sales(factor))
    assert [size.run(ago(n)).status for n in (11, 10, 9, 5, 1, 0)] == ["fail", *["pass"] * 4, "fail"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_beyond_a_tolerance_stays_open_too(kind):
    size = check(kind, sales(shop_c(0.75, 20, last=1), noise=0.005), tolerance="4%")
    assert [size.run(ago(n)).status for n in (21, 20, 1, 0)] == ["pass", "fail", "fail", "pass"]


@pytest.mark.parametrize("kind", KINDS)
def test_with_history_it_fails_without_limit_and_recovers_only_when_mended(kind, tmp_path):
    size = check(kind, sales(shop_c(0, 120, last=2), days=220), lookback="70d")
    history = f"sqlite:///{tmp_path}/history.db"
    results = [size.run(ago(n), record=True, history=history) for n in (121, 120, 115, 60, 2, 1, 0)]
    assert [result.change for result in results] == [None, "new", *["still"] * 3, "recovered", None]
    assert results[4].details["since"] == ago(120)
    assert results[-1].status == "pass"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("day", [20, 19, 10])
def test_an_accepted_change_passes_from_then_on(kind, day, tmp_path):
    suite = dv.Suite(checks=[check(kind, sales(shop_c(0, 20)))], history=f"sqlite:///{tmp_path}/history.db")
    assert suite.run(ago(day), record=True)["size"].status == "fail"
    suite.past().accept("size")
    assert [suite.run(ago(n))["size"].status for n in (day, day - 1, day - 5, 0)] == ["pass"] * 4


@pytest.mark.parametrize("kind", ["groups", "mix"])
def test_an_accepted_day_does_not_cover_another_move_of_the_same_size(kind, tmp_path):
    def suite(lost):
        table = sales(lambda n, shop: 0 if (n, shop) == (0, lost) else 1)
        return dv.Suite(checks=[check(kind, table)], history=f"sqlite:///{tmp_path}/history.db")

    suite("c").run(DAY, record=True)
    suite("c").past().accept("size")
    assert [suite(lost).run(DAY)["size"].status for lost in "cb"] == ["pass", "fail"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_load_that_fails_every_wednesday_stays_open(kind):
    size = check(kind, sales(lambda n, shop: 0 if shop == "c" and n in (7, 14, 21, 28) else 1))
    assert [size.run(ago(n)).status for n in (8, 7, 6)] == ["pass", "fail", "pass"]
    mended = check(kind, sales(lambda n, shop: 0 if shop == "c" and n in (7, 14, 21) else 1))
    assert mended.run(DAY).status == "pass"


@pytest.mark.parametrize(("first", "status"), [(4, "skip"), (9, "fail")])
def test_a_closed_day_is_no_recovery(first, status):
    table = sales(lambda n, _: 0 if ago(n).weekday() == 6 else 0.5 if n <= first else 1)
    assert [check("total", table).run(ago(n)).status for n in (4, 3, 2)] == ["fail", status, "fail"]


def test_a_group_that_stays_gone_from_an_average_keeps_failing():
    size = dv.Trend(table=sales(shop_c(0, 30)), measure="avg(v)", by="shop", causes=False)
    assert [size.run(ago(n)).status for n in (31, 30, 29, 3, 0)] == ["pass", *["fail"] * 3, "pass"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_season_of_the_year_before_is_not_held_open(kind):
    def result(years):
        table = sales(lambda n, shop: 3 if shop == "c" and n % 365 <= 12 and n < 365 * years else 1, days=500)
        return check(kind, table).run(DAY)

    assert [result(years).status for years in (1, 2)] == ["fail", "pass"]


@pytest.mark.parametrize("window", ["1d", "28d", "30d"])
def test_a_monthly_table_is_not_judged_by_windows_of_days(window):
    months = pd.DataFrame(
        {"m": pd.date_range(end="2026-02-01", periods=26, freq="MS"), "v": [400] * 25 + [200]}
    )
    day = "2026-02-01" if window == "1d" else "2026-02-28"
    result = dv.Trend(table=dv.table(months, time="m"), measure="sum(v)", window=window).run(day)
    assert result.status == "skip" and "once a month" in result.message


@pytest.mark.parametrize(("window", "status"), [("1d", "skip"), ("10d", "skip"), ("7d", "fail")])
def test_a_weekly_table_is_judged_by_weeks(window, status):
    weeks = pd.DataFrame({"w": [ago(2 + 7 * n) for n in range(60)], "v": [200] + [400] * 59})
    result = dv.Trend(table=dv.table(weeks, time="w"), measure="sum(v)", window=window).run(DAY)
    assert (result.status, "once a week" in result.message) == (status, status == "skip")


@pytest.mark.parametrize(
    ("frequency", "last", "misfit", "fit"),
    [
        ("14D", "2026-03-11", "1d", "14d"),
        ("14D", "2026-03-11", "7d", "14d"),
        ("QE", "2025-12-31", "1d", "quarter"),
    ],
)
def test_rarer_loads_are_judged_only_by_the_window_that_fits(frequency, last, misfit, fit):
    loads = pd.DataFrame({"d": pd.date_range(end=last, periods=30, freq=frequency), "v": [400] * 29 + [200]})

    def result(window):
        return dv.Trend(table=dv.table(loads, time="d"), measure="sum(v)", window=window).run(last)

    assert result(misfit).status == "skip"
    assert result(misfit).message.endswith(f"Use window: {fit}")
    assert result(fit).status == "fail"


def series(noise, seed, count=160, growth=0.0):
    wobble = np.exp(noise * np.random.default_rng(seed).standard_normal(count) + growth * np.arange(count))
    return pd.Series(1000 * np.resize(WEEKDAYS, count) * wobble, pd.date_range("2024-01-01", periods=count))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("factor", "noise", "growth"),
    [(0, 0.03, 0), (0.7, 0.03, 0), (1.5, 0.03, 0), (0.3, 0.1, 0), (0.6, 0.03, 0.01)],
)
def test_backtest_marks_the_days_after_an_alarm_apart(factor, noise, growth, seed):
    values = series(noise, seed, growth=growth)
    values.iloc[90 + seed : 115] *= factor
    expected = ["pass"] * (60 + seed) + ["fail"] + ["ongoing"] * (24 - seed) + ["pass"] * 45
    assert dv.backtest(values).status.tolist()[30:] == expected


def test_quiet_night_hours_do_not_end_a_change():
    hours = pd.date_range("2024-01-01", periods=24 * 56, freq="h")
    rates = np.where((hours.hour >= 8) & (hours.hour < 20), 500, 1.5)
    rates[1000:1210] /= 3
    status = dv.backtest(pd.Series(np.random.default_rng(0).poisson(rates), hours)).status
    assert status.tolist()[999:] == ["pass", "fail"] + ["ongoing"] * 209 + ["pass"] * 134


def test_a_holiday_after_a_repair_has_its_wider_band():
    values = series(0.02, 0)
    values["2024-04-01":"2024-04-26"] *= 0.5
    values["2024-05-01"] *= 0.32
    assert (dv.backtest(values, holidays="DE").low.dropna() > 0).all()
    assert set(dv.backtest(values, holidays="DE").status["2024-04-27":]) == {"pass"}


def test_a_second_step_stays_open_for_its_own_time():
    values = series(0.02, 0)
    values.iloc[80:] *= 0.6
    values.iloc[100:] *= 0.6
    assert dv.backtest(values).status.iloc[[127, 128]].tolist() == ["ongoing", "pass"]


@pytest.mark.parametrize("method", ["learned", "classic"])
def test_no_band_depends_on_the_figure_that_it_judges(method):
    values = series(0.05, 0, count=110)
    values[values.index.day_of_week == 6] = 0
    values.iloc[[40, 47, 54, 61, 74, 75, 76, 77, 78, 82]] *= 0.3
    values.iloc[[80, 89]] *= 4
    whole = dv.backtest(values, method=method)
    for count in range(41, 100, 2):
        changed = values.iloc[:count].copy()
        changed.iloc[-1] = 7000
        edges = dv.backtest(changed, method=method)[["low", "high"]].iloc[-1]
        assert edges.tolist() == pytest.approx(whole[["low", "high"]].iloc[count - 1].tolist()), count
