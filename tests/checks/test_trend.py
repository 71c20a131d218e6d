import datetime as dt
import json
import random

import pandas as pd
import pytest

import dvkit as dv
from dvkit.analysis.evidence import trend as trend_evidence
from dvkit.analysis.forecast import forecast
from dvkit.errors import DvkitError

DAY = dt.date(2026, 3, 11)


def ago(days):
    return DAY - dt.timedelta(days)


def wobble(*seed):
    return 1 + 0.02 * random.Random(repr(seed)).gauss(0, 1)


def daily(value, days=63, groups="a"):
    """A row for each day and group, but none where `value(days ago, group)` is None."""
    rows = [(ago(n), g, value(n, g)) for n in range(days) for g in groups]
    return [(day, g, round(v * (wobble(day, g) if day != DAY else 1))) for day, g, v in rows if v is not None]


def table(rows, **fields):
    return dv.table(pd.DataFrame(rows, columns=["day", "shop", "v"]), **{"time": "day", **fields})


def trend(rows, date=DAY, **fields):
    return dv.Trend(table=table(rows), **{"measure": "sum(v)", **fields}).run(date)


def test_an_impossible_date_key_stops_nothing_and_counts_on_the_day_whose_bounds_hold_it(database):
    rows = [(int(f"{day:%Y%m%d}"), shop, v) for day, shop, v in daily(lambda *_: 1000)]
    url = database(
        t={"columns": {"day": "int", "shop": "text", "v": "int"}, "rows": [*rows, (20260231, "a", 900)]}
    )
    sales = dv.connect(url).table("t", time="day")
    check = dv.Trend(table=sales, measure="sum(v)")
    assert check.run(DAY).status == "pass"
    february = check.run("2026-02-28")
    assert (february.status, february.value) == (
        "fail",
        900 + next(v for day, _, v in rows if day == 20260228),
    )
    assert dv.Distribution(table=sales, column="shop", tolerance="5%").run(DAY).status == "pass"
    rule = dv.Range(table=sales, column="v", max=1).run(DAY)
    assert rule.why[-1].startswith("It is not new") and len(rule.plot().data[0].x) == 28
    assert len(rule.explore().failing_days()) == 28
    assert dv.Gaps(table=sales, window="99d").run(DAY).status == "pass"


@pytest.mark.parametrize(("gone_for", "named"), [(2, True), (20, False)])
def test_an_unsteady_group_that_vanishes_from_an_average_is_named(gone_for, named):
    rows = daily(lambda n, shop: None if shop == "b" and (n < gone_for or n == 40) else 100, groups="ab")
    result = trend(rows, measure="avg(v)", by="shop")
    assert ("no figure: shop = b" in result.message, result.details["not_judged"]) == (named, named)


def test_a_group_that_never_missed_a_day_fails_an_average_by_vanishing():
    def result(missed):
        rows = daily(lambda n, shop: None if shop == "b" and n in missed else 100, groups="ab")
        return trend(rows, measure="avg(v)", by="shop")

    assert result({0}).status == "fail" and "shop = b, it is without any row" in result({0}).message
    assert (result({0}).causes, result({0}).why) == ((), ())
    assert result({0, 40}).status == "pass"


def test_a_pass_takes_one_grouped_statement_and_says_what_it_could_have_seen(database):
    url = database(t={"columns": {"day": "date", "shop": "text", "v": "int"}, "rows": daily(lambda *_: 1000)})
    result = dv.Trend(table=dv.connect(url).table("t", time="day"), measure="sum(v)").run(DAY)
    assert (result.status, result.value) == ("pass", 1000)
    assert sum("GROUP BY" in sql for sql in result.sql) == 1
    details = result.details
    assert details["low"] < 1000 < details["high"]
    assert details["smallest_change"] == details["expected"] - details["low"]
    drop, rise = (abs(details[edge] / details["expected"] - 1) for edge in ("low", "high"))
    assert f"a drop of more than {drop:.0%} or a rise of more than {rise:.0%} would have" in result.message


