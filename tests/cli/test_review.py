"""`diff` of many tables: the command, its summaries, and the check behind it."""

import json
import os
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from markdown_it import MarkdownIt

import dvkit as dv
from dvkit.cli.main import cli
from dvkit.runs.record import ResultRecord, RunRecord
from dvkit.views.release import Summary

SCHEMAS = ("w.duckdb#prod.*", "w.duckdb#dev.*")
ORDERS = """
    create table prod.Orders as
    select i as order_id, ['web', 'shop'][1 + i % 2] as channel, 10.5 as amount, 424242 as salary
    from range(200) t(i);
    create table dev.orders as
    select order_id, channel, amount + if(channel = 'web', 1, 0) as amount,
        salary + (order_id = 0)::int * 313131 as salary
    from prod.orders;
"""


@pytest.fixture
def diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(cli, ["diff", *arguments], catch_exceptions=False)


def warehouse(script):
    with duckdb.connect("w.duckdb") as database:
        database.execute(f"create schema prod; create schema dev; {script}")


def both(name, before, after):
    return f"create table prod.{name} as {before}; create table dev.{name} as {after};"


def by_table(done):
    results = json.loads(done.stdout, parse_float=Decimal)["results"]
    return {result["name"].removeprefix("release: "): result for result in results}


def statuses(done):
    return {name: result["status"] for name, result in by_table(done).items()}


def test_no_table_is_passed_over_and_one_that_cannot_be_read_spoils_no_other(diff):
    warehouse(
        both('"x.y"', "select 1 a", "select 2 a")
        + both('"st*r"', "select 1 a", "select 1 a")
        + both("star", "select 1 a", "select 2 a")
        + both("empty", "select 1 a limit 0", "select 1 a limit 0")
        + both("emptied", "select 1 a", "select 1 a limit 0")
        + "create table prod.broken(a int); create table t(a int);"
        + "create view dev.broken as from t; drop table t"
    )
    done = diff(*SCHEMAS, "--json")
    expected = {"x.y": "fail", "st*r": "pass", "star": "fail", "empty": "pass", "emptied": "fail"}
    assert statuses(done) == {**expected, "broken": "error"}
    assert done.exit_code == 2


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["w.duckdb#prod.*", "w.duckdb#dve.*"], "matches dve.*"),
        (["w.duckdb#prod.*", "w.duckdb#dev.orders"], "is one table, and the other side is many"),
        ([*SCHEMAS, "--columns", "amount,chanel"], "Did you mean channel?"),
    ],
)
def test_a_slip_is_an_error_in_the_comment_too(diff, arguments, says):
    warehouse(ORDERS)
    done = diff(*arguments, "--markdown", "comment.md")
    comment = Path("comment.md").read_text("utf-8")
    assert done.exit_code == 2
    assert says in comment
    assert comment.startswith("**No table was compared.**")


def test_a_column_with_repeats_or_nulls_is_not_taken_for_the_key(diff):
    rows = "from (values ({}, 1.5), (1, {})) t(id, amount)"
    warehouse(
        both("sound", rows.format(2, 2.5), rows.format(2, 4.5))
        + both("repeats", rows.format(1, 2.5), rows.format(1, 4.5))
        + both("nulls", rows.format("null", 2.5), rows.format("null", 4.5))
    )
    details = {name: result["details"] for name, result in by_table(diff(*SCHEMAS, "--json")).items()}
    found = {name: (each["key_from"], each["changed"], each["missing"]) for name, each in details.items()}
    assert found == {"sound": ("data", 1, 0), "repeats": (None, 0, 1), "nulls": (None, 0, 1)}
    assert all(each["totals"] == {"amount": 2} for each in details.values())


def test_a_filter_that_leaves_no_rows_does_not_pass(diff):
    warehouse(ORDERS)
    done = diff(*SCHEMAS, "--where", "amount < 0", "--json")
    assert (statuses(done), done.exit_code) == ({"Orders": "skip"}, 2)


def test_one_pair_of_tables_makes_a_comment_too(diff):
    warehouse(ORDERS)
    assert diff("w.duckdb#prod.orders", "w.duckdb#dev.orders", "--markdown", "a.md").exit_code == 1
    row = Path("a.md").read_text("utf-8").splitlines()[4]
    assert "dev.orders` | different | 100 | 100 |" in row
    assert "(whole rows)" in row


def test_a_view_is_folded_under_its_table_but_no_table_under_an_unrelated_one(diff):
    views = (
        f"create view {s}.total as select sum(amount) as revenue from {s}.orders;" for s in ("prod", "dev")
    )
    warehouse(ORDERS + "".join(views) + "create table prod.gone as select 1 a")
    results = by_table(diff(*SCHEMAS, "--json"))
    upstream = {name: result["upstream"] for name, result in results.items()}
    assert upstream == {"Orders": None, "gone": None, "total": "release: Orders"}
    assert results["Orders"]["causes"][0]["segment"] == {"channel": "web"}


