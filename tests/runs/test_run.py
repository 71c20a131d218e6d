import json
from datetime import date, datetime
from decimal import Decimal
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import dvkit as dv
from dvkit import formatting
from dvkit.runs.formats import to_json
from dvkit.runs.moment import date_and_until

TABLE = dv.table(pd.DataFrame({"id": [1, 2], "v": [None, 5], "d": [date(2026, 3, 7)] * 2}), name="t")
FAILS, PASSES = (dv.NotNull(table=TABLE, column=column) for column in ("v", "id"))


def test_a_huge_cell_makes_no_huge_result(databases):
    url = databases.on("duckdb", t={"columns": {"a": "text"}, "rows": [["x" * 1_000_000]]})
    table = dv.connect(url).table("t")
    checks = [
        dv.Metric(table=table, measure="max(a)", equals="y"),
        dv.Rule(table=table, expression="cast(a as integer) > 0"),
        dv.Distribution(table=table, column="a", expected={"y": "100%"}),
    ]
    run = dv.Suite(checks=checks).run()
    assert [result.status for result in run] == ["fail", "error", "fail"]
    assert "to INT32" in run[1].message and len(run.to_json()) < 20_000


def test_the_verdict_and_the_exit_status():
    broken = dv.NotNull(table=TABLE, column="w")
    warns = dv.NotNull(table=TABLE, column="v", severity="warn")
    runs = [
        dv.Suite(checks=checks).run("2026-03-11") for checks in ([PASSES], [warns], [FAILS], [FAILS, broken])
    ]
    assert [(run.status, run.exit_status(), run.exit_status(strict=True)) for run in runs] == [
        ("pass", 0, 0),
        ("warn", 0, 1),
        ("fail", 1, 1),
        ("error", 2, 2),
    ]
    assert (
        runs[3].verdict
        == "The numbers in t (whole table) cannot be trusted yet: of 2 checks, 1 could not run and 1 failed."
    )
    runs[1].raise_for_status()
    with pytest.raises(dv.ChecksFailed, match="without v"):
        runs[2].raise_for_status()


def test_a_suite_without_checks_is_refused():
    with pytest.raises(dv.DvkitError, match="no checks"):
        dv.Suite().run()


def test_what_follows_a_warning_cannot_fail_the_run():
    run = dv.Suite(checks=[dv.NotNull(table=TABLE, column="v", severity="warn", on_fail=[FAILS])]).run()
    assert [(result.status, result.after) for result in run] == [("warn", None), ("warn", "t.v is filled")]


@pytest.mark.parametrize(
    ("day", "status"), [("2026-03-08", "skip"), ("2026-05-01", "skip"), ("2026-03-09", "fail")]
)
def test_days_that_may_be_empty(day, status):
    check = dv.NotNull(table=TABLE.replace(time="d", allow_empty=["sunday", "holidays"]), column="id")
    assert dv.Suite(checks=[check], holidays="DE").run(day).status == status


def test_a_check_alone_on_an_empty_day_still_raises():
    result = dv.NotNull(table=TABLE.replace(time="d"), column="id").run("2026-03-09")
    with pytest.raises(dv.ChecksFailed, match="t has no rows for 2026-03-09"):
        result.raise_for_status()


def test_a_check_with_a_bug_is_an_error_beside_the_others():
    class Buggy(dv.TableCheck):
        async def examine(self, scope):
            return 1 / 0

    buggy, sound = dv.Suite(checks=[Buggy(table=TABLE), PASSES]).run()
    assert (buggy.status, sound.status) == ("error", "pass") and "ZeroDivisionError" in buggy.message


def test_a_misspelt_field_in_python():
    with pytest.raises(dv.DvkitError, match="Did you mean tolerance"):
        dv.NotNull(table=TABLE, column="v", tolerence=1)


def test_a_check_prints_as_yaml_that_loads_again(databases, tmp_path):
    url = databases.on("sqlite", t={"columns": {"c": "text", "d": "date"}, "rows": [["NO", "2026-03-11"]]})
    table = dv.connect(url, name="db").table("t", time="d", derive={"e": "c || ', ${x}'"})
    follow_up = dv.Reconcile(
        source=table, target=table, measures={"n": {"measure": "count(*)", "tolerance": "1%"}}
    )
    check = dv.AcceptedValues(
        table=table, column="c", values=["007", "null", 1.5], tolerance=0.5, on_fail=[follow_up]
    )
    (tmp_path / "dvkit.yml").write_text(f"connections: {{db: '{url}'}}\nchecks:\n{check}")
    loaded = dv.Suite.load(tmp_path)
    assert str(loaded.checks[0]) == str(check)
    assert [result.status for result in loaded.run("2026-03-11")] == ["fail", "pass"]


