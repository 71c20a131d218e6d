import json
from itertools import combinations
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

import dvkit as dv
from dvkit.cli.main import cli
from dvkit.lineage.graph import Lineage, Node, TableLink
from dvkit.lineage.statements import moves
from dvkit.lint.scripts import Script, parse_script
from dvkit.views.outline import outline_of

SUITE = """
etl: {db: etl}
tables:
  facts: {table: db.SALES, lookups: {id: db.products}}
steps:
  - {name: Archive, inputs: facts, outputs: db.archive}
checks:
  - {name: source, check: not_null, table: db.orders, column: amount}
  - {name: facts, check: not_null, table: facts, column: amount}
  - {name: view, check: not_null, table: db.latest, column: amount}
  - {name: apart, check: not_null, table: db.products, column: label}
"""
LOAD = """
create temporary table work as select * from orders;
insert into sales with kept as (select * from work) select * from kept;
"""
ODD = 'db.a"] --> x; <script>alert(1)</script> & `b`\n%% \x01é'


@pytest.fixture
def url(database):
    table = {"columns": {"id": "int", "amount": "int"}, "rows": [[1, None]]}
    products = {"columns": {"id": "int", "label": "text"}, "rows": [[1, None]]}
    url = database(orders=table, sales=table, archive=table, forgotten=table, products=products)
    database.execute(url, "create view recent as select * from sales")
    database.execute(url, "create view latest as select * from recent")
    return url


@pytest.fixture
def suite(url, tmp_path):
    (tmp_path / "etl").mkdir()
    (tmp_path / "etl/load.sql").write_text(LOAD)
    (tmp_path / "dvkit.yml").write_text(f"connections:\n  db: {url}\n{SUITE}")
    return dv.Suite.load(tmp_path)


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)))


def test_steps_checks_views_and_files_make_one_map(suite):
    lineage = suite.lineage()
    assert lineage.problems == []
    assert set(lineage.downstream("orders")) == {"db.sales", "db.archive", "db.recent", "db.latest"}
    assert lineage.upstream("facts") == ["db.orders"]
    assert (lineage.downstream("db.products"), lineage.referring_to("db.products")) == ([], ["db.sales"])
    assert lineage.coverage() == (
        ["db.archive", "db.forgotten", "db.recent"],
        ["Archive"],
        ["db.forgotten", "db.products"],
    )
    assert [check.name for check in suite.downstream_of("facts").checks] == ["facts", "view"]


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_a_view_in_another_schema_reads_its_own_tables(suite, database, url):
    database.execute(url, "create schema old")
    database.execute(url, "create table old.orders (id int)")
    own = "orders" if suite.connections["db"].engine.sqlglot == "duckdb" else "old.orders"
    database.execute(url, f"create view old.matched as select id from {own} join products using (id)")
    assert set(suite.lineage().upstream("old.matched")) == {"db.old.orders", "db.products"}


def test_failures_fold_under_the_earliest_one_upstream(suite):
    run = suite.run()
    assert {r.name: r.upstream for r in run} == {
        "source": None,
        "facts": "source",
        "view": "source",
        "apart": None,
    }
    problems = outline_of(run.worst_first()).problems
    assert {p.result.name: len(p.consequences) for p in problems} == {"source": 2, "apart": 0}
    assert suite.lineage(run).tables["db.latest"].status == "fail"


@pytest.mark.parametrize("engine", ["duckdb"])
def test_a_failure_never_hides_under_a_warning(suite):
    source, *others = suite.checks
    run = suite.only([source.model_copy(update={"severity": "warn"}), *others]).run()
    assert [r.upstream for r in run] == [None, None, "facts", None]


@pytest.mark.parametrize("engine", ["duckdb"])
def test_a_large_failure_never_hides_under_a_small_one(suite, database, url):
    database.execute(url, "insert into orders from range(99), (select 1)")
    assert [r.upstream for r in suite.run()] == [None, None, "facts", None]


@pytest.mark.parametrize("engine", ["duckdb"])
def test_a_fault_in_the_lineage_costs_no_result(suite, monkeypatch):
    monkeypatch.setattr("dvkit.lineage.impact.LineageBuilder", None)
    assert [(r.status, r.upstream) for r in suite.run()] == [("fail", None)] * 4