def test_a_sensitive_column_shows_neither_values_nor_totals_anywhere(diff):
    warehouse(ORDERS + both("pay", "select 424242 as salary", "select 737373 as salary"))
    done = diff(*SCHEMAS, "--sensitive", "salary", "--json", "--markdown", "a.md", "--html", "a.html")
    comment, page = (Path(name).read_text("utf-8") for name in ("a.md", "a.html"))
    assert statuses(done) == {"Orders": "fail", "pay": "fail"}
    for shown in (comment, page):
        assert "amount +100" in shown
        assert "salary in 1 row" in shown
    everything = (done.output + comment + page).replace(",", "")
    assert not [secret for secret in ("424242", "737373", "313131") if secret in everything]
    assert "index.html" not in page and "jupyter lab" not in page


def test_folders_pair_files_of_any_format_by_name(diff):
    files = {"old/a.csv": "1,5", "old/eu/b.csv": "1,5", "old/c.csv": "1,5", "new/EU/B.csv": "1,7"}
    for name, row in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"id,amount\n{row}\n")
    duckdb.connect().execute("copy (select 1 as id, 5 as amount) to 'new/a.parquet'")
    assert statuses(diff("old", "new", "--json")) == {"a": "pass", "eu/b": "fail", "c": "fail"}
    assert statuses(diff("old", "new", "--json", "--allow", "changed"))["eu/b"] == "pass"


def test_engines_mix_and_names_that_differ_only_in_case_pair_exactly(diff, databases):
    def table(amount):
        return {"columns": {"id": "int", "amount": "decimal(9,2)"}, "rows": [[1, amount]]}

    server = databases.on("postgresql", Sales=table(1), sales=table(2), STOCK=table(3))
    local = Path(sa.make_url(databases.on("sqlite", sales=table(2), stock=table(3.25))).database)
    done = diff(f"{server}#*", f"sqlite:///{os.path.relpath(local)}#*", "--json")
    assert statuses(done) == {"Sales": "fail", "sales": "pass", "STOCK": "fail"}
    assert by_table(done)["STOCK"]["details"]["totals"] == {"amount": Decimal("0.25")}
    assert sa.make_url(server).password not in done.output


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_file_of_a_glob_is_a_column_only_where_it_is_named(diff, suffix):
    for name, amount in (("mon", 1), ("tue", -1)):
        duckdb.connect().execute(f"copy (select {amount} as amount, 1 as till) to '{name}.{suffix}'")
    days = dv.table(f"*.{suffix}")
    assert list(days.head().columns) == ["amount", "till"]
    by_file = dv.Metric(table=days, measure="sum(amount)", by="_file", min=0).run()
    assert by_file.message.endswith(f"-1 where _file = tue.{suffix}")
    rule = dv.Rule(table=days, expression=f"amount > 0 or _file = 'tue.{suffix}'")
    assert rule.run().status == "pass"


def comment_on(*results):
    run = RunRecord(suite="release", date=date(2026, 3, 11), status="fail", verdict="", results=list(results))
    return Summary(run).markdown()


def differing(text):
    details = {"changed": 1, "columns": {text: 1}, "totals": {text: 1}, "key": [text]}
    return ResultRecord(
        name=f"r: {text}", kind="diff", status="fail", message="", why=[text], details=details
    )


@pytest.mark.parametrize("text", ["a|b", "a\\|b", "`` <b>@all</b> `", "![x](y) **z**", "a\n\n# b\r|", "`"])
def test_users_text_stays_text_in_the_comment(text):
    tokens = MarkdownIt().enable("table").parse(comment_on(differing(text)))
    inline = [child for token in tokens for child in token.children or ()]
    own_words = {"1 table: 1 different.", "table", "result", "changed", "totals moved", "key", "columns"}
    outside_code = {child.content for child in inline if child.type != "code_inline"}
    assert outside_code <= {*own_words, "different", "1", ": ", ""}
    assert [token.type for token in tokens].count("td_open") == 6
    assert [child.type for child in inline].count("code_inline") == 6


def test_the_comment_fits_and_keeps_the_tables_that_were_not_compared():
    results = [differing(f"{n} {'|' * 500}") for n in range(300)]
    comment = comment_on(*results, replace(differing("last"), status="error", message="It is locked"))
    shown = comment.count("| different |")
    assert len(comment) < 65_536
    assert f"{300 - shown} further tables did not fit here." in comment
    assert "- `last`: `It is locked.`" in comment
