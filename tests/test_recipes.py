"""Runs the examples of the pages on recipes, patterns, timeliness and extending, as they are printed."""

import re
from pathlib import Path

import pytest
import yaml

import dvkit as dv

DOCS = Path(__file__).parents[1] / "docs"
DAY = "2026-03-11"
SALES = {"order_id": "int", "customer_id": "int", "country": "text", "currency": "text", "channel": "text"}
ORDERS = {
    "columns": SALES | {"amount": "int", "quantity": "int", "sold_at": "timestamp"},
    "rows": [
        [n, n % 5, ["DE", "FR"][n % 2], "USD" if n < 6 else "EUR", "web", 10, 6, f"{DAY} 23:00:00"]
        for n in range(10)
    ],
}
WAREHOUSE = {
    "orders": ORDERS,
    "sales": ORDERS,
    "order_lines": {"columns": {"sold_at": "date"}, "rows": [[DAY]] * 21},
    "dim_customer": {"columns": {"customer_id": "int", "is_current": "int"}, "rows": [[1, 0], [1, 1]]},
    "tax_rates": {"columns": {"rate": "int"}, "rows": [[19]]},
    "job_log": {
        "columns": {"job": "text", "status": "text", "started_at": "date"},
        "rows": [["sales", "failed", DAY], ["sales", "success", DAY], ["stock", "success", DAY]],
    },
}
TABLES = {
    "orders": {"table": "dw.orders", "time": "sold_at", "key": "order_id"},
    "sales": {"table": "dw.sales", "time": "sold_at", "key": "order_id"},
    "lines": {"table": "dw.order_lines", "time": "sold_at"},
}
# For each recipe, a change to the data, and what its checks then say.
FAULTS = {
    "Fill rate": ("update sales set channel = null where order_id < 3", ["fail"]),
    "A rule for each group": ("update sales set channel = null where order_id in (1, 3, 5)", ["fail"]),
    "The share of a value": ("update sales set currency = 'USD' where order_id = 9", ["fail"]),
    "No member dominates": ("update sales set amount = 60 where order_id = 1", ["fail"]),
    "Count ratios between tables": ("delete from orders where order_id < 2", ["fail", "fail"]),
    "Logic between aggregates": ("update sales set order_id = 1", ["fail"]),
    "One current row by a flag": ("update dim_customer set is_current = 1", ["fail"]),
    "A job log": ("update job_log set status = 'failed', job = 'sales'", ["fail", "warn"]),
    "From a count to the rows": ("delete from sales where order_id = 3", ["fail"] * 3),
}
WATCHING, SIZES = "A changed view or parameter table", "Table and partition sizes over time"


def page(name):
    return (DOCS / f"{name}.md").read_text("utf-8")


def blocks(text, language="yaml"):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def is_fragment(example):
    """Examples that start with a file's name are whole suites, which test_docs.py runs."""
    return "checks:" in example and not example.startswith("#")


RECIPES = {section.partition("\n")[0]: section for section in page("recipes").split("\n## ")[1:]}


@pytest.fixture
def suite_of(tmp_path):
    def suite_of(example, url):
        (tmp_path / "example.yml").write_text(example)
        world = {"include": "example.yml", "connections": {"dw": url}, "tables": TABLES}
        (tmp_path / "dvkit.yml").write_text(yaml.safe_dump(world))
        return dv.Suite.load(tmp_path)

    return suite_of


def statuses(suite, day=DAY, **options):
    return [result.status for result in suite.run(day, **options)]


def test_every_recipe_is_tested():
    assert list(RECIPES) == [*FAULTS, WATCHING, SIZES]


@pytest.mark.parametrize("title", FAULTS)
def test_a_recipe_passes_on_good_data_and_catches_its_fault(databases, suite_of, title):
    url = databases.on("sqlite", **WAREHOUSE)
    suite, (fault, expected) = suite_of(*blocks(RECIPES[title]), url), FAULTS[title]
    assert set(statuses(suite)) == {"pass"}
    databases.execute(url, fault)
    assert statuses(suite) == expected


def test_watching(databases, suite_of):
    url = databases.on("sqlite", **WAREHOUSE)
    databases.execute(url, "create view v_revenue as select amount from sales")
    suite = suite_of(*blocks(RECIPES[WATCHING]), url)
    assert statuses(suite, "2026-03-10", record=True) == ["skip", "skip"]
    databases.execute(
        url, "update tax_rates set rate = 20", "drop view v_revenue", "create view v_revenue as select 1"
    )
    assert statuses(suite) == ["warn", "warn"]


@pytest.mark.parametrize("engine", ["postgresql", "mariadb", "duckdb", "sqlite"])
def test_sizes(database, engine, suite_of, monkeypatch):
    (sql,) = re.findall(rf"^\| {engine} \|.*`(.*)` \|$", RECIPES[SIZES], re.I | re.M)
    monkeypatch.setenv("SIZES_SQL", sql)
    url = database(t={"columns": {"v": "text"}, "rows": [["x"]]})
    suite = suite_of(*blocks(RECIPES[SIZES]), url)
    days = [statuses(suite, f"2026-02-{day:02}", record=True) for day in range(1, 23)]
    assert (days[0], days[-1]) == (["skip"], ["pass"])
    database.execute(url, "insert into t values " + ", ".join([f"('{'x' * 190}')"] * 2000))
    if engine == "mariadb":
        database.execute(url, "analyze table t")
    assert statuses(suite, "2026-02-23") == ["fail"]


def test_own_checks(databases, suite_of, tmp_path):
    (tmp_path / "our_checks.py").write_text("\n".join(blocks(page("extending"), "python")))
    url = databases.on("sqlite", **WAREHOUSE)
    suite = suite_of(*blocks(page("extending")), url)
    assert statuses(suite) == ["pass", "pass"]
    databases.execute(url, "update sales set quantity = 7, amount = -1 where order_id = 1")
    assert statuses(suite) == ["fail", "fail"]


@pytest.mark.parametrize(
    "example", [b for name in ("patterns", "timeliness") for b in blocks(page(name)) if is_fragment(b)]
)
def test_the_other_examples_load(suite_of, monkeypatch, example):
    monkeypatch.setenv("SHOP_PASSWORD", "not-a-real-one")
    assert suite_of(example, "dw.db").checks