@pytest.mark.parametrize("engine", ["duckdb"])
def test_the_commands(suite, tmp_path):
    assert invoke("lineage", suite.path, "--downstream-of", "recent").output == "db.latest\n"
    assert "Tables that no step uses: db.forgotten" in invoke("lineage", suite.path).output
    assert '"db.sales<br>Failed"' in invoke("lineage", suite.path, "--mermaid", "-").stdout
    assert invoke("lineage", suite.path, "--html", tmp_path / "map.html").exit_code == 0
    assert "<svg" in (tmp_path / "map.html").read_text()
    checked = invoke("check", suite.path, "--downstream-of", "recent", "--json", "-")
    assert [result["name"] for result in json.loads(checked.stdout)["results"]] == ["view"]
    assert "Did you mean" in invoke("check", suite.path, "--downstream-of", "db.order").output
    assert invoke("check", suite.path, "--downstream-of", "forgotten").exit_code == 2


@pytest.mark.parametrize("engine", ["duckdb"])
def test_sql_that_cannot_be_read_is_reported(suite, tmp_path):
    (tmp_path / "etl/more.sql").write_text("\ninsert into forgotten select from from;")
    done = invoke("lineage", suite.path)
    assert done.exit_code == 2 and "etl/more.sql, line 2: Cannot parse" in done.stderr
    assert "more.sql, line 2" in suite.lineage().to_html()
    with pytest.raises(dv.DvkitError, match="checks could be missed"):
        suite.downstream_of("orders")
    assert suite.run()["facts"].upstream == "source"


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        (
            "postgres",
            "with a as (select * from a join s.b on true) insert into t (x) select * from a",
            "a s.b",
        ),
        ("postgres", "insert into t with recursive r as (from a union select * from r) select * from r", "a"),
        ("postgres", "insert into t with b as (select * from c), c as (select 1) select * from b", "c"),
        ("postgres", "merge into t using (select * from a) s on true when matched then delete", "a"),
        ("postgres", "update t set x = a.x from a where t.id in (select id from b)", "a b"),
        ("postgres", "select * into t from a union select * from b", "a b"),
        ("postgres", "create materialized view t as select * from a, generate_series(1, 2)", "a"),
        ("postgres", "create table t (id int references a (id))", ""),
        ("postgres", "alter table a rename to t", "a"),
        ("mysql", "delete x from t x join a on a.id = x.id", "a"),
        ("tsql", "update x set y = 1 from t x join a on a.id = x.id", "a"),
    ],
)
def test_what_a_statement_reads(dialect, sql, expected):
    ((read, written, _),) = moves(*parse_script(Script(Path(), sql), dialect).statements)
    assert (written, set(read) - {"t"}) == ("t", set(expected.split()))


def test_names_stay_text(page):
    lineage = Lineage(ODD, {ODD: Node(checks={ODD}), "end": Node()}, {(ODD, "end"): TableLink(ODD)})
    labels = [
        each.text for each in ElementTree.fromstring(lineage.to_graphml()).iterfind(".//*[@key='label']")
    ]
    assert labels == [ODD.replace("\x01", "\ufffd"), "end"]
    first = lineage.to_mermaid().split("\n")[1]
    assert first.count('"') == 2 and first.count("<") == 1 and not set("`%&") & set(first)
    page.set_content(lineage.to_html())
    assert page.locator("script").count() == 0 and page.locator("svg g").count() == 2


def warehouse(areas=15, random=None):
    """Twenty tables for each area, some of which read another area or a shared dimension."""
    random, lineage = random or Random(1), Lineage("warehouse")
    for area in range(areas):
        earlier = []
        for layer, count in {"raw": 6, "stg": 6, "int": 3, "fact": 2, "mart": 3}.items():
            names = [f"dw.{layer}_area{area}_table{n}" for n in range(count)]
            for n, name in enumerate(names):
                feeders = (
                    earlier[n : n + 1] if layer == "stg" else random.sample(earlier, min(2, len(earlier)))
                )
                if layer == "fact" and random.random() < 0.5:
                    feeders.append(f"dw.stg_area{random.randrange(min(3, area + 1))}_table0")
                lineage.tables[name] = Node(checks={"rows"}, status="pass") if n % 3 else Node()
                lineage.links |= {(feeder, name): TableLink("load") for feeder in feeders}
            earlier = names
    lineage.tables["dw.stg_area4_table1"].status = "fail"
    return lineage


