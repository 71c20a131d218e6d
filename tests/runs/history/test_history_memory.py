"""What checks recall: where they stopped, their baseline, their figures and the accepted days."""

from datetime import date, timedelta

import pandas as pd
import pytest

NEW_ROWS = "name: filled, check: not_null, table: t, column: a, window: since_last_run"


class Loads:
    def __init__(self, project, loaded_at="at"):
        self.project, self.rows = project, []
        project.define(NEW_ROWS, table=f"time: d, loaded_at: {loaded_at}")

    def add(self, hour, value, day="2026-03-02"):
        self.rows.append(f"{day},2026-03-02 {hour:02}:30:00,{value}")
        self.project.data("d,at,a", *self.rows)

    def until(self, hour):
        result = self.project.suite.run(until=f"2026-03-02T{hour:02}:00", record=True)["filled"]
        return result.status, result.details.get("rows")


def test_since_last_run_sees_each_row_once_and_a_rerun_sees_them_again(anywhere):
    loads = Loads(anywhere)
    loads.add(1, 1)
    loads.add(2, "")
    assert [loads.until(3), loads.until(3)] == [("fail", 2), ("fail", 2)]
    loads.add(4, 1, day="2020-01-01")
    assert [loads.until(6), loads.until(6), loads.until(3)] == [("pass", 1), ("pass", 1), ("fail", 2)]


def test_a_row_that_is_committed_after_its_window_was_read_is_examined_by_the_next_run(anywhere):
    loads = Loads(anywhere)
    loads.add(1, 1)
    loads.until(3)
    loads.add(4, 1)
    assert loads.until(6) == ("pass", 1)
    loads.add(5, "")
    loads.add(7, 1)
    assert [loads.until(9), loads.until(9)] == [("fail", 3), ("fail", 3)]
    loads.add(10, 1)
    assert loads.until(12) == ("pass", 1)


@pytest.mark.parametrize(("days_late", "rows_read"), [(1, 3), (2, 4), (6, 10), (20, 34), (900, 42)])
def test_an_event_is_examined_however_late_it_comes(project, days_late, rows_read):
    project.define(NEW_ROWS, table="time: d")
    day = date(2026, 3, 11)
    rows = [f"{day - timedelta(back)},1" for back in range(-1, 41)]
    project.data("d,a", *rows)
    for back in (2, 1):
        assert project.suite.run(day - timedelta(back), record=True)["filled"].status == "pass"
    project.data("d,a", *rows, f"{day - timedelta(days_late)},")
    late = project.suite.run(day, record=True)["filled"]
    assert (late.status, late.value, late.details["rows"]) == ("fail", 1, rows_read)
    assert "1 row came late" in late.message
    after = project.suite.run(day + timedelta(1), record=True)["filled"]
    assert (after.status, after.details["rows"]) == ("pass", 1)


def test_a_purge_of_old_rows_neither_hides_a_late_row_nor_has_all_read_again(project):
    project.define(NEW_ROWS, table="time: d")
    project.data("d,a", "2025-01-01,1", "2025-01-02,1", "2026-03-01,1", "2026-03-10,1")
    project.run(10)
    project.data("d,a", "2025-01-02,1", "2026-03-01,1", "2026-03-10,1", "2026-03-04,", "2026-03-11,1")
    result = project.run(11)["filled"]
    assert (result.status, result.details["rows"]) == ("fail", 3)


def test_an_empty_interval_is_not_passed_or_left_behind(project):
    loads = Loads(project)
    loads.add(1, 1)
    assert [loads.until(3), loads.until(6)] == [("pass", 1), ("skip", None)]
    loads.add(4, "")
    assert loads.until(9) == ("fail", 1)


def test_an_examination_that_broke_or_was_not_recorded_moves_nothing(project):
    loads = Loads(project)
    loads.add(1, 1)
    loads.until(3)
    loads.add(4, "")
    project.suite.run(until="2026-03-02T05:00")
    project.data("d,at,x", *loads.rows)
    assert loads.until(6) == ("error", None)
    loads.add(7, 1)
    assert loads.until(9) == ("fail", 2)


def test_a_day_that_is_not_over_is_examined_again(project):
    project.define(NEW_ROWS, table="time: d")
    today = project.suite.scope("today").date
    project.data("d,a", f"{today},1")
    assert project.suite.run("today", record=True)["filled"].status == "pass"
    project.data("d,a", f"{today},1", f"{today},")
    assert project.suite.run(today + timedelta(1), record=True)["filled"].status == "fail"