@pytest.mark.parametrize(("window", "lost_hours", "hours"), [("6h", 4, "20 to 23"), ("1d", 10, "14 to 23")])
def test_a_load_that_stops_is_found_in_hours_and_days(database, window, lost_hours, hours):
    end = dt.datetime(2026, 3, 12)
    rows = [[end - dt.timedelta(hours=n), round(100 * wobble(n))] for n in range(lost_hours + 1, 24 * 35 + 1)]
    url = database(t={"columns": {"at": "timestamp", "v": "int"}, "rows": rows})
    check = dv.Trend(table=dv.connect(url).table("t", time="at"), measure="sum(v)", window=window)
    result = check.run(DAY, until=end) if window == "6h" else check.run(DAY)
    assert result.status == "fail"
    (cause,) = result.causes
    assert cause.segment == {"hour of day": hours}
    assert result.ask(result.evidence.within(cause.segment).cells())[()].actual == 0


def test_weeks_are_held_against_weeks(database):
    rows = daily(lambda n, shop: 300 if n < 7 and shop == "b" else 1000, days=7 * 14, groups="abcd")
    url = database(t={"columns": {"day": "date", "shop": "text", "v": "int"}, "rows": rows})
    check = dv.Trend(table=dv.connect(url).table("t", time="day"), measure="sum(v)", window="7d")
    result = check.run(DAY)
    assert result.details["expected"] == pytest.approx(28_000, rel=0.02)
    assert [cause.segment for cause in result.causes] == [{"shop": "b"}]
    assert check.run(ago(7)).status == "pass"


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, "pass"),
        ({"sensitivity": 4}, "fail"),
        ({"tolerance": "5%"}, "pass"),
        ({"tolerance": "4.9%"}, "fail"),
        ({"tolerance": 49}, "fail"),
        ({"tolerance": 50, "warn_above": 10}, "warn"),
        ({"warn_above": "1%"}, "warn"),
        ({"method": "classic"}, "fail"),
        ({"lookback": 10}, "skip"),
        ({"exclude": DAY}, "skip"),
    ],
)
def test_settings_on_a_constant_that_falls_by_a_twentieth(fields, status):
    assert trend([(ago(n), "a", 1000 if n else 950) for n in range(60)], **fields).status == status


def test_a_lower_level_does_not_switch_the_learned_limits_off():
    assert trend(daily(lambda n, _: 1000 if n else 300), warn_above="5%").status == "fail"


def test_excluded_days_teach_nothing():
    rows = daily(lambda n, _: 3000 if 1 <= n <= 12 else 1000)
    result = trend(rows, exclude=[ago(n) for n in range(1, 13)])
    assert (result.status, result.details["high"] < 1300) == ("pass", True)
    assert trend(rows, ago(1), exclude=[ago(n) for n in range(2, 13)]).details.get("since") is None


def test_groups_that_vanish_fail_and_new_ones_are_named_but_not_judged():
    rows = daily(lambda n, shop: None if (shop, n) == ("b", 0) or (shop == "c" and n) else 500, groups="abc")
    result = trend(rows, by="shop")
    assert (result.status, result.value) == ("fail", 0)
    assert [row["group"] for row in result.sample] == [{"shop": "b"}]
    assert (result.details["groups"], result.details["not_judged"]) == (2, 1)
    assert result.message.endswith("shop = c")


def test_the_groups_of_a_sensitive_column_are_masked():
    rows = daily(lambda n, shop: None if (shop, n) == ("Smith", 0) else 500, groups=["Smith", "Jones"])
    result = dv.Trend(table=table(rows, sensitive="shop"), measure="sum(v)", by="shop").run(DAY)
    assert result.status == "fail"
    assert "Smith" not in json.dumps(result.to_dict(), default=str)


def test_too_many_groups_are_refused_before_their_past_is_read():
    result = trend([(DAY, f"s{n}", 1) for n in range(10_001)], by="shop")
    assert result.status == "error"
    assert "10,001 groups" in result.message


def test_an_empty_day_fails_unless_the_table_lists_it():
    rows = daily(lambda n, _: 1000 if n else None)
    assert trend(rows).status == "fail"
    assert dv.Trend(table=table(rows, allow_empty=["wednesday"]), measure="sum(v)").run(DAY).status == "skip"


