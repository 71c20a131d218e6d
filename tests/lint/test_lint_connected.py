"""The review with a live catalogue, and its command."""

import json

import pytest
from click.testing import CliRunner

from dvkit.cli.main import cli
from dvkit.lint import review

JOIN = "select 1 from orders o join agents a on a.code = o.agent"


def rules(folder, sql, url):
    (folder / "load.sql").write_text(sql)
    return [(finding.rule, finding.status) for finding in review(folder, connection=url).findings]


@pytest.mark.parametrize(
    ("agent", "code", "found"),
    [
        ("not null", "not null unique", []),
        ("", "primary key", [("inner_join_nullable", "fail")]),
        ("not null", "not null", [("join_not_unique", "fail")]),
    ],
)
def test_declarations_decide(database, tmp_path, agent, code, found):
    key = "" if "primary" in code else "primary key"
    url = database(
        orders={"columns": {"id": "int primary key", "agent": f"int {agent}"}},
        agents={"columns": {"id": f"int {key}", "Code": f"int {code}"}},
    )
    assert rules(tmp_path, JOIN, url) == found


@pytest.mark.parametrize(
    ("agents", "codes", "found"),
    [
        ([1, 1], [1, 2, None, None], []),
        ([1, 1], [1, 1], [("join_not_unique", "fail")]),
        ([1, None], [1, 2], [("inner_join_nullable", "fail")]),
        ([1, 1], [], [("join_not_unique", "skip")]),
    ],
)
def test_rows_decide_where_nothing_is_declared(database, tmp_path, agents, codes, found):
    url = database(
        orders={"columns": {"agent": "int"}, "rows": [[agent] for agent in agents]},
        agents={"columns": {"code": "int"}, "rows": [[code] for code in codes]},
    )
    assert rules(tmp_path, JOIN, url) == found


def test_columns_come_in_the_tables_order(database, tmp_path):
    url = database(t={"columns": {"b": "int", "a": "int"}}, u={"columns": {"a": "int", "b": "int"}})
    sql = "delete from t; insert into t (b, a) select * from u"
    assert rules(tmp_path, sql, url) == [("insert_column_order", "fail")]


def test_a_table_that_the_database_lacks_is_named(database, tmp_path):
    url = database(orders={"columns": {"id": "int"}})
    sql = "create temp table t as with w as (select id from {}) select * from w; select id from t"
    assert rules(tmp_path, sql.format("orders"), url) == []
    assert rules(tmp_path, sql.format("ordrs"), url) == [("unknown_table", "error")]
    assert review(tmp_path, connection=url).exit_status() == 2


@pytest.mark.parametrize(
    ("sql", "found"),
    [
        ("create table t (like orders); select id from t", []),
        ("create table u (id int); alter table u rename to t; select id from t", []),
        ("select 1 from generate_series(1, 3)", []),
        ("select 1 from information_schema.tables", ["skip"]),
        ("with recursive x as (select id from y), y as (select id from orders) select id from x", []),
        ("with x as (select id from y), y as (select id from orders) select id from x", ["skip"]),
        ("select 1 from pg_class", ["skip"]),
        ("set search_path = archive; select id from old", ["skip"]),
        ("select 1 from archive.olf", ["error"]),
    ],
)
def test_only_a_table_that_is_surely_absent_is_an_error(databases, tmp_path, sql, found):
    url = databases.on("postgresql", orders={"columns": {"id": "int"}})
    databases.execute(url, "create schema archive", "create table archive.old (id int)")
    assert [status for _, status in rules(tmp_path, sql, url)] == found


@pytest.mark.parametrize(
    "sql",
    [
        *(f"select 1 from 'data.{suffix}'" for suffix in ("tsv", "xlsx", "jsonl", "ndjson", "gz")),
        "attach 'o.duckdb' as o; select 1 from o.things",
        "attach if not exists 'o.duckdb' (read_only); use o; select 1 from things",
    ],
)
def test_files_and_attached_tables_are_not_judged(databases, tmp_path, sql):
    url = databases.on("duckdb", orders={"columns": {"id": "int"}})
    assert rules(tmp_path, sql, url) == [("unknown_table", "skip")]


def test_a_table_that_cannot_be_read_is_an_error_and_the_rest_is_still_reviewed(databases, tmp_path):
    url = databases.on(
        "duckdb", orders={"columns": {"agent": "int not null"}}, gone={"columns": {"code": "int"}}
    )
    databases.execute(url, "create view agents as from gone", "drop table gone")
    found = rules(tmp_path, f"{JOIN};\nselect 1 / agent from orders", url)
    assert found[0][1] == "error" and found[-1] == ("unguarded_division", "fail")


@pytest.fixture
def lint(databases, tmp_path, monkeypatch):
    other = databases.on("sqlite", orders={"columns": {"agent": "int not null"}})
    warehouse = databases.on(
        "duckdb", orders={"columns": {"agent": "int"}}, agents={"columns": {"code": "int primary key"}}
    )
    (tmp_path / "dvkit.yml").write_text(f"connections:\n  shop: {other}\n  dw: {warehouse}\n")
    (tmp_path / "load.sql").write_text(f"\n{JOIN}")
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(cli, ["lint", *arguments], catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ([], 1, "load.sql:2: [inner_join_nullable] orders.agent can be NULL"),
        (["dvkit.yml"], 1, "1 fault in 1 statement of 1 file."),
        (["load.sql", "--connection", "dw"], 1, "inner_join_nullable"),
        (["--offline"], 0, "not judged"),
        (["--offline"], 0, "has not passed; --strict"),
        (["--connection", "shop"], 2, "agents is neither in the database"),
        (["--offline", "--strict"], 1, "not judged"),
        (["--connection", "dww"], 2, "Did you mean dw?"),
        (["--connection", "absent.duckdb"], 2, "absent.duckdb"),
        (["absent.sql"], 2, "no file or folder absent.sql"),
    ],
)
def test_the_command(lint, arguments, status, says):
    done = lint(*arguments)
    assert (done.exit_code, says in done.output) == (status, True), done.output


def test_json(lint):
    [finding] = json.loads(lint("--json", "-").stdout)["findings"]
    assert (finding["file"], finding["line"], finding["status"]) == ("load.sql", 2, "fail")
