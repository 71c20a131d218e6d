"""The suite finds each table's cadence, reconciles what belongs together, and hides no defect."""

import json
import re
from datetime import date, timedelta
from pathlib import Path

import duckdb
import pytest

from dvkit.engines.duckdb import DuckDB

LAST = date(2026, 5, 10)
DAYS = f"(select date '{LAST}' - n::int as day from range(120) t(n))"
ORDERS = f"""select row_number() over (order by day, k) as order_id, day as ordered_on,
    if(k = 0, 'cancelled', 'paid') as status, (5 + hash(day, k) % 9000 / 100)::decimal(9, 2) as total
    from {DAYS}, range(12) r(k)"""


def execute(*statements, path="db.duckdb"):
    with duckdb.connect(path) as connection:
        for statement in statements:
            connection.execute(statement)


def create(path="db.duckdb", **queries):
    execute(*(f"create table {name} as {sql}" for name, sql in queries.items()), path=path)
    return path


def statuses(suite, kind, day=LAST):
    return {result.status for result in suite.select(kinds=kind).run(day)}


def test_closed_days_are_allowed_and_the_table_is_monitored(init, load):
    closed = "dayofweek(day) = 6 or day in ('2026-04-03', '2026-04-06', '2026-05-04')"
    create(retail=f"select day, k from {DAYS}, range(20) r(k) where not ({closed})")
    said = init("db.duckdb", "--date", LAST, "--holidays", "GB-ENG", "--timezone", "Europe/London")
    suite = load()
    assert (suite.holidays, suite.timezone) == ("GB-ENG", "Europe/London")
    assert suite.tables["retail"].allow_empty == ("saturday", "holidays")
    assert [check.kind for check in suite.checks] == ["monitor"] and "no rows" not in said
    assert "give --holidays" in init("db.duckdb", "--date", LAST, "--out", "-")


@pytest.mark.parametrize("option", ["--holidays", "--timezone", "--etl"])
def test_a_wrong_option_is_refused(init, option):
    assert "Nowhere" in init(create(t="select 1 as id"), option, "Nowhere", exits=2)


def test_a_fact_of_days_is_no_calendar(init, load):
    create(fact_day=f"select day, 5 as visits from {DAYS}", dim_day=f"select day, 5 as week from {DAYS}")
    init("db.duckdb", "--date", LAST)
    assert {name: table.time for name, table in load().tables.items()} == {"dim_day": None, "fact_day": "day"}


def test_the_amounts_of_a_daily_summary_are_watched(init, load):
    create(fact_day=f"select day, 900 + (hash(day) % 100)::int as revenue from {DAYS}")
    init("db.duckdb", "--date", LAST)
    assert load().run(LAST).ok
    execute(f"update fact_day set revenue = revenue * 3 where day = '{LAST}'")
    assert not load().run(LAST).ok


def test_weekly_loads_are_read_a_week_at_a_time(init, load):
    create(
        stock=f"select day, k from {DAYS}, range(20) r(k) where dayofweek(day) = 1",
        claims=f"select day, k, date_trunc('week', day) + interval 6 day as loaded_at "
        f"from {DAYS}, range(20) r(k)",
    )
    for week in range(6):
        end = LAST - timedelta(weeks=week)
        lines = [f"{end - timedelta(back)},{n}" for back in range(7) for n in range(10)]
        Path(f"sales_{end}.csv").write_text("\n".join(["day,units", *lines]))
    init(".", "--date", LAST)
    assert {name: (table.time, table.window) for name, table in load().tables.items()} == {
        "stock": ("day", "7d"),
        "claims": ("loaded_at", "7d"),
        "sales": ("day", "7d"),
    }
    assert load().run(LAST).ok


def test_numbered_folders_are_one_feed(init, load):
    def deliver(period):
        folder = Path(f"Period {period}")
        folder.mkdir()
        (folder / "orders.csv").write_text(f"order_id,units\n{period},5\n")
        (folder / "lines.csv").write_text(f"line_id,order_id\n{period},{period}\n")
        (folder / "stores.csv").write_text("store_id,city\n1,Ulm\n2,Kiel\n")

    deliver(1)
    deliver(2)
    init(".")
    deliver(10)
    assert {name: table.profile().rows for name, table in load().tables.items()} == {
        "orders": 3,
        "lines": 3,
        "stores": 6,
    }
    assert statuses(load(), "references") == {"pass"} and load().run().ok


