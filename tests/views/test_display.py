"""Every object shows well in a notebook, and users' text stays text."""

import base64
import csv
import html
import io
import re
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dvkit as dv
from dvkit.views.cells import to_csv
from dvkit.views.display import bundle

PEOPLE = {"columns": {"id": "integer", "email": "text"}, "rows": [[1, "ann@example.com"], [2, None]]}


def markup(shown):
    return shown._repr_mimebundle_()["text/html"].partition("</style>")[2]


def words(shown):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup(shown))).split())


def test_connection_table_check_and_suite(database):
    connection = dv.connect(database(people=PEOPLE))
    table = connection.table("people", key="id", sensitive="email")
    check = dv.NotNull(table=table, column="email")
    assert "1 table" in words(connection) and "people" in words(connection)
    assert "2 rows; 2 columns; key id" in words(table) and "1 *** 2 empty" in words(table)
    assert "ann@" not in str(bundle(table))
    assert "check: not_null" in words(check)
    assert f"{check.title} not_null people" in words(dv.Suite(checks=[check]))


def test_a_glance_at_a_file_says_which_column_it_lacks_and_the_cure(tmp_path):
    (tmp_path / "a.csv").write_text("d,amt\n03/11/2026,1\n04/11/2026,2\n")
    table = dv.table(tmp_path / "a.csv")
    assert "Not shown: d." in words(table) and "time_format" in words(table)
    with pytest.warns(UserWarning, match="Not shown: d.*time_format"):
        assert list(table.head()["amt"]) == [1, 2]


def test_the_chart_of_a_broken_history_counts_keys():
    starts = pd.date_range("2026-01-01", periods=9, freq="2D")
    broken = pd.DataFrame({"k": "a", "valid_from": starts, "valid_to": starts + pd.Timedelta("12h")})
    result = dv.Scd2(table=pd.concat([broken, broken[:1].assign(k="b")]), key="k", ends="exclusive").run()
    assert "1 of 2 keys" in result.message and result.plot().data[0].x == (1, 1)


def test_the_summary_accounts_for_every_failure():
    table = dv.table(pd.DataFrame({"n": range(9)}))
    first, *others = (dv.Range(table=table, column="n", max=n, name=f"up to {n}") for n in range(4))
    run = dv.Suite(checks=[dv.Range(table=table, column="n", min=5, on_fail=[first]), *others]).run()
    assert "4 problems. Of 5 checks, 5 failed. Checks that found the same problem count as one" in words(run)
    assert markup(run).count('<th scope="row">') == 4


def test_a_database_that_is_gone_gives_a_message(tmp_path, databases):
    url = databases.on("sqlite", people=PEOPLE)
    connection = dv.connect(url)
    result = dv.NotNull(table=connection.table("people"), column="email").run()
    databases.execute(url, "drop table people")
    assert "A chart could not be drawn" in words(result) and result.message in words(result)
    assert "no table" in words(connection.table("people")).lower()


def test_text_from_the_data_is_never_markup_or_a_formula():
    values = ["<i>x</i>", "=1+1", "Zoë, 'a'"]
    result = dv.AcceptedValues(
        name="<u>", table=pd.DataFrame({"<s>": values}), column="<s>", values="a"
    ).run()
    assert not re.search("<[ius]>", markup(result))
    content = base64.b64decode(re.search(r'csv;charset=utf-8;base64,([^"]+)', markup(result))[1]).decode(
        "utf-8-sig"
    )
    assert sorted(row[0] for row in csv.reader(io.StringIO(content))) == [
        "'=1+1",
        "<i>x</i>",
        "<s>",
        "Zoë, 'a'",
    ]


@given(st.text(st.sampled_from('=+-@\t\r\n ,"a1'), min_size=1))
def test_csv_keeps_any_text_and_starts_no_formula(text):
    ((found, number),) = csv.reader(io.StringIO(to_csv([[text, Decimal("-1E+2")]]), newline=""))
    assert found in (text, f"'{text}") and number == "-100"
    assert not found.lstrip().startswith(tuple("=+-@"))


def test_a_diff_marks_only_the_cells_that_changed():
    source = pd.DataFrame({"id": [1, 2], "amount": [5, 6], "shop": ["a", "b"]})
    shown = markup(dv.Diff(source=source, target=source.assign(shop=["a", "c"]), key="id").run())
    assert re.findall(r'class="[^"]*(before|after)">(.*?)<', shown) == [("before", "b"), ("after", "c")]


def result(name, status, **fields):
    return dv.Result(status=status, message=f"said {name}", name=name, kind="rule", table="t", **fields)


def test_a_run_tells_each_problem_with_its_follow_ups_and_passes_last():
    results = [
        result("fine", "pass"),
        result("small", "fail", impact=0.1, change="still", since=date(2026, 3, 10)),
        result("next", "fail", impact=1, after="small"),
        result("cleared", "pass", after="small"),
        result("big", "fail", impact=0.5),
    ]
    told = words(dv.Run("shop", date(2026, 3, 11), results))
    assert re.findall(r"said (\w+)", told.partition("The evidence")[2]) == [
        "big",
        "small",
        "next",
        "cleared",
        "fine",
    ]
    assert "still failing since Tuesday 2026-03-10" in told


def test_what_only_follows_from_another_problem_is_folded_under_it():
    results = [result("mart", "fail", impact=1, upstream="stage"), result("stage", "fail")]
    results += [replace(result(name, "error"), message="The server is down") for name in ("one", "two")]
    run = dv.Run("shop", date(2026, 3, 11), results)
    assert markup(run).count("dv-problem ") == 2
    assert "1 more check could not run, for the same reason two" in words(run)
    assert re.search("said stage Download.* 1 more check in trouble.* said mart", words(run))


def test_only_what_the_data_shows_as_new_is_called_new():
    def told(empty_days):
        days = pd.date_range(end="2026-03-11", periods=10)
        table = dv.table(
            pd.DataFrame({"day": days, "x": [1] * (10 - empty_days) + [None] * empty_days}), time="day"
        )
        return words(
            replace(dv.Rule(table=table, expression="x is not null").run("2026-03-11"), change="new")
        )

    assert [len(re.findall(r"(?<!not) new\b", told(days))) for days in (1, 3, 10)] == [1, 0, 0]


def test_a_huge_run_names_every_check_and_stays_small():
    failing = result("f", "fail", sample=[{"id": n} for n in range(20)])
    failing.sql.append("select " + "1, " * 3000)
    results = [result(f"p{n}", "pass") for n in range(20_000)]
    results += [replace(failing, name=f"f{n}") for n in range(500)]
    shown = markup(dv.Run("shop", date(2026, 3, 11), results))
    assert len(set(re.findall(r"(?<=[>\n])[pf]\d+(?=[<\n])", shown))) == 20_500
    assert len(shown) < 1_000_000 and shown.count("<") < 20_000


def test_an_empty_day_is_one_problem_and_one_line_of_unjudged_checks():
    frame = pd.DataFrame({"day": pd.date_range(end="2026-03-11", periods=9), "a": 1, "b": 2, "c": 3})
    source, target = (
        dv.table(rows, time="day", name=name) for name, rows in [("s", frame), ("t", frame[:-1])]
    )
    checks = [dv.NotNull(table=target, column=list("abc")), dv.Reconcile(source=source, target=target)]
    run = dv.Suite(checks=checks).run("2026-03-11")
    assert markup(run).count("dv-problem ") == 1 and "Download the totals as CSV" in words(run)
    assert words(run).count("Not judged, since") == 1 and "t.c is filled" in words(run)