def test_days_on_which_no_row_meets_the_where_count_as_zero():
    rows = [(ago(n), "ok", 1) for n in range(40)] + [(DAY, "broken", 1)] * 50
    result = trend(rows, measure="count(*)", where="shop = 'broken'")
    assert (result.status, result.value, result.details["expected"]) == ("fail", 50, 0)


def test_an_average_has_no_figure_without_rows_and_is_explained_as_a_ratio():
    rows = daily(
        lambda n, shop: None if n % 9 == 4 else 900 if (shop, n) == ("b", 0) else 100, groups="abcde"
    )
    result = trend(rows, measure="avg(v)")
    assert result.details["expected"] == pytest.approx(100, rel=0.03)
    assert [(cause.segment, cause.actual) for cause in result.causes] == [({"shop": "b"}, 900)]
    assert trend(rows, ago(4), measure="avg(v)").status == "skip"
    assert trend(rows, measure="max(v)").why == ("It is new: the day before did not have it.",)
    assert "must be a number" in trend(rows, measure="max(day)").message


def test_missing_snapshots_are_not_zeros():
    rows = daily(lambda n, _: None if n in (1, 2, 3, 5, 7, 14, 21, 28) else 1000)
    result = dv.Trend(table=table(rows, snapshot=True), measure="sum(v)").run(DAY)
    assert result.status == "pass"
    assert result.details["low"] > 700


def test_a_baseline_lends_its_past_to_a_table_without_one():
    archive = table(daily(lambda n, _: 500 if n > 3 else None, groups="abcd"), name="archive")
    staged = table([(DAY, shop, 500) for shop in "abc"], time=None)
    result = dv.Trend(table=staged, baseline=archive, measure="sum(v)").run(DAY)
    assert result.details["expected"] == pytest.approx(2000, rel=0.03)
    assert [cause.segment for cause in result.causes] == [{"shop": "d"}]


def test_a_table_without_a_time_learns_from_recorded_runs(tmp_path):
    def run(day, shops):
        stock = table([(DAY, shop, 500 + day.day % 2) for shop in shops], time=None)
        check = dv.Trend(table=stock, measure="sum(v)", by="shop", method="classic", name="stock")
        return check.run(day, record=True, history=f"sqlite:///{tmp_path}/history.db")

    assert "too little past" in run(ago(9), "ab").message
    assert [run(ago(n), "ab").status for n in range(8, 0, -1)][-1] == "pass"
    result = run(DAY, "a")
    assert (result.status, result.details["group"]) == ("fail", {"shop": "b"})


def test_usual_figures_leave_earlier_incidents_out():
    rows = daily(lambda n, shop: 0 if shop == "b" and n in (0, 7, 21) else 500, groups="abcd")
    result = trend(rows)
    assert result.ask(result.evidence.cells(["shop"]))["b",].expected == pytest.approx(500, rel=0.03)


def test_the_past_is_judged_again_without_a_query():
    result = trend(daily(lambda n, _: 800 if n == 5 else 1000))
    line = result.ask(result.evidence.timeline())
    assert len(line) == 28
    assert line[dt.datetime(2026, 3, 11)].low == pytest.approx(result.details["low"])
    alarms = [[at.date() for at, c in result.evidence.backtest(s).items() if c.outside] for s in (0.5, 2)]
    assert alarms[0] == [] and ago(5) in alarms[1]
    assert result.scanner.statements == []


def test_a_segment_and_an_earlier_day_have_their_own_figures():
    result = trend(daily(lambda n, shop: 50 if (shop, n) == ("b", 2) else 500, groups="ab"))
    earlier = result.evidence.during(result.window.earlier(2))
    assert result.ask(earlier.cells(["shop"]))["b",].expected == pytest.approx(500, rel=0.05)
    *_, last = result.ask(earlier.within({"shop": "b"}).timeline()).values()
    assert last.outside and last.expected == pytest.approx(500, rel=0.05)