def test_a_schema_is_held_to_the_first_seen_until_it_is_accepted(anywhere):
    anywhere.define("name: Shape, id: shape-1, check: schema, table: t")
    anywhere.data("a", "1")
    assert [anywhere.run(2).status, anywhere.run(3).status] == ["skip", "pass"]
    anywhere.data("a,b", "1,2")
    assert [anywhere.run(day).status for day in (2, 2, 4)] == ["fail"] * 3
    assert "expected from now on" in anywhere.command("accept", "shape-1").output
    assert [anywhere.run(4).status, anywhere.run(5).status] == ["pass", "pass"]
    assert "nothing to accept" in anywhere.command("accept", "shape").output


def test_a_table_without_a_time_has_its_trend_from_history(project):
    def status(day, rows, more=""):
        project.define(f"name: size, check: trend, table: t{more}")
        project.data("a", *["1"] * rows)
        return project.run(day)["size"].status

    usual = [status(day, 500 + day % 3) for day in range(1, 29)]
    assert (usual[0], usual[-1]) == ("skip", "pass")
    assert status(29, 50, ", tags: new, tolerance: 10%") == "fail"
    assert "2026-03-29 counts as normal" in project.command("accept", "size").output
    assert status(29, 50) != "fail"
    assert project.suite.past().frame(since=date(2026, 3, 28))["value"].tolist() == [501, 50]
    assert (status(29, 52), status(29, 1)) == ("pass", "fail")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["filed"], "Did you mean filled?"),
        (["filled"], "judged by the suite file"),
        (["--date", "2026-01-01", "filled"], "nothing to accept"),
    ],
)
def test_accept_says_why_it_cannot(project, arguments, message):
    project.data("a,b", ",1", "1,1")
    project.define("name: filled, check: not_null, table: t, column: a")
    assert "Run dvkit check first" in project.command("accept", "filled").output
    project.run(2)
    done = project.command("accept", *arguments)
    assert done.exit_code == 2 and message in done.output


def test_a_run_for_an_earlier_time_takes_no_rows_from_a_later_one(anywhere):
    loads = Loads(anywhere)
    for hour, value in ((1, 1), (3, ""), (7, 1)):
        loads.add(hour, value)
    assert list(map(loads.until, (2, 9, 5, 9))) == [("pass", 1), ("fail", 2), ("fail", 1), ("fail", 2)]


def test_a_follow_up_reads_the_rows_that_failed(project):
    loads = Loads(project)
    project.define(
        f"{NEW_ROWS}, on_fail: {{name: n, check: row_count, table: t, window: since_last_run}}",
        table="time: d, loaded_at: at",
    )
    loads.add(1, 1)
    loads.until(3)
    loads.add(4, "")
    assert project.suite.run(until="2026-03-02T06:00")["n"].value == 1


def test_a_recovery_is_not_told_again_when_its_day_is_rechecked(project):
    project.data("d,a", "2026-03-01,", "2026-03-02,1", "2026-03-03,1")
    project.define(
        "name: filled, check: not_null, table: t, column: a, recheck: 1d", table="time: d, allow_empty: true"
    )
    told = [result.name for day in (1, 2, 3) for result in project.run(day) if result.change == "recovered"]
    assert told == ["filled"]


def test_each_accepted_window_of_hours_stays_accepted(project):
    project.define("name: size, check: trend, table: t, window: 6h", table="time: at")
    starts = pd.date_range(end="2026-03-11 18:00", periods=200, freq="6h")
    project.data(
        "at", *(str(at) for n, at in enumerate(starts) for _ in range({197: 300, 198: 5}.get(n, 100)))
    )

    def status(hour):
        return project.suite.run(until=f"2026-03-11T{hour}:00", record=True)["size"].status

    for hour in (12, 18):
        assert status(hour) == "fail"
        project.command("accept", "size")
        assert status(hour) == "pass"
    assert status(12) == "pass"


def test_a_rerun_of_an_old_date_does_not_hide_a_change_to_a_table_without_a_time(anywhere):
    anywhere.define("check: unchanged, table: t")
    anywhere.data("a", "1")
    for day in (1, 2, 3):
        anywhere.run(day)
    anywhere.data("a", "1", "2")
    anywhere.run(2)
    assert anywhere.run(3).status == "warn"