def test_300_tables_and_a_circle_stay_readable(page):
    lineage = warehouse()
    lineage.links["dw.mart_area9_table0", "dw.fact_area9_table0"] = TableLink("feedback")
    page.set_content(lineage.to_html())
    trouble, whole = page.locator("svg").all()
    assert 1 < trouble.locator("g").count() < 15
    drawn = whole.evaluate(
        "svg => [...svg.querySelectorAll('g')].map(g => [...g.children].slice(1, 3)"
        ".map(part => part.getBoundingClientRect().toJSON()))"
    )
    assert len(drawn) == 300
    assert all(text["right"] < box["right"] and text["height"] >= 11 for box, text in drawn)
    for (a, _), (b, _) in combinations(drawn, 2):
        assert (
            a["right"] < b["left"]
            or b["right"] < a["left"]
            or a["bottom"] < b["top"]
            or b["bottom"] < a["top"]
        )


@pytest.mark.parametrize(
    ("sql", "links"),
    [
        (
            "create temp table w as from a; create or replace temp table w as from w; insert into b from w",
            {("a", "b")},
        ),
        ("create temp table w as from a; alter table w rename to x; insert into b from x", {("a", "b")}),
        ("create temp table w (id int); insert into temp.w from a; insert into b from w", {("a", "b")}),
        ("use mart; insert into b from a; use main; insert into a from b", {("a", "mart.b"), ("b", "a")}),
        ("set search_path = 'nowhere,mart'; insert into b from a", {("a", "mart.b")}),
        ("set search_path = 'mart,main'; reset search_path; insert into b from a", {("a", "b")}),
        ("set search_path to main, mart; insert into b from a", {("a", "b")}),
    ],
)
def test_a_name_in_a_file_means_what_it_does_at_that_point(databases, tmp_path, sql, links):
    url = databases.on("duckdb", a={"columns": {"id": "int"}}, b={"columns": {"id": "int"}})
    databases.execute(url, "create schema mart", "create table mart.b (id int)")
    (tmp_path / "load.sql").write_text(sql)
    (tmp_path / "dvkit.yml").write_text(f"connections: {{db: '{url}'}}\netl: {{db: load.sql}}")
    lineage = dv.Suite.load(tmp_path / "dvkit.yml").lineage()
    assert set(lineage.links) == {(f"db.{a}", f"db.{b}") for a, b in links} and not lineage.problems


def test_a_search_path_is_followed_on_postgresql(databases, tmp_path):
    url = databases.on("postgresql", a={"columns": {"id": "int"}})
    databases.execute(url, "create schema mart", "create table mart.b (id int)")
    (tmp_path / "load.sql").write_text(
        'set search_path to "$user", mart, public; insert into b select * from a'
    )
    (tmp_path / "dvkit.yml").write_text(f"connections: {{db: '{url}'}}\netl: {{db: load.sql}}")
    assert list(dv.Suite.load(tmp_path / "dvkit.yml").lineage().links) == [("db.a", "db.mart.b")]


def test_a_swap_by_renaming_and_a_subquery_lead_downstream(databases, tmp_path):
    url = databases.on("duckdb")
    tables = (f"create table {name} as select 1 as v" for name in ("s.raw", "s.mart", "s.ruled", "s.apart"))
    databases.execute(url, "create schema s", *tables)
    (tmp_path / "etl.sql").write_text("create table s.new as from s.raw; alter table s.new rename to mart;")
    db = dv.connect(url, name="a")
    checks = [
        dv.NotNull(name="mart", table=db["s.mart"], column="v"),
        dv.Rule(name="ruled", table=db["s.ruled"], expression="v in (select v from s.raw) -- all"),
        dv.NotNull(name="apart", table=db["s.apart"], column="v"),
    ]
    suite = dv.Suite(
        checks=checks, connections={"a": db}, etl={"a": ["etl.sql"]}, path=tmp_path / "dvkit.yml"
    )
    assert [check.name for check in suite.downstream_of("a.s.raw").checks] == ["mart", "ruled"]
    (tmp_path / "etl.sql").write_text("create table s.mart as pivot s.raw on v using count(*);")
    with pytest.raises(dv.DvkitError, match="lineage is incomplete"):
        suite.downstream_of("a.s.raw")
