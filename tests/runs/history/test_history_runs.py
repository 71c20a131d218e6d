"""What is kept of a run, what a rerun replaces, and what has changed."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvkit as dv
from dvkit.checks.base.check import TableCheck
from dvkit.checks.base.finding import Finding
from dvkit.runs.history import values

FILLED = "name: filled, check: not_null, table: t, column: a"
GOOD, BAD, BROKEN = ("a,b", "1,1"), ("a,b", ",1", "2,2"), ("x,b", "1,1")


def news_on(project, day, data):
    project.data(*data)
    return project.run(day)["filled"].news


def test_trouble_is_new_then_goes_on_then_is_over(anywhere):
    anywhere.define(FILLED)
    days = [GOOD, BAD, BAD, BROKEN, BROKEN, BAD, GOOD, GOOD, BAD]
    assert [news_on(anywhere, day, data) for day, data in enumerate(days, 2)] == [
        None,
        "new",
        "still failing since Tuesday 2026-03-03",
        "new",
        "still unable to run since Thursday 2026-03-05",
        "still failing since Tuesday 2026-03-03",
        "recovered",
        None,
        "new",
    ]


def test_a_rerun_replaces_the_day_and_later_days_follow_it(anywhere):
    anywhere.define(FILLED)
    assert [news_on(anywhere, 2, BAD) for _ in range(2)] == ["new", "new"]
    for day, data in [(3, BAD), (4, BAD), (3, GOOD)]:
        news_on(anywhere, day, data)
    assert news_on(anywhere, 5, BAD) == "still failing since Wednesday 2026-03-04"
    assert anywhere.stored("status") == [("fail",), ("pass",), ("fail",), ("fail",)]


def test_selected_checks_leave_the_others_and_their_streaks(project):
    project.data(*BAD)
    project.define(FILLED, "name: other, check: not_null, table: t, column: b")
    project.run(2)
    for day in ("2026-03-02", "2026-03-03"):
        project.suite.select("other").run(day, record=True)
    project.suite.checks[1].run("2026-03-02", record=True)
    assert sorted(project.stored("name")) == [("filled",), ("other",), ("other",)]
    assert sorted({run.date for run in project.suite.past().runs() if run.whole}) == [date(2026, 3, 2)]
    assert project.run(4)["filled"].since == date(2026, 3, 2)


@pytest.mark.parametrize("selected", [(), "filled"])
def test_a_rerun_clears_follow_ups_and_unasked_results(project, selected):
    follow_up = "on_fail: [{name: next, check: row_count, table: t, min: 9}]"
    project.define(f"{FILLED}, {follow_up}", "check: row_count, table: t", table="time: d")
    for rows, names in [
        (["2026-03-01,1"], {"filled", "t: has rows"}),
        (["2026-03-02,", "2026-03-02,1"], {"filled", "next"}),
        (["2026-03-02,1"], {"filled"}),
    ]:
        project.data("d,a", *rows)
        project.suite.select(selected).run("2026-03-02", record=True)
        assert {
            n for n, kind in project.stored("name", "check") if kind != "row_count" or n == "next"
        } == names


def test_an_empty_day_is_new_after_a_day_with_rows(project):
    project.data("d,a", "2026-03-03,1")
    project.define(FILLED, table="time: d")
    runs = [project.run(day) for day in (2, 3, 4, 5)]
    assert [runs[n]["t: has rows"].since.day for n in (0, 2, 3)] == [2, 4, 4]


def test_a_rechecked_day_replaces_its_own_date(project):
    project.define(f"{FILLED}, recheck: 1d", table="time: d")
    project.data("d,a", "2026-03-01,1", "2026-03-02,", "2026-03-03,1")
    project.run(2)
    project.data("d,a", "2026-03-01,1", "2026-03-02,1", "2026-03-03,1")
    project.run(3)
    assert project.stored("name", "status") == [("filled", "pass")] * 3


def test_windows_of_hours_stand_side_by_side(anywhere):
    anywhere.data("d,a", "2026-03-02 01:00,", "2026-03-02 07:00,1")
    anywhere.define(f"{FILLED}, window: 6h", table="time: d")
    runs = [anywhere.run(2, until=f"2026-03-02T{hour}:00") for hour in ("06", "12", "12")]
    assert [run["filled"].change for run in runs] == ["new", "recovered", "recovered"]
    assert anywhere.stored("status") == [("fail",), ("pass",)]


def test_python_runs_read_history_and_write_nothing(project):
    project.data(*BAD)
    project.define(FILLED)
    assert project.suite.run("2026-03-02")["filled"].change is None
    assert project.suite.past().frame().empty and not project.suite.past().notes()
    assert not (project.folder / ".dvkit").exists()
    project.run(2)
    before = {path: path.read_bytes() for path in (project.folder / ".dvkit").iterdir()}
    assert project.suite.run("2026-03-03")["filled"].change == "still"
    assert {path: path.read_bytes() for path in (project.folder / ".dvkit").iterdir()} == before


def test_suites_share_a_history_without_mixing(anywhere):
    anywhere.data(*BAD)
    for name, day in [("one", 2), ("two", 3)]:
        anywhere.define(FILLED, head=f"name: {name}")
        assert anywhere.run(day)["filled"].change == "new"
        assert len(anywhere.stored("name")) == 1


def test_no_row_secret_or_sensitive_value_is_kept(project, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2-hunter2")
    project.data("id,a,email", "row-key-77,,ann@example.com", "other,1,bob@example.com")
    head = "sensitive: email\nconnections: {db: 'postgresql://me:${PASSWORD}@/none?host=%s'}" % project.folder  # noqa: UP031
    checks = [
        f"{FILLED}, by: email",
        "check: metric, table: t, measure: count(a), by: email, min: 1",
        "check: metric, table: t, measure: max(email), min: z",
        "check: reconcile, source: t, target: t, measures: {last: max(email)}",
        "check: accepted_values, table: t, column: email, values: x",
        "check: pattern, table: t, column: email, regex: x",
        "check: row_count, table: db.t",
    ]
    project.define(*checks, table="key: id", head=head)
    assert "row-key-77" in project.run(2).to_json()
    kept = (project.folder / ".dvkit/history.db").read_bytes()
    assert [word for word in (b"row-key-77", b"example.com", b"hunter2") if word in kept] == []


class Says(TableCheck):
    async def examine(self, scope):
        details = {"gap": Decimal("0.10"), "first": {"id": 7}, "rows": [{"id": 7}]}
        return Finding("pass", "a\x00b\ud800", Decimal("12345678901234567890.120"), details)


def test_figures_stay_exact_and_any_text_is_storable(anywhere):
    anywhere.data(*GOOD)
    anywhere.define(FILLED)
    anywhere.suite.only([Says(table=anywhere.folder / "t.csv")]).run("2026-03-02", record=True)
    ((value, details, message),) = anywhere.stored("value", "details", "message")
    assert (str(value), details) == ("12345678901234567890.120", {"gap": Decimal("0.10")})
    assert message == "a\ufffdb\ufffd"


class Forgets(TableCheck):
    async def examine(self, scope):
        return Finding("pass", "Fine", memo={("no", "JSON"): 1})


def test_a_memo_that_cannot_be_kept_does_not_lose_the_results(project):
    project.data(*GOOD)
    project.define(FILLED)
    run = project.suite.only([Forgets(table=project.folder / "t.csv")]).run(record=True)
    assert [(result.kind, result.status) for result in run] == [("forgets", "pass"), ("history", "error")]
    assert not project.suite.past().runs()


FIGURES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.decimals(),
    st.dates(),
    st.datetimes().map(lambda moment: moment.replace(fold=0)),
)


@given(FIGURES)
def test_a_figure_comes_back_as_it_was(figure):
    assert repr(values.decode(*values.encode(figure))) == repr(figure)
    assert repr(values.loads(values.dumps({"x": [figure]}))) == repr({"x": [figure]})


def test_notes_and_runs_that_died(anywhere):
    anywhere.data(*GOOD)
    anywhere.define(FILLED)
    history = anywhere.suite.past()
    history.keep_notes({"a": {"status": "fail"}, "b": 1})
    history.keep_notes({"b": [2]})
    assert history.notes() == {"a": {"status": "fail"}, "b": [2]}
    history.record_failure(date(2026, 3, 2), "The kernel died", datetime(2026, 3, 3, tzinfo=UTC))
    history.record_failure(date(2026, 3, 3), "Timed out")
    anywhere.run(3)
    runs = [(run.date.day, run.status, run.counts) for run in history.runs()]
    assert runs == [(2, "error", {}), (3, "error", {}), (3, "pass", {"pass": 1})]
    with pytest.raises(dv.DvkitError, match="not a date"):
        history.frame(since="March")