def test_json_is_strict_and_exact():
    text = to_json(
        {"a": [Decimal("0.10000000000000000001"), float("inf"), Decimal("NaN"), date(2026, 3, 11), b"\x01"]}
    )
    assert json.loads(text, parse_float=Decimal) == {
        "a": [Decimal("0.10000000000000000001"), "Infinity", "NaN", "2026-03-11", "01"]
    }


def test_junit_keeps_names_as_text():
    run = dv.Suite(checks=[dv.NotNull(table=TABLE, column="v", name="<a>&\x00"), PASSES]).run()
    suite = ElementTree.fromstring(run.to_junit()).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase").get("name").startswith("<a>&")


def test_a_huge_cell_is_clipped_in_the_sample():
    huge = dv.table(pd.DataFrame({"s": ["x" * 10_000_000]}))
    assert (
        len(dv.Suite(checks=[dv.AcceptedValues(table=huge, column="s", values="y")]).run().to_json()) < 5000
    )


def test_the_default_date_is_yesterday_in_the_zone():
    now = datetime(2026, 3, 12, 0, 30, tzinfo=ZoneInfo("Pacific/Auckland"))
    assert date_and_until(None, None, now) == (date(2026, 3, 11), now.replace(minute=0))
    with pytest.raises(dv.DvkitError, match="Write it like"):
        date_and_until("11.03.2026", None, now)


@pytest.mark.parametrize(
    ("share", "shown"), [(0, "0%"), (0.00004, "0.004%"), (0.31, "31%"), (0.9999, "99.99%"), (1, "100%")]
)
def test_a_rare_fault_never_reads_as_none(share, shown):
    assert formatting.percent(share) == shown


@pytest.mark.parametrize("on", ["check", "table", "suite"])
def test_recheck_may_stand_wherever_a_window_may(on):
    recheck = {where: {"recheck": "2d"} if where == on else {} for where in ("check", "table", "suite")}
    table = TABLE.replace(time="d", allow_empty=True, **recheck["table"])
    checks = [dv.NotNull(table=table, column="v", **recheck["check"]), PASSES]
    run = dv.Suite(checks=checks, **recheck["suite"]).run("2026-03-09")
    assert [result.status for result in run] == ["skip", "skip", "fail", "pass"]


def test_file_settings_are_not_ignored_on_other_tables():
    with pytest.raises(dv.DvkitError, match="time_format is for files"):
        dv.connect("sqlite:///any.db").table("t", time="d", time_format="%d/%m/%Y")


def test_no_check_sums_stray_text_as_zero(databases):
    url = databases.on("sqlite", t={"columns": {"k": "int", "v": "int"}, "rows": [[1, 5], [-1, "'n/a'"]]})
    result = dv.UnknownRatio(table=dv.connect(url)["t"], column="k", measure="sum(v)").run()
    assert result.status == "error" and "text among its numbers" in result.message


@pytest.mark.parametrize("rechecked_by", ["check", "suite"])
def test_follow_ups_look_at_the_days_that_failed(rechecked_by):
    days = [date(2026, 3, day) for day in (9, 10, 10, 11)]
    source = pd.DataFrame({"id": [1, 2, 3, 4], "d": days})
    sides = {"source": source, "target": source[source.id != 3]}
    sides = {role: dv.table(frame, name=role, time="d", key="id") for role, frame in sides.items()}
    recheck = {"check": {}, "suite": {}} | {rechecked_by: {"recheck": "2d"}}
    check = dv.Reconcile(name="all", **sides, on_fail=dv.Diff(name="which", **sides), **recheck["check"])
    run = dv.Suite(checks=[check], **recheck["suite"]).run("2026-03-11")
    assert [(r.name, r.status, r.after) for r in run if r.after] == [
        ("which: 2026-03-10", "fail", "all: 2026-03-10")
    ]


def test_an_undated_follow_up_passes_the_failed_day_on():
    dated = dv.table(pd.DataFrame({"v": [None, 1], "d": [date(2026, 3, 10), date(2026, 3, 11)]}), time="d")
    last = dv.NotNull(name="last", table=dated, column="v")
    between = dv.NotNull(table=TABLE, column="v", on_fail=last)
    run = dv.Suite(checks=[dv.NotNull(table=dated, column="v", recheck="1d", on_fail=between)]).run(
        "2026-03-11"
    )
    assert (run[-1].name, run[-1].status) == ("last: 2026-03-10", "fail")
