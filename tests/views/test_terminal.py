"""A run in the terminal."""

from dataclasses import replace

import pandas as pd
import pytest

import dvkit as dv
from dvkit.views.terminal import show


@pytest.fixture(scope="module")
def run():
    table = dv.table(pd.DataFrame({"id": range(10)}))
    rule = dv.Range(table=table, column="id", max=0, name="Second look")
    checks = [
        dv.NotNull(table=table, column="id", name="Filled"),
        dv.Range(table=table, column="id", max=8, name="First look", on_fail=[rule]),
        dv.Range(table=table, column="id", max=4, name="Other"),
    ]
    return dv.Suite(checks=checks).run()


def test_a_follow_up_stands_under_the_failure_that_set_it_off(run, capsys):
    show(run)
    rows = [line.split()[1] for line in capsys.readouterr().out.splitlines() if line[:4] in ("FAIL", "PASS")]
    assert rows == ["Other", "First", "Second", "Filled"]


def test_a_failure_of_a_table_without_a_time_says_that_all_of_it_was_read(run, capsys):
    show(run)
    lines = capsys.readouterr().out.splitlines()
    assert [line.endswith("(whole table)") for line in lines if line.startswith("FAIL")] == [True] * 3
    assert str(run.date) not in lines[-1]


@pytest.mark.parametrize(
    ("bad_days", "once", "never"),
    [
        ([28], "(new)", "It is new"),
        (range(1, 29), "It is not new", "(new)"),
        ([27, 28], "It began", "(new)"),
        ([14, 21, 28], "It comes back each week", "(new)"),
    ],
)
def test_history_and_the_data_neither_repeat_nor_contradict_each_other(capsys, bad_days, once, never):
    days = pd.date_range("2026-03-01", periods=28)
    table = dv.table(pd.DataFrame({"day": days, "bad": days.day.isin(bad_days).astype(int)}), time="day")
    run = dv.Suite(checks=[dv.Range(table=table, column="bad", max=0)]).run("2026-03-28")
    run = replace(run, results=[replace(result, change="new") for result in run])
    assert run.to_dict()["results"][0]["news"] == ("new" if once == "(new)" else None)
    show(run)
    said = capsys.readouterr().out
    assert said.count(once) == 1 and never not in said
