"""A run claims no more than it examined: in its truth value, its verdict and its messages."""

from datetime import date

import pandas as pd
import pytest

import dvkit as dv

DAY = "2026-03-11"
FRAME = pd.DataFrame({"id": [1, 2], "v": [None, 5], "mail": ["a@x", "b@x"], "d": [date(2026, 3, 11)] * 2})
DATED, WHOLE = dv.table(FRAME, name="sales", time="d"), dv.table(FRAME, name="products")
PASSES = dv.NotNull(name="ids", table=DATED, column="id", tags="keys")
FAILS = dv.NotNull(name="values", table=DATED, column="v")
WARNS = dv.NotNull(name="soft", table=DATED, column="v", severity="warn")
BREAKS = dv.NotNull(table=DATED, column="absent")


@pytest.mark.parametrize(
    ("check", "day", "ok"),
    [
        (PASSES, DAY, True),
        (WARNS, DAY, True),
        (FAILS, DAY, False),
        (BREAKS, DAY, False),
        (PASSES, "2026-03-01", False),
    ],
)
def test_ok_is_false_exactly_when_raise_for_status_raises(check, day, ok):
    for outcome in (check.run(day), dv.Suite(checks=[check]).run(day)):
        assert (outcome.ok, bool(outcome)) == (ok, ok)
        if ok:
            outcome.raise_for_status()
        else:
            with pytest.raises(dv.ChecksFailed):
                outcome.raise_for_status()


def test_a_failed_run_still_colours_the_map():
    suite = dv.Suite(checks=[FAILS])
    assert [node.status for node in suite.lineage(suite.run(DAY)).tables.values()] == ["fail"]


@pytest.mark.parametrize("choice", [{"names": "ids"}, {"tags": "keys"}])
def test_a_selection_is_never_an_all_clear(choice):
    run = dv.Suite(checks=[PASSES, FAILS, WARNS]).select(**choice).run(DAY)
    assert run.verdict == (
        f"The numbers for {DAY} were only partly checked: "
        "1 check passed, on sales; 2 other checks of the suite were not run."
    )
    assert run.left_out == ("values", "soft") and run.ok
    assert 'class="dv-verdict skip"' in run._repr_mimebundle_()["text/html"]


def test_a_part_that_warns_or_fails_also_says_what_was_left_out():
    suite = dv.Suite(checks=[PASSES, FAILS, WARNS])
    assert "only partly checked" in suite.select("soft").run(DAY).verdict
    assert (
        suite.select("values")
        .run(DAY)
        .verdict.endswith("1 failed; 2 other checks of the suite were not run.")
    )


def test_a_selection_of_everything_is_the_whole_suite():
    run = dv.Suite(checks=[PASSES]).select("ids").run(DAY)
    assert run.verdict == f"The numbers for {DAY} can be trusted: no problem found in 1 table by 1 check."


def test_tables_without_a_check_are_named():
    run = dv.Suite(tables={"sales": DATED, "products": WHOLE}, checks=[PASSES]).run(DAY)
    assert run.verdict == (
        f"The numbers for {DAY} can be trusted as far as they were checked: "
        "no problem found in 1 table by 1 check; 1 table is not checked (products)."
    )
    assert run.ok and run.to_dict()["unchecked_tables"] == ["products"]


@pytest.mark.parametrize("table", [WHOLE, DATED.replace(name="products", window="all")])
def test_a_table_that_is_read_whole_is_not_called_the_numbers_of_a_date(table):
    check = dv.NotNull(table=table, column="v")
    alone, mixed = (dv.Suite(checks=checks).run(DAY) for checks in ([check], [check, PASSES]))
    assert (
        alone.verdict == "The numbers in products (whole table) cannot be trusted yet: of 1 check, 1 failed."
    )
    assert mixed.verdict.endswith(
        "of 2 checks on 2 tables, 1 failed; products was examined whole, not by date."
    )
    assert [result["whole_table"] for result in mixed.to_dict()["results"]] == [True, False]


@pytest.mark.parametrize(
    "check",
    [
        dv.RowCount(table=DATED, where="id > 1", min=5),
        dv.NotNull(table=DATED, column=["id", "v"], where="id > 1"),
        dv.Metric(table=DATED, measure="sum(v)", max=1, where="id\n  > 1"),
        dv.Reconcile(source=DATED, target=DATED, where="id > 1"),
        dv.Unique(table=DATED.replace(where="id > 1"), key="id"),
    ],
)
def test_a_message_names_its_filter_once(check):
    for result in dv.Suite(checks=[check]).run(DAY):
        assert result.message.endswith("; counted where id > 1") and result.message.count("id > 1") == 1


def test_a_tables_filter_is_named_with_its_table_and_where_it_leaves_no_row():
    some = DATED.replace(name="late", where="id > 1")
    result = dv.Reconcile(source=DATED, target=some, where="id < 9").run(DAY)
    assert result.message.endswith("counted where id < 9, and where id > 1 in late")
    empty = dv.Suite(checks=[dv.NotNull(table=DATED.replace(where="id > 7"), column="id")]).run(DAY)
    assert empty["sales: has rows"].message == f"sales has no rows for {DAY}; counted where id > 7"


def test_a_filter_on_a_sensitive_column_is_not_spelt_out():
    result = dv.RowCount(table=DATED, where="mail = 'a@x'").run(DAY, sensitive="mail")
    assert result.message.endswith("counted where a condition on mail holds")


@pytest.mark.parametrize("time", ["2024-05-03", "2024-05-03 23:30:00", "2024-05-03 00:00:00"])
def test_an_old_file_names_its_last_day_and_the_cure(tmp_path, time):
    (tmp_path / "old.csv").write_text(f"at,n\n{time},1\n")
    check = dv.NotNull(table=dv.table(tmp_path / "old.csv", time="at"), column="n")
    result = check.run(timezone="Asia/Tokyo")
    assert not result
    for each in (result, *result.related):
        assert (
            'Its last day before that is 2024-05-03. To check that day, use run("2024-05-03")' in each.message
        )
    assert check.run("2024-05-03", timezone="Asia/Tokyo").status == "pass"
    assert check.replace(window="all").run().status == "pass"
