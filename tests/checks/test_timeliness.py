"""freshness and gaps. 2026-03-11 is a Wednesday."""

from dataclasses import replace
from datetime import datetime

import pytest

import dvkit as dv
from dvkit.runs.runner import run_checks

on_one_engine = pytest.mark.parametrize("engine", ["sqlite"])


@pytest.fixture
def dated(database):
    def dated(kind, *times, **fields):
        url = database(t={"columns": {"at": kind}, "rows": [[each] for each in times]})
        return dv.connect(url).table("t", **{"time": "at", **fields})

    return dated


def morning_run(now, *checks, **settings):
    """The results of a run without a date, started at that time."""
    scope = dv.Suite(**settings).scope(until=now)
    scope = replace(scope, now=scope.until, until=scope.until.replace(minute=0))
    return [result for result in run_checks(checks, scope) if result.check]


@pytest.mark.parametrize(
    ("kind", "times", "age"),
    [
        ("date", ["2026-03-10", "2026-03-20", "9999-12-31", None], 31.5),
        ("date", ["2026-03-12"], 0),
        ("int", [20260310, 99991231, -1], 31.5),
        ("timestamp", ["2026-03-12 06:00:00", "2026-03-12 09:00:00", "9999-12-31 00:00:00"], 1.5),
        ("text", ["2026-03-12T06:00:00+02:00", "2026-03-12T05:00:00+00:00"], 2.5),
        ("bigint", [1773295200], 1.5),
    ],
)
def test_age(dated, kind, times, age):
    (result,) = morning_run("2026-03-12 07:30", dv.Freshness(table=dated(kind, *times), max_age="2.5h"))
    assert (result.value, result.status) == (age, "pass" if age <= 2.5 else "fail")


@on_one_engine
def test_a_past_date_is_judged_as_of_its_end(dated):
    check = dv.Freshness(table=dated("timestamp", "2026-03-11 20:00:00", "2026-06-01 00:00:00"), max_age="6h")
    assert [check.run(day).value for day in ("2026-03-11", "2026-03-12")] == [4, 28]
    assert check.run(until="2026-03-11T21:00").value == 1


@on_one_engine
def test_nothing_but_placeholders_fails(dated):
    result = dv.Freshness(table=dated("date", "9999-12-31", time=None), column="at", max_age="1d").run()
    assert (result.status, result.value) == ("fail", None)


@on_one_engine
def test_age_counts_real_hours_when_the_clocks_change(dated):
    check = dv.Freshness(table=dated("date", "2026-03-28"), max_age="23h")
    assert check.run("2026-03-29", timezone="Europe/Berlin").value == 23


@on_one_engine
@pytest.mark.parametrize(
    ("now", "statuses"), [("05:59", ["pending"] * 3), ("06:00", ["fail", "skip", "fail"])]
)
def test_until_the_deadline_all_checks_of_the_table_wait(dated, now, statuses):
    table = dated("date", "2026-03-10")
    checks = (
        dv.Freshness(table=table, deadline="6:00"),
        dv.NotNull(table=table, column="at"),
        dv.Gaps(table=table),
    )
    assert [result.status for result in morning_run(f"2026-03-12 {now}", *checks)] == statuses


@on_one_engine
@pytest.mark.parametrize(
    ("newest", "now", "status"),
    [
        ("2026-04-01", "2026-04-03 09:00", "pending"),
        ("2026-04-01", "2026-04-07 05:00", "pending"),
        ("2026-04-01", "2026-04-07 07:00", "fail"),
        ("2026-04-02", "2026-04-07 07:00", "pass"),
    ],
)
def test_thursdays_rows_are_due_after_easter(dated, newest, now, status):
    check = dv.Freshness(table=dated("date", newest), deadline="06:00", business_days=True)
    assert morning_run(now, check, holidays="DE")[0].status == status


@on_one_engine
@pytest.mark.parametrize(
    ("window", "until", "status"),
    [
        ("1d", "2026-03-12T05:59", "pending"),
        ("1d", "2026-03-12T06:00", "fail"),
        ("1d", None, "fail"),
        ("6h", "2026-03-12T05:00", "fail"),
    ],
)
def test_a_deadline_goes_by_until_unless_that_ends_windows_of_hours(dated, window, until, status):
    table = dated("timestamp", "2026-03-10 12:00:00")
    checks = [dv.Freshness(name="due", table=table, deadline="6:00"), dv.NotNull(table=table, column="at")]
    run = dv.Suite(checks=checks, window=window).run("2026-03-11", until=until)
    assert (run["due"].status, run.status) == (status, status)


@on_one_engine
def test_days_off_add_no_age(dated):
    check = dv.Freshness(table=dated("date", "2026-04-02"), max_age="8h", business_days=True)
    (result,) = morning_run("2026-04-07 07:00", check, holidays="DE")
    assert (result.status, result.value) == ("pass", 7)


@on_one_engine
def test_no_rows_are_due_for_a_day_that_may_be_empty(dated):
    check = dv.Freshness(table=dated("date", "2026-03-07", allow_empty="sunday"), deadline="06:00")
    assert [check.run(day).status for day in ("2026-03-08", "2026-03-09")] == ["pass", "fail"]


def test_gaps_start_at_the_first_row_and_are_named_as_stretches(dated):
    table = dated("date", *(f"2026-03-{day:02}" for day in (2, 3, 6, 9, 11)))
    result = dv.Gaps(table=table).run("2026-03-11")
    assert (result.status, result.value, result.details["periods"]) == ("fail", 5, 10)
    assert "2026-03-10, 2026-03-07 to 2026-03-08 and 2026-03-04 to 2026-03-05" in result.message
    assert dv.Gaps(table=table, business_days=True).run("2026-03-11").value == 3
    assert dv.Gaps(table=table, window="7d").run("2026-03-11").value == 4
    assert dv.Gaps(table=table.replace(snapshot=True)).run("2026-03-11").value == 5


def test_the_hour_that_clocks_skip_is_no_gap(dated):
    table = dated(
        "timestamp", *(datetime(2026, 3, 29, hour, 30) for hour in range(24) if hour not in (2, 15))
    )
    result = dv.Gaps(table=table, window="1d", every="1h").run("2026-03-29", timezone="Europe/Berlin")
    assert (result.value, result.sample[0]["start"].hour) == (1, 15)


@on_one_engine
def test_a_deadline_holds_for_selected_checks_and_for_references_to_the_table(dated):
    late, early = dated("date", "2020-01-01"), dated("date", "2999-01-01", time=None)
    checks = [
        dv.Freshness(table=late, deadline="6:00"),
        dv.NotNull(name="own", table=late, column="at"),
        dv.References(name="far", table=early, key="at", to=late),
    ]
    run = dv.Suite(checks=checks).select(["own", "far"]).run("today")
    assert [result.status for result in run] == ["pending", "pending"]


@on_one_engine
def test_weeks_are_counted_back_from_the_end_of_the_window(dated):
    table = dated("date", "2026-01-01", "2026-02-12", "2026-02-26", "2026-03-05")
    result = dv.Gaps(table=table, every="7d").run("2026-03-11")
    assert (result.value, result.details["periods"]) == (
        1,
        4,
    ) and "2026-02-19 to 2026-02-25" in result.message