@pytest.mark.parametrize("fields", [{"sensitivity": 0}, {"method": "magic"}, {"exclude": "soon"}])
def test_bad_settings_are_refused(fields):
    with pytest.raises(DvkitError, match=next(iter(fields))):
        trend([(DAY, "a", 1)], **fields)


def test_a_window_of_centuries_has_no_past():
    assert trend(daily(lambda *_: 1000), window="9999w").status == "skip"


def test_cells_follow_a_level_that_has_fallen_far():
    result = trend(daily(lambda n, _: 10_000 if n > 6 else 400, groups="ab"))
    cells = result.ask(result.evidence.cells(["shop"])).values()
    assert sum(cell.expected for cell in cells) == pytest.approx(result.details["expected"])


def test_a_stray_row_long_before_the_launch_does_not_blunt_the_limits():
    rows = daily(lambda n, _: 600 if n == 0 else 1000, days=40)
    with_stray, without = trend([(ago(100), "a", 1), *rows]), trend(rows)
    assert (with_stray.status, with_stray.details["low"]) == ("fail", pytest.approx(without.details["low"]))


def test_trends_share_one_forecast_and_each_keeps_its_own_limits(monkeypatch):
    sales = table(daily(lambda n, shop: 1000 if n or shop == "a" else 300, groups="ab"))
    measures = ["sum(v)", "max(v)", "min(v)", "sum(v - 1000)", "avg(v)"]
    checks = [dv.Trend(table=sales, measure=measure, causes=False) for measure in measures]
    alone = [check.run(DAY) for check in checks]
    calls = []
    monkeypatch.setattr(
        trend_evidence, "forecast", lambda *given, **named: calls.append(1) or forecast(*given, **named)
    )
    run = dv.Suite(checks=checks).run(DAY)
    assert len(calls) == 1
    assert [(r.status, pytest.approx(r.details)) for r in run] == [(r.status, r.details) for r in alone]
    assert {result.status for result in run} == {"pass", "fail"}


@pytest.mark.parametrize(("day", "window"), [("2025-10-26", "1h"), ("2026-03-29", "6h")])
def test_the_hours_in_which_the_clocks_change_are_no_alarm(day, window):
    times = pd.date_range(end=f"{day} 12:00", periods=30 * 24 * 30, freq="2min", tz="UTC")
    check = dv.Trend(table=dv.table(pd.DataFrame({"ts": times}), time="ts"), window=window)
    during, after = (
        check.run(until=f"{day}T{hour}", timezone="Europe/Berlin") for hour in ("03:00", "10:00")
    )
    assert (during.status, after.status) == ("skip", "pass") and "clocks changed" in during.message


def test_a_table_that_began_in_the_middle_of_a_week_has_not_grown():
    result = trend([(ago(n), "a", 100) for n in range(200)], window="7d", tolerance=0)
    assert (result.status, result.details["expected"]) == ("pass", 700)


@pytest.mark.parametrize("measure", ["avg(v)", "10 * sum(v) / count(*)", "count(nullif(v, 0)) / count(*)"])
@pytest.mark.parametrize(("errors", "status"), [(2, "pass"), (9, "fail")])
def test_a_rate_that_was_always_zero_fails_with_more_than_a_few_events(measure, errors, status):
    rows = [(ago(n), "a", 7 * (not n and row < errors)) for n in range(40) for row in range(200)]
    result = trend(rows, measure=measure)
    assert (result.status, result.details["high"]) == (
        status,
        pytest.approx(5 * float(result.value) / errors, rel=0.01),
    )
    assert list(result.ask(result.evidence.timeline()).values())[-1].outside == (status == "fail")


@pytest.mark.parametrize(
    ("measure", "amount", "status"),
    [
        ("sum(v) / sum(1000)", 1000, "fail"),
        ("sum(v) / sum(1000)", 40, "pass"),
        ("100 * sum(v) / sum(50)", 1, "pass"),
    ],
)
def test_so_does_one_whose_rows_hold_totals(measure, amount, status):
    rows = daily(lambda n, shop: amount * ((n, shop) == (0, "a")), groups="abcdefghij")
    assert trend(rows, measure=measure).status == status