def test_a_fan_out_warns_and_fails_when_it_grows(init, load):
    create(
        fact_sales=f"select o.*, n as store_id from ({ORDERS}) o, range(2) c(n) "
        "where n = 0 or order_id % 30 = 0"
    )
    assert "48 rows (3%) repeating" in re.sub(r"\.\d%", "%", init("db.duckdb", "--date", LAST))
    assert load().tables["fact_sales"].key == ("order_id",)
    assert statuses(load(), "unique") == {"warn"}
    execute("insert into fact_sales from fact_sales limit 1")
    assert statuses(load(), "unique") == {"fail"}


def test_a_satellite_of_mostly_orphans_is_still_checked(init, load):
    audit = "timestamp '2026-03-01' as load_date, 'crm' as record_source"
    create(
        hub_item=f"select md5(n::text) as item_hk, n as item_id, {audit} from range(10) t(n)",
        sat_item=f"select md5(n::text) as item_hk, n as size, {audit} from range(30) t(n)",
    )
    assert "20 rows" in init("db.duckdb")
    assert load().run().status == "warn"
    execute("delete from hub_item where item_id = 1")
    assert load().run().status == "fail"


def test_two_databases_are_reconciled_by_day(init, load):
    create("shop.duckdb", orders=ORDERS)
    create(
        fact_sales=f"select order_id, ordered_on as day, total as amount "
        f"from ({ORDERS}) where status = 'paid'"
    )
    init("db.duckdb", "shop.duckdb", "--date", LAST)
    (result,) = load().select(kinds="reconcile").run(LAST)
    assert (result.name, result.status) == ("fact_sales reconciles with orders", "pass") and result.window
    execute("update fact_sales set amount = amount + 1 where order_id = 1440")
    assert statuses(load(), "reconcile") == {"fail"}


def test_a_gap_between_a_header_and_its_lines_warns_until_it_grows(init, load):
    create(
        orders=f"select order_id, total from ({ORDERS})",
        lines=f"select order_id, n as line_no, total / 2 as price from ({ORDERS}), range(2) l(n) "
        "where order_id > 3",
        refunds=f"select order_id, total + 7 as amount from ({ORDERS})",
    )
    assert "3 rows" in init("db.duckdb")
    (result,) = load().select(kinds="reconcile").run()
    assert (result.name, result.status) == ("lines reconciles with orders", "warn")
    execute("delete from lines where order_id = 9 and line_no = 1")
    assert statuses(load(), "reconcile") == {"fail"}


@pytest.mark.parametrize("etl", ["load.sql", "manifest.json"])
def test_the_etl_tells_which_summary_to_reconcile(init, load, etl):
    summary = "select ordered_on, sum(total) as revenue from orders group by 1"
    create(orders=ORDERS, daily=summary)
    Path("load.sql").write_text(f"insert into daily {summary};")
    nodes = {
        f"model.shop.{name}": {"resource_type": "model", "config": {}, "database": "db", "schema": "main"}
        | {"name": name, "depends_on": {"nodes": parents}}
        for name, parents in {"orders": [], "daily": ["model.shop.orders"]}.items()
    }
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
    Path("manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": nodes, "sources": {}}))
    init("db.duckdb", "--date", LAST, "--etl", etl)
    assert statuses(load(), "reconcile") == {"pass"}
    execute("update daily set revenue = revenue - 1")
    assert statuses(load(), "reconcile") == {"fail"}


def test_a_table_is_read_at_most_three_times(init, monkeypatch):
    create(
        orders=f"select *, order_id % 5 as store_id, ordered_on + 2 as shipped_on from ({ORDERS}) "
        "union all select 1, date '2026-01-01', 'paid', 1, 9, null",
        stores="select n as store_id from range(5) t(n)",
    )
    sent = []
    fetch = DuckDB.fetch
    monkeypatch.setattr(DuckDB, "fetch", lambda engine, sql: sent.append(sql) or fetch(engine, sql))
    assert init("db.duckdb", "--date", LAST).count("Already in the data") == 2
    passes = [
        sql for sql in sent if re.search(r'FROM \S*"orders"', sql) and not re.search(r"LIMIT \d{1,3}\b", sql)
    ]
    assert len(passes) == 3


def test_a_surrogate_key_does_not_point_at_a_source_system(init, load):
    create("shop.duckdb", products="select n as product_id from range(5) t(n)")
    create(fact_sales="select n as sale_id, n % 6 as product_key from range(60) t(n)")
    assert "Already" not in init("db.duckdb", "shop.duckdb")
    assert "references" not in {check.kind for check in load().checks}
